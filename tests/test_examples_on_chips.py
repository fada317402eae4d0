"""Every shipped example under every imitated chip."""

import re
import runpy
import shlex

import numpy as np
import pytest

import gles_backend as gb
from tests.commands import run_command
from tests.support import ROOT

SHADERS = sorted((gb.include_dir() / "examples").glob("*.cs"))
# The others download their weights, so the two test_real_models.py have them.
SCRIPTS = [p for p in sorted(ROOT.glob("examples/*.py")) if "download" not in p.read_text()]
QUICK = {("raspberry-pi-4", "swirl.cs"), ("raspberry-pi-4", "volume.cs")}


def on_every_chip(paths):
    return pytest.mark.parametrize(
        ("chip", "path"),
        [
            pytest.param(
                chip,
                path,
                id=f"{chip}-{path.name}",
                marks=[] if (chip, path.name) in QUICK else pytest.mark.slow,
            )
            for chip in gb.chips()
            for path in paths
        ],
    )


@on_every_chip(SHADERS)
def test_the_commands_at_the_top_of_a_shader(chip, path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = re.findall(r"^// +(gles-backend run .*)", path.read_text(), re.M)
    assert lines
    for line in lines:
        short = line.replace(" --plot", "").replace("--repeat 200", "--repeat 2")
        status, printed = run_command(*shlex.split(short), "--limits", chip)
        finds_the_planted_bug = path.name == "buggy_blur.cs" and line.endswith("8x8")
        assert status == finds_the_planted_bug, printed


@on_every_chip(SCRIPTS)
def test_a_script(chip, path, open_device):
    main = runpy.run_path(str(path))["main"]
    with open_device(limits=chip):
        found = main(gb).numpy()
    # A pixel may round the other way.
    np.testing.assert_allclose(found, main(np), rtol=1e-4, atol=1 if found.itemsize == 1 else 1e-4)

"""The examples in docstrings, the README and the docs."""

import doctest
import importlib
import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gles_backend as gb
from tests.commands import run_command
from tests.support import ROOT
from tests.tflite.support import classifier

MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("gles_backend/**/*.py"))
    if ">>> " in path.read_text()
]
MANUAL = Path(os.environ.get("MANUAL_FOLDER", ROOT))  # tools/check_release.py gives an older one
SLOW_PAGES = ("debug.md", "examples.md", "models.md", "playground.md", "ship.md")
# The other commands install something, or need a download, the chips' compilers or a phone.
RUNS_HERE = re.compile(
    r"gles-backend (info|demo|run|export|model classifier)\b|pytest -q( +--shader-cov| +#|$)"
)
PAGES = [
    pytest.param(
        page, id=str(page.relative_to(MANUAL)), marks=[pytest.mark.slow] * (page.name in SLOW_PAGES)
    )
    for page in [MANUAL / "README.md", *sorted(MANUAL.glob("docs/**/*.md"))]
    if "\n```python" in page.read_text()
]


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name):
    result = doctest.testmod(importlib.import_module(name), extraglobs={"gb": gb, "np": np})
    assert result.attempted and not result.failed


@pytest.mark.parametrize("page", PAGES)
def test_page(page, tmp_path, monkeypatch):
    """A page's blocks run in order. One that opens with a file's name in a comment is that file.

    A diff replaces one line of the file that it names.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Image.radial_gradient("L").resize((32, 24)).save("mask.png")
    Image.linear_gradient("L").resize((32, 24)).convert("RGB").save("photo.jpg")
    (tmp_path / "classifier.tflite").write_bytes(classifier().content())
    names = {"__name__": "example"}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.S | re.M):
        if file := re.match(r"(?://|#) (\w+\.(?:c|cs|h|py))\b", code):
            (tmp_path / file[1]).write_text(code)
        elif language == "diff":
            name, old, new = re.fullmatch(r"--- (.*)\n-(.*)\n\+(.*)\n", code).groups()
            text = (tmp_path / name).read_text()
            assert old in text
            (tmp_path / name).write_text(text.replace(old, new))
        elif language == "sh":
            for line in code.splitlines():
                check_command(line, "...")
        elif language == "console":
            for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.M):
                check_command(line, shown)
        elif language == "python" and code.startswith(">>>"):
            example = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert not runner.run(example, clear_globs=False).failed
            names = example.globs
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)


def check_command(line, shown):
    """It prints what is shown, and its status is 0 unless a comment says otherwise."""
    if line.startswith("cc "):
        done = subprocess.run(line, shell=True, capture_output=True, text=True)
        status, printed = done.returncode, done.stdout + done.stderr
    elif RUNS_HERE.match(line):
        status, printed = run_command(*shlex.split(line, comments=True))
    else:
        return
    stated = re.search(r"# status (\d)", line)
    assert status == (int(stated[1]) if stated else 0), printed
    shown = re.sub(r"^(\S+\.cs on|time:) .*", r"\1 ...", shown, flags=re.M)
    printed = re.sub(r"^limits: .*\n", "", printed, flags=re.M)  # only some devices say so
    assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed

"""All tools on the shaders that checked mode is tested with."""

import subprocess

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.check.tools import listening
from gles_backend.debug.precision import _Chooser
from tests.check.corpus import CASES, text_of
from tests.check.test_operations import batches, expressions, run
from tests.support import assert_close


def run_with_all_tools(name, check):
    case = CASES[name]()
    with gb.debug.coverage() as c, gb.debug.trace(0) as t, listening(_Chooser()):
        results = case.run(text_of(name), check)
    for output, expected in case.expected.items():
        assert_close(results[output].astype("f8"), expected, atol=1e-4 * np.abs(expected).max())
    assert c.percent > 90 and not {(s.file, s.line) for s in t.steps} & {*c.missed}
    assert str(t) and all(step.file == "<string>" for step in t.steps)
    assert all(step.writers for step in t.steps if step.remark and not step.element)


@pytest.mark.slow
@pytest.mark.parametrize("name", list(CASES)[::3])
def test_the_checks_find_nothing_in_the_tools(name):
    run_with_all_tools(name, "strict")


def validate(sources, folder):
    for at, source in enumerate(sources):
        (folder / f"{at}.comp").write_text(source)
    done = subprocess.run(["glslangValidator", *folder.glob("*.comp")], capture_output=True)
    assert sources and not done.returncode, done.stdout.decode()


@pytest.mark.glslang
def test_khronos_accepts_the_corpus(each_api, tmp_path):
    with gb.profile() as profile:
        for name in CASES:
            run_with_all_tools(name, False)
    validate({own.source for own in profile.dispatches if "gb_seen" in own.source}, tmp_path)


@pytest.mark.exhaustive
def test_khronos_accepts_every_operation(open_device, tmp_path):
    with open_device(api="gles", limits="native"), gb.profile() as profile:
        for batch in batches(expressions()):
            with gb.debug.coverage(), gb.debug.trace(0), listening(_Chooser()):
                assert run(batch, "mediump", "false", check=False)[0] == 0.125
    validate({own.source for own in profile.dispatches if "gb_seen" in own.source}, tmp_path)

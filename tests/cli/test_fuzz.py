"""Whatever is typed, only the library's own errors come out."""

import contextlib
import os
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gles_backend as gb
from gles_backend.cli import files
from gles_backend.cli.main import parse
from gles_backend.cli.playground.request import Request
from gles_backend.cli.playground.trial import run_trial
from gles_backend.cli.values import DTYPES, GENERATORS, read_value

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

# No slash, so that every path stays in the test's folder. A shell cannot pass a NUL.
noise = st.text(string.printable.replace("/", "") + "\x1b\x85\xa0\u2028\ufeffé²٣İ大😀", max_size=8)
number = st.one_of(st.integers(-2, 5), st.integers(), st.floats()).map(str)
numbers = st.lists(number, min_size=1, max_size=4).map(",".join)
shape = st.lists(st.sampled_from(["0", "1", "3", "9" * 12, "9" * 30, "", "٣"]), max_size=4)
generator = st.builds("{}:{}".format, st.sampled_from(GENERATORS), shape.map("x".join))
body = st.one_of(numbers, generator, noise, st.sampled_from(["a.npy", "a.png", "a.py", "\udcff"]))
value = st.builds(str.__add__, body, st.sampled_from(["", "", ":", *(f":{d}" for d in DTYPES)]))
name = st.sampled_from(["src", "dst", "gain"]) | noise
assignment = st.builds("{}={}".format, name, value)
OPTIONS = "-D -I -o --expect --step --padding --origin --global-size --rtol --atol"
option = st.tuples(st.sampled_from(OPTIONS.split()), assignment | value)
words = st.lists(option | st.tuples(assignment | noise), max_size=4).map(lambda w: sum(w, ()))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(files, "MAX_ELEMENTS", 1000)


@settings(max_examples=300)
@given(value, st.sampled_from(DTYPES))
def test_values(text, dtype):
    with contextlib.suppress(gb.Error):
        assert read_value("x", text, dtype=dtype).size <= 1000


@settings(max_examples=200)
@given(words)
def test_options(typed):
    with contextlib.suppress(gb.Error, SystemExit):
        assert Request.from_options(parse(["run", "first.cs", *typed])).shader == "first.cs"
    assert not os.listdir()


small = st.lists(st.integers(-1, 3).map(str), min_size=1, max_size=5).map(",".join)
tensor = st.sampled_from(["7", "1,nan", "zeros:0", "arange:2x3", "ones:2x1x2x3", "ones:3:int8"])
plausible = st.one_of(
    st.tuples(st.sampled_from(["--step", "--global-size", "--local-size"]), small),
    st.tuples(st.sampled_from(["--step", "--padding", "--origin"]), small.map("src={}".format)),
    st.tuples(st.just("--expect"), tensor | value),
    st.tuples(st.just("-o"), st.sampled_from(["a.npy", "a.png", "dst=b.jpg", "gain=c.npy"])),
    st.tuples(tensor.map("dst={}".format)),
)


@pytest.mark.exhaustive
@settings(max_examples=300)
@given(tensor | value, st.just("2") | value, st.lists(plausible, max_size=3))
def test_whole_runs(src, gain, options):
    typed = ["run", "first.cs", f"src={src}", f"gain={gain}", *sum(options, ())]
    with contextlib.suppress(gb.Error):
        assert run_trial(Request.from_options(parse(typed)), gb.default_device()) in (0, 1)
    assert not [name for name in os.listdir() if name.endswith(".part")]

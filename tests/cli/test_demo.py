import os
import re
import sys

import numpy as np
import pytest
from PIL import Image

import gles_backend as gb


@pytest.mark.parametrize("has_matplotlib", [True, False])
def test_sample(cli, monkeypatch, has_matplotlib):
    if not has_matplotlib:
        monkeypatch.setitem(sys.modules, "matplotlib", None)
    status, out, _ = cli("demo")
    assert status == 0 and gb.default_device().renderer in out
    assert ("photograph" if has_matplotlib else "pattern") in out
    assert 0 < float(re.search(r"at most (\S+)", out)[1]) < 1e-5
    with Image.open("demo.png") as picture:
        assert picture.width > 2 * 512 and picture.height > 600


@pytest.mark.parametrize("shape", [(1, 1), (9, 13, 4), (2, 3300, 3)])
def test_own_image(cli, rng, shape):
    Image.fromarray(rng.integers(0, 256, shape, np.uint8)).save("my photo.png")
    status, out, _ = cli("demo 'my photo.png' -o out.jpg")
    assert status == 0 and os.path.exists("out.jpg")
    assert ("1/3 of its size" in out) == (shape[1] == 3300)


def test_a_wrong_result_fails(cli, monkeypatch):
    Image.new("L", (4, 4), 99).save("grey.png")
    monkeypatch.setattr(gb, "normalization_layer", lambda x, *_: x.copy())
    assert cli("demo grey.png").status == 1


def test_the_default_output_does_not_replace_the_input(cli):
    Image.new("L", (4, 4), 99).save("demo.png")
    assert cli("demo demo.png").refused("replace", "-o")
    with Image.open("demo.png") as picture:
        assert picture.size == (4, 4)


def test_bad_files(cli):
    assert cli("demo missing.jpg").refused("missing.jpg", "No such file")
    assert cli("demo -o out.txt").refused("out.txt", ".png")
    assert cli("demo -o nowhere/out.png").refused("no folder")
    assert not os.listdir()

"""examples/classify_frame.py, from the frame to the classes that the C gives."""

import runpy
import sys

import numpy as np
import pytest

from tests.export.support import PLAIN
from tests.support import ROOT

EXAMPLE = str(ROOT / "examples/classify_frame.py")


@pytest.mark.models
def test_the_c_classifies_another_frame(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [EXAMPLE, "-o", str(tmp_path)])
    names = runpy.run_path(EXAMPLE, run_name="__main__")
    assert "military uniform" in capsys.readouterr().out
    assert "0xde1, 0x8058, {640, 480, 1}" in (tmp_path / "classifier.c").read_text()  # a texture

    luma, chroma = (plane[:, ::-1] for plane in names["frame"])
    luma.tofile(tmp_path / "luma"), chroma.tofile(tmp_path / "chroma")
    PLAIN.build(tmp_path)
    words = "--input luma=luma --input chroma=chroma --input zoom=1.25"
    PLAIN.report(tmp_path, *f"{words} --output output0=best --output output1=chances".split())
    best, chances = (x.numpy() for x in names["program"](luma, chroma, 1.25))
    assert np.fromfile(tmp_path / "best", best.dtype).tolist() == best.tolist()
    np.testing.assert_allclose(np.fromfile(tmp_path / "chances", "float32"), chances, 1e-3)

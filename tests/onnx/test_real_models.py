"""The scripts in examples/, which download real weights, against ONNX Runtime."""

import runpy
import sys

import numpy as np
import pytest
from matplotlib import cbook

from gles_backend.cli.main import main
from tests.onnx.support import assert_near, runtime
from tests.support import ROOT

pytestmark = pytest.mark.models

MILITARY_UNIFORM = 652  # what Grace Hopper wears in Matplotlib's photograph


@pytest.fixture
def example(each_api, monkeypatch):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        return runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")

    return run


def test_resnet18(example, capsys, tmp_path):
    saved = str(tmp_path / "resnet18.onnx")
    names = example("classify_photograph.py", "--save", saved)
    (expected,) = runtime(names["model"], names["feeds"])
    lines = capsys.readouterr().out.splitlines()
    printed = [int(line.split()[2][:-1]) for line in lines]
    assert printed == np.argsort(-expected[0])[:5].tolist()
    assert MILITARY_UNIFORM in printed
    assert lines[printed.index(MILITARY_UNIFORM)].endswith("military uniform")
    assert_near(names["logits"], expected, 1e-4)

    photograph = str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    options = "--fit --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225".split()
    assert main(["onnx", saved, photograph, *options]) == 0
    assert f"largest at {printed[0]}, " in capsys.readouterr().out


def test_minilm(example):
    names = example("embed_sentences.py")
    (expected,) = runtime(names["model"], names["feeds"])
    assert not names["feeds"]["attention_mask"].all()
    np.testing.assert_allclose(names["tokens"].numpy(), expected, rtol=0, atol=1e-4, strict=True)
    cat, kitten, rates = names["embeddings"].numpy()
    assert cat @ kitten > 0.5 > 0.2 > cat @ rates

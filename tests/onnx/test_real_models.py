"""The scripts in examples/, which download real weights, against ONNX Runtime."""

import runpy
import sys

import numpy as np
import pytest

from tests.onnx.support import assert_near, runtime
from tests.support import ROOT

pytestmark = pytest.mark.models

MILITARY_UNIFORM = 652  # what Grace Hopper wears in Matplotlib's photograph


@pytest.fixture
def example(each_api, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["example"])
    return lambda name: runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


def test_resnet18(example, capsys):
    names = example("classify_photograph.py")
    (expected,) = runtime(names["model"], names["feeds"])
    printed = [int(line.split()[2][:-1]) for line in capsys.readouterr().out.splitlines()]
    assert printed == np.argsort(-expected[0])[:5].tolist()
    assert MILITARY_UNIFORM in printed
    assert_near(names["logits"], expected, 1e-4)


def test_minilm(example):
    names = example("embed_sentences.py")
    (expected,) = runtime(names["model"], names["feeds"])
    assert not names["feeds"]["attention_mask"].all()
    np.testing.assert_allclose(names["tokens"].numpy(), expected, rtol=0, atol=1e-4, strict=True)
    cat, kitten, rates = names["embeddings"].numpy()
    assert cat @ kitten > 0.5 > 0.2 > cat @ rates

import inspect

import numpy as np
import pytest

import gles_backend as gb
from tests.references import ACTIVATIONS
from tests.support import assert_close, sample

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_float32(name):
    sizes = np.concatenate([np.logspace(-30, 38, 300), np.linspace(0, 20, 2001), [14, 100, np.inf]])
    x = np.concatenate([sizes, -sizes, [np.nan]]).astype(np.float32)
    assert_close(gb.activation(x, name), ACTIVATIONS[name](x.astype(float)), "float32", atol=1e-6)
    takes = ACTIVATIONS[name].__defaults__ if inspect.isfunction(ACTIVATIONS[name]) else None
    given = dict([("a", 2), ("b", -1)][: len(takes or ())])
    found = gb.activation(x, gb.Activation(name, **given))
    assert_close(found, ACTIVATIONS[name](x.astype(float), **given), atol=1e-6)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_every_float16(name):
    x = np.arange(65536, dtype=np.uint16).view(np.float16)
    assert_close(gb.activation(x, name), ACTIVATIONS[name](x.astype(float)), "float16")


def test_fused_before_rounding():
    a, b = sample(99, "float16") * 100, sample(99, "float16", seed=1) * 100
    found = gb.multiply(a, b, activation=gb.Activation("linear", 0.01, 1))
    assert_close(found, a.astype(float) * b * 0.01 + 1, "float16")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: gb.Activation("rleu"), "'relu'"),
        (lambda: gb.Activation("elu", np.nan), "finite"),
        (lambda: gb.Activation("relu", 6), "relu has no parameter a"),
        (lambda: gb.Activation("bounded_relu", 6, -6), "no parameter b"),
        (lambda: gb.activation([1.0], 3), "give a name"),
        (lambda: gb.add([1], 2, activation="relu"), "not int64"),
    ],
)
def test_bad_arguments(call, cause):
    with pytest.raises(gb.ArgumentError, match=cause):
        call()

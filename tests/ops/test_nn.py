"""What all of gb.nn has in common: PyTorch's signatures, and PyTorch's results on any view."""

import inspect

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import gles_backend as gb
from tests.networks import reference
from tests.support import FLOATS, assert_close, assert_same
from tests.views import draw_operand

IN_PYTHON = [n for n in gb.nn.__all__ if inspect.isfunction(getattr(torch.nn.functional, n, None))]


@pytest.mark.parametrize("name", sorted(set(IN_PYTHON) - {"max_pool2d"}))  # which takes *args there
def test_names_and_defaults(name):
    ours, theirs = (
        [(p.name, p.default) for p in inspect.signature(getattr(module, name)).parameters.values()]
        for module in (gb.nn, torch.nn.functional)
    )
    theirs = [parameter for parameter in theirs if not parameter[0].startswith("_")]
    assert ours[: len(theirs)] == theirs
    assert ours[-1] == ("out", None)


def options_for(name, shape, vector):
    """The arguments after the input, where `vector(shape)` gives a parameter."""
    channels = shape[1:2]
    return {
        "softmax": lambda: [1],
        "log_softmax": lambda: [-1],
        "layer_norm": lambda: [shape[2:], vector(shape[2:]), vector(shape[2:])],
        "batch_norm": lambda: [vector(channels), np.full(channels, 2.0), vector(channels)],
        "instance_norm": lambda: [None, None, vector(channels), vector(channels)],
        "max_pool2d": lambda: [3, 2, 1],
        "avg_pool2d": lambda: [shape[2:]],
        "adaptive_avg_pool2d": lambda: [(3, 5)],
        "interpolate": lambda: [(5, 8), None, "bilinear"],
        "pad": lambda: [(1, 1, 0, 1), "reflect"],
    }[name]()


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "name",
    [
        *("softmax", "log_softmax", "layer_norm", "batch_norm", "instance_norm", "max_pool2d"),
        *("avg_pool2d", "adaptive_avg_pool2d", "interpolate", "pad"),
    ],
)
@settings(max_examples=12)
@given(data=st.data())
def test_any_views_on_any_device(pretending, name, data):
    sides = st.sampled_from([2, 3, 4, 8, 17, 32])
    shape = data.draw(st.tuples(st.sampled_from([1, 3]), sides, sides, sides))
    dtype, tensors = data.draw(st.sampled_from(FLOATS)), {}

    def vector(shape):
        array, tensor, *_ = draw_operand(data, shape, dtype, len(tensors))
        tensors[id(array)] = tensor
        return array

    with pretending(*data.draw(st.sampled_from([("software",), ("gpu",), ("small gpu", 4096)]))):
        arguments = [vector(shape), *options_for(name, shape, vector)]
        expected = reference(name, *arguments)
        array, out, base, whole = draw_operand(data, expected.shape, dtype, 99)
        getattr(gb.nn, name)(*(tensors.get(id(a), a) for a in arguments), out=out)
    assert_close(out, expected, atol=4e-6)
    array[...] = out.numpy()
    assert_same(whole, base)

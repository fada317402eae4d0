"""PyTorch as the reference for gb.nn, and the checks that each of its operators has to pass."""

import numpy as np
import torch

import gles_backend as gb
from gles_backend.runtime.plan import planned
from gles_backend.runtime.recording import recording
from tests.support import assert_close, assert_same, sample


def reference(name, *arguments, **options):
    """What `torch.nn.functional` gives for NumPy arrays, with floats widened to float64."""

    def convert(value):
        if not isinstance(value, np.ndarray):
            return value
        return torch.from_numpy(value.astype("f8" if value.dtype.kind == "f" else "i8", order="C"))

    options = {key: convert(value) for key, value in options.items()}
    return getattr(torch.nn.functional, name)(*map(convert, arguments), **options).numpy()


def agree(name, x, *arguments, atol=0.0, **options):
    expected = reference(name, x, *arguments, **options)
    assert_close(getattr(gb.nn, name)(x, *arguments, **options), expected, x.dtype, atol)


def scattered(array, seed=7):
    """`array` as a reversed, strided view that starts mid-word; and the tensor around it."""
    whole = gb.asarray(sample([2 * n + 1 for n in array.shape[::-1]], array.dtype, seed))
    view = whole[(slice(-2, None, -2),) * array.ndim].T
    view[...] = array
    return view, whole


def assert_takes_any_view(call, x, expected, atol=0.0):
    """`call(x, out=)` from and to awkward views, onto its own input, and on an empty batch."""
    out, whole = scattered(np.zeros(expected.shape, x.dtype))
    around = whole.numpy()
    assert call(scattered(x)[0], out=out) is out
    assert_close(out, expected, atol=atol)
    around[(slice(-2, None, -2),) * out.ndim] = out.numpy().T
    assert_same(whole, around)

    for shift in (0, 1):
        memory = gb.zeros(max(x.size, expected.size) + 1, x.dtype)
        source = memory[: x.size].reshape(x.shape)
        source[...] = x
        out = memory[shift : shift + expected.size].reshape(expected.shape)
        assert_close(call(source, out=out), expected, atol=atol)

    assert call(gb.asarray(x[:0]), out=None).shape == (0, *expected.shape[1:])


def dispatches(call):
    """How many dispatches `call` records."""
    counts = []

    @planned
    def count():
        call()
        counts.append(len(recording().dispatches))

    count()
    return counts[0]

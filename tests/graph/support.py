"""What the tests of `jit` share."""

import contextlib
import functools

import numpy as np

import gles_backend as gb
from gles_backend.gl.device import driver_of
from tests.graph.programs import outcome

X = np.float32([1, 2, 3, 4])
SCALE = gb.Kernel.from_source("""
    uniform float gain;
    buffer B { float x[]; };
    void main() { x[gl_GlobalInvocationID.x] *= gain; }""")


@contextlib.contextmanager
def no_new_plan():
    driver = driver_of(gb.default_device())
    before = driver.plans_made
    yield
    assert driver.plans_made == before


def whole_numbers(shape, dtype="float32", seed=0):
    """Their sums are exact in any order, and many of them are equal."""
    return np.random.default_rng(seed).integers(-5, 6, shape).astype(dtype)


def beside_numpy(function, *arrays):
    """Compare the results and the arguments of a jitted call, and count its dispatches."""
    actual, dispatches = outcome(functools.partial(gb.jit(function), gb), arrays)
    arrays = [array.copy() for array in arrays]
    results = function(np, *arrays)
    results = () if results is None else results if isinstance(results, tuple) else (results,)
    for got, wanted in zip(actual, (*results, *arrays), strict=True):
        assert got.shape == np.shape(wanted)
        if got.dtype.kind == "f":
            largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(got, wanted, rtol=0, atol=2e-6 * largest)
        else:
            np.testing.assert_array_equal(got, wanted)
    return sum("probe" not in dispatch.shader for dispatch in dispatches)

"""Complex numbers, against NumPy in double precision."""

import numpy as np
import pytest

import gles_backend as gb

PARTS = [0.0, -0.0, 1.0, -1.0, 0.3, -0.7, 2.5, -11.0, 1e-5, 40.0]
PLANE = np.complex64([complex(re, im) for re in PARTS for im in PARTS])


def assert_near(tensor, expected, units=8):
    """Within so many units in the last place of the magnitude."""
    got = tensor.numpy()
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(np.isfinite(got), finite)
    np.testing.assert_allclose(got[finite], expected[finite], rtol=units * 2**-23, atol=1e-37)


MORE = """acosh angle asin asinh atan cos cosh expm1 log1p log2 log10 negative reciprocal round sign
    sin sinh square tan isnan isfinite""".split()


@pytest.mark.parametrize(
    "name",
    [
        *"abs acos atanh conj exp log sqrt tanh".split(),
        *(pytest.param(name, marks=pytest.mark.slow) for name in MORE),
    ],
)
def test_complex_functions_take_the_side_of_each_cut_that_numpy_takes(name):
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(PLANE.astype(complex))
    assert_near(getattr(gb, name)(PLANE), expected)


@pytest.mark.parametrize("name", "add subtract multiply divide maximum less equal".split())
def test_complex_arithmetic(name):
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(PLANE[:, None].astype(complex), PLANE)
    assert_near(getattr(gb, name)(PLANE[:, None], PLANE), expected)


def test_the_parts_are_views():
    z = gb.asarray([[1 + 2j, 3 - 4j]])
    assert z.dtype == gb.complex64
    z.imag += 1
    z.real[:, 1] = 7
    assert z.view("float32").tolist() == [[1, 3, 7, -3]]
    assert (z.view("float32") * 2).view("complex64").T.copy().tolist() == [[2 + 6j], [14 - 6j]]
    assert complex(z[0, 0] * 1j) == -3 + 1j
    with pytest.raises(gb.ArgumentError, match="real, imag or abs"):
        z.astype("float32")


def test_complex_chains_fuse():
    def chain(z, x):
        w = gb.conj(z[::-1] * 2j + x) * z
        return w, gb.abs(w) > 3, w.real - w.imag

    z, x = gb.asarray(PLANE[1:]), gb.asarray(PLANE.real[1:])
    for fused, eager in zip(gb.jit(chain)(z, x), chain(z, x), strict=True):
        np.testing.assert_array_equal(fused.numpy(), eager.numpy())

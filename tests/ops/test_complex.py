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


EDGES = [0.0, -0.0, 1.0, -2.0, 0.5, 3.0, 4.0, np.inf, -np.inf, np.nan]
RIM = np.complex64([complex(re, im) for re in EDGES for im in EDGES])


def assert_same_parts(tensor, expected):
    """Each part by itself, so that it matters which is infinite and which NaN."""
    got = tensor.numpy()
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(got), part(expected), rtol=1e-4, atol=1e-4)


RARER = "acosh asin asinh atan cos cosh exp2 log log1p reciprocal sign sqrt tan".split()


@pytest.mark.parametrize(
    "name",
    [
        *"acos atanh exp sin sinh tanh".split(),
        *(pytest.param(name, marks=pytest.mark.slow) for name in RARER),
    ],
)
def test_complex_functions_at_infinities_and_nans(name):
    with np.errstate(all="ignore"):
        assert_same_parts(getattr(gb, name)(RIM), getattr(np, name)(RIM))


@pytest.mark.parametrize("name", ["multiply", "divide", "pow"])
def test_complex_arithmetic_at_infinities_and_nans(name):
    is_special = ~np.isfinite(RIM[:, None]) | ~np.isfinite(RIM)
    a, b = (x[is_special] for x in np.broadcast_arrays(RIM[:, None], RIM))
    with np.errstate(all="ignore"):
        assert_same_parts(getattr(gb, name)(a, b), getattr(np, name)(a, b))


@pytest.mark.parametrize(("name", "turn"), [("sinh", 1), ("cosh", 1), ("sin", 1j)])
def test_a_part_overflows_only_if_its_own_value_does(name, turn):
    z = np.complex64([89.6 + 0.8j, -89.6 + 2.4j, 100 + 1e-10j, -100 - 1e-10j, 81 + 1j]) * turn
    with np.errstate(all="ignore"):
        assert_same_parts(getattr(gb, name)(z), np.complex64(getattr(np, name)(z.astype(complex))))


def test_expm1_at_infinities_is_the_array_api_standards():
    """NumPy gives NaN for all imaginary parts here."""
    inf, nan = np.inf, np.nan
    given = [complex(inf, 0), complex(inf, inf), complex(-inf, nan), complex(nan, 0)]
    expected = [complex(inf, 0), complex(inf, nan), complex(-1, 0), complex(nan, 0)]
    assert_same_parts(gb.expm1(np.complex64(given)), expected)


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

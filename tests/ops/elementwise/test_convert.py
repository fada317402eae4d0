import itertools

import numpy as np
import pytest

import gles_backend as gb
from tests import references
from tests.support import DTYPES, assert_same, sample

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def expected_cast(x, dtype):
    if x.dtype.kind == "f" and np.dtype(dtype).kind in "iu":
        return references.into_integers(np.trunc(np.nan_to_num(x.astype(float))), dtype, "saturate")
    return x.astype(dtype)


@pytest.mark.parametrize("source", DTYPES)
def test_astype(source):
    x = sample(200, source)
    if x.dtype.kind == "f":
        x[:100] *= np.logspace(0, 10, 100)
        x[:5] = np.nan, np.inf, -np.inf, -0.0, 65520
    for dtype in DTYPES:
        assert_same(gb.asarray(x).astype(dtype), expected_cast(x, dtype))


def test_every_float16_round_trips():
    x = np.arange(65536, dtype=np.uint16).view(np.float16)
    wide = gb.astype(x, "float32")
    assert_same(wide, x.astype(np.float32))
    assert_same(wide.astype("float16"), x)
    assert_same(gb.asarray(x)[::-1].copy().numpy().view(np.uint16), x[::-1].view(np.uint16))


def test_overflow_and_rounding():
    x = np.float32([-2.5, -0.5, 0.5, 1.5, 2.5, 300.7, -300.7, 2**33 + 1024, 1e30])
    modes = {"floor": np.floor, "nearest_even": np.rint, "toward_zero": np.trunc}
    for (rounding, rounded), overflow in itertools.product(modes.items(), ["wrap", "saturate"]):
        whole = np.array([int(value) for value in rounded(x)], object)
        found = gb.astype(x, "int16", overflow=overflow, rounding=rounding)
        assert_same(found, references.into_integers(whole, "int16", overflow))
    assert gb.astype([-5, 300], "uint8", overflow="saturate").numpy().tolist() == [0, 255]
    assert gb.astype(np.uint32([2**31]), "int32", overflow="saturate").item() == 2**31 - 1
    assert gb.astype([1.5], "float16", rounding="floor").item() == 1.5
    with pytest.raises(gb.ArgumentError, match="nearest_even"):
        gb.astype(x, "float32", rounding="nearest")


@pytest.mark.parametrize(("dtype", "zero"), [("uint8", 7), ("int8", -3), ("int16", 0)])
@pytest.mark.parametrize("scale", [0.5, 3, 7 / 1024, 41])
def test_quantize_is_exact_on_ties(dtype, zero, scale):
    quant = gb.Quant(scale, zero)
    x = np.float32([*np.arange(-70000, 70000) * 0.5 * scale, np.inf, -np.inf, np.nan])
    codes = gb.quantize(x, quant, dtype)
    assert_same(codes, references.quantize(x, quant, dtype))
    assert_same(gb.dequantize(codes), references.dequantize(codes, quant).astype(np.float32))


def test_requantize():
    x = gb.asarray([0, 100, 255], "uint8", quant=gb.Quant(0.5, 100))
    assert gb.quantize(x, gb.Quant(1.0), "int8").numpy().tolist() == [-50, 0, 78]


def test_assignment():
    x = gb.zeros((3, 4), "int16")
    x[0] = 7
    x[1:, ::2] = [[[1.9, -1.9]]]
    x[2, 1] = gb.asarray(np.uint8(200))
    x[:, 3] = x[::-1, 0]
    assert x.numpy().tolist() == [[7, 7, 7, 1], [1, 0, -1, 1], [1, 200, -1, 7]]
    with pytest.raises(gb.ArgumentError, match="does not broadcast"):
        x[0] = [1, 2]
    with pytest.raises(OverflowError):
        x[0] = 40000

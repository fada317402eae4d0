import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import gles_backend as gb
from tests.support import DTYPES, WIDE, assert_same, sample

SHAPES = hnp.array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=5)


@pytest.mark.parametrize("dtype", [*DTYPES, *WIDE])
@pytest.mark.parametrize("shape", [(), (3,), (0, 2), (2, 3, 5), (1, 2) * 4])
def test_round_trip(dtype, shape):
    x = sample(shape, dtype)
    for array in (x, x.T, np.flip(x), x.astype(x.dtype.newbyteorder())):
        assert_same(gb.asarray(array), np.asarray(array, dtype))
    assert_same(gb.asarray(x).T, x.T)
    assert_same(gb.flip(gb.asarray(x)), np.flip(x))


def test_upload_keeps_no_reference():
    for size in (4, 1 << 20):
        x = np.ones(size, np.float32)
        tensor = gb.asarray(x)
        x[:] = 2
        assert (tensor.numpy() == 1).all()


@pytest.mark.parametrize("side", [5, 300])
@pytest.mark.parametrize("key", [np.s_[:], np.s_[::-1, 1:], np.s_[1:], np.s_[:0]])
def test_download_into_an_array(side, key):
    a = sample((side, side), "float32")
    x, expected = gb.asarray(a)[key], a[key]
    wide = np.full((len(expected), side + 2), 7, np.float32)
    window = wide[:, 1 : 1 + expected.shape[1]]
    for out in (np.empty(x.shape, "f"), np.empty(x.shape, "f", order="F"), window):
        assert x.numpy(out=out) is out
        assert_same(out, expected)
    assert (wide[:, [0, -1]] == 7).all()


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        (np.zeros(4, "f"), "shape"),
        (np.zeros(3, "d"), "float64"),
        (np.zeros(3, ">f4"), ">f4"),
        (np.broadcast_to(np.float32(0), 3), "read-only"),
        ([0, 0, 0], "list"),
    ],
)
def test_an_array_that_cannot_take_a_download(out, cause):
    with pytest.raises(gb.ArgumentError, match=cause):
        gb.ones(3).numpy(out=out)
    assert not np.any(out)


def test_dlpack():
    class Foreign:
        __dlpack__ = np.arange(3.0).__dlpack__
        __dlpack_device__ = np.arange(3.0).__dlpack_device__

    assert_same(gb.asarray(Foreign()), np.float32([0, 1, 2]))


def test_only_doubles_narrow():
    assert_same(gb.asarray([0.1]), np.float32([0.1]))
    assert_same(gb.asarray([0.1j]), np.complex64([0.1j]))
    assert_same(gb.asarray([-(2**63), 2**63 - 1]), np.int64([-(2**63), 2**63 - 1]))
    assert_same(gb.asarray([1, 2**64 - 1], "uint64"), np.uint64([1, 2**64 - 1]))
    assert_same(gb.asarray([0.5, 2**53 + 1], "int64"), np.int64([0, 2**53 + 1]))
    assert [gb.zeros(1, kind).dtype for kind in (int, float, complex)] == ["i8", "f4", "c8"]
    assert gb.zeros_like(np.zeros(1)).dtype == gb.result_type(np.zeros(1)) == "float32"


@pytest.mark.parametrize(("dtype", "advice"), [(gb.float64, "float32"), ("c16", "complex64")])
def test_asking_for_doubles_raises(dtype, advice):
    x = gb.ones(2)
    for ask in (gb.asarray, gb.astype, gb.zeros_like, gb.sum, gb.cumsum):
        with pytest.raises(gb.ArgumentError, match=f"write {advice}"):
            ask(x, dtype=dtype)
    with pytest.raises(gb.ArgumentError, match=f"write {advice}"):
        gb.asarray([1.7e9, 1.7e9 + 0.01], dtype)


@pytest.mark.parametrize(
    "arguments",
    [
        ([2**64],),
        ([2**63], "int64"),
        ([-1, 2**63], "uint64"),
        ([10**400],),
        ([256], "uint8"),
        ([np.nan], "int8"),
    ],
)
def test_values_that_do_not_fit(arguments):
    with pytest.raises(OverflowError, match="does not fit") as raised:
        gb.asarray(*arguments)
    assert isinstance(raised.value, gb.Error)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: gb.asarray([1j], "float32"), "cannot hold complex numbers"),
        (lambda: gb.asarray(["a"]), "not supported"),
        (lambda: gb.asarray([[1], [2, 3]]), "cannot read"),
        (lambda: gb.zeros(2, "bfloat"), "bfloat"),
        (lambda: gb.zeros((1,) * 9), "rank is 9, but the limit is 8"),
        (lambda: gb.zeros(1)[(None,) * 8], "rank is 9"),
        (lambda: gb.zeros(-1), "negative"),
        (lambda: gb.zeros(2.5), "integer"),
        (lambda: gb.zeros((2, 2), padding=(1, 1)), "top, right, bottom, left"),
        (lambda: gb.zeros((), padding=1), "too few axes"),
        (lambda: gb.zeros(2, device="gpu"), "give a Device"),
        (lambda: gb.zeros(6).reshape(4, -1), "cannot take the shape"),
        (lambda: gb.zeros((2, 3)).transpose(0, 0), "twice"),
        (lambda: gb.zeros(3, "uint8").view("float32"), "multiple of 4"),
        (lambda: gb.zeros(5, "uint8")[1:].view("float32"), "copy"),
        (lambda: gb.zeros(2).view("float64"), "no float64"),
        (lambda: gb.zeros(2).item(), "not a single value"),
        (lambda: bool(gb.zeros(2)), "not a single value"),
        (lambda: gb.asarray([0.5], "uint8", quant=gb.Quant(1.0)), "use quantize"),
        (lambda: gb.zeros(2, "int32", quant=gb.Quant(1.0)), "uint8, int8 or int16"),
        (lambda: gb.zeros(2, "int16", quant=gb.Quant(1.0, 3)), "int16 takes 0"),
        (lambda: gb.zeros(2, "int8", quant=gb.Quant(1.0, 128)), "-128 to 127"),
    ],
)
def test_bad_arguments(call, cause):
    with pytest.raises(gb.ArgumentError, match=cause):
        call()


@given(st.data(), SHAPES)
def test_views_agree_with_numpy(data, shape):
    x = sample(shape, "int16")
    tensor = gb.asarray(x)
    for _ in range(2):
        key = data.draw(hnp.basic_indices(x.shape, allow_newaxis=True, max_dims=7))
        x, tensor = np.asarray(x[key]), tensor[key]
        order = data.draw(st.permutations(range(x.ndim)))
        x, tensor = x.transpose(order), tensor.transpose(order)
        assert_same(tensor, x)


@pytest.mark.parametrize("key", [3, -4, (0, 0), [3], np.array([0.0]), [True], 0.0, (..., ...)])
def test_bad_index(key):
    with pytest.raises(IndexError) as raised:
        gb.zeros(3)[key]
    assert isinstance(raised.value, gb.ArgumentError)


def test_view_shares_bytes():
    x = sample((3, 8), "uint8")
    tensor = gb.asarray(x)
    assert_same(tensor[::2, 4:].view("uint16"), x[::2, 4:].view("uint16"))
    tensor.view("uint32")[1, 0] = 0x04030201
    assert tensor[1, :4].numpy().tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_padding(dtype):
    x = sample((2, 3, 5), dtype)
    expected = np.pad(x, [(0, 0), (1, 3), (4, 2)])
    for source in (x, gb.asarray(x)):
        tensor = gb.asarray(source, padding=(1, 2, 3, 4))
        assert_same(tensor, x)
        assert_same(tensor.padded, expected)
    assert_same(tensor[1].padded, expected[1])
    assert_same(copy.deepcopy(tensor).padded, expected)
    assert_same(tensor[:, 1:].padded, x[:, 1:])
    assert_same(tensor[0, 0].padded, x[0, 0])
    assert_same(gb.asarray(x[0, 0], padding=2).padded, np.pad(x[0, 0], 2))


def test_creation():
    quantized = gb.full((2, 3), 7, "uint8", quant=gb.Quant(0.5, 3))
    assert_same(quantized, np.full((2, 3), 7, np.uint8))
    assert gb.zeros_like(quantized).quant == quantized[0].quant == quantized.copy().quant
    assert gb.empty_like(quantized, "float32").quant is None
    assert_same(gb.full((2, 2), [1, 2]), np.int64([[1, 2], [1, 2]]))
    assert_same(gb.full(3, np.float16(0.1)), np.full(3, 0.1, np.float16))
    assert_same(gb.full(3, True), np.ones(3, bool))
    assert_same(gb.full_like(quantized.T, 2.5, "float16"), np.full((3, 2), 2.5, np.float16))
    assert np.signbit(gb.full(1, -0.0).item()) and not np.signbit(gb.full(1, 0.0).item())


def test_python_protocols():
    tensor = gb.asarray([[1.5, 0.0], [2.0, 3.0], [4.0, 5.0]])
    assert (len(tensor), tensor.ndim, tensor.size, tensor.strides) == (3, 2, 6, (8, 4))
    assert [float(row[0]) for row in tensor] == [1.5, 2, 4]
    assert tensor[0, 0] and not tensor[0, 1] and int(tensor[2, 1]) == 5
    assert gb.asarray(tensor) is tensor
    assert "(3, 2) float32" in repr(tensor)
    with pytest.raises(TypeError):
        len(tensor[0, 0])
    with pytest.raises(TypeError):
        hash(tensor)


def test_a_mask_is_never_dropped():
    with pytest.raises(gb.ArgumentError, match="filled"):
        gb.sum(np.ma.array([1, 2], mask=[0, 1]))
    assert gb.asarray(np.ma.array([1, 2], mask=[0, 0])).numpy().tolist() == [1, 2]


@pytest.mark.filterwarnings("error")
def test_parameters_may_be_numpy_scalars():
    assert gb.Quant(np.float16(0.5), np.uint8(3)) == gb.Quant(0.5, 3)
    assert gb.Activation("elu", np.float16(0.5)) == gb.Activation("elu", 0.5)


def test_a_broadcast_view_takes_no_room():
    a = np.float32([1, 5, 2])
    huge = gb.broadcast_to(a, (2**20, 2**20, 3))
    assert_same(huge[7, :2], np.stack([a, a]))
    with pytest.raises(gb.LimitError, match="size in bytes"):
        huge.copy()
    with pytest.raises(gb.LimitError, match="int32 position"):
        gb.argmax(huge)
    assert_same(gb.add(np.broadcast_to(a, (2, 3)), 1), np.stack([a + 1] * 2))


def test_operators_never_take_codes_for_values():
    q = gb.quantize([0.25, 0.5], gb.Quant(0.25, 128), "uint8")
    for call in (
        lambda: gb.mean([[q], [q]]),
        lambda: gb.histogram([0.3], q),
        lambda: gb.add(1, [q]),
    ):
        with pytest.raises(gb.ArgumentError, match="dequantize"):
            call()
    assert np.asarray([q]).tolist() == [[129, 130]]

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gles_backend as gb
from tests.support import assert_same, sample
from tests.views import draw_operand


@st.composite
def keys(draw, shape):
    """Any mixture of NumPy's kinds of index. Arrays broadcast together, and repeat indices."""
    generator, parts, axis = np.random.default_rng(draw(st.integers(0, 99))), [], 0
    has_mask = draw(st.booleans())
    kinds = [
        "slice",
        "int",
        "new",
        "...",
        *(["mask", "mask", "true"] if has_mask else ["array"] * 3),
    ]
    while axis < len(shape) and len(parts) < 5 and (not parts or draw(st.integers(0, 5))):
        kind, length, used = draw(st.sampled_from(kinds)), shape[axis], 1
        if kind == "slice":
            part = draw(st.slices(length))
        elif kind == "int":
            part = draw(st.integers(-length, length - 1))
        elif kind == "array":
            lengths = draw(st.sampled_from([(), (4,), (3, 1), (3, 4), (1,)]))
            part = np.asarray(generator.integers(-length, length, lengths))
        elif kind == "mask":
            used = draw(st.integers(1, len(shape) - axis))
            part = generator.random(shape[axis : axis + used]) < 0.5
            kinds = [other for other in kinds if other != "mask"]
        elif kind == "...":
            part, used = ..., draw(st.integers(0, len(shape) - axis))
            kinds.remove("...")
        else:
            part, used = None if kind == "new" else True, 0
        parts.append(part)
        axis += used
    return (*parts, *[slice(None)] * (len(shape) - axis))


@pytest.mark.slow
@settings(max_examples=50)
@given(st.data())
def test_any_key(data):
    shape = tuple(data.draw(st.lists(st.integers(1, 5), min_size=1, max_size=4)))
    dtype, key = data.draw(st.sampled_from(["bool", "float16", "int32"])), data.draw(keys(shape))
    array, tensor, base, storage = draw_operand(data, shape, dtype)
    is_on_device = data.draw(st.booleans())
    own = tuple(gb.asarray(p) if is_on_device and isinstance(p, np.ndarray) else p for p in key)
    assert_same(tensor[own], array[key])
    picked = array[key].shape
    value = sample(picked[data.draw(st.integers(0, len(picked))) :], dtype, seed=5)
    array[key] = value
    tensor[own] = value
    assert_same(storage, base)


def test_the_last_of_several_values_stays(rng):
    for dtype in ("uint8", "float32"):
        x, at, values = sample((7, 3), dtype), rng.integers(-7, 7, 900), sample((900, 3), dtype, 1)
        tensor = gb.asarray(x)
        tensor[gb.asarray(at)], x[at] = values, values
        assert_same(tensor, x)


def test_a_value_may_be_a_view_of_the_target():
    x = gb.arange(6)
    x[[5, 4, 3, 2, 1, 0]] = x
    x[x > 3] += x[:2]
    assert x.tolist() == [10, 8, 3, 2, 1, 0]


@pytest.mark.parametrize(
    "key",
    [[0, 3], [-4], np.uint32([2**32 - 1]), np.int8([-128]), ([0], [4]), ([0, 1], [0, 1, 2]),
     [True, False], np.ones((3, 5), bool), [0.0], (0, 0, [0])],
    ids=str,
)  # fmt: skip
@pytest.mark.parametrize("place", [np.asarray, gb.asarray], ids=["host", "device"])
def test_a_bad_index_raises_and_changes_nothing(key, place):
    base = gb.arange(20).reshape(5, 4)
    key = tuple(map(place, key)) if isinstance(key, tuple) else place(key)
    with pytest.raises(IndexError):
        base[1:4][key]
    with pytest.raises(IndexError):
        base[1:4][key] = -1
    assert base.ravel().tolist() == list(range(20))


def test_an_index_past_32_bits_does_not_wrap():
    with pytest.raises(IndexError, match=str(2**32)):
        gb.arange(3)[[2**32]]


@pytest.mark.slow
def test_only_a_count_is_read_back(monkeypatch):
    x, sizes, download = gb.asarray(sample((50, 40))), [], gb.Tensor.numpy
    monkeypatch.setattr(gb.Tensor, "numpy", lambda t: sizes.append(t.size) or download(t))
    x[x < 0] = 0
    assert sizes == []
    x[x > 1], gb.nonzero(x), gb.unique_all(x)
    assert sizes == [1, 1, 1]


def test_codes_keep_their_quant():
    x = gb.asarray([1, 2, 3], "int8", quant=gb.Quant(0.5, 1))
    x[[0]] = x[[2]]
    assert gb.dequantize(x[[0, 1]]).tolist() == [1.0, 0.5]
    with pytest.raises(gb.ArgumentError, match="Quant"):
        x[[0]] = 1.0


@pytest.mark.exhaustive
def test_past_a_binding(pretending, rng):
    x, rows, columns = sample((60, 50)), rng.integers(-60, 60, 2000), rng.integers(0, 50, 2000)
    with pretending("gpu", 4096):
        tensor = gb.asarray(x)
        assert_same(tensor[rows, columns], x[rows, columns])
        assert_same(tensor[tensor > 0], x[x > 0])
        tensor[rows, columns] = x[rows, columns] = sample(2000, seed=1)
        assert_same(tensor, x)
        table = np.sort(x, None)
        assert_same(gb.searchsorted(table, x), np.searchsorted(table, x).astype("int32"))


def test_structs_are_indexed_by_their_fields():
    x = gb.zeros(3, np.dtype([("mass", "f4")]))
    with pytest.raises(gb.ArgumentError, match="field"):
        x[[0, 2]] = x[0]
    x["mass"][[0, 2]] = 5
    assert x["mass"].tolist() == [5, 0, 5]


@pytest.mark.parametrize(("kind", "binding"), [("software", None), ("gpu", None), ("gpu", 32768)])
def test_a_mask_moves_the_bits_of_words(pretending, kind, binding):
    bits, mask = sample((3, 7001), "uint32"), sample((3, 7001), "bool", 1)
    with pretending(kind, binding), gb.profile() as profile:
        found = gb.asarray(bits.view("float32"))[1:][gb.asarray(mask)[1:]]
    assert "embedding.cs" not in {dispatch.shader for dispatch in profile.dispatches}
    assert found.dtype == np.float32
    assert_same(found.view("uint32"), bits[1:][mask[1:]])


def test_many_indices_raise_although_their_gather_is_queued_first(rng):
    x, (rows, columns) = sample((7, 5)), rng.integers(-5, 5, (2, 9000), "int32")
    tensor = gb.asarray(x)
    assert_same(tensor[gb.asarray(rows), gb.asarray(columns)], x[rows, columns])
    for indices, wrong in [(columns, 2**30), (rows, -8)]:
        indices[-1] = wrong
        with pytest.raises(IndexError, match=f"index {wrong} is out of range"):
            tensor[gb.asarray(rows), gb.asarray(columns)]
        indices[-1] = 0
    with pytest.raises(IndexError, match="table of 0 entries"):
        tensor[:0][gb.asarray(rows), gb.asarray(columns)]


@pytest.mark.parametrize("dtype", ["int16", "uint8", "float32"])
def test_the_last_value_stays_where_a_mask_broadcasts(dtype):
    for key, values in [
        (([1, 0, 1], np.array([True, False])), [79, 35, 98]),
        (([[1], [1]], np.array([True, True])), [[79, 35], [98, 4]]),
    ]:
        x, expected = gb.zeros((2, 2), dtype), np.zeros((2, 2), dtype)
        x[key] = expected[key] = values
        assert_same(x, expected)


def test_an_empty_axis_of_a_mask_fits_any_length():
    array = sample((3, 2))
    x = gb.asarray(array)
    for shape in [(0,), (0, 2), (3, 0), (0, 0)]:
        mask = np.zeros(shape, bool)
        x[gb.asarray(mask)] = 7
        assert_same(x[gb.asarray(mask)], array[mask])
    assert_same(x, array)
    with pytest.raises(IndexError, match="cannot index"):
        x[gb.zeros((0, 3), "bool")]

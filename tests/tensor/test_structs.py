import copy
import pickle

import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_same, sample

INNER = [("id", "u2"), ("on", "?")]
PACKED = np.dtype([("flag", "u1"), ("at", ">f8", (3,)), ("parts", INNER, (2,)), ("n", "i8")])


def structs(shape=(5,)):
    array = np.zeros(shape, PACKED)
    array["flag"], array["at"] = sample(shape, "uint8"), sample((*shape, 3))
    array["parts"]["id"], array["n"] = sample((*shape, 2), "uint16"), sample(shape, "int32")
    return array


def assert_equal_fields(tensor, array):
    assert tensor.shape == array.shape
    assert (tensor.numpy().astype(array.dtype) == array).all()


def test_fields_are_narrowed_aligned_and_views():
    array = structs()
    t = gb.asarray(array)
    assert (t.dtype["at"].base, t.dtype["n"], t.dtype.fields["at"][1]) == ("f4", "i4", 4)
    assert_same(t["at"] * 2, np.float32(array["at"] * 2))
    for x in (t, array):
        x["at"][1:, 0] = 7
        x["parts"]["on"][:, 1] = True
        x["n"] //= 2
    assert_equal_fields(t, array)


def test_views_copies_and_assignment():
    array = structs((4, 3))
    t = gb.asarray(array)
    for change in [
        lambda x: x[::-1, 1],
        lambda x: x.T.reshape(-1),
        lambda x: x[1, 2, ...],
        lambda x: x[:0],
        lambda x: x.T.copy(),
        copy.deepcopy,
        lambda x: pickle.loads(pickle.dumps(x[1:, ::2])),
    ]:
        assert_equal_fields(change(t), change(array))
    for x in (t, array):
        x[0] = x[3, ::-1]
        x[1:3, 0] = structs((2,))
    assert_equal_fields(t, array)
    assert gb.zeros_like(t).numpy().tobytes() == bytes(12 * t.dtype.itemsize)
    assert gb.empty(7, t.dtype).dtype == t.dtype


def test_another_dtype_goes_by_field_name():
    array, other = structs(), np.dtype([("n", "i4"), ("at", "f2", 3)])
    for converted in (gb.asarray(array, other), gb.asarray(array).astype(other)):
        assert_same(converted["n"], array["n"].astype("i4"))
        assert_same(converted["at"], array["at"].astype("f2"))
    assert gb.asarray([(1, (2, 3, 4))], other)["at"].numpy().tolist() == [[2, 3, 4]]


def test_only_structs_need_the_second_format():
    assert gb.zeros(1).__reduce__()[1][0] == 1
    assert gb.asarray(structs()).__reduce__()[1][0] == 2


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda t: t * 2, r"one field, as in x\['flag'\]"),
        (lambda t: gb.sum(t), "one field"),
        (lambda t: t @ t, "one field"),
        (lambda t: gb.concatenate([t, t]), "one field"),
        (lambda t: gb.nn.softmax(t, 0), "one field"),
        (lambda t: gb.elementwise("a", a=t), "one field"),
        (lambda t: t.astype("float32"), "take a field"),
        (lambda t: t["nope"], "the fields are flag, at, parts, n"),
        (lambda t: t.astype([("x", "f4")]), "the field x is missing"),
        (lambda t: t.astype([("at", "f4", 4)]), r"takes the shape \(4,\)"),
        (lambda t: gb.asarray(t, padding=1), "neither quant nor padding"),
        (lambda t: gb.zeros(2, [("name", "U3")]), "in the field name"),
        (lambda t: gb.asarray(np.array([(2**40,)], [("n", "i8")])), "does not fit"),
    ],
)
def test_what_structs_cannot_do(call, cause):
    with pytest.raises(gb.ArgumentError, match=cause):
        call(gb.asarray(structs()))

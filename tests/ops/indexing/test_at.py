import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_close, assert_same, sample

ROWS = np.array([4, 0, 4, -1, 2, 4, 0])
KEYS = [
    (ROWS, ROWS[::-1]),
    ROWS,
    (slice(1, None, 2), ROWS.reshape(7, 1)),
    np.array([True, False, True, True, False]),
    (1, 2),
    ROWS[:0],
]


def check(name, dtype, key, wrap=lambda function: function):
    expected = sample((6, 5), dtype).T
    x, values = gb.asarray(expected.T).T, sample(np.shape(expected[key]), dtype, 1)
    getattr(np, name).at(expected, key, values)
    wrap(lambda x, values: getattr(gb, name).at(x, key, values))(x, gb.asarray(values))
    np.testing.assert_allclose(x, expected, atol=4e-6 * (expected.dtype.kind in "fc"), rtol=0)


@pytest.mark.parametrize("key", KEYS)
def test_keys(key):
    check("add", "float32", key)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *[("add", "uint8"), ("add", "bool"), ("add", "int64"), ("subtract", "uint32")],
        *[("multiply", "int16"), ("maximum", "float16"), ("minimum", "int32")],
        ("add", "complex64"),
    ],
)
def test_operations(name, dtype):
    check(name, dtype, KEYS[0])


def test_under_jit_and_record():
    check("add", "float32", ROWS, gb.jit)
    counts, places = gb.zeros(3, int), gb.asarray([2, 0, 2])
    program = gb.record(lambda at: gb.add.at(counts, at, 1), places)
    program(gb.asarray([1, 1, 2]))
    assert counts.tolist() == [1, 2, 3]


@pytest.mark.slow
def test_many_updates_of_one_place():
    x, values = gb.zeros(2), abs(sample(200_000))
    gb.jit(lambda: gb.add.at(x, np.ones(len(values), np.int32), values))()
    assert_close(x, [0, values.sum(dtype=float)])


@pytest.mark.parametrize(
    ("key", "value", "error"),
    [([0, 3], 1, IndexError), ([0], 0.5, gb.ArgumentError), ([0, 1], [1, 2, 3], gb.ArgumentError)],
)
def test_a_bad_update_changes_nothing(key, value, error):
    x = gb.zeros(3, "int32")
    with pytest.raises(error):
        gb.add.at(x, gb.asarray(key), value)
    assert_same(x, np.zeros(3, np.int32))

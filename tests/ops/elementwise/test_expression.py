import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_same


def test_mix_by_a_bool_selects():
    chosen = gb.elementwise("mix(log(a), 5.0, a <= 0.0)", a=[-1.0, 0.0, 1.0])
    assert_same(chosen, np.float32([5, 5, 0]))


@pytest.mark.parametrize("expression", ["--a", "++a", "a+++a"])
def test_steps_are_not_taken_for_signs(expression):
    with pytest.raises(gb.CompileError, match="would change an operand"):
        gb.elementwise(expression, a=[1.0])


def test_a_large_negative_literal_stays_negative():
    assert gb.elementwise("a + -3000000000", a=np.int64([5])).tolist() == [-2999999995]
    assert gb.elementwise("a > -2147483648", a=np.int32([5, -(2**31)])).tolist() == [1, 0]
    with pytest.raises(gb.ArgumentError, match="does not fit an int"):
        gb.elementwise("a > -3000000000", a=[1.0])


def test_vectors_divide_as_scalars_do():
    assert gb.elementwise("(vec2(a, 1) / vec2(0, 1)).x", a=[1.0, -1.0]).tolist() == [
        np.inf,
        -np.inf,
    ]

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

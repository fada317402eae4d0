import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_same, dialect


@pytest.mark.usefixtures("each_api")
def test_floats_keep_every_bit(rng):
    bits = rng.integers(0x00800000, 0x7F800000, 200, np.uint32)
    values = np.float32([2.0**-21, 1 / 3, -1e-5, 1e20, 16777216, -np.inf, *bits.view(np.float32)])
    stores = "".join(f"dst[{k}] = -V{k};" for k in range(len(values)))
    found = np.zeros_like(values)
    dialect(
        f"layout(std430, binding = 0) buffer B {{ float dst[]; }}; void main() {{ {stores} }}",
        defines={f"V{k}": float(value) for k, value in enumerate(values)},
    ).run(dst=found, global_size=1)
    assert_same(found, -values)


@pytest.mark.usefixtures("each_api")
def test_other_values():
    found = np.zeros(4, np.int32)
    dialect(
        """
        layout(std430, binding = 0) buffer B { ivec4 dst[]; };
        #if ON == 1 && !defined(OFF) && NEGATIVE < 0
        void main() { dst[0] = ivec4(-NEGATIVE, LOWEST, LARGE >> 4, CODE); }
        #endif""",
        defines={
            "ON": True, "OFF": False, "NEGATIVE": np.int64(-3), "LOWEST": -(2**31),
            "LARGE": 2**32 - 1, "CODE": "max(2, 5)",
        },
    ).run(dst=found)  # fmt: skip
    assert found.tolist() == [3, -(2**31), 2**28 - 1, 5]


@pytest.mark.parametrize(
    ("defines", "cause"),
    [
        ({"A B": 1}, "identifier"),
        ({"F(x)": "x"}, "identifier"),
        ({"A\n": 1}, "identifier"),
        ({"A": "1\n#error"}, "one line"),
        ({"A": "1\\"}, "one line"),
        ({"A": "1 /*"}, "one line"),
        ({"A": 2**32}, "32 bits"),
        ({"A": 1e39}, "float32"),
        ({"A": None}, "give a bool"),
        ({"LOCAL_SIZE_X": 4}, "local_size"),
        (["A"], "mapping"),
    ],
)
def test_bad_defines(defines, cause):
    with pytest.raises(gb.ArgumentError, match=cause):
        dialect("", defines=defines)

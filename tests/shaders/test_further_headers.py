"""The 4D and 5D, typed, conversion and lane helpers, on the default device's API."""

import numpy as np
import pytest

import gles_backend as gb
from tests.support import DTYPES, INTEGERS, assert_same, dialect, sample

ROUNDINGS = {
    "TOWARD_ZERO": np.trunc,
    "FLOOR": np.floor,
    "NEAREST_EVEN": np.rint,
    "NEAREST_AWAY": lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),
}


def evaluate(header, expressions, a, b=None):
    """Each expression of the vectors `a` and `b`, for every four elements, as int32 bits."""
    vector = {"f": "vec4", "i": "ivec4", "u": "uvec4"}[a.dtype.kind]
    stores = "".join(
        f"dst_ptr[{k * a.size // 4}u + i] = bits({code});" for k, code in enumerate(expressions)
    )
    found = np.zeros((len(expressions), a.size), np.int32)
    dialect(f"""
        #include "{header}"
        TENSOR_DECLARATION(1, aBuffer, {vector}, a_ptr, a_shift, 4, readonly);
        TENSOR_DECLARATION(2, bBuffer, {vector}, b_ptr, b_shift, 4, readonly);
        TENSOR_DECLARATION(3, dstBuffer, ivec4, dst_ptr, dst_shift, 4, writeonly);
        ivec4 bits(vec4 v) {{ return floatBitsToInt(v); }}
        ivec4 bits(ivec4 v) {{ return v; }}
        ivec4 bits(uvec4 v) {{ return ivec4(v); }}
        void main() {{
            uint i = gl_GlobalInvocationID.x;
            {vector} a = a_ptr[i], b = b_ptr[i];
            {stores}
        }}""").run(a=a, b=a if b is None else b, dst=found, global_size="a")
    return found


def saturated(values, dtype):
    info = np.iinfo(dtype)
    return np.clip(np.nan_to_num(values), info.min, info.max).astype(np.int64).astype(np.int32)


@pytest.mark.parametrize(
    ("rank", "lengths", "neighbour"), [(4, "3", "1, 0, 0, 0"), (5, "3, 2", "1, 0, 0, 0, 0")]
)
def test_iterators_of_more_axes(rank, lengths, neighbour):
    x = sample((4, 2, 3, 5, 7)[-rank:])
    corner = ", ".join(["1", "2", "1", "1", "3"][:rank])
    kernel = dialect(f"""
        #include "helpers_nd_cs.h"
        SHADER_PARAMS_DECLARATION {{ Tensor{rank}DAttributes src_attrs, dst_attrs; }};
        TENSOR_DECLARATION(1, srcBuffer, float, src_ptr, src_shift, 2, readonly);
        TENSOR_DECLARATION(2, dstBuffer, float, dst_ptr, dst_shift, 2, writeonly);
        void main() {{
            Tensor{rank}DIterator src = CONVERT_TO_TENSOR{rank}D_ITERATOR(src_attrs, 2, {lengths});
            Tensor{rank}DIterator dst = CONVERT_TO_TENSOR{rank}D_ITERATOR(dst_attrs, 2, {lengths});
            Tensor{rank}DIterator start = CONVERT_TO_TENSOR{rank}D_ITERATOR_NO_STEP(src_attrs, 2);
            STORE_CURRENT_ITEM(dst_ptr, dst, LOAD(src_ptr, TENSOR{rank}D_OFFSET(src, {neighbour}))
                               + LOAD(src_ptr, TENSOR{rank}D_OFFSET(start, {corner})));
        }}""")
    result = gb.empty_like(x)
    kernel.run(src=gb.asarray(x, padding=1), dst=result)
    shifted = np.concatenate([x[..., 1:], np.zeros_like(x[..., :1])], axis=-1)
    assert_same(result, shifted + x[(3, 1, 1, 2, 1)[-rank:]])


def test_index_to_offset():
    x = sample((3, 4, 5))
    flat = np.zeros(x.size, np.float32)
    dialect("""
        #include "helpers_nd_cs.h"
        SHADER_PARAMS_DECLARATION { Tensor3DAttributes src_attrs; };
        TENSOR_DECLARATION(1, srcBuffer, float, src_ptr, src_shift, 2, readonly);
        TENSOR_DECLARATION(2, dstBuffer, float, dst_ptr, dst_shift, 2, writeonly);
        void main() {
            Tensor3DIterator src = CONVERT_TO_TENSOR3D_ITERATOR_NO_STEP(src_attrs, src_shift);
            uint i = gl_GlobalInvocationID.x;
            dst_ptr[i] = src_ptr[TENSOR3D_INDEX_TO_OFFSET(src, i, 5, 4, 3)];
        }""").run(src=gb.asarray(x, padding=2), dst=flat, global_size="dst")
    assert_same(flat, x.ravel())


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
def test_typed_loads_and_stores(dtype):
    scalar = dtype.rstrip("123468")
    vector = "vec4" if scalar == "float" else f"{scalar[0]}vec4"
    kernel = dialect(
        f"""
        #include "helpers_typed_cs.h"
        TENSOR_DECLARATION(1, srcBuffer, uint, src_ptr, src_shift, 2, readonly);
        TENSOR_DECLARATION(2, dstBuffer, uint, dst_ptr, dst_shift, 2, restrict);
        TENSOR_DECLARATION(3, realBuffer, vec4, real_ptr, real_shift, 4, writeonly);
        #define AT(k) (int(gl_GlobalInvocationID.x) * 13 + k) * DTYPE_SIZE(D)
        void main() {{
            int n = int(gl_GlobalInvocationID.x);
            STORE_TYPED(D, dst_ptr, AT(0), LOAD_TYPED({scalar}, D, src_ptr, AT(12)));
            VSTORE4_TYPED(D, dst_ptr, AT(1), VLOAD4_TYPED({vector}, D, src_ptr, AT(3)).wzyx);
            VSTORE4_TYPED(D, dst_ptr, AT(5), VLOAD4_PARTIAL_TYPED({vector}, D, src_ptr, AT(0), n));
            VSTORE4_PARTIAL_TYPED(D, dst_ptr, AT(9), VLOAD4_TYPED({vector}, D, src_ptr, AT(0)), n);
            real_ptr[n] = VLOAD4_TYPED(vec4, D, src_ptr, AT(1));
        }}""",
        defines={"D": f"DTYPE_{dtype.upper()}"},
    )
    x, y = sample((5, 13), dtype), sample((5, 13), dtype, seed=1)
    result, real = gb.asarray(y), gb.empty((5, 4))
    raw = "uint32" if dtype == "float32" else dtype
    kernel.run(src=gb.asarray(x).view(raw), dst=result.view(raw), real=real, global_size=5)
    is_first = np.arange(4) < np.arange(5)[:, None]
    y[:, 0], y[:, 1:5], y[:, 5:9] = x[:, 12], x[:, 6:2:-1], x[:, :4] * is_first
    y[:, 9:] = np.where(is_first, x[:, :4], y[:, 9:])
    assert_same(result, y)
    assert_same(real, x[:, 1:5].astype(np.float32))


def test_rounding_and_saturation():
    edges = [0.49999997, 0.5, 1.5, 2.5, 127.5, 255.5, 32767.5, 8388609, 2**31, 2**32, 3e9, np.inf]
    x = np.float32([*edges, *np.negative(edges), np.nan, 0, 2147483520, 4294967040])
    cases = [(dtype, mode) for dtype in INTEGERS for mode in ROUNDINGS]
    codes = [f"CONVERT_SAT_ROUND(ivec4, DTYPE_{d.upper()}, a, ROUND_{m})" for d, m in cases]
    for (dtype, mode), found in zip(cases, evaluate("helpers_convert_cs.h", codes, x), strict=True):
        assert_same(found, saturated(ROUNDINGS[mode](x.astype(np.float64)), dtype))


@pytest.mark.parametrize("source", ["int32", "uint32"])
def test_integer_saturation(source):
    x = sample(400, source) >> np.arange(400, dtype=source) % 32
    codes = [f"CONVERT_SAT(uvec4, DTYPE_{dtype.upper()}, a)" for dtype in INTEGERS]
    for dtype, found in zip(INTEGERS, evaluate("helpers_convert_cs.h", codes, x), strict=True):
        assert_same(found, saturated(x.astype(np.int64), dtype))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_saturating_sums(dtype):
    a, b = (sample(400, dtype, seed).astype(np.int64) for seed in (0, 1))
    codes = [f"{name}(DTYPE_{dtype.upper()}, a, b)" for name in ("add_sat", "sub_sat")]
    wide = "uint32" if dtype.startswith("u") else "int32"
    found = evaluate("helpers_convert_cs.h", codes, a.astype(wide), b.astype(wide))
    assert_same(found, saturated(np.stack([a + b, a - b]), dtype))


def test_quantize_and_dequantize():
    x = np.arange(-400, 400, dtype=np.float32) * 1.5  # every other one is a tie
    codes = ["quantize(DTYPE_INT8, a, 3.0, 5)", "dequantize(ivec4(a), 0.25, 3)"]
    quantized, real = evaluate("helpers_convert_cs.h", codes, x)
    assert_same(quantized, saturated(np.rint(x / 3) + 5, "int8"))
    assert_same(real.view(np.float32), (np.trunc(x) - 3) / 4)


@pytest.mark.parametrize(("dtype", "t"), [("float32", ""), ("int32", "i"), ("uint32", "u")])
def test_lanes(dtype, t):
    a, b = (np.random.default_rng(seed).integers(1, 50, (8, 4)).astype(dtype) for seed in (0, 1))
    folds = [np.sum, np.prod, np.max, np.min]
    cases = {
        f"LANE_NUMBERS({t}vec4)": np.broadcast_to(np.arange(4), a.shape),
        f"{t}vec4(LANE_NUMBERS({t}vec3), a.w)": np.c_[np.tile([0, 1, 2], (8, 1)), a[:, 3]],
        f"CLAMP_LANES(a, b, {t}vec4(30))": np.minimum(np.maximum(a, b), 30),
        "select_lanes(a, b, lessThan(a, a.yzwx))": np.where(a < np.roll(a, -1, 1), b, a),
        "reverse_lanes(a)": a[:, ::-1],
        f"{t}vec4(reverse_lanes(a.xy), rotate_lanes(a.zw, 1))": a[:, [1, 0, 3, 2]],
        "rotate_lanes(a, 5)": np.roll(a, 1, 1),
        f"{t}vec4(rotate_lanes(a.xyz, -1), a.w)": a[:, [1, 2, 0, 3]],
    }
    for n in (2, 3, 4):
        calls = (f"{name}_lanes(a.{'xyzw'[:n]})" for name in ("sum", "product", "max", "min"))
        cases[f"{t}vec4({', '.join(calls)})"] = np.stack([f(a[:, :n], 1) for f in folds], 1)
    found = evaluate("helpers_lanes_cs.h", cases, a, b).view(dtype)
    for row, (code, expected) in zip(found, cases.items(), strict=True):
        assert (row == expected.ravel()).all(), code

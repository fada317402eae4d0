import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gles_backend as gb
from tests.support import assert_close, assert_same, sample


@pytest.mark.usefixtures("each_api")
@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("a * 2 + b / 4 - c", lambda a, b: a * 2 + b / 4 - 0.5),
        (
            "a > 1 && !(b > 0) ? max(a, 2) : -pow(b, 3)",
            lambda a, b: np.where((a > 1) & (b <= 0), np.maximum(a, 2), -(b**3)),
        ),
        ("(a > 0) * b + int(a) % 2 + 1 / 2", lambda a, b: (a > 0) * b + np.fmod(np.trunc(a), 2)),
        (
            "length(vec2(a, b).yx * 2) + clamp(b, 0, 1e0f)",
            lambda a, b: 2 * np.hypot(a, b) + np.clip(b, 0, 1),
        ),
    ],
)
def test_floats(text, reference):
    a, b = sample((5, 1, 7)), sample((3, 1), seed=1)
    expected = reference(a.astype(float), b.astype(float))
    assert_close(gb.elementwise(text, a=a, b=b, c=0.5), expected, "float32", atol=1e-6)


@pytest.mark.usefixtures("each_api")
def test_integers():
    a, b = sample(99, "uint8"), sample(99, "uint8", seed=1)
    wide = a.astype(int)
    assert_same(gb.elementwise("(a + b + 1) >> 1", a=a, b=b), ((wide + b + 1) >> 1).astype("u1"))
    assert_same(gb.elementwise("a * 2 ^ 0x0f", a=a), a * 2 ^ 15)
    assert_same(gb.elementwise("a * 1.5", a=a), np.minimum(wide * 1.5, 255).astype("u1"))
    assert_same(gb.elementwise("a * 0.5", a=a, dtype="float16"), (a * 0.5).astype("f2"))
    assert_same(gb.elementwise("a < b", a=a, b=b, dtype=bool), a < b)
    assert gb.elementwise("a / b", a=[-7, 7], b=[2, 0]).numpy().tolist() == [-3, 0]
    assert_same(gb.elementwise("a ^^ b", a=a > 9, b=b > 9), (a > 9) ^ (b > 9))


@pytest.mark.usefixtures("each_api")
def test_counts_of_bits_are_32_bits_wide():
    """GLSL ES declares them lowp, which would pass to the arithmetic around them."""
    text = "bitCount(a) * 1000000 + findMSB(a) * 100000 + int(findLSB(a) * 1000.5)"
    assert gb.elementwise(text, a=[0b110100]).item() == 3_502_001


def test_operands_may_have_any_name():
    found = gb.elementwise(
        "input + LOAD * main + expression", input=[1], LOAD=2, main=[3], expression=4
    )
    assert found.item() == 11


@pytest.mark.parametrize("count", [4, 19])
def test_more_operands_than_bindings(count, minimum_device):
    arrays = {f"x{k}": sample((3, 5)[k % 2 :], ["int8", "int16"][k % 2], k) for k in range(count)}
    tensors = {name: gb.asarray(array) for name, array in arrays.items()}
    out = gb.zeros((3, 5), "int32")
    gb.elementwise(
        " + ".join(f"{k} * x{k}" for k in range(count)), dtype="int32", out=out, **tensors
    )
    assert_same(out, sum(k * x.astype(np.int32) for k, x in enumerate(arrays.values())))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a +", "expected a value but found the end"),
        ("a + d", r"'d' is not one of the operands: a\n    a \+ d\n        \^"),
        ("sine(a)", "no function 'sine'"),
        ("pow(a)", "pow takes 2 arguments"),
        ("a ** 2", r"write pow\(a, b\)"),
        ("a % 2", r"write mod\(a, b\)"),
        ("a); } void f() { (a", "expected the end"),
        ("a = 1", "expected the end"),
        ("a\n#error", "expected the end"),
        ("vec2(a)", "must be a scalar"),
        ("vec4(a, a).x", "the driver rejects"),
    ],
)
def test_a_broken_expression(text, cause):
    x = gb.full(2, 7.0)
    with pytest.raises(gb.CompileError, match=cause):
        gb.elementwise(text, a=x, out=x)
    assert x.numpy().tolist() == [7, 7]


@pytest.mark.parametrize("text", ["(" * 999 + "a" + ")" * 999, "-" * 999 + "a", "a+" * 9999 + "a"])
def test_limits(text):
    with pytest.raises(gb.LimitError):
        gb.elementwise(text, a=1.0)


@pytest.mark.slow
def test_many_long_divisions_stay_within_the_loop_cap_of_llvmpipe():
    a, b = np.full(8, 2**62 + 12345), np.full(8, 3)
    result = gb.elementwise("+".join(["a%b"] * 270), a=a, b=b, dtype="uint8")
    assert_same(result, (a % b * 270).astype("uint8"))


@pytest.mark.slow
def test_many_remainders_stay_within_the_loop_cap_of_llvmpipe():
    a = np.resize(np.arange(200, 232, dtype="uint8"), 1 << 15)  # enough for 16 in an invocation
    terms = (f"mod(vec4(a, a+1u, a+2u, a+3u) * 1e30, {n}e-30)" for n in range(11, 55))
    result = gb.elementwise(f"dot({'+'.join(terms)}, vec4(5e28))", a=a, dtype="uint8")
    big = (a[:, None] + np.float32([0, 1, 2, 3])) * np.float32(1e30)
    exact = sum(big % np.float32(f"{n}e-30") for n in range(11, 55)).sum(1, float) * 5e28
    np.testing.assert_allclose(result.numpy(), np.floor(exact), atol=1)


@pytest.mark.slow
def test_fused_expressions_share_the_loop_cap_of_llvmpipe():
    def chain(a, b):
        total = a
        for _ in range(9):
            total = gb.elementwise("t+" + "+".join(["a%b"] * 30), a=a, b=b, t=total)
        return total

    a, b = np.full(8, 2**62 + 12345), np.full(8, 3)
    assert_same(gb.jit(chain)(gb.asarray(a), gb.asarray(b)), a + a % b * 270)


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from("a 1 2. 0x 09 1u ( ) , ? : . x + - ~ ! < << && % é min vec2 int".split())
    )
)
def test_any_text_gives_a_result_or_our_own_error(words):
    try:
        result = gb.elementwise(" ".join(words), a=gb.zeros(0, "int32"))
    except gb.CompileError as error:
        assert "^" in str(error)
    else:
        assert result.dtype == np.int32


ANYWHERE = [
    -1e30,
    -3e4,
    -80,
    -1.5,
    -1,
    -0.5,
    -1e-3,
    -1e-20,
    0,
    1e-6,
    0.5,
    0.999,
    1,
    1.0001,
    50,
    1e9,
]
FUNCTIONS = "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp2 log2 sign".split()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_are_accurate_everywhere(name):
    x = np.float32([*ANYWHERE, np.inf, -np.inf, np.nan])
    with np.errstate(all="ignore"):
        assert_close(gb.elementwise(f"{name}(a)", a=x), getattr(np, name)(x.astype("f8")))


def test_mod_is_exact():
    """GLSL's `x - y * floor(x / y)` can give y for a multiple of y, and garbage for a large x."""
    a, b = np.float32([[33, 1e10, -7.5, 2e32, 0.3], [11, 3, 2, 1e-9, -0.1]])
    assert_same(gb.elementwise("mod(a, b)", a=a, b=b), a % b)
    assert_same(gb.elementwise("mod(vec2(b, a), b).y", a=a, b=b), a % b)


def test_the_angle_of_a_point():
    x = np.float32([*ANYWHERE, -0.0, np.inf, -np.inf, np.nan])
    expected = np.arctan2(x[:, None].astype("f8"), x)
    assert_close(gb.elementwise("atan(a, b)", a=x[:, None], b=x), expected)


def test_functions_of_vectors_are_as_accurate():
    a = np.float32([0.5, -0.3, 1e-3])
    text = (
        "dot(asin(vec2(a, a * a)), pow(vec2(a, 2), vec2(3))) * inversesqrt(clamp(vec3(a), 4, 5)).z"
    )
    x = a.astype("f8")
    assert_close(gb.elementwise(text, a=a), (np.arcsin(x) * x**3 + np.arcsin(x * x) * 8) / 2)

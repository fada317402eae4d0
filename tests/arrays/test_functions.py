"""Every function against NumPy, and against array-api-strict wherever that takes the call."""

import re

import array_api_strict as strict
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gles_backend as gb
from gles_backend import arrays
from tests.arrays import test_everyday
from tests.arrays.cases import CASES, POSITIONS, SPECIAL, Draw
from tests.support import assert_close, narrowed

STANDARD_NAMES = {"power": "pow", "invert": "bitwise_invert", "concatenate": "concat"}
# These round several times, or follow float32's rounding where NumPy rounds to float16.
INEXACT = """acos acosh asin asinh atan atan2 atanh cos cosh degrees divide exp exp2 expm1 hypot log
    log10 log1p log2 logaddexp power radians sin sinh sqrt tan tanh mean std var cumulative_sum
    cumulative_prod linspace arange histogram floor_divide""".split()
SAMPLED = "einsum isin median pad repeat roll std take_along_axis tile unique_all".split()


def converted(value, convert):
    if isinstance(value, list | tuple):
        return type(value)(converted(each, convert) for each in value)
    if isinstance(value, dict):
        return {name: converted(each, convert) for name, each in value.items()}
    return convert(value) if isinstance(value, np.ndarray | np.dtype | type) else value


def run(function, arguments, options, convert):
    with np.errstate(all="ignore"):
        result = function(*converted(arguments, convert), **converted(options, convert))
    return [np.asarray(x) for x in (result if isinstance(result, list | tuple) else [result])]


def to_strict(value):
    if isinstance(value, np.ndarray):
        return strict.asarray(value)
    return getattr(strict, np.dtype(value).name)


def widened(value):
    is_float = isinstance(value, np.ndarray) and value.dtype.kind == "f"
    return value.astype(float) if is_float else value


def compare(name, found, expected, exact):
    """`exact` is the result in float64, to measure rounding errors against."""
    for ours, theirs, true in zip(found, expected, exact, strict=True):
        theirs = narrowed(theirs)
        if name in POSITIONS and ours.dtype == "int32":
            theirs = theirs.astype("int32")
        if name == "histogram":  # its edges are always float32
            assert_close(ours.astype("float32"), theirs, atol=1e-3 * (theirs.dtype == "float16"))
        elif name in INEXACT and ours.dtype.kind == "f":
            assert_close(ours, true, theirs.dtype, atol=1e-6 * (name in ("logaddexp", "arange")))
        else:
            theirs = np.sort(theirs) if name == "unique_values" else theirs
            np.testing.assert_array_equal(ours, theirs, strict=True)


def check(name, data):
    draw = Draw(data)
    arguments, options = CASES[name](draw)
    found = run(getattr(gb, name), arguments, options, lambda x: draw.tensors.get(id(x), x))
    expected = run(getattr(np, name), arguments, options, lambda x: x)
    exact = run(getattr(np, name), arguments, options, widened) if name in INEXACT else expected
    compare(name, found, expected, exact)
    if options.get("invert"):
        return  # array-api-strict 2.6 ignores it
    try:
        expected = run(
            getattr(strict, STANDARD_NAMES.get(name, name)), arguments, options, to_strict
        )
    except (AttributeError, TypeError, ValueError, IndexError):
        return  # the standard leaves this function, dtype or argument out
    compare(name, found, expected, exact)


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLED)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=2)
@given(data=st.data())
def test_some_functions(name, data):
    check(name, data)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", CASES)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=5)
@given(data=st.data())
def test_every_function(name, data):
    check(name, data)


def test_no_function_is_left_out():
    """Those that NumPy has no match for are tested beside their code, or in test_namespace.py."""
    functions = {
        value.__name__
        for name, value in vars(arrays).items()
        if name[0] != "_" and callable(value) and not isinstance(value, type)
    }
    everyday = re.findall(r"xp\.(\w+)", test_everyday.EXPRESSIONS)
    of_numpy = {"issubdtype", "ndim", "shape", "size"}
    assert functions - {*CASES, *everyday, *of_numpy} == {
        "fill_diagonal",
        "angle",
        "can_cast",
        "cross",
        "finfo",
        "iinfo",
        "isdtype",
        "result_type",
        "topk",
    }


UNARY = """abs acos acosh asin asinh atan atanh ceil cos cosh exp expm1 floor isfinite isinf isnan
    log log10 log1p log2 negative positive reciprocal round sign signbit sin sinh sqrt square tan
    tanh trunc""".split()
BINARY = """add atan2 copysign divide floor_divide hypot logaddexp multiply nextafter pow remainder
    subtract""".split()


@pytest.mark.slow
@pytest.mark.parametrize("name", UNARY + BINARY)
def test_special_cases(name):
    """Zeros have the right sign too. The values are all those that the standard singles out."""
    values = np.float32([*SPECIAL, 2, -2, 3, -3, -0.3, 1e30, -1e30])
    operands = [values] if name in UNARY else np.meshgrid(values, values)
    (found,) = run(getattr(gb, name), operands, {}, gb.asarray)
    (expected,) = run(getattr(strict, name), operands, {}, to_strict)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=0, strict=True)
    if name != "sign":  # the standard leaves the sign of that zero open
        np.testing.assert_array_equal(*(np.signbit(x[expected == 0]) for x in (found, expected)))

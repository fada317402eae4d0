"""The operators in NumPy, with float64 or exact integer arithmetic."""

import math
from fractions import Fraction

import numpy as np


def normalization_layer(
    x, kind="cross_map", size=5, alpha=1e-4, beta=0.5, kappa=1.0, is_scaled=True
):
    x = np.asarray(x, np.float64)
    total = np.square(x).reshape((1, 1, 1, *x.shape))
    axes = {"cross_map": [-3], "in_map_1d": [-1], "in_map_2d": [-2, -1]}[kind]
    for axis in axes:
        squares = np.moveaxis(total, axis, 0)
        summed = squares.copy()
        for shift in range(1, min(size // 2 + 1, len(squares))):
            summed[shift:] += squares[:-shift]
            summed[:-shift] += squares[shift:]
        total = np.moveaxis(summed, 0, axis)
    coeff = alpha / size ** len(axes) if is_scaled else alpha
    with np.errstate(all="ignore"):
        return x / (kappa + coeff * total.reshape(x.shape)) ** beta


def into_integers(whole, dtype, overflow):
    """Python integers or int64, wrapped or saturated."""
    info = np.iinfo(dtype)
    if overflow == "saturate":
        return np.asarray(np.clip(whole, info.min, info.max)).astype(dtype)
    return np.asarray(whole % 2**32).astype(np.int64).astype(dtype)


def divide_exactly(numerator, denominator, rounding):
    floor, twice_rest = numerator // denominator, 2 * (numerator % denominator)
    is_tie, is_past = twice_rest == denominator, twice_rest > denominator
    up = {
        "floor": False,
        "toward_zero": (numerator < 0) & (twice_rest != 0),
        "nearest_even": is_past | (is_tie & (floor % 2 == 1)),
        "nearest_away": is_past | (is_tie & (numerator > 0)),
    }[rounding]
    return floor + up


def integer_product(a, b, scale, rounding, overflow, dtype):
    exact = np.int64 if a.itemsize + b.itemsize <= 4 and 2**-30 < scale < 2**10 else object
    product = a.astype(exact) * b.astype(exact)
    if scale == 1 / 255 or (math.frexp(scale)[0] == 0.5 and scale <= 1):
        denominator = 255 if scale == 1 / 255 else Fraction(scale).denominator
        return into_integers(divide_exactly(product, denominator, rounding), dtype, overflow)
    wide = np.uint64 if a.dtype.kind == b.dtype.kind == "u" else np.int64
    scaled = product.astype(wide).astype(np.float32) * np.float32(scale)
    units = np.frompyfunc(lambda value: int(Fraction(value) * 2**150), 1, 1)(scaled.astype(float))
    return into_integers(divide_exactly(units, 2**150, rounding), dtype, overflow)


def dequantize(codes, quant):
    return (np.asarray(codes, np.float64) - quant.zero_point) * quant.scale


def quantize(real, quant, dtype):
    info = np.iinfo(dtype)
    steps = np.nan_to_num(
        np.rint(np.asarray(real, np.float64) / quant.scale), posinf=1e9, neginf=-1e9
    )
    return np.clip(steps + quant.zero_point, info.min, info.max).astype(dtype)


_erfc = np.vectorize(math.erfc, otypes=[float])

ACTIVATIONS = {
    "identity": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "bounded_relu": lambda x, a=6: np.clip(x, 0, a),
    "lu_bounded_relu": lambda x, a=6, b=0: np.clip(x, b, a),
    "leaky_relu": lambda x, a=0.01: np.where(x > 0, x, a * x),
    "soft_relu": lambda x: np.logaddexp(x, 0),
    "elu": lambda x, a=1: np.where(x > 0, x, a * np.expm1(x)),
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": lambda x, a=1, b=1: a * np.tanh(b * x),
    "abs": np.abs,
    "square": np.square,
    "sqrt": np.sqrt,
    "linear": lambda x, a=1, b=0: a * x + b,
    "hard_swish": lambda x: np.where(x < -3, 0, x * np.clip((x + 3) / 6, 0, 1)),
    "gelu": lambda x: np.where(x == -np.inf, 0, x * _erfc(-x / math.sqrt(2)) / 2),
}


def _absdiff(a, b):
    distance = np.where(a > b, a - b, b - a)
    if distance.dtype.kind != "i":
        return distance
    exact = abs(np.asarray(a).astype(object) - np.asarray(b).astype(object))
    return np.array(np.minimum(exact, np.iinfo(distance.dtype).max), distance.dtype)


ELEMENTWISE = {
    **{
        name: getattr(np, name)
        for name in "add subtract multiply divide floor_divide maximum minimum power negative abs "
        "exp log sqrt logical_and logical_or logical_not equal not_equal less less_equal greater "
        "greater_equal".split()
    },
    "squared_difference": lambda a, b: np.square(a - b),
    "absdiff": _absdiff,
    "prelu": lambda a, b: np.where(a > 0, a, a * b),
}

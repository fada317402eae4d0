"""The public names of the operator table's rows."""

from __future__ import annotations

from ...tensor.quant import Quant
from ...tensor.tensor import Tensor
from ..activation import Activation
from ..operands import Operand
from .arithmetic import apply, limit, select

_Activation = Activation | str | None


def add(
    a: Operand,
    b: Operand,
    *,
    overflow: str = "wrap",
    quant: Quant | None = None,
    activation: _Activation = None,
    out: Tensor | None = None,
) -> Tensor:
    """`a + b`. Integers "wrap" or "saturate".

    >>> gb.add(np.uint8([1, 250]), 10, overflow="saturate").numpy().tolist()
    [11, 255]
    """
    return apply(a, b, name="add", overflow=overflow, quant=quant, activation=activation, out=out)


def subtract(
    a: Operand,
    b: Operand,
    *,
    overflow: str = "wrap",
    quant: Quant | None = None,
    activation: _Activation = None,
    out: Tensor | None = None,
) -> Tensor:
    """`a - b`. Integers "wrap" or "saturate".

    >>> gb.subtract([1.0, 5.0], 2, activation="relu").numpy().tolist()
    [0.0, 3.0]
    """
    return apply(
        a, b, name="subtract", overflow=overflow, quant=quant, activation=activation, out=out
    )


def multiply(
    a: Operand,
    b: Operand,
    *,
    quant: Quant | None = None,
    activation: _Activation = None,
    out: Tensor | None = None,
) -> Tensor:
    """`a * b`.

    >>> gb.multiply([1, 2], [[10], [20]]).numpy().tolist()
    [[10, 20], [20, 40]]
    """
    return apply(a, b, name="multiply", quant=quant, activation=activation, out=out)


def divide(
    a: Operand,
    b: Operand,
    *,
    quant: Quant | None = None,
    activation: _Activation = None,
    out: Tensor | None = None,
) -> Tensor:
    """`a / b`, which is a float even for integers.

    >>> gb.divide([1, 3], 2).numpy().tolist()
    [0.5, 1.5]
    """
    return apply(a, b, name="divide", quant=quant, activation=activation, out=out)


def floor_divide(
    a: Operand,
    b: Operand,
    *,
    quant: Quant | None = None,
    activation: _Activation = None,
    out: Tensor | None = None,
) -> Tensor:
    """`a // b`. An integer divided by zero gives 0.

    >>> gb.floor_divide([7, -7, 7], [2, 2, 0]).numpy().tolist()
    [3, -4, 0]
    """
    return apply(a, b, name="floor_divide", quant=quant, activation=activation, out=out)


def maximum(
    a: Operand,
    b: Operand,
    *,
    quant: Quant | None = None,
    activation: _Activation = None,
    out: Tensor | None = None,
) -> Tensor:
    """The larger of each pair, or NaN if either is.

    >>> gb.maximum([1, 5], 3).numpy().tolist()
    [3, 5]
    """
    return apply(a, b, name="maximum", quant=quant, activation=activation, out=out)


def minimum(
    a: Operand,
    b: Operand,
    *,
    quant: Quant | None = None,
    activation: _Activation = None,
    out: Tensor | None = None,
) -> Tensor:
    """The smaller of each pair, or NaN if either is.

    >>> gb.minimum([1, 5], 3).numpy().tolist()
    [1, 3]
    """
    return apply(a, b, name="minimum", quant=quant, activation=activation, out=out)


def power(
    a: Operand,
    b: Operand,
    *,
    quant: Quant | None = None,
    activation: _Activation = None,
    out: Tensor | None = None,
) -> Tensor:
    """`a ** b`. With integers, a negative exponent in a tensor gives the truncated power.

    >>> gb.power([-2.0, 0.0], [3, 0]).numpy().tolist()
    [-8.0, 1.0]
    """
    return apply(a, b, name="power", quant=quant, activation=activation, out=out)


def squared_difference(
    a: Operand,
    b: Operand,
    *,
    quant: Quant | None = None,
    activation: _Activation = None,
    out: Tensor | None = None,
) -> Tensor:
    """`(a - b) ** 2`.

    >>> gb.squared_difference([1, 5], 3).numpy().tolist()
    [4, 4]
    """
    return apply(a, b, name="squared_difference", quant=quant, activation=activation, out=out)


def absdiff(
    a: Operand,
    b: Operand,
    *,
    quant: Quant | None = None,
    activation: _Activation = None,
    out: Tensor | None = None,
) -> Tensor:
    """`abs(a - b)`, without the wrap that subtracting unsigned values has.

    >>> gb.absdiff(np.uint8([1, 200]), 100).numpy().tolist()
    [99, 100]
    """
    return apply(a, b, name="absdiff", quant=quant, activation=activation, out=out)


def prelu(
    x: Operand,
    slope: Operand,
    *,
    quant: Quant | None = None,
    activation: _Activation = None,
    out: Tensor | None = None,
) -> Tensor:
    """`x` where it is positive, else `x * slope`.

    >>> gb.prelu([-2.0, 3.0], 0.25).numpy().tolist()
    [-0.5, 3.0]
    """
    return apply(x, slope, name="prelu", quant=quant, activation=activation, out=out)


def negative(x: Operand, *, out: Tensor | None = None) -> Tensor:
    """`-x`.

    >>> gb.negative([1, -2]).numpy().tolist()
    [-1, 2]
    """
    return apply(x, name="negative", out=out)


def abs(x: Operand, *, out: Tensor | None = None) -> Tensor:
    """The absolute value.

    >>> gb.abs([1, -2]).numpy().tolist()
    [1, 2]
    """
    return apply(x, name="abs", out=out)


def exp(x: Operand, *, out: Tensor | None = None) -> Tensor:
    """`e ** x`.

    >>> gb.exp([0.0, -np.inf]).numpy().tolist()
    [1.0, 0.0]
    """
    return apply(x, name="exp", out=out)


def log(x: Operand, *, out: Tensor | None = None) -> Tensor:
    """The natural logarithm.

    >>> gb.log([1.0, 0.0]).numpy().tolist()
    [0.0, -inf]
    """
    return apply(x, name="log", out=out)


def sqrt(x: Operand, *, out: Tensor | None = None) -> Tensor:
    """The square root.

    >>> gb.sqrt([4.0, -1.0]).numpy().tolist()
    [2.0, nan]
    """
    return apply(x, name="sqrt", out=out)


def logical_and(a: Operand, b: Operand, *, out: Tensor | None = None) -> Tensor:
    """Whether both are non-zero.

    >>> gb.logical_and([0, 2], 1).numpy().tolist()
    [False, True]
    """
    return apply(a, b, name="logical_and", out=out)


def logical_or(a: Operand, b: Operand, *, out: Tensor | None = None) -> Tensor:
    """Whether either is non-zero.

    >>> gb.logical_or([0, 2], 0).numpy().tolist()
    [False, True]
    """
    return apply(a, b, name="logical_or", out=out)


def logical_not(x: Operand, *, out: Tensor | None = None) -> Tensor:
    """Whether `x` is zero.

    >>> gb.logical_not([0, 2]).numpy().tolist()
    [True, False]
    """
    return apply(x, name="logical_not", out=out)


def equal(a: Operand, b: Operand, *, out: Tensor | None = None) -> Tensor:
    """`a == b`.

    >>> gb.equal([1, 2, 3], 2).numpy().tolist()
    [False, True, False]
    """
    return apply(a, b, name="equal", out=out)


def not_equal(a: Operand, b: Operand, *, out: Tensor | None = None) -> Tensor:
    """`a != b`.

    >>> gb.not_equal([1, 2, 3], 2).numpy().tolist()
    [True, False, True]
    """
    return apply(a, b, name="not_equal", out=out)


def less(a: Operand, b: Operand, *, out: Tensor | None = None) -> Tensor:
    """`a < b`.

    >>> gb.less([1, 2, 3], 2).numpy().tolist()
    [True, False, False]
    """
    return apply(a, b, name="less", out=out)


def less_equal(a: Operand, b: Operand, *, out: Tensor | None = None) -> Tensor:
    """`a <= b`.

    >>> gb.less_equal([1, 2, 3], 2).numpy().tolist()
    [True, True, False]
    """
    return apply(a, b, name="less_equal", out=out)


def greater(a: Operand, b: Operand, *, out: Tensor | None = None) -> Tensor:
    """`a > b`.

    >>> gb.greater([1, 2, 3], 2).numpy().tolist()
    [False, False, True]
    """
    return apply(a, b, name="greater", out=out)


def greater_equal(a: Operand, b: Operand, *, out: Tensor | None = None) -> Tensor:
    """`a >= b`.

    >>> gb.greater_equal([1, 2, 3], 2).numpy().tolist()
    [False, True, True]
    """
    return apply(a, b, name="greater_equal", out=out)


def activation(x: Operand, act: Activation | str, *, out: Tensor | None = None) -> Tensor:
    """An activation function, by name or as an `Activation`. Integers become floats, as in `exp`.

    >>> gb.activation([-1.0, 3.0, 9.0], "bounded_relu").numpy().tolist()
    [0.0, 3.0, 6.0]
    """
    return apply(x, name="activation", activation=act, out=out)


def where(condition: Operand, a: Operand, b: Operand, *, out: Tensor | None = None) -> Tensor:
    """`a` where `condition` is non-zero, else `b`.

    >>> gb.where([True, False], [1, 2], 9).numpy().tolist()
    [1, 9]
    """
    return select(condition, a, b, out=out)


def clip(
    x: Operand, min: Operand | None = None, max: Operand | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`x` raised to `min`, then lowered to `max`. Either may be None.

    >>> gb.clip([1, 5, 9], 2, 6).numpy().tolist()
    [2, 5, 6]
    """
    return limit(x, min, max, out=out)

"""The public names of the operator table's rows."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, overload

from ...errors import ArgumentError
from ...runtime.plan import with_options
from ...tensor.quant import Quant
from ...tensor.tensor import Tensor
from ..activation import Activation
from ..operands import Operand
from .arithmetic import apply, limit, operator, select

__all__ = [
    "abs", "absdiff", "activation", "add", "clip", "divide", "equal", "exp", "floor_divide",
    "greater", "greater_equal", "less", "less_equal", "log", "logical_and", "logical_not",
    "logical_or", "maximum", "minimum", "multiply", "negative", "not_equal", "power", "prelu",
    "sqrt", "squared_difference", "subtract", "where",
]  # fmt: skip

_Activation = Activation | str | None
_Function = TypeVar("_Function", bound=Callable[..., Tensor])


class _Unary(Protocol):
    def __call__(self, x: Operand, *, out: Tensor | None = None) -> Tensor: ...


class _Binary(Protocol):
    def __call__(self, a: Operand, b: Operand, *, out: Tensor | None = None) -> Tensor: ...


class _Arithmetic(Protocol):
    def __call__(
        self,
        a: Operand,
        b: Operand,
        *,
        quant: Quant | None = None,
        activation: _Activation = None,
        out: Tensor | None = None,
    ) -> Tensor: ...


def _named(
    function: _Function, module: str, name: str, summary: str, arguments: str, result: str
) -> _Function:
    function.__module__ = module  # pickle and doctest look for it there
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{summary}\n\n>>> gb.{name}({arguments}).numpy().tolist()\n{result}\n"
    return function


def unary(name: str, *docs: str, module: str = __name__) -> _Unary:
    row = operator(name)

    def function(x: Operand, *, out: Tensor | None = None) -> Tensor:
        return row((x,), out)

    return _named(function, module, name, *docs)


def binary(name: str, *docs: str, module: str = __name__) -> _Binary:
    row = operator(name)

    def function(a: Operand, b: Operand, *, out: Tensor | None = None) -> Tensor:
        return row((a, b), out)

    return _named(function, module, name, *docs)


def _arithmetic(name: str, *docs: str, overflow: str = "wrap") -> _Arithmetic:
    plain = with_options(apply, name=name, overflow=overflow)

    def function(
        a: Operand,
        b: Operand,
        *,
        quant: Quant | None = None,
        activation: _Activation = None,
        out: Tensor | None = None,
    ) -> Tensor:
        if quant is None and activation is None:
            return plain((a, b), out)
        return apply(
            a, b, name=name, overflow=overflow, quant=quant, activation=activation, out=out
        )

    return _named(function, __name__, name, *docs)


# Each with its summary, and the arguments and result of an example.
multiply = _arithmetic("multiply", "`a * b`.", "[1, 2], [[10], [20]]", "[[10, 20], [20, 40]]")
divide = _arithmetic(
    "divide", "`a / b`, which is a float even for integers.", "[1, 3], 2", "[0.5, 1.5]"
)
floor_divide = _arithmetic(
    "floor_divide",
    "`a // b`. An integer divided by zero gives 0.",
    "[7, -7, 7], [2, 2, 0]",
    "[3, -4, 0]",
)
maximum = _arithmetic(
    "maximum", "The larger of each pair, or NaN if either is.", "[1, 5], 3", "[3, 5]"
)
minimum = _arithmetic(
    "minimum", "The smaller of each pair, or NaN if either is.", "[1, 5], 3", "[1, 3]"
)
power = _arithmetic(
    "power",
    "`a ** b`. With integers, a negative exponent in a tensor gives the truncated power.",
    "[-2.0, 0.0], [3, 0]",
    "[-8.0, 1.0]",
)
squared_difference = _arithmetic("squared_difference", "`(a - b) ** 2`.", "[1, 5], 3", "[4, 4]")
absdiff = _arithmetic(
    "absdiff",
    "`abs(a - b)`, which never wraps: a distance that a signed dtype cannot hold saturates.",
    "np.int8([1, -100]), 100",
    "[99, 127]",
    overflow="saturate",
)
negative = unary("negative", "`-x`.", "[1, -2]", "[-1, 2]")
abs = unary("abs", "The absolute value.", "[1, -2]", "[1, 2]")
exp = unary("exp", "`e ** x`.", "[0.0, -np.inf]", "[1.0, 0.0]")
log = unary("log", "The natural logarithm.", "[1.0, 0.0]", "[0.0, -inf]")
sqrt = unary("sqrt", "The square root.", "[4.0, -1.0]", "[2.0, nan]")
logical_not = unary("logical_not", "Whether `x` is zero.", "[0, 2]", "[True, False]")
logical_and = binary("logical_and", "Whether both are non-zero.", "[0, 2], 1", "[False, True]")
logical_or = binary("logical_or", "Whether either is non-zero.", "[0, 2], 0", "[False, True]")
equal = binary("equal", "`a == b`.", "[1, 2, 3], 2", "[False, True, False]")
not_equal = binary("not_equal", "`a != b`.", "[1, 2, 3], 2", "[True, False, True]")
less = binary("less", "`a < b`.", "[1, 2, 3], 2", "[True, False, False]")
less_equal = binary("less_equal", "`a <= b`.", "[1, 2, 3], 2", "[True, True, False]")
greater = binary("greater", "`a > b`.", "[1, 2, 3], 2", "[False, False, True]")
greater_equal = binary("greater_equal", "`a >= b`.", "[1, 2, 3], 2", "[False, True, True]")


def add(
    a: Operand,
    b: Operand,
    *,
    overflow: str = "wrap",
    quant: Quant | None = None,
    activation: _Activation = None,
    out: Tensor | None = None,
) -> Tensor:
    """`a + b`. Integers "wrap" or "saturate". `add.at(x, key, b)` adds to `x[key]` in place, once
    for each time that an index occurs; `subtract`, `multiply`, `maximum` and `minimum` have it too.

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


def activation(x: Operand, act: Activation | str, *, out: Tensor | None = None) -> Tensor:
    """An activation function, by name or as an `Activation`. Integers become floats, as in `exp`.

    >>> gb.activation([-1.0, 3.0, 9.0], "bounded_relu").numpy().tolist()
    [0.0, 3.0, 6.0]
    """
    return apply(x, name="activation", activation=act, out=out)


@overload
def where(condition: Operand) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Operand, a: Operand, b: Operand, *, out: Tensor | None = None) -> Tensor: ...
def where(
    condition: Operand, a: Any = None, b: Any = None, *, out: Tensor | None = None
) -> Tensor | tuple[Tensor, ...]:
    """`a` where `condition` is non-zero, else `b`. Without the two, it is `nonzero`.

    >>> gb.where([True, False], [1, 2], 9).numpy().tolist()
    [1, 9]
    """
    if a is None and b is None and out is None:
        from ..indexing.selection import nonzero

        return nonzero(condition)
    return select(condition, a, b, out=out)


def clip(
    x: Operand,
    min: Operand | None = None,
    max: Operand | None = None,
    *,
    a_min: Operand | None = None,
    a_max: Operand | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`x` raised to `min`, then lowered to `max`. Either may be None.

    `a_min` and `a_max` are NumPy's other names for them.

    >>> gb.clip([1, 5, 9], 2, 6).numpy().tolist()
    [2, 5, 6]
    """
    if (min is not None and a_min is not None) or (max is not None and a_max is not None):
        raise ArgumentError("a_min and a_max are other names for min and max; give each bound once")
    return limit(x, a_min if min is None else min, a_max if max is None else max, out=out)


def _at(operation: Callable[..., Tensor], a: Tensor, indices: Any, b: Operand) -> None:
    from ..indexing.at import update_at

    update_at(operation, a, indices, b)


for _operation in (add, subtract, multiply, maximum, minimum):
    vars(_operation)["at"] = functools.partial(_at, _operation)

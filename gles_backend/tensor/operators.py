"""Python's operators on tensors. Each one but `@` is a row of the elementwise table."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import gles_backend as gb

from .ufuncs import CountsLookups, array_ufunc

if TYPE_CHECKING:
    from .tensor import Tensor

_Binary = Callable[[Any, Any], "Tensor"]


@functools.cache
def _row(name: str, cast: bool = False) -> Callable[..., Tensor]:
    """It takes a tuple of operands, and `out`."""
    return gb.ops.elementwise.arithmetic.operator(name, cast)


def _unary(name: str) -> Callable[[Any], Tensor]:
    return lambda self: _row(name)((self,))


def _binary(name: str) -> _Binary:
    def method(self: Any, other: Any) -> Any:
        if type(other) is not type(self) and (other is None or isinstance(other, str)):
            return NotImplemented
        return _row(name)((self, other))

    return method


def _three_forms(name: str) -> tuple[_Binary, _Binary, _Binary]:
    return (
        _binary(name),
        lambda self, other: _row(name)((other, self)),
        lambda self, other: _row(name, True)((self, other), self),
    )


class Operators(metaclass=CountsLookups):
    __slots__ = ()
    __array_ufunc__ = array_ufunc
    __takes_symbols__ = True  # `symbol * tensor` is left to the tensor, and pins nothing
    __array_priority__ = 1000  # masked arrays and matrices leave their operators to us by this

    __neg__, __pos__ = _unary("negative"), _unary("positive")
    __abs__, __invert__ = _unary("abs"), _unary("invert")

    __add__, __radd__, __iadd__ = _three_forms("add")
    __sub__, __rsub__, __isub__ = _three_forms("subtract")
    __mul__, __rmul__, __imul__ = _three_forms("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _three_forms("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _three_forms("floor_divide")
    __mod__, __rmod__, __imod__ = _three_forms("remainder")
    __pow__, __rpow__, __ipow__ = _three_forms("power")
    __and__, __rand__, __iand__ = _three_forms("bitwise_and")
    __or__, __ror__, __ior__ = _three_forms("bitwise_or")
    __xor__, __rxor__, __ixor__ = _three_forms("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _three_forms("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _three_forms("bitwise_right_shift")

    def __divmod__(self: Any, other: Any) -> tuple[Tensor, Tensor]:
        return self // other, self % other

    def __rdivmod__(self: Any, other: Any) -> tuple[Tensor, Tensor]:
        return other // self, other % self

    def __matmul__(self: Any, other: Any) -> Tensor:
        return gb.matmul(self, other)

    def __rmatmul__(self: Any, other: Any) -> Tensor:
        return gb.matmul(other, self)

    def __imatmul__(self: Any, other: Any) -> Tensor:
        return gb.matmul(self, other, out=self)

    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")  # type: ignore[assignment]
    __hash__ = None  # type: ignore[assignment]

"""What NumPy's ufuncs do with a tensor.

`array * tensor` runs on the device and gives a tensor. `array *= tensor`, `np.exp(tensor)` and
`np.multiply(array, tensor)` download it, and are NumPy's own work.
"""

from __future__ import annotations

import functools
from contextvars import ContextVar
from itertools import compress, repeat
from typing import Any

import numpy as np

from ..errors import ArgumentError

_REFLECTED = {
    np.add: "radd", np.subtract: "rsub", np.multiply: "rmul", np.divide: "rtruediv",
    np.floor_divide: "rfloordiv", np.remainder: "rmod", np.power: "rpow", np.matmul: "rmatmul",
    np.bitwise_and: "rand", np.bitwise_or: "ror", np.bitwise_xor: "rxor", np.less: "gt",
    np.less_equal: "ge", np.greater: "lt", np.greater_equal: "le", np.equal: "eq",
    np.not_equal: "ne", np.left_shift: "rlshift", np.right_shift: "rrshift",
}  # fmt: skip

_lookups: ContextVar[int] = ContextVar("lookups")


def array_ufunc(tensor: Any, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    is_operator, kind = _lookups.get(0) > 1, type(tensor)
    _lookups.set(0)
    is_plain = method == "__call__" and not options and not isinstance(inputs[0], kind)
    if is_operator and is_plain and ufunc in _REFLECTED:
        return getattr(tensor, f"__{_REFLECTED[ufunc]}__")(inputs[0])
    written = (*options.get("out", ()), *(inputs[:1] if method == "at" else ()))
    if any(isinstance(value, kind) for value in written):
        return NotImplemented  # NumPy would write to a copy
    if is_operator and written and tensor.quant:
        raise ArgumentError("a quantized tensor holds codes; dequantize it first")

    def on_host(value: Any) -> Any:
        return value.numpy() if isinstance(value, kind) else value

    options = {name: on_host(value) for name, value in options.items()}
    return getattr(ufunc, method)(*map(on_host, inputs), **options)


class CountsLookups(type):
    """The metaclass of tensors. It counts how often `__array_ufunc__` is looked up on the class.

    NumPy passes the hook the same arguments for an operator as for a call of the operator's ufunc.
    But an operator first looks the hook up to see whether it is None, so the count tells the two
    apart. That decides where a result is computed, never what it is.

    NumPy ignores an exception in that look-up, and `array += tensor` would then leave the array as
    it was. So it has to run no Python code, in which Ctrl-C could arrive.
    """

    _counting = map(_lookups.set, map((1).__add__, map(_lookups.get, repeat(0))))
    __array_ufunc__ = property(functools.partial(next, compress(repeat(array_ufunc), _counting)))

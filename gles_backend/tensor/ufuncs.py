"""What NumPy's ufuncs do with a tensor.

`array * tensor` runs on the device and gives a tensor. `array *= tensor`, `np.exp(tensor)` and
`np.multiply(array, tensor)` download it, and are NumPy's own work.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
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


class UfuncHook(threading.local):
    """The `__array_ufunc__` of tensors.

    NumPy passes it the same arguments for an operator as for a call of the operator's ufunc. But an
    operator first looks the hook up on the class, to see whether it is None, so the number of
    look-ups tells the two apart. That decides where a result is computed, never what it is.
    """

    lookups = 0

    def __get__(self, tensor: object, owner: type) -> Callable[..., Any]:
        if tensor is not None:
            return functools.partial(self._call, tensor)
        self.lookups += 1
        return self._call

    def _call(self, tensor: Any, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        is_operator, self.lookups, kind = self.lookups > 1, 0, type(tensor)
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

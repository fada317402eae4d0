"""Finding values in a sorted vector."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...errors import ArgumentError, require_choice
from ...runtime.plan import planned
from ...runtime.recording import allocate
from ...symbolic.tape import Traced
from ...tensor.access import unpadded
from ...tensor.dtypes import BOOL, INT32, UINT64, as_numpy, dtype_macro
from ...tensor.tensor import Tensor
from ..axes import binding_room
from ..doubles import on_one_scale
from ..elementwise.formula import formula
from ..elementwise.loop import Body, Input, map_elements
from ..operands import Operand, as_tensor, require_plain
from ..wide import exact_type
from .selection import take
from .sort import sort

__all__ = ["isin", "searchsorted"]

_WORK_PER_STEP = 16  # of a bisection, in multiply-adds


def searchsorted(
    a: Operand, v: Operand, side: str = "left", sorter: Operand | None = None
) -> Tensor:
    """Where each of `v` would go in the sorted vector `a`: "left" or "right" of its equals.

    `sorter` holds the positions that sort `a`, if it is not in order.

    >>> gb.searchsorted([1, 3, 3, 7], [3, 4], side="right").tolist()
    [3, 3]
    """
    require_choice("side", side, ("left", "right"))
    a, v = on_one_scale(_unrounded(a), _unrounded(v), keeps_gaps=False)
    a = as_tensor(a, v, sorter)
    if a.ndim != 1:
        raise ArgumentError(f"the shape to search is {a.shape}; give a vector")
    if sorter is not None and np.shape(sorter) != a.shape:
        raise ArgumentError(f"sorter has shape {np.shape(sorter)}; give {a.shape}")
    return _search(
        a if sorter is None else take(a, sorter), as_tensor(v, a), is_right=side == "right"
    )


def _unrounded(values: Operand) -> Operand:
    """A list of integers on both sides of 2^63 as uint64, where NumPy would make floats of it."""
    given: Any = values
    are_whole = isinstance(given, list | tuple) and {*map(type, given)} == {int}
    is_unsigned = are_whole and min(given) >= 0 and 2**63 <= max(given) < 2**64
    return np.array(given, UINT64) if is_unsigned else values


@planned
def _search(table: Tensor, values: Tensor, *, is_right: bool) -> Tensor:
    require_plain("searchsorted", table, values)
    most = max(binding_room(table.device.limits) // max(abs(table.strides[0]), 1), 1)
    # A table that exceeds a binding is searched in blocks, and their counts are added.
    total, key = None, exact_type(table.dtype, values.dtype)
    for start in range(0, max(table.size, 1), most):
        block, counts = unpadded(table)[start : start + most], allocate(values.shape, INT32)
        defines = {"TABLE_DTYPE": dtype_macro(table.dtype), "RIGHT": is_right}
        defines |= {"KEY": key, "READ_KEY": f"READ_{key}"}
        work = _WORK_PER_STEP * (block.size.bit_length() + 1)
        body = Body(
            "search.cs", defines, {"table": block, "size": block.size}, work, (table.dtype,)
        )
        map_elements(body, [Input("value", values, key)], counts)
        total = counts if total is None else total + counts
    assert total is not None
    return total


def isin(element: Operand, test_elements: Operand, *, invert: bool = False) -> Tensor:
    """Whether each element equals any of `test_elements`, or with `invert` none.

    >>> gb.isin([1, 2, 3], [3, 1]).tolist()
    [True, False, True]
    """
    element, test_elements = _unrounded(element), _unrounded(test_elements)
    if not isinstance(test_elements, Tensor | Traced):
        given = as_numpy(test_elements)
        test_elements = given[given == given]  # NaN matches nothing, but its key would
    element, test_elements = on_one_scale(element, test_elements, keeps_gaps=False)
    element, test_elements = as_tensor(element, test_elements), as_tensor(test_elements, element)
    return _isin(element, test_elements, invert=bool(invert))


@planned
def _isin(x: Tensor, others: Tensor, *, invert: bool) -> Tensor:
    table = sort(others, None)
    left, right = (_search(table, x, is_right=side) for side in (False, True))
    expression = f"{'!' * invert}(a != b && gb_ordered(c, c))"
    return formula(expression, left, right, x, dtype=BOOL)

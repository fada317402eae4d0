"""Arrays as a few lines of text."""

from __future__ import annotations

import numpy as np

from ...text import format_table
from ..files import Array
from ..values import parse_numbers
from .slots import Slot, SlotValue

_CORNER = (4, 6)


def format_number(number: np.generic) -> str:
    return f"{float(number):.6g}" if number.dtype.kind == "f" else str(number)


def _is_short(value: SlotValue) -> bool:
    return value.slot.is_uniform and value.array.size <= 4


def shown(value: SlotValue) -> str:
    """The numbers of a short uniform, and the shape and dtype of anything else."""
    array = value.array
    if _is_short(value):
        return ",".join(map(format_number, array.flat))
    return f"{array.shape} {array.dtype}"


def describe_arguments(slots: list[Slot], values: dict[str, SlotValue]) -> str:
    rows = []
    for slot in slots:
        if not (value := values.get(slot.name)):
            rows.append([slot.name, slot.role, "", "optional"])
            continue
        is_typed = _is_short(value) and parse_numbers(value.source)
        rows.append([slot.name, slot.role, shown(value), "" if is_typed else value.source])
    return format_table(rows) or "  no arguments"


def describe_output(name: str, array: Array) -> str:
    title = f"{name}: {array.shape} {array.dtype}"
    if not array.size:
        return f"{title}, empty"
    if not array.ndim:
        return f"{title}, {format_number(array.flat[0])}"
    finite = array[np.isfinite(array)]
    if finite.size:
        title += f", {format_number(finite.min())} to {format_number(finite.max())}"
    nans = np.count_nonzero(np.isnan(array))
    if array.dtype.kind == "f":
        title += f", {nans} NaN"
    if infinite := array.size - finite.size - nans:
        title += f", {infinite} infinite"
    return f"{title}\n{_corner(array)}"


def _corner(array: Array) -> str:
    height, width = _CORNER
    outer = (0,) * (array.ndim - 2)
    plane = np.atleast_2d(array[outer])
    cells = [[format_number(number) for number in row[:width]] for row in plane[:height]]
    longest = max(len(cell) for row in cells for cell in row)
    more = "  ..." if plane.shape[1] > width else ""
    starts = [(*outer, y, 0)[-array.ndim :] for y in range(len(cells))]
    return "\n".join(
        f"  {list(start)}  {'  '.join(cell.rjust(longest) for cell in row)}{more}"
        for start, row in zip(starts, cells, strict=True)
    )

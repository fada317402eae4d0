"""What a plan depends on in a call's operands. Every call of an operator comes through here."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..errors import ArgumentError
from ..gl.device import Device
from ..gl.pool import Storage
from .tensor import Tensor

SCALARS = (float, int, bool)


def add_operands(
    key: list[Any], slots: dict[Storage, int], operands: Sequence[Any], out: Any
) -> Any:
    """Extend a key by the layouts, how they alias, and last the scalars; and number the storages.

    Returns the operands' device, True if they have none, or False if one has yet to be uploaded.
    """
    numbers: tuple[Any, ...] = ()
    device = None
    for operand in (*operands, out):
        kind = type(operand)
        if kind is Tensor:
            key += operand._layout, slots.setdefault(operand._storage, len(slots))
            operand = operand._device
        elif operand is None:
            key.append(None)
            continue
        elif kind in SCALARS and operand is not out:
            key.append(kind)
            numbers += (operand or repr(operand),)  # 0.0 equals -0.0
            continue
        elif kind is not Device or operand is out:
            return False
        if operand is not device:
            if device:
                raise mixed_devices(device, operand)
            device = operand
    key.append(numbers)
    return device or True


def mixed_devices(first: Device, second: Device) -> ArgumentError:
    return ArgumentError(
        f"the tensors are on two devices, {first} and {second}; "
        "move one with asarray(tensor, device=...)"
    )

"""What a plan depends on in a call's operands. Every call of an operator comes through here."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..errors import ArgumentError
from ..gl.device import Device
from ..gl.memory.pool import Storage
from ..symbolic.numbers import SCALARS
from .tensor import Tensor


class Words(bytes):
    """The encoded value of a uniform. As an operand it may change as freely as a number."""


NUMBERS = frozenset((*SCALARS, Words))
_ZEROS = {repr(zero): zero for zero in (0, 0.0, -0.0, False)}


def signature(
    job: Any, slots: dict[Storage, int], operands: Sequence[Any], out: Any
) -> tuple[Any, tuple[Any, ...], tuple[Any, ...]]:
    """The device, a key of the job, the layouts and how they alias, and a key of the numbers.

    It numbers the storages in `slots`. The device is True if no operand has one, and False if one
    has yet to be uploaded.
    """
    key = [job]
    numbers: tuple[Any, ...] = ()
    device = None
    if out is not None:
        if type(out) is not Tensor:
            return False, (), ()
        key.append(True)
        operands = *operands, out
    for operand in operands:
        if (kind := type(operand)) is Tensor:
            key.append(operand._layout)
            key.append(slots.setdefault(operand._storage, len(slots)))
            operand = operand._device
        elif kind in NUMBERS:
            key.append(kind)
            numbers += (operand or repr(operand),)  # 0.0 equals -0.0
            continue
        elif operand is None:
            key.append(None)
            continue
        elif kind is Device:
            key.append(kind)
        else:
            return False, (), ()
        if operand is not device:
            if device:
                raise mixed_devices(device, operand)
            device = operand
    return device or True, tuple(key), numbers


def numbers_in(part: Sequence[Any]) -> list[Any]:
    """The numbers for which their key stands."""
    return [*map(_ZEROS.get, part, part)]


def mixed_devices(first: Device, second: Device) -> ArgumentError:
    return ArgumentError(
        f"the tensors are on two devices, {first} and {second}; "
        "move one with asarray(tensor, device=...)"
    )

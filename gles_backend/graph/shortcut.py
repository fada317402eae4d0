"""Skipping the body of a jitted function that has no side effects (purity.py).

The plan that a call has ended with is then stored under the key of that call's own operands, as an
operator's plan is. A later call with an equal key costs about as much as one operator.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from operator import is_
from types import CodeType
from typing import Any

from ..errors import ArgumentError
from ..gl.device import Device, driver_of, is_default
from ..runtime.relocation import relocated
from ..tensor.access import parts_of
from ..tensor.signature import signature
from ..tensor.tensor import Tensor
from .purity import OPERANDS, ImpureError, Proof, prove
from .trace import Trace

# A proof takes as long as the body, so we give up after so many in a row that served no call.
_MAX_PROOFS = 8

# The device, the key, the storages by their slots, and the operands.
Call = tuple[Device, Any, dict[Any, int], list[Any]]


class Shortcut:
    """The state of one jitted function. `is_possible` ends once too many proofs have failed."""

    def __init__(self, function: Callable[..., Any], wrapper: CodeType) -> None:
        self._function, self._wrapper = function, wrapper
        self._proved: tuple[Proof, list[Any]] | None = None  # with the constant arguments
        self._proofs_left = _MAX_PROOFS
        self.is_possible = True

    def describe(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Call | None:
        """The key and the operands of a call, or None if the body has to run."""
        operands, constants = [], list[Any]()
        for at, value in enumerate((*arguments, *keywords.values()) if keywords else arguments):
            if type(value) in OPERANDS:
                operands.append(value)
            else:
                constants += at, value
        if not (proof := self._proof(constants)):
            return None
        operands += [lookup() for lookup in proof.operands]
        if proof.operands and not OPERANDS.issuperset(map(type, operands)):
            self._proved = None
            return None
        slots, places = dict[Any, int](), [*map(id, operands)]  # `x is y` may matter
        try:
            device, key, numbers = signature(proof.name, slots, operands, None)
        except ArgumentError:  # tensors on two devices
            return None
        if device is True:
            return None
        whole = key, numbers, is_default(device), *keywords, *map(places.index, places)
        return device, whole, slots, operands

    def run(self, call: Call) -> tuple[Any] | None:
        """The result in a tuple, or None if the body has to run."""
        device, key, slots, operands = call
        if not (plan := driver_of(device).plans.get(key)):
            return None
        self._proofs_left = _MAX_PROOFS
        *tensors, (is_tuple, places) = plan.run(device, slots, None)
        values = [*map((*operands, *tensors, None).__getitem__, places)]
        return (tuple(values) if is_tuple else values[0],)

    def should_keep(self, call: Call, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
        """Whether a call whose body has just run is a repeat, and its key still describes it.

        Another thread or a signal handler may have rebound a global since the key was made. The
        plan for the new value would then be stored under the key of the old one.
        """
        device, key, _, operands = call
        if not driver_of(device).plans.has_come_before(key):
            return False
        now = self.describe(arguments, keywords)
        return now is not None and now[1] == key and all(map(is_, now[3], operands))

    def remember(self, call: Call, trace: Trace, result: Any) -> None:
        """Store the trace's plan, if it did all the call's work and used only the operands."""
        device, key, slots, operands = call
        if not trace.only_plan:
            return
        own_device, plan, inputs, made = trace.only_plan
        if own_device is not device or not slots.keys() >= {*inputs}:
            return
        plan = relocated(plan, dict.fromkeys(inputs, 0), slots)
        homes = slots | {
            storage: slot for storage, (slot, _) in zip(made, plan.results, strict=True)
        }
        known, results, places = [*map(id, operands)], [], []
        for value in result if type(result) is tuple else (result,):
            if value is not None and type(value) is not Tensor:
                return
            if value is not None and id(value) not in known:
                layout, storage, _ = parts_of(value)
                if storage not in homes:
                    return
                known.append(id(value))
                results.append((homes[storage], layout))
            places.append(-1 if value is None else known.index(id(value)))
        extras = ((type(result) is tuple, tuple(places)),)
        driver_of(device).plans.put(key, replace(plan, results=tuple(results), extras=extras))

    def _proof(self, constants: list[Any]) -> Proof | None:
        if proved := self._proved:
            proof, known = proved
            found = [lookup() for lookup in proof.lookups]
            is_same = len(constants) == len(known) and all(map(is_, constants, known))
            if is_same and all(map(is_, found, proof.values)):
                return proof
        self._proofs_left -= 1
        self._proved, self.is_possible = None, self._proofs_left > 0
        try:
            proof = prove(self._function, constants[1::2], self._wrapper)
        except ImpureError:
            return None
        self._proved = proof, constants
        return proof

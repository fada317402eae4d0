"""Recording a Program once more, the way that an app will call it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import ArgumentError
from ..gl.device import Device, driver_of
from ..graph.arguments import ProgramParameter, assign, with_class
from ..graph.program import ProgramBody, ProgramParts
from ..ops.layout.creation import asarray
from ..runtime.fusing import fused
from ..runtime.plan import run
from ..runtime.recording import allocate_layout, record, recording
from ..runtime.replay import Plan
from ..symbolic.numbers import Number
from ..symbolic.tape import Tape, current_tape
from ..tensor.access import layout_of, storage_of, with_layout
from ..tensor.dtypes import UINT8, DType
from ..tensor.layout import Layout, Padding, dense
from ..tensor.structs import StructTensor
from ..tensor.tensor import Tensor
from .folding import fold_constants


@dataclass(frozen=True)
class Port:
    """An argument or a result, with its bytes `before` and `after` the example's run.

    A tensor is dense, and alone in a `slot` of the plan. A number has a `place` on the tape.
    """

    name: str
    shape: tuple[int, ...]
    dtype: DType
    before: bytes | None
    after: bytes | None
    slot: int | None = None
    place: int | None = None

    @property
    def nbytes(self) -> int:
        return len(self.before or self.after or b"")


@dataclass(frozen=True)
class Planned:
    """A plan whose uniforms are still symbols of `tape`.

    `sizes` has the bytes of each slot, and `contents` the initial data of state and constants.
    """

    device: Device
    plan: Plan
    tape: Tape
    ports: list[Port]
    sizes: list[int]
    contents: dict[int, bytes]
    overflow_slot: int | None


def plan_export(parts: ProgramParts) -> Planned:
    body, device = parts.body, parts.device
    examples = [
        _elements(x, device) if own.layout else own.operand(x)
        for own, x in zip(body.parameters, parts.examples, strict=True)
    ]
    state = [x.numpy().tobytes() for x in parts.captured]
    arguments, results = _run_example(parts, examples, state)

    operands = _operands(parts, examples, state)
    tape = Tape([x if type(x) in (int, float) else None for x in examples])
    ports, slots = list[Port](), dict[Any, int]()
    for at, own in enumerate(body.parameters):
        if own.layout:
            slot = slots[storage_of(operands[at])] = len(slots)
            whole, after = own.layout.padded, arguments.get(at)
            ports.append(Port(own.name, whole.shape, whole.dtype, examples[at], after, slot))
        elif own.is_input:
            operands[at], dtype = Number(tape, at), np.dtype(type(examples[at]))
            ports.append(Port(own.name, (), dtype, _as_double(own), None, place=at))
    # Captured tensors that nothing writes are constants of the plan.
    for at in sorted(body.written.difference(body.renewed)):
        slots.setdefault(storage_of(operands[at]), len(slots))
    context = copy_context()
    context.run(current_tape.set, tape)
    plan = context.run(record, device, slots, lambda: _record(operands, body), None, True)

    for at, (slot, layout) in enumerate(plan.results):
        assert layout
        ports.append(Port(f"output{at}", layout.shape, layout.dtype, None, results[at], slot))
    _require_distinct(ports)
    storages, overflow = [*slots, *plan.constants], driver_of(device).overflow.storage
    flag = storages.index(overflow) if overflow in storages else None
    own_slots = {port.slot for port in ports}
    contents = {
        slot: Tensor(device, storage, dense((storage.nbytes,), UINT8)).numpy().tobytes()
        for slot, storage in enumerate(storages)
        if slot not in own_slots
    }
    sizes = [*(storage.nbytes for storage in storages), *plan.allocations]
    return Planned(device, plan, tape, ports, sizes, contents, flag)


def _record(operands: Sequence[Any], body: ProgramBody) -> tuple[Tensor, ...]:
    results = _call(*operands, body=body)
    fold_constants(recording(), {*map(storage_of, results)})
    return results


@fused
def _call(*operands: Any, body: ProgramBody) -> tuple[Tensor, ...]:
    """Call the Program, and give each result a dense buffer of its own."""
    taken, results = {storage_of(x) for x in operands if isinstance(x, Tensor)}, []
    for x in body(*operands):
        storage, layout = storage_of(x), dense(x.shape, x.dtype, x.quant)
        is_whole = layout_of(x).is_contiguous and storage.nbytes == layout.nbytes and x.size
        if is_whole and storage not in taken and not storage.buffer:
            results.append(with_layout(x, layout))
        else:
            assign(copy := allocate_layout(layout, layout.nbytes), x)
            results.append(copy)
        taken.add(storage)
    return tuple(results)


def _run_example(
    parts: ProgramParts, examples: Sequence[Any], state: Sequence[bytes]
) -> tuple[dict[int, bytes], list[bytes]]:
    """The written arguments and the results, from the Program's own plan on copies of its state."""
    operands = _operands(parts, examples, state)
    results = run((parts.body,), operands, None, True)
    arguments = {
        at: _raw(operands[at], layout_of(operands[at]).padded)
        for at, own in enumerate(parts.body.parameters)
        if own.is_written
    }
    return arguments, [_raw(x, layout_of(x)) for x in results]


def _operands(parts: ProgramParts, examples: Sequence[Any], state: Sequence[bytes]) -> list[Any]:
    def uploaded(contents: bytes, layout: Layout) -> Tensor:
        storage = driver_of(parts.device).upload(np.frombuffer(contents, UINT8))
        return Tensor(parts.device, storage, layout)

    arguments = [
        uploaded(x, _within_padding(own.layout)) if own.layout else x
        for own, x in zip(parts.body.parameters, examples, strict=True)
    ]
    return [*arguments, *map(uploaded, state, map(layout_of, parts.captured)), parts.device]


def _within_padding(layout: Layout) -> Layout:
    """The layout of a port. It includes the padding, as the border of a dense tensor."""
    whole = dense(layout.padded.shape, layout.dtype, layout.quant)
    if not any(layout.padding):
        return whole
    inner = whole.grown(Padding(*(-side for side in layout.padding)))
    return inner.view(inner.shape, inner.strides, padding=layout.padding)


def _elements(example: Any, device: Device) -> bytes:
    x = example if isinstance(example, Tensor) else asarray(example, device=device)
    return _raw(x, layout_of(x).padded)


def _raw(x: Tensor, layout: Layout) -> bytes:
    """The bytes of a tensor in C order, with zeros in the padding of structs."""
    array = with_class(
        with_layout(x, layout), StructTensor if layout.dtype.names else Tensor
    ).numpy()
    if not array.dtype.names:
        return array.tobytes()
    mask = np.zeros(array.itemsize, UINT8)
    for offset, dtype, count in scalars_of(array.dtype):
        mask[offset : offset + count * dtype.itemsize] = 0xFF
    return bytes(array.reshape(-1).view(UINT8).reshape(-1, array.itemsize) & mask)


def scalars_of(dtype: DType) -> list[tuple[int, DType, int]]:
    """The offset, dtype and length of each run of real scalars in one element."""
    if dtype.subdtype:
        step, inner = dtype.base.itemsize, scalars_of(dtype.base)
        starts = range(0, dtype.itemsize, step)
        return [(start + offset, *rest) for start in starts for offset, *rest in inner]  # type: ignore[misc]
    if dtype.fields:
        fields = dtype.fields.values()
        return [(f[1] + offset, own, n) for f in fields for offset, own, n in scalars_of(f[0])]
    return [(0, np.dtype(f"f{dtype.itemsize // 2}"), 2)] if dtype.kind == "c" else [(0, dtype, 1)]


def _as_double(parameter: ProgramParameter) -> bytes:
    if type(parameter.value) is int and abs(parameter.value) > 2**53:
        raise ArgumentError(
            f"{parameter.name} is {parameter.value}, but an export takes whole numbers only up to "
            "2**53; give it as a tensor"
        )
    return np.float64(parameter.value).tobytes()


def _require_distinct(ports: Sequence[Port]) -> None:
    for name, count in Counter(port.name for port in ports).items():
        if count > 1:
            raise ArgumentError(
                f"two of the inputs and results would be called {name}; rename the parameter"
            )

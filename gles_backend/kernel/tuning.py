"""`local_size="tune"`: timing a user's shader at several local sizes, on scratch copies."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..gl.device import Device, driver_of
from ..gl.memory.pool import Storage
from ..glsl.shader import Triple
from ..runtime import tuning
from ..runtime.recording import recording
from ..runtime.relocation import in_place
from ..tensor.access import layout_of, storage_of
from ..tensor.dtypes import UINT8
from ..tensor.layout import dense
from ..tensor.tensor import Tensor
from .call import Use
from .compiled import Compiled
from .geometry import other_local_sizes
from .interface import Parameter


def winner(
    device: Device,
    compiled: Compiled,
    size: Triple,
    given: Sequence[tuple[Parameter, Use, Tensor]],
    again: Callable[..., None],
) -> Triple:
    """The fastest local size for this launch, which is timed once. `again` records the run."""
    key = (size, *sorted((use.name, use.leaf, t.shape, t.dtype.name) for _, use, t in given))
    usual = compiled.for_launch(size, device.limits).local_size
    assert compiled.winners is not None and usual
    if known := compiled.winners.get(key):
        return known
    if recording().graph:  # its tensors may have no contents yet
        recording().must_wait = True
        return usual
    others = other_local_sizes(size, device.limits, compiled.scan.group_use == "extent")
    best = fastest(
        device,
        list(dict.fromkeys([usual, *others])),
        [(parameter, in_place(tensor)) for parameter, _, tensor in given],
        lambda local, tensors: again(*tensors, compiled=compiled.fixed_at(local)),
    )
    return compiled.winners.put(key, best)


def fastest(
    device: Device,
    candidates: Sequence[Triple],
    given: Sequence[tuple[Parameter, Tensor]],
    attempt: Callable[[Triple, Sequence[Tensor]], None],
) -> Triple:
    """The fastest candidate. `attempt` records one run, on scratch copies of what it writes."""
    written = {storage_of(tensor) for parameter, tensor in given if parameter.is_written}
    read = {storage_of(tensor) for parameter, tensor in given if not parameter.is_write_only}
    both = written & read
    scratch = {storage: driver_of(device).pool.allocate(storage.nbytes) for storage in written}
    stand_ins = [
        Tensor(device, scratch.get(storage_of(t), storage_of(t)), layout_of(t)) for _, t in given
    ]
    restored = {
        (storage_of(t), layout_of(t).padded.span) for _, t in given if storage_of(t) in both
    }

    def as_bytes(storage: Storage, span: range) -> Tensor:
        return Tensor(device, storage, dense((storage.nbytes,), UINT8))[span.start : span.stop]

    def from_the_start(size: Triple) -> None:
        # Restore the inputs each time, since a shader that ran on its results might never end.
        for storage, span in restored:
            as_bytes(scratch[storage], span)[...] = as_bytes(storage, span)
        attempt(size, stand_ins)

    return tuning.fastest(device, candidates, from_the_start)

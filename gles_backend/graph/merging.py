"""The second half of fusing: kernels join each other, reductions and products."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from ..gl.device import Device
from ..gl.memory.pool import Storage
from ..ops.axes import most_buffers
from ..ops.matmul import separable
from ..ops.matmul.dispatch import most_sources
from ..runtime.family import family_of
from ..symbolic.sizes import example
from ..tensor.access import storage_of
from .kernels import MOST_STEPS, MOST_STORES, FusedKernel, KernelBuilder
from .long_rows import in_parts
from .memory import depend
from .nodes import Instruction, MatMul, Reduce, moved_to
from .rows import for_each_row
from .shaders import FusedEpilogue, FusedPrologue
from .terms import Term, may_pass_loop_cap
from .unrolling import unrolled_to_meet, without_short_axis
from .views import View, overlap

_MOST_PASSED = 12  # nodes between two that join


class Spliced(Instruction):
    """An operator whose shader runs a kernel in place of one of its loads or stores."""

    def __init__(
        self, operator: Reduce | MatMul, reads: Sequence[View], writes: Sequence[View]
    ) -> None:
        self.operator, self.reads, self.writes = operator, reads, writes


def merge(
    device: Device, nodes: Sequence[Instruction], kept: Collection[Storage]
) -> Sequence[Instruction]:
    merger = _Merger(device, nodes, kept)
    # A kernel with several stores cannot feed a reduction, so those come first.
    joins = merger.prologue, merger.kernels, merger.prologue, merger.convolutions, merger.epilogue
    for join in joins:
        nodes = merger.join_all(nodes, join)
    return [own for node in nodes for own in _finished(device, node)]


def _finished(device: Device, node: Instruction) -> Sequence[Instruction]:
    if not isinstance(node, FusedKernel) or node.origin:
        return [node]
    kernels = in_parts(device, without_short_axis(device, node))
    assert kernels
    return kernels


def _in_one_size(first: FusedKernel, second: FusedKernel) -> tuple[FusedKernel, FusedKernel]:
    """Try to give two kernels one size, by unrolling a short axis or repeating per-row work."""
    if example(first.size) < example(second.size):
        return first, unrolled_to_meet(second, first) or second
    if own := first.row and for_each_row(second, first):
        return first, own
    return unrolled_to_meet(first, second) or first, second


def _joined(
    first: FusedKernel, second: FusedKernel, is_read: Callable[[Storage], bool]
) -> FusedKernel | None:
    """One kernel that does the work of both. `is_read` tells whether others need a store."""
    if first.size != second.size or (first.row and second.row and first.row != second.row):
        return None
    lasting = {view for view in (*first.stores, *second.stores) if is_read(view.storage)}
    if first.counts["step"] + second.counts["step"] > MOST_STEPS or len(lasting) > MOST_STORES:
        return None
    for view in (*second.reads, *second.writes):
        if any(
            (view != store or view in second.gathered) and overlap(view, store)
            for store in first.stores
        ):
            return None
    builder = KernelBuilder()
    earlier = builder.include(first, builder.add)
    later = builder.include_given(second, earlier)
    stores = {view: term for view, term in (earlier | later).items() if view in lasting}
    return builder.finish(stores, first.size, first.row or second.row) if stores else None


class _Merger:
    def __init__(
        self, device: Device, nodes: Sequence[Instruction], kept: Collection[Storage]
    ) -> None:
        self._device, self._kept = device, kept
        self._readers = Counter(storage for node in nodes for storage in _storages(node.reads))
        self._writers = Counter(storage for node in nodes for storage in _storages(node.writes))

    def join_all(
        self,
        nodes: Sequence[Instruction],
        join: Callable[[Instruction, Instruction], Instruction | None],
    ) -> list[Instruction]:
        """Join each node with earlier ones, if one of the two can pass all that lie between."""
        done: list[Instruction] = []
        for node in nodes:
            done.append(node)
            own = at = len(done) - 1
            while (at := at - 1) >= max(own - _MOST_PASSED, 0):
                first, second, between = done[at], done[own], done[at + 1 : own]
                if first.storages.isdisjoint(second.storages) or not (both := join(first, second)):
                    continue
                is_late = not any(depend(first, other) for other in between)
                if is_late or not any(depend(other, second) for other in between):
                    both.at(*first.positions, *second.positions)
                    done[at : own + 1] = [*between, both] if is_late else [both, *between]
                    own = at = own - 1 if is_late else at
                    self._count(both, 1)
                    self._count(first, -1)
                    self._count(second, -1)
        return done

    def kernels(self, first: Instruction, second: Instruction) -> Instruction | None:
        if not isinstance(first, FusedKernel) or not isinstance(second, FusedKernel):
            return None
        own = Counter([*_storages(first.reads), *_storages(second.reads)])
        first, second = _in_one_size(first, second)
        both = _joined(first, second, lambda s: s in self._kept or self._readers[s] > own[s])
        parts = both and both.fits(self._device) and in_parts(self._device, both)
        # reduce.cs is quicker than parts on long rows that need no computing.
        is_plain = first.origin and first.row and not second.row
        return both if parts and not (is_plain and len(parts) > 1) else None

    def prologue(self, kernel: Instruction, node: Instruction) -> Instruction | None:
        if not isinstance(kernel, FusedKernel) or not isinstance(node, Reduce) or kernel.row:
            return None
        (store, *others), (load,) = kernel.writes, node.reads
        if not self._leaves_room(kernel, 16, 4096):
            return None
        if others or not self._only_passes(store, load) or load.layout.size > kernel.size:
            return None
        if not store.is_whole or not kernel.fits(self._device, 1, with_stores=False, may_cut=False):
            return None
        src = moved_to(
            node.src, FusedPrologue(self._device, kernel, store.storage.nbytes, [0, 2], 3)
        )
        return Spliced(replace(node, src=src), kernel.reads, node.writes)

    def convolutions(self, first: Instruction, second: Instruction) -> Instruction | None:
        """A depthwise convolution and the pointwise one that reads it."""
        if not isinstance(first, MatMul) or not isinstance(second, MatMul):
            return None
        store = first.writes[0]
        if store != View.of(second.product.b) or not self._only_passes(store, store):
            return None
        both = separable.joined(first.product, second.product)
        if not both or most_sources(both) >= most_buffers(self._device.limits):
            return None
        node = MatMul(both)
        return (
            node
            if _storages(node.reads).isdisjoint(_storages([*first.writes, *node.writes]))
            else None
        )

    def epilogue(self, node: Instruction, kernel: Instruction) -> Instruction | None:
        if not isinstance(node, MatMul) or not isinstance(kernel, FusedKernel) or kernel.row:
            return None
        dst, sources = node.product.dst, _storages(node.reads)
        loads = [view for view in kernel.reads if view.storage is storage_of(dst)]
        if (
            len(loads) != 1
            or not loads[0].is_whole
            or dst.size != kernel.size
            or loads[0] in kernel.gathered
        ):
            return None
        is_replaced = loads[0] in kernel.stores and loads[0].layout.dtype == dst.dtype
        is_unused = is_replaced or self._only_passes(node.writes[0], loads[0])
        if not is_unused or sources & _storages(kernel.writes):
            return None
        builder = KernelBuilder()
        stores = builder.include_given(kernel, {loads[0]: builder.add(Term("given"))})
        tail, taken = builder.finish(stores, kernel.size), most_sources(node.product)
        if not self._leaves_room(tail, 8, 256) or not tail.fits(self._device, taken, may_cut=False):
            return None
        storage = FusedEpilogue(self._device, tail, loads[0].layout.nbytes, [0], taken + 1)
        product = replace(node.product, dst=moved_to(dst, storage))
        return Spliced(MatMul(product), [*node.reads, *tail.reads], tail.writes)

    def _leaves_room(self, kernel: FusedKernel, values: int, work: int) -> bool:
        """Whether a kernel is small enough to be spliced into a reduction or a product.

        Those unroll it many times, while their own sums occupy registers. `values` and `work` are
        the limits where registers are plentiful. The lower ones come from the chips' compilers.
        """
        if not family_of(self._device).has_spare_registers:
            values, work = 3, 96
        has_room = kernel.live_values <= values and kernel.work <= work
        return has_room and not may_pass_loop_cap(self._device, kernel.terms, True)

    def _only_passes(self, store: View, load: View) -> bool:
        """Whether a storage does nothing but carry elements from this store to this load."""
        storage = store.storage
        is_private = (
            storage not in self._kept and self._readers[storage] == self._writers[storage] == 1
        )
        is_alike = store.layout.dtype.itemsize == load.layout.dtype.itemsize
        return is_private and is_alike and load.storage is storage

    def _count(self, node: Instruction, change: int) -> None:
        self._readers.update(dict.fromkeys(_storages(node.reads), change))
        self._writers.update(dict.fromkeys(_storages(node.writes), change))


def _storages(views: Sequence[View]) -> set[Storage]:
    return {view.storage for view in views}

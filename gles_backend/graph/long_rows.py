"""Row kernels whose rows are too few or too long for the work groups that would share them.

One kernel then reduces equal parts of each row, a second the rest, and a third their results.
"""

from __future__ import annotations

from functools import partial

from ..gl.device import Device
from ..runtime.recording import allocate
from ..symbolic.tape import is_traced
from ..tensor import views
from ..tensor.access import layout_of, storage_of
from ..tensor.dtypes import FLOAT32
from ..tensor.layout import MAX_RANK, Layout, Shape
from ..tensor.tensor import Tensor
from .kernels import FusedKernel, KernelBuilder
from .passes import Passes
from .rows import is_column_kernel, repeated, suits_groups
from .sharing import parts_of_rows
from .terms import Formula, Remap, Term, remapped
from .views import View, common_shape, indexed

_DIVIDE = Formula("a / b", (("a", "float", FLOAT32), ("b", "float", FLOAT32)), FLOAT32)


def in_parts(device: Device, kernel: FusedKernel) -> list[FusedKernel] | None:
    """The kernels that do its work, usually just itself. None if only reduce.cs suits its rows."""
    if not kernel.row:
        return [kernel]
    shape = common_shape((view.layout for view in kernel.views), kernel.row)
    if shape and _may_split(kernel, shape) and (least := parts_of_rows(device, kernel)) > 1:
        parts = min(range(least, 2 * least), key=lambda count: kernel.row % count)
        found = _split(kernel, shape, parts)
        if all(own.fits(device, may_cut=False) for own in found):
            return [own.at(*kernel.positions) for own in found]
    is_column = is_column_kernel(kernel)
    return (
        [kernel] if suits_groups(device, kernel.size // kernel.row, kernel.row, is_column) else None
    )


def _may_split(kernel: FusedKernel, shape: Shape) -> bool:
    return (
        kernel.stores_once
        and Passes(kernel).last == 1
        and not any(term.is_position for term in kernel.terms)
        and not any(map(is_traced, shape))
        and shape[-1] == kernel.row
        and len(shape) < MAX_RANK
    )


def _split(kernel: FusedKernel, shape: Shape, parts: int) -> list[FusedKernel]:
    count, (length, rest) = kernel.size // kernel.row, divmod(kernel.row, parts)
    totals = allocate((kernel.counts["reduction"], count, parts + bool(rest)), FLOAT32)

    def by_parts(layout: Layout) -> Layout:
        """The parts come first, so that neighbouring rows stay neighbours."""
        own = views.reshape(layout, shape)
        assert own
        strides = (length * own.strides[-1], *own.strides)
        return views.merged(own.view((parts, *shape[:-1], length), strides))

    found = [_partial(kernel, by_parts, length, totals[..., :parts].transpose(0, 2, 1))]
    if rest:
        left_over = partial(indexed, shape, (..., slice(parts * length, None)))
        found.append(_partial(kernel, left_over, rest, totals[..., parts]))
    return [*found, _final(kernel, shape, totals)]


def _partial(kernel: FusedKernel, remap: Remap, row: int, totals: Tensor) -> FusedKernel:
    """A kernel that reduces the parts of rows that `remap` selects, and stores that in `totals`."""
    builder, stores = KernelBuilder(), dict[View, int]()

    def change(term: Term) -> int:
        if term.kind != "reduction":
            return builder.add(term.remapped(remap))
        view = View(storage_of(totals), repeated(layout_of(totals[len(stores)]), row))
        stores[view] = builder.add(_without_division(term))
        return stores[view]

    builder.include(kernel, change)
    return builder.finish(stores, totals[0].size * row, row)


def _final(kernel: FusedKernel, shape: Shape, totals: Tensor) -> FusedKernel:
    builder, rows, row = KernelBuilder(), iter(totals), totals.shape[-1]

    def shortened(layout: Layout) -> Layout:
        return repeated(indexed(shape, (..., 0), layout), row)

    def change(term: Term) -> int:
        if term.kind != "reduction":
            return builder.add(term.remapped(shortened))
        loaded = builder.load(View.of(next(rows)))
        total = builder.add(_without_division(term)._replace(arguments=(loaded,)))
        divisor = builder.constant(kernel.row, FLOAT32)
        return (
            builder.add(Term("step", _DIVIDE, (total, divisor))) if term.what == "MEAN" else total
        )

    stores = {remapped(v, shortened): term for v, term in builder.include(kernel, change).items()}
    return builder.finish(stores, totals[0].size, row)


def _without_division(reduction: Term) -> Term:
    return reduction._replace(what="SUM") if reduction.what == "MEAN" else reduction

"""How the invocations of shaders/ops/fused/rows.h share the rows of a kernel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..gl.device import Device
from ..runtime.family import Family, family_of
from ..symbolic.tape import is_traced
from ..tensor.layout import power_of_two
from .access import ViewAccess, accesses
from .kernels import FusedKernel
from .passes import Passes
from .rows import (
    FEW_QUADS,
    MOST_QUADS,
    USUAL_GROUP,
    is_column,
    is_column_kernel,
    largest_group,
    steps_of,
)

_MOST_HELD = 8  # quads; more would leave a GPU too few invocations to hide latency
_MOST_UNROLLED = 256  # steps times quads, which bounds the time that a driver takes to compile
_LEAST_STREAMED = 8  # quads; with fewer, an invocation spends its time on sharing its result
_SMALL_GROUP = 128  # fewer invocations wait for each other at a barrier
_SHORTEST_RAGGED = 8
_ROWS_PER_SECTOR = 8  # neighbouring rows that a group takes when they are neighbours in memory


@dataclass(frozen=True)
class Sharing:
    """`threads` invocations share a row. Each takes `quads` of four elements in each iteration.

    `lanes` says how quads lie in a row: it is a define of rows.h, or SPREAD. With `from_start`,
    quads are counted from the start of each row, as in `accesses`.
    """

    group: int
    threads: int
    thread_stride: int
    quads: int
    iterations: int
    lanes: str
    from_start: bool = False


def share_rows(device: Device, kernel: FusedKernel) -> Sharing:
    assert kernel.shape
    count, family = kernel.size // kernel.row, family_of(device)
    reads, writes = accesses(kernel, True)
    whole = [own for own in (*reads, *writes) if own.is_whole]
    if kernel.stores_once and Passes(kernel).last == 1 and is_column_kernel(kernel):
        if parts_of_rows(device, kernel) == 1:
            return _streamed_across(device, kernel, False)
    elif not whole and all(0 in steps_of(view, kernel.row) for view in kernel.loads):
        return _streamed_across(device, kernel, not kernel.shape[-1] % kernel.row)
    whole = whole or reads
    lanes = _lanes(kernel, family, whole, writes)
    lead = 2 + kernel.row % 2 if lanes == "RAGGED" else 0  # the most elements before a row's start
    quads = -(-(kernel.row + lead) // 4)
    columns = sum(is_column(own.views[0], kernel.row) for own in whole)
    is_across = count >= _ROWS_PER_SECTOR and 2 * columns >= len(whole)
    is_vector = lanes != "SPREAD"
    # Whether an extra operand, such as a norm's weights, is loaded element by element.
    gathers = sum(own.kind in ("LANES", "GATHER") for own in reads) > (not is_vector)
    itemsize = max(own.layout.dtype.itemsize for own in whole)
    batch, least = 4 if is_vector else 2, 1  # enough loads in flight, and quick to compile
    if not family.shared_memory_pays:  # so few invocations share a row
        wanted = batch
    elif 5 * count * quads < 8 * family.invocations_to_fill:  # each quad gets its own invocation
        wanted = 1
    elif is_across:  # loads coalesce across rows, however few invocations share one
        wanted = 4
    else:  # 64 bytes in flight for each, while a row is still read in long stretches
        wanted = 4 if gathers else 16 // itemsize
        least = _fewest_threads(quads, max(itemsize // 2, 1) if is_vector else 4)
    # A quad that is read element by element needs registers for four addresses too.
    room = family.registers // (16 if is_vector and not gathers else 32)
    room = min(room, 4 if gathers else _MOST_HELD) // max(Passes(kernel).most_held, 1)
    room = max(min(room, _MOST_UNROLLED // max(kernel.counts["step"], 1)), 1)
    rows_together, largest = _ROWS_PER_SECTOR if is_across else 1, largest_group(device)
    usual = (2 * USUAL_GROUP if is_across else USUAL_GROUP) // rows_together
    threads = min(max(-(-quads // min(wanted, room)), least), usual)
    threads = min(max(threads, -(-quads // room)), largest // rows_together)  # to hold a long row
    threads = int(power_of_two(max(threads, -(-quads // MOST_QUADS))))
    own = -(-quads // threads)
    if is_traced(kernel.row) and power_of_two(own) <= room:  # so that more lengths share a shader
        own = power_of_two(own)
    batch = batch if threads <= USUAL_GROUP else 2  # a large group has few registers for each
    at_once = int(own) if own <= room else max(min(batch, room // 2), 1)
    group = min(max(threads * rows_together, USUAL_GROUP if is_across else _SMALL_GROUP), largest)
    stride = group // threads if is_across else 1
    return Sharing(group, threads, stride, at_once, -(-own // at_once), lanes)


def _streamed_across(device: Device, kernel: FusedKernel, from_start: bool) -> Sharing:
    """Few invocations for a row, and neighbouring ones on neighbouring rows.

    That suits columns. It also suits all pairs of points, where a subgroup then loads the same
    point, and arithmetic takes the time.
    """
    count, quads = kernel.size // kernel.row, -(-kernel.row // 4)
    wanted = min(family_of(device).invocations_to_fill // count, quads // _LEAST_STREAMED)
    least = -(-quads // MOST_QUADS)
    threads = int(power_of_two(max(min(wanted, _most_threads(device, kernel)), least)))
    group = min(max(threads, _SMALL_GROUP if from_start else USUAL_GROUP), largest_group(device))
    lanes = "SPREAD" if not from_start else "FROM_START" if kernel.row % 4 else "ALIGNED"
    return Sharing(group, threads, group // threads, 1, -(-quads // threads), lanes, from_start)


def parts_of_rows(device: Device, kernel: FusedKernel) -> int:
    """Into how many parts a kernel of one pass should cut its rows, to keep the device busy."""
    count, quads = kernel.size // kernel.row, -(-kernel.row // 4)
    threads, fill = _most_threads(device, kernel), family_of(device).invocations_to_fill
    if quads <= FEW_QUADS * threads:
        return 1
    wanted = fill // (count * threads) if 2 * count * threads < fill else 1
    return max(
        min(wanted, 2 * quads // (threads * _LEAST_STREAMED)), -(-quads // (threads * MOST_QUADS))
    )


def _most_threads(device: Device, kernel: FusedKernel) -> int:
    """The most threads per row in a kernel of one pass. Columns get fewer, so loads coalesce."""
    group = min(USUAL_GROUP, largest_group(device))
    return max(group // family_of(device).subgroup_size, 1) if is_column_kernel(kernel) else group


def _lanes(
    kernel: FusedKernel, family: Family, whole: Sequence[ViewAccess], writes: Sequence[ViewAccess]
) -> str:
    """`whole` are the accesses to views that repeat no element."""
    if not kernel.row % 4:
        return "SPREAD" if not any(own.is_vector for own in whole) else "ALIGNED"
    is_ragged = (
        family.has_spare_registers
        and kernel.size >= family.invocations_to_fill
        and kernel.row >= _SHORTEST_RAGGED
        and all(own.kind == "VECTOR" for own in whole)
        and all(own.layout.dtype.itemsize in (2, 4) for own in writes)
        and not kernel.is_in_place
    )
    return "RAGGED" if is_ragged else "SPREAD"


def _fewest_threads(quads: int, factor: int) -> int:
    """About the root of `factor` times a row's quads, up to 16.

    Fewer scatter their loads, and more spend their time on exchanging partial results.
    """
    return next((n for n in (1, 2, 4, 8) if n >= quads or n * n > quads * factor), 16)

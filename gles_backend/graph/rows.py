"""How the invocations of shaders/ops/fused/rows.h share the rows of a kernel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..gl.device import Device
from ..ops.axes import broadcast
from ..runtime.family import Family, family_of
from ..symbolic.sizes import example
from ..tensor import views
from ..tensor.dtypes import FLOAT32
from ..tensor.layout import power_of_two
from ..tensor.tensor import Tensor
from .codegen import ViewAccess, accesses
from .kernels import FusedKernel, KernelBuilder, Term, conversion
from .nodes import Reduce
from .passes import Passes
from .views import View, common_shape

_MOST_QUADS = 256  # of one invocation; keeps rounding errors small, and loops below llvmpipe's cap
_MOST_HELD = 8  # quads; more would leave a GPU too few invocations to hide latency
_MOST_UNROLLED = 256  # steps times quads, which bounds the time that a driver takes to compile
_FEW_QUADS = 32  # an invocation streams these in the time of a few dispatches
_LONGEST_COLUMN = 4096  # reduce.cs streams a longer one better, with wider loads
_SMALL_GROUP = 128  # fewer invocations wait for each other at a barrier
_USUAL_GROUP, _LARGE_GROUP = 256, 1024
_SHORTEST_RAGGED = 8
_ROWS_PER_SECTOR = 8  # neighbouring rows that a group takes when they are neighbours in memory


@dataclass(frozen=True)
class Sharing:
    """Each of a row's `threads` takes `quads` at a time. `lanes` is ALIGNED, RAGGED or SPREAD."""

    group: int
    threads: int
    thread_stride: int
    quads: int
    iterations: int
    lanes: str


def suits_rows(src: Tensor, dst: Tensor) -> bool:
    """Whether a row kernel reduces `src` to `dst` no slower than separate dispatches would."""
    row, family = src.size // dst.size, family_of(src.device)
    fills = 8 * example(dst.size) * _USUAL_GROUP >= family.invocations_to_fill
    longest = 4 * (_MOST_QUADS - 1 if fills else _FEW_QUADS) * _largest_group(src.device)
    is_column = any(0 < abs(own) < abs(src.strides[-1]) for own in src.strides[: dst.ndim])
    return 1 < row <= (_LONGEST_COLUMN if is_column else longest)


def as_row_kernel(node: Reduce) -> FusedKernel | None:
    """A mean by itself, as in global average pooling. reduce.cs is slower on short rows."""
    src, dst = node.src, node.dst
    if not node.reduction.count or not suits_rows(src, dst):
        return None
    builder = KernelBuilder()
    mean = builder.reduce("MEAN", builder.load(View.of(src)), src.dtype)
    rounded = builder.add(Term("step", conversion(FLOAT32, dst.dtype), (mean,)))
    store = View.of(broadcast(dst[(..., *[None] * (src.ndim - dst.ndim))], src.shape))
    kernel = builder.finish({store: rounded}, src.size, src.size // dst.size)
    return kernel if kernel.fits(src.device, may_cut=False) else None


def _largest_group(device: Device) -> int:
    family = family_of(device)
    wanted = _LARGE_GROUP if family.shared_memory_pays else _USUAL_GROUP
    most = min(wanted, device.limits.group_invocations, family.largest_group)
    return 1 << most.bit_length() - 1


def share_rows(device: Device, kernel: FusedKernel) -> Sharing:
    count, family = kernel.size // kernel.row, family_of(device)
    reads, writes = accesses(kernel.reads, kernel.writes, True)
    whole = [own for own in (*reads, *writes) if not own.layout.repeats_elements] or reads
    lanes = _lanes(kernel, family, whole, writes)
    lead = 2 + kernel.row % 2 if lanes == "RAGGED" else 0  # the most elements before a row's start
    quads = -(-(kernel.row + lead) // 4)
    columns = sum(_is_column(own.views[0], kernel.row) for own in whole)
    is_across = count >= _ROWS_PER_SECTOR and 2 * columns >= len(whole)
    is_vector = lanes != "SPREAD"
    gathers = sum(own.kind == "LANES" for own in reads) > (not is_vector)  # weights, say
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
    rows_together, largest = _ROWS_PER_SECTOR if is_across else 1, _largest_group(device)
    usual = (2 * _USUAL_GROUP if is_across else _USUAL_GROUP) // rows_together
    threads = min(max(-(-quads // min(wanted, room)), least), usual)
    threads = min(max(threads, -(-quads // room)), largest // rows_together)  # to hold a long row
    threads = int(power_of_two(max(threads, -(-quads // _MOST_QUADS))))
    own = -(-quads // threads)
    batch = batch if threads <= _USUAL_GROUP else 2  # a large group has few registers for each
    at_once = int(own) if own <= room else max(min(batch, room // 2), 1)
    group = min(max(threads * rows_together, _USUAL_GROUP if is_across else _SMALL_GROUP), largest)
    stride = group // threads if is_across else 1
    return Sharing(group, threads, stride, at_once, -(-own // at_once), lanes)


def _lanes(
    kernel: FusedKernel, family: Family, whole: Sequence[ViewAccess], writes: Sequence[ViewAccess]
) -> str:
    """`whole` are the accesses to views that repeat no element."""
    if not kernel.row % 4:
        return "SPREAD" if all(own.kind == "LANES" for own in whole) else "ALIGNED"
    is_ragged = (
        family.has_spare_registers
        and kernel.size >= family.invocations_to_fill
        and kernel.row >= _SHORTEST_RAGGED
        and all(own.kind == "VECTOR" for own in whole)
        and all(own.layout.dtype.itemsize in (2, 4) for own in writes)
        and not kernel.is_in_place
    )
    return "RAGGED" if is_ragged else "SPREAD"


def _is_column(view: View, row: int) -> bool:
    """Whether the next row is nearer in memory than the next element of a row."""
    shape = common_shape([view.layout], row)
    layout = shape and views.reshape(view.layout, shape)
    if not layout or layout.shape[-1] != row or len(layout.shape) < 2:
        return False
    return abs(layout.strides[-2]) < abs(layout.strides[-1])


def _fewest_threads(quads: int, factor: int) -> int:
    """About the root of `factor` times a row's quads, up to 16.

    Fewer scatter their loads, and more spend their time on exchanging partial results.
    """
    return next((n for n in (1, 2, 4, 8) if n >= quads or n * n > quads * factor), 16)

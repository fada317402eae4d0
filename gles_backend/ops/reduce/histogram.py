"""Counting elements into bins."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import ArgumentError, require_within
from ...gl.device import Device
from ...glsl.shader import built_in
from ...runtime.family import family_of
from ...runtime.guards import Fault
from ...runtime.launch import launch
from ...runtime.plan import planned
from ...runtime.recording import device_of
from ...runtime.split import pieces
from ...symbolic.numbers import value_of
from ...tensor.dtypes import BOOL, FLOAT32, INT32, UINT8, DType, as_numpy, dtype_macro
from ...tensor.layout import as_shape, round_up
from ...tensor.tensor import Tensor
from ...tensor.transfer import upload
from ...tracing import snapshot
from ..axes import binding_room, group_size
from ..doubles import host_doubles, on_one_scale
from ..elementwise.formula import as_dtype, formula
from ..elementwise.functions import add
from ..indexing.at import update_at
from ..indexing.embedding import as_index, guard_range
from ..indexing.scatter import scatter_into
from ..indexing.search import searchsorted
from ..layout.copying import concatenate
from ..layout.creation import zeros
from ..layout.generate import counting
from ..operands import Operand, as_integer, as_tensor, require_plain
from ..wide import glsl_type, low_word
from . import reduce

__all__ = ["bincount", "histogram"]

_MOST_PER_THREAD = 256  # each element may need a binary search, and llvmpipe caps loop iterations
# For weights, which are added by atomics into several copies of the bins:
_MOST_PARTIAL_SUMS = 1 << 22  # in all the copies together
_MOST_TERMS = 512  # in one partial sum, whose rounding error then stays below 1e-5
# With more bins there are few copies. Clearing them for each chunk then costs more than a sort, and
# if most elements fall in one bin, compare-and-swap retries take up to 300 times as long as that.
_MOST_BINS = 1 << 13


def bincount(x: Operand, weights: Operand | None = None, minlength: int = 0) -> Tensor:
    """How often each integer from 0 up occurs, in int32, or the float32 sums of their weights.

    It waits for the device to learn the length. Within `record`, `minlength` has to be the length.

    >>> gb.bincount([0, 2, 2], minlength=4).tolist()
    [1, 0, 2, 0]
    """
    x, (bins,) = as_tensor(as_index(x), weights), as_shape(as_integer("minlength", minlength))
    if x.ndim != 1:
        raise ArgumentError(f"bincount takes a vector, but the shape is {x.shape}")
    if bins and snapshot():
        message = f"is not from 0 to minlength - 1, which is {bins - 1}, as a Program needs it"
        guard_range(x, fault=Fault(ArgumentError, message, "in bincount,"), start=0, stop=bins)
    elif x.size:
        least, greatest = _extremes(x).tolist()
        if least < 0:
            raise ArgumentError(f"bincount takes integers from 0 up, but one is {least}")
        bins = max(bins, greatest + 1)
    x = low_word(x)
    if weights is None:
        return _count(x, None, bins=bins)
    return _weigh(x, _weights(weights, x), bins=bins, dtype=FLOAT32)


def histogram(
    x: Operand,
    bins: Operand = 10,
    range: tuple[float, float] | None = None,
    density: bool | None = None,
    weights: Operand | None = None,
) -> tuple[Tensor, Tensor]:
    """The int32 count in each bin, and the float32 edges. The last bin includes its upper edge.

    `bins` is the edges, or a number of equal bins over `range`. Without either edges or `range`,
    the call waits for the extremes of `x`. With `weights`, integers are summed in 64 bits and
    floats in float32. A `density` is float32.

    >>> [found.tolist() for found in gb.histogram([1, 2, 2, 5], bins=2)]
    [[3, 1], [1.0, 3.0, 5.0]]
    """
    range = tuple(map(value_of, range)) if isinstance(range, tuple | list) else range
    if (doubles := host_doubles(x)) is not None:
        device = device_of([weights, bins])
        edges = _edges(doubles, as_numpy(bins), range, device)
        keys, bounds = on_one_scale(doubles, edges, keeps_gaps=False)
        return _histogram(upload(keys, device), edges, density, weights, bounds)
    x = as_tensor(x, weights, bins)
    require_plain("histogram", x)
    if x.dtype.kind == "c":
        raise ArgumentError("histogram does not take complex64; take real, imag or abs first")
    ends = range if isinstance(range, tuple) and len(range) == 2 else ()
    if type(bins) is int and ends and all(type(end) in (int, float) for end in ends):
        weights = None if weights is None else as_tensor(weights, x)
        return _in_equal_bins(x, weights, bins=bins, low=ends[0], high=ends[1], density=density)
    return _histogram(x, _edges(x, as_numpy(bins), range, x.device), density, weights)


@planned
def _in_equal_bins(
    x: Tensor, weights: Tensor | None, *, bins: int, low: float, high: float, density: bool | None
) -> tuple[Tensor, Tensor]:
    """Planned, because computing the edges on the host takes longer than counting on a GPU."""
    table = _edges(x, np.asarray(bins), (low, high), x.device)
    totals, edges = _histogram(x, table, density, weights)
    return totals, edges.copy()


def _histogram(
    x: Tensor,
    edges: NDArray[Any],
    density: bool | None,
    weights: Operand | None,
    scaled: NDArray[Any] | None = None,
) -> tuple[Tensor, Tensor]:
    """If `on_one_scale` has rescaled `x`, then `scaled` holds the edges rescaled alike."""
    scaled = edges if scaled is None else scaled
    bounds = _thresholds(
        scaled, x.dtype if x.itemsize == 8 else np.dtype(f"{glsl_type(x.dtype)}32")
    )
    thresholds = upload(bounds, x.device)
    flat, count = x.reshape(-1), len(edges) - 1
    if weights is None and x.itemsize == 8:
        totals = _count(_bin_numbers(flat, thresholds), None, bins=count)
    elif weights is None:
        totals = _count(flat, thresholds, bins=count, guess=_guess(scaled, bounds))
    else:
        weights = _weights(weights, x)
        dtype = reduce.accumulator(reduce.total_dtype(weights.dtype))
        totals = _weigh(_bin_numbers(flat, thresholds), weights, bins=count, dtype=dtype)
    if density:
        totals = totals / reduce.sum(totals) / upload(np.diff(edges), x.device, FLOAT32)
    return totals, upload(edges, x.device, FLOAT32)


@planned
def _extremes(x: Tensor) -> Tensor:
    return concatenate([reduce.min(x), reduce.max(x)], None)


def _weights(weights: Operand, x: Tensor) -> Tensor:
    weights = as_tensor(weights, x)
    require_plain("a weighted count", weights)
    if weights.shape != x.shape:
        raise ArgumentError(f"weights has shape {weights.shape}; give that of x, {x.shape}")
    return weights.reshape(-1)


def _edges(
    x: Tensor | NDArray[Any], bins: NDArray[Any], ends: tuple[float, float] | None, device: Device
) -> NDArray[Any]:
    """NumPy computes the edges, since their rounding decides which bin an element falls in."""
    if bins.ndim:
        if (
            bins.ndim > 1
            or bins.size < 2
            or bins.dtype.kind not in "iuf"
            or not (bins[1:] >= bins[:-1]).all()
        ):
            raise ArgumentError("bins needs a count, or two or more edges in increasing order")
        return bins
    count = as_integer("bins", bins)
    require_within("the number of bins", count, binding_room(device.limits) // 4, "for one binding")
    extremes = np.empty(0, x.dtype)
    if ends is None and x.size:
        extremes = _extremes(x).numpy() if isinstance(x, Tensor) else x
    try:
        return np.histogram_bin_edges(
            extremes.astype(UINT8) if x.dtype == BOOL else extremes, count, ends
        )
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"these bins have no edges: {error}") from None


def _thresholds(edges: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """The least value of `dtype` in each bin, then the greatest in the last.

    Bins beyond all values of the dtype are left out.
    """
    exact = edges.astype(np.float64)
    if dtype.itemsize == 8:  # NumPy rounds such an integer to float64 to compare it with a float
        info, ends = np.iinfo(dtype), exact.clip(-(2**65), 2**65)
        slack = [int(gap) for gap in np.spacing(abs(ends)) // 2 * (edges.dtype.kind == "f")]
        given = (ends if edges.dtype.kind == "f" else edges).tolist()
        starts = [max(math.ceil(e) - gap, info.min) for e, gap in zip(given, slack, strict=True)]
        lows, greatest = np.array(starts[:-1], object), math.floor(given[-1]) + slack[-1]
        greatest = min(greatest, info.max)
    elif dtype.kind == "f":
        with np.errstate(over="ignore"):
            near = exact.astype(dtype)
        lows = np.where(near < exact, np.nextafter(near, np.inf), near)[:-1]
        greatest = np.nextafter(near[-1], -np.inf) if near[-1] > exact[-1] else near[-1]
    else:
        info = np.iinfo(dtype)
        lows, greatest = np.ceil(exact[:-1]).clip(info.min), min(np.floor(exact[-1]), info.max)
    lows = lows[lows <= greatest]
    return np.append(lows.astype(dtype), np.array(greatest if lows.size else 0).astype(dtype))


def _guess(edges: NDArray[Any], thresholds: NDArray[Any]) -> tuple[float, ...]:
    """The shader's `origin`, `density` and `margin`. It estimates a bin as (x - origin) * density.

    `margin` bounds the error of that estimate, from uneven edges and from rounding.
    """
    width = float(edges[-1]) - float(edges[0])
    line = float(edges[0]), (len(edges) - 1) / width if width > 0 else 0.0
    origin, density = np.clip(line, -3e38, 3e38).astype(FLOAT32).tolist()
    if not np.isfinite(thresholds).all() or not 1e-30 < density < 1e30:
        return origin, density, 1.0
    places = (thresholds[:-1].astype(np.float64) - origin) * density
    deviation = np.abs(places - np.arange(len(places))).max(initial=0)
    rounding = 2**-21 * (len(edges) + abs(origin) * density)
    return origin, density, min(float(deviation) + rounding, 1.0)


@planned
def _count(
    x: Tensor, edges: Tensor | None, *, bins: int, guess: tuple[float, ...] = (0.0, 0.0, 1.0)
) -> Tensor:
    out = zeros(bins, INT32, device=x.device)
    used = bins if edges is None else edges.size - 1
    if not used or not x.size:
        return out
    family, group = family_of(x.device), group_size(x)
    # Shared memory limits occupancy: several work groups have to fit, to hide load latency.
    room = 256 if used <= 256 else 4096 if x.device.limits.shared_bytes >= 48 << 10 else 2048
    is_private = family.shared_memory_pays and used <= room
    shader = built_in(
        "histogram.cs",
        (group, 1, 1),
        DTYPE=dtype_macro(x.dtype),
        TYPE=glsl_type(x.dtype),
        EDGES=edges is not None,
        PRIVATE=is_private and room,
    )
    # Each work group needs enough elements to amortize clearing and merging its private counts.
    wanted = max(
        x.size // (4 * family.invocations_to_fill), 4 * used // group if is_private else 1, 1
    )
    per_thread = min(round_up(wanted, 4), _MOST_PER_THREAD)
    origin, density, margin = guess
    for (src,) in pieces([x], 1):
        launch(
            shader,
            (-(-src.size // (per_thread * group)) * group, 1, 1),
            16 * per_thread,
            4 * room * is_private,
            src=src,
            dst=out,
            edges=edges,
            count=src.size,
            per_thread=per_thread,
            bins=used,
            origin=origin,
            density=density,
            margin=margin,
        )
    return out


@planned
def _bin_numbers(x: Tensor, thresholds: Tensor) -> Tensor:
    """The bin of each element, or -1."""
    following = searchsorted(thresholds[:-1], x, side="right")
    return formula("gb_ordered(b, b) && !gb_less(c, b) ? a - 1 : -1", following, x, thresholds[-1])


@planned
def _weigh(numbers: Tensor, weights: Tensor, *, bins: int, dtype: DType) -> Tensor:
    """The sum of the weights in each bin. Those whose bin number is -1 are left out."""
    weights = as_dtype(weights, dtype)
    copies = max(min(numbers.size // 32, _MOST_PARTIAL_SUMS // max(bins, 1)), 1)
    chunk = copies * _MOST_TERMS
    if dtype != FLOAT32 or (numbers.size > chunk and bins > _MOST_BINS):
        sums = zeros(bins + 1, dtype, device=numbers.device)  # the spare bin takes -1
        update_at(add, sums, as_dtype(numbers, INT32), weights)
        return sums[:bins]
    totals = [
        _add_atomically(numbers[at : at + chunk], weights[at : at + chunk], copies, bins)
        for at in range(0, max(numbers.size, 1), chunk)
    ]
    return reduce.sum(concatenate(totals), 0) if len(totals) > 1 else totals[0][0]


def _add_atomically(numbers: Tensor, weights: Tensor, copies: int, bins: int) -> Tensor:
    """One row of sums. Spreading the elements over copies of the bins also reduces contention."""
    sums = zeros((copies, bins), device=numbers.device)
    expression = "int(b) < 0 ? -1 : a % c * d + int(b)"
    places = formula(expression, counting(numbers.size, numbers), numbers, copies, bins)
    scatter_into(sums.reshape(-1), places, weights, "add")
    return reduce.sum(sums, 0, keepdims=True)

"""Short axes, such as those of points and colours, whose elements one invocation takes together.

A reduction over one becomes elementwise operators on its slices. A kernel with one gets a copy of
its terms for each slice, and these share what is the same along the axis.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Iterator, Sequence

import numpy as np

from ..gl.device import Device
from ..ops.elementwise.loop import Input
from ..ops.elementwise.result import Epilogue
from ..ops.wide import glsl_type
from ..runtime.family import family_of
from ..runtime.recording import allocate
from ..symbolic.sizes import example, extent
from ..symbolic.tape import is_traced
from ..tensor.access import storage_of
from ..tensor.dtypes import FLOAT32
from ..tensor.tensor import Tensor
from .access import accesses
from .kernels import MOST_STEPS, FusedKernel, most_values
from .long_rows import in_parts
from .memory import History
from .nodes import Instruction, Map, Reduce
from .rows import is_row_reduction
from .views import View, common_shape, indexed

SHORT_AXIS = 4
_SPARE_VALUES, _SPARE_STEPS = 2, 32  # that a longer reduction leaves for the rest of a kernel
_TERMS_PER_STEP = 4
_MOST_AHEAD = 32  # nodes
_COMBINED = {"SUM": "{} + {}", "MAXIMUM": "gb_max({}, {})", "MINIMUM": "gb_min({}, {})"}


def unroll_reductions(device: Device, nodes: Sequence[Instruction]) -> list[Instruction]:
    """Each short reduction as a chain of formulas, which can fuse into a longer reduction."""
    history, result = History(nodes), list[Instruction]()
    for time, node in enumerate(nodes):
        if (
            isinstance(node, Reduce)
            and _may_unroll(node)
            and _is_short(device, history, time, node)
        ):
            result += (own.at(*node.positions) for own in _chain(node))
        else:
            result.append(node)
    return result


def _may_unroll(node: Reduce) -> bool:
    own, src = node.reduction, node.src
    return (
        src.ndim == node.dst.ndim + 1
        and type(src.shape[-1]) is int  # a symbolic length cannot be unrolled
        and own.operation in _COMBINED
        and not (own.positions or own.reads_pairs)
        and max(src.dtype.itemsize, own.accumulator.itemsize, node.dst.dtype.itemsize) <= 4
    )


def _is_short(device: Device, history: History, time: int, node: Reduce) -> bool:
    length, family = node.row, family_of(device)
    if not (terms := _from_broadcasts(history, time, length)):
        return length <= SHORT_AXIS and not (
            is_row_reduction(node) and _is_norm(history, time, node)
        )
    # Such terms, as of all pairs of points, are too many to store. One shader has to compute them.
    values = length * (1 if family.has_spare_registers else len(terms))
    largest = max(example(extent(view.layout.span)) // view.layout.dtype.itemsize for view in terms)
    is_worth_it = length <= SHORT_AXIS or largest <= example(node.dst.size)
    return is_worth_it and values + _SPARE_VALUES <= most_values(family.registers)


def _from_broadcasts(history: History, time: int, length: int) -> set[View]:
    """The broadcast views from which a few formulas compute all that a node reads, if they do."""
    pending, found = {time}, set[View]()
    for _ in range((MOST_STEPS - _SPARE_STEPS) // length):
        pending.remove(time := max(pending))
        for view in history.nodes[time].reads:
            writer = next(history.writers(view, time), -1)
            if view.layout.repeats_elements:
                found.add(view)
            elif writer >= 0 and isinstance(history.nodes[writer], Map):
                pending.add(writer)
            else:
                return set()
        if not pending:
            return found
    return set()


def _is_norm(history: History, time: int, node: Reduce) -> bool:
    """Whether its results go back to all of their elements. A row kernel does that as it is."""
    results = {storage_of(node.dst)}
    for later in history.nodes[time + 1 : time + _MOST_AHEAD]:
        if isinstance(later, Map) and any(view.storage in results for view in later.reads):
            if example(later.out.size) == example(node.src.size):
                return True
            results.add(storage_of(later.out))
    return False


def _chain(node: Reduce) -> Iterator[Map]:
    own, length = node.reduction, node.src.shape[-1]
    kind, total = glsl_type(own.accumulator), list[Tensor]()
    for start in range(0, length, _TERMS_PER_STEP):
        stop = min(start + _TERMS_PER_STEP, length)
        terms = [*total, *(node.src[..., at] for at in range(start, stop))]
        inputs = [Input(name, x, kind) for name, x in zip("abcde", terms, strict=False)]
        expression = functools.reduce(_COMBINED[own.operation].format, (x.name for x in inputs))
        if stop == length and own.count:
            inputs.append(Input("n", np.array(length, FLOAT32), "float"))
            expression = f"({expression}) / n"
        total = [node.dst if stop == length else allocate(node.dst.shape, own.accumulator)]
        body = Epilogue().body("elementwise.cs", total[0], {"EXPRESSION": expression})
        yield Map(body, inputs, total[0]).in_memory_order()


def _inner_sizes(*kernels: FusedKernel) -> Iterator[int]:
    """The elements in one step of each of their axes, the last axis first."""
    for kernel in kernels:
        yield from itertools.accumulate(reversed((kernel.shape or ())[1:]), operator.mul, initial=1)


def unrolled(kernel: FusedKernel, length: int, inner: int) -> FusedKernel | None:
    """The kernel without an axis of `length` steps, which are `inner` elements apart."""
    if kernel.size % (length * inner) or inner % (kernel.row or 1):
        return None
    shape = common_shape((view.layout for view in kernel.views), inner, length * inner)
    sizes = [*itertools.accumulate(reversed(shape or ()), operator.mul, initial=1)]
    if not shape or sizes[(after := sizes.index(inner)) + 1] != length * inner:
        return None
    keys = ((..., at, *[slice(None)] * after) for at in range(length))
    return kernel.remapped(
        [functools.partial(indexed, shape, key) for key in keys], kernel.size // length
    )


def unrolled_to_meet(kernel: FusedKernel, other: FusedKernel) -> FusedKernel | None:
    """The kernel in the size of a smaller one, and such that they have a view in common."""
    if is_traced(kernel.size) or is_traced(other.size):  # a symbolic length may grow
        return None
    length, rest = divmod(kernel.size, other.size)
    if rest or not 1 < length <= SHORT_AXIS:
        return None
    candidates = (unrolled(kernel, length, inner) for inner in _inner_sizes(kernel, other))
    theirs = {*other.reads, *other.writes}
    return next((own for own in candidates if own and theirs & {*own.reads, *own.writes}), None)


def without_short_axis(device: Device, kernel: FusedKernel) -> FusedKernel:
    """Unrolled along a short axis, if that makes its stores vectors, or saves much work."""
    shape = kernel.shape or ()
    for length, inner in zip(shape[::-1], _inner_sizes(kernel), strict=False):
        if type(length) is not int or length > SHORT_AXIS or len(shape) < 2:
            continue
        own = unrolled(kernel, length, inner)
        if not own or not own.fits(device, may_cut=False) or not in_parts(device, own):
            continue
        shares_work = 4 * own.work <= 3 * length * kernel.work
        if (_stores_vectors(own), shares_work) > (_stores_vectors(kernel), False):
            return own.at(*kernel.positions)
    return kernel


def _stores_vectors(kernel: FusedKernel) -> bool:
    return all(access.kind != "LANES" for access in accesses(kernel, True)[1])

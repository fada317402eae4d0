"""Sums, products, extremes and their positions, over any axes."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from ...errors import ArgumentError, require_within
from ...runtime.family import family_of
from ...runtime.plan import planned
from ...runtime.recording import recording
from ...tensor import views
from ...tensor.access import layout_of, with_layout
from ...tensor.dtypes import BOOL, FLOAT32, INT32, INT64, UINT32, UINT64, DType, resolve_dtype
from ...tensor.layout import Shape, as_integers
from ...tensor.tensor import Tensor
from ..axes import has_vectors
from ..elementwise.arithmetic import apply
from ..elementwise.convert import doubles_as
from ..elementwise.formula import as_dtype, constant, formula
from ..elementwise.result import Value, convert_into, result_shape
from ..layout.copying import copy_into, fill
from ..operands import Operand, as_tensor, output, require_plain
from .passes import Reduction, extras_beside, reduce_into

_Axes = int | tuple[int, ...] | None


def sum(
    x: Operand,
    axis: _Axes = None,
    *,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """The sum. Integers give int64, or uint64 if unsigned, and floats are summed in float32.

    With `dtype`, the elements are converted to it, and so is the result. An `out` of 32-bit
    integers counts as that `dtype`.

    >>> gb.sum([[1, 5], [3, 2]], axis=0).numpy().tolist()
    [4, 7]
    """
    return _reduce(x, "sum", axis, keepdims, out, dtype)


def prod(
    x: Operand,
    axis: _Axes = None,
    *,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """The product, with the dtypes of `sum`.

    >>> gb.prod([[1, 5], [3, 2]], axis=1).numpy().tolist()
    [5, 6]
    """
    return _reduce(x, "prod", axis, keepdims, out, dtype)


def max(
    x: Operand, axis: _Axes = None, *, keepdims: bool = False, out: Tensor | None = None
) -> Tensor:
    """The largest element, or NaN if there is one.

    >>> gb.max([[1, 5], [3, 2]], axis=1).numpy().tolist()
    [5, 3]
    """
    return _reduce(x, "max", axis, keepdims, out)


def min(
    x: Operand, axis: _Axes = None, *, keepdims: bool = False, out: Tensor | None = None
) -> Tensor:
    """The smallest element, or NaN if there is one.

    >>> gb.min([[1, 5], [3, 2]], axis=0, keepdims=True).numpy().tolist()
    [[1, 2]]
    """
    return _reduce(x, "min", axis, keepdims, out)


def mean(
    x: Operand,
    axis: _Axes = None,
    *,
    keepdims: bool = False,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The mean, summed in single precision. Integers give float32, unless `dtype` says otherwise.

    >>> gb.mean([[1, 5], [3, 2]], axis=0).numpy().tolist()
    [2.0, 3.5]
    """
    return _reduce(x, "mean", axis, keepdims, out, dtype)


def argmax(
    x: Operand, axis: int | None = None, *, keepdims: bool = False, out: Tensor | None = None
) -> Tensor:
    """The int32 position of the first largest element or NaN; in row order if `axis` is None.

    >>> gb.argmax([[1, 5], [3, 2]], axis=1).numpy().tolist()
    [1, 0]
    """
    return _reduce(x, "argmax", axis, keepdims, out)


def argmin(
    x: Operand, axis: int | None = None, *, keepdims: bool = False, out: Tensor | None = None
) -> Tensor:
    """The int32 position of the first smallest element or NaN; in row order if `axis` is None.

    >>> gb.argmin([[1, 5], [3, 2]], axis=0).numpy().tolist()
    [0, 1]
    """
    return _reduce(x, "argmin", axis, keepdims, out)


def _reduce(
    x: Operand,
    name: str,
    axis: _Axes,
    keepdims: bool,
    out: Tensor | None,
    dtype: DTypeLike | None = None,
) -> Tensor:
    axes = None if axis is None else as_integers("axis", axis)
    stored = None if dtype is None else resolve_dtype(dtype)
    x = x if stored is None else doubles_as(x, stored)
    return _reduce_over(x, name=name, axes=axes, keepdims=bool(keepdims), dtype=stored, out=out)


@planned
def _reduce_over(
    x: Operand,
    *,
    name: str,
    axes: Shape | None,
    keepdims: bool,
    dtype: DType | None,
    out: Tensor | None = None,
) -> Tensor:
    x = as_tensor(x)
    require_plain(name, x)
    if dtype is None and out is not None and name in ("sum", "prod") and x.dtype.kind in "biu":
        dtype = out.dtype if out.dtype.kind in "iu" and out.itemsize >= 4 else None
    if name == "mean" and dtype is not None and dtype.kind in "iu":  # exactly, from a 64-bit sum
        total = sum(as_dtype(x, dtype), axes, keepdims=keepdims)
        terms = math.prod(x.shape[a] for a in views.resolve_axes(axes, x.ndim))
        return apply(total, terms, name="quotient", cast=True, out=output(out, total.shape, dtype))
    if dtype is not None:
        x = as_terms(x, dtype)
    if name.startswith("arg") and axes is not None and len(axes) != 1:
        raise ArgumentError(f"axis is {axes}, but {name} takes one axis or None")
    reduced = sorted(views.resolve_axes(axes, x.ndim))
    kept = [a for a in range(x.ndim) if a not in reduced]
    shape = tuple(1 if a in reduced else n for a, n in enumerate(x.shape) if keepdims or a in kept)
    count = math.prod(x.shape[a] for a in reduced)
    reduction, dtype = _choose(name, x.dtype, dtype)
    if name == "sum" and _sums_in_32_bits(x.dtype, reduction.accumulator, count):
        reduction = replace(reduction, accumulator=INT32)
    if reduction.positions:
        require_within(f"the number of elements for {name}", count, 2**31, "of an int32 position")
    if not count and name not in ("sum", "prod", "mean"):
        raise ArgumentError(f"{name} of no elements has no value; the shape is {x.shape}")
    is_new = out is None
    out = output(out, shape, dtype)
    is_plain = name != "mean" and not reduction.has_pairs
    is_direct = is_new and is_plain and dtype == reduction.accumulator
    if is_new and not is_direct and _may_finish(reduction, out, _has_quads(x, reduced)):
        is_direct = True
        reduction = replace(reduction, finishes=True, count=count * (name == "mean"))
    if not x.size:
        fill({"sum": 0, "prod": 1, "mean": math.nan}.get(name, 0), out)
        return out

    source = x.transpose([*kept, *reduced])
    results = out.reshape(-1) if is_direct else reduction.new(out.size)
    # Axes of length 1 go, which leaves room under the rank limit for an axis of partial results.
    outer = [x.shape[a] for a in kept if x.shape[a] > 1]
    # Positions count along one axis.
    lengths = [count] if reduction.positions else [x.shape[a] for a in reduced]
    inner = [length for length in lengths if length > 1]
    reduce_into(source.reshape([*outer, *inner]), results.reshape(outer), reduction)
    if is_direct:
        return out
    results = results.reshape(shape)
    if reduction.positions:
        copy_into(extras_beside(results), out)
    elif reduction.is_scaled:
        convert_into(formula("gb_ldexp(a, b)", results, extras_beside(results)), out)
    elif name == "mean":
        quotient = "Complex(a.re / b, a.im / b)" if results.dtype.kind == "c" else "a / b"
        formula(quotient, results, float(count), out=out)
    else:
        convert_into(results, out)
    return out


def _has_quads(x: Tensor, reduced: list[int]) -> bool:
    """Whether the axes after the last reduced one are whole, aligned groups of four."""
    first = reduced[-1] + 1 if reduced else 0
    if first == x.ndim:
        return False
    layout = views.reshape(layout_of(x), (*x.shape[:first], math.prod(x.shape[first:])))
    return layout is not None and has_vectors(with_layout(x, layout))


def _may_finish(reduction: Reduction, out: Tensor, has_quads: bool) -> bool:
    """Whether the last pass should store the result itself, which saves a dispatch.

    It stores narrow elements by atomics, unless an invocation has four neighbours. In a graph, the
    fuser does better with a separate node, unless that would only widen a sum.
    """
    if reduction.accumulator.kind == "c" and not reduction.positions:
        return False
    if reduction.operation == "SUM" and out.dtype in (INT64, UINT64):
        return reduction.accumulator == INT32
    is_few = out.dtype.itemsize >= 4 or out.size <= family_of(out.device).invocations_to_fill
    rounds = reduction.accumulator.kind == "f" and out.dtype.kind != "f" and not reduction.positions
    return (is_few or has_quads) and not rounds and not recording().graph


def accumulator(dtype: DType) -> DType:
    """The dtype of 32 bits or more in which shaders combine elements of this one."""
    if dtype.itemsize == 8:
        return dtype
    return FLOAT32 if dtype.kind == "f" else UINT32 if dtype.kind == "u" else INT32


def total_dtype(dtype: DType) -> DType:
    """NumPy's dtype for a sum or a product."""
    return dtype if dtype.kind in "fc" else UINT64 if dtype.kind == "u" else INT64


def as_terms(x: Tensor, dtype: DType) -> Tensor:
    """`x`, converted unless its total in `dtype` comes out the same without that."""
    converts_as_read = dtype == FLOAT32 and x.dtype.kind != "c"
    wraps_alike = x.dtype.kind in "iu" and dtype.kind in "iu" and dtype.itemsize >= 4
    return x if converts_as_read or wraps_alike or np.can_cast(x.dtype, dtype) else x.astype(dtype)


def _sums_in_32_bits(given: DType, dtype: DType, count: int) -> bool:
    """Whether so many terms cannot pass 31 bits. Each byte of a bool counts as 0 or 1."""
    if dtype not in (INT64, UINT64):
        return False
    return count << (0 if given == BOOL else 8 * given.itemsize) < 2**31


def _choose(name: str, given: DType, dtype: DType | None) -> tuple[Reduction, DType]:
    """How to reduce, and the result's dtype."""
    if name == "mean":
        dtype = (given if given.kind in "fc" else FLOAT32) if dtype is None else dtype
        return Reduction("SUM", dtype if dtype.kind == "c" else FLOAT32), dtype
    if name in ("sum", "prod"):
        dtype = total_dtype(given) if dtype is None else dtype
        return Reduction("PRODUCT" if name == "prod" else "SUM", accumulator(dtype)), dtype
    operation, is_position = "MAXIMUM" if name.endswith("max") else "MINIMUM", name[:3] == "arg"
    dtype = given if dtype is None else dtype
    compared = INT32 if is_position and dtype.kind == "f" else accumulator(dtype)
    return Reduction(operation, compared, is_position), INT32 if is_position else dtype


def any_true(expression: str, first: Tensor, *others: Value) -> Tensor:
    """An int32 flag: whether the expression holds anywhere."""
    if math.prod(result_shape([first, *others], None)) == 1:
        return formula(f"int({expression})", first, *others, dtype=INT32).reshape(())
    found = formula(expression, first, *others, dtype=BOOL)
    return _reduce(found, "max", None, False, None, INT32) if found.size else constant(0)

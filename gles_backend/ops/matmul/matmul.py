"""Matrix products."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ...errors import ArgumentError
from ...runtime.plan import planned
from ...runtime.recording import allocate, recording
from ...tensor import views
from ...tensor.access import layout_of, unpadded, with_layout
from ...tensor.dtypes import COMPLEX64, FLOAT32, stored_dtype
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..activation import Activation, resolve_activation
from ..axes import broadcast
from ..elementwise.formula import formula
from ..layout.copying import copy
from ..operands import Operand, may_overlap, operand, output, require_plain
from .codes import factor, into, product_dtype
from .dispatch import compute
from .integer import integer_product
from .product import BATCH_RANK, Product, addend
from .variants import FEW_ROWS

# The length of an axis, and its stride in each operand.
_Axis = tuple[int, dict[str, int]]


def matmul(a: Operand, b: Operand, *, out: Tensor | None = None) -> Tensor:
    """The matrix product, `a @ b`, by NumPy's rules.

    Axes before the last two count matrices, and broadcast. An operand with one axis is a vector.
    Any views will do, transposed ones too. Floats are summed in float32. Integers
    are exact, and wrap in their common dtype.

    >>> gb.matmul([[1.0, 2.0], [3.0, 4.0]], [10.0, 1.0]).numpy()
    array([12., 34.], dtype=float32)
    """
    require_plain("matmul", a, b)
    return fused_matmul(a, b, None, None, out=out)


def linear(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    *,
    activation: Activation | str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`activation(input @ weight.T + bias)`, for a `weight` of (out_features, in_features).

    `input` and `weight` may be quantized. The result is in floats, unless `out` is quantized.

    >>> gb.nn.linear([1.0, 2.0], [[1.0, 1.0], [1.0, -1.0]], [0.5, 0.5], activation="relu").numpy()
    array([3.5, 0. ], dtype=float32)
    """
    return _linear(input, weight, bias, activation=activation, out=out)


@planned
def _linear(
    x: Operand,
    weight: Operand,
    bias: Operand | None,
    *,
    activation: Activation | str | None,
    out: Tensor | None = None,
) -> Tensor:
    x, weight = factor("linear", "input", x), factor("linear", "weight", weight)
    if weight.ndim not in (1, 2) or x.shape[-1:] != weight.shape[-1:]:
        raise ArgumentError(
            f"input has shape {x.shape} and weight has shape {weight.shape}; "
            "linear takes (..., in_features) and (out_features, in_features)"
        )
    bias = addend("linear", "bias", bias, (*x.shape[:-1], *weight.shape[:-1]))
    return into(out, partial(fused_matmul, x, weight.T, bias, None, activation=activation))


@planned
def fused_matmul(
    a: Operand,
    b: Operand,
    bias: Operand | None,
    residual: Operand | None,
    *,
    activation: Activation | str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`activation(a @ b + bias + residual)`, rounded once, to the common dtype of `a` and `b`.

    `bias` and `residual` may be None, and broadcast to the result. Any strides will do.
    """
    a, b = operand("matmul", "a", a), operand("matmul", "b", b)
    batch, shape = _shapes(a.shape, b.shape)
    dtype = stored_dtype(product_dtype(a, b))
    if dtype.kind == "f":
        a, b = (x if x.dtype.kind == "f" or x.quant else x.astype(dtype) for x in (a, b))
    elif bias is not None or residual is not None or activation is not None:
        raise ArgumentError(f"a product of {dtype} takes no bias and no activation; use astype")
    addends = {"bias": bias, "residual": residual}
    results = {
        name: tensor
        for name, value in addends.items()
        if (tensor := addend("matmul", name, value, shape)) is not None
    }
    function = resolve_activation(activation)
    a, b = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    if dtype.kind == "c":
        result = _complex_product(a, b).reshape(shape)
        return result if out is None else copy(result, out=out)
    out = output(out, shape, dtype)
    if not out.size:
        return out
    operands = {
        name: broadcast(tensor, (*batch, *tensor.shape[-2:]))
        for name, tensor in {"a": a, "b": b}.items()
    }
    if dtype.kind != "f":
        return integer_product(operands["a"], operands["b"], out)
    for name, tensor in {**results, "dst": unpadded(out)}.items():
        operands[name] = tensor.reshape(*batch, a.shape[-2], b.shape[-1])
    products = list(_products(operands, function))
    if len(products) > 1 and any(may_overlap(tensor, out) for tensor in (a, b, *results.values())):
        temporary = fused_matmul(a, b, *map(operands.get, addends), activation=function)
        return copy(temporary.reshape(shape), out=out)
    for product in products:
        compute(replace(product, allows_half=recording().allows_half))
    return out


def _complex_product(a: Tensor, b: Tensor) -> Tensor:
    """Compute a complex product as one real product, on interleaved real and imaginary parts.

    Each row of `b` is followed by i times that row, so that the real part of an element of `a`
    multiplies the first, and its imaginary part the second.
    """
    require_plain("a complex product", a, b)
    steps = 2 if a.dtype.kind == "c" else 1
    rows = allocate((*b.shape[:-2], steps * b.shape[-2], b.shape[-1]), COMPLEX64)
    rows[..., ::steps, :] = b
    if steps == 2:
        formula("gb_times_i(a)", rows[..., ::2, :], out=rows[..., 1::2, :])
        a = (a if a.strides[-1] == a.itemsize else a.copy()).view(FLOAT32)
    return fused_matmul(a, rows.view(FLOAT32), None, None).view(COMPLEX64)


def _shapes(a: Shape, b: Shape) -> tuple[Shape, Shape]:
    """The batch axes and the whole shape of the result."""
    try:
        if not a or not b:
            raise ArgumentError("each needs at least one axis; use * for a scalar")
        if a[-1] != b[-2:][0]:
            raise ArgumentError(f"the inner lengths {a[-1]} and {b[-2:][0]} differ")
        batch = views.broadcast_shapes(a[:-2], b[:-2])
    except ArgumentError as error:
        raise ArgumentError(f"matmul cannot multiply the shapes {a} and {b}: {error}") from None
    return batch, (*batch, *a[-2:-1], *b[1:][-1:])


def _products(operands: dict[str, Tensor], activation: Activation | None) -> Iterator[Product]:
    """Describe a batched matmul as one `Product`, or several if over three batch axes remain.

    A batch axis along which `b` is broadcast is folded into the rows, and one along which `a` is
    broadcast becomes the image axis, since one large product fills its tiles better than many small
    ones.
    """

    def axis(index: int, *without: str) -> _Axis:
        strides = {name: 0 if name in without else t.strides[index] for name, t in operands.items()}
        return operands["dst"].shape[index], strides

    batch = [axis(index) for index in range(operands["dst"].ndim - 2)]
    *others, rows = _merged([*(other for other in batch if not other[1]["b"]), axis(-2, "b")])
    if rows[0] <= FEW_ROWS:
        *others, rows = sorted([*others, rows], key=lambda other: other[0])
    batch = _merged([other for other in batch if other[1]["b"] and other[0] > 1]) + others
    shared = [other for other in batch if not other[1]["a"]]
    unit: _Axis = (1, dict.fromkeys(operands, 0))
    images = max(shared, key=lambda other: other[0], default=unit)
    batch = sorted((other for other in batch if other is not images), key=lambda other: other[0])
    looped, batch = batch[:-BATCH_RANK], [*[unit] * BATCH_RANK, *batch][-BATCH_RANK:]
    inner = (
        operands["a"].shape[-1],
        {"a": operands["a"].strides[-1], "b": operands["b"].strides[-2]},
    )
    kept = {"a": (rows, inner, unit, unit), "b": (inner, images, unit, axis(-1))}
    for index in itertools.product(*(range(length) for length, _ in looped)):
        tensors = {}
        for name, tensor in operands.items():
            axes = (*batch, *kept.get(name, (rows, images, unit, axis(-1))))
            moved = sum(i * strides[name] for i, (_, strides) in zip(index, looped, strict=True))
            layout = layout_of(tensor).view(
                [length for length, _ in axes],
                [strides[name] for _, strides in axes],
                layout_of(tensor).offset + moved,
            )
            tensors[name] = with_layout(tensor, layout)
        yield Product(
            tensors.pop("a"),
            tensors.pop("b"),
            tensors.pop("dst"),
            tensors.get("bias"),
            tensors.get("residual"),
            activation,
        )


def _merged(axes: list[_Axis]) -> list[_Axis]:
    """Merge adjacent axes where every operand's strides allow it. The last axis stays last."""
    merged = axes[-1:]
    for length, strides in reversed(axes[:-1]):
        inner, steps = merged[0]
        if length == 1:
            continue
        if inner == 1:
            merged[0] = length, strides
        elif all(strides[name] == inner * step for name, step in steps.items()):
            merged[0] = length * inner, steps
        else:
            merged.insert(0, (length, strides))
    return merged

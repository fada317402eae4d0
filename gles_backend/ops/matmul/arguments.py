"""The host side of shaders/ops/matmul/product.h: its defines and uniforms."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from ...glsl.shader import built_in
from ...runtime.launch import launch
from ...runtime.recording import is_constant
from ...tensor.access import as_strided, layout_of, storage_of, with_layout
from ...tensor.binding import binding_range
from ...tensor.dtypes import dtype_macro
from ...tensor.layout import round_up
from ...tensor.tensor import Tensor
from ..activation import activation_defines, activation_uniforms
from ..axes import divisor, has_vectors
from ..operands import BUFFER_ELEMENTS
from .codes import find_reader, is_packed
from .layers import shares_shaders
from .product import BATCH_RANK, Product

# A phone's GPU reads or writes one element of memory in the time of this many multiply-adds.
ACCESS_COST = 8


@dataclass(frozen=True)
class OperandAccess:
    """How a shader loads or stores an operand: X_WIDTH and X_ALONG_K in product.h."""

    tensor: Tensor
    width: int = 1
    is_along_k: bool = False


@dataclass(frozen=True)
class Grid:
    """The size of a launch: `invocations` for each of the `parts` of k, in groups of `group`.

    `work` is the cost of one invocation in multiply-adds.
    """

    invocations: int
    group: int
    work: int
    parts: int = 1


def run_shader(
    name: str,
    product: Product,
    operands: dict[str, OperandAccess],
    grid: Grid,
    defines: dict[str, object],
    uniforms: dict[str, Any],
) -> None:
    """Launch a shader that includes product.h. `uniforms` override those derived from `product`."""
    *batch, _, _, height, width = product.dst.shape
    defines = {**defines, **activation_defines(product.activation)}
    defines["LOOSE_UNIFORMS"] = product.family.packs_operands
    arguments: dict[str, Any] = {
        "per_batch": [divisor(batch[1] * batch[2]), divisor(batch[2])],
        "per_image": divisor(height * width),
        "per_line": divisor(width),
        "per_channel": divisor(math.prod(product.window)),
        "per_window_line": divisor(product.window[1]),
        "window_height": product.window[0],
        "stride": product.stride[::-1],
        "dilation": product.dilation[::-1],
        "padding": product.padding[::-1],
        "image_size": product.b.shape[:-3:-1],
        "dst_size": (width, height),
        "rows": product.rows,
        "columns": product.columns,
        "inner": product.inner,
        **activation_uniforms(product.activation),
    }
    if "residual" in operands and (product.has_short_residual or shares_shaders(product)):
        defines["SHORT_RESIDUAL"] = True
        arguments["residual_rows"] = operands["residual"].tensor.shape[BATCH_RANK]
    for operand, access in operands.items():
        tensor, prefix = access.tensor, operand.upper()
        itemsize = tensor.dtype.itemsize
        defines[f"{prefix}_DTYPE"] = dtype_macro(tensor.dtype)
        defines[f"{prefix}_ELEMENT"] = BUFFER_ELEMENTS[max(access.width * itemsize, 4)][0]
        defines[f"{prefix}_WIDTH"] = access.width
        defines[f"{prefix}_ALONG_K"] = access.is_along_k
        strides = [stride_of(tensor, axis) for axis in range(tensor.ndim)]
        first = offset_in_binding(tensor) // itemsize
        arguments[operand] = tensor
        if operand in ("a", "b") and (found := find_reader(tensor)):
            reader, arguments[operand] = found
            defines[f"{prefix}_BITS"], defines[f"{prefix}_PARTS"] = reader.bits, reader.parts
            defines[f"{prefix}_ELEMENT"], arguments[f"{operand}_codes"] = "uint", reader.fields
            first = layout_of(tensor).offset // itemsize if is_packed(tensor) else first
        arguments[f"{operand}_view"] = {
            "batch": (*strides[:BATCH_RANK], first),
            "row": strides[BATCH_RANK],
            "pixel": strides[:BATCH_RANK:-1],
        }
    for slot, operand in enumerate(product.addends, len(operands) - len(product.addends)):
        defines[f"{operand.upper()}_SLOT"] = slot
    shader = built_in(name, (grid.group, 1, 1), **defines)
    launch(shader, (grid.invocations, grid.parts, 1), grid.work, **{**arguments, **uniforms})


def offset_in_binding(tensor: Tensor, within: Tensor | None = None) -> int:
    """The byte offset of a tensor in its own bound range, or in that of `within`."""
    bound = binding_range(layout_of(tensor if within is None else within))
    return layout_of(tensor).offset - bound.start


def stride_of(tensor: Tensor, axis: int) -> int:
    return tensor.strides[axis] // tensor.dtype.itemsize if tensor.shape[axis] > 1 else 0


def in_vectors(tensor: Tensor, axis: int, width: int) -> Tensor | None:
    """A view in which `axis` is contiguous in whole, aligned vectors, or None.

    For a constant, the last vector may reach into the storage's padding. The shader discards the
    results that come from there.
    """
    if is_constant(tensor):
        shape = list(tensor.shape)
        shape[axis] = round_up(shape[axis], width)
        padded = as_strided(tensor, shape, tensor.strides)
        tensor = padded if layout_of(padded).span.stop <= storage_of(tensor).nbytes else tensor
    return tensor if has_vectors(tensor, axis, width) else None


def has_quads(tensor: Tensor) -> bool:
    """Whether the columns, which are the last three axes, can be accessed as aligned vec4s."""
    layout = layout_of(tensor)
    shape, strides = zip(*layout.view(layout.shape[-3:], layout.strides[-3:]).axes, strict=True)
    merged = layout.view((*layout.shape[:-3], *shape), (*layout.strides[:-3], *strides))
    return has_vectors(with_layout(tensor, merged), -1, 4)


def result_accesses(product: Product, is_dense: bool = True) -> dict[str, OperandAccess]:
    """The accesses for `dst` and the addends. With `is_dense`, a quad's columns are adjacent."""
    accesses = {}
    for name, tensor in {"dst": product.dst, **product.addends}.items():
        if name != "dst" and not any(stride_of(tensor, axis) for axis in (-3, -2, -1)):
            accesses[name] = OperandAccess(tensor, 0)
        else:
            accesses[name] = OperandAccess(tensor, 4 if is_dense and has_quads(tensor) else 1)
    return accesses


def along_k(tensor: Tensor, axis: int, depth: int) -> OperandAccess:
    """The widest access along the inner axis, for an invocation that takes `depth` values of k."""
    widths = (width for width in (4, 2) if depth % width == 0 and has_vectors(tensor, axis, width))
    return OperandAccess(tensor, next(widths, 1), True)


def right_access(product: Product, depth: int) -> OperandAccess:
    if product.runs_along_k:
        return along_k(product.b, BATCH_RANK, depth)
    return OperandAccess(product.b, 4 if not product.has_window and has_quads(product.b) else 1)

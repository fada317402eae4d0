"""The host's half of shaders/ops/elementwise/loop.h, which every elementwise shader is built on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import NDArray

from ...errors import require_within
from ...glsl.shader import built_in
from ...runtime.family import family_of
from ...runtime.launch import launch
from ...runtime.recording import allocate, deferrable
from ...runtime.split import pieces
from ...symbolic.tape import Traced
from ...tensor import views
from ...tensor.access import labelled, layout_of, storage_of
from ...tensor.binding import BufferBinding
from ...tensor.dtypes import FLOAT32, INT8, DType, dtype_macro
from ...tensor.layout import VECTOR_BYTES
from ...tensor.quant import Quant
from ...tensor.tensor import Tensor
from ..axes import (
    binding_room,
    broadcast,
    describe_axes,
    divisor,
    group_size,
    have_few_axes,
    in_memory_order,
    merged,
    most_buffers,
)
from ..operands import BUFFER_ELEMENTS, is_in_place, may_overlap
from ..wide import header_for
from .access import LaneMapping, choose_mapping
from .iterations import LOOP_BUDGET, passes_loop_cap


@dataclass(frozen=True)
class Input:
    """A tensor, or a scalar held in a NumPy array, that the shader sees as the GLSL `type`.

    With a `number`, which is its encoded words in each run, the scalar only gives the dtype.
    """

    name: str
    value: Tensor | NDArray[Any]
    type: str
    number: Traced | None = None


@dataclass(frozen=True)
class Body:
    """A shader that includes loop.h, with its own defines and uniforms.

    `work` is what one result costs, in multiply-adds or their like, and `iterations` the most that
    its loops take.
    """

    shader: str
    defines: Mapping[str, object] = field(default_factory=dict)
    uniforms: Mapping[str, object] = field(default_factory=dict)
    work: int = 8
    dtypes: tuple[DType, ...] = ()  # of the tensors among its uniforms
    row: int = 0  # if not 0, lanes share work where they lie within one row of this length
    iterations: int = 0


_WORK_PER_LOAD = 2
COPY = Body("copy.cs")


def map_elements(body: Body, inputs: Sequence[Input], out: Tensor) -> None:
    """Compute `out` from inputs that broadcast to its shape and may overlap it."""
    tensors = {i.name: _readable(i.value, out) for i in inputs if isinstance(i.value, Tensor)}
    if out.size:
        map_views(body, [replace(i, value=tensors.get(i.name, i.value)) for i in inputs], out)


@deferrable
def map_views(body: Body, inputs: Sequence[Input], out: Tensor) -> None:
    """The inputs have the shape of `out`, and overlap it only if they lie exactly where it does."""
    tensors = {i.name: i.value for i in inputs if isinstance(i.value, Tensor)}
    limits = out.device.limits
    # Inputs beyond the bindings are stacked into one buffer, which has to fit a binding too.
    buffers = most_buffers(limits)
    stacked = list(tensors)[buffers - 2 :] if len(tensors) >= buffers else []
    each = 4 * _words(tensors[name] for name in stacked) * len(stacked)
    most = binding_room(limits) // each - VECTOR_BYTES if stacked else out.size
    for piece, *sources in pieces(in_memory_order([out, *tensors.values()]), out.ndim, most):
        cut = dict(zip(tensors, sources, strict=True))
        stack = _stack(cut, stacked) if stacked else None
        launch_loop(
            body, [replace(i, value=cut.get(i.name, i.value)) for i in inputs], piece, stack
        )


def _readable(tensor: Tensor, out: Tensor) -> Tensor:
    """`tensor` in the shape of `out`; a copy if writing `out` could change it too early."""
    view = broadcast(tensor, out.shape)
    if may_overlap(tensor, out) and not is_in_place(view, out):
        copy = allocate(tensor.shape, tensor.dtype, tensor.quant)
        map_elements(COPY, [Input("src", tensor, "Bits")], copy)
        return _readable(copy, out)
    return view


def _words(tensors: Iterable[Tensor]) -> int:
    """The words that an element of any of them fits in."""
    return 2 if any(tensor.dtype.itemsize == 8 for tensor in tensors) else 1


def _stack(tensors: dict[str, Tensor], names: Sequence[str]) -> Tensor:
    """Replace the named tensors by copies in one new storage, and return that."""
    size, words = tensors[names[0]].size, _words(tensors[name] for name in names)
    stack = allocate((len(names), words * (size + -size % VECTOR_BYTES)), FLOAT32)
    for row, name in zip(stack, names, strict=True):
        source = tensors[name]
        copy = row.view(source.dtype)[:size].reshape(source.shape)
        tensors[name] = labelled(copy, source.quant)
        launch_loop(COPY, [Input("src", source, "Bits")], tensors[name])
    return stack


def launch_loop(
    body: Body, inputs: Sequence[Input], out: Tensor, stack: Tensor | None = None
) -> None:
    """One dispatch over views that have as many elements as `out`, and each fit a binding."""
    out = merged(out)
    layouts = [layout_of(i.value) for i in inputs if isinstance(i.value, Tensor)]
    family = family_of(out.device)
    layouts = [*map(views.merged, layouts)]
    mapping = choose_mapping(family, body.work, layout_of(out), layouts)
    if passes_loop_cap(out.device, body.iterations * mapping.lanes):
        what = "the number of loop iterations for the expression's remainders and divisions"
        require_within(what, body.iterations, LOOP_BUDGET, "on this driver")
        mapping = LaneMapping(1)
    lanes, out_access = mapping.lanes, mapping.output_access(layout_of(out))

    arguments = {**body.uniforms, "count": out.size, "head": mapping.head, **_describe("dst", out)}
    if mapping.width:
        arguments["line"] = divisor(mapping.vectors_in_line, mapping.width)
        arguments["band_shift"] = mapping.band.bit_length() - 1
    buffers: dict[str, tuple[str, int]] = {}
    entries, described = [], [out]
    for item in inputs:
        name, value = item.name, item.value
        shared = f"{name}, {item.type}, READ_{item.type}, {dtype_macro(value.dtype)}"
        if not isinstance(value, Tensor):
            arguments[f"{name}_bits"] = item.number or value.tobytes()
            entries.append(f"S({shared}, {name}_bits)")
            continue
        described.append(value := merged(value))
        access, buffer, within = mapping.access(layout_of(value)), name, None
        if stack is not None and storage_of(value) is storage_of(stack):
            access, buffer, within = "GATHER", "stack", stack
            arguments["stack"] = stack
        _, shift = buffers[buffer] = _element(value if within is None else within, access, lanes)
        arguments.update(_describe(name, value, within))
        entries.append(f"T({shared}, {access}, {name}_attrs, {name}_view, {buffer}_ptr, {shift})")

    dtypes = (out.dtype, *body.dtypes, *(item.value.dtype for item in inputs))
    header = header_for(dtypes, (item.type for item in inputs))
    vectors = 1 if mapping.width or header or body.iterations else _vectors(body, out)
    element, shift = _element(out, out_access, lanes)
    declared = (
        f"X({slot}, {name}Buffer, {kind}, {name}_ptr, {name}_shift, {log2})"
        for slot, (name, (kind, log2)) in enumerate(buffers.items(), 1)
    )
    shader = built_in(
        body.shader,
        (group_size(out, 512 // vectors), 1, 1),
        **body.defines,
        LANES=lanes,
        VECTORS=vectors,
        IN_ROW=mapping.stays_within(body.row),
        FEW_AXES=have_few_axes(*described),
        DST_DTYPE=dtype_macro(out.dtype),
        DST_ACCESS=out_access,
        DST_ELEMENT=element,
        DST_SHIFT=shift,
    ).with_macros({"BUFFERS(X)": " ".join(declared), "INPUTS(T, S)": " ".join(entries)})
    work = lanes * vectors * (body.work + _WORK_PER_LOAD * len(layouts))
    invocations = -(-mapping.invocations(out.size) // vectors)
    launch(shader.with_headers(header), (invocations, 1, 1), work, **arguments)


def _vectors(body: Body, out: Tensor) -> int:
    """The vectors for each invocation. Long arithmetic needs more loads in flight to hide them."""
    is_slow = out.quant or (out.dtype == INT8 and body.defines.get("SATURATE"))
    return 2 if is_slow and out.size >= 1 << 20 and family_of(out.device).has_spare_registers else 1


def _describe(name: str, tensor: Tensor, within: Tensor | None = None) -> dict[str, Any]:
    quant = tensor.quant or Quant(1.0)
    view = {"axes": describe_axes(tensor), "scale": quant.scale, "zero_point": quant.zero_point}
    return {name: BufferBinding(tensor, within=within), f"{name}_view": view}


def _element(tensor: Tensor, access: str, lanes: int) -> tuple[str, int]:
    is_vector = access in ("DENSE", "ROWS", "RAGGED")
    return BUFFER_ELEMENTS[max((lanes if is_vector else 1) * tensor.dtype.itemsize, 4)]

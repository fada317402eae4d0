"""How the elements of an argument become those of a GLSL variable, by the driver's reflection.

Everything that a dtype or a shape means to a buffer is decided here. docs/kernels.md has
the same rules as a table.
"""

from __future__ import annotations

import math
from typing import Any, TypeVar

from numpy.typing import NDArray

from ..errors import ArgumentError, warn
from ..gl.programs.reflection import ActiveVariable
from ..runtime import uniforms
from ..tensor.access import layout_of
from ..tensor.dtypes import FLOAT32, DType, narrow_dtype
from ..tensor.layout import NO_PADDING, Layout, Shape, dense_strides, intern, round_up
from ..tensor.tensor import Tensor

Values = TypeVar("Values", Tensor, NDArray[Any])

# In a struct, a matrix that is stored by columns gets a field of this name. Without it a square one
# would look like the (rows, columns) that arguments take, and be transposed silently.
COLUMNS = "columns"


def narrowed(leaf: ActiveVariable, dtype: DType, is_python: bool) -> DType:
    """The dtype in which host data goes to the device.

    Python's numbers and NumPy's 64-bit integers are converted by value to the variable's own type,
    since they are never packed data that a shader could unpack.
    """
    scalar = leaf.type.scalar
    if scalar == "float":
        adapts = is_python
    else:
        adapts = dtype.kind not in "fc" and (is_python or dtype.itemsize == 8)
    return uniforms.DTYPES[scalar] if adapts else narrow_dtype(dtype)


def require_dtype(name: str, declared: str, leaf: ActiveVariable, given: DType) -> None:
    scalar, dtype = leaf.type.scalar, narrow_dtype(given)
    if dtype.kind == "c":
        raise ArgumentError(f"{name} is {given}, which GLSL lacks; give its view('float32')")
    if scalar == "float":
        fits = dtype == FLOAT32 or (dtype.kind == "f" and not _is_plain_array(leaf))
        advice = "only float32; convert it, or declare the buffer as uint and unpack"
    elif scalar == "bool":
        fits, advice = dtype.kind != "f", "bools or integers"
    else:
        fits = dtype != FLOAT32
        advice = f"integers; give it the dtype {scalar}32, or float32's bits as view('uint32')"
    if not fits and leaf.is_field:
        takes = {"float": "floats", "bool": "bools or integers"}.get(scalar, "integers")
        raise ArgumentError(f"{leaf.name} is a {leaf.type.name} and takes {takes}, not {given}")
    if not fits:
        raise ArgumentError(f"{name} is {given}, but a buffer of {declared} takes {advice}")


def warn_of_split_vectors(name: str, leaf: ActiveVariable, tensor: Tensor) -> None:
    """Warn if vectors straddle rows. That is right for a shader that treats all lanes alike."""
    lengths = [length for length in tensor.shape if length != 1]
    lanes = math.prod(leaf.type.shape)
    if len(lengths) > 1 and tensor.dtype.itemsize == 4 and lengths[-1] % lanes:
        warn(
            f"{name} has the shape {tensor.shape}, but rows of {lengths[-1]} are no whole "
            f"{leaf.type.name}s, so its elements straddle the rows. Make the last axis {lanes} "
            "long or, if that is meant, pass it as reshape(-1)"
        )


def axes_of(leaf: ActiveVariable) -> tuple[Shape, Shape]:
    """The shape and strides of a leaf in its block. A length that is set at run time is 0."""
    shape, strides = uniforms.shape_of(leaf), uniforms.strides_of(leaf)
    if leaf.has_outer_array:
        return (leaf.outer_size, *shape), (leaf.outer_stride, *strides)
    return shape, strides


def stored_shape(leaf: ActiveVariable) -> Shape:
    """One value of the leaf's type as it lies in memory, in words and with its gaps."""
    shape = leaf.type.shape
    if len(shape) == 2:
        return shape[bool(leaf.is_row_major)], leaf.matrix_stride // 4
    return (leaf.array_stride // 4,) if leaf.is_array and leaf.array_stride > 4 else shape


def without_gaps(leaf: ActiveVariable, tensor: Values) -> Values:
    """If a tensor has the block's own padded layout, a view of just its values. Else the tensor."""
    shape, stored = leaf.type.shape[::-1], stored_shape(leaf)
    stored = (4,) if shape == (3,) else stored  # people pad a vec3 by hand outside arrays too
    is_stored = stored != shape and tensor.shape[-len(stored) :] == stored
    if not is_stored or tensor.dtype.itemsize < 4 or tensor.ndim < len(stored) + leaf.is_array:
        return tensor
    if len(shape) < 2:
        return tensor[..., : shape[0]] if shape else tensor[..., 0]
    return tensor[..., : shape[1]] if leaf.is_row_major else from_columns(leaf, tensor)


def from_columns(leaf: ActiveVariable, columns: Values) -> Values:
    """View matrices that are stored column by column as (rows, columns)."""
    return columns[..., : leaf.type.shape[1]].transpose(*range(columns.ndim - 2), -1, -2)


def grid_of(leaf: ActiveVariable, tensor: Tensor) -> Shape | None:
    """The axes of a tensor that count the elements of an array whose length is set at run time."""
    shape, _ = axes_of(leaf)
    if shape[:1] != (0,):
        return None
    grid = _grid(leaf, tensor)
    return (-(-layout_of(tensor).nbytes // (4 * math.prod(shape[1:]))),) if grid is None else grid


def place_of(leaf: ActiveVariable, tensor: Tensor) -> Layout:
    """The layout of a tensor's values in the block. If its dtype differs, they are converted."""
    shape, strides = axes_of(leaf)
    stored, size = uniforms.DTYPES[leaf.type.scalar], tensor.dtype.itemsize
    if (grid := _grid(leaf, tensor)) is not None:
        strides = (*dense_strides(grid, strides[0]), *strides[1:]) if shape else ()
        dtype = tensor.dtype if size == 4 else stored
        return intern(tensor.shape, strides, leaf.offset, dtype, None, NO_PADDING)
    if grid := grid_of(leaf, tensor):
        shape = (*grid, *shape[1:])
    place = intern(shape, strides, leaf.offset, stored, None, NO_PADDING)
    nbytes = round_up(layout_of(tensor).nbytes, 4)
    if place.is_contiguous and nbytes == place.nbytes and (size == 4 or _holds_packed(leaf)):
        warn_of_split_vectors(str(leaf.path[0]), leaf, tensor)
        packed = dense_strides(tensor.shape, size)
        return intern(tensor.shape, packed, leaf.offset, tensor.dtype, None, NO_PADDING)
    wanted = str(axes_of(leaf)[0]).replace("(0,", "(N,")
    raise ArgumentError(
        f"{leaf.name} takes 32-bit values of shape {wanted}, "
        f"but was given {tensor.dtype} of shape {tensor.shape}"
    )


def _grid(leaf: ActiveVariable, tensor: Tensor) -> Shape | None:
    """The tensor's axes that map to the leaf's first axis, or None if it holds packed data."""
    shape, _ = axes_of(leaf)
    is_narrow = tensor.dtype.itemsize < 4 and _holds_packed(leaf)
    if is_narrow and (_is_plain_array(leaf) or tensor.dtype.kind == "f"):
        return None
    if shape[:1] != (0,):
        return shape[:1] if tensor.shape == shape else None
    rank = tensor.ndim - len(shape) + 1
    return tensor.shape[:rank] if rank >= 0 and tensor.shape[rank:] == shape[1:] else None


def _holds_packed(leaf: ActiveVariable) -> bool:
    return leaf.type.scalar in ("int", "uint")


def _is_plain_array(leaf: ActiveVariable) -> bool:
    return leaf.is_array and not leaf.is_field

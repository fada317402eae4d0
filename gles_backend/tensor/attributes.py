"""The dialect's attribute structs, as the host fills them."""

from __future__ import annotations

import struct
from dataclasses import astuple, dataclass, fields
from typing import Any, TypeVar

from ..errors import ArgumentError
from .access import layout_of
from .dtypes import as_numpy
from .layout import Shape, as_integers, round_up
from .tensor import Tensor

AXES = "xyzwv"
OFFSET = "offset_first_element_in_bytes"

Self = TypeVar("Self", bound="_Attributes")


def resolve_step(step: Any) -> Shape:
    """A step for each of the five axes. One integer is the step in x, but 0 stops every axis."""
    given = as_integers("step", step)
    if not 1 <= len(given) <= len(AXES) or not 0 <= min(given) <= max(given) < 2**31:
        raise ArgumentError(f"step is {step!r}; give one to five counts, none of them negative")
    rest = 0 if given == (0,) and not isinstance(step, tuple | list) else 1
    return (*given, *[rest] * (len(AXES) - len(given)))


def attribute_values(strides: Shape, step: Shape, offset: int) -> dict[str, int]:
    """Every field of every attribute struct. Negative values wrap, as the shader's sums do."""
    values = {OFFSET: offset % 2**32}
    for axis, stride, count in zip(AXES, (*strides[::-1], 0, 0, 0, 0, 0), step, strict=False):
        values[f"stride_{axis}"] = stride % 2**32
        values[f"step_{axis}"] = stride * count % 2**32
    return values


@dataclass(frozen=True)
class _Attributes:
    @classmethod
    def of(cls: type[Self], tensor_or_array: Any, step: int | tuple[int, ...] = 1) -> Self:
        """The attributes of the last axes. An array's offset counts from its lowest byte."""
        if isinstance(tensor_or_array, Tensor):
            strides, offset = tensor_or_array.strides, layout_of(tensor_or_array).offset
        else:
            array = as_numpy(tensor_or_array)
            strides = array.strides
            offset = -sum(min(s * (n - 1), 0) for n, s in zip(array.shape, strides, strict=True))
        values = attribute_values(strides, resolve_step(step), offset)
        return cls(*(values[field.name] for field in fields(cls)))

    def pack(self) -> bytes:
        """The struct's bytes in a std140 block."""
        values = astuple(self)
        return struct.pack(f"{len(values)}I", *values).ljust(round_up(4 * len(values), 16), b"\0")


@dataclass(frozen=True)
class VectorAttributes(_Attributes):
    """The shader's struct for one axis.

    >>> gb.VectorAttributes.of(np.zeros(8, "float32"), step=4)
    VectorAttributes(stride_x=4, step_x=16, offset_first_element_in_bytes=0)
    """

    stride_x: int
    step_x: int
    offset_first_element_in_bytes: int


@dataclass(frozen=True)
class ImageAttributes(_Attributes):
    """The shader's struct for two axes.

    >>> gb.ImageAttributes.of(np.zeros((5, 7), "uint8")).stride_y
    7
    """

    stride_x: int
    step_x: int
    stride_y: int
    step_y: int
    offset_first_element_in_bytes: int


@dataclass(frozen=True)
class Tensor3DAttributes(_Attributes):
    """The shader's struct for three axes.

    >>> len(gb.Tensor3DAttributes.of(np.zeros((3, 5, 7), "float32")).pack())
    32
    """

    stride_x: int
    step_x: int
    stride_y: int
    step_y: int
    stride_z: int
    step_z: int
    offset_first_element_in_bytes: int


@dataclass(frozen=True)
class Tensor4DAttributes(_Attributes):
    """The shader's struct for four axes.

    >>> gb.Tensor4DAttributes.of(np.zeros((2, 3, 5, 7), "uint8")).stride_w
    105
    """

    stride_x: int
    step_x: int
    stride_y: int
    step_y: int
    stride_z: int
    step_z: int
    stride_w: int
    step_w: int
    offset_first_element_in_bytes: int


@dataclass(frozen=True)
class Tensor5DAttributes(_Attributes):
    """The shader's struct for five axes.

    >>> gb.Tensor5DAttributes.of(np.zeros((2, 2, 3, 5, 7), "uint8")).stride_v
    210
    """

    stride_x: int
    step_x: int
    stride_y: int
    step_y: int
    stride_z: int
    step_z: int
    stride_w: int
    step_w: int
    stride_v: int
    step_v: int
    offset_first_element_in_bytes: int

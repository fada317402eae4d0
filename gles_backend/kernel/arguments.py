"""A call's arguments, sorted into tensors and encoded uniforms."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ArgumentError
from ..gl.device import Device
from ..gl.reflection import Variable
from ..gl.textures import FORMATS
from ..runtime import uniforms
from ..runtime.scalars import Placeholder, value_of
from ..tensor.access import layout_of
from ..tensor.attributes import resolve_step
from ..tensor.dtypes import FLOAT32, as_numpy, host_array
from ..tensor.layout import Shape, as_integers
from ..tensor.tensor import Tensor
from ..tensor.transfer import upload
from .interface import Interface, Parameter


@dataclass(frozen=True, eq=False)
class Arg:
    """A tensor or array with options of its own, as an argument of `Kernel.run`.

    `step` is the elements that one invocation covers, in x or in (x, y, z); 0 keeps every
    invocation at the start. `origin` moves the first element, into the padding if negative. With
    `loop=False` the shader, not the host, walks the axes beyond those of its attributes.

    >>> scale = gb.Kernel("pixelwise_mul_float.cs", defines={"SCALE": 1.0})
    >>> x, y = np.float32([1, 2, 3]), np.zeros(3, "float32")
    >>> scale.run(src1=x, src2=gb.Arg(x, step=0, origin=(2, 0, 0)), dst=y)
    >>> y
    array([3., 6., 9.], dtype=float32)
    """

    tensor: Any
    step: int | tuple[int, ...] | None = None
    origin: tuple[int, ...] = (0, 0, 0)
    loop: bool = True


@dataclass(frozen=True)
class Use:
    """What one tensor of a call is for. `leaf` counts within the parameter of that name."""

    name: str
    leaf: int = 0
    step: Shape | None = None
    origin: Shape = (0, 0, 0)
    loop: bool = True
    is_kept: bool = True


@dataclass
class Call:
    """`arrays` holds each NumPy array that the shader may write, as uploaded, and its tensor."""

    device: Device
    tensors: list[Tensor] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    uniforms: list[tuple[str, bytes | Placeholder]] = field(default_factory=list)
    arrays: dict[int, tuple[NDArray[Any], NDArray[Any], Tensor]] = field(default_factory=dict)
    _uploads: dict[int, tuple[object, NDArray[Any], Tensor]] = field(default_factory=dict)

    def add(self, parameter: Parameter, value: Any, use: Use) -> None:
        scalar = parameter.leaves[use.leaf].type.scalar if parameter.leaves else ""
        if not isinstance(value, Tensor):
            value = self._upload(parameter, value, scalar)
        if scalar and (scalar == "float") != (value.dtype == FLOAT32):
            advice = (
                "takes only float32; convert it, or declare the buffer as uint and unpack"
                if scalar == "float"
                else "takes float32 only as tensor.view('uint32')"
            )
            raise ArgumentError(
                f"{use.name} is {value.dtype}, but a buffer of {parameter.type} {advice}"
            )
        if parameter.is_written and layout_of(value).repeats_elements:
            raise ArgumentError(f"the shader writes {use.name}, so it cannot be a broadcast view")
        self.tensors.append(value)
        self.uses.append(use)

    def _upload(self, parameter: Parameter, value: Any, scalar: str) -> Tensor:
        is_array = isinstance(value, np.ndarray)
        is_start_value = parameter.kind == "member" and np.isscalar(value)
        if parameter.is_written and not is_start_value and not (is_array and value.flags.writeable):
            raise ArgumentError(
                f"the shader writes {parameter.name}, so it must be a Tensor or a writable NumPy "
                f"array, not a {'read-only array' if is_array else type(value).__name__}"
            )
        is_python = isinstance(value, list | tuple | int | float)
        if is_python or id(value) not in self._uploads:  # one array twice is one tensor
            adapts = is_python and (scalar == "float" or as_numpy(value).dtype.kind != "f")
            dtype = _texel_dtype(parameter, value) or uniforms.DTYPES.get(scalar if adapts else "")
            sent = host_array(value, dtype)
            self._uploads[id(value)] = value, sent, upload(sent, self.device)
        _, sent, tensor = self._uploads[id(value)]
        if parameter.is_written and is_array:
            self.arrays[id(value)] = value, sent.copy(), tensor
        return tensor

    def write_back(self) -> None:
        """Only changed elements, so that the others of a float64 array keep their precision."""
        for array, sent, tensor in self.arrays.values():
            result, bits = tensor.numpy(), f"u{sent.itemsize}"
            np.copyto(array, result, "unsafe", where=result.view(bits) != sent.view(bits))


def sort_arguments(interface: Interface, arguments: Mapping[str, Any], device: Device) -> Call:
    interface.require_names(arguments)
    call = Call(device)
    for name, value in arguments.items():
        parameter = interface.parameters[name]
        if isinstance(value, Placeholder) and parameter.kind == "uniform":
            for leaf in parameter.leaves:
                call.uniforms.append((leaf.name, value.encoded(partial(_encode, leaf))))
            continue
        value = value_of(value)
        if parameter.kind == "tensor":
            arg = value if isinstance(value, Arg) else Arg(value)
            step = None if arg.step is None else resolve_step(arg.step)
            call.add(parameter, arg.tensor, Use(name, 0, step, _origin(arg), bool(arg.loop)))
        elif parameter.kind == "image" and not isinstance(value, Arg):
            call.add(parameter, value, Use(name))
        elif isinstance(value, Arg) or (parameter.kind == "uniform" and isinstance(value, Tensor)):
            raise ArgumentError(f"{parameter} cannot take a {type(value).__name__}")
        elif parameter.kind == "member":
            is_kept = isinstance(value, Tensor | np.ndarray | Mapping)
            for index, leaf in enumerate(parameter.leaves):
                call.add(parameter, _member(leaf, value), Use(name, index, is_kept=is_kept))
        else:
            call.uniforms += ((leaf.name, _encode(leaf, value)) for leaf in parameter.leaves)
    return call


def _encode(leaf: Variable, value: Any) -> bytes:
    return uniforms.encode(leaf, uniforms.select(leaf, value))


def _texel_dtype(parameter: Parameter, value: Any) -> str | None:
    """NumPy's default integers take the dtype of an integer image, if they fit it."""
    form = FORMATS.get(parameter.format)
    return form.dtype if form and form.prefix and as_numpy(value).dtype == np.int64 else None


def _origin(arg: Arg) -> Shape:
    origin = as_integers("origin", arg.origin)
    if len(origin) > 3:
        raise ArgumentError(f"origin is {origin}; give (x, y, z)")
    return (*origin, 0, 0, 0)[:3]


def _member(leaf: Variable, value: Any) -> Any:
    """The part of an argument for one leaf, with the whole outermost array if it has one."""
    if len(leaf.path) < 2 or leaf.path[1] != 0:
        return uniforms.select(leaf, value)
    try:
        for step in leaf.path[2:]:
            value = value[step] if isinstance(step, str) else value[:, step]
    except (KeyError, IndexError, TypeError, ValueError):
        raise ArgumentError(
            f"the argument {leaf.path[0]} has nothing for {leaf.name}; "
            "an array of structs takes a structured array"
        ) from None
    return value

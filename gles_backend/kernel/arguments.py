"""A call's arguments, sorted into tensors and encoded uniforms."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import ArgumentError
from ..gl.device import Device
from ..gl.programs.reflection import ActiveVariable
from ..runtime import uniforms
from ..symbolic.numbers import SCALARS, kind_of
from ..tensor.attributes import resolve_step
from ..tensor.layout import Shape, as_integers
from ..tensor.signature import Words
from ..tensor.tensor import Tensor
from . import elements
from .call import KernelCall, Use, field_names
from .interface import Interface, Parameter, Path
from .texture import Texture, levels_of


@dataclass(frozen=True, eq=False)
class Arg:
    """A tensor or array with options of its own, as an argument of `Kernel.run`.

    `tensor` is the data. `step` is the number of elements that one invocation covers, in x or in
    (x, y, z); 0 keeps every invocation at the start. `origin` moves the first element, into the
    padding if it is negative. The host normally loops over any axes beyond those of the shader's
    attributes; `loop=False` leaves them to the shader.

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


def sort_arguments(
    interface: Interface, arguments: Mapping[str, Any], device: Device
) -> KernelCall:
    interface.require_names(arguments)
    given = Counter(map(id, unwrapped(arguments.values())))
    call = KernelCall(device, {key for key, count in given.items() if count > 1})
    for name, parameter in interface.parameters.items():
        if name not in arguments:
            call.uniforms |= {own: Words(words) for own, words in parameter.defaults}
    for name, value in arguments.items():
        _sort(call, interface.parameters[name], value)
    return call


def unwrapped(values: Iterable[Any]) -> list[Any]:
    """The tensors and arrays among some arguments, also in an `Arg`, `Texture`, list or dict."""
    found, pending, seen = [], list(values), set()
    for value in pending:
        if isinstance(value, Tensor | np.ndarray):
            found.append(value)
        elif isinstance(value, Arg | Texture):
            pending += [value.tensor] if isinstance(value, Arg) else levels_of(value)
        elif isinstance(value, Mapping | list | tuple) and id(value) not in seen:
            seen.add(id(value))
            items = value.values() if isinstance(value, Mapping) else value
            is_numbers = not isinstance(value, Mapping) and value and np.isscalar(value[0])
            pending += () if is_numbers else items
    return found


def _sort(call: KernelCall, parameter: Parameter, value: Any) -> None:
    parameter.require_supported()
    name, kind = parameter.name, parameter.kind
    if kind_of(value) in SCALARS and kind == "uniform" and not parameter.parts:
        call.uniforms |= dict.fromkeys(parameter.leaves, value)
        return
    for path, part in parameter.parts:
        _sort(call, part, _part(parameter, path, value))
    if isinstance(value, Texture) and parameter.is_sampler:
        call.add_texture(parameter, value)
    elif isinstance(value, Texture):
        raise ArgumentError(f"{parameter} cannot take a Texture, which is for samplers")
    elif kind == "tensor":
        arg = value if isinstance(value, Arg) else Arg(value)
        step = None if arg.step is None else resolve_step(arg.step)
        call.add(parameter, arg.tensor, Use(name, 0, step, _origin(arg), bool(arg.loop)))
    elif isinstance(value, Arg) or (kind == "uniform" and isinstance(value, Tensor)):
        raise ArgumentError(f"{parameter} cannot take a {type(value).__name__}")
    elif kind == "image":
        call.add(parameter, value, Use(name))
    elif kind == "member":
        is_kept = isinstance(value, Tensor | np.ndarray | Mapping)
        for index, leaf in enumerate(parameter.leaves):
            given = _member(leaf, value)
            if is_by_columns := field_names(given) == (elements.COLUMNS,):
                given = given[elements.COLUMNS]
            call.add(parameter, given, Use(name, index, is_kept=is_kept), is_by_columns)
    else:
        call.uniforms |= {leaf.name: Words(encode(leaf, value)) for leaf in parameter.leaves}
    for leaf in parameter.leaves if kind != "tensor" else ():
        _require_no_surplus(parameter, leaf, value)


def _require_no_surplus(parameter: Parameter, leaf: ActiveVariable, value: Any) -> None:
    """Drivers list arrays element by element, or without their unused ends, so items that are
    beyond the declared length would go unnoticed.
    """
    kind, steps, axis = parameter.full_type, leaf.path[1:], 0
    if leaf.has_outer_array:
        kind, steps, axis = kind.part, steps[1:], value.ndim if field_names(value) else 1
    for step in (*steps, 0) if leaf.is_array and leaf.location >= 0 else steps:
        if isinstance(step, str):
            kind, value = kind.members[step].type, value[step]
            continue
        count = value.shape[axis] if axis else len(value)
        if kind.length and count > kind.length:
            raise ArgumentError(f"{parameter} was given {count} items for a {kind}")
        kind, value = kind.part, value[(*[slice(None)] * axis, step)] if axis else value[step]


def _part(whole: Parameter, path: Path, value: Any) -> Any:
    try:
        for depth, step in enumerate(path):
            if isinstance(step, int):
                others = {other[depth] for other, _ in whole.parts if other[:depth] == path[:depth]}
                if len(value) != len(others):
                    raise ArgumentError(f"{whole} takes {len(others)} items, not {len(value)}")
            value = (
                value[step] if isinstance(step, str) or not _is_array(value) else value[step, ...]
            )
    except ArgumentError:
        raise
    except (KeyError, IndexError, TypeError, ValueError):
        raise ArgumentError(
            f"{whole} has nothing for {dict(whole.parts)[path].name}; "
            "an array takes a list, and a struct a dict"
        ) from None
    return value


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype != object


def encode(leaf: ActiveVariable, value: Any) -> bytes:
    part = uniforms.select(leaf, value)
    if field_names(part) == (elements.COLUMNS,):
        part = elements.from_columns(leaf, part[elements.COLUMNS])
    elif isinstance(part, np.ndarray) and len(leaf.path) > 1:
        part = elements.without_gaps(leaf, part)
    return uniforms.encode(leaf, part)


def _origin(arg: Arg) -> Shape:
    origin = as_integers("origin", arg.origin)
    if len(origin) > 3:
        raise ArgumentError(f"origin is {origin}; give (x, y, z)")
    return (*origin, 0, 0, 0)[:3]


def _member(leaf: ActiveVariable, value: Any) -> Any:
    """The part of an argument for one leaf, with the whole outermost array if it has one."""
    if not leaf.has_outer_array:
        return uniforms.select(leaf, value)
    grid = (slice(None),) * (value.ndim if field_names(value) else 1)
    try:
        for step in leaf.path[2:]:
            value = value[step] if isinstance(step, str) else value[(*grid, step)]
    except (KeyError, IndexError, TypeError, ValueError):
        raise ArgumentError(
            f"the argument {leaf.path[0]} has nothing for {leaf.name}; "
            "an array of structs takes a structured array"
        ) from None
    return value

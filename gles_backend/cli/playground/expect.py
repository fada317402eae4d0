"""`--expect`: where the reference comes from, and how an output differs from it."""

from __future__ import annotations

import inspect
import runpy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import ArgumentError
from ...tensor.dtypes import DType, as_numpy
from ...text import format_table
from .. import files, values
from ..console import script_errors
from ..files import Array
from .inputs import read_for
from .request import UNNAMED, Request
from .slots import SlotValue
from .summary import format_number

_TOLERANCES = {"float32": (1e-5, 1e-6), "float16": (2.0**-10, 2.0**-24)}
_SHOWN = 5


@dataclass(frozen=True)
class Expectation:
    """The expected values of one output. If they come from a picture, `white` is its level.

    For an image, `array` may have fewer channels than the output, and then covers the first ones.
    """

    array: Array
    source: str
    white: int | None = None

    def channels_of(self, actual: Array) -> Array:
        return actual[..., : self.array.shape[-1]] if self.array.ndim > 1 else actual

    def comparable(self, actual: Array) -> Array:
        actual = self.channels_of(actual)
        return actual.clip(0, self.white) if self.white else actual


def find_output(option: str, name: str, given: dict[str, SlotValue]) -> SlotValue:
    """The output that an option names, or the only one if it names none."""
    outputs = {key: value for key, value in given.items() if value.slot.is_output}
    if name == UNNAMED and len(outputs) == 1:
        return next(iter(outputs.values()))
    if name not in outputs:
        problem = f"names {name}, which the shader does not write" if name else "needs a NAME="
        advice = f". If {name}= is part of a file's name, put ./ before it" if name else ""
        listed = ", ".join(outputs) or "none"
        raise ArgumentError(f"{option} {problem}; the outputs are: {listed}{advice}")
    return outputs[name]


def load_expectations(request: Request, given: dict[str, SlotValue]) -> dict[str, Expectation]:
    expectations = {}
    for name, text in request.expectations.items():
        if is_python := text.lower().endswith(".py"):
            returned = _call_reference(text, request, given)
            arrays = returned if isinstance(returned, Mapping) else {name: returned}
            if not arrays or (name and name not in arrays):
                raise ArgumentError(
                    f"reference() in {text} returned nothing for {name or 'outputs'}"
                )
            arrays = {name: arrays[name]} if name else arrays
        else:
            output = find_output("--expect", name, given)
            arrays = {name: read_for(output.slot, text, output.array.dtype)}
        for key, array in arrays.items():
            output = find_output("--expect", key, given)
            if output.slot.name in expectations:
                raise ArgumentError(f"--expect was given twice for {output.slot.name}")
            is_picture = not is_python and values.is_image(text, or_rgba=True)
            fitted = _fitted(as_numpy(array), output, text, is_picture)
            is_part = fitted.shape != output.array.shape
            part = f" in {fitted.shape[-1]} of its channels" if is_part else ""
            white = _white(text, output.array.dtype) if is_picture else None
            expectations[output.slot.name] = Expectation(fitted, text + part, white)
    return expectations


def _white(text: str, dtype: DType) -> int:
    is_wide = dtype.kind in "iu" and dtype.itemsize > 2
    is_deep = is_wide and files.read_image_and_depth(values.path_of(text))[1] == 16
    return 65535 if is_deep else files.white_level(dtype)


def _fitted(array: Array, output: SlotValue, source: str, is_picture: bool) -> Array:
    shape = output.array.shape
    if array.dtype.kind not in "fiub":
        raise ArgumentError(f"{source} gave {array.dtype.name} for {output.slot.name}, not numbers")
    if is_picture and output.slot.is_image:
        array = array[..., : output.slot.with_all_axes(output.array).shape[-1]]
    if not array.ndim:
        return np.broadcast_to(array, shape)
    texels = array[..., None] if array.ndim < len(shape) else array
    has_channels = output.slot.is_image and len(shape) == len(output.slot.shape)
    if has_channels and texels.shape[:-1] == shape[:-1] and 0 < texels.shape[-1] < shape[-1]:
        return texels
    if array.squeeze().shape != output.array.squeeze().shape:
        raise ArgumentError(f"{source} has shape {array.shape}, but {output.slot.name} has {shape}")
    return array.reshape(shape)


def _call_reference(path: str, request: Request, given: dict[str, SlotValue]) -> Any:
    """Call the file's `reference` with the arguments and defines that it names."""
    offered: dict[str, Any] = {}
    for name, code in request.defines.items():
        numbers = values.parse_numbers(code)
        offered[name] = numbers[0] if numbers and len(numbers) == 1 else code
    for name, value in given.items():
        offered[name.replace(".", "_").replace("[", "_").replace("]", "")] = value.array.copy()[()]
    with script_errors(path):
        function = runpy.run_path(path).get("reference")
        if not callable(function):
            raise ArgumentError(f"{path} defines no function named reference")
        wanted = inspect.signature(function).parameters.values()
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in wanted):
            for parameter in wanted:
                if parameter.name not in offered and parameter.default is parameter.empty:
                    raise ArgumentError(
                        f"reference() in {path} takes {parameter.name}; "
                        f"it may take {', '.join(offered)}"
                    )
            offered = {p.name: offered[p.name] for p in wanted if p.name in offered}
        return function(**offered)


def difference(actual: Array, expected: Array) -> Array:
    """In float64: 0 where they are equal or both NaN, and NaN where only one is."""
    with np.errstate(all="ignore"):
        is_same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        if actual.dtype.kind == "f":  # past the dtype's range, infinity is the right answer
            is_same |= np.isinf(actual) & (actual == expected.astype(actual.dtype))
        return np.where(is_same, 0, actual.astype(np.float64) - expected.astype(np.float64))


def compare(
    name: str, actual: Array, expectation: Expectation, rtol: float | None, atol: float | None
) -> tuple[bool, str]:
    """Whether an output is within tolerance, and the lines that say how."""
    relative, absolute = _TOLERANCES.get(actual.dtype.name, (0, 0))
    if expectation.white and actual.dtype.kind == "f":
        absolute += 0.5 / 255
    rtol = relative if rtol is None else rtol
    atol = absolute if atol is None else atol
    actual, expected = np.atleast_1d(expectation.channels_of(actual), expectation.array)
    error = np.abs(difference(expectation.comparable(actual), expected))
    with np.errstate(all="ignore"):
        is_near = np.isfinite(error) & (error <= atol + rtol * np.abs(expected.astype(np.float64)))
    is_wrong = ~(is_near | (error == 0))
    tolerance = f"(rtol {rtol:.3g}, atol {atol:.3g})"
    if not is_wrong.any():
        largest = f"the largest difference is {error.max(initial=0):.3g}"
        return True, f"{name} matches {expectation.source}: {largest} {tolerance}"

    wrong = np.flatnonzero(is_wrong)
    worst = wrong[np.argsort(-np.nan_to_num(error.flat[wrong], nan=np.inf), kind="stable")[:_SHOWN]]
    rows = [["index", "got", "expected", "difference"]]
    for position in worst:
        index = [int(i) for i in np.unravel_index(position, actual.shape)]
        numbers = (array.flat[position] for array in (actual, expected, error))
        rows.append([str(index), *map(format_number, numbers)])
    return False, (
        f"{name} DIFFERS from {expectation.source} in {len(wrong)} of {actual.size} elements "
        f"{tolerance}\n  all within {name}[{_bounds(is_wrong)}]; the worst:\n{format_table(rows)}"
    )


def _bounds(mask: Array) -> str:
    """The smallest slice that holds every true element."""
    slices = []
    for axis in range(mask.ndim):
        hits = np.flatnonzero(mask.any(tuple(a for a in range(mask.ndim) if a != axis)))
        slices.append(f"{hits[0]}:{hits[-1] + 1}")
    return ", ".join(slices)

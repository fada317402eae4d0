"""`--plot`: inputs, outputs and differences side by side."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from ...errors import ArgumentError
from .. import files
from ..files import Array
from .expect import Expectation, difference
from .slots import Slot, SlotValue

_COLUMNS = 4
_MAX_PLANES = 16
_MAX_POINTS = 1024
_NOT_FINITE = "#ff00ff"


@dataclass(frozen=True)
class _Panel:
    title: str
    array: Array
    slot: Slot
    is_difference: bool = False


def draw(
    values: dict[str, SlotValue],
    results: dict[str, Array],
    expectations: dict[str, Expectation],
    moved: dict[str, Array] | None = None,
) -> Figure:
    """`moved` holds how far 16 bits move each output."""
    panels = _panels(values, results, expectations)
    for name, change in (moved or {}).items():
        panels.append(_Panel(f"{name}, 16 bits against 32", change, values[name].slot, True))
    panels = [_unstacked(panel) for panel in panels if panel.array.size]
    if not panels:
        raise ArgumentError("there is nothing to plot: the shader has no tensor with elements")
    rows = math.ceil(len(panels) / _COLUMNS)
    columns = math.ceil(len(panels) / rows)
    figure = Figure(figsize=(3.6 * columns, 3.5 * rows), dpi=100, layout="compressed")
    for index, panel in enumerate(panels):
        axes = figure.add_subplot(rows, columns, index + 1)
        axes.set_title(f"{panel.title}\n{panel.array.shape}", fontsize=10, parse_math=False)
        axes.tick_params(labelsize=8)
        with np.errstate(all="ignore"):
            (_draw_line if panel.array.ndim < 2 else _draw_planes)(axes, panel)
    return figure


def _panels(
    values: dict[str, SlotValue], results: dict[str, Array], expectations: dict[str, Expectation]
) -> list[_Panel]:
    inputs = [value for value in values.values() if value.is_input]
    panels = [_Panel(f"input {v.slot.name}", v.array, v.slot) for v in inputs]
    for name, array in results.items():
        slot = values[name].slot
        panels.append(_Panel(f"output {name}", array, slot))
        alike = [v for v in inputs if (v.array.shape, v.array.dtype) == (array.shape, array.dtype)]
        if expectation := expectations.get(name):
            panels.append(_Panel(f"expected {name}", expectation.array, slot))
            change = difference(expectation.comparable(array), expectation.array)
            panels.append(_Panel(f"{name} - expected", change, slot, True))
        elif alike:
            change = difference(array, alike[0].array)
            panels.append(_Panel(f"{name} - input {alike[0].slot.name}", change, slot, True))
    return panels


def _unstacked(panel: _Panel) -> _Panel:
    """A volume is drawn as planes: those of its first channel, if it has an axis of them."""
    if not panel.slot.is_volume:
        return panel
    return replace(panel, array=panel.array[..., 0] if panel.array.ndim == 4 else panel.array)


def _draw_line(axes: Axes, panel: _Panel) -> None:
    line = np.atleast_1d(panel.array)
    factor = math.ceil(len(line) / (4 * _MAX_POINTS))
    line = _shrunk(line[None, :, None], 1, factor)[0, :, 0]
    positions, is_finite = factor * np.arange(len(line)), np.isfinite(line)
    axes.plot(positions, line, ".-" if len(line) <= 100 else "-", linewidth=0.8)
    axes.plot(positions[~is_finite], np.zeros((~is_finite).sum()), "x", color=_NOT_FINITE)
    axes.set_box_aspect(1)


def _draw_planes(axes: Axes, panel: _Panel) -> None:
    channels_last = panel.slot.has_channels_last(panel.array)
    pixels = None if panel.slot.is_volume else files.as_pixels(panel.array, channels_last)
    if pixels is None or pixels.shape[-1] == 2:
        pixels = _tiled(axes, panel.array if pixels is None else np.moveaxis(pixels, -1, 0))
    height, width = pixels.shape[:2]
    pixels = _shrunk(pixels, math.ceil(height / _MAX_POINTS), math.ceil(width / _MAX_POINTS))
    pixels = _strongest(pixels, 2)[..., None] if panel.is_difference else pixels[..., :3]
    finite = pixels[np.isfinite(pixels)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    if panel.is_difference:
        high = max(-low, high) or 1
        low = -high
    is_colour = pixels.shape[-1] == 3
    if is_colour:
        low, high = min(low, 0), max(high, files.white_level(panel.array.dtype))
    scale = Normalize(low, high if high > low else low + max(1, abs(low)))
    name = "RdBu_r" if panel.is_difference else "gray" if is_colour else "viridis"
    colours = ScalarMappable(scale, matplotlib.colormaps[name])
    shown = np.asarray(scale(pixels) if is_colour else colours.to_rgba(pixels[..., 0])[..., :3])
    shown[~np.isfinite(pixels).all(-1)] = matplotlib.colors.to_rgb(_NOT_FINITE)
    axes.imshow(
        shown.clip(0, 1),
        extent=(-0.5, width - 0.5, height - 0.5, -0.5),
        aspect="equal" if 0.25 <= height / width <= 4 else "auto",
    )
    axes.locator_params(integer=True, nbins=6, min_n_ticks=1)
    axes.figure.colorbar(colours, ax=axes).ax.tick_params(labelsize=8)


def _tiled(axes: Axes, array: Array) -> Array:
    """The first planes in a grid, as (H, W, 1)."""
    count, (height, width) = math.prod(array.shape[:-2]), array.shape[-2:]
    across = math.ceil(math.sqrt(min(count, _MAX_PLANES)))
    down = math.ceil(min(count, _MAX_PLANES) / across)
    planes = np.zeros((down * across, height, width))
    planes[:count] = array.reshape(count, height, width)[: len(planes)]
    axes.set_xlabel(f"{min(count, len(planes))} of {count} planes, {across} to a row", fontsize=8)
    grid = planes.reshape(down, across, height, width).swapaxes(1, 2)
    return np.asarray(grid.reshape(down * height, across * width, 1))


def _shrunk(pixels: Array, down: int, across: int) -> Array:
    """Downsample by each block's largest magnitude, so that one wrong element stays visible."""
    for axis, factor in enumerate((down, across)):
        pixels = np.moveaxis(pixels, axis, 0)
        pixels = np.pad(pixels, [(0, -len(pixels) % factor), (0, 0), (0, 0)], "edge")
        pixels = np.moveaxis(_strongest(pixels.reshape(-1, factor, *pixels.shape[1:]), 1), 0, axis)
    return pixels


def _strongest(array: Array, axis: int) -> Array:
    """The value farthest from zero, or NaN if there is one."""
    low, high = array.min(axis).astype(np.float64), array.max(axis).astype(np.float64)
    return np.asarray(np.where(-low > high, low, high))

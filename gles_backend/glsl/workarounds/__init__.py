"""Passes that work around drivers' bugs in users' shaders, in a module for each driver.

`for_every_driver` runs on every machine, and its changes go into exported shaders too. `for_device`
runs last, just before compiling, and only for the driver in use. An exported Program has a text for
each such driver. Built-in shaders avoid these bugs by hand, since parsing them would slow every
first call.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from ...cache import DeviceCache
from ...gl.device import Device, driver_of
from ..assemble import with_directives_of
from ..reading import read
from ..source import Source
from ..syntax.nodes import Unit
from ..syntax.printer import print_unit
from . import llvmpipe, mesa, nvidia

Pass = Callable[[Unit], None]

_OLD_MESA = re.compile(r"\bMesa (?:1\d|2[0-3])\.")

_sources = DeviceCache[Source](64)


def for_every_driver(unit: Unit, is_for_checks: bool) -> None:
    """Checked mode rewrites an index into a swizzle itself, so that findings name the variable."""
    mesa.flatten_swizzles(unit, maps_indices=not is_for_checks)
    nvidia.order_arguments(unit, "gb_operand")
    mesa.widen_measured_arrays(unit)
    mesa.state_cube_array_precision(unit)
    mesa.continue_through_switches(unit)


def passes_for(device: Device, source: Source) -> Sequence[Pass]:
    context = driver_of(device).context
    return passes_for_driver(context.vendor, context.renderer, context.version, source)


def passes_for_driver(vendor: str, renderer: str, version: str, source: Source) -> Sequence[Pass]:
    if vendor.startswith("NVIDIA"):
        return nvidia.PASSES
    passes: list[Pass] = []
    if _OLD_MESA.search(version) and mesa.may_index_vectors(source):
        passes.append(mesa.compute_indexed_vectors)
    if llvmpipe.may_misselect_bits(renderer, source):
        passes.append(llvmpipe.hide_merged_bits)
    if llvmpipe.may_lose_loop_values(renderer, version, source):
        passes += llvmpipe.add_loop_exits, llvmpipe.hide_exit_conditions
    return passes


def for_device(device: Device, source: Source) -> Source:
    """The text that this device's compiler gets in place of `source`."""
    return _sources.get(
        device, source.lines, lambda: after_passes(passes_for(device, source), device, source)
    )


def without_crashes(device: Device, source: Source) -> Source:
    """Avoid only the compiler's crashes, for an original text that is compiled but never run."""
    return after_passes([mesa.flatten_swizzles, mesa.widen_measured_arrays], device, source)


def after_passes(passes: Sequence[Pass], device: Device, source: Source) -> Source:
    """Apply the passes. Returns `source` itself if they change nothing."""
    if not passes:
        return source
    unit = read(device, source)
    before = print_unit(unit).text
    for apply in passes:
        apply(unit)
    after = print_unit(unit)
    return source if after.text == before else with_directives_of(after, source)

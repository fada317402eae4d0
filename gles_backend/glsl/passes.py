"""The passes that every user's shader goes through, checked or not, in their order."""

from __future__ import annotations

from dataclasses import replace

from ..gl.device import Device
from .reading import read, tokens_of
from .resources import complete_resources, drop_initialisers, separate_members
from .scan import Scan, find_usages, scan
from .shader import Shader, full_source
from .source import Source
from .standalone import drop_prints
from .syntax.nodes import Unit
from .workarounds import for_every_driver


def written_source(device: Device, shader: Shader) -> Source:
    """The text that the passes start from. Built-in IDs are rebased only after them."""
    return full_source(replace(shader, rebased=False), device.api)


def _named(device: Device, shader: Shader) -> Unit:
    """The tree after the passes that give each variable the name of its argument."""
    unit = read(device, written_source(device, shader))
    separate_members(unit)
    if shader.is_exported:
        drop_prints(unit)
    return unit


def scan_shader(device: Device, shader: Shader) -> Scan:
    unit = _named(device, shader)
    found = scan(unit, tokens_of(device, unit.source))
    return replace(found, prints=False) if shader.is_exported else found


def completed(device: Device, shader: Shader, is_for_checks: bool = False) -> Unit:
    """A new tree with missing bindings and formats filled in, and the portable workarounds."""
    unit = _named(device, shader)
    if shader.is_users:
        complete_resources(unit, find_usages(unit))
        if unit.is_es:
            drop_initialisers(unit)
    for_every_driver(unit, is_for_checks)
    return unit

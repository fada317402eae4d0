"""Preprocessing and parsing a shader with the extensions of one device's driver."""

from __future__ import annotations

from functools import partial

from ..cache import DeviceCache
from ..errors import CompileError
from ..gl.device import Device, driver_of
from ..gl.programs.program import LinkedProgram
from .preprocess import Preprocessed, preprocess
from .source import Source
from .syntax.nodes import Unit
from .syntax.parser import parse

_tokens = DeviceCache[Preprocessed](64)


def tokens_of(device: Device, source: Source) -> Preprocessed:
    """The preprocessed tokens. They are cached, since pcpp takes far longer than the parser."""
    extensions = driver_of(device).context.extensions
    holds = partial(_holds, device, source.lines[0].code)
    return _tokens.get(device, source.lines, lambda: preprocess(source, extensions, holds))


def read(device: Device, source: Source) -> Unit:
    """A new tree, which the caller may change. The source starts with its #version."""
    return parse(source, tokens_of(device, source))


def linked(device: Device, text: str) -> LinkedProgram | None:
    """The program, or None if the driver rejects the text."""
    try:
        return driver_of(device).program(text)
    except CompileError:
        return None


def compiles(device: Device, version: str, directives: str = "") -> bool:
    """Whether the driver accepts an empty shader that starts with these lines."""
    text = f"{version}\n{directives}\nlayout(local_size_x = 1) in;\nvoid main() {{}}\n"
    return linked(device, text) is not None


def _holds(device: Device, version: str, condition: str) -> bool:
    return compiles(device, version, f"#if {condition}\n#else\n#error\n#endif")

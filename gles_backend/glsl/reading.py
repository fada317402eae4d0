"""A shader's text as a syntax tree, the way that one device's driver reads it."""

from __future__ import annotations

import weakref
from functools import partial

from ..cache import Cache
from ..errors import CompileError
from ..gl.device import Device, driver_of
from .preprocess import Preprocessed, preprocess
from .source import Source
from .syntax.nodes import Unit
from .syntax.parser import parse

_caches: weakref.WeakKeyDictionary[Device, Cache[Preprocessed]] = weakref.WeakKeyDictionary()


def tokens_of(device: Device, source: Source) -> Preprocessed:
    """These are kept, since pcpp takes far longer than the parser."""
    cache = _caches.setdefault(device, Cache(64))
    extensions = driver_of(device).context.extensions
    holds = partial(_holds, device, source.lines[0].code)
    return cache.get(source.lines) or cache.put(source.lines, preprocess(source, extensions, holds))


def read(device: Device, source: Source) -> Unit:
    """A new tree, which the caller may change. The source starts with its #version."""
    return parse(source, tokens_of(device, source))


def compiles(device: Device, version: str, directives: str = "") -> bool:
    """Whether the driver takes an empty shader that starts with these lines."""
    try:
        driver_of(device).program(
            f"{version}\n{directives}\nlayout(local_size_x = 1) in;\nvoid main() {{}}\n"
        )
    except CompileError:
        return False
    return True


def _holds(device: Device, version: str, condition: str) -> bool:
    return compiles(device, version, f"#if {condition}\n#else\n#error\n#endif")

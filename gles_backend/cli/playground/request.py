"""The playground's options, checked as far as that is possible without the shader."""

from __future__ import annotations

import argparse
import importlib.util
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...errors import ArgumentError, require_choice, require_within
from ...gl.textures.texture import WRAPS
from ...glsl.includes import include_dir
from .. import files
from ..console import read_defines, read_include_dirs, read_integers, read_local_size
from ..values import is_assignment, split_assignments

Integers = tuple[int, ...]

# The name under which an option is kept when it was given without one.
UNNAMED = ""
MAX_PADDING = 1024
MAX_REPEAT = 1 << 20

_STATES: dict[str, dict[str, Any]] = {
    **{word: {"filter": word} for word in ("linear", "nearest")},
    **{word: {"wrap": word} for word in WRAPS},
    "mipmaps": {"mipmaps": True},
}
_PLOT_ENDINGS = (".png", ".jpg", ".jpeg", ".webp", ".svg", ".pdf")


@dataclass(frozen=True)
class Request:
    shader: str
    values: dict[str, str]
    defines: dict[str, str]
    include_dirs: list[str]
    check: bool
    strict: bool
    show_source: bool
    global_size: Integers | str | None
    local_size: Integers | None
    steps: dict[str, Integers]
    paddings: dict[str, Integers]
    origins: dict[str, Integers]
    outputs: list[tuple[str, str]]
    expectations: dict[str, str]
    rtol: float | None
    atol: float | None
    plot: str | None
    bench: bool
    groups: Integers | str | None
    textures: dict[str, dict[str, Any]]
    mipmaps: list[tuple[str, str]]
    repeat: int
    feeds: dict[str, str]
    clock: str | None
    trace: Integers | None
    why: tuple[str, Integers] | None
    precision: bool
    coverage: bool
    cost: bool
    json: bool
    report: str | None

    @classmethod
    def from_options(cls, options: argparse.Namespace) -> Request:
        shader = options.shader
        if not shader or "\n" in shader or is_assignment(shader):
            examples = ", ".join(example_names())
            raise ArgumentError(f"name a shader first: your own file, or one of {examples}")
        for name in ("rtol", "atol"):
            if not (getattr(options, name) or 0) >= 0:
                raise ArgumentError(f"--{name} is {getattr(options, name)}; give 0 or more")
        if options.strict and options.no_check:
            raise ArgumentError("give --strict or --no-check, not both")
        if options.trace is not None and options.why is not None:
            raise ArgumentError("give --trace or --why, not both")
        if options.watch:
            _require_extra("watchfiles", "--watch")
        if options.groups is not None and options.global_size is not None:
            raise ArgumentError("give --groups or --global-size, not both")
        if not 1 <= options.repeat <= MAX_REPEAT:
            raise ArgumentError(f"--repeat is {options.repeat}; give 1 to {MAX_REPEAT}")
        states = split_assignments(options.texture, "NAME=STATE")
        request = cls(
            shader=shader,
            values=split_assignments(options.values),
            defines=read_defines(options),
            include_dirs=read_include_dirs(options),
            check=not options.no_check,
            strict=options.strict,
            show_source=options.show_source,
            global_size=_name_or_integers("--global-size", options.global_size),
            local_size=read_local_size(options),
            steps=_named_integers("--step", _optionally_named("--step", options.step)),
            paddings=_named_integers("--padding", split_assignments(options.padding, "NAME=N")),
            origins=_named_integers("--origin", split_assignments(options.origin, "NAME=X,Y,Z")),
            outputs=list(map(_optional_name, options.output)),
            expectations=_optionally_named("--expect", options.expect),
            rtol=options.rtol,
            atol=options.atol,
            plot=options.plot,
            bench=options.bench,
            groups=_name_or_integers("--groups", options.groups),
            textures={name: _sampler_state(text) for name, text in states.items()},
            mipmaps=[split_assignments([word]).popitem() for word in options.mipmap],
            repeat=options.repeat,
            feeds=split_assignments(options.feed, "INPUT=OUTPUT"),
            clock=options.clock,
            trace=None if options.trace is None else read_integers("--trace", options.trace),
            why=None if options.why is None else _element(options.why),
            precision=options.precision,
            coverage=options.coverage,
            cost=options.cost,
            json=options.json,
            report=options.report,
        )
        for name, sides in request.paddings.items():
            require_within(f"the padding of {name}", max(sides), MAX_PADDING, "for --padding")
        request.require_destinations()
        return request

    @property
    def destinations(self) -> list[str]:
        return [*(path for _, path in self.outputs), *filter(None, [self.plot, self.report])]

    def require_destinations(self) -> None:
        if self.plot is not None:
            if is_assignment(self.plot) or not self.plot.lower().endswith(_PLOT_ENDINGS):
                raise ArgumentError(f"--plot is {self.plot!r}; give a file such as plot.png")
            _require_extra("matplotlib", "--plot")
        if self.report is not None and not self.report.lower().endswith((".html", ".htm")):
            raise ArgumentError(f"--report is {self.report!r}; give a file such as report.html")
        for _, path in self.outputs:
            files.require_array_format(path)
        files.require_destinations(self.destinations)


def example_names() -> list[str]:
    return sorted(path.name for path in include_dir().glob("examples/*.cs"))


def _require_extra(module: str, option: str) -> None:
    if not importlib.util.find_spec(module):
        raise ArgumentError(f"{option} needs {module}: pip install {module}")


def _name_or_integers(option: str, text: str | None) -> Integers | str | None:
    is_name = text is None or re.fullmatch(r"[A-Za-z_][\w.\[\]]*", text)
    return text if is_name else read_integers(option, text or "")


def _element(text: str) -> tuple[str, Integers]:
    if not (found := re.fullmatch(r"([A-Za-z_][\w.\[\]]*?)(?:\[([^][]*)\])?", text.strip())):
        raise ArgumentError(f"--why is {text!r}; give an output and an index, as in 'dst[12,37]'")
    return found[1], read_integers("the index of --why", found[2]) if found[2] else ()


def _sampler_state(text: str) -> dict[str, Any]:
    """The keywords of `Texture`."""
    for word in text.split(","):
        require_choice("a word of --texture", word, _STATES)
    return {key: value for word in text.split(",") for key, value in _STATES[word].items()}


def _optional_name(word: str) -> tuple[str, str]:
    return split_assignments([word]).popitem() if is_assignment(word) else (UNNAMED, word)


def _optionally_named(option: str, words: Sequence[str]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for name, text in map(_optional_name, words):
        if name in texts:
            where = f"for {name}" if name else "without NAME="
            raise ArgumentError(f"{option} was given twice {where}")
        texts[name] = text
    return texts


def _named_integers(option: str, texts: dict[str, str]) -> dict[str, Integers]:
    return {name: read_integers(option, text) for name, text in texts.items()}

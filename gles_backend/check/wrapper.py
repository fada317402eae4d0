"""The text around an instrumented shader: headers before it, and a new `main` after it."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..glsl import assemble
from ..glsl.includes import private_lines
from ..glsl.source import Line, Source


@dataclass
class Wrapper:
    """`opening` and `closing` are the statements around the shader's own `main`."""

    declarations: list[str] = field(default_factory=list)
    opening: list[str] = field(default_factory=list)
    closing: list[str] = field(default_factory=list)

    def include(self, header: str, **macros: object) -> None:
        self.declarations += (f"#define {name} {value}" for name, value in macros.items())
        self.declarations += private_lines(header)

    def around(self, source: Source) -> Source:
        """A `return` leaves only the shader's own `main`, so the closing statements always run."""
        renamed = assemble.rename_main(source, "gb_instrumented_main")
        main = ["void main() {", *self.opening, "gb_instrumented_main();", *self.closing, "}"]
        return Source(
            source.name, (*assemble.declare(renamed, *self.declarations).lines, *map(Line, main))
        )


def reporting(binding: int) -> Wrapper:
    wrapper = Wrapper(opening=["gb_invocation = gb_flatten(gl_GlobalInvocationID, gb_extent);"])
    wrapper.include("report.h", GB_REPORT_BINDING=binding)
    return wrapper

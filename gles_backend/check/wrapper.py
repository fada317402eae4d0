"""The text around an instrumented shader: report.h before it, and a new `main` after it."""

from __future__ import annotations

from ..glsl import assemble
from ..glsl.includes import private_lines
from ..glsl.source import Line, Source
from .checks import Checks
from .printing import Prints


def with_report(
    source: Source, binding: int, checks: Checks, prints: Prints, tests_loops: bool
) -> Source:
    """A `return` leaves only the shader's own `main`, so the closing statements always run."""
    parts = {"GB_REPORT_CHECKS": checks.declarations, "GB_REPORT_PRINTS": prints.formats}
    opening = [
        f"#define GB_REPORT_BINDING {binding}",
        *(f"#define {macro}" for macro, is_needed in parts.items() if is_needed),
        *private_lines("report.h"),
        *checks.declarations,
        *prints.declarations,
    ]
    closing = [
        "void main() {",
        "    gb_begin();",
        "    gb_instrumented_main();",
        *(f"    gb_report({number}u, gb_site{number});" for number in checks.sites.values()),
        *(["    gb_test_loops();"] if tests_loops else []),
        "}",
    ]
    source = assemble.declare(assemble.rename_main(source, "gb_instrumented_main"), *opening)
    return Source(source.name, (*source.lines, *map(Line, closing)))

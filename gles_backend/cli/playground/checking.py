"""The playground's checked runs, and what it says of them."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...check.instrument import blind_spots
from ...check.prepare import analyze
from ...errors import CheckError, Finding
from ...gl.device import Device
from ...kernel.compiled import Compiled
from ...kernel.kernel import Kernel, definition_of
from ..files import Array
from .job import Job, load_kernel, silenced
from .outputs import Destination
from .request import Request


@dataclass(frozen=True)
class Checked:
    """`warnings` are the findings of strict mode, and `summary` is for the user."""

    results: dict[str, Array]
    warnings: Sequence[Finding]
    summary: str


def run_checked(
    request: Request, job: Job, unchecked: Kernel, device: Device, animations: Sequence[Destination]
) -> Checked:
    """Run with checks. Faults raise, and under --strict so do the warnings of strict mode."""
    compiled, strict = definition_of(unchecked).compile(device), load_kernel(request, "strict")
    shader = definition_of(strict).compile(device).shader
    if not request.check:
        return Checked(
            job.results(unchecked, animations), shader.portability_warnings, "check: off"
        )
    if (unparsed := compiled.scan.unit.unparsed) and not request.strict:
        summary = f"check: not done, since checked mode cannot read {unparsed[0].error}"
        return Checked(job.results(unchecked, animations), shader.portability_warnings, summary)
    results, warnings = None, []
    try:
        with silenced():
            results = job.results(strict)
    except CheckError as error:
        warnings = error.findings
    # Run again only if the strict run failed, or lacked output or a guard that the user expects.
    if (
        results is None
        or animations
        or compiled.scan.prints
        or shader.guarded != compiled.shader.guarded
    ):
        results = job.results(load_kernel(request, check=True), animations)
    if warnings and request.strict:
        raise CheckError(warnings)
    sys.stdout.flush()
    for finding in warnings:
        print(f"warning: {finding}", file=sys.stderr)
    count = (
        f"no faults, {len(warnings)} warning{'s' * (len(warnings) > 1)} (--strict fails on them)"
    )
    lines = [f"check: {count if warnings else 'no findings'}"]
    lines.append(f"not checked: {'; '.join(_unchecked(device, compiled))}")
    return Checked(results, warnings, "\n".join(lines))


def _unchecked(device: Device, compiled: Compiled) -> Iterator[str]:
    yield "paths that these inputs do not take"
    yield "wrong indices that stay in bounds"
    usages = compiled.scan.variables
    written = (name for name, usage in usages.items() if usage.is_written and not usage.is_read)
    if names := [name for name in written if not usages[name].variable.has("writeonly")]:
        yield f"whether all of {' and '.join(names)} is written, which takes writeonly"
    yield from blind_spots(device, analyze(device, compiled.shader))

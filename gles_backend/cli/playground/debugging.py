"""The playground's runs under the tools of `gb.debug`."""

from __future__ import annotations

import contextlib

import gles_backend as gb

from ...debug.cost import Cost, cost_without_transfers
from ...debug.document import Report
from ...errors import CheckError
from ...gl.device import driver_of
from .job import Job, silenced
from .request import Request


def run_tools(
    request: Request, job: Job, measured: Job, kernel: gb.Kernel, has_faults: bool
) -> dict[str, Report]:
    """Each tool's report, by its key in `--json`. If `has_faults`, `kernel` must be checked.

    The cost is that of `measured`, which is `job` with an app's texture formats.
    """
    blocks: dict[str, contextlib.AbstractContextManager[Report]] = {}
    if request.trace is not None or request.why:
        blocks["trace"] = gb.debug.trace(request.trace, element=request.why)
    if request.coverage:
        blocks["coverage"] = gb.debug.coverage()
    if request.cost:
        blocks["cost"] = cost_without_transfers()
    reports = {}
    with silenced():
        for name, block in blocks.items():
            own = measured if name == "cost" else job
            own.reset()
            with block as reports[name], contextlib.suppress(CheckError):
                own.run_steps(kernel)
        if request.precision and not has_faults:
            reports["precision"] = report = gb.debug.precision(lambda: job.results(kernel))
            if request.atol is not None:
                report.tolerance = request.atol
                report.needs_highp(request.atol)  # now, while printf is silenced
    if isinstance(cost := reports.get("cost"), Cost) and (
        chip := driver_of(gb.default_device()).chip
    ):
        cost.estimates[chip.name] = cost.estimate(chip.name)
    return reports

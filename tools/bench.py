#!/usr/bin/env python3
"""Time the operators beside whichever peers are installed, after checking each result.

It writes table.md, results.json and, with matplotlib, chart.png. The exit status is 1 if a row
misses its target or gives a wrong result.
"""

from __future__ import annotations

import argparse
import functools
import multiprocessing
import re
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks import (
    arrays,
    attention,
    calls,
    checked,
    conv,
    debugging,
    elementwise,
    export,
    fft,
    fused,
    harness,
    latency,
    lengths,
    linalg,
    litert,
    matmul,
    models,
    nn,
    normalization,
    onnx_runtime,
    programs,
    quantized,
    reduce,
    results,
    scaling,
    sweep,
    workarounds,
)

import gles_backend as gb

FAMILIES = (
    normalization,
    elementwise,
    reduce,
    arrays,
    fft,
    linalg,
    fused,
    matmul,
    conv,
    nn,
    models,
    onnx_runtime,
    litert,
    export,
    quantized,
    attention,
    lengths,
    latency,
    calls,
    checked,
    debugging,
    workarounds,
    scaling,
)


def all_rows(seed: int) -> harness.Rows:
    chosen = {name: make for own in FAMILIES for name, make in own.rows().items()}
    return chosen | programs.rows(seed) | sweep.rows(seed)


def describe_device() -> str:
    device, torch = gb.default_device(), harness.cuda()
    title = f"{device.renderer}, {device.version}"
    title += f", PyTorch {torch.__version__}" if torch else ""
    return title + "; large rows are cut down for a software renderer" * device.is_software


def run_share(
    pattern: re.Pattern[str], seed: int, jobs: int, job: int
) -> tuple[str, list[tuple[int, results.Result | None]]]:
    """The title, and this job's rows by their place among all. One that failed is None."""
    rows = [row for row in enumerate(all_rows(seed).items()) if pattern.search(row[1][0])]
    own, found = rows[job::jobs], []
    # Alone, a process holds one row's tensors at a time.
    for batch in [own] if jobs > 1 else [[row] for row in own]:
        with harness.turn(is_timing=False):
            works = [attempt(name, harness.prepare, make) for _, (name, make) in batch]
        with harness.turn(is_timing=True):
            for (place, (name, make)), work in zip(batch, works, strict=True):
                if work and jobs > 1 and work.has_timed_itself:  # beside the others' preparing
                    work = attempt(name, make)
                found.append((place, work and attempt(name, time_row, name, work)))
        del works, work
    return describe_device(), found


def attempt(name: str, function: Callable[..., Any], *arguments: object) -> Any:
    try:
        return function(*arguments)
    except Exception:  # the other rows are still worth having
        print(f"{name} FAILED:\n{traceback.format_exc()}", flush=True)
        return None


def time_row(name: str, work: harness.Work) -> results.Result:
    result = results.Result.of(name, work, harness.measure(work))
    print(result.line, flush=True)
    return result


def run(pattern: re.Pattern[str], seed: int, jobs: int) -> tuple[str, list[results.Result], int]:
    """A title, the rows that were timed, and the number that failed."""
    print(results.HEADER, flush=True)
    share = functools.partial(run_share, pattern, seed, jobs)
    if jobs == 1:
        shares = [share(0)]
    else:
        with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
            shares = list(pool.map(share, range(jobs)))
    rows = dict(row for _, own in shares for row in own)
    found = [result for place in sorted(rows) if (result := rows[place])]
    return shares[0][0], found, len(rows) - len(found)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", type=re.compile, help="a regex for rows")
    parser.add_argument("-o", "--output", type=Path, default=Path("bench-results"), help="a folder")
    parser.add_argument("--load", type=Path, help="take the rows from a results.json, and run none")
    parser.add_argument("--seed", type=int, default=0, help="of drawn rows; do not tune on 0")
    parser.add_argument(
        "-j", "--jobs", type=int, default=1, help="processes that prepare rows, and then take turns"
    )
    options = parser.parse_args()
    failures = 0
    options.output.mkdir(parents=True, exist_ok=True)
    if options.load:
        title, found = results.load(options.load)
        found = [result for result in found if options.pattern.search(result.name)]
    else:
        title, found, failures = run(options.pattern, options.seed, options.jobs)
        results.save(options.output / "results.json", title, found)
    if not found and not failures:
        parser.error(f"no row that can run here matches {options.pattern.pattern!r}")
    (options.output / "table.md").write_text(results.tables(title, found), "utf-8")
    if found and harness.optional("matplotlib"):
        from benchmarks import chart

        chart.draw(options.output / "chart.png", title, found)
    print(f"\n{title}\nwritten to {options.output}")
    for group in results.groups(found):
        print(group)
        failures += group.is_missed and bool(harness.cuda())
    return 1 if failures or any(result.missed for result in found) else 0


if __name__ == "__main__":
    sys.exit(main())

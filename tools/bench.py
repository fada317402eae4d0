#!/usr/bin/env python3
"""Time the operators beside whichever peers are installed, after checking each result.

It writes table.md, results.json and, with matplotlib, chart.png. The exit status is 1 if a row
misses its target or gives a wrong result.
"""

from __future__ import annotations

import argparse
import re
import sys
import traceback
from pathlib import Path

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


def run(pattern: re.Pattern[str], seed: int, saved: Path) -> tuple[str, list[results.Result], int]:
    """A title, the rows that were timed, and the number that failed."""
    device, torch = gb.default_device(), harness.cuda()
    title = f"{device.renderer}, {device.version}" + (
        f", PyTorch {torch.__version__}" if torch else ""
    )
    title += "; large rows are cut down for a software renderer" * device.is_software
    print(title, results.HEADER, sep="\n\n")
    rows = {name: make for family in FAMILIES for name, make in family.rows().items()}
    found, failures = [], 0
    for name, make in (rows | sweep.rows(seed)).items():
        if not pattern.search(name):
            continue
        try:
            found.append(time_row(name, make()))
        except Exception:  # the other rows are still worth having
            print(f"{name} FAILED:\n{traceback.format_exc()}", flush=True)
            failures += 1
        else:
            print(found[-1].line, flush=True)
            results.save(saved, title, found)
    return title, found, failures


def time_row(name: str, work: harness.Work) -> results.Result:
    harness.check(work)
    return results.Result.of(name, work, harness.measure(work))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", type=re.compile, help="a regex for rows")
    parser.add_argument("-o", "--output", type=Path, default=Path("bench-results"), help="a folder")
    parser.add_argument("--load", type=Path, help="take the rows from a results.json, and run none")
    parser.add_argument("--seed", type=int, default=0, help="of the sweep; tune on another than 0")
    options = parser.parse_args()
    failures = 0
    options.output.mkdir(parents=True, exist_ok=True)
    if options.load:
        title, found = results.load(options.load)
        found = [result for result in found if options.pattern.search(result.name)]
    else:
        title, found, failures = run(options.pattern, options.seed, options.output / "results.json")
    if not found and not failures:
        parser.error(f"no row that can run here matches {options.pattern.pattern!r}")
    (options.output / "table.md").write_text(results.tables(title, found), "utf-8")
    if found and harness.optional("matplotlib"):
        from benchmarks import chart

        chart.draw(options.output / "chart.png", title, found)
    print(f"\nwritten to {options.output}")
    for group in results.groups(found):
        print(group)
        failures += bool(harness.cuda()) and group.is_missed
    return 1 if failures or any(result.missed for result in found) else 0


if __name__ == "__main__":
    sys.exit(main())

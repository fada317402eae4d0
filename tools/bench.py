#!/usr/bin/env python3
"""Time the operators beside whichever peers are installed, after checking each result.

It writes table.md, results.json and, with matplotlib, chart.png. The exit status is 1 if a row
misses its target.
"""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks import (
    arrays,
    calls,
    checked,
    conv,
    elementwise,
    harness,
    matmul,
    models,
    nn,
    normalization,
    onnx_runtime,
    quantized,
    reduce,
    results,
    scaling,
)

import gles_backend as gb

FAMILIES = (
    normalization,
    elementwise,
    reduce,
    arrays,
    matmul,
    conv,
    nn,
    models,
    onnx_runtime,
    quantized,
    calls,
    checked,
    scaling,
)


def run(pattern: re.Pattern[str], saved: Path) -> tuple[str, list[results.Result]]:
    device, torch = gb.default_device(), harness.cuda()
    title = f"{device.renderer}, {device.version}" + (
        f", PyTorch {torch.__version__}" if torch else ""
    )
    title += "; large rows are cut down for a software renderer" * device.is_software
    print(title, results.HEADER, sep="\n\n")
    found = []
    for name, make in (row for family in FAMILIES for row in family.rows().items()):
        if pattern.search(name):
            work = make()
            harness.check(work)
            found.append(results.Result.of(name, work, harness.measure(work)))
            del work  # its tensors make room for the next row's
            print(found[-1].line, flush=True)
            results.save(saved, title, found)
    return title, found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", type=re.compile, help="a regex for rows")
    parser.add_argument("-o", "--output", type=Path, default=Path("bench-results"), help="a folder")
    parser.add_argument("--load", type=Path, help="take the rows from a results.json, and run none")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    if options.load:
        title, found = results.load(options.load)
        found = [result for result in found if options.pattern.search(result.name)]
    else:
        title, found = run(options.pattern, options.output / "results.json")
    if not found:
        parser.error(f"no row that can run here matches {options.pattern.pattern!r}")
    (options.output / "table.md").write_text(results.tables(title, found), "utf-8")
    if harness.optional("matplotlib"):
        from benchmarks import chart

        chart.draw(options.output / "chart.png", title, found)
    print(f"\nwritten to {options.output}")
    return 1 if any(result.missed for result in found) else 0


if __name__ == "__main__":
    sys.exit(main())

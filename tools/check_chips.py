#!/usr/bin/env python3
"""Compile saved built-in shaders with a chip's own compiler, and fail if one does not fit.

A shader fits if it compiles with no spills, and on Adreno at a quarter of full occupancy.
To collect them:

    GLES_BACKEND_LIMITS=mali-g610 pytest --save-shaders=FOLDER
    tools/check_chips.py mali-g610 FOLDER
"""

import argparse
import sys
from pathlib import Path
from types import SimpleNamespace

import gles_backend as gb
from gles_backend.chips.compiling import compile_each
from gles_backend.chips.report import Report
from gles_backend.glsl.assemble import VERSIONS

LEAST_ADRENO_OCCUPANCY = 0.25  # 512 invocations


def complaint(outcome: Report | gb.Error) -> str:
    if isinstance(outcome, gb.Error):
        return str(outcome)
    if "waves" in outcome.statistics:
        is_low = outcome.occupancy < LEAST_ADRENO_OCCUPANCY
        return f"only {outcome.occupancy:.0%} occupancy" if is_low else ""
    return f"{outcome.spills}:{outcome.fills} spills:fills" if outcome.spills else ""


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("chip", choices=gb.chips())
    parser.add_argument("folder", type=Path)
    parser.add_argument("only", nargs="?", default="", help="those whose name starts with this")
    parser.add_argument("--verbose", action="store_true", help="print every shader's figures")
    options = parser.parse_args()
    paths = sorted(options.folder.glob(f"{options.only}*.comp"))
    shaders = (
        SimpleNamespace(shader=str(path), source=f"{VERSIONS['gles']}\n{path.read_text()}")
        for path in paths
    )
    failures = 0
    for path, outcome in zip(paths, compile_each(options.chip, shaders), strict=True):
        if found := complaint(outcome):
            failures += 1
            print(f"{path}: {found}", flush=True)
        if options.verbose and isinstance(outcome, Report):
            print(f"{path}: {outcome.log.splitlines()[-1]}", flush=True)
    print(f"{options.chip}: {len(paths) - failures} of {len(paths)} shaders fit")
    return 1 if failures or not paths else 0


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Time the operators beside whichever peers are installed, after checking each result."""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks import conv, elementwise, harness, matmul, models, nn, normalization, reduce

import gles_backend as gb

FAMILIES = (normalization, elementwise, reduce, matmul, conv, nn, models)


def report(name: str, work: harness.Work) -> bool:
    """Print a row for each peer, and return whether every target was met."""
    harness.check(work)
    timings = harness.measure(work)
    ours = timings.pop(harness.OURS)
    rate = f", {work.nbytes / ours.median / 1e9:.0f} GB/s" if work.nbytes else ""
    print(f"{name}: {_show(ours)}{rate}")
    is_met = True
    for peer, timing in timings.items():
        speed_up, target = timing.median / ours.median, work.targets.get(peer, 0)
        verdict = f"target {target}x {'met' if speed_up >= target else 'MISSED'}" if target else ""
        print(f"    {speed_up:6.2f}x {peer:28}{_show(timing):22}{verdict}", flush=True)
        is_met &= speed_up >= target
    return is_met


def _show(timing: harness.Timing) -> str:
    return f"{timing.median * 1e6:.1f} us ±{timing.spread / 2:.0%}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run the rows that match this regex")
    pattern = re.compile(parser.parse_args().pattern)
    device = gb.default_device()
    print(f"{device.renderer}, {device.version}")
    rows = {name: make for family in FAMILIES for name, make in family.rows().items()}
    verdicts = [report(name, make()) for name, make in rows.items() if pattern.search(name)]
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Print the estimates of docs/cost.md: the library's own shaders on the Mali-G610 and the Pi 5.

python tools/chip_estimates.py [PATTERN] [--lines]
"""

from __future__ import annotations

import argparse
import importlib
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import gles_backend as gb
from gles_backend.debug.cost import Cost
from gles_backend.text import format_seconds

CHIPS = ("mali-g610", "raspberry-pi-5")

Call = Callable[[], object]


def _multiply() -> Call:
    return partial(gb.pixelwise_mul, gb.ones((3, 1080, 1920)), gb.ones((3, 1080, 1920)), 0.5)


def _normalize(kind: str) -> Call:
    return partial(gb.normalization_layer, gb.ones((96, 55, 55)), kind, 5, beta=0.75)


def _network(name: str) -> Call:
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    networks = importlib.import_module("tests.chips.test_networks")
    images = np.ones((1, 3, 224, 224), np.float32)
    session = gb.onnx.Session(networks.make(getattr(networks, name), images))
    return partial(session.run, None, {"x": images})


CASES: dict[str, Callable[[], Call]] = {
    "pixelwise_mul, 3 × 1080 × 1920": _multiply,
    "normalization_layer, 96 × 55 × 55, across 5 maps": partial(_normalize, "cross_map"),
    "normalization_layer, the same, within 5 × 5": partial(_normalize, "in_map_2d"),
    "MobileNetV2": partial(_network, "mobilenet_v2"),
    "ResNet-18": partial(_network, "resnet18"),
}


def count(name: str, chip: str) -> Cost:
    with gb.Device(limits=chip):
        call = CASES[name]()
        call()  # a model packs its weights
        with gb.debug.cost() as cost:
            call()
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--lines", action="store_true", help="print each whole report too")
    options = parser.parse_args()
    for name in (name for name in CASES if options.pattern in name):
        cells = [name]
        for chip in CHIPS:
            cost = count(name, chip)
            estimate = cost.estimate(chip)
            assert estimate.seconds and estimate.limit
            share = f"{estimate.limit / estimate.seconds:.0%}"
            cells += format_seconds(estimate.seconds), share, str(estimate.bound)
            if options.lines:
                print(cost, estimate, sep="\n\n")
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

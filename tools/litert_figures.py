#!/usr/bin/env python3
"""Print what the Mali-G610's compiler makes of LiteRT's inner loops and of ours, as Markdown.

These are counts, not timings. They need `gles-backend chips --install`, tools/mediapipe_peer.py and
Mesa. LiteRT runs the hand landmark model on llvmpipe under the chip's name, so that it writes the
shaders that it would there, and Mesa saves them.
"""

import re
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import mediapipe_peer
import numpy as np
from product_figures import MALI, Case, first_loop, layer

import gles_backend as gb


@dataclass(frozen=True)
class Layer:
    """LiteRT's shader for it has these `marks`, and so many multiply-adds in its inner loop."""

    ours: Case
    marks: tuple[str, ...]
    multiply_adds: int


LAYERS = {
    "1×1, 384 to 64 at 14×14": Layer(
        Case((1, 384, 14, 14), (64, 384, 1, 1), layer()), (">= 14 || gid.z >= 16)", "l < 96;"), 32
    ),
    "3×3, stride 2, 3 to 24 at 224×224": Layer(
        Case((1, 3, 224, 224), (24, 3, 3, 3), layer(stride=2)), ("coord.x >= 224",), 4 * 27
    ),
    "depthwise 3×3, 96 at 56×56": Layer(
        Case((1, 96, 56, 56), (96, 1, 3, 3), layer(groups=96)),
        (">= 56 || gid.z >= 24)", "src_layer"),
        4 * 9,
    ),
    "depthwise 5×5, 144 at 28×28": Layer(
        Case((1, 144, 28, 28), (144, 1, 5, 5), layer(groups=144)),
        (">= 28 || gid.z >= 36)", "src_layer"),
        4 * 25,
    ),
}


def litert_shaders() -> list[str]:
    model, image = mediapipe_peer.models()["hand_landmark_lite"], np.zeros((224, 224, 3), "uint8")
    with tempfile.TemporaryDirectory() as folder:
        variables = {"MESA_SHADER_CAPTURE_PATH": folder, "force_gl_renderer": "Mali-G610"}
        mediapipe_peer.Peer(model, "gl", image, 4, **variables).close()
        saved = sorted(Path(folder).iterdir())
        return [path.read_text("utf-8").partition("[compute shader]\n")[2] for path in saved]


def figures(source: str, multiply_adds: int = 0) -> str:
    """For each multiply-add of the inner loop, or of the whole shader if that was unrolled."""
    report = gb.compile_for(MALI, SimpleNamespace(source=source), disassemble=True)
    code = first_loop(report) if report.loops else report.disassembly.split("\n")
    code = [line.strip() for line in code if line.strip()]
    in_halves = 8 * 4 * "".join(re.findall("#define HALF_RUN .*", source)).count("STEP")
    count = multiply_adds or in_halves or sum(line.startswith("FMA.f32") for line in code)
    loads = sum(line.startswith(("LD_", "LOAD")) for line in code)
    return f"{len(code) / count:.1f}, {loads / count:.2f}, {report.occupancy:.0%}"


def main() -> None:
    theirs = litert_shaders()
    print("| instructions, loads, occupancy | LiteRT | ours | ours, float16 |\n|---|---|---|---|")
    for name, own in LAYERS.items():
        source = next(text for text in theirs if all(mark in text for mark in own.marks))
        cells = [figures(source, own.multiply_adds)]
        for case in (own.ours, replace(own.ours, dtype="float16", allows_half=True)):
            steps = case.run(MALI)[0]
            cells.append(figures(next(step.source for step in steps if "mobile" in step.shader)))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

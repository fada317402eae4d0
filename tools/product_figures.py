#!/usr/bin/env python3
"""Print what the chips' own compilers say of our products and convolutions, as Markdown.

These are compiler figures, not timings. They need `gles-backend chips --install`.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import gles_backend as gb
from gles_backend.chips.report import Report
from gles_backend.runtime.plan import planned
from gles_backend.runtime.recording import recording

MALI = "mali-g610"
_BACKWARD_BRANCH = re.compile(r"BRANCHZ.* offset:-(\d+)")


@dataclass(frozen=True)
class Case:
    """The shapes of two operands, and what multiplies them."""

    left: tuple[int, ...]
    right: tuple[int, ...]
    multiply: Callable[[gb.Tensor, gb.Tensor], gb.Tensor] = gb.matmul
    dtype: str = "float32"
    allows_half: bool = False  # as in a model with precision="float16"

    def run(self, chip: str) -> tuple[list[Any], int]:
        """Its dispatches with that chip's variants, and its multiply-adds."""

        @planned
        def multiply(left: gb.Tensor, right: gb.Tensor) -> gb.Tensor:
            recording().allows_half = self.allows_half
            return self.multiply(left, right)

        device = gb.Device("gles", limits=chip, check=False, tune=False)
        with device:
            operands = gb.zeros(self.left, self.dtype), gb.zeros(self.right, self.dtype)
            with gb.profile() as profile:
                result = multiply(*operands)
        device.close()
        inner = math.prod(self.right[1:]) if len(self.right) == 4 else self.left[-1]
        return profile.dispatches, result.size * inner


def layer(**options: Any) -> Callable[[gb.Tensor, gb.Tensor], gb.Tensor]:
    """A convolution with a bias and ReLU, as networks have them."""
    return lambda x, weight: gb.nn.conv2d(
        x, weight, weight[:, 0, 0, 0], padding=weight.shape[-1] // 2, activation="relu", **options
    )


CASES = {
    "1024³ product": Case((1024, 1024), (1024, 1024)),
    "the same in float16": Case((1024, 1024), (1024, 1024), dtype="float16"),
    "linear, 128 × 384 to 384": Case((128, 384), (384, 384), gb.nn.linear),
    "3×3, 64 channels at 56×56": Case((1, 64, 56, 56), (64, 64, 3, 3), layer()),
    "3×3, 256 at 14×14, float16": Case((1, 256, 14, 14), (256, 256, 3, 3), layer(), "float16"),
    "1×1, 24 to 144 at 56×56": Case((1, 24, 56, 56), (144, 24, 1, 1), layer()),
    "7×7, stride 2, 3 to 64 at 224×224": Case((1, 3, 224, 224), (64, 3, 7, 7), layer(stride=2)),
    "depthwise 3×3, 144 at 56×56": Case((1, 144, 56, 56), (144, 1, 3, 3), layer(groups=144)),
    "linear, 1 × 1280 to 1000": Case((1, 1280), (1000, 1280), gb.nn.linear),
}
CASES |= {
    f"16-bit {name}": replace(CASES[name], dtype="float16", allows_half=True)
    for name in ("1024³ product", "3×3, 64 channels at 56×56", "1×1, 24 to 144 at 56×56")
}


@dataclass(frozen=True)
class MaliCycles:
    """Load/store and texture cycles for each multiply-add. None where there is no such loop.

    `arithmetic` is the loop's instructions of the FMA unit for each multiply-add.
    """

    whole_shader: float
    inner_loop: float | None = None
    packing: float | None = None
    arithmetic: float | None = None


def _memory_cycles(report: Report) -> float:
    return report.statistics["ls"] + report.statistics["t"]


def first_loop(report: Report) -> list[str]:
    """The instructions from the target of the first backward branch up to that branch."""
    lines = [line.strip() for line in report.disassembly.splitlines() if line.strip()]
    found = ((end, _BACKWARD_BRANCH.match(line)) for end, line in enumerate(lines, 1))
    return next(lines[end - int(branch[1]) : end] for end, branch in found if branch)


def mali_cycles(case: Case) -> MaliCycles:
    dispatches, work = case.run(MALI)
    packs = [step for step in dispatches if "pack" in step.shader]
    main = next(step for step in dispatches if step not in packs)
    report = gb.compile_for(MALI, main, disassemble=True)
    products = 64 * report.statistics["fma"]  # the compiler counts 64 instructions as one cycle
    if not packs:
        return MaliCycles(_memory_cycles(report) / products)
    loop = first_loop(report)

    def count(*names: str) -> int:
        return sum(instruction.startswith(names) for instruction in loop)

    arithmetic = in_loop = count("FMA", "FADD")
    if run := re.search(r"#define HALF_RUN (.*)", main.source):
        products = in_loop = 8 * 4 * run[1].count("STEP")
    packing = 0.0
    for step in packs:  # an invocation copies 8 values of k, in iterations of up to 4
        along_k = "#define B_ALONG_K 1" in step.source
        depth = int(re.findall(r"#define B_WIDTH (\d)", step.source)[0]) if along_k else 1
        iterations = math.prod((*step.groups, *step.local_size)) * 8 // depth
        packing += iterations * _memory_cycles(gb.compile_for(MALI, step))
    whole, loads = _memory_cycles(report) / products, count("LD_", "LOAD", "STORE") / in_loop
    return MaliCycles(whole, loads, packing / work, arithmetic / in_loop)


def reports(case: Case, chip: str) -> list[Report]:
    distinct = {step.source: step for step in case.run(chip)[0]}
    return [gb.compile_for(chip, step) for step in distinct.values()]


def main() -> None:
    print("| | spills: Pi 4, Pi 5, G52, G610 | Adreno waves | G610 shader | loop | packing | FMA |")
    print("|---|---|---|---|---|---|---|")
    for name, case in CASES.items():
        chips = ("raspberry-pi-4", "raspberry-pi-5", "mali-g52", MALI)
        spills = ", ".join(str(sum(r.spills for r in reports(case, chip))) for chip in chips)
        waves = min(report.statistics["waves"] for report in reports(case, "adreno-630"))
        ratios = ("" if x is None else f"{x:.3f}" for x in vars(mali_cycles(case)).values())
        print(f"| {name} | {spills} | {waves} | {' | '.join(ratios)} |", flush=True)


if __name__ == "__main__":
    main()

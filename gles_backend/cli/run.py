"""`gles-backend run`, the playground: its options. The work is in playground/."""

from __future__ import annotations

import argparse
import contextlib

from ..errors import Error
from . import console, values
from .console import repeated

SUMMARY = "run, check, compare and time a compute shader"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SHADER [NAME=VALUE ...] [options]"
    parser.epilog = (
        "example: gles-backend run pixelwise_mul_float.cs src1=photo.jpg src2=mask.png "
        "-D SCALE=0.5 -o dst=out.png"
    )
    parser.add_argument(
        "shader", nargs="?", metavar="SHADER", help="a file, or a shipped name such as first.cs"
    )
    parser.add_argument(
        "values",
        nargs="*",
        metavar="NAME=VALUE",
        help=f"{values.SYNTAX}. Without any input, the shader runs on sample data",
    )

    group = parser.add_argument_group("compiling")
    console.add_compile_options(group)
    group.add_argument("--no-check", action="store_true", help="turn checked mode off")
    group.add_argument("--strict", action="store_true", help="fail on the warnings of strict mode")
    group.add_argument("--show-source", action="store_true", help="print what the driver gets")

    group = parser.add_argument_group("launching")
    group.add_argument("--global-size", metavar="X,Y,Z", help="invocations, or a tensor's name")
    repeated(group, "--step", metavar="[NAME=]X,Y,Z", help="elements that one invocation covers")
    repeated(group, "--padding", metavar="NAME=N", help="zeros around each plane; or T,R,B,L")
    repeated(group, "--origin", metavar="NAME=X,Y,Z", help="move a tensor's first element")

    group.add_argument(
        "--groups", metavar="X,Y,Z", help="whole groups, or a buffer that holds them"
    )
    states = "any of nearest, linear, clamp, repeat, mirror and mipmaps, between commas"
    repeated(group, "--texture", metavar="NAME=STATE", help=f"a sampler's state: {states}")
    repeated(group, "--mipmap", metavar="NAME=VALUE", help="a sampler's next level")

    group = parser.add_argument_group("simulating")
    group.add_argument("--repeat", type=int, default=1, metavar="N", help="run N steps")
    repeated(group, "--feed", metavar="INPUT=OUTPUT", help="copy an output back after each step")
    group.add_argument("--clock", metavar="NAME", help="multiply a uniform by the step's number")

    group = parser.add_argument_group("debugging")
    group.add_argument("--trace", metavar="X,Y,Z", help="show all that this invocation does")
    group.add_argument("--why", metavar="NAME[I,J]", help="trace whichever one writes this element")
    group.add_argument(
        "--precision",
        action="store_true",
        help="how far 16 bits move the results, by variable; fails above --atol",
    )
    group.add_argument("--coverage", action="store_true", help="which lines and branches ran")
    group.add_argument(
        "--cost",
        action="store_true",
        help="the work of each line; with --limits CHIP, an estimate of the time there",
    )

    group = parser.add_argument_group("results")
    repeated(group, "-o", "--output", metavar="[NAME=]FILE", help="write a .npy file, image or GIF")
    repeated(
        group,
        "--expect",
        metavar="[NAME=]VALUE",
        help="compare with a value, or with what reference() returns in a Python file",
    )
    group.add_argument("--rtol", type=float, metavar="X", help="relative tolerance for --expect")
    group.add_argument(
        "--atol", type=float, metavar="X", help="absolute tolerance for --expect and --precision"
    )
    group.add_argument(
        "--plot",
        nargs="?",
        const="plot.png",
        metavar="FILE",
        help="draw inputs, outputs and differences (default: plot.png)",
    )
    group.add_argument("--report", metavar="FILE.html", help="write all of it as one web page")
    group.add_argument("--json", action="store_true", help="print one JSON object, not text")
    group.add_argument("--bench", action="store_true", help="time a range of local sizes")
    group.add_argument("--watch", action="store_true", help="run again whenever a file is saved")
    console.add_device_options(parser, "--chip")


def run(options: argparse.Namespace) -> int:
    from .playground.outcome import Outcome
    from .playground.request import Request
    from .playground.trial import run_trial
    from .playground.watch import watch

    with contextlib.ExitStack() as stack:
        try:
            request = Request.from_options(options)
            device = stack.enter_context(console.open_device(options))
        except Error as error:
            if options.json:
                print(Outcome(options.shader, error=error).as_json())
            raise
        if options.watch:
            watch(request, lambda: run_trial(request, device))
        return run_trial(request, device)

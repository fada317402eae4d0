"""`gles-backend compile`."""

from __future__ import annotations

import argparse
import json
import os
import sys

import gles_backend as gb

from . import chip_reports, console, files

SUMMARY = "compile a shader without running it, for this device or for phones and boards"

# Endings that promise other contents.
_NOT_GLSL = (
    ".spv", ".spirv", ".spvasm", ".bin", ".o", ".so", ".dxil", ".hlsl", ".metal", ".msl", ".wgsl",
    ".cl", ".c", ".cpp", ".json", ".npy", ".png",
)  # fmt: skip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: gles-backend compile blur.cs -D RADIUS=2 --chip all"
    parser.add_argument(
        "shader", metavar="SHADER", help="a file, or a shipped name such as first.cs"
    )
    console.add_compile_options(parser)
    parser.add_argument("--local-size", metavar="X,Y,Z", help="invocations in a work group")
    chip_reports.add_chip_option(parser, "use this chip's own compiler")
    parser.add_argument("--disassemble", action="store_true", help="print the chip's machine code")
    parser.add_argument("--json", action="store_true", help="print a list of objects, not a table")
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="write standalone GLSL, for ES unless --api is gl, and its bindings to FILE.json",
    )
    console.add_device_options(parser)


def run(options: argparse.Namespace) -> int:
    if options.output is not None and options.output.lower().endswith(_NOT_GLSL):
        raise gb.ArgumentError(
            f"-o is {options.output}, but compile writes GLSL text; name it as in shader.comp. "
            "glslangValidator -G makes SPIR-V of that"
        )
    if options.disassemble and not options.chip:
        raise gb.ArgumentError("--disassemble needs --chip, as in --chip mali-g610")
    try:
        kernel = _load(options)
        if options.output is not None and options.api != "gl":
            options.api = "gles"
        status = _for_chips(kernel, options) if options.chip else _for_device(kernel, options)
        if options.output is not None and status == console.SUCCESS:
            _export(kernel, options)
        return status
    except gb.CompileError as error:
        if options.json:
            print(json.dumps([{"shader": options.shader, **chip_reports.error_as_json(error)}]))
        print(chip_reports.for_editors(error), file=sys.stderr)
        return console.WRONG_CALL


def _load(options: argparse.Namespace) -> gb.Kernel:
    size = options.local_size
    return gb.Kernel(
        options.shader,
        defines=console.read_defines(options),
        local_size=None if size is None else console.read_integers("--local-size", size),
        include_dirs=console.read_include_dirs(options),
        check=False,
    )


def _for_device(kernel: gb.Kernel, options: argparse.Namespace) -> int:
    from ..kernel.kernel import definition_of

    with console.open_device(options) as device:
        definition_of(kernel).compile(device)
    target = console.describe_device(device)
    if options.json:
        print(json.dumps([{"device": target, "shader": options.shader, "accepted": True}]))
    else:
        print(f"{options.shader}: accepted by {target}")
    return console.SUCCESS


def _export(kernel: gb.Kernel, options: argparse.Namespace) -> None:
    path = options.output
    if os.path.realpath(path) == os.path.realpath(options.shader):
        raise gb.ArgumentError(f"-o is {path}, which is the shader itself; name another file")
    with console.open_device(options):
        exported = kernel.export(options.api)
    with files.replacing(path) as glsl, files.replacing(f"{path}.json") as description:
        glsl.write(exported.source.encode())
        description.write(f"{json.dumps(exported.interface, indent=2)}\n".encode())
    if not options.json:
        print(f"wrote {path} and {path}.json")


def _for_chips(kernel: gb.Kernel, options: argparse.Namespace) -> int:
    shaders = {chip: {options.shader: kernel} for chip in chip_reports.chosen_chips(options)}
    outcomes = chip_reports.compile_all(shaders, options.disassemble)
    if options.json:
        print(json.dumps(list(map(chip_reports.as_json, outcomes)), indent=2))
    else:
        print(chip_reports.format_outcomes(outcomes))
    return chip_reports.report_errors(outcomes)

"""`gles-backend compile`."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import json
import os
import sys
from collections.abc import Iterator
from typing import Any

import gles_backend as gb

from . import chip_reports, console, files

SUMMARY = "compile shaders without running them, for this device or for phones and boards"

# File extensions that suggest something other than GLSL text.
_NOT_GLSL = (
    ".spv", ".spirv", ".spvasm", ".bin", ".o", ".so", ".dxil", ".hlsl", ".metal", ".msl", ".wgsl",
    ".cl", ".c", ".cpp", ".json", ".npy", ".png",
)  # fmt: skip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: gles-backend compile blur.cs -D RADIUS=2 --chip all"
    parser.add_argument(
        "shaders", nargs="+", metavar="SHADER", help="files, or shipped names such as first.cs"
    )
    console.add_compile_options(parser)
    chip_reports.add_chip_option(parser, "use this chip's own compiler")
    parser.add_argument(
        "--strict", action="store_true", help="fail if a shader needs this library's changes"
    )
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
    if options.output is not None and len(options.shaders) > 1:
        raise gb.ArgumentError(f"-o takes one shader, but {len(options.shaders)} were given")
    if options.output is not None and options.api != "gl":
        options.api = "gles"
    kernels: dict[str, gb.Kernel] = {}
    entries: list[dict[str, Any]] = []  # for --json
    for name in dict.fromkeys(options.shaders):
        with _reported(name, entries):
            kernels[name] = _load(name, options)
    status = console.WRONG_CALL if entries else console.SUCCESS
    if kernels:
        status = max(
            status, (_for_chips if options.chip else _for_device)(kernels, options, entries)
        )
    if options.output is not None and status == console.SUCCESS:
        with _reported(options.shaders[0], failures := list[dict[str, Any]]()):
            _export(kernels[options.shaders[0]], options)
        entries, status = failures or entries, console.WRONG_CALL if failures else status
    if options.output is None and _warn(kernels, options, entries) and options.strict:
        status = max(status, console.FAILED)
    if options.json:
        entries.sort(key=lambda entry: options.shaders.index(entry["shader"]))
        print(json.dumps(entries, indent=2 if options.chip else None))
    return status


@contextlib.contextmanager
def _reported(name: str, entries: list[dict[str, Any]]) -> Iterator[None]:
    """Print and record a shader's error, so that the other shaders are still compiled."""
    try:
        yield
    except (gb.CompileError, gb.LimitError) as error:
        entries.append({"shader": name, **chip_reports.error_as_json(error)})
        sys.stdout.flush()
        place = f"{name}: " * isinstance(error, gb.LimitError)
        print(f"{place}{chip_reports.for_editors(error)}", file=sys.stderr)


def _warn(
    kernels: dict[str, gb.Kernel], options: argparse.Namespace, entries: list[dict[str, Any]]
) -> bool:
    """Print what an app's driver would not accept as it is written. Returns whether there is any.

    A compiler gets the text after the library's changes, so its verdict is not about the file.
    """
    from ..kernel.kernel import definition_of

    accepted = [entry for entry in entries if entry["accepted"]]
    if not accepted:
        return False
    chosen = vars(options) | ({"api": "gles", "limits": "native"} if options.chip else {})
    with console.open_device(argparse.Namespace(**chosen)) as device:
        found = {
            name: definition_of(kernels[name]).portability_warnings(device)
            for name in dict.fromkeys(entry["shader"] for entry in accepted)
        }
    for entry in accepted:
        entry["warnings"] = [*map(dataclasses.asdict, found[entry["shader"]])]
    sys.stdout.flush()
    for name, warnings in found.items():
        for warning in warnings:
            print(f"warning: {warning}", file=sys.stderr)
        if warnings:
            print(f"{name} may fail in an app as it is written", file=sys.stderr)
    return any(found.values())


def _load(name: str, options: argparse.Namespace) -> gb.Kernel:
    return gb.Kernel(
        name,
        defines=console.read_defines(options),
        local_size=console.read_local_size(options),
        include_dirs=console.read_include_dirs(options),
        check=False,
    )


def _for_device(
    kernels: dict[str, gb.Kernel], options: argparse.Namespace, entries: list[dict[str, Any]]
) -> int:
    from ..kernel.kernel import definition_of

    with console.open_device(options) as device:
        target = console.describe_device(device)
        for name, kernel in kernels.items():
            with _reported(name, entries):
                definition_of(kernel).compile(device)
                entries.append({"device": target, "shader": name, "accepted": True})
                if not options.json:
                    print(f"{name}: accepted by {target}")
    return console.SUCCESS if all(entry["accepted"] for entry in entries) else console.WRONG_CALL


def _export(kernel: gb.Kernel, options: argparse.Namespace) -> None:
    from ..kernel.kernel import definition_of

    path, sources = options.output, (file for file, _ in definition_of(kernel).source.files)
    if os.path.realpath(path) in map(os.path.realpath, sources):
        raise gb.ArgumentError(
            f"-o is {path}, which is the shader itself or one of its includes; name another file"
        )
    with console.open_device(options):
        exported = kernel.export(options.api)
    with files.replacing(path) as glsl, files.replacing(f"{path}.json") as description:
        glsl.write(exported.source.encode())
        description.write(f"{json.dumps(exported.interface, indent=2)}\n".encode())
    if not options.json:
        print(f"wrote {path} and {path}.json")


def _for_chips(
    kernels: dict[str, gb.Kernel], options: argparse.Namespace, entries: list[dict[str, Any]]
) -> int:
    shaders = dict.fromkeys(chip_reports.chosen_chips(options), kernels)
    outcomes = chip_reports.compile_all(shaders, options.disassemble)
    entries += map(chip_reports.as_json, outcomes)
    if not options.json:
        print(chip_reports.format_outcomes(outcomes))
    return chip_reports.report_errors(outcomes)

"""`gles-backend chips`."""

from __future__ import annotations

import argparse
import functools
import signal

from ..errors import DeviceError
from ..text import format_table
from .console import SUCCESS

SUMMARY = "list the phones and boards that shaders can be compiled for, or fetch their compilers"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--install", action="store_true", help="fetch the compilers from Debian into your cache"
    )


def run(options: argparse.Namespace) -> int:
    from ..chips.install import install
    from ..chips.table import CHIPS
    from ..chips.toolchain import find_toolchain

    if options.install:
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # to clean up
        try:
            install(functools.partial(print, flush=True))
        finally:
            signal.signal(signal.SIGTERM, previous)
        return SUCCESS
    rows = [["chip", "Mesa driver", "GLSL", "group", "shared", "buffers", "buffer textures"]]
    for chip in CHIPS.values():
        limits = chip.limits
        shared, texels = f"{limits.shared_bytes >> 10} KiB", limits.buffer_texels
        cells = [f"{chip.glsl_version} es", limits.group_invocations, shared, limits.storage_blocks]
        rows.append(
            [chip.name, chip.driver, *map(str, cells), f"{texels} texels" if texels else "no"]
        )
    print(format_table(rows, ""))
    try:
        print(f"\nthe compilers are in {find_toolchain().libraries}")
    except DeviceError as error:
        print(f"\n{error}")
    return SUCCESS

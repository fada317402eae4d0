"""`gles-backend selftest`: the report. The cases that it runs are in selftest_cases.py."""

from __future__ import annotations

import argparse
import dataclasses
import importlib.metadata
import os
import platform
import textwrap
import time

import gles_backend as gb

from ..gl.device import driver_of
from . import console

SUMMARY = "check and measure this device, and print a report to paste into a bug"

_SECONDS = 50  # after which nothing more is started, so that the report comes within a minute
_VARIABLES = ("GLES_BACKEND_", "MESA_", "GALLIUM_", "EGL_", "__EGL_")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    console.add_device_options(parser)


def run(options: argparse.Namespace) -> int:
    from .selftest_cases import CHECKS, MEASUREMENTS

    deadline = time.monotonic() + _SECONDS
    _describe_system()
    with console.open_device(options, check=False) as device:
        _describe_device(device)
        print()
        cases, failed, skipped = {**CHECKS, **MEASUREMENTS}, [], []
        for name, case in cases.items():
            print(f"{name:<16}", end="", flush=True)  # first, in case the driver crashes
            if time.monotonic() > deadline:
                skipped.append(name)
                print("not tried: the minute is over")
                continue
            try:
                print(case())
            except (gb.Error, AssertionError) as error:
                failed.append(name)
                print(f"FAILED: {error}")
    if failed:
        print(f"\nFAILED: {', '.join(failed)}. Please paste all of the above into a bug report.")
        return console.FAILED
    print(f"\n{len(cases) - len(skipped)} passed" + f", {len(skipped)} not tried" * bool(skipped))
    return console.SUCCESS


def _describe_system() -> None:
    packages = (f"{name} {importlib.metadata.version(name)}" for name in ("numpy", "moderngl"))
    variables = [f"{k}={v}" for k, v in sorted(os.environ.items()) if k.startswith(_VARIABLES)]
    _show("gles-backend", gb.__version__)
    _show("system", platform.platform())
    _show("python", f"{platform.python_version()}, {', '.join(packages)}")
    _show("variables", " ".join(variables) or "none")


def _describe_device(device: gb.Device) -> None:
    from ..runtime.family import family_of

    driver, limits = driver_of(device), dataclasses.asdict(device.limits)
    _show("device", device.renderer + (f", imitating {driver.chip.name}" if driver.chip else ""))
    _show("driver", f"{driver.context.vendor}, {device.version}")
    _show("shader family", family_of(device).name)
    _show("limits", " ".join(f"{k}={v}".replace(" ", "") for k, v in limits.items()))


def _show(label: str, text: str) -> None:
    lines = textwrap.wrap(text, 100, break_long_words=False, break_on_hyphens=False)
    print(f"{label:<16}" + f"\n{'':<16}".join(lines), flush=True)

"""`gles-backend profile`."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from ..errors import ArgumentError
from ..runtime.profile import Profile, TimedDispatch
from ..text import format_seconds
from .console import FAILED, SUCCESS

SUMMARY = "show what an export's runner has printed with --json"

_TIMES = {
    "first_result_seconds": "first result",
    "run_seconds": "a run from and to host memory",
    "run_on_device_seconds": "a run on the device",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("report", metavar="FILE", help="the JSON, or - for standard input")


def run(options: argparse.Namespace) -> int:
    data = sys.stdin.buffer.read() if options.report == "-" else Path(options.report).read_bytes()
    try:
        report = json.loads(data)
        print("\n".join(_lines(report)))
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ArgumentError(
            f"{options.report} is not what `run --json` prints ({type(error).__name__}: {error})"
        ) from None
    return SUCCESS if report["verdict"] in ("agrees", "unchecked") else FAILED


def _lines(report: dict[str, Any]) -> list[str]:
    lines = [f"{report['name']} on {report['device']}, {report['version']}"]
    lines += [f"verdict: {report['verdict']}", *filter(None, [report["error"]])]
    lines += (
        f"{label}: {format_seconds(report[key])}" for key, label in _TIMES.items() if report[key]
    )
    dispatches = [
        TimedDispatch(x["shader"], "", x["groups"], x["local_size"], x["bytes"], x["seconds"])
        for x in report["dispatches"]
    ]
    return lines + [str(Profile(dispatches, report["compiled"], 1))] * bool(dispatches)

"""The entry point: choosing a subcommand, and turning every failure into an exit status."""

from __future__ import annotations

import argparse
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from ..errors import ArgumentError, Error
from . import chips, compile, demo, export, info, model, profile, run, selftest
from .console import WRONG_CALL, report
from .crashes import supervised

# Each module has SUMMARY, `add_arguments(parser)` and `run(options) -> status`, and imports what
# is slow or optional only when it runs.
COMMANDS = [
    info,
    selftest,
    demo,
    run,
    compile,
    chips,
    model,
    export,
    profile,
]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ArgumentError(f"{message} (see {self.prog} --help)")


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="gles-backend",
        description="Tensor compute shaders on any OpenGL 4.3 or OpenGL ES 3.1 driver.",
        epilog="Exit status: 0 for success, 1 for a failed check or expectation, 2 for a wrong "
        "call, a bad file or a compile error.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for module in COMMANDS:
        command = commands.add_parser(
            module.__name__.rpartition(".")[2],
            aliases=getattr(module, "ALIASES", []),
            help=module.SUMMARY,
            description=module.SUMMARY,
            allow_abbrev=False,
        )
        command.set_defaults(run=module.run)
        module.add_arguments(command)
    if arguments and arguments[0] in commands.choices:
        # Through the outer parser, argparse would refuse a NAME=VALUE that follows an option.
        return commands.choices[arguments[0]].parse_intermixed_args(arguments[1:])
    return parser.parse_args(arguments or ["--help"])


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status. With no `arguments`, fork for `sys.argv`."""
    if arguments is None:
        return supervised(lambda: main(sys.argv[1:]))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name may be any bytes
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            status = _run(arguments)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        return WRONG_CALL
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        print(f"internal error: {error!r}; PYTHONDEVMODE=1 shows where", file=sys.stderr)
        return WRONG_CALL


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"warning: {message}", file=sys.stderr)


def _run(arguments: Sequence[str]) -> int:
    try:
        options = parse(arguments)
        return int(options.run(options))
    except SystemExit:  # after --help and --version
        return 0
    except (Error, MemoryError) as error:
        return report(error)

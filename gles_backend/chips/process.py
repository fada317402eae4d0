"""A chip's compiler in a process of its own, which may crash or hang without harm to this one."""

from __future__ import annotations

import json
import math
import os
import signal
import subprocess
import tempfile
import threading
from typing import Any

from ..errors import ArgumentError, DeviceError
from . import listing
from .table import Chip
from .toolchain import Toolchain

_TIMEOUT_VARIABLE = "GLES_BACKEND_COMPILE_TIMEOUT"
_DEFAULT_SECONDS = 300  # under qemu, the Pi's compiler takes minutes over a shader that spills
_SHOWN_OUTPUT = 1000


class Compiler:
    """Use it in a `with` block. `driver` holds its renderer, version, extensions and limits."""

    def __init__(self, toolchain: Toolchain, chip: Chip, disassemble: bool = False) -> None:
        self._chip, self._seconds = chip, _timeout()
        command, environment = toolchain.command(), toolchain.environment(chip)
        if disassemble:
            environment |= listing.VARIABLES[chip.driver]
        self._output = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        pipe = subprocess.PIPE
        try:
            self._process = subprocess.Popen(
                command, env=environment, stdin=pipe, stdout=pipe, stderr=self._output, bufsize=0
            )
        except OSError as error:
            self._output.close()
            raise DeviceError(f"the compiler of {chip.name} cannot be started: {error}") from None
        try:
            self.driver = self._exchange(b"", "while starting")
            # A shim that does not know the chip falls back to another, and says nothing.
            if not chip.is_named_by(self.driver["renderer"]):
                raise DeviceError(
                    f"the Mesa in {toolchain.prefix} opened {self.driver['renderer']}, "
                    f"and not the {chip.driver} driver of {chip.name}, which is {chip.renderer}"
                )
        except BaseException:
            self.close()
            raise

    def compile(self, source: str) -> dict[str, Any]:
        """The reply of gl/contexts/offline.py, and what the driver has `printed` meanwhile.

        After a `DeviceError` the process is gone.
        """
        start = self._output.seek(0, os.SEEK_END)
        reply = self._exchange(f"{json.dumps(source)}\n".encode(), "on this shader")
        self._output.seek(start)
        return reply | {"printed": self._output.read().decode(errors="replace")}

    def close(self) -> None:
        with self._process, self._output:
            self._process.kill()

    def __enter__(self) -> Compiler:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _exchange(self, request: bytes, when: str) -> dict[str, Any]:
        process = self._process
        assert process.stdin and process.stdout
        watchdog = threading.Timer(self._seconds, process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            while request:
                request = request[process.stdin.write(request) :]
            reply: dict[str, Any] = json.loads(process.stdout.readline())
            return reply
        except (BrokenPipeError, ValueError):
            status = process.wait()
            watchdog.join(0.1)
            raise DeviceError(self._explain(status, not watchdog.is_alive(), when)) from None
        finally:
            watchdog.cancel()

    def _explain(self, status: int, is_late: bool, when: str) -> str:
        compiler = f"the compiler of {self._chip.name}"
        if is_late:
            return (
                f"{compiler} gave no answer within {self._seconds:g} s {when}, and was stopped; "
                f"{_TIMEOUT_VARIABLE} sets that limit"
            )
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - _SHOWN_OUTPUT))
        said = self._output.read().decode(errors="replace").strip()
        return f"{compiler} crashed {when} ({cause})" + (f":\n{said}" if said else "")


def _timeout() -> float:
    text = os.environ.get(_TIMEOUT_VARIABLE) or _DEFAULT_SECONDS
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= threading.TIMEOUT_MAX:
        raise ArgumentError(f"{_TIMEOUT_VARIABLE} is {text!r}; give a positive number of seconds")
    return seconds

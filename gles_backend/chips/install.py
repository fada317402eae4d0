"""Fetching the chips' compilers into the user's cache."""

from __future__ import annotations

import fcntl
import shutil
from collections.abc import Callable
from pathlib import Path

from ..errors import DeviceError
from . import debian
from .process import Compiler
from .table import CHIPS
from .toolchain import installed_root, needs_emulator, packaged

_PACKAGES = ("libegl1", "mesa-drm-shim", "python3")


def install(say: Callable[[str], None]) -> None:
    """Download the compilers. Their folder gets its final name only once they have started."""
    root = installed_root()
    emulator = ", and qemu to run them here" if needs_emulator() else ""
    say(
        f"The compilers are Debian {debian.SUITE}'s arm64 packages of Mesa{emulator}.\n"
        f"This needs apt-get, dpkg-deb, the package debian-archive-keyring and {debian.mirror()},\n"
        f"but no root. The result takes about 300 MB in {root}."
    )
    root.parent.mkdir(parents=True, exist_ok=True)
    with open(root.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if root.exists():
            try:
                _require_working(root)
                return say("They are installed already.")
            except DeviceError as error:
                say(f"Those that are there will be replaced, since {error}")
        debian.require_tools()
        draft = root.with_suffix(".partial")
        shutil.rmtree(draft, ignore_errors=True)  # of an install that was killed
        try:
            fetch(draft / "new", _PACKAGES)
            _require_working(draft / "new")
            if root.exists():
                root.rename(draft / "old")
            (draft / "new").rename(root)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    say("Installed.")


def fetch(root: Path, packages: tuple[str, ...]) -> None:
    """Make a root of arm64 packages, with the emulator that runs them."""
    debian.unpack(root, packages, "arm64")
    if needs_emulator():
        debian.unpack(root / "host", ["qemu-user"])  # which is linked statically
        (root / "host/usr/bin/qemu-aarch64").rename(root / "qemu-aarch64")
        shutil.rmtree(root / "host")


def _require_working(root: Path) -> None:
    for chip in {chip.driver: chip for chip in CHIPS.values()}.values():
        Compiler(packaged(root), chip).close()

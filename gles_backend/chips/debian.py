"""Unpacking Debian's packages into a folder, as any user, without touching the system's own."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ..errors import DeviceError

SUITE = "trixie"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_SHOWN_OUTPUT = 1500


def mirror() -> str:
    return os.environ.get("GLES_BACKEND_DEBIAN_MIRROR") or "http://deb.debian.org/debian"


def require_tools() -> None:
    if missing := [
        tool for tool in ("apt-get", "apt-config", "dpkg-deb") if not shutil.which(tool)
    ]:
        raise DeviceError(
            f"this system lacks {', '.join(missing)}; use a Debian or Ubuntu container, or build "
            "Mesa with tools/build_mesa.sh and set GLES_BACKEND_MESA"
        )
    if not KEYRING.exists():
        raise DeviceError(f"{KEYRING} is missing: sudo apt-get install debian-archive-keyring")


def unpack(root: Path, packages: Iterable[str], architecture: str | None = None) -> None:
    """Put the packages and all that they need under `root`. None of their scripts is run.

    Without an `architecture` they are this machine's, and come alone.
    """
    root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root.absolute()) as name:
        state = Path(name)
        for folder in ("etc/apt", "var/lib/apt/lists/partial", "archives/partial"):
            (state / folder).mkdir(parents=True)
        (state / "status").touch()
        (state / "etc/apt/sources.list").write_text(
            f"deb [signed-by={KEYRING}] {mirror()} {SUITE} main\n"
        )
        # Of the system's settings only the proxies apply: the rest has hooks that act on it.
        proxies = _run(state, "apt-config", "dump", "--no-empty", "Acquire::http", "Acquire::https")
        (state / "apt.conf").write_text(
            f'Dir::Etc::parts "/dev/null";\nDir::Etc::main "/dev/null";\n{proxies}'
        )
        options = {
            "Dir": state,
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
            "Acquire::Languages": "none",
            "APT::Install-Recommends": "false",
            "APT::Sandbox::User": "root",  # apt's own user cannot enter root's cache
            "APT::Update::Error-Mode": "any",
        }
        if architecture:
            options |= {"APT::Architecture": architecture, "APT::Architectures": architecture}
        apt = ["apt-get", "--yes", "-qq", *(f"-o{key}={value}" for key, value in options.items())]
        fetch = ["install", "--download-only"] if architecture else ["download"]
        for command in (["update"], [*fetch, *packages]):
            _run(state / "archives", *apt, *command, APT_CONFIG=str(state / "apt.conf"))
        for archive in sorted(state.glob("archives/*.deb")):
            _run(state, "dpkg-deb", "--extract", str(archive), str(root.absolute()))


def _run(folder: Path, *command: str, **variables: str) -> str:
    done = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, errors="replace"
    )
    if done.returncode:
        said = (done.stdout + done.stderr).strip()[-_SHOWN_OUTPUT:]
        raise DeviceError(f"{command[0]} failed with status {done.returncode}:\n{said}")
    return done.stdout

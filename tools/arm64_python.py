#!/usr/bin/env python3
"""Run Debian's arm64 Python on this checkout, under qemu and on arm64 llvmpipe.

    tools/arm64_python.py ROOT -m gles_backend demo

ROOT is a folder for Debian's packages, which are fetched if it does not exist.
"""

import os
import sys
from pathlib import Path

from gles_backend.chips.install import fetch
from gles_backend.chips.toolchain import packaged

LIBRARIES = ("hypothesis", "moderngl", "numpy", "pcpp", "pil", "pytest")


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    root = Path(sys.argv[1]).absolute()
    if not root.exists():
        fetch(root, ("libegl1", *(f"python3-{name}" for name in LIBRARIES)))
    toolchain = packaged(root)
    # Debian's install scripts, which were not run, would link BLAS and LAPACK into the first.
    folders = [toolchain.libraries / name for name in ("", "blas", "lapack")]
    variables = {
        "LD_LIBRARY_PATH": os.pathsep.join(map(str, folders)),
        "__EGL_VENDOR_LIBRARY_DIRS": str(toolchain.vendors),
        "PYTHONPATH": str(Path(__file__).resolve().parents[1]),
    }
    command = [*toolchain.python, *sys.argv[2:]]
    os.execve(command[0], command, os.environ | variables)


if __name__ == "__main__":
    main()

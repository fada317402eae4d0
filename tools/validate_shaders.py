#!/usr/bin/env python3
"""Check the shaders that `pytest --save-shaders` kept with Khronos's compiler, as GL and as ES."""

from __future__ import annotations

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from gles_backend.gl.textures import FORMATS

VERSIONS = ("430", "310 es")


def source(shader: Path, version: str) -> str | None:
    """None for an image format that ES has only by an extension, which the compiler lacks."""
    text = shader.read_text()
    if any(f"#define FORMAT {f.name}\n" in text for f in FORMATS.values() if not f.is_in_es):
        if version.endswith("es"):
            return None
        text = text.replace("#define MORE_FORMATS 1\n", "")
    return f"#version {version}\n{text}"


def validate(shaders: list[Path], version: str) -> str:
    """The compiler's complaints. It takes many files at once, since it is slow to start."""
    with tempfile.TemporaryDirectory() as folder:
        for shader in shaders:
            if text := source(shader, version):
                Path(folder, shader.name).write_text(text)
        if not (names := os.listdir(folder)):
            return ""
        command = ["glslangValidator", *names]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if not result.returncode:
        return ""
    lines = result.stdout.splitlines()
    faults = [f"{a}\n{b}" for a, b in itertools.pairwise(lines) if a.endswith(".comp") and ":" in b]
    return "\n".join([f"As #version {version}:", *faults, result.stderr])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    shaders = sorted(parser.parse_args().folder.glob("*.comp"))
    jobs = [(shaders[at : at + 100], v) for at in range(0, len(shaders), 100) for v in VERSIONS]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        complaints = [text for text in pool.map(lambda job: validate(*job), jobs) if text]
    print("\n".join(complaints) or f"{len(shaders)} shaders are valid as {' and '.join(VERSIONS)}")
    return 1 if complaints or not shaders else 0


if __name__ == "__main__":
    sys.exit(main())

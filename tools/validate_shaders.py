#!/usr/bin/env python3
"""Check the shaders that `pytest --save-shaders` kept with Khronos's compiler, as GL and as ES."""

from __future__ import annotations

import argparse
import itertools
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from gles_backend.gl.textures.texture import FORMATS
from gles_backend.glsl.preprocess import preprocess
from gles_backend.glsl.source import Line, Source
from gles_backend.glsl.syntax.parser import parse
from gles_backend.glsl.syntax.printer import print_unit

VERSIONS = ("430", "310 es")
_DESKTOP_IMAGE = re.compile(r"^#define IMAGE \w?image(1D|2DRect|CubeArray|Buffer)", re.M)
_ES_EXTENSION = re.compile(r"^#define (CUBE_ARRAYS|BUFFERS) 1$", re.M)
# This macro names itself. Unlike C and us, glslang expands it again within another's argument.
_SELF_REFERENCE = re.compile(r"^#define findLSB\(.*$", re.M)


def source(shader: Path, version: str) -> str | None:
    """None for an image that ES lacks, or has by an extension that is not asked for or known."""
    text = shader.read_text()
    if _DESKTOP_IMAGE.search(text):
        if version.endswith("es") and not _ES_EXTENSION.search(text):
            return None
        text = text if version.endswith("es") else _ES_EXTENSION.sub("", text)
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


def round_trip(shader: Path) -> str:
    """A complaint unless the text printed from its tree is valid, and gives the same SPIR-V."""
    with tempfile.TemporaryDirectory() as folder:
        for version in VERSIONS:
            if not (text := source(shader, version)):
                continue
            text = _SELF_REFERENCE.sub("", text)
            written = Source(shader.name, tuple(map(Line, text.splitlines())))
            unit = parse(written, preprocess(written))
            if unit.unparsed:
                return f"{shader.name}: {unit.unparsed[0].error}"
            # The compiler makes no SPIR-V for OpenGL ES.
            options = [] if unit.is_es else ["-G", "--aml", "--amb", "-g0", "-o", "a.spv"]
            binaries = set()
            for code in (print_unit(unit).text, text)[: 1 + bool(options)]:
                Path(folder, "a.comp").write_text(code)
                command = ["glslangValidator", *options, "a.comp"]
                result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
                if result.returncode:
                    return f"{shader.name}, printed as #version {version}: {result.stdout}"
                binaries.add(Path(folder, "a.spv").read_bytes() if options else b"")
            if len(binaries) > 1:
                return f"{shader.name} gives other SPIR-V once it is parsed and printed"
    return ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--round-trips",
        type=int,
        metavar="N",
        help="parse and print only N of them, evenly spread; each takes about a second",
    )
    options = parser.parse_args()
    shaders = sorted(options.folder.glob("*.comp"))
    count = len(shaders) if options.round_trips is None else min(options.round_trips, len(shaders))
    chosen = [shaders[at * len(shaders) // count] for at in range(count)]
    jobs = [(shaders[at : at + 100], v) for at in range(0, len(shaders), 100) for v in VERSIONS]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        complaints = [text for text in pool.map(lambda job: validate(*job), jobs) if text]
    with ProcessPoolExecutor() as processes:
        complaints += filter(None, processes.map(round_trip, chosen))
    valid = f"{len(shaders)} shaders are valid as {' and '.join(VERSIONS)}"
    print("\n".join(complaints) or f"{valid}, and {count} came through the syntax tree unchanged")
    return 1 if complaints or not shaders else 0


if __name__ == "__main__":
    sys.exit(main())

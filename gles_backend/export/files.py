"""The files of an export."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..errors import ArgumentError, warn
from ..graph.program import ProgramParts
from ..text import format_table
from .commands import Commands
from .literals import comment, enum, identifiers, initialiser, table, text
from .planning import Planned, Port, plan_export, scalars_of
from .tables import DATA_HEADER_BYTES, Tables

_SOURCES = Path(__file__).with_name("c")
_LIBRARY = "tables.c", "driver.c", "run.c", "resources.c"
_RUNNER = "context.c", "compare.c", "timing.c", "report.c", "main.c"
_NAME = re.compile(r"[a-z][a-z0-9]*(?:_[a-z0-9]+)*", re.I | re.A)  # C reserves double underscores
# With these, NAME_t would redefine a type of C or POSIX, or NAME.h would hide a standard header.
_RESERVED = re.compile(
    r"(?i:main|gb(_.*)?|gl|egl)|u?int(\d+|max|ptr|_.*)|l{0,2}div|s?size|clock(id)?|timer?|float"
    r"|double|wchar|ptrdiff|fpos|off|pid|mode|key|id|locale|math|strings?|errno|features"
    r"|std(arg|bool|def|int|io|lib)"
)
_DATA_MARK = b"GBEXPORT"
_MAX_NAME_LENGTH = 64
_IDENTITY_BYTES = 16
# The runner's relative tolerances. Hardware filters textures with 8 fractional bits.
_TOLERANCE, _LOW_PRECISION_TOLERANCE = 1e-3, 1e-2


def export(
    parts: ProgramParts, folder: str | os.PathLike[str], name: str, notes: Mapping[str, str] = {}
) -> list[list[str]]:
    """Write the export, and return a table of its ports. If anything fails, nothing is written.

    `notes` say what a port holds, by its name. The header has that table too.
    """
    require_target(folder, name)
    if parts.device.api != "gles":
        raise ArgumentError(
            "an export is for OpenGL ES, but this Program was recorded on desktop GL; record it "
            'within `with gb.Device("gles"):`, or on a device that imitates a chip'
        )
    if not parts.body.results and not parts.body.written:
        raise ArgumentError(
            "the function returns no tensor and writes none, so there is nothing to export"
        )
    planned = plan_export(parts)
    notes = {**{f"output{at}": key for at, key in enumerate(parts.keys)}, **notes}
    rows = [[*_describe(port), notes.get(port.name, "")] for port in planned.ports]
    commands = Commands(planned)
    files = _files(commands, Tables(commands, name), name, rows)
    files["CMakeLists.txt"] = _source(["CMakeLists.txt"], name, _libraries(Path(folder), name))
    for port in planned.ports:
        if port.place in commands.numbers.fixed:
            warn(
                f"{port.name} is fixed at {planned.tape.values[port.place]!r} in this export, "
                "since an operator chose its shader by it; to let it vary, give it as a tensor"
            )
    try:
        _write(Path(folder), files)
    except OSError as error:
        raise ArgumentError(f"cannot write to {folder}: {error.strerror}") from None
    return rows


def _describe(port: Port) -> list[str]:
    role = "output" if port.before is None else "input" if port.after is None else "in and out"
    dtype = "struct" if port.dtype.names else port.dtype.name
    return [port.name, role, dtype, "number" if port.slot is None else str(port.shape)]


def _libraries(folder: Path, name: str) -> str:
    """CMake's list of the exports in the folder, so that a second does not drop the first."""
    others = (x.stem for x in folder.glob("*.h") if _is_generated(x.with_suffix(".c")))
    return " ".join(sorted({name, *filter(_NAME.fullmatch, others)}))


def require_target(folder: str | os.PathLike[str], name: str) -> None:
    if not (isinstance(name, str) and len(name) <= _MAX_NAME_LENGTH and _NAME.fullmatch(name)):
        raise ArgumentError(
            f"name is {name!r}, but it starts the names in the C: give up to {_MAX_NAME_LENGTH} "
            "ASCII letters and digits with single underscores between"
        )
    if _RESERVED.fullmatch(name):
        raise ArgumentError(
            f"name is {name!r}, which clashes with a name of C, GL or the runner; give another, "
            f"such as my_{name}"
        )
    if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
        raise ArgumentError(f"folder is {folder!r}; give a path")
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise ArgumentError(f"{folder} is not a folder")
    sources = [
        Path(folder, file) for file in ("main.c", "CMakeLists.txt", f"{name}.c", f"{name}.h")
    ]
    data = [Path(folder, f"{name}.bin"), Path(folder, f"{name}.example")]
    # The example has no mark of its own, so the other files of this name have to vouch for it.
    is_exported = any(map(_is_generated, [*sources[2:], data[0]]))
    for path in sources if is_exported else sources + data:
        if os.path.lexists(path) and not _is_generated(path):
            raise ArgumentError(f"{path} exists and is not from an export; choose another folder")


def _is_generated(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            head = file.readline(200)
        return head.startswith(_DATA_MARK) or b"Exported by gles-backend." in head
    except OSError:
        return False


def _files(
    commands: Commands, tables: Tables, name: str, rows: list[list[str]]
) -> dict[str, bytes]:
    planned, upper = commands.planned, name.upper()
    digest = hashlib.sha256(tables.code.encode() + tables.data).digest()[:_IDENTITY_BYTES]
    words = np.frombuffer(tables.data, np.uint64)
    sums = [int(words.sum()), int(words.cumsum().sum())]
    identity = initialiser(np.frombuffer(digest, np.uint64).tolist())
    of_data = (
        f"static const uint64_t gb_identity[] = {identity};\n"
        f"static const size_t gb_data_size = {DATA_HEADER_BYTES + len(tables.data)}u;\n"
    )
    ports = identifiers(port.name for port in planned.ports)
    listed = format_table([[*map(comment, row)] for row in rows], " *   ")
    header = f"/* The ports, which are the recorded arguments and results:\n *\n{listed}\n */\n"
    header += enum(
        {
            **{f"{upper}_PORT_{port}": at for at, port in enumerate(ports)},
            f"{upper}_PORT_COUNT": len(ports),
            f"{upper}_SHADER_COUNT": len(tables.shaders),
            f"{upper}_DISPATCH_COUNT": len(commands.dispatches),
        }
    )
    library = f"{of_data}static const uint64_t gb_data_sums[] = {initialiser(sums)};\n{tables.code}"
    example, runner = _example(planned, digest)
    is_rough = tables.has_halves or any(x.is_filtered for x in commands.textures.numbers)
    is_rough |= any(port.dtype == np.float16 for port in planned.ports)
    tolerance = _LOW_PRECISION_TOLERANCE if is_rough else _TOLERANCE
    runner += (
        f"{of_data}static const char gb_name[] = {text(name)};\n"
        f"static const size_t gb_example_size = {len(example)}u;\n"
        f"static const size_t gb_device_bytes = {tables.device_bytes}u;\n"
        f"static const double gb_tolerance = {tolerance};\n"
    )
    return {
        f"{name}.h": _source(["program.h"], name, header),
        f"{name}.c": _source(_LIBRARY, name, library),
        f"{name}.bin": _DATA_MARK + digest + tables.data,
        f"{name}.example": example,
        "main.c": _source(_RUNNER, name, runner),
    }


def _example(planned: Planned, identity: bytes) -> tuple[bytes, str]:
    """The contents of the .example file, and the runner's tables that describe it."""
    data, places, fields = bytearray(identity), [], []
    for at, port in enumerate(planned.ports):
        places.append((len(data), len(data) + len(port.before or b"")))
        data += (port.before or b"") + (port.after or b"")
        fields += [
            (at, port.dtype.itemsize, offset, count, f"'{dtype.kind}'", dtype.itemsize)
            for offset, dtype, count in (scalars_of(port.dtype) if port.after else ())
        ]
    code = table("gb_field_row gb_fields", fields, [0] * 6)
    return bytes(data), code + table("gb_example_row gb_examples", places, (0, 0))


def _source(parts: list[str] | tuple[str, ...], name: str, generated: str) -> bytes:
    """Join the C files. The prefix is replaced first, so that it cannot change a user's text."""
    code = "\n".join((_SOURCES / part).read_text("utf-8") for part in parts)
    prefixes = {"program_": f"{name}_", "PROGRAM_": f"{name.upper()}_", "@NAME@": name}
    code = re.sub(r"\bprogram_|\bPROGRAM_|@NAME@", lambda found: prefixes[found[0]], code)
    notice = "Exported by gles-backend. The next export replaces this file."
    notice = f"# {notice}" if parts[0].endswith(".txt") else f"/* {notice} */"
    return f"{notice}\n{code.replace('/* GENERATED */', generated.strip())}".encode()


def _write(folder: Path, files: dict[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as folders:
        drafts = {}
        for name, contents in files.items():
            path = folder / name  # it may be a link, as to an earlier export in an app's assets
            target = path.resolve() if _is_generated(path) else path
            beside = folders.enter_context(tempfile.TemporaryDirectory(dir=target.parent))
            drafts[target] = Path(beside, name)
            drafts[target].write_bytes(contents)
        for target, draft in drafts.items():
            draft.replace(target)

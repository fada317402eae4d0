"""Building an export as users do, and running it on some driver."""

import json
import os
import shlex
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import gles_backend as gb
from gles_backend.chips.table import CHIPS
from gles_backend.chips.toolchain import installed_root, packaged

WARNINGS = ["-pedantic", "-Wall", "-Wextra", "-Werror"]
SANITIZERS = shlex.split(
    os.environ.get("GLES_BACKEND_SANITIZERS", "-fsanitize=address,undefined -fno-sanitize-recover")
)
LIBRARIES = ["-lEGL", "-lGLESv2", "-lm"]


@dataclass(frozen=True)
class Target:
    """A way to compile, and the driver that the result runs on."""

    compiler: tuple = ("cc", *SANITIZERS)
    libraries: tuple = tuple(LIBRARIES)
    emulator: tuple = ()
    variables: dict = field(default_factory=dict)

    def build(self, folder, *sources, flags=("-std=c99",)):
        sources = sources or sorted(Path(folder).glob("*.c"))
        command = [*self.compiler, *flags, *WARNINGS, f"-I{folder}", *sources, *self.libraries]
        done = subprocess.run([*command, "-o", folder / "run"], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def run(self, folder, *arguments, **variables):
        # Drivers leak, so test_library.py counts the runtime's own allocations instead.
        variables = {"ASAN_OPTIONS": "detect_leaks=0:protect_shadow_gap=0", **variables}
        return subprocess.run(
            [*self.emulator, "./run", *arguments],
            cwd=folder,
            env=os.environ | self.variables | variables,
            capture_output=True,
            errors="replace",
            timeout=600,
        )

    def report(self, folder, *arguments, status=0, **variables):
        done = self.run(folder, "--json", "--seconds", "0", *arguments, **variables)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)


HERE = Target()
PLAIN = Target(("cc",))
SOFTPIPE = Target(variables={"GALLIUM_DRIVER": "softpipe"})


def angle(folder):
    libraries = (f"-L{folder}", f"-Wl,-rpath,{folder}", *LIBRARIES)
    return Target(libraries=libraries, variables={"GLES_BACKEND_PLATFORM": "swiftshader"})


def arm64(headers, gles, chip=None):
    """Under qemu, on the llvmpipe of `gles-backend chips --install`, or on a chip's shim."""
    toolchain = packaged(installed_root())
    own, root = toolchain.libraries, installed_root()
    variables = {
        "__EGL_VENDOR_LIBRARY_DIRS": toolchain.vendors,
        "MESA_SHADER_CACHE_DIR": headers / "cache",
    }
    if chip:
        variables = dict(toolchain.environment(CHIPS[chip]).items() - os.environ.items())
    folders = [variables.get("LD_LIBRARY_PATH", own), gles.parent]
    variables["LD_LIBRARY_PATH"] = os.pathsep.join(map(str, folders))
    guest = [word for name, value in variables.items() for word in ("-E", f"{name}={value}")]
    return Target(
        ("aarch64-linux-gnu-gcc", "-O2", f"-I{headers}"),
        (own / "libEGL.so.1", gles, "-lm", "-Wl,--allow-shlib-undefined"),
        (root / "qemu-aarch64", "-L", root, *guest, own / "ld-linux-aarch64.so.1"),
    )


def raw(value):
    """A tensor or array as a port holds it."""
    return np.asarray(value.padded if isinstance(value, gb.Tensor) else gb.asarray(value))


def agree(function, arguments, folder, target=HERE, tolerance=0.0):
    """Export with `arguments(0)`, and compare with Python on those and on `arguments(1)`.

    `tolerance` is for another driver than Python's. Both start from the state at the export.
    """
    program = gb.record(function, **arguments(0))
    program.export(folder)
    given, words = arguments(1), []
    listed = (folder / "program.h").read_text()
    for name, value in given.items():
        if isinstance(value, gb.Tensor | np.ndarray):
            (folder / name).write_bytes(raw(value).tobytes())
            words += "--input", f"{name}={name}"
        elif f"PROGRAM_PORT_{name} " in listed:
            words += "--input", f"{name}={value!r}"
    results = program(**given)
    results = results if isinstance(results, tuple | list) else [results] * (results is not None)
    expected = {f"output{at}": x.numpy() for at, x in enumerate(results)}
    target.build(folder)
    report = target.report(folder, *["--tolerance", "0"] * (not tolerance))
    assert report["verdict"] == "agrees"
    expected |= {x["name"]: raw(given[x["name"]]) for x in report["outputs"] if x["name"] in given}
    assert expected and len(expected) == len(report["outputs"])
    words += (word for name in expected for word in ("--output", f"{name}={name}.out"))
    assert target.report(folder, *words)["verdict"] == "unchecked"
    for name, wanted in expected.items():
        found = np.fromfile(folder / f"{name}.out", wanted.dtype).reshape(wanted.shape)
        if tolerance and wanted.dtype.kind == "f":
            allowed = max(tolerance, 2e-3 * (wanted.dtype == "f2"))
            np.testing.assert_allclose(found, wanted, allowed, allowed, err_msg=name)
        else:
            np.testing.assert_array_equal(found, wanted, err_msg=name)
    return report

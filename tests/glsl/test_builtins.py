"""The table of built-in functions, judged by glslang, and the conversions that follow from it."""

import subprocess

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.glsl.porting import port_to_es
from gles_backend.glsl.syntax.builtins import FUNCTIONS, resolve, signatures
from gles_backend.glsl.syntax.printer import print_unit
from gles_backend.glsl.syntax.types import VOID
from tests.glsl.test_syntax import tree
from tests.support import assert_same

FORMATS = {"float": "r32f", "int": "r32i", "uint": "r32ui"}


def calls_in(api, scalar_of=lambda kind: kind.scalar):
    """A shader that calls every overload of that API, and keeps the result in the table's type."""
    declared, statements = {}, []
    for signature in (s for name in FUNCTIONS for s in signatures(name) if api in s.apis):
        arguments = []
        for kind, direction in zip(signature.parameters, signature.directions, strict=True):
            name = f"a_{kind.name}"
            if kind.texture:
                layout = f"layout({FORMATS[kind.texture.scalar]})" * kind.texture.is_image
                declared[name] = f"{layout} uniform highp {kind} {name};"
            elif kind.name == "atomic_uint":
                declared[name] = f"layout(binding = 0) uniform {kind} {name};"
            elif direction != "in":
                declared[name] = f"shared {kind} {name};"
            elif kind.element:
                name = f"{kind}({', '.join([f'{kind.element}(1)'] * kind.length)})"
            else:
                name = f"{kind.with_scalar(scalar_of(kind))}(1)"
            arguments.append(name)
        call = f"{signature.name}({', '.join(arguments)})"
        is_void = signature.result == VOID
        statements.append(f"{call};" if is_void else f"{{ {signature.result} kept = {call}; }}")
    return "\n".join(
        ["layout(local_size_x = 1) in;", *declared.values(), "void main() {", *statements, "}"]
    )


def require_valid(text, folder):
    (path := folder / "all.comp").write_text(text)
    result = subprocess.run(["glslangValidator", path], capture_output=True, text=True)
    assert not result.returncode, result.stdout


@pytest.mark.glslang
@pytest.mark.parametrize(("api", "version"), [("gl", "430"), ("gles", "310 es")])
def test_glslang_has_every_overload(api, version, tmp_path):
    require_valid(f"#version {version}\n{calls_in(api)}\n", tmp_path)


@pytest.mark.glslang
def test_ints_are_converted_for_every_overload(tmp_path):
    def as_int(kind):
        return kind.scalar if kind.is_matrix or kind.scalar == "bool" else "int"

    unit = tree(calls_in("gles", as_int))
    port_to_es(unit)
    require_valid(print_unit(unit).text.replace("#version 430", "#version 310 es"), tmp_path)


def test_each_overload_resolves_to_itself():
    every = [signature for name in FUNCTIONS for signature in signatures(name)]
    assert len(every) > 1000
    assert [s for s in every if resolve(s.name, s.parameters) != s] == []


def test_an_exported_bit_cast_keeps_its_integer(open_device):
    exported = gb.Kernel.from_source("""#version 450
        layout(local_size_x = 1) in;
        buffer N { int n[]; };
        buffer X { float x[]; };
        void main() { x[0] = intBitsToFloat(n[0]); x[1] = ldexp(n[1], n[1]); }""").export()
    x = np.zeros(2, "float32")
    with open_device(api="gles"):
        gb.Kernel.from_source(exported.source).run(n=np.int32([0x40490FDB, 3]), x=x, global_size=1)
    assert_same(x, np.float32([np.pi, 24]))

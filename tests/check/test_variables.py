"""Bounds of every array, vector and matrix, and reads of variables before a write."""

import numpy as np
import pytest

import gles_backend as gb
from tests.check.cases import assert_cases, outcome
from tests.support import assert_same

READ, WRITE = "out-of-bounds-read", "out-of-bounds-write"
TOP = """layout(std430) buffer B { float b[]; };
layout(std140) uniform U { vec4 gains[3]; }; uniform int n;
struct Pair { float low, high[2]; };
const float TABLE[3] = float[](1.0, 2.0, 3.0);
float never;
vec3 made() { return vec3(n); }
float at(float values[2], int k) { return values[k]; }
void fill(out float x) { x = 1.0; }
void peek(out float y) { y += 1.0; }
bool maybe(out float t) { if (n < 0) t = 1.0; return n < 0; }
void only_writes(inout vec2 v) { v.x = 2.0; }
void reads(inout float z) { z *= 2.0; }
float sign_of(int k) { if (k > 0) return 1.0; else if (k < 0) return -1.0; }
float low_of(Pair pair) { return pair.low; }"""
ARGUMENTS = {"b": np.zeros(1, "f4"), "gains": np.ones((3, 4)), "n": 3}

BOUNDS = [
    ("float a[4] = float[](0.0, 1.0, 2.0, 3.0); b[0] = a[n] + gains[n - 1][n] + TABLE[n - 3];",),
    ("float a[3]; a[n] = 1.0;", f"{WRITE} a"),
    ("b[0] = TABLE[n];", f"{READ} TABLE"),
    ("b[0] = gains[2 - n].x;", f"{READ} gains"),
    ("vec4 q = vec4(0); q.zw[n] = 1.0; b[0] = q.x;", f"{WRITE} q"),
    ("vec4 q = vec4(0); b[0] = q.zw[n - 1];", f"{READ} q"),
    ("mat3 m = mat3(1); m[1][n]++; b[0] = m[n].x;", f"{WRITE} m", f"{READ} m"),
    ("b[0] = made()[n];", f"{READ} a vec3"),
    ("b[0] = at(float[](1.0, 2.0), n - 1);", f"{READ} values"),
    ("Pair p; fill(p.high[n]);", f"{WRITE} p"),
    ("vec2 grid[2][3]; grid[0][n] = vec2(1);", f"{WRITE} grid"),
    ("for (int k = 0; k <= (n & 3); ++k) b[0] += TABLE[k];", f"{READ} TABLE"),
    ("for (int k = 0; k < 3; ++k) { k += n; b[0] += TABLE[k]; }", f"{READ} TABLE"),
    ("b[0] = n < 3 ? TABLE[n] : 0.0; if (n < 3 && TABLE[n] > 0.0) b[0] = 1.0;",),
    ("float min = 1.0, all[2]; all[n - 2] = min; b[0] = all[1];",),
]

UNINITIALIZED = [
    ("float x; b[0] = x;", "uninitialized x"),
    ("float x; if (n > 3) x = 1.0; b[0] = x;", "uninitialized x"),
    ("float x; if (n > 2) x = 1.0; b[0] = x;",),
    ("float x; x = x + 1.0;", "uninitialized x"),
    ("int k; k++;", "uninitialized k"),
    ("b[0] = never;", "uninitialized never"),
    ("vec3 v; v.xz = vec2(1); b[0] = v.z + v[n - 3];",),
    ("vec3 v; v.xz = vec2(1); b[0] = length(v);", "uninitialized v"),
    ("mat2 m; m[n - 2].x = 1.0; b[0] = m[1][0];",),
    ("mat2 m; m[n - 2].x = 1.0; b[0] = m[0][1];", "uninitialized m"),
    ("float a[4]; for (int k = 0; k < n; ++k) a[k] = 1.0; b[0] = a[n];", "uninitialized a"),
    ("for (int k = 0; k < n; ++k) { float x; if (k == 0) x = 1.0; b[0] = x; }", "uninitialized x"),
    ("Pair p; p.low = 1.0; b[0] = low_of(p);",),
    ("Pair p; b[0] = low_of(p);", "uninitialized p"),
    ("Pair p[2]; p[1].high[0] = 1.0; b[0] = p[1].high[1];", "uninitialized p"),
    ("float x, whole; fill(x); b[0] = modf(x, whole); b[0] += whole;",),
    ("float x = 1.0; peek(x);", "uninitialized y"),
    ("float x = 1.0; maybe(x); b[0] = x;", "uninitialized x"),
    ("float x; if (maybe(x)) b[0] = x;",),
    ("vec2 v; only_writes(v); b[0] = v.x;",),
    ("vec2 v; only_writes(v); b[0] = v.y;", "uninitialized v"),
    ("vec2 v; v.x = 1.0; reads(v.y);", "uninitialized z"),
    ("reads(b[0]);",),
    ("b[0] = sign_of(n) + sign_of(-n);",),
    ("b[0] = sign_of(n - 3);", "uninitialized sign_of()"),
    ("vec4 v; v.xy = vec2(1); b[0] = vec2(v).y + float(v) + vec3(1, v.xyw).z;",),
    ("vec4 v; v.xy = vec2(1); b[0] = vec3(v).y;", "uninitialized v"),
    ("mat3 m; m[0].xy = m[1].xy = vec2(1); b[0] = mat2(m)[1].y + vec2(m).y;",),
    ("mat3 m; m[0].xy = m[1].xy = vec2(1); b[0] = vec3(m).y;", "uninitialized m"),
]


@pytest.mark.parametrize("cases", [BOUNDS, UNINITIALIZED], ids=["bounds", "uninitialized"])
def test_cases(cases):
    assert_cases(TOP, "", cases, ARGUMENTS)


def test_the_initialiser_of_a_global_is_checked(open_device):
    text = """#version 430
        layout(local_size_x = 1) in; layout(std430) buffer B { float b[]; }; uniform int n;
        float ahead[] = float[](b[n], 1.0);
        void main() { b[0] = ahead[0] + ahead[1]; }"""
    with open_device(api="gl"):
        kernel, b = gb.Kernel.from_source(text, check=True), gb.asarray([0.0, 5.0])
        kernel.run(b=b, n=1, global_size=1)
        assert b[0].item() == 6
        assert [(f.kind, f.line) for f in outcome(kernel, b=b, n=2, global_size=1)] == [(READ, 3)]


def test_a_stray_write_touches_nothing():
    whole = gb.zeros(64)
    kernel = gb.Kernel.from_source(
        """layout(std430) buffer B { float b[]; };
        void main() { uint i = gl_GlobalInvocationID.x; b[i + 2u] += float(i + 1u); }""",
        check=True,
    )
    (found,) = outcome(kernel, b=whole[4:8])
    assert (found.kind, found.count) == (WRITE, 2)
    assert_same(whole, np.float32([0] * 6 + [1, 2] + [0] * 56))


def test_a_lane_of_a_swizzle_is_that_lane_alone():
    kernel = gb.Kernel.from_source(
        """layout(std430) buffer V { vec4 v[]; };
        void main() { uint i = gl_GlobalInvocationID.x; v[i / 2u].wz[i & 1u] = float(i); }""",
        check=True,
    )
    kernel.run(v=(v := gb.zeros((3, 4))), global_size=6)
    assert_same(v, np.float32([[0, 0, 1, 0], [0, 0, 3, 2], [0, 0, 5, 4]]))


@pytest.mark.slow
def test_each_line_of_a_long_filter_is_reported():
    reads = "\n".join(f"sum += a[i + {k}u];" for k in range(1, 71))
    kernel = gb.Kernel.from_source(
        "layout(std430) readonly buffer A { float a[]; }; layout(std430) buffer B { float b[]; }; "
        f"void main() {{ uint i = gl_GlobalInvocationID.x; float sum = 0.0;"
        f"\n{reads} b[i] = sum; }}",
        check=True,
    )
    found = outcome(kernel, a=gb.zeros(100), b=gb.zeros(100))
    assert [(f.line - 1, f.count, f.invocation[0]) for f in found] == [
        (k, k, 100 - k) for k in range(1, 71)
    ]


def test_what_the_parser_cannot_read_runs_only_unchecked():
    text = f"buffer B {{ int b[]; }};\nvoid main() {{\nb[0] = {'- ' * 140} 7; }}"
    gb.Kernel.from_source(text, check=False).run(b=(b := np.zeros(1, "i4")))
    assert b[0] == 7
    with pytest.raises(gb.CompileError, match=r"(?s)nests deeper.*check=False") as caught:
        gb.Kernel.from_source(text, check=True).run(b=b)
    assert caught.value.line == 3


TEXTURES = [
    ("b[0] = texelFetch(pictures[1], ivec2(n, 1), 0).x + texture(pictures[1], vec2(0)).x;",),
    ("b[0] = texelFetch(pictures[0], ivec2(n, 0), 0).x;", f"{READ} pictures"),
    ("b[0] = texelFetch(pictures[0], ivec2(0), 1).x;",),
    ("b[0] = texelFetch(pictures[0], ivec2(0, 1), 1).x;", f"{READ} pictures"),
    ("b[0] = textureLod(pictures[1], vec2(0), 1.0).x;", f"{READ} pictures"),
    ("b[0] = textureLod(pictures[0], vec2(0), 9.0).x;",),
    ("b[0] = texelFetch(pictures[0], ivec2(0), 2).x;", f"{READ} pictures"),
    ("b[0] = fetch(pictures[1]);", f"{READ} from"),
    ("imageStore(volume, ivec3(0, 0, i), vec4(1));",),
    ("imageStore(volume, ivec3(0, 0, i / 2), vec4(1));", "race volume"),
]


@pytest.mark.slow
def test_textures():
    top = """layout(std430) buffer B { float all[]; }; uniform int n; uniform sampler2D pictures[2];
        layout(r32f) writeonly uniform image3D volume;
        float fetch(sampler2D from) { return texelFetch(from, ivec2(-1, 0), 0).x; }"""
    cases = [(text.replace("b[0]", "all[i]"), *found) for text, *found in TEXTURES]
    pictures = [gb.Texture(np.ones((2, 2), "f2"), mipmaps=True), np.ones((2, 4), "f2")]
    arguments = {"all": np.zeros(2, "f4"), "volume": np.zeros((2, 1, 1), "f4"), "global_size": 2}
    start = "int i = int(gl_GlobalInvocationID.x);"
    assert_cases(top, start, cases, {**arguments, "n": 3, "pictures": pictures})

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.glsl.includes import File, expand, find_shipped
from gles_backend.glsl.preprocess import preprocess
from gles_backend.glsl.scan import scan
from gles_backend.glsl.syntax.parser import parse
from tests.support import assert_same


def scanned(top, body):
    source = expand(File("a.cs", f"#version 430\n{top}\nvoid main() {{ {body} }}"), find_shipped)
    tokens = preprocess(source)
    return scan(parse(source, tokens), tokens)


@pytest.mark.parametrize(
    ("code", "written", "read"),
    [
        ("a[0] = b[0];", "a", "b"),
        ("((a[0]).x) += b.length(); ++(a[1]);", "a", "a"),
        ("if (n < a[0]) ++n; while (b[0]) --n;", "", "ab"),
        ("if (true) a[0]++; else (b[0])--;", "ab", "ab"),
        ("atomicAdd(a[b[0]], b[1]);", "a", "ab"),
        ("frexp(a[0], (b[0]));", "b", "a"),
        ("give(vec2(a[0], a[1]), b[0]);", "b", "a"),
        ("give(a[0], b[0]);", "", "ab"),
        ("float a = 1.0; a += 2.0; for (int b = 0; ; b++) b = 1;", "", ""),
        ("{ int a = a[0]; a = 1; } b[0] = 1;", "b", "a"),
        ("a[0] = (int) 1;", "a", "a"),
    ],
)
def test_which_buffers_are_written_and_read(code, written, read):
    top = """buffer A { int a[]; }; buffer B { int b[]; };
        void give(vec2 from, out int to) {} void give(int from, int to) {}"""
    usages = scanned(top, code).variables.items()
    assert "".join(name for name, usage in usages if usage.is_written) == written
    assert "".join(name for name, usage in usages if usage.is_read) == read


def test_images_and_counters_are_followed_through_parameters():
    found = scanned(
        """uniform image3D a, b[2]; uniform sampler2D c; uniform atomic_uint d, e;
        void put(image3D to);
        void pass(image3D to, sampler2D from) { put(to); textureLod(from, vec2(0), 0.0); }
        void put(image3D to) { imageStore(to, imageSize(a), vec4(0)); }""",
        "pass(b[1], c); atomicCounterIncrement(d); atomicCounter(e);",
    ).variables
    assert [name for name, usage in found.items() if usage.is_written] == ["b", "d"]
    assert [name for name, usage in found.items() if usage.is_read] == ["c", "d", "e"]
    assert found["c"].callees == {"textureLod"}


HELPERS = """buffer B { float b[]; };
uvec3 kept; uvec3 id() { return gl_GlobalInvocationID; }
int first(ivec2 v) { return v.x; } void turn(inout uvec3 v) { v = v.yzx; }"""


@pytest.mark.parametrize(
    ("code", "is_flat"),
    [
        ("uvec3 id = gl_GlobalInvocationID; b[id.x] = 1.0;", True),
        ("b[uint(gl_GlobalInvocationID)] = b[id()[0]];", True),
        ("b[first(ivec2(id().xy))] = 1.0;", True),
        ("uvec3 v; v.zyx = min(id() * 2u + 1u, 9u); b[v.z] = 1.0;", True),
        ("kept = gl_WorkGroupID * gl_WorkGroupSize; b[uvec4(1u, kept).g] = 1.0;", True),
        ("uint y = id().y;", False),
        ("b[first(ivec2(id().yx))] = 1.0;", False),
        ("uvec3 v = id(); turn(v); b[v.x] = 1.0;", False),
        ("uvec3 v; v.zyx = id(); b[v.x] = 1.0;", False),
        ("if (any(greaterThan(id(), kept))) return;", False),
        ("b[0] = (mat3(2.0) * vec3(id())).x;", False),
        ("b[0] = normalize(vec3(id())).x;", False),
        ("b[id()[kept.x]] = 1.0;", False),
    ],
)
def test_whether_y_and_z_are_used(code, is_flat):
    assert scanned(HELPERS, code).is_one_dimensional == is_flat


@pytest.mark.parametrize(
    ("code", "use"),
    [
        ("uint barrier = 1u, subgroupLike = barrier;", "none"),
        ("uint n = 2u * gl_NumWorkGroups.x * gl_WorkGroupSize[0];", "extent"),
        ("ivec2 n = ivec2(gl_WorkGroupSize) * ivec2(gl_NumWorkGroups.xy);", "extent"),
        ("uint n = gl_NumWorkGroups.x * gl_WorkGroupSize.y;", "other"),
        ("float own[gl_WorkGroupSize.x];", "other"),
    ],
)
def test_how_the_group_is_used(code, use):
    assert scanned("", code).group_use == use


def test_an_alias_of_the_invocation_covers_the_whole_array():
    source = """buffer B { float b[]; };
        void main() { uvec3 id = gl_GlobalInvocationID; b[id.x] = 1.0; }"""
    gb.Kernel.from_source(source, check=True).run(b=(b := gb.zeros((4, 8))))
    assert_same(b, np.ones((4, 8), "float32"))


def test_a_local_that_hides_a_buffer_leaves_it_an_input():
    source = """buffer A { float a[]; }; buffer B { float b[]; };
        void main() { uint i = gl_GlobalInvocationID.x; float a = a[i]; a *= 2.0; b[i] = a; }"""
    a, b = np.broadcast_to(np.float32(3), 5), gb.zeros(5)
    gb.Kernel.from_source(source, check=True).run(a=a, b=b)
    assert_same(b, np.full(5, 6, "float32"))


def test_a_local_struct_hides_a_buffer():
    source = """buffer B { int x[]; };
        void main() { int n; { struct S { int a; } x[3]; x[2].a = 7; n = x[2].a; } x[0] = n; }"""
    x = np.zeros(1, np.int32)
    gb.Kernel.from_source(source, check=True).run(x=x)
    assert x[0] == 7

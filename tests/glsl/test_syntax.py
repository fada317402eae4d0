"""The parser's types, precisions and constants, and what the printer makes of a tree."""

import pytest

from gles_backend.glsl.includes import File, expand, find_shipped
from gles_backend.glsl.preprocess import preprocess
from gles_backend.glsl.syntax import nodes as n
from gles_backend.glsl.syntax.parser import parse
from gles_backend.glsl.syntax.printer import print_unit, text_of

DECLARED = """layout(local_size_x = 8, local_size_y = 2) in;
struct S { mediump vec3 at; float[2] w[3]; };
layout(binding = 1) buffer B { S s[]; } blocks[2];
uniform sampler2D flat2; uniform highp sampler2DArrayShadow shadow; uniform mediump usampler3D u3;
layout(r32i) uniform highp iimageCube cube; layout(offset = 4) uniform atomic_uint one, two;
const int N = 3 * 4, TABLE[] = int[](5, 6, 7);
mat2x3 m; mediump float h; lowp int k; uint u; vec3 v;
int pick(int x); float pick(float x); vec2 pick(uint x, out float y);"""


def tree(text):
    source = expand(File("a.cs", f"#version 430\n{text}"), find_shipped)
    return parse(source, preprocess(source))


def expression(text):
    unit = tree(f"{DECLARED}\nvoid main() {{ {text}; }}")
    assert not unit.unparsed
    return unit.items[-1].body.statements[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("blocks[1].s[u].w", "highp float[3][2]"),
        ("blocks[1].s[u].at.zx * 2.0", "mediump vec2"),
        ("m * v.xy", "highp vec3"),
        ("v * m", "highp vec2"),
        ("m * transpose(m)", "highp mat3"),
        ("outerProduct(v, v.xy)[0]", "highp vec3"),
        ("h * float(k)", "mediump float"),
        ("k << u", "lowp int"),
        ("k + u", "highp uint"),
        ("h < 1.0 ? k : 2.0", "lowp float"),
        ("pick(k)", "highp int"),
        ("pick(u)", "highp float"),
        ("texture(flat2, v.xy)", "lowp vec4"),
        ("texture(shadow, vec4(0))", "highp float"),
        ("texelFetch(u3, ivec3(0), 0)", "mediump uvec4"),
        ("textureSize(shadow, 0)", "highp ivec3"),
        ("imageSize(cube)", "highp ivec2"),
        ("imageAtomicAdd(cube, ivec3(0), 1)", "highp int"),
        ("atomicCounterIncrement(two)", "highp uint"),
        ("unpackHalf2x16(u).x * 9.0", "mediump float"),
        ("step(h, vec2(1))", "mediump vec2"),
        ("mix(ivec2(k), ivec2(1), bvec2(true))", "lowp ivec2"),
        ("lessThan(v, v)", " bvec3"),
        ("sqrt(k), 1.0lf", " double"),
        ("fromAnExtension(u)", "highp ?"),
    ],
)
def test_types_and_precisions(text, expected):
    node = expression(text)
    assert f"{node.precision} {node.type}" == expected


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("N / -5 + TABLE[TABLE.length() - 1]", 5),
        ("gl_WorkGroupSize.x * gl_WorkGroupSize[1] + 010u", 24),
        ("0u - 1u >> 28", 15),
        ("0x80000000", -(2**31)),
        ("max(ivec2(N, 1), 4).yx", (4, 12)),
        ("N > 3 ? int(2.9) : 0", 2),
        ("-7 % 2", None),
        ("1 << 32", None),
        ("k + 1", None),
    ],
)
def test_constants(text, value):
    assert expression(text).value == value


@pytest.mark.parametrize(
    "text",
    [
        "u - (u - u) - u * (u + u)",
        "-(-k) - -k + ~k++ + -(--k)",
        "(u = 1u, u += 2u) > 0u ? (h = 1.0) : k > 0 ? h : -h",
        "(k > 0 ? v : v).x + (1.0).x",
        "pick((k, u))",
        "float[2][1](float[](h), float[](h))[1].length()",
    ],
)
def test_parentheses_stay_where_they_matter(text):
    assert text_of(expression(text)) == text


def test_names_point_to_the_innermost_declaration():
    unit = tree("int a;\nvoid main() { int b = a,\na = a;\nfor (int a = 0; a < 1;) a++;\na--; }")
    names = [node for node in n.walk(unit) if isinstance(node, n.Name)]
    assert [name.variable.line for name in names] == [2, 2, 5, 5, 4]


def test_vulkan_and_unknown_extensions():
    text = """layout(local_size_x_id = 1) in;
        layout(constant_id = 0) const uint K = 4u;
        layout(set = 0, push_constant) uniform P { f16vec2 a; gadget b; } p;
        void main() { [[unroll]] for (;;) { gadget c = p.b; } }"""
    unit = tree(text)
    assert not unit.unparsed
    assert "layout(set = 0, push_constant) uniform P {" in print_unit(unit).text


def test_what_cannot_be_read_stays_as_tokens():
    unit = tree("int a, b;\nvoid main() {\n a = 1;\n if (a) b = (int) 2.0; else { a; }\n a = 3; }")
    (stuck,) = unit.unparsed
    assert (stuck.error.file, stuck.error.line) == ("a.cs", 5)
    assert [variable.name for variable in stuck.mentioned] == ["a", "b"]
    printed = [(line.number, line.code.strip()) for line in print_unit(unit).lines]
    assert printed[-3:-1] == [(5, "if ( a ) b = ( int ) 2.0 ; else { a ; }"), (6, "a = 3;")]


@pytest.mark.parametrize("link", ["a + ", "if (a > 0) a++; else "])
def test_long_chains_need_no_recursion(link):
    unit = tree(f"int a; void main() {{ {link * 2000} a; }}")
    n.rewrite(unit, lambda node: n.Literal("7") if isinstance(node, n.Name) else None)
    assert not unit.unparsed and print_unit(unit).text.count("7") > 2000


@pytest.mark.parametrize(("opening", "closing"), ["()", "{}", ("-", ""), ("f(a[", "])")])
def test_deep_nesting_is_refused(opening, closing):
    unit = tree(f"int a; void main() {{ {opening * 1000} a {closing * 1000}; }}")
    assert "nests deeper" in str(unit.unparsed[0].error)

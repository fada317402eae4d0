"""Fuzzing the instrumenter: broken text gives only gb.Error, and sound text keeps its meaning."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gles_backend as gb
from gles_backend.check.printing import add_prints, lift_texts
from gles_backend.glsl.includes import File, expand, find_shipped
from gles_backend.glsl.preprocess import preprocess, tokenize
from gles_backend.glsl.resources import complete_resources, separate_members
from gles_backend.glsl.scan import scan
from gles_backend.glsl.syntax.parser import parse
from gles_backend.glsl.syntax.printer import print_unit
from tests.support import assert_same

# It has no loop, so that no mutation of it can run for ever.
SOUND = """struct P { vec2 at; mat2 m; uint k[2]; };
layout(std430, binding = 0) buffer U { uint u[]; };
layout(std430) buffer S { uint total; P p[]; } s;
layout(r32f) uniform image2D a, b;
void give(out uint x) { x = 1u; }
void main() {
    uint i = gl_GlobalInvocationID.x, k = u[i]++;
    if (k > 0u) { uint u = 2u; k += u; } else give(s.p[i].k[k]);
    (s.p[u[i]].m[1]).y *= k > 1u ? 2.0 : 3.0;
    atomicAdd(s.total, uint(u.length()));
    imageStore(a, ivec2(i, 0), imageLoad(b, ivec2(i, 0)));
    printf("%u %f", k, s.p[i].at);
}"""
LINES = [tokenize(line) for line in SOUND.splitlines()]
WORDS = [word for line in LINES for word in (*line, "\n")]
EXTRAS = ["", '"', '"%"', "\n#define u", "\n#if 0\n", "\\\n", "gb_text9", "return", "-1", "main"]


def mutations(extras):
    @st.composite
    def mutated(draw):
        words = list(WORDS)
        for _ in range(draw(st.integers(1, 4))):
            at = draw(st.integers(0, len(words)))
            inserted = draw(st.lists(st.sampled_from(sorted({*WORDS, *extras})), max_size=3))
            words[at : at + draw(st.sampled_from([0, 1, 1, 2, 5, 1000]))] = inserted
        return " ".join(words)

    return mutated()


def rewrite(text):
    """Every pass, even on text that the driver would have rejected before."""
    source = expand(File("fuzz.cs", f"#version 430\n{text}"), find_shipped)
    source, _, texts = lift_texts(source, ())
    tokens = preprocess(source)
    unit = parse(source, tokens)
    separate_members(unit)
    complete_resources(unit, scan(unit, tokens).variables)
    add_prints(unit, texts)
    return print_unit(unit)


def run(text):
    p = np.zeros(4, [("at", "f4", 2), ("m", "f4", (2, 2)), ("k", "u4", 2)])
    images = {"a": np.zeros((1, 4)), "b": np.zeros((1, 4))}
    kernel = gb.Kernel.from_source(text, check=True)
    kernel.run(u=np.zeros(4, "u4"), total=0, p=p, **images, global_size=1)


def test_the_seed_of_the_mutations_is_sound(capsys):
    assert "gb_print" in rewrite(SOUND).text
    run(SOUND)
    assert capsys.readouterr().out == "0 0.000000, 0.000000\n"


@pytest.mark.slow
@settings(max_examples=300)
@given(mutations([*EXTRAS, "for", "do", "while", "switch"]))
def test_the_passes_take_any_text(text):
    with contextlib.suppress(gb.Error):
        rewrite(text)


@settings(max_examples=60)
@given(mutations(EXTRAS))
def test_a_kernel_takes_any_text(text):
    with contextlib.suppress(gb.Error):
        run(text)


LENGTH = 8
expressions = st.recursive(
    st.sampled_from([("i",), ("constant", 0), ("constant", 3), ("constant", 9)]),
    lambda inner: st.one_of(
        st.tuples(st.just("load"), inner),
        st.tuples(st.sampled_from(["add", "choose"]), inner, inner),
    ),
    max_leaves=6,
)


def glsl(tree):
    kind, *parts = tree
    if kind in ("i", "constant"):
        return f"{parts[0]}u" if parts else "i"
    # The mask hides what a read outside the tensor gives, which is up to the driver.
    forms = {"load": "(a[{}] & 0u)", "add": "({} + {})", "choose": "(i > 4u ? {} : {})"}
    return forms[kind].format(*map(glsl, parts))


def evaluate(tree, i, strays):
    kind, *parts = tree
    if kind in ("i", "constant"):
        return parts[0] if parts else i
    if kind == "choose":
        return evaluate(parts[i <= 4], i, strays)
    total = sum(evaluate(part, i, strays) for part in parts)
    if kind == "load" and total >= LENGTH:
        strays.append((i, total))
    return total * (kind == "add")


@settings(max_examples=12)
@given(st.lists(expressions, min_size=4, max_size=4))
def test_findings_match_a_simulation(trees):
    trees = [("load", tree) for tree in trees]
    lines = "".join(f"\nb[i] += 1u + {glsl(tree)};" for tree in trees)
    kernel = gb.Kernel.from_source(
        "layout(std430) buffer A { uint a[]; }; layout(std430) buffer B { uint b[]; }; "
        f"void main() {{ uint i = gl_GlobalInvocationID.x; {lines} }}",
        check=True,
    )
    expected = []
    for line, tree in enumerate(trees, 2):
        strays = []
        for i in range(LENGTH):
            evaluate(tree, i, strays)
        expected += [(line, *strays[0], len(strays))] if strays else []
    b = gb.zeros(LENGTH, "uint32")
    with pytest.raises(gb.CheckError) if expected else contextlib.nullcontext() as caught:
        kernel.run(a=gb.zeros(LENGTH, "uint32"), b=b)
    found = caught.value.findings if expected else []
    assert [(f.line, f.invocation[0], f.index, f.count) for f in found] == expected
    assert_same(b, np.full(LENGTH, 4, "uint32"))

import threading
from dataclasses import astuple

import numpy as np
import pytest

import gles_backend as gb

HEAD = """layout(std430) readonly buffer X { highp float x[]; };
layout(std430) writeonly buffer Y { highp float y[]; };
"""
h = np.float16


def job(text, x, size=None, kept=None, **more):
    """`kept` gets the result of each call: 32 bits twice, then as written, then each variable."""
    kernel = gb.Kernel.from_source(text, name="p.cs")

    def work():
        kernel.run(x=x, y=(y := np.zeros_like(x)), global_size=size or len(x), **more)
        if kept is not None:
            kept.append(y)
        return y

    return work


def as_written(text, x, size=None, **more):
    gb.debug.precision(job(text, x, size, kept := [], **more))
    return kept[2]


def test_rounding_is_that_of_float16(each_api, rng):
    edges = [0, -0.0, 2**-25, 3 * 2**-25, 1 + 2**-11, 1 + 3 * 2**-11, 65519, 65520, -np.inf, np.nan]
    x = np.float32([*edges, *rng.normal(size=500) * 10 ** rng.uniform(-9, 6, 500)])
    body = "void main() { uint i = gl_GlobalInvocationID.x; mediump float v = x[i]; y[i] = v; }"
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(as_written(HEAD + body, x), x.astype(h))


FORMULAS = """
struct Pair { mediump float low; highp float high; };
mediump float squared(mediump float v) { return v * v; }
void bump(inout mediump float v, out mediump float w) { v *= 1.1; w = x[0]; }
void main() {
    uint i = gl_GlobalInvocationID.x;
    Pair p = Pair(x[i], x[i]);
    mediump float a = squared(x[i]) + 0.3, list[2] = float[](x[i], 1.0);
    highp float b = x[i], w;
    int k = 0;
    bump(b, w);
    list[k++] -= a * p.low;
    a++;
    mediump vec2 v = vec2(a, list[0]) * a;
    y[i] = (v.x + v.y) * p.high + b + w + float(k);
}"""


def test_operations_against_numpy(each_api, rng):
    x = rng.uniform(0.5, 4, 300).astype("f4")
    a = h(x) * h(x) + h(0.3)
    listed = h(x) - a * h(x)
    a += h(1)
    expected = (a * a + listed * a) * x + h(x) * h(1.1) + h(x[0]) + np.float32(1)
    np.testing.assert_allclose(as_written(HEAD + FORMULAS, x), expected, rtol=1e-6, atol=1e-4)


COPIES = """struct Low { mediump float v; };
highp float taken(inout highp float v) { return v; }
void kept(inout mediump float v) {}
void put(highp float v, out highp float result) { result = v; }
void narrowed(highp float v, out mediump float result) { put(v, result); }
highp float first(highp float list[2]) { return list[0]; }
mediump float same(inout mediump float v) { return v; }
void main() { highp float wide = x[0], got; mediump float m = wide, one = 1.0; %s; y[0] = got; }"""


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("got = m = wide", 2048),
        ("got = m++ + one", 2048),
        ("got = wide < 0.0 ? m : 0.1", h(0.1)),
        ("got = taken(m)", 2048),
        ("kept(wide); got = wide", 2048),
        ("narrowed(wide, got)", 2048),
        ("got = max(m, same(m)) + one", 2048),
        ("mediump float list[2] = float[](wide, wide); got = first(list)", 2048),
        ("mediump float a[1][2]; a[0][1] = wide; highp float b[1][2] = a; got = b[0][1]", 2048),
        ("got = float(Low(wide) == Low(wide - 1.0))", 1),
    ],
)
def test_every_copy_of_a_16_bit_value_is_rounded(statement, expected):
    """In 16 bits, 2049 and 2048 + 1 are both 2048."""
    assert as_written(HEAD + COPIES % statement, np.float32([2049])).item() == float(expected)


def test_checks_allow_an_inout_argument_that_has_not_been_written(open_device):
    text = """void fill(inout mediump float list[2]) { list[0] = x[0]; }
        void main() { mediump float list[2]; fill(list); y[0] = list[0]; }"""
    with open_device(check=True):
        assert as_written(HEAD + text, np.float32([2049])).item() == 2048


SUM = """uniform mediump float gain;
void main() {
    mediump float sum = 0.0;
    highp float weight = 0.5;
    for (int k = 0; k < 4096; ++k) sum += x[k] * weight;
    y[0] = sum * gain / 2048.0;
}"""


def test_the_variable_at_fault(each_api):
    work = job(HEAD + SUM, np.ones(4096, "f4"), 1, gain=1.0)
    with gb.profile() as profile:
        report = gb.debug.precision(work)
    assert report.error == 0.5 and astuple(report.worst) == ("result", (0,), 1.0, 0.5)
    first, *others = report.variables
    assert (first.name, first.file, first.line, first.error) == ("sum", "p.cs", 5, 0.5)
    assert {own.name: own.error for own in others} == dict.fromkeys(["gain", "x", "y", "weight"], 0)
    assert report.needs_highp(atol=1 / 255) == ["sum"] and report.needs_highp(0.5) == []
    assert len({own.source for own in profile.dispatches if own.shader == "p.cs"}) == 1
    with pytest.raises(AssertionError, match=r"(?s)more than 0.1.*sum: 0.5; needs highp"):
        gb.debug.precision(work, atol=0.1)


def test_embedded_llvmpipes_own_16_bits_agree(open_device, rng):
    text = f"""#version 310 es
        {HEAD}
        void main() {{
            highp uint i = gl_GlobalInvocationID.x;
            mediump float v = x[i], sum = 0.0;
            for (int k = 0; k < 40; ++k) sum += x[k] < 2.0 ? v : -v;
            mediump float scaled = sum * v;
            y[i] = scaled;
        }}"""
    with open_device(api="gles", check=False) as device:
        if "llvmpipe" not in device.renderer:
            pytest.skip("only llvmpipe is known to compute mediump in 16 bits")
        work = job(text, rng.random(64, "f4"), kept=(kept := []))
        assert gb.debug.precision(work).error > 0.01
        np.testing.assert_array_equal(work(), kept[2])


def test_fifty_errors_that_only_add_up():
    terms = "".join(f"float v{k} = x[0];\n" for k in range(50))
    total = " + ".join(f"abs(v{k} - uintBitsToFloat(0x3f800800u))" for k in range(50))
    text = f"{HEAD}void main() {{ {terms} y[0] = {total}; }}"
    with gb.profile() as profile:
        report = gb.debug.precision(job(text, np.float32([1 + 2**-12]), 1))
        needed = report.needs_highp(10.5 * 2**-12)
    assert report.error == 0 and [own.error for own in report.variables[1:51]] == [2**-12] * 50
    assert needed[0] == "x" and len(needed) == 41 and profile.compiles <= 4


def test_texture_coordinates_in_a_pipeline(each_api):
    fetch = gb.Kernel.from_source(
        """precision mediump float; uniform sampler2D src; buffer Y { highp float y[]; };
        void main() {
            vec2 uv = vec2((float(gl_GlobalInvocationID.x) + 0.5) / 750.0, 0.5);
            y[gl_GlobalInvocationID.x] = textureLod(src, uv, 0.0).x;
        }""",
        name="fetch.cs",
    )
    stripes = gb.Texture((np.arange(750, dtype="f4") % 2)[None], filter="nearest", wrap="repeat")

    @gb.jit
    def pipeline():
        fetch.run(src=stripes, y=(y := gb.zeros(3000)), global_size=3000)
        gb.Kernel("first.cs").run(src=y * 2, dst=(z := gb.zeros(3000)), gain=1.5)
        return {"z": z}

    report = gb.debug.precision(pipeline)
    exact = (np.arange(3000) + 0.5) / 750
    u = h(exact).astype(float) * 750
    # Drivers differ at the edges of texels, and in the last bit of a quotient.
    is_clear = (abs(u - np.rint(u)) > 0.01) & (h(exact * 0.999999) == h(exact * 1.000001))
    is_wrong = np.floor(u) % 2 != np.arange(3000) % 2
    assert is_wrong.any() and (report.differences["z"] == 3 * is_wrong)[is_clear].all()
    assert report.needs_highp(0.01) == ["uv"] and report.worst.result == "z"
    assert {own.file.rpartition("/")[2] for own in report.variables} == {"fetch.cs", "first.cs"}


def test_a_length_overflows_and_a_loop_never_ends():
    text = f"""{HEAD}void main() {{
        mediump vec2 far = vec2(x[0]);
        float steps = 0.0;
        for (float t = 0.0; t < 3000.0; t += 1.0) steps = t;
        y[0] = length(far); y[1] = steps; }}"""
    report = gb.debug.precision(job(text, np.float32([300, 0]), 1))
    assert report.error == np.inf and report.worst.index == (0,)
    assert {own.name: own.failure for own in report.variables[:2]} == {
        "far": "", "t": "a loop does not end",
    }  # fmt: skip


def test_other_threads_keep_their_bits():
    text = f"{HEAD}void main() {{ mediump float v = x[0]; y[0] = v; }}"
    work = job(text, np.float32([0.1]), kept=(kept := []))
    other = job(text, np.float32([0.1]), kept=(others := []))

    def both():
        (thread := threading.Thread(target=other)).start()
        thread.join()
        return work()

    gb.debug.precision(both)
    assert kept[2] == h(0.1) and all(y == np.float32(0.1) for y in others)


def test_wrong_functions():
    x = gb.ones(1)
    step = gb.Kernel.from_source("buffer X { float x[]; }; void main() { x[0] += 1.0; }")
    for function, words in [
        (None, "takes a function"),
        (lambda: x * 2, "runs no Kernel"),
        (lambda: step.run(x=x), "return its results"),
        (lambda: (step.run(x=x), x), "same data"),
    ]:
        with pytest.raises(gb.ArgumentError, match=words):
            gb.debug.precision(function)

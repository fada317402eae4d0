"""Every expected count here was worked out by hand from the shader beside it."""

import json
from dataclasses import replace

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.runtime.family import choose_family, family_of
from tests.check import corpus
from tests.onnx.support import build
from tests.support import assert_close, assert_same, sample

HEAD = """layout(local_size_x = 32) in;
layout(std430) readonly buffer X { float x[]; };
layout(std430) buffer Y { float y[]; };
uniform int n; %s
void main() { uint i = gl_GlobalInvocationID.x;
"""


@pytest.fixture
def of_16():
    """Subgroups of 16, on whatever GPU the tests run."""
    device = gb.default_device()
    before = family_of(device)
    choose_family(device, replace(before, subgroup_size=16))
    yield
    choose_family(device, before)


def counted(body, declarations="", size=64, x=None, n=0, check=False):
    """`body` starts on line 6. Counting has to leave the result as it is."""
    kernel = gb.Kernel.from_source(HEAD % declarations + body + "\n}", name="k.cs", check=check)
    x = gb.asarray(np.arange(4096, dtype=np.float32) if x is None else np.float32(x))
    given = {"x": x, "n": n, "global_size": size}
    plain, y = gb.zeros(max(size, 4096)), gb.zeros(max(size, 4096))
    kernel.run(y=plain, **given)
    with gb.debug.cost() as c:
        kernel.run(y=y, **given)
    assert_same(y, plain.numpy())
    return c, {line.line: line for line in c.lines}


@pytest.mark.parametrize("check", [False, True])
def test_a_loop_counts_each_iteration(each_api, of_16, check):
    c, lines = counted(
        """float sum = 0.0;
        for (int k = 0; k < n; ++k)
            sum += x[k] * 0.5;
        y[i] = sum;""",
        n=100,
        check=check,
    )
    assert (lines[8].executions, lines[8].float32, lines[8].bytes_loaded) == (6400, 12800, 25600)
    assert lines[7].integer == 64 * (101 + 100)  # tests and steps
    assert (c.arithmetic, c.bytes_loaded, c.bytes_stored) == (12800 + 64 * 201, 25600, 256)
    assert lines[8].cache_lines == 4 * 100  # each subgroup of 16 reads one address
    assert (c.lines[0].file, c.lines[0].line, c.idle_lanes, c.is_sampled) == ("k.cs", 8, 0, False)


def test_arithmetic_by_kind_and_width():
    _, lines = counted(
        """vec4 v = vec4(x[i], x[i + 1u], 2.0, 3.0);
        float a = dot(v, v);
        float b = exp(a) / a;
        int c = int(b) / (n + 1) + (int(i) >> 2);
        mediump float d = a, e = b;
        mediump float f = d * e + d;
        vec2 g = mat2(a, b, b, f) * vec2(f, a);
        y[i] = g.x + g.y + float(c);"""
    )

    def each(line, *kinds):
        return [getattr(lines[line], kind) / 64 for kind in ("arithmetic", *kinds)]

    assert each(7, "float32") == [5, 5]  # two of the four products are constants
    assert each(8, "special") == [2, 2]
    assert each(9, "conversion", "division", "integer") == [5, 1, 1, 3]
    assert each(11, "float16") == [2, 2]
    assert each(12, "float32") == [6, 6]
    assert each(13, "float32", "conversion") == [3, 2, 1]


def test_what_any_compiler_removes_is_not_counted():
    c, lines = counted(
        """float unused = sqrt(x[i + 9u]);
        float sum = x[i] * x[i];
        for (int k = 0; k < 4; ++k)
            sum = scaled(sum, k);
        y[i] = sum;""",
        "float scaled(float v, int k) { if (k == 2) return v; return v * float(k + 2); }",
    )
    assert (lines[6].executions, lines[6].arithmetic, lines[9].executions) == (64, 0, 256)
    assert (c.loads, c.integer, c.float32, lines[4].float32) == (64, 0, 64 * 4, 64 * 3)


def test_a_short_loop_over_an_array_is_unrolled():
    c, _ = counted(
        """float v[3] = float[](x[0], x[1], x[2]);
        for (int k = 0; k < v.length(); ++k) v[k] *= 2.0;
        y[i] = v[0] + v[2];"""
    )
    assert (c.integer, c.float32, c.loads) == (0, 64 * 3, 64 * 2)


def test_a_load_after_a_return_serves_no_later_one():
    c, _ = counted(
        "y[i] = some(i) + x[i];", "float some(uint i) { if (i >= 10u) return 0.0; return x[i]; }"
    )
    assert c.loads == 10 + 64


def test_an_indirect_launch_within_other_tools():
    kernel = gb.Kernel.from_source(HEAD % "" + "if (i < 5u) y[i] = x[i] + 1.0; }")
    x, y, groups = gb.ones(128), gb.zeros(128), gb.Groups(gb.asarray(np.uint32([3, 1, 1])))
    with gb.debug.cost() as outer, gb.debug.coverage() as covered, gb.debug.cost() as inner:
        kernel.run(x=x, y=y, n=0, global_size=groups)
    [line] = (line for line in inner.lines if (line.file, line.line) == ("<string>", 6))
    assert (outer.float32, line.stores, line.integer, covered.percent) == (5, 5, 96, 100)


def test_a_store_makes_a_load_count_again():
    c, _ = counted("float a = y[i]; y[i] = a + x[0]; y[i] = y[i] * x[0];")
    assert (c.loads, c.stores) == (64 * 3, 64 * 2)


@pytest.mark.parametrize(
    ("index", "each"), [("i", 1), ("i + 1u", 2), ("2u * i", 2), ("16u * i", 16), ("i / 32u", 1)]
)
def test_cache_lines_of_a_subgroup(of_16, index, each):
    _, lines = counted(f"float v = x[{index}];\ny[i] = v;")
    assert (lines[6].cache_lines, lines[7].cache_lines) == (4 * each, 4)


def test_subgroups_are_those_of_the_imitated_chip():
    with gb.Device(limits="adreno-630"):
        c, lines = counted("y[i] = x[0];")
    assert (lines[6].idle_lanes, c.cache_lines) == (64, 2 * (1 + 2))  # groups of 32 in waves of 64


def test_idle_lanes_in_branches(of_16):
    _, lines = counted(
        """float v = x[i];
        if (i % 4u == 0u)
            v = sqrt(v);
        else if (i < 16u)
            v = sin(v);
        for (int k = 0; k < n; ++k)
            if ((int(i) + k) % 2 == 0)
                v += 1.0;
        for (uint k = 0u; k < i % 16u * 10u; ++k)
            v *= 0.5;
        y[i] = v > 100.0 ? log(v) : v;""",
        n=6,
    )

    def lanes(line):
        return lines[line].executions, lines[line].idle_lanes

    assert [lanes(7), lanes(8), lanes(9), lanes(10)] == [(64, 0), (16, 48), (48, 16), (12, 4)]
    assert lanes(13) == (192, 192)  # half the lanes, though each is busy as often as any other
    assert lanes(15) == (4 * 1200, 4 * (16 * 150 - 1200))
    assert lines[16].special == 0


def test_jumps_depend_on_the_data():
    x = np.zeros(4096)
    x[[3, 20]] = -1, 1
    _, lines = counted(
        """if (i >= 40u) return;
        float v = 1.0;
        for (int k = 0; k < n; ++k) {
            if (x[k] < 0.0) continue;
            v *= 1.5;
            if (x[k] > 0.0) break;
            v += 2.0;
        }
        switch (i % 4u) {
            case 0u: v = sin(v);
            case 1u: v = cos(v); break;
            default: v += 1.0;
        }
        y[i] = v;""",
        x=x,
        n=99,
    )
    runs = [lines[line].executions for line in (7, 9, 10, 12, 15, 16, 17, 19)]
    assert runs == [40, 40 * 21, 40 * 20, 40 * 19, 10, 20, 20, 40]
    assert (lines[15].special, lines[16].special, lines[10].float32) == (10, 20, 800)


def test_shared_memory_atomics_and_barriers():
    c, _ = counted(
        """uint lane = gl_LocalInvocationID.x;
        if (lane == 0u) total = 0u;
        tile[lane / 8u][lane % 8u] = vec2(x[i]);
        barrier();
        atomicAdd(total, lane);
        barrier();
        y[i] = tile[lane % 4u][1].y + float(total);""",
        "shared vec2 tile[4][8]; shared uint total;",
    )
    assert (c.shared_accesses, c.shared_bytes) == (2 + 3 * 64, 8 + 64 * (8 + 4 + 4))
    assert (c.atomics, c.barriers, c.loads, c.stores) == (64, 128, 64, 64)


def test_textures():
    kernel = gb.Kernel.from_source(
        """layout(local_size_x = 8, local_size_y = 8) in;
        uniform highp sampler2D src;
        layout(rgba32f) writeonly uniform highp image2D dst;
        void main() {
            ivec2 at = ivec2(gl_GlobalInvocationID.xy);
            imageStore(dst, at, texelFetch(src, at, 0) + texture(src, vec2(0.5)));
        }""",
        name="t.cs",
    )
    with gb.debug.cost() as c:
        kernel.run(src=gb.zeros((8, 16, 4), "uint8"), dst=gb.empty((8, 16, 4)))
    [line] = (line for line in c.lines if (line.file, line.line) == ("t.cs", 6))
    assert (line.texture_fetches, line.bytes_loaded) == (256, 256 * 4)
    assert (line.stores, line.bytes_stored, line.float32) == (128, 128 * 16, 128 * 4)


def test_a_large_launch_is_counted_whole_and_says_what_it_sampled():
    size = 100_000 * 32
    c, lines = counted(
        "if (i == 1234567u)\ny[0] = sqrt(x[n]);\nelse if (i > 0u) y[i] = 1.0;", size=size
    )
    assert (lines[7].special, c.stores) == (1, size - 1)
    assert c.cache_lines == pytest.approx(size / 16, rel=0.01)
    assert c.is_sampled and "of the 100,000 groups" in str(c)


@pytest.mark.exhaustive
def test_counts_past_32_bits():
    body = "float v = x[0];\nfor (int k = 0; k < n; ++k)\nv = v * 0.5 + 1.0;\ny[i] = v;"
    assert counted(body, size=1 << 17, n=33_000)[1][8].float32 == 2 * 33_000 << 17


def test_operators_jit_and_programs():
    a, b = gb.asarray(sample(4096)), gb.asarray(sample(4096))

    def function(a, b):
        return a * b + a

    counts = []
    for call in (function, gb.jit(function), gb.record(function, a, b)):
        expected = call(a, b).numpy()
        with gb.debug.cost() as c:
            result = call(a, b)
        assert_same(result, expected)
        counts.append((len(c.launches), c.float32, c.bytes_loaded // 4096, c.bytes_stored // 4096))
    assert counts == [(2, 8192, 16, 8), (1, 8192, 8, 4), (1, 8192, 8, 4)]


def test_a_product_on_a_chip():
    with gb.Device(limits="mali-g610"):
        a, b = sample((32, 64)), sample((64, 64))
        with gb.debug.cost() as c:
            result = gb.asarray(a) @ gb.asarray(b)
        assert_close(result, a @ b, atol=1e-5)
    assert c.float32 == 2 * 32 * 64 * 64
    assert c.lines[0].file == "ops/matmul/matmul_mobile.cs"


def test_a_model_at_several_sizes():
    model = build("y = Exp(x)", {"x": sample(1)})
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "n"
    session = gb.onnx.Session(model)
    for size in (1024, 2048, 3072, 4096):
        with gb.debug.cost() as c:
            session.run(None, {"x": sample(size)})
        assert (c.special, c.bytes_loaded, c.bytes_stored) == (size, 4 * size, 4 * size)


def test_the_report(of_16):
    c, _ = counted("y[i] = x[16u * i] * 2.0;  // <b>")
    assert "64    6 | y[i] = x[16u * i] * 2.0;" in str(c)
    assert "128 operations (64 float32, 64 integer)" in str(c)
    assert "&lt;b&gt;" in c._repr_html_()
    assert json.loads(json.dumps(c.as_json()))["lines"][0]["cache_lines"] == 68
    with gb.debug.cost() as empty:
        pass
    assert (empty.arithmetic, empty.lines, str(empty)) == (0, [], "cost: no shader ran")


@pytest.mark.slow
@pytest.mark.parametrize("name", corpus.CASES)
def test_counting_changes_no_result_of_the_corpus(name):
    case = corpus.CASES[name]()
    with gb.debug.cost() as c:
        results = case.run(corpus.text_of(name), False)
    for output, expected in case.expected.items():
        np.testing.assert_allclose(results[output], expected, rtol=1e-4, atol=1e-4)
    assert c.bytes_stored + c.atomics > 0


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_work_that_an_app_would_not_do_is_named(dtype, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fill.cs").write_text("""layout(rgba8) writeonly uniform image2D dst;
        void main() { imageStore(dst, ivec2(gl_GlobalInvocationID.xy), vec4(0.5)); }""")
    dst = gb.zeros((4, 4, 4), dtype)
    with gb.debug.cost() as cost:
        gb.Kernel(tmp_path / "fill.cs").run(dst=dst)
    for text in str(cost), str(cost.estimate(gflops=1, gbps=1)):
        assert "2 launches to fill or read textures" in text
        assert ("fill.cs emulates an image's format" in text) == (dtype == "float32")
    assert "\n  fill.cs " in text


@pytest.mark.parametrize(
    "loop",
    [
        "for (; k < n; v += 0.5) { %s }",
        "for (int step = 0; step < 8; ++step, v += 0.5) { %s }",
        "v -= 0.5; while (bool(v += 0.5)) { %s }",
        "do { %s } while (bool(v += 0.5));",
    ],
)
def test_a_loop_steps_after_continue_but_not_after_break(each_api, loop):
    body = "if (++k == n - 8) continue; if (k >= n - 5) break;"
    text = f"float v = x[i] + 1.0; int k = 0;\n{loop % body}\ny[i] = v;"
    _, lines = counted(text, n=9)
    assert lines[7].float32 == 64 * (3 + 2 * loop.startswith("v -="))

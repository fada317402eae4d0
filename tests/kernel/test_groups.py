"""Whole groups, indirect dispatch, atomic counters and arrays of blocks."""

import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_same, sample

NUMBERING = """
layout(local_size_x = 4, local_size_y = 2) in;
layout(std430) buffer B { uint seen[]; };
void main() { seen[gl_GlobalInvocationID.y * 16u + gl_GlobalInvocationID.x] += 1u; }"""


def covered(x, y):
    return np.uint32((np.arange(16) < 4 * x) & (np.arange(6)[:, None] < 2 * y))


@pytest.mark.parametrize("check", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_whole_groups_given_or_from_the_device(each_api, check):
    kernel = gb.Kernel.from_source(NUMBERING, check=check)
    table = gb.zeros((3, 100), "uint32")
    for x, y in [(3, 2), (1, 3), (0, 1)]:
        table[1, 70:73], table[:, 0] = [x, y, 1], [x, y, 1]
        for counts in [(x, y), [(x, y, 1)], [table[1, 70:73]], [table[:, 0]]]:
            kernel.run(seen=(seen := gb.zeros((6, 16), "uint32")), global_size=gb.Groups(*counts))
            assert_same(seen, covered(x, y))


def test_one_shader_sizes_the_next_with_one_plan(open_device):
    size = gb.Kernel.from_source("buffer B { uint n[3]; }; void main() { n[0] += 1u; }")
    kernel = gb.Kernel.from_source(NUMBERING)
    with open_device(check=False):
        n, seen = gb.asarray([0, 1, 1], "uint32"), gb.zeros((6, 16), "uint32")
        with gb.profile() as profile:
            for _ in range(3):
                size.run(n=n, global_size=1)
                kernel.run(seen=seen, global_size=gb.Groups(n))
    assert profile.plans == 2
    assert_same(seen, covered(1, 1) + covered(2, 1) + covered(3, 1))


@pytest.mark.parametrize("way", ["eager", "jit", "record"])
@pytest.mark.parametrize("axis", range(3))
def test_counts_above_the_limit_raise_at_the_next_read(axis, way, open_device):
    kernel = gb.Kernel.from_source(
        "layout(local_size_x = 1) in; buffer B { uint n; }; void main() { atomicAdd(n, 1u); }"
    )
    with open_device(limits="minimum", check=False):
        n, counts = gb.zeros((), "uint32"), gb.asarray([1, 1, 1], "uint32")

        def run():
            kernel.run(n=n, global_size=gb.Groups(counts[::-1]))

        run = gb.record(run) if way == "record" else gb.jit(run) if way == "jit" else run
        n[...], counts[2 - axis] = 0, 65536
        run()
        with pytest.raises(gb.LimitError, match=f"groups in {'xyz'[axis]} was 65536"):
            n.item() if axis else gb.synchronize()
        assert n.item() == 0
        counts[2 - axis] = 65535
        run()
        assert n.item() == 65535


def test_bad_groups():
    for counts in [(-1,), (1.0,), (1, 2.5), (gb.zeros(2, "uint32"),), (gb.zeros(3),), ("x",)]:
        with pytest.raises(gb.ArgumentError):
            gb.Groups(*counts)
    sizeless = gb.Kernel.from_source("buffer B { uint n; }; void main() { n = 1u; }")
    with pytest.raises(gb.ArgumentError, match="give it a local_size"):
        sizeless.run(n=0, global_size=gb.Groups(1))
    counts = gb.Groups(gb.asarray([1, 2**32 - 1, 1], "uint32"))
    with pytest.raises(gb.LimitError, match="groups in y"):
        gb.Kernel.from_source(NUMBERING, check=True).run(
            seen=gb.zeros(1, "uint32"), global_size=counts
        )


@pytest.mark.parametrize("option", ["global_size", "step"])
def test_a_float_is_refused_even_after_its_integer(option):
    kernel = gb.Kernel.from_source("buffer B { float x[]; }; void main() { x[0] = 1.0; }")
    x = gb.zeros(1)
    for right, wrong in [(1, 1.0), ((1, 1), (1.0, 1))]:
        kernel.run(x=x, **{option: right})
        with pytest.raises(gb.ArgumentError, match=option):
            kernel.run(x=x, **{option: wrong})


@pytest.mark.parametrize("check", [False, True])
def test_atomic_counters(each_api, check):
    kernel = gb.Kernel.from_source(
        """
        layout(binding = 0, offset = 4) uniform atomic_uint kept;
        layout(binding = 0) uniform atomic_uint left[2];
        layout(std430) readonly buffer A { int a[]; };
        layout(std430) buffer B { int positive[]; };
        uint take(atomic_uint counter) { return atomicCounterIncrement(counter); }
        void main() {
            int value = a[gl_GlobalInvocationID.x];
            if (value > 0) positive[take(kept)] = value;
            else atomicCounterDecrement(left[1]);
        }""",
        check=check,
    )
    a = sample(300, "int32")
    expected = np.sort(a[a > 0])
    kept, left, positive = gb.zeros((), "uint32"), np.array([5, 1000]), gb.zeros(300, "int32")
    kernel.run(a=a, positive=positive, kept=kept, left=left)
    assert (kept.item(), left.tolist()) == (len(expected), [5, 700 + len(expected)])
    assert_same(np.sort(positive.numpy()[: len(expected)]), expected)
    kernel.run(a=a, positive=positive, kept=0, left=left)  # a number only gives the start


@pytest.mark.parametrize("check", [False, True])
def test_arrays_of_blocks(each_api, check):
    kernel = gb.Kernel.from_source(
        """#version 310 es
        layout(std430, binding = 1) readonly buffer In { float x[]; } inputs[2];
        layout(std430) writeonly buffer Out { float y[]; };
        layout(std140) uniform Gains { float gain; vec2 bias; } gains[2];
        const int LAST = 1;
        void main() {
            uint i = gl_GlobalInvocationID.x;
            y[i] = gains[0].gain * inputs[0].x[i] + gains[LAST].gain * inputs[LAST].x[i]
                + gains[1].bias.y * float(inputs.length() * inputs[0].x.length());
        }""",
        check=check,
    )
    x, y = np.float32(sample((2, 5), "int8")), gb.empty(5)
    for given in (list(x), gb.asarray(x)):
        kernel.run(x=given, y=y, gain=[2, 3], bias=[(0, 0), (0, 100)])
        assert_same(y, 2 * x[0] + 3 * x[1] + 1000)
    with pytest.raises(
        gb.ArgumentError, match=r"x \(list of float\[\] input\) takes 2 items, not 3"
    ):
        kernel.run(x=[x[0]] * 3, y=y, gain=[2, 3], bias=[(0, 0), (0, 100)])


VARYING = """#version VERSION
layout(std430) buffer B { int x[]; } b[3];
void twice(inout int value) { value *= 2; }
void main() {
    uint i = gl_GlobalInvocationID.x;
    for (int k = 1; k < b.length(); ++k) {
        b[k].x[i] += b[k - 1].x[i];
        twice(b[k].x[i]);
        atomicAdd(b[INDEX].x[i], b[k].x.length());
    }
}"""


@pytest.mark.slow
def test_a_block_chosen_at_run_time(each_api):
    x = np.arange(6).reshape(3, 2)
    gb.Kernel.from_source(VARYING.replace("VERSION", "430"), defines={"INDEX": "k"}).run(x=x)
    assert x.tolist() == [[0, 1], [6, 10], [22, 32]]


@pytest.mark.parametrize(
    ("version", "index", "line", "cause"),
    [
        ("310 es", "k", 7, "only a constant"),
        ("430", "k++", 9, "in a variable first"),
        ("430", "3", 9, "outside 0 to 2"),
    ],
)
def test_bad_indices_of_blocks(version, index, line, cause):
    kernel = gb.Kernel.from_source(VARYING.replace("VERSION", version), defines={"INDEX": index})
    with pytest.raises(gb.CompileError, match=cause) as caught:
        kernel.run(x=np.zeros((3, 2), int))
    assert caught.value.line == line


def test_counts_are_read_where_shared_memory_bounds_a_dispatch(open_device):
    kernel = gb.Kernel.from_source(
        """layout(local_size_x = 1) in;
        shared uint big[4096];
        buffer B { uint groups; };
        void main() { big[gl_WorkGroupID.x] = 1u; atomicAdd(groups, big[gl_WorkGroupID.x]); }""",
        check=False,
    )
    with open_device(limits="mali-g52"), gb.profile() as profile:
        counts, groups = gb.asarray([4096, 2, 1], "uint32"), gb.zeros((), "uint32")
        kernel.run(groups=groups, global_size=gb.Groups(counts))
    assert groups.item() == 8192
    assert sum(dispatch.shader == "<string>" for dispatch in profile.dispatches) > 1


def test_a_grid_of_counters_after_a_default_offset():
    kernel = gb.Kernel.from_source(
        """layout(binding = 0, offset = 8) uniform atomic_uint;
        layout(binding = 0) uniform atomic_uint c[2][2];
        void main() { atomicCounterIncrement(c[1][0]); atomicCounterDecrement(c[0][1]); }""",
        check=True,
    )
    kernel.run(c=(c := np.full((2, 2), 5)), global_size=3)
    assert c.tolist() == [[5, 2], [8, 5]]

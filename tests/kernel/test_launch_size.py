"""No invocation outside the global size may run, whichever way the shader uses its groups."""

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.kernel.kernel import definition_of
from tests.support import HEADER, assert_same, dialect

COUNTER = """
layout(std430, binding = 0) buffer Seen { uint seen[]; };
void main() { atomicAdd(seen[0], 1u); SNIPPET; }"""


def count(snippet, global_size, header=HEADER, **options):
    seen = np.zeros(4, np.uint32)
    kernel = gb.Kernel.from_source(header + COUNTER, defines={"SNIPPET": snippet}, **options)
    kernel.run(seen=seen, global_size=global_size)
    return seen.tolist()


@pytest.mark.parametrize("size", [(1, 1, 1), (1000, 1, 1), (55, 55, 3), (1, 9000, 1), (2, 3, 999)])
def test_guard(size):
    assert count("", size)[0] == np.prod(size)


def test_guard_with_a_fixed_local_size():
    assert count("", (10, 3), local_size=(8, 2))[0] == 30
    assert count("", (10, 3), header="layout(local_size_x = 8, local_size_y = 2) in;")[0] == 30
    assert count("", (10, 3), header="")[0] == 30


EXTENT = "atomicMax(seen[1], uint(int(gl_NumWorkGroups.x) * int(gl_WorkGroupSize.x)))"


@pytest.mark.parametrize("size", [(55, 6, 7), (257, 1, 1)])
def test_extent_from_the_launch(size):
    assert count(EXTENT, size)[:2] == [np.prod(size), size[0]]


def test_extent_gets_a_large_group():
    kernel = dialect(COUNTER, defines={"SNIPPET": EXTENT})
    device = gb.default_device()
    assert (
        np.prod(
            definition_of(kernel).compile(device).for_launch((55, 6, 7), device.limits).local_size
        )
        > 100
    )


def test_extent_refuses_a_size_that_does_not_divide():
    assert count(EXTENT, 12, local_size=4)[:2] == [12, 12]
    with pytest.raises(gb.ArgumentError, match=r"\(4, 1, 1\) must divide .* \(10, 1, 1\)"):
        count(EXTENT, 10, local_size=4)


@pytest.mark.parametrize("value", ["gl_LocalInvocationID.x + 1u", "uint(LOCAL_SIZE_X)"])
def test_other_uses_of_the_group(value):
    assert count(f"atomicMax(seen[1], {value})", 10)[:2] == [10, 1]
    assert count(f"atomicMax(seen[1], {value})", 10, local_size=4)[:2] == [12, 4]


def test_shared_memory_needs_a_local_size():
    with pytest.raises(gb.ArgumentError, match="give its local_size"):
        count("barrier()", 8)
    assert count("barrier()", 8, local_size=4)[0] == 8


def test_own_local_size_macros():
    header = "#define LOCAL_SIZE_X 4\nlayout(local_size_x = LOCAL_SIZE_X) in;"
    assert count("barrier()", 6, header=header)[0] == 8


def test_conflicting_local_sizes():
    with pytest.raises(gb.ArgumentError, match="fixes its own"):
        count("", 8, header="layout(local_size_x = 8) in;", local_size=4)


def test_an_empty_launch_runs_nothing():
    assert count("", (4, 0))[0] == 0


@pytest.mark.parametrize("axis", range(3))
def test_more_groups_than_the_driver_takes(axis, minimum_device):
    size = tuple(70000 if a == axis else 1 for a in range(3))
    seen = np.zeros((70000, 4), np.uint32)
    dialect(f"""
        layout(std430, binding = 0) writeonly buffer Seen {{ uvec4 seen[]; }};
        void main() {{
            seen[gl_GlobalInvocationID[{axis}]] = uvec4(
                gl_WorkGroupID[{axis}], gl_NumWorkGroups[{axis}], gl_LocalInvocationIndex, 1);
        }}""").run(seen=seen, global_size=size)
    assert_same(seen, np.c_[np.arange(70000), np.tile([70000, 0, 1], (70000, 1))].astype("u4"))


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("", {"local_size": (16, 16)}, "256, but the limit group_invocations is 128"),
        ("", {"local_size": (1, 1, 128)}, "128, but the limit local_size is 64"),
        (
            "const int N = 8 * LOCAL_SIZE_X; struct S { vec4 a; float b[4]; }; shared S s[N][N];",
            {"local_size": 4},
            "32768, but the limit shared_bytes is 16384",
        ),
        (
            "layout(std430, binding = 4) buffer B { uint b[]; };",
            {"defines": {"SNIPPET": "b[0] = 1u"}},
            "5, but the limit storage_bindings is 4",
        ),
        (
            "".join(f"layout(binding = {k}) buffer B{k} {{ uint b{k}[]; }};" for k in range(4)),
            {"defines": {"SNIPPET": "b0[0] = b1[0] + b2[0] + b3[0]"}},
            "5, but the limit storage_blocks is 4",
        ),
        (
            "layout(std140) uniform U { vec4 u[1025]; };",
            {"defines": {"SNIPPET": "seen[1] = uint(u[seen[2]].x)"}},
            "16400, but the limit uniform_block_bytes is 16384",
        ),
    ],
)
def test_minimum_limits(source, options, message, minimum_device):
    kernel = dialect(source + COUNTER, **{"defines": {"SNIPPET": ""}, **options})
    with pytest.raises(gb.LimitError, match=message):
        kernel.run(seen=gb.zeros(4, "uint32"), global_size=1)


def test_a_tensor_past_the_binding_limit(minimum_device):
    kernel = dialect(COUNTER, defines={"SNIPPET": ""})
    with pytest.raises(gb.LimitError, match=r"134217732, but the limit \w+ is 134217728"):
        kernel.run(seen=gb.empty(2**25 + 1, "uint32"), global_size=1)


def test_a_launch_past_all_reason():
    with pytest.raises(gb.LimitError, match="limit"):
        count("", (2**31, 2**31, 2**31))
    with pytest.raises(gb.LimitError, match="limit"):
        count("", 2**32)


def test_an_extent_whose_local_size_is_partly_in_the_text():
    kernel = gb.Kernel.from_source("""
        layout(local_size_x = LOCAL_SIZE_X, local_size_y = 8) in;
        buffer X { uint x[]; };
        void main() { atomicMax(x[0], (gl_NumWorkGroups * gl_WorkGroupSize).y); }""")
    x = gb.zeros(1, "uint32")
    with pytest.raises(gb.ArgumentError, match=r"\(6, 8, 1\) must divide"):
        kernel.run(x=x, global_size=(6, 5))
    assert x.item() == 0
    kernel.run(x=x, global_size=(6, 16))
    assert x.item() == 16

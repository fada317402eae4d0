"""Shared memory, barriers, and handing data from one group to another."""

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.check import prepare
from tests.check.cases import assert_cases, outcome
from tests.support import assert_same

TOP = """layout(local_size_x = 16) in;
layout(std430) coherent buffer B { uint b[]; }; uniform uint n;
shared uint s[16], total; shared uvec2 pairs[16];
uint exchanged(uint x) { s[gl_LocalInvocationID.x] = x; barrier(); return s[0]; }"""
START = "uint i = gl_GlobalInvocationID.x, l = gl_LocalInvocationID.x;"
ARGUMENTS = {"b": np.zeros(32, "u4"), "n": 16}
DIVERGENT = "divergent-barrier barrier()"

SHARING = [
    ("s[l] = l; barrier(); b[i] = s[15u - l];",),
    ("s[l] = l; b[i] = s[(l + 1u) % 16u];", "race s"),
    ("s[l] = l; b[i] = s[max(l, 1u) - 1u];", "race s"),
    ("s[l] = l; barrier(); s[l] += s[0];", "race s"),
    ("total = l;", "race total"),
    ("pairs[l / 2u][l & 1u] = l; barrier(); b[i] = pairs[l / 2u].x;",),
    ("if (l < 15u) s[l] = l; barrier(); b[i] = s[l];", "uninitialized s"),
    ("pairs[l].x = l; barrier(); uvec2 both = pairs[l]; b[i] = both.x;", "uninitialized pairs"),
    ("atomicAdd(total, 1u);", "uninitialized total"),
    ("if (l == 0u) total = 0u; atomicAdd(total, 1u);", "race total"),
    ("if (l == 0u) total = 0u; barrier(); atomicAdd(total, 1u); if (l == 15u) b[i] = total;",
     "race total"),
    ("s[l + 1u] = l;", "out-of-bounds-write s"),
    ("barrier(); b[i] = l; if (l == 15u) b[i] = b[i - 1u];", "race b"),
    ("b[i] = l; memoryBarrierBuffer(); barrier(); uint x = b[i ^ 1u]; barrier(); b[i] = x;",),
    ("b[i] = exchanged(l); b[i] += exchanged(i);", "race s"),
]  # fmt: skip

BARRIERS = [
    ("if (l < 8u) barrier();", DIVERGENT),
    ("if (l < n) barrier();",),
    ("if (l < 8u) barrier(); else barrier();", DIVERGENT),
    ("if (i >= 20u) return; barrier();", DIVERGENT),
    ("if (i >= n) return; barrier(); if (l > 3u) return; b[i] = 1u;",),
    ("if (l == 0u) { if (n == 0u) return; } barrier();",),
    ("if (l < 8u) { if (n == 0u) barrier(); } barrier();",),
    ("for (uint k = l; k < 24u; k += 16u) barrier();", DIVERGENT),
    ("for (uint k = 0u; k < n; ++k) { if (l == k) break; barrier(); }", DIVERGENT),
    ("for (uint k = 0u; k < n; ++k) { barrier(); if (l == k) continue; b[i]++; }",),
    ("b[i] = l > 0u ? exchanged(l) : 0u;", DIVERGENT),
    ("switch (l / n) { case 0u: barrier(); break; default: barrier(); }",),
    ("switch (n) { case 16u: if (l == 1u) break; default: barrier(); }", DIVERGENT),
]


@pytest.mark.parametrize("cases", [SHARING, BARRIERS], ids=["sharing", "barriers"])
def test_cases(cases):
    assert_cases(TOP, START, cases, ARGUMENTS)


FENCED = """layout(local_size_x = 16) in;
layout(std430) buffer A { uint a[]; }; layout(std430) coherent buffer B { uint b[]; };
layout(r32ui) coherent uniform highp uimage2D image;
#define STORE imageStore(image, ivec2(i, 0), uvec4(1))
#define LOAD a[i] = imageLoad(image, ivec2(i ^ 1u, 0)).x"""
FENCES = [
    ("b[i] = 1u; barrier(); a[i] = b[i ^ 15u];", "race b"),
    ("b[i] = 1u; memoryBarrierBuffer(); barrier(); a[i] = b[i ^ 15u];",),
    ("b[i] = 1u; memoryBarrierImage(); barrier(); b[i ^ 1u] = 2u;", "race b"),
    ("memoryBarrier(); b[i] = 1u; barrier(); memoryBarrier(); a[i] = b[i ^ 1u];", "race b"),
    ("b[i] = 1u; if (l > 0u) memoryBarrier(); barrier(); a[i] = b[i]; atomicAdd(b[i - l], 1u);",
     "race b"),
    ("b[i] = 1u; groupMemoryBarrier(); a[i] = 1u; barrier(); a[i] = b[i ^ 1u];",),
    ("b[i] = 1u; barrier(); memoryBarrier(); barrier(); a[i] = b[i ^ 1u];",),
    ("a[i] = b[i ^ 1u]; barrier(); b[i] = a[i];",),
    ("STORE; memoryBarrierBuffer(); barrier(); LOAD;", "race image"),
    ("STORE; memoryBarrierImage(); barrier(); LOAD;",),
]  # fmt: skip
FENCED_ARGUMENTS = {name: np.zeros(32, "u4") for name in "ab"} | {"image": np.zeros((1, 32), "u4")}


def test_a_barrier_orders_buffers_and_images_only_after_a_fence():
    assert_cases(FENCED, START, FENCES, {**FENCED_ARGUMENTS, "global_size": 32})


def test_strict_mode_also_wants_coherent():
    fenced = "{0}[i] = 1u; memoryBarrierBuffer(); barrier(); {1}[i] = {0}[i ^ 1u];"
    cases = [(fenced.format("a", "b"), "race a"), (fenced.format("b", "a"),)]
    arguments = {**FENCED_ARGUMENTS, "global_size": 32}
    assert_cases(FENCED, START, cases, arguments, check="strict")
    assert_cases(FENCED, START, [cases[0][:1]], arguments)


def kernel_of(body, top=TOP):
    return gb.Kernel.from_source(f"{top}\nvoid main() {{ {START}\n{body} }}", check=True)


def test_a_race_names_both_lines_and_both_invocations():
    kernel = kernel_of("if (i == 19u) total = 1u;\nif (i == 27u) b[0] = total;")
    (found,) = outcome(kernel, **ARGUMENTS)
    sides = {6: (19, 0, 0), 7: (27, 0, 0)}
    assert found.invocation == sides.pop(found.line)
    ((line, other),) = sides.items()
    assert f"invocation {other}" in found.detail and f"line {line}" in found.detail


def test_an_early_return_is_named():
    (found,) = outcome(kernel_of("if (i >= 20u) return;\nb[i] = 1u;\nbarrier();"), **ARGUMENTS)
    assert (found.line, found.invocation, found.count) == (8, (16, 0, 0), 4)
    assert "line 6" in found.detail


def test_a_comment_allows_a_kind_on_its_line():
    body = "if (l == 0u) total = 0u; barrier();\ntotal = 1u; // gb: allow {}\nb[i] = total;"
    assert not outcome(kernel_of(body.format("nan, race")), **ARGUMENTS)
    assert outcome(kernel_of(body.format("nan")), **ARGUMENTS)


def test_updates_by_compare_and_swap_are_no_race():
    kernel = kernel_of("""if (l == 0u) total = 0u;
        barrier();
        uint old = total, seen;
        while ((seen = atomicCompSwap(total, old, old + l)) != old) old = seen;
        barrier();
        b[i] = total;""")
    kernel.run(b=(b := gb.zeros(32, "uint32")), n=0)
    assert_same(b, np.full(32, 120, "uint32"))


@pytest.mark.slow
def test_all_of_shared_memory_in_more_groups_than_one_dispatch_can_shadow(monkeypatch):
    words = gb.default_device().limits.shared_bytes // 4
    monkeypatch.setattr(prepare, "MAX_SCRATCH_WORDS", 3 * words)
    top = f"""layout(local_size_x = 64) in; layout(std430) buffer B {{ uint b[]; }};
        uniform uint lazy; shared uint s[{words}];"""
    body = f"if (i != lazy) s[{words - 1}u - l] = i; barrier(); b[i] = s[{words - 64}u + l];"
    kernel, b = kernel_of(body, top), gb.zeros(448, "uint32")
    kernel.run(b=b, lazy=999)
    assert_same(b, np.arange(448, dtype="uint32") ^ 63)
    (found,) = outcome(kernel, b=b, lazy=447)
    assert (found.kind, found.invocation, found.index) == ("uninitialized", (384, 0, 0), words - 64)


LAST_GROUP = """layout(local_size_x = 8) in;
layout(std430) coherent buffer P { uint partial[]; };
layout(std430) buffer T { uint ticket, total; };
shared bool is_last;
void main() {
    uint l = gl_LocalInvocationID.x, g = gl_WorkGroupID.x;
    if (l == 0u) {
        partial[g] = g + 1u;
        memoryBarrierBuffer();
        is_last = atomicAdd(ticket, 1u) == gl_NumWorkGroups.x - 1u;
    }
    barrier();
    if (is_last) {
        uint sum = 0u;
        for (uint k = l; k < gl_NumWorkGroups.x; k += 8u) sum += partial[k];
        atomicAdd(total, sum);
        barrier();
        if (l == 0u) { ticket = 0u; partial[0] = sum; }
    }
}"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("coherent", ""),
        ("memoryBarrierBuffer();", ""),
        ("- 1u;", "- 1u; partial[g] = g + 1u;"),
        ("== gl_NumWorkGroups.x - 1u", "== 0u"),
    ],
)
@pytest.mark.slow
def test_the_last_group_may_read_what_was_handed_over(old, new):
    kernel = gb.Kernel.from_source(LAST_GROUP.replace(old, new), check=True)
    total, partial = np.zeros((), "u4"), gb.zeros(5000, "uint32")
    found = outcome(kernel, partial=partial, ticket=0, total=total, global_size=8 * 5000)
    assert ("race", "partial") in {(f.kind, f.tensor) for f in found} if old else not found
    assert old or total == 5000 * 5001 // 2

"""NVIDIA moves reads of shared memory past barriers."""

import itertools
import re

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.gl.device import driver_of
from gles_backend.glsl import workarounds
from gles_backend.kernel.kernel import definition_of
from tests.glsl.workarounds.support import ONE, X, after_pass
from tests.support import assert_close, sample

SHARED = """
layout(local_size_x = 256) in;
layout(std430) buffer X { float x[]; };
struct Pair { float other, value; };
shared float part[256], scalar, grid[2][3];
shared vec4 vector;
shared Pair pair;
float first(int k) { return part[k]; }
"""
# A softmax of 256 lanes, whose maximum passes through a PLACE that is later used for the sum.
SOFTMAX = """
void main() {
    uint lane = gl_LocalInvocationID.x, i = gl_GlobalInvocationID.x;
    float v = x[i], spare[part.length() / 128];
    part[lane] = v;
    for (uint reach = 128u; reach > 0u; reach /= 2u) {
        barrier();
        if (lane < reach) part[lane] = max(part[lane], part[lane + reach]);
    }
    if (lane == 0u) PLACE = part[lane];
    barrier();
    float top = -1e30;
    READ;
    barrier();
    part[lane] = exp(v - top);
    if (lane == 0u) PLACE = part[lane];
    for (uint reach = 128u; reach > 0u; reach /= 2u) {
        barrier();
        if (lane < reach) part[lane] += part[lane + reach];
    }
    if (lane == 0u) PLACE = part[lane];
    barrier();
    x[i] = exp(v - top) / PLACE * float(spare.length() - 1);
}
"""
PLACES = {
    "element": ("part[0]", "top = PLACE"),
    "scalar": ("scalar", "top = PLACE"),
    "lane": ("vector.z", "top = PLACE"),
    "field": ("pair.value", "top = PLACE"),
    "array of arrays": ("grid[1][2]", "top = PLACE"),
    "unrolled": ("part[0]", "for (int k = 0; k < 4; k++) top = max(top, part[k])"),
    "inlined": ("part[0]", "top = first(0)"),
}


def kernel_with(main, place, check=False):
    if gb.default_device().limits.group_invocations < 256:
        pytest.skip("the groups are too large for this device")
    defines = dict(zip(("PLACE", "READ"), PLACES[place], strict=True))
    return gb.Kernel.from_source(SHARED + main, defines=defines, check=check)


@pytest.mark.parametrize("place", PLACES)
def test_a_shared_value_that_is_used_after_it_was_overwritten(place, nvidia_passes, check):
    rows, runs = (2, 1) if gb.default_device().is_software else (8192, 2 if check else 10)
    kernel, x = kernel_with(SOFTMAX, place, check), sample((rows, 256))
    powers = np.exp(x - x.max(1, keepdims=True), dtype=float)
    for _ in range(runs):
        kernel.run(x=(y := gb.asarray(x)), global_size=x.size)
        assert_close(y, powers / powers.sum(1, keepdims=True))


HANDED_ON = """
void main() {
    uint i = gl_LocalInvocationID.x;
    part[i] = x[i];
    if (i == 0u) PLACE = x[256];
    barrier();
    float top = -1e30;
    READ;
    barrier();
    x[i] = top;
    if (i == 0u) PLACE = x[257];
    barrier();
    x[i + 258u] = PLACE;
}
"""


def shared_instructions(place):
    """Such as "STS BAR LDS", with each run of one instruction named once."""
    device = gb.default_device()
    if not driver_of(device).context.vendor.startswith("NVIDIA"):
        pytest.skip("only NVIDIA's driver shows its assembly")
    kernel = kernel_with(HANDED_ON, place)
    binary = driver_of(device).call(definition_of(kernel).compile(device).program.binary)
    names = re.findall(rb"^(LDS|STS|BAR)\b", binary, re.M)
    return " ".join(name.decode() for name, _ in itertools.groupby(names))


@pytest.mark.parametrize("place", PLACES)
def test_nvidia_reads_shared_memory_between_the_right_barriers(place, each_api):
    assert shared_instructions(place) == "STS BAR LDS BAR STS BAR LDS"


@pytest.mark.parametrize(
    ("body", "is_pinned"),
    [
        ("s = 1; barrier(); k = s; barrier();", False),
        ("put(s); wait(); k = s;", False),
        ("barrier(); k = s; barrier(); s = 1;", True),
        ("for (k = 0; k < 4; k++) { s = k; wait(); }", True),
        ("k = s; wait(); put(s);", True),
        ("k = s; memoryBarrierShared(); add();", True),
    ],
)
def test_only_what_is_written_after_a_barrier_is_pinned(body, is_pinned):
    text = f"""shared int s; void wait(); void put(out int to) {{ to = 1; }}
        void add() {{ atomicAdd(s, 1); }} void main() {{ int k; {body} }}
        void wait() {{ barrier(); }}"""
    assert (
        "shared int s[1];" in after_pass(workarounds.nvidia.pin_shared_reads, text)
    ) == is_pinned


def test_an_error_keeps_its_line(nvidia_passes):
    source = f"{ONE}{X}shared float s;\nvoid main() {{\ns = 1.0;\nx[0] = s + missing;\n}}"
    with pytest.raises(gb.CompileError) as caught:
        gb.Kernel.from_source(source).run(x=gb.zeros(1), global_size=1)
    assert caught.value.line == 6


def test_exports_and_profiles_leave_out_what_is_for_this_machine(nvidia_passes, each_api):
    kernel = kernel_with(SOFTMAX, "scalar")
    with gb.profile() as profile:
        kernel.run(x=gb.zeros(256), global_size=256)
    for text in (kernel.export(each_api.api).source, profile.dispatches[-1].source):
        assert "scalar" in text and "scalar[" not in text

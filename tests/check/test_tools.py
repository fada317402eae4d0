"""The mechanism under gb.debug, with a tool that counts the invocations of every shader."""

from dataclasses import dataclass

import numpy as np

import gles_backend as gb
from gles_backend.check.tools import Listener, Request, Tool, listening


@dataclass(frozen=True)
class Invocations(Tool):
    name, order, sees_built_ins, samples = "count", 1, True, True

    def rewrite(self, unit, plain, wrapper):
        count = "if (gb_count_start != 0u) atomicAdd(gb_report_words[gb_count_start], 1u);"
        wrapper.closing += "#if GB_IN_FULL", count, "#endif"


class Counter(Listener):
    tool = Invocations()

    def __init__(self, groups=None):
        self.groups, self.counts = groups, []

    def request(self, launch):
        return Request(1, groups=self.groups)

    def collect(self, launch, read):
        self.counts.append(int(read(0, 1)[0]))


def test_built_in_operators_are_seen_and_fuse_as_ever(device):
    x = gb.asarray(np.arange(600, dtype="f4").reshape(6, 100))

    def work(x):
        return gb.sum(gb.sort(x * 2 + 1) * 3 - 1, 1)

    for call in work, gb.jit(work), gb.record(work, x):
        with gb.profile() as profile:
            expected = call(x).numpy()
        with listening(counter := Counter()):
            assert (call(x).numpy() == expected).all()
        sizes = [np.prod([*own.groups, *own.local_size]) for own in profile.dispatches]
        assert counter.counts == sizes


def test_only_chosen_groups_run_in_full_and_all_run_once():
    text = """layout(local_size_x = 2) in; layout(std430) buffer B { uint x[]; };
        void main() { uvec3 at = gl_GlobalInvocationID;
            x[(at.z * 3u + at.y) * 2u * gl_NumWorkGroups.x + at.x] += gl_WorkGroupID.x + 1u; }"""
    x = gb.zeros((2, 3, 8), "uint32")
    with listening(counter := Counter([(1, 1, 0), (3, 1, 0), (0, 2, 1), (9, 0, 0)])):
        gb.Kernel.from_source(text).run(x=x)
    assert counter.counts == [6] and (x.numpy() == np.arange(8) // 2 + 1).all()

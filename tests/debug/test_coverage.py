import threading

import numpy as np
import pytest

import gles_backend as gb
from tests.support import HEADER

SHADER = """layout(std430) buffer X { float x[]; };
float unused(float v) { return v * 2.0; }
float clipped(float v) {
    if (v > 100.0) return 100.0;
    return v;
}
void main() {
    uint i = gl_GlobalInvocationID.x;
    float v = x[i];
    if (v < 0.0) {
        v = -v;
    } else if (v == 7.0) {
        v = 0.0;
    }
    for (int k = 0; k < 3; ++k) {
        if (v > 50.0) break;
        v += 1.0;
    }
    switch (i) {
        case 0u:
        case 9u: v += 1.0; break;
        case 8u:
            v += 2.0;
    }
#ifdef HALVE
    v = v > 1e6 ? 0.0 : v * 0.5;
#endif
    x[i] = clipped(v);
}
"""


def kernel(**options):
    return gb.Kernel.from_source(SHADER, name="a.cs", **options)


def lines(c):
    return [line for _, line in c.missed]


@pytest.mark.parametrize("check", [False, "strict"])
def test_statements_and_branches(each_api, check):
    x = np.float32([1, -2, 3])
    with gb.debug.coverage() as c:
        kernel(check=check).run(x=x)
    assert x.tolist() == [5, 5, 6]
    assert c.missed == [("a.cs", line) for line in (2, 4, 13, 16, 23)]
    assert [own[1:] for own in c.missed_branches] == [
        (4, "true"), (12, "true"), (16, "true"), (19, "case 8"), (19, "case 9"),
    ]  # fmt: skip
    assert c.percent == pytest.approx(100 * 13 / 18) and c.branch_percent == pytest.approx(900 / 14)
    assert "missed   13 |         v = 0.0;" in str(c) and "^ never case 9" in str(c)


def test_launches_and_defines_merge_into_lcov():
    with gb.debug.coverage() as c:
        kernel().run(x=np.float32([200, 7]))
        kernel(defines={"HALVE": True}).run(x=np.float32([-1] * 10))
    assert lines(c) == [2] and c.missed_branches == [("a.cs", 26, "true")]
    records = c.lcov().splitlines()
    assert {"SF:a.cs", "DA:2,0", "DA:8,2", "DA:26,1", "BRDA:26,0,0,0", "BRF:16"} <= {*records}


def test_includes_and_the_dialect(tmp_path, each_api):
    (tmp_path / "own.h").write_text("float f(float v) {\n if (v > 9.0)\n  v = 9.0;\n return v;\n}")
    (tmp_path / "main.cs").write_text(f"""{HEADER}#include "own.h"
        SHADER_PARAMS_DECLARATION {{ VectorAttributes dst_attrs; }};
        TENSOR_DECLARATION(1, dstBuffer, float, dst_ptr, dst_shift, 2, writeonly);
        void main() {{
            VectorIterator dst = CONVERT_TO_VECTOR_ITERATOR(dst_attrs, dst_shift);
            vec2 v = vec2(f(1.0), 2.0);
            VSTORE2_CURRENT_ITEM(dst_ptr, dst, v);
        }}""")
    with gb.debug.coverage() as c:
        gb.Kernel(tmp_path / "main.cs").run(dst=(y := np.zeros(4, "f4")), step=2)
    assert y.tolist() == [1, 2, 1, 2]
    assert c.missed == [(str(tmp_path / "own.h"), 3)] and c.percent == pytest.approx(500 / 6)


def test_texts_of_one_name_stay_apart():
    text = "buffer B { float x[]; }; void main() {\n if (x[0] %s 0.0)\n x[0] = 2.0; }"
    with gb.debug.coverage() as c:
        for operator in "><":
            gb.Kernel.from_source(text % operator).run(x=gb.ones(1))
    assert c.missed == [("<string> (2)", 3)]


def test_warm_calls_jit_programs_and_threads_are_seen_and_old_plans_return(device):
    own, x = kernel(), gb.ones(3)

    def step(x):
        own.run(x=(y := x * 2))
        return y + 1

    def in_thread(x):
        (thread := threading.Thread(target=step, args=(x,))).start()
        thread.join()

    for call in step, gb.jit(step), gb.record(step, x), in_thread:
        call(x), call(x)
        with gb.debug.coverage() as c:
            call(x)
        assert lines(c) == [2, 4, 11, 13, 16, 23]
        with gb.profile() as profile:
            call(x)
        assert profile.plans == 0 and not any("gb_seen" in d.source for d in profile.dispatches)


def test_blocks_nest_and_leave_nothing_after_an_error(device):
    own = kernel()
    with pytest.raises(ZeroDivisionError), gb.debug.coverage() as outer:
        with gb.debug.coverage() as inner:
            own.run(x=np.float32([1]))
        own.run(x=np.float32([-1]))
        _ = 1 / 0
    with gb.profile() as profile:
        own.run(x=np.float32([7]))
    assert 11 in lines(inner) and 11 not in lines(outer) and 13 in lines(outer)
    assert not any("gb_seen" in dispatch.source for dispatch in profile.dispatches)


def test_an_indirect_dispatch_and_operators():
    with gb.debug.coverage() as c:
        gb.ones(3) * 2
        assert c.percent == 0 and str(c) == "coverage: no kernel ran"
        groups = gb.Groups(gb.asarray([9, 1, 1], "uint32"))
        kernel(local_size=1).run(x=gb.ones(9), global_size=groups)
    assert 23 not in lines(c) and 13 in lines(c)

import math
import pickle

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.gl.limits import Limits
from gles_backend.kernel import geometry, tuning
from gles_backend.kernel.kernel import definition_of
from gles_backend.runtime import tuning as racing
from tests import references
from tests.support import assert_close, assert_same, sample

COUNTING = """
    uniform float gain;
    layout(std430, binding = 0) buffer X { float x[]; };
    layout(std430, binding = 1) buffer N { uint runs; };
    void main() { x[gl_GlobalInvocationID.x] *= gain; atomicAdd(runs, 1u); }"""


@pytest.fixture
def races(monkeypatch):
    held, race = [], racing._race
    monkeypatch.setattr(racing, "_race", lambda *a: held.append(list(a[1])) or race(*a))
    return held


def test_the_tensors_see_one_run_and_each_shape_is_timed_once(minimum_device, races):
    kernel = gb.Kernel.from_source(COUNTING, local_size="tune", check=False)
    x, runs = sample(1000), gb.zeros((), "uint32")
    tensor = gb.asarray(x)
    for gain in (2.0, 4.0):
        kernel.run(x=tensor, runs=runs, gain=gain)
    kernel.run(gain=0.5, runs=runs, x=tensor[::-1])
    assert_same(tensor, 4 * x)
    assert runs.item() == 3000
    assert sorted(races[0]) == [(32, 1, 1), (64, 1, 1), (128, 1, 1)]
    assert len(races) == 1
    kernel.run(x=x[:100], runs=runs, gain=0.0)
    assert (len(races), runs.item(), x[:100].any()) == (2, 3100, False)


def test_the_candidate_with_the_least_work_wins():
    """By the real clock, so the others' work has to outlast any wait for a shared GPU."""
    length, adds = (1 << 18, 4) if gb.default_device().is_software else (1 << 26, 100)
    x = gb.zeros(length)

    def attempt(size, _):
        for _ in range(0 if size == (2, 1, 1) else adds):
            gb.add(x, x, out=x)

    assert tuning.fastest(x.device, [(n, 1, 1) for n in (1, 2, 3)], [], attempt) == (2, 1, 1)


def test_the_winner_is_launched_after_pickling_too(minimum_device, monkeypatch):
    monkeypatch.setattr(racing, "_race", lambda *_: (32, 1, 1))
    kernel = gb.Kernel.from_source(COUNTING, local_size="tune", check=False)
    kernel = pickle.loads(pickle.dumps(kernel))
    kernel.run(x=gb.zeros(1000), runs=gb.zeros((), "uint32"), gain=1.0)
    assert "#define LOCAL_SIZE_X 32\n" in definition_of(kernel).driver_source(minimum_device)


def test_a_shader_that_reads_its_extent_gets_divisors(minimum_device, races):
    x = sample((6, 4, 10))
    defines = {"CROSS_MAP": True, "COEFF": 1.0, "BETA": 0.75, "KAPPA": 2.0, "RADIUS": 2}
    kernel = gb.Kernel("normalization_layer.cs", defines=defines, local_size="tune", check=False)
    y = np.zeros_like(x)
    kernel.run(src1=x, src2=x * x, dst=y)
    assert_close(y, references.normalization_layer(x, "cross_map", 5, 5, 0.75, 2), "float32")
    assert len(races[0]) > 1


@pytest.mark.parametrize(
    "size", [(1, 1, 1), (10**6, 1, 1), (1, 1, 5000), (55, 55, 96), (3, 999, 2)]
)
def test_candidates_are_within_the_limits(size):
    for local in geometry.other_local_sizes(size, Limits(), must_divide=False):
        assert 1 <= math.prod(local) <= 128
        assert local[2] <= 64


def test_checks_and_prints_happen_once(races, capsys):
    gb.Kernel.from_source(COUNTING, local_size="tune", check=True).run(
        x=gb.zeros(4), runs=gb.zeros((), "uint32"), gain=1.0
    )
    printing = 'void main() { printf("once\\n"); }'
    gb.Kernel.from_source(printing, local_size="tune", check=False).run(global_size=1)
    assert (races, capsys.readouterr().out.count("once")) == ([], 1)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("layout(local_size_x = 8) in; void main() {}", "nothing to tune"),
        ("buffer B { uint x[]; }; void main() { x[gl_WorkGroupID.x] = 1u; }", "another result"),
        ("shared uint s; void main() { s = 1u; barrier(); }", "give its local_size"),
    ],
)
def test_what_cannot_be_tuned(source, cause):
    with pytest.raises(gb.ArgumentError, match=cause):
        gb.Kernel.from_source(source, local_size="tune").run(global_size=8)


def test_another_word():
    with pytest.raises(gb.ArgumentError, match='or "tune"'):
        gb.Kernel("first.cs", local_size="auto")

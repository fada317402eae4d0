"""A jitted function gives what the plain one gives, whatever Python state it uses."""

import collections
import dataclasses
import runpy
import types

import numpy as np
import pytest

import gles_backend as gb
from tests.graph.support import SCALE, X, no_new_plan
from tests.onnx.support import parse
from tests.support import ROOT, assert_close, assert_same


def test_state_that_is_swapped():
    s = types.SimpleNamespace(a=gb.zeros(2), b=gb.zeros(2))

    @gb.jit
    def step():
        s.b[...] = s.a + 1
        s.a, s.b = s.b, s.a

    for _ in range(10):
        step()
    assert s.a.tolist() == [10, 10]


def test_state_that_is_replaced_and_counted(x):
    s = types.SimpleNamespace(t=0, total=gb.zeros(4))

    @gb.jit
    def step(g):
        s.t += 1
        s.total = s.total + g
        return g / (1 - 0.9**s.t)

    assert_close(
        np.float32([step(x)[0].item() for _ in range(3)]), np.float32([10, 5.2632, 3.69]), atol=1e-3
    )
    assert_same(s.total, 3 * X)


def test_any_python_state_is_seen(x):
    class Slotted:
        __slots__ = ("gain",)

    class Defaulted:
        gain = 1.0

    slotted, defaulted, ordered = Slotted(), Defaulted(), collections.OrderedDict(gain=1.0)
    slotted.gain, large, weights = 1.0, np.ones(1 << 19), [gb.ones(1) for _ in range(300)]
    function = gb.jit(
        lambda x: x * slotted.gain * defaulted.gain * ordered["gain"] * large[-1] * weights[-1]
    )
    assert_same(function(x), X)
    slotted.gain = defaulted.gain = ordered["gain"] = large[-1] = 2.0
    weights[-1] = gb.full(1, 2.0)
    assert_same(function(x), 32 * X)
    noisy = gb.jit(lambda x: x + np.random.rand())
    assert noisy(x).tolist() != noisy(x).tolist()


def test_arguments_and_results_are_the_callers_own(x):
    @dataclasses.dataclass(frozen=True)
    class Factor:
        value: float

    big = gb.asarray(np.int32([2**30]))
    scaled = gb.jit(lambda x, c: x * c.value)
    assert [scaled(big, Factor(n)).item() for n in (4, 4.0)] == [0, 2**32]
    assert_same(gb.jit(lambda x, t: x * (t - 1.7e9))(x, np.array([1.7e9 + 1])), X)
    log, array = [], X.copy()
    assert gb.jit(lambda x, log, array: log.append(x * 2) or array)(x, log, array) is array
    assert_same(log[0], 2 * X)


def test_results_alias_as_they_do_eagerly(x):
    function = gb.jit(lambda x: (x, x[1:], x * 2.0, x * 2.0, gb.asarray(X)))
    same, view, first, second, made = function(x)
    assert same is x
    for tensor in (view, first, made):
        tensor[...] = 9
    assert (x.tolist(), second.tolist()) == ([1, 9, 9, 9], [2, 4, 6, 8])
    assert_same(function(x)[4], X)


def test_arguments_may_overlap():
    def body(a, b):
        a += 1
        return b * 2

    function = gb.jit(body)
    for first, second in [(slice(4), slice(4, 8)), (slice(4), slice(4)), (slice(4), slice(1, 5))]:
        array = np.arange(8, dtype="float32")
        tensor = gb.asarray(array)
        assert_same(function(tensor[first], tensor[second]), body(array[first], array[second]))
        assert_same(tensor, array)


def test_random_numbers_move_on():
    generator, twin = gb.random.default_rng(1), gb.random.default_rng(1)
    function = gb.jit(lambda: generator.random(4) - generator.random(4))
    for _ in range(2):
        assert_same(function(), (twin.random(4) - twin.random(4)).numpy())
    dropped, ones = gb.jit(gb.nn.dropout), gb.ones(64)
    assert dropped(ones).tolist() != dropped(ones).tolist()


def test_kernels_sessions_programs_and_other_jitted_functions(x):
    inner = gb.jit(lambda x, shift: x + shift)
    session = gb.onnx.Session(parse("(float[4] x) => (y) { y = Neg (x) }"))
    halve = gb.record(lambda x: x * 0.5, x)

    @gb.jit
    def function(x, gain):
        y = inner(x, gain + 1)
        before = y * 1.0
        SCALE.run(x=y, gain=gain * 2)
        return halve(session.run_on_device(None, {"x": y + before})[0] * 2)

    assert_same(function(x, 1.0), (X + 2) * -3)
    with no_new_plan():
        y = function(x, 2.0)
    assert_same(y, (X + 3) * -5)


def test_a_texture_of_an_array_may_change(x):
    look_up = gb.Kernel.from_source("""
        uniform highp sampler2D table;
        buffer B { float x[]; };
        void main() { x[gl_GlobalInvocationID.x] += texelFetch(table, ivec2(1, 0), 0).x; }""")
    table = np.float32([[0, 10]])
    texture = gb.Texture(table, filter="nearest")

    @gb.jit
    def function(x):
        for _ in range(2):
            look_up.run(x=x, table=texture, global_size=4)
            table[...] *= 10

    function(x)
    assert_same(x, X + 110)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "part"),
    [("heat", "step"), ("camera", "develop"), ("kmeans", "kmeans"), ("align_points", "align")],
)
def test_examples(name, part):
    main = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))["main"]
    expected = main(np)
    main.__globals__[part] = gb.jit(main.__globals__[part])
    assert_close(main(gb).numpy().astype("float32"), expected, atol=1 if name == "camera" else 1e-3)


def test_a_sum_of_integers_has_64_bits():
    total = gb.jit(lambda x: (x + 1).sum())(gb.asarray(np.int32([2**31 - 2, 0])))
    assert total.item() == 2**31

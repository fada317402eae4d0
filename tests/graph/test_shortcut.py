"""`jit` skips a body only where nobody could tell. The plain function is the reference."""

import functools
import gc
import math
import sys
import types

import numpy as np
import pytest

import gles_backend as gb
from tests.support import run_python

REPEATS = 5


def load(source, **names):
    """A module of its own, with the function `f`."""
    module = types.ModuleType("user")
    vars(module).update(gb=gb, np=np, math=math, functools=functools, **names)
    exec(source, vars(module))
    return module


def traced_calls(call):
    """How many of several calls run their body."""
    seen = []
    sys.setprofile(lambda frame, event, _: event == "call" and seen.append(frame.f_code.co_name))
    try:
        for _ in range(REPEATS):
            call()
    finally:
        sys.setprofile(None)
    return seen.count("_seal")


def as_lists(result):
    if isinstance(result, tuple | list):
        return type(result), [*map(as_lists, result)]
    return result.tolist() if isinstance(result, gb.Tensor) else result


def compare(source, change="", **names):
    """Gives the number of bodies that ran in the last few calls before the change."""
    (plain, x), (jitted, y) = ((load(source, **names), gb.arange(4.0)) for _ in range(2))
    function = gb.jit(jitted.f)
    runs = []
    for step in ("", change):
        for module in (plain, jitted):
            exec(step, vars(module))
        for _ in range(REPEATS):
            assert as_lists((function(y), y)) == as_lists((plain.f(x), x))
        runs.append(traced_calls(lambda: function(y)))
        for _ in range(REPEATS):
            plain.f(x)
    return runs[0]


@pytest.mark.parametrize(
    ("source", "change"),
    [
        ("k = 2\ndef f(x): return x * k", "k = 3"),
        ("k = 2\ndef f(x): return x * k", "k = 2.5"),
        ("k = 2\ndef f(x): return x * k", "k = gb.ones(4)"),
        ("k = 2\ndef f(x): return x * k", "k = np.float32([1, 0, 1, 0])"),
        ("k = 0.0\ndef f(x): return 1 / ((x + 1) * k)", "k = -0.0"),
        ("k = None\ndef f(x): return x + 1 if k is None else x * k", "k = 5"),
        ("w = gb.ones(4)\ndef f(x): return x + w", "w[0] = 9"),
        ("w = gb.ones(4)\ndef f(x): return x + w", "w = gb.ones((2, 4))"),
        ("w = gb.ones(4)\ndef f(x): w[...] += x; return w", "w = gb.zeros(4)"),
        ("s = (2, 2)\ndef f(x): return (x + 1).reshape(s)", "s = (4, 1)"),
        ("t = 'int32'\ndef f(x): return (x / 2).astype(t)", "t = np.float16"),
        ("g = gb.exp2\ndef f(x): return g(x)", "g = gb.negative"),
        ("def g(x): return x + 1\ndef f(x): return g(x) * 2", "def g(x): return x - 1"),
        ("def g(x): return x + 1\ndef f(x): return g(x)", "g.__code__ = (lambda x: -x).__code__"),
        ("def f(x, k=2): return x * k", "f.__defaults__ = (3,)"),
        ("def f(x, *, k=2): return x * k", "f.__kwdefaults__['k'] = 3"),
        ("def f(x): return abs(x - 2)", "abs = gb.negative"),
        ("def f(x): return x * math.sqrt(4) * np.float32(np.pi).item() + x.shape[0]", ""),
        ("k = 2\n@gb.jit\ndef g(x): return x * k\ndef f(x): return g(x) + 1", "k = 3"),
        ("def g(x, k): return x * k\nf = functools.partial(g, k=2)", "f.keywords['k'] = 3"),
        ("w = gb.ones(4)\nf = functools.partial(gb.add, w)", "w += 1"),
        ("c = type(gb)('c'); c.rate = 2\ndef f(x): return x * c.rate", "c.rate = 3"),
        ("f = (lambda k: lambda x: x * k)(2)", "f.__closure__[0].cell_contents = 3"),
        ("k = 1\ndef f(x): return sum(x * (n + k) for n in range(3))", "k = 2"),
        ("def f(x): x += 1", ""),
        ("on = False\ndef f(x): return gb.nn.dropout(x + 1, 1.0, training=on)", "on = True"),
        ("def f(x): x[1:] += x[:-1] > 3; return x[::-1], None, x", ""),
        ("def f(x): y = x * 2; return y, y[1:], y, x[:2]", ""),
        ("def f(x): return (gb.nn.softmax(x * 0, 0),)", ""),
        ("def f(x): return gb.ones(x.shape, x.dtype) * x.size * x.ndim + gb.copy(x)", ""),
        ("def f(x): y = gb.zeros(4); y[1:] = x[:3]; return y", ""),
    ],
)
def test_a_body_that_is_skipped_follows_all_that_it_looks_up(device, source, change):
    assert compare(source, change) == 0


@pytest.mark.parametrize(
    "source",
    [
        "n = 0\ndef f(x):\n global n; n += 1; return x * n",
        "def g(n):\n def f(x):\n  nonlocal n; n += 1; return x * n\n return f\nf = g(0)",
        "def g(n):\n def f(x):\n  def h():\n   nonlocal n; n += 1\n  h(); return x * n\n return f\n"
        "f = g(0)",
        "seen = []\ndef f(x): seen.append(1); return x * len(seen)",
        "def f(x, seen=[]): seen.append(1); return x * len(seen)",
        "seen = ([],)\ndef f(x): seen[0].append(1); return x * len(seen[0])",
        "def f(x): f.size += 1; return x * f.size\nf.size = 0",
        "c = type(gb)('c'); c.n = 0\ndef f(x): c.n += 1; return x * c.n",
        "n = iter(range(99))\ndef f(x): return x * next(n)",
        "n = iter(range(99))\ndef f(x):\n for k in n: return x * k",
        "n = iter(range(99))\ng = np.frompyfunc(lambda _: next(n), 1, 1)\nf = lambda x: x * g(0)",
        "n = iter(range(99))\nc = type(gb)('c'); c.__getattr__ = lambda _: next(n)\n"
        "def f(x): return x * c.size",
        "n = iter(range(99))\ndef f(x): return x * f.__globals__['n'].__next__()",
        "c = type(gb)('c'); c.memory_in_use = 0\n"
        "def f(x): return x + (x.device.memory_in_use > c.memory_in_use)",
        "a = np.zeros(1)\ndef f(x): a[0] += 1; return x * a.item()",
        "r = gb.random.default_rng(0)\ndef f(x): return x + r.random(4)",
        "def f(x): x += 1; return x * 2 if x[0] > 7 else x * 3",
        "def f(x): k = x[0].item(); x += 1; return x * k",
        "def f(x): return x + gb.asarray([1.0, 2.0, 3.0, 4.0])",
        "def f(x): return [x + 1]",
        "def f(x): return x + 1, 2",
        "def f(x):\n try: return x + 1\n except: pass",
    ],
)
def test_any_other_body_runs_in_every_call(device, source):
    assert compare(source) >= REPEATS


@pytest.mark.parametrize(
    "function", [lambda x: x + gb.random.rand(64), lambda x: gb.nn.dropout(x + 1, 0.5)]
)
def test_random_numbers_are_new_in_every_call(device, function):
    jitted, x = gb.jit(function), gb.zeros(64)
    assert len({jitted(x).tobytes() for _ in range(REPEATS)}) == REPEATS


def test_arguments_of_every_kind(device):
    def plain(x, y, how="add", *, gain=1):
        return (x + y if how == "add" else x - y) * gain + (x is y)

    jitted, x, y = gb.jit(plain), gb.arange(4.0), gb.ones(4)
    calls = [
        lambda f: f(x, y),
        lambda f: f(x, x),
        lambda f: f(x, x[:]),
        lambda f: f(y=x, x=y, how="subtract"),
        lambda f: f(x=x, y=y, how="subtract"),
        lambda f: f(x, y, gain=2),
        lambda f: f(x, 2, gain=y),
        lambda f: f(x[1:], y[1:]),
        lambda f: f(x[:3], y[1:]),
    ]
    for call in calls * 2:
        for _ in range(REPEATS):
            assert call(jitted).tolist() == call(plain).tolist()
        assert traced_calls(functools.partial(call, jitted)) == 0


def test_results_are_the_objects_that_the_function_returns(device):
    jitted, x = gb.jit(lambda x: (x, y := x + 1, y, y[1:])), gb.zeros(3)
    results = [jitted(x) for _ in range(REPEATS)]
    for n, (same, first, second, view) in enumerate(results):
        assert same is x and first is second
        view += n
    assert [own[1].tolist() for own in results] == [[1, 1 + n, 1 + n] for n in range(REPEATS)]


def test_the_default_device_is_part_of_a_call(device):
    jitted, x = gb.jit(lambda x: x + gb.ones(3)), gb.zeros(3)
    traced_calls(lambda: jitted(x))
    assert traced_calls(lambda: jitted(x)) == 0
    with gb.Device() as other, pytest.raises(gb.ArgumentError, match="two devices"):
        jitted(x)
    other.close()


def test_no_tensor_is_kept_alive(device):
    before = device.memory_in_use
    module = load("w = gb.ones(999)\ndef f(x, more): return x * w + more[0]")
    jitted, x = gb.jit(module.f), gb.zeros(999)
    for more in [(1,), (x,)]:
        traced_calls(functools.partial(jitted, x, more))
    del x, more, module.w
    gc.collect()
    assert device.memory_in_use == before


@pytest.mark.parametrize("wrapper", ["gb.jit", "functools.partial"])
def test_attributes_of_wrapped_functions(device, wrapper):
    compare(f"g = {wrapper}(abs); g.size = 2\ndef f(x): return g(x) * g.size", "g.size = 3")


@pytest.mark.parametrize("change", ["k = 3", "a, b = b, a", "g = gb.negative"])
@pytest.mark.parametrize("during", range(3))
def test_a_global_that_changes_as_the_body_starts(device, change, during):
    """Another thread or a signal handler could do that. The profiler's hook picks the moment."""
    source = "k, g, a, b = 2, abs, gb.ones(4), gb.zeros(4)\ndef f(x): return g(x * k) + (a - b)"
    module, x = load(source), gb.arange(4.0)
    jitted, before = gb.jit(module.f), dict(vars(module))

    def interfere(frame, event, _):
        if event == "call" and frame.f_code is module.f.__code__:
            exec(change, vars(module))

    for _ in range(during):
        jitted(x)
    sys.setprofile(interfere)
    try:
        jitted(x)
    finally:
        sys.setprofile(None)
    vars(module).update(before)
    assert jitted(x).tolist() == [1, 3, 5, 7]


def test_an_extra_that_is_named_but_not_installed():
    result = run_python("""
        import sys
        sys.modules["onnx"] = None
        f = gb.jit(lambda x, model=None: gb.onnx.Session(model) if model else x + 1)
        print([f(gb.zeros(1)).item() for _ in range(3)])
    """)
    assert result.stdout == "[1.0, 1.0, 1.0]\n", result.stderr

"""NumPy's arrays and Python's protocols, given a tensor."""

import operator

import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_same, run_python

ARITHMETIC = "add sub mul truediv floordiv mod pow matmul".split()
BITWISE = "and or xor lshift rshift".split()


def operands(name):
    dtype = "int32" if name.rstrip("_") in BITWISE else "float32"
    return np.array([[8, 6], [4, 2]], dtype), np.array([[1, 2], [2, 1]], dtype)


@pytest.mark.parametrize("name", [*ARITHMETIC, *BITWISE])
def test_an_array_changes_in_place(name):
    (a, b), function = operands(name), getattr(operator, f"i{name}")
    expected = function(a.copy(), b)
    assert function(a, gb.asarray(b)) is a
    assert_same(a, expected)


@pytest.mark.parametrize(
    "name", [*ARITHMETIC, "and_", "or_", *BITWISE[2:], "lt", "le", "eq", "ne", "gt", "ge"]
)
def test_an_operator_with_an_array_on_the_left_gives_a_tensor(name):
    (a, b), function = operands(name), getattr(operator, name)
    for left in [a] if name == "matmul" else [a, a[0, 0], a.view(np.recarray)]:
        result = function(left, gb.asarray(b))
        assert isinstance(result, gb.Tensor)
        np.testing.assert_allclose(result.numpy(), function(left, b), 1e-6)


def test_numpy_s_own_functions_give_arrays():
    a, b = operands("add")
    x = gb.asarray(b)
    for row in a:
        row += x[0]
    for call in [
        np.exp,
        lambda t: np.add(a, t),
        lambda t: np.multiply(t, t),
        lambda t: np.add.outer(a, t),
        lambda t: np.add(a, 1, out=a * 0, where=t > 1),
    ]:
        assert type(call(x)) is np.ndarray
        assert_same(call(x), call(b))
    assert (np.sum(x), a.tolist()) == (6, [[9, 8], [5, 4]])


def test_numpy_never_writes_to_a_copy_or_adds_codes():
    a, x = np.ones(2, "f4"), gb.zeros(2)
    for call in [lambda: np.add(a, a, out=x), lambda: np.add.at(x, [0], 1)]:
        with pytest.raises(TypeError):
            call()
    with pytest.raises(gb.ArgumentError, match="dequantize"):
        a += gb.quantize(x, gb.Quant(0.5, 3), "uint8")


def test_divmod_tobytes_and_conjugate():
    a = np.array([[7, -7], [3, 9]])
    x = gb.asarray(a)
    assert_same(
        [part.numpy() for part in (*divmod(x, 4), *divmod(20, x))],
        np.array([*divmod(a, 4), *divmod(20, a)]),
    )
    assert x.T.tobytes() == a.T.tobytes()
    assert (x * 1j).conjugate().tolist() == (a * -1j).tolist()


def test_ordinary_mistakes_say_what_to_do():
    with pytest.raises(ValueError, match=r"use any\(\) or all"):
        bool(gb.ones(2))
    with pytest.raises(AttributeError, match=r"use numpy\.loadtxt on the CPU"):
        _ = gb.loadtxt


def test_scalars_format_index_and_round():
    x = gb.asarray([[1.0, 2.5], [4.0, 0.25]])
    assert f"{gb.mean(x):.2f} {gb.argmax(x):03d} {gb.max(x)}" == "1.94 002 4.0"
    assert ("abcd"[gb.argmax(x)], round(gb.mean(x), 1), round(gb.mean(x))) == ("c", 1.9, 2)
    assert (2.5 in x, 2 in x, None in x, 1 in x[:0]) == (True, False, False, False)
    assert f"{x}" == str(x.numpy())
    for call in [lambda: range(gb.max(x)), lambda: range(gb.argmax(x, 0)), lambda: f"{x:.2f}"]:
        with pytest.raises(TypeError):
            call()


def test_a_host_without_room():
    result = run_python("""
        import resource
        x = gb.empty(2**27, "uint8")
        huge = gb.broadcast_to(x[0], (2**20, 2**20))
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**25, -1))
        for call in [x.numpy, huge.numpy, lambda: np.asarray(x)]:
            try:
                call()
            except gb.OutOfMemoryError:
                print("full")
        print(x[:3].numpy().shape)""")
    assert result.stdout.split() == ["full"] * 3 + ["(3,)"], result.stderr

"""What all factorizations share: the namespace, refusals, `jit`, and each home of a matrix."""

import array_api_strict as strict
import numpy as np
import pytest

import gles_backend as gb
from gles_backend.ops.linalg import workspace
from tests.arrays.test_namespace import require_signature
from tests.matrices import adjoint, double, normal

SQUARE = "cholesky det slogdet inv eigh eigvalsh eig eigvals".split()
ANY_SHAPE = "qr svd svdvals pinv matrix_rank".split()


def parts(result):
    return result if isinstance(result, tuple) else (result,)


def test_every_name_of_the_standard():
    for name in {*strict.linalg.__all__, "eig", "eigvals"}:
        require_signature(getattr(gb.linalg, name), getattr(strict.linalg, name))
    for name in ("eig", "eigh", "qr", "slogdet", "svd"):
        ours, theirs = (getattr(xp.linalg, name)(xp.zeros((0, 0))) for xp in (gb, strict))
        assert ours._fields == theirs._fields


@pytest.mark.parametrize("name", SQUARE + ANY_SHAPE)
def test_no_elements(name):
    for shape in [
        (0, 3, 3),
        (2, 0, 0),
        *[(3, 0), (0, 3), (200, 0), (0, 200, 2)] * (name in ANY_SHAPE),
    ]:
        found = parts(getattr(gb.linalg, name)(gb.zeros(shape)))
        expected = parts(getattr(np.linalg, name)(np.zeros(shape)))
        for ours, theirs in zip(found, expected, strict=True):
            assert np.array_equal(ours, theirs), shape


@pytest.mark.parametrize("name", SQUARE + ANY_SHAPE)
def test_refusals(name):
    call = getattr(gb.linalg, name)
    with pytest.raises(gb.LimitError, match=f"in {name}, the shorter side .* is 129, .* is 128"):
        call(gb.zeros((129, 129)))
    with pytest.raises(np.linalg.LinAlgError, match="square" if name in SQUARE else "two axes"):
        call(gb.zeros((2, 3) if name in SQUARE else ()))


def test_other_bad_arguments():
    a, la = gb.eye(3), gb.linalg
    for message, call in {
        "stack of vectors": lambda: la.solve(a, gb.zeros((5, 3))),
        "a row for each": lambda: la.lstsq(a, gb.zeros(4)),
        "mode is 'raw'": lambda: la.qr(a, "raw"),
        "UPLO is 'X'": lambda: la.eigh(a, "X"),
        "ord is 3": lambda: la.norm(a, 3),
        "ord is 'fro'": lambda: la.norm(a[0], "fro"),
        "only one of": lambda: la.pinv(a, 0.1, rtol=0.1),
        "not 3": lambda: gb.cross(a[:, :2], a[:, :2]),
        "two vectors": lambda: la.outer(a, a),
    }.items():
        with pytest.raises(gb.ArgumentError, match=message):
            call()


def each_shader(xp, a):
    """Results that are unique, from each algorithm."""
    la = xp.linalg
    (q, r), (u, s, vh), (w, v), (z, y) = la.qr(a), la.svd(a), la.eigh(a), la.eig(a)
    return (
        *(la.solve(a, 2 * a[..., :1]), la.inv(a), la.det(a), la.cholesky(a), s, w),
        *(q * r[:, None, :, 0], u[..., :1] * vh[:, :1], abs(v[..., -1])),
        abs(y * z[:, None]).sum(-1),
    )


def check_each_shader(run, count, n, dtype="float32"):
    q = np.linalg.qr(normal((count, n, n), dtype))[0]
    a = (q * np.geomspace(0.5, 2, n) @ adjoint(q)).astype(dtype)
    for ours, theirs in zip(run(gb.asarray(a)), each_shader(np, double(a)), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("n", [4, 9])
@pytest.mark.parametrize("dtype", ["float32", pytest.param("complex64", marks=pytest.mark.slow)])
def test_each_shader(n, dtype):
    check_each_shader(lambda a: each_shader(gb, a), 3, n, dtype)


@pytest.mark.slow
def test_jit_and_record():
    def function(a):
        return each_shader(gb, (a + a) / 2)

    check_each_shader(gb.jit(function), 3, 9)
    check_each_shader(gb.record(function, gb.zeros((3, 9, 9))), 3, 9)


@pytest.mark.slow
def test_shared_memory_between_dispatches_and_small_bindings(pretending, monkeypatch):
    monkeypatch.setattr(workspace, "_LOOP_BUDGET", 1000)
    with pretending("gpu", binding=1 << 14):
        check_each_shader(lambda a: each_shader(gb, a), 12, 9)


@pytest.mark.slow
@pytest.mark.chips
@pytest.mark.parametrize(("name", "n"), [("eigvals", 3), ("eig", 5), ("eigh", 9)])
def test_the_raspberry_pis_compiler_finishes(name, n, monkeypatch):
    """It takes seconds on these shaders, but small changes to them have made it hang."""
    monkeypatch.setenv("GLES_BACKEND_COMPILE_TIMEOUT", "60")
    with gb.Device(limits="raspberry-pi-5", check=False), gb.profile() as profile:
        getattr(gb.linalg, name)(np.eye(n))
    step = next(step for step in profile.dispatches if step.shader in ("schur.cs", "jacobi.cs"))
    assert gb.compile_for("raspberry-pi-5", step).spills == 0

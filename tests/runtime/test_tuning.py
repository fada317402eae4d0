"""Device(tune=True): the mechanism, with an operator whose candidates differ plainly in cost."""

from types import SimpleNamespace

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.runtime import tuning
from gles_backend.runtime.plan import planned
from gles_backend.runtime.replay import Plan
from tests import references
from tests.support import assert_close, assert_same, sample

X = sample(1 << 16)


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "gles-backend"


@pytest.fixture(autouse=True)
def clock_that_counts_dispatches(monkeypatch):
    """On a GPU that other processes use, their turns last longer than these candidates."""
    counts, run = [], Plan.run

    def counted(plan, *arguments):
        counts.append(len(plan.dispatches))
        return run(plan, *arguments)

    monkeypatch.setattr(Plan, "run", counted)
    monkeypatch.setattr(tuning, "time", SimpleNamespace(perf_counter=lambda: sum(counts) / 1e4))


def double(driver="", **options):
    """Doubles X in place on a new device, and tells which candidates were recorded."""
    recorded = []

    def attempt(copies, tensors):
        recorded.append(copies)
        (x,) = tensors
        for _ in range(copies):
            gb.add(x, x)
        gb.add(x, x, out=x)

    @planned
    def operator(x):
        for _ in range(2):
            winner = tuning.tuned("double", [40, 0], [x], attempt)
        attempt(winner, [x])

    device = gb.Device(**{"check": False, **options})
    device.version += driver
    whole = gb.asarray(np.concatenate([X, X]), device=device)
    operator(whole[len(X) :])
    assert_same(whole, np.concatenate([X, 2 * X]))
    device.close()
    return recorded


def test_the_winner_is_kept_until_the_driver_or_a_shader_changes(cache, monkeypatch):
    assert double(tune=True) == [40, 0, 0]
    monkeypatch.setenv("GLES_BACKEND_TUNE", "1")
    assert double() == [0]
    assert double(tune=False) == double(check=True) == [40]
    assert double(driver="newer") == [40, 0, 0]
    monkeypatch.setattr(tuning, "_shaders_digest", lambda: "edited")
    assert double() == [40, 0, 0]


def test_a_damaged_cache_is_replaced(cache):
    double(tune=True)
    (file,) = cache.glob("tuning/*")
    for damage in (b'"4', b"\xff", b'"7"', b"[0]"):
        file.write_bytes(damage)
        assert double(tune=True) == [40, 0, 0]
    assert double(tune=True) == [0]


def test_a_cache_that_cannot_be_written_is_left_out(cache):
    cache.write_text("a file where the folder should be")
    assert double(tune=True) == [40, 0, 0]


def test_the_switch_is_checked(monkeypatch):
    with pytest.raises(gb.ArgumentError, match="tune"):
        gb.Device(tune="yes")
    monkeypatch.setenv("GLES_BACKEND_TUNE", "always")
    with pytest.raises(gb.ArgumentError, match="GLES_BACKEND_TUNE"):
        gb.Device()


@pytest.mark.parametrize("place", [0, -1])
def test_any_candidate_of_transposes_and_normalization_is_right(cache, monkeypatch, place):
    monkeypatch.setattr(tuning, "_race", lambda device, plans, slots: list(plans)[place])
    x, device = sample((5, 18, 20)), gb.Device(limits="mali-g610", tune=True, check=False)
    with device:
        assert_same(gb.transpose(x, (0, 2, 1)).copy(), x.transpose(0, 2, 1))
        assert_close(gb.normalization_layer(x, alpha=2), references.normalization_layer(x, alpha=2))
    device.close()
    assert len(list(cache.glob("tuning/*.json"))) == 2


def test_a_jitted_function_is_tuned_on_stand_ins(cache):
    @gb.jit
    def function(x, weight):
        return gb.normalization_layer(x * 2, alpha=2) @ weight * x[..., :1]

    x, weight = sample((5, 18, 20)), sample((20, 24), seed=1)
    device = gb.Device(limits="mali-g610", tune=True, check=False)
    with device:
        normalized = references.normalization_layer(x * 2, alpha=2)
        assert_close(function(x, weight), normalized @ weight * x[..., :1], atol=1e-5)
    device.close()
    assert len(list(cache.glob("tuning/*.json"))) == 2

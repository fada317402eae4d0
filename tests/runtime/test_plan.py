import numpy as np
import pytest

import gles_backend as gb
from gles_backend.cache import Cache
from gles_backend.gl.device import driver_of
from gles_backend.ops.elementwise.formula import constant
from gles_backend.runtime.plan import planned
from tests.support import assert_same


@pytest.mark.parametrize(
    "call",
    [
        lambda n: gb.zeros((2, 2), padding=n),
        lambda n: gb.empty((2, 2), padding=(n, 0, 0, 0)),
        lambda n: gb.full_like(gb.zeros(2), 3, padding=n),
        lambda n: gb.sum(gb.zeros((2, 2)), (n,)),
        lambda n: gb.nn.conv2d(gb.zeros((1, 3, 3)), gb.zeros((1, 1, 1, 1)), padding=(n, n)),
        lambda n: gb.nn.max_pool2d(gb.zeros((1, 3, 3)), n),
        lambda n: gb.nn.softmax(gb.zeros((2, 2)), n),
        lambda n: gb.normalization_layer(gb.zeros(2), size=n),
    ],
)
def test_a_float_is_refused_though_the_integer_has_a_plan(call):
    call(1)
    with pytest.raises(gb.ArgumentError):
        call(1.0)


def test_an_option_of_another_type_is_checked_again():
    gb.nn.layer_norm([1.0, 2.0], 2, eps=1)
    with pytest.raises(gb.ArgumentError, match="eps"):
        gb.nn.layer_norm([1.0, 2.0], 2, eps=1 + 0j)


@pytest.mark.slow
def test_a_long_plan_is_kept_and_so_are_its_layouts():
    a = np.arange(4200 * 4, dtype="f4").reshape(-1, 4)
    x = gb.asarray(a)
    gb.concatenate(list(x))
    with gb.profile() as profile:
        joined = gb.concatenate(list(x))
    assert profile.plans == 0
    assert_same(joined, a.ravel())


def test_the_cache_is_bounded_in_entries_and_bytes():
    cache = Cache(4, 80)
    for key in range(6):
        cache.put(key, key, 1)
    assert list(cache) == [2, 3, 4, 5]
    for key, nbytes in enumerate([10, 10, 1000, 10, 30]):
        cache.put(key, key, nbytes)
    assert (list(cache), cache.nbytes) == ([2, 3, 4], 80)


def test_a_plan_in_use_outlives_those_that_came_once(device, monkeypatch):
    monkeypatch.setattr(driver_of(device).plans, "_capacity", 8)
    x = gb.zeros(64)
    gb.negative(x)
    with gb.profile() as profile:
        for n in range(1, 31):
            gb.negative(x), gb.negative(x[:n])
    assert profile.plans == 30


def test_the_constants_of_plans_are_bounded(device, monkeypatch):
    @planned
    def with_table(x, *, n):
        return x + constant(np.full(1 << 16, n, "float32"))

    monkeypatch.setattr(driver_of(device).plans, "_most_bytes", 1 << 20)
    x = gb.zeros(1 << 16)
    for n in range(20):
        assert with_table(x, n=n)[-1].item() == n
    assert device.memory_in_use <= (1 << 20) + (1 << 18)

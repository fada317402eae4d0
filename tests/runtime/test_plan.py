import numpy as np
import pytest

import gles_backend as gb
from gles_backend.cache import Cache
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


def test_heavy_entries_share_the_cache():
    cache = Cache(8)
    for key, weight in enumerate([1, 1, 100, 1, 3]):
        cache.put(key, key, weight)
    assert list(cache) == [2, 3, 4]

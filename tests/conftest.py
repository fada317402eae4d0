"""Tests run on the default device, which the GLES_BACKEND_* variables choose."""

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import gles_backend as gb

pytest.register_assert_rewrite("tests.support")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def open_device():
    """Opens each kind of device once."""
    opened = {}

    def get(**options):
        key = tuple(sorted(options.items()))
        if key not in opened:
            opened[key] = gb.Device(**options)
        return opened[key]

    yield get
    for device in opened.values():
        device.close()


@pytest.fixture(params=["gl", "gles"])
def each_api(request, open_device):
    """Runs the test once with each API as the default device."""
    with open_device(api=request.param) as device:
        yield device


@pytest.fixture
def minimum_device(open_device):
    with open_device(limits="minimum") as device:
        yield device

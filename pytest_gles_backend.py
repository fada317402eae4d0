"""The pytest plugin.

pytest loads this into every suite once the package is installed. So it lives beside the package,
not in it, and imports nothing of it until a test needs a fixture.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from gles_backend import Device

_APIS = ("gl", "gles")


@pytest.fixture(scope="session")
def _gles_devices() -> Iterator[dict[str, Device | str]]:
    """For each API its device, or the reason why there is none."""
    import gles_backend as gb

    devices: dict[str, Device | str] = {}
    for api in _APIS:
        try:
            devices[api] = gb.Device(api, check=True)
        except gb.Error as error:
            devices[api] = str(error)
    yield devices
    for device in devices.values():
        if not isinstance(device, str):
            device.close()


@pytest.fixture(params=_APIS)
def gles_device(
    request: pytest.FixtureRequest, _gles_devices: dict[str, Device | str]
) -> Iterator[Device]:
    """The default device for this test, in checked mode: once with OpenGL, once with OpenGL ES.

    An API that the machine lacks is skipped. If it has neither, the test fails.
    """
    device = _gles_devices[request.param]
    if isinstance(device, str):
        if all(isinstance(other, str) for other in _gles_devices.values()):
            pytest.fail(device, pytrace=False)
        pytest.skip(f"no driver here offers compute shaders through {request.param}")
    with device:
        yield device
        device.synchronize()


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Give `gles_chip` each chip, unless the test names its own."""
    if "gles_chip" not in metafunc.fixturenames:
        return
    for mark in metafunc.definition.iter_markers("parametrize"):
        names = mark.args[0] if mark.args else mark.kwargs["argnames"]
        if "gles_chip" in (names.replace(",", " ").split() if isinstance(names, str) else names):
            return
    import gles_backend as gb

    metafunc.parametrize("gles_chip", gb.chips(), indirect=True)


@pytest.fixture(scope="session")
def _gles_chips() -> Iterator[dict[str, Device]]:
    devices: dict[str, Device] = {}
    yield devices
    for device in devices.values():
        device.close()


@pytest.fixture
def gles_chip(request: pytest.FixtureRequest, _gles_chips: dict[str, Device]) -> Iterator[str]:
    """The name of each chip in turn, with a checked imitation of it as the default device."""
    import gles_backend as gb

    if request.param not in _gles_chips:
        _gles_chips[request.param] = gb.Device("gles", limits=request.param, check=True)
    with _gles_chips[request.param] as device:
        yield request.param
        device.synchronize()

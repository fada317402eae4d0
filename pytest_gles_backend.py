"""The pytest plugin.

pytest loads this into every suite once the package is installed. So it lives beside the package,
not in it, and imports nothing of it until a test needs the fixture.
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

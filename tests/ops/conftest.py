"""Devices on which every variant of an operator gets chosen."""

import dataclasses

import pytest

import gles_backend as gb
from gles_backend.gl.device import driver_of
from gles_backend.runtime.family import NVIDIA, SOFTWARE, choose_family

FAMILIES = {
    "software": SOFTWARE,
    "gpu": NVIDIA,
    "small gpu": dataclasses.replace(NVIDIA, registers=128),
    "full gpu": dataclasses.replace(NVIDIA, invocations_to_fill=1024),
}


@pytest.fixture(scope="session")
def pretending():
    """Opens real devices that choose their shaders as if they were another kind."""
    opened = {}

    def get(kind, binding=None):
        if (kind, binding) not in opened:
            device = gb.Device(limits={"gpu": "native", "small gpu": "minimum"}.get(kind))
            choose_family(device, FAMILIES[kind])
            if binding:
                device.limits = dataclasses.replace(device.limits, storage_block_bytes=binding)
            opened[kind, binding] = device
        return opened[kind, binding]

    yield get
    for device in opened.values():
        device.close()


@pytest.fixture(params=["software", "gpu"])
def each_kind(request, pretending):
    """Under a chip's limits, its own family stands in for the software one."""
    is_chip = driver_of(gb.default_device()).chip and request.param == "software"
    with gb.default_device() if is_chip else pretending(request.param) as device:
        yield device


@pytest.fixture
def full_gpu(pretending):
    """A GPU that 33,000 elements fill several times over, as they do any chip."""
    is_chip = driver_of(gb.default_device()).chip
    with gb.default_device() if is_chip else pretending("full gpu") as device:
        yield device

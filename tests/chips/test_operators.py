"""Built-in shaders that are no products, as the chips' own compilers count them."""

import math

import pytest

import gles_backend as gb
from gles_backend.chips.compiling import compile_each

pytestmark = pytest.mark.chips


@pytest.mark.parametrize("chip", ["mali-g52", "mali-g610"])
@pytest.mark.parametrize("rounding", ["toward_zero", "nearest_even"])
def test_instructions_to_multiply_bytes(chip, rounding, open_device):
    with open_device(limits=chip):
        x = gb.zeros(1 << 16, "uint8")
        with gb.profile() as profile:
            gb.pixelwise_mul(x, x, 1 / 255, rounding=rounding, overflow="saturate")
    (dispatch,) = profile.dispatches
    elements = x.size / math.prod(dispatch.groups + dispatch.local_size)
    assert gb.compile_for(chip, dispatch).instructions / elements <= 25


@pytest.mark.parametrize("chip", ["raspberry-pi-4", "mali-g610"])
def test_a_window_of_five_by_five_stays_in_registers(chip, open_device):
    with open_device(limits=chip):
        x = gb.zeros((4, 55, 55))
        with gb.profile() as profile:
            gb.normalization_layer(x, "in_map_2d", 5, beta=0.6)
    (dispatch,) = profile.dispatches
    assert "#define RADIUS_Y" in dispatch.source and gb.compile_for(chip, dispatch).spills == 0


@pytest.mark.parametrize("chip", ["raspberry-pi-4", "mali-g52", "adreno-630"])
def test_elements_of_eight_bytes_do_not_spill(chip, open_device):
    with open_device(limits=chip):
        a, z = gb.arange(1 << 16).reshape(256, 256) % 256, gb.ones((256, 256), "complex64")
        small, words = a.astype("uint8"), a.astype("int32")
        chain = gb.jit(lambda: (gb.abs(z * z + words), (a * small + 3).sum()))
        with gb.profile() as profile:
            _ = a + a.T, a // a, a < z.real, a[:, a[0]], a[:9] @ a, chain()
            _ = z / z, z**z, gb.acos(z), z.sum(0), z.cumsum(1)
            _ = a.sum(), a.argmax(0), a.argmax(), a.cumsum(), small.cumsum(0), words.sum(0)
            _ = words[:, 1:].sum(), words.prod(0), a.astype("int16")[:, 1:].sum()
    dispatches = list({d.source: d for d in profile.dispatches}.values())
    reports = zip(dispatches, compile_each(chip, dispatches), strict=True)
    assert not [(n, d.shader, own.spills) for n, (d, own) in enumerate(reports) if own.spills]

"""Built-in shaders that are no products, as the chips' own compilers count them."""

import math

import pytest

import gles_backend as gb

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

import numpy as np
import pytest
import torch

import gles_backend as gb
from tests.support import assert_close, sample


def reference(x, **options):
    return torch.nn.functional.interpolate(torch.from_numpy(x.astype(float)), **options).numpy()


@pytest.mark.parametrize(
    "target", [{"size": (5, 40)}, {"size": (23, 1)}, {"scale_factor": (0.37, 1.02)}], ids=str
)
@pytest.mark.parametrize(
    "options",
    [
        {"mode": "bicubic"},
        {"mode": "bicubic", "align_corners": True},
        {"mode": "bicubic", "antialias": True},
        {"mode": "bilinear", "antialias": True},
        {"mode": "bilinear", "antialias": True, "align_corners": True},
        {"mode": "area"},
    ],
    ids=str,
)
def test_against_pytorch(options, target):
    x = sample((2, 3, 23, 17))
    found = gb.nn.interpolate(x, **options, **target)
    assert_close(found, reference(x, **options, **target), "float32", atol=4e-6)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_uint8_is_rounded_once_and_saturates(mode):
    x = sample((1, 9, 11, 3), "uint8").transpose(0, 3, 1, 2)
    found = gb.nn.interpolate(x, (20, 7), mode=mode).numpy()
    assert found.dtype == np.uint8
    assert np.abs(found - reference(x, size=(20, 7), mode=mode).clip(0, 255)).max() < 0.5001


@pytest.mark.slow
def test_more_taps_and_places_than_a_binding_holds(pretending):
    x = sample((1, 2, 5000))
    with pretending("gpu", 4096):
        for size in (2, 3000):
            expected = reference(x, size=size, mode="area")
            assert_close(gb.nn.interpolate(x, size, mode="area"), expected, atol=1e-6)

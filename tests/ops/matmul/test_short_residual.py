"""A residual with fewer channels than the convolution's result, in each family's shaders."""

import dataclasses

import pytest

import gles_backend as gb
from gles_backend.runtime.family import NVIDIA, choose_family
from tests.products import check_short_residual

CASES = [
    ((2, 8, 8, 8), (28, 8, 1, 1), 21, "float32", "dense"),
    *(
        pytest.param(*case, marks=pytest.mark.slow)
        for case in [
            ((1, 8, 7, 9), (36, 8, 1, 1), 1, "float16", "shifted"),
            ((1, 8, 1, 1), (70, 8, 1, 1), 32, "float32", "dense"),  # which would be transposed
            ((1, 1500, 2, 3), (12, 1500, 1, 1), 7, "float32", "flipped"),  # in parts of k
            ((1, 1, 9, 10), (3, 1, 3, 3), 2, "float32", "dense"),
            ((2, 64, 34, 34), (96, 64, 3, 3), 50, "float32", "dense"),  # by Winograd on a GPU
        ]
    ),
]


@pytest.fixture(scope="module", params=["native", "gpu", "minimum", "mali-g610"])
def device(request):
    device = gb.Device(limits=request.param.replace("gpu", "native"))
    if request.param == "gpu":
        choose_family(device, dataclasses.replace(NVIDIA, processors=1, invocations_to_fill=1024))
    yield device
    device.close()


@pytest.mark.parametrize(("x", "weight", "channels", "dtype", "view"), CASES)
def test_short_residual(device, x, weight, channels, dtype, view):
    with device:
        check_short_residual(x, weight, channels, dtype, view)


@pytest.mark.slow
def test_rows_that_are_split_past_its_end(pretending):
    with pretending("software", 1 << 14):
        check_short_residual((1, 4, 2, 2), (2000, 4, 1, 1), 300, view="dense")

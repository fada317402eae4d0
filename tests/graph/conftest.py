import pytest

import gles_backend as gb
from gles_backend.runtime import family
from tests.graph.support import X


@pytest.fixture
def x():
    return gb.asarray(X)


@pytest.fixture(params=[family.NVIDIA, family.MALI], ids=lambda kind: kind.name)
def each_family(request, open_device):
    with open_device(limits="minimum" if request.param is family.MALI else "native") as device:
        family.choose_family(device, request.param)
        yield request.param

import pytest

import gles_backend as gb
from tests.graph.support import X


@pytest.fixture
def x():
    return gb.asarray(X)

import pytest


@pytest.fixture(autouse=True)
def embedded(open_device):
    """An ES device as the default one, under the limits that the variables choose."""
    with open_device(api="gles") as device:
        yield device

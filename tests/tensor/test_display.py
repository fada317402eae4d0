import io

import numpy as np
import pytest
from PIL import Image

import gles_backend as gb
from tests.support import assert_same, sample


def pixels(tensor):
    return np.asarray(Image.open(io.BytesIO(tensor._repr_png_())))


def test_shape_dtype_and_values():
    page = gb.asarray([[1, 2], [3, 4]], "int8")._repr_html_()
    assert "&lt;Tensor (2, 2) int8" in page and "[[1 2]\n [3 4]]" in page and "<img" not in page
    assert (
        "b: [2.5]"
        in gb.asarray(np.array([(1, 2.5)], "i4,f4").view([("a", "i4"), ("b", "f4")]))._repr_html_()
    )
    for shape in [(), (0, 9), (9,), (9, 9, 9)]:
        assert "<img" not in gb.zeros(shape)._repr_html_()


def test_a_large_tensor_shows_its_corners():
    array = np.arange(300 * 1200, dtype="int32").reshape(300, 1200)
    assert str(array) in gb.asarray(array)._repr_html_()
    assert pixels(gb.asarray(array)).shape == (100, 400, 3)


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)])
def test_a_photograph_keeps_its_pixels(axes):
    photo = sample((200, 150, 3), "uint8")
    tensor = gb.asarray(photo.transpose(axes)[None])
    assert_same(pixels(tensor), photo)
    assert "<img" in tensor._repr_html_()


def test_other_values_are_stretched():
    values = np.full((200, 8), -3, "float32")
    values[0, :2] = 5, np.nan
    assert pixels(gb.asarray(values))[0, :3].tolist() == [[255] * 3, [255, 0, 255], [0] * 3]

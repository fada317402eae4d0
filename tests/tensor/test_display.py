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


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3), (2000,), (300, 2, 400)])
def test_print_shows_what_numpy_shows(shape):
    array = sample(shape)
    tensor = gb.asarray(array)
    assert str(tensor) == f"{tensor}" == str(array)
    with np.printoptions(precision=2, edgeitems=1):
        assert str(tensor) == str(array)


def test_print_within_jit_and_record(capsys):
    def noisy(x):
        print(x + 1)
        return x * 2

    x = gb.asarray([1, 2])
    assert gb.jit(noisy)(x).tolist() == gb.record(noisy, x)(x).tolist() == [2, 4]
    assert capsys.readouterr().out == f"[2 3]\n{x!r}\n"


def test_print_says_that_codes_are_codes():
    quant = gb.Quant(0.5, 3)
    assert str(gb.quantize([1.0], quant, "uint8")) == f"[5] as codes of {quant}"

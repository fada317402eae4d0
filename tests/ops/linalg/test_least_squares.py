"""lstsq, pinv and matrix_rank."""

import numpy as np
import pytest

import gles_backend as gb
from tests.matrices import deficient, double, normal, size, sizes, with_singular_values

SHAPES = sizes([(11, 7, "float32")], [(3, 4), (20_001, 3), (257, 20)])


@pytest.mark.parametrize(("rows", "columns", "dtype"), SHAPES)
def test_the_shortest_solution(rows, columns, dtype):
    a = np.concatenate([normal((1, rows, columns), dtype), deficient(rows, columns, dtype)])
    a, b = a.astype(dtype), normal((len(a), rows, 2), dtype, 5).astype(dtype)
    x, residuals, rank, s = map(np.asarray, gb.linalg.lstsq(a, b))
    assert rank.tolist() == np.linalg.matrix_rank(double(a)).tolist()
    expected = np.linalg.pinv(double(a), rtol=1e-10) @ b
    assert (size(x - expected) <= 2e-4 * size(expected)).all()
    squares = np.linalg.norm(a @ expected - b, axis=1) ** 2
    np.testing.assert_allclose(residuals, squares if rows > columns else squares[:, :0], rtol=1e-4)
    np.testing.assert_allclose(s[0], np.linalg.svdvals(a[0]), rtol=1e-5)


def test_a_long_fit_with_columns_of_very_different_scales():
    t = np.linspace(0, 1000, 20_001)
    a = np.float32(t[:, None] ** [0, 1, 3])
    b = np.float32(a @ [5, -0.01, 2e-8] + normal(t.shape) / 10)
    found, expected = gb.linalg.lstsq(a, b), np.linalg.lstsq(double(a), double(b))
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.shape == np.shape(theirs)
        np.testing.assert_allclose(ours, theirs, rtol=1e-4)
    assert gb.linalg.lstsq(a, b, rcond=1e-3)[2].item() == 1


@pytest.mark.parametrize(("rows", "columns", "dtype"), sizes([(11, 7, "float32")], [(3, 4)]))
def test_pinv_and_rank(rows, columns, dtype):
    graded = with_singular_values([1, 1e-1, 1e-2], rows, columns, dtype)
    a = np.concatenate([[graded], deficient(rows, columns, dtype)]).astype(dtype)
    for rtol in (None, 0.03, np.float32([0.3, 1e-4, 1e-4, 1e-4, 1e-4])):
        expected = np.linalg.pinv(double(a), rtol=1e-6 if rtol is None else rtol)
        assert (
            size(gb.linalg.pinv(a, rtol=rtol).numpy() - expected) <= 1e-4 * size(expected)
        ).all()
        ranks = np.linalg.matrix_rank(a, rtol=rtol)
        assert gb.linalg.matrix_rank(a, rtol=rtol).tolist() == ranks.tolist()
    assert gb.linalg.matrix_rank(a * 10, tol=0.5)[0].item() == 2
    assert (gb.linalg.matrix_rank(a * np.nan) == -1).all()
    assert np.isnan(gb.linalg.pinv(a * np.nan).numpy()).all()


@pytest.mark.parametrize("rows", [11, 200])
def test_a_nan_in_one_right_side_spares_the_others(rows):
    a, b = np.float32(normal((rows, 7))), np.float32(normal((rows, 2), seed=1))
    b[3, 0] = np.nan
    for ours, theirs in zip(gb.linalg.lstsq(a, b), np.linalg.lstsq(a, b), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6)


def test_singular_values_at_the_top_of_the_range():
    a = np.float32(np.eye(11, 7) + np.eye(11, 7, -1) - np.eye(11, 7, 1))
    x = np.linspace(0.1, 0.7, 7)
    np.testing.assert_allclose(gb.linalg.lstsq(a * 1e38, a @ x * 1e38)[0], x, rtol=1e-5)
    too_large = a * 3e38
    assert gb.linalg.matrix_rank(too_large).item() == -1
    for found in (gb.linalg.pinv(too_large), gb.linalg.lstsq(too_large, a[:, 0])[0]):
        assert np.isnan(found.numpy()).all()


def test_rcond_has_to_be_a_number():
    with pytest.raises(gb.ArgumentError, match="rcond is 'warn'"):
        gb.linalg.lstsq(np.eye(2), np.ones(2), "warn")

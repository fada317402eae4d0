import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gles_backend as gb
from tests import references
from tests.support import FLOATS, assert_close, assert_same, sample
from tests.views import draw_operand, shapes

KINDS = ["cross_map", "in_map_1d", "in_map_2d"]
SHAPES = [(11, 11), (16, 16), (7, 13, 27), (2, 17, 27, 31), (4, 2, 13, 27), (5, 3, 11, 11)]


def check(x, *arguments, **options):
    expected = references.normalization_layer(x, *arguments, **options)
    assert_close(gb.normalization_layer(x, *arguments, **options), expected, x.dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("size", "beta"), [(3, 2), (5, 0.5), (7, 1)])
def test_the_originals_cases(kind, size, beta, dtype):
    for shape in SHAPES:
        for is_scaled in (True, False):
            check(sample(shape, dtype) / 4, kind, size, 5, beta, is_scaled=is_scaled)


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [3, 5, 7])
@pytest.mark.parametrize("beta", [0.5, 1, 2])
def test_the_originals_cases_in_every_combination(kind, size, beta):
    test_the_originals_cases(kind, size, beta, "float32")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [1, 11, 13, 1001])
def test_window_sizes(kind, size):
    check(sample((2, 15, 14, 16)), kind, size, 5, 0.75, 2)


@pytest.mark.parametrize(
    ("shape", "dtype", "kind", "size"),
    [
        ((3, 40, 12, 16), "float32", "cross_map", 5),
        ((2, 41, 13, 21), "float32", "cross_map", 3),
        ((3, 41, 5, 5), "float16", "cross_map", 9),
        ((2, 3, 19, 12), "float16", "in_map_2d", 5),
    ],
)
def test_the_variants_for_gpus(shape, dtype, kind, size, pretending):
    with pretending("gpu"):
        check(sample(shape, dtype), kind, size, 5, 0.6, 1.25)


@pytest.mark.parametrize(
    ("width", "dtype", "size"), [(13, "float32", 5), (12, "float32", 3), (13, "float16", 5)]
)
def test_a_board_keeps_the_sums_of_rows(width, dtype, size, open_device):
    with open_device(limits="raspberry-pi-5"):
        check(sample((2, 19, width), dtype), "in_map_2d", size, 5, 0.6, 1.25)
        x = gb.asarray(sample((64, 64, width), dtype))
        with gb.debug.cost() as c:
            gb.normalization_layer(x, "in_map_2d", size, 5, 0.6, 1.25)
    assert c.loads < 4.5 * x.size  # to read five rows afresh for each result takes up to 12


@pytest.mark.parametrize(
    ("shape", "dtype", "kind", "size"),
    [
        ((2, 9, 6, 8), "float32", "cross_map", 5),
        ((2, 9, 5, 5), "float16", "cross_map", 7),
        ((2, 3, 9, 12), "float32", "in_map_2d", 5),
        ((2, 3, 9, 11), "float32", "in_map_2d", 3),
        ((2, 3, 9, 11), "float16", "in_map_2d", 9),
        ((2, 4, 8, 11), "float32", "in_map_1d", 9),
    ],
)
def test_the_variants_for_few_registers(shape, dtype, kind, size, open_device):
    with open_device(limits="raspberry-pi-4"):
        check(sample(shape, dtype), kind, size, 5, 0.6, 1.25)


def check_in_vectors(shape, dtype, kind, size, shader):
    """NaNs at the ends of rows and images stay in their windows, and so do the stores."""
    x = sample(shape, dtype)
    x[0, 1, 0, 0] = x[0, 4, -1, -1] = x[0, -1, 2, 0] = x[-1, 0, 0, 1] = np.nan
    around = sample(x.size + 11, dtype, 1)
    whole = gb.asarray(around)
    with gb.profile() as p:
        out = gb.normalization_layer(x, kind, size, 5, 0.6, out=whole[4:-7].reshape(shape))
    assert p.dispatches[-1].shader == f"normalization_{shader}.cs"
    assert_close(out, references.normalization_layer(x, kind, size, 5, 0.6))
    around[4:-7] = out.numpy().ravel()
    assert_same(whole, around)


@pytest.mark.parametrize(("dtype", "size"), [("float32", 3), ("float16", 11)])
def test_unaligned_rows_through_shared_memory(dtype, size, pretending):
    with pretending("gpu"):
        for shape in [(3, 31, 7, 7), (1, 7, 35, 255), (2, 6, 19, 257), (1, 6, 9, 702)]:
            check_in_vectors(shape, dtype, "in_map_2d", size, "tiled")


@pytest.mark.parametrize(
    ("shape", "dtype", "kind", "size"),
    [
        ((5, 21, 3, 3), "float32", "cross_map", 5),
        ((5, 9, 5, 7), "float16", "cross_map", 7),
        ((2, 7, 19, 26), "float16", "in_map_2d", 3),
    ],
)
def test_unaligned_rows_in_registers(shape, dtype, kind, size, pretending):
    with pretending("gpu"):
        check_in_vectors(shape, dtype, kind, size, "flat")


@pytest.mark.slow
@pytest.mark.parametrize("width", [6, 7, 9, 36])
@pytest.mark.parametrize("height", [6, 16])
def test_every_skew_of_the_rows(width, height, pretending):
    with pretending("gpu"):
        check_in_vectors((5, height, 3, width), "float16", "cross_map", 11, "flat")
        if width % 4:
            check_in_vectors((1, 5, height, width + 20), "float16", "in_map_2d", 3, "flat")


@pytest.mark.parametrize("dtype", FLOATS)
def test_rows_that_share_a_vector_keep_their_windows_apart(dtype, each_kind):
    for shape in [(64, 5), (3, 5, 7), (9, 6), (7, 139)]:
        x = sample(shape, dtype)
        x[1, ..., 0] = x[2, ..., -1] = np.nan
        check(x, "in_map_1d", 9, 5, -1.5)


@pytest.mark.parametrize("kind", ["cross_map", "in_map_2d"])
def test_halves_that_start_at_either_half_of_a_word(kind):
    for source, target, width in itertools.product((0, 1), (0, 1), (5, 6)):
        x, around = sample((4, 5, 9), "float16"), sample((4, 5, 7), "float16", 1)
        x[..., :source] = x[..., source + width :] = np.nan
        taken, given = np.s_[..., source : source + width], np.s_[..., target : target + width]
        whole = gb.asarray(around)
        part = np.s_[:, : 5 if kind == "in_map_2d" else 1]  # planes of one row stay views
        out = whole[given][part]
        gb.normalization_layer(gb.asarray(x)[taken][part], kind, 3, 5, 0.75, out=out)
        assert_close(out, references.normalization_layer(x[taken][part], kind, 3, 5, 0.75))
        around[given][part] = out.numpy()
        assert_same(whole, around)


@settings(max_examples=25)
@given(st.data(), shapes(5, min_side=0), st.sampled_from(KINDS), st.sampled_from(FLOATS))
def test_any_view(data, shape, kind, dtype):
    x, source, _, _ = draw_operand(data, shape, dtype)
    y, out, base, whole = draw_operand(data, shape, dtype, seed=1)
    assert gb.normalization_layer(source, kind, 3, 5, 0.75, out=out) is out
    assert_close(out, references.normalization_layer(x, kind, 3, 5, 0.75))
    y[...] = out.numpy()
    assert_same(whole, base)


def test_in_place_and_padded():
    x = sample((3, 9, 6, 8))
    tensor = gb.asarray(x, padding=1)
    gb.normalization_layer(tensor, "in_map_2d", 3, 5, out=tensor)
    expected = references.normalization_layer(x, "in_map_2d", 3, 5)
    assert_close(tensor.padded, np.pad(expected, [(0, 0), (0, 0), (1, 1), (1, 1)]))


@pytest.mark.parametrize("kind", KINDS)
def test_batch_items_are_separate(kind):
    x = sample((3, 4, 5, 8))
    batch = gb.normalization_layer(x, kind, 5, 5).numpy()
    for item, result in zip(x, batch, strict=True):
        assert_same(gb.normalization_layer(item, kind, 5, 5), result)


def test_halves_whose_squares_overflow():
    check(300 + sample((7, 4, 4), "float16"), "cross_map", 5, 5, 0.75)


def test_small_values_after_a_large_one():
    x = sample((30, 4, 4)) * 1e-3
    x[3] = 1e6
    check(x, "cross_map", 5, 5, 0.75, 1e-9)


def test_nan_stays_in_its_window():
    x = sample((12, 2, 2))
    x[0, 0, 0], x[-1, 1, 1] = np.nan, np.inf
    check(x, "cross_map", 5, 5, 0.6)


@pytest.mark.parametrize(
    ("alpha", "beta", "kappa"), [(-1, 2, -1), (5, 0, 0), (5, -0.3, 0), (1, 0.5, -9)]
)
def test_unusual_parameters(alpha, beta, kappa):
    check(np.round(sample((6, 4, 4))), "cross_map", 3, alpha, beta, kappa, is_scaled=False)


def test_new_shapes_and_parameters_compile_nothing():
    programs = gb.default_device()._driver.programs
    gb.normalization_layer(sample((2, 9, 4, 4)), beta=0.6)
    before = set(programs)
    for n in range(1, 9):
        gb.normalization_layer(sample((n, 9 + n, 4, n)), alpha=n, beta=0.6 + n / 100, kappa=n)
    assert set(programs) == before


def test_contiguous_tensors_need_no_other_memory():
    with gb.Device(check=False) as device:
        x = gb.asarray(sample((4, 16, 55, 55)))
        y = gb.normalization_layer(x)
        gb.pixelwise_mul(y, x, 0.5, out=y)
        assert device.memory_in_use == 2 * 4 * x.size
        assert device._driver.pool.idle_bytes == 0


@pytest.mark.usefixtures("each_api")
@pytest.mark.parametrize("kind", ["cross_map", "in_map_1d"])
def test_the_original_interface(kind):
    x = sample((2, 7, 13, 27)) / 4
    source, squares, y = gb.asarray(x), gb.empty_like(x), gb.empty_like(x)
    multiply = gb.Kernel("pixelwise_mul_float.cs", defines={"SCALE": 1})
    multiply.run(src1=source, src2=source, dst=squares)
    defines = {kind.upper(): True, "COEFF": 1.0, "BETA": 0.75, "KAPPA": 2.0, "RADIUS": 2}
    gb.Kernel("normalization_layer.cs", defines=defines).run(src1=source, src2=squares, dst=y)
    assert_close(y, references.normalization_layer(x, kind, 5, 5, 0.75, 2))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": 4}, "odd"),
        ({"size": -1}, "odd"),
        ({"size": 5.0}, "odd"),
        ({"kind": "across"}, "'cross_map', 'in_map_1d', 'in_map_2d'"),
        ({"alpha": np.nan}, "finite"),
        ({"x": np.zeros(3, np.int8)}, "x is int8"),
        ({"out": np.zeros(3)}, "must be a Tensor"),
    ],
)
def test_bad_arguments(options, cause):
    with pytest.raises(gb.ArgumentError, match=cause):
        gb.normalization_layer(**{"x": np.zeros(3), **options})


def test_the_longest_window():
    x = sample((16384, 1, 1))
    check(x[:3000], "cross_map", 10**9 + 1, 5, is_scaled=False)
    assert_same(gb.normalization_layer(x[:3], size=10**400 + 1), x[:3])
    with pytest.raises(gb.LimitError, match="32768"):
        gb.normalization_layer(gb.zeros(40000), "in_map_1d", 32769)

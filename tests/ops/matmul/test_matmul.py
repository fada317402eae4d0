"""Matrix products, against NumPy in float64."""

import sys

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.gl.device import driver_of
from gles_backend.ops.matmul.matmul import fused_matmul
from gles_backend.runtime.family import family_of
from tests.products import VIEWS, check, check_random_matmul, picker, upload
from tests.support import assert_close, assert_same, sample


def check_matmul(a_shape, b_shape, dtype="float32", views=("dense",) * 3):
    a, b = sample(a_shape, dtype, 1), sample(b_shape, dtype, 2)
    x, y = upload(a, views[0]), upload(b, views[1])
    check(lambda out: gb.matmul(x, y, out=out), np.matmul, a, b, out=views[2])


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((5,), (5,)),
        ((5,), (5, 3)),
        ((3, 5), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 3, 5), (5,)),
        ((3, 7, 5), (5, 9)),
        ((7, 5), (3, 5, 9)),
        ((3, 7, 5), (3, 5, 9)),
        ((3, 1, 5), (3, 5, 1)),
        ((3, 1, 7, 5), (4, 5, 9)),
        ((2, 1, 3, 1, 2, 1, 3, 5), (3, 1, 2, 1, 2, 5, 3)),
        ((7, 1), (1, 9)),
        ((3, 0), (0, 5)),
        ((0, 3), (3, 5)),
        ((0, 2, 3), (3, 5)),
    ],
    ids=str,
)
def test_shapes_follow_numpy(a, b):
    check_matmul(a, b)


@pytest.mark.parametrize(
    ("a", "b", "residual", "matrices", "rows"),
    [
        ((2100, 1, 512), (512, 512), (512,), 1, 2100),
        ((30, 1, 70, 1, 512), (1, 512, 512), (30, 1, 70, 1, 1), 1, 2100),
        ((2100, 2, 1, 512), (2, 512, 512), (2, 1, 512), 2, 2100),
        ((2100, 2, 512), (512, 512), (2, 512), 2, 2100),
        ((512, 512), (2100, 512, 1), (512, 1), 1, 512),
    ],
    ids=str,
)
def test_a_shared_matrix_makes_one_product(monkeypatch, a, b, residual, matrices, rows):
    """Repeated for each of the batch, it would take 2.2 GB, which is more than a tensor holds."""
    products = []
    monkeypatch.setattr(sys.modules[fused_matmul.__module__], "compute", products.append)
    fused_matmul(gb.empty(a), gb.empty(b), None, gb.empty(residual))
    driver_of(gb.default_device()).plans.clear()
    assert [(product.matrices, product.rows) for product in products] == [(matrices, rows)]


def test_a_batch_apart_from_the_rows_becomes_the_rows():
    check_matmul((11, 3, 2, 5), (3, 5, 9))


def test_batch_axes_that_do_not_merge():
    check_matmul((2, 3, 2, 2, 3, 3, 5), (2, 3, 2, 2, 3, 5, 3), views=("shifted",) * 3)


@pytest.mark.parametrize("view", VIEWS[1:])
def test_views(each_kind, view):
    check_matmul((2, 21, 19), (2, 19, 23), "float16", (view,) * 3)


def test_broadcast_and_padded_operands():
    row, b = sample(5, seed=1), sample((5, 3), seed=2)
    out = gb.zeros((7, 3), padding=2)
    gb.matmul(gb.broadcast_to(row, (7, 5)), gb.asarray(b, padding=1), out=out)
    assert_close(out.padded, np.pad(np.tile(row.astype(float) @ b, (7, 1)), 2), atol=1e-5)


def test_transposed_operands_are_not_copied(each_kind):
    """Phones and boards pack the left one, in a dispatch of its own."""
    packs = family_of(each_kind).packs_operands
    a, b = gb.asarray(sample((24, 20))), gb.asarray(sample((28, 24)))
    driver_of(each_kind).plans.clear()
    a.T @ b.T
    (plan,) = driver_of(each_kind).plans.values()
    packed = (24 * 24 * 4,) * packs
    assert (len(plan.dispatches), plan.allocations) == (1 + packs, (20 * 28 * 4, *packed))


def test_operator_forms():
    a, b = np.arange(9, dtype="f").reshape(3, 3), np.arange(9, 0, -1, dtype="f").reshape(3, 3)
    x = same = gb.asarray(a)
    for result in (x @ gb.asarray(b), x @ b, a @ gb.asarray(b)):
        assert isinstance(result, gb.Tensor)
        assert_same(result, a @ b)
    x @= b
    assert x is same
    assert_same(x, a @ b)


def test_mixed_dtypes_give_float32():
    a, b = sample((7, 5), "float16"), sample((5, 9))
    check(lambda out: gb.matmul(a, b), np.matmul, a, b)


def test_float16_is_summed_in_float32():
    a = np.array([300, 300, 1, -300, -300], "float16")
    assert_same(gb.matmul(a, np.abs(a)), np.float16(1))


@pytest.mark.parametrize("rows", [1, 3])
def test_inner_length_of_100000(each_kind, rows):
    result = gb.full((rows, 100_000), 1.0) @ gb.full((100_000, rows), 1.0)
    assert_same(result, np.full((rows, rows), 100_000, "float32"))


def test_more_parts_than_one_pass_adds_up(pretending):
    with pretending("software"):
        ones = gb.broadcast_to(np.float32(1), (1_100_001,))
        assert (ones @ ones).item() == 1_100_001


def test_nan_and_infinity_stay_in_their_row_and_column(each_kind):
    a, b = np.ones((21, 19), "float32"), np.ones((19, 23), "float32")
    a[-1, -1], b[-1, -1] = np.inf, np.nan
    with np.errstate(invalid="ignore"):
        assert_same(gb.matmul(a, b), (a[:, :, None] * b).sum(1))


@pytest.mark.parametrize("shape", [(40, 40), (2, 2, 2, 2, 3, 3)], ids=str)
def test_out_may_overlap_the_operands(shape):
    whole = sample([n + 1 for n in shape])
    low, high = (slice(None, -1),) * len(shape), (slice(1, None),) * len(shape)
    x = gb.asarray(whole)
    check(lambda _: gb.matmul(x[low], x[low], out=x[high]), np.matmul, whole[low], whole[low])


@pytest.mark.parametrize("kind", ["software", "small gpu"])
@pytest.mark.parametrize("inner", [0, 20, 5000])
def test_bias_residual_and_activation(pretending, kind, inner):
    arrays = [
        sample(shape, seed=n) for n, shape in enumerate([(12, inner), (inner, 24), 24, (12, 24)])
    ]
    with pretending(kind):
        check(
            lambda out: fused_matmul(*arrays, activation="relu"),
            np.matmul,
            *arrays[:2],
            arrays[2:],
            "relu",
        )


@pytest.mark.parametrize(
    ("a", "b", "view"),
    [((5, 300), (300, 7), "dense"), ((3, 20, 7), (3, 7, 15), "transposed")],
    ids=["inner", "outer"],
)
def test_operands_past_a_binding(pretending, a, b, view):
    a, b = sample(a, "float16", 1), sample(b, "float16", 2)
    bias = sample(b.shape[-1], "float16", 3)
    with pretending("software", binding=1024):
        x, y = upload(a, view), upload(b, view)
        check(
            lambda out: fused_matmul(x, y, bias, None, activation="relu", out=out),
            np.matmul,
            *(a, b, [bias], "relu", "shifted"),
        )


@pytest.mark.slow
@pytest.mark.parametrize("view", ["dense", "transposed"])
def test_weight_of_144_mib(minimum_device, view):
    x, weight = sample((1, 9216), seed=1), sample((4096, 9216), seed=2)
    check(lambda out: gb.nn.linear(x, upload(weight, view)), np.matmul, x, weight.T)


@pytest.mark.slow
def test_more_matrices_than_groups_on_an_axis(pretending):
    with pretending("software"):
        check_matmul((530_000, 2, 2), (530_000, 2, 2))


@pytest.mark.parametrize(
    ("x", "weight", "bias"),
    [((3, 7, 5), (9, 5), (9,)), ((5,), (9, 5), (9,)), ((7, 5), (5,), ()), ((7, 5), (9, 5), None)],
    ids=str,
)
def test_linear(x, weight, bias):
    x, weight = sample(x, seed=1), sample(weight, seed=2)
    bias = None if bias is None else sample(bias, seed=3)
    check(
        lambda out: gb.nn.linear(x, weight, bias, activation="abs", out=out),
        np.matmul,
        *(x, weight.T, [bias], "abs", "stepped"),
    )


def test_activation_takes_parameters():
    leaky = gb.Activation("leaky_relu", a=0.25)
    result = gb.nn.linear([2.0], [[1.0], [-1.0]], activation=leaky)
    assert_same(result, np.array([2, -0.5], "float32"))


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gb.matmul(ones(2, 3), ones(4, 5)), "inner lengths 3 and 4"),
        (lambda: gb.matmul(ones(2, 3), 2.0), "at least one axis"),
        (lambda: gb.matmul(ones(2, 3, 3), ones(4, 3, 3)), "do not broadcast"),
        (lambda: gb.nn.linear(ones(3, dtype="int32"), ones(3)), "input is int32.*astype"),
        (lambda: gb.matmul(ones(3), None), "b is None"),
        (lambda: gb.matmul(gb.quantize(ones(3), gb.Quant(1), "int8"), ones(3)), "dequantize"),
        (lambda: gb.matmul(ones(2, 3), ones(3), out=gb.empty(3)), "out has shape"),
        (lambda: gb.matmul(ones(2, 3), ones(3), out=gb.empty(2, "float16")), "out is float16"),
        (lambda: gb.nn.linear(ones(2, 3), ones(3, 4)), "out_features, in_features"),
        (lambda: gb.nn.linear(ones(2, 3), ones(4, 3), ones(3)), r"bias has shape \(3,\)"),
        (lambda: gb.nn.linear(ones(2, 3), ones(4, 3), activation="rleu"), "choose from"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(gb.ArgumentError, match=message):
        call()


@pytest.mark.exhaustive
@pytest.mark.parametrize("seed", range(60))
def test_random_products(pretending, seed):
    pick = picker(seed)
    with pretending(pick("software", "gpu", "small gpu"), pick(None, None, 32768)):
        check_random_matmul(pick)

"""References and views that the tests of matrix products and convolutions share."""

import functools

import numpy as np

import gles_backend as gb
from gles_backend.ops.matmul.conv2d import fused_conv2d
from gles_backend.ops.matmul.matmul import fused_matmul
from tests.support import assert_close, assert_same, sample

ACTIVATIONS = {None: lambda x: x, "relu": lambda x: np.maximum(x, 0), "abs": np.abs}
VIEWS = ("dense", "transposed", "shifted", "stepped", "flipped")


def embed(array, view):
    """(whole, cut), where `cut(whole)` equals the array and has NaN all around it."""
    if view == "dense" or not array.ndim:
        return array.copy(), lambda whole: whole
    if view == "transposed":
        return array.T.copy(), lambda whole: whole.T
    step = {"shifted": 1, "stepped": 2, "flipped": -1}[view]
    key = tuple(slice(1, 1 + n * step, step) if step > 0 else slice(n, 0, -1) for n in array.shape)
    whole = np.full([n * abs(step) + 2 for n in array.shape], np.nan, array.dtype)
    whole[key] = array
    return whole, lambda whole: whole[key]


def upload(array, view="dense"):
    if array is None:
        return None
    whole, cut = embed(array, view)
    return cut(gb.asarray(whole))


def check(run, multiply, a, b, addends=(), activation=None, out="dense"):
    """`run(out)` must give `activation(multiply(a, b) + addends)` and touch nothing around it."""
    dtype = np.result_type(a, b)
    a, b, *addends = (x.astype(np.float64) for x in (a, b, *addends) if x is not None)
    expected = ACTIVATIONS[activation](multiply(a, b) + sum(addends))
    magnitudes = multiply(np.abs(a), np.abs(b)) + sum(map(np.abs, addends))
    if out == "dense":
        return assert_close(run(None), expected, dtype, 1e-6 * magnitudes)
    before, cut = embed(sample(expected.shape, dtype, 9), out)
    whole = gb.asarray(before)
    target = cut(whole)
    assert run(target) is target
    assert_close(target, expected, dtype, 1e-6 * magnitudes)
    cut(before)[...] = target.numpy()
    return assert_same(whole, before)


def convolve(x, weight, stride=(1, 1), pads=(0, 0, 0, 0), dilation=(1, 1), groups=1):
    top, left, bottom, right = pads
    x = np.pad(x, [(0, 0), (0, 0), (top, bottom), (left, right)])
    reach = [(n - 1) * step + 1 for n, step in zip(weight.shape[2:], dilation, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(x, reach, (2, 3))
    windows = windows[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
    pairs = zip(np.split(windows, groups, 1), np.split(weight, groups), strict=True)
    return np.concatenate([np.einsum("ncyxvu,mcvu->nmyx", *p, optimize=True) for p in pairs], 1)


def check_conv(x, weight, dtype="float32", view="dense", is_fused=False, **options):
    """A convolution of these shapes with a bias, and if `is_fused` with a residual and ReLU."""
    options = {"stride": (1, 1), "pads": (0, 0, 0, 0), "dilation": (1, 1), "groups": 1, **options}
    reference = functools.partial(convolve, **options)
    x, weight, bias = sample(x, dtype, 1), sample(weight, dtype, 2), sample(weight[0], dtype, 3)
    residual = sample(reference(x, weight).shape, dtype, 4) if is_fused else None
    operands = [upload(array, view) for array in (x, weight, bias, residual)]
    activation = "relu" if is_fused else None
    check(
        lambda out: fused_conv2d(*operands, activation=activation, out=out, **options),
        *(reference, x, weight, [bias[:, None, None], residual], activation, view),
    )


def check_short_residual(x, weight, channels, dtype="float32", view="shifted"):
    """The residual has NaN after its last channel."""
    options = {"stride": (1, 1), "pads": (0, 0, 0, 0), "dilation": (1, 1), "groups": 1}
    x, weight, bias = sample(x, dtype, 1), sample(weight, dtype, 2), sample(weight[0], dtype, 3)
    padded = sample(convolve(x, weight).shape, dtype, 4)
    padded[:, channels:] = np.nan
    residual = upload(padded, view)[:, :channels]
    padded[:, channels:] = 0
    check(
        lambda _: fused_conv2d(x, weight, bias, residual, residual_channels=channels, **options),
        *(convolve, x, weight, [bias[:, None, None], padded]),
    )


def picker(seed):
    """A function that picks one of its arguments."""
    rng = np.random.default_rng(seed)
    return lambda *options: options[rng.integers(len(options))]


def check_random_matmul(pick):
    rows, inner, columns = (pick(1, 3, 4, 8, 20, 33, 64, 100, 260) for _ in range(3))
    left, right = pick(((), ()), ((), ()), ((3,), ()), ((), (3,)), ((2, 1), (3,)), ((3,), (3,)))
    dtype, activation = pick("float32", "float16"), pick(None, "relu")
    a, b = sample((*left, rows, inner), dtype, 1), sample((*right, inner, columns), dtype, 2)
    shape = (*np.broadcast_shapes(left, right), rows, columns)
    addends = pick(None, sample(columns, dtype, 3)), pick(None, sample(shape, dtype, 4))
    views = ("dense", "dense", *VIEWS)
    operands = [upload(array, pick(*views)) for array in (a, b, *addends)]
    check(
        lambda out: fused_matmul(*operands, activation=activation, out=out),
        np.matmul,
        *(a, b, addends, activation, pick(*views)),
    )


def check_random_conv(pick):
    groups, channels = pick(1, 1, 2, 5), pick(1, 1, 3, 8, 40)
    window = pick((1, 1), (1, 1), (3, 3), (3, 3), (2, 5), (3, 1))
    check_conv(
        (pick(1, 3), groups * channels, pick(5, 8, 14), pick(5, 8, 12)),
        (groups * pick(1, 2, 12, 40), channels, *window),
        pick("float32", "float16"),
        pick("dense", "dense", *VIEWS),
        is_fused=pick(False, True),
        stride=pick((1, 1), (1, 1), (2, 2), (3, 1)),
        pads=pick((0, 0, 0, 0), (0, 0, 0, 0), (1, 1, 1, 1), (0, 3, 2, 1)),
        dilation=pick((1, 1), (2, 1)),
        groups=groups,
    )

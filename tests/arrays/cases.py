"""For each function, how to draw a call of it that NumPy also takes."""

import numpy as np
from hypothesis import strategies as st

from tests.support import DTYPES, FLOATS, INTEGERS
from tests.views import broadcastable, draw_operand

NUMBERS = [*FLOATS, *INTEGERS]
SIGNED = [*FLOATS, "int8", "int16", "int32"]
# These give positions or counts, which are int32 where NumPy's are int64.
POSITIONS = """argmax argmin argsort argwhere bincount count_nonzero flatnonzero histogram nonzero
    searchsorted unique unique_all unique_counts unique_inverse unravel_index""".split()
SPECIAL = [0.0, -0.0, 1, -1, 0.5, -0.5, 2.5, 1e-3, 30, np.inf, -np.inf, np.nan]


class Draw:
    """`tensors` maps each array that it has drawn, by identity, to the same view of a tensor."""

    def __init__(self, data):
        self.data, self.tensors, self._kept = data, {}, []

    def __call__(self, *choices):
        return self.data.draw(st.sampled_from(choices))

    def int(self, least, most):
        return self.data.draw(st.integers(least, most))

    def flag(self):
        return self(False, True)

    def shape(self, rank=(0, 3), least=0):
        sides = [n for n in (3, 1, 2, 4, 7, 20, 0) if n >= least]
        return tuple(self(*sides) for _ in range(self.int(*rank)))

    def x(self, dtypes=DTYPES, rank=(0, 3), least=0, shape=None, special=False, below=None):
        """`special` mixes NaN and its like in. With `below`, the values are from 0 up to that."""
        shape = self.shape(rank, least) if shape is None else shape
        seed = self.int(0, 9)
        array, tensor, base, storage = draw_operand(self.data, shape, self(*dtypes), seed)
        generator = np.random.default_rng(seed)
        if below:
            base[...] = generator.integers(0, below, base.shape)
        if special and base.dtype.kind == "f":
            base[::2] = generator.choice(SPECIAL, base[::2].shape)
        storage[...] = base
        self.tensors[id(array)] = tensor
        self._kept.append(array)
        return array

    def like(self, x, dtypes=None, **options):
        shape = self.data.draw(broadcastable(x.shape))
        return self.x(dtypes or [x.dtype.name], shape=shape, **options)

    def axis(self, x):
        return self.int(-x.ndim, x.ndim - 1)

    def axes(self, x):
        order = self.data.draw(st.permutations(range(x.ndim)))
        return tuple(axis - x.ndim * self.flag() for axis in order[: self.int(0, x.ndim)])

    def over(self, x):
        axis = self(None, self.axes(x), *([self.axis(x)] if x.ndim else []))
        return {"axis": axis, "keepdims": self.flag()}


def call(*arguments, **options):
    return arguments, options


def unary(dtypes):
    return lambda d: call(d.x(dtypes, special=True))


def binary(dtypes):
    return lambda d: call(x := d.x(dtypes, special=True), d.like(x, special=True))


def reduction(**options):
    return lambda d: call(x := d.x(**options), **d.over(x))


def along(**options):
    return lambda d: call(x := d.x(rank=(1, 3), **options), axis=d.axis(x))


def _matmul(d):
    batch, (m, k, n) = d.shape((0, 1)), d.shape((3, 3))
    left, right = d((k,), (*batch, m, k)), d((k,), (k, n), (*batch, k, n))
    return call(d.x(shape=left, below=9), d.x(shape=right, below=9))


def _tensordot(d):
    inner = d.shape((0, 2))
    a, b = (d.x(shape=(*d.shape((0, 1)), *inner), below=5) for _ in "ab")
    last = [tuple(range(x.ndim - len(inner), x.ndim)) for x in (a, b)]
    return call(a, b, axes=tuple(last))


def _einsum(d):
    equation = d(
        "ij,jk", "ii", "ij->j", "ij,ij,j->i", "...i,...i->...", "iij->ji", "i,j", "ij,k->k"
    )
    sides = dict(zip("ijk.", d.shape((4, 4)), strict=True))
    terms = equation.partition("->")[0].replace("...", ".").split(",")
    dtype = d(*DTYPES)
    return call(equation, *(d.x([dtype], shape=tuple(map(sides.get, t)), below=3) for t in terms))


def _take_along_axis(d):
    x = d.x(rank=(1, 3), least=1)
    shape, axis = list(x.shape), d.axis(x)
    shape[axis] = d.int(0, 5)
    return call(x, d.x(INTEGERS, shape=tuple(shape), below=x.shape[axis]), axis=axis)


def _take(d):
    x = d.x(rank=(1, 3), least=1)
    return call(x, d.x(INTEGERS, (0, 2), below=x.shape[axis := d.axis(x)]), axis=axis)


def _repeat(d):
    x = d.x(rank=(1, 3))
    counts = d.x(["int8", "int32"], shape=(x.shape[axis := d.axis(x)],), below=4)
    return call(x, d(counts, 0, 1, 3), axis=axis)


def _searchsorted(d):
    table, values = d.x(rank=(1, 1), special=True), d.x(special=True)
    if d.flag():
        return call(table, values, side=d("left", "right"), sorter=np.argsort(table))
    return call(np.sort(table), values, side=d("left", "right"))


def _pad(d):
    x = d.x(rank=(1, 3), least=1)
    widths = d(1, (2, 0), [(d.int(0, 9), d.int(0, 9)) for _ in x.shape])
    mode = d("constant", "edge", "reflect", "symmetric", "wrap")
    values = {"constant_values": d(0, 7, (1, 2))} if mode == "constant" else {}
    return call(x, widths, mode, **values)


def _joined(**options):
    def draw(d):
        first = d.x(rank=(1, 3))
        others = [d.x(shape=first.shape, below=99) for _ in range(d.int(0, 2))]
        return call([first, *others], **{name: d.axis(first) for name in options})

    return draw


def _moveaxis(d):
    x = d.x()
    old, new = d.axes(x), d.axes(x)
    return call(x, old[: len(new)], new[: len(old)])


def _histogram(d):
    x = d.x(NUMBERS, least=1, below=d(None, 5))
    weights = d(None, d.x(["float32"], shape=x.shape, below=9))
    bins = d([-1, 0.5, 2, 3], 1, 10)
    return call(x, bins, d(None, (0, 3)), weights=weights, density=d(None, None, True))


def _spread(d):
    x = d.x(NUMBERS, (1, 3), least=2, below=d(None, 50))
    return call(x, axis=d(None, d.axis(x)), keepdims=d.flag(), correction=d(0, 1, 0.5))


def _running(d):
    x = d.x(rank=(1, 3), below=3)
    return call(x, axis=d.axis(x), include_initial=d.flag(), dtype=d(None, np.float32, np.int16))


def _each(names, case):
    return dict.fromkeys(names.split(), case)


CASES = {
    **_each(
        """acos acosh asin asinh atan atanh cos cosh degrees exp exp2 expm1 log log10 log1p log2
        radians sin sinh sqrt tan tanh signbit""",
        unary([*FLOATS, "int16"]),
    ),
    **_each("abs isfinite isinf isnan logical_not real imag ones_like zeros_like", unary(DTYPES)),
    **_each("ceil floor trunc negative positive sign square conj", unary(NUMBERS)),
    "reciprocal": unary(FLOATS),
    "invert": unary([*INTEGERS, "bool"]),
    **_each("atan2 copysign hypot logaddexp nextafter divide power", binary(FLOATS)),
    **_each("add subtract multiply floor_divide remainder fmod maximum minimum", binary(NUMBERS)),
    **_each("equal not_equal less less_equal greater greater_equal", binary(DTYPES)),
    **_each("logical_and logical_or logical_xor isclose allclose array_equal", binary(DTYPES)),
    **_each("bitwise_and bitwise_or bitwise_xor", binary([*INTEGERS, "bool"])),
    **_each(
        "bitwise_left_shift bitwise_right_shift",
        lambda d: call(x := d.x(INTEGERS), d.like(x, below=40)),
    ),
    "rint": lambda d: call(d(d.x(["float32", "float16"], special=True), d.x(["int32"], below=999))),
    "round": lambda d: call(
        d(d.x(["float32"], special=True), d.x(["int32"], below=999)), d(0, 2, -1)
    ),
    "clip": lambda d: call(x := d.x(NUMBERS), min=d(None, 1, d.like(x)), max=d(2, d.like(x))),
    "where": lambda d: call(c := d.x(["bool"]), x := d.like(c, DTYPES), d.like(c, [x.dtype.name])),
    "astype": lambda d: call(d.x(below=100), np.dtype(d(*DTYPES)), copy=d.flag()),
    **_each("all any count_nonzero", reduction(special=True, below=2)),
    **_each("sum prod", reduction(below=2)),
    **_each("max min", reduction(least=1, special=True)),
    "mean": reduction(least=1, below=50),
    "median": reduction(dtypes=NUMBERS, least=1, special=True, below=50),
    **_each("std var", _spread),
    **_each("argmax argmin", along(least=1, special=True)),
    "sort": along(special=True),
    "argsort": lambda d: call(x := d.x(rank=(1, 3), special=True), axis=d.axis(x), stable=True),
    **_each("cumulative_sum cumulative_prod", _running),
    **_each("cumsum cumprod", lambda d: call(x := d.x(rank=(1, 3), below=2), d(None, d.axis(x)))),
    "diff": lambda d: call(x := d.x(rank=(1, 3), below=50), n=d(1, 0, 3), axis=d.axis(x), append=x),
    **_each("unique_all unique_counts unique_inverse unique_values", unary(DTYPES)),
    "unique": lambda d: call(d.x(special=True), d.flag(), d.flag(), d.flag()),
    **_each("nonzero flatnonzero", lambda d: call(d.x(rank=(1, 3), special=True, below=2))),
    "isin": lambda d: call(d.x(special=True, below=9), d.x(special=True, below=9), invert=d.flag()),
    "searchsorted": _searchsorted,
    "take": _take,
    "take_along_axis": _take_along_axis,
    "bincount": lambda d: call(
        x := d.x(INTEGERS[:-1], (1, 1), least=1, below=9),
        d(None, d.x(FLOATS, shape=x.shape, below=9)),
        d(1, 20),
    ),
    "histogram": _histogram,
    **_each("matmul dot", _matmul),
    "tensordot": _tensordot,
    "einsum": _einsum,
    "vecdot": lambda d: call(x := d.x(rank=(1, 3), below=5), d.x(shape=x.shape[-1:], below=5)),
    "outer": lambda d: call(d.x(below=9), d.x(rank=(0, 1), below=9)),
    **_each("trace diagonal", lambda d: call(d.x(rank=(2, 3), below=9), d.int(-4, 4))),
    "diag": lambda d: call(d.x(rank=(1, 2)), d.int(-4, 4)),
    **_each("tril triu", lambda d: call(d.x(rank=(2, 3), special=True), k=d.int(-4, 4))),
    "eye": lambda d: call(*d.shape((1, 2)), k=d.int(-4, 4), dtype=np.dtype(d(*DTYPES))),
    **_each("ones zeros", lambda d: call(d.shape(), dtype=np.dtype(d(*DTYPES)))),
    "full": lambda d: call(d.shape(), d(True, 3, 2.5)),
    "full_like": lambda d: call(d.x(), d(True, 3)),
    **_each("array asarray from_dlpack ravel", unary(DTYPES)),
    "arange": lambda d: call(d(0, -7, 2.5), d(9, -20, 3.1), d(1, -3, 0.1)),
    "linspace": lambda d: call(d(0, -7, 2.5), d(9, -1e9), d(5, 0, 1, 100), endpoint=d.flag()),
    "meshgrid": lambda d: call(
        *(d.x(["int16"], (1, 1)) for _ in range(d.int(1, 3))), indexing=d("xy", "ij")
    ),
    **_each("stack concatenate", _joined(axis=True)),
    **_each("hstack vstack", _joined()),
    "unstack": along(),
    "array_split": lambda d: call(x := d.x(rank=(1, 3)), d(1, 3, [1, -1], [9, 2]), d.axis(x)),
    "split": lambda d: call(x := d.x(rank=(1, 3), least=1), d(len(x), [2])),
    "expand_dims": lambda d: call(x := d.x(), axis=d(-x.ndim - 1, x.ndim, (0, -1))),
    "squeeze": lambda d: call(d.x(shape=(1, *d.shape(), 1)), axis=d(None, 0, (0, -1))),
    "permute_dims": lambda d: call(x := d.x(), tuple(d.data.draw(st.permutations(range(x.ndim))))),
    "moveaxis": _moveaxis,
    "swapaxes": lambda d: call(x := d.x(rank=(1, 3)), d.axis(x), d.axis(x)),
    "matrix_transpose": lambda d: call(d.x(rank=(2, 3))),
    "flip": lambda d: call(x := d.x(), axis=d(None, d.axes(x))),
    "reshape": lambda d: call(x := d.x(), x.shape[::-1]),
    "broadcast_to": lambda d: call(x := d.x(), (2, *x.shape)),
    "broadcast_arrays": lambda d: call(x := d.x(), d.like(x)),
    "broadcast_shapes": lambda d: call((x := d.x()).shape, d.like(x).shape),
    "roll": lambda d: call(x := d.x(rank=(1, 3)), d.int(-25, 25), axis=d(None, (0, -1), d.axis(x))),
    "tile": lambda d: call(d.x(), tuple(d.int(0, 3) for _ in range(d.int(0, 4)))),
    "repeat": _repeat,
    "pad": _pad,
}

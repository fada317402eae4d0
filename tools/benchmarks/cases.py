"""The sweep's cases: every family of operators, on sizes and views that a seed draws."""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

Shape = tuple[int, ...]

_FLOATS = ("float32", "float32", "float16")
_DTYPES = (*_FLOATS, "uint8", "int16", "int32")
_VIEWS = ("dense", "dense", "dense", "shifted", "cropped", "strided", "transposed")


@dataclass(frozen=True)
class Operand:
    """Random elements. With `below`, they are indices."""

    shape: Shape
    dtype: str = "float32"
    view: str = "dense"
    below: int = 0

    def __str__(self) -> str:
        view = "" if self.view == "dense" else f" {self.view}"
        return f"{'x'.join(map(str, self.shape))} {self.dtype}{view}"


@dataclass(frozen=True)
class Case:
    """`expression` means the same to us and to PyTorch, as `xp` and `nn`, on `a`, `b` and so on.

    Where it does not, `in_torch` is PyTorch's spelling.
    """

    expression: str
    operands: list[Operand]
    in_torch: str = ""

    def __str__(self) -> str:
        return f"{self.expression} of {', '.join(dict.fromkeys(map(str, self.operands)))}"


class Sizes(random.Random):
    """Draws lengths. All amounts of work are divided by `shrink`."""

    shrink: float = 1

    def length(self, low: float, high: float) -> int:
        """Even on a logarithmic scale. One in four is rounded to a multiple of 8."""
        drawn = round(math.exp(self.uniform(math.log(low), math.log(high))))
        return max(drawn // 8 * 8 if drawn >= 16 and self.random() < 0.25 else drawn, 1)

    def count_of(self, each: int, low: float = 2**19, high: float = 2**25) -> int:
        """How many things of size `each` make up an amount between the bounds."""
        return max(int(self.length(low, high) / self.shrink) // each, 1)

    def rows(self, shortest: int = 30, longest: int = 8000) -> Shape:
        length = self.length(shortest, longest)
        return max(self.count_of(length), 2), length

    def images(self, high: float = 2**25) -> Shape:
        side = self.length(7, 224)
        channels = max(self.length(1000, 8000) // side, 3)
        image = channels, side, max(round(side * self.choice((1, 1, 4 / 3))), 1)
        return self.count_of(math.prod(image), high=high), *image

    def tensor(self, dtypes: tuple[str, ...] = _DTYPES) -> Operand:
        shape = self.choice((self.rows, self.images))()
        return Operand(shape, self.choice(dtypes), self.choice(_VIEWS))


def _binary(draw: Sizes) -> Case:
    a = draw.tensor()
    shape = draw.choice([a.shape, a.shape, a.shape[-1:], (*a.shape[:2], *[1] * len(a.shape[2:]))])
    b = Operand(shape, a.dtype, draw.choice(("dense", "shifted")))
    return Case(draw.choice(["a + b", "a * b", "a - b", "xp.maximum(a, b)", "a < b"]), [a, b])


def _unary(draw: Sizes) -> Case:
    forms = ["xp.exp(a)", "xp.tanh(a)", "xp.sin(a)", "a * 0.3", "xp.clip(a, -0.5, 0.5)"]
    return Case(draw.choice(forms), [draw.tensor(_FLOATS)])


def _convert(draw: Sizes) -> Case:
    a = draw.tensor()
    dtype = "float16" if a.dtype == "float32" else "float32"
    return Case(f"a.astype(xp.{dtype})", [a], f"a.to(xp.{dtype})")


def _layout(draw: Sizes) -> Case:
    dtype, (count, channels, *plane) = draw.choice(_DTYPES), draw.images()
    if draw.random() < 0.4:
        parts = [Operand((count, draw.length(2, channels), *plane), dtype) for _ in range(3)]
        return Case("xp.concatenate([a, b, c], 1)", parts)
    order = draw.choice([(0, 2, 3, 1), (0, 1, 3, 2), (0, 2, 1, 3), (1, 0, 2, 3)])
    a = Operand((count, channels, *plane), dtype)
    return Case(f"a.transpose{order}.copy()", [a], f"a.permute{order}.clone(memory_format=C)")


def _reduce(draw: Sizes) -> Case:
    name = draw.choice(["sum", "sum", "mean", "amax", "argmax"])
    dtype = draw.choice(_DTYPES if "max" in name else _FLOATS)
    view, axes = draw.choice(_VIEWS), ["0", "1", "1"]
    shape = draw.choice([draw.rows(), draw.rows(2, 30), draw.rows(8000, 200_000)])
    if name != "argmax" and draw.random() < 0.4:
        shape, axes = draw.images(), ["(2, 3)", "(0, 2, 3)", "1", "(0, 1, 2, 3)"]
    return Case(f"xp.{name}(a, {draw.choice(axes)})", [Operand(shape, dtype, view)])


def _normalize(draw: Sizes) -> Case:
    dtype = draw.choice(_FLOATS)
    rows, images = Operand(draw.rows(), dtype), Operand(draw.images(), dtype)
    vectors = [Operand(rows.shape[1:], dtype)] * 2
    moments = [Operand(images.shape[1:2], dtype)] * 2
    return draw.choice(
        [
            Case("nn.softmax(a, -1)", [rows]),
            Case("nn.softmax(a, -1)", [Operand(draw.rows(10, 600), dtype)]),
            Case("nn.log_softmax(a, 1)", [draw.choice([rows, images])]),
            Case(f"nn.layer_norm(a, {rows.shape[1:]}, b, c)", [rows, *vectors]),
            Case("nn.batch_norm(a, b, c, eps=2.0)", [images, *moments]),
            Case("nn.instance_norm(a)", [images]),
        ]
    )


def _product(draw: Sizes) -> Case:
    """PyTorch's float16 products run on tensor cores, so only those bound by memory are fair."""
    inner, columns = (int(draw.length(256, 8000) / math.sqrt(draw.shrink)) for _ in range(2))
    rows = draw.choice([1, draw.length(2, 16), draw.length(17, 64), draw.length(65, 4000)])
    dtype = draw.choice(("float32", "float16")) if rows == 1 else "float32"
    a = Operand((rows, inner), dtype)
    if draw.random() < 0.5:
        return Case("a @ b", [a, Operand((inner, columns), dtype)])
    weights = [Operand((columns, inner), dtype), Operand((columns,), dtype)]
    return Case("nn.linear(a, b, c)", [a, *weights])


def _attention_product(draw: Sizes) -> Case:
    tokens, width = draw.length(49, 600), draw.choice((32, 64, 64, 80, 128))
    heads = draw.count_of(tokens * tokens * width, 2**26, 2**31)
    narrow = Operand((heads, tokens, width))
    if draw.random() < 0.5:
        return Case("a @ b.mT", [narrow, narrow])
    return Case("a @ b", [Operand((heads, tokens, tokens)), narrow])


def _convolution(draw: Sizes) -> Case:
    _, channels, *plane = draw.images()
    window, stride = draw.choice((1, 3, 3, 3, 5)), draw.choice((1, 1, 1, 2))
    filters, groups = draw.length(channels / 2, channels * 2), 1
    if draw.random() < 0.25:
        window, filters, groups = draw.choice((3, 3, 5, 7, 9, 13)), channels, channels
    weight = filters, channels // groups, window, window
    work = math.prod(plane) * max(math.prod(weight), 300 * channels) // stride**2
    images = Operand((draw.count_of(work, 2**26, 2**33), channels, *plane))
    expression = f"nn.conv2d(a, b, c, {stride}, {window // 2}, 1, {groups})"
    return Case(expression, [images, Operand(weight), Operand((filters,))])


def _window(draw: Sizes) -> Case:
    a = Operand(draw.images(2**24), draw.choice(_FLOATS))
    size = tuple(max(round(side * draw.uniform(0.5, 2.2)), 1) for side in a.shape[2:])
    forms = [
        "nn.max_pool2d(a, 3, 2, 1)",
        "nn.max_pool2d(a, 2)",
        "nn.avg_pool2d(a, 3, 1, 1)",
        "nn.adaptive_avg_pool2d(a, 1)",
        "nn.interpolate(a, scale_factor=2)",
        f"nn.interpolate(a, {size}, mode='bilinear')",
        "nn.pad(a, (1, 2, 2, 1), 'reflect')",
    ]
    return Case(draw.choice(forms), [a])


def _index(draw: Sizes) -> Case:
    rows = Operand(draw.rows())
    count, length = rows.shape
    return draw.choice(
        [
            Case("nn.embedding(a, b)", [Operand((count,), "int32", below=count), rows]),
            Case("a[:, b]", [rows, Operand((length,), "int32", below=length)]),
            Case(f"xp.cumsum(a, {draw.choice((0, 1))})", [rows]),
            Case(f"xp.topk(a, {draw.length(1, 30)})[0]", [rows]),
            Case("xp.sort(a)", [rows], "xp.sort(a)[0]"),
            Case("a[a > 0.3]", [rows]),
        ]
    )


_FAMILIES: dict[Callable[[Sizes], Case], int] = {
    _binary: 24,
    _unary: 8,
    _convert: 6,
    _layout: 10,
    _reduce: 28,
    _normalize: 18,
    _product: 18,
    _attention_product: 6,
    _convolution: 20,
    _window: 12,
    _index: 10,
}


def cases(seed: int, shrink: float = 1) -> list[Case]:
    """Each case has a stream of its own, so a change to one family leaves the others alone."""
    drawn = []
    for family, count in _FAMILIES.items():
        for number in range(count):
            draw = Sizes(f"{seed} {family.__name__} {number}")
            draw.shrink = shrink
            drawn.append(family(draw))
    return drawn

"""Whole programs as a NumPy user writes them, in forms and sizes that a seed draws."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

from .cases import Shape, Sizes

_UNARY = ("xp.tanh({})", "xp.exp(-abs({}))", "xp.sqrt(1 + abs({}))", "xp.clip({}, -0.5, 0.75)")
_BINARY = ("{} + {}", "{} - {}", "{} * {}", "{} * {}", "xp.maximum({}, {})", "{} / (2 + abs({}))")
_EPILOGUES = {
    "ReLU": "xp.clip(h, 0, None)",
    "SiLU": "h / (1 + xp.exp(-h))",
    "GELU": "0.5 * h * (1 + xp.tanh(0.79788456 * (h + 0.044715 * h * h * h)))",
}


@dataclass(frozen=True)
class Source:
    """`text` is the body of a function of `a`, `b` and so on, whose `xp` is any array library.

    `pad(x, count, mode)` is NumPy's.
    """

    name: str
    text: str
    shapes: list[Shape]

    def __str__(self) -> str:
        shapes = dict.fromkeys("x".join(map(str, shape)) for shape in self.shapes)
        return f"{self.name} of {', '.join(shapes)}"


def _grid(draw: Sizes, rank: int, each: int = 1) -> Shape:
    """About a square or a cube, with `each` elements at a point."""
    side = draw.count_of(each, 2**22, 2**25) ** (1 / rank)
    return tuple(draw.length(side / 1.4, side * 1.4) for _ in range(rank))


def _matrix(draw: Sizes, shortest: int = 50, longest: int = 6000) -> Shape:
    length = draw.length(shortest, longest)
    return draw.count_of(length, 2**22, 2**25), length


def _broadcast(draw: Sizes) -> Source:
    shape = _grid(draw, draw.choice((2, 3, 3, 4)))
    shapes = [shape] * draw.choice((0, 1, 1, 2))
    for axis in draw.sample(range(len(shape)), len(shape)):  # each has this axis and lacks the next
        kept = [at == axis or draw.random() < 0.3 for at in range(len(shape))]
        kept[axis - 1] = False
        shapes.append(tuple(n if keeps else 1 for n, keeps in zip(shape, kept, strict=True)))
    values = [*"abcdef"[: len(shapes)], draw.choice("ab")]
    while len(values) > 1:
        draw.shuffle(values)
        value = f"({draw.choice(_BINARY).format(values.pop(), values.pop())})"
        values.append(draw.choice(_UNARY).format(value) if draw.random() < 0.5 else value)
    return Source("broadcasts", f"return {values[0]}", shapes)


def _stencil(draw: Sizes, spelling: str) -> Source:
    rank = draw.choice((1, 2, 2, 2, 3))
    mode = draw.choice(("constant", "edge", "reflect", "wrap"))
    around = [at for at in itertools.product((-1, 0, 1), repeat=rank) if any(at)]
    star = [at for at in around if sum(map(abs, at)) == 1]

    def tap(*at: int, of: str = "a") -> str:
        if spelling == "roll":
            axes = tuple(axis for axis in range(rank) if at[axis])
            return f"xp.roll({of}, {tuple(-at[axis] for axis in axes)}, {axes})" if axes else of
        slices = ", ".join((":-2", "1:-1", "2:")[step + 1] for step in at)
        return f"{of}{'_padded' * (spelling == 'pad')}[{slices}]"

    def total(taps: list[Shape], of: str = "a") -> str:
        return f"({' + '.join(tap(*at, of=of) for at in taps)})"

    a, b = (tap(*[0] * rank, of=name) for name in "ab")
    forms = {
        "heat": f"return {a} + 0.1 * ({total(star)} - {len(star)} * {a})",
        "wave": f"return 2 * {a} - {b} + 0.2 * ({total(star)} - {len(star)} * {a})",
        "reaction": f"u, v = {a}, {b}; r = u * v * v; return xp.stack(["
        f"u + 0.2 * {total(star)} - r + 0.04 * (1 - u), v + 0.1 * {total(star, 'b')} + r])",
    }
    if rank == 2:
        gx, gy = (
            " + ".join(f"{d * (2 - abs(k))} * {tap(*(k, d)[::order])}" for k, d in around if d)
            for order in (1, -1)
        )
        forms["Sobel"] = f"x = {gx}; y = {gy}; return xp.sqrt(x * x + y * y)"
        forms["blur"] = f"return ({a} + {total(around)}) / 9"
    name, text = draw.choice([*forms.items()])
    fields = "ab" if name in ("wave", "reaction") else "a"
    if spelling == "pad":
        text = "".join(f"{x}_padded = pad({x}, 1, {mode!r}); " for x in fields) + text
        spelling = f"pad ({mode})"
    return Source(f"{name} by {spelling}", text, [_grid(draw, rank)] * len(fields))


def _short_axis(draw: Sizes) -> list[Source]:
    def points(width: int) -> Shape:
        return draw.count_of(width, 2**22, 2**25), width

    def image(channels: int) -> Shape:
        return *_grid(draw, 2, channels), channels

    xyz = "x, y, z = a[..., 0], a[..., 1], a[..., 2]; "
    corners = "x, y, w, h = (a[:, k] for k in range(4)); "
    corners += "return xp.stack([x - w / 2, y - h / 2, x + w / 2, y + h / 2], -1)"
    decode = "c = b[:, :2] + 0.1 * a[:, :2] * b[:, 2:]; s = b[:, 2:] * xp.exp(0.2 * a[:, 2:]); "
    decode += "return xp.concatenate([c - s / 2, c + s / 2], 1)"
    overlap = "s = xp.clip(xp.minimum(a[:, 2:], b[:, 2:]) - xp.maximum(a[:, :2], b[:, :2]), 0, 9)\n"
    overlap += "return s[:, 0] * s[:, 1] / (1 + abs((a[:, 2] - a[:, 0]) * (a[:, 3] - a[:, 1])))"
    cross = xyz + "u, v, w = b[:, 0], b[:, 1], b[:, 2]; "
    cross += "return xp.stack([y * w - z * v, z * u - x * w, x * v - y * u], 1)"
    yuv = xyz + "l = 0.299 * x + 0.587 * y + 0.114 * z; "
    yuv += "return xp.stack([l, 0.492 * (z - l), 0.877 * (x - l)], -1)"
    unit = "return a / xp.sqrt((a * a).sum(-1, keepdims=True) + 1e-3)"
    mirror = "return a - 2 * (a * b).sum(-1, keepdims=True) * b"
    blend = "return a[..., :3] * a[..., 3:] + b * (1 - a[..., 3:])"
    saturate = "g = (a * b).sum(-1, keepdims=True); return xp.clip(g + 1.3 * (a - g), 0, 1)"
    project = "p = a * b + c; return p[:, :2] / (3 + p[:, 2:])"
    plane = _grid(draw, 2, 4)
    return [
        Source("box corners", corners, [points(4)]),
        Source("box decoding", decode, [points(4)] * 2),
        Source("box overlap", overlap, [points(4)] * 2),
        Source("cross product", cross, [points(3)] * 2),
        Source("RGB to YUV", yuv, [image(3)]),
        Source("unit vectors", unit, [points(draw.choice((2, 3, 3, 4)))]),
        Source("reflection", mirror, [points(draw.choice((2, 3, 3)))] * 2),
        Source("alpha blend", blend, [(*plane, 4), (*plane, 3)]),
        Source("saturation", saturate, [image(3), (3,)]),
        Source("chroma", "return xp.amax(a, -1) - xp.amin(a, -1)", [image(3)]),
        Source("projection", project, [points(3), (3,), (3,)]),
    ]


def _pairs(draw: Sizes) -> list[Source]:
    def clouds(widths: tuple[int, ...], most: int) -> list[Shape]:
        width, others = draw.choice(widths), draw.length(most / 30, most)
        return [(draw.count_of(width * others, 2**25, 2**28), width), (others, width)]

    squares = "d = ((a[:, None] - b[None]) ** 2).sum(-1); "
    forces = "d = a[None] - a[:, None]; r = (d * d).sum(-1) + 0.01; "
    forces += "return (d * (b / (r * xp.sqrt(r)))[..., None]).sum(1)"
    means = squares + "m = xp.argmin(d, 1)[:, None] == xp.arange(len(b), device=a.device); "
    means += "return (m[..., None] * a[:, None]).sum(0) / (m.sum(0)[:, None] + 1)"
    chamfer = squares + "return xp.amin(d, 1).mean() + xp.amin(d, 0).mean()"
    manhattan = "return xp.amin(abs(a[:, None] - b).sum(-1), 1)"
    bodies, low = math.isqrt(draw.count_of(3, 2**25, 2**28)), (2, 3, 3)
    return [
        Source("nearest point", squares + "return xp.argmin(d, 1)", clouds((*low, 8, 16), 3000)),
        Source("n-body forces", forces, [(bodies, 3), (bodies,)]),
        Source("k-means step", means, clouds((*low, 4, 8), 200)),
        Source("chamfer distance", chamfer, clouds(low, 9000)),
        Source("kernel density", squares + "return xp.exp(-8 * d).mean(1)", clouds(low, 9000)),
        Source("neighbour count", squares + "return (d < 0.25).sum(1)", clouds(low, 9000)),
        Source("Manhattan distance", manhattan, clouds((3, 5, 12, 30), 3000)),
    ]


def _chained(draw: Sizes) -> list[Source]:
    def over(name: str, text: str, count: int = 1) -> Source:
        axis = draw.choice((0, 1, 1))
        text = text.replace("AXIS", f"axis={axis}, keepdims=True")
        return Source(f"{name} along {axis}", text, [_matrix(draw)] * count)

    shifted = "m = xp.amax(a, AXIS); s = m + xp.log(xp.exp(a - m).sum(AXIS)); "
    cosine = "return (a * b).sum(AXIS) / xp.sqrt((a * a).sum(AXIS) * (b * b).sum(AXIS))"
    sinkhorn = "k = xp.exp(a); k = k / k.sum(1, keepdims=True); return k / k.sum(0, keepdims=True)"
    return [
        over("log-sum-exp", shifted + "return s"),
        over("cross entropy", shifted + "return (abs(b) * (s - a)).sum(AXIS).mean()", 2),
        over("z-scores", "d = a - a.mean(AXIS); return d / xp.sqrt((d * d).mean(AXIS) + 1e-5)"),
        over("rescaling", "low = xp.amin(a, AXIS); return (a - low) / (xp.amax(a, AXIS) - low)"),
        over("cosine similarity", cosine, 2),
        over("largest error", "return xp.amax(xp.sqrt(((a - b) ** 2).mean(AXIS)))", 2),
        Source("Sinkhorn step", sinkhorn, [_matrix(draw)]),
    ]


def _products(draw: Sizes) -> list[Source]:
    def sizes() -> tuple[int, int, int]:
        inner, columns = draw.length(32, 1000), draw.length(100, 2000)
        return draw.count_of(inner * columns, 2**29, 2**33), inner, columns

    def product(name: str, text: str, *shapes: str) -> Source:
        lengths = dict(zip("mkn", sizes(), strict=True))
        return Source(name, text, [tuple(lengths[axis] for axis in own) for own in shapes])

    name, activated = draw.choice([*_EPILOGUES.items()])
    layer = "h = 0.1 * (a @ b) + c; "
    radial = "d = (a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * (a @ b.T); "
    radial += "return xp.exp(-d / a.shape[1])"
    softmax = "e = xp.exp(h - xp.amax(h, axis=1, keepdims=True)); return e / e.sum(1)[:, None]"
    gradient = "return a.T @ (1 / (1 + xp.exp(-(a @ b))) - c) / len(a)"
    rows, columns = _matrix(draw)
    return [
        product(f"layer with {name}", f"{layer}return {activated}", "mk", "kn", "n"),
        product(f"residual {name}", f"{layer}return a + ({activated}) @ d", "mk", "kn", "n", "nk"),
        product(f"gated {name}", f"{layer}return ({activated}) * (a @ d)", "mk", "kn", "n", "kn"),
        product("radial basis kernel", radial, "mk", "nk"),
        product("classifier", layer + softmax, "mk", "kn", "n"),
        Source("logistic gradient", gradient, [(rows, columns), (columns,), (rows,)]),
    ]


_FAMILIES: dict[str, tuple[Callable[[Sizes], list[Source]], int]] = {
    "broadcast": (lambda draw: [_broadcast(draw) for _ in range(4)], 4),
    "stencil": (lambda draw: [_stencil(draw, x) for x in ("slices", "roll", "pad") * 2], 6),
    "short axis": (_short_axis, 6),
    "pairs": (_pairs, 5),
    "chained": (_chained, 5),
    "products": (_products, 4),
}


def sources(seed: int, shrink: float = 1) -> list[Source]:
    """So many of each family's programs. A change to one family leaves the others alone."""
    drawn = []
    for name, (family, count) in _FAMILIES.items():
        draw = Sizes(f"{seed} {name}")
        draw.shrink = shrink
        drawn += draw.sample(family(draw), count)
    return drawn

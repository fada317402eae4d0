"""Local response normalization."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence

from ...errors import ArgumentError, require_choice, require_switch, require_within
from ...glsl.shader import built_in
from ...runtime.family import family_of
from ...runtime.launch import launch, prefers_texels
from ...runtime.plan import planned
from ...runtime.split import Box, part, split
from ...runtime.tuning import tuned
from ...tensor.binding import fits_binding
from ...tensor.dtypes import FLOAT16, FLOAT32, dtype_macro
from ...tensor.layout import Shape, round_up
from ...tensor.tensor import Tensor
from ..axes import group_size, has_vectors
from ..elementwise.formula import formula
from ..layout.copying import copy
from ..layout.staging import staged
from ..operands import Operand, as_float, float_operand, output
from ..window.pooling import pool
from . import flat
from .window import Neighbourhood

KINDS = ("cross_map", "in_map_1d", "in_map_2d")
MAX_WINDOW = 1 << 15  # elements; one invocation sums them all, within llvmpipe's loop limit

_LARGEST_KEPT_RADIUS = 5
_UNROLLED = (("RADIUS_X",), ("RADIUS_X", "RADIUS_Y"))
_UNCOALESCED_RUN = 8


def normalization_layer(
    x: Operand,
    kind: str = "cross_map",
    size: int = 5,
    alpha: float = 1e-4,
    beta: float = 0.5,
    kappa: float = 1.0,
    is_scaled: bool = True,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`x / (kappa + coeff * S) ** beta`, where S sums the squares in a window around each element.

    The window has an odd `size` and is clipped at the borders. It runs along the channels (axis -3)
    for "cross_map", along axis -1 for "in_map_1d", and along axes -2 and -1 for "in_map_2d".
    `coeff` is `alpha`, divided by the elements in a whole window if `is_scaled`.

    >>> x = gb.asarray([3.0, 4.0])
    >>> gb.normalization_layer(x, "in_map_1d", size=3, alpha=3, kappa=0).numpy().round(4)
    array([0.6, 0.8], dtype=float32)
    """
    if not isinstance(size, numbers.Integral) or size < 1 or size % 2 == 0:
        raise ArgumentError(
            f"size is {size!r}; it must be a positive odd integer, so that the window has a centre"
        )
    return _normalization_layer(
        x, kind=kind, size=size, alpha=alpha, beta=beta, kappa=kappa, is_scaled=is_scaled, out=out
    )


@planned
def _normalization_layer(
    x: Operand,
    *,
    kind: str,
    size: int,
    alpha: float,
    beta: float,
    kappa: float,
    is_scaled: bool,
    out: Tensor | None = None,
) -> Tensor:
    x = float_operand("normalization_layer", "x", x)
    require_choice("kind", kind, KINDS)
    elements = int(size) ** (2 if kind == "in_map_2d" else 1)
    coeff = as_float("alpha", alpha) * (
        1 / elements if require_switch("is_scaled", is_scaled) else 1
    )
    shape = _images(x.shape, kind)
    reach = (kind != "in_map_1d", kind != "cross_map")
    radius_y, radius_x = (
        max(min(int(size) // 2, length - 1), 0) * used
        for length, used in zip(shape[1:], reach, strict=True)
    )
    require_within("the window", (2 * radius_y + 1) * (2 * radius_x + 1), MAX_WINDOW, "in elements")
    window = Neighbourhood(
        (radius_y, radius_x), coeff, as_float("kappa", kappa), as_float("beta", beta)
    )
    out = output(out, x.shape, x.dtype)
    if x.size:
        with staged(out, shape, x) as dst:
            _in_pieces(x.reshape(shape), dst, window)
    return out


def _images(shape: Shape, kind: str) -> Shape:
    """(images, rows, columns), such that the window stays within an image."""
    *batch, channels, height, width = (1, 1, 1, *shape)
    if kind == "cross_map":
        return math.prod(batch), channels, height * width
    return math.prod(batch) * channels, height, width


def _in_pieces(x: Tensor, out: Tensor, window: Neighbourhood) -> None:
    halos = (0, window.radii[0], round_up(window.radii[1], 4))  # whole vectors in x

    def views(box: Box) -> tuple[Tensor, Tensor]:
        around = (range(max(r.start - n, 0), r.stop + n) for r, n in zip(box, halos, strict=True))
        return part(x, tuple(around)), part(out, box)

    for box in split(out.shape, views, may_copy=True):
        src, dst = views(box)
        origin = min(box[1].start, halos[1]), min(box[2].start, halos[2])  # of dst within src
        with staged(dst, dst.shape, fitting=True) as target:
            src = src if fits_binding(src, x.device.limits) else copy(src)
            if not flat.normalize(src, target, window):
                _launch(src, target, origin, window)


def _launch(src: Tensor, dst: Tensor, origin: tuple[int, int], window: Neighbourhood) -> None:
    def attempt(unrolled: tuple[str, ...], pair: Sequence[Tensor]) -> None:
        _launch_variant(pair[0], pair[1], origin, window, unrolled)

    usual = _unrolled_radii(dst, window)
    candidates = [*dict.fromkeys([usual, *_UNROLLED[: 2 * bool(usual)]])]
    attempt(tuned((window, origin), candidates, [src, dst], attempt), [src, dst])


def _launch_variant(
    src: Tensor,
    dst: Tensor,
    origin: tuple[int, int],
    window: Neighbourhood,
    unrolled: tuple[str, ...],
) -> None:
    images, height, width = dst.shape
    radius_y, radius_x = window.radii
    defines: dict[str, object] = dict(zip(unrolled, (radius_x, radius_y), strict=False))
    access = _access(src, dst, bool(defines), radius_x)
    by_texels = access == "VECTOR" and prefers_texels(src)
    across = width // 2 + 1 if access == "PAIRS" else -(-width // 4)
    subgroup = family_of(dst.device).subgroup_size  # which should cover one stretch of a row
    spacing = -(-across // -(-across // subgroup)) if access == "SPREAD" else 1
    across = round_up(across, spacing)
    run = 1
    if "RADIUS_Y" in defines:
        run, defines["AHEAD"] = _run_length(dst, across, access, window)
        defines["RELOADS"] = (
            bool(radius_x and radius_y) and not family_of(dst.device).has_spare_registers
        )
    grid = (across, -(-height // run), images)
    launch(
        built_in(
            "normalization_layer.cs",
            (group_size(dst, 128), 1, 1),
            FUSED=True,
            DTYPE=dtype_macro(dst.dtype),
            ACCESS=access,
            TEXELS=by_texels,
            **defines,
            **window.defines,
        ),
        (math.prod(grid), 1, 1),
        4 * run * window.work,
        gb_texels="src" if by_texels else "",
        src=src,
        dst=dst,
        src_size=src.shape[:0:-1],
        dst_size=(width, height),
        dst_origin=origin[::-1],
        radius=(radius_x, radius_y),
        grid=grid,
        run=run,
        spacing=spacing,
        **window.uniforms,
    )


def _unrolled_radii(dst: Tensor, window: Neighbourhood) -> tuple[str, ...]:
    """The radii to compile in as constants, so that the window stays in registers.

    RADIUS_X needs registers for one row of the window, and RADIUS_Y for all its rows. With 64
    registers, only a small window with a cheap power fits.
    """
    radius_y, radius_x = window.radii
    has_registers = family_of(dst.device).has_spare_registers
    if max(window.radii) > _LARGEST_KEPT_RADIUS or (radius_x > 4 and not has_registers):
        return ()
    keeps_rows = has_registers or (radius_x <= radius_y <= 2 and window.has_cheap_power)
    return _UNROLLED[keeps_rows]


def _access(src: Tensor, dst: Tensor, is_unrolled: bool, radius_x: int) -> str:
    if has_vectors(src) and has_vectors(dst) and (is_unrolled or not radius_x):
        return "VECTOR"
    if is_unrolled and dst.dtype == FLOAT16 and src.strides[2] == dst.strides[2] == 2:
        return "PAIRS"
    # SPREAD loads every element of every window separately, which takes many registers.
    widest_spread = 2 if family_of(dst.device).has_spare_registers else 0
    return "ADJACENT" if is_unrolled and radius_x > widest_spread else "SPREAD"


def _run_length(dst: Tensor, across: int, access: str, window: Neighbourhood) -> tuple[int, int]:
    """The rows that an invocation covers, its run, and how many of them it loads together.

    Short runs reach the highest bandwidth, since the halo rows between two runs come from the
    cache. But both runs repeat the arithmetic on those rows, so the run doubles for each factor
    that makes the shader more compute-bound. GPUs with few registers are also short of arithmetic,
    and get long runs.
    """
    images, height, _ = dst.shape
    radius_y, radius_x = window.radii
    is_half = dst.dtype == FLOAT16
    family = family_of(dst.device)
    if not family.coalesces_loads:
        longest, ahead = max(_UNCOALESCED_RUN, 4 * radius_y), 1
    else:
        costs = (is_half, access in ("PAIRS", "ADJACENT"), radius_y and radius_x)
        best = max(2 * radius_y, 4 if access == "SPREAD" else 2) << sum(map(bool, costs))
        best = best if family.has_spare_registers else max(best, 8 * radius_y)
        filling = height * across * images // family.invocations_to_fill
        longest = max(min(best, filling), 2 * radius_y, 1)
        is_large = access == "VECTOR" and min(window.radii) > 2
        ahead = 4 if is_large or (is_half and not radius_x) else 2
        ahead = ahead if family.has_spare_registers else 1
    runs = -(-height // longest)
    return round_up(-(-height // runs), ahead), ahead


def local_response_norm(x: Tensor, *, alpha: float, beta: float, bias: float, size: int) -> Tensor:
    """Across axis 1, for any size. The longer side of an even window is towards higher channels."""
    if size < 1:
        raise ArgumentError(f"size is {size}; it must be positive")
    batch, channels, *rest = x.shape
    planes = x.reshape(batch, channels, 1, math.prod(rest))
    if not x.size:
        return x
    if size % 2:
        return normalization_layer(planes, "cross_map", size, alpha, beta, bias).reshape(x.shape)
    sides = min(size // 2 - 1, channels), min(size // 2, channels)
    squares = formula("a * a", planes, dtype=FLOAT32)
    pads, kernel = (sides, (0, 0), (0, 0)), (sum(sides) + 1, 1, 1)
    means = pool(squares, kind="average", kernel=kernel, pads=pads, divisor=size)
    y = formula("gb_divide(a, gb_power(b + c * d, e))", planes, bias, alpha, means, beta)
    return y.reshape(x.shape)

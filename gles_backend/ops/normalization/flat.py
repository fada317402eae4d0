"""Local response normalization of contiguous tensors, in aligned vectors that run across rows.

This is the host side of normalization_flat.cs and normalization_tiled.cs.
"""

from __future__ import annotations

from typing import Any

from ...glsl.shader import Shader, built_in
from ...runtime.family import family_of
from ...runtime.launch import launch
from ...tensor.access import layout_of
from ...tensor.dtypes import FLOAT16, dtype_macro
from ...tensor.layout import VECTOR_BYTES, round_up
from ...tensor.tensor import Tensor
from ..axes import divisor, group_size
from ..operands import BUFFER_ELEMENTS
from .window import Neighbourhood

_LARGEST_RADIUS = 5
_MOST_ELEMENTS = 1 << 30  # so that an index past the end still fits an int
_LONGEST_ROW = 1 << 24
# The shortest row for `_down_columns`, whose one extra row must cover the partial vectors at both
# ends of an image.
_SHORTEST_ROW = 6
# The same for a 2-D window, where shorter rows would leave too many lanes idle.
_SHORTEST_PLANE_ROW = 24
_LONGEST_RUN = 12
_TILE_GROUP = 256
_WIDEST_HALOS = 24


def normalize(src: Tensor, dst: Tensor, window: Neighbourhood) -> bool:
    """Fill `dst` and return True, if one of these shaders beats normalization_layer.cs."""
    (radius_y, radius_x), width, family = window.radii, src.shape[2], family_of(src.device)
    is_half, is_aligned = src.dtype == FLOAT16, not width % 4
    if not (
        src.shape == dst.shape
        and src.size <= _MOST_ELEMENTS
        and width <= _LONGEST_ROW
        and 0 < max(window.radii) <= _LARGEST_RADIUS
        and all(_is_in_vectors(x, 4) for x in (src, dst))
    ):
        return False
    is_large_gpu = family.has_spare_registers and family.shared_memory_pays
    # With aligned rows, these shaders gain only in float16, where the work is compute-bound.
    is_compute_bound = (
        is_large_gpu and is_half and (not radius_y or (radius_y > 2 and not radius_x))
    )
    if is_aligned and not is_compute_bound:
        return False
    if not radius_y and (radius_x <= 4 or family.has_spare_registers):
        _along_rows(src, dst, window)
    elif not is_large_gpu or group_size(src, _TILE_GROUP) < _TILE_GROUP:
        return False
    elif width >= (_SHORTEST_PLANE_ROW if radius_x else _SHORTEST_ROW) and radius_x <= is_half:
        _down_columns(src, dst, window)
    else:
        _in_tiles(src, dst, window)
    return True


def _is_in_vectors(x: Tensor, lanes: int) -> bool:
    return layout_of(x).is_contiguous and not layout_of(x).offset % (lanes * x.itemsize)


def _shader(
    name: str, group: int, x: Tensor, lanes: int, window: Neighbourhood, **more: int
) -> Shader:
    vector, shift = BUFFER_ELEMENTS[lanes * x.itemsize]
    return built_in(
        name,
        (group, 1, 1),
        DTYPE=dtype_macro(x.dtype),
        LANES=lanes,
        VECTOR=vector,
        SHIFT=shift,
        RADIUS_Y=window.radii[0],
        RADIUS_X=window.radii[1],
        **window.defines,
        **more,
    )


def _period(length: int) -> tuple[int, int, int, int]:
    """A divisor whose spare component has a bit set at each multiple of `length`; see flat.h."""
    return divisor(length, sum(1 << start for start in range(0, 32, length)))


def _arguments(src: Tensor, dst: Tensor, window: Neighbourhood) -> dict[str, Any]:
    sizes = {"width": _period(src.shape[2]), "count": src.size}
    return {"src": src, "dst": dst, **sizes, **window.uniforms}


def _along_rows(src: Tensor, dst: Tensor, window: Neighbourhood) -> None:
    widest = VECTOR_BYTES // src.itemsize if family_of(src.device).has_spare_registers else 4
    lanes = widest if _is_in_vectors(src, widest) and _is_in_vectors(dst, widest) else 4
    shader = _shader("normalization_flat.cs", group_size(src, 128), src, lanes, window)
    launch(
        shader, (-(-src.size // lanes), 1, 1), lanes * window.work, **_arguments(src, dst, window)
    )


def _down_columns(src: Tensor, dst: Tensor, window: Neighbourhood) -> None:
    """Give each invocation a run of consecutive rows. Short runs reach the highest bandwidth.

    In float16, runs are longer, since the halo rows between two runs have to be unpacked twice.
    """
    images, height, width = src.shape
    rows, across, skew = height + bool(width % 4), -(-width // 4), width % 4
    run = 4
    if src.dtype == FLOAT16:
        run = rows if rows <= _LONGEST_RUN else 8 if window.radii[0] > 2 or window.radii[1] else 4
    each = -(-rows // run) * across
    group = group_size(src, 128)
    launch(
        _shader("normalization_flat.cs", group, src, 4, window, RUN=run, SKEW=skew),
        (images * each, 1, 1),
        4 * run * window.work,
        **_arguments(src, dst, window),
        across=divisor(across),
        runs=divisor(each),
        plane=height * width,
        invocations=images * each,
    )


def _in_tiles(src: Tensor, dst: Tensor, window: Neighbourhood) -> None:
    (images, height, width), radius_x = src.shape, window.radii[1]
    run = _LONGEST_RUN if src.dtype == FLOAT16 else 8
    segment, halo, pitch = width, 0, width
    if width > _TILE_GROUP:
        segment = round_up(-(-width // -(-width // (_TILE_GROUP - _WIDEST_HALOS))), 4)
        halo = round_up(radius_x, 4)
        pitch = halo + segment + 3 + radius_x
        pitch += (width - pitch) % 4
    bands, segments = _TILE_GROUP // pitch, -(-width // segment)
    launch(
        _shader("normalization_tiled.cs", _TILE_GROUP, src, 4, window, RUN=run),
        (-(-images * height // (bands * run)) * segments * _TILE_GROUP, 1, 1),
        run * window.work,
        4 * _TILE_GROUP * run,
        **_arguments(src, dst, window),
        words=src,
        height=_period(height),
        pitch=divisor(pitch),
        segments=divisor(segments),
        bands=bands,
        segment=segment,
        halo=halo,
    )

"""Local response normalization of unaligned rows: the host's half of normalization_flat.cs."""

from __future__ import annotations

from ...glsl.shader import built_in
from ...runtime.family import family_of
from ...runtime.launch import launch
from ...tensor.access import layout_of
from ...tensor.dtypes import FLOAT16, dtype_macro
from ...tensor.layout import round_up
from ...tensor.tensor import Tensor
from ..axes import divisor, has_vectors
from .window import Neighbourhood

_GROUP, _RUN = 256, 8
_LARGEST_RADIUS = 5
_WIDEST_HALOS = 24
_LONGEST_ROW = 1 << 24  # so that a place in a tile past the end still fits an int


def suits(src: Tensor, dst: Tensor, window: Neighbourhood) -> bool:
    family, limits, vector = family_of(src.device), src.device.limits, 4 * src.dtype.itemsize
    layouts = layout_of(src), layout_of(dst)
    return bool(
        (all(window.radii) or (window.radii[0] and src.dtype == FLOAT16))
        and not has_vectors(src)
        and family.shared_memory_pays
        and family.has_spare_registers
        and limits.group_invocations >= _GROUP
        and limits.shared_bytes >= _shared_bytes()
        and max(window.radii) <= _LARGEST_RADIUS
        and src.shape == dst.shape
        and src.shape[2] <= _LONGEST_ROW
        and all(layout.is_contiguous and not layout.offset % vector for layout in layouts)
    )


def _shared_bytes() -> int:
    return 4 * (_GROUP * _RUN + 32)


def _period(length: int) -> tuple[int, int, int, int]:
    return divisor(length, sum(1 << start for start in range(0, 32, length)))


def normalize(src: Tensor, dst: Tensor, window: Neighbourhood) -> None:
    (images, height, width), (radius_y, radius_x) = src.shape, window.radii
    segment, halo, pitch = width, 0, width
    if width > _GROUP:
        segment = round_up(-(-width // -(-width // (_GROUP - _WIDEST_HALOS))), 4)
        halo = round_up(radius_x, 4)
        pitch = halo + segment + 3 + radius_x
        pitch += (width - pitch) % 4
    bands, segments = _GROUP // pitch, -(-width // segment)
    defines = {"RADIUS_X": radius_x, "RADIUS_Y": radius_y, "RUN": _RUN, **window.defines}
    launch(
        built_in("normalization_flat.cs", (_GROUP, 1, 1), DTYPE=dtype_macro(src.dtype), **defines),
        (-(-images * height // (bands * _RUN)) * segments * _GROUP, 1, 1),
        _RUN * window.work,
        _shared_bytes(),
        src=src,
        vectors=src,
        dst=dst,
        width=_period(width),
        height=_period(height),
        plane=divisor(height * width),
        pitch=divisor(pitch),
        segments=divisor(segments),
        count=src.size,
        bands=bands,
        segment=segment,
        halo=halo,
        **window.uniforms,
    )

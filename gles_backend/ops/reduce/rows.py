"""The host's half of shaders/ops/reduce/rows.h: sharing rows out among teams of invocations."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ...glsl.shader import built_in
from ...runtime.family import family_of
from ...runtime.launch import launch
from ...runtime.split import pieces
from ...tensor.access import layout_of, storage_of
from ...tensor.binding import BufferBinding
from ...tensor.dtypes import dtype_macro
from ...tensor.layout import power_of_two
from ...tensor.tensor import Tensor
from ..axes import describe_axes, group_size, has_vectors, have_few_axes, merged
from ..elementwise.loop import Body
from ..operands import BUFFER_ELEMENTS

_MOST_HELD = 8  # vectors; more would leave a GPU too few invocations to hide latency
_SMALL_GROUP = 128  # fewer invocations wait for each other at a barrier
_WORK_PER_ELEMENT = 32  # in multiply-adds: three sweeps, with an exponential or two more loads
_MOST_PER_MEMBER = 256  # vectors; keeps rounding errors small, and loops far below llvmpipe's cap
_SHORTEST_RAGGED = 8
_ROWS_PER_SECTOR = 8  # neighbouring rows that a group takes when they are neighbours in memory


@dataclass(frozen=True)
class _Teams:
    size: int
    held: int
    turns: int
    is_across: bool


def fits_rows(*tensors: Tensor) -> bool:
    """Whether `launch_rows` takes rows this long, and with elements this far apart."""
    first = tensors[0]
    reach = max(x.shape[-1] * abs(x.strides[-1]) for x in tensors)
    is_short = first.shape[-1] <= 4 * _MOST_PER_MEMBER * group_size(first)
    return is_short and reach <= first.device.limits.storage_block_bytes // 2


def launch_rows(body: Body, tensors: Mapping[str, Tensor]) -> None:
    """Run a shader over the last axis of `src`, `dst` and its other tensors.

    All have one shape, except that `dst` may have rows of one element.
    """
    for views in pieces(list(tensors.values()), tensors["src"].ndim - 1):
        _launch(body, dict(zip(tensors, views, strict=True)))


def _launch(body: Body, tensors: Mapping[str, Tensor]) -> None:
    src, dst = tensors["src"], tensors["dst"]
    length = src.shape[-1]
    count, group = src.size // length, group_size(src)
    is_vector = has_vectors(src) and ("ONE_RESULT" in body.defines or has_vectors(dst))
    is_ragged = not is_vector and _suits_ragged_vectors(src, dst)
    lead = 2 + length % 2 if is_ragged else 0  # the most elements before a row's start
    gathers = not is_vector and len(tensors) > 2
    teams = _share_out(src, length + lead, group, is_vector or is_ragged, gathers)
    group = group if teams.is_across else min(group, max(teams.size, _SMALL_GROUP))
    arguments: dict[str, object] = {**body.uniforms, **tensors}
    defines = dict(body.defines)
    firsts = {name: merged(x[..., 0]) for name, x in tensors.items()}
    for name, x in tensors.items():
        starts = firsts[name]
        arguments[f"{name}_starts"] = BufferBinding(starts, within=x)
        arguments[f"{name}_rows"] = {"axes": describe_axes(starts), "stride": x.strides[-1] % 2**32}
        if name not in ("src", "dst"):
            defines[f"{name.upper()}_DTYPE"] = dtype_macro(x.dtype)
            defines[f"{name.upper()}_VECTOR"] = (
                is_vector and x.dtype == src.dtype and has_vectors(x)
            )
    element, shift = BUFFER_ELEMENTS[4 * src.dtype.itemsize if is_vector or is_ragged else 4]
    shader = built_in(
        body.shader,
        (group, 1, 1),
        **defines,
        DTYPE=dtype_macro(src.dtype),
        HELD=teams.held,
        VECTOR=is_vector or is_ragged,
        RAGGED=is_ragged,
        ELEMENT=element,
        SHIFT=shift,
        TEAM=teams.size,
        APART=teams.is_across and group // teams.size,
        FEW_AXES=have_few_axes(*firsts.values()),
        STREAMED=teams.turns > 1,
    )
    launch(
        shader,
        (count * teams.size, 1, 1),
        4 * teams.held * teams.turns * _WORK_PER_ELEMENT,
        12 * group * (teams.size > 1),
        **arguments,
        row_count=count,
        row_length=length,
        turns=teams.turns,
    )


def _suits_ragged_vectors(src: Tensor, dst: Tensor) -> bool:
    """Whether rows that start anywhere had better be moved in the vectors that they touch."""
    family, vector = family_of(src.device), 4 * src.dtype.itemsize
    is_dense = all(
        layout_of(x).is_contiguous and not layout_of(x).offset % vector for x in (src, dst)
    )
    return (
        family.registers > 64
        and src.size >= family.invocations_to_fill
        and src.shape[-1] >= _SHORTEST_RAGGED
        and is_dense
        and storage_of(src) is not storage_of(dst)
    )


def _smallest_team(vectors: int, factor: int) -> int:
    """About the root of `factor` times a row's vectors, up to 16.

    A smaller team scatters its loads, and a larger one spends its time on exchanges.
    """
    sizes = (size for size in (1, 2, 4, 8) if size >= vectors or size * size > vectors * factor)
    return next(sizes, 16)


def _share_out(src: Tensor, length: int, group: int, is_vector: bool, gathers: bool) -> _Teams:
    """With `gathers`, weights are read element by element, which takes registers too."""
    vectors = -(-length // 4)
    count, next_row = src[..., 0].size, layout_of(src[..., 0]).axes[-1][1]
    is_across = count >= _ROWS_PER_SECTOR and 0 < abs(next_row) < abs(src.strides[-1])
    batch = 4 if is_vector else 2  # enough loads in flight, and quick to compile
    family, least = family_of(src.device), 1
    if not family.shared_memory_pays:  # so teams stay small
        wanted = batch
    elif count * vectors < 1.6 * family.invocations_to_fill:  # each vector gets its own invocation
        wanted = 1
    else:  # 64 bytes in flight for each, while a team still reads long stretches of a row
        wanted = 4 if gathers else 16 // src.dtype.itemsize
        least = _smallest_team(vectors, src.dtype.itemsize // 2 if is_vector else 4)
    largest = group // _ROWS_PER_SECTOR if is_across else group
    needed = -(-vectors // _MOST_PER_MEMBER)
    size = power_of_two(max(min(max(-(-vectors // wanted), least), largest), needed))
    per_member = -(-vectors // size)
    # A vector that is read element by element needs registers for four addresses too.
    most = min(family.registers // (16 if is_vector else 32), _MOST_HELD)
    fits = per_member <= (min(most, 4) if gathers else most)
    held = int(per_member) if fits else min(batch, most // 2)
    return _Teams(size, held, -(-per_member // held), is_across)

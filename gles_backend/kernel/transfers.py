"""Copying tensors into textures and back, and generating mipmaps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..gl.commands.dispatch import DEPTHS, Dispatch
from ..gl.programs.program import LinkedProgram
from ..gl.textures.texture import Fill, GLTexture, TextureUse
from ..glsl.shader import Shader, built_in
from ..runtime.launch import launch
from ..runtime.recording import allocate, recording
from ..runtime.split import part, split
from ..tensor.access import layout_of
from ..tensor.binding import TextureBinding, fits_binding
from ..tensor.dtypes import FLOAT32, dtype_macro
from ..tensor.tensor import Tensor

_COPY = "private/image_copy.cs"
_MIPMAP = "private/image_mipmap.cs"
SHADERS = (_COPY, _MIPMAP)
_WORK_PER_TEXEL = 32  # to load or store one, in multiply-adds


def fill(
    texture: GLTexture,
    levels: Sequence[Tensor],
    is_kept: bool,
    is_external: bool,
    program: LinkedProgram,
) -> None:
    """Levels are (D, H, W, C), and the missing ones are generated.

    If the result `is_kept`, a later run skips these dispatches unless the tensors may have changed.
    """
    dispatches, number = recording().dispatches, 0
    first = layout_of(levels[0])
    source = first.nbytes if first.is_contiguous and not first.offset else 0, is_external
    for level in range(texture.levels):
        start, is_given = len(dispatches), level < len(levels)
        if texture.is_depth:
            _load_depths(levels[level], program)
        elif is_given:
            copy(levels[level], texture, level, to_tensor=False)
        else:
            _generate(texture, level)
        for at in range(start, len(dispatches)):
            if use := dispatches[at].textures:
                use = replace(use, fill=Fill(texture, number, level, is_given, is_kept, *source))
                dispatches[at], number = replace(dispatches[at], textures=use), number + 1


def release(textures: Sequence[GLTexture]) -> None:
    """Return the textures to their pool after the latest dispatch."""
    dispatches = recording().dispatches
    use = replace(dispatches[-1].textures or TextureUse(), released=tuple(textures))
    dispatches[-1] = replace(dispatches[-1], textures=use)


def copy(texels: Tensor, texture: GLTexture, level: int, to_tensor: bool) -> None:
    is_whole = fits_binding(texels, texels.device.limits) or layout_of(texels).is_contiguous
    whole = texels if is_whole else texels.copy()
    for box in split(whole.shape[:3], lambda box: [part(whole, box)]):
        first = tuple(places.start for places in box[::-1])
        _copy_box(part(whole, box), TextureBinding(texture, level=level), first, to_tensor)
    if to_tensor and not is_whole:
        texels[...] = whole


def is_copy(dispatch: Dispatch) -> bool:
    """Whether it only copies between the tensor of its one range and its one texture."""
    return dispatch.name == built_in(_COPY, (1, 1, 1)).source.name


def _copy_box(texels: Tensor, image: TextureBinding, first: Sequence[int], to_tensor: bool) -> None:
    depth, height, width, channels = texels.shape
    form, dtype, layout = image.texture.format, texels.dtype, layout_of(texels)
    starts = (layout.offset, *layout.strides[:3], channels * dtype.itemsize)
    is_packed = layout.strides[3] == dtype.itemsize and not any(start % 4 for start in starts)
    shader = _shader(
        _COPY,
        image.texture,
        TO_TENSOR=to_tensor,
        TEXEL=f"{form.prefix}vec4",
        DTYPE=dtype_macro(dtype),
        CHANNELS=channels,
        FULL_SCALE=form.is_normalized and dtype.kind != "f" and float(np.iinfo(dtype).max),
        WHOLE_WORDS=to_tensor and is_packed,
    )
    size = (width, height, depth)
    named = {"texels": texels, "image": image, "gb_writes": ["texels"] * to_tensor}
    launch(shader, size, 2 * _WORK_PER_TEXEL, **named, size=size, first=first)


def _generate(texture: GLTexture, level: int) -> None:
    size = texture.size_at(level)
    launch(
        _shader(_MIPMAP, texture),
        size,
        _WORK_PER_TEXEL * (3**texture.axes + 1),
        image=TextureBinding(texture, level=level),
        larger=TextureBinding(texture, level=level - 1),
        size=size,
        larger_size=texture.size_at(level - 1),
    )


def _load_depths(texels: Tensor, program: LinkedProgram) -> None:
    if texels.dtype != FLOAT32 or not layout_of(texels).is_contiguous:
        given, texels = texels, allocate(texels.shape, FLOAT32)
        texels[...] = given
    current, layout = recording(), layout_of(texels)
    ranges = ((DEPTHS, current.slot(texels), layout.offset, layout.nbytes),)
    load = Dispatch(program, (0, 0, 0), ranges, (), program.loose_values, TextureUse(), "depths")
    current.dispatches.append(load)


def _shader(name: str, texture: GLTexture, **defines: object) -> Shader:
    form, is_es = texture.format, recording().device.api == "gles"
    return built_in(
        name,
        (32, 4, 1) if texture.axes > 1 else (128, 1, 1),
        FORMAT=form.name,
        IMAGE=f"{form.prefix}image{texture.kind}",
        COORDINATE=f"ivec{texture.axes}" if texture.axes > 1 else "int",
        MORE_FORMATS=is_es and not form.is_in_es,
        CUBE_ARRAYS=is_es and texture.kind == "CubeArray",
        BUFFERS=is_es and texture.kind == "Buffer",
        **defines,
    )

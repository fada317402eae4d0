"""Tensors as image2D and sampler2D arguments: copied into a texture, and back if written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import ArgumentError, LimitError, require_within
from ..gl.device import Device, driver_of
from ..gl.textures import FORMATS, Format, Texture, TextureUse
from ..glsl.shader import built_in
from ..runtime.launch import launch
from ..runtime.plan import recording
from ..runtime.split import part, split
from ..tensor.access import layout_of
from ..tensor.binding import TextureBinding, fits_binding
from ..tensor.dtypes import INT32, UINT32, DType, dtype_macro, resolve_dtype
from ..tensor.layout import Shape
from ..tensor.tensor import Tensor
from .geometry import Extent
from .interface import Parameter

_LOCAL_SIZE = (32, 4, 1)


def narrowed(parameter: Parameter, dtype: DType) -> DType:
    """The dtype in which host data goes to the device: 64-bit integers take the image's own."""
    form = FORMATS.get(parameter.format)
    if dtype.kind in "iu" and dtype.itemsize == 8 and parameter.kind == "image":
        if form and form.prefix:
            return np.dtype(form.dtype)
        if parameter.type.startswith(("usampler", "isampler")):
            return UINT32 if parameter.type[0] == "u" else INT32
    return resolve_dtype(dtype)


def keeps_bits(parameter: Parameter) -> bool:
    """Whether 32-bit values that the shader does not write come back as they went."""
    return parameter.kind != "image" or "32" in parameter.format


def image_format(parameter: Parameter, dtype: DType) -> Format:
    """The format in which the shader sees a tensor of `dtype`. A sampler's follows the tensor."""
    if parameter.is_sampler:
        prefix = parameter.type.removesuffix("sampler2D")
        formats = [f for f in FORMATS.values() if f.channels == 4 and f.prefix == prefix]
        formats = [f for f in formats if f.is_in_es]
        dtypes = [f.dtype for f in formats]
        if dtype.name in dtypes:
            return formats[dtypes.index(dtype.name)]
    elif parameter.format not in FORMATS:
        raise ArgumentError(
            f"{parameter.name} has the format {parameter.format}; use one of {', '.join(FORMATS)}"
        )
    else:
        found = FORMATS[parameter.format]
        dtypes = [*dict.fromkeys([found.dtype, *([] if found.prefix else ["float32", "float16"])])]
        if dtype.name in dtypes:
            return found
    declared = f"{parameter.format} {parameter.type}".strip()
    raise ArgumentError(
        f"{parameter.name} is {dtype}, but this {declared} takes {' or '.join(dtypes)}; "
        "convert it with astype"
    )


@dataclass(frozen=True)
class Image:
    """`texels` is the argument as (H, W, C)."""

    parameter: Parameter
    texels: Tensor
    texture: Texture
    extent: Extent

    def argument(self, must_fill: bool) -> TextureBinding:
        return TextureBinding(self.texture, self.parameter.is_sampler, must_fill)


def describe_image(device: Device, parameter: Parameter, tensor: Tensor, step: Shape) -> Image:
    name, form = parameter.name, image_format(parameter, tensor.dtype)
    texels = tensor[..., None] if tensor.ndim == 2 else tensor
    if texels.ndim != 3 or not 1 <= texels.shape[2] <= form.channels:
        raise ArgumentError(
            f"{name} has the shape {tensor.shape}, but an image of {form.name} takes (H, W), or "
            f"(H, W, C) with C up to {form.channels}; for (C, H, W), give its transpose(1, 2, 0)"
        )
    if tensor.quant:
        raise ArgumentError(f"{name} is quantized, which an image cannot be; dequantize it")
    height, width, _ = texels.shape
    for what, length in [("width", width), ("height", height)]:
        require_within(f"the {what} of {name}", length, device.limits.image_size, "image_size")
    is_filtered = parameter.is_filtered and not form.prefix
    filters_floats = device.api == "gl" or (
        "GL_OES_texture_float_linear" in driver_of(device).context.extensions
    )
    if is_filtered and form.dtype == "float32" and not filters_floats:
        raise LimitError(
            f"this driver cannot filter float32 textures; give {name} as float16 or uint8, "
            "or read it with texelFetch"
        )
    extent = Extent(name, (width, height, 1, 1, 1), step, broadcasts=(False, False, *[True] * 3))
    return Image(parameter, texels, Texture(form, width, height, is_filtered), extent)


def voters(images: Sequence[Image], others: list[Extent], is_flat: bool) -> list[Extent]:
    """Who gives the default global size: a 2D shader that draws images covers those."""
    used = [image for image in images if image.parameter.is_required]
    drawn = [image.extent for image in used if image.parameter.is_written]
    if drawn and not is_flat:
        return drawn + [extent for extent in others if extent.stepped]
    return others + [image.extent for image in used]


def fill(images: Sequence[Image]) -> None:
    for image in images:
        if not image.texels.size:
            raise ArgumentError(f"{image.parameter.name} is empty, which an image cannot be")
        _copy(image.texels, image.texture, to_tensor=False)


def finish(images: Sequence[Image]) -> None:
    """Bring back what the shader wrote, and let the textures go."""
    for image in images:
        if image.parameter.is_written:
            _copy(image.texels, image.texture, to_tensor=True)
    if images:
        dispatches = recording().dispatches
        released = tuple(image.texture for image in images)
        use = replace(dispatches[-1].textures or TextureUse(), released=released)
        dispatches[-1] = replace(dispatches[-1], textures=use)


def _copy(texels: Tensor, texture: Texture, to_tensor: bool) -> None:
    is_whole = fits_binding(texels, texels.device.limits) or layout_of(texels).is_contiguous
    rows = texels if is_whole else texels.copy()
    for box in split(rows.shape[:1], lambda box: [part(rows, box)]):
        _copy_rows(part(rows, box), texture, to_tensor, box[0].start)
    if to_tensor and not is_whole:
        texels[...] = rows


def _copy_rows(texels: Tensor, texture: Texture, to_tensor: bool, first_row: int) -> None:
    height, width, channels = texels.shape
    form, dtype, layout = texture.format, texels.dtype, layout_of(texels)
    starts = (layout.offset, *layout.strides[:2], channels * dtype.itemsize)
    is_packed = layout.strides[2] == dtype.itemsize and not any(start % 4 for start in starts)
    shader = built_in(
        "private/image_copy.cs",
        _LOCAL_SIZE,
        TO_TENSOR=to_tensor,
        FORMAT=form.name,
        IMAGE=f"{form.prefix}image2D",
        TEXEL=f"{form.prefix}vec4",
        DTYPE=dtype_macro(dtype),
        CHANNELS=channels,
        FULL_SCALE=form.is_normalized and dtype.kind != "f" and float(np.iinfo(dtype).max),
        MORE_FORMATS=texels.device.api == "gles" and not form.is_in_es,
        WHOLE_WORDS=to_tensor and is_packed,
    )
    size = (width, height)
    launch(
        shader,
        (*size, 1),
        texels=texels,
        image=TextureBinding(texture),
        size=size,
        first_row=first_row,
    )

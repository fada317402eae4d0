"""Tensors as the arguments of images and samplers: copied into a texture, and back if written."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import NamedTuple

import numpy as np

from ..errors import ArgumentError, LimitError, require_within
from ..gl.device import Device, driver_of
from ..gl.limits import MAX_TENSOR_BYTES
from ..gl.programs.program import LinkedProgram
from ..gl.textures.texture import DEPTH, FORMATS, Format, GLTexture, axes_in
from ..tensor.access import layout_of, storage_of
from ..tensor.binding import TextureBinding
from ..tensor.dtypes import INT32, UINT32, DType, narrow_dtype
from ..tensor.layout import Shape
from ..tensor.tensor import Tensor
from . import transfers
from .geometry import Extent
from .interface import Parameter

_SHAPES = {
    "1D": "W", "Buffer": "W", "1DArray": "layers, W", "2D": "H, W", "2DRect": "H, W",
    "3D": "D, H, W", "2DArray": "layers, H, W", "Cube": "6, W, W", "CubeArray": "6 * cubes, W, W",
}  # fmt: skip


class Sampling(NamedTuple):
    """The sampler state of a `Texture`. With no `filter`, the sampler's type decides."""

    filter: str = ""
    wrap: str = "clamp"
    generates: bool = False


def narrowed(parameter: Parameter, dtype: DType, is_read: bool = True) -> DType:
    """The dtype in which host data goes to the device: 64-bit integers take the image's own.

    An array that nothing reads may hold anything, and keeps 32 bits for `HostOutput`'s marker.
    """
    form = FORMATS.get(parameter.format)
    if dtype.kind in "iu" and dtype.itemsize == 8 and parameter.kind == "image":
        if form and form.prefix:
            return np.dtype((form if is_read else form.widened).dtype)
        if parameter.type.startswith(("usampler", "isampler")):
            return UINT32 if parameter.type[0] == "u" else INT32
    return narrow_dtype(dtype)


def filters_float32(device: Device) -> bool:
    extensions = driver_of(device).context.extensions
    return device.api == "gl" or "GL_OES_texture_float_linear" in extensions


def image_format(parameter: Parameter, dtype: DType) -> Format:
    """The format in which the shader sees a tensor of `dtype`. A sampler's follows the tensor."""
    assert parameter.texture
    if parameter.texture.is_shadow:
        dtypes = ["float32", "float16"]
        if dtype.name in dtypes:
            return DEPTH
    elif parameter.is_sampler:
        prefix = parameter.texture.scalar[0].strip("f")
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
        if dtype.name in dtypes or (not parameter.is_read and dtype.name == found.widened.dtype):
            return found
    raise ArgumentError(
        f"{parameter.name} is {dtype}, but this {parameter.declared} takes {' or '.join(dtypes)}; "
        "convert it with astype"
    )


@dataclass(frozen=True)
class Image:
    """`levels` are those that the argument gives, each as (D, H, W, C)."""

    parameter: Parameter
    levels: list[Tensor]
    texture: GLTexture

    @property
    def loses_bits(self) -> bool:
        """Whether a texel that the shader does not write would come back changed."""
        form, dtype = self.texture.format, self.levels[0].dtype
        # The two lowest codes of snorm both stand for -1.
        is_exact = "32" in form.name or (dtype.name == form.dtype and "snorm" not in form.name)
        return self.parameter.is_written and not is_exact

    def argument(self, must_fill: bool) -> TextureBinding:
        origin = storage_of(self.levels[0]), layout_of(self.levels[0])
        return TextureBinding(self.texture, self.parameter.is_sampler, must_fill, origin=origin)

    def extent(self, step: Shape, dimensions: int) -> Extent:
        """The invocations that it needs. A shader that never reads its z loops over the layers."""
        axes = min(self.texture.axes, max(dimensions, 2))
        lengths = (*self.texture.size[:axes], 1, 1, 1, 1)[:5]
        return Extent(
            self.parameter.name, lengths, step, broadcasts=tuple(a >= axes for a in range(5))
        )


def describe_image(parameter: Parameter, levels: Sequence[Tensor], state: Sampling) -> Image:
    first, name = levels[0], parameter.name
    form = image_format(parameter, first.dtype)
    texels = [_as_texels(parameter, form, level) for level in levels]
    depth, height, width, _ = texels[0].shape
    texture = GLTexture(form, parameter.texture_kind, (width, height, depth), wrap=state.wrap)
    _require_within_limits(name, texture, first.device)
    count = texture.most_levels if state.generates else len(levels)
    texture = replace(
        texture, levels=count, is_filtered=_is_filtered(parameter, form, state, first.device)
    )
    _require_state(parameter, texture, state)
    for number, level in enumerate(texels):
        shape = (*texture.size_at(number)[::-1], texels[0].shape[3])
        if level.shape != shape or level.dtype != first.dtype:
            wanted = (shape if first.ndim > texture.axes else shape[:3])[3 - texture.axes :]
            raise ArgumentError(
                f"level {number} of {name} is {level.dtype} of shape {levels[number].shape}, but "
                f"takes {first.dtype} of shape {wanted}; mipmaps lists the levels after the data"
            )
    return Image(parameter, texels, texture)


def _as_texels(parameter: Parameter, form: Format, tensor: Tensor) -> Tensor:
    name, kind, axes = parameter.name, parameter.texture_kind, axes_in(parameter.texture_kind)
    texels = tensor[..., None] if tensor.ndim == axes else tensor
    fits = texels.ndim == axes + 1 and 1 <= texels.shape[-1] <= form.channels
    if fits and kind.startswith("Cube"):
        faces, height, width, _ = texels.shape
        fits = height == width and (faces == 6 if kind == "Cube" else not faces % 6)
    if not fits:
        shape = _SHAPES[kind]
        advice = "; for (C, H, W), give its transpose(1, 2, 0)" if kind == "2D" else ""
        raise ArgumentError(
            f"{name} has the shape {tensor.shape}, but this {parameter.declared} takes ({shape}), "
            f"or ({shape}, C) with C up to {form.channels}{advice}"
        )
    if tensor.quant:
        raise ArgumentError(f"{name} is quantized, which an image cannot be; dequantize it")
    return texels[(None,) * (3 - axes)]


def _require_within_limits(name: str, texture: GLTexture, device: Device) -> None:
    sides = {"3D": "image_size_3d", "Buffer": "buffer_texels"}.get(texture.kind, "image_size")
    limits = dict.fromkeys(("width", "height", "depth")[: texture.axes], sides)
    if texture.kind.endswith("Array"):
        limits.popitem()
        limits["number of layers"] = "image_layers"
    for (what, limit), length in zip(limits.items(), texture.size, strict=False):
        require_within(f"the {what} of {name}", length, getattr(device.limits, limit), limit)
    require_within(
        f"the size of {name} in bytes", texture.nbytes, MAX_TENSOR_BYTES, "for one texture"
    )


def _is_filtered(parameter: Parameter, form: Format, state: Sampling, device: Device) -> bool:
    name = parameter.name
    if form.prefix and state.filter == "linear":
        raise ArgumentError(f'{name} is a {parameter.type}, which takes only filter="nearest"')
    if form.prefix or state.filter == "nearest" or not parameter.is_filtered:
        return False
    if form.name == "rgba32f" and not filters_float32(device):
        raise LimitError(
            f"this driver cannot filter float32 textures; give {name} as float16 or uint8, or as "
            'Texture(..., filter="nearest"), or read it with texelFetch'
        )
    return True


def _require_state(parameter: Parameter, texture: GLTexture, state: Sampling) -> None:
    declared = f"{parameter.name} is a {parameter.type}"
    is_plain = texture.kind in ("Buffer", "2DRect") or parameter.is_stand_in
    if is_plain and (state.generates or texture.levels > 1 or state.wrap != "clamp"):
        raise ArgumentError(f'{declared}, which takes only wrap="clamp" and no mipmaps')
    if state.generates and (texture.format.prefix or texture.is_depth):
        raise ArgumentError(f"{declared}, whose texels cannot be averaged; give mipmaps as a list")
    if texture.levels > texture.most_levels:
        raise ArgumentError(
            f"{parameter.name} has {texture.levels} levels, but its size takes at most "
            f"{texture.most_levels}; mipmaps lists the levels after the data"
        )


def size_sources(
    images: Sequence[tuple[Parameter, Extent]], others: list[Extent], is_flat: bool
) -> list[Extent]:
    """The arguments that set the default global size. Written images take precedence."""
    used = [(parameter, extent) for parameter, extent in images if parameter.is_required]
    drawn = [extent for parameter, extent in used if parameter.is_written]
    if drawn and not is_flat:
        return drawn + [extent for extent in others if extent.stepped]
    return others + [extent for _, extent in used]


def names_to_widen(images: Sequence[Image], units: Mapping[str, int]) -> set[str]:
    """The variables of the images that lose bits, and of all that share a binding with those."""
    places = [(i.parameter.variable, units.get(i.parameter.name)) for i in images]
    names = {image.parameter.variable for image in images if image.loses_bits}
    taken = {unit for name, unit in places if name in names and unit is not None}
    return names | {
        name
        for image, (name, unit) in zip(images, places, strict=True)
        if unit in taken and not image.parameter.is_sampler and "32" not in image.parameter.format
    }


def widened(image: Image) -> Image:
    texture = replace(image.texture, format=image.texture.format.widened)
    _require_within_limits(image.parameter.name, texture, image.levels[0].device)
    return replace(image, texture=texture)


def with_aliases(images: Sequence[Image], units: Mapping[str, int]) -> list[Image]:
    """Declarations at one binding that get one tensor share a texture.

    That is how ES changes an image in place: it reads by one declaration and writes by another.
    """
    textures: dict[object, GLTexture] = {}
    shared = []
    for image in images:
        name, views = image.parameter.name, [(storage_of(t), layout_of(t)) for t in image.levels]
        key = image.parameter.is_sampler, units.get(name, name), *views, astuple(image.texture)
        shared.append(replace(image, texture=textures.setdefault(key, image.texture)))
    return shared


def fill(images: Sequence[Image], program: LinkedProgram) -> None:
    written = {image.texture for image in images if image.parameter.is_written}
    for texture, image in {image.texture: image for image in images}.items():
        if not image.levels[0].size:
            raise ArgumentError(f"{image.parameter.name} is empty, which an image cannot be")
        is_external = "External" in image.parameter.type
        transfers.fill(texture, image.levels, texture not in written, is_external, program)


def finish(images: Sequence[Image]) -> None:
    """Copy written textures back to their tensors, and release all of them."""
    for image in images:
        if image.parameter.is_written:
            transfers.copy(image.levels[0], image.texture, 0, to_tensor=True)
    if images:
        transfers.release(list({image.texture: None for image in images}))

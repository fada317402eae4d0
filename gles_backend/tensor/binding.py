"""Tensors and textures as a shader sees them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ..gl.limits import Limits
from ..gl.textures.texture import GLTexture
from ..symbolic.sizes import extent, interval
from .access import layout_of
from .attributes import attribute_values
from .layout import VECTOR_BYTES, Layout, Shape, round_up
from .tensor import Tensor

# The coarsest alignment that a driver may ask for. Using it everywhere gives a shader the same
# offsets on every device.
BINDING_ALIGNMENT = 256


@dataclass(frozen=True)
class BufferBinding:
    """A tensor as a shader sees it: `name_attrs` describes it and `name_ptr` holds it.

    `step` and `origin` are in GLSL order. `room` gives larger lengths for the last axes, where
    the host left space for a whole last step. A tensor that has no buffer of its own, but lies in
    that of another argument, names that one as `within`. `outputs` holds each buffer variable
    that checked mode expects the shader to fill, with the elements concerned.
    """

    tensor: Tensor
    step: Shape = (1, 1, 1, 1, 1)
    origin: Shape = (0, 0, 0)
    room: Shape = ()
    element_bytes: int = VECTOR_BYTES
    within: Tensor | None = None
    outputs: tuple[tuple[str, Layout], ...] = ()

    @cached_property
    def reach(self) -> Layout:
        """All that the shader may touch: the tensor, the room for its last step, its padding."""
        layout = layout_of(self.tensor if self.within is None else self.within)
        shape = (*layout.shape[: len(layout.shape) - len(self.room)], *self.room)
        return layout.view(shape, layout.strides, padding=layout.padding).padded

    @cached_property
    def bytes(self) -> range:
        return binding_range(self.reach, self.element_bytes)

    @cached_property
    def attributes(self) -> dict[str, int]:
        layout = layout_of(self.tensor)
        shift = sum(
            n * stride for n, stride in zip(self.origin, layout.strides[::-1], strict=False)
        )
        return attribute_values(layout.strides, self.step, layout.offset + shift - self.bytes.start)


@dataclass(frozen=True)
class TextureBinding:
    """A texture as a shader sees it. With `must_fill`, checked mode expects every texel written.

    Textures that were filled from the same tensor have equal `origin`s.
    """

    texture: GLTexture
    is_sampled: bool = False
    must_fill: bool = False
    level: int = 0
    origin: object = None


def binding_range(layout: Layout, element_bytes: int = VECTOR_BYTES) -> range:
    start = layout.span.start - layout.span.start % BINDING_ALIGNMENT
    return interval(start, max(round_up(layout.span.stop, element_bytes), start + element_bytes))


def fits_binding(tensor: Tensor, limits: Limits) -> bool:
    return extent(binding_range(layout_of(tensor).padded)) <= limits.storage_block_bytes

"""A sampler's argument with its state."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ArgumentError, require_choice
from ..gl.device import Device
from ..gl.textures.texture import WRAPS
from ..tensor.dtypes import DType
from ..tensor.tensor import Tensor
from ..tensor.transfer import upload


class Unchosen(str):
    """The default filter. Integer samplers take it for "nearest", which is all that they have."""


_LINEAR = Unchosen("linear")


class Texture:
    """A tensor or array with the state by which a sampler reads it, as an argument of `Kernel.run`.

    `filter` is "linear" or "nearest", and `wrap` is "clamp", "repeat" or "mirror". `mipmaps` is
    True to generate all levels, or a list of those that follow `data`. A run sees the data as it
    is then, and copies it only if it may have changed.

    >>> look = gb.Kernel.from_source('''
    ...     uniform sampler2D tiles;
    ...     buffer B { float seen[]; };
    ...     void main() { seen[0] = textureLod(tiles, vec2(1.25, 0.5), 0.0).x;
    ...                   seen[1] = textureLod(tiles, vec2(0.0), 1.0).x; }''')
    >>> tiles, seen = gb.Texture(np.float16([[2, 4]]), wrap="repeat", mipmaps=True), gb.empty(2)
    >>> look.run(tiles=tiles, seen=seen, global_size=1)
    >>> seen.numpy()
    array([2., 3.], dtype=float32)
    """

    def __init__(
        self,
        data: Any,
        *,
        filter: str = _LINEAR,
        wrap: str = "clamp",
        mipmaps: bool | Sequence[Any] = False,
    ) -> None:
        require_choice("filter", filter, ("linear", "nearest"))
        require_choice("wrap", wrap, WRAPS)
        if not isinstance(mipmaps, bool | np.bool_ | list | tuple):
            raise ArgumentError(
                f"mipmaps is {mipmaps!r:.40}; give True, False or a list of the smaller levels"
            )
        self.data, self.filter, self.wrap = data, filter, wrap
        self.mipmaps = tuple(mipmaps) if isinstance(mipmaps, list | tuple) else bool(mipmaps)

    @functools.cached_property
    def _uploads(self) -> dict[int, tuple[NDArray[Any], Tensor]]:
        """For each level on the host, what it held at its last upload, and that upload."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_uploads"}

    def __repr__(self) -> str:
        levels = self.mipmaps if isinstance(self.mipmaps, bool) else f"{len(self.mipmaps)} given"
        return f"<Texture {self.filter}, {self.wrap}, mipmaps {levels}>"


def levels_of(texture: Texture) -> list[Any]:
    """Those that were given. A list of mipmaps may start with the data itself."""
    others = () if isinstance(texture.mipmaps, bool) else texture.mipmaps
    return [texture.data, *others[bool(others) and others[0] is texture.data :]]


def uploaded(texture: Texture, level: int, array: NDArray[Any], dtype: DType, on: Device) -> Tensor:
    """A level that is on the host. An array cannot tell of a change, so it is compared."""
    known = texture._uploads  # noqa: SLF001
    old, tensor = known.get(level, (array, None))
    bits = f"u{array.itemsize}"
    is_alike = tensor is not None and (tensor.device, tensor.dtype, old.dtype) == (
        on,
        dtype,
        array.dtype,
    )
    if tensor is None or not is_alike or not np.array_equal(old.view(bits), array.view(bits)):
        tensor = upload(array, on, dtype)
        known[level] = array.copy(), tensor
    return tensor

"""`Texture`: the data and the sampler state for a sampler."""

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
    """Marks the default filter, which is "nearest" for integer samplers, as they have no other."""


_LINEAR = Unchosen("linear")


class Texture:
    """A tensor or array with its sampler state, as an argument of `Kernel.run`.

    `data` has the shape (H, W) or (H, W, C) for a 2D sampler. `filter` is "linear" or "nearest",
    and `wrap` is "clamp", "repeat" or "mirror". `mipmaps` is True to generate all levels, or a list
    of the levels after `data`. Each run sees the current data, and copies it only if it may have
    changed.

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
    def _uploads(self) -> dict[int, tuple[object, Tensor]]:
        """For each level that is a host array, its contents at the last upload, and the tensor."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_uploads"}

    def __repr__(self) -> str:
        levels = self.mipmaps if isinstance(self.mipmaps, bool) else f"{len(self.mipmaps)} given"
        return f"<Texture {self.filter}, {self.wrap}, mipmaps {levels}>"


def levels_of(texture: Texture) -> list[Any]:
    """The levels that were given. A list of mipmaps may start with the data itself."""
    others = () if isinstance(texture.mipmaps, bool) else texture.mipmaps
    return [texture.data, *others[bool(others) and others[0] is texture.data :]]


def uploaded(texture: Texture, level: int, array: NDArray[Any], dtype: DType, on: Device) -> Tensor:
    """A host array's tensor. NumPy does not report changes, so its bytes are compared each time."""
    known = texture._uploads  # noqa: SLF001
    contents = on, dtype, array.dtype, array.shape, array.tobytes()
    if level not in known or known[level][0] != contents:
        known[level] = contents, upload(array, on, dtype)
    return known[level][1]

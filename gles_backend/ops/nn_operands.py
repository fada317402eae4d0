"""Checks and staging that the neural-network operators share."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from ..errors import ArgumentError
from ..kernel.plan import allocate
from ..tensor import views
from ..tensor.layout import Shape, as_integers
from ..tensor.tensor import Tensor
from .copying import copy_into
from .operands import is_in_place, may_overlap


def per_axis(name: str, value: Any, count: int, least: int) -> Shape:
    """An integer for each of `count` axes, from as many or from one."""
    given = as_integers(name, value)
    if len(given) not in (1, count) or min(given) < least:
        raise ArgumentError(f"{name} is {value!r}; give one integer or {count}, from {least} up")
    return given * (count // len(given))


@contextlib.contextmanager
def staged(out: Tensor, shape: Shape, *inputs: Tensor | None) -> Iterator[Tensor]:
    """`out` in another shape, to be written while `inputs` are read.

    Where no view does that safely, it is a new tensor that is copied to `out` afterwards.
    """
    layout = views.reshape(out._layout.unpadded, shape)
    if layout and not any(x is not None and may_overlap(x, out) for x in inputs):
        yield out._with(layout)
    else:
        stage = allocate(shape, out.dtype)
        yield stage
        copy_into(stage.reshape(out.shape), out)


def unless_in_place(x: Tensor, out: Tensor) -> Tensor | None:
    """`x` for `staged`, or None if each of its elements is the one that its result replaces."""
    return None if is_in_place(x, out) else x

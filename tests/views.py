"""Hypothesis strategies for a view that can be taken of an array and of a tensor alike."""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

import gles_backend as gb
from tests.support import sample


def shapes(max_rank=4, min_side=1):
    sides = st.sampled_from([n for n in (0, 1, 2, 3, 4, 5, 8, 16, 17, 32) if n >= min_side])
    return (
        st.lists(sides, max_size=max_rank).map(tuple).filter(lambda shape: np.prod(shape) < 20000)
    )


@dataclass(frozen=True)
class View:
    """`of(base)` has the wanted shape; `base` is a flat array or tensor of `size` elements."""

    start: int
    whole: tuple
    key: tuple
    order: tuple

    @property
    def size(self):
        return self.start + int(np.prod(self.whole))

    def of(self, base):
        return (
            base[self.start : self.size].reshape(self.whole)[(*self.key, ...)].transpose(self.order)
        )


@st.composite
def views(draw, shape):
    """Contiguous or not: transposed, sliced, reversed, with gaps, and at an odd offset."""
    axes = tuple(range(len(shape)))
    start = draw(st.sampled_from([0, 0, 1, 3, 16]))
    if draw(st.integers(0, 2)) == 0:
        return View(start, shape, (), axes)
    order = tuple(draw(st.one_of(st.just(axes), st.permutations(axes))))
    whole, key = [], []
    for axis in axes:
        length = shape[order.index(axis)]
        step = draw(st.sampled_from([1, 1, 1, -1, 2, -2] if len(shape) < 6 else [1, -1]))
        gap = draw(st.sampled_from([0, 0, 1, 16 if axis == axes[-1] else 1]))
        whole.append(gap + length * abs(step))
        key.append(
            slice(gap, None, step) if step > 0 else slice(None, gap - 1 if gap else None, step)
        )
    return View(start, tuple(whole), tuple(key), order)


@st.composite
def broadcastable(draw, shape):
    kept = shape[draw(st.sampled_from([0, 0, *range(len(shape) + 1)])) :]
    return tuple(draw(st.sampled_from([length, length, 1])) for length in kept)


def draw_operand(data, shape, dtype, seed=0):
    """(array, tensor, the array's base, the tensor's base), with equal contents."""
    view = data.draw(views(shape))
    base = sample(view.size + 5, dtype, seed)
    tensor = gb.asarray(base)
    return view.of(base), view.of(tensor), base, tensor

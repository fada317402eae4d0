"""What a fused kernel computes for each element: loads, scalars, formulas and reductions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

from ..gl.device import Device
from ..gl.memory.pool import Storage
from ..ops.elementwise.iterations import passes_loop_cap
from ..ops.elementwise.loop import Input
from ..tensor.dtypes import BOOL, FLOAT32, INT32, DType
from ..tensor.layout import Layout
from .views import View

Remap = Callable[[Layout], Layout]  # picks some of a kernel's elements, or repeats them
NOWHERE = Storage(0)


class Formula(NamedTuple):
    """An expression of the operator table, and how its value becomes the bits of `dtype`.

    Each parameter is a name, a GLSL type, and the dtype whose bits it is given.
    """

    expression: str
    parameters: tuple[tuple[str, str, DType], ...]
    dtype: DType
    saturates: bool = False
    rounding: str = "ROUND_TOWARD_ZERO"
    work: int = 1
    iterations: int = 0  # the most that its loops take


def conversion(given: DType, dtype: DType) -> Formula:
    if given == BOOL:  # a GPU selects several times faster than it converts
        return Formula("a ? 1.0 : 0.0", (("a", "bool", BOOL),), dtype)
    return Formula("a", (("a", "float", given),), dtype)


def remapped(view: View, remap: Remap) -> View:
    return View(view.storage, remap(view.layout))


class PaddedAxis(NamedTuple):
    """An axis of `size` elements. `mode` maps an index up to `size` outside it back into range.

    `places` is not in memory. The offset that it gives an element is that element's index.
    """

    places: View
    size: int
    stride: int
    mode: str


class Gather(NamedTuple):
    """A load through a pad or a roll of `source`. `base` has the offsets along the other axes."""

    source: View
    base: View
    axes: tuple[PaddedAxis, ...]
    fill: bytes  # for places outside an axis of the mode "constant"

    def remapped(self, remap: Remap) -> Gather:
        axes = (axis._replace(places=remapped(axis.places, remap)) for axis in self.axes)
        return self._replace(base=remapped(self.base, remap), axes=tuple(axes))


class Term(NamedTuple):
    """The bits of one element. `arguments` are the numbers of earlier terms.

    | `kind` | `what` |
    |---|---|
    | "load" | a View |
    | "gather" | a Gather |
    | "scalar" | its key |
    | "step" | a Formula |
    | "reduction" | the operation on a row, as shaders/ops/fused/rows.h names it |
    | "given" | None; it is the result of a product |
    """

    kind: str
    what: Any = None
    arguments: tuple[int, ...] = ()
    scalar: Input | None = None

    @property
    def is_load(self) -> bool:
        return self.kind in ("load", "gather")

    @property
    def is_position(self) -> bool:
        return self.kind == "reduction" and self.what.startswith("ARG")

    @property
    def views(self) -> list[View]:
        """The views that it addresses. Each has as many elements as the kernel."""
        if self.kind == "gather":
            return [self.what.base, *(axis.places for axis in self.what.axes)]
        return [self.what] * self.is_load

    @property
    def dtype(self) -> DType:
        if self.is_load:
            return self.views[0].layout.dtype
        if self.kind == "step":
            return cast(DType, self.what.dtype)
        return self.scalar.value.dtype if self.scalar else INT32 if self.is_position else FLOAT32

    def remapped(self, remap: Remap) -> Term:
        if self.kind == "gather":
            return self._replace(what=self.what.remapped(remap))
        return self._replace(what=remapped(self.what, remap)) if self.is_load else self


def may_pass_loop_cap(device: Device, terms: Sequence[Term], is_repeated: bool) -> bool:
    """Whether the driver could end these terms' loops early.

    An invocation computes four elements, or thousands if a reduction or a product repeats the
    terms, and all their loops share one budget.
    """
    each = sum(term.what.iterations for term in terms if term.kind == "step")
    return passes_loop_cap(device, each * (4096 if is_repeated else 4))

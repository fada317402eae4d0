"""The GLSL types in which shaders compute: the host side of shaders/ops/wide.h.

A wide dtype has eight bytes. "Pair" and "Triple" are vectors of floats whose sum is a 32-bit or
64-bit value, in which different dtypes compare exactly.
"""

from __future__ import annotations

from collections.abc import Iterable

from ..tensor import views
from ..tensor.access import layout_of, with_layout
from ..tensor.dtypes import COMPLEX64, INT32, INT64, UINT32, UINT64, DType
from ..tensor.tensor import Tensor

_WIDE_TYPES = {INT64: "Int64", UINT64: "Uint64", COMPLEX64: "Complex"}


def glsl_type(dtype: DType) -> str:
    """The type in which the shaders compute with a dtype."""
    if dtype.kind == "f":
        return "float"
    return _WIDE_TYPES.get(dtype, "uint" if dtype == UINT32 else "int")


def choice(condition: str, chosen: str, other: str, dtype: DType) -> str:
    """GLSL that picks one of two values of a dtype. GLSL ES may reject structs in `?:`."""
    form = "gb_select({}, {}, {})" if dtype.itemsize == 8 else "{} ? {} : {}"
    return form.format(condition, chosen, other)


def words(x: Tensor, dtype: DType) -> tuple[Tensor, Tensor]:
    """Views of the low and high words of 64-bit integers, or of real and imaginary parts."""
    low, high = (with_layout(x, views.component(layout_of(x), dtype, at)) for at in (0, 4))
    return low, high


def low_word(x: Tensor) -> Tensor:
    """Integers that are known to fit int32, as a view of at most 32 bits."""
    return words(x, INT32)[0] if x.itemsize == 8 else x


def exact_type(*dtypes: DType) -> str:
    """The type in which elements of all these dtypes compare exactly."""
    if COMPLEX64 in dtypes:
        return "Complex"
    return "Triple" if any(dtype.itemsize == 8 for dtype in dtypes) else "Pair"


def header_for(dtypes: Iterable[DType], types: Iterable[str] = ()) -> str | None:
    """The header that a shader with these dtypes and GLSL types needs first, if any."""
    used = {*map(glsl_type, dtypes), *types}
    if "Complex" in used:
        return "ops/complex.h"
    return None if used.isdisjoint(_WIDE_TYPES.values()) else "ops/wide.h"

"""The types in which shaders compute: the host's half of shaders/ops/wide.h."""

from __future__ import annotations

from collections.abc import Iterable

from ..tensor.dtypes import COMPLEX64, INT64, UINT32, UINT64, DType

_WIDE_TYPES = {INT64: "Int64", UINT64: "Uint64", COMPLEX64: "Complex"}


def glsl_type(dtype: DType) -> str:
    """The type in which the shaders compute with a dtype."""
    if dtype.kind == "f":
        return "float"
    return _WIDE_TYPES.get(dtype, "uint" if dtype == UINT32 else "int")


def exact_type(*dtypes: DType) -> str:
    """The type in which elements of all these dtypes compare exactly."""
    if COMPLEX64 in dtypes:
        return "Complex"
    return "Triple" if any(dtype.itemsize == 8 for dtype in dtypes) else "Pair"


def header_for(dtypes: Iterable[DType], types: Iterable[str] = ()) -> str | None:
    """What has to come before a shader with these dtypes and GLSL types."""
    used = {*map(glsl_type, dtypes), *types}
    if "Complex" in used:
        return "ops/complex.h"
    return None if used.isdisjoint(_WIDE_TYPES.values()) else "ops/wide.h"

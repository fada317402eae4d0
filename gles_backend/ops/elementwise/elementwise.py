"""A user's own expression, in one dispatch."""

from __future__ import annotations

from numpy.typing import DTypeLike

from ...errors import ArgumentError, CompileError, ExpressionError, require_within
from ...runtime.plan import planned
from ...tensor.dtypes import BOOL, DType, resolve_dtype, stored_dtype
from ...tensor.tensor import Tensor
from ..operands import Operand, checked, output, require_plain
from ..wide import glsl_type
from .result import Epilogue, as_input, evaluate, promote, result_shape

MAX_OPERANDS = 64


def elementwise(
    expression: str,
    /,
    *,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    **operands: Operand,
) -> Tensor:
    """One GLSL expression over broadcast operands, in one dispatch. The expression is code.

    Inside it every operand is a scalar of the promoted type: float, int, uint, bool, a 64-bit
    integer or a complex number. The result has the promoted dtype unless `dtype` is given, and is
    converted to it as by `astype`.

    >>> gb.elementwise("a > 1 ? a * b : -c", a=[1.0, 2.0], b=[10.0, 20.0], c=0.5).numpy().tolist()
    [-0.5, 40.0]
    """
    if not isinstance(expression, str) or not operands:
        raise ArgumentError('give an expression and its operands, as in elementwise("a * 2", a=x)')
    stored = None if dtype is None else resolve_dtype(dtype)
    return _elementwise(
        *operands.values(), names=(*operands,), text=expression, dtype=stored, out=out
    )


@planned
def _elementwise(
    *operands: Operand,
    names: tuple[str, ...],
    text: str,
    dtype: DType | None,
    out: Tensor | None = None,
) -> Tensor:
    from .expression import Typed, translate  # other operators start without the parser

    require_within("the number of operands", len(operands), MAX_OPERANDS, "for elementwise")
    values = checked(operands)
    require_plain("elementwise", *values)
    common = stored_dtype(promote(values))
    glsl = "bool" if common == BOOL else glsl_type(common)
    glsl = "uint" if glsl == "int" and common.kind == "u" else glsl
    # The shader's names are the library's own, so that an operand may be called anything.
    own = {name: Typed(f"in{index}", glsl) for index, name in enumerate(names)}
    result, overloads, iterations = translate(text, own)
    inputs = [as_input(t.code, v, glsl, common) for t, v in zip(own.values(), values, strict=True)]
    out = output(out, result_shape(values, out), common if dtype is None else dtype)
    if result.type == "Complex" and out.dtype.kind not in "cb":
        raise ArgumentError(f"the result is complex, which {out.dtype} cannot hold")
    epilogue = Epilogue("saturate" if result.type == "float" else "wrap")
    try:
        return evaluate(result.code, inputs, out, epilogue, overloads, iterations)
    except CompileError as error:
        cause = str(error).splitlines()[0].partition(": ")[2]
        raise ExpressionError(
            f"the driver rejects the expression {text!r}: {cause}", log=error.log
        ) from None

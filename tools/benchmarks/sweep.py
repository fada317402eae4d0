"""Many cases that nobody chose, beside PyTorch, whose float64 result is also the reference."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gles_backend as gb

from .cases import Case, Operand, Shape, cases
from .harness import Call, Rows, Work, cuda, optional

_LEAST_SPEED = 0.7
_BATCH_SECONDS = 0.005


@functools.cache
def _noise(dtype: str) -> NDArray[Any]:
    """Repeating a prime number of these is much quicker than drawing every element."""
    noise = np.random.default_rng(0).uniform(-1, 1, 1_000_003)
    return (noise if dtype.startswith("float") else (noise + 1) * 127.5).astype(dtype)


def stored_shape(operand: Operand) -> Shape:
    *outer, last = shape = operand.shape
    return {
        "dense": shape,
        "shifted": (math.prod(shape) + 1,),
        "cropped": (*outer, last + 5),
        "strided": (*outer, 2 * last),
        "transposed": (*outer[:-1], last, *outer[-1:]),
    }[operand.view]


def _view(stored: Any, operand: Operand) -> Any:
    match operand.view:
        case "shifted":
            return stored[1:].reshape(operand.shape)
        case "cropped":
            return stored[..., 3:-2]
        case "strided":
            return stored[..., ::2]
        case "transposed":
            return stored.mT
    return stored


def _array(operand: Operand, place: int) -> NDArray[Any]:
    if operand.below:
        return np.random.default_rng(place).integers(0, operand.below, operand.shape, np.int32)
    return np.resize(_noise(operand.dtype)[1000 * place :], stored_shape(operand))


def call_of(expression: str, names: dict[str, Any], case: Case, stored: list[Any]) -> Call:
    views = dict(zip("abc", map(_view, stored, case.operands), strict=False))
    call: Call = eval(f"lambda: {expression}", names | views)
    return call


def _work(case: Case) -> Work:
    torch = cuda() or optional("torch")
    names = {"xp": torch, "nn": torch.nn.functional, "C": torch.contiguous_format}
    arrays = [_array(operand, place) for place, operand in enumerate(case.operands)]
    tensors = [torch.from_numpy(array).to("cuda" if cuda() else "cpu") for array in arrays]
    wide = [tensor.double() if tensor.is_floating_point() else tensor for tensor in tensors]
    theirs = call_of(case.in_torch or case.expression, names, case, tensors)
    expected = call_of(case.in_torch or case.expression, names, case, wide)()
    is_half = theirs().dtype == torch.float16
    is_exact = not expected.is_floating_point()
    peer = "PyTorch" if cuda() else "PyTorch on the CPU"
    return Work(
        call_of(case.expression, {"xp": gb, "nn": gb.nn}, case, list(map(gb.asarray, arrays))),
        expected.float().cpu().numpy(),
        {peer: theirs},
        {"PyTorch": _LEAST_SPEED},
        rtol=2**-10 * is_half,
        atol=0 if is_exact else 1e-5 * max(expected.abs().max().item(), 1e-2),
        batch_seconds=_BATCH_SECONDS,
    )


def rows(seed: int) -> Rows:
    if not optional("torch"):
        return {}
    shrink = 64 if gb.default_device().is_software else 1
    return {
        f"sweep, {seed}.{number}, {case}": functools.partial(_work, case)
        for number, case in enumerate(cases(seed, shrink))
    }

"""Work on a plan's constants, such as a model's weights, which is done once and not in each run."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from ..symbolic.tape import is_traced
from ..tensor.access import layout_of, storage_of
from ..tensor.tensor import Tensor
from .recording import record, recording


def is_constant(tensor: Tensor) -> bool:
    """Whether it has the same contents in every run of the plan that is being recorded.

    A caller's own tensors may change between calls, and come in as the plan's inputs.
    """
    storage, current = storage_of(tensor), recording()
    may_change = storage in current.inputs or storage in current.varying
    return not may_change and storage.buffer is not None


def derive(source: Tensor, key: Hashable, body: Callable[[], Tensor]) -> Tensor:
    """The new tensor that `body` makes from `source`. `key` stands for all else that it depends on.

    For a constant it runs now, and all plans share the result for as long as the constant lives.
    """
    if not is_constant(source) or is_traced((layout_of(source), key)):
        return body()
    storage, key = storage_of(source), (layout_of(source), key)
    known: dict[Hashable, Tensor] = storage.derived or {}
    storage.derived = known
    if key not in known:
        known[key] = record(source.device, {}, body, None).run(source.device, {}, None)
        storage_of(known[key]).is_shared = True
    return known[key]

"""Work on a plan's constants, such as a model's weights, which is done once and not in each run."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable

from ..gl.pool import Storage
from ..tensor.access import layout_of, storage_of
from ..tensor.tensor import Tensor
from ..tensor.tracing import tracing
from .plan import record, recording

_results: weakref.WeakKeyDictionary[Storage, dict[Hashable, Tensor]] = weakref.WeakKeyDictionary()


def is_constant(tensor: Tensor) -> bool:
    """Whether it has the same contents in every run of the plan that is being recorded.

    A caller's own tensors may change between calls, and come in as the plan's inputs. So may
    those that a jitted function captures.
    """
    storage = storage_of(tensor)
    return not tracing.get() and storage.buffer is not None and storage not in recording().inputs


def derive(source: Tensor, key: Hashable, body: Callable[[], Tensor]) -> Tensor:
    """The new tensor that `body` makes from `source`. `key` stands for all else that it depends on.

    For a constant it runs now, and all plans share the result for as long as the constant lives.
    """
    if not is_constant(source):
        return body()
    known, key = _results.setdefault(storage_of(source), {}), (layout_of(source), key)
    if key not in known:
        known[key] = record(source.device, {}, body, None).run(source.device, {}, None)
    return known[key]

"""`jit`: finding the trace for a call, or making it."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from ..cache import Cache
from ..errors import ArgumentError
from ..gl.device import Device, default_device
from ..gl.pool import Storage
from ..runtime.plan import SCALARS, device_of
from ..runtime.relocation import Region, at_origin, relocated
from ..tensor.access import layout_of, storage_of
from ..tensor.binding import BINDING_ALIGNMENT
from ..tensor.signature import add_operands
from ..tensor.tensor import Tensor
from ..tensor.tracing import tracing
from .arguments import Identities, Uploads, write_back
from .numbers import plain
from .replay import Replay
from .structures import Outline, flatten
from .trace import Trace, trace

Function = TypeVar("Function", bound=Callable[..., Any])

_Key = tuple[Any, ...]
_OPERANDS = frozenset((Tensor, type(None), *SCALARS))
_MOST_CALLS, _MOST_LAYOUTS = 1024, 256
_MOST_VARIANTS = 32  # traces for one set of layouts, which differ in the numbers that they pin


def jit(function: Function) -> Function:
    """A function that traces `function` once for each set of layouts, and replays it as one plan.

    Elementwise operators and views are fused, also into reductions and products. Python numbers
    may change from call to call without a new trace. The function cannot read a tensor's values.

    >>> @gb.jit
    ... def step(u, rate):
    ...     u[1:-1] += rate * (u[:-2] - 2 * u[1:-1] + u[2:])
    >>> u = gb.asarray([0.0, 0.0, 8.0, 0.0, 0.0])
    >>> step(u, 0.25)
    >>> u.tolist()
    [0.0, 2.0, 4.0, 2.0, 0.0]
    """
    if not callable(function):
        raise ArgumentError(f"jit takes a function, not a {type(function).__name__}")
    return cast(Function, _wrap(function, _Cache(function)))


def _wrap(function: Callable[..., Any], cache: _Cache) -> Callable[..., Any]:
    """A real function, so that it binds as a method and pickles by its name."""
    calls = cache.calls

    @functools.wraps(function, updated=("__dict__",) * isinstance(function, types.FunctionType))
    def call(*arguments: Any, **keywords: Any) -> Any:
        if tracing.get():
            return function(*arguments, **keywords)
        key: list[Any] = []
        slots: dict[Storage, int] = {}
        if keywords or not _OPERANDS.issuperset(map(type, arguments)):
            return cache.call(arguments, keywords)
        if (device := add_operands(key, slots, arguments, None)) is True:
            device = default_device()
        replay = calls.get(whole := (device, *key))
        if not replay or not replay.trace.serves(slots):
            replay = cache.find(whole, device, slots, (arguments, keywords), arguments)
        return replay.run(device, slots, arguments)

    return call


class _Cache:
    """`calls` go by all that a plan depends on, and `_traces` leave out offsets and numbers."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.calls: Cache[Replay] = Cache(_MOST_CALLS)
        self._traces: Cache[tuple[Trace, ...]] = Cache(_MOST_LAYOUTS)
        self._identities = Identities(functools.partial(_forget, self.calls, self._traces))

    def call(self, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        """A call with keywords, nested values, arrays or other objects."""
        given: list[Any] = []
        outline = flatten((arguments, keywords), given)
        leaves = given = [*map(plain, given)]
        has_arrays = any(isinstance(leaf, np.ndarray) for leaf in given)
        if uploads := has_arrays and Uploads(given, device_of(given)):
            leaves = uploads.leaves
        key, slots, device = self._key(outline, leaves)
        replay = self.calls.get(key)
        if not replay or not replay.trace.serves(slots):
            replay = self.find(key, device, slots, (arguments, keywords), leaves)
        if not uploads:
            return replay.run(device, slots, leaves)
        written = uploads.written(slots, replay.written)
        result = replay.run(device, slots, leaves)
        for array, tensor in written:
            write_back(array, tensor)
        return result

    def find(
        self, key: _Key, device: Device, slots: dict[Storage, int], call: Any, leaves: Sequence[Any]
    ) -> Replay:
        """Adapt a trace that differs only in offsets or numbers, or else make one."""
        like = self.calls.get(key[:-1])  # the latest with these layouts
        if like and like.trace.serves(slots):
            numbers = like.trace.arithmetic.evaluate([x for x in leaves if type(x) in SCALARS])
            if numbers is not None:
                return self.calls.put_if_repeated(key, like.with_numbers(numbers), like.plan.weight)
        outline, moved = flatten(call, []), at_origin(device, leaves, BINDING_ALIGNMENT)
        own, regions, _ = self._key(outline, moved or leaves)
        found, numbers = self._trace(own[:-1], device, outline, moved or leaves, ())
        if not found.captured.isdisjoint(slots):
            return self._find_for_captured(found, device, slots, outline, leaves)
        parents = [slots[r.parent if isinstance(r, Region) else r] for r in regions]
        plan = relocated(found.plan, regions, slots) if moved else found.plan
        like = Replay(found, plan, numbers, [parents[slot] for slot in found.written])
        return self.calls.put(key[:-1], like.with_numbers(numbers), plan.weight)

    def _find_for_captured(
        self,
        found: Trace,
        device: Device,
        slots: dict[Storage, int],
        outline: Outline,
        leaves: Sequence[Any],
    ) -> Replay:
        """An argument is also captured, which takes a trace for these very tensors."""
        key, real = self._key(outline, leaves)[0][:-1], dict[Storage, int]()
        while shared := {s: slot for s, slot in slots.items() if s in found.captured}:
            real |= shared
            found, numbers = self._trace((*key, *real.items()), device, outline, leaves, real)
        return Replay(found, found.plan, numbers, found.written).with_numbers(numbers)

    def _trace(
        self, key: _Key, device: Device, outline: Outline, leaves: Sequence[Any], real: Any
    ) -> tuple[Trace, Sequence[Any]]:
        arguments = [leaf for leaf in leaves if type(leaf) in SCALARS]
        known = self._traces.get(key, ())
        for each in known:
            if (numbers := each.arithmetic.evaluate(arguments)) is not None and each.is_current():
                return each, numbers
        new = trace(self._function, device, outline, leaves, real)
        self._traces.put(key, (new, *filter(Trace.is_current, known))[:_MOST_VARIANTS])
        return new, new.arithmetic.numbers

    def _key(
        self, outline: Outline, leaves: Sequence[Any]
    ) -> tuple[_Key, dict[Storage, int], Device]:
        """The key ends with the numbers."""
        key: list[Any] = [outline]
        slots: dict[Storage, int] = {}
        operands = []
        for at, leaf in enumerate(leaves):
            if type(leaf) in _OPERANDS:
                operands.append(leaf)
            elif isinstance(leaf, Tensor):
                key += at, type(leaf)
                operands.append(Tensor(leaf.device, storage_of(leaf), layout_of(leaf)))
            else:
                key += at, self._identities.key(leaf)
                operands += [leaf] if type(leaf) is Device else []
        device = add_operands(key, slots, operands, None)
        device = default_device() if device is True else device
        return (device, *key), slots, device


def _forget(calls: Cache[Any], traces: Cache[Any], token: object) -> None:
    """Let go of the plans, and so of the captured tensors, of an object that has gone."""
    for cache in (calls, traces):
        for key in cast(list[_Key], list(cache)):
            if any(part is token for part in key):
                cache.pop(key, None)

"""Noticing that something which a function captured has changed since it was traced.

A trace holds on to the tensors that it captures, so it sees what is written to them. What it cannot
see is a name that is bound to another object, or a NumPy array that is written to.
"""

from __future__ import annotations

import functools
import math
import operator
import sys
import types
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..tensor.tensor import Tensor

_MOST_BINDINGS = 2048  # each costs every call some 50 ns
_MOST_ITEMS = 256  # a longer list or dict is data rather than a part of the program
_LENGTHS = list(range(_MOST_ITEMS + 2))  # one object for each, since bindings go by identity
_LARGEST_ARRAY = 1 << 20  # bytes; a larger one is compared only if it is uploaded
_LIBRARY = __name__.partition(".")[0]

_Binding = tuple[Callable[[Any, Any], Any], Any, Any]  # how to get, from what, and by which key


class Bindings:
    """The variables, attributes and items that the code of a function can reach by name."""

    def __init__(self, roots: Sequence[Any], arrays: Arrays) -> None:
        self._set([(*binding, _read(binding)) for binding in _Search(roots, arrays).found])

    def settle(self) -> None:
        """Forget those that the function has changed itself, such as a counter of its calls.

        One that held a tensor stays, since a replay would go on using the old tensor.
        """
        changed = [entry for entry in self._entries if _read(entry[:3]) is not entry[3]]
        logs = {
            id(holder) for get, holder, *_ in changed if get is _length and type(holder) is list
        }
        dropped = {id(entry) for entry in changed if not isinstance(entry[3], Tensor)}
        self._set([e for e in self._entries if id(e) not in dropped and id(e[1]) not in logs])

    def hold(self) -> bool:
        try:
            for get, holder, key, value in self._entries:
                if get(holder, key) is not value and not _is_same_number(get(holder, key), value):
                    return False
        except (LookupError, ValueError):
            return False
        return True

    def _set(self, entries: list[Any]) -> None:
        self._entries = [entry for entry in entries if entry[3] is not _read]


def _read(binding: _Binding) -> Any:
    """The bound value, or this function if there is none."""
    get, holder, key = binding
    try:
        return get(holder, key)
    except (LookupError, ValueError):
        return _read


def _is_same_number(a: Any, b: Any) -> bool:
    return type(a) is type(b) and type(a) in (int, float) and a == b and a != 0


def _length(holder: Any, _: None) -> int:
    return _LENGTHS[min(len(holder), _MOST_ITEMS + 1)]


class _Search:
    """An attribute counts once any code that has been reached uses its name."""

    def __init__(self, roots: Sequence[Any], arrays: Arrays) -> None:
        self.found: list[_Binding] = []
        self._arrays = arrays
        modules = (str(getattr(root, "__module__", "")) for root in roots)
        self._own = {module.partition(".")[0] for module in modules}
        self._names = {"__call__", "__wrapped__", "__getitem__"}
        self._waiting: dict[str, list[Any]] = {}  # the namespaces that have an unused name
        self._pending, seen = list(roots), set()
        for value in self._pending:
            if id(value) not in seen and len(self.found) < _MOST_BINDINGS:
                seen.add(id(value))
                self._visit(value)

    def _visit(self, value: Any) -> None:
        if isinstance(value, types.FunctionType):
            self._visit_function(value)
        elif isinstance(value, np.ndarray):
            self._arrays.add(value, _LARGEST_ARRAY)
        elif isinstance(value, types.MethodType):
            self._pending += value.__func__, value.__self__
        elif isinstance(value, functools.partial):
            self._pending += value.func, value.args, value.keywords
        elif isinstance(value, property | staticmethod | classmethod):
            self._pending.append(value.fget if isinstance(value, property) else value.__func__)
        elif type(value) in (tuple, list, dict) and len(value) <= _MOST_ITEMS:
            self._visit_items(value)
        elif isinstance(value, tuple):
            self._pending += value[:_MOST_ITEMS]
        elif isinstance(value, types.ModuleType):
            if not self._is_foreign(vars(value)):
                self._visit_attributes(vars(value))
        elif isinstance(value, type):
            if value.__module__.partition(".")[0] not in ("builtins", "numpy", _LIBRARY):
                self._visit_attributes(vars(value))
                self._pending += value.__bases__
        elif type(getattr(value, "__dict__", None)) is dict:
            self._visit_attributes(vars(value))
            self._pending.append(type(value))

    def _visit_function(self, function: types.FunctionType) -> None:
        self._visit_attributes(vars(function))
        if self._is_foreign(function.__globals__):
            return
        self._pending += function.__defaults__, function.__kwdefaults__
        for cell in function.__closure__ or ():
            self._bind(getattr, cell, "cell_contents")
        for name in dict.fromkeys(_names_in(function.__code__)):
            self._names.add(name)
            holders = self._waiting.pop(name, [])
            for holder in [*holders, function.__globals__]:
                if name in holder:
                    self._bind(operator.getitem, holder, name)

    def _visit_items(self, items: Any) -> None:
        if type(items) is tuple:
            self._pending += items
        else:
            self.found.append((_length, items, None))
            for key in list(items) if type(items) is dict else range(len(items)):
                self._bind(operator.getitem, items, key)

    def _visit_attributes(self, namespace: Any) -> None:
        for name in list(namespace):
            if name in self._names:
                self._bind(operator.getitem, namespace, name)
            else:
                self._waiting.setdefault(name, []).append(namespace)

    def _bind(self, get: Callable[[Any, Any], Any], holder: Any, key: Any) -> None:
        self.found.append((get, holder, key))
        self._pending.append(_read((get, holder, key)))

    def _is_foreign(self, namespace: dict[str, Any]) -> bool:
        """Whether a module is this library's, Python's, or another installed package's."""
        package = namespace.get("__name__", "").partition(".")[0]
        is_installed = "-packages" in (namespace.get("__file__") or "") and package not in self._own
        return is_installed or package == _LIBRARY or package in sys.stdlib_module_names


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


class Arrays:
    """The NumPy arrays that a trace has used. Each call compares those that outlive it."""

    def __init__(self) -> None:
        self._copies: dict[int, tuple[weakref.ref[Any], NDArray[Any]]] = {}

    def add(self, array: NDArray[Any], largest: float = math.inf) -> None:
        while isinstance(array.base, np.ndarray):
            array = array.base
        known = self._copies.get(id(array))
        is_new = not known or known[0]() is not array
        if (
            is_new
            and array.flags.writeable
            and not array.dtype.hasobject
            and array.nbytes <= largest
        ):
            self._copies[id(array)] = weakref.ref(array), _bits(array).copy()

    def settle(self) -> None:
        self._copies = {key: pair for key, pair in self._copies.items() if pair[0]() is not None}

    def hold(self) -> bool:
        for reference, bits in self._copies.values():
            if (array := reference()) is not None and not np.array_equal(_bits(array), bits):
                return False
        return True


def _bits(array: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(array).ravel("K").view(np.uint8)

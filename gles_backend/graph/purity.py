"""Proving that a Python function only calls operators, so that `jit` need not run it again.

Such a function can reach nothing but tensors, immutable values, operators, a few built-ins and
other such functions, and assigns to nothing but its own variables. All that it does then follows
from its arguments and from what it looks up by name. Whatever is not known to be harmless counts as
a side effect, which only means that the function runs in every call.

An operator that reads a tensor, or uploads data such as a fresh seed, passes this proof. The trace
notices that instead (`Trace.is_whole`).
"""

from __future__ import annotations

import contextlib
import dis
import functools
import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast

import numpy as np

from ..gl.device import Device
from ..symbolic.numbers import SCALARS
from ..tensor.quant import Quant
from ..tensor.tensor import Tensor

Lookup = Callable[[], Any]

OPERANDS = frozenset((Tensor, *SCALARS, type(None)))
_NUMPY_SCALARS = [np.dtype(code).type for code in "?bBhHiIlLqQefdFD"]
_IMMUTABLE = frozenset((str, complex, range, type(...), Quant, *_NUMPY_SCALARS))
_BUILT_INS = (
    abs, all, any, bool, complex, divmod, enumerate, float, int, isinstance, len, list, map, max,
    min, pow, range, reversed, round, slice, sorted, sum, tuple, zip, TypeError, ValueError,
)  # fmt: skip
_MATHS = (
    *(value for name, value in vars(math).items() if name[0] != "_"),
    *(value for value in vars(np).values() if type(value) is np.ufunc),
)
_OF_LAYOUTS = np.dtype, np.issubdtype, np.ndim, np.shape, np.size  # which `gb` has too
_PURE = frozenset(map(id, (*_BUILT_INS, *_MATHS, *_OF_LAYOUTS, *_NUMPY_SCALARS, Tensor)))
# No value that the function can reach has a side effect or changing state under these names.
_ATTRIBUTES = frozenset(name for name in dir(Tensor) if name[0] != "_") | {"append", "kind"}
_OPERATOR_MODULES = "gles_backend.ops.", "gles_backend.fft"
# A handler could catch what no key describes, such as running out of memory.
_HANDLERS_AND_CLASSES = {"PUSH_EXC_INFO", "SETUP_FINALLY", "SETUP_WITH", "LOAD_BUILD_CLASS"}
_MAX_LOOKUPS = 256
_ABSENT = object()


class ImpureError(Exception):
    """The function may have a side effect, or may read state that cannot be watched."""


@dataclass(frozen=True)
class Proof:
    """The proof holds while each of `lookups` returns the same object as in `values`.

    The look-ups in `operands` return tensors and numbers. Those may change, since they become part
    of a call's key.
    """

    lookups: tuple[Lookup, ...]
    values: tuple[Any, ...]
    operands: tuple[Lookup, ...]
    name: object = field(default_factory=object)  # for keys, which must not keep the function alive


def prove(function: Any, constants: Iterable[Any], wrapper: CodeType) -> Proof:
    """Prove that a function is pure, or raise `ImpureError`.

    `constants` are those of its arguments that are not operands. `wrapper` is the code object of
    `jit`'s wrapper, by which nested jitted functions are recognized.
    """
    search = _Search(wrapper)
    for value in constants:
        search.visit(value)
    if any(type(lookup()) is Tensor for lookup in search.operands):
        raise ImpureError  # the proof would keep an argument's tensors alive
    search.visit(function)
    search.visit_attributes()
    return Proof(tuple(search.lookups), tuple(search.values), tuple(search.operands))


class _Search:
    def __init__(self, wrapper: CodeType) -> None:
        self.lookups: list[Lookup] = []
        self.values: list[Any] = []
        self.operands: list[Lookup] = []
        self._wrapper = wrapper
        self._seen: set[int] = set()
        self._modules: list[ModuleType] = []
        self._attributes: set[str] = set()

    def visit(self, value: Any) -> None:
        kind = type(value)
        if id(value) in self._seen or id(value) in _PURE or kind in _IMMUTABLE:
            return
        self._seen.add(id(value))
        if kind is tuple:
            for item in (item for item in value if item is not None and type(item) not in SCALARS):
                self.visit(item)
        elif kind is ModuleType:
            self._modules.append(value)
        elif kind is functools.partial:
            self._require_no_attributes(value)
            self._watch(len, value.keywords)
            self.visit(value.func)
            for at in range(len(value.args)):
                self._follow(operator.getitem, value.args, at)
            for name in value.keywords:
                self._follow(value.keywords.get, name, _ABSENT)
        elif kind is FunctionType:
            self._visit_function(value)
        elif not (isinstance(value, np.dtype) and not value.names):
            raise ImpureError

    def visit_attributes(self) -> None:
        """Any module may be the owner of any attribute, since a module can be passed around."""
        done: set[tuple[int, str]] = set()
        known = set(_ATTRIBUTES)
        while pairs := [
            (module, name)
            for module in self._modules
            for name in self._attributes
            if (id(module), name) not in done
        ]:
            for module, name in pairs:
                done.add((id(module), name))
                if module is np and name in _ATTRIBUTES:  # such as np.shape, beside x.shape
                    continue
                if module.__name__ == "gles_backend":
                    with contextlib.suppress(ImportError):  # an extra that is not installed
                        getattr(module, name, None)  # the package imports its members lazily
                elif module is not np and "__getattr__" in vars(module):
                    raise ImpureError
                known.update([name] if name in vars(module) else [])
                self._follow(vars(module).get, name, _ABSENT)
        if "device" in self._attributes:  # `x.device` has state, even if a module has its names too
            known -= {*dir(Device)}
        if not known >= self._attributes or any(name[0] == "_" for name in self._attributes):
            raise ImpureError

    def _visit_function(self, function: FunctionType) -> None:
        code, home = function.__code__, function.__globals__.get("__name__", "")
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        if code is self._wrapper:
            self._require_no_attributes(function)
            return self.visit(cells["function"].cell_contents)
        if home.startswith("gles_backend."):
            # A planned function has the globals of its decorator, but keeps its `__module__`.
            if not function.__module__.startswith(_OPERATOR_MODULES):
                raise ImpureError
            return None
        self._require_no_attributes(function)
        self._watch(getattr, function, "__code__")  # which a notebook's autoreload replaces
        self._follow(getattr, function, "__defaults__")
        for name in function.__kwdefaults__ or ():
            self._follow(_keyword_default, function, name)
        for cell in cells.values():
            self._follow(_contents, cell)
        names, attributes = _names_in(code, code.co_freevars)
        self._attributes |= attributes
        for name in names:
            if self._follow(function.__globals__.get, name, _ABSENT) is _ABSENT:
                self._follow(cast(Any, function).__builtins__.get, name, _ABSENT)
        return None

    def _require_no_attributes(self, function: object) -> None:
        """Public attributes of a function would be mutable state that no look-up watches."""
        if any(name[0] != "_" for name in vars(function)):
            raise ImpureError
        self._watch(len, vars(function))

    def _watch(self, get: Callable[..., Any], *arguments: Any) -> Any:
        """Have the proof hold only while `get(*arguments)` returns the same object."""
        if len(self.lookups) + len(self.operands) > _MAX_LOOKUPS:
            raise ImpureError
        self.lookups.append(lookup := functools.partial(get, *arguments))
        self.values.append(lookup())
        return self.values[-1]

    def _follow(self, *call: Any) -> Any:
        """Watch a look-up, and check its value too. A tensor or number becomes an operand."""
        value = self._watch(*call)
        if type(value) in OPERANDS and value is not None:
            self.operands.append(self.lookups.pop())
            self.values.pop()
        elif value is not _ABSENT and value is not None:
            self.visit(value)
        return value


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _ABSENT


def _keyword_default(function: FunctionType, name: str) -> Any:
    return (function.__kwdefaults__ or {}).get(name, _ABSENT)


@functools.lru_cache(maxsize=1024)
def _names_in(code: CodeType, outer: tuple[str, ...]) -> tuple[frozenset[str], frozenset[str]]:
    """The globals and attributes that the code reads. `outer` are its closure's variables."""
    names, attributes = set[str](), set[str]()
    for step in dis.get_instructions(code):
        if step.opname == "LOAD_GLOBAL":
            names.add(step.argval)
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            attributes.add(step.argval)
        elif step.opcode in dis.hasname or step.opname in _HANDLERS_AND_CLASSES:
            raise ImpureError
        if step.opname in ("STORE_DEREF", "DELETE_DEREF") and step.argval in outer:
            raise ImpureError
    for inner in (value for value in code.co_consts if type(value) is CodeType):
        found = _names_in(inner, outer)
        names, attributes = names | found[0], attributes | found[1]
    return frozenset(names), frozenset(attributes)

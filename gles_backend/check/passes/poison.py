"""Comparing each load with the poison value of unwritten memory; see check/poison.py."""

from __future__ import annotations

from collections.abc import Collection

from ...glsl.accesses import Access
from ...glsl.syntax import nodes as n
from ...glsl.syntax.infer import code
from ...glsl.syntax.printer import text_of
from ..sites import Site
from .checks import Checks
from .rewriting import Steps, bits_of, components, in_order
from .shadows import outer_index

_MAX_COMPONENTS = 64
_DETAIL = "it is read, but nothing has written it since gb.empty made the tensor"
# atomicAnd, atomicOr and the like also serve to store part of a word, so they are not reads.
_READING_ATOMICS = ("atomicAdd", "atomicMin", "atomicMax")


class Poison:
    """`names` are the buffer variables, images and samplers that may hold the poison value.

    Built-in operators load whole vectors at the edge of a view and ignore the lanes outside. So
    without `is_exact`, a vector counts only if all its lanes are poison.
    """

    def __init__(self, checks: Checks, names: Collection[str], is_exact: bool) -> None:
        self._checks, self._names, self._is_exact = checks, names, is_exact

    def __contains__(self, variable: n.Variable | None) -> bool:
        return bool(variable and variable.has("buffer") and variable.name in self._names)

    def read(self, access: Access, is_inside: str, steps: Steps) -> n.Expression:
        """Check a read whose indices are in temporaries. Returns the expression for its value."""
        if self._applies(access) and access.whole.precision not in n.LOW_PRECISIONS:
            held = self._checks.hold(access.whole, steps)
            steps += self._note(access, held, is_inside)
            return held
        self.peek(access, is_inside, steps)
        return access.whole

    def peek(self, access: Access, is_inside: str, steps: Steps) -> None:
        """Check an access that cannot be rewritten, by loading the same place once more."""
        reads = access.mode in ("read", "update") or (
            isinstance(access.user, n.Call) and access.user.name in _READING_ATOMICS
        )
        if reads and self._applies(access):
            load = code(text_of(access.whole), like=access.whole)
            steps += self._note(access, self._checks.hold(load, steps, "highp"), is_inside)

    def sample(self, access: Access, call: n.Call) -> n.Expression:
        """Check the texel that `call` reads from this image or sampler."""
        variable, steps = access.variable, Steps()
        is_texel = call.name.startswith(("tex", "imageLoad")) and call.type.components == 4
        if not (variable and self._names and is_texel and not call.function):
            return call
        if variable.is_global and variable.name not in self._names:
            return call
        held = self._checks.hold(call, steps)
        site = Site(
            "uninitialized", variable.name, self._checks.line(call), _DETAIL, poison="texel"
        )
        steps += self._checks.note(site, f"gb_is_poison({text_of(held)})")
        return in_order(steps, held)

    def _applies(self, access: Access) -> bool:
        kind = access.whole.type
        has_words = all(leaf.scalar in ("float", "int", "uint") for leaf in kind.leaves())
        return access.variable in self and has_words and 0 < kind.components <= _MAX_COMPONENTS

    def _note(self, access: Access, value: n.Expression, is_inside: str) -> Steps:
        """As in masks.py, copying an array or struct is a fault only if all of it is unwritten."""
        assert access.variable
        tests = [f"{bits_of(*own)} == GB_POISON" for own in components(value)]
        failed = (" || " if self._is_exact and value.type.scalar else " && ").join(tests)
        line = self._checks.line(access.path[0])
        site = Site("uninitialized", access.variable.name, line, _DETAIL, poison="word")
        return self._checks.note(site, f"{is_inside} && ({failed})", outer_index(access))

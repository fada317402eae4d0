"""How far 16-bit arithmetic moves the results, and which variables cause that."""

from __future__ import annotations

import math
import numbers
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextvars import copy_context
from dataclasses import asdict, astuple, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..check.layout import ReportLayout, words_of
from ..check.tools import Listener, Read, Request, listening
from ..errors import ArgumentError, CheckError, LimitError, PrecisionError
from .document import Listing, Mark, Paragraph, Part, Report, Table
from .passes.precision import LOW, Declaration, PrecisionTool, Roundings
from .sources import Sources, shown_name

Results = dict[str, NDArray[np.float64]]

_NOISE = 1e-5  # float atomics may make two runs differ by this share of the largest value


def precision(function: Callable[[], Any], *, atol: float | None = None) -> PrecisionReport:
    """Measure how far 16-bit `mediump` arithmetic moves the results of users' kernels.

    `function` runs kernels on fresh data and returns their results: arrays or tensors, or tuples,
    lists and dicts of them. It is called once for each variable, and three times more. The 16 bits
    are emulated, so every driver gives the same answer. If `atol` is given, a larger error raises
    an AssertionError that shows the report.

    The result has `error`, the largest difference as the shaders are written, and `worst`, which
    says where that is. Each of its `variables`, worst first, has a `name`, `file`, `line`, and the
    `error` when it alone has 16 bits. `needs_highp(atol)` names those that must keep 32 bits.

    >>> count = gb.Kernel.from_source('''buffer B { uint n; };
    ...     void main() { mediump float sum = float(n); sum += 1.0; n = uint(sum); }''')
    >>> def work():
    ...     count.run(n=(n := gb.asarray(2048, "uint32")), global_size=1)
    ...     return n
    >>> report = gb.debug.precision(work)
    >>> report.error, report.variables[0].name, report.needs_highp(atol=0.5)
    (1.0, 'sum', ['sum'])
    """
    if not callable(function):
        raise ArgumentError(f"precision takes a function, not a {type(function).__name__}")
    if atol is not None:
        _require_tolerance(atol)
    report = PrecisionReport(function)
    report.tolerance = atol
    if report.has_failed:
        raise PrecisionError(f"16 bits move the results by more than {atol:g}\n{report}")
    return report


def _require_tolerance(atol: object) -> None:
    if not isinstance(atol, numbers.Real) or not float(atol) >= 0:
        raise ArgumentError(f"atol is {atol!r}; give a number from 0")


@dataclass(frozen=True)
class Worst:
    """The element that differs most: the name of its `result`, its `index`, and both its values."""

    result: str
    index: tuple[int, ...]
    in_32_bits: float
    in_16_bits: float


@dataclass(frozen=True)
class Variable:
    """`precision` is as declared. The `error` is infinite if the run breaks, as `failure` says."""

    name: str
    file: str
    line: int
    precision: str
    error: float
    worst: Worst | None = None
    failure: str = ""


class _Outcome(NamedTuple):
    error: float
    worst: Worst | None = None
    failure: str = ""


class PrecisionReport(Report):
    """The result of `precision`. `differences` has the error of each element of each result."""

    tolerance: float | None = None

    def __init__(self, function: Callable[[], Any]) -> None:
        self._function, self._context = function, copy_context()
        self._chooser, self._outcomes = _Chooser(), dict[frozenset[Declaration], _Outcome]()
        with listening(self._chooser):
            self._wide = self._run(())
            if not self._chooser.has_run:
                raise ArgumentError("the function runs no Kernel in its thread, so all has 32 bits")
            self._chooser.allow_few_more_iterations()
            self._require_repeatable()
            self._declarations = [*self._chooser.declarations]
            low = [own for own in self._declarations if own.precision != "highp"]
            self.differences: Results = {}
            self.error, self.worst, self.failure = self._outcome([*low, LOW], self.differences)
            found = [Variable(*own, *self._outcome([own])) for own in self._declarations]
        self.variables = sorted(
            found, key=lambda own: (-own.error, own.precision == "highp", own.file, own.line)
        )

    @property
    def has_failed(self) -> bool:
        return self.tolerance is not None and self.error > self.tolerance

    def needs_highp(self, atol: float) -> list[str]:
        """The names of the variables that need 32 bits, to keep the error within `atol`.

        All the others may be mediump together.
        """
        return [*dict.fromkeys(own.name for own in self.highp_variables(atol))]

    def highp_variables(self, atol: float) -> list[Variable]:
        """The variables of `needs_highp`, with their files and lines. This calls the function
        again.

        Errors add up, so each choice is tried: the least harmful variables get 16 bits first.
        """
        _require_tolerance(atol)
        own = {Declaration(v.name, v.file, v.line, v.precision): v for v in self.variables}
        harmless = [key for key, variable in own.items() if variable.error <= atol][::-1]
        with listening(self._chooser):
            low = next(
                (x for x in ([*own], harmless) if self._outcome([*x, LOW]).error <= atol), None
            )
            if low is None:
                low = []
                for key in harmless:
                    low += [key] * (self._outcome([*low, key, LOW]).error <= atol)
        return [variable for key, variable in own.items() if key not in low]

    def _run(self, low: Collection[Declaration]) -> Results:
        self._chooser.choose(low)
        results = dict(self._context.copy().run(lambda: [*_arrays("result", self._function())]))
        if not results:
            raise ArgumentError("the function returned no array; it has to return its results")
        return results

    def _require_repeatable(self) -> None:
        again = _compare(self._wide, self._run(()))
        largest = max(np.abs(x[np.isfinite(x)]).max(initial=0) for x in self._wide.values())
        if again.error > _NOISE * largest:
            raise ArgumentError(
                f"two calls of the function differ by {again.error:g} in 32 bits already; it has "
                "to start from the same data each time, and to sort what atomics have ordered"
            )

    def _outcome(
        self, low: Collection[Declaration], differences: Results | None = None
    ) -> _Outcome:
        if (key := frozenset(low)) not in self._outcomes:
            try:
                outcome = _compare(self._wide, self._run(key), differences)
            except (CheckError, LimitError) as error:
                outcome = _Outcome(math.inf, None, str(error).partition("\n")[0])
            if self._chooser.is_stuck:
                outcome = _Outcome(math.inf, None, "a loop does not end")
            self._outcomes[key] = outcome
        return self._outcomes[key]

    def summary(self) -> str:
        text = f"precision: 16 bits move the results by up to {self.error:.3g}, as written"
        if self.worst:
            name, index, wide, narrow = astuple(self.worst)
            text += (
                f"\n  the worst is {name}{list(index) or ''}: {narrow:.7g} in place of {wide:.7g}"
            )
        text += f"\n  {self.failure}" * bool(self.failure)
        if self.tolerance is not None:
            text += f"\n  that is {'MORE than' if self.has_failed else 'within'} the tolerance"
            names = ", ".join(self.needs_highp(self.tolerance)) or "nothing"
            text += f" of {self.tolerance:.3g}, for which highp is needed for: {names}"
        return text

    def parts(self) -> list[Part]:
        limit = self.tolerance
        needed = [] if limit is None else self.highp_variables(limit)
        rows = [["variable", "declared", "error if it alone has 16 bits", "where"]]
        notes: dict[str, dict[int, list[Variable]]] = defaultdict(lambda: defaultdict(list))
        for own in self.variables:
            place = f"{shown_name(own.file)}:{own.line}"
            rows.append([own.name, own.precision, f"{own.error:.3g}", place])
            notes[own.file][own.line].append(own)

        def note(own: Variable) -> str:
            advice = "needs highp" if own in needed else "may be mediump" * (limit is not None)
            return "; ".join(filter(None, [f"{own.name}: {own.error:.3g}", own.failure, advice]))

        def mark(variables: list[Variable]) -> Mark:
            is_bad = any(own in needed and own.precision != "highp" for own in variables)
            return Mark("", [*map(note, variables)], "bad" if is_bad else "")

        parts: list[Part] = [
            Paragraph(self.summary(), "bad" if self.has_failed else ""),
            Table(rows),
        ]
        for file, lines in notes.items():
            marks = {line: mark(variables) for line, variables in lines.items()}
            parts.append(Listing(file, self._chooser.sources.files[file].text, marks))
        return parts

    def as_json(self) -> dict[str, Any]:
        def plain(own: Any) -> dict[str, Any]:
            worst = own.worst and asdict(own.worst)
            return {"error": own.error, "worst": worst, "failure": own.failure}

        needed = None if self.tolerance is None else self.needs_highp(self.tolerance)
        variables = [vars(own) | plain(own) for own in self.variables]
        return {**plain(self), "variables": variables, "needs_highp": needed}


def _arrays(name: str, value: Any) -> Iterator[tuple[str, NDArray[np.float64]]]:
    """A named copy of each array in a result, since the function may overwrite its memory."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _arrays(str(key) if name == "result" else f"{name}[{key!r}]", item)
    elif isinstance(value, tuple | list) and not all(np.isscalar(item) for item in value):
        for at, item in enumerate(value):
            yield from _arrays(f"{name}[{at}]", item)
    elif value is not None:
        array = np.asarray(value)
        if array.dtype.names:
            for key in array.dtype.names:
                yield from _arrays(f"{name}.{key}", array[key])
        elif array.dtype.kind == "c":
            yield from _arrays(name, np.stack([array.real, array.imag], -1))
        elif array.dtype.kind in "biuf":
            yield name, array.astype(np.float64)
        else:
            raise ArgumentError(f"the function's {name} is a {type(value).__name__}; give arrays")


def _compare(wide: Results, narrow: Results, differences: Results | None = None) -> _Outcome:
    """A value that stops or starts being finite is infinitely far off."""
    if [(k, x.shape) for k, x in wide.items()] != [(k, x.shape) for k, x in narrow.items()]:
        return _Outcome(math.inf, None, "the results have other shapes")
    outcome = _Outcome(0.0)
    for (name, a), b in zip(wide.items(), narrow.values(), strict=True):
        with np.errstate(invalid="ignore"):
            apart = np.nan_to_num(np.abs(a - b), nan=math.inf, posinf=math.inf)
        apart = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0.0, apart)
        if differences is not None:
            differences[name] = apart
        if apart.max(initial=0) > outcome.error:
            index = tuple(map(int, np.unravel_index(apart.argmax(), apart.shape)))
            outcome = _Outcome(
                apart[index].item(), Worst(name, index, a[index].item(), b[index].item())
            )
    return outcome


class _Chooser(Listener):
    """Selects the variables that have 16 bits. Kernels in other threads are not affected."""

    tool = PrecisionTool()

    def __init__(self) -> None:
        self.sources, self.declarations = Sources(), dict[Declaration, None]()
        self.has_run, self._iterations, self._most_iterations = False, 0, 0
        self.choose(())

    def choose(self, low: Collection[Declaration]) -> None:
        self._low, self._thread, self.is_stuck = frozenset(low), threading.get_ident(), False

    def allow_few_more_iterations(self) -> None:
        self._most_iterations = min(4 * self._iterations + 4096, 2**32 - 2)

    def request(self, launch: ReportLayout) -> Request:
        if threading.get_ident() != self._thread:
            return Request(1)
        own: Roundings = launch.tools[self.tool]
        names = {name: self.sources.name_of(file) for name, file in own.files.items()}
        bits, self.has_run = 0, True
        for at, deciders in enumerate(own.sets):
            named = {x._replace(file=names[x.file]) for x in deciders - {LOW}}
            self.declarations |= dict.fromkeys(sorted(named))
            bits |= (named or {LOW}).issubset(self._low) << at
        uniforms = {
            "gb_halves[0]": bits.to_bytes(4 * (len(own.sets) // 32 + 1), "little"),
            "gb_most_iterations": words_of(self._most_iterations),
        }
        return Request(1, uniforms)

    def collect(self, launch: ReportLayout, read: Read) -> None:
        if threading.get_ident() == self._thread:
            count = int(read(0, 1)[0])
            self._iterations = max(self._iterations, count)
            self.is_stuck |= 0 < self._most_iterations < count

"""`record` and `Program`: a snapshot of a function's work, which runs none of its Python."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..errors import ArgumentError, TraceError
from ..gl.device import Device, default_device
from ..ops.layout.copying import copy
from ..runtime.fusing import fused
from ..runtime.plan import forget_with, run
from ..runtime.recording import device_of
from ..symbolic.numbers import Number, value_of
from ..symbolic.tape import Tape, Traced
from ..tensor.access import layout_of, storage_of, with_layout
from ..tensor.dtypes import UINT8
from ..tensor.layout import Layout, dense
from ..tensor.tensor import Tensor
from ..tracing import open_traces, tracing
from .arguments import (
    IMMUTABLE,
    ProgramParameter,
    Uploads,
    dense_like,
    named_leaves,
    require_apart,
    with_class,
)
from .script import Script, link
from .snapshot import Snapshot
from .structures import flatten, rebuild
from .trace import Pending, wired


def record(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Program:
    """Run `function` once on these examples, and give its fused work as a `Program`.

    It may call operators, `Kernel`s, jitted functions, other Programs and `run_on_device`, but
    cannot read a tensor's values. It gets a tensor in place of each NumPy array.

    >>> total = gb.zeros(2)
    >>> def add(x, gain):
    ...     total[...] += x * gain
    >>> program = gb.record(add, gb.ones(2), 1.0)
    >>> program(np.float32([1, 2]), 10.0)
    >>> total.tolist()
    [11.0, 21.0]
    """
    if not callable(function):
        raise ArgumentError(f"record takes a function, not a {type(function).__name__}")
    program = Program(function, args, kwargs)
    program(*args, **kwargs)
    return program


class _View(NamedTuple):
    """Elements in the storage of an operand of the body, or of a tensor that the script made."""

    is_made: bool
    place: int
    layout: Layout


@dataclass(eq=False)
class ProgramBody:
    """The planned function behind a Program. It holds no tensor, since the cache holds it.

    Its operands are the arguments for `parameters`, and then each captured storage as bytes.
    """

    parameters: Sequence[ProgramParameter]
    script: Script
    numbers: Sequence[tuple[int | None, Any]]  # an operand's index, or else None and the number
    tensors: Sequence[_View]
    results: Sequence[_View]
    written: set[int]
    renewed: Sequence[int]  # uploads that are written or returned, and so copied in each call

    @fused
    def __call__(self, *operands: Any) -> tuple[Tensor, ...]:
        given = [own.accept(x) for own, x in zip(self.parameters, operands, strict=False)]
        require_apart(self.parameters, operands, given, self.written)
        given += operands[len(given) :]
        for at in self.renewed:
            given[at] = copy(given[at])
        numbers = [number if at is None else given[at] for at, number in self.numbers]
        made = self.script.enter(numbers, [_viewed(view, given, ()) for view in self.tensors])
        for parameter, operand, used in zip(self.parameters, operands, given, strict=False):
            parameter.finish(operand, used)
        return tuple(_viewed(view, given, made) for view in self.results)


def _viewed(view: _View, given: Sequence[Any], made: Sequence[Tensor]) -> Tensor:
    if view.is_made:
        return with_layout(made[view.place], view.layout)
    return with_layout(given[view.place], view.layout.shifted(layout_of(given[view.place]).offset))


class Program:
    """The work of a function, as `record` saw it. Call it like that function.

    Its inputs are the tensors and arrays among the arguments, and the Python numbers that went as
    they were to an operator or a uniform. Other shapes or dtypes raise, as does another value for
    any other argument. The tensors that the function captured stay live, and may be written.

    >>> double = gb.record(lambda x: x * 2, gb.zeros(3))
    >>> double(gb.asarray([1.0, 2.0, 3.0])).tolist()
    [2.0, 4.0, 6.0]
    """

    def __init__(
        self, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> None:
        try:
            self._signature = inspect.signature(function)
        except ValueError:
            raise ArgumentError(
                f"record needs the names of the parameters of {function!r}; call it in a lambda"
            ) from None
        bound = self._bind(args, kwargs)
        names, self._examples, self._outline = named_leaves(bound.arguments)
        examples = Uploads(self._examples, device_of(self._examples)).leaves
        tape = Tape([x if type(x) in (int, float) else None for x in examples])
        given = [_stand_in(x, tape, at) for at, x in enumerate(examples)]
        bound.arguments = rebuild(self._outline, iter(given))
        trace = Snapshot(tape, next((x.device for x in given if isinstance(x, Tensor)), None))
        returned: list[Any] = []
        self._results = flatten(_traced(trace, function, bound), returned)
        _, after, outline = named_leaves(bound.arguments)
        if outline != self._outline or any(x is not y for x, y in zip(after, given, strict=True)):
            raise TraceError(
                "the function changed a list or dict among its arguments, which a Program cannot; "
                "return the new values, or write into the tensors with `x[...] = value`"
            )
        self._returned = [_as_result(value) for value in returned]
        self._device: Device = trace.device or default_device()
        results = [value for value in returned if isinstance(value, Tensor)]
        body, self._captured = _link(trace, names, given, results)
        self._parameters, self._job = body.parameters, (body,)
        # The usual call has only tensors and numbers, by position, which the body checks itself.
        is_flat = len(args) == len(given) and all(x is y for x, y in zip(args, examples))  # noqa: B905
        are_plain = {Tensor, int, float}.issuperset(map(type, examples))
        self._types = tuple(map(type, args)) if is_flat and are_plain else None
        forget_with(self, self._device, body)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs or tuple(map(type, args)) != self._types:
            tensors = self._run_nested(args, kwargs)
        else:
            tensors = run(self._job, (*args, *self._captured, self._device), None, True)
        if self._results is None and self._returned[0][0] is Tensor:
            return tensors[0]
        rest = iter(tensors)
        values = [with_class(next(rest), kind) if kind else own for kind, own in self._returned]
        return rebuild(self._results, iter(values))

    def export(self, folder: str | os.PathLike[str], name: str = "program") -> None:
        """Write it as C99 for OpenGL ES 3.1: `NAME.h`, `NAME.c`, their data, and a runner.

        It has to be recorded on an ES device, whose limits and shader variants the C gets. State
        and weights are taken as they are now, and the runner's example is the recorded one.

        >>> import os, tempfile
        >>> with gb.Device("gles"), tempfile.TemporaryDirectory() as folder:
        ...     gb.record(lambda x: x * 2, gb.zeros(3)).export(folder, "twice")
        ...     sorted(os.listdir(folder))
        ['CMakeLists.txt', 'main.c', 'twice.bin', 'twice.c', 'twice.example', 'twice.h']
        """
        from ..export.files import export  # late, since export imports this module

        export(parts_of(self), folder, name)

    def __repr__(self) -> str:
        return f"<Program ({', '.join(map(str, self._parameters))}) on {self._device.renderer}>"

    def _bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> inspect.BoundArguments:
        try:
            return self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise ArgumentError(f"the function takes {self._signature}: {error}") from None

    def _run_nested(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[Tensor]:
        """A call with keywords, nested values, arrays or other objects."""
        names, leaves, outline = named_leaves(self._bind(args, kwargs).arguments)
        if outline != self._outline:
            raise ArgumentError(
                f"the Program was recorded with the arguments "
                f"({', '.join(own.name for own in self._parameters)}), in their tuples, lists and "
                f"dicts, but was given ({', '.join(names)})"
            )
        uploads = Uploads(leaves, self._device)
        pairs = zip(self._parameters, uploads.leaves, strict=True)
        operands = [parameter.operand(leaf) for parameter, leaf in pairs]
        with uploads.writing([own.is_written for own in self._parameters]):
            return run(self._job, (*operands, *self._captured, self._device), None, True)  # type: ignore[no-any-return]


class ProgramParts(NamedTuple):
    """The body takes an operand for each of `examples`, then `captured`, and then the device.

    If the function returned a dict, `keys` has a name for each of its tensors.
    """

    body: ProgramBody
    examples: Sequence[Any]
    captured: Sequence[Tensor]
    device: Device
    keys: Sequence[str]


def parts_of(program: Program) -> ProgramParts:
    result = rebuild(program._results, (kind for kind, _ in program._returned))
    names, kinds, _ = named_leaves(result) if isinstance(result, dict) else ([], [], None)
    keys = [name for name, kind in zip(names, kinds, strict=True) if kind]
    body = program._job[0]
    return ProgramParts(body, program._examples, program._captured, program._device, keys)


def _stand_in(example: Any, tape: Tape, at: int) -> Any:
    """Arguments get storages of their own, which tells them from the same tensor when captured."""
    if isinstance(example, Tensor):
        layout, nbytes = dense_like(example)
        return type(example)(example.device, Pending(nbytes), layout)
    return Number(tape, at) if type(example) in (int, float) else example


def _traced(trace: Snapshot, function: Callable[..., Any], bound: inspect.BoundArguments) -> Any:
    outer = tracing.get()
    try:
        open_traces.add(trace)
        tracing.set(trace)
        return function(*bound.args, **bound.kwargs)
    finally:
        trace.is_open = False
        tracing.set(outer)
        open_traces.discard(trace)


def _as_result(value: Any) -> tuple[type[Tensor] | None, Any]:
    """The class of a tensor, or else None and the value."""
    if isinstance(value, Tensor):
        return type(value), None
    if not isinstance(value, IMMUTABLE):
        raise TraceError(
            f"the function returned a {type(value).__name__}, which a Program cannot make; return "
            "tensors, numbers and strings, or tuples, lists and dicts of them"
        )
    return None, value_of(value)


def _link(
    trace: Snapshot, names: Sequence[str], given: Sequence[Any], results: Sequence[Tensor]
) -> tuple[ProgramBody, list[Tensor]]:
    """The body of the Program, and the storages that it captures."""
    pinned = {*trace.tape.inputs_of(trace.tape.guards)}
    trace.tape.finish(None)
    calls, wiring, numbers, storages, inputs = wired(trace.notes)
    steps, views = link(calls, wiring)
    made = {s: at for at, s in enumerate(storages)}
    roots = {storage_of(x): at for at, x in enumerate(given) if isinstance(x, Tensor)}
    used = dict.fromkeys([*inputs, *map(storage_of, results)])
    captured = [s for s in used if s not in made and s not in roots]
    roots |= {storage: at for at, storage in enumerate(captured, len(given))}

    def view(storage: Any, layout: Layout) -> _View:
        if storage in made:
            return _View(True, made[storage], layout)
        at = roots[storage]
        return _View(
            False, at, layout.shifted(-layout_of(given[at]).offset if at < len(given) else 0)
        )

    written = {s for n in trace.notes for at, s in enumerate(n.inputs) if at in n.call.plan.writes}
    passed = {x.place for x in numbers if isinstance(x, Traced)} - pinned
    parameters = [
        ProgramParameter.of(
            name, x, at in passed, isinstance(x, Tensor) and storage_of(x) in written
        )
        for at, (name, x) in enumerate(zip(names, given, strict=True))
    ]
    body = ProgramBody(
        parameters,
        Script(steps),
        [(x.place, None) if isinstance(x, Traced) else (None, x) for x in numbers],
        [view(inputs[at], layout) for at, layout in views],
        [view(storage_of(x), layout_of(x)) for x in results],
        {roots[s] for s in written if s in roots},
        sorted(map(roots.__getitem__, trace.uploads & {*written, *map(storage_of, results)})),
    )
    device = trace.device or device_of(results)
    return body, [Tensor(device, s, dense((s.nbytes,), UINT8)) for s in captured]

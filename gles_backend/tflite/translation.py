"""From a subgraph of a model to the Graph that a Session runs.

A quantized operator dequantizes its inputs, computes in float32 and quantizes its result, as
ONNX's do. The session's fusion then makes each round trip the epilogue of the node before.
"""

from __future__ import annotations

import inspect
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from onnx.checker import ValidationError

from ..errors import ArgumentError, LimitError
from ..onnx.definitions.builder import Builder, RefusedError, Value
from ..onnx.draft import Draft
from ..onnx.graph import UNJUDGED, Array, Graph
from ..onnx.reader import INVALID
from ..tensor.dtypes import FLOAT32
from ..tensor.layout import Shape, require_size
from .composites import inlined
from .model import Model, Operation, TensorInfo
from .operands import Operand, Planar, order_of, quantized
from .operators import OPERATORS
from .operators.elementwise import activated
from .operators.table import Result

# Options that repeat what the tensors say, or that only choose among a processor's kernels.
_IMPLIED = {
    *"asymmetric_quantize_inputs depth_multiplier in_data_type out_data_type out_type".split(),
    *"output_type pot_scale_int16 quantized_bias_type values_count".split(),
}
_ACTIVATION = "fused_activation_function"


@dataclass(frozen=True)
class Translation:
    """`inputs` and `outputs` give the graph's names for tensors, and `shapes` has all of theirs.

    `variables` are further inputs, which begin as zeros. `carried` names the further outputs that
    become an input's or a variable's value for the next run.
    """

    graph: Graph
    inputs: dict[int, str]
    outputs: dict[int, str]
    variables: dict[int, str]
    carried: dict[int, str]
    shapes: dict[int, Shape]


def translate(
    model: Model, subgraph: int = 0, shapes: Mapping[int, Shape] = {}, keeps_state: bool = True
) -> Translation:
    """`shapes` replace those of the inputs. Without `keeps_state`, variables are always zeros."""
    return _Translator(model, subgraph, shapes).translate(keeps_state)


class _Translator:
    def __init__(self, model: Model, subgraph: int, shapes: Mapping[int, Shape]) -> None:
        self._invalid = f"{model.shown} " + (
            f"cannot take inputs of shape {', '.join(map(str, shapes.values()))}"
            if shapes
            else "is not a valid TFLite model"
        )
        try:
            self._source = inlined(model.subgraphs, subgraph)
        except ValueError as error:
            raise ArgumentError(f"{self._invalid}: {error}") from None
        self._tensors, self._draft, self._shapes = self._source.tensors, Draft(), shapes
        self._operands: dict[int, Operand] = {}
        self._lost: set[int] = set()  # tensors that depend on something unsupported
        self._assigned: set[int] = set()
        self._label = "an input"

    def translate(self, keeps_state: bool) -> Translation:
        source = self._source
        inputs, outputs = self._names(source.inputs), self._names(source.outputs)
        state = [at for at, info in enumerate(self._tensors) if info.is_variable and keeps_state]
        variables = self._names([at for at in state if at not in inputs], inputs)
        try:
            for index, name in (inputs | variables).items():
                self._add_input(index, name)
            for operation in source.operations:
                self._add(operation)
            self._label = "an output"
            carried = self._names(sorted(self._assigned) if keeps_state else [], outputs)
            results = {
                name: self._find(at).stored for at, name in [*outputs.items(), *carried.items()]
            }
        except (*INVALID, ArithmeticError) as error:
            raise ArgumentError(f"{self._invalid}: {self._label}: {error}") from None
        except LimitError as error:
            raise LimitError(f"{self._label}: {error}") from None
        shapes = {index: self._operands[index].shape for index in (*inputs, *outputs, *variables)}
        return Translation(self._draft.finish(results), inputs, outputs, variables, carried, shapes)

    def _names(self, indices: Sequence[int], beside: Mapping[int, str] = {}) -> dict[int, str]:
        """Unique names. One that is empty or taken gets its tensor's index appended."""
        names, taken = {}, {"", *beside.values()}
        for index in dict.fromkeys(indices):
            name = self._tensors[index].name
            while name in taken:
                name += f"#{index}"
            names[index] = name
            taken.add(name)
        return names

    def _add_input(self, index: int, name: str) -> None:
        info, self._label = self._tensors[index], f"input {name!r}"
        if info.fault:
            return self._refuse(index, info.fault)
        value = self._draft.add_input(name, info.dtype, self._shapes.get(index, info.shape))
        return self._hold(self._draft.builder(self._label), index, value, bool(info.coding))

    def _hold(self, g: Builder, index: int, held: Array | Value, is_coded: bool) -> None:
        info = self._tensors[index]
        shape = held.shape if isinstance(held, np.ndarray) else self._draft.shape(held)
        require_size(math.prod(shape) * info.dtype.itemsize)
        order = order_of(held, len(shape))
        shape = tuple(shape[order.index(axis)] for axis in range(len(shape)))
        self._operands[index] = Operand(g, info, shape, held, is_coded)

    def _refuse(self, index: int, fault: str, inputs: Sequence[int] = ()) -> None:
        info, draft = self._tensors[index], self._draft
        value = draft.add_refused(fault, self._label, inputs, info.dtype, info.shape)
        self._lost.add(index)
        g = draft.builder(self._label)
        self._operands[index] = Operand(g, info, info.shape, value, bool(info.coding))

    def _find(self, index: int) -> Operand:
        if index in self._operands:
            return self._operands[index]
        info, g = self._tensors[index], self._draft.builder(self._label)
        if info.fault:
            self._refuse(index, info.fault)
        elif info.is_variable:
            self._hold(g, index, initial_value(info), bool(info.coding))
        elif info.data is not None:
            self._hold(g, index, info.data, bool(info.coding))
        else:
            raise ValueError(f"{info.name!r} is used before anything produces it")
        return self._operands[index]

    def _add(self, operation: Operation) -> None:
        if not operation.outputs:
            if operation.op in OPERATORS:
                raise ValueError(f"the {operation.op} after it has no output")
            self._draft.add_refused(
                operation.op, f"{operation.op} 'without outputs'", [], FLOAT32, ()
            )
            return
        first = self._tensors[operation.outputs[0]].name or f"#{operation.outputs[0]}"
        short = operation.op.removeprefix("custom operator ").strip("'")
        self._label = f"{short} {first!r}"
        given = [None if index < 0 else self._find(index) for index in operation.inputs]
        is_lost = not self._lost.isdisjoint(operation.inputs)
        try:
            self._apply(operation, given)
        except (RefusedError, *INVALID, ArithmeticError, LimitError) as error:
            # Downstream of an unsupported operator, shapes are only what the file claims and
            # constants are unknown, so an error there does not mean that the model is invalid.
            if not is_lost and not isinstance(error, RefusedError):
                raise
            is_own = isinstance(error, RefusedError) and not (is_lost and "constant" in str(error))
            fault = f"{operation.op} {error}".strip() if is_own else UNJUDGED
            reads = [x.held for x in given if x and isinstance(x.held, Value)]
            for index in operation.outputs:
                self._refuse(index, fault, reads)
        if is_lost:
            self._lost.update(operation.outputs)

    def _apply(self, operation: Operation, given: list[Operand | None]) -> None:
        if not (row := OPERATORS.get(operation.op)):
            raise RefusedError
        for fault in filter(None, (self._tensors[index].fault for index in operation.outputs)):
            raise RefusedError(f"with {fault}")
        options, taken = dict(operation.options), row.signature.parameters
        activation = 0 if _ACTIVATION in taken else options.pop(_ACTIVATION, 0)
        for name, value in options.items():
            if value and name not in taken and name not in _IMPLIED:
                raise RefusedError(f"with {name}={value!r}")
        info = self._tensors[operation.outputs[0]]
        if row.shares_scale:
            given = [x and x.with_scale_of(info) for x in given]
        options |= {"version": operation.version, "outputs": len(operation.outputs), "out": info}
        g = self._draft.builder(self._label)
        call = row.signature.bind(g, *given, **{n: v for n, v in options.items() if n in taken})
        _require_inputs(call)
        try:
            made = row.function(*call.args, **call.kwargs)
        except ValidationError as error:  # ONNX has some operators for fewer dtypes than TFLite
            if lacking := re.search(r"unsupported type: tensor\((\w+)\)", str(error)):
                raise RefusedError(f"of {lacking[1]}") from None
            raise
        results = made if isinstance(made, list) else [made]
        if len(results) != len(operation.outputs):
            raise ValueError(f"it has {len(operation.outputs)} outputs, not {len(results)}")
        codings = [x.info.coding for x in given if x and x.dtype.kind == "f"]
        for index, result in zip(operation.outputs, results, strict=True):
            own = self._tensors[index].coding
            is_exact = row.selects and all(own and x and own.equals(x) for x in codings)
            self._store(g, index, result, activation, is_exact and not activation)
        for index, x in zip(operation.inputs, given, strict=True):
            if x and x.assigned and (x.info.is_variable or index in self._source.inputs):
                self._store(g, index, x.assigned, 0, False)
                self._assigned.add(index)

    def _store(
        self, g: Builder, index: int, result: Result, activation: int, is_exact: bool
    ) -> None:
        """Activate and quantize a result. With `is_exact` it is on the output's grid already."""
        info = self._tensors[index]
        if isinstance(result, np.ndarray) and info.coding:
            result = g.constant(result)
        dtype = result.dtype if isinstance(result, np.ndarray) else g.graph.dtype(result)
        is_coded = bool(info.coding) and dtype == info.dtype
        if not is_coded and dtype != (np.float32 if info.coding else info.dtype):
            raise ValueError(f"it gives {dtype}, but {info.name!r} is {info.dtype}")
        if isinstance(result, Value) and not is_coded:
            result = activated(g, result, activation, info)
            if is_coded := bool(info.coding) and not is_exact:
                result = quantized(g, result, info)
        if isinstance(result, Planar) and g.rank(result) != 4:
            raise ValueError("the shapes of its inputs do not fit each other, or its options")
        self._hold(g, index, result, is_coded)


def _require_inputs(call: inspect.BoundArguments) -> None:
    for name, value in call.arguments.items():
        parameter = call.signature.parameters[name]
        is_absent = value is None or (parameter.kind == parameter.VAR_POSITIONAL and None in value)
        if is_absent and "None" not in parameter.annotation:
            raise ValueError(f"it lacks its input {name}")


def initial_value(info: TensorInfo) -> Array:
    """A variable's first value: zeros, or the zero point if it is quantized."""
    require_size(math.prod(info.shape) * info.dtype.itemsize)
    return np.full(info.shape, info.coding.zeros[0] if info.coding else 0, info.dtype)

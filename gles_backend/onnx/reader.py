"""From a file to a Graph: types inferred, constants folded, functions and branches inlined.

ONNX's whole-model inliner and inference would copy the weights, stop at 2 GB, and lose the names of
the model's nodes. They also run apart, while an operator's definition can depend on the types and
constants before it. So this asks ONNX about one node at a time.
"""

from __future__ import annotations

import itertools
import math
from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, NodeProto, TensorProto, TypeProto, defs, helper, numpy_helper
from onnx.checker import ValidationError
from onnx.shape_inference import InferenceError, infer_node_outputs

from ..errors import ArgumentError, require_within
from ..tensor.layout import require_size
from . import protos
from .definitions import DEFINITIONS, Builder, RefusedError
from .doubles import narrow_doubles
from .folding import NotFoldedError, can_fold, fold
from .graph import UNJUDGED, Array, Graph, Node, Port, UnsupportedError, present
from .loading import Model, ModelSource, UnreadableError
from .operators import OPERATORS

MAX_NODES = 1 << 18
MAX_NESTING = 32

_LARGEST_HINT = 64  # elements of a constant that type inference gets to see
INVALID = (ValidationError, InferenceError, defs.SchemaError, ValueError, TypeError, LookupError)


def read(model: Model | Graph, narrows: bool = False) -> Graph:
    if isinstance(model, Graph):  # from another format, by way of a Draft
        return model
    source = ModelSource(model)
    if not source.proto.graph.output or not source.proto.opset_import:
        raise ArgumentError(
            f"{source.shown} is not a whole ONNX model: it lacks outputs or an opset"
        )
    try:
        return _Reader(source).read(narrows)
    except (UnsupportedError, UnreadableError):
        raise
    except INVALID as error:
        raise ArgumentError(f"{source.shown} is not a valid ONNX model: {error}") from None


@dataclass(frozen=True)
class _Scope:
    """What names mean in one graph or function body. `caller` labels the node that it expands."""

    names: MutableMapping[str, int]
    opsets: Mapping[str, int]
    attributes: Mapping[str, AttributeProto] = field(default_factory=dict)
    guards: tuple[tuple[int, bool], ...] = ()
    caller: str = ""
    depth: int = 0

    def find(self, name: str) -> int:
        if name not in self.names:
            raise ValueError(f"{name!r} is used before anything produces it")
        return self.names[name]


class _Reader:
    def __init__(self, source: ModelSource) -> None:
        self._source, self._model = source, source.proto
        self._graph = Graph(metadata=protos.metadata(self._model))
        self._functions = {(f.domain, f.name, f.overload): f for f in self._model.functions}
        self._types: dict[int, TypeProto] = {}
        self._node_count = 0

    def read(self, narrows: bool) -> Graph:
        graph, source = self._graph, self._model.graph
        scope = _Scope({}, protos.opsets(self._model.opset_import))
        if scope.opsets.get("", 0) > (known := defs.onnx_opset_version()):
            raise UnsupportedError(
                f"the model has opset {scope.opsets['']}, but onnx {onnx.__version__} knows only "
                f"those up to {known}; upgrade onnx, or export the model at an older opset"
            )
        for info in source.input:
            scope.names[info.name] = value = self._new(info.type)
            graph.inputs[value] = protos.port(info)
        results = self._add_graph(source, scope)
        graph.outputs = list(zip(results, map(protos.port, source.output), strict=True))
        # An input that has an initializer is a weight, and may be folded like any other.
        weights = [*source.initializer, *(sparse.values for sparse in source.sparse_initializer)]
        fixed = {tensor.name for tensor in weights}.intersection(i.name for i in source.input)
        graph.inputs = {v: port for v, port in graph.inputs.items() if port.name not in fixed}
        graph.fixed_inputs = fixed
        graph.prune()
        narrow_doubles(graph, narrows)
        graph.prune()
        return graph

    def _new(self, known: TypeProto | None) -> int:
        value = self._graph.new_value()
        if known is not None and known.tensor_type.elem_type:
            self._types[value] = known
            self._graph.element_types[value] = known.tensor_type.elem_type
            if known.tensor_type.HasField("shape"):
                axes = known.tensor_type.shape.dim
                self._graph.ranks[value] = len(axes)
                if all(axis.dim_value > 0 for axis in axes):
                    self._graph.sizes[value] = math.prod(axis.dim_value for axis in axes)
        return value

    def _constant(self, array: Array) -> int:
        value = self._graph.add_constant(array)
        element_type = self._graph.element_types[value]
        self._types[value] = helper.make_tensor_type_proto(element_type, array.shape)
        return value

    def _add_graph(self, source: onnx.GraphProto, scope: _Scope) -> list[int]:
        for tensor in source.initializer:
            scope.names[tensor.name] = self._constant(self._source.array(tensor))
        for sparse in source.sparse_initializer:
            scope.names[sparse.values.name] = self._constant(protos.densified(sparse, self._source))
        return self._add_nodes(source.node, [info.name for info in source.output], scope)

    def _add_nodes(
        self, nodes: Sequence[NodeProto], outputs: Sequence[str], scope: _Scope
    ) -> list[int]:
        require_within("the nesting of functions", scope.depth, MAX_NESTING, "for a model")
        for source in protos.in_order(nodes):
            self._node_count += 1
            require_within("the number of nodes", self._node_count, MAX_NODES, "for a model")
            label = f"{source.op_type} {source.name or next(iter(source.output), '')!r}"
            try:
                label = f"{source.op_type} in {scope.caller}" if scope.caller else label
                results = self._add_node(source, label, scope)
            except INVALID as error:
                raise ValueError(f"{label}: {error}") from None
            named = zip(source.output, results, strict=False)
            scope.names.update((name, value) for name, value in named if name and value)
        return [scope.names.get(name, 0) if scope.caller else scope.find(name) for name in outputs]

    def _add_node(self, source: NodeProto, label: str, scope: _Scope) -> Sequence[int | None]:
        inputs = tuple((scope.find(name) or None) if name else None for name in source.input)
        proto = protos.standalone(source, inputs, scope.attributes)
        op, domain = proto.op_type, proto.domain
        if function := self._functions.get((domain, op, source.overload)):
            return self._inline(function, proto, inputs, label, scope, function.attribute_proto)
        is_typed = all(value in self._types for value in present(inputs))
        if domain or not defs.has(op):
            given = {a.name: protos.attribute_value(a, self._source) for a in proto.attribute}
            node = Node(f"{domain}.{op}" if domain else op, label, inputs, (), given)
            if node.op in DEFINITIONS and not is_typed:
                node = replace(node, op=UNJUDGED)
            return self._expand(node, proto, scope) or self._emit(node, proto, scope)
        if "" not in scope.opsets:
            raise ValueError("the model imports no opset of ONNX's own operators")
        schema = protos.find_schema(op, scope.opsets[""])
        defaults = [a.default_value for a in schema.attributes.values() if a.default_value.type]
        listed = (*defaults, *proto.attribute)
        attributes = {a.name: protos.attribute_value(a, self._source) for a in listed}
        if op == "If":
            return self._add_branches(inputs[0] or 0, attributes, label, scope)
        if op == "Loop":
            return self._add_loop(inputs, attributes.get("body"), label, scope)
        node = Node(op, label, inputs, (), attributes, schema.since_version, scope.guards, proto)
        if op == "Constant":
            (known,), (value,) = self._infer(schema, node, proto).values(), attributes.values()
            return [self._constant(np.asarray(value, protos.dtype(known)))]
        if any(attribute.type == AttributeProto.GRAPH for attribute in proto.attribute):
            return self._emit(node, proto, scope)
        if not is_typed:
            # It comes after an unknown operator. Without types, its definition cannot be judged.
            is_defined = schema.has_function or schema.has_context_dependent_function  # type: ignore[attr-defined]
            is_usable = op == "Identity" or (
                (is_defined or op in DEFINITIONS) and op not in OPERATORS
            )
            return self._emit(replace(node, op=UNJUDGED) if is_usable else node, proto, scope)
        types = self._infer(schema, node, proto)
        is_idle_cast = (
            op == "Cast" and attributes["to"] == self._graph.element_types[inputs[0] or 0]
        )
        if op == "Identity" or is_idle_cast:
            return inputs
        if node.has_known_version and (results := self._expand(node, proto, scope)):
            return results
        if op not in OPERATORS:
            known_types = [self._types.get(value or 0, TypeProto()) for value in inputs]
            if function := protos.definition(schema, scope.opsets[""], proto, known_types):
                return self._inline(function, proto, inputs, label, scope, defaults)
        constants = self._graph.constants
        if can_fold(node) and not scope.guards and all(v in constants for v in present(inputs)):
            for known in types.values():
                require_size(4 * math.prod(axis.dim_value for axis in known.tensor_type.shape.dim))
            arrays = list(map(self._graph.constant, inputs))
            dtype = protos.dtype(next(iter(types.values())))
            try:
                return [self._constant(array) for array in fold(node, arrays, dtype)]
            except NotFoldedError:  # a shader computes it, or says what is wrong with it
                node = replace(node, proto=None)
        return self._emit(node, proto, scope, types)

    def _builder(self, label: str, scope: _Scope, outputs: int) -> Builder:
        inner = replace(scope, attributes={}, caller=scope.caller or label)

        def add_node(part: NodeProto, opset: int) -> Sequence[int | None]:
            names = {name: int(name) for name in part.input if name}
            own = replace(inner, names=names, opsets={"": opset})
            return self._add_node(part, f"{part.op_type} in {inner.caller}", own)

        def add_internal(op: str, inputs: Any, attributes: Any, dtype: Any, shape: Any) -> int:
            code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            types = {"y": helper.make_tensor_type_proto(code, shape)}
            part = Node(op, inner.caller, inputs, (), attributes)
            return self._emit(part, NodeProto(output=["y"]), inner, types)[0] or 0

        return Builder(self._graph, self._constant, add_node, add_internal, outputs)

    def _expand(self, node: Node, proto: NodeProto, scope: _Scope) -> Sequence[int | None] | None:
        """The outputs of a node that has one of this library's definitions."""
        if node.op not in DEFINITIONS:
            return None
        builder = self._builder(node.label, scope, len(proto.output))
        try:
            made = builder.expand(node.op, node.inputs, node.attributes)
        except RefusedError as error:
            return self._emit(replace(node, op=f"{node.op} {error}"), proto, scope)
        if made is None:
            return None
        # What the definition leaves out is refused, if anything reads it.
        rest = self._emit(replace(node, op=f"{node.op} with all its outputs"), proto, scope)
        return [own or other for own, other in itertools.zip_longest(made, rest)]

    def _emit(
        self, node: Node, proto: NodeProto, scope: _Scope, types: Mapping[str, TypeProto] = {}
    ) -> Sequence[int | None]:
        outputs = tuple(self._new(types.get(name)) if name else None for name in proto.output)
        caller = scope.caller.partition(" ")[0]
        self._graph.nodes.append(replace(node, outputs=outputs, guards=scope.guards, caller=caller))
        return outputs

    def _infer(self, schema: defs.OpSchema, node: Node, proto: NodeProto) -> dict[str, TypeProto]:
        """The outputs' types. This also checks the node against its schema."""
        given = {name: value for name, value in zip(proto.input, node.inputs, strict=True) if value}
        types = {name: self._types[value] for name, value in given.items()}
        hints = {
            name: numpy_helper.from_array(array)
            for name, value in given.items()
            if (array := self._graph.constant(value)) is not None
            and array.size <= _LARGEST_HINT
            and array.dtype != object
        }
        if (node.op, node.version) == ("GroupNormalization", 18):
            # ONNX has since deprecated this version, and will not check it. Its types are the same.
            schema = defs.get_schema(node.op, 21)
        opsets = [helper.make_opsetid("", schema.since_version)]
        try:
            return infer_node_outputs(schema, proto, types, hints, opset_imports=opsets)
        except InferenceError:  # shapes are judged when a plan is made, where they are certain
            types = {name: protos.without_shape(known) for name, known in types.items()}
            return infer_node_outputs(schema, proto, types, opset_imports=opsets)

    def _inline(
        self,
        function: onnx.FunctionProto,
        call: NodeProto,
        inputs: Sequence[int | None],
        label: str,
        scope: _Scope,
        defaults: Sequence[AttributeProto],
    ) -> list[int]:
        names = dict.fromkeys(function.input, 0)
        names.update(zip(function.input, (value or 0 for value in inputs), strict=False))
        inner = _Scope(
            names,
            {**scope.opsets, **protos.opsets(function.opset_import)},
            {attribute.name: attribute for attribute in (*defaults, *call.attribute)},
            scope.guards,
            scope.caller or label,
            scope.depth + 1,
        )
        return self._add_nodes(function.node, function.output, inner)

    def _add_branches(
        self, condition: int, attributes: Mapping[str, Any], label: str, scope: _Scope
    ) -> list[int]:
        """Both branches, each guarded, and then one If for each output, which picks."""
        branches = [attributes.get(name) for name in ("else_branch", "then_branch")]
        if not condition or not all(isinstance(branch, onnx.GraphProto) for branch in branches):
            raise ValueError("it lacks its condition or a branch")

        def add(is_taken: bool, *guards: tuple[int, bool]) -> list[int]:
            names, depth = ChainMap({}, scope.names), scope.depth + 1
            inner = replace(scope, names=names, guards=(*scope.guards, *guards), depth=depth)
            return self._add_graph(attributes["then_branch" if is_taken else "else_branch"], inner)

        if (known := self._graph.constant(condition)) is not None:
            return add(bool(known))
        results = []
        for pair in zip(add(True, (condition, True)), add(False, (condition, False)), strict=True):
            first, second = (self._types.get(value, TypeProto()) for value in pair)
            results.append(self._new(first if first == second else protos.without_shape(first)))
            node = Node("If", label, (condition, *pair), (results[-1],), guards=scope.guards)
            self._graph.nodes.append(node)
        return results

    def _add_loop(
        self, inputs: Sequence[int | None], source: Any, label: str, scope: _Scope
    ) -> list[int]:
        """The node's inputs go on with what its body takes from outside, and so do the body's."""
        if not isinstance(source, onnx.GraphProto) or not all(inputs[2:]):
            raise ValueError("it lacks its body or a first value")
        if len(source.input) != len(inputs) or not 1 <= len(inputs) - 1 <= len(source.output):
            raise ValueError("its body's inputs and outputs do not match its own")
        # A carried value may change its shape from one iteration to the next.
        carried = [protos.without_shape(self._types.get(v or 0, TypeProto())) for v in inputs[2:]]
        own = [
            helper.make_tensor_type_proto(code, ())
            for code in (TensorProto.INT64, TensorProto.BOOL)
        ]
        outer, body = self._graph, self._graph.inner()
        self._graph, names = body, ChainMap({}, scope.names)
        for info, known in zip(source.input, (*own, *carried), strict=True):
            names[info.name] = self._new(known)
            body.inputs[names[info.name]] = protos.port(info)
        inner = replace(scope, names=names, guards=(), depth=scope.depth + 1)
        results = self._add_graph(source, inner)
        body.outputs = list(zip(results, map(protos.port, source.output), strict=True))
        body.prune()
        self._graph = outer
        taken = body.free_values()
        body.inputs |= dict.fromkeys(taken, Port("", "tensor", None))
        stacked = [self._types.get(value, TypeProto()) for value in results[len(inputs) - 1 :]]
        outputs = [self._new(known) for known in (*carried, *map(protos.without_shape, stacked))]
        empty = [(0, *(axis.dim_value for axis in t.tensor_type.shape.dim)) for t in stacked]
        attributes = {"body": body, "empty_shapes": empty}
        outer.nodes.append(
            Node("Loop", label, (*inputs, *taken), tuple(outputs), attributes, guards=scope.guards)
        )
        return outputs

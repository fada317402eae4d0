"""A model on a device, with a plan for each shape of its inputs."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from ..cache import Cache
from ..errors import ArgumentError, RangeError
from ..gl.device import Device, resolve_device
from ..gl.pool import Storage
from ..tensor.access import layout_of, storage_of
from ..tensor.dtypes import as_numpy, resolve_dtype
from ..tensor.tensor import Tensor
from ..tensor.transfer import upload
from .fusion import fuse
from .graph import DTYPES, Array, Graph, Port, UnsupportedError
from .placement import Placement, place
from .planner import Planner, Progress, Recorded, Value
from .protos import Model
from .reader import read

MAX_PLANS = 64
MAX_SHAPE_VALUES = 64


class Session:
    """An ONNX model, given as a path, bytes or ModelProto, ready to run on a device.

    A model that needs anything unsupported raises `UnsupportedError` here. The first run with each
    shape of inputs makes a plan, and later ones replay it. Any thread may run a session.

    >>> from onnx.parser import parse_model
    >>> session = gb.onnx.Session(parse_model('''<opset_import: ["": 22]>
    ...     g (float[n] x) => (float[n] y) {y = Relu(x)}'''))
    >>> session.run(None, {"x": np.float32([-1, 2])})
    [array([0., 2.], dtype=float32)]
    """

    def __init__(self, model: Model, device: Device | None = None) -> None:
        graph = read(model)
        self._optimize(graph, place(graph))  # refuses before fusion renames or a device opens
        self._planner = Planner(graph, resolve_device(device))
        self._plans: Cache[Recorded] = Cache(MAX_PLANS)
        self._inputs = {port.name: value for value, port in graph.inputs.items()}
        self._outputs = {port.name: value for value, port in graph.outputs}
        self._dtypes = {value: DTYPES[code] for value, code in _port_types(graph).items()}

    def _optimize(self, graph: Graph, placement: Placement) -> None:
        fuse(graph, placement.host_nodes)

    def get_inputs(self) -> list[Port]:
        """The `name`, `type` and `shape` of each input that has to be fed.

        A length in `shape` is a number, a symbol or None, and `shape` is None if the rank is open.

        >>> from onnx.parser import parse_model
        >>> model = parse_model('''<opset_import: ["": 22]>
        ...     g (float[n] x) => (float[n] y) {y = Neg(x)}''')
        >>> session = gb.onnx.Session(model)
        >>> [(port.name, port.type, port.shape) for port in session.get_inputs()]
        [('x', 'tensor(float)', ['n'])]
        """
        return deepcopy(list(self._planner.graph.inputs.values()))  # callers fill in the shapes

    def get_outputs(self) -> list[Port]:
        """The same for each output.

        >>> from onnx.parser import parse_model
        >>> model = parse_model('''<opset_import: ["": 22]>
        ...     g (float[n] x) => (float[n] y) {y = Neg(x)}''')
        >>> gb.onnx.Session(model).get_outputs()
        [Port(name='y', type='tensor(float)', shape=['n'])]
        """
        return deepcopy([port for _, port in self._planner.graph.outputs])

    def run(self, output_names: Sequence[str] | None, feeds: Mapping[str, Any]) -> list[Array]:
        """The named outputs, or all of them, as NumPy arrays.

        A feed is an array or a Tensor of the model's dtype, or a Python number or list.

        >>> from onnx.parser import parse_model
        >>> model = parse_model('''<opset_import: ["": 22]>
        ...     g (float[n] x) => (float[n] y) {y = Neg(x)}''')
        >>> gb.onnx.Session(model).run(["y"], {"x": [1, -2]})
        [array([-1.,  2.], dtype=float32)]
        """
        results = self._select(output_names)
        return self._download(results, self._run(results, feeds))

    def run_on_device(
        self, output_names: Sequence[str] | None, feeds: Mapping[str, Any]
    ) -> list[Tensor]:
        """As `run`, but the outputs are new Tensors, with int32 in place of int64.

        >>> from onnx.parser import parse_model
        >>> model = parse_model('''<opset_import: ["": 22]>
        ...     g (float[n] x) => (float[n] y) {y = Neg(x)}''')
        >>> (y,) = gb.onnx.Session(model).run_on_device(None, {"x": gb.asarray([3.0])})
        >>> (y * 2).item()
        -6.0
        """
        return list(self._run(self._select(output_names), feeds))

    def _run(self, results: tuple[int, ...], feeds: Mapping[str, Any]) -> tuple[Tensor, ...]:
        recorded, slots = self._prepare(results, feeds)
        return recorded.outputs(recorded.plan.run(self._planner.device, slots, None))

    def _download(self, results: Sequence[int], tensors: Sequence[Tensor]) -> list[Array]:
        pairs = zip(results, tensors, strict=True)
        return [tensor.numpy().astype(self._dtypes[value], copy=False) for value, tensor in pairs]

    def _select(self, names: Sequence[str] | None) -> tuple[int, ...]:
        if isinstance(names, str | Mapping):
            raise ArgumentError("the first argument is a list of output names, or None for all")
        if not names:
            return tuple(value for value, _ in self._planner.graph.outputs)
        for name in names:
            if name not in self._outputs:
                raise ArgumentError(f"there is no output {name!r}; {_listed(self._outputs)}")
        return tuple(self._outputs[name] for name in names)

    def _prepare(
        self,
        results: tuple[int, ...],
        feeds: Mapping[str, Any],
        finite: bool = False,
        progress: Progress = iter,
    ) -> tuple[Recorded, dict[Storage, int]]:
        """The plan for these feeds, and their storages in the order of its slots."""
        if not isinstance(feeds, Mapping) or feeds.keys() != self._inputs.keys():
            raise self._wrong_names(feeds)
        key: list[Hashable] = [results, finite]
        values: dict[int, Value] = {}
        slots: dict[Storage, int] = {}
        for name, value in self._inputs.items():
            values[value] = given = self._accept(name, value, feeds[name])
            if isinstance(given, Tensor):
                key += layout_of(given), slots.setdefault(storage_of(given), len(slots))
            else:
                key += given.shape, given.tobytes()
        recorded = self._plans.get(identity := tuple(key))
        if not recorded:
            for value, port in self._planner.graph.inputs.items():
                _require_shape(port, values[value].shape)
            recorded = self._planner.record(
                values, slots, results, finite=finite, progress=progress
            )
            self._plans.put(identity, recorded)
        return recorded, slots

    def _accept(self, name: str, value: int, given: Any) -> Value:
        """A feed as a Tensor, or as an array if its values decide shapes."""
        planner, dtype = self._planner, self._dtypes[value]
        if isinstance(given, Tensor):
            if given.quant or (given.dtype != dtype and given.dtype != resolve_dtype(dtype)):
                raise _wrong_dtype(name, "quantized" if given.quant else given.dtype, dtype)
            if given.device is not planner.device:
                raise ArgumentError(
                    f"the input {name!r} is on {given.device}, but the session is on "
                    f"{planner.device}; move it with asarray(tensor, device=...)"
                )
        else:
            given = _as_array(name, given, dtype)
        if value in planner.placement.host_inputs:
            if given.size > MAX_SHAPE_VALUES:
                raise UnsupportedError(
                    f"a shape or branch depends on the {given.size} values of the input {name!r}; "
                    f"the limit is {MAX_SHAPE_VALUES}, since data is never computed on the host"
                )
            return np.array(np.asarray(given), dtype)
        try:
            return given if isinstance(given, Tensor) else upload(given, planner.device)
        except RangeError as error:
            raise RangeError(f"the input {name!r} is held as int32, but {error}") from None

    def _wrong_names(self, feeds: object) -> ArgumentError:
        if not isinstance(feeds, Mapping):
            return ArgumentError(f"feeds is a {type(feeds).__name__}; give a dict by input name")
        faults = [
            f"the input {name!r} has an initializer, which is fixed at load and cannot be fed"
            if name in self._planner.graph.fixed_inputs
            else f"there is no input {name!r}"
            for name in feeds
            if name not in self._inputs
        ]
        faults += [f"the input {name!r} is missing" for name in self._inputs if name not in feeds]
        return ArgumentError(f"{', and '.join(faults)}; {_listed(self._inputs)}")


def _port_types(graph: Graph) -> dict[int, int]:
    types = {}
    for value, port in [*graph.inputs.items(), *graph.outputs]:
        if value not in graph.element_types:
            raise ArgumentError(f"the model is not valid: {port.name!r} has no type")
        types[value] = graph.element_types[value]
    return types


def _listed(names: Mapping[str, int]) -> str:
    return f"the model has {', '.join(map(repr, names)) or 'none'}"


def _as_array(name: str, given: Any, dtype: np.dtype[Any]) -> Array:
    """Arrays need the model's dtype. Python's numbers and lists take it, if that loses nothing."""
    array = as_numpy(given)
    if (array.dtype.kind, array.itemsize) == (dtype.kind, dtype.itemsize):
        return array
    if type(given) in (list, tuple, int, float) and array.dtype.kind in "iuf":
        with np.errstate(all="ignore"):
            converted = array.astype(dtype)
        if dtype.kind == "f" or (converted == array).all():
            return converted
    raise _wrong_dtype(name, array.dtype, dtype)


def _wrong_dtype(name: str, given: object, dtype: np.dtype[Any]) -> ArgumentError:
    return ArgumentError(
        f"the input {name!r} is {given}, but the model takes {dtype}; convert it with astype"
    )


def _require_shape(port: Port, shape: tuple[int, ...]) -> None:
    if port.shape is not None and (
        len(shape) != len(port.shape)
        or any(isinstance(n, int) and n != m for n, m in zip(port.shape, shape, strict=True))
    ):
        wanted = ", ".join(str("?" if length is None else length) for length in port.shape)
        raise ArgumentError(
            f"the input {port.name!r} has shape {shape}, but the model takes ({wanted})"
        )

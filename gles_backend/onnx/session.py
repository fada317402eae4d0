"""A model on a device, with a plan for each shape of its inputs."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from typing import Any, TypeVar, cast

import numpy as np

from ..errors import ArgumentError, require_choice
from ..gl.device import Device, resolve_device
from ..tensor.dtypes import FLOAT32, INT32, INT64, DType, as_numpy, new_array
from ..tensor.tensor import Tensor
from ..tensor.transfer import download, upload
from .fusion import fuse
from .graph import DTYPES, Array, Graph, Metadata, Port
from .loading import Model
from .placement import Placement, place
from .planner import Value
from .precision import narrow_products, widen_chains
from .reader import read
from .runner import Launch, Runner

Given = TypeVar("Given")

# A Tensor may also be fed in these, since it has no doubles, and its positions are int32.
_NARROWER: dict[DType, DType] = {np.dtype("f8"): FLOAT32, INT64: INT32}


class Session:
    """An ONNX model, given as a path, bytes or ModelProto, ready to run on a device.

    If every output needs something unsupported, this raises `UnsupportedError`; if only some do, a
    run that asks for those does. The first run with each shape of inputs makes a plan, and later
    ones replay it. Any thread may run a session. ONNX Runtime's options are accepted and ignored.
    With `precision="float16"`, a float32 model's weights and values are stored in float16,
    and products use 16-bit arithmetic on GPUs where that is quicker, with long sums in float32.
    A model of doubles is refused, unless `narrow_doubles` has it computed in float32.

    >>> from onnx.parser import parse_model
    >>> session = gb.onnx.Session(parse_model('''<opset_import: ["": 22]>
    ...     g (float[n] x) => (float[n] y) {y = Relu(x)}'''))
    >>> session.run(None, {"x": np.float32([-1, 2])})
    [array([0., 2.], dtype=float32)]
    """

    _fuses = True

    def __init__(
        self,
        model: Model | Graph | None = None,
        device: Device | None = None,
        providers: object = None,
        provider_options: object = None,
        *,
        precision: str = "float32",
        narrow_doubles: bool = False,
        path_or_bytes: Model | None = None,
        sess_options: object = None,
        disabled_optimizers: object = None,
        enable_fallback: object = None,
    ) -> None:
        require_choice("precision", precision, ("float32", "float16"))
        if type(device).__name__ == "SessionOptions":  # ONNX Runtime's second argument
            device = None
        graph = read(_either("model", model, "path_or_bytes", path_or_bytes), narrow_doubles)
        placement = place(graph)
        lost = {value for node in placement.blocked for value in node.outputs}
        # This comes before fusion renames anything, and before a device opens.
        if placement.port_faults or all(value in lost for value, _ in graph.outputs):
            placement.require_support(graph.nodes)
        self._optimize(graph, placement, precision)
        self._runner = Runner(graph, resolve_device(device), finite=not self._fuses)
        self._planner = self._runner.planner
        self._inputs = {port.name: value for value, port in graph.inputs.items()}
        self._outputs = {port.name: value for value, port in graph.outputs}
        self._dtypes = {value: DTYPES[code] for value, code in _port_types(graph, lost).items()}
        ports = (*graph.inputs.items(), *graph.outputs)
        self._dtypes |= {v: np.dtype("f8") for v, port in ports if port.type == "tensor(double)"}

    def _optimize(self, graph: Graph, placement: Placement, precision: str) -> None:
        kept = placement.host_nodes | placement.blocked
        if self._fuses:
            fuse(graph, kept)
        if precision == "float16":
            narrow_products(graph, kept)
        widen_chains(graph, kept)
        for body in (node.attributes["body"] for node in graph.nodes if node.op == "Loop"):
            self._optimize(body, place(body), precision)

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

    def get_modelmeta(self) -> Metadata:
        """What the model says of itself, under ONNX Runtime's names.

        >>> from onnx.parser import parse_model
        >>> model = parse_model('<opset_import: ["": 22]> g (float x) => (float y) {y = Neg(x)}')
        >>> gb.onnx.Session(model).get_modelmeta().graph_name
        'g'
        """
        return cast(Metadata, deepcopy(self._planner.graph.metadata))

    def get_providers(self) -> list[str]:
        """One name, whichever providers were asked for.

        >>> from onnx.parser import parse_model
        >>> model = parse_model('<opset_import: ["": 22]> g (float x) => (float y) {y = Neg(x)}')
        >>> gb.onnx.Session(model, providers=["CPUExecutionProvider"]).get_providers()
        ['GLESExecutionProvider']
        """
        return ["GLESExecutionProvider"]

    def run(
        self,
        output_names: Sequence[str] | None,
        feeds: Mapping[str, Any] | None = None,
        run_options: object = None,
        *,
        input_feed: Mapping[str, Any] | None = None,
    ) -> list[Array]:
        """The named outputs, or all of them, as NumPy arrays.

        A feed is an array or a Tensor of the model's dtype, or a Python number or list.
        `input_feed` is ONNX Runtime's name for `feeds`, and `run_options` is ignored.

        >>> from onnx.parser import parse_model
        >>> model = parse_model('''<opset_import: ["": 22]>
        ...     g (float[n] x) => (float[n] y) {y = Neg(x)}''')
        >>> gb.onnx.Session(model).run(["y"], {"x": [1, -2]})
        [array([-1.,  2.], dtype=float32)]
        """
        results = self._select(output_names)
        given = _either("feeds", feeds, "input_feed", input_feed)
        return self._download(results, self._run(results, given))

    def run_on_device(
        self, output_names: Sequence[str] | None, feeds: Mapping[str, Any]
    ) -> list[Tensor]:
        """As `run`, but the outputs are new Tensors.

        >>> from onnx.parser import parse_model
        >>> model = parse_model('''<opset_import: ["": 22]>
        ...     g (float[n] x) => (float[n] y) {y = Neg(x)}''')
        >>> (y,) = gb.onnx.Session(model).run_on_device(None, {"x": gb.asarray([3.0])})
        >>> (y * 2).item()
        -6.0
        """
        return self._run(self._select(output_names), feeds)

    def _run(
        self, results: tuple[int, ...], feeds: Mapping[str, Any], *launch: Launch
    ) -> list[Tensor]:
        if not isinstance(feeds, Mapping) or feeds.keys() != self._inputs.keys():
            raise self._wrong_names(feeds)
        given = {v: self._accept(name, v, feeds[name]) for name, v in self._inputs.items()}
        return cast(list[Tensor], self._runner.run(results, given, *launch))

    def _download(self, results: Sequence[int], tensors: Sequence[Tensor]) -> list[Array]:
        pairs = zip(results, download(tensors), strict=True)
        return [_widened(array, self._dtypes[value]) for value, array in pairs]

    def _select(self, names: Sequence[str] | None) -> tuple[int, ...]:
        if isinstance(names, str | Mapping):
            raise ArgumentError("the first argument is a list of output names, or None for all")
        if not names:
            return tuple(value for value, _ in self._planner.graph.outputs)
        for name in names:
            if name not in self._outputs:
                raise ArgumentError(f"there is no output {name!r}; {_listed(self._outputs)}")
        return tuple(self._outputs[name] for name in names)

    def _accept(self, name: str, value: int, given: Any) -> Value:
        """A feed as a Tensor, or as an array if its values decide shapes."""
        planner, dtype = self._planner, self._dtypes[value]
        if isinstance(given, Tensor):
            if given.quant or given.dtype not in (dtype, _NARROWER.get(dtype, dtype)):
                raise _wrong_dtype(name, "quantized" if given.quant else given.dtype, dtype)
            if given.device is not planner.device:
                raise ArgumentError(
                    f"the input {name!r} is on {given.device}, but the session is on "
                    f"{planner.device}; move it with asarray(tensor, device=...), or create the "
                    "session on the input's device"
                )
        else:
            given = _as_array(name, given, dtype)
        _require_shape(planner.graph.inputs[value], given.shape)
        if value in planner.placement.deciding:
            return cast(Value, given)
        return given if isinstance(given, Tensor) else upload(given, planner.device)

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


def require_support(session: Session) -> None:
    """Raise unless the session can give all its outputs."""
    planner = session._planner  # noqa: SLF001
    planner.placement.require_support(planner.graph.nodes)


def _either(name: str, value: Given | None, alias: str, aliased: Given | None) -> Given:
    if value is not None and aliased is None:
        return value
    if value is None and aliased is not None:
        return aliased
    raise ArgumentError(f"give one of {name} and {alias}, which mean the same")


def _widened(array: Array, dtype: DType) -> Array:
    if array.dtype == dtype:
        return array
    wide = new_array(array.shape, dtype)
    wide[...] = array
    return wide


def _port_types(graph: Graph, lost: Collection[int | None]) -> dict[int, int]:
    types = {}
    for value, port in [*graph.inputs.items(), *graph.outputs]:
        if value in graph.element_types:
            types[value] = graph.element_types[value]
        elif value not in lost:
            raise ArgumentError(f"the model is not valid: {port.name!r} has no type")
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
    if port.shape is None or port.shape == list(shape):
        return
    pairs = zip(port.shape, shape, strict=False)
    if len(shape) != len(port.shape) or any(isinstance(n, int) and n != m for n, m in pairs):
        wanted = ", ".join(str("?" if length is None else length) for length in port.shape)
        raise ArgumentError(
            f"the input {port.name!r} has shape {shape}, but the model takes ({wanted})"
        )

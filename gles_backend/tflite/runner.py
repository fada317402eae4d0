"""One subgraph on a device: its session for the present shapes, and its tensors between runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import ArgumentError
from ..gl.device import Device, resolve_device
from ..onnx.graph import Array
from ..onnx.session import Session
from ..tensor.dtypes import as_numpy
from ..tensor.layout import Shape
from ..tensor.tensor import Tensor
from ..tensor.transfer import download, upload
from .model import Model, SignatureDef
from .translation import initial_value, translate


class SubgraphRunner:
    """`values` holds the inputs that were set and the variables, by tensor index."""

    def __init__(self, model: Model, subgraph: int, device: Device | None, precision: str) -> None:
        self._model, self._subgraph = model, subgraph
        self.device, self._precision = device, precision
        self.source = model.subgraphs[subgraph]
        self.values: dict[int, Array | Tensor] = {}
        self._translate({})

    def resize(self, shapes: Mapping[int, Shape]) -> None:
        """Nothing changes if the model cannot take these shapes."""
        now = {index: self.ports.shapes[index] for index in self.ports.inputs}
        if (wanted := {**now, **shapes}) != now:
            self._translate(wanted)

    def _translate(self, shapes: Mapping[int, Shape]) -> None:
        ports = translate(self._model, self._subgraph, shapes)
        self.device = resolve_device(self.device)  # after refusals, which need no driver
        self.session = Session(ports.graph, self.device, precision=self._precision)
        self.ports, self.results = ports, dict[int, Array]()
        self.values = {at: x for at, x in self.values.items() if x.shape == ports.shapes[at]}
        for at in ports.variables:
            self.values[at] = upload(initial_value(self.source.tensors[at]), self.device)

    def reset(self) -> None:
        for at in self.ports.variables:
            self.values[at][...] = initial_value(self.source.tensors[at])

    def run(self, names: Sequence[str] | None, feeds: Mapping[str, Any]) -> list[Tensor]:
        """Run with inputs and outputs by name. The model's variables are read and updated."""
        ports = self.ports
        if isinstance(names, str | Mapping):
            raise ArgumentError("the first argument is a list of output names, or None for all")
        wanted = names or [ports.outputs[index] for index in self.source.outputs]
        if ports.variables and isinstance(feeds, Mapping):
            feeds = {**feeds, **{name: self.values[at] for at, name in ports.variables.items()}}
        made = self.session.run_on_device([*wanted, *ports.carried.values()], feeds)
        for at, value in zip(ports.carried, made[len(wanted) :], strict=True):
            if at in ports.variables:  # in place, so that a Program carries the state on too
                self.values[at][...] = value
            else:
                self.values[at] = value
        return made[: len(wanted)]

    def accepted(self, index: int, value: Any) -> Array | Tensor:
        """An input's value, if it has the model's dtype."""
        info = self.source.tensors[index]
        given = value if isinstance(value, Tensor) else as_numpy(value)
        if given.dtype != info.dtype:
            raise ArgumentError(
                f"the input {info.name!r} is {given.dtype}, but the model takes {info.dtype}; "
                "convert it with astype"
            )
        return given

    def details(self, index: int, shape: Shape | None = None) -> dict[str, Any]:
        """Describe a tensor as LiteRT's `get_input_details` does."""
        info = self.source.tensors[index]
        own, shape = info.quantization, self.ports.shapes[index] if shape is None else shape
        scales, zeros = (own.scales, own.zeros) if own else np.empty((2, 0))
        return {
            "name": info.name,
            "index": index,
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(info.signature if -1 in info.signature else shape, "i4"),
            "dtype": info.dtype.type,
            "quantization": (float(scales[0]), int(zeros[0])) if len(scales) == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": np.array(scales, np.float32),
                "zero_points": np.array(zeros, np.int32),
                "quantized_dimension": own.axis if own else 0,
            },
            "sparsity_parameters": {},
        }


class SignatureRunner:
    """Call it with an array for each input, by the signature's names, to get a dict of outputs."""

    def __init__(self, runner: SubgraphRunner, signature: SignatureDef) -> None:
        self._runner, self._inputs, self._outputs = runner, signature.inputs, signature.outputs

    def __call__(self, /, **inputs: Any) -> dict[str, Array]:
        runner = self._runner
        if inputs.keys() != self._inputs.keys():
            raise ArgumentError(f"the signature takes {[*self._inputs]}, but got {[*inputs]}")
        given = {at: runner.accepted(at, inputs[name]) for name, at in self._inputs.items()}
        runner.resize({index: value.shape for index, value in given.items()})
        feeds = {runner.ports.inputs[index]: value for index, value in given.items()}
        made = runner.run([runner.ports.outputs[at] for at in self._outputs.values()], feeds)
        return dict(zip(self._outputs, download(made), strict=False))

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        return {name: self._runner.details(index) for name, index in self._inputs.items()}

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        return {name: self._runner.details(index) for name, index in self._outputs.items()}

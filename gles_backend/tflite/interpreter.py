"""LiteRT's interface to a model."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import ArgumentError, require_choice
from ..gl.device import Device
from ..onnx.graph import Array
from ..tensor.layout import Shape, as_shape
from ..tensor.tensor import Tensor
from ..tensor.transfer import download
from .reader import read
from .runner import SignatureRunner, SubgraphRunner


class Interpreter:
    """A .tflite model, given as a path or as bytes, ready to run on a device.

    It has the methods of LiteRT's `Interpreter`, and `run` and `run_on_device` as in an ONNX
    `Session`. If the model needs anything unsupported, `UnsupportedError` lists it all. With
    `precision="float16"`, weights and values are stored in float16, and products use 16-bit
    arithmetic on GPUs where that is quicker. `num_threads` is ignored.

    >>> gb.tflite.Interpreter(model_content=b"not a model")
    Traceback (most recent call last):
    gles_backend.errors.ArgumentError: the model is not a TFLite model: it lacks the mark TFL3
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        device: Device | None = None,
        precision: str = "float32",
        *,
        num_threads: int | None = None,
    ) -> None:
        require_choice("precision", precision, ("float32", "float16"))
        if model_content is None and isinstance(model_path, str | os.PathLike):
            self._model = read(model_path)
        elif model_path is None and isinstance(model_content, bytes | bytearray | memoryview):
            self._model = read(bytes(model_content))
        else:
            raise ArgumentError("give either a path as model_path, or bytes as model_content")
        self._main = SubgraphRunner(self._model, 0, device, precision)
        self._runners, self._precision = {0: self._main}, precision
        self._resized: dict[int, Shape] = {}

    def allocate_tensors(self) -> None:
        """Apply the shapes from `resize_tensor_input`. Whatever needs them calls this itself."""
        shapes, self._resized = self._resized, {}
        if shapes:
            self._main.resize(shapes)

    def get_input_details(self) -> list[dict[str, Any]]:
        """A dict for each input, with its `name`, `index`, `shape`, `dtype` and `quantization`."""
        return [self._main.details(at, self._resized.get(at)) for at in self._main.source.inputs]

    def get_output_details(self) -> list[dict[str, Any]]:
        """The same for each output."""
        return list(map(self._main.details, self._main.source.outputs))

    def resize_tensor_input(
        self, input_index: int, tensor_size: Sequence[int], strict: bool = False
    ) -> None:
        """Give an input another shape. With `strict`, only where its `shape_signature` has -1."""
        self._require_input(input_index)
        shape, info = as_shape(tensor_size), self._main.source.tensors[input_index]
        fits = all(n in (-1, m) for n, m in zip(info.signature, shape, strict=False))
        if strict and not (fits and len(shape) == len(info.signature)):
            raise ArgumentError(
                f"the shape {shape} does not fit {info.signature}, the signature of {info.name!r}"
            )
        self._resized[input_index] = shape

    def set_tensor(self, tensor_index: int, value: Any) -> None:
        """Set an input to a copy of an array or Tensor, which has its shape and dtype."""
        self._require_input(tensor_index)
        self.allocate_tensors()
        main = self._main
        given, shape = main.accepted(tensor_index, value), main.ports.shapes[tensor_index]
        if given.shape != shape:
            raise ArgumentError(
                f"the input {main.ports.inputs[tensor_index]!r} has shape {given.shape}, but the "
                f"model takes {shape}; resize_tensor_input changes that"
            )
        main.values[tensor_index] = given.copy()

    def invoke(self) -> None:
        """Run the model on the inputs that were set."""
        self.allocate_tensors()
        main = self._main
        feeds = {name: self._input(index) for index, name in main.ports.inputs.items()}
        main.results = dict(zip(main.source.outputs, download(main.run(None, feeds)), strict=True))

    def get_tensor(self, tensor_index: int) -> Array:
        """A copy of an output of the last `invoke`, of an input or of a variable."""
        main, ports = self._main, self._main.ports
        if tensor_index in ports.inputs or tensor_index in ports.variables:  # even if an output too
            return np.array(self._input(tensor_index))
        if tensor_index in main.results:
            return main.results[tensor_index].copy()
        if tensor_index in ports.outputs:
            raise ArgumentError(f"the output {ports.outputs[tensor_index]!r} needs invoke() first")
        raise ArgumentError(
            f"tensor {tensor_index!r} is not kept; the inputs are {[*ports.inputs]} and the "
            f"outputs {[*ports.outputs]}"
        )

    def reset_all_variables(self) -> None:
        """Set the state of a recurrent model back to zeros."""
        for runner in self._runners.values():
            runner.reset()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """The names of the `inputs` and `outputs` of each signature."""
        return {
            key: {"inputs": sorted(signature.inputs), "outputs": sorted(signature.outputs)}
            for key, signature in self._model.signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """A function from inputs of any shapes, by keyword, to a dict of outputs.

        A model's only signature needs no key.
        """
        signatures = self._model.signatures
        if not signatures:
            raise ArgumentError("the model has no signatures; use run, or set_tensor and invoke")
        key = (
            next(iter(signatures))
            if signature_key is None and len(signatures) == 1
            else signature_key
        )
        require_choice("signature_key", key, signatures)
        signature = signatures[key or ""]
        if (at := signature.subgraph) not in self._runners:
            self._runners[at] = SubgraphRunner(self._model, at, self._main.device, self._precision)
        return SignatureRunner(self._runners[at], signature)

    def run(self, output_names: Sequence[str] | None, feeds: Mapping[str, Any]) -> list[Array]:
        """The named outputs, or all of them, from a dict of inputs by their tensors' names."""
        return download(self.run_on_device(output_names, feeds))

    def run_on_device(
        self, output_names: Sequence[str] | None, feeds: Mapping[str, Any]
    ) -> list[Tensor]:
        """As `run`, but the outputs are new Tensors."""
        self.allocate_tensors()
        return self._main.run(output_names, feeds)

    def _require_input(self, index: int) -> None:
        if index not in self._main.source.inputs:
            inputs = list(self._main.source.inputs)
            raise ArgumentError(f"tensor {index!r} is not an input; the inputs are {inputs}")

    def _input(self, index: int) -> Array | Tensor:
        if index not in self._main.values:
            name = self._main.ports.inputs[index]
            raise ArgumentError(f"the input {name!r} has no value; call set_tensor({index}, ...)")
        return self._main.values[index]

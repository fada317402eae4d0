"""ONNX's standard interface to a runtime, which its test suite drives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, defs, helper
from onnx.backend import base

from ..errors import ArgumentError, require_choice
from ..tensor.tensor import Tensor
from .graph import UnsupportedError
from .placement import place
from .reader import read
from .session import Session, require_support

# ONNX's interface has no better name for "the runtime's default" than "CPU".
_DEVICES = ("CPU", "GPU")


class Prepared(base.BackendRep):
    def __init__(self, session: Session) -> None:
        self._session = session
        self._outputs = base.namedtupledict("Outputs", [p.name for p in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a dict by name, a list in the model's order, or the only input."""
        names = [port.name for port in self._session.get_inputs()]
        return self._outputs(*self._session.run(None, _by_name(names, inputs)))


class Backend(base.Backend):
    """An `onnx.backend.base.Backend`. Its devices, "CPU" and "GPU", both mean the default Device.

    >>> from onnx.helper import make_node
    >>> gb.onnx.Backend.run_node(make_node("Neg", ["x"], ["y"]), [np.float32([1, -2])])
    Outputs(y=array([-1.,  2.], dtype=float32))
    """

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Whether it is "CPU" or "GPU"."""
        return device in _DEVICES

    @classmethod
    def is_compatible(cls, model: ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether the model's operators and dtypes are all supported."""
        try:
            graph = read(model)
            place(graph).require_support(graph.nodes)
        except UnsupportedError:
            return False
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: ModelProto, device: str = "CPU", **kwargs: Any) -> Prepared:
        """Load a model. The result has `run(inputs)`."""
        require_choice("device", device, _DEVICES)
        session = Session(model)
        require_support(session)
        return Prepared(session)

    @classmethod
    def run_node(
        cls,
        node: NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """The results of one node, by way of a model that has only that."""
        given = _by_name([name for name in node.input if name], inputs)
        feeds = {name: np.asarray(value) for name, value in given.items()}
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in feeds.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid("", kwargs.get("opset_version", defs.onnx_opset_version()))
        graph = helper.make_graph([node], "node", ports, results)
        return cls.prepare(helper.make_model(graph, opset_imports=[opset]), device).run(feeds)


def _by_name(names: Sequence[str], inputs: Any) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    values = [inputs] if isinstance(inputs, np.ndarray | np.generic | Tensor) else list(inputs)
    if len(values) != len(names):
        raise ArgumentError(f"{len(values)} inputs were given, but the model takes {list(names)}")
    return dict(zip(names, values, strict=True))

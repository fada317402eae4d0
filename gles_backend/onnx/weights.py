"""The order in which a phone or board holds the weights of products.

Its shaders read several outputs' weights in one vector. A weight that is stored with its outputs
side by side needs no packed copy, as either operand. It stays an ordinary view, which serves any
shape of input and any variant.
"""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from ..gl.device import Device
from ..tensor.layout import round_up
from ..tensor.tensor import Tensor
from ..tensor.transfer import upload
from .graph import Array, Graph, Node

_PANEL = 8  # the most outputs that an invocation reads at once


def output_axes(graph: Graph) -> dict[int, int]:
    """For each weight that only products read, and all alike, the axis that counts the outputs."""
    found: dict[int, set[int | None]] = defaultdict(set)
    for node in graph.nodes:
        for place, value in enumerate(node.inputs):
            if value and (array := graph.constant(value)) is not None:
                is_matrix = array.ndim > 1 and array.dtype.kind == "f"
                axis = _output_axis(node, place, array) if is_matrix else None
                found[value].add(
                    None if axis is None or array.shape[axis] < 4 else axis % array.ndim
                )
    return {
        value: axis for value, (axis, *others) in found.items() if axis is not None and not others
    }


def _output_axis(node: Node, place: int, weight: Array) -> int | None:
    if node.op == "Conv" and place == 1:
        groups = node.attributes.get("group", 1)  # each must start a vector; depthwise ones do not
        return 0 if groups == 1 or (groups > 0 and len(weight) % (4 * groups) == 0) else None
    if node.op == "ConvTranspose" and place == 1:
        return 1 if node.attributes.get("group", 1) == 1 else None
    if node.op in ("MatMul", "Gemm") and place < 2:
        is_transposed = bool(node.attributes.get(("transA", "transB")[place]))
        return -1 if bool(place) != is_transposed else -2
    return 1 if node.op in ("RNN", "GRU", "LSTM") and place in (1, 2) and weight.ndim == 3 else None


def upload_for_products(weight: Array, axis: int, device: Device) -> Tensor:
    """A view of the weight in which `axis` runs through memory, with zeros up to a whole panel."""
    moved, outputs = np.moveaxis(weight, axis, -1), weight.shape[axis]
    stored = np.zeros(
        (*moved.shape[:-1], round_up(outputs, _PANEL if outputs > 4 else 4)), weight.dtype
    )
    stored[..., :outputs] = moved
    order = list(range(weight.ndim - 1))
    order.insert(axis, weight.ndim - 1)
    return upload(stored, device)[..., :outputs].transpose(order)

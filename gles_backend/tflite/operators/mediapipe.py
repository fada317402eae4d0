"""The custom operators in MediaPipe's models."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from ...onnx.definitions.builder import Builder, RefusedError, Value
from ...onnx.graph import Array
from ...tensor.layout import require_size
from ..operands import Operand, Planar, reshaped
from .layers import transposed_convolution
from .table import operator

_SAME, _VALID = 1, 2  # as in LiteRT's C interface, not as in its schema


@operator("custom operator 'Convolution2DTransposeBias'")
def transpose_conv(g: Builder, x: Operand, w: Operand, bias: Operand, *, custom: bytes) -> Value:
    padding, *steps = np.frombuffer(custom, "<i4", 3).tolist()
    if padding not in (_SAME, _VALID) or min(steps) < 1:
        raise ValueError(f"its padding is {padding}, and its strides are {steps}")
    strides, size, before = steps[::-1], [], []
    for length, taps, stride in zip(x.shape[1:3], w.shape[1:3], strides, strict=True):
        cut = max(taps - (length - 1) % stride - 1, 0) if padding == _SAME else 0
        size.append(stride * (length - 1) + taps - cut)
        before.append(cut // 2)
    return transposed_convolution(g, x, w, bias, strides, size, before)


def _floats(numbers: Any) -> Array:
    return np.array(numbers, np.float32)


def _require_second(version: int) -> None:
    if version != 2:
        raise RefusedError(f"of version {version}")


def _options(custom: bytes, *known: str) -> dict[str, Any]:
    """A FlexBuffer map of numbers and lists of integers. Nothing deeper is followed."""
    try:
        found = flexbuffers.GetRoot(custom).AsMap
        options = {key.AsKey: found[at] for at, key in enumerate(found.Keys)}
        for name, item in options.items():
            if item.IsTypedVector or item.IsVector:
                items = item.AsTypedVector if item.IsTypedVector else item.AsVector
                options[name] = [items[at].AsInt for at in range(min(len(items), len(custom)))]
            else:
                options[name] = item.AsFloat if item.IsFloat else item.AsInt
    except Exception:  # that reader raises all kinds
        raise ValueError("its options are damaged") from None
    for name in options.keys() - set(known):
        raise RefusedError(f"with the option {name!r}")
    return options


def _affine(g: Builder, matrix: Operand) -> tuple[Value, Value]:
    """What a 4 by 4 matrix does to x and y: the factor for rows of points, and the shift."""
    top = g.Slice(reshaped(g, matrix.plain, [4, 4]), [0], [2])
    return g.Transpose(g.Slice(top, [0], [2], [1])), g.Gather(top, 3, axis=1)


@operator("custom operator 'Landmarks2TransformMatrix'")
def landmarks_to_matrix(g: Builder, landmarks: Operand, *, custom: bytes, version: int) -> Value:
    """The matrix from a crop's pixels to the image's. The crop is the bounding box of some
    landmarks, in axes that are turned so that the line between two of them has a given angle.
    """
    _require_second(version)
    names = "left_rotation_idx right_rotation_idx subset_idxs target_rotation_radians"
    given = _options(custom, *names.split(), "output_width", "output_height", "scale_x", "scale_y")
    points = g.Slice(reshaped(g, landmarks.plain, [-1, 3]), [0], [2], [1])
    left, right = (g.Gather(points, given[f"{side}_rotation_idx"]) for side in ("left", "right"))
    line = g.Sub(right, left)
    length = g.ReduceL2(line)
    heading = g.Where(g.Equal(length, 0.0), _floats([1, 0]), g.Div(line, length))
    # The crop's axes, as columns, are linear in the heading.
    cos, sin = (f(given["target_rotation_radians"]) for f in (math.cos, math.sin))
    turns = _floats([[cos, sin, -sin, cos], [sin, -cos, cos, sin]])
    axes = reshaped(g, g.MatMul(heading, turns), [2, 2])
    turned = g.MatMul(g.Gather(points, given["subset_idxs"]), axes)
    low, high = g.ReduceMin(turned, [0]), g.ReduceMax(turned, [0])
    sides = g.Mul(g.Sub(high, low), _floats([given["scale_x"], given["scale_y"]]))
    corner = g.Mul(g.Sub(g.Add(low, high), sides), 0.5)
    pixel = g.Div(sides, _floats([given["output_width"], given["output_height"]]))
    shift = g.ReduceSum(g.Mul(axes, corner), [1])
    top = g.Concat(g.Mul(axes, pixel), np.zeros((2, 1), np.float32), shift, axis=1)
    return reshaped(g, g.Concat(top, np.eye(4, dtype=np.float32)[2:], axis=0), [1, 4, 4])


@operator("custom operator 'TransformTensorBilinear'")
def transform_tensor(
    g: Builder, x: Operand, matrix: Operand, *, custom: bytes, version: int
) -> Value:
    """Samples where the matrix takes each pixel's centre. Beyond the outer centres it gives 0."""
    _require_second(version)
    given = _options(custom, "output_height", "output_width")
    height, width = given["output_height"], given["output_width"]
    require_size(16 * height * width)
    images, last = x.planar, _floats(x.shape[2:0:-1]) - 1
    centres = np.moveaxis(np.indices((height, width), np.float32)[::-1], 0, -1) + 0.5
    factor, shift = _affine(g, matrix)
    places = g.Sub(g.Add(g.MatMul(np.ascontiguousarray(centres[None]), factor), shift), 0.5)
    is_inside = g.And(g.GreaterOrEqual(places, 0.0), g.LessOrEqual(places, last))
    grid = g.Sub(g.Mul(places, 2 / np.maximum(last, 1)), 1.0)
    sampled = g.GridSample(images, grid, align_corners=1)
    return Planar(g.Where(g.ReduceMin(is_inside, [3], keepdims=0), sampled, 0.0))


@operator("custom operator 'TransformLandmarks'")
def transform_landmarks(
    g: Builder, landmarks: Operand, matrix: Operand, *, custom: bytes, version: int
) -> Value:
    """Each row has x, y and any further coordinates, which stay as they are."""
    _require_second(version)
    factor, shift = _affine(g, matrix)
    moved = g.Add(g.MatMul(g.Slice(landmarks.plain, [0], [2], [-1]), factor), shift)
    if landmarks.shape[-1] == 2:
        return moved
    return g.Concat(moved, g.Slice(landmarks.plain, [2], [landmarks.shape[-1]], [-1]), axis=-1)

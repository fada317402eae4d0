"""A depthwise convolution and the pointwise one after it, as one dispatch."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...symbolic.sizes import typical
from ...tensor.binding import fits_binding
from ...tensor.dtypes import dtype_macro
from ...tensor.layout import power_of_two
from ...tensor.tensor import Tensor
from ..activation import activation_defines, activation_uniforms
from ..axes import divisor
from .arguments import (
    ACCESS_COST,
    Grid,
    OperandAccess,
    along_k,
    result_accesses,
    run_shader,
    stride_of,
)
from .codes import find_reader
from .product import Product
from .tiles import largest_group

# The size of a work group, and how many of its invocations compute the pointwise convolution.
_GROUP, _MULTIPLIERS = 1024, 256
_MOST_VALUES = 4096  # the most depthwise results that a group keeps in shared memory
_SHARED_BYTES = 4 * _MOST_VALUES + 64 * _MULTIPLIERS
# Each group reads the windows of all channels, and fetches a cache line for each load. With more
# taps per pixel or more loads per group than this, fusing costs more than the dispatch it saves.
_MOST_TAPS, _MOST_LOADS = 6400, 1 << 16


class _Tile(NamedTuple):
    """The pixels that a work group covers, and how many invocations split the k of one sum."""

    pixels: int
    threads: int

    @property
    def rows(self) -> int:
        return 16 * _MULTIPLIERS // (self.pixels * self.threads)


@dataclass(frozen=True, kw_only=True)
class Separable(Product):
    """A pointwise convolution whose `b` is never stored: `depthwise` computes it."""

    depthwise: Product

    @property
    def sources(self) -> list[Tensor]:
        return [self.a, *self.addends.values(), *self.depthwise.sources]


def joined(first: Product, second: Product) -> Separable | None:
    """Fuse two products if that is quicker. The caller ensures that `second` reads `first.dst`."""
    limits, family = second.dst.device.limits, second.family
    has_room = largest_group(limits) >= _GROUP and limits.shared_bytes >= _SHARED_BYTES
    if not (family.stages_tiles and family.has_spare_registers and has_room):
        return None
    if Separable in (type(first), type(second)) or first.is_exact or second.is_exact:
        return None
    is_depthwise = first.a.shape[:-2] == (1, 1, second.inner, 1, 1) and first.residual is None
    if not is_depthwise or second.has_window or second.matrices > 1 or max(first.window) > 7:
        return None
    if _by_channel(first.dst).shape != second.b.shape:
        return None
    if first.bias is not None and any(stride_of(first.bias, axis) for axis in (-3, -2, -1)):
        return None  # the shader reads one bias for each channel, but a linear layer's varies
    both = Separable(**vars(second), depthwise=first)
    tensors = [both.dst, *both.sources]
    if any(find_reader(x) or not x.size or not fits_binding(x, limits) for x in tensors):
        return None
    return both if _tile(both) else None


def _by_channel(x: Tensor) -> Tensor:
    """Move the channels from the batch axis, where a depthwise product has them, to the rows."""
    return x.transpose(0, 1, 3, 2, 4, 5, 6)


def _tile(product: Separable) -> _Tile | None:
    """A tile that gives each compute unit at most one group, or None if fusing would be slower."""
    channels, columns, rows = map(typical, (product.inner, product.columns, product.rows))
    processors = product.family.processors
    pixels = max(power_of_two(-(-columns // processors)), 4)
    taps = channels * product.depthwise.inner
    if taps > _MOST_TAPS or taps * pixels > _MOST_LOADS or pixels > 128:
        return None
    down = processors // -(-columns // pixels)
    block = max(power_of_two(-(-rows // down)), 4)
    threads = min(16 * _MULTIPLIERS // (pixels * block), 32 if channels > 128 else 16)
    return _Tile(pixels, threads) if threads and pixels * product.inner <= _MOST_VALUES else None


def convolve(product: Separable) -> None:
    first, tile = product.depthwise, _tile(product)
    assert tile
    window: dict[str, Any] = {
        "stride": first.stride,
        "dilation": first.dilation,
        "padding": first.padding,
    }
    taps = _by_channel(first.a).reshape(1, 1, 1, product.inner, 1, 1, -1)
    operands = {
        "a": along_k(product.flat_a(), -1, 4),
        "b": OperandAccess(image := _by_channel(first.b)),
        "taps": OperandAccess(taps),
        **({} if first.bias is None else {"shift": OperandAccess(_by_channel(first.bias))}),
        **result_accesses(product),
    }
    defines: dict[str, object] = {
        "WINDOW": True,
        "MULTIPLIERS": _MULTIPLIERS,
        "WINDOW_Y": first.window[0],
        "WINDOW_X": first.window[1],
        "MOST_VALUES": _MOST_VALUES,
        "MIDDLE_DTYPE": dtype_macro(first.dst.dtype),
        "MIDDLE_ACTIVATION": activation_defines(first.activation).get("ACTIVATION", False),
    }
    down, across = -(-product.rows // tile.rows), -(-product.columns // tile.pixels)
    uniforms = {
        "per_tile_line": divisor(down),
        "pixel_shift": tile.pixels.bit_length() - 1,
        "thread_shift": tile.threads.bit_length() - 1,
        "middle_parameters": activation_uniforms(first.activation).get("activation_parameters"),
    }
    work = product.inner * tile.pixels * (tile.rows + 2 * ACCESS_COST * first.inner) // _GROUP
    grid = Grid(down * across * _GROUP, _GROUP, work + 1)
    product = replace(product, b=image, **window)
    run_shader("conv2d_separable.cs", product, operands, grid, defines, uniforms)

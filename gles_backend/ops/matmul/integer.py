"""Matrix products of integers and bools: the host side of matmul_integer.cs."""

from __future__ import annotations

import math

from ...glsl.shader import built_in
from ...runtime.family import family_of
from ...runtime.launch import launch
from ...runtime.recording import allocate
from ...runtime.split import Box, part, split
from ...tensor.dtypes import UINT32, dtype_macro
from ...tensor.tensor import Tensor
from ..axes import divisor, group_size
from ..elementwise.result import convert_into
from ..layout.copying import fill
from ..wide import header_for

_MOST_DEPTH = 1024  # the most terms per invocation, which respects llvmpipe's loop limit
_LEAST_DEPTH = 64  # with fewer, split-K's atomic additions would cost more than it gains


def integer_product(a: Tensor, b: Tensor, out: Tensor) -> Tensor:
    """`out = a @ b` for stacks of matrices that have the same batch axes.

    A result wraps into the dtype of `out`.
    """
    count, (rows, inner), columns = math.prod(a.shape[:-2]), a.shape[-2:], b.shape[-1]
    a, b = a.reshape(count, rows, inner), b.reshape(count, inner, columns)
    words = allocate((count, rows, columns), out.dtype if out.itemsize == 8 else UINT32)
    fill(0, words)
    tile_rows = 2 if out.itemsize < 8 or family_of(out.device).has_spare_registers else 1
    shader = built_in(
        "matmul_integer.cs",
        (group_size(out), 1, 1),
        A_DTYPE=dtype_macro(a.dtype),
        B_DTYPE=dtype_macro(b.dtype),
        ROWS=tile_rows,
    ).with_headers(header_for([words.dtype]))

    def views(box: Box) -> list[Tensor]:
        batch, down, across, terms = box
        return [
            part(a, (batch, down, terms)),
            part(b, (batch, terms, across)),
            part(words, box[:3]),
        ]

    # A box's size is its number of multiplications. At 2^36, invocation IDs still fit 32 bits.
    for box in split((count, rows, columns, inner), views, most=2**36) if inner else ():
        left, right, sums = views(box)
        count, rows, columns, inner = map(len, box)
        across = -(-columns // 4)
        tiles = -(-rows // tile_rows) * across
        wanted = count * tiles * inner // family_of(out.device).invocations_to_fill
        depth = min(max(wanted, _LEAST_DEPTH), _MOST_DEPTH)
        per_batch = tiles * -(-inner // depth)
        launch(
            shader,
            (count * per_batch, 1, 1),
            32 * min(depth, inner),
            a=left,
            b=right,
            sums=sums,
            gb_writes=["sums"],
            per_batch=divisor(per_batch),
            per_part=divisor(tiles),
            per_row=divisor(across),
            jobs=count * per_batch,
            rows=rows,
            columns=columns,
            inner=inner,
            depth=depth,
        )
    return convert_into(words.reshape(out.shape), out)

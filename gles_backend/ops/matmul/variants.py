"""The rules that choose a product's shader, its tile sizes and its split-K factor."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from ...runtime.launch import prefers_texels
from ...symbolic.sizes import typical
from ...tensor import views
from ...tensor.access import layout_of, with_layout
from ...tensor.dtypes import FLOAT16
from ...tensor.layout import power_of_two, round_up
from ..axes import has_vectors
from . import winograd
from .arguments import has_quads, in_vectors
from .codes import find_reader
from .layers import shares_shaders
from .parameters import Depthwise, Direct, Mobile, Variant, Winograd
from .product import BATCH_RANK, Product
from .tiles import CACHED_ELEMENTS, Tiled, count_tiles, largest_group, ranked

# The most terms that one invocation accumulates serially. This keeps rounding errors small, and
# loops below llvmpipe's limit on iterations.
LONGEST_SUM = 4096
MOST_PARTS = 256
# Up to this many rows, a product is memory-bound like a matrix-vector product.
FEW_ROWS = 8
# If each element of an operand is read more often than this, it pays to pack the operand first.
MOST_UNPACKED_READS = 31
# The same threshold for a quantized weight. Every read has to dequantize, so above it a dispatch
# that dequantizes the whole weight, once in each run, is less work.
MOST_QUANTIZED_READS = 64

# The numbers of terms that may be summed in 16 bits before they join the 32-bit accumulator, best
# first. With fewer, that extra addition cancels the gain. The rounding error grows with the square
# root of the number, and the unrolled code grows linearly.
_HALF_RUNS = range(36, 11, -1)
_LARGEST_HALF_WINDOW = 7 * 7  # a run holds whole windows, so 7x7 needs a longer one

# Split-K on mobile GPUs: the fewest terms in a part, and the number of terms that take as long to
# accumulate as the extra dispatch takes to run.
_SHORTEST_PART, _TERMS_PER_DISPATCH = 48, 96
# The largest depthwise window for which an invocation holds its whole input patch in registers.
_LARGEST_REGISTER_WINDOW = 7
# llvmpipe's time to compile one accumulator, counted in loads and amortized over a hundred calls.
_COMPILE_COST = 2000
_SHADER_COST = 100  # the time to compile the rest of the shader, counted in accumulators


def choose(product: Product) -> Variant:
    if product.length("channel") == 1 and product.has_window and (variant := _depthwise(product)):
        return variant
    if product.family.packs_operands:
        return _for_mobile(product)
    if not product.family.stages_tiles:
        return _for_software(product)[0]
    if product.rows <= FEW_ROWS or product.rows * product.columns <= 256:
        return _for_few_rows(product)
    return Winograd() if winograd.pays(product) else _for_gpu(product)[0]


def candidates(product: Product, usual: Variant) -> Iterator[Variant]:
    """The variants that autotuning times against `usual`. All of them respect LONGEST_SUM."""
    if isinstance(usual, Depthwise):
        lines = (2, 4, 16) if product.family.packs_operands else (1, 2)
        yield from (
            replace(usual, lines=count) for count in ((4, 8, 16) if usual.is_wide else lines)
        )
        return
    if isinstance(usual, Winograd):
        yield from _for_gpu(product)[:2]
        return
    if isinstance(usual, Tiled):
        yield from _for_gpu(product)[:4]
    elif isinstance(usual, Mobile) and not usual.reads_codes:
        yield from (replace(usual, rows=4), replace(usual, strip=4), replace(usual, strip=64))
        if not product.has_window and not usual.half_run:
            yield replace(usual, packs_b=not usual.packs_b)
    elif not product.family.stages_tiles and not product.family.packs_operands:
        yield from _for_software(product)[:3]
    least = _fewest_parts(product, usual.threads if isinstance(usual, Direct) else 1)
    for parts in (usual.parts // 2, usual.parts * 2):
        if least <= parts <= max(product.inner // 64, 1):
            yield replace(usual, parts=parts)


def _fewest_parts(product: Product, threads: int = 1) -> int:
    return -(-product.inner // (threads * LONGEST_SUM))


def _depthwise(product: Product) -> Depthwise | None:
    if product.rows > FEW_ROWS or max(*product.stride, *product.dilation) > 2:
        return None
    if product.family.has_spare_registers and _LARGEST_REGISTER_WINDOW < max(product.window) <= 31:
        is_tall = product.length("y") > 8 and max(product.window) <= 15
        return Depthwise(16 if is_tall else 8, is_wide=True)
    if max(product.window) > _LARGEST_REGISTER_WINDOW:
        return None
    if product.family.packs_operands:
        return Depthwise(8, product.family.product_group)
    if shares_shaders(product):  # one wide shader serves any image width, and is the smallest
        return Depthwise(8, is_wide=True)
    is_large_gpu = product.family.stages_tiles and product.family.has_spare_registers
    if is_large_gpu and product.dst.dtype.itemsize == 4:
        # In the wide form, neighbouring invocations read closer together.
        if product.stride[1] == 2:
            return Depthwise(4, is_wide=True)
        if product.window[1] >= 5:
            is_large = typical(product.dst.size) > 4 * product.family.invocations_to_fill
            return Depthwise(8 if is_large else 4, is_wide=True)
    return Depthwise(2 if not product.family.coalesces_loads and product.inner <= 25 else 1)


def _for_mobile(product: Product) -> Direct | Mobile:
    variant: Direct | Mobile
    threads = 1
    if product.rows == 1 and not product.has_window:
        threads = min(power_of_two(product.inner // 64), _most_vector_threads(product))
        axis = BATCH_RANK if product.runs_along_k else -1
        is_deep = product.inner % 4 == 0 and has_vectors(product.b, axis)
        variant = Direct((1, 4), 4 if is_deep else 1, product.family.product_group, threads)
        invocations = count_tiles(product, variant.tile) * threads
    else:
        has_few_reads = product.columns <= MOST_QUANTIZED_READS
        variant = (has_few_reads and _for_quantized_a(product)) or _mobile_tile(product)
        if run := _half_run(product, variant):
            variant = replace(variant, rows=8, half_run=run)
        invocations = count_tiles(product, (variant.rows, 4))
    filling = product.family.invocations_to_fill // typical(invocations)
    terms = typical(product.inner) // threads
    parts = min(filling, terms // _SHORTEST_PART, 64)
    if parts and terms - terms // parts < _TERMS_PER_DISPATCH:
        parts = 1
    return replace(variant, parts=max(parts, _fewest_parts(product, threads)))


def _most_vector_threads(product: Product) -> int:
    """The most invocations that may split the k of one tile, in a vector-matrix product.

    If `b` is contiguous along k, they read consecutive vec4s of one column.
    """
    if product.runs_along_k:
        return 16
    wanted = product.family.invocations_to_fill // typical(count_tiles(product, (1, 4)))
    # Leave a group enough tiles to read a whole cache line, 64 bytes, from each row of `b`.
    most = product.family.product_group * product.b.dtype.itemsize // 16
    return 1 if find_reader(product.b) else min(power_of_two(wanted), most)


def _for_quantized_a(product: Product) -> Mobile | None:
    """The variant that reads a quantized `a` in place, if its rows are aligned to four codes."""
    a = product.a
    rows = find_reader(a) and views.reshape(layout_of(a), (*a.shape[:-3], product.inner))
    if not rows or not has_vectors(with_layout(a, rows)):
        return None
    return Mobile(4, packs_b=product.has_window or not has_vectors(product.b), reads_codes=True)


def _mobile_tile(product: Product) -> Mobile:
    rows = 8 if product.rows > 4 else 4
    if product.has_window:
        is_wide = product.reach((1, 4))[1] > 9  # then a line of input displaces four accumulators
        # With a stride, neighbouring taps share few loads, so sliding gains little. Given enough
        # filters, im2col then wins, because it leaves registers for a tile of eight rows.
        prefers_im2col = (
            is_wide and product.stride[1] > 1 and product.rows > 2 * MOST_UNPACKED_READS
        )
        if _can_slide(product) and (_may_use_half(product) or not prefers_im2col):
            return Mobile(4 if is_wide else rows, packs_b=True, slides=True)
        # Without im2col, the window's address arithmetic leaves registers for only four rows.
        return Mobile(8, packs_b=True) if product.rows >= 8 else Mobile(4)
    few = MOST_QUANTIZED_READS if find_reader(product.b) else MOST_UNPACKED_READS
    return Mobile(rows, packs_b=product.rows > few and in_vectors(product.b, -1, 4) is None)


def _may_use_half(product: Product) -> bool:
    return product.allows_half and product.family.half_arithmetic_pays


def _half_run(product: Product, variant: Mobile) -> int:
    """How many terms to sum in 16 bits at a time, or 0 for 32-bit arithmetic throughout.

    The run is the longest that divides k evenly and, under a sliding window, holds whole channels.
    """
    if not _may_use_half(product) or product.rows <= 4:
        return 0
    if any(t.dtype != FLOAT16 for t in (product.a, product.b, product.dst)) or variant.reads_codes:
        return 0
    if not variant.packs_b and (
        product.has_window or find_reader(product.b) or in_vectors(product.b, -1, 4) is None
    ):
        return 0
    taps = math.prod(product.window) if variant.slides else 1
    runs = (*_HALF_RUNS, _LARGEST_HALF_WINDOW)
    return next((run for run in runs if run % taps == 0 and product.inner % run == 0), 0)


def _can_slide(product: Product) -> bool:
    """Whether a line of input fits the registers, and a padded image is no larger than im2col."""
    (height, width), lines = product.window, product.length("y")
    padded_lines, span = product.reach((lines, 4))
    fits = width <= 7 and height <= 32 and product.stride[1] <= 2 and span <= 16
    return fits and padded_lines <= lines * height * width


def _for_software(product: Product) -> list[Direct]:
    """The variants for a software renderer, cheapest first.

    The cost is the number of loads, which a larger tile lowers, plus compile time, which it raises.
    """
    # A "deep" tile takes four values of k per step. It can then load vec4s along k, and fetch one
    # operand through a buffer texture, which is cheaper than a storage buffer.
    is_deep = product.inner % 4 == 0 and prefers_texels(product.a) and prefers_texels(product.b)
    has_vector_columns = not product.has_window and (
        product.runs_along_k or math.prod(product.dst.shape[-2:]) % 4 == 0
    )
    usual = (16, 8) if is_deep and not has_vector_columns else (8, 16)
    larger = [] if is_deep else [(16, 16), (32, 32)]  # with depth 4, these sizes are no quicker
    tiles = [(1, 8)] if product.rows == 1 else [(4, 4), (4, 16), usual, *larger]
    compiling = _COMPILE_COST * (10 if product.dst.device.check else 1)

    def loads(tile: tuple[int, int]) -> int:
        invocations = round_up(count_tiles(product, tile), product.family.subgroup_size)
        is_compiled = tile == usual and shares_shaders(product)  # another layer compiles it anyway
        size = 0 if is_compiled else math.prod(tile) + _SHADER_COST
        return typical(invocations * product.inner) * sum(tile) + compiling * size

    group, parts = product.family.subgroup_size, _fewest_parts(product)
    return [
        Direct(tile, 4 if is_deep and tile != (4, 4) else 1, group, parts=parts)
        for tile in sorted(tiles, key=loads)
    ]


def has_runs_of_codes(product: Product, run: int) -> bool:
    """Whether `b` is quantized, and each `run` codes along k are whole words with one scale."""
    is_whole = product.runs_along_k and run % 8 == 0 and has_vectors(product.b, BATCH_RANK, run)
    found = is_whole and find_reader(product.b)
    return bool(found and (not found[0].parts or found[0].fields["per_block"][0] % run == 0))


def _for_few_rows(product: Product) -> Direct:
    """A memory-bound product on a desktop GPU: split k just enough to saturate the bandwidth."""
    rows = min(power_of_two(product.rows), FEW_ROWS)
    tiles = typical(count_tiles(product, (rows, 4)))
    group = min(256, largest_group(product.dst.device.limits))
    useful = max(1024 * product.family.processors // (tiles * rows), 1)
    busy = 256 * product.family.processors  # with fewer invocations, k is split across groups too
    if product.runs_along_k:  # a subgroup reads consecutive elements of one column
        depth = 8 if rows > 1 else 16 if has_runs_of_codes(product, 16) else 4
        # Without aligned loads, a greater depth would put a subgroup's loads too far apart to
        # coalesce.
        depth = depth if has_vectors(product.b, BATCH_RANK, 2) else 2
        threads = min(power_of_two(max(useful, 32)), 128)
    else:  # a subgroup reads neighbouring columns
        is_wide = tiles > 10 * product.family.processors
        if product.b.dtype == FLOAT16 and not has_quads(product.b):
            # Each load fetches only two bytes, so saturating the bandwidth takes many more of them.
            is_wide = typical(product.b.size) > 2 * CACHED_ELEMENTS
            busy *= 6 if is_wide else 1
        is_narrow = tiles < 2 * product.family.processors
        depth = 8 if is_wide and rows <= 2 else 4
        threads = group // (8 if is_wide else 2 if is_narrow else 4)
        threads = min(threads, power_of_two(useful * rows))
    # With few tiles, nothing hides the latency of an iteration. So k is split further, down to one
    # iteration for each thread.
    is_latency_bound = tiles * threads <= busy
    threads = min(threads, power_of_two(product.inner // (depth if is_latency_bound else 16)))
    threads = max(threads, rows) if threads > 1 else 1
    parts = min(busy // (tiles * threads), product.inner // (32 * threads), 64)
    return Direct((rows, 4), depth, group, threads, max(parts, _fewest_parts(product, threads)))


def _for_gpu(product: Product) -> list[Tiled]:
    return ranked(product, int(_fewest_parts(product)))

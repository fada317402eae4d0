"""Which shader computes a product, with which tiles, and in how many parts."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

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
from .product import BATCH_RANK, Product
from .tiles import CACHED_ELEMENTS, Tiled, count_tiles, largest_group, ranked

# The most terms that one invocation adds up in a row. This keeps rounding errors small, and loops
# within llvmpipe's budget.
LONGEST_SUM = 4096
MOST_PARTS = 256
FEW_ROWS = 8
FEW_USES = 31  # of each element of an operand; with more, a packed copy repays its cost
# Of each code of a quantized weight. Each invocation decodes what it reads, so with more uses it is
# less work to expand the weight once in each run.
FEW_DECODED_USES = 64

# How many terms may be summed in 16 bits. Fewer would not repay adding them to the 32-bit sum. The
# error grows with the root of their number, and the shader's code in proportion.
_HALF_RUNS = range(36, 11, -1)
_LARGEST_HALF_WINDOW = 7 * 7  # which has to be one run

# On phones and boards: the fewest terms in a part of k, and those that take as long as a dispatch.
_SHORTEST_PART, _TERMS_PER_DISPATCH = 48, 96
_WIDEST_HELD = 7  # side of a depthwise window whose whole patch an invocation loads at once
_COMPILE_COST = 2000  # llvmpipe's time to compile one accumulator, in loads, over a hundred calls
_SHADER_COST = 100  # and the rest of the shader, in accumulators


@dataclass(frozen=True)
class Direct:
    """matmul_direct.cs. k is split among the `threads` invocations of a tile, and into `parts`."""

    tile: tuple[int, int]
    depth: int
    group: int
    threads: int = 1
    parts: int = 1


@dataclass(frozen=True)
class Depthwise:
    """conv2d_depthwise.cs, or its mobile or wide form."""

    lines: int
    group: int = 128
    parts: int = 1
    is_wide: bool = False


@dataclass(frozen=True)
class Winograd:
    """winograd.cs, around a batch of matrix products."""

    parts: int = 1


@dataclass(frozen=True)
class Mobile:
    """matmul_mobile.cs. `strip` is the most quads of columns that neighbouring invocations take.

    Its `a` is read in panels, unless it `reads_codes` of a quantized one as they are. With
    `slides`, `b` is copied as a padded image, for the window to slide over. Otherwise `packs_b`
    copies it as a matrix, which for a window is im2col. `half_run` terms at a time are summed in 16
    bits, if it is not 0; the padded image then has a copy for each column of the window.
    """

    rows: int
    packs_b: bool = False
    slides: bool = False
    strip: int = 16
    parts: int = 1
    reads_codes: bool = False
    half_run: int = 0


Variant = Tiled | Direct | Depthwise | Mobile | Winograd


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
    """What a device that tunes times against the usual choice. No sum is longer than allowed."""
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
    if product.family.has_spare_registers and _WIDEST_HELD < max(product.window) <= 31:
        is_tall = product.length("y") > 8 and max(product.window) <= 15
        return Depthwise(16 if is_tall else 8, is_wide=True)
    if max(product.window) > 7:
        return None
    if product.family.packs_operands:
        return Depthwise(8, product.family.product_group)
    if shares_shaders(product):  # one shader serves lines of any length, and is the smallest
        return Depthwise(8, is_wide=True)
    is_roomy = product.family.stages_tiles and product.family.has_spare_registers
    if is_roomy and product.dst.dtype.itemsize == 4:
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
        has_few_uses = product.columns <= FEW_DECODED_USES
        variant = (has_few_uses and _code_reader(product)) or _mobile_tile(product)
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
    """For a tile of a vector times a matrix. Along k, they read consecutive vectors of a column."""
    if product.runs_along_k:
        return 16
    wanted = product.family.invocations_to_fill // typical(count_tiles(product, (1, 4)))
    # The tiles of a group still read 64 bytes of each row, which is a cache line.
    most = product.family.product_group * product.b.dtype.itemsize // 16
    return 1 if find_reader(product.b) else min(power_of_two(wanted), most)


def _code_reader(product: Product) -> Mobile | None:
    """The variant for a quantized `a` whose rows are whole vectors of codes."""
    a = product.a
    rows = find_reader(a) and views.reshape(layout_of(a), (*a.shape[:-3], product.inner))
    if not rows or not has_vectors(with_layout(a, rows)):
        return None
    return Mobile(4, packs_b=product.has_window or not has_vectors(product.b), reads_codes=True)


def _mobile_tile(product: Product) -> Mobile:
    rows = 8 if product.rows > 4 else 4
    if product.has_window:
        is_wide = product.reach((1, 4))[1] > 9  # its pixels take the registers of four rows
        # With a stride, taps share few loads, and many filters repay im2col with its eight rows.
        is_repaid = is_wide and product.stride[1] > 1 and product.rows > 2 * FEW_USES
        if _can_slide(product) and (_may_halve(product) or not is_repaid):
            return Mobile(4 if is_wide else rows, packs_b=True, slides=True)
        # The addresses of a window take the registers of four rows.
        return Mobile(8, packs_b=True) if product.rows >= 8 else Mobile(4)
    few = FEW_DECODED_USES if find_reader(product.b) else FEW_USES
    return Mobile(rows, packs_b=product.rows > few and in_vectors(product.b, -1, 4) is None)


def _may_halve(product: Product) -> bool:
    return product.allows_half and product.family.half_arithmetic_pays


def _half_run(product: Product, variant: Mobile) -> int:
    """The longest run of 16-bit terms that divides k into whole channels, or else 0."""
    if not _may_halve(product) or product.rows <= 4:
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
    """Whether a line of the window fits the registers, and a padded image is less than im2col."""
    (height, width), lines = product.window, product.length("y")
    padded_lines, span = product.reach((lines, 4))
    fits = width <= 7 and height <= 32 and product.stride[1] <= 2 and span <= 16
    return fits and padded_lines <= lines * height * width


def _for_software(product: Product) -> list[Direct]:
    """Tiles in the order of their cost in loads and compile time, which grows with the tile."""
    # Four values of k at a time make vectors, and one operand can fetch those as cheap texels.
    is_deep = product.inner % 4 == 0 and prefers_texels(product.a) and prefers_texels(product.b)
    has_vector_columns = not product.has_window and (
        product.runs_along_k or math.prod(product.dst.shape[-2:]) % 4 == 0
    )
    usual = (16, 8) if is_deep and not has_vector_columns else (8, 16)
    larger = [] if is_deep else [(16, 16), (32, 32)]  # deep ones of these sizes run no quicker
    tiles = [(1, 8)] if product.rows == 1 else [(4, 4), (4, 16), usual, *larger]
    compiling = _COMPILE_COST * (10 if product.dst.device.check else 1)

    def loads(tile: tuple[int, int]) -> int:
        invocations = round_up(count_tiles(product, tile), product.family.subgroup_size)
        is_compiled = tile == usual and shares_shaders(product)  # for another layer
        size = 0 if is_compiled else math.prod(tile) + _SHADER_COST
        return typical(invocations * product.inner) * sum(tile) + compiling * size

    group, parts = product.family.subgroup_size, _fewest_parts(product)
    return [
        Direct(tile, 4 if is_deep and tile != (4, 4) else 1, group, parts=parts)
        for tile in sorted(tiles, key=loads)
    ]


def has_runs_of_codes(product: Product, run: int) -> bool:
    """Whether `b` is quantized, and each `run` codes along k fill their words and share a block."""
    is_whole = product.runs_along_k and run % 8 == 0 and has_vectors(product.b, BATCH_RANK, run)
    found = is_whole and find_reader(product.b)
    return bool(found and (not found[0].parts or found[0].fields["per_block"][0] % run == 0))


def _for_few_rows(product: Product) -> Direct:
    """Enough invocations to keep memory busy, with no more threads per tile than that needs."""
    rows = min(power_of_two(product.rows), FEW_ROWS)
    tiles = typical(count_tiles(product, (rows, 4)))
    group = min(256, largest_group(product.dst.device.limits))
    useful = max(1024 * product.family.processors // (tiles * rows), 1)
    busy = 256 * product.family.processors  # invocations, below which k is split into parts
    if product.runs_along_k:  # a subgroup reads consecutive elements of one column
        depth = 8 if rows > 1 else 16 if has_runs_of_codes(product, 16) else 4
        depth = depth if has_vectors(product.b, BATCH_RANK, 2) else 2  # else lanes read far apart
        threads = min(power_of_two(max(useful, 32)), 128)
    else:  # a subgroup reads neighbouring columns
        is_wide = tiles > 10 * product.family.processors
        if product.b.dtype == FLOAT16 and not has_quads(product.b):
            # A load brings two bytes, so that it takes many more of them to keep memory busy.
            is_wide = typical(product.b.size) > 2 * CACHED_ELEMENTS
            busy *= 6 if is_wide else 1
        is_narrow = tiles < 2 * product.family.processors
        depth = 8 if is_wide and rows <= 2 else 4
        threads = group // (8 if is_wide else 2 if is_narrow else 4)
        threads = min(threads, power_of_two(useful * rows))
    # With few tiles, the latency of each iteration adds up, so each iteration gets its own thread.
    is_latency_bound = tiles * threads <= busy
    threads = min(threads, power_of_two(product.inner // (depth if is_latency_bound else 16)))
    threads = max(threads, rows) if threads > 1 else 1
    parts = min(busy // (tiles * threads), product.inner // (32 * threads), 64)
    return Direct((rows, 4), depth, group, threads, max(parts, _fewest_parts(product, threads)))


def _for_gpu(product: Product) -> list[Tiled]:
    return ranked(product, int(_fewest_parts(product)))

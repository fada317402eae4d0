"""All that an operator may know of a GPU beyond its limits: one description for each family."""

from __future__ import annotations

import re
import weakref
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..gl.device import Device, driver_of

NO_WATCHDOG = 2**62


class TileSpeed(NamedTuple):
    """How one processor runs a tile of a matrix product, fitted to timings."""

    rate: float  # terms per microsecond, when it has enough groups
    overhead: int  # of starting and finishing a tile, in values of k
    latency: float  # microseconds for one value of k, when it has too few
    resident: int  # groups that it holds at once


class Tile(NamedTuple):
    """(rows, columns) of sums for a group and for an invocation, and the values of k in a step."""

    group: tuple[int, int]
    invocation: tuple[int, int]
    depth: int
    speed: TileSpeed
    slices: int = 1  # of the group, which share out each step


@dataclass(frozen=True)
class Family:
    """GL reports none of this. A wrong guess costs speed, and never changes a result's accuracy."""

    name: str
    subgroup_size: int  # invocations that run in step
    processors: int
    invocations_to_fill: int  # with fewer in a dispatch, the device waits for memory
    registers: int  # 32-bit values that an invocation holds without spilling
    shared_memory_pays: bool  # whether it beats the cache, barriers included
    coalesces_loads: bool  # whether a subgroup reads neighbouring addresses in one access
    prefers_texels: bool  # whether texelFetch beats a load from a storage buffer
    # Whether a shader may unroll its loops and keep many loads in flight without spilling.
    has_spare_registers: bool = False
    # Whether large groups gain from passing tiles of their operands through shared memory.
    stages_tiles: bool = False
    tiles: tuple[Tile, ...] = ()  # the candidates for products that are staged so
    # Whether the last group of a reduction to finish should add up all groups' partial results.
    # Elsewhere a second dispatch does.
    has_last_block_reduction: bool = False
    # Whether products first copy their operands into the order in which they read them. With few
    # registers, this leaves them for sums instead of addresses.
    packs_operands: bool = False
    # Whether a 16-bit multiply-add takes half the time. Only models that ask for it get them.
    half_arithmetic_pays: bool = False
    # Whether compiling a model's shaders takes as long as a hundred runs, on the one thread.
    compiles_slowly: bool = False
    # The most multiply-adds in one dispatch, or their like in other work, so that the kernel's
    # watchdog does not end it. Panfrost allows a job half a second.
    work_per_dispatch: int = NO_WATCHDOG
    # How many times the driver allocates a group's shared memory for every group of a dispatch.
    # With 0, it allocates only for the groups that run at once.
    shared_copies_per_group: int = 0
    largest_group: int = 1024  # invocations in a group of a shader that streams through memory
    product_group: int = 1024  # and of a product that keeps its sums in registers
    # The floats of a matrix that one invocation can factorize without spilling.
    matrix_words: int = 16


NVIDIA = Family(
    "nvidia",
    subgroup_size=32,
    processors=132,  # an H100's; a smaller GPU only gets more groups than it needs
    invocations_to_fill=250_000,
    registers=256,
    shared_memory_pays=True,
    coalesces_loads=True,
    prefers_texels=False,
    has_spare_registers=True,
    matrix_words=32,
    stages_tiles=True,
    has_last_block_reduction=True,
    tiles=(
        Tile((128, 128), (16, 8), 8, TileSpeed(181e3, 24, 0.0817, 2)),
        Tile((64, 128), (8, 8), 8, TileSpeed(172e3, 18, 0.0517, 3)),
        Tile((64, 64), (8, 4), 16, TileSpeed(156e3, 17, 0.0323, 5)),
        Tile((64, 32), (4, 4), 16, TileSpeed(141e3, 17, 0.0187, 7)),
        Tile((32, 64), (4, 4), 16, TileSpeed(146e3, 18, 0.0205, 7)),
        Tile((16, 64), (4, 4), 16, TileSpeed(132e3, 30, 0.0217, 9)),
        Tile((32, 32), (4, 4), 32, TileSpeed(133e3, 35, 0.0096, 5), slices=2),
        Tile((32, 16), (4, 4), 64, TileSpeed(106e3, 88, 0.0043, 3), slices=8),
        Tile((16, 16), (4, 4), 128, TileSpeed(111e3, 210, 0.0028, 2), slices=16),
    ),
)

# NVIDIA's boards have the same processors, but only one to sixteen of them.
TEGRA = replace(
    NVIDIA, name="tegra", processors=8, invocations_to_fill=16_000, work_per_dispatch=2**31
)

# AMD and Intel, untimed. They get NVIDIA's shaders with at most 32 sums in an invocation, since
# Intel's compiler has 64 registers for each of 16 lanes.
DESKTOP = replace(
    NVIDIA,
    name="desktop",
    processors=32,
    invocations_to_fill=64_000,
    registers=64,
    has_spare_registers=False,
    matrix_words=16,
    work_per_dispatch=2**34,  # a laptop's GPU may also be drawing the screen
)

# Hardware that we do not know gets the least that any phone or board offers.
MOBILE = Family(
    "mobile",
    subgroup_size=16,
    processors=4,
    invocations_to_fill=4096,
    registers=64,
    shared_memory_pays=False,
    coalesces_loads=True,
    prefers_texels=False,
    packs_operands=True,
    work_per_dispatch=250_000_000,
    shared_copies_per_group=32,  # Panfrost: one for each ID that a core may have
    largest_group=64,
    product_group=64,
)

# On these two, shared memory is ordinary memory behind the ordinary cache.
RASPBERRY_PI = replace(
    MOBILE,
    name="raspberry-pi",
    processors=8,
    invocations_to_fill=1024,
    shared_copies_per_group=1,
    matrix_words=9,
)
MALI = replace(MOBILE, name="mali", half_arithmetic_pays=True)

ADRENO = replace(
    MOBILE,
    name="adreno",
    subgroup_size=64,
    processors=2,
    invocations_to_fill=8192,
    shared_memory_pays=True,
    shared_copies_per_group=0,
    # Groups above 64 get waves of 128, and a core holds 16 waves of either width if the registers
    # suffice. They do not for products, of which more invocations fit in narrow waves.
    largest_group=128,
)

# Mesa 22's llvmpipe loads from storage buffers lane by lane, and its barriers are slow.
SOFTWARE = Family(
    "software",
    subgroup_size=8,
    processors=4,
    invocations_to_fill=1024,
    registers=1024,  # what it spills stays in the processor's cache
    shared_memory_pays=False,
    coalesces_loads=False,
    prefers_texels=True,
    compiles_slowly=True,
    has_spare_registers=True,
    matrix_words=32,
)

# The first pattern that is found in a renderer's name, or a chip's, decides. Zink, ANGLE, D3D12 and
# virgl quote the name of the GPU beneath them.
_NAMES = (
    (r"\bv3d\b|raspberry", RASPBERRY_PI),
    (r"\bmali\b|immortalis", MALI),
    (r"adreno|\bfda?\d+", ADRENO),  # Freedreno says "FD630"
    (r"\bamd\b|radeon|\bintel\b", DESKTOP),  # first, since AMD's names the Linux kernel too
    (r"\btegra\b", TEGRA),
    (r"nvidia|geforce|quadro|tesla|/pcie/|\bnv[0-9a-f]{2,3}\b", NVIDIA),  # Nouveau says "NV134"
)

_chosen: weakref.WeakKeyDictionary[Device, Family] = weakref.WeakKeyDictionary()


def family_of(device: Device) -> Family:
    return _chosen.get(device) or _recognize(device)


def choose_family(device: Device, family: Family) -> None:
    """Run another family's shaders on this device, as tests and benchmarks do."""
    _chosen[device] = family
    driver_of(device).plans.clear()


def family_named(renderer: str) -> Family:
    """The family of a GPU, from its GL_RENDERER or its name in `chips()`."""
    return next((family for name, family in _NAMES if re.search(name, renderer, re.I)), MOBILE)


def _recognize(device: Device) -> Family:
    if chip := driver_of(device).chip:
        return family_named(chip.name)
    if device.is_software:
        return SOFTWARE
    family = family_named(device.renderer)
    is_small = device.limits.shared_bytes < 48 << 10  # less than any desktop NVIDIA GPU has
    return replace(family, registers=min(family.registers, 128)) if is_small else family

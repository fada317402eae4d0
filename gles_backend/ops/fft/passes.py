"""How a length splits into the passes of shaders/ops/fft/fft.cs, and a pass into stages."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ...gl.device import Device
from ...runtime.family import family_of
from ...tensor.layout import Shape

_PRIMES = (13, 11, 7, 5, 3, 2)  # that have a butterfly
_MOST_STAGES = 5
_LARGEST_GROUP = 256
_USUAL_GROUP = 128
_LEAST_COLUMNS = 4  # so many neighbouring points fill a 32-byte sector
_USUAL_COLUMNS = 16


@dataclass(frozen=True)
class Pass:
    """Transforms of one length, each in `threads` invocations, with a stage for each radix."""

    radices: Shape
    threads: int
    most_lines: int  # that fit a group

    @property
    def length(self) -> int:
        return math.prod(self.radices)

    @property
    def points(self) -> int:
        """The most that an invocation holds at once."""
        return max(-(-self.length // (radix * self.threads)) * radix for radix in self.radices)

    @property
    def line_bytes(self) -> int:
        return _line_bytes(self.length) if len(self.radices) > 1 else 0

    def group_lines(self, by_columns: bool) -> int:
        wanted = max(_USUAL_GROUP // self.threads, _USUAL_COLUMNS if by_columns else 1)
        return min(wanted, self.most_lines)


def passes_for(length: int, device: Device, by_columns: bool) -> list[Pass] | None:
    """The fewest passes, or None if a prime factor has no butterfly.

    `by_columns` says that neighbours in memory belong to different transforms.
    """
    family = family_of(device)
    largest = 16 if family.has_spare_registers else 8
    primes = _prime_factors(length, largest)
    if primes is None:
        return None
    if not family.shared_memory_pays:
        return [_pass(radix, largest, device) for radix in _radices(length, largest)]
    for count in range(1, len(primes) + 1):
        lengths = [1] * count
        for prime in primes:
            lengths[lengths.index(min(lengths))] *= prime
        found = [_pass(each, largest, device) for each in lengths]
        least = _LEAST_COLUMNS if by_columns or count > 1 else 1
        if all(p.most_lines >= least and len(p.radices) <= _MOST_STAGES for p in found):
            return found
    return [_pass(1, largest, device)]


def _prime_factors(length: int, largest: int) -> list[int] | None:
    found = []
    for prime in _PRIMES:
        while prime <= largest and length % prime == 0:
            found.append(prime)
            length //= prime
    return found if length == 1 else None


def _radices(length: int, largest: int) -> Shape:
    """The powers of two come first, where they give strides that suit the banks."""
    found = []
    for radix in (16, 8, 4, *_PRIMES[::-1]):
        while radix <= largest and length % radix == 0:
            found.append(radix)
            length //= radix
    return tuple(found) or (1,)


def _line_bytes(length: int) -> int:
    return 8 * (length + length // 16 | 1)


def _pass(length: int, most_points: int, device: Device) -> Pass:
    radices, limits = _radices(length, most_points), device.limits
    threads = max(-(-length // (most_points // radix * radix)) for radix in radices)
    group = min(_LARGEST_GROUP, limits.group_invocations, family_of(device).largest_group)
    lines = group // threads
    if len(radices) > 1:
        lines = min(lines, limits.shared_bytes // _line_bytes(length))
    return Pass(radices, threads, lines)

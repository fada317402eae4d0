"""Planning an FFT: its length splits into passes of fft.cs, and each pass into stages.

A pass is one dispatch, and a stage is one layer of butterflies of one radix. This module also
generates the unrolled body of that shader.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ...gl.device import Device
from ...runtime.family import family_of
from ...tensor.layout import Shape

_PRIMES = (13, 11, 7, 5, 3, 2)  # the primes that have a butterfly
_MAX_GROUP = 256
_MIN_COLUMNS = 4  # this many adjacent points fill a 32-byte sector
_MAX_UNSPLIT_BYTES = 12 << 10  # NVIDIA gives all the groups on a processor 48 KB of shared memory
_PREFERRED_COLUMNS = 16


@dataclass(frozen=True)
class Pass:
    """One dispatch. Each of its sub-transforms, or lines, gets `threads` invocations."""

    radices: Shape
    threads: int
    max_lines: int  # the most lines that fit a work group
    wave: int  # the invocations that a group needs to leave no lane idle

    @property
    def length(self) -> int:
        return math.prod(self.radices)

    @property
    def points(self) -> int:
        """The most points that an invocation holds in registers at once."""
        return max(2 * self._terms, *(self._rounds(radix) * radix for radix in self.radices))

    @property
    def pitch(self) -> int:
        """The points from one line to the next in shared memory, or 0 if none is needed."""
        return _pitch(self.length) if len(self.radices) > 1 else 0

    def group_lines(self, by_columns: bool) -> int:
        """The lines in a work group. Few are best: small groups overlap loads with arithmetic."""
        wanted = max(self.wave // self.threads, _PREFERRED_COLUMNS if by_columns else 1)
        return min(wanted, self.max_lines)

    def splits_exchange(self, group_lines: int) -> bool:
        """Whether to exchange real and imaginary parts separately, which halves shared memory."""
        return 8 * group_lines * self.pitch > _MAX_UNSPLIT_BYTES

    def schedule(self, unpacks_real: bool, splits_exchange: bool) -> str:
        """The shader's SCHEDULE: the GLSL statements of all stages.

        With `unpacks_real`, the input is a packed real signal. The results then go through shared
        memory once more, for the post-processing.
        """
        swizzles = (".x", ".y") if splits_exchange else ("",)
        calls = [self._each_round(0, _first_butterfly)]
        for stage in range(1, len(self.radices)):
            reads = functools.partial(self._each_round, stage, _inputs)
            calls += self._exchange(stage - 1, swizzles, reads)
            calls.append(self._each_round(stage, _later_butterfly))
        last = len(self.radices) - 1
        if unpacks_real:
            terms = "points[{0}]{2} = own_term({3}); points[{1}]{2} = mirrored_term();"
            calls += self._exchange(last, swizzles, functools.partial(self._each_term, terms))
            ending = self._each_term("unpack_real(points[{0}], points[{1}]);")
        else:
            ending = self._each_round(last, _results, "to_dst")
        return " ".join([*calls, f"if (has_line) {{ {ending} }}"])

    def _exchange(
        self, stage: int, swizzles: Iterable[str], reads: Callable[[str], str]
    ) -> Iterable[str]:
        """Pass a stage's results through shared memory, once for each swizzle.

        `reads` gives the statements that read them back. The first exchange is also where
        invocations switch from the order that suits `src` to the order that suits `dst`.
        """
        for index, swizzle in enumerate(swizzles):
            if stage or index:
                yield "SYNCHRONIZE;"  # everyone must finish reading before the next writes
            if not stage:
                yield "choose_line(SRC_COLUMNS == 1);"
            yield self._each_round(stage, _results, "to_shared", swizzle)
            yield f"SYNCHRONIZE; choose_line(DST_COLUMNS == 1); {reads(swizzle)}"

    def _rounds(self, radix: int) -> int:
        """How many butterflies of this radix an invocation computes, at most."""
        return -(-self.length // (radix * self.threads))

    @property
    def _terms(self) -> int:
        """The most pairs of terms that an invocation unpacks after a packed real FFT."""
        return self.length // 2 // self.threads + 1

    def _each_round(self, stage: int, body: Callable[..., Iterable[str]], *more: str) -> str:
        radix = self.radices[stage]
        return f"begin_stage({radix}, {math.prod(self.radices[:stage])}); " + " ".join(
            f"if (begin_round({at})) {{ {' '.join(body(at * radix, radix, *more))} }}"
            for at in range(self._rounds(radix))
        )

    def _each_term(self, call: str, swizzle: str = "") -> str:
        return " ".join(
            f"if (begin_term({at})) {{ {call.format(2 * at, 2 * at + 1, swizzle, at)} }}"
            for at in range(self._terms)
        )


def _first_butterfly(first: int, radix: int) -> Iterable[str]:
    yield from (f"points[{first + k}] = from_src({k});" for k in range(radix))
    yield _butterfly(first, radix)


def _inputs(first: int, radix: int, swizzle: str) -> Iterable[str]:
    yield from (f"points[{first + k}]{swizzle} = from_shared({k});" for k in range(radix))


def _later_butterfly(first: int, radix: int) -> Iterable[str]:
    """A butterfly after the first stage, with its twiddle factors.

    Most factors are computed as the product of two others, which is cheaper than the polynomials.
    """
    for k in range(1, radix):
        factor = f"times(w[{k - k % 4}], w[{k % 4}])" if k > 4 and k % 4 else f"twiddle({k})"
        yield f"w[{k}] = {factor}; points[{first + k}] = times(points[{first + k}], w[{k}]);"
    yield _butterfly(first, radix)


def _butterfly(first: int, radix: int) -> str:
    return f"butterfly_of_prime({first}, {radix});" if radix % 2 else f"butterfly{radix}({first});"


def _results(first: int, radix: int, function: str, swizzle: str = "") -> Iterable[str]:
    """Call `function` on each output in order. Radix 8 and 16 leave theirs transposed."""
    for k in range(radix):
        place = k % 4 * (radix // 4) + k // 4 if radix in (8, 16) else k
        yield f"{function}({k}, points[{first + place}]{swizzle});"


def passes_for(length: int, device: Device, by_columns: bool) -> list[Pass] | None:
    """The passes of a transform, or None if a prime factor of `length` has no butterfly.

    Where shared memory pays, they are as few as fit a work group. Elsewhere each stage is a pass.
    `by_columns` says that adjacent elements in memory belong to different transforms.
    """
    family = family_of(device)
    largest = 16 if family.has_spare_registers else 8
    primes = _prime_factors(length, largest)
    if primes is None:
        return None
    if not family.shared_memory_pays:
        return [_pass(radix, largest, device) for radix in _radices(length, largest)]
    points = largest if family.stages_tiles else 4  # with 8, an Adreno loses occupancy
    for count in range(1, len(primes) + 1):
        lengths = [1] * count
        for prime in primes:
            lengths[lengths.index(min(lengths))] *= prime
        found = [_pass(each, points, device) for each in lengths]
        min_lines = _MIN_COLUMNS if by_columns or count > 1 else 1
        if all(each.max_lines >= min_lines for each in found):
            return found
    return [_pass(1, largest, device)]  # a length of 1 has no primes


def _prime_factors(length: int, largest: int) -> list[int] | None:
    found = []
    for prime in _PRIMES:
        while prime <= largest and length % prime == 0:
            found.append(prime)
            length //= prime
    return found if length == 1 else None


def _radices(length: int, largest: int) -> Shape:
    """The radix of each stage. Powers of two come first, which avoids bank conflicts."""
    found = []
    for radix in (16, 8, 4, *_PRIMES[::-1]):
        while (radix <= largest or radix % 2) and length % radix == 0:
            found.append(radix)
            length //= radix
    return tuple(found) or (1,)


def _pitch(length: int) -> int:
    """A line's padded length. It is odd, so that neighbouring lines start in different banks."""
    return length + length // 16 | 1


def _pass(length: int, max_points: int, device: Device) -> Pass:
    radices, limits, family = _radices(length, max_points), device.limits, family_of(device)
    threads = max(-(-length // (max(max_points // radix, 1) * radix)) for radix in radices)
    group = min(_MAX_GROUP, limits.group_invocations, family.largest_group)
    lines = group // threads
    if len(radices) > 1:
        lines = min(lines, limits.shared_bytes // (8 * _pitch(length)))
    return Pass(radices, threads, lines, wave=32 if family.has_spare_registers else 64)

"""When a kernel with row reductions computes each of its terms: see shaders/ops/fused/rows.h."""

from __future__ import annotations

from .kernels import FusedKernel


class Passes:
    """A pass goes over a row. The reductions of one pass depend only on those of earlier ones.

    The `last` pass stores, and is the only one of a kernel without rows. Unless rows are streamed,
    a term is computed once, and later passes take it from registers.
    """

    def __init__(self, kernel: FusedKernel, is_streamed: bool = False) -> None:
        terms = kernel.terms
        self.ready: list[int] = []  # for each term, the first pass that may use it
        self.per_row: dict[int, int] = {}  # the terms with one value for a row, and their numbers
        for at, term in enumerate(terms):
            is_reduction = term.kind == "reduction"
            self.ready.append(
                max((self.ready[a] for a in term.arguments), default=0) + is_reduction
            )
            is_uniform = all(a in self.per_row or terms[a].scalar for a in term.arguments)
            if is_reduction or (is_uniform and self.ready[at]):
                self.per_row[at] = len(self.per_row)
        self.last = max(self.ready)
        self.computing = [0] * len(terms)  # for each term, a bit for each pass that computes it
        self.held: dict[int, range] = {}  # the passes after which a term stays in registers
        using = [int(at in kernel.stores.values()) << self.last for at in range(len(terms))]
        for at, term in reversed(list(enumerate(terms))):
            own = using[at]
            if term.kind == "reduction":
                own = 1 << self.ready[at] - 1
            elif own.bit_count() > 1 and not (is_streamed or term.scalar or at in self.per_row):
                own &= -own
                self.held[at] = range(own.bit_length() - 1, using[at].bit_length() - 1)
            self.computing[at] = own
            for argument in term.arguments:
                using[argument] |= own

    @property
    def most_held(self) -> int:
        """The values of one element that wait in registers at once."""
        return max(sum(done in own for own in self.held.values()) for done in range(self.last + 1))

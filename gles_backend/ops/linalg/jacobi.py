"""Hermitian eigenproblems and singular values, by Jacobi's method."""

from __future__ import annotations

from ...tensor.dtypes import FLOAT32
from ...tensor.tensor import Tensor
from .operands import result
from .workspace import Factorization, factorize


def jacobi(x: Tensor, is_hermitian: bool, with_vectors: bool) -> tuple[Tensor, Tensor]:
    """The eigenvalues or singular values of a stack, and the vectors that jacobi.cs stores in
    `dst`.

    The matrices must have at least as many rows as columns.
    """
    rows, n = x.shape[1:]
    values = result(x, n, dtype=FLOAT32)
    vectors = result(x, (n if is_hermitian else rows + n) * with_vectors, n)
    sweeps = 8 + 10 * n.bit_length()  # twice what the slowest case needs: graded rows
    job = Factorization(
        "jacobi.cs",
        4 + sweeps * n,
        v_columns=n * with_vectors,
        b_shape=(4, (n + 1) // 2) if is_hermitian else (0, 0),
        defines={"HERMITIAN": is_hermitian, "SWEEPS": sweeps},
    )
    factorize(job, x, dst=vectors if with_vectors else None, second=values[:, None])
    return values, vectors

"""QR by Householder reflections. A tall matrix goes through a tree of them (TSQR)."""

from __future__ import annotations

from ...runtime.recording import allocate
from ...tensor.tensor import Tensor
from ..matmul.matmul import matmul
from .operands import identities, result
from .workspace import MAX_COLUMNS, Factorization, factorize


def householder(
    x: Tensor, q_columns: int, with_r: bool = True, is_positive: bool = False
) -> tuple[Tensor, Tensor]:
    """Q and R of matrices that each fit one workspace. One that is not asked for is empty."""
    rows, columns = x.shape[1:]
    rank = min(rows, columns)
    q = result(x, rows, q_columns) if rank else identities(x, rows, q_columns)
    r = result(x, rank * with_r, columns)
    job = Factorization("qr.cs", 2 * rank + 5, q_columns, defines={"POSITIVE": is_positive})
    factorize(job, x, dst=q if q_columns else None, second=r if with_r else None)
    return q, r


def tall_qr(x: Tensor, with_q: bool) -> tuple[Tensor, Tensor]:
    """The reduced Q and R of a stack of matrices that have any number of rows.

    Blocks of rows are factorized side by side, and then their R's are, as one matrix.
    """
    count, rows, n = x.shape
    block = max(MAX_COLUMNS, 4 * n)
    if rows <= block or not x.size:
        return householder(x, min(rows, n) * with_q)
    blocks = -(-rows // block)
    if rows % block:  # Rows of zeros at the end are rows of zeros in Q.
        padded = allocate((count, blocks * block, n), x.dtype)
        padded[:, :rows], padded[:, rows:] = x, 0
        x = padded
    q, r = householder(x.reshape(count * blocks, block, n), n * with_q)
    mixing, r = tall_qr(r.reshape(count, blocks * n, n), with_q)
    if with_q:
        q = matmul(q, mixing.reshape(count * blocks, n, n))
    return q.reshape(count, blocks * block, n * with_q)[:, :rows], r

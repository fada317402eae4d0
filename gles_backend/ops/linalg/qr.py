"""Householder QR, and tall-skinny QR (TSQR) for matrices too tall for one workspace."""

from __future__ import annotations

from ...runtime.recording import allocate
from ...tensor.tensor import Tensor
from ..matmul.matmul import matmul
from .operands import identities, result
from .workspace import MAX_COLUMNS, Factorization, factorize


def householder(
    x: Tensor, q_columns: int, with_r: bool = True, is_positive: bool = False
) -> tuple[Tensor, Tensor]:
    """The first `q_columns` columns of Q, and R, for matrices that each fit one workspace.

    A factor that is not asked for is empty. With `is_positive`, the signs of Q's columns are those
    for which the diagonal of R would not be negative; R itself keeps LAPACK's signs.
    """
    rows, columns = x.shape[1:]
    rank = min(rows, columns)
    q = result(x, rows, q_columns) if rank else identities(x, rows, q_columns)
    r = result(x, rank * with_r, columns)
    job = Factorization("qr.cs", 2 * rank + 5, q_columns, defines={"POSITIVE": is_positive})
    factorize(job, x, dst=q if q_columns else None, second=r if with_r else None)
    return q, r


def tall_qr(x: Tensor, with_q: bool) -> tuple[Tensor, Tensor]:
    """The reduced Q and R of a stack of matrices with any number of rows, by TSQR.

    Blocks of rows are factorized in parallel. Their R factors are then stacked into one matrix,
    which is factorized in the same way.
    """
    count, rows, n = x.shape
    block = max(MAX_COLUMNS, 4 * n)
    if rows <= block or not x.size:
        return householder(x, min(rows, n) * with_q)
    blocks = -(-rows // block)
    if rows % block:  # Padding with zero rows only adds zero rows to Q.
        padded = allocate((count, blocks * block, n), x.dtype)
        padded[:, :rows], padded[:, rows:] = x, 0
        x = padded
    q, r = householder(x.reshape(count * blocks, block, n), n * with_q)
    mixing, r = tall_qr(r.reshape(count, blocks * n, n), with_q)
    if with_q:
        q = matmul(q, mixing.reshape(count * blocks, n, n))
    return q.reshape(count, blocks * block, n * with_q)[:, :rows], r

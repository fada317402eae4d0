"""Linear algebra: the Array API's extension, with NumPy's `norm`, `lstsq` and `LinAlgError`."""

from .ops.layout.shapes import matrix_transpose
from .ops.linalg.cholesky import cholesky
from .ops.linalg.decompositions import eigh, eigvalsh, qr, svd, svdvals
from .ops.linalg.errors import LinAlgError
from .ops.linalg.least_squares import lstsq, matrix_rank, pinv
from .ops.linalg.lu import det, inv, slogdet, solve
from .ops.linalg.norms import matrix_norm, norm, vector_norm
from .ops.linalg.products import cross, diagonal, matrix_power, outer, trace
from .ops.linalg.schur import eig, eigvals
from .ops.matmul.contractions import tensordot, vecdot
from .ops.matmul.matmul import matmul

__all__ = [
    "LinAlgError",
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]

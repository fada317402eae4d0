"""Matrix products, and convolutions, which are computed as such."""

from .matmul import linear, matmul

__all__ = ["linear", "matmul"]

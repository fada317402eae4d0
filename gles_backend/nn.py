"""Neural-network operators, with the names and arguments of `torch.nn.functional`."""

from .ops.conv2d import conv2d
from .ops.matmul import linear

__all__ = ["conv2d", "linear"]

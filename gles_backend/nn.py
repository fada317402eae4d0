"""Neural-network operators, with the names and arguments of `torch.nn.functional`."""

from .ops.batch_norm import batch_norm, instance_norm
from .ops.conv2d import conv2d
from .ops.dropout import dropout
from .ops.embedding import embedding
from .ops.interpolate import interpolate
from .ops.layer_norm import layer_norm
from .ops.matmul import linear
from .ops.pad import pad
from .ops.pooling import adaptive_avg_pool2d, avg_pool2d, lp_pool2d, max_pool2d
from .ops.softmax import log_softmax, softmax

__all__ = [
    "adaptive_avg_pool2d",
    "avg_pool2d",
    "batch_norm",
    "conv2d",
    "dropout",
    "embedding",
    "instance_norm",
    "interpolate",
    "layer_norm",
    "linear",
    "log_softmax",
    "lp_pool2d",
    "max_pool2d",
    "pad",
    "softmax",
]

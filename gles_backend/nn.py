"""Neural-network operators, with the names and arguments of `torch.nn.functional`."""

from .ops.elementwise.dropout import dropout
from .ops.indexing.embedding import embedding
from .ops.indexing.nms import nms
from .ops.matmul.conv1d import conv1d
from .ops.matmul.conv2d import conv2d
from .ops.matmul.conv_transpose2d import conv_transpose2d
from .ops.matmul.matmul import linear
from .ops.matmul.scaled_dot_product_attention import scaled_dot_product_attention
from .ops.normalization.batch_norm import batch_norm, instance_norm
from .ops.normalization.layer_norm import layer_norm
from .ops.normalization.softmax import log_softmax, softmax
from .ops.window.grid_sample import grid_sample
from .ops.window.interpolate import interpolate
from .ops.window.pad import pad
from .ops.window.pooling import adaptive_avg_pool2d, avg_pool2d, lp_pool2d, max_pool2d

__all__ = [
    "adaptive_avg_pool2d",
    "avg_pool2d",
    "batch_norm",
    "conv1d",
    "conv2d",
    "conv_transpose2d",
    "dropout",
    "embedding",
    "grid_sample",
    "instance_norm",
    "interpolate",
    "layer_norm",
    "linear",
    "log_softmax",
    "lp_pool2d",
    "max_pool2d",
    "nms",
    "pad",
    "scaled_dot_product_attention",
    "softmax",
]

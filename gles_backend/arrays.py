"""The part of `gles_backend` that is loaded on first use: the Array API and NumPy's habits."""

# ruff: noqa: F403, F405

import numpy as _np

from .ops.dtypes import *
from .ops.elementwise.functions import abs as _abs
from .ops.elementwise.functions import power as _power
from .ops.elementwise.maths import *
from .ops.fft.windows import *
from .ops.indexing.choosing import *
from .ops.indexing.coordinates import *
from .ops.indexing.search import *
from .ops.indexing.selection import *
from .ops.indexing.sort import *
from .ops.indexing.unique import *
from .ops.layout.arranging import *
from .ops.layout.copying import concatenate as _concatenate
from .ops.layout.filled import *
from .ops.layout.joining import *
from .ops.layout.shapes import *
from .ops.linalg.polynomials import *
from .ops.linalg.products import cross as cross
from .ops.matmul.contractions import *
from .ops.reduce import reduce as _reduce
from .ops.reduce.cumulative import *
from .ops.reduce.histogram import *
from .ops.reduce.moments import *
from .ops.reduce.nans import *
from .ops.reduce.quantiles import *
from .ops.reduce.statistics import *
from .ops.signal.convolve import *
from .ops.signal.gradient import *
from .ops.signal.interp import *
from .ops.signal.sampled import *
from .tensor.tensor import Tensor as _Tensor

e, inf, nan, pi, newaxis = _np.e, _np.inf, _np.nan, _np.pi, None

# The dtypes are NumPy's own. Asking for float64 or complex128 raises.
bool = _np.bool_
int8, int16, int32, int64 = _np.int8, _np.int16, _np.int32, _np.int64
uint8, uint16, uint32, uint64 = _np.uint8, _np.uint16, _np.uint32, _np.uint64
float16, float32, float64 = _np.float16, _np.float32, _np.float64
complex64, complex128 = _np.complex64, _np.complex128

# These read no elements, so NumPy's own serve.
dtype, issubdtype, errstate = _np.dtype, _np.issubdtype, _np.errstate
number, integer, floating = _np.number, _np.integer, _np.floating
shape, ndim, size = _np.shape, _np.ndim, _np.size

# The standard's names for functions that have NumPy's.
concat, pow, bitwise_invert = _concatenate, _power, invert

# NumPy's other names.
arcsin, arccos, arctan, arctan2 = asin, acos, atan, atan2
arcsinh, arccosh, arctanh = asinh, acosh, atanh
left_shift, right_shift, mod, around = bitwise_left_shift, bitwise_right_shift, remainder, round
deg2rad, rad2deg, amax, amin = radians, degrees, _reduce.max, _reduce.min
ndarray, bool_, conjugate, absolute = _Tensor, bool, conj, _abs

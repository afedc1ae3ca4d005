"""The Python array API standard, version 2025.12, which `Tensor.__array_namespace__()` gives.

Its functions are ztensor's ops, and so work under every transform. They always give Tensors.

>>> from ztensor import array_api as xp
>>> zt.grad(lambda x: xp.sum(xp.diff(x) ** 2))(np.array([0.0, 1.0, 3.0]))
array([-2., -2.,  4.])
"""

from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

import numpy as _np

from .. import _composites  # see _namespaces.py
from .. import _ops as _zt
from .._interop.dlpack import from_dlpack as from_dlpack
from . import fft as fft
from . import linalg as linalg
from . import special as special
from ._adapting import giving_tensors as _adapted
from ._creation import *  # noqa: F403
from ._dtypes import *  # noqa: F403
from ._functions import *  # noqa: F403
from ._inspection import __array_namespace_info__ as __array_namespace_info__
from ._scipy_callers import log1p as log1p
from ._scipy_callers import where as where

__array_api_version__ = "2025.12"

newaxis = None

# Dtypes

bool = _np.dtype("bool")
int8 = _np.dtype("int8")
int16 = _np.dtype("int16")
int32 = _np.dtype("int32")
int64 = _np.dtype("int64")
uint8 = _np.dtype("uint8")
uint16 = _np.dtype("uint16")
uint32 = _np.dtype("uint32")
uint64 = _np.dtype("uint64")
float16 = _np.dtype("float16")
float32 = _np.dtype("float32")
float64 = _np.dtype("float64")
complex64 = _np.dtype("complex64")
complex128 = _np.dtype("complex128")

# Creation

arange = _adapted(_zt.arange)
eye = _adapted(_zt.eye)
full = _adapted(_zt.full)
full_like = _adapted(_zt.full_like)
linspace = _adapted(_zt.linspace)
ones = _adapted(_zt.ones)
ones_like = _adapted(_zt.ones_like)
tril = _adapted(_zt.tril)
triu = _adapted(_zt.triu)
zeros = _adapted(_zt.zeros)
zeros_like = _adapted(_zt.zeros_like)

# Elementwise

abs = _adapted(_zt.abs)
acos = _adapted(_zt.acos)
acosh = _adapted(_zt.acosh)
add = _adapted(_zt.add)
asin = _adapted(_zt.asin)
asinh = _adapted(_zt.asinh)
atan = _adapted(_zt.atan)
atan2 = _adapted(_zt.atan2)
atanh = _adapted(_zt.atanh)
bitwise_and = _adapted(_zt.bitwise_and)
bitwise_invert = _adapted(_zt.bitwise_not, name="bitwise_invert")
bitwise_left_shift = _adapted(_zt.bitwise_left_shift)
bitwise_or = _adapted(_zt.bitwise_or)
bitwise_right_shift = _adapted(_zt.bitwise_right_shift)
bitwise_xor = _adapted(_zt.bitwise_xor)
ceil = _adapted(_zt.ceil)
clip = _adapted(_zt.clip)
conj = _adapted(_zt.conj)
copysign = _adapted(_zt.copysign)
cos = _adapted(_zt.cos)
cosh = _adapted(_zt.cosh)
divide = _adapted(_zt.divide)
equal = _adapted(_zt.equal)
exp = _adapted(_zt.exp)
expm1 = _adapted(_zt.expm1)
floor = _adapted(_zt.floor)
floor_divide = _adapted(_zt.floor_divide)
greater = _adapted(_zt.greater)
greater_equal = _adapted(_zt.greater_equal)
hypot = _adapted(_zt.hypot)
imag = _adapted(_zt.imag)
isfinite = _adapted(_zt.isfinite)
isinf = _adapted(_zt.isinf)
isnan = _adapted(_zt.isnan)
less = _adapted(_zt.less)
less_equal = _adapted(_zt.less_equal)
log = _adapted(_zt.log)
log10 = _adapted(_zt.log10)
log2 = _adapted(_zt.log2)
logaddexp = _adapted(_zt.logaddexp)
logical_and = _adapted(_zt.logical_and)
logical_not = _adapted(_zt.logical_not)
logical_or = _adapted(_zt.logical_or)
logical_xor = _adapted(_zt.logical_xor)
maximum = _adapted(_zt.maximum)
minimum = _adapted(_zt.minimum)
multiply = _adapted(_zt.multiply)
negative = _adapted(_zt.negative)
nextafter = _adapted(_zt.nextafter)
not_equal = _adapted(_zt.not_equal)
pow = _adapted(_zt.pow)
real = _adapted(_zt.real)
reciprocal = _adapted(_zt.reciprocal)
remainder = _adapted(_zt.remainder)
round = _adapted(_zt.round)
sign = _adapted(_zt.sign)
signbit = _adapted(_zt.signbit)
sin = _adapted(_zt.sin)
sinh = _adapted(_zt.sinh)
sqrt = _adapted(_zt.sqrt)
square = _adapted(_zt.square)
subtract = _adapted(_zt.subtract)
tan = _adapted(_zt.tan)
tanh = _adapted(_zt.tanh)
trunc = _adapted(_zt.trunc)

# Shapes and indexing

broadcast_to = _adapted(_zt.broadcast_to)
concat = _adapted(_zt.concat)
expand_dims = _adapted(_zt.expand_dims)
flip = _adapted(_zt.flip)
moveaxis = _adapted(_zt.moveaxis)
permute_dims = _adapted(_zt.permute_dims)
repeat = _adapted(_zt.repeat)
reshape = _adapted(_zt.reshape)
roll = _adapted(_zt.roll)
squeeze = _adapted(_zt.squeeze)
stack = _adapted(_zt.stack)
take = _adapted(_zt.take)
take_along_axis = _adapted(_zt.take_along_axis)
tile = _adapted(_zt.tile)

# Products

matmul = _adapted(_zt.matmul)
matrix_transpose = _adapted(_zt.matrix_transpose)
tensordot = _adapted(_zt.tensordot)
vecdot = _adapted(_zt.vecdot)

# Searching, sorting and sets

argmax = _adapted(_zt.argmax)
argmin = _adapted(_zt.argmin)
argsort = _adapted(_zt.argsort)
isin = _adapted(_zt.isin)
nonzero = _adapted(_zt.nonzero)
searchsorted = _adapted(_zt.searchsorted)
sort = _adapted(_zt.sort)
unique_all = _adapted(_zt.unique_all)
unique_counts = _adapted(_zt.unique_counts)
unique_inverse = _adapted(_zt.unique_inverse)
unique_values = _adapted(_zt.unique_values)

# Reductions and scans

all = _adapted(_zt.all)
any = _adapted(_zt.any)
cumulative_prod = _adapted(_zt.cumulative_prod)
cumulative_sum = _adapted(_zt.cumulative_sum)
max = _adapted(_zt.max)
mean = _adapted(_zt.mean)
min = _adapted(_zt.min)
prod = _adapted(_zt.prod)
std = _adapted(_zt.std)
sum = _adapted(_zt.sum)
var = _adapted(_zt.var)

# Pickles name functions by their module, and must name no private one.
for _name, _item in [*globals().items()]:
    if _name[0] != "_" and getattr(_item, "__module__", "").startswith(f"{__name__}._"):
        _item.__module__ = __name__

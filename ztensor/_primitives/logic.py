"""Comparisons, tests, and logical and bitwise ops. None has a gradient."""

from .. import _ops as zt
from .elementwise import without_gradient

for op in (
    *(zt.equal, zt.not_equal, zt.less, zt.less_equal, zt.greater, zt.greater_equal),
    *(zt.isnan, zt.isinf, zt.isfinite, zt.signbit),
    *(zt.logical_and, zt.logical_or, zt.logical_xor, zt.logical_not),
    *(zt.bitwise_and, zt.bitwise_or, zt.bitwise_xor, zt.bitwise_not),
    *(zt.bitwise_left_shift, zt.bitwise_right_shift),
):
    without_gradient(op)

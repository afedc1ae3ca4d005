"""scipy.special's functions, which differentiate on Tensors. `__all__` lists ztensor's own.

>>> from ztensor.scipy import special
>>> zt.grad(lambda p: special.entr(p).sum())(np.array([1.0, np.e]))
array([-1., -2.])
"""

import math
from typing import Any

import numpy as np

from .. import _composites  # noqa: F401 (see _namespaces.py)
from .. import _ops as zt
from .._composites.composite import as_op
from .._core.levels import is_complex
from .._core.tracking import stop_gradient
from ._forwarding import forwarding_to
from ._ufuncs import ufuncs

_UFUNCS = ufuncs()
globals().update(_UFUNCS)
digamma = _UFUNCS["psi"]

__all__ = [
    "digamma",
    "log_softmax",
    "logsumexp",
    "multigammaln",
    "polygamma",
    "softmax",
    "softplus",
]
__all__ += _UFUNCS
__path__: list[str] = []  # so that SciPy's submodules can be imported through this one
__getattr__ = forwarding_to("scipy.special")


def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    """log(sum(b * exp(a))), or with `return_sign` the logarithm of its size, and its sign."""
    total = zt.logsumexp(a, axis, b=b, keepdims=keepdims)
    if not return_sign:
        return total
    if is_complex(total):
        return zt.real(total), zt.exp(zt.multiply(zt.imag(total), 1j))
    sign = zt.ones_like(total)
    if b is not None:  # a negative sum has given NaN
        is_negative = zt.isnan(zt.logsumexp(stop_gradient(a), axis, b=b, keepdims=True))
        sign = zt.where(zt.isnan(total), -1, sign)
        b = zt.where(is_negative, zt.subtract(0, b), b)
        total = zt.astype(zt.logsumexp(a, axis, b=b, keepdims=keepdims), total.dtype)
    return total, zt.where(zt.isnan(total), math.nan, zt.where(total == -math.inf, 0, sign))


def softmax(x: Any, axis: Any = None) -> Any:
    """exp(x) / sum(exp(x)), over all axes unless some are named."""
    return zt.softmax(x, axis)


def log_softmax(x: Any, axis: Any = None) -> Any:
    """x - logsumexp(x), over all axes unless some are named."""
    return zt.log_softmax(x, axis)


def softplus(x: Any, **kwargs: Any) -> Any:
    """log(1 + exp(x)). Any keywords are those of a ufunc."""
    return np.logaddexp(0, x, **kwargs) if kwargs else zt.softplus(x)


def multigammaln(a: Any, d: int) -> Any:
    """The logarithm of the gamma function of dimension d. It is NaN unless a > (d - 1) / 2."""
    return zt.multigammaln(a, d)


def polygamma(n: Any, x: Any) -> Any:
    """The nth derivative of digamma at x. The orders may be an array, which broadcasts with x."""
    orders = np.asarray(n)
    if orders.dtype.kind not in "biuf" or np.any(orders != np.floor(orders)):
        raise ValueError(f"polygamma: the order n comes first and must be an integer, not {n}")
    if not orders.ndim:
        return zt.polygamma(x, int(orders))

    @as_op
    def polygamma(x: Any, /) -> Any:
        result = zt.where(orders >= 0, zt.digamma(x), math.nan)
        for order in np.unique(orders[orders != 0]):
            result = zt.where(orders == order, zt.polygamma(x, int(order)), result)
        return result

    return polygamma(x)

"""The logarithm of the multivariate gamma function."""

import math
import numbers
from typing import Any

from .. import _ops as zt
from .._core.levels import as_tensor, known_shape
from .._primitives.derivatives import rounded
from .composite import composite
from .lengths import is_empty, positions
from .precision import as_double, floating_dtype, require_real


@composite("ztensor", formula="da = dout * sum(digamma(a[..., None] - arange(d) / 2), axis=-1)")
def multigammaln(a: Any, /, d: int) -> Any:
    """The logarithm of the gamma function of dimension d, which normalises a Wishart density.

    It is d (d - 1) / 4 log(pi) plus the sum of lgamma(a - j / 2) over j from 0 to d - 1, and NaN
    where a < (d - 1) / 2. An empty a gives an empty result.

    >>> zt.multigammaln([0.5, 1.0, 3.0], 3)
    array([       nan,        inf, 2.69492488])
    """
    if not isinstance(d, numbers.Real):
        raise TypeError(f"d must be a whole number, but is a {type(d).__name__}")
    if d < 0 or d % 1:
        raise ValueError(f"d must be a whole number that is not negative, but is {d}")
    require_real(a=a)
    a, d = as_tensor(a), int(d)
    if is_empty(known_shape(a)):
        return zt.lgamma(a)
    # A sum and not a choice, so that the gradient is NaN there too.
    inside = as_double(a) + zt.where(as_double(a) < (d - 1) / 2, math.nan, 0.0)
    terms = zt.lgamma(inside[..., None] - positions(0, d, a, "float64") / 2)
    total = zt.sum(terms, axis=-1) + d * (d - 1) / 4 * math.log(math.pi)
    return rounded(total, floating_dtype(a))

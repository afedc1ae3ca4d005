"""The cumulative product, maximum and logsumexp. They take their axis as `cumulative_sum` does."""

import math
import operator
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from .. import _ops as zt
from .._core.abstract import infer, variable_like
from .._core.levels import is_inexact, rank_of
from .._primitives.derivatives import rounded
from .._primitives.scans import running_logsumexp, running_max, running_product
from .composite import composite
from .lengths import with_length
from .masked import weakest
from .operands import array_of
from .precision import Function, as_double, floating_dtype, require_real


def _checked(x: Any, axis: Any, include_initial: bool, dtype: Any = None) -> tuple[Any, int, Any]:
    """x with at least one axis, the axis counted from the end, and the dtype that a sum has."""
    x, axis = array_of(x), None if axis is None else operator.index(axis)
    options = {"axis": axis, "dtype": dtype, "include_initial": include_initial}
    try:
        dtype = infer(zt.cumulative_sum, variable_like(x), **options)[0].dtype
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).removeprefix("cumulative_sum: ")) from None
    x = x if rank_of(x) else zt.reshape(x, 1)
    return x, (axis or 0) % rank_of(x) - rank_of(x), dtype


def _scanned(scan: Function, x: Any, axis: int, dtype: Any, initial: Any) -> Any:
    """Floats accumulate in float64, and each result is rounded once."""
    y = rounded(scan(as_double(x) if is_inexact(dtype) else x, axis=axis), dtype)
    if initial is None:
        return y
    return zt.concat(
        [zt.full_like(y, initial, shape=with_length(y.shape, y.ndim + axis, 1)), y], axis=axis
    )


@composite(
    "ztensor",
    keeps_labels=True,
    note="dx[i] is the product of the elements before i, times\n"
    "g[i] = dout[i] + x[i + 1] g[i + 1]. Nothing is divided, so x may have zeros.",
    numpy=(np.cumulative_prod,),
)
def cumulative_prod(
    x: Any,
    /,
    axis: SupportsIndex | None = None,
    *,
    dtype: "DTypeLike | None" = None,
    include_initial: bool = False,
) -> Any:
    """The products of the first 1, 2, ... elements along `axis`, which a vector need not name.

    Without `dtype`, bool and the integers become int64, or uint64 if unsigned. Integers wrap, and
    floats are multiplied in float64, in order. As in NumPy, a product that has left that range
    does not come back. `include_initial` puts a 1 in front, which is all that an empty axis then
    holds.

    >>> zt.cumulative_prod([2, 3, 4], include_initial=True)
    array([ 1,  2,  6, 24])
    >>> zt.backward.cumulative_prod(1.0, [2.0, 0.0, 4.0])
    array([ 1., 10.,  0.])
    """
    x, axis, result = _checked(x, axis, include_initial, dtype)
    return _scanned(
        running_product, rounded(x, result), axis, result, 1 if include_initial else None
    )


@composite(
    "ztensor",
    keeps_labels=True,
    note="Each element of dout is shared equally among the elements so far that equal its maximum.",
)
def cumulative_max(
    x: Any, /, axis: SupportsIndex | None = None, *, include_initial: bool = False
) -> Any:
    """The greatest of the first 1, 2, ... elements along `axis`, which a vector need not name.

    From a NaN on it is NaN. `include_initial` puts -inf in front, or the least value of a dtype
    that has no infinity, which is all that an empty axis then holds.

    >>> zt.cumulative_max([1.0, 3.0, 2.0, np.nan, 4.0])
    array([ 1.,  3.,  3., nan, nan])
    """
    x, axis, _ = _checked(x, axis, include_initial)
    initial = weakest(zt.max, x.dtype) if include_initial else None
    return _scanned(running_max, x, axis, x.dtype, initial)


@composite(
    "ztensor",
    keeps_labels=True,
    note="With y the result, dx[i] is the sum over j >= i of dout[j] exp(x[i] - y[j]). An element\n"
    "of -inf gets 0, and those of inf share dout equally.",
)
def cumulative_logsumexp(
    x: Any, /, axis: SupportsIndex | None = None, *, include_initial: bool = False
) -> Any:
    """log(cumulative_sum(exp(x))) along `axis`, which a vector need not name.

    Nothing overflows or underflows on the way, and the error does not grow with the length. Bool
    and the integers become float64. `include_initial` puts -inf in front, which is all that an
    empty axis then holds.

    >>> zt.cumulative_logsumexp([-np.inf, -1000.0, 1000.0, 1000.0])
    array([          -inf, -1000.        ,  1000.        ,  1000.69314718])
    """
    x, axis, _ = _checked(x, axis, include_initial)
    require_real(x=x)
    initial = -math.inf if include_initial else None
    return _scanned(running_logsumexp, x, axis, floating_dtype(x), initial)

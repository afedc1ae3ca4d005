"""The reductions that leave NaN out. Each is the plain one with a mask."""

import math
from typing import Any, SupportsIndex

import numpy as np

from .. import _ops as zt
from .._core.levels import as_tensor, is_differentiable
from .composite import composite
from .masked import correction_in, mask_for
from .quantiles import Axes

_NOTE = "It is that of `{}` over the elements that count, and 0 in the others."


def _within(where: Any, op: Any, truths: Any) -> Any:
    if where is None:
        return truths
    return zt.logical_and(truths, mask_for(f"nan{op.__name__}", truths, where))


def _counted(op: Any, x: Any, where: Any) -> Any:
    return _within(where, op, zt.equal(x, x))


def _skipping(op: Any, x: Any, axis: Any, where: Any, **options: Any) -> Any:
    return op(x, axis, **options, where=_counted(op, x, where))


@composite("ztensor", note=_NOTE.format("sum"), numpy=(np.nansum,))
def nansum(
    x: Any,
    /,
    axis: Axes = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
) -> Any:
    """`sum` of the elements that are not NaN. No elements give 0.

    >>> zt.nansum([[1.0, np.nan], [np.nan, np.nan]], axis=1)
    array([1., 0.])
    """
    return _skipping(zt.sum, x, axis, where, dtype=dtype, keepdims=keepdims)


@composite("ztensor", note=_NOTE.format("prod"), numpy=(np.nanprod,))
def nanprod(
    x: Any,
    /,
    axis: Axes = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
) -> Any:
    """`prod` of the elements that are not NaN. No elements give 1."""
    return _skipping(zt.prod, x, axis, where, dtype=dtype, keepdims=keepdims)


@composite("ztensor", note=_NOTE.format("mean"), numpy=(np.nanmean,))
def nanmean(
    x: Any,
    /,
    axis: Axes = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    empty: Any = None,
    where: Any = None,
) -> Any:
    """`mean` of the elements that are not NaN. No elements give `empty`, or by default NaN.

    >>> zt.nanmean([[1.0, np.nan, 2.0], [np.nan, np.nan, np.nan]], axis=1, empty=0.0)
    array([1.5, 0. ])
    """
    return _skipping(zt.mean, x, axis, where, dtype=dtype, keepdims=keepdims, empty=empty)


def _spread(op: Any, x: Any, axis: Any, keepdims: bool, where: Any, **options: Any) -> Any:
    over = {"axis": axis, "keepdims": keepdims}
    y = op(x, **over, **options, where=(where := _counted(op, x, where)))
    if type(correction := correction_in(options)) is int and correction == 0:
        return y
    count = as_tensor(zt.sum(where, **over))
    return zt.where((count > 0) & (count <= correction), math.nan, y)


@composite("ztensor", note=_NOTE.format("var"), numpy=(np.nanvar,))
def nanvar(
    x: Any,
    /,
    axis: Axes = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    empty: Any = None,
    correction: float | None = None,
    ddof: float | None = None,
    where: Any = None,
) -> Any:
    """`var` of the elements that are not NaN. No elements give `empty`, or by default NaN.

    As in NumPy, it is NaN too where there are no more of them than the correction.
    """
    options = {"dtype": dtype, "empty": empty, "correction": correction, "ddof": ddof}
    return _spread(zt.var, x, axis, keepdims, where, **options)


@composite("ztensor", note=_NOTE.format("std"), numpy=(np.nanstd,))
def nanstd(
    x: Any,
    /,
    axis: Axes = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    empty: Any = None,
    correction: float | None = None,
    ddof: float | None = None,
    where: Any = None,
) -> Any:
    """`std` of the elements that are not NaN. No elements give `empty`, or by default NaN.

    As in NumPy, it is NaN too where there are no more of them than the correction.
    """
    options = {"dtype": dtype, "empty": empty, "correction": correction, "ddof": ddof}
    return _spread(zt.std, x, axis, keepdims, where, **options)


def _extreme(op: Any, x: Any, axis: Any, keepdims: bool, empty: Any, where: Any) -> Any:
    counted = _counted(op, x, where)
    if empty is None and is_differentiable(x):
        # A row with nothing else counts its NaN, as constants. One without any is an error.
        is_bare = zt.logical_not(zt.any(counted, axis, keepdims=True))
        x = zt.where(counted, x, math.nan)
        counted = _within(where, op, zt.logical_or(counted, is_bare))
    return op(x, axis, keepdims=keepdims, empty=empty, where=counted)


@composite("ztensor", note=_NOTE.format("max"), numpy=(np.nanmax,))
def nanmax(
    x: Any, /, axis: Axes = None, *, keepdims: bool = False, empty: Any = None, where: Any = None
) -> Any:
    """`max` of the elements that are not NaN.

    No elements give `empty`. Without it a row of NaN gives NaN, and an empty one a ValueError.
    """
    return _extreme(zt.max, x, axis, keepdims, empty, where)


@composite("ztensor", note=_NOTE.format("min"), numpy=(np.nanmin,))
def nanmin(
    x: Any, /, axis: Axes = None, *, keepdims: bool = False, empty: Any = None, where: Any = None
) -> Any:
    """`min` of the elements that are not NaN.

    No elements give `empty`. Without it a row of NaN gives NaN, and an empty one a ValueError.
    """
    return _extreme(zt.min, x, axis, keepdims, empty, where)


@composite("ztensor", has_gradient=False, numpy=(np.nanargmax,))
def nanargmax(
    x: Any,
    /,
    axis: SupportsIndex | None = None,
    *,
    keepdims: bool = False,
    empty: Any = None,
    where: Any = None,
) -> Any:
    """`argmax` among the elements that are not NaN.

    No elements give `empty`, and without it a ValueError.
    """
    return _skipping(zt.argmax, x, axis, where, keepdims=keepdims, empty=empty)


@composite("ztensor", has_gradient=False, numpy=(np.nanargmin,))
def nanargmin(
    x: Any,
    /,
    axis: SupportsIndex | None = None,
    *,
    keepdims: bool = False,
    empty: Any = None,
    where: Any = None,
) -> Any:
    """`argmin` among the elements that are not NaN.

    No elements give `empty`, and without it a ValueError.
    """
    return _skipping(zt.argmin, x, axis, where, keepdims=keepdims, empty=empty)

"""NumPy's averages, spreads and covariances."""

import functools
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .. import _ops as zt
from .._core.dispatch import as_one_array
from .._core.levels import innermost, is_complex
from .._core.tracking import stop_gradient
from .._primitives.checks import require_all, require_shape
from .._primitives.derivatives import conjugated, from_parts, rounded
from .numpy_arguments import numeric, operand, weak
from .numpy_queries import size_of
from .numpy_shapes import at_least
from .precision import (
    Function,
    as_double,
    as_shaped,
    exponent_of,
    floating_dtype,
    has_values,
    scaled,
)


def _mean(x: Any, axis: Any, keepdims: bool) -> Any:
    """`zt.mean`, but scaled down where a sum of float64 overflows."""
    if x.dtype != "float64":
        return zt.mean(x, axis, keepdims=keepdims)
    if has_values(x):
        mean = zt.mean(x, axis, keepdims=keepdims)
        if zt.all(zt.isfinite(innermost(mean))):
            return mean
    is_finite = zt.isfinite(zt.mean(stop_gradient(x), axis, keepdims=True))
    scale = zt.where(is_finite, 1.0, 2.0**-64)
    mean = zt.mean(zt.multiply(x, scale), axis, keepdims=keepdims)
    return zt.divide(mean, scale if keepdims else zt.squeeze(scale, axis=axis))


def _average(
    x: Any, axis: Any = None, weights: Any = None, returned: bool = False, keepdims: bool = False
) -> Any:
    x = as_shaped(as_one_array(x))
    if weights is None:
        mean = _mean(x, axis, keepdims)
        return (mean, zt.full_like(mean, size_of(x, axis))) if returned else mean
    weights = as_shaped(as_one_array(weights))
    dtype = floating_dtype(x, weights) if x.dtype.kind not in "biu" else np.dtype("float64")
    x, weights = as_double(x), as_double(weights)
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    # Weights of x's rank lie as x does, unless they are known not to.
    pairs = zip(weights.shape, x.shape, strict=False)
    is_alike = weights.ndim == x.ndim and not any(
        type(m) is type(n) is int and m != n for m, n in pairs
    )
    along = range(x.ndim) if is_alike else axes
    message = f"average: weights of shape {{}} do not lie along axis {axis}, of lengths {{}}"
    require_shape(weights.shape, [x.shape[k] for k in along], ValueError, message)
    if not is_alike:
        weights = zt.moveaxis(at_least(x.ndim, weights), range(-len(axes), 0), axes)
    total, given = functools.partial(zt.sum, axis=axis, keepdims=keepdims), weights
    # Scaled exactly to a total below 1, the weights cannot make a sum overflow.
    for measure in (functools.partial(zt.max, empty=0), zt.sum):
        size = measure(zt.abs(stop_gradient(weights)), axis, keepdims=True)
        weights = scaled(weights, zt.negative(exponent_of(size)))
    mean = rounded(zt.divide(total(zt.multiply(x, weights)), total(weights)), dtype)
    return (mean, zt.full_like(mean, operand(total(given)))) if returned else mean


def _ptp(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return zt.max(x, axis, keepdims=keepdims) - zt.min(x, axis, keepdims=keepdims)


def _spread(op: Function, skips_nan: bool, is_root: bool) -> Function:
    """`var` or one of its like, which with `mean` is taken about that, whatever x's own is."""

    def answer(
        x: Any, axis: Any = None, mean: Any = None, where: Any = None, **options: Any
    ) -> Any:
        if mean is None:
            return op(x, axis, where=where, **options)
        dtype = op(zt.zeros_like(x, shape=()) + zt.zeros_like(mean, shape=()), **options).dtype
        counted = zt.logical_and(x == x if skips_nan else zt.ones_like(x), where is None or where)
        gaps = zt.where(counted, as_double(x) - weak(mean), 0)
        total = functools.partial(zt.sum, axis=axis, keepdims=options.get("keepdims", False))
        freedom = total(counted) - options.get("ddof", options.get("correction", 0))
        variance = total((gaps * conjugated(gaps)).real) / zt.maximum(freedom, 0)
        return rounded(zt.sqrt(variance) if is_root else variance, dtype)

    return answer


def _weights(name: str, given: Any, count: Any) -> Any:
    weights = operand(given, float)
    require_shape(weights.shape, [count], ValueError, f"cov: {name} has shape {{}}, not {{}}")
    require_all(~(weights < 0), message=f"cov: {name} must not be negative")
    return weights


def _cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
    dtype: Any = None,
) -> Any:
    tables = [operand(x) for x in (m, y) if x is not None]
    if any(x.ndim > 2 for x in tables):
        raise ValueError("cov: m and y must have at most 2 axes")
    rows = [x.T if x.ndim == 2 and not rowvar else at_least(2, x) for x in tables]
    x = as_double(zt.concat(rows)) if dtype is None else zt.astype(zt.concat(rows), numeric(dtype))
    ddof, count = int(not bias) if ddof is None else ddof, x.shape[1]
    if fweights is None and aweights is None:
        x = weighted = x - zt.mean(x, 1, keepdims=True)
        freedom = count - ddof
    else:
        repeats = 1 if fweights is None else _weights("fweights", fweights, count)
        require_all(zt.equal(repeats, zt.round(repeats)), message="cov: fweights must be whole")
        precisions = 1 if aweights is None else _weights("aweights", aweights, count)
        weights = repeats * precisions
        x = rounded(x - _average(x, 1, weights, keepdims=True), x.dtype)
        weighted, total = x * weights, zt.sum(weights)
        freedom = total - ddof * zt.sum(weights * precisions) / total
    products = x @ conjugated(weighted.T)
    c = rounded(products / zt.maximum(freedom, 0), products.dtype)
    return c[0, 0] if c.shape[0] == 1 else c


def _corrcoef(x: Any, y: Any = None, rowvar: bool = True, dtype: Any = None) -> Any:
    c = _cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    deviations = zt.sqrt(c.diagonal().real)
    r = c / deviations[:, None] / deviations
    # Only rounding leads past 1, so the derivatives are those without the clip.
    fixed = stop_gradient(r)
    real, imaginary = (zt.clip(part, -1, 1) for part in (fixed.real, fixed.imag))
    return r + ((from_parts(real, imaginary) if is_complex(r) else real) - fixed)


FUNCTIONS: dict[Any, Function] = {
    np.average: _average,
    np.ptp: _ptp,
    np.var: _spread(zt.var, skips_nan=False, is_root=False),
    np.std: _spread(zt.std, skips_nan=False, is_root=True),
    np.nanvar: _spread(zt.nanvar, skips_nan=True, is_root=False),
    np.nanstd: _spread(zt.nanstd, skips_nan=True, is_root=True),
    np.cov: _cov,
    np.corrcoef: _corrcoef,
}

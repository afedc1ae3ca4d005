"""NumPy's functions that take several ops. Those that are one op are in its record.

An answer gives NotImplemented for a call that it cannot honour exactly.
"""

import functools
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .. import _ops as zt
from .. import linalg
from .._core import labels
from .._core.array import Array
from .._core.levels import innermost, known_shape
from .._core.tracking import stop_gradient
from .._primitives.checks import require_shape
from .._primitives.derivatives import rounded
from .._primitives.indexing import rows
from . import einsum, padding
from .numpy_arguments import operand, viewable
from .precision import (
    Function,
    as_double,
    as_shaped,
    exponent_of,
    floating_dtype,
    has_values,
    scaled,
)
from .scans import cumulative_prod


def _dot(a: Any, b: Any) -> Any:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return zt.multiply(a, b)
    return zt.matmul(a, b) if np.ndim(b) <= 2 else zt.tensordot(a, b, axes=((-1,), (-2,)))


def _at_least(rank: int, x: Any) -> Any:
    return zt.expand_dims(x, range(rank - np.ndim(x))) if np.ndim(x) < rank else x


def _each_at_least(rank: int, *arrays: Any) -> Any:
    results = tuple(_at_least(rank, x) for x in arrays)
    return results[0] if len(results) == 1 else results


def _hstack(arrays: Any) -> Any:
    return zt.concat([_at_least(1, x) for x in arrays], axis=int(np.ndim(arrays[0]) > 1))


def _column_stack(arrays: Any) -> Any:
    return zt.concat([zt.reshape(x, (-1, 1)) if np.ndim(x) < 2 else x for x in arrays], axis=1)


def _swapaxes(x: Any, axis1: int, axis2: int) -> Any:
    order = list(range(x.ndim))
    i, j = (normalize_axis_index(axis, x.ndim, "swapaxes") for axis in (axis1, axis2))
    order[i], order[j] = j, i
    return zt.permute_dims(x, order)


def _scan(op: Function, name: str, x: Any, axis: int | None = None, dtype: Any = None) -> Any:
    if axis is None and x.ndim != 1:
        labels.check_flattened(x, name)
        x = x.ravel()
    return op(x, axis=axis or 0, dtype=dtype)


def _scan_past_nan(
    op: Function, identity: int, x: Any, axis: int | None = None, dtype: Any = None
) -> Any:
    filled = labels.forgotten(zt.where(zt.isnan(x), identity, x))
    return _scan(op, op.__name__, filled, axis, dtype)


def _slice(x: Any, start: int, stop: int | None, axis: int) -> Any:
    return x[(*[slice(None)] * normalize_axis_index(axis, x.ndim), slice(start, stop))]


def _diff(x: Any, n: int = 1, axis: int = -1) -> Any:
    if n < 0:
        raise ValueError(f"diff: n must not be negative, but is {n}")
    difference = zt.not_equal if x.dtype == bool else zt.subtract
    for _ in range(n):
        x = difference(*map(labels.forgotten, (_slice(x, 1, None, axis), _slice(x, 0, -1, axis))))
    return x


def _diagonal(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return linalg.diagonal(zt.moveaxis(x, (axis1, axis2), (-2, -1)), offset=offset)


def _diag(x: Any, k: int = 0) -> Any:
    x = viewable(x)
    if x.ndim == 2:
        return _diagonal(x, k)
    if x.ndim != 1:
        raise ValueError(f"diag: shape {x.shape} is that of neither a vector nor a matrix")
    side = x.shape[0] + abs(k)
    padded = zt.concat([zt.zeros_like(x, shape=max(k, 0)), x, zt.zeros_like(x, shape=max(-k, 0))])
    return zt.tril(zt.triu(zt.broadcast_to(padded, (side, side)), k=k), k=k)


def _cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Any = None
) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = zt.moveaxis(a, axisa, -1), zt.moveaxis(b, axisb, -1)
    if 2 in (known_shape(a)[-1], known_shape(b)[-1]):  # which NumPy has deprecated
        return NotImplemented
    return zt.moveaxis(linalg.cross(a, b), -1, axisc)


def _einsum(*arguments: Any, dtype: Any = None, optimize: Any = False) -> Any:
    view = einsum.as_view(arguments) if dtype is None else None
    return zt.einsum(*arguments, dtype=dtype, optimize=optimize) if view is None else view


@functools.wraps(padding.pad)
def _pad(x: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    return zt.pad(x, pad_width, mode, **options) if mode in padding.MODES else NotImplemented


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


def _average(x: Any, axis: Any = None, weights: Any = None, keepdims: bool = False) -> Any:
    if weights is None:
        return _mean(x, axis, keepdims)
    x, weights = as_shaped(x), as_shaped(weights)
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
        weights = zt.moveaxis(_at_least(x.ndim, weights), range(-len(axes), 0), axes)
    # Scaled exactly to a total below 1, the weights cannot make a sum overflow.
    for size_of in (functools.partial(zt.max, empty=0), zt.sum):
        size = size_of(zt.abs(stop_gradient(weights)), axis, keepdims=True)
        weights = scaled(weights, zt.negative(exponent_of(size)))
    total = functools.partial(zt.sum, axis=axis, keepdims=keepdims)
    return rounded(zt.divide(total(zt.multiply(x, weights)), total(weights)), dtype)


def _split(x: Any, sections: Any, axis: int = 0) -> Any:
    length = x.shape[normalize_axis_index(axis, x.ndim)]
    if np.ndim(sections) == 0:
        count = len(np.split(np.empty((length, 0)), sections))  # which checks that it divides
        sections = [k * length // count for k in range(1, count)]
    spans = zip([0, *sections], [*sections, None], strict=True)
    return [_slice(x, start, stop, axis) for start, stop in spans]


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    return zt.clip(x, min if a_min is None else a_min, max if a_max is None else a_max)


FUNCTIONS: dict[Any, Function] = {
    np.unstack: rows,
    np.shape: lambda x: x.shape,
    np.ndim: lambda x: x.ndim,
    np.size: lambda x, axis=None: x.size if axis is None else x.shape[axis],
    np.result_type: lambda *xs: np.result_type(
        *(x.dtype if isinstance(x, Array) else x for x in xs)
    ),
    np.real: lambda x: x.real,
    np.imag: lambda x: x.imag,
    np.where: lambda condition, *choices: (
        zt.where(condition, *choices) if choices else zt.nonzero(condition)
    ),
    np.clip: _clip,
    np.ravel: lambda x: x.ravel(),
    np.transpose: lambda x, axes=None: x.transpose(axes),
    np.swapaxes: _swapaxes,
    np.atleast_1d: functools.partial(_each_at_least, 1),
    np.atleast_2d: functools.partial(_each_at_least, 2),
    np.hstack: _hstack,
    np.vstack: lambda arrays: zt.concat([_at_least(2, x) for x in arrays]),
    np.column_stack: _column_stack,
    np.append: lambda x, values, axis=None: zt.concat([x, values], axis=axis),
    np.split: _split,
    np.diagonal: _diagonal,
    np.diag: _diag,
    np.diagflat: lambda x, k=0: _diag(operand(x).ravel(), k),
    np.trace: lambda x, offset=0, axis1=0, axis2=1, dtype=None: zt.sum(
        _diagonal(x, offset, axis1, axis2), -1, dtype=dtype
    ),
    np.cumsum: functools.partial(_scan, zt.cumulative_sum, "cumsum"),
    np.cumprod: functools.partial(_scan, cumulative_prod, "cumprod"),
    np.nancumsum: functools.partial(_scan_past_nan, zt.cumulative_sum, 0),
    np.nancumprod: functools.partial(_scan_past_nan, cumulative_prod, 1),
    np.diff: _diff,
    np.average: _average,
    np.dot: _dot,
    np.inner: lambda a, b: (
        zt.tensordot(a, b, axes=((-1,), (-1,))) if np.ndim(a) and np.ndim(b) else _dot(a, b)
    ),
    np.outer: lambda a, b: zt.multiply(zt.reshape(a, (-1, 1)), zt.reshape(b, -1)),
    np.cross: _cross,
    np.einsum: _einsum,
    np.pad: _pad,
}

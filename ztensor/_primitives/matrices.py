"""The directional derivatives of the ops that are not elementwise, in terms of ops.

`tangent(v, i, *operands, **parameters)` is the rate at which the op's result changes as operand i
moves along v. Differentiating that gives the op's second derivatives.
"""

import math
from collections.abc import Callable
from typing import Any

from numpy.lib.array_utils import normalize_axis_tuple

from .. import _ops as zt
from .. import backward, linalg
from .._core.record import KERNELS, LINEAR, OPS

Tangent = Callable[..., Any]

# Up to this side det's tangent comes from a determinant a row, which suits singular matrices too.
LARGEST_EXPANDED_DET = 32


def _linear(name: str) -> Tangent:
    def tangent(v: Any, i: int, x: Any, **parameters: Any) -> Any:
        if isinstance(v, list):  # an integer piece has no gradient, and does not move
            v = [zt.zeros_like(x[k]) if part is None else part for k, part in enumerate(v)]
        no_constant = {"empty": 0} if name.endswith("mean") else {}
        return OPS[name](v, **parameters | no_constant)

    return tangent


def _bilinear(name: str) -> Tangent:
    return lambda v, i, a, b, **parameters: OPS[name](*((a, v) if i else (v, b)), **parameters)


def _extreme(name: str, total: Callable[..., Any]) -> Tangent:
    """A sum, weighted by the shares that the gradient gives the elements."""

    def tangent(v: Any, i: int, x: Any, **parameters: Any) -> Any:
        shares = KERNELS[name](1.0, x.detach(), **parameters)
        parameters.pop("empty", None)
        return total(backward.multiply(shares, shares, v, wrt=0), **parameters)

    return tangent


def _prod(
    v: Any, i: int, x: Any, axis: Any = None, keepdims: bool = False, dtype: Any = None
) -> Any:
    """The product rule, on halves of the elements, so that nothing is divided by a zero."""
    axes = normalize_axis_tuple(range(x.ndim) if axis is None or not x.ndim else axis, x.ndim)
    count = math.prod(x.shape[k] for k in axes)
    if count == 0:
        return zt.sum(v, axis, keepdims=keepdims)
    x, v = (zt.moveaxis(y, axes, range(len(axes))) for y in (x, v))
    x, v = (zt.reshape(y, (count, *y.shape[len(axes) :])) for y in (x, v))
    while count > 1:
        low, high, odd = slice(count // 2), slice(count // 2, count & ~1), slice(count & ~1, None)
        v = zt.concat([v[low] * x[high] + x[low] * v[high], v[odd]])
        x = zt.concat([x[low] * x[high], x[odd]])
        count -= count // 2
    return zt.expand_dims(v[0], axes) if keepdims else v[0]


def _var(v: Any, i: int, x: Any, axis: Any = None, keepdims: bool = False, **options: Any) -> Any:
    correction = options.get("correction") or options.get("ddof") or 0
    x, v = (zt.astype(y, "float32") if y.dtype.itemsize < 4 else y for y in (x, v))
    count = zt.sum(zt.ones_like(x), axis, keepdims=keepdims)
    deviations = x - zt.mean(x, axis, keepdims=True)
    spread = 2 * zt.sum(deviations * v, axis, keepdims=keepdims)
    return zt.where(count > 0, spread / zt.maximum(count - correction, 0), 0)


def _std(v: Any, i: int, x: Any, **parameters: Any) -> Any:
    parameters["empty"] = 0
    deviation = zt.std(x, **parameters)
    rate = zt.where(deviation == 0, 0, _var(v, i, x, **parameters) / (2 * deviation))
    # At the tip of the cone, a zero that has no derivative unless v moves the elements together.
    axis, keepdims = parameters.get("axis"), parameters.get("keepdims", False)
    is_spread = zt.std(v.detach(), axis, keepdims=True, empty=0) != 0
    at_tip = is_spread & (zt.std(x.detach(), axis, keepdims=True, empty=0) == 0)
    zeros = backward.hypot(at_tip, x - x.detach(), 0.0, wrt=0)
    return rate + zt.sum(zeros, axis, keepdims=keepdims)


def _logsumexp(v: Any, i: int, x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return zt.sum(zt.softmax(x, axis) * v, axis, keepdims=keepdims)


def _log_softmax(v: Any, i: int, x: Any, axis: Any = -1) -> Any:
    return v - _logsumexp(v, i, x, axis, keepdims=True)


def _softmax(v: Any, i: int, x: Any, axis: Any = -1) -> Any:
    return zt.softmax(x, axis) * _log_softmax(v, i, x, axis)


def _matrix_power(v: Any, i: int, x: Any, **parameters: Any) -> Any:
    """The upper right block of the same power of [[x, v], [0, x]] (Mathias, 1996)."""
    side = x.shape[-1]
    rows = [zt.concat([x, v], axis=-1), zt.concat([zt.zeros_like(x), x], axis=-1)]
    return zt.matrix_power(zt.concat(rows, axis=-2), **parameters)[..., :side, side:]


def _inv(v: Any, i: int, x: Any, **parameters: Any) -> Any:
    inverse = linalg.inv(x, **parameters)
    return -inverse @ v @ inverse


def _solve(v: Any, i: int, a: Any, b: Any, **parameters: Any) -> Any:
    if i == 1:
        return linalg.solve(a, v, **parameters)
    if b.ndim == 1:
        return _solve(v, i, a, b[:, None], **parameters)[..., 0]
    return -linalg.solve(a, v @ linalg.solve(a, b, **parameters), **parameters)


def _slogdet(v: Any, i: int, x: Any) -> Any:
    rate = linalg.trace(linalg.solve(x, v, singular="nan"))
    return zt.zeros_like(rate), rate


def _identity_like(x: Any) -> Any:
    return zt.tril(zt.triu(zt.ones_like(x, shape=x.shape[-2:])))


def _det(v: Any, i: int, x: Any) -> Any:
    if x.shape[-1] > LARGEST_EXPANDED_DET:
        return linalg.det(x) * linalg.trace(linalg.solve(x, v))
    is_own_row = _identity_like(x)[:, :, None] > 0
    return zt.sum(linalg.det(zt.where(is_own_row, v[..., None, :, :], x[..., None, :, :])), -1)


def _cholesky(v: Any, i: int, x: Any, upper: bool = False) -> Any:
    """L times the lower half of inv(L) v inv(L)' (Murray, 2016)."""
    if upper:
        return _cholesky(v.mT, i, x.mT).mT
    factor = linalg.cholesky(x)
    symmetric = zt.tril(v) + zt.tril(v, k=-1).mT
    middle = linalg.solve(factor, linalg.solve(factor, symmetric).mT)
    return factor @ (zt.tril(middle) - _identity_like(x) * middle / 2)


TANGENTS: dict[str, Tangent] = {
    **{name: _linear(name) for name in LINEAR},
    **{name: _bilinear(name) for name in ("matmul", "tensordot")},
    **{name: _extreme(name, zt.sum) for name in ("max", "min")},
    **{name: _extreme(name, zt.segment_sum) for name in ("segment_max", "segment_min")},
    "prod": _prod,
    "var": _var,
    "std": _std,
    "logsumexp": _logsumexp,
    "softmax": _softmax,
    "log_softmax": _log_softmax,
    "matrix_power": _matrix_power,
    "inv": _inv,
    "solve": _solve,
    "det": _det,
    "slogdet": _slogdet,
    "cholesky": _cholesky,
}

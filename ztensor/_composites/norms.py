"""Norms of vectors and of matrices. Powers are taken in float64, and the result rounded once."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .. import _ops as zt
from .._core.levels import innermost, is_complex, known_shape
from .._core.tracking import stop_gradient
from .._primitives.derivatives import real_dtype, rounded
from .composite import composite
from .factorisations import svdvals
from .matrix_arguments import as_inexact
from .precision import as_double, exponent_of, has_values

# These keep the axes that they reduce.


def _greatest(sizes: Any, axis: Any) -> Any:
    return zt.max(sizes, axis, keepdims=True, empty=0)


def _least(sizes: Any, axis: Any) -> Any:
    return zt.min(sizes, axis, keepdims=True, empty=math.inf)


def _total(sizes: Any, axis: Any) -> Any:
    return zt.sum(sizes, axis, keepdims=True)


def _at_limits(x: Any, is_zero: Any, axis: Any) -> Any:
    """The norm where all elements are 0 or one is infinite, with the derivatives of `hypot` there.

    At 0 that is the tip of a cone, and the total makes the mixed derivatives undefined too. The
    gradient in an infinite element is its sign, unless another is infinite as well.
    """
    is_infinite = zt.isinf(x)
    total = _total(zt.where(is_zero, x, 0), axis)
    rest = zt.where(_total(is_infinite, axis) > 1, np.inf, 1.0)
    sides = zt.where(is_zero | is_infinite, x, 0), zt.where(is_zero, total, rest)
    return _total(zt.hypot(*sides), axis)


def _euclidean(x: Any, axis: Any) -> Any:
    if is_complex(x):  # by its parts, since abs(x) has no second derivative at an element of 0
        axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
        return _euclidean(zt.stack([zt.real(x), zt.imag(x)], -1), (*axes, -1))[..., 0]
    x = as_double(x)
    if has_values(x):
        squares = _total(zt.square(x), axis)
        if zt.all(zt.equal(data := innermost(squares), zt.clip(data, 1e-60, 1e60))):
            return zt.sqrt(squares)
    # Scaling by a power of two is exact. It stops short of 1 so that the gradient stays in range.
    peak = _greatest(zt.abs(stop_gradient(x)), axis)
    exponent = zt.clip(exponent_of(peak), -600, 600)
    is_limit = (peak == 0) | zt.isinf(peak)
    scaled = zt.ldexp(zt.where(is_limit, 0, x), -exponent)
    length = zt.ldexp(zt.sqrt(_total(zt.square(scaled), axis) + is_limit), exponent)
    return zt.where(is_limit, _at_limits(x, peak == 0, axis), length)


def _of_power(x: Any, p: float, axis: Any) -> Any:
    """unit * sum(|x / unit|**p)**(1 / p), for any finite p but 0.

    The unit is the element with the greatest term, which puts the sum between 1 and n. A ratio
    that leaves the range then has a term below 1e-154. For |p| <= 1/2 that would not hold, and the
    root could overflow; but there no term can leave the range, so the unit is 1.

    The error is a few ULP, and for |p| <= 1/2 that times 1/|p| + |log(norm)|. The gradient passes
    through dout * unit, and is accurate while that is a normal number.
    """
    x = as_double(x)
    if is_complex(x):
        x = zt.abs(x)
    # Above 1 a power smooths the kink at 0, which `abs` would give a second derivative of NaN.
    sizes = zt.where(x < 0, -x, x) if p > 1 else zt.abs(x)
    peak = (_greatest if p > 0 else _least)(sizes, axis)
    is_limit = (peak == 0) | zt.isinf(peak)
    unit = zt.where(is_limit, 1, stop_gradient(peak)) if abs(p) > 0.5 else 1
    terms = (zt.where(is_limit, 1, sizes) / unit) ** p
    length = unit * zt.where(is_limit, 1, _total(terms, axis)) ** (1 / p)
    return zt.where(is_limit, _at_limits(x, peak == 0, axis) if p > 1 else peak, length)


def _of_vectors(x: Any, order: Any, axis: Any) -> Any:
    if order is None or isinstance(order, str | bytes) or math.isnan(p := float(order)):
        raise ValueError(f"ord must be a real number or infinite for vectors, not {order!r}")
    if p == 2:
        return _euclidean(x, axis)
    if p == 0:  # `abs` has the gradient 0 where it is chosen, and keeps the count tracked
        return _total(zt.where(x == 0, zt.abs(x), 1), axis)
    reduce = {1: _total, math.inf: _greatest, -math.inf: _least}.get(p)
    return reduce(zt.abs(x), axis) if reduce else _of_power(x, p, axis)


def _of_matrices(x: Any, order: Any, axes: tuple[int, ...]) -> Any:
    if order in ("fro", "f", None):
        return _euclidean(x, axes)
    if order not in ("nuc", 2, -2, 1, -1, math.inf, -math.inf):
        raise ValueError(f"ord must be 'fro', 'nuc', ±1, ±2 or ±inf for matrices, not {order!r}")
    reduce = _total if order == "nuc" else _greatest if order > 0 else _least
    x = zt.moveaxis(x, axes, (-2, -1))
    if order in ("nuc", 2, -2):
        return zt.expand_dims(reduce(svdvals(as_double(x)), -1)[..., 0], axes)
    if 0 in known_shape(x)[-2:]:  # one sum of nothing then stands for them all
        x = x[..., :1, :1]
    sizes = zt.sum(zt.abs(x), -2 if order in (1, -1) else -1)
    return zt.expand_dims(reduce(sizes, -1)[..., 0], axes)


def _finished(norms: Any, x: Any, axis: Any, keepdims: bool) -> Any:
    return rounded(zt.sum(norms, axis, keepdims=keepdims), real_dtype(x.dtype))


_NOTE = "It is 0 where the norm is 0, and ties for a greatest or a least share it equally."


@composite(
    "ztensor.linalg",
    note=f"dx is dout * sign(x) * (abs(x) / norm)**(ord - 1).\n{_NOTE}",
    numpy=(np.linalg.vector_norm,),
)
def vector_norm(x: Any, /, axis: Any = None, *, keepdims: bool = False, ord: float = 2) -> Any:
    """sum(abs(x)**ord)**(1 / ord) over `axis`, with no overflow or underflow on the way.

    `ord` is any real number. inf and -inf give the greatest and the least abs(x), and 0 counts the
    elements that are not zero. Bool and integers become float64.

    No elements give 0, or inf if `ord` is negative.

    >>> zt.linalg.vector_norm([[3e200, -4e200], [1, 0]], axis=1, ord=1)
    array([7.e+200, 1.e+000])
    """
    x = as_inexact(x)
    return _finished(_of_vectors(x, ord, axis), x, axis, keepdims)


@composite("ztensor.linalg", note=_NOTE, numpy=(np.linalg.matrix_norm,))
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: float | str = "fro") -> Any:
    """A norm of each matrix in the last two axes. Bool and integers become float64.

    "fro" is the Euclidean norm of the elements. 1 is the greatest sum of abs(x) in a column, and
    inf that in a row; -1 and -inf are the least of those. 2 and -2 are the greatest and the least
    singular value, and "nuc" the sum of them all.

    For an empty matrix, a sum or the greatest of nothing is 0, and the least of nothing is inf.
    """
    x = as_inexact(x)
    if x.ndim < 2:
        raise ValueError(f"x must have at least two axes, and has {x.ndim}")
    return _finished(_of_matrices(x, ord, (-2, -1)), x, (-2, -1), keepdims)


@composite("ztensor.linalg", note=_NOTE, numpy=(np.linalg.norm,))
def norm(x: Any, /, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    """`vector_norm` over one axis, or `matrix_norm` over two, for empty input too.

    Without `axis` those are all of x's. Without `ord` it is the Euclidean norm, and x may then
    have any rank.
    """
    x = as_inexact(x)
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    if ord is None and (axis is None or len(axes) in (1, 2)):
        norms = _euclidean(x, axes)
    elif len(axes) in (1, 2):
        norms = (_of_vectors if len(axes) == 1 else _of_matrices)(x, ord, axes)
    else:
        raise ValueError(f"a norm is taken over one axis or two, not {len(axes)}")
    return _finished(norms, x, axes, keepdims)

"""The derivatives of the pseudoinverse at a constant rank (Golub and Pereyra, 1973).

They need no singular vectors, and so hold at repeated values too.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.levels import known_shape, rank_of
from .._core.record import define, primitive
from .._core.tracking import stop_gradient, untracked
from . import masks, sparing
from .derivatives import Tangents, sum_like, with_tensors
from .factorisation import epsilon_of, with_report
from .markers import like_operand
from .masks import Call, Mask
from .matrices import by_matrix
from .matrix_parts import adjoint
from .routines import launch, routine


@primitive()
def as_pseudoinverse(inverse: Any, x: Any, dropped: Any, /) -> Any:
    """`inverse`, a constant, with the derivatives of pinv(x).

    `dropped` is a row for each matrix, of the values that were cut off and are no rounding errors.
    """
    return inverse


def _keep_result(*operands: Any) -> tuple[Any, tuple[Any]]:
    inverse = as_pseudoinverse(*operands)
    return inverse, (inverse,)


def _chain(a: Any, b: Any, c: Any) -> Any:
    """a @ b @ c for p x q, q x p and p x q, by way of the smaller square.

    A trace may not know which that is, so both orders are taken, one of them over no terms.
    """
    p, q = a.shape[-2:]
    right, left = q * (q <= p), p * (q > p)
    return a[..., :right] @ (b[..., :right, :] @ c) + (a @ b[..., :left]) @ c[..., :left, :]


def _is_truncated(dropped: Any, inverse: Any) -> Any:
    """The rules are out by about the ratio of the largest dropped value to the smallest kept."""
    size = zt.max(zt.abs(stop_gradient(inverse)), (-2, -1), keepdims=True, empty=0)
    return zt.greater(zt.multiply(dropped, size), epsilon_of(inverse) ** 0.5)


def _null_space_terms(x: Any, y: Any, left: Any, right: Any) -> Any:
    """The sum of the terms with I - x @ y and I - y @ x, but for one whose null space is empty.

    That one is all rounding error, which a second derivative would magnify by cond(x)**2.
    """
    rank = zt.sum(zt.real(stop_gradient(x) * stop_gradient(y).mT), (-2, -1), keepdims=True)
    m, n = x.shape[-2:]
    return zt.where(rank + 0.5 > m, 0, left) + zt.where(rank + 0.5 > n, 0, right)


@with_tensors
def _vjp(dout: Any, wanted: Sequence[int], _: Any, x: Any, dropped: Any, y: Any, /) -> list[Any]:
    if 0 in known_shape(y):
        return [zt.zeros_like(untracked(x))]
    yh = adjoint(y)
    left, right = _chain(adjoint(dout), y, yh), _chain(yh, y, adjoint(dout))
    outside = _null_space_terms(x, y, left - _chain(x, y, left), right - _chain(right, y, x))
    gradient = outside - _chain(yh, dout, yh)
    return [with_report(sum_like(gradient, x), [_is_truncated(dropped, y)])]


@with_tensors
def _jvp(tangents: Tangents, _: Any, x: Any, dropped: Any, y: Any, /) -> Any:
    dx, yh = tangents[1], adjoint(y)
    left, right = _chain(y, yh, adjoint(dx)), _chain(adjoint(dx), yh, y)
    outside = _null_space_terms(x, y, left - _chain(left, x, y), right - _chain(y, x, right))
    rate = outside - _chain(y, dx, y)
    return with_report(rate, [_is_truncated(dropped, y)])


def _batch(batch: Any, op: Any, /, *operands: Any) -> Any:
    rank = rank_of(operands[0])
    return batch.wrap(op(*[batch.aligned(y, rank, broadcasts=True) for y in operands]))


def _undetermined(live: Mask, i: int, call: Call) -> Mask:
    is_truncated = zt.any(_is_truncated(*call.operands[2:]), -1, keepdims=True)
    return by_matrix(2)(masks.both(live, masks.simplified(is_truncated)), i, call)


def _spare(live: Mask, call: Call, saved: Sequence[Any], gradients: Any) -> list[Any]:
    """Zeros are their own pseudoinverse."""
    inverse, x, dropped, y = saved
    kept = sparing.is_finite(y, (-2, -1))
    if live is not None:
        kept = zt.any(zt.logical_or(kept, live), (-2, -1), keepdims=True)
    return [inverse, sparing.keeping(x, None, kept), dropped, sparing.keeping(y, None, kept)]


define(
    as_pseudoinverse,
    spare=_spare,
    name="pinv",
    key="linalg._pinv",
    infer=like_operand,
    is_identity=True,
    forward=_keep_result,
    vjp=_vjp,
    jvp=_jvp,
    batch=_batch,
    mask=by_matrix(2),
    undetermined=_undetermined,
    advice="rtol cuts off singular values that are not negligible, and the derivative, in lstsq "
    "too, takes them for 0. Lower rtol, or write the truncation with svd",
)


@routine("matrix_rank", shapes=lambda values: values)
def finite_values(values: Any, /) -> Any:
    """A count has no NaN with which to say that its matrix has no singular values."""
    if (is_nan := np.isnan(values)).any():
        index = tuple(np.argwhere(is_nan)[0, :-1].tolist())
        place = f" at batch index {index}" if index else ""
        raise np.linalg.LinAlgError(f"matrix_rank: x is not finite{place}")
    return values.copy()


@finite_values.on_cuda
def _finite_values_on_cuda(values: Any, /) -> Any:
    return launch("matrix_rank", [values, zt.isnan(values)], [values])[0]


define(
    finite_values,
    **finite_values.fields,
    key="linalg._finite_values",
    batch=lambda batch, op, values: batch.wrap(op(batch.data(values))),
)

"""Powers, inverses, linear systems, determinants and Cholesky's factor."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import backward, linalg
from .._core.levels import is_floating, is_tracked, known_shape, rank_of
from .._core.record import Rule, define
from .._ztensor import TensorBase
from . import batching, masks, sparing
from .derivatives import by_operand, with_tensors
from .masks import Call, Mask
from .matrix_parts import adjoint, half_triangle, identity_like, mirrored, substitute, triangle

# Up to this side det's tangent comes from a determinant a row, which suits singular matrices too.
LARGEST_EXPANDED_DET = 32
# Beyond this side inv's gradient is two products with the inverse that was saved.
LARGEST_INVERTED_AGAIN = 128
# Likewise for cholesky and its factor. Up to here one call of the kernel is the quicker.
LARGEST_FACTORISED_AGAIN = 48


def by_matrix(result_rank: int) -> Rule:
    """The mask rule by which a matrix is live if any of its result, of this rank, is."""

    def rule(live: Mask, i: int, call: Call) -> Mask:
        live = functools.reduce(masks.either, live.values()) if isinstance(live, dict) else live
        if live is None or live is True:
            return live
        axes = tuple(range(-min(result_rank, rank_of(live)), 0))
        live = zt.expand_dims(zt.any(live, axes), (-2, -1))
        return masks.fitted(live, call.operands[i], [live])

    return rule


def in_triangle(live: Mask, x: Any, lower: bool) -> Mask:
    """The mask of an operand of which only one triangle is read."""
    return live if live is None else triangle(zt.logical_and(live, masks.ones(x)), lower)


# Powers


def _matrix_power(v: Any, i: int, x: Any, **parameters: Any) -> Any:
    """The upper right block of the same power of [[x, v], [0, x]] (Mathias, 1996)."""
    side = x.shape[-1]
    rows = [zt.concat([x, v], axis=-1), zt.concat([zt.zeros_like(x), x], axis=-1)]
    return zt.matrix_power(zt.concat(rows, axis=-2), **parameters)[..., :side, side:]


def _batch_power(batch: Any, op: Any, x: Any, /, n: Any, **options: Any) -> Any:
    rank = max(rank_of(x) - 2, rank_of(n))
    return batch.wrap(op(batch.aligned(x, rank + 2), batch.aligned(n, rank), **options))


def _with_array_exponent(*operands: Any, n: Any, **options: Any) -> dict[str, Any]:
    """A negative scalar `n` would make integer matrices floating, which an array never does."""
    if isinstance(n, TensorBase) and not rank_of(n) and not is_floating(operands[-1].dtype):
        n = zt.reshape(n, ())
    return {"n": n, **options}


define(
    zt.matrix_power,
    jvp=by_operand(_matrix_power),
    mask=by_matrix(2),
    spare=sparing.in_stack,
    batch=_batch_power,
    prepare=_with_array_exponent,
    numpy=(np.linalg.matrix_power,),
    note="With P(j) = matrix_power(x.mT, j), dx is the sum over 0 <= j < n of\n"
    "P(j) @ dout @ P(n - 1 - j), in O(log n) time and memory. A negative n goes through "
    "`inv`.",
    example="""
    >>> zt.matrix_power([[1, 1], [1, 0]], [10, 90])[:, 0, 1]  # Fibonacci numbers
    array([                 55, 2880067194370816120])
    >>> zt.matrix_power(np.ones((5, 0, 0)), -3).shape
    (5, 0, 0)
    """,
)

# Inverses


def _invert(x: Any, /, **parameters: Any) -> tuple[Any, tuple[Any]]:
    inverse = linalg.inv(x, **parameters)
    return inverse, (inverse,)


@with_tensors
def _inv_vjp(
    dout: Any, wanted: Sequence[int], x: Any, inverse: Any, /, **options: Any
) -> list[Any]:
    # The kernel inverts again, but is one pass, and works on a 16-bit float in float32.
    side = known_shape(x)[-1]
    if inverse.dtype.itemsize < 4 or side is None or side <= LARGEST_INVERTED_AGAIN:
        return [backward.inv(dout, x, **options)]
    return [-(inverse.mT @ dout @ inverse.mT)]


define(
    linalg.inv,
    forward=_invert,
    vjp=_inv_vjp,
    spare=sparing.in_stack,
    jvp=by_operand(lambda v, i, x, inverse, **_: -(inverse @ v @ inverse)),
    mask=by_matrix(2),
    **batching.STACKED,
    numpy=(np.linalg.inv,),
    formula="dx = -inv(x).mT @ dout @ inv(x).mT",
    example="""
    >>> zt.linalg.inv([[[2.0]], [[0.0]]], singular="nan").ravel()
    array([0.5, nan])
    """,
)

# Determinants


def _det(v: Any, i: int, x: Any) -> Any:
    if not is_tracked(x):
        return zt.sum(backward.det(1.0, x) * v, (-2, -1))
    # The kernel's own derivative comes from this rule.
    if x.shape[-1] > LARGEST_EXPANDED_DET:
        return linalg.det(x) * linalg.trace(linalg.solve(x, v))
    is_own_row = identity_like(x)[:, :, None] > 0
    return zt.sum(linalg.det(zt.where(is_own_row, v[..., None, :, :], x[..., None, :, :])), -1)


@with_tensors
def _slogdet(tangents: dict[int, Any], x: Any, /) -> Any:
    rate = zt.sum(linalg.inv(x, singular="nan").mT * tangents[0], (-2, -1))
    return zt.zeros_like(rate), rate


define(
    linalg.det,
    jvp=by_operand(_det),
    mask=by_matrix(0),
    **batching.STACKED,
    spare=sparing.in_stack,
    numpy=(np.linalg.det,),
    formula="dx = dout * det(x) * inv(x).mT",
    note="That is the matrix of cofactors, which a singular matrix gets too.",
    example="""
    >>> zt.linalg.det(np.ones((2, 0, 0)))
    array([1., 1.])
    """,
    kernel_example="""
    >>> zt.backward.det(1.0, [[1.0, 2.0], [2.0, 4.0]]).tolist()
    [[4.0, -2.0], [-2.0, 1.0]]
    """,
)
define(
    linalg.slogdet,
    gives_sequence=True,
    jvp=_slogdet,
    mask=by_matrix(0),
    **batching.STACKED,
    spare=sparing.in_stack,
    numpy=(np.linalg.slogdet,),
    formula="dx = dout[1] * inv(x).mT",
    note="`dout` is a pair, like the result.",
)
linalg.SlogdetResult.__doc__ = (
    "What `slogdet` gives: det(x) = sign * exp(logabsdet). For 0 x 0 it is (1, 0)."
)

# Cholesky's factor


def _factorise(x: Any, /, **options: Any) -> tuple[Any, tuple[Any]]:
    factor = linalg.cholesky(x, **options)
    return factor, (factor,)


def _cholesky(v: Any, i: int, x: Any, factor: Any, upper: bool = False) -> Any:
    """L times the lower half of inv(L) v inv(L)' (Murray, 2016)."""
    if upper:
        return _cholesky(v.mT, i, x.mT, factor.mT).mT
    left = substitute(factor, mirrored(v, lower=True), lower=True)
    return factor @ half_triangle(substitute(factor, adjoint(left), lower=True), lower=True)


def _mirrored_cholesky_gradient(dout: Any, factor: Any) -> Any:
    """For an upper factor, and with its diagonal doubled. It has the kernel's steps and bits."""
    middle = half_triangle(zt.triu(dout) @ adjoint(factor), lower=False)
    left = substitute(factor, middle, lower=False)
    both = substitute(factor, adjoint(left), lower=False)
    return both + adjoint(both)


@with_tensors
def _cholesky_vjp(
    dout: Any, wanted: Sequence[int], x: Any, factor: Any, /, upper: bool = False
) -> list[Any]:
    side = known_shape(x)[-1]
    is_small = side is not None and side <= LARGEST_FACTORISED_AGAIN
    if factor.dtype.itemsize < 4 or (is_small and not (is_tracked(dout) or is_tracked(x))):
        return [backward.cholesky(dout, x, upper=upper)]
    if upper:
        return [half_triangle(_mirrored_cholesky_gradient(dout, factor), lower=False)]
    return [half_triangle(_mirrored_cholesky_gradient(adjoint(dout), adjoint(factor)), lower=True)]


def _one_triangle(live: Mask, i: int, call: Call) -> Mask:
    lower = not call.parameters.get("upper")
    return in_triangle(by_matrix(2)(live, i, call), call.operands[0], lower)


define(
    linalg.cholesky,
    forward=_factorise,
    vjp=_cholesky_vjp,
    jvp=by_operand(_cholesky),
    mask=_one_triangle,
    **batching.STACKED,
    spare=sparing.in_stack,
    numpy=(np.linalg.cholesky,),
    note="With L = cholesky(x), and P the lower triangle of L.mT @ dout with its diagonal\n"
    "halved, G = inv(L).mT @ P @ inv(L). dx is the lower triangle of G + G.mT, with its\n"
    "diagonal halved.",
    example="""
    >>> zt.linalg.cholesky([[4.0, 2.0], [2.0, 10.0]]).tolist()
    [[2.0, 0.0], [1.0, 3.0]]
    """,
)

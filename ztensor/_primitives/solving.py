"""Linear systems. The derivatives solve with the factors that the op has made."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import backward, linalg
from .._core.levels import rank_of
from .._core.record import define
from .._core.tracking import untracked
from .._ztensor import namespaces
from . import masks, sparing
from .derivatives import Tangents, by_operand, sum_like, with_tensors
from .markers import if_checked
from .masks import Call, Mask
from .matrices import by_matrix, in_triangle
from .matrix_parts import solve_real_triangle, triangle

_solve_keeping_factors = namespaces["ztensor.linalg"]["_solve_keeping_factors"]
_solve_with_factors = namespaces["ztensor.linalg"]["_solve_with_factors"]

# All three ops share their rules, which take a, b, the factors and the solution x.


def _columns(y: Any, b: Any) -> Any:
    """What is shaped like the solution, as matrices."""
    return y[..., None] if b.ndim == 1 else y


@with_tensors
def _vjp(
    dout: Any, wanted: Sequence[int], a: Any, b: Any, factors: Any, x: Any, /, **options: Any
) -> list[Any]:
    is_transposed = options.pop("transposed", False)
    if x.dtype.itemsize < 4:  # the kernel keeps its intermediates in float32
        matrix = a.mT if is_transposed else a
        found: list[Any] = [
            backward.solve(dout, matrix, b, wrt=i, **options) if i < 2 else None for i in wanted
        ]
        return [g.mT if i == 0 and is_transposed else g for i, g in zip(wanted, found, strict=True)]
    db = _solve_with_factors(a, _columns(dout, b), factors, transposed=not is_transposed, **options)

    def gradient(i: int) -> Any:
        if i == 0:
            left, right = (_columns(x, b), db) if is_transposed else (db, _columns(x, b))
            return backward.matmul(left, untracked(a), -right, wrt=0)
        return sum_like(db[..., 0] if b.ndim == 1 else db, b) if i == 1 else None

    return [*map(gradient, wanted)]


@with_tensors
def _jvp(tangents: Tangents, a: Any, b: Any, factors: Any, x: Any, /, **options: Any) -> Any:
    change = zt.zeros_like(_columns(x, b))
    if 0 in tangents:
        change = change - (tangents[0].mT if options.get("transposed") else tangents[0]) @ _columns(
            x, b
        )
    if 1 in tangents:
        change = change + _columns(tangents[1], b)
    rate = _solve_with_factors(a, change, factors, **options)
    return rate[..., 0] if b.ndim == 1 else rate


def _mask(live: Mask, i: int, call: Call) -> Mask:
    if rank_of(call.operands[1]) > 1:
        return by_matrix(2)(live, i, call) if i < 2 else None
    return by_matrix(1)(live, i, call) if i == 0 else masks.anywhere(live) if i == 1 else None


def _spared(live: Mask, call: Call, a: Any, b: Any, x: Any) -> list[Any]:
    """A column of x is needed if any of it is live, and a matrix if any of its columns is."""
    live = live.get(0) if isinstance(live, dict) else live
    if live is True:
        return [a, b, x]
    own_axes = (-1,) if rank_of(b) == 1 else (-2, -1)
    columns = live
    if live is not None:
        columns = zt.any(
            zt.logical_and(live, masks.ones(call.operands[-1])), own_axes[0], keepdims=True
        )
    is_spoilt = zt.logical_not(zt.all(sparing.is_finite(x), own_axes))
    is_spoilt = by_matrix(0)(is_spoilt, 0, call)
    is_sound = zt.logical_and(sparing.is_finite(a, (-2, -1)), zt.logical_not(is_spoilt))
    a = sparing.with_identities(a, _mask(live, 0, call), is_sound)
    b = sparing.keeping(b, masks.fitted(columns, call.operands[1], [columns]), sparing.is_finite(b))
    return [a, b, sparing.keeping(x, columns, sparing.is_finite(x))]


def _spare(live: Mask, call: Call, saved: Sequence[Any], gradients: Any) -> list[Any]:
    a, b, x = _spared(live, call, saved[0], saved[1], saved[3])
    fresh = _solve_keeping_factors(untracked(a), untracked(b), singular="nan")[1]
    return [a, b, if_checked(saved[2], fresh), x]


def _batch(batch: Any, op: Any, a: Any, b: Any, /, *factors: Any, **options: Any) -> Any:
    """The result is x, or x and the factors."""
    is_vector = rank_of(b) == 1
    is_shared = not any(map(batch.holds, (a, *factors)))
    if is_shared and all(rank_of(y) == 2 for y in (a, *factors)) and rank_of(b) <= 2:
        # One system, with columns for each example.
        columns = zt.moveaxis(batch.data(b), 0, -1)
        sides = zt.reshape(columns, (b.shape[0], math.prod(columns.shape[1:])))
        found = op(batch.below(a), sides, *map(batch.below, factors), **options)
        x, *kept = found if isinstance(found, tuple) else (found,)
        x = batch.wrap(zt.moveaxis(zt.reshape(x, columns.shape), -1, 0))
    else:
        operands = (a, zt.expand_dims(b, 1) if is_vector else b, *factors)
        rank = max(map(rank_of, operands))
        found = op(*[batch.aligned(y, rank) for y in operands], **options)
        x, *kept = found if isinstance(found, tuple) else (found,)
        x = batch.wrap(zt.squeeze(x, -1) if is_vector else x)
        if kept and not is_shared:
            return x, batch.wrap(zt.squeeze(kept[0], range(1, 1 + rank - rank_of(a))))
    return (x, batch.unbatched(kept[0])) if kept else x


def _factorise(a: Any, b: Any, /, **options: Any) -> tuple[Any, tuple[Any, Any]]:
    x, factors = _solve_keeping_factors(a, b, **options)
    return x, (untracked(factors), x)


def _keep_both(a: Any, b: Any, /, **options: Any) -> tuple[Any, tuple[Any, Any]]:
    x, residuals = _factorise(a, b, **options)
    return (x, residuals[0]), residuals


def _keep_solution(*operands: Any, **options: Any) -> tuple[Any, tuple[Any]]:
    x = _solve_with_factors(*operands, **options)
    return x, (x,)


_RULES = {"vjp": _vjp, "jvp": _jvp, "mask": _mask, "spare": _spare, "batch": _batch}

define(
    linalg.solve,
    forward=_factorise,
    **_RULES,
    numpy=(np.linalg.solve,),
    formula="db = solve(a.mT, dout); da = -db @ solve(a, b).mT",
    example="""
    >>> zt.linalg.solve([[2.0, 1.0], [1.0, 3.0]], [4.0, 7.0])
    array([1., 2.])
    """,
)
define(_solve_with_factors, forward=_keep_solution, **_RULES)
# The factors count as constants, since the rules above account for a by themselves.
define(
    _solve_keeping_factors,
    gives_sequence=True,
    forward=_keep_both,
    spare=_spare,
    vjp=lambda dout, *saved, **options: _vjp(dout[0], *saved, **options),
    jvp=lambda tangents, *saved, **options: (_jvp(tangents, *saved, **options), None),
    mask=lambda live, i, call: live.get(0) if live.get(0) is None else _mask(live[0], i, call),
    batch=_batch,
)

# Triangular systems, which need no factors. Here b is always matrices.


def _substitute(a: Any, b: Any, /, **options: Any) -> tuple[Any, tuple[Any]]:
    x = solve_real_triangle(a, b, **options)
    return x, (x,)


def _triangular_vjp(
    dout: Any, wanted: Sequence[int], a: Any, b: Any, x: Any, /, lower: bool, **options: Any
) -> list[Any]:
    db = solve_real_triangle(a.mT, dout, lower=not lower, **options)
    return [
        sum_like(db, b) if i else triangle(backward.matmul(db, untracked(a), -x, wrt=0), lower)
        for i in wanted
    ]


def _triangular_tangent(v: Any, i: int, a: Any, b: Any, x: Any, lower: bool, **options: Any) -> Any:
    return solve_real_triangle(a, v if i else triangle(v, lower) @ -x, lower=lower, **options)


def _triangular_mask(live: Mask, i: int, call: Call) -> Mask:
    live = by_matrix(2)(live, i, call)
    return live if i else in_triangle(live, call.operands[0], call.parameters["lower"])


define(
    solve_real_triangle,
    forward=_substitute,
    vjp=with_tensors(_triangular_vjp),
    jvp=by_operand(_triangular_tangent),
    mask=_triangular_mask,
    spare=lambda live, call, saved, gradients: _spared(live, call, *saved),
    batch=_batch,
)

"""The running product, maximum and logsumexp, and the linear recurrence that differentiates them.

Floats are in double precision, and `axis` counts from the end, so that a batch does not move it.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import backward
from .._core.abstract import Variable
from .._core.levels import bare, is_tracked
from .._core.record import Rule, define
from .._core.tracking import untracked
from .._ztensor import solve_recurrence
from . import batching, masks
from .derivatives import Tangents, conjugated, rounded, times, with_tensors
from .indexing import view
from .masks import Call, Mask
from .routines import Routine, launch, routine


def _previous(x: Any, first: Any, axis: int) -> Any:
    """x[i - 1] at each position i. For an empty axis `first` takes no room."""
    rest = [slice(None)] * (-1 - axis)
    head, tail = (view(x, key=(..., slice(end), *rest)) for end in (1, -1))
    return zt.concat([zt.full_like(head, first), tail], axis=axis)


# The linear recurrence


def _recurrence_shape(a: Variable, b: Variable, **_: Any) -> Variable:
    return Variable(b.shape, np.result_type(a.dtype, b.dtype, "float64"))


@routine("linear_recurrence", shapes=_recurrence_shape)
def recurrence(a: Any, b: Any, /, *, axis: int, reverse: bool) -> Any:
    """y[i] = b[i] + a[i] y[i - 1], or its transpose, y[i] = b[i] + a[i + 1] y[i + 1].

    A y of zero hands on zero even if `a` is infinite or NaN. So does an `a` that is False, whatever
    y is. csrc/cpu/recurrence.c has the method.
    """
    return solve_recurrence(a, b, axis + b.ndim, reverse)


@recurrence.on_cuda
def _recurrence_on_cuda(a: Any, b: Any, /, *, axis: int, reverse: bool) -> Any:
    y = _recurrence_shape(a, b)
    operands = [rounded(x, y.dtype) for x in (a, b)]
    return launch("recurrence", operands, [y], axis, reverse, a.dtype == bool)[0]


def _forwards(a: Any, b: Any, axis: int) -> Any:
    return recurrence(a, b, axis=axis, reverse=False)


def _backwards(a: Any, b: Any, axis: int) -> Any:
    return recurrence(a, b, axis=axis, reverse=True)


def _product(x: Any, y: Any) -> Any:
    """x y, which is zero wherever either is."""
    return times(zt.where(zt.isfinite(x) | (y != 0), x, 0), y)


@with_tensors
def _recurrence_vjp(
    dout: Any, wanted: Sequence[int], a: Any, b: Any, y: Any, /, axis: int, reverse: bool
) -> list[Any]:
    db, y = recurrence(conjugated(a), dout, axis=axis, reverse=not reverse), conjugated(y)
    earlier, later = (db, y) if reverse else (y, db)
    return [db if i else _product(later, _previous(earlier, 0, axis)) for i in wanted]


@with_tensors
def _recurrence_jvp(tangents: Tangents, a: Any, b: Any, y: Any, /, axis: int, reverse: bool) -> Any:
    terms = tangents.get(1)
    if (v := tangents.get(0)) is not None:
        if reverse:
            moved = zt.flip(_previous(zt.flip(_product(v, y), axis), 0, axis), axis)
        else:
            moved = _product(v, _previous(y, 0, axis))
        terms = moved if terms is None else terms + moved
    return recurrence(a, terms, axis=axis, reverse=reverse)


def _recurrence_mask(live: Mask, i: int, call: Call) -> Mask:
    if live is True:
        return True
    (a, b, _), axis, reverse = call.operands, call.parameters["axis"], call.parameters["reverse"]
    links = a if a.dtype == bool else masks.ones(a)
    reached = recurrence(links, zt.multiply(live, masks.ones(b)), axis=axis, reverse=not reverse)
    return masks.nonzero(_previous(reached, 0, axis) if reverse and i == 0 else reached)


def _saving_result(op: Routine) -> Rule:
    return lambda *operands, **parameters: (y := bare(op(*operands, **parameters)), (y,))


define(
    recurrence,
    **recurrence.fields,
    key="linear_recurrence",
    forward=_saving_result(recurrence),
    vjp=_recurrence_vjp,
    jvp=_recurrence_jvp,
    mask=_recurrence_mask,
    batch=lambda batch, op, a, b, **parameters: batch.wrap(op(*batch.data((a, b)), **parameters)),
)


def _up_to_the_last_live(live: Mask, i: int, call: Call) -> Mask:
    if live is True:
        return True
    x = masks.ones(call.operands[0])
    return masks.nonzero(backward.cumulative_sum(live, x, call.parameters["axis"]))


def _without_dead_tail(dout: Any, axis: int, *arrays: Any) -> list[Any]:
    """With 1 for what is not finite after the last dout, lest a second derivative count on it."""
    if not is_tracked(arrays[0]):
        return [*arrays]
    later = backward.cumulative_sum(zt.not_equal(dout, 0), masks.ones(arrays[0]), axis)
    return [zt.where(zt.logical_or(later, zt.isfinite(x)), x, 1) for x in arrays]


def _define_scan(op: Routine, **fields: Any) -> None:
    standard = {
        "key": op.__name__,
        "batch": batching.STACKED["batch"],
        "mask": _up_to_the_last_live,
    }
    define(op, **op.fields, **standard | fields)


def _accumulated(ufunc: np.ufunc, x: Any, axis: int) -> Any:
    """NumPy would walk the other axes of an empty x, however long they are."""
    y = np.empty(x.shape, x.dtype)
    return ufunc.accumulate(x, axis, x.dtype, y) if x.size else y


def _accumulated_on_cuda(name: str, x: Any, /, *, axis: int) -> Any:
    """The kernels take the widest dtype of each kind."""
    widest = {"b": "uint64", "u": "uint64", "i": "int64", "c": "complex128"}
    wide = rounded(x, widest.get(x.dtype.kind, "float64"))
    return rounded(launch(name, [wide], [wide], axis)[0], x.dtype)


# Products: y[i] = x[i] y[i - 1], so the tangent is a recurrence with the factors x.


@routine("cumulative_prod", shapes=lambda x, axis: x)
def running_product(x: Any, /, *, axis: int) -> Any:
    return _accumulated(np.multiply, x, axis)


running_product.on_cuda(functools.partial(_accumulated_on_cuda, "running_product"))


def _product_vjp(dout: Any, wanted: Sequence[int], x: Any, y: Any, /, axis: int) -> list[Any]:
    x, y = _without_dead_tail(dout, axis, x, y)
    after, before = _backwards(conjugated(x), dout, axis), _previous(conjugated(y), 1, axis)
    # Past a zero, the later factors may overflow although no result does.
    is_cut_off = zt.logical_and(zt.isinf(after), zt.equal(before, 0))
    return [times(zt.where(is_cut_off, 0, after), before)]


def _product_jvp(tangents: Tangents, x: Any, y: Any, /, axis: int) -> Any:
    return _forwards(x, times(tangents[0], _previous(y, 1, axis)), axis)


_define_scan(
    running_product, forward=_saving_result(running_product), vjp=_product_vjp, jvp=_product_jvp
)

# Maxima: y[i] is the mean of the elements so far that equal it.


@routine("cumulative_max", shapes=lambda x, axis: x)
def running_max(x: Any, /, *, axis: int) -> Any:
    return _accumulated(np.maximum, x, axis)


running_max.on_cuda(functools.partial(_accumulated_on_cuda, "running_max"))


def _ties(x: Any, y: Any, axis: int) -> tuple[Any, Any, Any]:
    """Where the maximum y stays as it was, where x equals it, and how many have equalled it."""
    x, y = untracked(x), untracked(y)
    stays, is_top = zt.equal(y, _previous(y, math.nan, axis)), zt.equal(x, y)
    return stays, is_top, _forwards(stays, is_top, axis)


def _max_vjp(dout: Any, wanted: Sequence[int], x: Any, y: Any, /, axis: int) -> list[Any]:
    stays, is_top, count = _ties(x, y, axis)
    shares = _backwards(stays, zt.divide(dout, zt.maximum(count, 1)), axis)
    # As in `max`, a NaN's derivative is NaN in every element that went into it.
    undefined = times(zt.where(zt.isnan(y), dout, 0.0), math.nan)
    return [
        zt.add(zt.where(is_top, shares, 0), backward.cumulative_sum(undefined, undefined, axis))
    ]


def _max_jvp(tangents: Tangents, x: Any, y: Any, /, axis: int) -> Any:
    stays, is_top, count = _ties(x, y, axis)
    return zt.divide(_forwards(stays, zt.where(is_top, tangents[0], 0), axis), count)


_define_scan(
    running_max,
    forward=_saving_result(running_max),
    vjp=_max_vjp,
    jvp=_max_jvp,
    is_piecewise_linear=True,
    selects=True,
    mask=masks.routed,
)

# Sums of exponentials: y[i] = level[i] + log(s[i]), where s[i] is the sum so far of
# exp(x - level[i]), and the level is the maximum so far, rounded to a whole number. Since that
# seldom moves, s is rescaled only a few times before a term ceases to matter, on any length.


def _relative(x: Any, level: Any) -> Any:
    """exp(x - level) for x up to about the level. At an infinite level, an x of inf counts 1."""
    return zt.exp(zt.where(zt.isinf(x), zt.minimum(untracked(x), 0), zt.subtract(x, level)))


def _levels(peak: Any, axis: int) -> tuple[Any, Any]:
    """The levels, and the factors that take a sum from one to the next."""
    level = zt.round(peak)
    return level, _relative(_previous(level, -math.inf, axis), level)


def _logsumexp_so_far(x: Any, /, *, axis: int) -> Any:
    """The maximum plus log1p of the other terms over its own, for any x.

    At each step the smaller of x and the earlier maximum joins those others. The error is within
    4 ULP of the larger of the result and the maximum.
    """
    peak = running_max(x, axis=axis)
    level, factors = _levels(peak, axis)
    joining = zt.minimum(x, _previous(peak, -math.inf, axis))
    others = _forwards(factors, _relative(joining, level), axis)
    return zt.where(zt.isfinite(peak), peak + zt.log1p(others * zt.exp(level - peak)), peak)


@routine("cumulative_logsumexp", shapes=lambda x, axis: x)
def running_logsumexp(x: Any, /, *, axis: int) -> Any:
    return _logsumexp_so_far(x, axis=axis)


running_logsumexp.on_cuda(_logsumexp_so_far)


def _terms(x: Any, axis: int) -> tuple[Any, Any, Any]:
    """The factors, the terms and 1 / s. Any levels give the same y, so they count as constants."""
    level, factors = _levels(running_max(untracked(x), axis=axis), axis)
    terms = _relative(x, level)
    sums = _forwards(factors, terms, axis)
    return factors, terms, zt.reciprocal(zt.where(zt.equal(sums, 0), 1, sums))


def _logsumexp_vjp(dout: Any, wanted: Sequence[int], x: Any, /, axis: int) -> list[Any]:
    factors, terms, scale = _terms(_without_dead_tail(dout, axis, x)[0], axis)
    return [times(_backwards(factors, times(dout, scale), axis), terms)]


def _logsumexp_jvp(tangents: Tangents, x: Any, /, axis: int) -> Any:
    factors, terms, scale = _terms(x, axis)
    return times(_forwards(factors, times(tangents[0], terms), axis), scale)


_define_scan(running_logsumexp, vjp=_logsumexp_vjp, jvp=_logsumexp_jvp)

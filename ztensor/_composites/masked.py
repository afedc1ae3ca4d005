"""`where=` on the reductions and the softmaxes, which is size zero in disguise.

Each puts a harmless value in the place of the elements that are left out, and calls the plain op.
`zt.where` selects, so what stood there reaches no derivative. A row with nothing selected gets what
the plain op gives for an empty array.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.devices import device_of, move
from .._core.dispatch import as_one_array
from .._core.levels import (
    as_tensor,
    bare,
    dtype_of,
    is_complex,
    is_floating,
    is_inexact,
    known_shape,
    shape_of,
)
from .._primitives.checks import require_all, require_shape
from .._primitives.derivatives import broadcast_with, complex_dtype
from .._primitives.weighted_logsumexp import in_common
from .._transforms.calls import as_array
from .._ztensor import tracers_in
from .composite import op_and_kernel
from .precision import double_dtype

Function = Callable[..., Any]


def mask_for(label: str, x: Any, where: Any) -> Any:
    """As in NumPy, `where` cannot make x larger. The empty list, of float64, is a mask too."""
    is_literal = isinstance(where, bool | np.bool_ | list | tuple) and not tracers_in(where)
    where = as_array(as_one_array(where), label, "where")
    where = move(where, to=device_of(x)) if is_literal else where
    shapes = known_shape(where), known_shape(x)
    if where.dtype.kind != "b" and 0 not in shapes[0]:
        raise TypeError(f"where must be made of booleans, not of {where.dtype}")
    if shapes[0] and (shapes[0] != shapes[1] or None in shapes[0]):
        message = f"{label}: where of shape {shapes[0]} does not broadcast to x's shape {shapes[1]}"
        require_shape(shape_of(where), shape_of(x)[-where.ndim :], ValueError, message, also=1)
    return where if where.dtype.kind == "b" else zt.astype(where, bool)


def _selected(x: Any, where: Any, fill: Any = False) -> Any:
    """False and True stand for 0 and 1, since they change no dtype."""
    return as_tensor(zt.where(where, x, fill))


def _count(where: Any, x: Any, axis: Any, keepdims: bool) -> Any:
    return as_tensor(zt.sum(broadcast_with(where, [x]), axis, keepdims=keepdims))


def _length(x: Any, axis: Any, keepdims: bool) -> Any:
    return zt.sum(zt.ones_like(x.detach(), dtype=bool), axis, keepdims=keepdims)


def _of_nothing(op: Any, x: Any, **options: Any) -> Any:
    """A NumPy scalar of the result's dtype, which is on no device."""
    return bare(op(np.empty(0, x.dtype), **options))


def _is_empty(x: Any) -> bool:
    return 0 in known_shape(x)


# Sums, products and truths


def _with_identity(identity: bool, op: Any, x: Any, where: Any, *axis: Any, **options: Any) -> Any:
    return op(_selected(x, where, identity), *axis, **options)


# Moments. They are worked out in float64, and rounded once.


def _mean_of(selected: Any, count: Any, axis: Any, keepdims: bool) -> Any:
    total = zt.sum(selected, axis, dtype=double_dtype(selected), keepdims=keepdims)
    return total / zt.maximum(count, 1)


def _spread_of(op: Any, x: Any, where: Any, axis: Any, keepdims: bool, correction: Any) -> Any:
    """An element that is set to the mean adds nothing to the squares, so only the divisor differs.

    The mean is taken twice, so that equal elements have a spread of exactly 0.
    """
    count = _count(where, x, axis, True)
    x = _selected(x - _mean_of(x.detach(), count, axis, True), where)
    spread = op(_selected(x, where, _mean_of(x, count, axis, True)), axis, keepdims=True, empty=0)
    divisor = zt.where(count > 0, zt.maximum(count - correction, 0), 1)
    scale = _length(x, axis, True) / divisor
    spread = spread * (zt.sqrt(scale) if op is zt.std else scale)
    return spread if keepdims else zt.sum(spread, axis)


def _moment(
    op: Any, x: Any, where: Any, axis: Any = None, keepdims: bool = False, **options: Any
) -> Any:
    x = _selected(x, where)
    if _is_empty(x):
        return op(x, axis, keepdims=keepdims, **options)
    nothing = _of_nothing(op, x, **options)
    dtype = complex_dtype(nothing.dtype) if is_complex(x) else nothing.dtype
    x, count = zt.astype(x, dtype, copy=False), _count(where, x, axis, keepdims)
    if op is zt.mean:
        y = _mean_of(x, count, axis, keepdims)
    else:
        y = _spread_of(op, x, where, axis, keepdims, correction_in(options))
    return zt.where(count > 0, zt.astype(y, nothing.dtype), nothing)


def correction_in(options: dict[str, Any]) -> Any:
    given = (options.get(name) for name in ("correction", "ddof"))
    return next((value for value in given if value is not None), 0)


# Extremes


def weakest(op: Any, dtype: np.dtype[Any]) -> Any:
    """The value that no other loses to."""
    seeks_least = op in (zt.min, zt.argmin)
    if dtype.kind in "iu":
        return np.iinfo(dtype).max if seeks_least else np.iinfo(dtype).min
    if is_inexact(dtype):
        end = math.inf if seeks_least else -math.inf
        return complex(end, end) if dtype.kind == "c" else end
    return seeks_least


def _extreme(
    op: Any, x: Any, where: Any, axis: Any = None, keepdims: bool = False, empty: Any = None
) -> Any:
    fill = weakest(op, dtype_of(x))
    x, over = _selected(x, where, fill), {"axis": axis, "keepdims": keepdims}
    y = op(x, **over, empty=empty)
    if _is_empty(x):
        return y
    # Where the selected elements equal the fill, they must not tie with it.
    count = _count(where, x, **over)
    if op in (zt.argmax, zt.argmin):
        peak = (zt.max if op is zt.argmax else zt.min)(x.detach(), **over, empty=fill)
        first = zt.argmax(broadcast_with(where, [x]), **over, empty=0)
        y = zt.where(peak == fill, first, y)
    elif is_floating(x.dtype):
        share = zt.where(y == fill, _length(x, **over) / zt.maximum(count, 1), 1)
        y = y * zt.astype(share, y.dtype)
    if empty is not None:
        return zt.where(count > 0, y, _of_nothing(op, x, empty=empty))
    place = "in x" if axis is None else f"in a row of x along axis {axis}"
    require_all(
        count > 0,
        message=f"{op.__name__}: no element is selected {place}, and nothing has no "
        f"{op.__name__}; pass empty= to say what to give instead",
    )
    return y


# Sums of exponentials. An element of -inf has no weight in them unless all are -inf, so a row with
# fewer than two elements is treated apart.


def _normalized(left_out: float, op: Any, x: Any, where: Any, axis: Any = -1) -> Any:
    x = _selected(x, where, -math.inf)
    if _is_empty(x):
        return op(x, axis)
    count = _count(where, x, axis, True)
    is_alone = zt.logical_and(x == -math.inf, zt.where(count == 1, where, count == 0))
    return _selected(op(zt.where(is_alone, 0, x), axis), where, left_out)


def _logsumexp(op: Any, x: Any, where: Any, axis: Any = None, keepdims: bool = False) -> Any:
    x = _selected(x, where, -math.inf)
    if _is_empty(x):
        return op(x, axis, keepdims=keepdims)
    count = _count(where, x, axis, True)
    x = zt.where(zt.logical_or(where, count > 1), x, 0)
    few = zt.where(count == 1, zt.sum(x, axis, keepdims=True), -math.inf)
    y = zt.where(count > 1, op(x, axis, keepdims=True), few)
    return y if keepdims else zt.sum(y, axis)


def _weighted_logsumexp(
    x: Any, b: Any, where: Any, axis: Any = None, keepdims: bool = False
) -> Any:
    x = _selected(x, where, -math.inf)
    # A row with nothing selected gets terms of 1, whose derivatives are finite.
    is_bare = _count(where, x, axis, True) == 0
    y = zt.logsumexp(zt.where(is_bare, 0, x), axis, keepdims=True, b=_selected(b, where, is_bare))
    y = zt.where(is_bare, -math.inf, y)
    return y if keepdims else zt.sum(y, axis)


# The calls


def _delegate(op: Any, rule: Function) -> None:
    """Has a composite answer the calls of the op, and of its kernel, that give `where`."""

    def plain(x: Any, /, *, axis: Any, where: Any, options: dict[str, Any]) -> Any:
        return rule(op, x, mask_for(op.__name__, x, where), *axis, **options)

    def weighted(x: Any, b: Any, /, *, axis: Any, where: Any, options: dict[str, Any]) -> Any:
        x, b, dtype = in_common(x, b)
        where = mask_for(op.__name__, x, where)
        return zt.astype(_weighted_logsumexp(x, b, where, *axis, **options), dtype, copy=False)

    plain.__name__ = weighted.__name__ = op.__name__

    def answer(own: Any, without_b: Function, with_b: Function) -> Function:
        count = own._operand_count

        def call(*args: Any, where: Any, **options: Any) -> Any:
            if where is True:
                return own(*args, **options)
            given = {"wrt": options.pop("wrt")} if "wrt" in options else {}
            given |= {"axis": args[count:], "where": where, "options": options}
            if (b := options.pop("b", None)) is None:
                return without_b(*args[:count], **given)
            return with_b(*args[:count], b, **given)

        return call

    pairs = zip((op, op._record.kernel), op_and_kernel(plain), op_and_kernel(weighted), strict=True)
    for own, *composites in pairs:
        if own:
            own._delegate("where", answer(own, *composites))


_RULES: dict[Any, Function] = {
    **dict.fromkeys([zt.sum, zt.any], functools.partial(_with_identity, False)),
    **dict.fromkeys([zt.prod, zt.all], functools.partial(_with_identity, True)),
    **dict.fromkeys([zt.mean, zt.var, zt.std], _moment),
    **dict.fromkeys([zt.max, zt.min, zt.argmax, zt.argmin], _extreme),
    zt.logsumexp: _logsumexp,
    zt.softmax: functools.partial(_normalized, 0.0),
    zt.log_softmax: functools.partial(_normalized, -math.inf),
}
for _op, _rule in _RULES.items():
    _delegate(_op, _rule)

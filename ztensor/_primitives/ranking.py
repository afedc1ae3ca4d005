"""Stable orders and searches along the last axis of ndarrays, made of NumPy's vectorised sorts.

Those sorts are not stable, so ties are put right afterwards. NaN comes after any number and is tied
with another NaN, and -0.0 is tied with 0.0. Complex numbers have NumPy's order.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# A shorter row is left to NumPy's stable sort.
_SHORT = 32
# Selection is for up to this many runs of consecutive ranks, which hold at most this share of all.
_MOST_RUNS = 8
_LARGEST_SHARE = 1 / 16


def _precedes(a: Array, b: Array) -> Array:
    kind = np.result_type(a, b).kind
    if kind == "c":
        return _precedes_in_parts(a, b)
    result: Array = ~(a >= b) & (a == a) if kind == "f" else a < b
    return result


def _precedes_in_parts(a: Array, b: Array) -> Array:
    """The first of these that differs decides: which parts are NaN, the real, the imaginary."""
    first, second = (2 * np.isnan(z.real) + np.isnan(z.imag) for z in (a, b))
    by_parts = _precedes(a.real, b.real) | (~_precedes(b.real, a.real) & _precedes(a.imag, b.imag))
    return np.where(first == second, by_parts, first < second)


def order_reversed(x: Array) -> Array:
    """Keys whose ascending order is x's descending one, with NaN still last. It undoes itself."""
    return np.negative(x) if x.dtype.kind in "fc" else np.invert(x)


def with_zeros_of(x: Array, y: Array, axis: int) -> Array:
    """y, a rearrangement of x along the axis, with the signs of its zeros in their order in x."""
    if x.dtype.kind == "f" and not x.all():
        source, target = np.moveaxis(x, axis, -1), np.moveaxis(y, axis, -1)
        target[target == 0] = source[source == 0]
    return y


def stable_order(x: Array) -> Array:
    """`np.argsort(x, stable=True)`, which is a radix sort for narrow integers but else is slow."""
    n = x.shape[-1]
    if x.itemsize < 4 or x.dtype.kind == "c" or not _SHORT <= n < 2**31:
        return np.argsort(x, stable=True)
    order = np.argsort(x)
    y = np.take_along_axis(x, order, -1)
    is_new = _precedes(y[..., :-1], y[..., 1:])
    if not is_new.all():
        # The high bits number the groups of equal elements, so a sort permutes only within them.
        order[..., 1:] |= np.cumsum(is_new, -1) << 32
        order.sort()
        order &= 2**32 - 1
    return order


def _selected(x: Array, start: int, stop: int) -> Array:
    """`stable_order(x)[:, start:stop]` of a matrix. Only the values in that range are sorted."""
    rest = np.partition(x, start)[:, start:]
    least = rest[:, :1].copy()
    rest.partition(stop - start - 1)
    greatest = rest[:, stop - start - 1, None]
    is_below = _precedes(x, least)
    rows, columns = np.divmod(np.flatnonzero(~(is_below | _precedes(greatest, x))), x.shape[1])
    columns = columns[np.lexsort((x[rows, columns], rows))]
    # Some of the elements that tie with the least may rank before `start`.
    firsts = np.searchsorted(rows, np.arange(len(x))) + start - is_below.sum(1)
    found: Array = columns[firsts[:, None] + np.arange(stop - start)]
    return found


def _picked(table: Array, indices: Array) -> Array:
    rank = max(table.ndim, indices.ndim)
    table, indices = (y.reshape((1,) * (rank - y.ndim) + y.shape) for y in (table, indices))
    return np.take_along_axis(table, indices, -1)


def order_at(x: Array, ranks: Array) -> Array:
    """`stable_order(x)[..., ranks]`, for rows that are not empty. The leading axes broadcast."""
    n = x.shape[-1]
    if n >= _SHORT and x.dtype.kind != "c":
        wanted = np.unique(ranks)
        runs = np.split(wanted, np.flatnonzero(np.diff(wanted) > 1) + 1)
        if len(runs) <= _MOST_RUNS and len(wanted) <= n * _LARGEST_SHARE:
            matrix = x.reshape(-1, n)
            table = np.hstack([_selected(matrix, run[0], run[-1] + 1) for run in runs])
            return _picked(table.reshape(*x.shape[:-1], -1), np.searchsorted(wanted, ranks))
    return _picked(stable_order(x), ranks)


def insertion_points(rows: Array, values: Array, side: Any) -> Array:
    """`np.searchsorted` in each row. The leading axes broadcast."""
    if rows.ndim == 1:
        return np.searchsorted(rows, values, side)
    n = rows.shape[-1]
    found = np.zeros(np.broadcast_shapes((*rows.shape[:-1], 1), values.shape), np.int64)
    # All the searches bisect in step. Each settles one bit of its answer, the highest first.
    for bit in reversed(range(n.bit_length())):
        trial = found + (1 << bit)
        last = _picked(rows, np.minimum(trial, n) - 1)
        is_passed = _precedes(last, values) if side == "left" else ~_precedes(values, last)
        found = np.where(is_passed & (trial <= n), trial, found)
    return found

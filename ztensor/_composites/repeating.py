"""Ops that show each element several times."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import _ops as zt
from .._core.abstract import as_integer
from .._core.devices import device_of, move
from .._core.levels import as_tensor, bare, is_batched, known_shape
from .._core.number import is_number
from .._core.record import attach
from .._core.views import link
from .._primitives.batching import lengths
from .._primitives.checks import require_all, require_shape
from .._ztensor import tracers_in, wrap
from .composite import composite
from .lengths import as_length, emptied, is_empty, positions, require, with_length
from .operands import array_of, as_integers


def _repeated_alike(x: Any, count: Any, axis: int) -> Any:
    shape = with_length(x.shape, axis, x.shape[axis] * count)
    if is_empty(shape):
        return emptied(x, shape)
    spread = (*x.shape[: axis + 1], count, *x.shape[axis + 1 :])
    return zt.reshape(zt.broadcast_to(zt.expand_dims(x, axis + 1), spread), shape, copy=True)


def _repeated_each(x: Any, counts: Any, axis: int) -> Any:
    message = f"repeats has the shape {{}}, and axis {axis} has {{}}"
    require_shape(counts.shape, [x.shape[axis]], ValueError, message, also=1)
    if known_shape(counts) == (None,):
        counts = zt.broadcast_to(counts, x.shape[axis])
    require_all(zt.min(counts, empty=0) >= 0, message="repeats must not be negative")
    ends = zt.cumulative_sum(counts)  # of which the first to overflow is negative
    require_all(zt.min(ends, empty=0) >= 0, message="repeats sum past the limit of 64 bits")
    total = as_integer(bare(zt.max(ends, empty=0)))
    if is_empty(shape := with_length(x.shape, axis, total)):
        return emptied(x, shape)
    # A result's source is the number of runs that have ended by there.
    endings = zt.segment_sum(zt.ones_like(counts), ends, total + 1)
    return zt.take(x, move(zt.cumulative_sum(endings)[:-1], to=device_of(x)), axis)


@composite(
    "ztensor",
    keeps_labels=True,
    note="Each element of dx is the sum of dout over its copies.",
    numpy=(np.repeat,),
)
def repeat(x: Any, /, repeats: Any, axis: Any = None) -> Any:
    """Each element along `axis`, or of the flattened x for None, so many times in a row.

    `repeats` is one count, or a vector with one for each element. The result's length then depends
    on its values, as `nonzero`'s does, so it cannot be batched. Counts of 0 give an empty result.

    >>> zt.repeat([1, 2, 3], 2), zt.repeat([1, 2, 3], [2, 0, 1])
    (array([1, 1, 2, 2, 3, 3]), array([1, 1, 3]))
    """
    x = array_of(x)
    if axis is None or not x.ndim:
        x, axis = zt.reshape(x, -1), 0 if axis is None else axis
    axis = normalize_axis_index(axis, x.ndim)
    if is_number(repeats):
        return _repeated_alike(x, as_length(repeats, "repeats"), axis)
    counts = as_integers(repeats, "repeat", "repeats")
    if is_batched(counts):
        raise TypeError("under vmap, batched repeats would give each example a length of its own")
    if known_shape(counts) in [(), (1,)]:
        return _repeated_alike(x, as_length(zt.reshape(counts, ()), "repeats"), axis)
    return _repeated_each(x, counts, axis)


def _windows(x: Any, /, *, widths: tuple[Any, ...], axes: tuple[int, ...]) -> Any:
    """No op makes overlapping strides, so a Tensor's windows are gathered."""
    shape = [*x.shape, *widths]
    for width, axis in zip(widths, axes, strict=True):
        require(width <= shape[axis], f"a window is longer than axis {axis}")
        shape[axis] = shape[axis] - width + 1
    if isinstance(x, np.ndarray) and not tracers_in(widths):
        return np.lib.stride_tricks.sliding_window_view(x, widths, axes)
    x = as_tensor(x)
    if is_empty(shape):
        return emptied(x, shape)
    for width, axis in zip(widths, axes, strict=True):
        starts = positions(0, x.shape[axis] - width + 1, x)
        x = zt.moveaxis(zt.take(x, starts[:, None] + positions(0, width, x), axis), axis + 1, -1)
    return x


attach(_windows, aliases=lambda x, **_: True)


@composite(
    "ztensor",
    gives_view=True,
    note="Each element of dx is the sum of dout over the windows that hold it.",
    numpy=(np.lib.stride_tricks.sliding_window_view,),
)
def sliding_window_view(x: Any, /, window_shape: Any, axis: Any = None) -> Any:
    """A read-only view of every window of these lengths along these axes, by default all.

    A length n becomes the n - w + 1 places of the window, whose own axes go last. A window of
    length 0 gives an empty result. The windows of a Tensor take memory of their own.

    >>> zt.sliding_window_view([1, 2, 3, 4], 3).tolist()
    [[1, 2, 3], [2, 3, 4]]
    """
    x = zt.reshape(x, ()) if is_number(x) or x is None else x
    given = range(x.ndim) if axis is None else lengths(axis)
    if len(lengths(window_shape)) != len(given):
        raise ValueError(
            f"window_shape has {len(lengths(window_shape))} lengths for {len(given)} axes"
        )
    parameters = {
        "widths": tuple(as_length(width, "window_shape") for width in lengths(window_shape)),
        "axes": tuple(normalize_axis_index(operator.index(k), x.ndim) for k in given),
    }
    zt.expand_dims(x, range(len(given)))  # which refuses a dtype or a rank that no op takes
    windows = _windows(x, **parameters)
    if tracers_in(x):
        windows = wrap(windows)
        link(windows, x, _windows, parameters)
    return windows

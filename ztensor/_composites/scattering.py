"""Ops that add values up at the places that integers name."""

from typing import Any, SupportsIndex

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import _ops as zt
from .._core.abstract import as_integer
from .._core.devices import device_of, move
from .._core.levels import bare, is_batched, known_shape
from .._primitives.checks import require_all, require_shape
from .._primitives.derivatives import rounded
from .composite import composite
from .lengths import as_length, broadcast_length, is_zero, larger, positions, with_length
from .operands import array_of, as_integers
from .precision import as_double, require_real, result_dtype, working_dtype


def _check_shapes(x: Any, indices: Any, values: Any, axis: Any) -> None:
    rank = 1 if axis is None else x.ndim
    if indices.ndim != rank:
        raise ValueError(f"indices has the shape {known_shape(indices)}, and must have rank {rank}")
    taken = indices.shape
    if axis is not None:
        axis = normalize_axis_index(axis, rank)
        taken = with_length([*map(broadcast_length, x.shape, taken)], axis, taken[axis])
    message = "values has the shape {}, which does not broadcast to {}"
    require_shape(values.shape, taken[max(rank - values.ndim, 0) :], ValueError, message, also=1)


@composite(
    "ztensor",
    note="dx is dout, and the values' gradient is take_along_axis(dout, indices, axis).",
)
def scatter_add(x: Any, indices: Any, values: Any, /, axis: Any = -1) -> Any:
    """x, with values[..., j, ...] added at [..., indices[..., j, ...], ...] along `axis`.

    It is the transpose of `take_along_axis`: x and `indices` have one rank and broadcast along the
    other axes, and `values` broadcasts to the shape that would be taken. The result is a new array
    of x's shape, with the dtype of x + values.

    Repeated indices add up, negative ones count from the end, and one out of range is an
    IndexError. Empty indices add nothing.

    >>> zt.scatter_add([10, 20, 30], [0, 2, 0], [1, 2, 4])
    array([15, 20, 32])
    """
    x = array_of(x)
    dtype, device = result_dtype(zt.add, x, values), device_of(x)
    working = working_dtype(dtype)
    x, values = rounded(x, working), rounded(array_of(values, device, working), working)
    if array_of(indices).dtype == bool:
        raise TypeError("indices must be made of integers, not of bool")
    indices = move(as_integers(indices, "scatter_add", "indices"), to=device)
    _check_shapes(x, indices, values, axis)
    # Each element of x is a segment.
    ids = zt.take_along_axis(zt.reshape(positions(0, x.size, x), x.shape), indices, axis)
    sums = zt.segment_sum(zt.broadcast_to(values, ids.shape).ravel(), ids.ravel(), x.size)
    return rounded(x + zt.reshape(sums, x.shape), dtype)


def _count_of_bins(x: Any, minlength: Any) -> Any:
    if is_zero(x.shape[0]):
        return minlength
    if is_batched(x):
        if is_zero(minlength):
            raise TypeError("under vmap all examples need one length; give it as minlength")
        return minlength
    require_all(zt.min(x, empty=0) >= 0, message="x must not be negative")
    greatest = as_integer(bare(zt.max(x, empty=0)))
    return larger(greatest + (x.shape[0] > 0), minlength)


@composite(
    "ztensor", operand_count=2, note="The weights' gradient is dout[x].", numpy=(np.bincount,)
)
def bincount(x: Any, /, weights: Any = None, minlength: SupportsIndex = 0) -> Any:
    """How often each of 0, 1, ... max(x) is in the vector x, or the sum of its weights in float64.

    The result has at least `minlength` elements, which are all that an empty x gives. Its length
    depends on x's values, as `nonzero`'s does. So where `vmap` batches x it is just `minlength`,
    and a value beyond that is an IndexError.

    >>> zt.bincount([0, 2, 2]), zt.bincount([0, 2, 2], [0.5, 1.0, 2.0], minlength=4)
    (array([1, 0, 2]), array([0.5, 0. , 3. , 0. ]))
    """
    x = as_integers(x, "bincount", "x")
    if x.ndim != 1:
        raise ValueError(f"x must be a vector, and has the shape {known_shape(x)}")
    if weights is None:
        weights = zt.ones_like(x)
    else:
        require_real(weights=weights)
        weights = as_double(array_of(weights))
        require_shape(weights.shape, x.shape, ValueError, "weights has the shape {}, and x has {}")
    count = _count_of_bins(x, as_length(minlength, "minlength"))
    return zt.segment_sum(weights, move(x, to=device_of(weights)), count)

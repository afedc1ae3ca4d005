"""Sorting, selecting and searching."""

from typing import Any, Literal, NamedTuple, SupportsIndex

from numpy.lib.array_utils import normalize_axis_index

from .. import _ops as zt
from .._core.devices import device_among
from .._core.levels import known_shape
from .._namespaces import public_tuple
from .._primitives import order
from .._primitives.checks import require_all, require_shape
from .composite import composite
from .lengths import as_length, require
from .operands import as_integers, as_operand, beside, require_one_device

# Arguments


def _along(x: Any, axis: Any) -> tuple[Any, int]:
    """The operand, flattened if there is no axis, and the axis as counted from the end."""
    x = as_operand(x)
    if axis is None:
        return zt.reshape(x, -1), -1
    return x, normalize_axis_index(axis, x.ndim) - x.ndim


def _pair(label: str, x1: Any, x2: Any) -> tuple[Any, Any]:
    device = device_among(x1, x2)
    pair = as_operand(x1, device), as_operand(x2, device)
    require_one_device(label, *pair)
    return pair


def _partitioned(label: str, op: Any, x: Any, kth: Any, axis: Any) -> Any:
    x, axis = _along(x, axis)
    kth, n = as_integers(kth, label, "kth"), x.shape[axis]
    if kth.ndim > 1:
        raise ValueError(f"{label}: kth must have rank 0 or 1, but has shape {known_shape(kth)}")
    message = f"{label}: kth is out of bounds for axis {axis + x.ndim} of shape {known_shape(x)}"
    require_all(((kth >= -n) & (kth < n)) | (n == 0), message=message)
    return op(x, kth, axis=axis)


# Sorting

_NO_GRADIENT = "The result does not vary smoothly with the operands, so that is zeros."


@composite("ztensor", note="Each element gets the dout of its place in the stable order.")
def sort(
    x: Any, /, axis: SupportsIndex | None = -1, *, descending: bool = False, stable: bool = True
) -> Any:
    """x in ascending order along `axis`, or flattened for None. An empty x gives an empty result.

    NaN comes last, also if `descending`. Equal elements, such as -0.0 and 0.0, keep their order,
    whatever `stable` is. Complex numbers go by their real parts, and then by their imaginary parts.

    >>> zt.sort([2.0, np.nan, -1.0]), zt.sort([2.0, np.nan, -1.0], descending=True)
    (array([-1.,  2., nan]), array([ 2., -1., nan]))
    """
    x, axis = _along(x, axis)
    return order.sort_along(x, axis=axis, descending=bool(descending))


@composite("ztensor", keeps_labels=True, note=_NO_GRADIENT)
def argsort(
    x: Any, /, axis: SupportsIndex | None = -1, *, descending: bool = False, stable: bool = True
) -> Any:
    """The int64 indices along `axis` that put x in the order of `sort`. An empty x gives none.

    Equal elements keep their order. Without `stable` they may not, which is faster.

    >>> zt.argsort([5, 3, 5]), zt.argsort([5, 3, 5], descending=True)
    (array([1, 0, 2]), array([0, 2, 1]))
    """
    x, axis = _along(x, axis)
    return order.argsort_along(x, axis=axis, descending=bool(descending), stable=bool(stable))


# Selecting


@composite(
    "ztensor", note="Each element gets the dout of its new place. Equal ones keep their order."
)
def partition(x: Any, /, kth: Any, axis: SupportsIndex | None = -1) -> Any:
    """x rearranged along `axis` so that place `kth` holds what it would after `sort`.

    Nothing before it is greater and nothing after it less; the order within the two sides is
    NumPy's, which depends on the processor, and on CUDA they are sorted. `kth` may be several
    places, and counts from the end if negative. An empty axis takes any.

    >>> float(zt.partition([7.0, 1.0, 9.0, 4.0], 1)[1])
    4.0
    """
    return _partitioned("partition", order.partition_along, x, kth, axis)


def argpartition(x: Any, kth: Any, axis: Any = -1) -> Any:
    """The answer to `np.argpartition`."""
    return _partitioned("argpartition", order.argpartition_along, x, kth, axis)


@public_tuple("ztensor")
class TopKResult(NamedTuple):
    """What `top_k` gives: the values, and their indices along the axis."""

    values: Any
    indices: Any


@composite("ztensor", note="The elements that were picked get the dout of `values`, the rest 0.")
def top_k(
    x: Any, /, k: SupportsIndex, axis: SupportsIndex | None = -1, largest: bool = True
) -> Any:
    """The named pair (values, indices) of the k largest elements along `axis`, or the k smallest.

    They are the first k of the stable `sort`, descending if `largest`: NaN is taken only once the
    numbers have run out, and of equal elements the earliest. k is from 0, for an empty result, to
    the length of the axis.

    >>> zt.top_k([1.0, 9.0, 4.0, 9.0], 3)
    TopKResult(values=array([9., 9., 4.]), indices=array([1, 3, 2]))
    """
    x, axis = _along(x, axis)
    count = as_length(k, "k")
    message = f"top_k: k is out of range for axis {axis + x.ndim} of shape {known_shape(x)}"
    require(count <= x.shape[axis], message)
    rows = zt.moveaxis(x, axis, -1)
    found = order.argsort_at(rows, zt.arange(count), descending=bool(largest))
    indices = zt.moveaxis(found, -1, axis)
    return TopKResult(zt.take_along_axis(x, indices, axis), indices)


# Searching


@composite("ztensor", note=_NO_GRADIENT)
def searchsorted(
    x1: Any, x2: Any, /, *, side: Literal["left", "right"] = "left", sorter: Any = None
) -> Any:
    """For each element of x2, the int64 index at which it would go into the sorted vector x1.

    That is before the elements equal to it, or with `side="right"` after them. x1 is in the order
    of `sort`, unless `sorter` has the indices that put it so. An empty x1 gives zeros.

    >>> zt.searchsorted([1, 2, 2, 5], [2, 9]), zt.searchsorted([1, 2, 2, 5], [2, 9], side="right")
    (array([1, 4]), array([3, 4]))
    """
    x1, x2 = _pair("searchsorted", x1, x2)
    if x1.ndim != 1:
        raise ValueError(f"searchsorted: x1 must be a vector, but has shape {known_shape(x1)}")
    if not isinstance(side, str) or side not in ("left", "right"):
        raise ValueError(f"searchsorted: side must be 'left' or 'right', not {side!r}")
    if sorter is not None:
        sorter = as_integers(sorter, "searchsorted", "sorter")
        message = "searchsorted: sorter has shape {}, but x1 has {}"
        require_shape(sorter.shape, x1.shape, ValueError, message)
        x1 = zt.take(x1, beside(x1, sorter))
    return zt.reshape(order.search_rows(x1, zt.reshape(x2, -1), side=side), x2.shape)


@composite("ztensor", note=_NO_GRADIENT)
def isin(x1: Any, x2: Any, /, *, invert: bool = False) -> Any:
    """Whether each element of x1 equals any of x2, or with `invert` none.

    x2 may have any shape. NaN equals nothing, and nothing is in an empty x2.

    >>> zt.isin([1.0, 2.0, np.nan], [2.0, np.nan])
    array([False,  True, False])
    """
    x1, x2 = _pair("isin", x1, x2)
    found = zt.reshape(order.rows_contain(zt.reshape(x2, -1), zt.reshape(x1, -1)), x1.shape)
    return zt.logical_not(found) if invert else found

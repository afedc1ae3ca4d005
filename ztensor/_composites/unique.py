"""The distinct elements of an array. Their number depends on data, as that of `nonzero` does."""

import math
from typing import Any, NamedTuple

from .. import _ops as zt
from .._core.levels import is_batched
from .._namespaces import public_tuple
from .._primitives.order import argsort_along, sort_along
from .composite import composite
from .operands import as_operand


@public_tuple("ztensor")
class UniqueAllResult(NamedTuple):
    """What `unique_all` gives."""

    values: Any
    indices: Any
    inverse_indices: Any
    counts: Any


@public_tuple("ztensor")
class UniqueCountsResult(NamedTuple):
    """What `unique_counts` gives."""

    values: Any
    counts: Any


@public_tuple("ztensor")
class UniqueInverseResult(NamedTuple):
    """What `unique_inverse` gives."""

    values: Any
    inverse_indices: Any


def _group_numbers(is_first: Any, order: Any) -> Any:
    """Each segment has one element, so the sum only undoes the permutation."""
    return zt.segment_sum(zt.cumulative_sum(is_first) - 1, order, order.shape[0])


def ranks_of_slices(x: Any, axis: Any) -> Any:
    """Each slice's place among the distinct ones, in lexical order. Each column costs a sort."""
    rows = zt.moveaxis(x, axis, 0)
    rows = zt.reshape(rows, (rows.shape[0], math.prod(rows.shape[1:])))
    order = zt.arange(rows.shape[0], device=x.device)
    for column in reversed(zt.unstack(rows, 1)):
        order = zt.take(order, argsort_along(zt.take(column, order), axis=-1))
    y = zt.take(rows, order, 0)
    is_first = zt.concat([zt.ones_like(order[:1], dtype=bool), zt.any(y[1:] != y[:-1], 1)])
    return _group_numbers(is_first, order)


def distinct(label: str, x: Any, fields: tuple[str, ...], equal_nan: bool = False) -> list[Any]:
    """These fields of a UniqueAllResult."""
    x = as_operand(x)
    if is_batched(x):
        raise TypeError(
            f"{label}: under vmap each example would have a length of its own; keep the shape, and "
            "compare the neighbours in zt.sort(x)"
        )
    flat = zt.reshape(x, -1)
    if {"indices", "inverse_indices"}.isdisjoint(fields):
        y = sort_along(flat, axis=-1)
    else:
        order = argsort_along(flat, axis=-1)
        y = zt.take(flat, order)
    differs = (y[1:] != y[:-1]) & ~zt.isnan(y[:-1]) if equal_nan else y[1:] != y[:-1]
    is_first = zt.concat([zt.ones_like(y[:1], dtype=bool), differs])
    (starts,) = zt.nonzero(is_first)
    rules = {
        "values": lambda: zt.take(y, starts),
        "indices": lambda: zt.take(order, starts),
        "inverse_indices": lambda: zt.reshape(_group_numbers(is_first, order), x.shape),
        "counts": lambda: zt.concat([starts[1:], zt.full_like(starts[:1], flat.shape[0])]) - starts,
    }
    return [rules[field]() for field in fields]


_NOTE = "The first occurrence of each value gets that value's dout, and the others 0."


@composite("ztensor", note=_NOTE)
def unique_values(x: Any, /) -> Any:
    """The distinct elements of x, as a vector in ascending order. An empty x has none.

    Each NaN is distinct, and they come last. Of -0.0 and 0.0, the one that occurs first is kept.

    >>> zt.unique_values([[3, 1], [3, 2]])
    array([1, 2, 3])
    """
    return distinct("unique_values", x, ("values",))[0]


@composite("ztensor", note=_NOTE)
def unique_counts(x: Any, /) -> Any:
    """The named pair (values, counts): `unique_values(x)`, and how often each occurs.

    Both are empty for an empty x.

    >>> zt.unique_counts([3, 1, 3])
    UniqueCountsResult(values=array([1, 3]), counts=array([1, 2]))
    """
    return UniqueCountsResult(*distinct("unique_counts", x, UniqueCountsResult._fields))


@composite("ztensor", note=_NOTE)
def unique_inverse(x: Any, /) -> Any:
    """The named pair (values, inverse_indices): `unique_values(x)`, and each element's index there.

    So `values[inverse_indices]` is x, in its shape. Both are empty for an empty x.

    >>> zt.unique_inverse([3, 1, 3])
    UniqueInverseResult(values=array([1, 3]), inverse_indices=array([1, 0, 1]))
    """
    return UniqueInverseResult(*distinct("unique_inverse", x, UniqueInverseResult._fields))


@composite("ztensor", note=_NOTE)
def unique_all(x: Any, /) -> Any:
    """The named tuple (values, indices, inverse_indices, counts), all empty for an empty x.

    `indices` has the first occurrence of each value in the flattened x. The rest are as in
    `unique_inverse` and `unique_counts`.

    >>> zt.unique_all([3, 1, 3]).indices
    array([1, 0])
    """
    return UniqueAllResult(*distinct("unique_all", x, UniqueAllResult._fields))

"""Works with lengths, which in a trace may be unknown, so that Python cannot branch on them."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any

from .. import _ops as zt
from .._core.abstract import as_integer, is_abstract
from .._core.devices import device_of
from .._core.levels import as_tensor, bare, rank_of, trace_with_data
from .._primitives.checks import require_shape


def require(holds: Any, message: str) -> None:
    """Raises a ValueError unless a comparison of lengths holds: now, or when the Program runs."""
    if holds is not True:
        require_shape([holds * 1], [1], ValueError, message)


def holds(comparison: Any) -> bool:
    """Of lengths. Under jit the answer becomes a condition, and with no data at all it is False."""
    return (type(comparison) is bool or bool(trace_with_data(comparison))) and bool(comparison)


def as_length(n: Any, name: str) -> Any:
    """Python's int, or a traced one, that is not negative."""
    is_integer = n.dtype.kind in "iu" if hasattr(n, "dtype") else hasattr(n, "__index__")
    if not is_integer or rank_of(n):
        raise TypeError(f"{name} must be an integer, not {getattr(n, 'dtype', type(n).__name__)}")
    n = as_integer(bare(n)) if is_abstract(n) else operator.index(n)
    require(n >= 0, f"{name} must not be negative")
    return n


def larger(m: Any, n: Any) -> Any:
    return m + (m < n) * (n - m)


def broadcast_length(m: Any, n: Any) -> Any:
    """If they do not broadcast it is one of them, for the op that gets it to refuse."""
    if type(m) is int:
        return n if m == 1 else m
    return broadcast_length(n, m) if type(n) is int else m + (m == 1) * (n - m)


def is_zero(n: Any) -> bool:
    """Whether it is known to be."""
    return type(n) is int and n == 0


def is_empty(shape: Iterable[Any]) -> bool:
    """Whether it is known to be."""
    return any(map(is_zero, shape))


def emptied(x: Any, shape: Sequence[Any]) -> Any:
    """An empty result that costs nothing, and that transforms follow as they do x."""
    return zt.reshape((x if x.ndim else x[None])[:0], shape)


def positions(start: Any, stop: Any, like: Any, dtype: str = "int64") -> Any:
    """start, start + 1, ... up to `stop`, on the device of `like`."""
    return as_tensor(zt.arange(start, stop, dtype=dtype, device=device_of(like)))


def along(vector: Any, axis: int, rank: int) -> Any:
    """The vector in the shape that broadcasts along this axis of an array of this rank."""
    return zt.expand_dims(vector, range(1, rank - axis))


def with_length(shape: Sequence[Any], axis: int, length: Any) -> tuple[Any, ...]:
    return (*shape[:axis], length, *shape[axis + 1 :])

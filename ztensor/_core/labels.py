"""Warns where pandas or xarray would give another result than a transform does.

An op on a Tensor and a labelled array reads that as a plain one. The result remembers what each of
its axes would be there (`_labels`), and later ops hand that on.
"""

import contextlib
import sys
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _ops as zt
from .._ztensor import TensorBase, tracers_in
from .abstract import is_abstract
from .devices import move
from .diagnostics import transforming, warn
from .levels import Operands, Parameters, innermost, is_floating, known_shape, rank_of
from .record import Record, kind_of


class Axis(NamedTuple):
    # The type that it came from: "Series", "DataFrame" or "DataArray".
    source: str
    # A pandas Index, or None without coordinates and after positions were taken.
    labels: Any
    # Of a dimension of xarray's.
    name: Any = None
    # Whether the array is known to hold NaN. Only a trace, which has no data to look at, sets it.
    holds_nan: bool = False

    def agrees_with(self, other: "Axis") -> bool:
        if self.name is not None and other.name is not None and self.name != other.name:
            return False
        return self.labels is None or other.labels is None or bool(self.labels.equals(other.labels))


# An entry for each axis, or no entries if none is labelled.
Labels = tuple[Axis | None, ...]


def _is_a(x: Any, module: str, name: str) -> bool:
    return isinstance(x, getattr(sys.modules.get(module), name, ()))


def labels_of(x: Any) -> Labels:
    if isinstance(x, TensorBase):
        return x._labels or ()
    if type(x) is np.ndarray:
        return ()
    for source in ("Series", "DataFrame"):
        if _is_a(x, "pandas", source):
            return tuple(Axis(source, index) for index in x.axes)
    if _is_a(x, "xarray", "DataArray"):
        return tuple(Axis("DataArray", x.indexes.get(name), name) for name in x.dims)
    return ()


def forgotten(x: Any) -> Any:
    """A new result without its labels, where NumPy would give an ndarray."""
    if isinstance(x, TensorBase):
        x._labels = None
    return x


def _padded(labels: Labels, rank: int) -> Labels:
    return (None,) * (rank - len(labels)) + labels


def _with(labels: Labels, /, **fields: Any) -> Labels:
    return tuple(axis and axis._replace(**fields) for axis in labels)


def _names(labels: Labels) -> list[Any]:
    return [axis.name for axis in labels if axis and axis.name is not None]


def _warn_of_labels(name: str) -> None:
    warn(
        f"{name}: two operands have labels that disagree. pandas and xarray would align them, but "
        "here they are combined by position; align them first, as with b.reindex_like(a) or "
        "xr.broadcast(a, b), or pass .to_numpy() if positions are meant"
    )


# Operands that meet


def _merged(a: Axis | None, b: Axis | None) -> Axis | None:
    if a is None or b is None:
        return a or b
    if a.source == "Series":  # which gives way to the other types
        a, b = b, a
    labels = b.labels if a.labels is None else a.labels
    return a._replace(labels=labels, holds_nan=a.holds_nan or b.holds_nan)


def _broadcast(name: str, operands: Operands) -> Labels:
    found: Labels = ()
    for labels in filter(None, map(labels_of, operands)):
        pairs = [*zip(_padded(found, len(labels)), _padded(labels, len(found)), strict=True)]
        if all(a.agrees_with(b) for a, b in pairs if a and b):
            found = tuple(_merged(a, b) for a, b in pairs)
        else:
            _warn_of_labels(name)
    return found


def _of_product(name: str, x: Any, y: Any) -> Labels:
    left, right = (_padded(labels_of(z), rank_of(z)) for z in (x, y))
    inner = max(len(right) - 2, 0)
    a, b = left[-1], right[inner]
    rows, columns = left[:-1], right[:inner] + right[inner + 1 :]
    # xarray sums over every dimension that the two share.
    if (a and b and not a.agrees_with(b)) or {*_names(rows)} & {*_names(columns)}:
        _warn_of_labels(name)
    return _with(rows + columns, holds_nan=False) if len(right) <= 2 else ()


def check_mask(x: Any, mask: Any) -> None:
    """Compares the mask that indexes x with whichever axes have its lengths."""
    if not (transforming.depth and labels_of(x)):
        return
    for axis, length in zip(labels_of(mask), known_shape(mask), strict=False):
        pairs = zip(labels_of(x), known_shape(x), strict=True)
        met = [other for other, n in pairs if n == length or None in (n, length)]
        if axis and met and all(other and not other.agrees_with(axis) for other in met):
            _warn_of_labels("indexing")


# The axes of one operand


def _indexed(labels: Labels, key: tuple[Any, ...]) -> Labels:
    rest, found = [*labels], list[Axis | None]()
    spare = len(labels) - sum(item is not None and item is not ... for item in key)
    for item in key:
        if item is None:
            found.append(None)
        elif item is ...:
            found, rest = found + rest[:spare], rest[spare:]
        elif not isinstance(item, slice):
            del rest[0]
        elif (axis := rest.pop(0)) is None:
            found.append(None)
        else:
            is_known = axis.labels is not None and not tracers_in(item)
            found.append(axis._replace(labels=axis.labels[item] if is_known else None))
    return _with((*found, *rest), holds_nan=False)


def _taken(labels: Labels, axis: int | None, rank: int) -> Labels:
    """Positions were chosen on purpose, so the axis keeps only its type and its name."""
    if axis is None and len(labels) > 1:
        return ()
    k, count = (axis or 0) % len(labels), rank - len(labels) + 1
    picked = _with(labels[k : k + 1], labels=None) if count == 1 else (None,) * count
    return _with(labels[:k] + picked + labels[k + 1 :], holds_nan=False)


def _reduced(labels: Labels, axis: Any, rank: int) -> Labels:
    if axis is None:
        return ()
    gone = {k % len(labels) for k in np.ravel(axis).tolist()}
    if rank == len(labels):
        return tuple(None if k in gone else kept for k, kept in enumerate(labels))
    return tuple(kept for k, kept in enumerate(labels) if k not in gone)


def _holds_nan(x: Any) -> bool:
    if is_abstract(x):
        return any(axis.holds_nan for axis in labels_of(x) if axis)
    data = innermost(x) if isinstance(x, TensorBase) else np.asarray(x)
    is_inexact = hasattr(data, "dtype") and (is_floating(data.dtype) or data.dtype.kind == "c")
    return is_inexact and bool(move(zt.any(zt.isnan(data)), to="cpu"))


def _of_one_operand(record: Record, x: Any, parameters: Parameters, result: Any) -> Labels:
    op, labels, axis = record.op, labels_of(x), parameters.get("axis")
    if not (labels and isinstance(x, TensorBase)) or tracers_in(axis):
        return ()
    is_reduction = kind_of(op, "keepdims") == "flag"
    # NumPy's reductions call the methods of the same names.
    if (is_reduction and record.numpy) or record.name in ("cumulative_sum", "cumulative_prod"):
        if _holds_nan(x):
            warn(
                f"{record.name}: pandas and xarray would skip the NaN in the object that this "
                "stands for, but here it counts; use .dropna() or .fillna(value) first"
            )
        labels = _with(labels, holds_nan=False)
    if is_reduction:
        return _reduced(labels, axis, rank_of(result))
    if record.name in ("take", "repeat"):
        return _taken(labels, axis, rank_of(result))
    if op is zt.permute_dims:
        order = parameters.get("axes")
        return labels[::-1] if order is None else tuple(labels[k] for k in order)
    if op is zt.squeeze:
        ones = [k for k, length in enumerate(known_shape(x)) if length == 1]
        return _reduced(labels, ones if axis is None else axis, rank_of(result))
    if record.aliases and "key" in parameters:
        return _indexed(labels, parameters["key"])
    # What moves elements in any other way gives a plain array in NumPy too.
    moves = any(kind_of(op, name) in ("indices", "offsets") for name in parameters)
    if moves or record.fills or (record.aliases and op is not zt.astype):
        return ()
    return labels if known_shape(x) == known_shape(result) else ()


def hand_on(record: Record, operands: Operands, parameters: Parameters, result: Any) -> None:
    """Labels the result of an op, after a warning if pandas or xarray would give another."""
    if not (transforming.depth and operands and isinstance(result, TensorBase)):
        return
    name = record.op.__name__
    aligns = record.is_elementwise or record.op is zt.matmul
    if any(isinstance(x, np.matrix) for x in (operands if aligns else operands[:1])):
        warn(
            f"{name}: an np.matrix is read as a plain array, so `*`, `**` and indexing will "
            "differ on the result; convert it with np.asarray, and write `@` for a product"
        )
    labelled = [x for x in operands if labels_of(x)]
    if not labelled:
        return
    if aligns and _captures.indexes is not None:
        foreign = [x for x in labelled if not isinstance(x, TensorBase)]
        _captures.indexes |= {id(index): index for index in _indexes_in(foreign)}
    if record.is_elementwise:
        labels = _broadcast(name, operands)
        if is_abstract(result):
            keeps_nan = record.op is not zt.where and is_floating(result.dtype)
            labels = _with(labels, holds_nan=keeps_nan and any(map(_holds_nan, labelled)))
    elif aligns:
        labels = _of_product(name, *operands)
    elif record.is_composite and len(operands) > 1:
        labels = _broadcast(name, operands)
    else:
        labels = _of_one_operand(record, operands[0], parameters, result)
    rank = rank_of(result)
    result._labels = _padded(labels, rank) if any(labels) and len(labels) <= rank else None


# Methods whose defaults differ


def _is_frame(labels: Labels) -> bool:
    sources = {axis and axis.source for axis in labels}
    return len(labels) == 2 and "DataFrame" in sources and sources <= {"DataFrame", "Series"}


def check_defaults(x: Any, op: Any, args: tuple[Any, ...], options: Parameters) -> None:
    """Of a reduction that is called as a method."""
    labels, name = labels_of(x), op.__name__
    if _is_frame(labels) and not args and "axis" not in options:
        warn(
            f".{name}() would work by column on the DataFrame that this stands for, and takes all "
            "elements here; give axis=0 or axis=None"
        )
    is_from_pandas = any(axis.source != "DataArray" for axis in labels if axis)
    has_ddof = kind_of(op, "ddof") == "real"
    if is_from_pandas and has_ddof and not options.keys() & {"ddof", "correction"}:
        warn(
            f".{name}() would have ddof=1 on the pandas object that this stands for, and has "
            "NumPy's ddof=0 here; give ddof="
        )


def check_flattened(x: Any, name: str) -> None:
    if len(labels := labels_of(x)) > 1 and all(labels):
        warn(
            f"{name} would keep the axes of the DataFrame or DataArray that this stands for, and "
            "flattens them here; give axis="
        )


# The arguments of a Program or of vmap


class _Captures(threading.local):
    indexes: dict[int, Any] | None = None


_captures = _Captures()


@contextlib.contextmanager
def capturing() -> Iterator[Iterable[Any]]:
    """Collects the Indexes of the labelled arrays that a function reaches through its closure."""
    outer, _captures.indexes = _captures.indexes, {}
    try:
        yield _captures.indexes.values()
    finally:
        _captures.indexes = outer


def _indexes_in(arrays: Iterable[Any]) -> list[Any]:
    axes = (axis for x in arrays for axis in labels_of(x) if axis)
    return [axis.labels for axis in axes if axis.labels is not None and len(axis.labels)]


def _overlap(indexes: Sequence[Any]) -> bool:
    """Whether two of these, which have one length, share a label and are not equal."""
    # Equal ones start alike, so each needs comparing with only one other.
    by_start: dict[Any, Any] = {}
    for index in indexes:
        start = None if sys.modules["pandas"].isna(index[0]) is True else index[0]
        if not by_start.setdefault(start, index).equals(index):
            return True
    if len(by_start) == 1:
        return False
    first, *others = (index.unique().to_flat_index() for index in by_start.values())
    if any(index.dtype != first.dtype for index in others):
        first, *others = (index.astype(object) for index in (first, *others))
    return bool(first.append(others).has_duplicates)


def check_arguments(name: str, arguments: Sequence[Any], captured: Iterable[Any] = ()) -> None:
    """It is not known which of them meet, so this warns of what looks like a wrong order."""
    orders: dict[frozenset[Any], list[Any]] = {}
    by_length = defaultdict(list)
    for x in filter(labels_of, arguments):
        names = _names(labels_of(x))
        if orders.setdefault(frozenset(names), names) != names:
            return _warn_of_labels(name)
        for index in _indexes_in([x]):
            by_length[len(index)].append(index)
    if not by_length:
        return None
    # Whether captured arrays meet each other was seen in the trace.
    groups = [[*by_length[len(index)], index] for index in captured if len(index) in by_length]
    if any(_overlap(group) for group in (*by_length.values(), *groups) if len(group) > 1):
        _warn_of_labels(name)
    return None

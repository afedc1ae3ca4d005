"""Warns where pandas or xarray would align operands that a transform combines by position.

An op on a Tensor and a labelled array reads that as a plain one. Its labels stay with the result
(`_labels`), and with later results for as long as they have an axis of that length.
"""

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .diagnostics import transforming, warn


class Axis(NamedTuple):
    length: int
    # A pandas Index. An axis of xarray's has a name, and an Index only if it has coordinates.
    labels: Any
    name: Any = None

    def agrees_with(self, other: "Axis") -> bool:
        if None not in (self.name, other.name) and self.name != other.name:
            return False
        return self.labels is None or other.labels is None or bool(self.labels.equals(other.labels))


Labels = tuple[Axis, ...]


def _is_a(x: Any, module: str, name: str) -> bool:
    return isinstance(x, getattr(sys.modules.get(module), name, ()))


def labels_of(x: Any) -> Labels:
    if _is_a(x, "pandas", "Series") or _is_a(x, "pandas", "DataFrame"):
        return tuple(Axis(len(index), index) for index in x.axes)
    if _is_a(x, "xarray", "DataArray"):
        return tuple(Axis(n, x.indexes.get(name), name) for name, n in x.sizes.items())
    return (x._labels if hasattr(type(x), "_labels") else None) or ()


def _agree(labels: Labels, others: Labels) -> bool:
    """Axes of one length meet in order. Where one side has more, any of them may be the one."""
    for length in {axis.length for axis in labels} & {axis.length for axis in others}:
        groups = ([axis for axis in side if axis.length == length] for side in (labels, others))
        few, many = sorted(groups, key=len)
        if len(few) == len(many):
            agree = all(map(Axis.agrees_with, few, many))
        else:
            agree = all(any(map(axis.agrees_with, many)) for axis in few)
        if not agree:
            return False
    return True


def warn_of_labels(name: str) -> None:
    warn(
        f"{name}: two operands have labels that disagree. pandas and xarray would align them, but "
        "here they are combined by position; align them first, as with b.reindex_like(a), or pass "
        ".to_numpy() if positions are meant"
    )


def combined(name: str, operands: Iterable[Any]) -> Labels:
    """The labels of the operands of an op that aligns them, after a warning if they disagree."""
    found: Labels = ()
    for x in operands if transforming.depth else ():
        if isinstance(x, np.matrix):
            warn(
                f"{name}: an np.matrix is read as a plain array, so `*`, `**` and indexing will "
                "differ on the result; convert it with np.asarray, and write `@` for a product"
            )
        labels = labels_of(x)
        if labels and found and not _agree(found, labels):
            warn_of_labels(name)
        elif len(labels) > len(found):
            found = labels
        else:
            found += tuple(a for a in labels if all(a.length != b.length for b in found))
    return found


def hand_on(labels: Labels, result: Any) -> None:
    if labels and hasattr(type(result), "_labels"):
        lengths = {n for n in result.shape if type(n) is int}
        has_unknown = not all(type(n) is int for n in result.shape)
        result._labels = tuple(a for a in labels if has_unknown or a.length in lengths) or None


def check_arguments(name: str, arguments: Iterable[Any]) -> None:
    """A Program cannot know which of its arguments meet, so it warns of labels that overlap."""
    axes = [axis for x in arguments for axis in labels_of(x) if axis.labels is not None]
    for k, a in enumerate(axes):
        for b in axes[:k]:
            if a.length == b.length and not a.agrees_with(b) and a.labels.isin(b.labels).any():
                return warn_of_labels(name)
    return None


def check_correction(x: Any, name: str, options: dict[str, Any]) -> None:
    is_from_pandas = any(axis.name is None for axis in labels_of(x))
    if is_from_pandas and not options.keys() & {"ddof", "correction"}:
        warn(
            f".{name}() would have ddof=1 on the pandas object that this stands for, and has "
            "NumPy's ddof=0 here; give ddof="
        )

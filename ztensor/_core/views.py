"""Views of Tensors, which see an assignment as NumPy's do although no value ever changes.

A view has a link, `(parent, op, parameters, is_tracked)`, and shares a *view group* with its
parent. An assignment gives the group's root a new value and raises the group's version. A view of
an older version computes its value again, from its parent, when it is next read:

    row = y[0]      # row._link is (y, view, {"key": (0,)}, True)
    y[0, 1] = 5     # y now holds assign(y, 5, key=(0, 1)), and row is stale
    row.sum()       # first runs view(y, key=(0,)) again
"""

import math
from typing import Any

import numpy as np

from .. import _ops as zt
from .._ztensor import DeviceArray, TensorBase, tracers_in, wrap
from .abstract import is_abstract
from .diagnostics import warn
from .hooks import hooks
from .levels import innermost, known_shape
from .tracking import tracking

Link = tuple[Any, Any, dict[str, Any], bool]

# What a layout has for an unknown length.
_ANY_LENGTH = 101


def link(view: Any, parent: Any, op: Any, parameters: dict[str, Any]) -> None:
    """Links the result of `op(parent, **parameters)` to its parent, if NumPy would give a view."""
    is_array = type(parent) is hooks.tensor_type  # and no traced number
    if is_array and op._record.aliases(parent, **parameters):
        view._link_to(parent, op, parameters)


def path_to(x: Any) -> tuple[Any, list[Link]]:
    """The root of x's group, and the links that lead from there to x."""
    links = []
    while x._link is not None:
        links.append(x._link)
        x = x._link[0]
    return x, links[::-1]


def is_written(x: Any) -> bool:
    return isinstance(x, TensorBase) and x._group is not None and x._group.version > 0


def refresh(view: Any) -> None:
    stale = []
    while view._is_stale:
        stale.append(view)
        view = view._link[0]
    for view in reversed(stale):
        parent, op, parameters, is_tracked = view._link
        check_layout(view._link)
        # A slice is copied, so that the next assignment finds the root's memory free to overwrite.
        options = {"copy": True} if op._record.picks else {}
        with tracking(is_tracked):
            view._become(op(wrap(parent), **parameters | options))


def _root_layout(root: Any) -> np.ndarray[Any, Any]:
    shape, data = known_shape(root), innermost(root)
    if root._group is not None and root._group.layout is not None:
        return root._group.layout  # type: ignore[no-any-return]
    shape = tuple(_ANY_LENGTH if length is None else length for length in shape)
    order = list(range(len(shape)))
    if isinstance(data, np.ndarray | DeviceArray):
        strides = data.strides[data.ndim - len(shape) :]
        if data.ndim == len(shape):
            return _strided(shape, [stride // data.dtype.itemsize for stride in strides])
        order.sort(key=lambda axis: -abs(strides[axis]) if strides[axis] else -math.inf)
    # An example of a batch is dense, with its axes in the order that they have in the batch.
    return _strided(
        shape,
        [math.prod(shape[k] for k in order[order.index(axis) + 1 :]) for axis in range(len(shape))],
    )


def _strided(shape: tuple[int, ...], strides: list[int]) -> np.ndarray[Any, Any]:
    return np.lib.stride_tricks.as_strided(np.empty(1, bool), shape, strides)


def layout_of(x: Any) -> np.ndarray[Any, Any] | None:
    """An array that has the strides that x would have in NumPy, and must not be read.

    A traced root counts as being in C order. None if a view depends on an unknown length.
    """
    root, links = path_to(x)
    layout = _root_layout(root)
    if any(tracers_in(parameters) for _, _, parameters, _ in links):
        return None
    for _, op, parameters, _ in links:
        options = {name: value for name, value in parameters.items() if name != "copy"}
        try:
            layout = layout if op in (zt.astype, zt.real, zt.imag) else op(layout, **options)
        except (IndexError, ValueError):  # the unknown length was another
            return None
    return layout


def check_layout(link: Link) -> None:
    """Warns if a write passes a link that holds for only some layouts of a traced array."""
    parent, op, _, _ = link
    if op is not zt.reshape or not is_abstract(parent):
        return
    if min(sum(n != 1 for n in known_shape(x)) for x in (parent, path_to(parent)[0])) > 1:
        warn(
            "an assignment reaches an array through its reshape or ravel. That is a view only if "
            "the array is in C order, which a trace takes for granted; index the array itself, or "
            "make it flat and reshape that"
        )


def is_contiguous(x: Any) -> bool:
    layout = layout_of(x)
    return layout is None or layout.flags.c_contiguous


def raveled(x: Any) -> Any:
    """Unlike `reshape`, NumPy's `ravel` copies whatever is not contiguous."""
    flat = zt.reshape(x, -1)
    if flat._link is not None and not is_contiguous(x):
        labels, flat = flat._labels, wrap(flat)
        flat._labels = labels
    return flat

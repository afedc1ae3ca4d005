"""Views of Tensors, which see an assignment as NumPy's do although no value ever changes.

A view has a link, `(parent, op, parameters, is_tracked)`, and shares a family with its parent. An
assignment gives the family's root a new value and raises the family's version. A view of an older
version computes its value again, from its parent, when it is next read:

    row = y[0]      # row._link is (y, view, {"key": (0,)}, True)
    y[0, 1] = 5     # y now holds assign(y, 5, key=(0, 1)), and row is stale
    row.sum()       # first runs view(y, key=(0,)) again
"""

from typing import Any

import numpy as np

from .. import _ops as zt
from .._ztensor import TensorBase, tracers_in, wrap
from .levels import innermost, known_shape, layers_of
from .tracking import tracking

Link = tuple[Any, Any, dict[str, Any], bool]


def link(view: Any, parent: Any, op: Any, parameters: dict[str, Any]) -> None:
    """Links the result of `op(parent, **parameters)` to its parent, if NumPy would give a view."""
    is_array = isinstance(parent, TensorBase) and (parent._link or known_shape(parent))
    if is_array and op._record.aliases(parent, **parameters):
        view._link_to(parent, op, parameters)


def path_to(x: Any) -> tuple[Any, list[Link]]:
    """The root of x's family, and the links that lead from there to x."""
    links = []
    while x._link is not None:
        links.append(x._link)
        x = x._link[0]
    return x, links[::-1]


def is_written(x: Any) -> bool:
    return isinstance(x, TensorBase) and x._family is not None and x._family.version > 0


def refresh(view: Any) -> None:
    stale = []
    while view._is_stale:
        stale.append(view)
        view = view._link[0]
    for view in reversed(stale):
        parent, op, parameters, is_tracked = view._link
        # A slice is copied, so that the next assignment finds the root's memory free to overwrite.
        options = {"copy": True} if op._record.accumulate else {}
        with tracking(is_tracked):
            view._become(op(wrap(parent), **parameters | options))


def layout_of(x: Any) -> np.ndarray[Any, Any] | None:
    """An array that has the strides that x would have in NumPy, and must not be read.

    A root whose data is not at hand counts as being in C order. None if a length is unknown.
    """
    root, links = path_to(x)
    shape, layout = known_shape(root), innermost(root)
    if None in shape or any(tracers_in(parameters) for _, _, parameters, _ in links):
        return None
    if not (isinstance(layout, np.ndarray) and all(y._level.is_tape for y in layers_of(root))):
        strides = np.cumprod((1, *shape[:0:-1]))[::-1][: len(shape)]
        layout = np.lib.stride_tricks.as_strided(np.empty(1, bool), shape, strides)
    for _, op, parameters, _ in links:
        options = {name: value for name, value in parameters.items() if name != "copy"}
        layout = layout if op is zt.astype else op(layout, **options)
    return layout  # type: ignore[no-any-return]


def is_contiguous(x: Any) -> bool:
    layout = layout_of(x)
    return x._link is None if layout is None else layout.flags.c_contiguous


def raveled(x: Any) -> Any:
    """Unlike `reshape`, NumPy's `ravel` copies whatever is not contiguous."""
    flat = zt.reshape(x, -1)
    if flat._link is not None and not is_contiguous(x):
        labels, flat = flat._labels, wrap(flat)
        flat._labels = labels
    return flat

"""Merging axes."""

import math
import operator
from typing import Any, SupportsIndex

from numpy.lib.array_utils import normalize_axis_index

from .. import _ops as zt
from .._core.levels import rank_of, shape_of
from .composite import composite


@composite("ztensor", gives_view=True, note="That is dout in the shape of x.")
def flatten(x: Any, /, start_axis: SupportsIndex = 0, stop_axis: SupportsIndex = -1) -> Any:
    """x with the axes from `start_axis` to `stop_axis`, both included, merged into one.

    It is a view where `reshape` gives one. Unlike a length of -1, it serves for an empty batch too.

    >>> zt.flatten(np.zeros((0, 3, 4)), 1).shape
    (0, 12)
    """
    shape = shape_of(x) if rank_of(x) else (1,)
    start, stop = (
        normalize_axis_index(operator.index(axis), len(shape)) for axis in (start_axis, stop_axis)
    )
    if start > stop:
        raise ValueError(f"start_axis {start_axis} comes after stop_axis {stop_axis}")
    return zt.reshape(x, (*shape[:start], math.prod(shape[start : stop + 1]), *shape[stop + 1 :]))

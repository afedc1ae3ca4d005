"""For the routines of the CUDA extension that work along the last axis alone."""

from collections.abc import Callable
from typing import Any

from .. import _ops as zt


def along_last_axis(compute: Callable[[Any], Any], x: Any, axis: int) -> Any:
    """`compute` along a negative axis of x, with a result in C's order."""
    if axis == -1:
        return compute(x)
    return zt.moveaxis(compute(zt.moveaxis(x, axis, -1)), -1, axis).copy()

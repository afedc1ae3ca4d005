"""Warns where SciPy's code gives one value of a tracked scalar a formula of its own.

After `if x == 0`, the formula for that case has no slope in x, though the function may have one.
"""

from types import FrameType
from typing import Any

from .abstract import is_abstract
from .diagnostics import warn
from .levels import is_batched, is_tracked, trace_with_data


def check_special_case(frame: FrameType, x: Any, value: float, tolerance: float = 0) -> None:
    """For a frame of SciPy's that compares x with the value."""
    is_readable = not is_batched(x) and (trace_with_data(x) or not is_abstract(x))
    if is_tracked(x) and x.ndim == 0 and is_readable and abs(x - value) <= tolerance:
        warn(
            f"SciPy's {frame.f_code.co_name.lstrip('_')} has a special case for the value {value} "
            "of a tracked Tensor, and its derivative there may be wrong; use ztensor.scipy's own "
            "version if there is one, or write the formula in ops"
        )

"""Keeps the derivatives of SciPy's `logsumexp` right, where it is traced through the standard.

SciPy sets aside the greatest terms of sum(b * exp(a)), and stands m * exp(max(a)) for them, where m
is the sum of their weights. That has the right value. But at a tie it has no curvature and shares
the gradient equally, whatever the weights. SciPy also drops the terms of weight 0, which have a
derivative in that weight.

So that caller gets a maximum with the same value, and with the derivatives that make
m * exp(max(a)) the sum of all the terms that were set aside or dropped.
"""

import functools
import math
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, ParamSpec

from .. import _ops as zt
from .._core.levels import is_complex
from .._core.tracking import stop_gradient

P = ParamSpec("P")


def _arguments_of_logsumexp(frame: FrameType | None) -> Any:
    """By name, if the frame is SciPy's `logsumexp` or a helper of it."""
    while frame and frame.f_globals.get("__name__") == "scipy.special._logsumexp":
        if frame.f_code.co_name == "logsumexp":
            return frame.f_locals
        frame = frame.f_back
    return None


def _standing_for_terms(greatest: Any, a: Any, b: Any, axis: Any) -> Any:
    """`greatest`, as the logarithm of the weighted mean of those terms."""
    is_left_out = a == greatest
    if b is None:
        b = zt.ones_like(a)
    else:
        is_left_out = is_left_out | (b == 0)
    m = zt.sum(zt.where(a == greatest, b, 0), axis, keepdims=True)
    # Elsewhere SciPy uses the plain formula.
    is_used = zt.isfinite(greatest) & zt.isfinite(m) & (m != 0)
    top, weights = stop_gradient(zt.where(is_used, greatest, 0)), b / zt.where(is_used, m, 1)
    is_term = is_left_out & is_used & (a < math.inf)
    mean = zt.logsumexp(a - top, axis, b=weights, where=is_term, keepdims=True)
    return zt.where(is_used, top + (mean - stop_gradient(mean)), greatest)


def serving_logsumexp(maximum: Callable[P, Any]) -> Callable[P, Any]:
    """The namespace's `max`, which for any other caller is as it was."""

    @functools.wraps(maximum)
    def function(*args: P.args, **kwargs: P.kwargs) -> Any:
        greatest = maximum(*args, **kwargs)
        given = _arguments_of_logsumexp(sys._getframe(1))
        if given is None or is_complex(given["a"]):
            return greatest
        return _standing_for_terms(greatest, given["a"], given["b"], given["axis"])

    return function

"""Formulas with several branches, of which only those that some element takes are computed."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.levels import as_tensor, innermost, layers_of

Function = Callable[..., Any]


def verdict(condition: Any) -> bool | None:
    """The truth value of every element, if they agree and are on the host now."""
    values = innermost(condition)
    if isinstance(values, bool | np.bool_):
        return bool(values)
    if not isinstance(values, np.ndarray):
        return None
    count = np.count_nonzero(values)
    return True if count == values.size else None if count else False


def piecewise(condition: Any, if_true: Function, if_false: Function, *operands: Any) -> Any:
    """where(condition, if_true(*operands), if_false(*operands)).

    The condition must broadcast to the shape of either branch. What a branch makes of the other's
    elements is harmless, since `where` selects.
    """
    if (choice := verdict(condition)) is not None:
        return (if_true if choice else if_false)(*operands)
    return as_tensor(zt.where(condition, if_true(*operands), if_false(*operands)))


def rarely(condition: Any, if_true: Function, if_false: Function) -> Any:
    """`piecewise`, for a costly `if_true` that most callers never need.

    jit leaves it out of the trace, and traces again for a call in which some element takes it.
    """
    traced = next((x for x in layers_of(condition) if x._level.has_data), None)
    if traced is not None and not zt.any(traced):
        return if_false()
    return piecewise(condition, if_true, if_false)


def replaced(x: Any, condition: Any, value: Any) -> Any:
    """x with `value` where the condition holds. If it holds nowhere, x is not broadcast."""
    return x if verdict(condition) is False else as_tensor(zt.where(condition, value, x))


def nan_unless(is_valid: Any, value: Any) -> Any:
    """By a product, so that the derivatives are NaN too."""
    return value if verdict(is_valid) else value * zt.where(is_valid, 1.0, math.nan)


def polynomial(coefficients: Sequence[float], x: Any) -> Any:
    """By Horner's rule. The constant term comes first."""
    total: Any = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total

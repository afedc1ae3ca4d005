"""`reduction=` and `empty=`, which every loss takes."""

from typing import Any, Literal

import numpy as np

from .. import _ops as zt
from .._composites.matrix_arguments import chosen
from .._primitives.derivatives import rounded

Reduction = Literal["none", "mean", "sum"]


def reduced(losses: Any, dtype: Any, reduction: str, empty: Any, count: Any = None) -> Any:
    """The losses, their sum or their mean, rounded to `dtype`.

    The mean divides by `count` if that is given, such as the total weight of the labels that are
    not ignored. A mean of no losses, or with a count of 0, is `empty` or else NaN, and has a zero
    gradient.
    """
    chosen("reduction", reduction, dict.fromkeys(["none", "mean", "sum"]))
    if reduction == "none":
        return rounded(losses, dtype)
    if reduction == "sum":
        return rounded(zt.sum(losses), dtype)
    nothing = np.nan if empty is None else float(zt.mean(np.empty(0, dtype), empty=empty))
    if count is None:
        return rounded(zt.mean(losses, empty=nothing), dtype)
    is_nothing = zt.equal(count, 0)
    mean = zt.divide(zt.sum(losses, dtype="float64"), zt.where(is_nothing, 1, count))
    return rounded(zt.where(is_nothing, nothing, mean), dtype)

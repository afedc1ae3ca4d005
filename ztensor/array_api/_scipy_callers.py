"""Sees to the functions of SciPy whose steps have another derivative than their result.

SciPy does not hand these over to the namespace, so this reads the stack for them.

Its `logsumexp` sets the greatest terms aside, counts them, and drops those of weight 0. So it has
no curvature at a tie, shares the gradient there equally whatever the weights, and has none in a
weight of 0. Its root finders and minimisers compare and bisect, which has no derivative. Its
Yeo-Johnson transform has no slope in the power at 0 and 2, which it finds with a tolerance.
"""

import sys
from types import FrameType
from typing import Any

from .. import _ops as zt
from .._core.diagnostics import package_of, warn
from .._core.levels import as_tensor
from .._core.special_cases import check_special_case
from ..scipy.special import logsumexp

_LOGSUMEXP = "scipy.special._logsumexp.logsumexp"
_ITS_LOCALS = {"a", "axis", "b", "return_sign", "out", "out_inf"}
_SEARCHES = ("scipy.optimize._elementwise.find_root", "scipy.optimize._elementwise.find_minimum")
_YEO_JOHNSON = "scipy.stats._morestats._yeojohnson_transform"


def _name_of(frame: FrameType) -> str:
    return f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}"


def where(condition: Any, x1: Any, x2: Any, /) -> Any:
    """x1 where the condition holds, else x2."""
    if _name_of(caller := sys._getframe(1)) == _LOGSUMEXP and not _fault_of(caller):
        # It ends by choosing between that formula and the plain one. Ours stands in for the first.
        given = caller.f_locals
        own = logsumexp(given["a"], given["axis"], given["b"], True, given["return_sign"])
        x1 = own[x1 is not given["out"]] if given["return_sign"] else own
    return as_tensor(zt.where(condition, x1, x2))


def log1p(x: Any, /) -> Any:
    """log(1 + x)."""
    if _name_of(caller := sys._getframe(1)) == _YEO_JOHNSON:
        given = caller.f_locals
        for power in (0, 2):
            check_special_case(caller, given.get("lmbda"), power, given.get("eps", 0))
    return as_tensor(zt.log1p(x))


def _fault_of(frame: FrameType) -> str:
    name = _name_of(frame)
    if name in _SEARCHES:
        return (
            f"the derivative of SciPy's {frame.f_code.co_name} is that of its iterations, not of "
            "the solution; search with zt.stop_gradient on the parameters, and then take Newton "
            "steps from the result with the tracked ones"
        )
    if name == _LOGSUMEXP and not {*frame.f_code.co_varnames} >= _ITS_LOCALS:
        return (
            "this version of SciPy's logsumexp may have wrong derivatives at tied maxima and at "
            "zero weights; use ztensor.scipy.special.logsumexp"
        )
    return ""


def warn_of_faults(frame: FrameType | None) -> None:
    """For a tracked Tensor that has reached this frame, if a caller of it cannot be put right."""
    while frame and package_of(frame) == "scipy":
        if fault := _fault_of(frame):
            warn(fault)
        frame = frame.f_back

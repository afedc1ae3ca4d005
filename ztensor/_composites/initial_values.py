"""NumPy's `initial=`, which takes part in a reduction as one more element."""

from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.levels import dtype_of
from .._ztensor import Tracer
from .masked import weakest
from .skipping_nan import nanmax, nanmin, nanprod, nansum

# What joins the initial value to each reduction's result.
JOINS: dict[Any, Any] = {
    **dict.fromkeys([zt.sum, nansum], zt.add),
    **dict.fromkeys([zt.prod, nanprod], zt.multiply),
    **dict.fromkeys([zt.max, nanmax], zt.maximum),
    **dict.fromkeys([zt.min, nanmin], zt.minimum),
    zt.logsumexp: zt.logaddexp,
    zt.any: zt.logical_or,
    zt.all: zt.logical_and,
}


def starting_from(initial: Any, op: Any, x: Any, /, *axis: Any, **options: Any) -> Any:
    """As in NumPy, the initial value is converted to the result's dtype."""
    if initial is None:
        return op(x, *axis, **options)
    if np.ndim(initial):
        raise ValueError(f"{op.__name__}: initial must be one number, not an array")
    join = JOINS[op]
    if join in (zt.maximum, zt.minimum):
        options["empty"] = weakest(zt.max if join is zt.maximum else zt.min, dtype_of(x))
    y = op(x, *axis, **options)
    is_traced = isinstance(initial, Tracer)
    return join(y, zt.astype(initial, y.dtype) if is_traced else y.dtype.type(initial))

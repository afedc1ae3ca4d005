"""Products of vectors."""

from typing import Any, SupportsIndex

import numpy as np

from .. import _ops as zt
from .._core.levels import rank_of, shape_of
from .._primitives.checks import require_shape
from .._primitives.derivatives import conjugated
from .composite import composite


@composite(
    "ztensor",
    "ztensor.linalg",
    keeps_labels=True,
    note="Each gradient is dout, with the axis put back, times the other operand.",
    numpy=(np.linalg.vecdot,),
)
def vecdot(x1: Any, x2: Any, /, *, axis: SupportsIndex = -1) -> Any:
    """The sum of conj(x1) * x2 over `axis` of each. Other axes broadcast, and empty ones give 0.

    >>> zt.vecdot(np.eye(2), [3.0, 4.0])
    array([3., 4.])
    """
    if not (rank_of(x1) and rank_of(x2)):
        raise ValueError(f"vecdot: shapes {shape_of(x1)} and {shape_of(x2)} must end in one length")
    if axis != -1:
        x1, x2 = zt.moveaxis(x1, axis, -1), zt.moveaxis(x2, axis, -1)
    message = "vecdot: the last axes, {} and {}, must have one length"
    require_shape(x1.shape[-1:], x2.shape[-1:], ValueError, message)
    products = conjugated(x1) * x2
    if products.dtype.kind in "fV" and products.dtype.itemsize < 4:
        return zt.astype(zt.sum(zt.astype(x1, "float32") * x2, -1), products.dtype)
    return zt.sum(products, -1, dtype=products.dtype)

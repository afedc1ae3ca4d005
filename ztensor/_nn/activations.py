"""The activations that are not elementwise in one array: `prelu` and `glu`."""

from typing import Any, SupportsIndex

from numpy.lib.array_utils import normalize_axis_index

from .. import _ops as zt
from .._composites.composite import composite
from .._composites.lengths import along, require
from .._core.levels import known_shape
from .._primitives.checks import require_shape
from .._primitives.derivatives import rounded
from .arguments import as_int, in_working_precision


@composite(
    "ztensor.nn",
    operands=("input", "weight"),
    note="At 0 the slope is the weight, as in `leaky_relu`.",
)
def prelu(input: Any, weight: Any) -> Any:
    """`input` where it is positive, and elsewhere `weight` times it. It may be empty.

    `weight` is one number, or one for each channel along axis 1.

    >>> zt.nn.prelu([[-4.0, -4.0], [2.0, 2.0]], [0.25, 0.5]).tolist()
    [[-1.0, -2.0], [2.0, 2.0]]
    """
    dtype, (x, slope) = in_working_precision({"input": input, "weight": weight})
    if slope.ndim:
        message = (
            f"weight of shape {known_shape(slope)} must have one element, or one for each channel "
            f"along axis 1 of an input of shape {known_shape(x)}"
        )
        require_shape(slope.shape, x.shape[1:2] or (1,), ValueError, message, also=1)
        slope = along(slope, 1, x.ndim) if x.ndim > 1 else zt.reshape(slope, ())
    return rounded(zt.where(x > 0, x, slope * x), dtype)


@composite(
    "ztensor.nn",
    operands=("input",),
    note="Its halves are dout * sigmoid(b) and dout * a * sigmoid(b) * sigmoid(-b).",
)
def glu(input: Any, dim: SupportsIndex = -1) -> Any:
    """The gated linear unit a * sigmoid(b), of the two halves along axis `dim`, empty or not.

    >>> zt.nn.glu([3.0, 0.0])
    array([1.5])
    """
    dtype, (x,) = in_working_precision({"input": input})
    axis = normalize_axis_index(as_int(dim, "dim"), x.ndim)
    length, before = x.shape[axis], (slice(None),) * axis
    require(length % 2 == 0, f"axis {axis} of shape {known_shape(x)} must have an even length")
    value, gate = x[(*before, slice(length // 2))], x[(*before, slice(length // 2, None))]
    return rounded(value * zt.sigmoid(gate), dtype)

"""`nextafter`, which steps in its result's own dtype, where other ops would work in float32."""

from typing import Any

from .._core.devices import device_among
from .._primitives.derivatives import broadcast_with, rounded
from .._primitives.neighbours import neighbour
from .composite import composite
from .operands import array_of
from .precision import floating_dtype, require_real


@composite(
    "ztensor", keeps_labels=True, note="dx1 is dout, as if no step were taken, and dx2 is 0."
)
def nextafter(x1: Any, x2: Any, /) -> Any:
    """The next float after x1 in the direction of x2, or x2 if they are equal.

    The step is one of the result's dtype, float16 and bfloat16 included. Operands that are all
    integer or bool become float64. They broadcast, and may be empty.

    >>> zt.nextafter(np.array([0, 1024, np.inf], "float16"), 2000).tolist()
    [5.960464477539063e-08, 1025.0, 65504.0]
    """
    require_real(x1=x1, x2=x2)
    dtype, device = floating_dtype(x1, x2), device_among(x1, x2)
    x1, x2 = (rounded(array_of(x, device, dtype), dtype) for x in (x1, x2))
    return neighbour(broadcast_with(x1, [x2]), broadcast_with(x2, [x1]))

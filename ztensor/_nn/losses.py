"""The losses that compare each element with its own target."""

from typing import Any

from .. import _ops as zt
from .._composites.composite import composite
from .._core.levels import known_shape, shape_of
from .._primitives.checks import require_shape
from .arguments import in_working_precision
from .reducing import Reduction, reduced


def _compared(input: Any, target: Any, **factors: Any) -> tuple[Any, list[Any]]:
    """The result's dtype and the operands. The others broadcast to the input, which cannot grow.

    PyTorch only warns of an input of shape (n, 1) with a target of (n,), and compares every pair.
    """
    dtype, (x, *others) = in_working_precision({"input": input, "target": target}, **factors)
    for name, y in zip(["target", *factors], others, strict=True):
        if y is not None and y.ndim:
            message = (
                f"{name} of shape {known_shape(y)} does not broadcast to the input's shape "
                f"{known_shape(x)}"
            )
            require_shape(shape_of(y), shape_of(x)[-y.ndim :], ValueError, message, also=1)
    return dtype, [x, *others]


def _averaged(losses: Any, weight: Any, dtype: Any, reduction: str, empty: Any) -> Any:
    """With weights, the mean divides by their sum."""
    if weight is None:
        return reduced(losses, dtype, reduction, empty)
    total = zt.sum(zt.broadcast_to(weight, shape_of(losses)), dtype="float64")
    return reduced(weight * losses, dtype, reduction, empty, total)


@composite(
    "ztensor.nn",
    operands=("input", "target", "weight"),
    note="An element's loss has the slope 2 (input - target) in the input.",
)
def mse_loss(
    input: Any,
    target: Any,
    *,
    reduction: Reduction = "mean",
    weight: Any = None,
    empty: float | None = None,
) -> Any:
    """The squared error (input - target)**2: its mean, its sum, or with "none" each element's.

    `weight` multiplies the errors, and the mean then divides by the sum of the weights. The mean
    of nothing is `empty`, or else NaN.

    >>> zt.nn.mse_loss([1.0, 2.0], [1.0, 5.0])
    np.float64(4.5)
    >>> zt.nn.mse_loss([], [], empty=0)
    np.float64(0.0)
    """
    dtype, (x, y, weight) = _compared(input, target, weight=weight)
    return _averaged(zt.square(x - y), weight, dtype, reduction, empty)

"""The losses that compare each element with its own target."""

from typing import Any, Literal

from .. import _ops as zt
from .._composites.composite import composite
from .._composites.matrix_arguments import chosen
from .._core.levels import as_tensor, known_shape, shape_of
from .._core.tracking import stop_gradient
from .._primitives.checks import require_shape
from .._primitives.derivatives import broadcast_with, times
from .arguments import as_real, in_working_precision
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


@composite(
    "ztensor.nn",
    operands=("input", "target", "weight"),
    note="An element's loss has the slope sign(input - target) in the input.",
)
def l1_loss(
    input: Any,
    target: Any,
    *,
    reduction: Reduction = "mean",
    weight: Any = None,
    empty: float | None = None,
) -> Any:
    """The absolute error |input - target|, with the options of `mse_loss`, `empty` among them."""
    dtype, (x, y, weight) = _compared(input, target, weight=weight)
    return _averaged(zt.abs(x - y), weight, dtype, reduction, empty)


@composite(
    "ztensor.nn",
    operands=("input", "target"),
    note="An element's loss has the slope clip((input - target) / beta, -1, 1) in the input.",
)
def smooth_l1_loss(
    input: Any,
    target: Any,
    *,
    reduction: Reduction = "mean",
    beta: float = 1.0,
    empty: float | None = None,
) -> Any:
    """e**2 / (2 beta) where the error e = |input - target| is below `beta`, and else e - beta / 2.

    With a `beta` of 0 it is `l1_loss`. `reduction` and `empty` are as in `mse_loss`.
    """
    dtype, (x, y) = _compared(input, target)
    if (beta := as_real(beta, "beta")) < 0:
        raise ValueError(f"beta must not be negative, but is {beta}")
    error = x - y
    losses = size = zt.abs(error)
    if beta:
        losses = zt.where(size < beta, error / beta * (error / 2), size - beta / 2)
    return reduced(losses, dtype, reduction, empty)


@composite(
    "ztensor.nn",
    operands=("input", "target", "weight"),
    note="An element's loss has the slope clip(input - target, -delta, delta) in the input.",
)
def huber_loss(
    input: Any,
    target: Any,
    reduction: Reduction = "mean",
    delta: float = 1.0,
    weight: Any = None,
    *,
    empty: float | None = None,
) -> Any:
    """e**2 / 2 where the error e = |input - target| is below `delta`, else delta (e - delta / 2).

    `weight` multiplies the losses, and the mean still divides by their number. `reduction` and
    `empty` are as in `mse_loss`.

    >>> zt.nn.huber_loss([0.5, 3.0], 0, reduction="none")
    array([0.125, 2.5  ])
    """
    dtype, (x, y, weight) = _compared(input, target, weight=weight)
    if (delta := as_real(delta, "delta")) <= 0:
        raise ValueError(f"delta must be positive, but is {delta}")
    size = zt.abs(error := x - y)
    losses = zt.where(size < delta, error * (error / 2), delta * (size - delta / 2))
    return reduced(losses if weight is None else weight * losses, dtype, reduction, empty)


@composite(
    "ztensor.nn",
    operands=("input", "target", "weight"),
    note="A logarithm that is held at -100 has no slope.",
)
def binary_cross_entropy(
    input: Any,
    target: Any,
    weight: Any = None,
    *,
    reduction: Reduction = "mean",
    empty: float | None = None,
) -> Any:
    """-weight (target log(input) + (1 - target) log(1 - input)), for probabilities `input`.

    Each logarithm is at least -100, so that 0 and 1 have a finite loss. An input outside [0, 1]
    gives NaN. `reduction` and `empty` are as in `mse_loss`, but the mean divides by the number of
    losses.

    >>> zt.nn.binary_cross_entropy([0.5, 0.0], [1, 1], reduction="none")
    array([  0.69314718, 100.        ])
    """
    dtype, (x, y, weight) = _compared(input, target, weight=weight)
    losses = y * zt.minimum(-zt.log(x), 100) + (1 - y) * zt.minimum(-zt.log1p(-x), 100)
    return reduced(losses if weight is None else weight * losses, dtype, reduction, empty)


def _product(factor: Any, logarithm: Any) -> Any:
    """A factor of 0 gives 0 even with an infinite logarithm."""
    return as_tensor(times(broadcast_with(factor, [logarithm]), logarithm))


@composite(
    "ztensor.nn",
    operands=("input", "target", "weight", "pos_weight"),
    note="Without weights, an element's loss has the slope sigmoid(input) - target in the input.",
)
def binary_cross_entropy_with_logits(
    input: Any,
    target: Any,
    weight: Any = None,
    *,
    reduction: Reduction = "mean",
    pos_weight: Any = None,
    empty: float | None = None,
) -> Any:
    """`binary_cross_entropy` of sigmoid(input), accurate for any logit and without its limit.

    `pos_weight` multiplies the term of the positive class. An infinite logit on the side of its
    target has the loss 0. `reduction` and `empty` are as in `binary_cross_entropy`.

    >>> zt.nn.binary_cross_entropy_with_logits([-1000, 50, np.inf], 1, reduction="none")
    array([1.00000000e+03, 1.92874985e-22, 0.00000000e+00])
    """
    dtype, (x, y, weight, pos_weight) = _compared(
        input, target, weight=weight, pos_weight=pos_weight
    )
    positive = y if pos_weight is None else pos_weight * y
    losses = _product(positive, zt.softplus(-x)) + _product(1 - y, zt.softplus(x))
    return reduced(losses if weight is None else weight * losses, dtype, reduction, empty)


@composite(
    "ztensor.nn",
    operands=("input", "target"),
    note="An element's loss has the slope -target in the input, or -exp(target).",
)
def kl_div(
    input: Any,
    target: Any,
    *,
    reduction: Literal["none", "mean", "sum", "batchmean"] = "mean",
    log_target: bool = False,
    empty: float | None = None,
) -> Any:
    """The terms target (log(target) - input) of the Kullback-Leibler divergence.

    `input` holds logarithms of probabilities, and with `log_target` so does `target`. A
    probability of 0 in the target gives 0. "batchmean" divides the sum by the length of the first
    axis, which gives the mean divergence; "mean" divides by the number of terms. A mean of nothing
    is `empty`, or else NaN.

    >>> zt.nn.kl_div(np.log([[0.5, 0.5]]), [[1.0, 0.0]], reduction="batchmean")
    np.float64(0.6931471805599453)
    """
    chosen("reduction", reduction, dict.fromkeys(["none", "mean", "sum", "batchmean"]))
    dtype, (x, y) = _compared(input, target)
    terms = _product(zt.exp(y), y - x) if log_target else zt.xlogy(y, y) - _product(y, x)
    terms = terms + zt.where(zt.isnan(x), stop_gradient(x), 0)  # a target of 0 hides no NaN
    if reduction == "batchmean":
        return reduced(terms, dtype, "mean", empty, x.shape[0] if x.ndim else 1)
    return reduced(terms, dtype, reduction, empty)

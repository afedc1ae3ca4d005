"""The losses of a classifier. csrc/cpu/kernels/float/cross_entropy.c has the method.

The private op takes logits, and for each sample a label, which is -1 if it is to be ignored, and
that label's weight. It may also take shares, which weigh all classes: one for each logit, or for
each class. Its parameter `rank` is that of the logits without the axes that `vmap` has added.
"""

import math
from typing import Any

from .. import _ops as zt
from .._composites.composite import composite, is_unread
from .._composites.lengths import along, is_empty, larger, positions
from .._composites.operands import array_of, as_integers
from .._core.abstract import Variable
from .._core.levels import bare, is_floating, known_shape, shape_of
from .._primitives.checks import require_all, require_shape
from .._primitives.derivatives import times
from .._primitives.masks import Mask
from .._ztensor import enough_positions, fused_cross_entropy, most_strided_classes
from .arguments import as_int, as_real, in_working_precision
from .fusing import Arrays, fused, swapped
from .reducing import Reduction, reduced


def _class_axis(rank: int) -> int:
    """Counted from the end."""
    return min(1 - rank, -1)


def _values(
    x: Any, labels: Any, label_weights: Any, shares: Any = None, *dout: Any, rank: int
) -> Arrays:
    first, axis = x.ndim - rank, x.ndim + _class_axis(rank)
    parts = x.shape[:first], x.shape[first:axis], x.shape[axis : axis + 1], x.shape[axis + 1 :]
    stack, rows, classes, count = view = tuple(map(math.prod, parts))
    if count == 1 or (count >= enough_positions and classes <= most_strided_classes):
        return fused_cross_entropy(view, x, labels, label_weights, shares, *dout)
    if shares is not None and shares.ndim == x.ndim:
        shares = swapped(shares, (-1, classes, count))
    as_rows, logits = (stack, rows * count, classes, 1), swapped(x, (-1, classes, count))
    (y,) = fused_cross_entropy(as_rows, logits, labels, label_weights, shares, *dout)
    return (swapped(y, (-1, count, classes)).reshape(x.shape) if dout else y,)


def _gradients(dout: Any, saved: Any, wanted: Any, *operands: Any, rank: int) -> Arrays:
    return _values(*(*operands, None)[:4], dout, rank=rank)


def _along_classes(y: Any, rank: int) -> Any:
    """What has an element for each sample, in a shape that fits the logits."""
    return zt.expand_dims(y, _class_axis(rank))


def _weights(x: Any, labels: Any, label_weights: Any, shares: Any = None, *, rank: int) -> Any:
    """The factor of each -log p, in the shape of the logits."""
    axis = _class_axis(rank)
    classes = along(positions(0, x.shape[axis], x), 0, -axis)
    weights = zt.where(
        _along_classes(labels, rank) == classes, _along_classes(label_weights, rank), 0
    )
    if shares is None:
        return weights
    if shares.ndim < x.ndim:
        shares = zt.expand_dims(shares, [a for a in range(-rank, 0) if a != axis])
    return weights + shares


def _formula(x: Any, labels: Any, label_weights: Any, shares: Any = None, *, rank: int) -> Any:
    axis, weights = _class_axis(rank), _weights(x, labels, label_weights, shares, rank=rank)
    weights, logits = (zt.where(_along_classes(labels, rank) < 0, 0, y) for y in (weights, x))
    return [zt.sum(times(weights, -zt.log_softmax(logits, axis)), axis)]


def _gradients_on_cuda(dout: Any, saved: Any, wanted: Any, *operands: Any, rank: int) -> Arrays:
    """sum(a) p - a, for the weights a. Where p is near 1 that would cancel, and there it is minus
    the sum over the other classes, since all add up to 0.
    """
    x, labels = operands[:2]
    axis, weights = _class_axis(rank), _weights(*operands, rank=rank)
    p = zt.softmax(x, axis)
    slopes, is_peak = zt.sum(weights, axis, keepdims=True) * p - weights, p > 0.75
    slopes = zt.where(is_peak, -zt.sum(zt.where(is_peak, 0, slopes), axis, keepdims=True), slopes)
    counts = _along_classes((labels >= 0) & (dout != 0), rank)
    return (zt.where(counts, _along_classes(dout, rank) * slopes, 0),)


def _mask(live: Mask, i: int, x: Any, labels: Any, *others: Any, rank: int, **_: Any) -> Any:
    samples = zt.logical_and(live, labels >= 0)
    if i == 3 and others[1].ndim < x.ndim:
        return zt.any(samples)
    return samples if i == 2 else _along_classes(samples, rank)


_cross_entropy = fused(
    "cross_entropy",
    shapes=lambda x, labels, *_, **__: (Variable(labels.shape, x.dtype),),
    values=_values,
    gradients=_gradients,
    values_on_cuda=_formula,
    gradients_on_cuda=_gradients_on_cuda,
    formula=_formula,
    mask=_mask,
    covered=(0,),
)


def _parted(x: Any, weight: Any) -> tuple[tuple[Any, ...], Any, tuple[Any, ...]]:
    """The input's lengths before the classes, the number of those, and its lengths after them."""
    if not x.ndim:
        raise ValueError("input must have an axis of classes, but has shape ()")
    shape, axis = shape_of(x), min(x.ndim - 1, 1)
    if weight is not None:
        message = "weight has shape {}, but must have one element for each class, {}"
        require_shape(shape_of(weight), [shape[axis]], ValueError, message)
    return shape[:axis], shape[axis], shape[axis + 1 :]


def _labels(target: Any, x: Any, weight: Any, ignore_index: Any) -> tuple[Any, Any]:
    """The labels, with -1 for those that are ignored, and their weights, with 0 for those."""
    before, classes, after = _parted(x, weight)
    labels = bare(array_of(target))
    if labels.dtype != "int64":
        labels = bare(as_integers(labels, "", "target"))
    message = "target has shape {}, but must have the input's without its classes, {}"
    message += ", since integers are labels and not probabilities" * (labels.ndim == x.ndim)
    require_shape(shape_of(labels), before + after, ValueError, message)
    counts = zt.not_equal(labels, as_int(ignore_index, "ignore_index"))
    is_class = zt.logical_and(zt.greater_equal(labels, 0), zt.less(labels, classes))
    if not is_empty(shape_of(labels)):
        message = f"a target is out of range for the classes, and ignore_index is {ignore_index}"
        require_all(zt.where(counts, is_class, True), message=message, error="IndexError")
    labels = zt.where(counts, labels, -1)
    if weight is None:
        return labels, zt.astype(counts, x.dtype)
    return labels, zt.take(zt.concat([weight, zt.zeros_like(weight, shape=(1,))]), labels)


@composite(
    "ztensor.nn",
    operands=("input", "target", "weight"),
    note="A sample's loss has the slope sum(a) softmax(input) - a, where a is its target as "
    "probabilities, smoothed and weighted. An ignored sample's is zero.",
    skips_forward=True,
)
def cross_entropy(
    input: Any,
    target: Any,
    weight: Any = None,
    *,
    ignore_index: int = -100,
    reduction: Reduction = "mean",
    label_smoothing: float = 0.0,
    empty: float | None = None,
) -> Any:
    """-log(softmax(input)[target]), for logits of shape (classes,) or (samples, classes, ...).

    `target` has the indices of classes, in the input's shape without that axis, or probabilities in
    the input's shape. `label_smoothing` is the fraction of a target that is spread over all
    classes, and `weight` has a factor for each class.

    An index equal to `ignore_index` has a loss of 0. The mean over indices divides by the total
    weight of the others. If there are none it is `empty`, or else NaN.

    >>> zt.nn.cross_entropy([[0.0, 0.0], [50.0, 0.0]], [1, 0], reduction="none")
    array([6.93147181e-01, 1.92874985e-22])
    >>> zt.nn.cross_entropy([[1.0, 2.0]], [-100], empty=0)
    np.float64(0.0)
    """
    if not 0 <= (smoothing := as_real(label_smoothing, "label_smoothing")) <= 1:
        raise ValueError(f"label_smoothing must be from 0 to 1, but is {label_smoothing}")
    target = array_of(target)
    is_soft = is_floating(target.dtype) and target.ndim == array_of(input).ndim
    dtype, (x, soft, weight) = in_working_precision(
        {"input": input}, target=target if is_soft else None, weight=weight
    )
    before, classes, after = _parted(x, weight)
    even, shares, total = smoothing / larger(classes, 1), [], None
    if is_soft:
        message = "target has shape {}, but as probabilities must have the input's, {}"
        require_shape(shape_of(soft), shape_of(x), ValueError, message)
        soft = (1 - smoothing) * soft + even if smoothing else soft
        shares = [soft if weight is None else soft * along(weight, len(before), x.ndim)]
        label_weights = zt.zeros_like(x, shape=before + after)
        labels = zt.zeros_like(label_weights, dtype="int64")
    else:
        labels, label_weights = _labels(target, x, weight, ignore_index)
        total = zt.sum(label_weights, dtype="float64") if reduction == "mean" else None
        if smoothing:
            factors = zt.ones_like(x, shape=()) if weight is None else weight
            shares = [zt.broadcast_to(even * factors, (classes,))]
            label_weights = zt.multiply(1 - smoothing, label_weights)
    # Only the gradient of the weights, which divide the mean, needs the losses.
    skips = is_unread.get() and weight is None
    (losses,) = _cross_entropy(x, labels, label_weights, *shares, rank=x.ndim, is_unread=skips)
    return reduced(losses, dtype, reduction, empty, total)


@composite(
    "ztensor.nn",
    operands=("input", "target", "weight"),
    note="A sample's loss has the slope -weight[target] at its target, and zero elsewhere.",
)
def nll_loss(
    input: Any,
    target: Any,
    weight: Any = None,
    *,
    ignore_index: int = -100,
    reduction: Reduction = "mean",
    empty: float | None = None,
) -> Any:
    """-input[target], for log-probabilities of shape (classes,) or (samples, classes, ...).

    `target` has the indices of classes, and the options are those of `cross_entropy`. The mean
    over no samples, or over only ignored ones, is `empty` or else NaN.

    >>> zt.nn.nll_loss([[-0.5, -1.0], [-2.0, -0.25]], [1, 0])
    np.float64(1.5)
    """
    dtype, (x, weight) = in_working_precision({"input": input}, weight=weight)
    labels, label_weights = _labels(target, x, weight, ignore_index)
    x = zt.moveaxis(x, min(x.ndim - 1, 1), -1)
    if known_shape(x)[-1] in (0, None):  # so that an ignored label has something to pick
        x = zt.concat([x, zt.zeros_like(x, shape=(*shape_of(labels), 1))], axis=-1)
    picked = zt.take_along_axis(x, zt.expand_dims(labels, -1), -1)[..., 0]
    losses = times(label_weights, zt.where(zt.less(labels, 0), 0, -picked))
    total = zt.sum(label_weights, dtype="float64") if reduction == "mean" else None
    return reduced(losses, dtype, reduction, empty, total)

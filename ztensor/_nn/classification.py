"""The losses of a classifier. csrc/cpu/kernels/float/cross_entropy.c has the method.

The private op takes rows of logits, a label for each, which is -1 if the row is to be ignored, and
that label's weight. It may also take shares, which weigh all classes, for each row or once for all.
"""

import math
import operator
from collections.abc import Sequence
from typing import Any

from .. import _ops as zt
from .._composites.composite import composite
from .._composites.lengths import larger, positions
from .._composites.operands import array_of, as_integers
from .._core.abstract import Variable
from .._core.levels import as_tensor, is_floating, known_shape, shape_of
from .._primitives.checks import require_all, require_shape
from .._primitives.derivatives import times
from .._primitives.masks import Mask
from .._ztensor import fused_cross_entropy
from .arguments import as_real, in_working_precision
from .fusing import Arrays, fused
from .reducing import Reduction, reduced


def _values(x: Any, labels: Any, label_weights: Any, shares: Any = None, *backwards: Any) -> Arrays:
    return fused_cross_entropy(x, labels, label_weights, shares, *backwards)


def _gradients(dout: Any, saved: Arrays, wanted: Sequence[int], *operands: Any) -> Arrays:
    return _values(*(*operands, None)[:4], dout, *saved)


def _formula(x: Any, labels: Any, label_weights: Any, shares: Any = 0) -> list[Any]:
    counts = labels[..., None] >= 0
    is_label = labels[..., None] == positions(0, x.shape[-1], x)
    weights = zt.where(counts, zt.where(is_label, label_weights[..., None], 0) + shares, 0)
    return [zt.sum(times(weights, -zt.log_softmax(zt.where(counts, x, 0))), -1)]


def _mask(live: Mask, i: int, x: Any, labels: Any, *_: Any) -> Any:
    rows = zt.logical_and(live, labels >= 0)
    return rows if i == 2 else zt.expand_dims(rows, -1)


_cross_entropy = fused(
    "cross_entropy",
    shapes=lambda x, *_: tuple(Variable(x.shape[:-1], x.dtype) for _ in range(3)),
    values=_values,
    gradients=_gradients,
    formula=_formula,
    mask=_mask,
    covered=(0,),
    kept=(1, 2),
)


def _classes_last(x: Any, weight: Any) -> Any:
    if not x.ndim:
        raise ValueError("input must have an axis of classes, but has shape ()")
    x = zt.moveaxis(x, min(x.ndim - 1, 1), -1)
    if weight is not None:
        message = "weight has shape {}, but must have one element for each class, {}"
        require_shape(shape_of(weight), shape_of(x)[-1:], ValueError, message)
    return x


def _labels(target: Any, x: Any, weight: Any, ignore_index: Any) -> tuple[Any, Any]:
    """The labels, with -1 for those that are ignored, and their weights, with 0 for those."""
    labels = as_integers(array_of(target), "", "target")
    message = "target has shape {}, but must have the input's without its classes, {}"
    require_shape(shape_of(labels), shape_of(x)[:-1], ValueError, message)
    is_ignored = labels == operator.index(ignore_index)
    require_all(
        is_ignored | ((labels >= 0) & (labels < x.shape[-1])),
        message=f"a target is out of range for the classes, and ignore_index is {ignore_index}",
        error="IndexError",
    )
    labels = zt.where(is_ignored, -1, labels)
    if weight is None:
        return labels, zt.astype(~is_ignored, x.dtype)
    return labels, zt.take(_and_a_zero(weight), labels)


def _and_a_zero(vector: Any) -> Any:
    return zt.concat([vector, zt.zeros_like(vector, shape=(1,))])


def _losses(x: Any, labels: Any, label_weights: Any, *shares: Any) -> Any:
    rows = math.prod(shape_of(labels))
    vectors = (zt.reshape(y, (rows,)) for y in (labels, label_weights))
    x, *matrices = (zt.reshape(y, (math.prod(y.shape[:-1]), y.shape[-1])) for y in (x, *shares))
    return zt.reshape(as_tensor(_cross_entropy(x, *vectors, *matrices)[0]), shape_of(labels))


@composite(
    "ztensor.nn",
    operands=("input", "target", "weight"),
    note="A sample's loss has the slope sum(a) softmax(input) - a, where a is its target as "
    "probabilities, smoothed and weighted. An ignored sample's is zero.",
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
    dtype, (logits, soft, weight) = in_working_precision(
        {"input": input}, target=target if is_soft else None, weight=weight
    )
    x = _classes_last(logits, weight)
    even = smoothing / larger(x.shape[-1], 1)
    if is_soft:
        message = "target has shape {}, but as probabilities must have the input's, {}"
        require_shape(shape_of(soft), shape_of(logits), ValueError, message)
        shares = _classes_last(soft, None)
        shares = (1 - smoothing) * shares + even if smoothing else shares
        zeros = zt.zeros_like(x, shape=shape_of(x)[:-1])
        labels = zt.zeros_like(zeros, dtype="int64")
        losses = _losses(x, labels, zeros, shares if weight is None else shares * weight)
        return reduced(losses, dtype, reduction, empty)
    labels, label_weights = _labels(target, x, weight, ignore_index)
    if smoothing:
        weight = zt.ones_like(x, shape=shape_of(x)[-1:]) if weight is None else weight
        losses = _losses(x, labels, (1 - smoothing) * label_weights, even * weight)
    else:
        losses = _losses(x, labels, label_weights)
    return reduced(losses, dtype, reduction, empty, zt.sum(label_weights, dtype="float64"))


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
    x = _classes_last(x, weight)
    labels, label_weights = _labels(target, x, weight, ignore_index)
    if known_shape(x)[-1] in (0, None):  # so that an ignored label has something to pick
        x = zt.concat([x, zt.zeros_like(x, shape=(*shape_of(labels), 1))], axis=-1)
    picked = zt.take_along_axis(x, labels[..., None], -1)[..., 0]
    losses = times(label_weights, zt.where(labels < 0, 0, -picked))
    return reduced(losses, dtype, reduction, empty, zt.sum(label_weights, dtype="float64"))

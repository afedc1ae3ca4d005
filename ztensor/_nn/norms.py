"""The norms. Each views its input as (samples, groups, channels, positions) for one private op.

That normalises each group of each sample, or of all samples together, and then gives each channel
its weight and its bias. csrc/cpu/kernels/float/norms.c has the method.
"""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .. import _ops as zt
from .._composites.composite import composite
from .._composites.lengths import along, as_length, is_empty, larger, require
from .._composites.norms import vector_norm
from .._composites.precision import as_double, exponent_of, scaled
from .._core.abstract import Variable
from .._core.levels import as_tensor, known_shape, shape_of
from .._core.tracking import stop_gradient
from .._primitives import masks
from .._primitives.batching import lengths
from .._primitives.checks import require_shape
from .._primitives.derivatives import rounded
from .._primitives.masks import Mask
from .._ztensor import fused_norm
from .arguments import as_real, in_working_precision
from .fusing import Arrays, fused

# What a set is brought to, in the order of zt_norm_kind.
_KINDS = ("standard score", "unit rms", "unit length")
# Up to this many positions a channel's are too few to fill the vectors.
_FEW_POSITIONS = 16


def _axes(pools_samples: bool) -> tuple[int, ...]:
    return (-4, -2, -1) if pools_samples else (-2, -1)


def _shapes(x: Any, *_: Any, pools_samples: bool, **__: Any) -> Arrays:
    sets = (*x.shape[:-4], 1 if pools_samples else x.shape[-4], x.shape[-3])
    return Variable(x.shape, x.dtype), Variable(sets, x.dtype), Variable(sets, x.dtype)


def _values(*arrays: Any, kind: str, pools_samples: bool, eps: float) -> Arrays:
    return fused_norm(_KINDS.index(kind), pools_samples, eps, *arrays)


def _gradients(dout: Any, _: Any, wanted: Sequence[int], *operands: Any, **options: Any) -> Any:
    found = _values(*operands, dout, **options)
    return [zt.sum(found[i], -3) if i else found[i] for i in wanted]


def _formula(x: Any, weight: Any, bias: Any, kind: str, pools_samples: bool, eps: float) -> Any:
    axes = _axes(pools_samples)

    def mean(y: Any) -> Any:
        return zt.mean(y, axes, keepdims=True, empty=0)

    size = exponent_of(zt.max(zt.abs(as_double(stop_gradient(x))), axes, keepdims=True, empty=0))
    excess = size - zt.clip(size, -math.inf if eps else -400, 400)
    deviations = scaled(as_double(x), -excess)
    center = mean(deviations)
    if kind == "standard score":
        deviations = deviations - center
        deviations = deviations - mean(deviations)
    square = mean(deviations * deviations)
    if kind == "unit length":
        total, floor = zt.sum(deviations * deviations, axes, keepdims=True), zt.ldexp(eps, -excess)
        is_clamped = zt.sqrt(stop_gradient(total)) < floor
        divisor = zt.where(is_clamped, floor, zt.sqrt(zt.where(is_clamped, 1, total)))
    else:
        divisor = zt.sqrt(square + zt.ldexp(eps, -2 * excess))
    y = deviations / divisor * weight[..., None, :, :, None] + bias[..., None, :, :, None]
    moments = scaled(center, excess)[..., 0, 0], scaled(square, 2 * excess)[..., 0, 0]
    return [rounded(result, x.dtype) for result in (y, *moments)]


def _mask(live: Mask, i: int, x: Any, *_: Any, pools_samples: bool, **__: Any) -> Any:
    live = zt.logical_and(live, masks.ones(x))
    return zt.any(live, (-4, -1)) if i else zt.any(live, _axes(pools_samples), keepdims=True)


_norm = fused(
    "norm",
    shapes=_shapes,
    values=_values,
    gradients=_gradients,
    formula=_formula,
    mask=_mask,
    covered=(0, 1, 2),
)


def _as_epsilon(eps: Any) -> float:
    if (value := as_real(eps, "eps")) < 0:
        raise ValueError(f"eps must not be negative, but is {eps}")
    return value


def _normalized(
    x: Any,
    view: Sequence[Any],
    weight: Any,
    bias: Any,
    eps: Any,
    kind: str = "standard score",
    pools_samples: bool = False,
) -> Arrays:
    """The result in the shape of x, and each set's mean and variance."""
    shape = tuple(view[1:3])
    if is_empty(shape_of(x)):  # which may have any number of empty sets
        view, shape = (0, 0, 0, 0), (0, 0)
        weight, bias = (
            y if y is None else zt.reshape(y, (math.prod(y.shape),))[:0] for y in (weight, bias)
        )
    weight, bias = (
        zt.full_like(x, default, shape=shape) if y is None else zt.reshape(y, shape)
        for y, default in [(weight, 1), (bias, 0)]
    )
    options = {"kind": kind, "pools_samples": pools_samples, "eps": _as_epsilon(eps)}
    y, *moments = map(as_tensor, _norm(zt.reshape(x, view), weight, bias, **options))
    return zt.reshape(y, shape_of(x)), *moments


def _require_shapes(shape: Sequence[Any], meaning: str, **operands: Any) -> None:
    for name, y in operands.items():
        if y is not None:
            message = f"{name} has shape {{}}, but must have {meaning}, {{}}"
            require_shape(shape_of(y), shape, ValueError, message)


def _over_last_axes(
    input: Any, normalized_shape: Any, weight: Any, bias: Any, eps: Any, kind: str
) -> Any:
    dtype, (x, weight, bias) = in_working_precision({"input": input}, weight=weight, bias=bias)
    shape = [as_length(n, "a length in normalized_shape") for n in lengths(normalized_shape)]
    if not shape:
        raise ValueError("normalized_shape must have at least one length")
    rest, last = shape_of(x)[: -len(shape)], shape_of(x)[-len(shape) :]
    message = "the input's shape ends in {}, but must end in normalized_shape, {}"
    require_shape(last, shape, ValueError, message)
    _require_shapes(shape, "normalized_shape", weight=weight, bias=bias)
    if eps is None and kind == "unit rms":
        eps = float(np.finfo(x.dtype).eps)
    view = (math.prod(rest), 1, math.prod(shape), 1)
    return rounded(_normalized(x, view, weight, bias, eps, kind)[0], dtype)


def _with_channels(input: Any, least_rank: int, **vectors: Any) -> tuple[Any, list[Any]]:
    """The result's dtype and the operands, for an input of (samples, channels, ...)."""
    dtype, (x, *others) = in_working_precision({"input": input}, **vectors)
    if x.ndim < least_rank:
        axes = "samples, channels, " + ("positions, ..." if least_rank > 2 else "...")
        raise ValueError(f"input must have the axes ({axes}), but has shape {known_shape(x)}")
    named = dict(zip(vectors, others, strict=True))
    _require_shapes(shape_of(x)[1:2], "one element for each channel", **named)
    return dtype, [x, *others]


def _standardized_channels(x: Any, weight: Any, bias: Any, eps: Any, pools_samples: bool) -> Arrays:
    samples, channels, *rest = shape_of(x)
    positions = math.prod(rest)
    if pools_samples and type(positions) is int and 0 < positions <= _FEW_POSITIONS:
        view = (1, channels, 1, samples * positions)
        y, *moments = _normalized(zt.moveaxis(x, 1, 0), view, weight, bias, eps)
        return zt.moveaxis(y, 0, 1), *moments
    view = (samples, channels, 1, positions)
    return _normalized(x, view, weight, bias, eps, pools_samples=pools_samples)


def _by_channel(
    input: Any, measures: bool, pools_samples: bool, momentum: Any, eps: Any, **vectors: Any
) -> Any:
    """batch_norm or instance_norm, with the input's own statistics if it `measures` them."""
    dtype, (x, mean, variance, weight, bias) = _with_channels(input, 3 - pools_samples, **vectors)
    momentum = as_real(momentum, "momentum")
    if (mean is None) != (variance is None):
        raise ValueError("running_mean and running_var must both be given, or both be None")
    if not measures:
        if mean is None:
            flag = "training" if pools_samples else "use_input_stats"
            raise ValueError(f"running_mean and running_var are needed unless {flag} is true")
        slope = zt.rsqrt(variance + _as_epsilon(eps))
        slope = slope if weight is None else slope * weight
        y = (x - along(mean, 1, x.ndim)) * along(slope, 1, x.ndim)
        return rounded(y if bias is None else y + along(bias, 1, x.ndim), dtype)

    samples, _, *rest = shape_of(x)
    count = math.prod(rest) * (samples if pools_samples else 1)
    require(count != 1, "a channel's statistics need more than one value, and the input has one")
    y, means, variances = _standardized_channels(x, weight, bias, eps, pools_samples)
    if mean is None:
        return rounded(y, dtype)

    def updated(old: Any, measured: Any, factor: Any) -> Any:
        if is_empty(shape_of(x)):
            return zt.astype(old, dtype)
        new = (1 - momentum) * old + momentum * factor * zt.mean(measured, 0, empty=0)
        return rounded(zt.where(samples * count == 0, old, new), dtype)

    unbiasing = count / larger(count - 1, 1)
    return rounded(y, dtype), updated(mean, means, 1), updated(variance, variances, unbiasing)


_NOTE = (
    "With z the normalised input and g = dout * weight, dinput is (g - mean(g) - z mean(g z)) / "
    "sqrt(variance + eps). dweight sums dout z, and dbias sums dout."
)
_WITH_STATISTICS = ("input", "running_mean", "running_var", "weight", "bias")


@composite("ztensor.nn", operands=("input", "weight", "bias"), note=_NOTE)
def layer_norm(
    input: Any, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Any:
    """(input - mean) / sqrt(variance + eps) * weight + bias, over the last axes.

    Those axes, `weight` and `bias` have `normalized_shape`. An empty input gives an empty result.

    >>> zt.nn.layer_norm([[1.0, 3.0], [1e15, 1e15 + 1]], 2, eps=0)
    array([[-1.,  1.],
           [-1.,  1.]])
    """
    return _over_last_axes(input, normalized_shape, weight, bias, eps, "standard score")


@composite(
    "ztensor.nn",
    operands=("input", "weight"),
    note="With z the normalised input and g = dout * weight, dinput is (g - z mean(g z)) / "
    "sqrt(mean(input**2) + eps). dweight sums dout z.",
)
def rms_norm(
    input: Any, normalized_shape: Any, weight: Any = None, eps: float | None = None
) -> Any:
    """input / sqrt(mean(input**2) + eps) * weight, over the last axes.

    Those axes and `weight` have `normalized_shape`. `eps` defaults to the machine epsilon of
    float64 for that dtype, and otherwise of float32. An empty input gives an empty result.

    >>> zt.nn.rms_norm([1.0, 7.0], 2, eps=0)
    array([0.2, 1.4])
    """
    return _over_last_axes(input, normalized_shape, weight, None, eps, "unit rms")


@composite("ztensor.nn", operands=("input", "weight", "bias"), note=_NOTE)
def group_norm(
    input: Any, num_groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Any:
    """Standardises each group of adjacent channels, in each sample of (samples, channels, ...).

    `weight` and `bias` have an element for each channel. An empty input gives an empty result.

    >>> zt.nn.group_norm([[1.0, 3.0, 20.0, 10.0]], 2, eps=0)
    array([[-1.,  1.,  1., -1.]])
    """
    dtype, (x, weight, bias) = _with_channels(input, 2, weight=weight, bias=bias)
    if (groups := operator.index(num_groups)) < 1:
        raise ValueError(f"num_groups must be positive, but is {groups}")
    samples, channels, *rest = shape_of(x)
    message = f"num_groups is {groups}, and does not divide the channels of shape {known_shape(x)}"
    require(channels % groups == 0, message)
    view = (samples, groups, channels // groups, math.prod(rest))
    return rounded(_normalized(x, view, weight, bias, eps)[0], dtype)


@composite("ztensor.nn", operands=_WITH_STATISTICS, note=_NOTE)
def batch_norm(
    input: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    """Standardises each channel of (samples, channels, ...), by the running statistics.

    In `training` it uses the batch's own instead. No operand is changed: if running statistics are
    given it then returns (result, new mean, new variance). These have moved by the fraction
    `momentum` towards the batch's mean and unbiased variance, or for an empty batch not at all.

    >>> zt.nn.batch_norm([[1.0], [3.0]], [0.0], [1.0], training=True, momentum=0.5, eps=0)
    (array([[-1.],
           [ 1.]]), array([1.]), array([1.5]))
    """
    statistics = {"running_mean": running_mean, "running_var": running_var}
    return _by_channel(input, training, True, momentum, eps, **statistics, weight=weight, bias=bias)


@composite("ztensor.nn", operands=_WITH_STATISTICS, note=_NOTE)
def instance_norm(
    input: Any,
    running_mean: Any = None,
    running_var: Any = None,
    weight: Any = None,
    bias: Any = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    """Standardises each channel of each sample of (samples, channels, positions, ...).

    Running statistics are treated as in `batch_norm`, with `use_input_stats` for `training`: they
    move towards the samples' average, and an empty batch leaves them as they are.

    >>> zt.nn.instance_norm([[[1.0, 3.0], [20.0, 10.0]]], eps=0)
    array([[[-1.,  1.],
            [ 1., -1.]]])
    """
    vectors = {"running_mean": running_mean, "running_var": running_var}
    vectors |= {"weight": weight, "bias": bias}
    return _by_channel(input, use_input_stats, False, momentum, eps, **vectors)


@composite(
    "ztensor.nn",
    operands=("input",),
    note="Where the norm is below eps, the gradient is dout / eps.",
)
def normalize(input: Any, p: float = 2.0, dim: Any = 1, eps: float = 1e-12) -> Any:
    """input / max(norm, eps), with the p-norm along the axis or axes `dim`.

    An empty input gives an empty result.

    >>> zt.nn.normalize([[1.0, 3.0], [0.0, 0.0]], p=1)
    array([[0.25, 0.75],
           [0.  , 0.  ]])
    """
    dtype, (x,) = in_working_precision({"input": input})
    axes = normalize_axis_tuple(lengths(dim), x.ndim)
    split = x.ndim - len(axes)
    if is_empty(shape_of(x)) or (p == 2 and sorted(axes) == [*range(split, x.ndim)]):
        view = (math.prod(shape_of(x)[:split]), 1, math.prod(shape_of(x)[split:]), 1)
        return rounded(_normalized(x, view, None, None, eps, "unit length")[0], dtype)
    norm, eps = vector_norm(as_double(x), axis=axes, keepdims=True, ord=p), _as_epsilon(eps)
    return rounded(x / zt.where(norm < eps, eps, norm), dtype)

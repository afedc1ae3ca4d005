"""The norms, over one private op. csrc/cpu/kernels/float/norms.c has the method.

It views its input as (samples, groups, channels, positions), normalises each group of each sample,
or of all samples together, and gives each channel its weight and its bias. The operands keep their
own shapes, since the gradient of a reshape is a copy.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .. import _ops as zt
from .._composites.composite import composite, is_unread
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
from .._ztensor import few_positions, fused_norm
from .arguments import as_int, as_real, in_working_precision
from .fusing import Arrays, fused, swapped

# What a set is brought to, in the order of zt_norm_kind.
_KINDS = ("standard score", "unit rms", "unit length")


def _view(x: Any, rank: int, last_axes: int, groups: int | None, **_: Any) -> tuple[Any, ...]:
    """The lengths of x, with one in front for the axes that `vmap` has added to its `rank`.

    Its `last_axes` are the channels of one group. If there are none, it has the axes (samples,
    channels, ...), and either so many `groups` or one for each channel.
    """
    stack, shape = math.prod(x.shape[: x.ndim - rank]), x.shape[x.ndim - rank :]
    if last_axes:
        return stack, math.prod(shape[:-last_axes]), 1, math.prod(shape[-last_axes:]), 1
    parts = (groups, shape[1] // groups) if groups else (shape[1], 1)
    return stack, shape[0], *parts, math.prod(shape[2:])


def _axes(pools_samples: bool) -> tuple[int, ...]:
    return (1, 3, 4) if pools_samples else (3, 4)


def _shapes(x: Any, weight: Any, bias: Any, gives_moments: bool, **_: Any) -> Arrays:
    """The moments are each channel's mean and variance, averaged over the samples."""
    return tuple(Variable(y.shape, y.dtype) for y in [x, *[weight] * (2 * gives_moments)])


def _run_kernel(x: Any, weight: Any, bias: Any, *dout: Any, **options: Any) -> Arrays:
    kind, pools_samples = _KINDS.index(options["kind"]), options["pools_samples"]
    kernel = functools.partial(fused_norm, kind, pools_samples, options["eps"])
    stack, samples, groups, channels, positions = view = _view(x, **options)
    if not pools_samples or positions > few_positions:
        return kernel(view, x, weight, bias, *dout)
    long, *dlong = (swapped(y, view) for y in (x, *dout))
    y, *others = kernel((stack, 1, groups, 1, samples * positions), long, weight, bias, *dlong)
    return swapped(y, (stack, groups, samples, channels, positions)).reshape(x.shape), *others


def _values(x: Any, weight: Any, bias: Any, gives_moments: bool, **options: Any) -> Arrays:
    y, *moments = _run_kernel(x, weight, bias, **options)
    return y, *(zt.mean(m, 1).reshape(weight.shape) for m in moments if gives_moments)


def _gradients(dout: Any, _: Any, wanted: Sequence[int], *operands: Any, **options: Any) -> Any:
    found = _run_kernel(*operands, dout, **options)
    return [zt.sum(found[i], 1).reshape(operands[i].shape) if i else found[i] for i in wanted]


class _Measures(NamedTuple):
    """Of each set in float64, once it has been divided by 2**excess if there is an excess."""

    scores: Any
    center: Any
    square: Any
    divisor: Any
    is_clamped: Any  # whether the divisor is eps alone
    excess: Any

    def unscaled(self, y: Any, power: int) -> Any:
        return y if self.excess is None else scaled(y, power * self.excess)


def _measures(x: Any, kind: str, eps: float, **options: Any) -> _Measures:
    axes = _axes(options["pools_samples"])
    deviations, excess, floor = zt.reshape(as_double(x), _view(x, **options)), None, eps

    def mean(y: Any) -> Any:
        return zt.mean(y, axes, keepdims=True, empty=0)

    if x.dtype == "float64":  # sets of extreme size are scaled, unless eps outweighs them
        size = exponent_of(zt.max(zt.abs(stop_gradient(deviations)), axes, keepdims=True, empty=0))
        excess = size - zt.clip(size, -math.inf if eps else -400, 400)
        deviations = scaled(deviations, -excess)
        floor = zt.ldexp(eps, -excess if kind == "unit length" else -2 * excess)
    center, is_clamped = None, False
    if kind == "standard score":
        deviations = deviations - (center := mean(deviations))
        deviations = deviations - mean(deviations)
    if kind == "unit length":
        square = zt.sum(deviations * deviations, axes, keepdims=True)
        is_clamped = zt.sqrt(stop_gradient(square)) < floor
        divisor = zt.where(is_clamped, floor, zt.sqrt(zt.where(is_clamped, 1, square)))
    else:
        square = mean(deviations * deviations)
        divisor = zt.sqrt(square + floor)
    return _Measures(deviations / divisor, center, square, divisor, is_clamped, excess)


def _by_group(y: Any, scores: Any) -> Any:
    stack, _, groups, channels, _ = scores.shape
    return zt.reshape(y, (stack, 1, groups, channels, 1))


def _formula(x: Any, weight: Any, bias: Any, gives_moments: bool, **options: Any) -> list[Any]:
    found = _measures(x, **options)
    factors, offsets = (_by_group(y, found.scores) for y in (weight, bias))
    results = [zt.reshape(found.scores * factors + offsets, x.shape)]
    if gives_moments:
        moments = found.unscaled(found.center, 1), found.unscaled(found.square, 2)
        results += [zt.reshape(zt.mean(m, 1, empty=0), weight.shape) for m in moments]
    return [rounded(result, x.dtype) for result in results]


def _gradients_on_cuda(
    dout: Any, _: Any, wanted: Sequence[int], x: Any, weight: Any, bias: Any, **options: Any
) -> Any:
    found, axes, kind = _measures(x, **options), _axes(options["pools_samples"]), options["kind"]
    dout = zt.reshape(as_double(dout), found.scores.shape)
    # A set whose results are all unused has a gradient of 0, even if they are NaN.
    is_used = zt.any(dout, axes, keepdims=True)
    scores = zt.where(is_used, found.scores, 0)

    def gradient(i: int) -> Any:
        if i:
            return zt.reshape(zt.sum(dout * scores if i == 1 else dout, (1, 4)), weight.shape)
        g = dout * _by_group(weight, scores)
        along = (zt.sum if kind == "unit length" else zt.mean)(g * scores, axes, keepdims=True)
        if kind == "unit length":
            along = zt.where(found.is_clamped, 0, along)
        elif kind == "standard score":
            g = g - zt.mean(g, axes, keepdims=True)
        dx = found.unscaled((g - scores * along) / found.divisor, -1)
        return zt.reshape(zt.where(is_used, dx, 0), x.shape)

    return [rounded(gradient(i), x.dtype) for i in wanted]


def _mask(live: Mask, i: int, x: Any, weight: Any, bias: Any, **options: Any) -> Any:
    live = zt.reshape(zt.logical_and(live, masks.ones(x)), view := _view(x, **options))
    if i:
        return zt.reshape(zt.any(live, (1, 4)), weight.shape)
    sets = zt.any(live, _axes(options["pools_samples"]), keepdims=True)
    return zt.reshape(zt.broadcast_to(sets, view), x.shape)


_norm = fused(
    "norm",
    shapes=_shapes,
    values=_values,
    gradients=_gradients,
    values_on_cuda=_formula,
    gradients_on_cuda=_gradients_on_cuda,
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
    weight: Any,
    bias: Any,
    eps: Any,
    *,
    kind: str = "standard score",
    last_axes: int = 0,
    groups: int | None = None,
    pools_samples: bool = False,
    gives_moments: bool = False,
) -> Any:
    eps = _as_epsilon(eps)
    if is_empty(shape_of(x)) and not gives_moments:  # the sum gives each operand a zero gradient
        given = [y if last_axes else along(y, 1, x.ndim) for y in (weight, bias) if y is not None]
        return [functools.reduce(zt.add, given, +x)]
    shape = shape_of(x)[-last_axes:] if last_axes else shape_of(x)[1:2]
    weight, bias = (
        zt.broadcast_to(zt.full_like(x, default, shape=()), shape) if y is None else y
        for y, default in [(weight, 1), (bias, 0)]
    )
    return _norm(
        x,
        weight,
        bias,
        kind=kind,
        eps=eps,
        rank=x.ndim,
        last_axes=last_axes,
        groups=groups,
        pools_samples=pools_samples,
        gives_moments=gives_moments,
        is_unread=is_unread.get(),
    )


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
    message = "the input's shape ends in {}, but must end in normalized_shape, {}"
    require_shape(shape_of(x)[-len(shape) :], shape, ValueError, message)
    _require_shapes(shape, "normalized_shape", weight=weight, bias=bias)
    if eps is None and kind == "unit rms":
        eps = float(np.finfo(x.dtype).eps)
    return rounded(_normalized(x, weight, bias, eps, kind=kind, last_axes=len(shape))[0], dtype)


def _with_channels(input: Any, least_rank: int, **vectors: Any) -> tuple[Any, list[Any]]:
    """The result's dtype and the operands, for an input of (samples, channels, ...)."""
    dtype, (x, *others) = in_working_precision({"input": input}, **vectors)
    if x.ndim < least_rank:
        axes = "samples, channels, " + ("positions, ..." if least_rank > 2 else "...")
        raise ValueError(f"input must have the axes ({axes}), but has shape {known_shape(x)}")
    named = dict(zip(vectors, others, strict=True))
    _require_shapes(shape_of(x)[1:2], "one element for each channel", **named)
    return dtype, [x, *others]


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
    y, *moments = _normalized(
        x, weight, bias, eps, pools_samples=pools_samples, gives_moments=mean is not None
    )
    if mean is None:
        return rounded(y, dtype)

    def updated(old: Any, measured: Any) -> Any:
        new = (1 - momentum) * old + momentum * measured
        return rounded(zt.where(samples * count == 0, old, new), dtype)

    unbiased = as_tensor(moments[1]) * (count / larger(count - 1, 1))
    return rounded(y, dtype), updated(mean, as_tensor(moments[0])), updated(variance, unbiased)


_NOTE = (
    "With z the normalised input and g = dout * weight, dinput is (g - mean(g) - z mean(g z)) / "
    "sqrt(variance + eps). dweight sums dout z, and dbias sums dout."
)
_WITH_STATISTICS = ("input", "running_mean", "running_var", "weight", "bias")


@composite("ztensor.nn", operands=("input", "weight", "bias"), note=_NOTE, skips_forward=True)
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
    skips_forward=True,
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


@composite("ztensor.nn", operands=("input", "weight", "bias"), note=_NOTE, skips_forward=True)
def group_norm(
    input: Any, num_groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Any:
    """Standardises each group of adjacent channels, in each sample of (samples, channels, ...).

    `weight` and `bias` have an element for each channel. An empty input gives an empty result.

    >>> zt.nn.group_norm([[1.0, 3.0, 20.0, 10.0]], 2, eps=0)
    array([[-1.,  1.,  1., -1.]])
    """
    dtype, (x, weight, bias) = _with_channels(input, 2, weight=weight, bias=bias)
    if (groups := as_int(num_groups, "num_groups")) < 1:
        raise ValueError(f"num_groups must be positive, but is {groups}")
    message = f"num_groups is {groups}, and does not divide the channels of shape {known_shape(x)}"
    require(x.shape[1] % groups == 0, message)
    return rounded(_normalized(x, weight, bias, eps, groups=groups)[0], dtype)


@composite("ztensor.nn", operands=_WITH_STATISTICS, note=_NOTE, skips_forward=True)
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


@composite("ztensor.nn", operands=_WITH_STATISTICS, note=_NOTE, skips_forward=True)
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
    skips_forward=True,
)
def normalize(input: Any, p: float = 2.0, dim: Any = 1, eps: float = 1e-12) -> Any:
    """input / max(norm, eps), with the p-norm along the axis or axes `dim`, or all for None.

    An empty input gives an empty result.

    >>> zt.nn.normalize([[1.0, 3.0], [0.0, 0.0]], p=1)
    array([[0.25, 0.75],
           [0.  , 0.  ]])
    """
    dtype, (x,) = in_working_precision({"input": input})
    axes = normalize_axis_tuple(range(x.ndim) if dim is None else lengths(dim), x.ndim)
    p, eps = p if p in (math.inf, -math.inf) else as_real(p, "p"), _as_epsilon(eps)
    if p == 2 and axes and min(axes) == x.ndim - len(axes):
        (y,) = _normalized(x, None, None, eps, kind="unit length", last_axes=len(axes))
        return rounded(y, dtype)
    if is_empty(shape_of(x)):  # which may have any number of norms
        return zt.astype(x, dtype)
    norm = vector_norm(as_double(x), axis=axes, keepdims=True, ord=p)
    return rounded(x / zt.where(norm < eps, eps, norm), dtype)

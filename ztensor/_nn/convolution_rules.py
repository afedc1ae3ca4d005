"""The private op behind every convolution, with its rules.

sum(output * convolution(input, weight)) is linear in each of its three arrays. Its derivative in
one of them, given the other two, is the convolution, the transposed convolution or the weight's
gradient. So the op has a `role`, which says what it gives, and each of its derivatives is the op
in another role.

The arrays have one dtype, and the axes (images, channels, *lengths) or, the weight, (filters,
channels of a group, *taps). Before those come the axes of any vmaps, the same in each.
"""

import math
from collections.abc import Sequence
from typing import Any

from .. import _ops as zt
from .._core.abstract import Variable
from .._core.levels import rank_of, shape_of
from .._core.record import define
from .._primitives import masks, sparing
from .._primitives.derivatives import Tangents
from .._primitives.masks import Call, Mask
from .._primitives.routines import routine
from .._ztensor import convolve_windows
from .convolution_on_cuda import input_of, output_of, weight_of
from .windows import Windows, frame_of, span_of

INPUT, WEIGHT, OUTPUT = range(3)
# By the result's role, those of the two factors.
_FACTORS = ((WEIGHT, OUTPUT), (INPUT, OUTPUT), (INPUT, WEIGHT))
_BIAS = 3  # its position


def _shape(a: Any, b: Any, frame: Any, *_: Any, role: int, groups: int, **__: Any) -> Variable:
    *stack, a0, a1 = a.shape[: 1 - len(frame.shape)]
    b0, b1 = b.shape[len(stack) : len(stack) + 2]
    if role == INPUT:
        leading = b0, None if a1 is None else a1 * groups
    elif role == WEIGHT:
        leading = b1, None if a1 is None else a1 // groups
    else:
        leading = a0, b0
    return Variable((*stack, *leading, *frame.shape[1:]), a.dtype)


def _along_channels(bias: Any, rank: int) -> Any:
    return zt.expand_dims(bias, (-rank - 2, *range(-rank, 0)))


def _windows(
    taps: Sequence[int], stride: Sequence[int], dilation: Sequence[int], padding: Any
) -> Windows:
    padding = padding or [(span_of(k, d) - 1) // 2 for k, d in zip(taps, dilation, strict=True)]
    return tuple(zip(taps, stride, dilation, padding, strict=True))


def _without_terms(a: Any, shape: Any, bias: Sequence[Any], rank: int) -> Any:
    zeros = zt.zeros_like(a, shape=shape)
    return zeros + _along_channels(bias[0], rank) if bias else zeros


@routine("convolution", shapes=_shape)
def convolve(
    a: Any,
    b: Any,
    frame: Any,
    /,
    *bias: Any,
    role: int,
    groups: int,
    stride: Sequence[int],
    dilation: Sequence[int],
    padding: Sequence[int] | None,
) -> Any:
    """The frame has the result's lengths. `padding` is that in front; None centres the taps."""
    shape: Any = _shape(a, b, frame, role=role, groups=groups).shape
    rank = len(stride)
    if not (a.size and b.size and math.prod(shape)):
        return _without_terms(a, shape, bias, rank)
    windows = _windows((a, frame, b)[role].shape[-rank:], stride, dilation, padding)
    return convolve_windows(role, shape, a, b, windows, groups, bias[0] if bias else None)


@convolve.on_cuda
def _convolve_on_cuda(
    a: Any, b: Any, frame: Any, /, *bias: Any, role: int, groups: int, **geometry: Any
) -> Any:
    shape: Any = _shape(a, b, frame, role=role, groups=groups).shape
    rank = frame.ndim - 1
    if not (a.size and b.size and math.prod(shape)):
        return _without_terms(a, shape, bias, rank)

    def stacked(shape: Sequence[int], role: int) -> tuple[int, ...]:
        stack, (count, *rest) = math.prod(shape[: -rank - 2]), shape[-rank - 2 :]
        own = (groups, count // groups, math.prod(rest)) if role == WEIGHT else (count, *rest)
        return stack, *own

    pairs = zip((a, b), _FACTORS[role], strict=True)
    factors = [zt.reshape(x, stacked(x.shape, own)) for x, own in pairs]
    windows = _windows((a, frame, b)[role].shape[-rank:], **geometry)
    compute = (input_of, weight_of, output_of)[role]
    y = zt.reshape(compute(factors[0], factors[1], stacked(shape, role), windows), shape)
    return y + _along_channels(bias[0], rank) if bias else y


def _gradient(dout: Any, i: int, a: Any, b: Any, /, *, role: int, **geometry: Any) -> Any:
    geometry.pop("is_unread", None)
    rank = len(geometry["stride"])
    if i == _BIAS:
        return zt.sum(dout, (-rank - 2, *range(-rank, 0)))
    arrays = dict(zip(_FACTORS[role], (a, b), strict=True)) | {role: dout}
    own = _FACTORS[role][i]
    frame = frame_of(shape_of(arrays[own])[-rank:])
    return convolve(*[arrays[k] for k in _FACTORS[own]], frame, role=own, **geometry)


def _vjp(dout: Any, wanted: Sequence[int], a: Any, b: Any, /, *_: Any, **parameters: Any) -> Any:
    return [_gradient(dout, i, a, b, **parameters) for i in wanted]


def _result_shape(a: Any, b: Any, frame: Any, role: int, groups: int, **_: Any) -> Any:
    shapes = (Variable(shape_of(x), a.dtype) for x in (a, b, frame))
    return _shape(*shapes, role=role, groups=groups).shape


def _jvp(tangents: Tangents, a: Any, b: Any, frame: Any, /, *_: Any, **parameters: Any) -> Any:
    total = None
    if _BIAS in tangents:
        rates = _along_channels(tangents[_BIAS], len(parameters["stride"]))
        total = zt.broadcast_to(rates, _result_shape(a, b, frame, **parameters))
    for i in sorted(tangents.keys() - {_BIAS}):
        term = convolve(*((a, tangents[1]) if i else (tangents[0], b)), frame, **parameters)
        total = term if total is None else zt.add(total, term)
    return total


def _reached(live: Mask, i: int, call: Call, factors: Sequence[Any]) -> Mask:
    a, b = (zt.astype(x, "float32") for x in factors)
    shape = _result_shape(a, b, call.operands[2], **call.parameters)
    dout = zt.broadcast_to(zt.astype(masks.as_dout(live), "float32"), shape)
    return masks.nonzero(_gradient(dout, i, a, b, **call.parameters))


def _mask(live: Mask, i: int, call: Call) -> Mask:
    """The zeros of a constant factor select."""
    factors = [
        zt.not_equal(x, 0) if k == 1 - i and k not in call.wanted else masks.ones(x)
        for k, x in enumerate(call.operands[:2])
    ]
    return _reached(live, i, call, factors)


def _spare(live: Mask, call: Call, saved: Sequence[Any], gradients: Any) -> list[Any]:
    ones = [*map(masks.ones, call.operands[:2])]
    return [
        sparing.keeping(
            x, live if live is None else _reached(live, k, call, ones), sparing.is_finite(x)
        )
        if 1 - k in call.wanted
        else x
        for k, x in enumerate(saved)
    ]


def _batch(
    batch: Any, op: Any, a: Any, b: Any, frame: Any, /, *bias: Any, **parameters: Any
) -> Any:
    role = parameters["role"]
    weight, images = (b, a) if role == OUTPUT else (a, b)
    is_shared = not any(map(batch.holds, (weight, *bias)))
    if role == WEIGHT or not is_shared or rank_of(a) > rank_of(frame) + 1:
        a, b, *rest = map(batch.data, (a, b, *bias))
        return batch.wrap(op(a, b, batch.below(frame), *rest, **parameters))
    # Examples that share their weights are one longer batch of images.
    size, count, *lengths = shape_of(data := batch.data(images))
    factors = zt.reshape(data, (size * count, *lengths)), batch.below(weight)
    rest = [*map(batch.below, (frame, *bias))]
    y = op(*(factors if role == OUTPUT else factors[::-1]), *rest, **parameters)
    return batch.wrap(zt.reshape(y, (size, count, *shape_of(y)[1:])))


define(
    convolve,
    **convolve.fields,
    key="nn.convolve",
    vjp=_vjp,
    jvp=_jvp,
    ignores=lambda i, wanted: i == _BIAS or (i < 2 and 1 - i not in wanted),
    mask=_mask,
    spare=_spare,
    is_bilinear=True,
    batch=_batch,
)

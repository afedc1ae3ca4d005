"""Convolution on a GPU: products of matrices with the unfolded input, a slab at a time.

Each image and group is one matrix of a batched product, so depthwise takes no more launches than
any other. The arrays here are (stack, images, channels, *lengths) and, the weight, (stack, groups,
filters, channels * taps).
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .. import _ops as zt
from .._core.abstract import Variable
from .._primitives.routines import launch
from .windows import Windows, span_of, window_options

# The elements of a slab's columns, unless those of a single window are more.
SLAB_SIZE = 2**25

Shape = Sequence[int]
Box = tuple[slice, ...]
_ALL = slice(None)


class _Slab(NamedTuple):
    """A box of the output, that of the input which it sees, and the windows between the two."""

    outputs: Box
    inputs: Box
    windows: Windows


def _cuts(lengths: Shape, most: int) -> Iterator[Box]:
    """Boxes of at most so many places, or of one, in which the last axes stay whole if they can."""
    steps = (max(most // math.prod(lengths[a + 1 :]), 1) for a in range(len(lengths)))
    return itertools.product(
        *(
            [slice(i, min(i + step, n)) for i in range(0, n, step)]
            for n, step in zip(lengths, steps, strict=True)
        )
    )


def _slabs(x: Shape, y: Shape, windows: Windows, least_per_image: int = 0) -> list[_Slab]:
    """Takes the shapes of the input and the output."""
    per_window = x[0] * x[2] * math.prod(taps for taps, *_ in windows)
    most = SLAB_SIZE // per_window
    if least_per_image:
        most = min(most, max(SLAB_SIZE // least_per_image, 1) * math.prod(y[3:]))
    slabs = []
    for images, *box in _cuts((y[1], *y[3:]), most):
        seen, shifted = [], []
        for part, n, count, (k, s, d, p) in zip(box, x[3:], y[3:], windows, strict=True):
            origin = part.start * s - p
            end = n if part.stop == count else (part.stop - 1) * s - p + span_of(k, d)
            first = min(max(origin, 0), n)
            seen.append(slice(first, min(max(end, first), n)))
            shifted.append((k, s, d, first - origin))
        slabs.append(_Slab((_ALL, images, _ALL, *box), (_ALL, images, _ALL, *seen), (*shifted,)))
    return slabs


def _lengths(box: Box) -> list[int]:
    return [part.stop - part.start for part in box[3:]]


def _is_pointwise(slab: _Slab) -> bool:
    """Then the input is its own columns."""
    is_plain = all((k, s, p) == (1, 1, 0) for k, s, _, p in slab.windows)
    return is_plain and _lengths(slab.inputs) == _lengths(slab.outputs)


def _by_group(x: Any, groups: int) -> Any:
    return zt.reshape(x, (*x.shape[:2], groups, x.shape[2] // groups, math.prod(x.shape[3:])))


def _unfolded(x: Any, slab: _Slab, groups: int) -> Any:
    x, counts = x[slab.inputs], _lengths(slab.outputs)
    if not _is_pointwise(slab):
        rows = x.shape[2] * math.prod(taps for taps, *_ in slab.windows)
        columns = Variable((*x.shape[:2], rows, *counts), x.dtype)
        (x,) = launch("unfold", [x], [columns], *window_options(x.shape, counts, slab.windows))
    return _by_group(x, groups)


def _folded(columns: Any, slab: _Slab, channels: int) -> Any:
    shape = (*columns.shape[:2], channels, *_lengths(slab.inputs))
    if _is_pointwise(slab):
        return zt.reshape(columns, shape)
    options = window_options(shape, _lengths(slab.outputs), slab.windows)
    return launch("fold", [columns], [Variable(shape, columns.dtype)], *options)[0]


def output_of(x: Any, weight: Any, shape: Shape, windows: Windows) -> Any:
    def part(slab: _Slab) -> Any:
        y = weight[:, None] @ _unfolded(x, slab, weight.shape[1])
        return zt.reshape(y, (*y.shape[:2], shape[2], *_lengths(slab.outputs)))

    slabs = _slabs(x.shape, shape, windows)
    if len(slabs) == 1:
        return part(slabs[0])
    y = zt.zeros_like(x, shape=shape)
    for slab in slabs:
        y[slab.outputs] = part(slab)
    return y


def input_of(weight: Any, y: Any, shape: Shape, windows: Windows) -> Any:
    def part(slab: _Slab) -> Any:
        columns = weight.mT[:, None] @ _by_group(y[slab.outputs], weight.shape[1])
        return _folded(columns, slab, shape[2])

    slabs = _slabs(shape, y.shape, windows)
    if len(slabs) == 1:
        return part(slabs[0])
    x = zt.zeros_like(y, shape=shape)
    for slab in slabs:
        x[slab.inputs] = x[slab.inputs] + part(slab)
    return x


def weight_of(x: Any, y: Any, shape: Shape, windows: Windows) -> Any:
    """Each image has a subtotal, so that the GPU has many short sums and not a few long ones."""
    groups, total = shape[1], None
    for slab in _slabs(x.shape, y.shape, windows, least_per_image=math.prod(shape)):
        part = zt.sum(_by_group(y[slab.outputs], groups) @ _unfolded(x, slab, groups).mT, 1)
        total = part if total is None else total + part
    return total

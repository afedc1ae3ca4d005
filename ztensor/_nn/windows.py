"""What convolution and pooling share: their parameters, and the lengths of their results."""

import math
import struct
from collections.abc import Sequence
from typing import Any

from .. import _ops as zt
from .._composites.lengths import require
from .._core.abstract import Variable
from .._core.levels import known_shape
from .arguments import as_int

Sizes = int | Sequence[int]
# (taps, stride, dilation, padding) for each axis.
Windows = tuple[tuple[int, int, int, int], ...]

_LIMIT = 2**31


def for_each_axis(value: Any, rank: int, name: str, repeats_one: bool = True) -> tuple[Any, ...]:
    """A parameter that is one value for all axes, or a sequence with one for each.

    If it `repeats_one`, a sequence of one value serves for all too.
    """
    if not isinstance(value, list | tuple | range) and getattr(value, "ndim", 0) == 0:
        return (value,) * rank
    if (count := len(value)) != rank and not (repeats_one and count == 1):
        raise ValueError(f"{name} has {count} entries, but must be one number or have {rank}")
    return tuple(value) * (rank // count)


def as_size(value: Any, name: str, least: int) -> int:
    size = as_int(value, name)
    if not least <= size < _LIMIT:
        raise ValueError(f"{name} must be at least {least} and below 2**31, but is {size}")
    return size


def as_sizes(value: Any, rank: int, name: str, least: int) -> tuple[int, ...]:
    return tuple(as_size(n, name, least) for n in for_each_axis(value, rank, name))


def require_images(x: Any, rank: int) -> None:
    """They have `rank` axes after their channels, and perhaps a batch before those."""
    if x.ndim not in (rank + 1, rank + 2):
        raise ValueError(
            f"input must have {rank + 2} axes, or {rank + 1} without a batch, but has the shape "
            f"{known_shape(x)}"
        )


def span_of(taps: Any, dilation: int) -> Any:
    return (taps - 1) * dilation + 1


def window_counts(
    x: Any,
    taps: Sequence[Any],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool = False,
) -> list[Any]:
    """Along the last axes of x. With `ceil_mode` one may overhang, unless it starts in padding."""
    counts = []
    lengths = x.shape[-len(taps) :]
    for axis, (n, k, s, p, d) in enumerate(
        zip(lengths, taps, stride, padding, dilation, strict=True), x.ndim - len(taps)
    ):
        count = (n + 2 * p - span_of(k, d) + (s - 1) * ceil_mode) // s + 1
        if ceil_mode:
            count = count - ((count - 1) * s >= n + p) * 1
        if (fits := count > 0) is not True:
            window = f"a window of span {span_of(k, d)}" if type(k) is int else "the window"
            require(
                fits,
                f"{window} does not fit axis {axis} of an input of shape {known_shape(x)}, with a "
                f"padding of {p}",
            )
        counts.append(count)
    return counts


def frame_of(lengths: Sequence[Any]) -> Any:
    """A routine's parameters cannot be traced, so lengths come as those of an empty operand."""
    return zt.zeros((0, *lengths), dtype=bool)


def framed(x: Any, frame: Any, *_: Any, **__: Any) -> Any:
    """The shape rule of a routine that gives the last axes of x the frame's lengths."""
    return Variable((*x.shape[: 1 - len(frame.shape)], *frame.shape[1:]), x.dtype)


def window_options(shape: Sequence[int], counts: Sequence[int], windows: Windows) -> list[int]:
    """The `windows` of csrc/cuda/windows.cuh, for planes that are stacked to this shape."""
    rank = len(windows)
    axes = zip(shape[-rank:], counts, windows, strict=True)
    own = [option for n, count, window in axes for option in (n, count, *window)]
    return [math.prod(shape[:-rank]), *[1, 1, 1, 1, 1, 0] * (3 - rank), *own]


def real_option(x: float) -> int:
    """Its bits, since the options of a CUDA routine are integers."""
    return int(struct.unpack("q", struct.pack("d", x))[0])

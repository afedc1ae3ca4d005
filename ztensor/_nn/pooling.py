"""The maxima and means of windows."""

from collections.abc import Sequence
from typing import Any

from .._composites.composite import composite, is_unread
from .._composites.lengths import as_length, require
from .._core.levels import known_shape
from .._primitives.derivatives import rounded
from .arguments import as_real, in_working_precision
from .pooling_rules import adaptive, maxima, maxima_and_indices, means
from .windows import (
    Sizes,
    Windows,
    as_sizes,
    for_each_axis,
    frame_of,
    require_images,
    window_counts,
)

OutputSize = int | Sequence[int | None]

_MAX_NOTE = "Each window's dout goes to the first of its largest elements."
_MEAN_NOTE = "Each element of a window gets that window's dout, over its divisor."


def _images(rank: int, input: Any) -> tuple[Any, Any]:
    """The result's dtype, and the input in the one to compute in."""
    dtype, (x,) = in_working_precision({"input": input})
    require_images(x, rank)
    return dtype, x


def _sliding(
    rank: int, x: Any, kernel_size: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool
) -> tuple[Windows, list[Any]]:
    """The windows, and how many there are along each axis."""
    taps = as_sizes(kernel_size, rank, "kernel_size", 1)
    is_default = stride is None or (isinstance(stride, list | tuple) and not stride)
    stride = taps if is_default else as_sizes(stride, rank, "stride", 1)
    padding = as_sizes(padding, rank, "padding", 0)
    dilation = as_sizes(dilation, rank, "dilation", 1)
    if any(2 * p > k for p, k in zip(padding, taps, strict=True)):
        raise ValueError(f"padding is {padding}, but may be at most half of kernel_size, {taps}")
    counts = window_counts(x, taps, stride, padding, dilation, bool(ceil_mode))
    return tuple(zip(taps, stride, dilation, padding, strict=True)), counts


def _adaptive_counts(rank: int, x: Any, output_size: Any) -> list[Any]:
    sizes = zip(for_each_axis(output_size, rank, "output_size"), x.shape[-rank:], strict=True)
    return [n if size is None else as_length(size, "output_size") for size, n in sizes]


def _largest(x: Any, windows: Windows, counts: Any, dtype: Any, return_indices: bool) -> Any:
    if not return_indices:
        return rounded(maxima(x, frame_of(counts), windows=windows), dtype)
    y, indices = maxima_and_indices(x, frame_of(counts), windows=windows)
    return rounded(y, dtype), indices


def _max_pool(
    rank: int,
    input: Any,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: bool,
    return_indices: bool,
) -> Any:
    dtype, x = _images(rank, input)
    windows, counts = _sliding(rank, x, kernel_size, stride, padding, dilation, ceil_mode)
    # Taps can step over all the inputs only along an axis that has room for a single window.
    for n, (_, _, d, p) in zip(x.shape[-rank:], windows, strict=True):
        require(
            -p % d < n, f"a window holds only the padding of an input of shape {known_shape(x)}"
        )
    return _largest(x, windows, counts, dtype, return_indices)


def _adaptive_max_pool(rank: int, input: Any, output_size: Any, return_indices: bool) -> Any:
    dtype, x = _images(rank, input)
    counts = _adaptive_counts(rank, x, output_size)
    for n, count in zip(x.shape[-rank:], counts, strict=True):
        message = f"an input of shape {known_shape(x)} has empty windows, which have no maximum"
        require((n == 0) * count == 0, message)
    return _largest(x, adaptive(rank), counts, dtype, return_indices)


def _avg_pool(
    rank: int,
    input: Any,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: Any,
) -> Any:
    dtype, x = _images(rank, input)
    windows, counts = _sliding(rank, x, kernel_size, stride, padding, 1, ceil_mode)
    divisor = None if divisor_override is None else as_real(divisor_override, "divisor_override")
    if divisor == 0:
        raise ValueError("divisor_override must not be 0")
    options = {"counts_padding": bool(count_include_pad), "divisor": divisor}
    options["is_unread"] = is_unread.get()
    return rounded(means(x, frame_of(counts), windows=windows, **options), dtype)


def _adaptive_avg_pool(rank: int, input: Any, output_size: Any) -> Any:
    dtype, x = _images(rank, input)
    frame = frame_of(_adaptive_counts(rank, x, output_size))
    return rounded(means(x, frame, windows=adaptive(rank), is_unread=is_unread.get()), dtype)


@composite("ztensor.nn", operands=("input",), note=_MAX_NOTE)
def max_pool1d(
    input: Any,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """`max_pool2d` along one axis, of (N, C, L) or (C, L).

    An empty batch gives an empty result.

    >>> zt.nn.max_pool1d([[1.0, 3.0, 2.0, 0.0, 4.0]], 2, ceil_mode=True)
    array([[3., 2., 4.]])
    """
    return _max_pool(1, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


@composite("ztensor.nn", operands=("input",), note=_MAX_NOTE)
def max_pool2d(
    input: Any,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest element of each window, in each channel of (N, C, H, W) or (C, H, W).

    The stride defaults to the window's size. Padding never wins, and may be up to half that size.
    With `ceil_mode` a last window may overhang the end. `return_indices` also gives each maximum's
    index into its flattened channel: the first among equals. NaN propagates. An empty batch gives
    an empty result, and a window that does not fit, or holds only padding, is a ValueError.

    >>> zt.nn.max_pool2d([[[1.0, 5.0, 2.0, 0.0], [3.0, 4.0, 7.0, 7.0]]], 2, return_indices=True)
    (array([[[5., 7.]]]), array([[[1, 6]]]))
    """
    return _max_pool(2, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


@composite("ztensor.nn", operands=("input",), note=_MAX_NOTE)
def max_pool3d(
    input: Any,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """`max_pool2d` for volumes, of (N, C, D, H, W) or (C, D, H, W).

    An empty batch gives an empty result.

    >>> zt.nn.max_pool3d(np.ones((5, 4, 6, 8)), 2).shape
    (5, 2, 3, 4)
    """
    return _max_pool(3, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


@composite("ztensor.nn", operands=("input",), note=_MEAN_NOTE, skips_forward=True)
def avg_pool1d(
    input: Any,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    """`avg_pool2d` along one axis, of (N, C, L) or (C, L).

    An empty batch gives an empty result.

    >>> zt.nn.avg_pool1d([[2.0, 4.0, 6.0]], 2, padding=1, count_include_pad=False)
    array([[2., 5.]])
    """
    return _avg_pool(
        1, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


@composite("ztensor.nn", operands=("input",), note=_MEAN_NOTE, skips_forward=True)
def avg_pool2d(
    input: Any,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    """The mean of each window, in each channel of (N, C, H, W) or (C, H, W).

    The stride defaults to the window's size, and the padding may be up to half that size. Its
    zeros count in the mean if `count_include_pad`. With `ceil_mode` a last window may overhang the
    end, and that part never counts. `divisor_override` divides the sums in place of the count. An
    empty batch gives an empty result, and a window that does not fit is a ValueError.

    >>> zt.nn.avg_pool2d([[[1.0, 5.0, 2.0, 0.0], [3.0, 3.0, 7.0, 7.0]]], 2)
    array([[[3., 4.]]])
    """
    return _avg_pool(
        2, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


@composite("ztensor.nn", operands=("input",), note=_MEAN_NOTE, skips_forward=True)
def avg_pool3d(
    input: Any,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    """`avg_pool2d` for volumes, of (N, C, D, H, W) or (C, D, H, W).

    An empty batch gives an empty result.

    >>> zt.nn.avg_pool3d(np.ones((5, 4, 6, 8)), 2).shape
    (5, 2, 3, 4)
    """
    return _avg_pool(
        3, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


@composite("ztensor.nn", operands=("input",), note=_MAX_NOTE)
def adaptive_max_pool1d(input: Any, output_size: OutputSize, return_indices: bool = False) -> Any:
    """`adaptive_max_pool2d` along one axis, of (N, C, L) or (C, L).

    An empty batch gives an empty result.

    >>> zt.nn.adaptive_max_pool1d([[1.0, 3.0, 2.0, 0.0, 4.0]], 2)
    array([[3., 4.]])
    """
    return _adaptive_max_pool(1, input, output_size, return_indices)


@composite("ztensor.nn", operands=("input",), note=_MAX_NOTE)
def adaptive_max_pool2d(input: Any, output_size: OutputSize, return_indices: bool = False) -> Any:
    """`max_pool2d` with the windows that give `output_size`, in which None keeps a length.

    Of m windows along a length n, window i runs from floor(i n / m) up to ceil((i + 1) n / m). An
    empty batch gives an empty result, and an empty window is a ValueError.

    >>> zt.nn.adaptive_max_pool2d([[[1.0, 5.0, 2.0], [3.0, 4.0, 7.0]]], (None, 1))
    array([[[5.],
            [7.]]])
    """
    return _adaptive_max_pool(2, input, output_size, return_indices)


@composite("ztensor.nn", operands=("input",), note=_MAX_NOTE)
def adaptive_max_pool3d(input: Any, output_size: OutputSize, return_indices: bool = False) -> Any:
    """`adaptive_max_pool2d` for volumes, of (N, C, D, H, W) or (C, D, H, W).

    An empty batch gives an empty result.

    >>> zt.nn.adaptive_max_pool3d(np.ones((5, 4, 6, 8)), (3, None, 1)).shape
    (5, 3, 6, 1)
    """
    return _adaptive_max_pool(3, input, output_size, return_indices)


@composite("ztensor.nn", operands=("input",), note=_MEAN_NOTE, skips_forward=True)
def adaptive_avg_pool1d(input: Any, output_size: OutputSize) -> Any:
    """`adaptive_avg_pool2d` along one axis, of (N, C, L) or (C, L).

    An empty batch gives an empty result.

    >>> zt.nn.adaptive_avg_pool1d([[1.0, 3.0, 2.0, 0.0, 7.0]], 2)
    array([[2., 3.]])
    """
    return _adaptive_avg_pool(1, input, output_size)


@composite("ztensor.nn", operands=("input",), note=_MEAN_NOTE, skips_forward=True)
def adaptive_avg_pool2d(input: Any, output_size: OutputSize) -> Any:
    """`avg_pool2d` with the windows that give `output_size`, in which None keeps a length.

    Of m windows along a length n, window i runs from floor(i n / m) up to ceil((i + 1) n / m). An
    empty batch gives an empty result, and the mean of an empty window is NaN.

    >>> zt.nn.adaptive_avg_pool2d([[[1.0, 5.0, 2.0], [3.0, 6.0, 7.0]]], 1)
    array([[[4.]]])
    """
    return _adaptive_avg_pool(2, input, output_size)


@composite("ztensor.nn", operands=("input",), note=_MEAN_NOTE, skips_forward=True)
def adaptive_avg_pool3d(input: Any, output_size: OutputSize) -> Any:
    """`adaptive_avg_pool2d` for volumes, of (N, C, D, H, W) or (C, D, H, W).

    An empty batch gives an empty result.

    >>> zt.nn.adaptive_avg_pool3d(np.ones((5, 4, 6, 8)), (3, None, 1)).shape
    (5, 3, 6, 1)
    """
    return _adaptive_avg_pool(3, input, output_size)

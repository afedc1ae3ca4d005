"""Convolutions and their transposes, `linear` and `unfold`."""

from typing import Any, Literal

from .. import _ops as zt
from .._composites.composite import composite, is_unread
from .._composites.lengths import along, emptied, is_empty, positions, require
from .._composites.operands import array_of
from .._composites.padding import pad
from .._composites.precision import require_real
from .._core.levels import known_shape
from .._primitives.checks import require_shape
from .._primitives.derivatives import rounded
from .arguments import in_working_precision
from .convolution_rules import INPUT, OUTPUT, convolve
from .windows import Sizes, as_size, as_sizes, frame_of, require_images, span_of, window_counts

Padding = Sizes | Literal["same", "valid"]

_OPERANDS = ("input", "weight", "bias")
_NOTE = "The input's gradient is the transposed convolution of dout."
_TRANSPOSED_NOTE = "The input's gradient is the convolution of dout."


def _operands(
    rank: int, input: Any, weight: Any, bias: Any, groups: int, is_transposed: bool
) -> tuple[Any, Any, Any, list[Any]]:
    """The result's dtype, the input, the weight, and a list with the bias if there is one."""
    dtype, (x, w, b) = in_working_precision({"input": input, "weight": weight}, bias=bias)
    require_images(x, rank)
    if w.ndim != rank + 2:
        raise ValueError(f"weight must have {rank + 2} axes, but has the shape {known_shape(w)}")
    described = f"a weight of shape {known_shape(w)} with groups={groups}"
    require(w.shape[0] % groups == 0, f"{described} has a first axis that groups does not divide")
    for taps in w.shape[2:]:
        require(taps > 0, f"{described} has an empty window")
    channels, filters = w.shape[1] * groups, w.shape[0]
    if is_transposed:
        channels, filters = filters, channels
    message = f"input has {{0[0]}} channels, but {described} takes {{1[0]}}"
    require_shape([x.shape[-rank - 1]], [channels], ValueError, message)
    if b is not None:
        message = f"bias has the shape {{0}}, but {described} needs {{1}}"
        require_shape(b.shape, (filters,), ValueError, message)
    return dtype, x, w, [] if b is None else [b]


def _apply(x: Any, w: Any, bias: list[Any], lengths: Any, role: int, **geometry: Any) -> Any:
    images = x if x.ndim == w.ndim else x[None]
    factors = (images, w) if role == OUTPUT else (w, images)
    y = convolve(
        *factors, frame_of(lengths), *bias, role=role, is_unread=is_unread.get(), **geometry
    )
    return y if x.ndim == w.ndim else zt.squeeze(y, 0)


def _convolution(
    rank: int,
    input: Any,
    weight: Any,
    bias: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
) -> Any:
    stride, dilation = as_sizes(stride, rank, "stride", 1), as_sizes(dilation, rank, "dilation", 1)
    groups = as_size(groups, "groups", 1)
    dtype, x, w, bias = _operands(rank, input, weight, bias, groups, is_transposed=False)
    if not isinstance(padding, str) or padding == "valid":
        padding = as_sizes(0 if isinstance(padding, str) else padding, rank, "padding", 0)
        lengths = window_counts(x, w.shape[2:], stride, padding, dilation)
    elif padding != "same":
        raise ValueError(f"padding must be integers, 'same' or 'valid', but is {padding!r}")
    elif max(stride) > 1:
        raise ValueError(f"padding='same' needs a stride of 1, but that is {stride}")
    else:
        padding, lengths = None, x.shape[-rank:]
    geometry = {"groups": groups, "stride": stride, "dilation": dilation, "padding": padding}
    return rounded(_apply(x, w, bias, lengths, OUTPUT, **geometry), dtype)


def _transposed(
    rank: int,
    input: Any,
    weight: Any,
    bias: Any,
    stride: Any,
    padding: Any,
    output_padding: Any,
    groups: int,
    dilation: Any,
) -> Any:
    stride, dilation = as_sizes(stride, rank, "stride", 1), as_sizes(dilation, rank, "dilation", 1)
    padding, groups = as_sizes(padding, rank, "padding", 0), as_size(groups, "groups", 1)
    extras = as_sizes(output_padding, rank, "output_padding", 0)
    dtype, x, w, bias = _operands(rank, input, weight, bias, groups, is_transposed=True)
    lengths = []
    for n, k, s, p, d, extra in zip(
        x.shape[-rank:], w.shape[2:], stride, padding, dilation, extras, strict=True
    ):
        if extra >= max(s, d):
            raise ValueError(
                f"output_padding is {extra}, but must be below the stride {s} or the dilation {d}"
            )
        lengths.append((n - 1) * s - 2 * p + span_of(k, d) + extra)
        require(
            lengths[-1] >= 0,
            f"an input of shape {known_shape(x)} with a weight of shape {known_shape(w)} and a "
            f"padding of {p} would give a negative length",
        )
    geometry = {"groups": groups, "stride": stride, "dilation": dilation, "padding": padding}
    return rounded(_apply(x, w, bias, lengths, INPUT, **geometry), dtype)


@composite("ztensor.nn", operands=_OPERANDS, note=_NOTE, skips_forward=True)
def conv1d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Any:
    """`conv2d` along one axis: input is (N, C, L) or (C, L), and weight (M, C / groups, k).

    An empty batch gives an empty result, and an input without channels the bias.

    >>> zt.nn.conv1d([[1.0, 2.0, 4.0, 8.0]], [[[-1.0, 1.0]]])
    array([[1., 2., 4.]])
    """
    return _convolution(1, input, weight, bias, stride, padding, dilation, groups)


@composite("ztensor.nn", operands=_OPERANDS, note=_NOTE, skips_forward=True)
def conv2d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Any:
    """Slides M filters over images, without flipping them, and adds a bias for each.

    input is (N, C, H, W) or (C, H, W), weight (M, C / groups, kH, kW) and bias (M,). The filters
    and the channels are cut into `groups` like parts, and each filter sees only its own part.
    `padding` is the number of zeros on each side, "valid" for none, or "same" to keep the lengths,
    with an odd zero at the end. A length n becomes
    (n + 2 padding - dilation (k - 1) - 1) // stride + 1, and a window that does not fit is a
    ValueError. An empty batch gives an empty result, and an input without channels the bias.

    >>> zt.nn.conv2d(np.ones((1, 2, 3)), np.ones((1, 1, 3, 3)), padding="same")
    array([[[4., 6., 4.],
            [4., 6., 4.]]])
    >>> zt.nn.conv2d(np.ones((0, 3, 8, 8)), np.ones((5, 3, 3, 3)), stride=2).shape
    (0, 5, 3, 3)
    """
    return _convolution(2, input, weight, bias, stride, padding, dilation, groups)


@composite("ztensor.nn", operands=_OPERANDS, note=_NOTE, skips_forward=True)
def conv3d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Any:
    """`conv2d` for volumes: input is (N, C, D, H, W), and weight (M, C / groups, kD, kH, kW).

    N may be left out. An empty batch gives an empty result, and an input without channels the bias.

    >>> zt.nn.conv3d(np.ones((2, 3, 4, 5, 6)), np.ones((7, 3, 2, 2, 2))).shape
    (2, 7, 3, 4, 5)
    """
    return _convolution(3, input, weight, bias, stride, padding, dilation, groups)


@composite("ztensor.nn", operands=_OPERANDS, note=_TRANSPOSED_NOTE, skips_forward=True)
def conv_transpose1d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Any:
    """`conv_transpose2d` along one axis: input is (N, C, L), and weight (C, M / groups, k).

    N may be left out. An empty batch gives an empty result, and an otherwise empty input the bias.

    >>> zt.nn.conv_transpose1d([[1.0, 10.0]], [[[1.0, 2.0, 3.0]]], stride=2)
    array([[ 1.,  2., 13., 20., 30.]])
    """
    return _transposed(1, input, weight, bias, stride, padding, output_padding, groups, dilation)


@composite("ztensor.nn", operands=_OPERANDS, note=_TRANSPOSED_NOTE, skips_forward=True)
def conv_transpose2d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Any:
    """The adjoint of `conv2d`: each input adds its multiple of the filters to its own window.

    input is (N, C, H, W) or (C, H, W), weight (C, M / groups, kH, kW) and bias (M,). A length n
    becomes (n - 1) stride - 2 padding + dilation (k - 1) + 1 + output_padding. `output_padding`
    chooses among the lengths that `conv2d` takes to n, and must be below the stride or the
    dilation. An empty batch gives an empty result, and an otherwise empty input the bias.

    >>> zt.nn.conv_transpose2d([[[1.0, 2.0]]], np.ones((1, 1, 2, 2)), stride=2)
    array([[[1., 1., 2., 2.],
            [1., 1., 2., 2.]]])
    """
    return _transposed(2, input, weight, bias, stride, padding, output_padding, groups, dilation)


@composite("ztensor.nn", operands=_OPERANDS, note=_TRANSPOSED_NOTE, skips_forward=True)
def conv_transpose3d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Any:
    """`conv_transpose2d` for volumes, with a weight of shape (C, M / groups, kD, kH, kW).

    An empty batch gives an empty result, and an otherwise empty input the bias.

    >>> zt.nn.conv_transpose3d(np.ones((2, 3, 4, 5, 6)), np.ones((3, 7, 2, 2, 2))).shape
    (2, 7, 5, 6, 7)
    """
    return _transposed(3, input, weight, bias, stride, padding, output_padding, groups, dilation)


@composite("ztensor.nn", operands=_OPERANDS, note="The input's gradient is dout @ weight.")
def linear(input: Any, weight: Any, bias: Any = None) -> Any:
    """input @ weight.T + bias, for an input of shape (..., n) and a weight of (m, n) or (n,).

    bias broadcasts to the result. An empty batch gives an empty result, and n = 0 the bias.

    >>> zt.nn.linear([1.0, 2.0], [[1.0, 0.0], [1.0, 1.0]], [0.5, 0.5])
    array([1.5, 3.5])
    """
    dtype, (x, w, b) = in_working_precision({"input": input, "weight": weight}, bias=bias)
    message = (
        f"an input of shape {known_shape(x)} and a weight of shape {known_shape(w)} are not "
        "(..., n) and (m, n)"
    )
    if not x.ndim or w.ndim not in (1, 2):
        raise ValueError(message)
    require_shape(x.shape[-1:], w.shape[-1:], ValueError, message)
    y = zt.matmul(x, zt.permute_dims(w))
    if b is not None and b.ndim:
        message = f"bias has the shape {{}}, which does not broadcast to {known_shape(y)}"
        require_shape(b.shape, y.shape[-b.ndim :], ValueError, message, also=1)
    return rounded(y if b is None else y + b, dtype)


@composite(
    "ztensor.nn",
    operands=("input",),
    note="An element's gradient is the sum of dout over the windows that hold it.",
)
def unfold(
    input: Any, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Any:
    """The windows of `conv2d` as columns: (N, C, H, W) becomes (N, C kH kW, number of windows).

    N may be left out. The dtype is kept. An empty batch gives an empty result, and a window that
    does not fit is a ValueError.

    >>> zt.nn.unfold([[[1, 2, 3], [4, 5, 6]]], 2).T
    array([[1, 2, 4, 5],
           [2, 3, 5, 6]])
    """
    x = array_of(input)
    require_real(input=x)
    require_images(x, 2)
    taps, strides = as_sizes(kernel_size, 2, "kernel_size", 1), as_sizes(stride, 2, "stride", 1)
    dilations, widths = as_sizes(dilation, 2, "dilation", 1), as_sizes(padding, 2, "padding", 0)
    counts = window_counts(x, taps, strides, widths, dilations)
    shape = (*x.shape[:-3], x.shape[-3] * taps[0] * taps[1], counts[0] * counts[1])
    if is_empty(shape):
        return emptied(x, shape)
    x = pad(x, {-2: widths[0], -1: widths[1]}) if any(widths) else x
    rows, columns = (
        along(positions(0, taps[a], x) * dilations[a], a, 4)
        + along(positions(0, counts[a], x) * strides[a], a + 2, 4)
        for a in (0, 1)
    )
    *leading, height, width = x.shape
    planes = zt.reshape(x, (*leading, height * width))
    return zt.reshape(zt.take(planes, rows * width + columns, axis=-1), shape)

"""New lengths for the axes of signals, images and volumes: `interpolate` and the pixel shuffles."""

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

from .. import _ops as zt
from .._composites.composite import composite, is_unread
from .._composites.lengths import as_length, emptied, is_empty, positions, require
from .._composites.matrix_arguments import chosen
from .._composites.operands import array_of
from .._composites.precision import require_real
from .._core.abstract import is_abstract
from .._core.levels import known_shape
from .._primitives.derivatives import rounded
from .arguments import as_real, in_working_precision
from .pooling import adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d
from .resampling import resampled
from .windows import for_each_axis, frame_of

Mode = Literal[
    "nearest", "nearest-exact", "linear", "bilinear", "trilinear", "bicubic", "lanczos", "area"
]

# The number of axes that each mode resizes, if it is fixed, and its filter.
_MODES = {
    "nearest": (None, None),
    "nearest-exact": (None, None),
    "linear": (1, "linear"),
    "bilinear": (2, "linear"),
    "trilinear": (3, "linear"),
    "bicubic": (2, "cubic"),
    "lanczos": (2, "lanczos"),
    "area": (None, None),
}


def _scaled(length: Any, scale: float) -> Any:
    if is_abstract(length):
        return as_length(zt.astype(length * scale, "int64"), "size")
    return int(length * scale)


def _sizes_and_scales(x: Any, size: Any, scale_factor: Any) -> tuple[list[Any], list[Any]]:
    if (size is None) == (scale_factor is None):
        raise ValueError("exactly one of size and scale_factor must be given")
    name, given = ("scale_factor", scale_factor) if size is None else ("size", size)
    values = for_each_axis(given, x.ndim - 2, name, repeats_one=False)
    if size is not None:
        sizes = [as_length(n, name) for n in values]
        return sizes, [None] * len(sizes)
    scales = [as_real(s, name) for s in values]
    if min(scales) <= 0:
        raise ValueError(f"scale_factor must be positive, but is {scale_factor}")
    return [*map(_scaled, x.shape[2:], scales)], scales


def _nearest(x: Any, sizes: list[Any], scales: list[Any], is_centred: bool) -> Any:
    """The others copy whole rows, so the last axis takes its turn when the array is smallest."""
    axes = range(2, x.ndim)
    shrinking = [axis for axis in axes if (sizes[axis - 2] < x.shape[axis]) is True]
    for axis in shrinking + [axis for axis in reversed(axes) if axis not in shrinking]:
        old, new, scale = x.shape[axis], sizes[axis - 2], scales[axis - 2]
        halves = 2 * positions(0, new, x) + is_centred
        if scale is None:
            picks = halves * old // (2 * new)
        else:
            picks = zt.minimum(zt.astype(halves / (2 * scale), "int64"), old - 1)
            picks = zt.where(old == new, halves // 2, picks)
        x = zt.take(x, picks, axis)
    return x


@composite(
    "ztensor.nn",
    operands=("input",),
    note="Each element of dout goes back to the elements that made it, with the same weights.",
    skips_forward=True,
)
def interpolate(
    input: Any,
    size: SupportsIndex | Sequence[SupportsIndex] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: Mode = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Any:
    """Resizes the one to three axes after (batch, channels) to `size`, or by `scale_factor`.

    "nearest" takes the element at a new one's left edge and "nearest-exact" that at its centre;
    both keep the dtype. "area" is adaptive average pooling. "linear", "bilinear", "trilinear",
    "bicubic" and "lanczos" interpolate between the elements' centres, and with `antialias` widen
    their filter to shrink an axis, as Pillow does. With `align_corners` the first and last centres
    stay in place, and else the outer edges do.

    A `scale_factor` gives floor(length * scale_factor) elements, which lie 1 / scale_factor apart,
    or with `recompute_scale_factor` span the whole axis. An axis that keeps its length is left as
    it is. Any length may be 0, but an empty axis cannot grow.

    >>> zt.nn.interpolate([[[0.0, 4.0]]], scale_factor=2, mode="linear")
    array([[[0., 1., 3., 4.]]])
    """
    x = array_of(input)
    require_real(input=x)
    count, filter = chosen("mode", mode, _MODES)
    if x.ndim - 2 not in ((count,) if count else (1, 2, 3)):
        raise ValueError(
            f"mode {mode!r} takes an input of {count + 2 if count else '3 to 5'} axes, the first "
            f"for the batch and the second for the channels, but its shape is {known_shape(x)}"
        )
    if not filter and (align_corners is not None or antialias):
        raise ValueError(f"mode {mode!r} takes neither align_corners nor antialias")
    if mode == "lanczos" and (align_corners or not antialias):
        raise ValueError("mode 'lanczos' needs antialias=True, and cannot align the corners")
    if recompute_scale_factor and size is not None:
        raise ValueError("recompute_scale_factor needs a scale_factor, and size was given")
    sizes, scales = _sizes_and_scales(x, size, scale_factor)
    scales = [None] * len(scales) if recompute_scale_factor else scales
    for axis, new in enumerate(sizes, 2):
        message = f"axis {axis} of an input of shape {known_shape(x)} is empty, and cannot grow"
        require((x.shape[axis] > 0) >= (new > 0), message)

    shape = (*x.shape[:2], *sizes)
    if mode.startswith("nearest"):
        is_centred = mode == "nearest-exact"
        return emptied(x, shape) if is_empty(shape) else _nearest(x, sizes, scales, is_centred)
    dtype, (x,) = in_working_precision({"input": x})
    if is_empty(shape):
        return rounded(emptied(x, shape), dtype)
    if mode == "area":
        pool = (adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d)[len(sizes) - 1]
        return rounded(pool(x, sizes), dtype)
    y = resampled(
        x,
        frame_of(sizes),
        filter=f"smooth {filter}" if antialias and mode != "lanczos" else filter,
        scales=tuple(scales),
        aligns_corners=bool(align_corners),
        is_transposed=False,
        is_unread=is_unread.get(),
    )
    return rounded(y, dtype)


def _images_and_factor(input: Any, factor: Any, name: str) -> tuple[Any, Any]:
    x, factor = array_of(input), as_length(factor, name)
    require(factor > 0, f"{name} must be positive")
    if x.ndim < 3:
        raise ValueError(
            f"input must end in (channels, height, width), but its shape is {known_shape(x)}"
        )
    return x, factor


@composite("ztensor.nn", operands=("input",), note="That is `pixel_unshuffle` of dout.")
def pixel_shuffle(input: Any, upscale_factor: SupportsIndex) -> Any:
    """Makes (..., C, H r, W r) of (..., C r r, H, W): r r channels become a square of pixels.

    Any axis may be empty.

    >>> zt.nn.pixel_shuffle(np.arange(4).reshape(4, 1, 1), 2).tolist()
    [[[0, 1], [2, 3]]]
    """
    x, r = _images_and_factor(input, upscale_factor, "upscale_factor")
    *batch, channels, height, width = x.shape
    message = f"the channels of shape {known_shape(x)} must be a multiple of upscale_factor squared"
    require(channels % (r * r) == 0, message)
    squares = zt.reshape(x, (*batch, channels // (r * r), r, r, height, width))
    squares = zt.moveaxis(squares, (-4, -3), (-3, -1))
    return zt.reshape(squares, (*batch, channels // (r * r), height * r, width * r))


@composite("ztensor.nn", operands=("input",), note="That is `pixel_shuffle` of dout.")
def pixel_unshuffle(input: Any, downscale_factor: SupportsIndex) -> Any:
    """Makes (..., C r r, H, W) of (..., C, H r, W r), undoing `pixel_shuffle`, empty or not."""
    x, r = _images_and_factor(input, downscale_factor, "downscale_factor")
    *batch, channels, height, width = x.shape
    message = f"the last two lengths of {known_shape(x)} must be multiples of downscale_factor"
    require(height % r + width % r == 0, message)
    squares = zt.reshape(x, (*batch, channels, height // r, r, width // r, r))
    squares = zt.moveaxis(squares, (-3, -1), (-4, -3))
    return zt.reshape(squares, (*batch, channels * r * r, height // r, width // r))

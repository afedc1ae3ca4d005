"""Sampling images and volumes at given points: `grid_sample`, and `affine_grid` to make those.

Coordinates are worked out in float64, where a float32 grid's are nearly exact.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

from .. import _ops as zt
from .._composites.composite import composite
from .._composites.lengths import along, as_length, emptied, is_empty, larger, positions, require
from .._composites.matrix_arguments import chosen
from .._composites.precision import as_double
from .._core.levels import as_tensor, known_shape, shape_of
from .._core.tracking import untracked
from .._primitives.batching import lengths
from .._primitives.checks import require_shape
from .._primitives.derivatives import rounded
from .arguments import in_working_precision

# The indices along one axis that the points take from, each with its weights.
Taps = list[tuple[Any, Any]]


def _clamped(position: Any, low: Any, high: Any) -> Any:
    """Unlike `clip`, it has no slope at either end."""
    return zt.where(position <= low, low, zt.where(position >= high, high, position))


def _reflected(position: Any, length: Any, align_corners: bool) -> Any:
    """The mirrors are at the outermost centres if the corners are aligned, else at the edges."""
    margin, span = (0.0, larger(length - 1, 1)) if align_corners else (0.5, larger(length, 1))
    offset = position + margin
    offset = zt.remainder(zt.where(offset < 0, -offset, offset), 2 * span)
    return zt.where(offset < span, offset, 2 * span - offset) - margin


def _cubic_weights(t: Any) -> list[Any]:
    """Keys's kernel with the slope -3/4, at the distances 1 + t, t, 1 - t and 2 - t."""
    u = 1 - t
    return [
        -0.75 * t * u * u,
        u * (1 + t * (1 - 1.25 * t)),
        t * (1 + u * (1 - 1.25 * u)),
        -0.75 * u * t * t,
    ]


def _taps(coordinate: Any, length: Any, mode: str, padding_mode: str, align_corners: bool) -> Taps:
    def padded(position: Any) -> Any:
        if padding_mode == "reflection":
            position = _reflected(position, length, align_corners)
        return position if padding_mode == "zeros" else _clamped(position, 0, length - 1)

    position = coordinate * ((length - align_corners) / 2) + (length - 1) / 2
    if padding_mode != "reflection":  # further out nothing changes, up to infinity
        position = _clamped(position, -3, length + 2)
    if mode != "bicubic":
        position = padded(position)
    if mode == "nearest":
        return [(zt.round(untracked(position)), zt.where(zt.isnan(position), math.nan, 1.0))]
    below = as_tensor(zt.floor(untracked(position)))
    t = position - below
    if mode == "bilinear":
        return [(below, 1 - t), (below + 1, t)]
    return [(padded(below + k), weight) for k, weight in enumerate(_cubic_weights(t), -1)]


def _sampled(x: Any, taps: Sequence[Taps]) -> Any:
    """Each point's weighted sum, in the shape (batch, channels, points)."""
    size = math.prod(x.shape[2:])
    # An index outside the input, or of a NaN, picks a zero that follows the elements.
    zero = zt.zeros_like(untracked(x), shape=(*x.shape[:2], 1))
    elements = zt.concat([zt.reshape(x, (*x.shape[:2], size)), zero], 2)

    def from_axis(axis: int, start: Any) -> Any:
        if axis == x.ndim:
            index = zt.astype(zt.where(zt.isnan(start), size, start), "int64")
            return zt.take_along_axis(elements, index, 2)
        length, terms = x.shape[axis], []
        for index, weight in taps[axis - 2]:
            is_inside = zt.logical_and(zt.greater_equal(index, 0), zt.less(index, length))
            place = as_tensor(zt.where(is_inside, index, math.nan)) + start * length
            terms.append(zt.multiply(rounded(weight, x.dtype), from_axis(axis + 1, place)))
        return functools.reduce(zt.add, terms)

    return from_axis(2, 0)


@composite(
    "ztensor.nn",
    operands=("input", "grid"),
    note="At an element's centre the grid's gradient is the slope towards the next element.",
)
def grid_sample(
    input: Any,
    grid: Any,
    mode: Literal["bilinear", "nearest", "bicubic"] = "bilinear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
    align_corners: bool | None = None,
) -> Any:
    """The values of images (N, C, H, W) at the points (x, y) of a grid (N, ..., 2).

    The result is (N, C, ...). Volumes (N, C, D, H, W) take points (x, y, z). x runs along the last
    axis, from -1 to 1: between the outer edges, or with `align_corners` between the outermost
    centres. `padding_mode` says what lies beyond. A point with a NaN gives NaN. Any axis may be
    empty, but an empty image has values only with the padding "zeros".

    >>> zt.nn.grid_sample([[[[0.0, 4.0]]]], [[[[0.25, 0.0], [1.0, 0.0]]]])
    array([[[[3., 2.]]]])
    """
    chosen("mode", mode, dict.fromkeys(["bilinear", "nearest", "bicubic"]))
    chosen("padding_mode", padding_mode, dict.fromkeys(["zeros", "border", "reflection"]))
    dtype, (x, grid) = in_working_precision({"input": input, "grid": grid})
    count = x.ndim - 2
    message = (
        "input and grid must have the shapes (N, C, H, W) and (N, H', W', 2), or (N, C, D, H, W) "
        f"and (N, D', H', W', 3), but have {known_shape(x)} and {known_shape(grid)}"
    )
    if count not in (2, 3) or grid.ndim != x.ndim:
        raise ValueError(message)
    require_shape((grid.shape[0], grid.shape[-1]), (x.shape[0], count), ValueError, message)
    shape, points = (*x.shape[:2], *grid.shape[1:-1]), math.prod(grid.shape[1:-1])
    if padding_mode != "zeros":
        message = f"an empty input of shape {known_shape(x)} has no {padding_mode} to pad with"
        require((math.prod(x.shape[2:]) > 0) >= (points > 0), message)
    if is_empty(shape):
        return rounded(emptied(x, shape) + emptied(grid, shape), dtype)

    grid = as_tensor(zt.reshape(as_double(grid), (x.shape[0], 1, points, count)))
    taps = [
        _taps(grid[..., count - 1 - k], length, mode, padding_mode, bool(align_corners))
        for k, length in enumerate(x.shape[2:])
    ]
    return rounded(zt.reshape(_sampled(x, taps), shape), dtype)


@composite(
    "ztensor.nn",
    operands=("theta",),
    note="It is the sum over the points of the outer product of dout and (x, y, 1).",
)
def affine_grid(
    theta: Any, size: Sequence[SupportsIndex], align_corners: bool | None = None
) -> Any:
    """The grid with which `grid_sample` makes images of shape `size` by the affine maps `theta`.

    For a size (N, C, H, W), theta is (N, 2, 3) and the grid (N, H, W, 2) holds theta @ (x, y, 1)
    for the centre of each element. For (N, C, D, H, W), theta is (N, 3, 4). Any length may be 0.

    >>> zt.nn.affine_grid([[[1.0, 0, 0], [0, 1, 0]]], (1, 3, 1, 2)).tolist()
    [[[[-0.5, 0.0], [0.5, 0.0]]]]
    """
    dtype, (theta,) = in_working_precision({"theta": theta})
    sizes = [as_length(n, "each length in size") for n in lengths(size)]
    count = len(sizes) - 2
    if count not in (2, 3):
        raise ValueError(f"size must be (N, C, H, W) or (N, C, D, H, W), not {len(sizes)} lengths")
    message = "theta has the shape {}, and this size needs {}"
    require_shape(shape_of(theta), (sizes[0], count, count + 1), ValueError, message)
    if is_empty(shape := (theta.shape[0], *sizes[2:], count)):
        return rounded(emptied(theta, shape), dtype)

    columns = as_tensor(zt.expand_dims(as_double(theta), range(1, count + 1)))
    grid = columns[..., count]
    for k, length in enumerate(reversed(sizes[2:])):
        centres = 2 * positions(0, length, theta, "float64") - (length - 1)
        centres = centres / larger(length - bool(align_corners), 1)
        grid = grid + columns[..., k] * along(centres, count - k, count + 2)
    return rounded(grid, dtype)

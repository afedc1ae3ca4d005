"""The references go one element at a time, from the definitions."""

import itertools
import math

import numpy as np

from .base import Spec, call
from .losses import layer


def keys(d, a):
    if (d := abs(d)) < 1:
        return (a + 2) * d**3 - (a + 3) * d**2 + 1
    return a * (d**3 - 5 * d**2 + 8 * d - 4) if d < 2 else 0


def kernel(mode, d, antialias=False):
    if mode == "lanczos":
        return np.sinc(d) * np.sinc(d / 3) * (abs(d) < 3)
    return keys(d, -0.5 if antialias else -0.75) if mode == "bicubic" else max(1 - abs(d), 0)


def resizing_matrix(old, new, scale, mode, align_corners, antialias):
    if old == new:
        return np.eye(old)
    matrix = np.zeros((new, old))
    for j, row in enumerate(matrix):
        step = 1 / scale if scale else old / new
        step = (old - 1) / (new - 1) if align_corners and new > 1 else step
        centre = (j + 0.5) * step
        if mode.startswith("nearest"):
            row[int((centre if mode == "nearest-exact" else j * step) + 1e-9)] = 1
        elif mode == "area":
            row[j * old // new : math.ceil((j + 1) * old / new)] = 1
        elif antialias:
            row[:] = [kernel(mode, (i + 0.5 - centre) / max(step, 1), True) for i in range(old)]
        else:
            position = j * step if align_corners else centre - 0.5
            for i in range(int(position) - 2, int(position) + 3):
                row[min(max(i, 0), old - 1)] += kernel(mode, i - position)
        row /= row.sum()
    return matrix


def interpolate(x, size=None, scale_factor=None, mode="nearest", **options):
    count = x.ndim - 2
    scales = np.broadcast_to(scale_factor, count)
    sizes = np.broadcast_to(x.shape[2:] * scales if size is None else size, count).astype(int)
    if options.get("recompute_scale_factor"):
        scales = [None] * count
    flags = options.get("align_corners"), options.get("antialias")
    for new, scale in zip(sizes, scales, strict=True):
        x = np.tensordot(x, resizing_matrix(x.shape[2], new, scale, mode, *flags), (2, 1))
    return x


def interpolate_calls(make):
    yield call(make((1, 2, 2, 3)), size=(3, 5), mode="bilinear")
    yield call(make((2, 1, 3)), size=5)
    yield call(make((1, 1, 2, 5)), scale_factor=(1.5, 0.5), mode="nearest-exact")
    yield call(make((0, 2, 3, 4)), size=5, mode="bilinear")
    yield call(make((1, 1, 4)), scale_factor=1.7, mode="linear")
    yield call(make((1, 1, 3, 4)), size=(5, 2), mode="bicubic", align_corners=True)
    yield call(make((2, 0, 3)), scale_factor=2)
    yield call(make((1, 1, 2, 2, 3)), size=(3, 2, 2), mode="trilinear")
    yield call(make((1, 1, 2, 7)), size=(3, 2), mode="bicubic", antialias=True)
    yield call(make((1, 1, 5)), size=2, mode="area")
    yield call(make((1, 2, 0, 3)), scale_factor=2, mode="bicubic")
    yield call(make((1, 1, 3)), size=0, mode="linear")


def large_interpolate_calls(make):
    """The steps are binary fractions, so that large positions are exact."""
    yield call(make((3, 7, 60, 150)), size=(96, 64), mode="bicubic")
    yield call(make((5, 7, 900)), size=2400, mode="linear")


def padded(position, length, padding_mode, align_corners):
    low, high = (0, length - 1) if align_corners else (-0.5, length - 0.5)
    while padding_mode == "reflection" and low < high and not low <= position <= high:
        position = 2 * (low if position < low else high) - position
    return position if padding_mode == "zeros" else min(max(position, 0), length - 1)


def weights_at(coordinate, length, mode, padding_mode, align_corners):
    share = (coordinate + 1) / 2
    position = share * (length - 1) if align_corners else share * length - 0.5
    if mode != "bicubic":
        position = padded(position, length, padding_mode, align_corners)
    if mode == "nearest":
        return np.arange(length) == round(position)
    weights = np.zeros(length)
    for i in range(math.floor(position) - 1, math.floor(position) + 3):
        index = padded(i, length, padding_mode, align_corners)
        weights += (np.arange(length) == index) * kernel(mode, i - position)
    return weights


def grid_sample(x, grid, mode="bilinear", padding_mode="zeros", align_corners=False):
    y = np.zeros((*x.shape[:2], *grid.shape[1:-1]))
    for n, *point in np.ndindex(grid.shape[:-1]):
        values = x[n]
        for coordinate in grid[n, *point]:
            length = values.shape[-1]
            values = values @ weights_at(coordinate, length, mode, padding_mode, align_corners)
        y[n, :, *point] = values
    return y


def grid_sample_calls(make):
    def grid(*shape):
        return make(shape, -1.6, 1.6)

    yield call(make((1, 1, 3, 2)), grid(1, 2, 1, 2), mode="nearest", padding_mode="border")
    yield call(make((2, 2, 2, 3)), grid(2, 1, 2, 2))
    yield call(make((1, 1, 2, 3)), grid(1, 1, 2, 2), mode="bicubic", padding_mode="reflection")
    yield call(make((0, 3, 2, 2)), grid(0, 1, 4, 2))
    yield call(make((1, 1, 2, 2, 2)), grid(1, 1, 1, 2, 3), align_corners=True)
    yield call(make((1, 0, 3, 2)), grid(1, 1, 2, 2))
    yield call(make((1, 1, 0, 2)), grid(1, 1, 1, 2))
    yield call(make((1, 1, 2, 2)), grid(1, 3, 0, 2), padding_mode="border")


def affine_grid(theta, size, align_corners=False):
    def centres(n):
        edges = np.linspace(-1, 1, n + 1)
        return np.linspace(-1, 1, n) if align_corners and n > 1 else (edges[1:] + edges[:-1]) / 2

    points = [(*point[::-1], 1) for point in itertools.product(*map(centres, size[2:]))]
    points = np.reshape(points, (*size[2:], len(size) - 1))
    return np.einsum("nij,...j->n...i", theta, points)


def affine_grid_calls(make):
    yield call(make((2, 2, 3)), size=(2, 1, 2, 3))
    yield call(make((1, 3, 4)), size=(1, 0, 2, 1, 3), align_corners=True)
    yield call(make((0, 2, 3)), size=(0, 1, 2, 2))
    yield call(make((1, 2, 3)), size=(1, 1, 0, 2))


def pixel_shuffle(x, upscale_factor):
    r, (*batch, channels, height, width) = upscale_factor, x.shape
    y = np.empty((*batch, channels // r**2, height * r, width * r), x.dtype)
    for i, j in np.ndindex(r, r):
        y[..., i::r, j::r] = x[..., i * r + j :: r * r, :, :]
    return y


def pixel_unshuffle(x, downscale_factor):
    r, (*batch, channels, height, width) = downscale_factor, x.shape
    y = np.empty((*batch, channels * r**2, height // r, width // r), x.dtype)
    for i, j in np.ndindex(r, r):
        y[..., i * r + j :: r * r, :, :] = x[..., i::r, j::r]
    return y


def shuffle_calls(name):
    shapes = [(8, 2, 4), (2, 4, 2, 2), (0, 3, 4, 2, 2), (0, 2, 2), (3, 4, 0, 2), (4, 2, 0)]
    return lambda make: [call(make(shape), **{name: 2}) for shape in shapes]


SPECS = [
    layer("interpolate", interpolate, interpolate_calls, large_calls=large_interpolate_calls),
    layer("grid_sample", grid_sample, grid_sample_calls, ulps=64),
    layer("affine_grid", affine_grid, affine_grid_calls),
    Spec("nn.pixel_shuffle", pixel_shuffle, shuffle_calls("upscale_factor")),
    Spec("nn.pixel_unshuffle", pixel_unshuffle, shuffle_calls("downscale_factor")),
]

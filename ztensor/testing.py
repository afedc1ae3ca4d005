"""For testing kernels and gradients, ztensor's or your own, from pytest."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import _ops as zt
from . import _transforms  # noqa: F401 (see _namespaces.py)
from ._core import trees
from ._core.levels import is_inexact
from ._core.reading import as_ndarray
from ._core.tensor import Tensor
from ._transforms.gradients import vjp

__all__ = ["assert_close", "check_grads", "zero_size_shapes"]

_Shape = tuple[int, ...]


def _as_array(value: Any) -> np.ndarray[Any, Any]:
    if isinstance(value, Tensor):
        return value.detach().numpy()
    return as_ndarray(value, "ztensor.testing", "a value")


def _kind(value: Any) -> tuple[bool, ...]:
    return (
        value is None,
        isinstance(value, dict),
        isinstance(value, list | tuple),
        trees.is_leaf(value),
    )


def assert_close(got: Any, want: Any, *, rtol: float = 0.0, atol: float = 0.0) -> None:
    """Asserts the same structure, shapes and dtypes, and values within `atol + rtol * |want|`.

    Nothing is broadcast or converted, so 7.0 is not close to an empty array, as it is for NumPy's
    `assert_allclose`. NaN equals NaN. Trees are compared entry by entry.
    """
    __tracebackhide__ = True
    _compare(got, want, rtol, atol, "the value")


def _compare(got: Any, want: Any, rtol: float, atol: float, place: str) -> None:
    got_parts, want_parts = trees.branches_of(got), trees.branches_of(want)
    if _kind(got) != _kind(want):
        raise AssertionError(f"{place} is {type(got).__name__}, not {type(want).__name__}")
    if got_parts is not None and want_parts is not None:
        if got_parts.keys() != want_parts.keys():
            raise AssertionError(f"{place} has entries {list(got_parts)}, not {list(want_parts)}")
        for key, part in want_parts.items():
            _compare(got_parts[key], part, rtol, atol, f"{place}[{key!r}]")
    elif want is not None:
        _compare_arrays(_as_array(got), _as_array(want), rtol, atol, place)


def _compare_arrays(got: Any, want: Any, rtol: float, atol: float, place: str) -> None:
    if got.shape != want.shape:
        raise AssertionError(f"{place} has shape {got.shape}, not {want.shape}")
    if got.dtype != want.dtype:
        raise AssertionError(f"{place} has dtype {got.dtype}, not {want.dtype}")
    if want.dtype.kind in "biu" and rtol == atol == 0:
        np.testing.assert_array_equal(got, want, err_msg=place)
        return
    wide = "complex128" if want.dtype.kind == "c" else "float64"
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(got.astype(wide), want.astype(wide), rtol, atol, err_msg=place)


def check_grads(
    f: Callable[..., Any], *args: Any, order: int = 1, rtol: float = 1e-6, step: float = 1e-6
) -> None:
    """Asserts that the derivatives of `f` at `args`, up to `order`, match finite differences.

    Each floating array in `args` is moved along a seeded random direction in turn; other arguments
    stay fixed. They are converted to float64 or complex128, which `f` must keep: differences of
    narrower floats are mostly rounding. `step` is relative beyond 1. Stay away from kinks. Empty
    arrays are checked like any other.

    >>> zt.testing.check_grads(zt.gammaincc, np.array([2.5, 40.0]), 3.0, order=2)
    """
    __tracebackhide__ = True
    if order < 1:
        raise ValueError(f"check_grads: order must be at least 1, not {order}")
    leaves = trees.leaves_of(args)
    moving = [k for k, leaf in enumerate(leaves) if is_inexact(_as_array(leaf).dtype)]
    if not moving:
        raise ValueError("check_grads: no argument is floating, so there is nothing to check")

    def flat(*values: Any) -> list[Any]:
        replaced = dict(zip(moving, values, strict=True))
        filled = trees.with_leaves(args, (replaced.get(k, leaf) for k, leaf in enumerate(leaves)))
        return trees.leaves_of(f(*filled))

    point = [_widened(_as_array(leaves[k])) for k in moving]
    _check_order(flat, point, 1, order, rtol, step, np.random.default_rng(0))


def _widened(x: Any) -> Any:
    return x.astype("complex128" if x.dtype.kind == "c" else "float64")


def _like(x: Any, draw: Callable[[], Any]) -> Any:
    """A draw, or for a complex x one for each part."""
    return draw() + 1j * draw() if x.dtype.kind == "c" else draw()


def _refuse_what_cannot_fail(point: list[Any], values: list[Any]) -> None:
    for y in values:
        if is_inexact(y.dtype) and y.dtype not in ("float64", "complex128"):
            raise TypeError(f"check_grads: the function must give float64, not {y.dtype}")
    filled = [y for y in values if y.size]
    if filled and all(x.size for x in point) and all(np.isnan(y).all() for y in filled):
        raise AssertionError("the function is NaN throughout, so it has no derivative to check")


def _check_order(
    f: Callable[..., list[Any]],
    point: list[Any],
    order: int,
    highest: int,
    rtol: float,
    step: float,
    rng: "np.random.Generator",  # quoted, since np.random is slow to import
) -> None:
    values, pull = vjp(f, *point)
    if order == 1:
        _refuse_what_cannot_fail(point, [*map(_as_array, values)])
    # What is infinite or NaN has no slope to compare with.
    douts = [
        np.where(np.isfinite(y), _like(y, functools.partial(rng.uniform, 0.5, 2, np.shape(y))), 0)
        for y in values
    ]

    def weighted(arguments: list[Any]) -> Any:
        pairs = zip(f(*arguments), douts, strict=True)
        return np.concatenate([[], *(_as_array(y)[w != 0] * w[w != 0].conj() for y, w in pairs)])

    def slope_along(k: int, direction: Any, h: float) -> tuple[Any, Any]:
        """A central difference, and a bound on its rounding error."""
        above, below = (
            weighted([*point[:k], np.asarray(point[k] + shift * direction), *point[k + 1 :]])
            for shift in (h, -h)
        )
        return np.sum(above - below).real / (2 * h), 50 * math.ulp(1) / h * np.sum(abs(above))

    for k, (x, gradient) in enumerate(zip(point, pull(douts), strict=True)):
        direction = _like(x, functools.partial(rng.normal, size=x.shape))
        direction = direction * np.where(np.isfinite(x), np.maximum(abs(x), 1), 1)
        slope, noise = slope_along(k, direction, step)
        terms = np.real(_as_array(gradient).conj() * direction)
        excess = abs(np.sum(terms) - slope) - rtol * np.sum(abs(terms)) - noise
        # The truncation error is a third of the change that doubling the step makes.
        if not (excess <= 0 or excess <= abs(slope_along(k, direction, 2 * step)[0] - slope) / 2):
            raise AssertionError(
                f"a derivative of order {order} in input {k} is {np.sum(terms)} along a random "
                f"direction, but finite differences give {slope}"
            )

    def gradients(*arguments: Any) -> list[Any]:
        return list(
            vjp(f, *arguments[: len(point)])[1](
                list(map(zt.multiply, arguments[len(point) :], masks))
            )
        )

    if order < highest:
        masks = [w != 0 for w in douts]
        _check_order(gradients, [*point, *douts], order + 1, highest, rtol, step, rng)


def zero_size_shapes(operands: int = 1, max_rank: int = 3) -> Iterator[tuple[_Shape, ...]]:
    """Tuples of one shape for each operand, which broadcast to an empty result.

    A zero comes in each axis of each rank. With several operands, each in turn also has a 1 where
    the others have the 0, or lacks axes: it is then not empty, although the result is, and its
    gradient must be written as zeros. Those are the cases that a check for an empty input misses.

    >>> list(zt.testing.zero_size_shapes(2, max_rank=1))
    [((0,), (0,)), ((1,), (0,)), ((0,), (1,)), ((), (0,)), ((0,), ())]
    """
    if operands < 1 or max_rank < 1:
        raise ValueError("zero_size_shapes: operands and max_rank must be at least 1")
    for rank in range(1, max_rank + 1):
        for shape in itertools.product(*[(0, axis + 2) for axis in range(rank)]):
            if math.prod(shape):
                continue
            yield (shape,) * operands
            filled = tuple(length or 1 for length in shape)
            for other in (filled, filled[1:]) if operands > 1 else ():
                for k in range(operands):
                    yield (*[shape] * k, other, *[shape] * (operands - k - 1))

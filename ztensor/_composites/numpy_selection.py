"""NumPy's functions that choose among elements, by conditions, by indices or as sets."""

from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.levels import is_complex, is_inexact
from .._core.tracking import stop_gradient
from .._primitives.checks import require_all
from .._primitives.derivatives import from_parts, rounded
from .numpy_arguments import operand, placed, require_one_example, weak
from .numpy_shapes import at_least, broadcast_arrays
from .operands import as_integers
from .precision import Function, result_dtype

# By conditions


def _select(conditions: Any, choices: Any, default: Any = 0) -> Any:
    conditions, choices = [*map(operand, conditions)], [*map(weak, choices), weak(default)]
    if not conditions or len(conditions) != len(choices) - 1:
        raise ValueError("select: there must be one condition for each choice, and at least one")
    if any(condition.dtype != bool for condition in conditions):
        raise TypeError("select: the conditions must be arrays of bool")
    result = operand(choices[-1], result_dtype(zt.add, *sorted(choices, key=np.isscalar)))
    for condition, choice in zip(conditions[::-1], choices[-2::-1], strict=True):
        result = zt.where(condition, choice, result)
    return result


def _piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kwargs: Any) -> Any:
    """As in NumPy a function gets just the elements that it is for, and the last piece counts."""
    x, masks = operand(x), operand(condlist, bool)
    masks = [masks] if masks.ndim == 0 or (masks.ndim == 1 and x.ndim) else [*masks]
    if len(funclist) == len(masks) + 1:
        masks.append(~zt.any(masks, 0))
    elif len(funclist) != len(masks):
        raise ValueError(f"piecewise: {len(masks)} conditions cannot have {len(funclist)} pieces")
    result = zt.zeros_like(x)
    for mask, piece in zip(masks, funclist, strict=True):
        if callable(piece):
            require_one_example(mask)
        if not callable(piece) or mask.any():
            result[mask] = piece(x[mask], *args, **kwargs) if callable(piece) else piece
    return result


def _compress(condition: Any, x: Any, axis: int | None = None) -> Any:
    if (condition := operand(condition)).ndim != 1:
        raise ValueError(f"compress: the condition must be a vector, not of rank {condition.ndim}")
    require_one_example(condition)
    return zt.take(operand(x), zt.nonzero(condition)[0], axis)


def _nan_to_num(
    x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    """An element that is replaced has the gradient 0, whatever made it."""

    def finite(y: Any) -> Any:
        most = zt.nextafter(y.dtype.type(np.inf), 0)
        high, low = most if posinf is None else posinf, -most if neginf is None else neginf
        cases = [zt.isnan(y), y == np.inf, y == -np.inf]
        return _select(cases, [operand(value, y.dtype) for value in (nan, high, low)], y)

    y = operand(x)
    if is_inexact(y.dtype):
        y = from_parts(finite(y.real), finite(y.imag)) if is_complex(y) else finite(y)
    if copy or not x.ndim:
        return y
    x[...] = y
    return x


def _real_if_close(x: Any, tol: float = 100) -> Any:
    if not is_complex(x):
        return x
    require_one_example(x)
    tol = tol * np.finfo(x.dtype).eps if tol > 1 else tol
    return x.real if zt.all(abs(stop_gradient(x).imag) < tol) else x


# By indices


def within(label: str, indices: Any, length: Any, mode: Any) -> Any:
    """The indices, wrapped or clipped into range if `mode` asks for that."""
    indices = placed(as_integers(indices, label, "indices"))
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"{label}: mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    if mode == "raise":
        return indices
    return indices % length if mode == "wrap" else zt.clip(indices, 0, length - 1)


def _take(x: Any, indices: Any, axis: int | None = None, mode: Any = "raise") -> Any:
    if mode != "raise":
        length = x.size if axis is None else zt.moveaxis(x, axis, 0).shape[0]
        indices = within("take", indices, length, mode)
    return zt.take(x, indices, axis)


def _choose(indices: Any, choices: Any, mode: Any = "raise") -> Any:
    if isinstance(choices, list | tuple):
        dtype = result_dtype(zt.add, *sorted(map(weak, choices), key=np.isscalar))
        choices = zt.stack(broadcast_arrays(*(operand(x, dtype) for x in choices)))
    choices = operand(choices)
    indices = within("choose", indices, count := len(choices), mode)
    require_all((indices >= 0) & (indices < count), message="choose: there is no such choice")
    choices = zt.expand_dims(choices, range(1, indices.ndim + 2 - choices.ndim))
    return zt.take_along_axis(choices, at_least(choices.ndim, indices), 0)[0]


# As sets


def _sets(arrays: Any, are_unique: bool) -> list[Any]:
    require_one_example(*arrays)
    return [x.ravel() if are_unique else zt.unique_values(x) for x in map(operand, arrays)]


def _union(a: Any, b: Any) -> Any:
    return zt.unique_values(zt.concat(_sets((a, b), are_unique=True)))


def _difference(a: Any, b: Any, assume_unique: bool = False) -> Any:
    a, b = _sets((a, b), assume_unique)
    return a[zt.isin(a, b, invert=True)]


def _symmetric_difference(a: Any, b: Any, assume_unique: bool = False) -> Any:
    return zt.sort(zt.concat([_difference(a, b, assume_unique), _difference(b, a, assume_unique)]))


def _intersection(a: Any, b: Any, assume_unique: bool = False, return_indices: bool = False) -> Any:
    a, b = _sets((a, b), are_unique=True)
    first, second = zt.unique_all(a), zt.unique_all(b)
    in_second, in_first = zt.isin(first.values, b), zt.isin(second.values, a)
    values = rounded(first.values[in_second], result_dtype(zt.add, a, b))
    return (
        (values, first.indices[in_second], second.indices[in_first]) if return_indices else values
    )


def _sort_complex(x: Any) -> Any:
    x = zt.sort(x)
    if is_complex(x):
        return x
    return zt.astype(x, "complex64" if x.dtype.char in "bhBH" else "complex128")


FUNCTIONS: dict[Any, Function] = {
    np.where: lambda condition, *choices: (
        zt.where(condition, *choices) if choices else zt.nonzero(condition)
    ),
    np.select: _select,
    np.piecewise: _piecewise,
    np.compress: _compress,
    np.extract: lambda condition, x: _compress(operand(condition).ravel(), x),
    np.nan_to_num: _nan_to_num,
    np.real_if_close: _real_if_close,
    np.take: _take,
    np.choose: _choose,
    np.union1d: _union,
    np.setdiff1d: _difference,
    np.setxor1d: _symmetric_difference,
    np.intersect1d: _intersection,
    np.sort_complex: _sort_complex,
}

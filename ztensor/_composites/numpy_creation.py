"""NumPy's functions that make arrays, for a call with Tensors among its arguments or as `like=`."""

import functools
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.levels import is_differentiable
from .._core.number import Number
from .._core.tracking import stop_gradient
from .._primitives.checks import require_all
from .._primitives.derivatives import rounded
from .._ztensor import TensorBase, tracers_in, wrap
from .lengths import positions
from .numpy_arguments import (
    copy_in_order,
    inexact,
    is_in_order,
    numeric,
    operand,
    order_letter,
    promoted,
    weak,
)
from .precision import Function, as_double, in_double, result_dtype

# Conversions


def _array(
    x: Any,
    dtype: Any = None,
    copy: Any = True,
    order: Any = "K",
    ndmin: int = 0,
    device: Any = None,
) -> Any:
    order = order_letter(order, "K")
    is_tensor = isinstance(x, TensorBase) and not isinstance(x, Number)
    fits = (
        is_tensor
        and (dtype is None or x.dtype == dtype)
        and (order in "KA" or is_in_order(x, order))
    )
    if copy is not None and not copy and not fits:
        raise ValueError("array: copy is False, and this conversion needs a copy")
    if copy or not fits:
        x = operand(x, dtype)
        x = copy_in_order(x, order) if is_tensor or order == "F" else x
    x = x if device is None else x.to(device)
    return zt.expand_dims(x, range(ndmin - x.ndim)) if x.ndim < ndmin else x


def _asarray(
    x: Any, dtype: Any = None, order: Any = None, device: Any = None, copy: Any = None
) -> Any:
    return _array(x, dtype, copy, order, device=device)


def _asarray_chkfinite(x: Any, dtype: Any = None, order: Any = None) -> Any:
    x = _asarray(x, dtype, order)
    require_all(zt.isfinite(x), message="asarray_chkfinite: the array has an infinity or a NaN")
    return x


def _require(x: Any, dtype: Any = None, requirements: Any = None) -> Any:
    np.require(np.empty(0, bool), None, requirements)  # which checks them
    letters = {name[0].upper() for name in requirements or ()}
    order = "F" if "F" in letters else "C" if "C" in letters else "A"
    is_view = getattr(x, "_link", None) is not None
    return _array(x, dtype, True if is_view and "O" in letters else None, order)


# Filled arrays


def _filled(op: Function, shape: Any, *value: Any, dtype: Any, order: Any, device: Any) -> Any:
    dtype = None if dtype is None else numeric(dtype)
    x = wrap(op(shape, *map(operand, value), dtype=dtype, device=device))
    return copy_in_order(x, "F") if order_letter(order, "C") == "F" else x


def _constant(op: Function) -> Function:
    def answer(shape: Any, dtype: Any = None, order: Any = "C", device: Any = None) -> Any:
        return _filled(op, shape, dtype=dtype, order=order, device=device)

    return answer


def _full(
    shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", device: Any = None
) -> Any:
    return _filled(zt.full, shape, fill_value, dtype=dtype, order=order, device=device)


def _filled_like(op: Function, x: Any, *value: Any, dtype: Any, order: Any, **options: Any) -> Any:
    x = x if isinstance(x, TensorBase) else operand(x)
    dtype = None if dtype is None else numeric(dtype)
    y = op(x, *map(weak, value), dtype=dtype, **options)
    return y if order_letter(order, "K") == "K" else copy_in_order(y, order)


def _constant_like(op: Function) -> Function:
    def answer(
        x: Any,
        dtype: Any = None,
        order: Any = "K",
        subok: Any = True,
        shape: Any = None,
        device: Any = None,
    ) -> Any:
        return _filled_like(op, x, dtype=dtype, order=order, shape=shape, device=device)

    return answer


def _full_like(
    x: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    shape: Any = None,
    device: Any = None,
) -> Any:
    options = {"dtype": dtype, "order": order, "shape": shape, "device": device}
    return _filled_like(zt.full_like, x, fill_value, **options)


def _eye(
    N: Any, M: Any = None, k: Any = 0, dtype: Any = None, order: Any = "C", device: Any = None
) -> Any:
    eye = functools.partial(zt.eye, n_cols=M, k=k)
    return _filled(eye, N, dtype=dtype, order=order, device=device)


def _tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Any:
    rows, columns = (wrap(zt.arange(n)) for n in (N, N if M is None else M))
    return zt.astype(columns - k <= rows[:, None], numeric(dtype))


# Ranges


def _arange(
    start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None, device: Any = None
) -> Any:
    if stop is None:
        start, stop = None, start
    bounds = 0 if start is None else start, stop, 1 if step is None else step
    dtype = None if dtype is None else numeric(dtype)
    if not any(map(is_differentiable, tracers_in(bounds))):
        return wrap(zt.arange(*bounds, dtype=dtype, device=device))
    # The count has no derivative, and the values have one in the start and the step.
    start, stop, step = map(as_double, map(operand, bounds))
    count = max(int(zt.ceil(stop_gradient((stop - start) / step))), 0)
    values = start + positions(0, count, start, "float64") * step
    return rounded(values, dtype or np.dtype(float))


def _linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    device: Any = None,
) -> Any:
    start, stop = weak(start), weak(stop)
    values = zt.linspace(start, stop, num, dtype=dtype, device=device, endpoint=endpoint, axis=axis)
    if not retstep:
        return values
    count = num - bool(endpoint)
    step = in_double(lambda a, b: zt.subtract(b, a) / count)(start, stop) if count > 0 else np.nan
    return values, step


def _logspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    start, stop, base = map(weak, (start, stop, base))
    if np.ndim(base):
        start = zt.broadcast_to(start, (start + base).shape)
    exponents = wrap(zt.linspace(start, stop, num, endpoint=endpoint))
    values = zt.moveaxis(zt.pow(base, exponents), 0, axis)
    return values if dtype is None else zt.astype(values, numeric(dtype))


def _geomspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Any:
    start, stop = map(as_double, promoted(start, stop))
    if dtype is not None and numeric(dtype).kind == "c":
        start, stop = (rounded(x, np.dtype(complex)) for x in (start, stop))
    require_all((start != 0) & (stop != 0), message="geomspace: an end is zero")
    # The ends are turned so that the start is positive, as a logarithm needs.
    turn = start / zt.abs(start) if start.dtype.kind == "c" else zt.sign(start)
    values = _logspace(zt.log10(start / turn), zt.log10(stop / turn), num, endpoint) * turn
    values[:1] = start
    if endpoint and num > 1:
        values[-1] = stop
    return zt.moveaxis(values if dtype is None else zt.astype(values, dtype), 0, axis)


# np.r_ and np.c_


def _range_of(item: slice) -> Any:
    """An imaginary step is a count, and the stop is then included."""
    start = 0 if item.start is None else item.start
    if isinstance(item.step, complex | np.complexfloating):
        return inexact(operand(_linspace(start, item.stop, int(abs(complex(item.step))))))
    return _arange(start, item.stop, item.step)


def joined(items: tuple[Any, ...], axis: int, rank: int, place: int) -> Any:
    """`np.r_[items]`. A first item such as "1,2,0" replaces the three numbers.

    Each item gets at least this rank, with its own axes from `place` on, and all are joined.
    """
    if isinstance(items[0], str):
        if items[0] in ("r", "c"):
            raise TypeError("np.r_ and np.c_ cannot make an np.matrix of Tensors")
        numbers = [*map(int, items[0].split(","))]
        axis, rank, place = *numbers, *(axis, rank, place)[len(numbers) :]
        items = items[1:]
    parts = [_range_of(x) if isinstance(x, slice) else weak(x) for x in items]
    dtype = result_dtype(zt.add, *parts)

    def padded(x: Any) -> Any:
        missing = max(rank - x.ndim, 0)
        before = min(place + missing + 1 if place < 0 else place, missing)
        return zt.expand_dims(x, [*range(before), *range(before + x.ndim, missing + x.ndim)])

    return zt.concat([padded(operand(x, dtype)) for x in parts], axis=axis)


FUNCTIONS: dict[Any, Function] = {
    np.array: _array,
    np.asarray: _asarray,
    np.asanyarray: _asarray,
    np.asarray_chkfinite: _asarray_chkfinite,
    np.ascontiguousarray: lambda x, dtype=None: _array(x, dtype, None, "C", 1),
    np.asfortranarray: lambda x, dtype=None: _array(x, dtype, None, "F", 1),
    np.require: _require,
    np.copy: lambda x, order="K": _array(x, order=order),
    np.fromiter: lambda items, dtype, count=-1: (
        operand(items, dtype) if count in (-1, len(items)) else NotImplemented
    ),
    np.empty: _constant(zt.zeros),
    np.zeros: _constant(zt.zeros),
    np.ones: _constant(zt.ones),
    np.full: _full,
    np.empty_like: _constant_like(zt.zeros_like),
    np.zeros_like: _constant_like(zt.zeros_like),
    np.ones_like: _constant_like(zt.ones_like),
    np.full_like: _full_like,
    np.eye: _eye,
    np.identity: lambda n, dtype=None: _eye(n, dtype=dtype),
    np.tri: _tri,
    np.arange: _arange,
    np.linspace: _linspace,
    np.logspace: _logspace,
    np.geomspace: _geomspace,
}

"""NumPy's functions and SciPy's ufuncs, answered with ops."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _ops as zt
from . import linalg

Function = Callable[..., Any]

# Ufuncs by name. Those of NumPy and scipy.special that share an op's name need no entry.
_UFUNCS: dict[str, Function] = {
    **{f"arc{name}": getattr(zt, f"a{name}") for name in ("sin", "cos", "tan", "tan2")},
    **{f"arc{name}": getattr(zt, f"a{name}") for name in ("sinh", "cosh", "tanh")},
    "absolute": zt.abs,
    "fabs": lambda x: zt.copysign(x, 1),
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "power": zt.pow,
    "float_power": lambda x, y: zt.pow(zt.astype(x, "float64"), y),
    "exp2": lambda x: zt.ldexp(1, x) if x.dtype.kind != "f" else zt.ldexp(zt.ones_like(x), x),
    "rint": zt.round,
    "deg2rad": lambda x: x * (math.pi / 180),
    "rad2deg": lambda x: x * (180 / math.pi),
    "radians": lambda x: x * (math.pi / 180),
    "degrees": lambda x: x * (180 / math.pi),
    "invert": zt.bitwise_not,
    "left_shift": zt.bitwise_left_shift,
    "right_shift": zt.bitwise_right_shift,
    "vecdot": lambda x, y: zt.sum(zt.multiply(x, y), -1),
    "psi": zt.digamma,
    "expit": zt.sigmoid,
    "log_expit": zt.log_sigmoid,
    "ndtr": lambda x: zt.erfc(x * -math.sqrt(0.5)) / 2,
    "chdtr": lambda v, x: zt.gammainc(zt.divide(v, 2), zt.divide(x, 2)),
    "chdtrc": lambda v, x: zt.gammaincc(zt.divide(v, 2), zt.divide(x, 2)),
    "pdtr": lambda k, m: zt.gammaincc(zt.floor(k) + 1, m),
    "pdtrc": lambda k, m: zt.gammainc(zt.floor(k) + 1, m),
}

_REDUCTIONS: dict[Any, Function] = {
    np.add: zt.sum,
    np.multiply: zt.prod,
    np.maximum: zt.max,
    np.minimum: zt.min,
    np.logaddexp: zt.logsumexp,
    np.logical_or: zt.any,
    np.logical_and: zt.all,
}


def _op_for_ufunc(ufunc: np.ufunc, method: str) -> Function | None:
    name = ufunc.__name__
    # A name says what a ufunc computes only if it is NumPy's or SciPy's.
    if all(
        getattr(home, name, None) is not ufunc for home in (np, sys.modules.get("scipy.special"))
    ):
        return None
    op = _UFUNCS.get(name) or getattr(zt, name, None)
    if method == "reduce" and ufunc in _REDUCTIONS:
        return lambda x, axis=0, **options: _REDUCTIONS[ufunc](x, axis, **options)
    if method == "accumulate" and ufunc is np.add:
        return lambda x, axis=0, **options: zt.cumulative_sum(x, axis=axis, **options)
    if method == "outer" and op:
        return lambda x, y: op(zt.expand_dims(x, range(-np.ndim(y), 0)), y)
    return op if method == "__call__" else None


def call_ufunc(receiver: Any, ufunc: np.ufunc, method: str, args: Any, kwargs: Any) -> Any:
    op = _op_for_ufunc(ufunc, method)
    kwargs = {name: value for name, value in kwargs.items() if value is not None or name == "axis"}
    allowed = set() if method == "__call__" else {"axis", "keepdims", "dtype"}
    if op is not None and kwargs.keys() <= allowed:
        return op(*args, **kwargs)
    name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
    if "out" in kwargs:
        name += " with out=, as in `array += tensor`,"
    return receiver._without_op(name, getattr(ufunc, method), args, kwargs)


def _dot(a: Any, b: Any) -> Any:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return zt.multiply(a, b)
    return zt.matmul(a, b) if np.ndim(b) <= 2 else zt.tensordot(a, b, axes=((-1,), (-2,)))


def _at_least(rank: int, x: Any) -> Any:
    return zt.expand_dims(x, range(rank - np.ndim(x))) if np.ndim(x) < rank else x


def _hstack(arrays: Any) -> Any:
    return zt.concat([_at_least(1, x) for x in arrays], axis=int(np.ndim(arrays[0]) > 1))


def _column_stack(arrays: Any) -> Any:
    return zt.concat([zt.reshape(x, (-1, 1)) if np.ndim(x) < 2 else x for x in arrays], axis=1)


def _swapaxes(x: Any, axis1: int, axis2: int) -> Any:
    return x if axis1 % x.ndim == axis2 % x.ndim else zt.moveaxis(x, (axis1, axis2), (axis2, axis1))


def _cumsum(x: Any, axis: int | None = None, dtype: Any = None) -> Any:
    return zt.cumulative_sum(x if axis is not None else x.ravel(), axis=axis or 0, dtype=dtype)


def _diff(x: Any, n: int = 1, axis: int = -1) -> Any:
    lead = (slice(None),) * np.lib.array_utils.normalize_axis_index(axis, x.ndim)
    for _ in range(n):
        x = x[(*lead, slice(1, None))] - x[(*lead, slice(-1))]
    return x


def _diagonal(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return linalg.diagonal(zt.moveaxis(x, (axis1, axis2), (-2, -1)), offset=offset)


def _diag(x: Any, k: int = 0) -> Any:
    if x.ndim != 1:
        return _diagonal(x, k)
    side = len(x) + abs(k)
    padded = zt.concat([zt.zeros_like(x, shape=max(k, 0)), x, zt.zeros_like(x, shape=max(-k, 0))])
    return zt.tril(zt.triu(zt.broadcast_to(padded, (side, side)), k=k), k=k)


def _norm(x: Any, *, axis: Any = None, keepdims: bool = False) -> Any:
    return zt.sqrt(zt.sum(zt.square(x), axis, keepdims=keepdims))


def _average(x: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return zt.mean(x, axis)
    if np.shape(weights) != np.shape(x):
        weights = zt.moveaxis(_at_least(np.ndim(x), weights), -1, axis)
    return zt.sum(zt.multiply(x, weights), axis) / zt.sum(weights, axis)


def _split(x: Any, sections: Any, axis: int = 0) -> Any:
    lengths = map(len, np.split(np.empty((x.shape[axis], 0)), sections))
    ends = np.cumsum([0, *lengths]).tolist()
    return [x[(*[slice(None)] * (axis % x.ndim), slice(*span))] for span in zip(ends, ends[1:])]  # noqa: B905, RUF007


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    return zt.clip(x, min if a_min is None else a_min, max if a_max is None else a_max)


_SAME_NAME = """sum prod mean var std max min argmax argmin any all cumulative_sum round astype
stack concat unstack moveaxis expand_dims squeeze broadcast_to flip roll tile take_along_axis
nonzero zeros_like ones_like full_like tensordot"""

_LINALG = "matrix_power inv solve det slogdet cholesky diagonal trace"

_FUNCTIONS: dict[Any, Function] = {
    **{getattr(np, name): getattr(zt, name) for name in _SAME_NAME.split()},
    **{getattr(np.linalg, name): getattr(linalg, name) for name in _LINALG.split()},
    np.amax: zt.max,
    np.amin: zt.min,
    np.around: zt.round,
    np.shape: lambda x: x.shape,
    np.ndim: lambda x: x.ndim,
    np.size: lambda x, axis=None: x.size if axis is None else x.shape[axis],
    np.result_type: lambda *xs: np.result_type(
        *(x.dtype if hasattr(x, "_apply") else x for x in xs)
    ),
    np.copy: lambda x: x.copy(),
    np.real: lambda x: x,
    np.where: lambda condition, *choices: (
        zt.where(condition, *choices) if choices else zt.nonzero(condition)
    ),
    np.clip: _clip,
    np.reshape: lambda x, shape: zt.reshape(x, shape),
    np.ravel: lambda x: x.ravel(),
    np.transpose: lambda x, axes=None: x.transpose(axes),
    np.matrix_transpose: lambda x: x.mT,
    np.swapaxes: _swapaxes,
    np.atleast_1d: lambda x: _at_least(1, x),
    np.atleast_2d: lambda x: _at_least(2, x),
    np.hstack: _hstack,
    np.vstack: lambda arrays: zt.concat([_at_least(2, x) for x in arrays]),
    np.column_stack: _column_stack,
    np.append: lambda x, values, axis=None: zt.concat([x, values], axis=axis),
    np.split: _split,
    np.take: lambda x, indices, axis=None: zt.take(x, indices, axis=axis),
    np.tril: lambda x, k=0: zt.tril(x, k=k),
    np.triu: lambda x, k=0: zt.triu(x, k=k),
    np.diagonal: _diagonal,
    np.diag: _diag,
    np.trace: lambda x, *args, **kwargs: zt.sum(_diagonal(x, *args, **kwargs), -1),
    np.cumsum: _cumsum,
    np.diff: _diff,
    np.average: _average,
    np.dot: _dot,
    np.inner: lambda a, b: (
        zt.tensordot(a, b, axes=((-1,), (-1,))) if np.ndim(a) and np.ndim(b) else _dot(a, b)
    ),
    np.outer: lambda a, b: zt.multiply(zt.reshape(a, (-1, 1)), zt.reshape(b, -1)),
    np.linalg.matmul: zt.matmul,
    np.linalg.norm: _norm,
}


def call_function(receiver: Any, function: Any, args: Any, kwargs: Any) -> Any:
    name = f"{function.__module__}.{function.__name__}"
    if function not in _FUNCTIONS:
        return receiver._without_op(name, function, args, kwargs)
    if kwargs.get("out") is not None:
        return receiver._without_op(f"{name} with out=", function, args, kwargs)
    return _FUNCTIONS[function](*args, **{key: kwargs[key] for key in kwargs if key != "out"})

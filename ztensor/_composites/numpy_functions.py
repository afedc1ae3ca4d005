"""NumPy's functions and SciPy's ufuncs, answered with ops.

An answer gives NotImplemented for a call that it cannot honour exactly. That call is then treated
as one of a function that we lack.
"""

import functools
import inspect
import math
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .. import _ops as zt
from .. import linalg
from .._core.devices import payload_of
from .._primitives.checks import require_shape
from .._primitives.indexing import unstack_as_views

Function = Callable[..., Any]


def _float64(x: Any) -> Any:
    """There integers cannot wrap, nor the products of narrower floats leave the range."""
    return x if getattr(x, "dtype", None) == "float64" else zt.astype(x, "float64")


def _floating_dtype(*operands: Any) -> Any:
    """That of an op on these which makes float64 of integers."""
    if len(operands) == 1 and operands[0].dtype.kind == "f":
        return operands[0].dtype.newbyteorder("=")
    samples: list[Any] = [
        x if isinstance(x, int | float) else np.zeros((), _as_array(x).dtype) for x in operands
    ]
    return functools.reduce(zt.copysign, samples, samples[0]).dtype


def _as_array(x: Any) -> Any:
    return x if hasattr(x, "_apply") else zt.reshape(x, np.shape(x))


def _rounded(x: Any, dtype: Any) -> Any:
    return x if x.dtype == dtype else zt.astype(x, dtype)


def _in_float64(formula: Function) -> Function:
    """A formula of several steps, with only its result rounded to the operands' dtype."""
    return lambda *xs: _rounded(formula(*map(_float64, xs)), _floating_dtype(*xs))


def _exponent_of(size: Any) -> Any:
    """A power of two near a constant, or 0 if that is not positive and finite."""
    exponent = zt.ceil(zt.log2(size))
    return zt.where(zt.isfinite(exponent), exponent, 0)


def _vecdot(x: Any, y: Any) -> Any:
    if not (np.ndim(x) and np.ndim(y)):
        raise ValueError(f"vecdot: shapes {np.shape(x)} and {np.shape(y)} must end in one length")
    message = "vecdot: the last axes, {} and {}, must have one length"
    require_shape(np.shape(x)[-1:], np.shape(y)[-1:], ValueError, message)
    products = zt.multiply(x, y)
    if products.dtype.kind in "fV" and products.dtype.itemsize < 4:
        return zt.astype(_vecdot(zt.astype(x, "float32"), y), products.dtype)
    return zt.sum(products, -1, dtype=products.dtype)


def _poisson_tail(tail: Function) -> Function:
    return _in_float64(lambda k, m: tail(zt.where(zt.less(k, 0), math.nan, zt.floor(k) + 1), m))


# Ufuncs by name. Those of NumPy and scipy.special that share an op's name need no entry.
_UFUNCS: dict[str, Function] = {
    **{f"arc{name}": getattr(zt, f"a{name}") for name in ("sin", "cos", "tan", "tan2")},
    **{f"arc{name}": getattr(zt, f"a{name}") for name in ("sinh", "cosh", "tanh")},
    "absolute": zt.abs,
    "fabs": lambda x: zt.copysign(x, 1),
    "positive": lambda x: x.copy(),
    "conjugate": lambda x: NotImplemented if x.dtype.kind == "c" else x.copy(),
    "power": zt.pow,
    "float_power": lambda x, y: zt.pow(zt.astype(x, "float64"), y),
    "exp2": lambda x: zt.ldexp(1, x) if x.dtype.kind != "f" else zt.ldexp(zt.ones_like(x), x),
    "rint": zt.round,
    **dict.fromkeys(["deg2rad", "radians"], _in_float64(lambda x: x * (math.pi / 180))),
    **dict.fromkeys(["rad2deg", "degrees"], _in_float64(lambda x: x * (180 / math.pi))),
    "invert": zt.bitwise_not,
    "left_shift": zt.bitwise_left_shift,
    "right_shift": zt.bitwise_right_shift,
    "vecdot": _vecdot,
    "psi": zt.digamma,
    "expit": zt.sigmoid,
    "log_expit": zt.log_sigmoid,
    "ndtr": _in_float64(lambda x: zt.erfc(x * -math.sqrt(0.5)) / 2),
    "chdtr": _in_float64(lambda v, x: zt.gammainc(zt.divide(v, 2), zt.divide(x, 2))),
    "chdtrc": _in_float64(lambda v, x: zt.gammaincc(zt.divide(v, 2), zt.divide(x, 2))),
    "pdtr": _poisson_tail(zt.gammaincc),
    "pdtrc": _poisson_tail(zt.gammainc),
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


@functools.lru_cache(256)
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
    if method == "at" and hasattr(args[0], "_apply"):  # NumPy would write even if it is read-only
        raise TypeError(
            f"{ufunc.__name__}.at would write into a {type(args[0]).__name__}; build a new one "
            "with zt.segment_sum or zt.where"
        )
    op = _op_for_ufunc(ufunc, method)
    if op is not None and not kwargs and (result := op(*args)) is not NotImplemented:
        return result
    kwargs = {name: value for name, value in kwargs.items() if value is not None or name == "axis"}
    allowed = set() if method == "__call__" else {"axis", "keepdims", "dtype"}
    unknown = kwargs.keys() - allowed
    if op is not None and not unknown and (result := op(*args, **kwargs)) is not NotImplemented:
        return result
    name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
    if "out" in kwargs:
        name += " with out=, as in `array += tensor`,"
    elif op is not None and unknown:
        name += f" with {min(unknown)}="
    return receiver._without_op(name, getattr(ufunc, method), args, kwargs)


def _dot(a: Any, b: Any) -> Any:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return zt.multiply(a, b)
    return zt.matmul(a, b) if np.ndim(b) <= 2 else zt.tensordot(a, b, axes=((-1,), (-2,)))


def _at_least(rank: int, x: Any) -> Any:
    return zt.expand_dims(x, range(rank - np.ndim(x))) if np.ndim(x) < rank else x


def _each_at_least(rank: int, *arrays: Any) -> Any:
    results = tuple(_at_least(rank, x) for x in arrays)
    return results[0] if len(results) == 1 else results


def _hstack(arrays: Any) -> Any:
    return zt.concat([_at_least(1, x) for x in arrays], axis=int(np.ndim(arrays[0]) > 1))


def _column_stack(arrays: Any) -> Any:
    return zt.concat([zt.reshape(x, (-1, 1)) if np.ndim(x) < 2 else x for x in arrays], axis=1)


def _swapaxes(x: Any, axis1: int, axis2: int) -> Any:
    order = list(range(x.ndim))
    i, j = (normalize_axis_index(axis, x.ndim, "swapaxes") for axis in (axis1, axis2))
    order[i], order[j] = j, i
    return zt.permute_dims(x, order)


def _cumsum(x: Any, axis: int | None = None, dtype: Any = None) -> Any:
    return zt.cumulative_sum(x if axis is not None else x.ravel(), axis=axis or 0, dtype=dtype)


def _slice(x: Any, start: int, stop: int | None, axis: int) -> Any:
    return x[(*[slice(None)] * normalize_axis_index(axis, x.ndim), slice(start, stop))]


def _diff(x: Any, n: int = 1, axis: int = -1) -> Any:
    if n < 0:
        raise ValueError(f"diff: n must not be negative, but is {n}")
    difference = zt.not_equal if x.dtype == bool else zt.subtract
    for _ in range(n):
        x = difference(_slice(x, 1, None, axis), _slice(x, 0, -1, axis))
    return x


def _diagonal(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return linalg.diagonal(zt.moveaxis(x, (axis1, axis2), (-2, -1)), offset=offset)


def _diag(x: Any, k: int = 0) -> Any:
    if x.ndim == 2:
        return _diagonal(x, k)
    if x.ndim != 1:
        raise ValueError(f"diag: shape {x.shape} is that of neither a vector nor a matrix")
    side = x.shape[0] + abs(k)
    padded = zt.concat([zt.zeros_like(x, shape=max(k, 0)), x, zt.zeros_like(x, shape=max(-k, 0))])
    return zt.tril(zt.triu(zt.broadcast_to(padded, (side, side)), k=k), k=k)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    rank = x.ndim if axis is None else len(normalize_axis_tuple(axis, x.ndim))
    is_euclidean = (ord, rank) in [(None, 1), (None, 2), (2, 1), ("fro", 2)]
    if not is_euclidean and (ord is not None or axis is not None):
        return NotImplemented
    wide = _float64(x)
    if isinstance(payload_of(x), np.ndarray):
        squares = zt.sum(zt.square(wide), axis, keepdims=keepdims)
        if zt.all(zt.equal(data := payload_of(squares), zt.clip(data, 1e-270, 1e300))):
            return _rounded(zt.sqrt(squares), _floating_dtype(x))
    # Scaling by a power of two is exact. It stops short of 1 so that the gradient stays in range.
    peak = zt.max(zt.abs(_detached(wide)), axis, keepdims=True, empty=0)
    exponent = zt.clip(_exponent_of(peak), -600, 600)
    squares = zt.sum(zt.square(zt.ldexp(wide, -exponent)), axis, keepdims=True)
    # Where all are 0, hypot gives the tip of a cone: a gradient of 0, and no second derivative.
    tip = zt.sum(zt.hypot(wide, 0.0), axis, keepdims=True)
    length = zt.where(peak == 0, tip, zt.ldexp(zt.sqrt(squares + (peak == 0)), exponent))
    return _rounded(zt.sum(length, axis, keepdims=keepdims), _floating_dtype(x))


def _average(x: Any, axis: Any = None, weights: Any = None, keepdims: bool = False) -> Any:
    if weights is None:
        return zt.mean(x, axis, keepdims=keepdims)
    x, weights = _as_array(x), _as_array(weights)
    dtype = _floating_dtype(x, weights) if x.dtype.kind not in "biu" else np.dtype("float64")
    x, weights = _float64(x), _float64(weights)
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    # Weights of x's rank lie as x does, unless they are known not to.
    pairs = zip(weights.shape, x.shape, strict=False)
    is_alike = weights.ndim == x.ndim and not any(
        type(m) is type(n) is int and m != n for m, n in pairs
    )
    along = range(x.ndim) if is_alike else axes
    message = f"average: weights of shape {{}} do not lie along axis {axis}, of lengths {{}}"
    require_shape(weights.shape, [x.shape[k] for k in along], ValueError, message)
    if not is_alike:
        weights = zt.moveaxis(_at_least(x.ndim, weights), range(-len(axes), 0), axes)
    # Scaled exactly to a total below 1, the weights cannot make a sum overflow.
    for size_of in (functools.partial(zt.max, empty=0), zt.sum):
        size = size_of(zt.abs(_detached(weights)), axis, keepdims=True)
        weights = zt.ldexp(weights, zt.negative(_exponent_of(size)))
    total = functools.partial(zt.sum, axis=axis, keepdims=keepdims)
    return _rounded(zt.divide(total(zt.multiply(x, weights)), total(weights)), dtype)


def _split(x: Any, sections: Any, axis: int = 0) -> Any:
    length = x.shape[normalize_axis_index(axis, x.ndim)]
    if np.ndim(sections) == 0:
        count = len(np.split(np.empty((length, 0)), sections))  # which checks that it divides
        sections = [k * length // count for k in range(1, count)]
    spans = zip([0, *sections], [*sections, None], strict=True)
    return [_slice(x, start, stop, axis) for start, stop in spans]


def _sort(x: Any, axis: Any = -1) -> Any:
    return zt.take_along_axis(x, np.argsort(x, axis), axis)


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    return zt.clip(x, min if a_min is None else a_min, max if a_max is None else a_max)


_SAME_NAME = """sum prod mean var std max min argmax argmin any all cumulative_sum round astype
stack concat moveaxis expand_dims squeeze broadcast_to flip roll tile take_along_axis
nonzero zeros_like ones_like full_like tensordot"""

_LINALG = "matrix_power inv solve det slogdet cholesky diagonal trace"

_FUNCTIONS: dict[Any, Function] = {
    **{getattr(np, name): getattr(zt, name) for name in _SAME_NAME.split()},
    **{getattr(np.linalg, name): getattr(linalg, name) for name in _LINALG.split()},
    np.unstack: unstack_as_views,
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
    np.real: lambda x: NotImplemented if x.dtype.kind == "c" else x,
    np.sort: _sort,
    np.where: lambda condition, *choices: (
        zt.where(condition, *choices) if choices else zt.nonzero(condition)
    ),
    np.clip: _clip,
    np.reshape: zt.reshape,
    np.ravel: lambda x: x.ravel(),
    np.transpose: lambda x, axes=None: x.transpose(axes),
    np.matrix_transpose: lambda x: x.mT,
    np.swapaxes: _swapaxes,
    np.atleast_1d: functools.partial(_each_at_least, 1),
    np.atleast_2d: functools.partial(_each_at_least, 2),
    np.hstack: _hstack,
    np.vstack: lambda arrays: zt.concat([_at_least(2, x) for x in arrays]),
    np.column_stack: _column_stack,
    np.append: lambda x, values, axis=None: zt.concat([x, values], axis=axis),
    np.split: _split,
    np.take: zt.take,
    np.tril: zt.tril,
    np.triu: zt.triu,
    np.diagonal: _diagonal,
    np.diag: _diag,
    np.trace: lambda x, offset=0, axis1=0, axis2=1, dtype=None: zt.sum(
        _diagonal(x, offset, axis1, axis2), -1, dtype=dtype
    ),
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


# These have no gradient to lose.
_POSITIONS_AND_TRUTHS = """allclose argpartition argsort argwhere array_equal count_nonzero digitize
flatnonzero isclose iscomplexobj isin isneginf isposinf isrealobj searchsorted"""
_WITHOUT_GRADIENT = frozenset(getattr(np, name) for name in _POSITIONS_AND_TRUTHS.split())


@functools.cache
def _signatures(function: Function) -> tuple[Mapping[str, inspect.Parameter], frozenset[str]]:
    """NumPy's parameters, if it has names for them, and the names that our answer takes."""
    known = frozenset(inspect.signature(_FUNCTIONS[function]).parameters)
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # before NumPy 2.4, a function written in C
        return {}, known
    return {} if any(p.kind is p.VAR_POSITIONAL for p in parameters.values()) else parameters, known


def _spelled_out(function: Function, args: Any, kwargs: Any) -> tuple[list[Any], dict[str, Any]]:
    """The required arguments in order, and by name the options that are not at their defaults."""
    parameters = _signatures(function)[0]
    given = dict(zip(parameters, args, strict=False)) | kwargs
    required = [*args[len(parameters) :]]
    for name, parameter in parameters.items():
        if name not in given:
            continue
        value, default = given[name], parameter.default
        if default is parameter.empty or parameter.kind is parameter.POSITIONAL_ONLY:
            required.append(given.pop(name))
        elif value is default or (isinstance(value, str) and value == default):
            del given[name]
    return required, given


def _answer(function: Function, args: Any, kwargs: Any) -> tuple[Any, str]:
    """The result, and in case that is NotImplemented, what it is that we lack."""
    if kwargs or len(args) > 1:
        args, kwargs = _spelled_out(function, args, kwargs)
        for name in kwargs:
            if name == "out" or name not in _signatures(function)[1]:
                return NotImplemented, f"{name}="
    return _FUNCTIONS[function](*args, **kwargs), "these arguments"


def call_function(receiver: Any, function: Any, args: Any, kwargs: Any) -> Any:
    name = f"{function.__module__}.{function.__name__}"
    if function in _FUNCTIONS:
        result, lack = _answer(function, args, kwargs)
        if result is not NotImplemented:
            return result
        name += f" with {lack}"
    elif function in _WITHOUT_GRADIENT:
        args, kwargs = [*map(_detached, args)], {key: _detached(kwargs[key]) for key in kwargs}
    return receiver._without_op(name, function, args, kwargs)


def _detached(x: Any) -> Any:
    return x.detach() if getattr(x, "requires_grad", False) else x

"""`__array_ufunc__` and `__array_function__`: finds the answer to a call of NumPy's or SciPy's."""

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .. import _ops as zt
from .._composites import numpy_creation, numpy_functions, numpy_linalg, numpy_order, numpy_ufuncs
from .._composites.initial_values import JOINS, starting_from
from .._composites.numpy_arguments import NotNumbers
from .._core import trees
from .._core.levels import highest_level
from .._core.record import RECORDS
from .._core.tracking import stop_gradient
from .._primitives import batching
from .._transforms.vmap import Batch
from .._ztensor import TensorBase, Tracer, tracers_in

Function = Callable[..., Any]

_NUMPY: dict[Any, Function] = {
    **{function: record.op for record in RECORDS for function in record.numpy},
    **numpy_ufuncs.NUMPY,
    **numpy_creation.FUNCTIONS,
    **numpy_functions.FUNCTIONS,
    **numpy_linalg.FUNCTIONS,
    **numpy_order.FUNCTIONS,
}
_SCIPY = {name: record.op for record in RECORDS for name in record.scipy} | numpy_ufuncs.SCIPY

# These have no gradient to lose, so NumPy can answer whatever call no op does.
_POSITIONS_AND_TRUTHS = """allclose argpartition argsort argwhere array_equal count_nonzero digitize
flatnonzero isclose iscomplex iscomplexobj isin isneginf isposinf isreal isrealobj searchsorted"""
_WITHOUT_GRADIENT = frozenset(getattr(np, name) for name in _POSITIONS_AND_TRUTHS.split())


def _on_values(name: str, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Answers a call that no op matches with the library's own function, if no gradient is lost."""
    args, kwargs = trees.replaced(TensorBase, _without_closed_tapes, (args, kwargs))
    batch: Any = highest_level(x for x in tracers_in(args, kwargs) if isinstance(x, TensorBase))
    if batch.has_data and "out" not in kwargs:
        return batch.call_back(name, function, args, kwargs)
    if isinstance(batch, Batch) and batch.is_open and "out" not in kwargs:
        again = functools.wraps(function)(lambda *a, **k: _on_values(name, function, a, k))
        ufunc = getattr(function, "__self__", None)
        if (
            function.__name__ == "__call__"
            and ufunc
            and ufunc.signature is None
            and not tracers_in(kwargs)
        ):
            return batching.elementwise(batch, again, *args, **kwargs)
        return batch.loop(again, args, kwargs)

    def values_of(x: Any) -> Any:
        if not isinstance(x, TensorBase):
            x._read(name)
        if x._level is not None and not x.requires_grad:
            x._read(f"{name.removesuffix(',')}, which is not among ztensor's ops,")
        return x._on_cpu(name, "write it with ztensor's ops or zt.custom_vjp")

    args, kwargs = trees.replaced(Tracer, values_of, (args, kwargs))
    return function(*args, **kwargs)


def _without_closed_tapes(x: Any) -> Any:
    return x.detach() if x._level and x._level.is_tape and not x.requires_grad else x


# Ufuncs


@functools.lru_cache(256)
def _op_for_ufunc(ufunc: np.ufunc, method: str) -> Function | None:
    op = _NUMPY.get(ufunc)
    exported: Any = getattr(sys.modules.get("scipy.special"), ufunc.__name__, None)
    if inspect.unwrap(exported) is ufunc:  # which SciPy wraps under SCIPY_ARRAY_API
        op = _SCIPY.get(ufunc.__name__)
    if method == "reduce" and (reduction := numpy_ufuncs.REDUCTIONS.get(ufunc)):
        return lambda x, axis=0, initial=None, **options: starting_from(
            initial, reduction, x, axis, **options
        )
    if method == "accumulate" and (scan := numpy_ufuncs.ACCUMULATIONS.get(ufunc)):
        return lambda x, axis=0, **options: scan(x, axis, **options)
    if method == "outer" and op:
        return lambda x, y: op(zt.expand_dims(x, range(-np.ndim(y), 0)), y)
    return op if method == "__call__" else None


def call_ufunc(ufunc: np.ufunc, method: str, args: Any, kwargs: Any) -> Any:
    if method == "at" and isinstance(args[0], Tracer):  # NumPy would write even if it is read-only
        raise TypeError(
            f"{ufunc.__name__}.at would write into a {type(args[0]).__name__}; write "
            "t += zt.segment_sum(values, indices, len(t)), or t[indices] += values if none repeats"
        )
    op = _op_for_ufunc(ufunc, method)
    if op is not None and not kwargs and (result := op(*args)) is not NotImplemented:
        return result
    kwargs = {name: value for name, value in kwargs.items() if value is not None or name == "axis"}
    allowed = set() if method == "__call__" else {"axis", "keepdims", "dtype"}
    allowed |= {"where", "initial"} if method == "reduce" else set()
    unknown = kwargs.keys() - ({"axis"} if ufunc is np.vecdot else allowed)
    if op is not None and not unknown and (result := op(*args, **kwargs)) is not NotImplemented:
        return result
    name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
    if "out" in kwargs:
        name += " with out=, as in `array += tensor` for `array = array + tensor`,"
    elif op is not None and unknown:
        name += f" with {min(unknown)}="
    return _on_values(name, getattr(ufunc, method), args, kwargs)


# Other functions


@functools.cache
def _signatures(function: Function) -> tuple[Mapping[str, inspect.Parameter], frozenset[str]]:
    """NumPy's parameters, if it has names for them, and the names that our answer takes."""
    known = frozenset(inspect.signature(_NUMPY[function]).parameters)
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
    answer = _NUMPY[function]
    if kwargs or len(args) > 1:
        args, kwargs = _spelled_out(function, args, kwargs)
        if "initial" in kwargs and answer in JOINS:
            answer = functools.partial(starting_from, kwargs.pop("initial"), answer)
        for name in ("like", "subok"):  # the result is a Tensor either way
            kwargs.pop(name, None)
        for name in kwargs:
            if name == "out" or name not in _signatures(function)[1]:
                return NotImplemented, f"{name}="
    try:
        return answer(*args, **kwargs), "these arguments"
    except NotNumbers:
        return NotImplemented, "arguments that are not numbers"


def call_function(function: Any, args: Any, kwargs: Any) -> Any:
    name = f"{function.__module__}.{function.__name__}"
    if function in _NUMPY:
        result, lack = _answer(function, args, kwargs)
        if result is not NotImplemented:
            return result
        name += f" with {lack}"
    if function in _WITHOUT_GRADIENT:
        args, kwargs = stop_gradient((args, kwargs))
    return _on_values(name, function, args, kwargs)

"""`__array_ufunc__` and `__array_function__`: finds the answer to a call of NumPy's or SciPy's.

An answer is an op whose record has NumPy's name, or a function in `_composites/numpy_*.py`. It
gives NotImplemented for a call that it cannot honour exactly, which is then left to NumPy if no
gradient is lost.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .. import _ops as zt
from .._composites import (
    numpy_calculus,
    numpy_creation,
    numpy_elementwise,
    numpy_functions,
    numpy_histograms,
    numpy_linalg,
    numpy_order,
    numpy_polynomials,
    numpy_products,
    numpy_queries,
    numpy_selection,
    numpy_shapes,
    numpy_statistics,
    numpy_ufunc_methods,
    numpy_writing,
    special_functions,
)
from .._composites.initial_values import JOINS, starting_from
from .._composites.numpy_arguments import (
    DependsOnValues,
    NotNumbers,
    dtype_or_type,
    is_call_on_gpu,
    operand,
)
from .._composites.operands import is_host_array
from .._core import trees
from .._core.devices import is_on_a_gpu
from .._core.levels import highest_level, is_tracked
from .._core.record import RECORDS
from .._core.tracking import stop_gradient
from .._core.views import path_to
from .._primitives import batching
from .._transforms.vmap import Batch
from .._ztensor import TensorBase, Tracer, tracers_in, wrap

Function = Callable[..., Any]

_NUMPY: dict[Any, Function] = {
    **{function: record.op for record in RECORDS for function in record.numpy},
    **numpy_elementwise.UFUNCS,
    **numpy_calculus.FUNCTIONS,
    **numpy_creation.FUNCTIONS,
    **numpy_elementwise.FUNCTIONS,
    **numpy_functions.FUNCTIONS,
    **numpy_histograms.FUNCTIONS,
    **numpy_linalg.FUNCTIONS,
    **numpy_order.FUNCTIONS,
    **numpy_polynomials.FUNCTIONS,
    **numpy_products.FUNCTIONS,
    **numpy_queries.FUNCTIONS,
    **numpy_selection.FUNCTIONS,
    **numpy_shapes.FUNCTIONS,
    **numpy_statistics.FUNCTIONS,
    **numpy_writing.FUNCTIONS,
}
# By name, since SciPy need not be installed.
_SCIPY = {name: record.op for record in RECORDS for name in record.scipy} | special_functions.UFUNCS


def _on_values(
    name: str, function: Any, args: Any, kwargs: dict[str, Any], writes: bool = False
) -> Any:
    """Answers a call that no op matches with the library's own function, if no gradient is lost.

    One that `writes` into an ndarray can neither be put off nor be repeated for each example.
    """
    args, kwargs = trees.replaced(TensorBase, _without_closed_tapes, (args, kwargs))
    batch: Any = highest_level(x for x in tracers_in(args, kwargs) if isinstance(x, TensorBase))
    if batch.has_data and not writes:
        return batch.call_back(name, function, args, kwargs)
    if isinstance(batch, Batch) and batch.is_open and not writes:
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


def _without_hidden_parents(result: Any, args: Any) -> Any:
    """A view of one of the answer's intermediates must behave as the new array that NumPy gives."""
    if isinstance(result, TensorBase) and (
        result._link is None or result._link[0] is next(iter(args), None)
    ):
        return result
    roots = {id(path_to(x)[0]) for x in tracers_in(args) if isinstance(x, TensorBase)}

    def own(y: Any) -> Any:
        if y._link is None or id(path_to(y)[0]) in roots:
            return y
        unlinked = wrap(y)
        unlinked._labels = y._labels
        return unlinked

    return trees.replaced(TensorBase, own, result)


def _is_on_gpu(*arguments: Any) -> bool:
    """Where there are arrays on both devices nothing is moved, and an op refuses them."""
    tensors = tracers_in(arguments)
    if not tensors or not all(map(is_on_a_gpu, tensors)):
        return False
    return not any(map(is_host_array, trees.leaves_of(arguments)))


def _attempted(name: str, answer: Function, args: Any, kwargs: Any) -> tuple[Any, str]:
    """The result, and in case that is NotImplemented, what it is that we lack."""
    token = is_call_on_gpu.set(_is_on_gpu(args, kwargs))
    try:
        return _without_hidden_parents(answer(*args, **kwargs), args), "these arguments"
    except NotNumbers:
        return NotImplemented, "arguments that are not numbers"
    except DependsOnValues:
        if not any(map(is_tracked, tracers_in(args, kwargs))):
            return NotImplemented, "a batch"
    finally:
        is_call_on_gpu.reset(token)
    raise TypeError(
        f"{name}: the shape or dtype of the result depends on values that differ between the "
        "examples of vmap; take the derivative for one example at a time, or keep the shape, as "
        "zt.where and zt.sort do"
    )


# Ufuncs


@functools.lru_cache(256)
def _op_for_ufunc(ufunc: np.ufunc) -> Function | None:
    op = _NUMPY.get(ufunc)
    exported: Any = getattr(sys.modules.get("scipy.special"), ufunc.__name__, None)
    if inspect.unwrap(exported) is ufunc:  # which SciPy wraps under SCIPY_ARRAY_API
        op = _SCIPY.get(ufunc.__name__)
    return op


def _called(
    ufunc: np.ufunc,
    op: Function,
    *operands: Any,
    dtype: Any = None,
    signature: Any = None,
    casting: Any = "same_kind",
    order: Any = "K",
    **options: Any,
) -> Any:
    if dtype is not None or signature is not None or casting != "same_kind":
        given = (*map(dtype_or_type, operands), *[None] * ufunc.nout)
        signature = signature or (*[None] * ufunc.nin, *[dtype and np.dtype(dtype)] * ufunc.nout)
        dtypes = ufunc.resolve_dtypes(given, signature=signature, casting=casting)
        operands = tuple(map(operand, operands, dtypes))
    result = op(*operands, **options)
    return result if order == "K" else trees.map_leaves(lambda y: np.copy(y, order), result)


def _answer_ufunc(ufunc: np.ufunc, op: Function, method: str, /, *args: Any, **options: Any) -> Any:
    if method == "at":
        is_ours = isinstance(args[0], Tracer)
        return numpy_writing.apply_at(ufunc, op, *args) if is_ours else NotImplemented
    if method in numpy_ufunc_methods.METHODS:
        return numpy_ufunc_methods.METHODS[method](ufunc, op, *args, **options)
    if method == "outer":
        args = numpy_ufunc_methods.outer_operands(*args)
    return _called(ufunc, op, *args, **options)


def _into_tensors(ufunc: np.ufunc, method: str, args: Any, kwargs: dict[str, Any]) -> Any:
    """`out=` is an assignment. Without it, what `where=` leaves out is 0."""
    outs, casting = kwargs.pop("out", [None] * ufunc.nout), kwargs.get("casting", "same_kind")
    if method != "__call__" and method != "outer":
        result = call_ufunc(ufunc, method, args, kwargs)
        return numpy_writing.write_whole(f"{ufunc.__name__}.{method}", outs[0], result)
    where = kwargs.pop("where", True)
    results = trees.leaves_of(call_ufunc(ufunc, method, args, kwargs))
    written = tuple(
        zt.where(where, y, zt.zeros_like(y))
        if out is None
        else numpy_writing.write_result(ufunc.__name__, out, y, where, casting)
        for out, y in zip(outs, results, strict=True)
    )
    return written if ufunc.nout > 1 else written[0]


def _unknown_axes(ufunc: np.ufunc, kwargs: dict[str, Any]) -> set[str]:
    """The options that move the axes of a ufunc such as matmul."""
    return kwargs.keys() & ({"axes", "keepdims"} | (set() if ufunc is np.vecdot else {"axis"}))


def call_ufunc(ufunc: np.ufunc, method: str, args: Any, kwargs: Any) -> Any:
    op = _op_for_ufunc(ufunc)
    if op and method == "__call__" and not kwargs and (result := op(*args)) is not NotImplemented:
        return result
    kwargs = {name: value for name, value in kwargs.items() if value is not None or name == "axis"}
    kwargs.pop("subok", None)
    name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
    outs = [out for out in kwargs.get("out", ()) if out is not None]
    if not all(isinstance(out, Tracer) for out in outs):
        name += " with out=, as in `array += tensor` for `array = array + tensor`,"
    elif outs or ("where" in kwargs and method != "reduce"):
        return _into_tensors(ufunc, method, args, kwargs)
    elif op and ufunc.signature and (unknown := _unknown_axes(ufunc, kwargs)):
        name += f" with {min(unknown)}="
    elif op:
        answer = functools.partial(_answer_ufunc, ufunc, op, method)
        if (result := _attempted(name, answer, args, kwargs)[0]) is not NotImplemented:
            return result
    if method == "at" and isinstance(args[0], Tracer):  # NumPy would write even if it is read-only
        raise TypeError(f"{name} cannot write into a {type(args[0]).__name__}")
    if method == "at":
        name += " on an ndarray, where ztensor.numpy would have made a Tensor,"
    if ufunc in numpy_queries.WITHOUT_GRADIENT:
        args = stop_gradient(args)
    return _on_values(name, getattr(ufunc, method), args, kwargs, bool(outs) or method == "at")


# Other functions


@functools.cache
def _signatures(function: Function) -> tuple[Mapping[str, inspect.Parameter], set[str] | None]:
    """NumPy's parameters, if it has names for them, and those that our answer takes, unless all."""
    ours = inspect.signature(_NUMPY[function]).parameters
    known = None if any(p.kind is p.VAR_KEYWORD for p in ours.values()) else {*ours}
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


def _answer(name: str, function: Function, args: Any, kwargs: Any) -> tuple[Any, str]:
    answer, out = _NUMPY[function], None
    if kwargs or len(args) > 1:
        args, kwargs = _spelled_out(function, args, kwargs)
        if "initial" in kwargs and answer in JOINS:
            answer = functools.partial(starting_from, kwargs.pop("initial"), answer)
        if function is not np.apply_along_axis and function is not np.piecewise:  # which hand on
            for option in ("like", "subok"):  # the result is a Tensor either way
                kwargs.pop(option, None)
            if not isinstance(out := kwargs.pop("out", None), Tracer | None):
                return NotImplemented, "out="
        known = _signatures(function)[1]
        if known is not None and (unknown := kwargs.keys() - known):
            return NotImplemented, f"{min(unknown)}="
    if function in numpy_writing.FUNCTIONS and not isinstance(args[0], Tracer):
        return NotImplemented, "an ndarray to write into"
    result, lack = _attempted(name, answer, args, kwargs)
    if out is None or result is NotImplemented:
        return result, lack
    return numpy_writing.write_whole(function.__name__, out, result), lack


def call_function(function: Any, args: Any, kwargs: Any) -> Any:
    name, lack = f"{function.__module__}.{function.__name__}", ""
    if function in _NUMPY:
        result, lack = _answer(name, function, args, kwargs)
        if result is not NotImplemented:
            return result
        name += f" with {lack}"
    if function in numpy_queries.WITHOUT_GRADIENT:
        args, kwargs = stop_gradient((args, kwargs))
    writes = "out" in kwargs or lack == "out=" or function in numpy_writing.FUNCTIONS
    return _on_values(name, function, args, kwargs, writes)

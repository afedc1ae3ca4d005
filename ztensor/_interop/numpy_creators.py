"""The names that `ztensor.numpy` replaces, since NumPy's protocols do not reach them."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _composites  # noqa: F401 (see _namespaces.py)
from .._composites.numpy_arguments import is_numeric
from .._composites.numpy_creation import joined
from .._core.diagnostics import transforming
from .._core.levels import is_inexact, layers_of
from .._core.spec import Spec, describe
from .._ztensor import TensorBase, tracers_in, wrap
from .numpy_protocols import call_function

Function = Callable[..., Any]

# What these make is there to be assigned into, whatever its dtype.
_BUFFERS = "empty empty_like full full_like ones ones_like zeros zeros_like"
# Integers and truths that these make of constants have no gradient to hold. They serve as indices
# and keys, where an ndarray's elements do better than a Tensor's, and so they stay ndarrays.
_VALUES = """arange array asanyarray asarray asarray_chkfinite ascontiguousarray asfortranarray copy
diag diagflat eye fromiter geomspace identity linspace logspace require tri tril triu"""


def _has_tensors(*arguments: Any) -> bool:
    """Outside a transform only those count that NumPy would refuse."""
    tracers = tracers_in(*arguments)
    if not tracers or transforming.makes_tensors:
        return bool(tracers)
    return any(
        isinstance(x, Spec) or any(layer._level.is_open for layer in layers_of(x)) for x in tracers
    )


def _adopted(result: Any, is_buffer: bool = False) -> Any:
    """A new array as a Tensor, if it is wanted as one."""
    if not (transforming.makes_tensors and type(result) is np.ndarray):
        return result
    dtype = result.dtype
    is_wanted = is_numeric(dtype) and dtype.isnative and (is_buffer or is_inexact(dtype))
    return wrap(result) if is_wanted else result


def _is_borrowed(result: Any, source: Any) -> bool:
    """Whether the result may lie in the source's memory, where a write must show in both."""
    if isinstance(source, np.ndarray):
        return result is source or np.may_share_memory(result, source)
    return np.iterable(source) and not isinstance(source, list | tuple | range)


def _creator(name: str, is_buffer: bool) -> Function:
    function, copies = getattr(np, name), not name.startswith(("as", "diag", "require"))

    @functools.wraps(function)
    def create(*args: Any, **kwargs: Any) -> Any:
        if not _has_tensors(args, kwargs):
            result = function(*args, **kwargs)
            if transforming.makes_tensors and not kwargs.get("copy", copies):
                (source,) = args[:1] or (
                    kwargs[key] for key in kwargs.keys() & {"a", "object", "v"}
                )
                if _is_borrowed(result, source):
                    return result
            return _adopted(result, is_buffer)
        if any(isinstance(x, Spec) for x in tracers_in(args, kwargs)):
            return describe(create, *args, **kwargs)
        return call_function(function, args, kwargs)

    create.__module__ = "ztensor.numpy"
    return create


CREATORS: dict[str, Any] = {
    name: _creator(name, names is _BUFFERS)
    for names in (_BUFFERS, _VALUES)
    for name in names.split()
}
_from_list = CREATORS["fromiter"]


@functools.wraps(np.fromiter)
def fromiter(iter: Any, dtype: Any, count: int = -1, **options: Any) -> Any:
    if not transforming.makes_tensors:
        return np.fromiter(iter, dtype, count, **options)
    return _from_list([*itertools.islice(iter, None if count < 0 else count)], dtype, count)


@functools.wraps(np.isscalar)
def isscalar(element: Any) -> bool:
    """Under a transform a Tensor of rank 0 stands for a scalar, such as `x[0]`."""
    is_tensor = isinstance(element, TensorBase) and _has_tensors(element)
    return not element.ndim if is_tensor else np.isscalar(element)


class Concatenator:
    """`np.r_` or `np.c_`."""

    def __init__(self, plain: Any, axis: int, rank: int, place: int) -> None:
        self._plain, self._defaults, self.__doc__ = plain, (axis, rank, place), plain.__doc__

    def __getitem__(self, key: Any) -> Any:
        if not _has_tensors(key):
            return _adopted(self._plain[key])
        return joined(key if isinstance(key, tuple) else (key,), *self._defaults)


fromiter.__module__ = isscalar.__module__ = "ztensor.numpy"
CREATORS.update(
    fromiter=fromiter,
    isscalar=isscalar,
    r_=Concatenator(np.r_, 0, 1, -1),
    c_=Concatenator(np.c_, -1, 2, 0),
)

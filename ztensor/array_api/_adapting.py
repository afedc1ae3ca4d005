"""Makes a function of the standard out of an op."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec

from .._core import trees
from .._core.tensor import tensor
from .._ztensor import TensorBase, Tracer

P = ParamSpec("P")


def _as_tensor(y: Any) -> Any:
    """It takes a copy, since an ndarray may be a view of the caller's."""
    return y if isinstance(y, Tracer) else tensor(y)


def giving_tensors(
    op: Callable[P, Any], module: str = "ztensor.array_api", name: str = ""
) -> Callable[P, Any]:
    """The op as a function of `module`, which gives Tensors whatever its arguments are."""

    @functools.wraps(op, updated=())
    def function(*args: P.args, **kwargs: P.kwargs) -> Any:
        result = op(*args, **kwargs)
        return result if isinstance(result, TensorBase) else trees.map_leaves(_as_tensor, result)

    function.__module__ = module
    function.__name__ = function.__qualname__ = name or op.__name__
    return function

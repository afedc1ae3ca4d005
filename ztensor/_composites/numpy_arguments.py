"""Reads the arguments of NumPy's functions as NumPy does, but into Tensors."""

import contextvars
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core import labels
from .._core.abstract import sample_of
from .._core.array import Array
from .._core.devices import move
from .._core.dispatch import as_one_array
from .._core.levels import as_tensor, is_batched
from .._core.number import Number, is_number
from .._core.reading import as_ndarray
from .._core.saving import frozen
from .._core.tensor import Tensor
from .._core.views import layout_of
from .._primitives.derivatives import rounded
from .._transforms.calls import as_array
from .._ztensor import TensorBase, Tracer, tracers_in, wrap
from .precision import result_dtype

# True during a call whose arrays are all on the GPU, where its numbers and lists must go too.
is_call_on_gpu: contextvars.ContextVar[bool] = contextvars.ContextVar("on_gpu", default=False)


class NotNumbers(TypeError):
    """An argument has strings, dates or objects, so that only NumPy can answer."""


class DependsOnValues(TypeError):
    """The examples of a batch could get different shapes or dtypes, so they must go one by one."""


def is_numeric(dtype: np.dtype[Any]) -> bool:
    """Whether a Tensor can have this dtype."""
    return (dtype.kind in "biufc" and dtype.char not in "gG") or dtype.name == "bfloat16"


def numeric(dtype: Any) -> np.dtype[Any]:
    found: np.dtype[Any] = np.dtype(dtype)
    if not is_numeric(found):
        raise NotNumbers(f"a Tensor cannot have the dtype {found}")
    return found


def placed(x: Any) -> Any:
    """An array that was made of the call's numbers and lists, on the device of its arrays."""
    return move(x, to="cuda") if is_call_on_gpu.get() else x


def on_host(x: Any) -> Any:
    """The values, for NumPy to work out a length or an order of steps from."""
    return x.numpy() if isinstance(x, Tensor) and x.device == "cuda" else np.asarray(x)


def _collected(x: Any, dtype: Any) -> Any:
    """Nested lists as one array. As in np.array, Python's numbers in them are not weak."""
    if isinstance(x, Array):
        return zt.astype(x, dtype or x.dtype) if dtype or isinstance(x, Number) else x
    if isinstance(x, list | tuple) and tracers_in(x):
        return zt.stack([_collected(part, dtype) for part in x])
    array = as_ndarray(x, "numpy", "an argument beside a Tensor", dtype)
    numeric(array.dtype)
    return array if array.ndim else array[()]


def operand(x: Any, dtype: Any = None) -> Any:
    """An array-like as a Tensor of the callee's own, which has no labels and is no view of x."""
    x = _collected(x, None if dtype is None else numeric(dtype))
    array = as_array(x, "numpy", "an argument")
    return labels.forgotten(wrap(placed(array if isinstance(x, Tracer) else frozen(array))))


def viewable(x: Any) -> Any:
    """The caller's own Tensor, for a function that gives a view of it."""
    return x if isinstance(x, TensorBase) and not isinstance(x, Number) else operand(x)


def weak(x: Any) -> Any:
    """For where NumPy lets a Python number take the dtype of the array that it meets."""
    return x if is_number(x) else operand(x)


def strong(x: Any) -> Any:
    """For where NumPy first makes an array of a Python number, which so keeps its own dtype."""
    return operand(x) if is_number(x) else as_one_array(x)


def sample_like(x: Any) -> Any:
    """An empty ndarray or one of Python's numbers, which NumPy promotes as it would x."""
    if isinstance(x, Number):
        return sample_of(x._payload)
    return np.empty(0, x.dtype) if isinstance(x, Array) else x


def dtype_or_type(x: Any) -> Any:
    """What `ufunc.resolve_dtypes` takes for an operand."""
    x = sample_like(weak(x))
    return type(x) if type(x) in (int, float, complex) else np.result_type(x)


def promoted(*arrays: Any) -> list[Any]:
    """In their common dtype."""
    xs = [*map(operand, arrays)]
    dtype = result_dtype(zt.add, *xs)
    return [rounded(x, dtype) for x in xs]


def inexact(x: Any) -> Any:
    """Integers and bool become float64."""
    return zt.astype(x, "float64") if x.dtype.kind in "biu" else x


def cast(x: Any, dtype: Any, casting: Any, label: str) -> Any:
    if not np.can_cast(x.dtype, numeric(dtype), casting):
        raise TypeError(
            f"{label}: cannot cast {x.dtype} to {np.dtype(dtype)} by the rule {casting!r}"
        )
    return rounded(as_tensor(x), np.dtype(dtype))


def vector(x: Any, label: str, name: str) -> Any:
    """A number counts as a vector of one element."""
    if x.ndim > 1:
        raise ValueError(f"{label}: {name} must be a vector, and has rank {x.ndim}")
    return x if x.ndim else x[None]


def part(x: Any, axis: int, start: Any = None, stop: Any = None) -> Any:
    """x[start:stop] along an axis that is not negative."""
    return x[(*[slice(None)] * axis, slice(start, stop))]


def is_in_order(x: Any, order: Any) -> bool:
    layout = layout_of(x) if x.ndim else None
    return (x.ndim < 2 and layout is None) or (layout is not None and layout.flags[order])


def order_letter(order: Any, default: str) -> str:
    if order in ("C", "F", "A", "K"):
        return str(order)
    np.empty(0, bool).copy(order)  # which checks it
    return str(order or default).upper()


def copy_in_order(x: Any, order: Any = "K") -> Any:
    """The layout decides whether a later `reshape` is a view."""
    order = order_letter(order, "K")
    if order == "A":
        order = "F" if is_in_order(x, "F") and not is_in_order(x, "C") else "C"
    if order == "K" or x.ndim < 2:
        return zt.astype(x, x.dtype)
    return x.copy() if order == "C" else wrap(x.T.copy().T)


def require_one_example(*arrays: Any) -> None:
    """For a function whose result's shape or dtype depends on the values of these."""
    if any(map(is_batched, tracers_in(arrays))):
        raise DependsOnValues

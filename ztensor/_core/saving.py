"""What a tape or a trace keeps of the arrays that it is shown."""

import ctypes
import mmap
import weakref
from collections.abc import MutableSequence, Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._ztensor import DeviceArray, TensorBase, Tracer, worth_a_placeholder
from . import trees
from .levels import bare
from .reading import as_ndarray
from .record import Record, Rule, primitive

# What NumPy reads as an array although it does not say that it is one.
_BUFFERS = (MutableSequence, memoryview, ctypes.Array)
# What needs no copy, whether or not it looks like an array.
_IMMUTABLE = (int, float, complex, np.generic, type, Tracer, DeviceArray)

# The copies that something still holds, by the place in memory from which each was made.
_copies: weakref.WeakValueDictionary[Any, np.ndarray[Any, Any]] = weakref.WeakValueDictionary()


def _is_read_only(array: np.ndarray[Any, Any]) -> bool:
    """Whether the memory's owner is, and each view between it and this one."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        if owner.flags.writeable:
            return False
        owner = owner.base
    return owner is None or (isinstance(owner, bytes | mmap.mmap) and memoryview(owner).readonly)


def _shared_copy(array: np.ndarray[Any, Any], shared_from: float) -> np.ndarray[Any, Any]:
    """An array that is used again is copied again only if its bits have changed meanwhile."""
    if (
        array.size < shared_from
        or array.itemsize not in (1, 2, 4, 8)
        or array.dtype.kind not in "biufcV"
    ):
        return _read_only(np.array(array))
    place, bits = (array.ctypes.data, array.shape, array.strides, array.dtype), f"u{array.itemsize}"
    copy = _copies.get(place)
    if copy is None or not zt.all(zt.equal(copy.view(bits), array.view(bits))):
        copy = np.empty_like(array)
        # It takes ztensor's threads, since most of a large copy's time goes to page faults.
        zt.bitwise_or(array.view(bits), 0, out=copy.view(bits))
        _copies[place] = _read_only(copy)
    return copy


def _read_only(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    array.setflags(write=False)
    return array


def _copy(array: np.ndarray[Any, Any], shared_from: float) -> np.ndarray[Any, Any]:
    if 0 not in array.strides:
        return _shared_copy(array, shared_from)
    # What a broadcast repeats is copied once.
    once = tuple(slice(None if stride else 1) for stride in array.strides)
    return np.broadcast_to(_shared_copy(array[once], shared_from), array.shape)


def frozen(value: Any, shared_from: float = 32) -> Any:
    """`value` as the caller cannot change it afterwards.

    An array of at least `shared_from` elements may get the copy that it got before.
    """
    if type(value) is np.ndarray:
        return value if _is_read_only(value) else _copy(value, shared_from)
    if isinstance(value, TensorBase):
        return bare(value)
    if isinstance(value, _IMMUTABLE):
        return value
    if isinstance(value, list | tuple | dict):
        return trees.replaced(object, frozen, value)
    is_array = hasattr(value, "__array__") or hasattr(value, "__array_interface__")
    if not (is_array or isinstance(value, _BUFFERS)):
        return value
    array = as_ndarray(value, "ztensor", "a parameter")
    is_safe = isinstance(value, np.ndarray) and _is_read_only(array)
    return array if is_safe else _copy(array, shared_from)


@primitive()
def placeholder(x: Any, /) -> Any:
    """Something of the same shape and dtype that holds on to little memory."""
    if getattr(x, "size", 0) < worth_a_placeholder:
        return x
    return zt.broadcast_to(zt.zeros_like(x, shape=()), x.shape)


def save(
    record: Record, operands: Sequence[Any], values: Sequence[Any], wanted: Sequence[int]
) -> tuple[Rule | None, tuple[Any, ...]]:
    """A node's vjp and what it keeps of `values`, which is what the operands hold."""

    def kept(i: int, value: Any) -> Any:
        if record.ignores and record.ignores(i, wanted):
            return bare(placeholder(value))
        return frozen(value) if value is operands[i] else value

    return record.vjp_if_large or record.vjp, tuple(map(kept, range(len(values)), values))

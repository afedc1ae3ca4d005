"""The ops on a device, behind the interface that they have on the CPU."""

import collections
import ctypes
import functools
import inspect
import types

import numpy as np

import ztensor as zt
from ztensor import _ztensor


def to_device(array):
    """`array` with its strides, unless its byte order or alignment is one that no device has."""
    array = np.asarray(array)
    if not (array.dtype.isnative and array.flags.aligned):
        array = array.astype(array.dtype.newbyteorder("="))
    return _ztensor.upload(array)


def to_host(item):
    if isinstance(item, list | tuple):
        parts = [to_host(part) for part in item]
        return type(item)(*parts) if hasattr(item, "_fields") else type(item)(parts)
    if isinstance(item, zt.Tensor):  # from a composite
        return item.numpy()[()]
    if not isinstance(item, _ztensor.DeviceArray):
        return item
    array = _ztensor.download(item)
    return array if array.ndim else array[()]


Launches = collections.namedtuple("Launches", "kernels graphs")


def launches_of(emulator, call):
    """The kernels include those in graphs."""
    library = ctypes.CDLL(emulator.__file__)
    names = "emulated_launches", "emulated_graph_launches"
    counters = [ctypes.c_int64.in_dll(library, name) for name in names]
    before = [counter.value for counter in counters]
    call()
    return Launches(*(counter.value - n for counter, n in zip(counters, before, strict=True)))


def _moved(item, is_several):
    if isinstance(item, list | tuple) and is_several:
        parts = [_moved(part, False) for part in item]
        return type(item)(*parts) if hasattr(item, "_fields") else type(item)(parts)
    if not isinstance(item, np.ndarray | np.generic | list | tuple):
        return item
    try:
        return to_device(item)
    except (TypeError, ValueError):
        return item  # for the op to refuse in its own words


def _is_for_several_results(dout):
    is_of_arrays = type(dout) is list and all(isinstance(x, np.ndarray | np.generic) for x in dout)
    return isinstance(dout, tuple) or is_of_arrays


def _on_device(op):
    parameters = inspect.signature(op).parameters
    names = list(parameters)

    def moved(name, item):
        if name not in parameters:
            return item
        if name == "out" and not (isinstance(item, np.ndarray) and item.flags.writeable):
            return item
        kind = getattr(op, "_kinds", {}).get(name, "operand" if is_operand(name) else "")
        is_several = names.index(name) == op._record.sequence_operand
        is_several |= name == "dout" and _is_for_several_results(item)
        is_moved = kind in ("operand", "indices", "out") or name == "where"
        return _moved(item, is_several) if is_moved else item

    def is_operand(name):
        parameter = parameters[name]
        is_positional = parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL)
        is_named = name in ("weights", *(op._record.primal or op._record).operands)
        return is_positional or is_named or isinstance(op, _ztensor.Op)

    @functools.wraps(op)
    def call(*args, **kwargs):
        out = kwargs.get("out")
        own = names
        if "operands" in names:  # which takes all further arguments
            own = names[: names.index("operands")] + ["operands"] * len(args)
        args = [*map(moved, own, args), *args[len(own) :]]
        kwargs = {name: moved(name, item) for name, item in kwargs.items()}
        result = to_host(op(*args, **kwargs))
        if out is None:
            return result
        out[...] = result
        return out

    return call


class OnDevice:
    """A module of ztensor whose ops move their arrays to the device and their results back."""

    def __init__(self, module=zt):
        self._module = module

    def __getattr__(self, name):
        item = getattr(self._module, name)
        if isinstance(item, types.ModuleType):
            item = OnDevice(item)
        elif hasattr(item, "_record"):
            item = _on_device(item)
        setattr(self, name, item)
        return item

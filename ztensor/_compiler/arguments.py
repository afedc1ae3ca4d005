"""Holds a Program's arguments to its Specs."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._core import trees
from .._core.abstract import NUMBERS, sample_of
from .._core.levels import bare, known_shape
from .._core.number import Number
from .._core.reading import as_ndarray
from .._core.spec import Spec
from .._core.tracking import untracked
from .._core.updates import check_read
from .._ztensor import DeviceArray, TensorBase, is_tracking

_KINDS = {"b": 0, "u": 1, "i": 1, "f": 2, "V": 2, "c": 3}


def parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    """What the function calls its first parameters, as far as it says."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    rest = next((p.name for p in parameters if p.kind == p.VAR_POSITIONAL), "args")
    return names[:count] + [f"{rest}[{i}]" for i in range(count - len(names))]


def pairs(name: str, specs: Any, value: Any) -> Iterator[tuple[str, Any, Any]]:
    """Each Spec in a structure of them, with its path and what `value` has in its place.

    The types bool, int, float and complex are the Specs of Python's numbers, which stay weak.
    """
    if isinstance(specs, Spec) or (isinstance(specs, type) and specs in NUMBERS):
        yield name, specs, value
    elif isinstance(specs, dict):
        if not isinstance(value, dict) or value.keys() != specs.keys():
            raise ValueError(f"argument {name} must be a dict with the keys {list(specs)}")
        for key, branch in specs.items():
            yield from pairs(f"{name}[{key!r}]", branch, value[key])
    elif isinstance(specs, list | tuple):
        if not isinstance(value, list | tuple) or len(value) != len(specs):
            raise ValueError(f"argument {name} must be a list or a tuple of {len(specs)} items")
        for i, branch in enumerate(specs):
            yield from pairs(f"{name}[{i}]", branch, value[i])
    elif trees.branches_of(specs) is not None:
        for field, branch, own in trees.paired_branches(specs, value, f"argument {name}"):
            yield from pairs(f"{name}.{field}", branch, own)
    elif specs is not None:
        raise TypeError(
            f"program: {name} must be a Spec, or lists, tuples and dicts of Specs, not "
            f"{type(specs).__name__}; give f its fixed arguments with functools.partial"
        )
    elif value is not None:
        raise ValueError(f"argument {name} must be None")


def is_literal(x: Any) -> bool:
    """Whether it has neither a dtype nor a device of its own."""
    return type(x) in NUMBERS or isinstance(x, list | tuple | range)


def _from_literal(name: str, spec: Spec, x: Any) -> Any:
    """Python's numbers take the Spec's dtype, unless that is of a lower kind."""
    try:
        natural = as_ndarray(x, "program", f"argument {name}")
        fits = natural.size == 0 or _KINDS.get(natural.dtype.kind, 4) <= _KINDS[spec.dtype.kind]
        with np.errstate(over="ignore"):
            converted = natural.astype(spec.dtype) if fits else natural
        if converted.dtype.kind in "iu" and np.any(converted != natural):
            raise OverflowError("an integer is out of its range")
        return converted
    except (ValueError, OverflowError) as error:
        raise ValueError(f"argument {name} cannot be read as {spec.dtype}: {error}") from None


def _data_in(name: str, spec: Spec, x: Any) -> Any:
    check_read(x)
    if isinstance(x, Number):
        return x.astype(spec.dtype) if _KINDS[x.dtype.kind] <= _KINDS[spec.dtype.kind] else x
    if isinstance(x, TensorBase):
        return bare(x) if is_tracking() else untracked(x)
    if is_literal(x):
        return _from_literal(name, spec, x)
    return x if isinstance(x, Spec | DeviceArray) else as_ndarray(x, "program", f"argument {name}")


def _number_in(name: str, kind: type, x: Any) -> Any:
    given = type(sample_of(x._payload) if isinstance(x, Number) else x)
    if given is not kind:
        raise ValueError(f"argument {name} must be a Python {kind.__name__}, not {given.__name__}")
    return x


def checked(name: str, spec: Spec | type, x: Any) -> Any:
    """The array in an argument, or what stands for it."""
    if isinstance(spec, type):
        return _number_in(name, spec, x)
    data = x if type(x) is np.ndarray or isinstance(x, np.generic) else _data_in(name, spec, x)
    shape = known_shape(data) if isinstance(data, TensorBase) else data.shape
    fits = len(shape) == len(spec._shape)
    for length, wanted in zip(shape, spec._shape, strict=False):
        fits = fits and (wanted is None or length == wanted)
    dtype = data.dtype
    if not fits or (dtype != spec._dtype and dtype.newbyteorder() != spec._dtype):
        raise ValueError(
            f"argument {name} must match {spec!r}, but has shape {shape} and dtype {dtype}"
        )
    return data

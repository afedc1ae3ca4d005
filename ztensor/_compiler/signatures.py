"""Splits the arguments of a jitted function into what is traced and what selects a trace."""

import dataclasses
import pickle
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from .._core import trees
from .._core.abstract import NUMBERS
from .._core.devices import Device, device_among, device_of
from .._core.levels import bare
from .._core.spec import Spec
from .._ztensor import Tracer

_ARRAYS = (np.ndarray, np.memmap)


class NotForAProgram(Exception):
    """An argument is followed by a transform, or is on another device than the others."""


def _is_numeric(dtype: np.dtype[Any]) -> bool:
    return dtype.char in "?bhilqBHILQefdFD" or dtype.name == "bfloat16"


def is_traced(x: Any) -> bool:
    """Whether this leaf is an input of the Program. The function gets any other as it is."""
    if type(x) in _ARRAYS or isinstance(x, np.generic | Tracer):
        return _is_numeric(x.dtype)
    return type(x) in NUMBERS and (type(x) is not int or -(2**63) <= x < 2**63)


def is_fixed(x: Any) -> bool:
    """Whether a leaf is taken to be the same for as long as it is the same object."""
    # Some arrays, and generators of random numbers, can be hashed although they change.
    may_change = hasattr(x, "__array__") or "random" in type(x).__module__.split(".")
    return isinstance(x, Hashable) and not may_change


def _value_of(x: Any) -> Any:
    """Something that is equal for equal leaves, and that later changes to x do not reach."""
    if isinstance(x, float | complex):
        return repr(x)  # which is equal for NaN, and differs for -0.0
    if is_fixed(x):
        return x
    try:
        return pickle.dumps(x)
    except Exception as error:
        raise TypeError(
            f"jit: an argument holds a {type(x).__name__}, which can be neither hashed nor "
            f"pickled, so a change in it could not be seen; close over it ({error})"
        ) from None


def _attributes_besides(instance: Any, branches: dict[str, Any]) -> dict[str, Any]:
    names = [field.name for field in dataclasses.fields(instance)]
    names += getattr(instance, "__dict__", ())
    return {name: getattr(instance, name, None) for name in names if name not in branches}


def signature_of(tree: Any, leaves: list[Any] | None) -> Any:
    """All of an argument but the lengths and values of its traced leaves, which go into `leaves`.

    Without that list the argument is static, and none of its leaves is traced.
    """
    kind = type(tree)
    if isinstance(tree, Tracer) and isinstance(bare(tree), Tracer):
        raise NotForAProgram
    if leaves is not None and is_traced(tree):
        leaves.append(tree)
        return (kind,) if kind in NUMBERS else (kind, tree.ndim, tree.dtype, device_of(tree))
    if (branches := trees.branches_of(tree)) is None:
        return kind, _value_of(tree)
    signature = kind, [*branches], [signature_of(x, leaves) for x in branches.values()]
    if isinstance(tree, dict | list | tuple):
        return signature
    return *signature, signature_of(_attributes_besides(tree, branches), None)


def device_for_program(leaves: list[Any]) -> Device:
    """All the arrays must be on it. Scalars are on none."""
    device = device_among(*leaves)
    if any(device_of(x) != device and not isinstance(x, (*NUMBERS, np.generic)) for x in leaves):
        raise NotForAProgram
    return device


def paths_in(path: str, tree: Any) -> Iterator[str]:
    """The names of an argument's traced leaves."""
    if is_traced(tree):
        yield path
    for key, branch in (trees.branches_of(tree) or {}).items():
        step = f"[{key!r}]" if isinstance(tree, dict | list | tuple) else f".{key}"
        yield from paths_in(path + step, branch)


def with_traced_leaves(tree: Any, next_leaf: Callable[[], Any]) -> Any:
    return trees.map_leaves(lambda x: next_leaf() if is_traced(x) else x, tree)


def spec_of(x: Any, is_exact: bool) -> Any:
    if type(x) in NUMBERS:
        return type(x)
    return Spec(x.shape if is_exact else (None,) * x.ndim, x.dtype)

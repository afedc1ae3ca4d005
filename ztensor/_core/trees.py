"""Trees: nested lists, tuples, dicts and dataclasses. None is a tree without leaves.

A dataclass is copied field by field, without a call of its `__init__`. A field with
`metadata={"static": True}` is carried along and is no branch.
"""

import copy
import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .._ztensor import Tracer
from .._ztensor import replaced as replaced

# The usual leaves, which are worth telling apart at once.
_ARRAYS = (np.ndarray, Tracer, float, int, complex, np.generic)


@functools.lru_cache(256)
def _fields_of(kind: type) -> tuple[str, ...] | None:
    """The branches of a dataclass, unless it is an array of some library's."""
    if not dataclasses.is_dataclass(kind) or hasattr(kind, "__array__"):
        return None
    return tuple(f.name for f in dataclasses.fields(kind) if not f.metadata.get("static"))


def branches_of(tree: Any) -> dict[Any, Any] | None:
    """By key, position or field name. A leaf has None."""
    if isinstance(tree, dict):
        return tree
    if isinstance(tree, (list, tuple)):
        return dict(enumerate(tree))
    names = _fields_of(type(tree))  # type: ignore[arg-type]
    return None if names is None else {name: getattr(tree, name, None) for name in names}


def is_leaf(tree: Any) -> bool:
    return isinstance(tree, _ARRAYS) or (tree is not None and branches_of(tree) is None)


def _with_fields(instance: Any, fields: dict[str, Any]) -> Any:
    made = copy.copy(instance)
    for name in [*getattr(made, "__dict__", ())]:
        if isinstance(getattr(type(made), name, None), functools.cached_property):
            del made.__dict__[name]
    for name, value in fields.items():
        object.__setattr__(made, name, value)
    return made


def with_branches(tree: Any, branches: dict[Any, Any]) -> Any:
    """A container like `tree`, from what `branches_of` would give for it."""
    if isinstance(tree, (list, tuple)):
        return getattr(type(tree), "_make", type(tree))(branches.values())
    if not isinstance(tree, dict):
        return _with_fields(tree, branches)
    made = copy.copy(tree)  # which keeps a subclass and its state
    for key, branch in branches.items():
        made[key] = branch
    return made


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, _ARRAYS):
        return function(tree)
    if isinstance(tree, (list, tuple)):
        items = [map_leaves(function, branch) for branch in tree]
        return getattr(type(tree), "_make", type(tree))(items)
    if (branches := branches_of(tree)) is not None:
        return with_branches(tree, {key: map_leaves(function, x) for key, x in branches.items()})
    return None if tree is None else function(tree)


def leaves_of(tree: Any) -> list[Any]:
    if isinstance(tree, _ARRAYS):
        return [tree]
    if isinstance(tree, (list, tuple)):
        return [leaf for branch in tree for leaf in leaves_of(branch)]
    if (branches := branches_of(tree)) is not None:
        return leaves_of([*branches.values()])
    return [] if tree is None else [tree]


def with_leaves(tree: Any, leaves: Iterable[Any]) -> Any:
    remaining = iter(leaves)
    if isinstance(tree, _ARRAYS):
        return next(remaining)
    return map_leaves(lambda _: next(remaining), tree)


def paired_branches(tree: Any, other: Any, name: str) -> list[tuple[Any, Any, Any]]:
    """Each key of `tree`, with its branch there and in `other`, which must have the same keys."""
    own, others = branches_of(tree) or {}, branches_of(other)
    is_alike = all(
        isinstance(tree, kind) == isinstance(other, kind) for kind in (dict, list | tuple)
    )
    if others is None or not is_alike or own.keys() != others.keys():
        raise ValueError(f"{name} must be a {type(tree).__name__} with the same {len(own)} entries")
    return [(key, branch, others[key]) for key, branch in own.items()]


def leaves_along(tree: Any, other: Any, name: str) -> list[Any]:
    """What `other` has where `tree` has its leaves. There it may have nested lists of numbers."""
    if branches_of(tree) is None:
        return [] if tree is None else [other]
    pairs = paired_branches(tree, other, name)
    return [leaf for _, branch, twin in pairs for leaf in leaves_along(branch, twin, name)]


def check_fields(tree: Any, label: str) -> None:
    """Refuses a dataclass with state outside its fields, which would not follow them."""
    if isinstance(tree, _ARRAYS):
        return
    branches = branches_of(tree)
    if branches is not None and not isinstance(tree, dict | list | tuple):
        declared = {field.name for field in dataclasses.fields(tree)}
        for name in getattr(_with_fields(tree, {}), "__dict__", {}).keys() - declared:
            raise TypeError(
                f"{label}: {type(tree).__name__}.{name} is not a field, so it would be taken for a "
                "constant; make it a property, or a field"
            )
    for branch in branches.values() if branches else ():
        check_fields(branch, label)

"""Nested lists, tuples and dicts."""

import copy
from collections.abc import Callable, Iterable
from typing import Any


def like(sequence: Any, items: Iterable[Any]) -> Any:
    """A list, tuple or named tuple of the same type as `sequence`."""
    return getattr(type(sequence), "_make", type(sequence))(items)


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, dict):
        mapped = copy.copy(tree)  # which keeps a subclass and its state
        for key, branch in tree.items():
            mapped[key] = map_leaves(function, branch)
        return mapped
    if isinstance(tree, list | tuple):
        return like(tree, [map_leaves(function, branch) for branch in tree])
    return None if tree is None else function(tree)


def leaves_of(tree: Any) -> list[Any]:
    if isinstance(tree, dict | list | tuple):
        branches = tree.values() if isinstance(tree, dict) else tree
        return [leaf for branch in branches for leaf in leaves_of(branch)]
    return [] if tree is None else [tree]


def with_leaves(tree: Any, leaves: Iterable[Any]) -> Any:
    remaining = iter(leaves)
    return map_leaves(lambda _: next(remaining), tree)


def leaves_along(tree: Any, other: Any, name: str) -> list[Any]:
    """What `other` has where `tree` has its leaves. There it may have nested lists of numbers."""
    if isinstance(tree, dict) and isinstance(other, dict) and tree.keys() == other.keys():
        return [leaf for key in tree for leaf in leaves_along(tree[key], other[key], name)]
    if (
        isinstance(tree, list | tuple)
        and isinstance(other, list | tuple)
        and len(tree) == len(other)
    ):
        pairs = zip(tree, other, strict=True)
        return [leaf for branch, twin in pairs for leaf in leaves_along(branch, twin, name)]
    if isinstance(tree, dict | list | tuple):
        raise ValueError(
            f"{name} must be a {type(tree).__name__} with the same {len(tree)} entries"
        )
    return [] if tree is None else [other]

"""Sets up the extension's DirectCall, which repeats a call with no Python in between."""

import contextlib
from collections.abc import Callable
from typing import Any

from .._core import trees
from .._ztensor import DirectCall, Prepared

Direct = Callable[[tuple[Any, ...]], Any]


class NoPattern(Exception):
    """A DirectCall could not tell whether a later argument is like this one."""


def declined(args: tuple[Any, ...]) -> Any:
    return NotImplemented


def pattern_of(tree: Any, of_leaf: Callable[[Any], Any]) -> Any:
    """See csrc/python/direct_call.c."""
    if type(tree) is dict:
        return {key: pattern_of(branch, of_leaf) for key, branch in tree.items()}
    if type(tree) in (list, tuple):
        return type(tree)(pattern_of(branch, of_leaf) for branch in tree)
    if tree is None:
        return slice(None)
    if not trees.is_leaf(tree):
        raise NoPattern
    return of_leaf(tree)


def direct_call(
    prepared: Prepared | None, arguments: Callable[[], Any], structure: Any, is_wary: bool
) -> Direct:
    """`arguments()` gives their pattern."""
    with contextlib.suppress(NoPattern, ValueError):  # the second, if there are too many arrays
        if prepared:
            places = iter(range(len(trees.leaves_of(structure))))
            results = pattern_of(structure, lambda _: next(places))
            return DirectCall(prepared, arguments(), results, is_wary)
    return declined

"""Checks of shapes that a trace puts off until the Program runs, if a length is unknown."""

from collections.abc import Sequence
from typing import Any

from .._ztensor import Deferred

_ERRORS = {"IndexError": IndexError, "ValueError": ValueError}


def _differ(length: Any, wanted: Any, also: int | None) -> bool:
    return type(length) is type(wanted) is int and length not in (wanted, also)


def compare_lengths(*lengths: Any, error: str, message: str, also: int | None) -> list[Any]:
    """The first half of `lengths` is one shape, and the second the other. It defers like an op."""
    shape, wanted = lengths[: len(lengths) // 2], lengths[len(lengths) // 2 :]
    if any(_differ(*pair, also) for pair in zip(shape, wanted, strict=True)):
        raise _ERRORS[error](message.format(shape, wanted))
    for length in lengths:
        if isinstance(length, Deferred):
            parameters = {"error": error, "message": message, "also": also}
            length._apply(compare_lengths, lengths, parameters)
            break
    return []


def require_shape(
    shape: Sequence[Any], wanted: Sequence[Any], error: type, message: str, also: int | None = None
) -> None:
    """Raises `error(message.format(shape, wanted))` unless each length is the wanted one or `also`.

    A length may be traced, or None as in a Spec.
    """
    if len(shape) != len(wanted):
        raise error(message.format(tuple(shape), tuple(wanted)))
    compare_lengths(*shape, *wanted, error=error.__name__, message=message, also=also)

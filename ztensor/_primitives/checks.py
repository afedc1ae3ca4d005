"""Private ops that raise or warn. A trace puts them off until the Program runs."""

from collections.abc import Sequence
from typing import Any

from .. import _ops as zt
from .._core.devices import move
from .._core.diagnostics import warn
from .._core.record import define, primitive

_ERRORS = {"IndexError": IndexError, "ValueError": ValueError}


def _no_result(*_: Any, **__: Any) -> tuple[list[Any], None]:
    return [], None


def _halves(lengths: Sequence[Any]) -> tuple[Any, Any]:
    return lengths[: len(lengths) // 2], lengths[len(lengths) // 2 :]


def _compare(*lengths: Any, error: str, message: str, also: int | None) -> list[Any]:
    """The first half of `lengths` is one shape, and the second the other."""
    shape, wanted = _halves(lengths)
    for length, other in zip(shape, wanted, strict=True):
        if type(length) is type(other) is int and length not in (other, also):
            raise _ERRORS[error](message.format(shape, wanted))
    return []


compare_lengths = primitive()(_compare)
define(
    compare_lengths,
    key="check.lengths",
    batch=lambda batch, op, *lengths, **parameters: batch.loop(op, lengths, parameters),
    infer=_no_result,
    show=lambda writer, *lengths, **_: "check that {} matches {}".format(
        *map(writer.text, _halves(lengths))
    ),
)


def require_shape(
    shape: Sequence[Any], wanted: Sequence[Any], error: type, message: str, also: int | None = None
) -> None:
    """Raises `error(message.format(shape, wanted))` unless each length is the wanted one or `also`.

    A length may be traced, or None as in a Spec.
    """
    if len(shape) != len(wanted):
        raise error(message.format(tuple(shape), tuple(wanted)))
    _compare(*shape, *wanted, error=error.__name__, message=message, also=also)
    compare_lengths(*shape, *wanted, error=error.__name__, message=message, also=also)


@primitive()
def warn_if_any(mask: Any, /, *, message: str) -> list[Any]:
    if move(zt.any(mask), to="cpu"):
        warn(message)
    return []


define(
    warn_if_any,
    key="check.warn",
    batch=lambda batch, op, mask, message: op(batch.data(mask), message=message),
    infer=_no_result,
    is_check=True,
)

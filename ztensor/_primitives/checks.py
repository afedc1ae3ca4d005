"""Private ops that raise or warn. A trace puts them off until the Program runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.devices import move
from .._core.diagnostics import warn
from .._core.record import define, primitive

_ERRORS = {error.__name__: error for error in (IndexError, ValueError, np.linalg.LinAlgError)}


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
    if all(type(m) is type(n) is int and m == n for m, n in zip(shape, wanted, strict=True)):
        return
    _compare(*shape, *wanted, error=error.__name__, message=message, also=also)
    compare_lengths(*shape, *wanted, error=error.__name__, message=message, also=also)


@primitive()
def require_all(truths: Any, /, *, message: str, error: str = "ValueError") -> list[Any]:
    if not move(zt.all(truths), to="cpu"):
        raise _ERRORS[error](message)
    return []


def _capture_requirement(
    lowering: Any, truths: Any, /, message: str, error: str = "ValueError"
) -> list[Any]:
    lowering.require(zt.all(truths), _ERRORS[error], message)
    return []


define(
    require_all,
    capture=_capture_requirement,
    key="check.all",
    batch=lambda batch, op, truths, **options: op(batch.data(truths), **options),
    gives_sequence=True,
    infer=_no_result,
)


class OtherOutcome(ValueError):
    """A call's data lead the function another way than it went when it was traced."""


_OTHER_OUTCOME = (
    "this Program was traced for a call in which a value was {}, and here it is not; call the "
    "jitted function, which traces again"
)


def is_same_number(x: Any, y: Any) -> bool:
    """NaN is the same as NaN, and -0.0 is not the same as 0.0."""
    return bool(x == y and (x != 0 or repr(x) == repr(y))) or (x != x and y != y)


@primitive()
def expect(x: Any, /, *, value: Any) -> list[Any]:
    """x is a Python number or an array of one element, and `value` a Python number of its kind."""
    found = np.asarray(move(x, to="cpu"))
    if found.size != 1 or not is_same_number(found.item(), value):
        raise OtherOutcome(_OTHER_OUTCOME.format(value))
    return []


def _capture_expectation(lowering: Any, x: Any, /, value: Any) -> list[Any]:
    if x.size != 1:
        raise OtherOutcome
    if type(value) is bool and x.dtype == bool:
        holds = x if value else zt.logical_not(x)
    else:
        holds = zt.isnan(x) if value != value else zt.equal(x, value)
    if type(value) is float and value == 0:
        holds = zt.logical_and(holds, zt.equal(zt.signbit(x), bool(np.signbit(value))))
    lowering.require(holds, OtherOutcome, _OTHER_OUTCOME.format(value))
    return []


define(
    expect,
    capture=_capture_expectation,
    key="check.expect",
    batch=lambda batch, op, x, value: batch.loop(op, (x,), {"value": value}),
    gives_sequence=True,
    infer=_no_result,
    show=lambda writer, x, value: f"expect {writer.text(x)} == {value}",
)


@primitive()
def warn_if_any(mask: Any, /, *, message: str) -> list[Any]:
    """A Program runs it only after a kernel has met an infinite derivative."""
    if move(zt.any(mask), to="cpu"):
        warn(message)
    return []


def _capture_warning(lowering: Any, mask: Any, /, message: str) -> list[Any]:
    lowering.require(zt.logical_not(zt.any(mask)))
    return []


@primitive()
def always_warn_if_any(mask: Any, /, *, message: str) -> list[Any]:
    """A Program runs it in every call."""
    return warn_if_any(mask, message=message)  # type: ignore[no-any-return]


for _op, _key in ((warn_if_any, "check.warn"), (always_warn_if_any, "check.warn_always")):
    define(
        _op,
        capture=_capture_warning,
        key=_key,
        batch=lambda batch, op, mask, message: op(batch.data(mask), message=message),
        infer=_no_result,
        is_check=_op is warn_if_any,
    )

"""Private ops that compute nothing: they move a value, or mark it for a transform."""

from collections.abc import Sequence
from typing import Any, NoReturn

from .. import _ops as zt
from .._core.abstract import Variable, as_integer, is_abstract, length_of
from .._core.devices import device_of, move, transfer
from .._core.record import define, ignores_all, primitive
from .._core.saving import placeholder
from .._core.tracking import constant
from . import batching, masks
from .checks import always_warn_if_any
from .derivatives import linear


def like_operand(x: Any, /, *_: Any, **__: Any) -> tuple[Variable, None]:
    """The shape rule of an op whose result is like its first operand."""
    return Variable(x.shape, x.dtype, getattr(x, "is_number", False)), None


def _infer_placeholder(x: Variable) -> tuple[Variable, int | None]:
    """It costs nothing, and can join a fusion group wherever a copy can."""
    return Variable(x.shape, x.dtype), None if x.dtype.kind == "c" else 0


def _refuse_transfer(x: Variable, to: str) -> NoReturn:
    raise TypeError(f"a Program runs where its arguments are, so move those to {to} instead")


define(placeholder, key="placeholder", batch=batching.elementwise, infer=_infer_placeholder)
define(constant, key="constant", batch=batching.elementwise, infer=like_operand, is_identity=True)
define(
    transfer,
    vjp=lambda dout, wanted, x, to: [move(dout, to=device_of(x))],
    jvp=linear(move),
    is_piecewise_linear=True,
    ignores=ignores_all,
    batch=batching.elementwise,
    mask=masks.routed_in_full,
    infer=_refuse_transfer,
)

# These two give Python's numbers, so a trace calls them by itself.
define(
    length_of,
    key="length",
    is_composite=True,
    show=lambda writer, x, axis: f"{writer.text(x)}.shape[{axis}]",
)
define(as_integer, key="operator.index", is_composite=True, reads_data=True)


@primitive()
def choose_if_checked(usual: Any, careful: Any, /) -> Any:
    return careful


def if_checked(usual: Any, careful: Any) -> Any:
    """`careful`, which has the value of `usual` unless a kernel has met an infinite derivative.

    So a Program need compute only `usual` until one has.
    """
    return choose_if_checked(usual, careful) if is_abstract(careful) else careful


def _batch_pair(batch: Any, op: Any, /, usual: Any, careful: Any) -> Any:
    return batch.wrap(op(batch.data(usual), batch.data(careful)))


define(
    choose_if_checked,
    key="check.choose",
    vjp=lambda dout, wanted, *_: [dout if i else None for i in wanted],
    jvp=lambda tangents, usual, careful: tangents[1] if 1 in tangents else zt.zeros_like(careful),
    is_piecewise_linear=True,
    ignores=ignores_all,
    batch=_batch_pair,
    mask=lambda live, i, call: live if i else None,
    infer=like_operand,
    is_check=True,
)


@primitive()
def without_derivative(x: Any, /, *, reason: str) -> Any:
    """x, whose derivative is not known."""
    return x


def _refuse_derivative(*_: Any, reason: str) -> Sequence[Any]:
    raise NotImplementedError(reason)


define(
    without_derivative,
    key="without_derivative",
    vjp=_refuse_derivative,
    jvp=_refuse_derivative,
    batch=batching.elementwise,
    mask=masks.anywhere,
    infer=like_operand,
    is_identity=True,
)


@primitive()
def with_doubtful_derivative(x: Any, /, *, reason: str) -> Any:
    """x, which warns if a derivative that is not zero passes through it."""
    return x


def _warned(derivative: Any, reason: str) -> Any:
    always_warn_if_any(zt.not_equal(derivative, 0), message=reason)
    return derivative


define(
    with_doubtful_derivative,
    key="with_doubtful_derivative",
    vjp=lambda dout, wanted, x, reason: [_warned(dout, reason)],
    jvp=lambda tangents, x, reason: _warned(tangents[0], reason),
    is_piecewise_linear=True,
    ignores=ignores_all,
    batch=batching.elementwise,
    mask=lambda live, i, call: live,
    infer=like_operand,
    is_identity=True,
)

"""Keeps the rows and matrices that selection leaves out from poisoning a gradient.

In a matrix op's gradient 0 times NaN is NaN. So with NaN in a row of X that `(X @ b)[seen]` leaves
out, b's gradient comes out as NaN. Only after that has happened, the pass asks which results are
live (see `masks.py`). The op's `spare` rule then puts harmless values in the place of those that do
the harm and are not needed, and the gradient is taken again.

The usual pass pays for one look at each such gradient, which shows whether it is finite. A Program
pays for one at each gradient that the whole pass gives, and nothing inside a loop.
"""

from collections.abc import Sequence
from typing import Any

from .. import _ops as zt
from .. import backward
from .._core.devices import device_of, move
from .._core.levels import bare, rank_of
from .._core.record import define, ignores_all, primitive
from .._core.tape import run
from .._core.tracking import untracked
from . import masks
from .markers import like_operand
from .masks import Call, Mask

# Noticing


def sums_to_a_number(x: Any) -> Any:
    """It is false if an element is not finite, and is quicker to find than that."""
    return zt.isfinite(zt.sum(x, dtype="float32") if x.dtype.itemsize < 4 else zt.sum(x))


def _report_unless(is_fine: Any) -> Any:
    """A kernel reports an infinite derivative, such as that of log at 0, to passes and Programs."""
    return backward.log(1.0, zt.astype(is_fine, "float64"))


def _capture_report(lowering: Any, is_fine: Any) -> None:
    """The requirement always holds. It keeps the executor from dropping the report."""
    lowering.require(zt.greater(_report_unless(is_fine), 0))


@primitive()
def watched(x: Any, /) -> Any:
    """x. If that is not finite, the Program runs again with its checks."""
    if device_of(x) == "cpu" and not sums_to_a_number(x):
        _report_unless(False)
    return x


def _capture_watched(lowering: Any, x: Any, /) -> list[Any]:
    _capture_report(lowering, sums_to_a_number(x))
    return [x]


define(
    watched,
    key="check.finite",
    vjp=lambda dout, wanted, x: [dout],
    jvp=lambda tangents, x: watched(tangents[0]),
    is_piecewise_linear=True,
    ignores=ignores_all,
    batch=lambda batch, op, x: batch.wrap(op(batch.data(x))),
    mask=lambda live, i, call: live,
    infer=like_operand,
    capture=_capture_watched,
    reports=True,
)

# Replacing


@primitive()
def spared(x: Any, kept: Any, harmless: Any, /) -> Any:
    """`where(kept, x, harmless)`, in the shape of x. A Program without its checks takes x."""
    if move(zt.all(kept), to="cpu"):
        return x
    _report_unless(False)  # so that the Program's next call starts with the checks
    return zt.where(kept, x, harmless)


def _capture_spared(lowering: Any, x: Any, kept: Any, harmless: Any, /) -> list[Any]:
    _capture_report(lowering, zt.all(kept))
    return [zt.where(kept, x, harmless)]


def _batch_spared(batch: Any, op: Any, x: Any, /, *others: Any) -> Any:
    return batch.wrap(op(batch.data(x), *[batch.aligned(y, rank_of(x)) for y in others]))


define(
    spared,
    key="check.spare",
    vjp=lambda dout, wanted, x, kept, harmless: [spared(dout, kept, False)],
    jvp=lambda tangents, x, kept, harmless: spared(tangents[0], kept, False),
    is_piecewise_linear=True,
    ignores=lambda i, wanted: i == 0,
    batch=_batch_spared,
    mask=lambda live, i, call: masks.both(live, masks.simplified(call.operands[1])),
    infer=like_operand,
    capture=_capture_spared,
    is_check=True,
)


def keeping(x: Any, needed: Mask, is_sound: Any, harmless: Any = False) -> Any:
    """x where it is needed or does no harm, since a later derivative may need it there too."""
    if needed is True:
        return x
    return bare(
        spared(x, is_sound if needed is None else zt.logical_or(is_sound, needed), harmless)
    )


def is_finite(x: Any, axis: Any = None) -> Any:
    """By element, or throughout these axes, which are kept."""
    truths = zt.isfinite(untracked(x))
    return truths if axis is None else zt.all(truths, axis, keepdims=True)


def with_identities(x: Any, needed: Mask, is_sound: Any) -> Any:
    """The identity is regular, triangular, symmetric and definite, and so suits every op."""
    identity = zt.tril(zt.triu(zt.ones_like(untracked(x), shape=x.shape[-2:])))
    return keeping(x, needed, is_sound, identity)


def in_stack(live: Mask, call: Call, saved: Sequence[Any], gradients: Any) -> list[Any]:
    """The rule of an op on one stack of matrices. Any residuals start with its batch axes."""
    assert call.record.mask
    kept, needed = is_finite(gradients[0], (-2, -1)), call.record.mask(live, 0, call)
    if needed is not None:
        kept = zt.any(zt.logical_or(kept, needed), (-2, -1), keepdims=True)
    x, kept = with_identities(saved[0], None, kept), zt.squeeze(kept, (-2, -1))
    fresh = run(call.record, [untracked(x)], call.parameters)[1] if saved[1:] else ()
    return [
        x,
        *(
            keeping(old, None, zt.expand_dims(kept, range(rank_of(kept), rank_of(old))), new)
            for old, new in zip(saved[1:], fresh, strict=True)
        ),
    ]

"""The private convolution of rows, which is NumPy's. Its gradients are convolutions too.

The operands have one dtype, and one shape but for the last axis, which is not empty. A result that
is not `full` has only the sums that take all of v, and a must then be at least as long.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.abstract import Variable
from .._core.levels import rank_of
from .._core.record import define
from .derivatives import by_operand, conjugated, ignores_itself, rounded
from .masks import Call, Mask
from .routines import launch, routine

# On a GPU, several threads share each sum until there are this many, or each has this few terms.
_ENOUGH_THREADS = 2**17
_FEWEST_TERMS = 64


def _shape(a: Any, v: Any, *, full: bool) -> Variable:
    n, m = a.shape[-1], v.shape[-1]
    length = None if None in (n, m) else n + m - 1 if full else n - m + 1
    return Variable((*a.shape[:-1], length), a.dtype)


@routine("convolve", shapes=_shape)
def convolution(a: Any, v: Any, /, *, full: bool) -> Any:
    shape: Any = _shape(a, v, full=full).shape
    result = np.empty(shape, a.dtype)
    for row in np.ndindex(shape[:-1]):
        result[row] = np.convolve(a[row], v[row], "full" if full else "valid")
    return result


@convolution.on_cuda
def _convolution_on_cuda(a: Any, v: Any, /, *, full: bool) -> Any:
    shape: Any = _shape(a, v, full=full).shape
    terms, dtype = min(a.shape[-1], v.shape[-1]), a.dtype
    shares = max(min(_ENOUGH_THREADS // max(math.prod(shape), 1), terms // _FEWEST_TERMS), 1)
    a, v = (rounded(x, "int64" if dtype.kind in "biu" else dtype) for x in (a, v))
    (subtotals,) = launch("convolve", [a, v], [Variable((*shape, shares), a.dtype)])
    return rounded(zt.sum(subtotals, -1) if shares > 1 else zt.reshape(subtotals, shape), dtype)


def _vjp(dout: Any, wanted: Sequence[int], a: Any, v: Any, /, *, full: bool) -> list[Any]:
    def gradient(i: int) -> Any:
        other = zt.flip(conjugated(a if i else v), -1)
        if i and not full:
            return convolution(other, dout, full=False)
        return convolution(dout, other, full=not full)

    return [*map(gradient, wanted)]


def _mask(live: Mask, i: int, call: Call) -> Mask:
    """A row depends on no other row."""
    return live if live is True or not rank_of(live) else zt.any(live, -1, keepdims=True)


define(
    convolution,
    **convolution.fields,
    key="convolution",
    vjp=_vjp,
    jvp=by_operand(
        lambda rate, i, a, v, full: convolution(*(a, rate) if i else (rate, v), full=full)
    ),
    ignores=ignores_itself,
    mask=_mask,
    batch=lambda batch, op, a, v, full: batch.wrap(op(batch.data(a), batch.data(v), full=full)),
)

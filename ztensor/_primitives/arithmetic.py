"""Arithmetic, rounding, selection and conversion."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import backward
from .._core.abstract import Inference, infer
from .._core.devices import is_on_a_gpu
from .._core.levels import have_one_shape, highest_level
from .._core.record import Rule, define, ignores_all
from .._ztensor import dispatch, tracers_in, worth_a_placeholder
from . import batching, masks
from .derivatives import Tangents, ignores_itself, linear
from .elementwise import GUARD, ZERO, d, elementwise, like_result
from .masks import Call, Mask

# Sums and products


def add_gradient(dout: Any, x: Any, y: Any, /, *, wrt: int) -> Any:
    """`backward.add`, which passes a large dout on as it is where that needs no sum or cast.

    That can change the sign of a zero or the order of the axes. So a trace keeps this call, and the
    Program decides as the eager call does.
    """
    if isinstance(highest_level(tracers_in(dout, x, y)), Inference):
        return dispatch(add_gradient, (dout, x, y), {"wrt": wrt})
    operand = (x, y)[wrt]
    fits = have_one_shape(dout, operand) and operand.dtype == dout.dtype
    if fits and (dout.size >= worth_a_placeholder or is_on_a_gpu(dout)):
        return dout
    return backward.add(dout, x, y, wrt=wrt)


define(
    add_gradient,
    name="backward.add",
    key="backward.add_or_pass",
    is_composite=True,
    infer=functools.partial(infer, backward.add),
)


def _add_vjp(dout: Any, wanted: Sequence[int], /, x: Any, y: Any) -> list[Any]:
    return [add_gradient(dout, x, y, wrt=i) for i in wanted]


def _sum_jvp(op: Any) -> Rule:
    def jvp(tangents: Tangents, /, *operands: Any) -> Any:
        if len(tangents) == 2:
            return op(tangents[0], tangents[1])
        v = tangents.get(0) if 0 in tangents else op(0.0, tangents[1])
        return like_result(op, v, operands)

    return jvp


elementwise(
    zt.add,
    ZERO,
    jvp=_sum_jvp(zt.add),
    ignores=ignores_all,
    vjp_if_large=_add_vjp,
    formula="dx = dout; dy = dout",
)
elementwise(
    zt.subtract,
    ZERO,
    jvp=_sum_jvp(zt.subtract),
    ignores=ignores_all,
    formula="dx = dout; dy = -dout",
)
elementwise(zt.negative, ZERO, ignores=ignores_all, formula="dx = -dout")
elementwise(
    zt.multiply,
    (None, lambda x, y: zt.ones_like(x), None),
    ignores=ignores_itself,
    formula="dx = dout * y; dy = dout * x",
    kernel_example="""
    >>> zt.backward.multiply(1.0, [2.0, 3.0], 10)
    (array([10., 10.]), None)
    >>> zt.backward.multiply(1.0, np.ones(1), np.ones(0), wrt=0)
    array([0.])
    """,
)
elementwise(zt.square, lambda x: zt.zeros_like(x) + 2, formula="dx = dout * 2 * x")
elementwise(
    zt.divide,
    (None, lambda x, y: d(zt.reciprocal, y), lambda x, y: -2 * d(zt.divide, x, y, wrt=1) / y),
    ignores=lambda i, wanted: i == 0 and 1 not in wanted,
    advice=GUARD,
    formula="dx = dout / y; dy = -dout * x / y**2",
)
elementwise(
    zt.remainder,
    ZERO,
    advice=GUARD,
    formula="dx = dout; dy = -dout * floor_divide(x, y)",
    example="""
    >>> zt.remainder([7, -7], 3), zt.remainder([7, -7], -3)
    (array([1, 2]), array([-2, -1]))
    """,
)

# Signs and rounding


def _copysign_mask(live: Mask, i: int, call: Call) -> Mask:
    return None if i else masks.elementwise(live, i, call)


elementwise(zt.abs, ZERO, tip=lambda x: zt.equal(x, 0), formula="dx = dout * sign(x)")
elementwise(
    zt.copysign,
    ZERO,
    tip=lambda x, y: zt.equal(x, 0),
    mask=_copysign_mask,
    formula="dx = dout * sign(x) * copysign(1, y); dy = 0",
)
elementwise(zt.sign, ZERO, selects=True, formula="dx = 0")
elementwise(zt.floor, ZERO, selects=True, formula="dx = 0")
elementwise(zt.ceil, ZERO, selects=True, formula="dx = 0")
elementwise(zt.trunc, ZERO, selects=True, formula="dx = 0")
elementwise(
    zt.round,
    ZERO,
    selects=True,
    numpy=(np.rint, np.round, np.around),
    scipy=("round",),
    formula="dx = 0",
    example="""
    >>> zt.round([0.5, 1.5, 2.5]), zt.round([1234, 1250], -2)
    (array([0., 2., 2.]), array([1200, 1200]))
    """,
)
elementwise(zt.floor_divide, ZERO, selects=True, formula="dx = 0; dy = 0")

# Parts of complex numbers

_PART = {"ignores": ignores_all, "note": "For a complex x it is dL/dRe(x) + 1j * dL/dIm(x)."}

elementwise(zt.conj, ZERO, jvp=linear(zt.conj), **_PART, formula="dx = conj(dout)")
elementwise(zt.real, ZERO, jvp=linear(zt.real), **_PART, formula="dx = dout")
elementwise(
    zt.imag,
    ZERO,
    jvp=linear(zt.imag),
    selects=True,
    ignores=ignores_all,
    note="It is 1j * dout for a complex x, and else 0.",
    example="""
    >>> zt.imag([1 + 2j, 3])
    array([2., 0.])
    """,
)

# Selection


def _where_mask(live: Mask, i: int, call: Call) -> Mask:
    condition = call.operands[0]
    chosen = masks.nonzero(condition) if i == 1 else masks.simplified(zt.logical_not(condition))
    return masks.unbroadcast(masks.both(live, chosen), i, call) if i else None


elementwise(
    zt.maximum, ZERO, selects=True, formula="dx = dout * ((x > y) + (x == y) / 2); dy = dout - dx"
)
elementwise(
    zt.minimum, ZERO, selects=True, formula="dx = dout * ((x < y) + (x == y) / 2); dy = dout - dx"
)
elementwise(
    zt.clip,
    ZERO,
    selects=True,
    formula="dx = dout * ((min <= x) & (x <= max)); "
    "dmin = dout * ((x < min) & (min <= max)); "
    "dmax = dout * (maximum(x, min) > max)",
    example="""
    >>> zt.clip([-2.0, 0.5, 2.0], min=0.0)
    array([0. , 0.5, 2. ])
    """,
)
elementwise(
    zt.where,
    ZERO,
    selects=True,
    ignores=lambda i, wanted: i > 0,
    mask=_where_mask,
    formula="dx = where(condition, dout, 0); dy = where(condition, 0, dout)",
    example="""
    >>> zt.where([True, False], [1.0, 2.0], 0.0)
    array([1., 0.])
    """,
)

# Conversion

define(
    zt.astype,
    jvp=linear(zt.astype),
    is_piecewise_linear=True,
    ignores=ignores_all,
    batch=batching.elementwise,
    batch_kernel=batching.elementwise_kernel,
    mask=masks.routed_in_full,
    aliases=lambda x, dtype, copy=True: not copy and x.dtype == zt.zeros(0, dtype=dtype).dtype,
    inverse=lambda x, **parameters: (zt.astype, parameters),
    numpy=(np.astype,),
    formula="dx = astype(dout, x.dtype)",
    note="It is 0 if `dtype` is not floating.",
    example="""
    >>> zt.astype([1.9, -1.9, np.nan], "int32")
    array([ 1, -1,  0], dtype=int32)
    """,
)

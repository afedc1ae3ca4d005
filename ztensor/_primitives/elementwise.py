"""Makes the record of a row of csrc/ops.def from the little that is particular to it."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from .. import _ops as zt
from .._core.levels import innermost
from .._core.record import Record, Rule, define
from .._ztensor import namespaces
from . import batching, masks
from .derivatives import Tangents, broadcast_with, conjugated

# The second derivatives of an op that is piecewise linear.
ZERO = ()

# What users can do about an infinite derivative.
GUARD = "keep the operand away from that point, or leave the element out with where"
OVERFLOW = "use a form that cannot overflow, such as sigmoid, softplus, logaddexp or logsumexp"


def d(op: Any, *operands: Any, wrt: int = 0, **parameters: Any) -> Any:
    """A first derivative, from the op's kernel, which is accurate in the tails."""
    return conjugated(op._record.kernel(1.0, *operands, wrt=wrt, **parameters))


def _type_of(x: Any) -> Any:
    """The dtype, or for a number of Python's, which is weak in promotion, its type."""
    data = innermost(x)
    if getattr(data, "is_number", False):
        return type(data.dtype.type(1).item())
    return getattr(data, "dtype", type(data))


@functools.lru_cache(256)
def _promoted(op: Any, *types: Any) -> np.dtype[Any]:
    samples = (np.ones((), kind) if isinstance(kind, np.dtype) else kind() for kind in types)
    return op(*samples).dtype  # type: ignore[no-any-return]


def like_result(op: Any, x: Any, operands: Sequence[Any]) -> Any:
    """x, an operand or its tangent, in the shape and the dtype of the op's result."""
    if len(operands) == 1:
        return x
    dtype = _promoted(op, *map(_type_of, operands))
    return broadcast_with(x if x.dtype == dtype else zt.astype(x, dtype), operands)


def _by_kernel(op: Any) -> Rule:
    """The tangent is the gradient kernel applied to it, if the kernel has nothing to sum.

    The kernel of a holomorphic op multiplies by the derivative's conjugate, which is undone.
    """

    def jvp(tangents: Tangents, /, *operands: Any, **parameters: Any) -> Any:
        def term(i: int) -> Any:
            x = like_result(op, operands[i], operands)
            point = (*operands[:i], x, *operands[i + 1 :])
            v = conjugated(tangents[i])
            return conjugated(op._record.kernel(v, *point, wrt=i, **parameters))

        return functools.reduce(zt.add, map(term, tangents))

    return jvp


def elementwise(op: Any, second: Rule | Sequence[Rule | None], **fields: Any) -> Record:
    """Defines a differentiable elementwise op.

    `second` is its second derivative in ops, which gives all higher orders: a function of the op's
    arguments, or for several operands the upper triangle row by row, with None for zero. Its
    operands are Tensors of one shape, and of one dtype that is no 16-bit float.
    """
    functions = (second,) if callable(second) else second
    pairs = itertools.combinations_with_replacement(range(op._operand_count), 2)
    entries = zip(pairs, functions, strict=True) if functions else ()
    standard = {
        "jvp": _by_kernel(op),
        "second_derivatives": {pair: function for pair, function in entries if function},
        "is_piecewise_linear": not functions,
        "batch": batching.elementwise,
        "batch_kernel": batching.elementwise_kernel,
        "mask": masks.elementwise,
    }
    return define(op, is_elementwise=True, **standard | fields)


def without_gradient(op: Any, **fields: Any) -> Record:
    """Defines an elementwise op that has no kernel."""
    return define(op, is_elementwise=True, batch=batching.elementwise, **fields)


def _refuse(name: str, /, *_: Any, **__: Any) -> NoReturn:
    raise NotImplementedError(f"ztensor has no third derivative of {name}")


def _last_derivative(row: str, *ops: Any) -> Any:
    """Defines a private row of these ops' second derivatives, which has no derivative in turn."""
    kernel = namespaces["ztensor"][f"_{row}"]
    refuse = functools.partial(_refuse, " or ".join(op.__name__ for op in ops))
    without_gradient(kernel, vjp=refuse, jvp=refuse)
    return kernel


def second_derivative_kernels(op: Any, pairs: str, *relatives: Any) -> list[Rule]:
    """From the private rows `_<op>_<pair>`. The relatives are other ops that use them."""
    return [_last_derivative(f"{op.__name__}_{pair}", op, *relatives) for pair in pairs.split()]


def hessian_kernel(op: Any, *relatives: Any) -> list[Rule]:
    """From the private row `_<op>_hessian`, whose parameters pick the entry."""
    kernel = _last_derivative(f"{op.__name__}_hessian", op, *relatives)
    pairs = itertools.combinations_with_replacement(range(op._operand_count), 2)
    return [functools.partial(kernel, row=i, column=j) for i, j in pairs]

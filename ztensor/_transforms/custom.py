"""Ops that users add."""

import functools
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import backward as kernels
from .._core import dispatch as recording
from .._core import trees
from .._core.record import Rule
from .._core.tensor import Tensor
from .._primitives.checks import require_shape
from .._ztensor import Deferred
from . import reverse as engine


def _for_user(value: Any) -> Any:
    """An array on the CPU as a read-only one, and on another device as a Tensor."""
    if isinstance(value, np.ndarray):
        return np.broadcast_to(value, value.shape)
    is_foreign = hasattr(value, "shape") and not isinstance(value, np.generic | Deferred)
    return engine.as_tensor(value) if is_foreign else value


def custom_vjp(forward: Callable[..., Any], backward: Callable[..., Any]) -> Callable[..., Any]:
    """An op that computes `forward(*operands, **parameters)` and has `backward` as its gradient.

    `backward(dout, *operands, **parameters)` is called as `zt.backward.<op>` would be, and returns
    a gradient for one operand or a tuple for several. A gradient that is still broadcast is summed
    to its operand's shape. Both functions get read-only arrays, so they may use any library; for
    second derivatives `backward` gets Tensors, and must be differentiable. Both are called on empty
    arrays too.

    >>> import scipy.special as sp
    >>> i0 = zt.custom_vjp(sp.i0, lambda dout, x: dout * sp.i1(x))
    >>> float(zt.grad(i0)(1.0)) == sp.i1(1.0)
    np.True_
    """
    if not (callable(forward) and callable(backward)):
        raise TypeError("custom_vjp takes two functions, forward and backward")
    name = getattr(forward, "__name__", "custom_vjp")

    def own_copy(result: Any) -> Any:
        if engine.is_tracked(result):
            raise TypeError(f"{name} uses a tracked Tensor that is not among its operands")
        result = engine.data_of(result)
        return result if isinstance(result, Deferred) else zt.full_like(result, result)

    def run(*operands: Any, **parameters: Any) -> Any:
        return trees.map_leaves(own_copy, forward(*map(_for_user, operands), **parameters))

    def vjp(dout: Any, operands: Any, parameters: Any, wanted: Sequence[int]) -> Sequence[Any]:
        found = backward(trees.map_leaves(_for_user, dout), *map(_for_user, operands), **parameters)
        if not isinstance(found, tuple):
            found = (found,)
        if len(found) != len(operands) or any(found[i] is None for i in wanted):
            raise TypeError(
                f"{name}: backward must return a gradient for each of {len(operands)} operands"
            )
        records = isinstance(operands[wanted[0]], Tensor)
        gradients = [_fitted(name, i, found[i], engine.data_of(operands[i])) for i in wanted]
        return gradients if records else [engine.data_of(gradient) for gradient in gradients]

    run.__name__ = name
    rule = Rule(vjp)

    return _CustomOp(forward, backward, run, rule)


class _CustomOp:
    def __init__(self, forward: Any, backward: Any, run: Callable[..., Any], rule: Rule) -> None:
        functools.update_wrapper(self, forward)
        self._forward, self._backward, self._run, self._rule = forward, backward, run, rule

    def __call__(self, /, *operands: Any, **parameters: Any) -> Any:
        if not any(isinstance(x, Tensor) for x in trees.leaves_of([operands, parameters])):
            return self._forward(*operands, **parameters)
        arrays = [*map(recording.as_one_array, operands)]
        return recording.apply(self._run, arrays, parameters, self._rule)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        # After `f = zt.custom_vjp(f, ...)` the name is the op's, and no longer finds `forward`.
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return name
        return custom_vjp, (self._forward, self._backward)


def _fitted(name: str, i: int, gradient: Any, operand: Any) -> Any:
    shape, own = (x.shape if hasattr(x, "shape") else np.shape(x) for x in (gradient, operand))
    name = name.replace("{", "{{").replace("}", "}}")
    message = f"{name}: backward gave shape {{1}} for operand {i}, whose shape is {{0}}"
    require_shape(own, shape[max(len(shape) - len(own), 0) :], ValueError, message, also=1)
    return kernels.add(gradient, operand, engine.data_of(gradient), wrt=0)

"""What the families' derivative rules are written with."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import backward
from .._core import trees
from .._core.devices import as_tensors
from .._core.levels import bare, is_complex, known_shape, shape_of
from .._core.record import Rule
from .._core.tracking import untracked

Tangents = dict[int, Any]


def rounded(x: Any, dtype: Any) -> Any:
    """Without a copy, or a step in a trace, if x has the dtype."""
    return x if x.dtype == dtype else zt.astype(x, dtype)


def conjugated(x: Any) -> Any:
    """Without a copy if x is real."""
    return zt.conj(x) if is_complex(x) else x


def complex_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The narrowest that holds a floating or complex dtype."""
    return np.dtype("complex128" if dtype in ("float64", "complex128") else "complex64")


def real_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """That of a real part."""
    return np.finfo(dtype).dtype if dtype.kind == "c" else dtype


def from_parts(real: Any, imaginary: Any) -> Any:
    """Both have one shape. Unlike real + 1j * imaginary, it keeps infinities apart."""
    z = zt.astype(real, complex_dtype(real.dtype))
    return zt.add(z, backward.imag(imaginary, zt.zeros_like(z)))


def times(a: Any, b: Any) -> Any:
    """a b, which is zero wherever a is, even if b is infinite. It has the shape of a."""
    return backward.multiply(a, a, conjugated(b), wrt=0)


def sum_like(gradient: Any, operand: Any) -> Any:
    """Undoes the broadcasting and the promotion of an operand."""
    return backward.add(gradient, untracked(operand), untracked(gradient), wrt=0)


def broadcast_with(x: Any, others: Sequence[Any]) -> Any:
    """x in the shape to which it broadcasts with the others."""
    shape = known_shape(x)
    shapes = {known_shape(y) for y in others if y is not None and y is not x} - {()}
    if not shapes or (shapes == {shape} and None not in shape):
        return x
    if not any(None in lengths for lengths in (shape, *shapes)):
        common = np.broadcast_shapes(shape, *shapes)
        return x if common == shape else zt.broadcast_to(x, common)
    frames = (zt.zeros_like(y, dtype=bool) for y in (x, *others) if y is not None)
    return zt.broadcast_to(x, shape_of(functools.reduce(zt.logical_or, frames)))


def with_tensors(rule: Rule) -> Rule:
    """Gives a rule Tensors for its arrays, so that it can use Python's operators on any device."""

    def wrapped(*arrays: Any, **parameters: Any) -> Any:
        return trees.map_leaves(bare, rule(*as_tensors(arrays), **parameters))

    return wrapped


def by_operand(tangent: Callable[..., Any]) -> Rule:
    """The JVP rule that sums `tangent(v, i, ...)`: the rate as operand i moves along v."""

    @with_tensors
    def jvp(tangents: Tangents, /, *saved: Any, **parameters: Any) -> Any:
        terms = (tangent(v, i, *saved, **parameters) for i, v in tangents.items())
        return functools.reduce(zt.add, terms)

    return jvp


def linear(op: Any, **fixed: Any) -> Rule:
    """The JVP rule of an op that is linear in its one operand, once `fixed` parameters are set."""
    return lambda tangents, x, **parameters: op(tangents[0], **parameters | fixed)


def ignores_itself(i: int, wanted: Sequence[int]) -> bool:
    """The derivative of a product in one factor needs only the other."""
    return len(wanted) == 1 and wanted[0] == i

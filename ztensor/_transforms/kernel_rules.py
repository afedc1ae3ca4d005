"""The gradient of a gradient kernel.

A kernel gives g = J(x)' dout for one operand. With v the gradient that arrives for g, the sum of
v g is the sum of dout J(x) v: so dout's gradient is the op's tangent J(x) v, and an operand's is
that of the tangent, pulled back from dout.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import backward
from .._core import trees
from .._core.abstract import known_shape
from .._core.record import KERNELS, LINEAR
from .._core.tensor import Tensor
from .._primitives.elementwise import CURVATURES, PIECEWISE_LINEAR, times
from .._primitives.matrices import TANGENTS
from .calls import Trace
from .reverse import as_tensor, data_of
from .singularities import is_pinned


def _sum_like(gradient: Any, operand: Any) -> Any:
    """Undoes the broadcasting and the promotion of an operand."""
    if operand is None:  # in a dout of several parts
        return None
    return backward.add(gradient, data_of(operand), data_of(gradient), wrt=0)


def _in_working_precision(tensors: list[Any], parameters: Any) -> list[Any]:
    """A formula takes many steps, none of which may be in an operand's narrower dtype."""
    # A parameter may lie beyond float32's range.
    dtype = "float64" if parameters or any(x.dtype == "float64" for x in tensors) else "float32"
    return [x if x.dtype == dtype else zt.astype(x, dtype) for x in tensors]


def _has_shape_of(x: Any, other: Any) -> bool:
    shape = known_shape(x)
    return None not in shape and shape == known_shape(other)


def _is_known_finite(x: Any) -> bool:
    return isinstance(data := data_of(x), np.ndarray | np.generic) and zt.all(zt.isfinite(data))


def _still_if_pinned(
    rate: Any, name: str, dout: Any, operands: list[Any], parameters: Any, i: int, wanted: Any
) -> Any:
    """A result that is pinned at infinity does not move, though its derivative is infinite."""
    data = [*map(data_of, operands)]
    pinned = is_pinned(name, data, parameters, i, is_alone=2 - i not in wanted)
    is_unused = zt.logical_and(zt.equal(data_of(dout), 0), pinned)
    return zt.where(zt.logical_and(is_unused, zt.logical_not(zt.isfinite(data_of(rate)))), 0, rate)


def _elementwise(name: str, v: Any, i: int, saved: list[Any], parameters: Any, wanted: Any) -> Any:
    zeros = zt.zeros_like(v)
    for x in saved:
        if isinstance(x, Tensor) and not _has_shape_of(x, zeros):
            zeros = zeros + zt.zeros_like(x, dtype=bool)

    def spread(x: Any) -> Any:
        fits = isinstance(x, Tensor) and _has_shape_of(x, zeros)
        return x if fits or x is None else x - zeros

    dout, *operands = map(spread, saved)
    curvatures = (None,) * 5 if name in PIECEWISE_LINEAR else CURVATURES[name]
    for k in wanted:
        if k == 0:
            rate = KERNELS[name](v, *operands, wrt=i, **parameters)
            if name not in PIECEWISE_LINEAR and not _is_known_finite(rate):
                rate = _still_if_pinned(rate, name, dout, operands, parameters, i, wanted)
            yield _sum_like(rate, saved[0])
        elif curvature := curvatures[i + k - 1] if isinstance(curvatures, tuple) else curvatures:
            weight, along, *point = _in_working_precision([dout, spread(v), *operands], parameters)
            # Where dout is zero so is this, whatever v and the curvature are.
            bend = curvature(*point, **parameters)
            yield backward.multiply(times(weight, along), data_of(saved[k]), bend, wrt=0)
        else:
            yield None


def _by_tangent(name: str, v: Any, i: int, saved: list[Any], parameters: Any, wanted: Any) -> Any:
    dout, *operands = saved
    moving = [] if name in LINEAR else [k - 1 for k in wanted if k > 0]
    trace = Trace(lambda *xs: TANGENTS[name](v, i, *xs, **parameters), operands, moving)
    gradients = dict(zip(moving, trace.pull(dout, releases=True), strict=True)) if moving else {}
    for k in wanted:
        if k > 0:
            yield gradients.get(k - 1)
        elif isinstance(dout, list):
            yield list(map(_sum_like, trace.value, dout))
        else:
            yield _sum_like(trace.value, dout)


def vjp_of_kernel(name: str, v: Any, saved: Any, parameters: Any, wanted: Any) -> Sequence[Any]:
    records = any(isinstance(leaf, Tensor) for leaf in trees.leaves_of([v, saved]))
    v, saved = trees.map_leaves(lambda x: as_tensor(x) if hasattr(x, "shape") else x, (v, saved))
    parameters = dict(parameters)
    i = parameters.pop("wrt", None) or 0
    parameters.pop("out", None)
    rule = _by_tangent if name in TANGENTS else _elementwise
    gradients = list(rule(name, v, i, saved, parameters, wanted))
    return gradients if records else trees.map_leaves(data_of, gradients)

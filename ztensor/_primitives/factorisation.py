"""What the factorisations share. Each is a routine from a stack of matrices to a tuple of arrays.

Some results are not determined by the matrix: the vectors of a repeated eigenvalue, say. The rules
leave out the terms that would be infinite there, which is exact for all the other results, and a
pass warns if it needs one of those.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import backward
from .._core.abstract import Variable
from .._core.levels import known_shape
from .._core.record import Rule, define
from .._core.tracking import stop_gradient, untracked
from . import masks, sparing
from .cuda_factors import in_c_order
from .derivatives import Tangents, real_dtype, rounded, with_tensors
from .masks import Call, Mask
from .matrices import by_matrix, in_triangle
from .matrix_parts import adjoint
from .routines import Routine, routine

Arrays = tuple[Any, ...]

# Values


def side_of(x: Variable) -> int | None:
    """Of square matrices, of which a trace may know only one length."""
    return x.shape[-2] if x.shape[-1] is None else x.shape[-1]


def shorter_side(x: Variable) -> int | None:
    rows, columns = x.shape[-2:]
    if rows is None or columns is None:
        return 0 if 0 in (rows, columns) else None
    return min(rows, columns)


def stack_like(x: Variable, *lengths: int | None, dtype: Any = None) -> Variable:
    return Variable((*x.shape[:-2], *lengths), np.dtype(x.dtype if dtype is None else dtype))


def factorisation(name: str, *, shapes: Rule) -> Callable[[Rule], Routine]:
    """A routine that need not take an empty x, whose factors are empty or identities."""

    def trivial(y: Any) -> Any:
        factor = np.zeros(y.shape, y.dtype)
        if factor.size:
            side = y.shape[-1]
            factor[...] = np.arange(side) if y.dtype.kind == "i" else np.eye(side)
        return factor

    def declare(compute: Rule) -> Routine:
        @functools.wraps(compute)
        def on_any(x: Any, /, **options: Any) -> Any:
            return compute(x, **options) if x.size else tuple(map(trivial, shapes(x, **options)))

        return routine(name, shapes=shapes)(on_any)

    return declare


def factors_on_cuda(op: Routine) -> Callable[[Rule], Rule]:
    """Declares a CUDA version that need not take an empty x, nor keep to dtypes and C's order."""

    def trivial(y: Any) -> Any:
        if 0 in y.shape:
            return zt.zeros(y.shape, dtype=y.dtype, device="cuda")
        make = zt.arange if y.dtype.kind == "i" else zt.eye
        return zt.astype(zt.broadcast_to(make(y.shape[-1], device="cuda"), y.shape), y.dtype)

    def declare(compute: Rule) -> Rule:
        @op.on_cuda
        def on_any(x: Any, /, **options: Any) -> Arrays:
            wanted = op.fields["infer"](x, **options)[0]
            results = map(trivial, wanted) if 0 in x.shape else compute(x, **options)
            pairs = zip(results, wanted, strict=True)
            return tuple(in_c_order(rounded(y, own.dtype)) for y, own in pairs)

        return compute

    return declare


def where_finite(compute: Callable[[Any], Sequence[Any]], x: Any) -> Arrays:
    """NaN for the other matrices, on which LAPACK may fail or never end."""
    is_spoilt = ~np.isfinite(x).all((-2, -1))
    if not is_spoilt.any():
        return tuple(compute(x))
    results = tuple(compute(np.where(is_spoilt[..., None, None], 0, x)))
    for y in results:
        y[is_spoilt] = np.nan
    return results


def phases_of_peaks(vectors: Any, axis: int) -> Any:
    """The sign or phase of the largest entry of each."""
    peaks = np.take_along_axis(vectors, np.abs(vectors).argmax(axis, keepdims=True), axis)
    return peaks / np.abs(peaks)


# Derivatives


def epsilon_of(x: Any) -> float:
    return float(np.finfo(x.dtype).eps)


def rounding_level(size: Any, side: Any) -> Any:
    """What rounding can do to the values of a matrix of this size and side, with room to spare."""
    return stop_gradient(size) * (8 * epsilon_of(size) * side**0.5)


def reciprocal_above(x: Any, level: Any) -> Any:
    """1 / x, or 0 where x may be no more than a rounding error."""
    is_zero = zt.abs(stop_gradient(x)) <= level
    return zt.where(is_zero, 0, 1 / zt.where(is_zero, 1, x))


def gaps_of(values: Any) -> Any:
    """values[j] - values[i], at [i, j]."""
    return values[..., None, :] - values[..., None]


def is_repeated(values: Any, level: Any) -> Any:
    return zt.sum(zt.abs(gaps_of(values)) <= level, -2) > 1


def shared_by_ties(rates: Any, values: Any) -> Any:
    """Equal values get the mean of their rates, as in `max`. The map is its own transpose."""
    is_tie = gaps_of(stop_gradient(values)) == 0
    count = zt.sum(is_tie, -1, dtype=real_dtype(values.dtype))
    return zt.sum(zt.where(is_tie, rates[..., None, :], 0), -1) / count


def basis_tangent(basis: Any, spin: Any, push: Any) -> Any:
    """The tangent of orthonormal columns, the first k of which span a matrix's range.

    The skew k x k `spin` turns those within their span, and what `push` has outside the span tilts
    them. Any further columns turn no more than they must.
    """
    rows, k = push.shape[-2:]
    first, rest = basis[..., :k], basis[..., k:]
    # If nothing is outside the span, the difference is a rounding error of a push that may be huge.
    tilt = (push - first @ (adjoint(first) @ push)) * (rows > k)
    return zt.concat([first @ spin + tilt, -(first @ (adjoint(push) @ rest))], axis=-1)


def basis_gradients(dout: Any, basis: Any, k: Any) -> tuple[Any, Any]:
    """Those of `basis_tangent`'s spin and push."""
    first, rest = basis[..., :k], basis[..., k:]
    spin = adjoint(first) @ dout[..., :k]
    tilt = (dout[..., :k] - first @ spin) * (basis.shape[-2] > k)
    return spin, tilt - rest @ (adjoint(dout[..., k:]) @ first)


def with_report(derivative: Any, is_undetermined: Sequence[Any]) -> Any:
    """The same value, but a kernel meets an infinite derivative if any of these is true anywhere.

    That is what makes a pass, or a Program, look closer.
    """
    if not is_undetermined:
        return derivative
    is_any = functools.reduce(zt.logical_or, map(zt.any, is_undetermined))
    point = zt.astype(zt.logical_not(is_any), real_dtype(derivative.dtype))
    return derivative + backward.sqrt(0.0, point)


def define_factorisation(
    op: Routine,
    *,
    ranks: Sequence[int],
    vjp: Rule,
    jvp: Rule,
    undetermined: Rule,
    advice: str,
    whole: Rule | None = None,
) -> None:
    """The rules take x, then all the results as Tensors, then the parameters.

    - `ranks` has that of each result for one matrix. A parameter `lower` says that only one
      triangle of x is read.
    - `vjp(douts, ...)` gets a dict, by position, and `jvp(v, ...)` yields the tangents in order.
    - `undetermined(k, ...)` gives the mask of result k's elements that have no derivative, or None.
    - If the op gives only the first of the results that its rules need, `whole` gives them all.
    """

    def forward(x: Any, /, **options: Any) -> tuple[Arrays, Arrays]:
        results = (whole or op)(x, **options)
        return tuple(results[: len(ranks)]), tuple(results)

    def doubts(positions: Any, *saved: Any, **options: Any) -> dict[int, Any]:
        found = {k: undetermined(k, *stop_gradient(saved), **options) for k in positions}
        return {k: mask for k, mask in found.items() if mask is not None}

    def pull(douts: dict[int, Any], wanted: Any, x: Any, /, *results: Any, **options: Any) -> Any:
        if 0 in known_shape(x):
            return [zt.zeros_like(untracked(x))]
        gradient = vjp(douts, x, *results, **options)
        return [with_report(gradient, [*doubts(sorted(douts), x, *results, **options).values()])]

    def push(tangents: Tangents, /, *saved: Any, **options: Any) -> list[Any]:
        rates = itertools.islice(jvp(tangents[0], *saved, **options), len(ranks))
        found = doubts(range(len(ranks)), *saved, **options)
        return [with_report(y, [found[k]]) if k in found else y for k, y in enumerate(rates)]

    def mask(live: Mask, i: int, call: Call) -> Mask:
        each = (by_matrix(ranks[k])(own, i, call) for k, own in live.items())
        live = functools.reduce(masks.either, each, None)
        if "lower" in call.parameters:
            return in_triangle(live, call.operands[0], call.parameters["lower"])
        return live

    def mask_of_undetermined(live: Mask, i: int, call: Call) -> Mask:
        positions = [k for k, own in live.items() if own is not None]
        found = with_tensors(functools.partial(doubts, positions))(
            *call.operands, **call.parameters
        )
        return mask({k: masks.both(live[k], own) for k, own in found.items()}, i, call)

    define(
        op,
        **op.fields,
        key=f"linalg._{op.fields['name']}",
        gives_sequence=True,
        takes_some_douts=True,
        forward=forward,
        vjp=with_tensors(pull),
        jvp=with_tensors(push),
        batch=lambda batch, op, x, **options: batch.wrap(op(batch.data(x), **options)),
        mask=mask,
        spare=sparing.in_stack,
        undetermined=mask_of_undetermined,
        advice=advice,
    )


def has_no_phase(anchors: Any) -> Any:
    """Whether an entry of a unit vector is too small to fix the phase of the whole."""
    return zt.abs(anchors) <= epsilon_of(anchors) ** 0.5

"""The records of the gradient kernels, which follow from those of their ops.

A kernel gives g = J(x)' dout for one operand. With v the gradient that arrives for g, the sum of
v g is the sum of dout J(x) v: so dout's gradient is the op's tangent J(x) v, and an operand's is
that of the tangent, pulled back from dout. Second derivatives are symmetric, so the same gives the
kernel's own tangent. All this holds for a complex number as a pair of real ones, with the sum of
v g read as that of Re(conj(v) g).
"""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import backward
from .._core import trees
from .._core.devices import as_tensors
from .._core.levels import bare, have_one_shape, innermost, is_complex, is_differentiable
from .._core.record import RECORDS, Primitive, Record, define, ignores_all
from .._core.tape import run
from .._core.tracking import untracked
from .._primitives.derivatives import Tangents, complex_dtype, conjugated, sum_like, times
from .._primitives.masks import Call
from .._ztensor import Op, TensorBase
from .recording import Recording
from .singularities import is_pinned
from .vmap import Batch

# Elementwise ops


def _in_working_precision(tensors: list[Any], parameters: Any) -> list[Any]:
    """A formula takes many steps, none of which may be in an operand's narrower dtype."""
    # A parameter may lie beyond float32's range.
    is_wide = parameters or any(x.dtype in ("float64", "complex128") for x in tensors)
    dtype = np.dtype("float64" if is_wide else "float32")
    dtype = complex_dtype(dtype) if any(map(is_complex, tensors)) else dtype
    return [x if x.dtype == dtype else zt.astype(x, dtype) for x in tensors]


def _is_known_finite(x: Any) -> bool:
    return isinstance(data := innermost(x), np.ndarray | np.generic) and zt.all(zt.isfinite(data))


def _zero_where_pinned(rate: Any, dout: Any, i: int, call: Call) -> Any:
    """A result that is pinned at infinity does not move, though its derivative is infinite."""
    is_unused = zt.logical_and(zt.equal(untracked(dout), 0), is_pinned(call, i))
    is_infinite = zt.logical_not(zt.isfinite(untracked(rate)))
    return zt.where(zt.logical_and(is_unused, is_infinite), 0, rate)


def _elementwise(
    record: Record, v: Any, i: int, wanted: Sequence[int], saved: Any, parameters: Any
) -> Iterator[Any]:
    assert record.second_derivatives is not None
    has_complex = any(map(is_complex, saved[1:]))
    zeros = zt.zeros_like(v)
    for x in saved:
        if isinstance(x, TensorBase) and not have_one_shape(x, zeros):
            zeros = zeros + zt.zeros_like(x, dtype=bool)

    def spread(x: Any) -> Any:
        fits = isinstance(x, TensorBase) and have_one_shape(x, zeros)
        return x if fits or x is None else x - zeros

    dout, *operands = map(spread, saved)
    for k in wanted:
        if k == 0:
            if has_complex:
                assert record.jvp
                rate = record.jvp({i: v}, *operands, **parameters)
            else:
                rate = record.kernel(v, *operands, wrt=i, **parameters)
            if not record.is_piecewise_linear and not _is_known_finite(rate):
                moving = (*{i, *(j - 1 for j in wanted if j)},)
                call = Call(record, None, [*map(untracked, operands)], parameters, moving)
                rate = _zero_where_pinned(rate, dout, i, call)
            yield sum_like(rate, saved[0])
        elif second := record.second_derivatives.get((min(i, k - 1), max(i, k - 1))):
            weight, along, *point = _in_working_precision([dout, spread(v), *operands], parameters)
            # Where dout is zero so is this, whatever v and the second derivative are.
            curvature = second(*point, **parameters)
            factor = times(weight, conjugated(along))
            yield backward.multiply(factor, untracked(saved[k]), curvature, wrt=0)
        else:
            yield None


# Other ops


def _by_tangent(
    record: Record, v: Any, i: int, wanted: Sequence[int], saved: Any, parameters: Any
) -> Iterator[Any]:
    dout, *operands = saved
    moving = [] if record.is_piecewise_linear else [k - 1 for k in wanted if k > 0]

    def tangent(*tracked: Any) -> Any:
        point = [*(dict(enumerate(operands)) | dict(zip(moving, tracked, strict=True))).values()]
        residuals = run(record, point, parameters)[1] if record.forward else ()
        assert record.jvp
        return record.jvp({i: v}, *point, *residuals, **parameters)

    if moving:
        recording = Recording(tangent, [operands[k] for k in moving])
        rate = recording.value
        found = recording.pull(trees.leaves_along(rate, dout, "dout"), releases=True)
        gradients = dict(zip(moving, found, strict=True))
    else:
        rate, gradients = tangent() if 0 in wanted else None, {}
    for k in wanted:
        if k > 0:
            yield gradients.get(k - 1)
        elif isinstance(dout, list):
            yield [None if y is None else sum_like(r, y) for r, y in zip(rate, dout, strict=True)]
        else:
            yield sum_like(rate, dout)


def _vjp(record: Record, v: Any, wanted: Sequence[int], /, *saved: Any, **parameters: Any) -> Any:
    v, saved = as_tensors((v, saved))
    i = parameters.pop("wrt", None) or 0
    parameters.pop("out", None)
    rule = _elementwise if record.is_elementwise else _by_tangent
    return trees.map_leaves(bare, [*rule(record, v, i, wanted, saved, parameters)])


def _jvp(
    record: Record, tangents: Tangents, dout: Any, /, *operands: Any, **parameters: Any
) -> Any:
    i = parameters.get("wrt") or 0
    terms = [record.kernel(tangents[0], *operands, **parameters)] if 0 in tangents else []
    for k, v in tangents.items() if not record.is_piecewise_linear else ():
        if k > 0:
            terms += _vjp(record, v, (i + 1,), dout, *operands, **parameters | {"wrt": k - 1})
    terms = [term for term in terms if term is not None]
    return functools.reduce(zt.add, terms) if terms else None


# Batching


def _batch(
    record: Record, batch: Batch, kernel: Any, dout: Any, /, *operands: Any, **options: Any
) -> Any:
    if record.batch_kernel:
        result = record.batch_kernel(batch, kernel, dout, *operands, **options)
        if result is not NotImplemented:
            return result

    # Without a rule, the kernel of a batch is the gradient of the op on that batch.
    i = options.pop("wrt", None) or 0
    pieces = [x for x in trees.leaves_of(operands[i]) if is_differentiable(x)]

    def batched_op(*tracked: Any) -> Any:
        remaining = iter(tracked)
        with Batch(batch.size) as inner:
            arguments, parameters = inner.adopt(batch, (operands, options))
            moving = trees.map_leaves(
                lambda x: inner.wrap(next(remaining)) if is_differentiable(x) else x, arguments[i]
            )
            return inner.data(record.op(*arguments[:i], moving, *arguments[i + 1 :], **parameters))

    recording = Recording(batched_op, batch.data(pieces))
    douts = zip(trees.leaves_along(recording.value, dout, "dout"), recording.outputs, strict=True)
    found = recording.pull([batch.aligned(part, y.ndim - 1) for part, y in douts], releases=True)
    gradients = (
        zt.zeros_like(x) if gradient is None else batch.wrap(gradient)
        for x, gradient in zip(pieces, found, strict=True)
    )
    return trees.map_leaves(
        lambda x: next(gradients) if is_differentiable(x) else None, operands[i]
    )


def _define_kernel(record: Record) -> None:
    is_linear = record.ignores is ignores_all and record.is_piecewise_linear
    listed = record.sequence_operand
    define(
        record.kernel,
        name=record.name,
        primal=record,
        vjp=functools.partial(_vjp, record),
        jvp=functools.partial(_jvp, record),
        ignores=ignores_all if is_linear and not record.is_elementwise else None,
        batch=functools.partial(_batch, record),
        selects=True,
        is_elementwise=record.is_elementwise,
        sequence_operand=0 if record.gives_sequence else None if listed is None else listed + 1,
        gives_sequence=listed is not None,
        prepare=record.prepare,
        **record.kernel_fields or {},
    )


def define_kernels() -> None:
    """Gives a record to each kernel that has none yet. Ops that load later call this again."""
    defined = {record.primal for record in RECORDS}
    for record in [*RECORDS]:
        if isinstance(record.kernel, Op | Primitive) and record not in defined:
            _define_kernel(record)


define_kernels()

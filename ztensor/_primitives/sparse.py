"""`matmul` with a constant sparse matrix of SciPy's, which computes the product.

The matrix is handed on as the three arrays of its compressed form, so that a tape or a Program
keeps it as it keeps any constant. The same three arrays, read by columns, are the transpose.
"""

import importlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import backward
from .._core.abstract import Variable
from .._core.devices import device_of, move
from .._core.dispatch import as_one_array
from .._core.levels import as_tensor, bare, is_floating, is_inexact, known_shape, rank_of, shape_of
from .._core.reading import as_ndarray, is_sparse
from .._core.record import Rule, define
from .._core.spec import Spec, describe
from .._core.tracking import untracked
from .._ztensor import DeviceArray, Tracer, tracers_in
from . import masks
from .checks import require_shape
from .derivatives import conjugated, rounded
from .masks import Call, Mask
from .matrix_parts import real_part
from .routines import Routine

Shape = tuple[int, int]

# The product of a compressed matrix and the first axis of x, which has the dtype of `values`.


def _by_scipy(x: Any, values: Any, /, *places: Any, shape: Shape, by_columns: bool) -> Any:
    sparse = importlib.import_module("scipy.sparse")  # which ztensor does not require
    matrix = (sparse.csc_array if by_columns else sparse.csr_array)((values, *places), shape=shape)
    columns = x.reshape(len(x), math.prod(x.shape[1:]))
    return (matrix @ columns).reshape(shape[0], *x.shape[1:])


def _by_entries(
    x: Any, values: Any, indices: Any, starts: Any, /, *, shape: Shape, by_columns: bool
) -> Any:
    """In ops, with a term for each entry and each column of x."""
    count = values.shape[0]
    begun = zt.cumulative_sum(zt.segment_sum(zt.ones_like(starts), starts, count + 1))
    lines = bare(as_tensor(begun)[:count] - 1)  # each entry's row, or by columns its column
    rows, columns = (indices, lines) if by_columns else (lines, indices)
    weights = zt.reshape(values, (count, *[1] * (rank_of(x) - 1)))
    terms = zt.multiply(zt.take(x, columns, axis=0), weights)
    return zt.astype(zt.segment_sum(terms, rows, shape[0]), values.dtype, copy=False)


_product = Routine(
    _by_scipy, "matmul", lambda x, *_, shape, **__: Variable((shape[0], *x.shape[1:]), x.dtype)
)
_product.on_cuda(_by_entries)


def _transposed(shape: Shape, by_columns: bool) -> dict[str, Any]:
    return {"shape": shape[::-1], "by_columns": not by_columns}


def _vjp(
    dout: Any, wanted: Sequence[int], x: Any, values: Any, /, *places: Any, **form: Any
) -> list[Any]:
    return [_product(dout, conjugated(values), *places, **_transposed(**form))]


def _mask(live: Mask, i: int, call: Call) -> Mask:
    x, values, *places = call.operands
    shape = call.parameters["shape"][0], *shape_of(x)[1:]
    dout = zt.multiply(zt.ones_like(x, shape=shape, dtype="float32"), masks.as_dout(live))
    pattern = zt.astype(zt.not_equal(values, 0), "float32")
    return masks.nonzero(_product(bare(dout), pattern, *places, **_transposed(**call.parameters)))


def _batch(batch: Any, op: Any, x: Any, /, *matrix: Any, **form: Any) -> Any:
    """The examples are further columns."""
    y = op(zt.moveaxis(batch.data(x), 0, -1), *map(batch.below, matrix), **form)
    return batch.wrap(zt.moveaxis(y, -1, 0))


define(
    _product,
    **_product.fields,
    key="matmul.sparse",
    vjp=_vjp,
    jvp=lambda tangents, x, *matrix, **form: _product(tangents[0], *matrix, **form),
    is_piecewise_linear=True,
    ignores=lambda i, wanted: i == 0,
    mask=_mask,
    batch=_batch,
)

# The calls


def _moved(x: Any, source: int, destination: int) -> Any:
    return zt.moveaxis(x, source, destination) if (source - destination) % rank_of(x) else x


class _Factors:
    """The checked operands, as a matrix on the left of one axis of a dense array."""

    def __init__(self, label: str, a: Any, b: Any) -> None:
        self.position = int(is_sparse(a))  # of the dense operand
        matrix, dense = (a, as_one_array(b)) if self.position else (b, as_one_array(a))
        if is_sparse(dense):
            raise TypeError(f"{label}: a and b are both sparse; multiply them with SciPy's `@`")
        if not isinstance(dense, Tracer | DeviceArray):
            dense = as_ndarray(dense, label, "ab"[self.position])
        self.dense, self.is_vector = dense, len(matrix.shape) == 1
        self.axis = -2 if self.position and rank_of(dense) > 1 else -1
        self._check_shapes(label, matrix.shape)
        samples = self._in_order(np.empty(0, matrix.dtype), np.empty(0, dense.dtype))
        self.dtype = zt.matmul(*samples).dtype
        is_narrow = is_floating(self.dtype) and self.dtype.itemsize < 4
        self.working = np.dtype("float32") if is_narrow else self.dtype

        matrix = matrix.reshape(1, matrix.shape[0]) if self.is_vector else matrix
        matrix = matrix if matrix.format in ("csr", "csc") else matrix.tocsr()
        self.form = {"shape": matrix.shape, "by_columns": matrix.format == "csc"}
        if not (self.position or self.is_vector):
            self.form = _transposed(**self.form)
        count = matrix.indptr[-1]
        values = matrix.data[:count].astype(self.working, copy=False)
        arrays = values, matrix.indices[:count], matrix.indptr
        self.arrays = [move(x, to=device_of(dense)) for x in arrays]
        # multiply's gradient is 0 where dout is, so an unseen row's NaN does no harm there.
        self.multiply: Rule = _product if zt.isfinite(zt.sum(values)) else _by_entries

    def _in_order(self, of_matrix: Any, of_dense: Any) -> tuple[Any, Any]:
        return (of_matrix, of_dense) if self.position else (of_dense, of_matrix)

    def _check_shapes(self, label: str, shape: tuple[int, ...]) -> None:
        shapes = self._in_order(shape, known_shape(self.dense))
        start = "{}: a has shape {} and b has shape {}".format(label, *shapes)
        if len(shape) > 2:
            raise ValueError(f"{start}: a sparse operand has one axis or two")
        if not rank_of(self.dense):
            raise ValueError(f"{start}: each needs an axis; use multiply for a scalar")
        lengths = [self.dense.shape[self.axis]], [shape[-self.position]]
        require_shape(*lengths, ValueError, f"{start}: a's columns are not as many as b's rows")

    def result(self) -> Any:
        x = _moved(rounded(self.dense, self.working), self.axis, 0)
        y = self.multiply(x, *self.arrays, **self.form)
        return rounded(zt.sum(y, 0) if self.is_vector else _moved(y, 0, self.axis), self.dtype)

    def gradient(self, dout: Any) -> Any:
        if not is_inexact(self.dense.dtype):
            return None
        shape = [*self.dense.shape]
        if self.is_vector:
            del shape[self.axis]
        else:
            shape[self.axis] = self.form["shape"][0]
        frame = zt.zeros_like(untracked(self.dense), shape=shape, dtype=self.working)
        try:
            dout = backward.astype(dout, frame, self.working)
        except (TypeError, ValueError) as error:
            raise type(error)(str(error).replace("astype", "matmul", 1)) from None
        dout = zt.expand_dims(dout, 0) if self.is_vector else _moved(dout, self.axis, 0)
        values, *places = self.arrays
        total = self.multiply(dout, conjugated(values), *places, **_transposed(**self.form))
        total = total if self.dense.dtype.kind == "c" else real_part(total)
        return rounded(_moved(total, 0, self.axis), self.dense.dtype.newbyteorder("="))


def sparse_product(op: Any, /, *operands: Any, wrt: Any = None) -> Any:
    """Answers a call of `matmul`, or of its kernel, in which an operand is sparse."""
    if any(isinstance(x, Spec) for x in tracers_in(operands)):
        return describe(sparse_product, op, *operands, wrt=wrt)
    if op is zt.matmul:
        return _Factors("matmul", *operands).result()
    dout, a, b = operands
    if is_sparse(dout):
        raise TypeError("backward.matmul: dout must be dense")
    if wrt not in (None, 0, 1):
        raise ValueError(f"backward.matmul: wrt is {wrt}, but the operands are numbered 0 to 1")
    factors = _Factors("backward.matmul", a, b)
    found = tuple(
        factors.gradient(dout) if i == factors.position and wrt in (None, i) else None
        for i in range(2)
    )
    return found if wrt is None else found[wrt]

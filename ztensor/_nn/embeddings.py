"""From integer labels to vectors: `embedding` and `one_hot`."""

from typing import Any, SupportsIndex

from .. import _ops as zt
from .. import linalg
from .._composites.composite import composite
from .._composites.lengths import as_length, emptied, is_empty, positions, require
from .._composites.operands import array_of, as_integers
from .._composites.precision import require_real
from .._core.abstract import as_integer, is_abstract
from .._core.devices import device_among
from .._core.levels import as_tensor, bare, is_floating, known_shape
from .._core.tracking import stop_gradient
from .._primitives.checks import require_all
from .._primitives.derivatives import rounded
from .arguments import as_int, as_real, in_working_precision


def _require_below(labels: Any, count: Any, message: str) -> None:
    """A negative label does not count from the end, since -1 often stands for padding."""
    if is_empty(labels.shape):
        return
    is_valid = zt.logical_and(labels >= 0, labels < count)
    require_all(is_valid, message=message, error="IndexError")


def _within_norm(rows: Any, max_norm: float, order: Any) -> Any:
    dtype, (rows,) = in_working_precision({"weight": rows})
    norms = linalg.vector_norm(rows, axis=-1, keepdims=True, ord=order)
    is_long = zt.greater(norms, max_norm)
    factors = zt.where(is_long, max_norm / zt.where(is_long, norms, 1), 1)
    return rounded(rows * factors, dtype)


def _with_gradient_shared(rows: Any, labels: Any, count: Any) -> Any:
    """The same rows, with each one's gradient divided by the times that its label occurs."""
    flat = zt.reshape(labels, (labels.size,))
    times = zt.take(zt.segment_sum(zt.ones_like(flat), flat, count), labels)
    fixed = stop_gradient(rows)
    moving = zt.subtract(fixed, zt.divide(fixed - rows, zt.expand_dims(times, -1)))
    return zt.where(zt.isfinite(fixed), rounded(moving, rows.dtype), rows)


@composite(
    "ztensor.nn",
    operands=("input", "weight"),
    note="Each row of the weight's gradient is the sum of dout over the places of its index.",
)
def embedding(
    input: Any,
    weight: Any,
    padding_idx: SupportsIndex | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Any:
    """The rows of the matrix `weight` that the integers in `input` name, along a new last axis.

    Row `padding_idx` gets no gradient, and `scale_grad_by_freq` divides each row's by the number
    of its uses. Rows whose norm of order `norm_type` exceeds `max_norm` are scaled down to it in
    the result, and not in `weight`. The gradient is dense whatever `sparse` is. An empty input
    gives an empty result, and a negative index is an IndexError.

    >>> zt.nn.embedding([2, 0], [[1, 2], [3, 4], [5, 6]]).tolist()
    [[5, 6], [1, 2]]
    """
    weight = array_of(weight)
    require_real(input=input, weight=weight)
    labels = as_integers(array_of(input, device_among(weight)), "embedding", "input")
    if weight.ndim != 2:
        raise ValueError(f"weight must be a matrix, but its shape is {known_shape(weight)}")
    count, table = weight.shape[0], f"a weight of shape {known_shape(weight)}"
    _require_below(labels, count, f"embedding: an index in input is out of range for {table}")
    rows = as_tensor(zt.take(weight, labels, 0))
    if scale_grad_by_freq and is_floating(rows.dtype):
        rows = _with_gradient_shared(rows, labels, count)
    if padding_idx is not None:
        row = as_int(padding_idx, "padding_idx")
        require(count > max(row, -row - 1), f"padding_idx {row} is no row of {table}")
        is_padding = zt.expand_dims(zt.equal(labels, row + count if row < 0 else row), -1)
        rows = zt.where(is_padding, stop_gradient(rows), rows)
    if max_norm is None:
        return rows
    if as_real(max_norm, "max_norm") < 0:
        raise ValueError(f"max_norm must not be negative, but is {max_norm}")
    return _within_norm(rows, float(max_norm), norm_type)


@composite("ztensor.nn", operands=("tensor",), has_gradient=False)
def one_hot(tensor: Any, num_classes: SupportsIndex = -1) -> Any:
    """For each integer label, `num_classes` int64 zeros with a 1 at the label, on a new last axis.

    By default there is one class more than the greatest label, so that the shape depends on the
    values, as `nonzero`'s does. Empty labels have no greatest, and need `num_classes`. A label
    that is no class is an IndexError.

    >>> zt.nn.one_hot([2, 0], 3).tolist()
    [[0, 0, 1], [1, 0, 0]]
    """
    require_real(tensor=tensor)
    labels = as_integers(array_of(tensor), "one_hot", "tensor")
    if not is_abstract(num_classes) and as_int(num_classes, "num_classes") == -1:
        require(labels.size > 0, "empty labels have no greatest, so num_classes must be given")
        count = as_integer(bare(zt.maximum(zt.max(labels, empty=0), 0))) + 1
    else:
        count = as_length(num_classes, "num_classes")
    _require_below(labels, count, "one_hot: a label is out of range, 0 to num_classes - 1")
    if is_empty(shape := (*labels.shape, count)):
        return emptied(labels, shape)
    return zt.astype(zt.equal(labels[..., None], positions(0, count, labels)), "int64")

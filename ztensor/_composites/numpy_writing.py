"""NumPy's functions that write into their first argument. Each is an assignment into a Tensor."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import _ops as zt
from .._core.levels import known_shape
from .._primitives.checks import require_all, require_shape
from .._primitives.derivatives import rounded
from .lengths import along, positions
from .numpy_arguments import cast, on_host, operand, placed, sample_like, weak
from .numpy_selection import within
from .numpy_shapes import cycled
from .numpy_ufunc_methods import SEGMENT_OPS
from .operands import as_integers
from .precision import Function


def write_result(
    label: str, out: Any, result: Any, where: Any = True, casting: Any = "same_kind"
) -> Any:
    """What `out=` does."""
    result = cast(operand(result), out.dtype, casting, f"{label} with out=")
    out[...] = result if where is True else zt.where(where, result, out)
    return out


def write_whole(label: str, out: Any, result: Any) -> Any:
    """The same for a function that does not broadcast its result to `out`."""
    message = f"{label}: out has the shape {{}}, and the result {{}}"
    require_shape(out.shape, result.shape, ValueError, message)
    return write_result(label, out, result)


def _copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    np.copyto(np.empty(0, dst.dtype), sample_like(weak(src)), casting)  # which checks the cast
    write_result("copyto", dst, operand(src, dst.dtype), where)


def _put(x: Any, indices: Any, values: Any, mode: Any = "raise") -> None:
    """Writes at places in x's C order. The values start again if they run out."""
    places, values = within("put", indices, x.size, mode).ravel(), operand(values, x.dtype)
    if 0 in known_shape(values):
        return
    target, key = x if x.ndim else x.flatten(), [places]
    for length in target.shape[:0:-1]:
        key[:1] = divmod(key[0], length)
    target[*key] = cycled(values, places.size) if values.ndim else values
    if not x.ndim:
        x[...] = target[0]


def _fill_diagonal(x: Any, values: Any, wrap: bool = False) -> None:
    if x.ndim < 2:
        raise ValueError(f"fill_diagonal: the array must have at least 2 axes, and has {x.ndim}")
    count = x.shape[0]
    if x.ndim > 2:
        message = "fill_diagonal: the shape is {}, and above rank 2 it must be like {}"
        require_shape(x.shape, [count] * x.ndim, ValueError, message)
    step = sum(math.prod(x.shape[k + 1 :]) for k in range(x.ndim))
    if wrap and x.ndim == 2:
        count = (x.size + step - 1) // step
    else:
        count -= (count > x.shape[1]) * (count - x.shape[1])
    _put(x, positions(0, count, x) * step, values)


def _put_along_axis(x: Any, indices: Any, values: Any, axis: int | None) -> None:
    indices = placed(as_integers(indices, "put_along_axis", "indices"))
    if indices.ndim != (1 if axis is None else x.ndim):
        raise ValueError(f"put_along_axis: indices has rank {indices.ndim}, which does not fit")
    if axis is None:
        return _put(x, indices, zt.broadcast_to(operand(values), indices.shape))
    key = [along(positions(0, length, x), k, x.ndim) for k, length in enumerate(x.shape)]
    key[normalize_axis_index(axis, x.ndim, "put_along_axis")] = indices
    x[*key] = values
    return None


def _mask_and_values(label: str, x: Any, mask: Any, values: Any) -> tuple[Any, Any]:
    mask, message = operand(mask, bool), f"{label}: the mask has {{}} elements, and the array {{}}"
    require_shape([mask.size], [x.size], ValueError, message)
    if np.ndim(values := values if hasattr(values, "dtype") else operand(values, x.dtype)):
        values = cast(operand(values), x.dtype, "safe", label)
    return zt.reshape(mask, x.shape), operand(values, x.dtype)


def _putmask(a: Any, mask: Any, values: Any) -> None:
    mask, values = _mask_and_values("putmask", a, mask, values)
    if 0 not in known_shape(values):
        a[...] = zt.where(mask, zt.reshape(cycled(values, a.size), a.shape), a)


def _place(x: Any, mask: Any, values: Any) -> None:
    mask, values = _mask_and_values("place", x, mask, values)
    if 0 in known_shape(values):
        require_all(~mask, message="place: there are no values to place")
        return
    turns = (zt.cumulative_sum(mask.ravel()) - 1) % values.size
    x[...] = zt.where(mask, zt.reshape(zt.take(values, turns), x.shape), x)


def _in_rounds(op: Function, flat: Any, places: Any, values: list[Any]) -> Any:
    """Round k has the k-th repeat of each place, so that no round has a place twice."""
    places = on_host(places)
    order = np.argsort(places, kind="stable")
    repeats = np.arange(len(order)) - np.searchsorted(places[order], places[order])
    for k in range(repeats.max(initial=-1) + 1):
        chosen = order[repeats == k]
        targets, chosen = placed(places[chosen]), placed(chosen)
        flat[targets] = op(flat[targets], *(x[chosen] for x in values))
    return flat


def apply_at(ufunc: np.ufunc, op: Function, x: Any, key: Any, *others: Any) -> None:
    """Unlike `x[key] += values`, it applies the op again where an index repeats."""
    every, flat = positions(0, x.size, x), operand(x).ravel()
    places = zt.reshape(every, x.shape)[key]
    values = [zt.broadcast_to(operand(y), places.shape).ravel() for y in others]
    if ufunc is np.subtract and np.can_cast(values[0].dtype, x.dtype):
        ufunc, values = np.add, [-rounded(values[0], x.dtype)]
    if (
        ufunc in SEGMENT_OPS
        and x.dtype != bool
        and np.can_cast(values[0].dtype, x.dtype, "same_kind")
    ):
        ids = zt.concat([every, places.ravel()])
        flat = SEGMENT_OPS[ufunc](zt.concat([flat, values[0]]), ids, x.size)
    else:
        flat = _in_rounds(op, operand(flat), places.ravel(), values)
    x[...] = zt.reshape(flat, x.shape)


FUNCTIONS: dict[Any, Function] = {
    np.copyto: _copyto,
    np.put: _put,
    np.fill_diagonal: _fill_diagonal,
    np.put_along_axis: _put_along_axis,
    np.putmask: _putmask,
    np.place: _place,
}

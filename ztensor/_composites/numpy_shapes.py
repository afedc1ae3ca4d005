"""NumPy's functions that reshape, join and split. They give views where NumPy does."""

import functools
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .. import _ops as zt
from .._core.dispatch import as_one_array
from .._core.levels import as_tensor, rank_of
from .._primitives import batching
from .._primitives.derivatives import broadcast_with, rounded
from .._primitives.indexing import rows
from .lengths import along, positions, with_length
from .numpy_arguments import (
    cast,
    on_host,
    operand,
    order_letter,
    part,
    placed,
    require_one_example,
    strong,
    viewable,
)
from .precision import Function, result_dtype

# Axes


def _is_in_fortran_order(x: Any, order: Any) -> bool | None:
    """None if that depends on the layout in memory, which a transform does not keep."""
    order = order_letter(order, "C")
    return None if order in "AK" and x.ndim > 1 else order == "F"


def _reshape(
    x: Any, shape: Any = None, order: Any = "C", copy: Any = None, newshape: Any = None
) -> Any:
    shape = newshape if shape is None else shape
    if (is_reversed := _is_in_fortran_order(x, order)) is None:
        return NotImplemented
    if is_reversed:
        return zt.reshape(x.T, batching.lengths(shape)[::-1], copy=copy).T
    return zt.reshape(x, shape) if copy is None else zt.reshape(x, shape, copy=copy)


def _ravel(x: Any, order: Any = "C") -> Any:
    is_reversed = _is_in_fortran_order(x, order)
    return NotImplemented if is_reversed is None else (x.T if is_reversed else x).ravel()


def at_least(rank: int, x: Any) -> Any:
    x = as_one_array(x)
    return zt.expand_dims(x, range(rank - rank_of(x))) if rank_of(x) < rank else x


def _at_least_3d(x: Any) -> Any:
    x = at_least(2, x)
    return zt.expand_dims(x, 2) if x.ndim == 2 else x


def _each(function: Function) -> Function:
    return lambda *xs: function(*xs) if len(xs) == 1 else tuple(map(function, xs))


def _swapaxes(x: Any, axis1: int, axis2: int) -> Any:
    order = list(range(x.ndim))
    i, j = (normalize_axis_index(axis, x.ndim, "swapaxes") for axis in (axis1, axis2))
    order[i], order[j] = j, i
    return zt.permute_dims(x, order)


def _rollaxis(x: Any, axis: int, start: int = 0) -> Any:
    axis = normalize_axis_index(axis, x.ndim, "rollaxis")
    start = start if start == x.ndim else normalize_axis_index(start, x.ndim, "rollaxis")
    return zt.moveaxis(x, axis, start - (axis < start))


def _rot90(x: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    if len(axes := normalize_axis_tuple(axes, x.ndim, "rot90")) != 2:
        raise ValueError(f"rot90: axes must be a pair, not {axes}")
    turned = zt.flip(x, [(), axes[1], axes, axes[0]][k % 4])
    return _swapaxes(turned, *axes) if k % 2 else turned


# Broadcasting


def broadcast_arrays(*arrays: Any) -> tuple[Any, ...]:
    xs = [*map(viewable, arrays)]
    return tuple(broadcast_with(x, xs) for x in xs)


def _meshgrid(*vectors: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: indexing must be 'xy' or 'ij', not {indexing!r}")
    rank = len(vectors)
    axes = [1, 0, *range(2, rank)] if indexing == "xy" and rank > 1 else range(rank)
    grids = tuple(
        at_least(rank, along(zt.reshape(viewable(x), -1), axis, rank))
        for x, axis in zip(vectors, axes, strict=True)
    )
    grids = grids if sparse else broadcast_arrays(*grids)
    return tuple(operand(x).copy() for x in grids) if copy else grids


# Joining


def _converted(label: str, arrays: Any, dtype: Any, casting: Any) -> Any:
    if dtype is None and casting == "same_kind":
        return arrays
    xs = [*map(operand, arrays)]
    dtype = result_dtype(zt.add, *xs) if dtype is None else dtype
    return [cast(x, dtype, casting, label) for x in xs]


def _joining(op: Function, label: str) -> Function:
    def answer(
        arrays: Any, axis: Any = 0, out: None = None, dtype: Any = None, casting: Any = "same_kind"
    ) -> Any:
        return (
            op(_converted(label, arrays, dtype, casting), axis) if out is None else NotImplemented
        )

    return answer


def _hstack(arrays: Any, dtype: Any = None, casting: Any = "same_kind") -> Any:
    xs = [at_least(1, x) for x in _converted("hstack", arrays, dtype, casting)]
    return zt.concat(xs, axis=int(xs[0].ndim > 1))


def _vstack(arrays: Any, dtype: Any = None, casting: Any = "same_kind") -> Any:
    return zt.concat([at_least(2, x) for x in _converted("vstack", arrays, dtype, casting)])


def _column_stack(arrays: Any) -> Any:
    xs = map(as_one_array, arrays)
    return zt.concat([zt.reshape(x, (-1, 1)) if np.ndim(x) < 2 else x for x in xs], axis=1)


def _nesting(blocks: Any) -> tuple[int, int]:
    """The depth of the lists, and the highest rank in them."""
    if isinstance(blocks, tuple):
        raise TypeError("block: the blocks must be arranged in lists, not in tuples")
    if not isinstance(blocks, list):
        return 0, np.ndim(blocks)
    found = [*map(_nesting, blocks)]
    if len({depth for depth, _ in found}) != 1:
        raise ValueError("block: no list may be empty, and all blocks must be nested equally deep")
    return found[0][0] + 1, max(rank for _, rank in found)


def _block(blocks: Any) -> Any:
    depth, rank = _nesting(blocks)

    def assembled(x: Any, axis: int) -> Any:
        if axis == 0:
            return at_least(max(depth, rank), operand(x))
        return zt.concat([assembled(inner, axis + 1) for inner in x], axis=axis)

    return assembled(blocks, -depth)


# Splitting


def _split(numpys: Function, x: Any, sections: Any, axis: int = 0) -> Any:
    axis = normalize_axis_index(axis, x.ndim, numpys.__name__)
    if np.ndim(sections) == 0:
        pieces = numpys(np.empty((x.shape[axis], 0)), int(sections))
        sections = np.cumsum([*map(len, pieces[:-1])], dtype=int).tolist()
    spans = zip([0, *sections], [*sections, None], strict=True)
    return [part(x, axis, start, stop) for start, stop in spans]


def _vsplit(x: Any, sections: Any) -> Any:
    if x.ndim < 2:
        raise ValueError(f"vsplit: the array must have at least 2 axes, and has {x.ndim}")
    return _split(np.split, x, sections)


# Adding and removing elements


def _along_or_flat(label: str, x: Any, axis: int | None) -> tuple[Any, int]:
    x = operand(x)
    return (x.ravel(), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim, label))


def _places(places: Any) -> Any:
    require_one_example(places)
    return places if isinstance(places, slice) else on_host(places)


def _delete(x: Any, places: Any, axis: int | None = None) -> Any:
    x, axis = _along_or_flat("delete", x, axis)
    places = _places(places) if np.size(places) else []
    return zt.take(x, placed(np.delete(np.arange(int(x.shape[axis])), places)), axis)


def _insert(x: Any, places: Any, values: Any, axis: int | None = None) -> Any:
    x, axis = _along_or_flat("insert", x, axis)
    places = _places(places) if np.size(places) else []
    values, old = at_least(x.ndim, operand(values, x.dtype)), np.arange(int(x.shape[axis]))
    count = len(np.insert(old, places, 0)) - len(old)
    if count == 1:  # one place takes all of the values
        is_scalar = not isinstance(places, slice) and np.ndim(places) == 0
        values = zt.moveaxis(values, 0, axis) if is_scalar else values
        count = int(values.shape[axis])
    both = zt.concat([x, zt.broadcast_to(values, with_length(x.shape, axis, count))], axis=axis)
    return zt.take(both, placed(np.insert(old, places, len(old) + np.arange(count))), axis)


def cycled(x: Any, count: Any) -> Any:
    """So many of x's elements in C order, which start again at its end."""
    return zt.take(x, positions(0, count, x) % x.size)


def _resize(x: Any, shape: Any) -> Any:
    zeros = as_tensor(zt.zeros_like(x, shape=shape))
    return zeros if x.size == 0 else zt.reshape(cycled(x, zeros.size), zeros.shape)


def trim_zeros(x: Any, trim: Any = "fb", axis: Any = None) -> Any:
    np.trim_zeros([], trim)  # which checks it
    require_one_example(x)
    for k in range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim, "trim_zeros"):
        is_kept = zt.any(x, [j for j in range(x.ndim) if j != k])
        has_any = bool(zt.any(is_kept))
        before, after = (
            int(zt.argmax(is_kept[::step])) if has_any and side in trim.lower() else 0
            for side, step in (("f", 1), ("b", -1))
        )
        start, stop = before, x.shape[k] - after if has_any else 0
        x = part(x, k, start, stop)
    return x


# Calling a function on parts


def _apply_along_axis(func1d: Function, axis: int, arr: Any, *args: Any, **kwargs: Any) -> Any:
    axis = normalize_axis_index(axis, arr.ndim, "apply_along_axis")
    lines = zt.moveaxis(arr, axis, -1)
    others = tuple(map(int, lines.shape[:-1]))
    if 0 in others:
        raise ValueError("apply_along_axis: another axis is empty, so the result has no shape")
    results = [operand(func1d(lines[index], *args, **kwargs)) for index in np.ndindex(others)]
    first = results[0]
    stacked = zt.stack([rounded(zt.broadcast_to(y, first.shape), first.dtype) for y in results])
    stacked = zt.reshape(stacked, (*others, *first.shape))
    return zt.moveaxis(stacked, range(-first.ndim, 0), range(axis, axis + first.ndim))


def _apply_over_axes(function: Function, x: Any, axes: Any) -> Any:
    rank = x.ndim
    for axis in normalize_axis_tuple(axes, rank, "apply_over_axes", allow_duplicate=True):
        x = function(x, axis)
        if (x := x if x.ndim == rank else zt.expand_dims(x, axis)).ndim != rank:
            raise ValueError("apply_over_axes: the function may remove only the axis that it gets")
    return x


FUNCTIONS: dict[Any, Function] = {
    np.reshape: _reshape,
    np.ravel: _ravel,
    np.transpose: lambda x, axes=None: x.transpose(axes),
    np.swapaxes: _swapaxes,
    np.rollaxis: _rollaxis,
    np.flipud: lambda x: zt.flip(x, 0),
    np.fliplr: lambda x: zt.flip(x, 1),
    np.rot90: _rot90,
    np.atleast_1d: _each(functools.partial(at_least, 1)),
    np.atleast_2d: _each(functools.partial(at_least, 2)),
    np.atleast_3d: _each(_at_least_3d),
    np.broadcast_arrays: broadcast_arrays,
    np.meshgrid: _meshgrid,
    np.concatenate: _joining(zt.concat, "concatenate"),
    np.stack: _joining(zt.stack, "stack"),
    np.hstack: _hstack,
    np.vstack: _vstack,
    np.dstack: lambda arrays: zt.concat([*map(_at_least_3d, arrays)], axis=2),
    np.column_stack: _column_stack,
    np.block: _block,
    np.append: lambda x, values, axis=None: zt.concat([strong(x), strong(values)], axis=axis),
    np.unstack: rows,
    np.split: lambda x, sections, axis=0: _split(np.split, viewable(x), sections, axis),
    np.array_split: lambda x, sections, axis=0: _split(np.array_split, viewable(x), sections, axis),
    np.hsplit: lambda x, sections: _split(np.split, viewable(x), sections, int(np.ndim(x) > 1)),
    np.vsplit: lambda x, sections: _vsplit(viewable(x), sections),
    np.dsplit: lambda x, sections: _split(np.split, viewable(x), sections, 2),
    np.delete: _delete,
    np.insert: _insert,
    np.resize: _resize,
    np.trim_zeros: trim_zeros,
    np.apply_along_axis: _apply_along_axis,
    np.apply_over_axes: _apply_over_axes,
}

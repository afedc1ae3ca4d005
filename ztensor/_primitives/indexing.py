"""NumPy's indexing. A basic key gives a view, and arrays in a key go to `take`."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core import trees
from .._core.abstract import Variable, infer
from .._core.devices import copy_of, device_of, move
from .._core.levels import bare, known_shape, rank_of, shape_of
from .._core.record import attach, define, ignores_all, primitive
from .._core.tape import is_leaf
from .._core.views import is_written, link
from .._ztensor import DeviceArray, TensorBase, dispatch, tracers_in, wrap
from . import masks
from .checks import require_shape
from .derivatives import Tangents
from .keys import Key, axes_used, is_basic, is_mask, is_whole, joined, normalized
from .markers import like_operand
from .masks import Call, Mask

# Basic indexing


@primitive(key="key")
def view(x: Any, /, *, key: Key, copy: bool = False) -> Any:
    """x[key], for a basic key."""
    part = x[key]
    if copy and isinstance(part, np.ndarray | DeviceArray):
        return part.copy("K") if isinstance(part, np.ndarray) else copy_of(part)
    return part


def writable_part(x: Any, key: Key) -> Any:
    """With an Ellipsis, one element is a view too."""
    return x[key if any(item is ... for item in key) else (*key, ...)]


@primitive(key="key")
def embed(dout: Any, x: Any, /, *, key: Key, copy: bool = False, wrt: int = 0) -> Any:
    """The gradient of `view`: zeros like x, with dout at the key."""
    gradient = zt.zeros_like(x)
    zt.add(move(dout, to=device_of(gradient)), False, out=writable_part(gradient, key))
    return gradient


@primitive(key="key")
def add_at(x: Any, addend: Any, /, *, key: Key, in_place: bool = False) -> Any:
    """x, with the addend added to x[key]. It has that part's shape and x's dtype."""
    total = x if in_place else zt.full_like(x, x)
    part = writable_part(total, key)
    zt.add(part, addend, out=part)
    return total


def _sliced(length: int | None, part: slice) -> int | None:
    known = trees.replaced(Variable, lambda _: None, part).indices(
        length or 0
    )  # refuses a step of 0
    return len(range(*known)) if length == 0 or not (length is None or tracers_in(part)) else None


def _infer_view(x: Variable, key: Key, copy: bool = False) -> tuple[Variable, None]:
    # NumPy refuses too many indices, and a second Ellipsis.
    empty = np.empty((0,) * len(x.shape), bool)  # without a dtype, NumPy 2.4 leaks a reference
    empty[tuple(k if k is None or k is ... else slice(None) for k in key)]
    spare = len(x.shape) - sum(item is not None and item is not ... for item in key)
    shape: list[int | None] = []
    axis = 0
    for item in key:
        if item is None:
            shape.append(1)
        elif item is ...:
            shape += x.shape[axis : axis + spare]
        elif isinstance(item, slice):
            shape.append(_sliced(x.shape[axis], item))
        elif (length := x.shape[axis]) is not None and not -length <= item < length:
            raise IndexError(f"index {item} is out of bounds for axis {axis} with size {length}")
        axis += 0 if item is None else spare if item is ... else 1
    return infer(zt.zeros_like, Variable((*shape, *x.shape[axis:]), x.dtype))[0], None


def _is_a_view(x: Any, key: Key, copy: bool = False) -> bool:
    """An integer for each axis gives a scalar. A copy counts as a view if x was assigned into."""
    if copy and not is_written(x):
        return False
    return len(key) != rank_of(x) or not all(type(item) is int for item in key)


def _batch_view(batch: Any, op: Any, x: Any, /, key: Key, **options: Any) -> Any:
    if any(map(batch.holds, tracers_in(key))):
        return wrap(batch.loop(op, (x,), {"key": key, **options}))
    return batch.wrap(op(batch.data(x), key=(slice(None), *key), **options))


def _batch_embed(batch: Any, op: Any, dout: Any, x: Any, /, key: Key, **_: Any) -> Any:
    if any(map(batch.holds, tracers_in(key))):
        return batch.loop(op, (dout, x), {"key": key})
    rank = rank_of(x) + sum((item is None) - (type(item) is int) for item in key)
    return batch.wrap(op(batch.aligned(dout, rank), batch.data(x), key=(slice(None), *key)))


def _batch_add_at(
    batch: Any, op: Any, x: Any, addend: Any, /, key: Key, in_place: bool = False
) -> Any:
    if any(map(batch.holds, tracers_in(key))):
        return batch.loop(op, (x, addend), {"key": key})
    options = {"key": (slice(None), *key), "in_place": in_place and batch.holds(x)}
    return batch.wrap(op(batch.data(x), batch.data(addend), **options))


def _add_at_vjp(
    dout: Any, wanted: Sequence[int], /, *_: Any, key: Key, in_place: bool = False
) -> list[Any]:
    return [view(dout, key=key, copy=True) if i else dout for i in wanted]


def _add_at_jvp(
    tangents: Tangents, x: Any, addend: Any, /, key: Key, in_place: bool = False
) -> Any:
    if 1 not in tangents:
        return tangents[0]
    if 0 not in tangents:
        return embed(tangents[1], x, key=key)
    return add_at(tangents[0], tangents[1], key=key, in_place=in_place)


def spread_mask(live: Mask, x: Any) -> Any:
    return zt.logical_and(live, masks.ones(x))


def _add_at_mask(live: Mask, i: int, call: Call) -> Mask:
    if i == 0 or live is True:
        return live
    return masks.simplified(view(spread_mask(live, call.operands[0]), key=call.parameters["key"]))


def shown_key(writer: Any, x: Any, key: Key) -> str:
    def shown(item: Any) -> str:
        if not isinstance(item, slice):
            return "..." if item is ... else str(writer.text(item))
        parts = ("" if y is None else writer.text(y) for y in (item.start, item.stop, item.step))
        return "{}:{}:{}".format(*parts).removesuffix(":")

    return f"{writer.text(x)}[{', '.join(map(shown, key)) or ()}]"


define(
    view,
    key="index",
    picks=True,
    kernel=embed,
    vjp=lambda dout, wanted, x, key, copy=False: [embed(dout, x, key=key)],
    jvp=lambda tangents, x, **parameters: view(tangents[0], **parameters),
    is_piecewise_linear=True,
    ignores=ignores_all,
    accumulate=lambda total, dout, key, copy=False, **options: add_at(
        total, dout, key=key, **options
    ),
    batch=_batch_view,
    batch_kernel=_batch_embed,
    mask=masks.routed,
    aliases=_is_a_view,
    infer=_infer_view,
    show=lambda writer, x, key, **_: shown_key(writer, x, key),
    kernel_fields={
        "key": "backward.index",
        "infer": lambda dout, x, **_: like_operand(x),
        "show": lambda writer, dout, x, key, **_: (
            f"backward.index({writer.text(dout)}, {shown_key(writer, x, key)})"
        ),
    },
)
define(
    add_at,
    key="add_at",
    vjp=_add_at_vjp,
    jvp=_add_at_jvp,
    is_piecewise_linear=True,
    ignores=ignores_all,
    overwrites=True,
    batch=_batch_add_at,
    mask=_add_at_mask,
    infer=like_operand,
    show=lambda writer, x, addend, key: (
        f"add_at({shown_key(writer, x, key)}, {writer.text(addend)})"
    ),
)


def shortened(x: Any, key: Key) -> tuple[Any, Key]:
    """The same part of the array that x is a slice of, so that a loop need not go through x.

    A leaf is left out, since `w -= step` does not show in its earlier slices.
    """
    while x._link is not None and x._link[1] is view and x._link[3] and not is_leaf(x._link[0]):
        parent, _, parameters, _ = x._link
        if (direct := joined(known_shape(parent), parameters["key"], key)) is None:
            break
        x, key = parent, direct
    return x, key


def _basic(x: Any, key: Key) -> Any:
    if not is_written(x):
        return dispatch(view, (x,), {"key": key}) if isinstance(x, TensorBase) else view(x, key=key)
    # A view of the memory could be saved for a gradient, and every later assignment would then
    # have to copy all of it. So the part is copied instead.
    source, key = shortened(x, key)
    return view(source, key=key, copy=True)


def rows(x: Any, /, axis: int = 0, num: int | None = None) -> list[Any]:
    """`unstack`, whose pieces are linked to x as NumPy's views would be."""
    pieces: list[Any] = zt.unstack(x, axis, num)
    before = (slice(None),) * (axis % x.ndim)
    for i, piece in enumerate(pieces if rank_of(x) > 1 and isinstance(x, TensorBase) else ()):
        link(piece, x, view, {"key": (*before, i)})
    return pieces


# Indexing with arrays


def _positions_in_mask(mask: Any, lengths: tuple[Any, ...]) -> Any:
    # As in NumPy, a mask's axis of length 0 fits any.
    message = "a mask of shape {} cannot index axes of lengths {}"
    require_shape(shape_of(mask), lengths, IndexError, message, also=0)
    return zt.nonzero(mask if mask.ndim else zt.reshape(mask, 1))


def _broadcast_together(indices: list[Any]) -> list[Any]:
    if all(isinstance(x, np.ndarray) and x.shape == indices[0].shape for x in indices):
        return indices
    try:
        zeros = functools.reduce(zt.add, [zt.zeros_like(index, dtype=bool) for index in indices])
    except ValueError:
        if len({*map(device_of, indices)}) > 1:
            raise ValueError(
                "an index is on cpu, but another is on cuda; move one with .to()"
            ) from None
        shapes = ", ".join(str(index.shape) for index in indices)
        raise IndexError(f"index arrays of shapes {shapes} do not broadcast together") from None
    return [zt.add(index, zeros) for index in indices]


def _take_jointly(x: Any, axes: list[int], indices: list[Any]) -> Any:
    """Picks along several axes at once. The indices' common shape comes first in the result."""
    if axes[-1] >= len(axes):
        x = zt.moveaxis(x, axes, range(len(axes)))
    indices = _broadcast_together(indices)
    flat, size = None, 1
    for index, length in zip(indices[::-1], x.shape[len(axes) - 1 :: -1], strict=True):
        # Taking from 0, size, 2 size ... checks the index and resolves negative entries.
        steps = bare(zt.full_like(x, size, dtype="int64", shape=length))
        steps = zt.cumulative_sum(steps, include_initial=True)
        offsets = zt.take(view(steps, key=(slice(-1),)), index)
        flat = offsets if flat is None else zt.add(flat, offsets)
        size *= length
    if isinstance(flat, np.ndarray):
        flat.flags.writeable = False  # so that it is saved without a copy
    return zt.take(zt.reshape(x, (size, *x.shape[len(axes) :])), flat, axis=0)


def row_at(x: Any, /, *, key: Key, copy: bool = False) -> Any:
    """x[key], where a traced or batched scalar stands for an integer. In NumPy that is a view."""
    return _by_arrays(x, key)


attach(
    row_at,
    picks=True,
    aliases=lambda x, key: (
        len(key) != rank_of(x)
        or any(item is None or item is ... or isinstance(item, slice) for item in key)
    ),
)


def is_scalar_key(key: Key) -> bool:
    return all(is_basic(item) or not (rank_of(item) or is_mask(item)) for item in key)


def index(x: Any, key: Any) -> Any:
    if type(key) is int:
        return _basic(x, (key,))
    items = normalized(key, x)
    if all(map(is_basic, items)):
        return _basic(x, items)
    part = _by_arrays(x, items)
    if is_scalar_key(items) and isinstance(x, TensorBase):
        part = wrap(part)
        link(part, x, row_at, {"key": trees.replaced(TensorBase, bare, items)})
    return part


def _by_arrays(x: Any, items: Key) -> Any:
    spare = x.ndim - sum(map(axes_used, items))
    if spare < 0:
        raise IndexError(f"too many indices for rank {x.ndim}")
    # The basic items are applied first. `axis` counts the axes of that view, `source` those of x.
    basic: list[Any] = []
    axes: list[int] = []
    indices: list[Any] = []
    places = []
    axis = source = 0
    for place, item in enumerate(items):
        used = spare if item is ... else axes_used(item)
        if item is None or item is ... or isinstance(item, slice):
            basic.append(item)
            axis += used if item is ... else 1
        elif isinstance(item, int):
            basic.append(item)
            places.append(place)
        else:
            found = (
                _positions_in_mask(item, x.shape[source : source + used])
                if is_mask(item)
                else [item]
            )
            basic += [slice(None)] * used if used else [None]
            axes += range(axis, axis + len(found))
            indices += found
            places.append(place)
            axis += len(found)
        source += used
    if not all(map(is_whole, basic)):
        x = _basic(x, tuple(basic))

    # The picked axes stand where the indices stood if those were adjacent, and first if not.
    first = axes[0] if places[-1] - places[0] == len(places) - 1 else 0
    if len(axes) == 1:
        picked, start = zt.take(x, indices[0], axis=axes[0]), axes[0]
    else:
        picked, start = _take_jointly(x, axes, indices), 0
    if start == first:
        return picked
    count = picked.ndim - x.ndim + len(axes)
    return zt.moveaxis(picked, range(start, start + count), range(first, first + count))

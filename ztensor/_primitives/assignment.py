"""`t[key] = value`.

The op `assign` gives a new array, so gradients and traces see no mutation. `assign_into` then puts
that into the root of t's group (see `_core/views.py`). The op overwrites the old array if nothing
else can see it, which makes a loop of writes linear.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import backward
from .._core import trees
from .._core.abstract import SHAPES, Variable, variable_like
from .._core.devices import copy_of, device_of, move
from .._core.diagnostics import warn
from .._core.dispatch import as_one_array
from .._core.levels import bare, innermost, is_tracked, known_shape, layers_of, rank_of, shape_of
from .._core.number import Number
from .._core.reading import as_ndarray
from .._core.record import define, ignores_all, primitive
from .._core.tape import GLOBAL_TAPE, is_leaf
from .._core.tracking import constant, tracking
from .._core.updates import check_read, settle_update
from .._core.views import Link, check_layout, is_written, layout_of, path_to
from .._ztensor import DeviceArray, TensorBase, Tracer, is_tracking, tracers_in, wrap
from . import masks
from .derivatives import Tangents, sum_like
from .indexing import (
    index,
    is_scalar_key,
    row_at,
    shortened,
    shown_key,
    spread_mask,
    view,
    writable_part,
)
from .keys import Key, axes_used, is_basic, is_mask, is_whole, normalized
from .markers import like_operand
from .masks import Call, Mask

# The op


@primitive(key="key")
def assign(x: Any, value: Any, /, *, key: Key, in_place: bool = False) -> Any:
    """x, with a value of its dtype at the key. Of repeated indices the last counts."""
    if isinstance(x, DeviceArray):
        if not all(map(is_basic, key)):
            return _by_gathering(x, value, key)
        result = x if in_place else copy_of(x)
        part = writable_part(result, key)
        zt.where(True, value, part, out=part)
        return result
    # NumPy goes through the indices in the order of their memory.
    if not all(map(is_basic, key)):
        key = tuple(item if is_basic(item) else np.asarray(item, order="C") for item in key)
        value = np.asarray(value, order="C")
    result = x if in_place else np.array(x)
    result[key] = value
    return result


def _fills_a_mask(x: Any, value: Any, key: Key) -> bool:
    is_masked = len(key) == 1 and is_mask(key[0]) and len(key[0].shape) == len(x.shape) > 0
    return is_masked and not getattr(value, "shape", ())


def _capture(lowering: Any, x: Any, value: Any, /, key: Key, in_place: bool = False) -> list[Any]:
    """A row at an index that the data give is written in time that does not grow with x."""
    row, rest = key[0] if key else None, key[1:]
    is_row = isinstance(row, DeviceArray) and row.ndim == 0 and row.dtype.kind == "i"
    is_masked = _fills_a_mask(x, value, key) and key[0].shape == x.shape
    if not (is_masked or (is_row and all(map(is_basic, rest)))):
        return [assign.run(x, value, key=key, in_place=in_place)]
    result = x if in_place else copy_of(x)
    if is_masked:
        return [zt.where(key[0], value, result, out=result)]
    rows = writable_part(result, (slice(None), *rest))
    lowering.capture.put(rows, zt.astype(row, "int64"), zt.full_like(rows[0], value))
    return [result]


def _numbered(shape: Any, like: Any) -> Any:
    """0, 1, 2 ... in C order."""
    return zt.reshape(zt.arange(math.prod(shape), device=device_of(like)), shape)


def _by_gathering(x: Any, value: Any, key: Key) -> Any:
    """The same in other ops, for a GPU and for indices that differ between examples."""
    size = math.prod(shape_of(x))
    targets = index(_numbered(shape_of(x), x), key)
    values = zt.reshape(zt.broadcast_to(move(value, to=device_of(x)), targets.shape), -1)
    count = values.shape[0]
    # For each element of x, the place in `values` of its last write, or else its own after those.
    last = zt.segment_max(_numbered((count,), x), zt.reshape(targets, -1), size, empty=-1)
    sources = zt.where(zt.less(last, 0), zt.add(_numbered((size,), x), count), last)
    return bare(zt.reshape(zt.take(zt.concat([values, zt.reshape(x, -1)]), sources), shape_of(x)))


def _last_writes(x: Any, key: Key, shape: Any) -> Mask:
    """Which elements of x[key], of this shape, no repeat of their index overwrites."""
    if all(is_basic(item) or is_mask(item) or not rank_of(item) for item in key):
        return True
    order = bare(_numbered(shape, x))
    if tracers_in(key, shape_of(x), shape) or device_of(x) == "cuda":
        marks = assign(zt.zeros_like(x, dtype="int64"), order, key=key)
        return zt.equal(index(marks, key), order)
    # Only what is written is read, so this takes no time in proportion to x.
    return zt.equal(
        assign(np.empty(shape_of(x), np.int64), order, key=key, in_place=True)[key], order
    )


def _part_of(x: Any, key: Key) -> Any:
    """x[key], in memory of its own."""
    return view(x, key=key, copy=True) if all(map(is_basic, key)) else index(x, key)


def _vjp(
    dout: Any, wanted: Sequence[int], x: Any, value: Any, /, key: Key, in_place: bool = False
) -> list[Any]:
    gradients = {}
    if (
        1 in wanted
        and _fills_a_mask(x, value, key)
        and any(y._level.is_batch for y in layers_of(key[0]))
    ):
        gradients[1] = sum_like(zt.where(key[0], dout, 0), value)  # dout[key] has no one length
    elif 1 in wanted:
        part = _part_of(dout, key)
        is_last = _last_writes(x, key, shape_of(part))
        gradients[1] = sum_like(part if is_last is True else zt.where(is_last, part, 0), value)
        del part
    if 0 in wanted:
        gradients[0] = assign(dout, dout.dtype.type(0), key=key, in_place=in_place)
    return [gradients[i] for i in wanted]


def _jvp(tangents: Tangents, x: Any, value: Any, /, key: Key, in_place: bool = False) -> Any:
    start = tangents[0] if 0 in tangents else zt.zeros_like(x)
    return assign(start, tangents.get(1, x.dtype.type(0)), key=key, in_place=in_place)


def _mask(live: Mask, i: int, call: Call) -> Mask:
    x, value = call.operands
    key, spread = call.parameters["key"], spread_mask(live, x)
    if i == 0:
        return masks.simplified(assign(spread, np.False_, key=key))
    part = index(spread, key)
    written = masks.both(masks.simplified(part), _last_writes(x, key, shape_of(part)))
    return masks.fitted(written, value, [part])


def _infer(x: Any, value: Any, key: Key) -> tuple[Variable, None]:
    key = trees.replaced(Variable, SHAPES.wrap, key)
    part = index(SHAPES.wrap(variable_like(x)), key)
    try:
        backward.add(
            SHAPES.wrap(Variable(known_shape(value), np.dtype(bool))),
            zt.zeros_like(part, dtype=bool),
            False,
            wrt=0,
        )
    except ValueError:
        raise ValueError(
            f"could not broadcast input array from shape {known_shape(value)} into shape "
            f"{known_shape(part)}"
        ) from None
    return like_operand(x)


def _as_where(x: Any, value: Any, key: Key) -> Any:
    """One mask among whole axes, with a value that is the same for all that it picks. Else None."""
    places = [k for k, item in enumerate(key) if not (is_whole(item) or item is ...)]
    if len(places) != 1 or not is_mask(key[places[0]]):
        return None
    before, mask, after = key[: places[0]], key[places[0]], key[places[0] + 1 :]
    has_ellipsis = any(item is ... for item in before)
    trailing = len(after) if has_ellipsis else rank_of(x) - len(before) - axes_used(mask)
    if not 0 <= trailing <= rank_of(x) - axes_used(mask) or rank_of(value) > trailing:
        return None
    # Inference checks the lengths of the mask and of the value.
    _infer(x, value, trees.replaced(TensorBase, variable_like, key))
    return zt.where(zt.expand_dims(mask, range(-trailing, 0)), value, x)


def _batch(batch: Any, op: Any, x: Any, value: Any, /, key: Key, in_place: bool = False) -> Any:
    if any(
        batch.holds(part) for item in key if isinstance(item, slice) for part in tracers_in(item)
    ):
        return batch.loop(op, (x, value), {"key": key})
    if any(map(batch.holds, key)):
        chosen = _as_where(x, value, key)
        return _by_gathering(x, value, key) if chosen is None else chosen
    in_place, data = in_place and batch.holds(x), batch.data(x)
    if all(map(is_basic, key)):
        rank = rank_of(x) + sum((item is None) - (type(item) is int) for item in key)
        if rank_of(value) > rank:
            batch.infer(op, x, value, key=key)
        return batch.wrap(
            op(data, batch.aligned(value, rank), key=(slice(None), *key), in_place=in_place)
        )
    # Arrays in a key may send their axes to the front, but a last axis stays the last.
    value = (
        zt.moveaxis(batch.data(value), 0, -1) if batch.holds(value) else zt.expand_dims(value, -1)
    )
    rest = () if any(item is ... for item in key) else (...,)
    result = op(zt.moveaxis(data, 0, -1), value, key=(*key, *rest, slice(None)), in_place=in_place)
    return batch.wrap(zt.moveaxis(result, -1, 0))


define(
    assign,
    capture=_capture,
    reads_data=lambda x, value, key: not (is_scalar_key(key) or _fills_a_mask(x, value, key)),
    key="assign",
    vjp=_vjp,
    jvp=_jvp,
    is_piecewise_linear=True,
    ignores=ignores_all,
    overwrites=True,
    batch=_batch,
    mask=_mask,
    infer=_infer,
    show=lambda writer, x, value, key: f"assign({shown_key(writer, x, key)}, {writer.text(value)})",
)

# The statement


@primitive()
def _as_element(number: Any, /, *, dtype: np.dtype[Any]) -> Any:
    """Unlike a cast, it refuses a Python number that an integer dtype cannot hold."""
    return np.asarray(number, dtype)[()]


define(
    _as_element,
    key="as_element",
    batch=lambda batch, op, x, dtype: batch.wrap(zt.astype(batch.data(x), dtype)),
    infer=lambda number, dtype: (Variable((), dtype), None),
    reads_data=lambda number, dtype: number.dtype.kind != "i",
)


def _as_value(value: Any, x: Any, key: Key) -> Any:
    """In x's dtype and on its device, without the leading axes of length 1 that NumPy allows."""
    value = as_one_array(value) if tracers_in(value) else value
    check_read(value)
    if isinstance(value, Tracer) and not isinstance(value, TensorBase):
        raise TypeError("a Spec has no data, so it cannot be assigned into a Tensor")
    if isinstance(value, TensorBase):
        if isinstance(value, Number) and x.dtype.kind in "iu":
            value = _as_element(value, dtype=x.dtype)
        value = wrap(value)
        if value.dtype != x.dtype:
            value = zt.astype(value, x.dtype)
    else:
        value = as_ndarray(value, "assignment", "the value", x.dtype)
        value = move(value, to=device_of(x)) if value.ndim else value[()]
    if rank_of(value) and known_shape(value)[0] == 1:
        extra = rank_of(value) - rank_of(index(SHAPES.wrap(variable_like(x)), _abstract(key)))
        if extra > 0 and set(known_shape(value)[:extra]) == {1}:
            value = zt.squeeze(value, range(extra))
    return bare(value)


def _abstract(key: Key) -> Key:
    found: Key = trees.replaced(TensorBase, lambda y: SHAPES.wrap(variable_like(y)), key)
    return found


def _make_root(x: Any) -> None:
    """Turns round the links that only rearrange the root, so that a write need not go through them.

    A loop that fills `zeros.reshape(n, m)` then overwrites that, and `zeros` becomes the view.
    """
    root, links = path_to(x)
    if is_leaf(root) or (root._group and (root._group.updates or root._group.on_write)):
        return
    children = [parent for parent, *_ in links[1:]] + [x]
    for (parent, op, parameters, is_tracked_view), child in zip(links, children, strict=False):
        if not (op._record.inverse and is_tracked_view):
            return
        child._become(child)  # which brings it up to date
        x._group.layout = layout_of(child)
        child._link = None
        parent._link_to(child, *op._record.inverse(parent, **parameters))


def _written(x: Any, links: Sequence[Link], value: Any, key: Key, in_place: bool) -> Any:
    """The new value of x, where the links lead from x to the view that is assigned into."""
    if not links:
        return assign(x, value, key=key, in_place=in_place)
    _, op, parameters, _ = links[0]
    if op._record.picks:
        part = _written(op(x, key=parameters["key"], copy=True), links[1:], value, key, False)
        return assign(x, part, key=parameters["key"], in_place=in_place)
    back, options = op._record.inverse(x, **parameters)
    return back(_written(op(x, **parameters), links[1:], value, key, False), **options)


def _detach_from_scalar(x: Any) -> None:
    """A root of rank 0 may stand for a NumPy scalar, of which `x[None]` and its like are copies."""
    root, links = path_to(x)
    data = innermost(root)
    is_array = is_written(root) or (isinstance(data, np.ndarray) and not data.ndim)
    if links and not rank_of(root) and not is_array and not is_leaf(root):
        child = links[1][0] if len(links) > 1 else x
        child._link = None


def _check_writable(x: Any) -> None:
    root, links = path_to(x)
    for link in links:
        check_layout(link)
        op = link[1]
        if not (op._record.picks or op._record.inverse):
            raise ValueError(f"assignment destination is read-only, since {op.__name__} gave it")
    if is_leaf(root) and is_tracking():
        raise TypeError(
            "a Tensor made with requires_grad=True can be assigned into only under zt.no_grad(); "
            "to compute with it, assign into its .copy()"
        )
    if not is_leaf(root) and not is_tracking() and is_tracked(root):
        warn(
            "under no_grad, an assignment cuts what it writes off from the gradient; "
            "assign outside the block, with zt.stop_gradient(value) if that is meant"
        )


def assign_into(x: Any, key: Any, given: Any) -> None:
    _detach_from_scalar(x)
    _check_writable(x)
    key = trees.replaced(TensorBase, bare, normalized(key, x))
    target, direct = shortened(x, key) if all(map(is_basic, key)) else (x, key)
    reader = view if all(map(is_basic, key)) else row_at
    places = [(x, (reader, {"key": key})), (target, (reader, {"key": direct}))]
    is_update = x._group and settle_update(x, places, given)
    value = _as_value(given, x, key)
    if not is_tracking() and isinstance(value, TensorBase):
        value = bare(constant(value))
    if x._group and x._group.updates:  # a name that `+=` has rebound would miss this write
        check_read(*(x, (view, {"key": key})) if all(map(is_basic, key)) else (x,))

    with tracking(True):
        # The new value's own strides may differ, but NumPy's would stay.
        group, root = x._own_group(), path_to(target)[0]
        group.layout = layout_of(root) if rank_of(root) > 1 else None
        _make_root(target)
        root, links = path_to(target)
        in_place = root._owns_data()
        new = _written(
            wrap(root._payload if is_leaf(root) else root), links, value, direct, in_place
        )
    if is_leaf(root):
        new = wrap(new._export("an assignment into a leaf"), GLOBAL_TAPE, root._node)
    if group.on_write:
        group.on_write(new)
    group.version += 1
    root._become(new)
    # After `row += 1; y[0] = row`, NumPy's row is still a view of y.
    if is_update and given._group is None and given.dtype == x.dtype and is_tracking():
        given._link_to(x, reader, {"key": key})

"""Views, and ops that copy elements to new places. All are linear."""

import math
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import linalg
from .._core import trees
from .._core.abstract import NUMBERS
from .._core.devices import device_of, move
from .._core.levels import known_shape, rank_of
from .._core.record import Record, Rule, attach, define, ignores_all
from .._core.views import is_contiguous, layout_of
from .._ztensor import tracers_in
from . import batching, masks
from .batching import lengths, shifted, with_parameters
from .derivatives import linear


def define_linear(op: Any, **fields: Any) -> Record:
    """By default the op is taken to leave no element out."""
    standard = {"jvp": linear(op), "ignores": ignores_all, "mask": masks.routed_in_full}
    return define(op, is_piecewise_linear=True, **standard | fields)


# Views


def _always(*_: Any, **__: Any) -> bool:
    return True


def reshaped_back(x: Any, /, *, shape: Any) -> Any:
    """A reshape that undoes a view, and so is one whatever the layout."""
    return zt.reshape(x, shape)


def _reshape_back(x: Any, **_: Any) -> tuple[Any, dict[str, Any]]:
    return reshaped_back, {"shape": x.shape}


def _reshapes_in_place(x: Any, shape: Any, copy: bool | None = None) -> bool:
    """Whether the strides that x would have in NumPy allow a view."""
    if copy is not None:
        return not copy
    if rank_of(x) < 2 or (not tracers_in(shape) and lengths(shape) == known_shape(x)):
        return True
    layout = layout_of(x)
    if layout is None or tracers_in(shape) or None in known_shape(x):
        return is_contiguous(x)
    try:
        zt.reshape(layout, shape, copy=False)
    except ValueError:
        return False
    return True


def _batched_shape(batch: Any, x: Any, shape: Any, **_: Any) -> dict[str, Any]:
    """-1 is settled for one example, since a batch of 0 would leave it open."""
    is_open = [not tracers_in(n) and n == -1 for n in lengths(shape)]
    pairs = list(zip(lengths(shape), is_open, strict=True))
    rest = math.prod(n for n, is_it in pairs if not is_it)
    return {"shape": (batch.size, *(x.size // rest if is_it else n for n, is_it in pairs))}


def _order(x: Any, axes: Any) -> list[int]:
    rank = rank_of(x)
    return [*range(rank)][::-1] if axes is None else [int(k) % rank for k in lengths(axes)]


def _batched_squeeze(batch: Any, x: Any, axis: Any = None) -> dict[str, Any]:
    if axis is None or not rank_of(x):
        axis = [k for k, length in enumerate(known_shape(x)) if length == 1]
    return {"axis": shifted(axis)}


def _batch_broadcast(batch: Any, op: Any, x: Any, /, shape: Any) -> Any:
    return batch.wrap(op(batch.aligned(x, len(lengths(shape))), (batch.size, *lengths(shape))))


attach(reshaped_back, inverse=_reshape_back)
define_linear(
    zt.reshape,
    aliases=_reshapes_in_place,
    inverse=_reshape_back,
    **with_parameters(_batched_shape),
    numpy=(np.reshape,),
    formula="dx = reshape(dout, x.shape)",
)
define_linear(
    zt.expand_dims,
    aliases=_always,
    inverse=_reshape_back,
    **with_parameters(lambda batch, x, axis=0: {"axis": shifted(axis)}),
    numpy=(np.expand_dims,),
    formula="dx = reshape(dout, x.shape)",
)
define_linear(
    zt.squeeze,
    aliases=_always,
    inverse=_reshape_back,
    **with_parameters(_batched_squeeze),
    numpy=(np.squeeze,),
    formula="dx = reshape(dout, x.shape)",
)
define_linear(
    zt.permute_dims,
    aliases=_always,
    inverse=lambda x, axes=None: (zt.permute_dims, {"axes": np.argsort(_order(x, axes)).tolist()}),
    **with_parameters(lambda batch, x, axes=None: {"axes": [0, *shifted(_order(x, axes))]}),
    numpy=(np.permute_dims,),
    note="dx is dout with the permutation undone.",
)
define_linear(
    zt.moveaxis,
    aliases=_always,
    inverse=lambda x, source, destination: (
        zt.moveaxis,
        {"source": destination, "destination": source},
    ),
    **with_parameters(lambda batch, x, **axes: {name: shifted(axes[name]) for name in axes}),
    numpy=(np.moveaxis,),
    formula="dx = moveaxis(dout, destination, source)",
)
define_linear(
    zt.flip,
    aliases=_always,
    inverse=lambda x, **parameters: (zt.flip, parameters),
    **batching.OVER_AXES,
    numpy=(np.flip,),
    formula="dx = flip(dout, axis)",
)
# These two are read-only, as in NumPy, and so need no inverse.
define_linear(
    zt.broadcast_to,
    aliases=_always,
    mask=masks.routed,
    batch=_batch_broadcast,
    numpy=(np.broadcast_to,),
    note="dx is the sum of dout over the axes that were added or stretched.",
)
define_linear(
    linalg.diagonal,
    aliases=_always,
    mask=masks.routed,
    **batching.STACKED,
    numpy=(np.linalg.diagonal,),
    note="dx is zeros, with dout on that diagonal.",
)

# Rearranging


def _batch_roll(batch: Any, op: Any, x: Any, /, shift: Any, axis: Any = None) -> Any:
    if axis is None or not rank_of(x):
        return zt.reshape(op(zt.reshape(x, -1), shift, 0), x.shape)
    return batch.wrap(op(batch.data(x), shift, shifted(axis)))


def _batch_tile(batch: Any, op: Any, x: Any, /, repetitions: Any) -> Any:
    repetitions = lengths(repetitions)
    return batch.wrap(op(batch.aligned(x, max(rank_of(x), len(repetitions))), repetitions))


def _batch_triangle(batch: Any, op: Any, x: Any, /, **parameters: Any) -> Any:
    """As in NumPy, a vector stands for the square matrix whose every row it is."""
    square = x if rank_of(x) > 1 else zt.broadcast_to(x, x.shape * 2)
    return batch.wrap(op(batch.data(square), **parameters))


define_linear(
    zt.roll,
    batch=_batch_roll,
    numpy=(np.roll,),
    formula="dx = roll(dout, -shift, axis)",
    example="""
    >>> zt.roll([1, 2, 3], 1)
    array([3, 1, 2])
    """,
)
define_linear(
    zt.tile,
    mask=masks.routed,
    batch=_batch_tile,
    numpy=(np.tile,),
    note="dx is the sum of dout's tiles.",
)
define_linear(
    zt.tril,
    mask=masks.routed,
    batch=_batch_triangle,
    numpy=(np.tril,),
    formula="dx = tril(dout, k=k)",
)
define_linear(
    zt.triu,
    mask=masks.routed,
    batch=_batch_triangle,
    numpy=(np.triu,),
    formula="dx = triu(dout, k=k)",
)
define_linear(
    linalg.trace,
    mask=masks.routed,
    **batching.STACKED,
    numpy=(np.linalg.trace,),
    formula="dx = dout * eye(*x.shape, k=offset)",
)

# Joining and splitting


def _joined(op: Any) -> Rule:
    def jvp(tangents: dict[int, Any], arrays: Any, /, **parameters: Any) -> Any:
        # An integer piece has no gradient, and does not move.
        pairs = zip(tangents[0], arrays, strict=True)
        return op([zt.zeros_like(x) if v is None else v for v, x in pairs], **parameters)

    return jvp


def _batch_joined(batch: Any, op: Any, arrays: Any, /, axis: Any = 0) -> Any:
    dtype = batch.infer(op, arrays, axis=axis).dtype
    device = device_of(next(filter(batch.holds, arrays)))

    def data(x: Any) -> Any:
        if type(x) in NUMBERS or isinstance(x, np.generic):
            x = move(zt.full((), x, dtype=dtype), to=device)
        return batch.data(x if axis is not None else zt.reshape(x, -1))

    return batch.wrap(op(trees.map_leaves(data, arrays), shifted(axis or 0)))


define_linear(
    zt.stack,
    sequence_operand=0,
    jvp=_joined(zt.stack),
    batch=_batch_joined,
    numpy=(np.stack,),
    formula="darrays = unstack(dout, axis)",
)
define_linear(
    zt.concat,
    sequence_operand=0,
    jvp=_joined(zt.concat),
    batch=_batch_joined,
    numpy=(np.concat,),
    note="It is a list: dout, cut along `axis` where the arrays were joined.",
    example="""
    >>> zt.concat([[1, 2], np.empty(0), [3]])
    array([1., 2., 3.])
    """,
)
define_linear(
    zt.unstack,
    picks=True,
    gives_sequence=True,
    **with_parameters(lambda batch, x, axis=0, num=None: {"axis": shifted(axis)}),
    formula="dx = stack(dout, axis)",
    example="""
    >>> zt.unstack(np.ones((2, 0))), zt.unstack(np.ones((2, 0)), axis=1)
    ([array([], dtype=float64), array([], dtype=float64)], [])
    """,
)

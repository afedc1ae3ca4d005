"""The private ops behind pooling, with their rules.

They work on the last axes of an array of float32 or float64, so a batch is one more axis. The
`frame` has the result's lengths along those.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.abstract import Variable
from .._core.levels import rank_of, shape_of
from .._core.record import define, ignores_all
from .._primitives import masks
from .._primitives.derivatives import Tangents
from .._primitives.masks import Call, Mask
from .._primitives.routines import launch, routine
from .._ztensor import pool_windows
from .windows import Windows, frame_of, framed, real_option, window_options

_MAXIMA, _MEANS, _ADJOINT_OF_MEANS, _ADJOINT_OF_MAXIMA = range(4)  # as in csrc/cpu/pooling.h


def adaptive(rank: int) -> Windows:
    return ((0, 1, 1, 0),) * rank


def _frame_like(x: Any, frame: Any) -> Any:
    return frame_of(shape_of(x)[1 - rank_of(frame) :])


def _batch(batch: Any, op: Any, x: Any, frame: Any, /, *indices: Any, **parameters: Any) -> Any:
    data = [*map(batch.data, indices)]
    return batch.wrap(op(batch.data(x), batch.below(frame), *data, **parameters))


def _as_dout(live: Mask, x: Any, frame: Any) -> Any:
    shape = (*shape_of(x)[: 1 - rank_of(frame)], *shape_of(frame)[1:])
    return zt.broadcast_to(zt.astype(masks.as_dout(live), "float32"), shape)


# Means


@routine("avg_pool", shapes=framed)
def means(
    x: Any,
    frame: Any,
    /,
    *,
    windows: Windows,
    counts_padding: bool = False,
    divisor: float | None = None,
    is_adjoint: bool = False,
) -> Any:
    shape = framed(x, frame).shape
    kind = _ADJOINT_OF_MEANS if is_adjoint else _MEANS
    return pool_windows(kind, shape, x, windows, None, counts_padding, divisor or 0)


@means.on_cuda
def _means_on_cuda(
    x: Any,
    frame: Any,
    /,
    *,
    windows: Windows,
    counts_padding: bool = False,
    divisor: float | None = None,
    is_adjoint: bool = False,
) -> Any:
    y = framed(x, frame)
    planes, pooled = (y, x) if is_adjoint else (x, y)
    options = window_options(planes.shape, pooled.shape[-len(windows) :], windows)
    options += [counts_padding, real_option(divisor or 0), is_adjoint]
    return launch("window_means", [x], [y], *options)[0]


def _vjp_of_means(
    dout: Any, wanted: Sequence[int], x: Any, frame: Any, /, is_adjoint: bool = False, **rest: Any
) -> list[Any]:
    rest.pop("is_unread", None)
    return [means(dout, _frame_like(x, frame), is_adjoint=not is_adjoint, **rest)]


def _mask_of_means(live: Mask, i: int, call: Call) -> Mask:
    dout = _as_dout(live, *call.operands)
    parameters: Any = call.parameters | {"divisor": 1.0}
    return masks.nonzero(_vjp_of_means(dout, [i], *call.operands, **parameters)[0])


define(
    means,
    **means.fields,
    key="nn.window_means",
    vjp=_vjp_of_means,
    jvp=lambda tangents, x, frame, **parameters: means(tangents[0], frame, **parameters),
    is_piecewise_linear=True,
    ignores=ignores_all,
    mask=_mask_of_means,
    batch=_batch,
)

# Maxima


@routine("max_pool", shapes=framed)
def maxima(x: Any, frame: Any, /, *, windows: Windows) -> Any:
    return pool_windows(_MAXIMA, framed(x, frame).shape, x, windows)


@maxima.on_cuda
def _maxima_on_cuda(x: Any, frame: Any, /, *, windows: Windows) -> Any:
    options = window_options(x.shape, frame.shape[1:], windows)
    return launch("window_maxima", [x], [framed(x, frame)], *options, False)[0]


def _shapes_with_indices(x: Any, frame: Any, **_: Any) -> tuple[Variable, Variable]:
    y = framed(x, frame)
    return y, Variable(y.shape, np.dtype(np.int64))


@routine("max_pool", shapes=_shapes_with_indices)
def maxima_and_indices(x: Any, frame: Any, /, *, windows: Windows) -> Any:
    return pool_windows(_MAXIMA, framed(x, frame).shape, x, windows, True)


@maxima_and_indices.on_cuda
def _maxima_and_indices_on_cuda(x: Any, frame: Any, /, *, windows: Windows) -> Any:
    options = window_options(x.shape, frame.shape[1:], windows)
    return tuple(launch("window_maxima", [x], _shapes_with_indices(x, frame), *options, True))


@routine("max_pool", shapes=framed)
def scattered(y: Any, frame: Any, indices: Any, /, *, windows: Windows = ()) -> Any:
    """Planes with the sum of the elements of y that have each index.

    A GPU gathers instead, and so needs the windows that the indices came from.
    """
    shape = framed(y, frame).shape
    return pool_windows(_ADJOINT_OF_MAXIMA, shape, y, adaptive(frame.ndim - 1), indices)


@scattered.on_cuda
def _scattered_on_cuda(y: Any, frame: Any, indices: Any, /, *, windows: Windows) -> Any:
    x = framed(y, frame)
    options = window_options(x.shape, y.shape[-len(windows) :], windows)
    return launch("adjoint_of_maxima", [y, indices], [x], *options)[0]


def _gathered(x: Any, frame: Any, indices: Any) -> Any:
    def flat(planes: Any) -> Any:
        shape, first = shape_of(planes), 1 - rank_of(frame)
        return zt.reshape(planes, (*shape[:first], math.prod(shape[first:])))

    return zt.reshape(zt.take_along_axis(flat(x), flat(indices), -1), shape_of(indices))


def _keeping_indices(x: Any, frame: Any, /, *, windows: Windows) -> tuple[Any, Any]:
    both = maxima_and_indices(x, frame, windows=windows)
    return both, (both[1],)


def _maxima_keeping_indices(x: Any, frame: Any, /, *, windows: Windows) -> tuple[Any, Any]:
    y, indices = maxima_and_indices(x, frame, windows=windows)
    return y, (indices,)


def _vjp(
    dout: Any, wanted: Sequence[int], x: Any, frame: Any, indices: Any, /, *, windows: Windows
) -> Any:
    return [scattered(dout, _frame_like(x, frame), indices, windows=windows)]


def _jvp(tangents: Tangents, x: Any, frame: Any, indices: Any, /, **_: Any) -> Any:
    return _gathered(tangents[0], frame, indices)


def _mask(live: Mask, i: int, call: Call) -> Mask:
    x, frame, indices = call.operands
    return masks.nonzero(
        _vjp(_as_dout(live, x, frame), [i], x, frame, indices, **call.parameters)[0]
    )


def _mask_of_scattered(live: Mask, i: int, call: Call) -> Mask:
    y, frame, indices = call.operands
    return masks.nonzero(_gathered(_as_dout(live, y, frame), frame, indices))


_ROUTING: dict[str, Any] = {
    "is_piecewise_linear": True,
    "ignores": lambda i, wanted: i == 0,
    "batch": _batch,
}

define(
    maxima,
    **maxima.fields | _ROUTING,
    key="nn.window_maxima",
    forward=_maxima_keeping_indices,
    vjp=_vjp,
    jvp=_jvp,
    mask=_mask,
)
define(
    maxima_and_indices,
    **maxima_and_indices.fields | _ROUTING,
    key="nn.window_maxima_and_indices",
    gives_sequence=True,
    takes_some_douts=True,
    forward=_keeping_indices,
    vjp=lambda douts, *saved, **parameters: _vjp(douts[0], *saved, **parameters),
    jvp=lambda *saved, **_: (_jvp(*saved), None),
    mask=lambda live, i, call: None if live.get(0) is None else _mask(live[0], i, call),
)
define(
    scattered,
    **scattered.fields | _ROUTING,
    key="nn.scattered",
    vjp=lambda dout, wanted, y, frame, indices, **_: [_gathered(dout, frame, indices)],
    jvp=lambda tangents, y, *rest, **parameters: scattered(tangents[0], *rest, **parameters),
    mask=_mask_of_scattered,
)

"""Reverse mode: sets up backward passes, whose loop is in csrc/python/backpropagation.c."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import backward
from .._core.levels import bare, layers_of
from .._core.tape import GLOBAL_TAPE
from .._core.tracking import untracked
from .._primitives import masks
from .._ztensor import Node, backpropagate
from .liveness import History
from .singularities import Inspector


def pull_back(
    roots: Sequence[Node],
    seeds: Sequence[Any],
    releases: bool,
    make_inspector: Callable[..., Inspector] = Inspector,
) -> dict[Node, Any]:
    """The gradient of each leaf that is reached. With `releases` the tape is freed on the way."""
    history, pairs = History(), list(zip(roots, seeds, strict=True))
    inspector = make_inspector(
        history, lambda: ((y, masks.nonzero(untracked(v))) for y, v in pairs)
    )
    reached = backpropagate(
        tuple(roots), tuple(seeds), zt.add, releases, history.fields, inspector.backward
    )
    inspector.report(lambda: ((leaf, True) for leaf in reached), "gradient")
    return inspector.watching(reached)


def seed_for(output: Any, dout: Any) -> Any:
    """`dout` in the shape and dtype of the output, in memory of its own."""
    try:
        return bare(backward.astype(dout, untracked(output), output.dtype))
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("backward.astype", "backward", 1)) from None


def borrowed_seed_for(output: Any, dout: Any) -> Any:
    """The same, or a read-only view if `dout` needs no change."""
    are_dense = type(dout) is type(output) is np.ndarray and dout.flags.c_contiguous
    if are_dense and (dout.shape, dout.dtype) == (output.shape, output.dtype) and dout.ndim:
        return zt.broadcast_to(dout, dout.shape)
    return seed_for(output, dout)


def accumulate(output: Any, dout: Any, retain_graph: bool) -> None:
    """`Tensor.backward`."""
    layer = next(
        (y for y in layers_of(output) if y._level is GLOBAL_TAPE or not y._level.is_tape), None
    )
    if layer is None or layer._level is not GLOBAL_TAPE:
        if layer is not None and output.requires_grad:
            layer._level.check_readable(layer, ".backward()", "use zt.grad")
        raise ValueError("backward needs a Tensor that depends on one made with requires_grad=True")
    if dout is None and output.size != 1:
        raise ValueError(f"backward needs a dout for a Tensor of shape {output.shape}; or sum it")
    if dout is None and output.dtype.kind == "c":
        raise TypeError("backward needs a dout for a complex Tensor; or take its real part or abs")
    seed = untracked(seed_for(layer, 1.0 if dout is None else dout))
    for leaf, gradient in pull_back([layer._node], [seed], not retain_graph).items():
        while True:  # until no other thread gets in between
            earlier = leaf.grad
            if leaf.replace_grad(
                earlier, gradient if earlier is None else zt.add(earlier, gradient)
            ):
                break

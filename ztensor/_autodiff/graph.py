"""The graph that tracked Tensors leave behind them. Its types are in csrc/python/graph.h."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .._ztensor import Scope, is_tracking, set_tracking

# The scope of Tensors made with requires_grad=True: the oldest, and never closed.
FOREVER = Scope()

# An op's gradient kernel, or vjp(dout, operands, parameters, wanted), which gives the gradient of
# each operand in `wanted`. None is a gradient known to be zero.
Vjp = Callable[..., Sequence[Any]]


@contextlib.contextmanager
def tracking(is_on: bool) -> Iterator[None]:
    previous = is_tracking()
    set_tracking(is_on)
    try:
        yield
    finally:
        set_tracking(previous)


@contextlib.contextmanager
def no_grad() -> Iterator[None]:
    """A block, or as a decorator a function, in which this thread's ops are not tracked."""
    with tracking(False):
        yield

"""The graph that tracked Tensors leave behind them. Its types are in csrc/python/graph.h."""

import functools
import inspect
import types
from collections.abc import Callable, Generator, Sequence
from typing import Any

from .._ztensor import Scope, is_tracking, set_tracking

# The scope of Tensors made with requires_grad=True: the oldest, and never closed.
FOREVER = Scope()

# An op's gradient kernel, or vjp(dout, operands, parameters, wanted), which gives the gradient of
# each operand in `wanted`. None is a gradient known to be zero.
Vjp = Callable[..., Sequence[Any]]


class tracking:
    """Turns this thread's tracking on or off for a block."""

    def __init__(self, is_on: bool) -> None:
        self._is_on = is_on
        self._earlier: list[bool] = []

    def __enter__(self) -> None:
        self._earlier.append(is_tracking())
        set_tracking(self._is_on)

    def __exit__(self, *_: object) -> None:
        set_tracking(self._earlier.pop())


@types.coroutine
def _untracked_steps(steps: Any) -> Generator[Any, Any, Any]:
    """Runs a generator or a coroutine, with tracking off only while it is not suspended."""
    resume, value = steps.send, None
    while True:
        try:
            with tracking(False):
                item = resume(value)
        except StopIteration as stop:
            return stop.value
        try:
            resume, value = steps.send, (yield item)
        except BaseException as error:
            resume, value = steps.throw, error


class _NoGrad(tracking):
    def __call__(self, f: Callable[..., Any]) -> Callable[..., Any]:
        def function(*args: Any, **kwargs: Any) -> Any:
            with tracking(False):
                return f(*args, **kwargs)

        def generator(*args: Any, **kwargs: Any) -> Any:
            return (yield from _untracked_steps(f(*args, **kwargs)))

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            return await _untracked_steps(f(*args, **kwargs))

        async def async_generator(*args: Any, **kwargs: Any) -> Any:
            items = f(*args, **kwargs)
            step = items.asend(None)
            while True:
                try:
                    item = await _untracked_steps(step)
                except StopAsyncIteration:
                    return
                try:
                    step = items.asend((yield item))
                except BaseException as error:
                    step = items.athrow(error)

        wrapper: Callable[..., Any] = function
        if inspect.isgeneratorfunction(f):
            wrapper = generator
        elif inspect.iscoroutinefunction(f):
            wrapper = coroutine
        elif inspect.isasyncgenfunction(f):
            wrapper = async_generator
        return functools.wraps(f)(wrapper)


def no_grad() -> _NoGrad:
    """A block, or as a decorator a function, in which this thread's ops are not tracked.

    A decorated generator or coroutine is untracked each time that it runs, and its caller is not.
    """
    return _NoGrad(False)

"""Whether this thread's ops are tracked, and the ways to leave a value out of a derivative."""

import functools
import inspect
import types
from collections.abc import Callable, Generator
from typing import Any

from .._ztensor import TensorBase, is_tracking, set_tracking, wrap
from . import trees
from .levels import bare, is_tracked
from .record import primitive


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


@primitive()
def constant(x: Any, /) -> Any:
    """x, through which no derivative passes. A trace keeps the call, for a later derivative."""
    return x


def untracked(x: Any) -> Any:
    """x without the tapes that follow it now, for a use in which its derivative would be zero."""
    x = bare(x)
    return bare(constant(x)) if is_tracked(x) else x


def stop_gradient(x: Any) -> Any:
    """`x` as a constant to every derivative. It may be an array, empty or not, or a tree of them.

    >>> float(zt.grad(lambda x: x * zt.stop_gradient(x))(3.0))
    3.0
    """
    return trees.map_leaves(lambda y: wrap(constant(y)) if isinstance(y, TensorBase) else y, x)

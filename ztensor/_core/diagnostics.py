"""The warning for a result that may not be what the user's code means."""

import contextlib
import sys
import threading
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import Literal


class GradientWarning(RuntimeWarning):
    """A derivative may be wrong, or a transformed function may differ from the plain one.

    The message names the cause and what to write instead. To make it an error, call
    `warnings.simplefilter("error", zt.GradientWarning)`.
    """

    __module__ = "ztensor"


class _Transforming(threading.local):
    """How many transforms and traces are running a function. They promise NumPy's result."""

    depth = 0
    raises_warnings = False
    # While a user's rule runs: the depth at which it was called, and whether it got Tensors.
    rule = (-1, False)
    # Where the values that are being traced will be.
    traced_device: Literal["cpu", "cuda"] = "cpu"

    @property
    def makes_tensors(self) -> bool:
        """Whether the arrays that `ztensor.numpy` makes are to be Tensors."""
        depth, got_tensors = self.rule
        return got_tensors if depth == self.depth else self.depth > 0

    def __enter__(self) -> None:
        self.depth += 1

    def __exit__(self, *_: object) -> None:
        self.depth -= 1


transforming = _Transforming()


@contextlib.contextmanager
def warnings_raised() -> Iterator[None]:
    """Makes a GradientWarning an error, in this thread alone."""
    earlier, transforming.raises_warnings = transforming.raises_warnings, True
    try:
        yield
    finally:
        transforming.raises_warnings = earlier


@contextlib.contextmanager
def tracing_for(device: Literal["cpu", "cuda"]) -> Iterator[None]:
    earlier, transforming.traced_device = transforming.traced_device, device
    try:
        yield
    finally:
        transforming.traced_device = earlier


@contextlib.contextmanager
def running_rule(gets_tensors: bool) -> Iterator[None]:
    """A function that gets arrays must make arrays too, since it may hand them to any library."""
    earlier, transforming.rule = transforming.rule, (transforming.depth, gets_tensors)
    try:
        yield
    finally:
        transforming.rule = earlier


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def warn(message: str) -> None:
    """Attributes the warning to the innermost caller outside ztensor and NumPy."""
    if transforming.raises_warnings:
        raise GradientWarning(message)
    frame, level = sys._getframe(), 1
    while frame.f_back and package_of(frame) in ("ztensor", "numpy"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, GradientWarning, stacklevel=level)

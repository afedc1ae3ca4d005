"""Levels: how transforms nest.

Each running transform has a level, and marks the Tensors that it follows with it. Such a Tensor's
data is an array, or a Tensor of a lower level. In `vmap(grad(f))(x)`, f gets

    Tensor(level=tape, data=Tensor(level=batch, data=x))

An op goes to the highest level among its arguments. That takes its own layer off, calls the op
again on what was inside, and wraps the result. A Tensor without a level is a constant to all.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .. import _ztensor
from .._ztensor import TensorBase, wrap
from .._ztensor import bare as bare
from .._ztensor import innermost as innermost
from .._ztensor import known_shape as known_shape
from .._ztensor import rank_of as rank_of
from . import trees
from .record import Record

Operands = tuple[Any, ...]
Parameters = dict[str, Any]

MAX_RANK = _ztensor.max_rank


class Level(_ztensor.Level):
    # Whether it is a trace that has the data of one call, as that of `zt.jit` does. It then has the
    # methods of `_compiler/conditions.py`.
    has_data = False

    def apply(self, record: Record, operands: Operands, parameters: Parameters) -> Any:
        """The op's result. By default the level has no part in it."""
        operands, parameters = trees.replaced(TensorBase, self.below, (operands, parameters))
        return trees.map_leaves(wrap, record.op(*operands, **parameters))

    def check_below(self, name: str, result: Any) -> None:
        """A user's op may reach a tracer through its closure, behind this level's back."""
        for y in trees.leaves_of(result):
            if isinstance(y, TensorBase) and y._level and y._level.order >= self.order:
                kind = "tracked" if y._level.is_tape else "batched"
                raise TypeError(f"{name} uses a {kind} Tensor that is not among its operands")

    def check_readable(self, x: Any, action: str, advice: str) -> None:
        """Raises if `action` may not have the values of x, which is on this level."""

    def describe(self, x: Any) -> str:
        raise NotImplementedError


# Takes the calls in which no Tensor has a level.
PLAIN = Level()


def highest_level(tracers: Iterable[Any]) -> Level:
    highest = PLAIN
    for x in tracers:
        if (level := x._level) is not None and level.order > highest.order:
            highest = level
    return highest


def layers_of(x: Any) -> Iterator[Any]:
    """x and the Tensors inside it, as far as they have levels."""
    while isinstance(x, TensorBase) and x._level is not None:
        yield x
        x = x._payload


def trace_with_data(x: Any) -> Any:
    """The level under x that can work out its values, if there is one."""
    while isinstance(x, TensorBase) and (level := x._level) is not None:
        if level.has_data:
            return level
        x = x._payload
    return None


def is_tracked(x: Any) -> bool:
    """Whether a derivative through x is being taken."""
    while isinstance(x, TensorBase) and (level := x._level) is not None:
        if level.is_tape and level.is_open:
            return True
        x = x._payload
    return False


def is_batched(x: Any) -> bool:
    return any(layer._level.is_batch for layer in layers_of(x))


def as_tensor(x: Any) -> Any:
    """An array as a Tensor, whose operators are then ztensor's. Python's numbers stay weak."""
    return x if isinstance(x, TensorBase) or not hasattr(x, "shape") else wrap(x)


def shape_of(x: Any) -> tuple[Any, ...]:
    """With a traced number for each unknown length."""
    shape: tuple[Any, ...] = x.shape if hasattr(x, "shape") else np.shape(x)
    return shape


def dtype_of(x: Any) -> Any:
    """For a number, NumPy's default."""
    return x.dtype if hasattr(x, "dtype") else np.asarray(x).dtype


def have_one_shape(x: Any, y: Any) -> bool:
    shape = known_shape(x)
    return None not in shape and shape == known_shape(y)


def is_floating(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "fV"  # bfloat16 is the one dtype of kind V that the ops take


def is_inexact(dtype: np.dtype[Any]) -> bool:
    """Floating or complex, so that it can have a gradient."""
    return dtype.kind in "fVc"


def is_complex(x: Any) -> bool:
    """Of an array or a number."""
    return bool(x.dtype.kind == "c") if hasattr(x, "dtype") else isinstance(x, complex)


def is_differentiable(x: Any) -> bool:
    """Whether x, an array or a number, can have a gradient."""
    return is_inexact(x.dtype) if hasattr(x, "dtype") else isinstance(x, float | complex)

"""The ops by which data leaves a Program: for a function that could not be traced, or for good."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from .._core import trees
from .._core.abstract import Variable
from .._core.reading import as_ndarray
from .._core.record import define, primitive
from . import masks
from .checks import OtherOutcome


class Operand:
    """Marks the place of an operand among a callback's arguments."""


def _read_only(x: Any) -> Any:
    return np.broadcast_to(x, x.shape) if isinstance(x, np.ndarray) else x


class Callback:
    """`function(*args, **kwargs)`, as a function from a list of arrays to a list of arrays.

    Its first call settles the structure, the ranks and the dtypes of the result, but no length.
    """

    def __init__(self, name: str, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        self.name, self._function, self._arguments = name, function, (args, kwargs)
        self.structure: Any = None
        self.types: list[tuple[int, np.dtype[Any]]] | None = None

    def __call__(self, operands: Sequence[Any]) -> list[Any]:
        remaining = map(_read_only, operands)
        args, kwargs = trees.replaced(Operand, lambda _: next(remaining), self._arguments)
        result = self._function(*args, **kwargs)
        # They are copied, since the function may give back an operand or a buffer that it reuses.
        arrays = [self._copy_of(y) for y in trees.leaves_of(result)]
        structure = trees.map_leaves(lambda _: 0, result)
        types = [(y.ndim, y.dtype) for y in arrays]
        if self.types is None:
            self.structure, self.types = structure, types
        elif (structure, types) != (self.structure, self.types):
            raise OtherOutcome(f"{self.name} gave other ranks or dtypes than when it was traced")
        return [y if y.ndim else y[()] for y in arrays]

    def _copy_of(self, y: Any) -> np.ndarray[Any, Any]:
        array = as_ndarray(y, self.name, "the result")
        if array.dtype.kind not in "biufcV":
            raise TypeError(
                f"{self.name} returned {type(y).__name__}, which is not made of numbers"
            )
        return array.astype(array.dtype.newbyteorder("="))

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"a Program that calls {self.name} back cannot be pickled; pickle the jitted function"
        )


@primitive()
def callback(*operands: Any, function: Callback) -> list[Any]:
    return function(operands)


def _infer(*_: Any, function: Callback) -> tuple[list[Variable], None]:
    return [Variable((None,) * rank, dtype) for rank, dtype in function.types or ()], None


def _refuse_derivative(*_: Any, **__: Any) -> NoReturn:
    raise NotImplementedError(
        "this Program's function took values out of the trace, so its derivative is not known; "
        "differentiate the jitted function"
    )


define(
    callback,
    key="callback",
    vjp=_refuse_derivative,
    jvp=_refuse_derivative,
    mask=masks.anywhere,
    batch=lambda batch, op, *operands, **parameters: batch.loop(op, operands, parameters),
    gives_sequence=True,
    infer=_infer,
    reads_data=True,
    show=lambda writer, *operands, function: (
        f"call back {function.name}({', '.join(map(writer.text, operands))})"
    ),
)


@primitive()
def exported(x: Any, /) -> list[Any]:
    """Notes that the function made an ndarray or a float of x, which a tape does not allow."""
    return []


define(
    exported,
    key="exported",
    forward=_refuse_derivative,
    vjp=_refuse_derivative,
    jvp=_refuse_derivative,
    mask=masks.anywhere,
    batch=lambda batch, op, x: op(batch.data(x)),
    gives_sequence=True,
    infer=lambda x: ([], None),
    is_identity=True,
)

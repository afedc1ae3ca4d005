"""Spec: an array's shape and dtype, on which ops work as they do on the array."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from .. import _ops as zt
from .._compiler.graph import Slot, replaced
from .._compiler.tracing import Number, Tape, Traced
from .._primitives import indexing as _indexing
from .._transforms.reverse import data_of, is_tracked
from .._ztensor import check_abstract
from . import trees
from .abstract import Blank, known_shape
from .saving import stand_in


class Spec(Blank):
    """The shape and dtype of an array, with None for a length that is unknown.

    An op given a Spec gives Specs, or raises what it would for the arrays. Unknown is not zero: it
    is any length, 0 included, and a call is refused only if no length would do. Specs are equal if
    their shapes and dtypes are; `zt.equal` is the elementwise op.

    >>> zt.Spec((None, 3), "float32") @ zt.Spec((3, 0), "float64")
    Spec((None, 0), 'float64')
    """

    __slots__ = ("_dtype", "_shape")
    __module__ = "ztensor"

    def __init__(
        self, shape: SupportsIndex | Sequence[SupportsIndex | None], dtype: DTypeLike
    ) -> None:
        if shape is None or dtype is None:
            raise TypeError("Spec: the rank and the dtype must be known; only a length can be None")
        lengths: tuple[Any, ...] = tuple(shape) if np.iterable(shape) else (shape,)
        # NumPy knows this name only once ml_dtypes has been imported, which an op sees to.
        is_named = isinstance(dtype, str) and dtype == "bfloat16"
        self._dtype: np.dtype[Any] = np.dtype(zt.zeros(0, dtype=dtype).dtype if is_named else dtype)
        if any(isinstance(length, int | np.integer) and length < 0 for length in lengths):
            raise ValueError(f"Spec: {lengths} has a negative length; an unknown one is None")
        check_abstract(Slot(lengths, self._dtype))
        self._dtype = self._dtype if self._dtype.isnative else self._dtype.newbyteorder()
        self._shape = tuple(None if n is None else operator.index(n) for n in lengths)

    @property
    def shape(self) -> tuple[int | None, ...]:
        """The length of each axis, or None where that is unknown."""
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """In native byte order."""
        return self._dtype

    @property
    def size(self) -> Any:
        """The number of elements: 0 if any length is, and else None if any length is unknown."""
        product = math.prod(length for length in self._shape if length is not None)
        return None if product and None in self._shape else product

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and (self.shape, self.dtype) == (other.shape, other.dtype)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype))

    def __repr__(self) -> str:
        return f"Spec({self.shape}, {self.dtype.name!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Spec, (self.shape, self.dtype)

    def _update(self, operator: Any, other: Any) -> Any:
        return operator(self, other)

    def _refuse(self, action: str, advice: str = "") -> NoReturn:
        raise TypeError(f"{action} needs data, and a Spec has none")

    def _answer(self, op: Any, operands: tuple[Any, ...], parameters: dict[str, Any]) -> Any:
        return self if op is stand_in else describe(op, *operands, **parameters)

    # These take several ops, and pass lengths from one to the next.

    def __getitem__(self, key: Any) -> Any:
        return describe(_indexing.index, self, trees.map_leaves(data_of, key))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if any(map(is_tracked, trees.leaves_of([args, kwargs]))):
            return super().__array_function__(function, types, args, kwargs)
        args, kwargs = trees.map_leaves(data_of, (args, kwargs))
        return describe(function, *args, **kwargs)


def describe(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The result of a call with Specs among its arguments, from a trace that is then dropped."""

    def traced(x: Blank) -> Traced:
        if not isinstance(x, Spec):
            raise TypeError(f"a Spec has no data, so it cannot be combined with {x!r}")
        return Traced(tape, Slot(x.shape, x.dtype))

    def described(y: Any) -> Spec | None:
        return None if isinstance(y, Number) else Spec(known_shape(y), y.dtype)

    with Tape(is_kept=False) as tape:
        args, kwargs = replaced(Blank, traced, (args, kwargs))
        return replaced(Traced | np.ndarray | np.generic, described, function(*args, **kwargs))

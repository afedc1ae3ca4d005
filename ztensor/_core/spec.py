"""Spec: an array's shape and dtype, on which ops work as they do on the array."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from .. import _ops as zt
from .._ztensor import TensorBase, check_abstract, tracers_in
from . import trees
from .abstract import SHAPES, Variable
from .array import Array
from .hooks import hooks
from .levels import bare, known_shape
from .refusals import is_asked_by_sparse_product


class Spec(Array):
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
        # Unlike `tuple`, unpacking refuses an enormous length at once in every Python.
        lengths: tuple[Any, ...] = (*shape,) if np.iterable(shape) else (shape,)
        # NumPy knows this name only once ml_dtypes has been imported, which an op sees to.
        is_named = isinstance(dtype, str) and dtype == "bfloat16"
        self._dtype: np.dtype[Any] = np.dtype(zt.zeros(0, dtype=dtype).dtype if is_named else dtype)
        if any(isinstance(length, int | np.integer) and length < 0 for length in lengths):
            raise ValueError(f"Spec: {lengths} has a negative length; an unknown one is None")
        check_abstract(Variable(lengths, self._dtype))
        self._dtype = self._dtype if self._dtype.isnative else self._dtype.newbyteorder()
        self._shape = tuple(None if n is None else operator.index(n) for n in lengths)

    @property
    def shape(self) -> tuple[int | None, ...]:  # type: ignore[override]
        """The length of each axis, or None where that is unknown."""
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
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

    def _read(self, action: str, advice: str = "") -> NoReturn:
        SHAPES.check_readable(self, action, advice)

    def copy(self, order: Any = "C") -> "Spec":
        """An equal Spec."""
        return self

    def __float__(self) -> NoReturn:
        self._read("float()")

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        if is_asked_by_sparse_product():
            return np.array(None)
        self._read("conversion to an ndarray")

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise TypeError("a Spec cannot be assigned into")

    # These take several ops, and pass lengths from one to the next.

    def __getitem__(self, key: Any) -> Any:
        return describe(hooks.index, self, key)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return describe(function, *args, **kwargs)


def as_abstract(x: Any) -> Any:
    """A Spec as a Tensor without data, whose unknown lengths can be computed with."""
    return SHAPES.wrap(Variable(x.shape, x.dtype)) if isinstance(x, Spec) else x


def as_spec(y: Any) -> Any:
    """The way back. An unknown number becomes None."""
    if isinstance(y, TensorBase) and y._level is not SHAPES and y._level is not None:
        return y
    is_number = isinstance(y, TensorBase) and getattr(y._payload, "is_number", False)
    return None if is_number else Spec(known_shape(y), y.dtype)


def describe(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The result of a call with Specs among its arguments: Specs, unless a transform is at work."""
    is_followed = any(isinstance(bare(x), TensorBase) for x in tracers_in(args, kwargs))
    args, kwargs = trees.replaced(Spec, as_abstract, (args, kwargs))
    result = function(*args, **kwargs)
    if is_followed:
        return result
    arrays = TensorBase | np.ndarray | np.generic
    return trees.map_leaves(lambda y: as_spec(y) if isinstance(y, arrays) else y, result)

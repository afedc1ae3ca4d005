"""Where a user's call enters and leaves a transform: arrays become Tensors, and Tensors arrays."""

import functools
import sys
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core import trees
from .._core.abstract import SHAPES, is_abstract
from .._core.levels import bare, known_shape
from .._core.number import Number
from .._core.reading import as_ndarray
from .._core.spec import Spec, as_abstract, as_spec
from .._core.tracking import constant
from .._core.updates import check_read
from .._ztensor import DeviceArray, TensorBase, Tracer, is_tracking, tracers_in, wrap

Function = Callable[..., Any]


def as_array(x: Any, label: str, name: str) -> Any:
    """An array of native byte order, or a snapshot of a Tensor that a transform follows."""
    if isinstance(x, Tracer):
        check_read(x)
        x = zt.astype(x, x.dtype) if isinstance(x, Number) else as_abstract(x)
        return bare(x if is_tracking() else constant(x))
    if isinstance(x, DeviceArray):
        return x
    array = x if type(x) is np.ndarray else as_ndarray(x, label, name)
    if array.dtype.kind not in "biufcV":
        raise TypeError(f"{label}: {name} must be made of numbers, not of {type(x).__name__}")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


class Boundary:
    """Gives results back as the arguments came: as Tensors, as Specs or as arrays of their own."""

    def __init__(self, *arguments: Any) -> None:
        self._gives_tensors = any(isinstance(x, TensorBase) for x in tracers_in(arguments))

    def note(self, leaves: Iterable[Any]) -> None:
        self._gives_tensors |= any(isinstance(x, TensorBase) for x in leaves)

    def export(
        self, values: Sequence[Any], borrowed: Iterable[Any] = (), is_shared: bool = False
    ) -> list[Any]:
        """No array among the results shares memory with another, or with one that is `borrowed`.

        With `is_shared` the values may be held elsewhere too, and are copied.
        """
        values = [
            bare(y if is_tracking() or not isinstance(y, TensorBase) else constant(y))
            for y in values
        ]
        levels = {y._level for y in values if isinstance(y, TensorBase)}
        gives_tensors = self._gives_tensors or bool(levels - {SHAPES})
        taken = {*map(id, borrowed)}
        results = []
        for y in values:
            if isinstance(y, np.ndarray):
                is_own = (
                    y.base is None and y.flags.writeable and id(y) not in taken and not is_shared
                )
                # A Tensor may share its memory, but not with the caller's arrays.
                needs_copy = not is_own and (not gives_tensors or bool(taken and borrowed))
                taken.add(id(y))
                y = y[()] if y.ndim == 0 else y.copy("K") if needs_copy else y
            elif is_shared and is_abstract(y) and not y._level.is_tape and known_shape(y):
                y = +y  # a copy, as the eager call makes
            if gives_tensors or isinstance(y, DeviceArray):
                results.append(wrap(y))
            else:
                results.append(as_spec(y) if isinstance(y, TensorBase) else y)
        return results

    def export_aux(self, aux: Any) -> Any:
        """Anything but a Tensor in it stays as it is."""
        tensors = [y for y in trees.leaves_of(aux) if isinstance(y, TensorBase)]
        exported = iter(self.export(tensors, is_shared=True))
        return trees.map_leaves(lambda y: next(exported) if isinstance(y, TensorBase) else y, aux)


def with_abstract_specs(arguments: Any) -> Any:
    has_specs = any(isinstance(x, Spec) for x in tracers_in(arguments))
    return trees.replaced(Spec, as_abstract, arguments) if has_specs else arguments


def zeros_where_none(values: Sequence[Any], models: Sequence[Any]) -> list[Any]:
    pairs = zip(values, models, strict=True)
    return [bare(zt.zeros_like(model)) if value is None else value for value, model in pairs]


class Transformed:
    """What `transform(f, *options)` gives. A class and no closure, so that it pickles.

    A call of it is `run(name, f, *options, args, kwargs)`.
    """

    def __init__(self, transform: Any, run: Function, f: Function, *options: Any) -> None:
        if not callable(f):
            raise TypeError(f"{transform.__name__} takes a function, not {type(f).__name__}")
        self._transform, self._run, self.__wrapped__, self._options = transform, run, f, options
        self.__name__ = f"{transform.__name__}({getattr(f, '__name__', type(f).__name__)})"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._run(self._transform.__name__, self.__wrapped__, *self._options, args, kwargs)

    def __reduce__(self) -> str | tuple[Any, ...]:
        return self._transform, (self.__wrapped__, *self._options)

    def __repr__(self) -> str:
        return f"{self._transform.__name__}({self.__wrapped__!r})"


class Decorator:
    """Stands in for a function: it has its name and docstring, and can be a method."""

    def __init__(self, f: Function) -> None:
        functools.update_wrapper(self, f, updated=())

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def _recipe(self) -> tuple[Any, ...]:
        raise NotImplementedError

    def __reduce__(self) -> str | tuple[Any, ...]:
        # As a decorator it has taken the function's name, which pickle would look up.
        name = getattr(self, "__qualname__", "")
        found: Any = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else self._recipe()

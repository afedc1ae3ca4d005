"""NumPy's operators and methods, for classes whose instances the ops accept."""

import functools
import math
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from .. import _ops as zt
from .. import _ztensor
from .._ztensor import TensorBase, Tracer, dispatch, is_watched
from . import labels
from .devices import move
from .diagnostics import package_of, transforming
from .hooks import hooks
from .levels import known_shape, trace_with_data
from .reading import is_unreadable, wants_the_call
from .special_cases import check_special_case

Operator = Callable[[Any, Any], Any]


_ORDINARY = frozenset([float, int, np.ndarray, np.float64])


def _repeats(n: Any, other: Any) -> bool:
    """Whether `other * n` repeats a list, since under a transform n stands for a NumPy integer."""
    if not isinstance(other, list | tuple) or n.ndim or n.dtype.kind not in "iu":
        return False
    is_constant = isinstance(n, TensorBase) and n._level is None
    return bool(trace_with_data(n)) or (is_constant and transforming.makes_tensors)


def _operator(op: Callable[..., Any], is_reflected: bool = False) -> Operator:
    def general(self: Any, other: Any) -> Any:
        if op is zt.multiply and isinstance(other, np.matrix) and self.ndim:
            raise TypeError(
                f"`*` of an np.matrix and a {type(self).__name__} could mean either product; write "
                "`@` or np.multiply, after converting the matrix with np.asarray"
            )
        if wants_the_call(other) or (op is zt.multiply and _repeats(self, other)):
            return NotImplemented
        return dispatch(op, (other, self) if is_reflected else (self, other), {})

    return _ztensor.Operator(op, is_reflected, general)


def _reflected(op: Callable[..., Any]) -> Operator:
    return _operator(op, is_reflected=True)


def _in_place(operate: Operator) -> Operator:
    return lambda self, other: self._update(operate, other)


def _equality(op: Callable[..., Any]) -> Operator:
    """Leaves `t == None` and `t == "auto"` to Python, for which they are unequal."""
    compare = _operator(op)

    def method(self: Any, other: Any) -> Any:
        if other is None or isinstance(other, str):
            return NotImplemented
        if type(other) in (int, float) and package_of(caller := sys._getframe(1)) == "scipy":
            check_special_case(caller, self, other)
        return compare(self, other)

    return method


def _method(op: Any) -> Callable[..., Any]:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        return op(self, *args, **kwargs)

    home = "zt" if op.__module__ == "ztensor" else "np"
    method.__name__, method.__doc__ = op.__name__, f"`{home}.{op.__name__}`, as a method."
    return method


_NUMPY_ONLY = frozenset(["initial", "mean", "mode", "out"])


def _with_numpy_options(op: Any, count: int = 1) -> Callable[..., Any]:
    """NumPy's function takes a call with its own options, or more than `count` by position."""

    @functools.wraps(_method(op))
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if len(args) > count or not _NUMPY_ONLY.isdisjoint(kwargs):
            return getattr(np, op.__name__)(self, *args, **kwargs)
        return op(self, *args, **kwargs)

    return method


def _reduction(op: Any) -> Callable[..., Any]:
    reduce = _with_numpy_options(op)

    @functools.wraps(reduce)
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if is_watched(self):
            labels.check_defaults(self, op, args, kwargs)
        return reduce(self, *args, **kwargs) if kwargs or args[1:] else op(self, *args)

    return method


def _spread(arguments: tuple[Any, ...]) -> Any:
    """NumPy's methods take a shape or axes either as one sequence or spread out."""
    return arguments[0] if len(arguments) == 1 else arguments


class Array(Tracer):
    """What Tensor and Spec share. A subclass has `shape` and `dtype`."""

    __slots__ = ()
    __pandas_priority__ = 5000  # above a DataFrame's, so that `series * tensor` is left to us

    shape: tuple[Any, ...]
    dtype: np.dtype[Any]

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(known_shape(self))

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> Any:
        """The bytes in all elements."""
        return self.size and self.size * self.itemsize

    @property
    def T(self) -> Any:
        """The same with its axes reversed."""
        return self.transpose()

    @property
    def mT(self) -> Any:
        """The same with its last two axes swapped."""
        return zt.moveaxis(self, -1, -2)

    @property
    def real(self) -> Any:
        """The real part, which is this array itself unless that is complex."""
        return self._part(zt.real) if self.dtype.kind == "c" else self

    @real.setter
    def real(self, values: Any) -> None:
        self._assign_part(values, is_real=True)

    @property
    def imag(self) -> Any:
        """The imaginary part."""
        return self._part(zt.imag)

    @imag.setter
    def imag(self, values: Any) -> None:
        self._assign_part(values, is_real=False)

    def _part(self, op: Any) -> Any:
        return op(self)

    def _assign_part(self, values: Any, is_real: bool) -> None:
        raise AttributeError(f"a {type(self).__name__} has no data to assign into")

    def transpose(self, *axes: Any) -> Any:
        """`zt.permute_dims`, with the axes as one sequence or spread out."""
        order = _spread(axes) if axes else None
        return zt.permute_dims(self, range(self.ndim)[::-1] if order is None else order)

    def reshape(self: Any, *shape: Any, order: Any = "C", copy: bool | None = None) -> Any:
        """`np.reshape`, with the shape as one sequence or spread out."""
        if order == "C" and copy is None:
            return zt.reshape(self, _spread(shape))
        return np.reshape(self, _spread(shape), order=order, copy=copy)

    def ravel(self: Any, order: Any = "C") -> Any:
        """The elements as a vector, by default in C order."""
        return zt.reshape(self, -1) if order == "C" else np.ravel(self, order)

    def flatten(self, order: Any = "C") -> Any:
        """A copy of the elements as a vector, by default in C order."""
        return zt.reshape(self if order == "C" else self.ravel(order), -1, copy=True)

    def astype(
        self,
        dtype: Any,
        order: Any = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Any:
        """`zt.astype`, with the options of NumPy's method."""
        if casting != "unsafe":
            np.empty(0, self.dtype).astype(dtype, casting=casting)  # which checks it
        converted = zt.astype(self, dtype, copy=copy)
        return converted if order == "K" else np.asarray(converted, order=order, like=converted)

    def choose(self, choices: Any, out: Any = None, mode: Any = "raise") -> Any:
        """`np.choose`, as a method."""
        # NumPy's own dispatch would loop over the rows of an array of choices.
        return self.__array_function__(np.choose, (), (self, choices, out, mode), {})

    def compress(self: Any, condition: Any, axis: int | None = None, out: Any = None) -> Any:
        """`np.compress`, as a method."""
        return np.compress(condition, self, axis, out)

    def copy(self, order: Any = "C") -> Self:
        """A copy, by default in C order, which later updates of this array leave as it is."""
        if order != "C":
            return np.copy(self, order)  # type: ignore[call-overload,no-any-return]
        copy: Self = +self if self.ndim < 2 else zt.reshape(self, self.shape, copy=True)
        return copy

    def _update(self, operate: Operator, other: Any) -> Any:
        """`y += x` is `y = y + x`."""
        return operate(self, other)

    def _read(self, action: str, advice: str = "") -> Any:
        """The array inside, whatever derivative is being taken through it."""
        raise NotImplementedError

    def __len__(self) -> int:
        shape = known_shape(self)
        if not shape:
            raise TypeError(f"a {type(self).__name__} of rank 0 has no length")
        if shape[0] is not None:
            return int(shape[0])
        if not trace_with_data(self):
            self._read("len() or a loop over an axis of unknown length", "use x.shape[0]")
        return operator.index(self.shape[0])

    def __bool__(self) -> bool:
        action = "Python's control flow (if, while, and, or, min, max)"
        # Under jit what is read must be the same in later calls, so no more is read than is needed.
        truth = self != 0 if self.dtype.kind != "b" and trace_with_data(self) else self
        return bool(truth._on_host(action, "choose with zt.where"))

    def __index__(self) -> int:
        advice = "zt.zeros, zt.arange and zt.take accept it"
        return operator.index(self._on_host("use as a Python integer", advice))

    def __int__(self) -> int:
        whole: Any = zt.trunc(self) if self.dtype.kind == "f" and trace_with_data(self) else self
        return int(whole._on_host("int()", "use zt.astype").item())

    def item(self, *index: Any) -> Any:
        """The one element, or that at an index, as a Python number, which carries no gradient."""
        if index:  # of which jit then reads no more than that element
            key = _spread(index)
            is_flat = not isinstance(key, tuple)
            return (zt.reshape(self, -1) if is_flat else self)[key].item()
        return self._on_host(".item()").item()

    def _on_host(self, action: str, advice: str = "") -> Any:
        return np.asarray(move(self._read(action, advice), to="cpu"))

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        return hooks.index(self, key)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        for x in (*args, *kwargs.get("out", ())) if kwargs else args:
            if x is not self and type(x) not in _ORDINARY and wants_the_call(x):
                return NotImplemented
        return hooks.array_ufunc(ufunc, method, args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if any(map(is_unreadable, types)):
            return NotImplemented
        return hooks.array_function(function, args, kwargs)

    __add__, __radd__ = _operator(zt.add), _reflected(zt.add)
    __sub__, __rsub__ = _operator(zt.subtract), _reflected(zt.subtract)
    __mul__, __rmul__ = _operator(zt.multiply), _reflected(zt.multiply)
    __truediv__, __rtruediv__ = _operator(zt.divide), _reflected(zt.divide)
    __floordiv__, __rfloordiv__ = _operator(zt.floor_divide), _reflected(zt.floor_divide)
    __mod__, __rmod__ = _operator(zt.remainder), _reflected(zt.remainder)
    __pow__, __rpow__ = _operator(zt.pow), _reflected(zt.pow)
    __matmul__, __rmatmul__ = _operator(zt.matmul), _reflected(zt.matmul)
    __and__, __rand__ = _operator(zt.bitwise_and), _reflected(zt.bitwise_and)
    __or__, __ror__ = _operator(zt.bitwise_or), _reflected(zt.bitwise_or)
    __xor__, __rxor__ = _operator(zt.bitwise_xor), _reflected(zt.bitwise_xor)
    __lshift__, __rlshift__ = _operator(zt.bitwise_left_shift), _reflected(zt.bitwise_left_shift)
    __rshift__, __rrshift__ = _operator(zt.bitwise_right_shift), _reflected(zt.bitwise_right_shift)
    __iadd__, __isub__, __imul__, __ipow__ = map(_in_place, (__add__, __sub__, __mul__, __pow__))
    __itruediv__, __ifloordiv__, __imod__ = map(_in_place, (__truediv__, __floordiv__, __mod__))
    __imatmul__, __iand__, __ior__, __ixor__ = map(
        _in_place, (__matmul__, __and__, __or__, __xor__)
    )
    __ilshift__, __irshift__ = map(_in_place, (__lshift__, __rshift__))
    __lt__, __le__ = _operator(zt.less), _operator(zt.less_equal)
    __gt__, __ge__ = _operator(zt.greater), _operator(zt.greater_equal)
    __eq__, __ne__ = _equality(zt.equal), _equality(zt.not_equal)
    __hash__ = object.__hash__
    __neg__, __abs__, __invert__ = _method(zt.negative), _method(zt.abs), _method(zt.bitwise_not)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __pos__(self) -> Self:
        return zt.astype(self, self.dtype)  # type: ignore[no-any-return]

    conj = conjugate = _method(zt.conj)
    squeeze, nonzero = map(_method, (zt.squeeze, zt.nonzero))
    clip, take = _with_numpy_options(zt.clip, 2), _with_numpy_options(zt.take, 2)
    sum, prod, mean, var, std = map(_reduction, (zt.sum, zt.prod, zt.mean, zt.var, zt.std))
    max, min, any, all = map(_reduction, (zt.max, zt.min, zt.any, zt.all))
    argmax, argmin, round = map(_with_numpy_options, (zt.argmax, zt.argmin, zt.round))
    cumsum, dot, repeat, swapaxes = map(_method, (np.cumsum, np.dot, np.repeat, np.swapaxes))
    cumprod = _method(np.cumprod)
    diagonal, trace, argsort = map(_method, (np.diagonal, np.trace, np.argsort))
    argpartition, searchsorted = map(_method, (np.argpartition, np.searchsorted))

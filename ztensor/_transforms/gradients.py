"""grad and its relatives: functions of arrays in, functions of arrays out."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core import trees
from .._core.abstract import Blank, known_shape
from .._core.dispatch import frozen
from .._core.labels import labels_of
from .._core.reading import as_ndarray
from .._core.tensor import Tensor, is_floating, wrap
from .._core.updates import check_read
from .._ztensor import Deferred, is_tracking
from . import reverse as engine
from .calls import Trace

Function = Callable[..., Any]
Argnums = int | Sequence[int]


class _Call:
    """A traced call of a user's function, with arrays turned into Tensors and back."""

    def __init__(self, name: str, f: Function, args: Any, kwargs: Any, argnums: Argnums) -> None:
        self.name = name
        numbers = np.asarray(argnums)
        is_single = numbers.ndim == 0
        positions = [self._position(k, len(args)) for k in numbers.ravel().tolist()]
        if len(set(positions)) < len(positions):
            raise ValueError(f"{name}: argnums = {argnums} names an argument twice")
        self.gives_tensors = any(isinstance(x, Tensor) for x in trees.leaves_of([args, kwargs]))
        args = list(args)
        for k in positions:
            args[k] = trees.map_leaves(functools.partial(self._lift, k), args[k])
        self.inputs = args[positions[0]] if is_single else tuple(args[k] for k in positions)
        self.trace = Trace(functools.partial(f, **kwargs) if kwargs else f, args, positions)
        self.outputs = [self._output(y) for y in trees.leaves_of(self.trace.value)]

    def _position(self, argnum: Any, count: int) -> int:
        if not isinstance(argnum, int):
            raise TypeError(f"{self.name}: argnums must hold integers, not {argnum!r}")
        if not -count <= argnum < count:
            raise TypeError(
                f"{self.name}: argnums is {argnum}, but {count} arguments came by position"
            )
        return argnum % count

    def _lift(self, position: int, x: Any) -> Tensor:
        name = f"argument {position}"
        data: Any = x if isinstance(x, Deferred) else frozen(as_ndarray(x, self.name, name))
        if not is_floating(data.dtype):
            raise TypeError(
                f"{self.name}: {name} must be floating, not {data.dtype}; "
                "write 2.0 for 2, or choose another argument with argnums"
            )
        check_read(x)
        lifted = engine.as_tensor(data if data.dtype.isnative else zt.astype(data, data.dtype))
        if lifted is not x:
            lifted._labels = labels_of(x) or None
        return lifted

    def _output(self, y: Any) -> Tensor:
        data: Any = y if isinstance(y, Deferred) else frozen(as_ndarray(y, self.name, "the result"))
        check_read(y)
        if data.dtype.kind not in "biufV":
            raise TypeError(
                f"{self.name}: the function returned {type(y).__name__}, not real numbers"
            )
        return engine.as_tensor(data)

    def export(self, values: Sequence[Any], is_shared: bool = False) -> list[Any]:
        """Tensors if any came in or an outer scope tracks these; else arrays of their own."""
        if is_tracking() and any(map(engine.is_tracked, values)):
            return [engine.as_tensor(value) for value in values]
        arrays, seen = [], set()
        for data in map(engine.data_of, values):
            if self.gives_tensors or not isinstance(data, np.ndarray | np.generic | Deferred):
                data = wrap(data)
            elif isinstance(data, Blank) and is_shared and data.ndim:
                data = data.copy()
            elif isinstance(data, np.ndarray):
                is_own = not is_shared and data.base is None and id(data) not in seen
                seen.add(id(data))
                data = data[()] if data.ndim == 0 else data if is_own else data.copy("K")
            arrays.append(data)
        return arrays

    def value(self) -> Any:
        return trees.with_leaves(self.trace.value, self.export(self.outputs, is_shared=True))

    def pull(self, douts: Any, releases: bool) -> list[Any]:
        pairs = zip(trees.leaves_of(self.inputs), self.trace.pull(douts, releases), strict=True)
        return [
            zt.zeros_like(x._payload) if gradient is None else gradient for x, gradient in pairs
        ]

    def gradient(self) -> Any:
        value = self.trace.value
        if value is None or isinstance(value, dict | list | tuple):
            raise TypeError(
                f"{self.name}: the function must return one number, not {type(value).__name__}"
            )
        shape = known_shape(self.outputs[0])
        if any(length != 1 for length in shape):
            raise ValueError(
                f"{self.name}: the function must return one number, not shape {shape}; "
                "sum it, or use zt.jacobian"
            )
        return trees.with_leaves(self.inputs, self.export(self.pull(1.0, releases=True)))

    def jacobian_of(self, position: int) -> Any:
        """One backward pass for each element of this output."""
        y, douts = self.outputs[position], [None] * len(self.outputs)
        ones = zt.ones_like(y._payload, dtype="int64", shape=y.size)
        ranks = zt.reshape(zt.cumulative_sum(ones), y.shape)
        rows = []
        for rank in range(1, y.size + 1):
            douts[position] = zt.equal(ranks, rank)
            rows.append(self.pull(trees.with_leaves(self.trace.value, douts), releases=False))
        blocks = []
        for k, x in enumerate(trees.leaves_of(self.inputs)):
            shape = (*y.shape, *x.shape)
            column = [row[k] for row in rows]
            blocks.append(
                zt.reshape(zt.stack(column), shape)
                if rows
                else zt.zeros_like(x._payload, shape=shape)
            )
        return trees.with_leaves(self.inputs, self.export(blocks))


def _transformed(name: str, f: Function, argnums: Argnums, finish: Function) -> Function:
    if not callable(f):
        raise TypeError(f"{name} takes a function, not {type(f).__name__}")
    return _Transformed(name, f, argnums, finish)


class _Transformed:
    """A class rather than a closure, so that it can be pickled and sent to another process."""

    def __init__(self, name: str, f: Function, argnums: Argnums, finish: Function) -> None:
        self._name, self.__wrapped__, self._argnums, self._finish = name, f, argnums, finish
        self.__name__ = f"{name}({getattr(f, '__name__', type(f).__name__)})"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._finish(_Call(self._name, self.__wrapped__, args, kwargs, self._argnums))

    def __reduce__(self) -> tuple[Any, ...]:
        f: Any = self.__wrapped__
        return globals()[self._name], (
            f.__wrapped__ if self._name == "hessian" else f,
            self._argnums,
        )

    def __repr__(self) -> str:
        return f"{self._name}({self.__wrapped__!r})"


def _value_and_gradient(call: _Call) -> tuple[Any, Any]:
    gradient = call.gradient()
    return call.value(), gradient


def _jacobians(call: _Call) -> Any:
    return trees.with_leaves(call.trace.value, map(call.jacobian_of, range(len(call.outputs))))


def grad(f: Function, argnums: Argnums = 0) -> Function:
    """The function that gives the gradient of `f`, which must return one number.

    The argument at `argnums` may be an array, a float, or lists, tuples and dicts of them, and its
    gradient has the same structure, shapes and dtypes: zeros where `f` does not depend on it, as
    when it meets only empty arrays. A sequence of `argnums` gives a tuple.

    >>> zt.grad(lambda x: np.sum(x**3))(np.array([1.0, 2.0]))
    array([ 3., 12.])
    """
    return _transformed("grad", f, argnums, _Call.gradient)


def value_and_grad(f: Function, argnums: Argnums = 0) -> Function:
    """As `grad`, but gives `(value, gradient)`: what `scipy.optimize.minimize(jac=True)` takes.

    A loss that is a sum over no data gives 0 and zeros, so those of partitions can be added up.

    >>> loss = zt.value_and_grad(lambda w, x: zt.sum(zt.square(w * x)))
    >>> [tuple(map(float, loss(3.0, x))) for x in (np.ones(2), np.ones(0))]
    [(18.0, 12.0), (0.0, 0.0)]
    """
    return _transformed("value_and_grad", f, argnums, _value_and_gradient)


def jacobian(f: Function, argnums: Argnums = 0) -> Function:
    """The function that gives the Jacobian of `f`, of shape `f(x).shape + x.shape`.

    Either shape may be empty. It takes one backward pass for each element of `f(x)`. Where `f`
    returns a structure, each of its arrays is replaced by the structure of the argument.
    """
    return _transformed("jacobian", f, argnums, _jacobians)


def hessian(f: Function, argnums: Argnums = 0) -> Function:
    """The function that gives the second derivatives of `f`, of shape `x.shape + x.shape`.

    They are zeros where `f` meets only empty arrays, and an empty `x` gives an empty result.

    >>> zt.hessian(zt.prod)(np.array([2.0, 3.0])).tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """
    return _transformed(
        "hessian", _transformed("hessian", f, argnums, _Call.gradient), argnums, _jacobians
    )


def vjp(f: Function, *args: Any, argnums: Argnums | None = None) -> tuple[Any, Function]:
    """`f(*args)`, and a function that takes a `dout` like that value to the arguments' gradients.

    They come as a tuple with one for each argument, unless `argnums` chooses as in `grad`. The
    function may be called any number of times. If the value is empty, the gradients are zeros.

    >>> value, pull = zt.vjp(zt.multiply, 2.0, 5.0)
    >>> [float(gradient) for gradient in pull(1.0)]
    [5.0, 2.0]
    """
    call = _Call("vjp", f, args, {}, range(len(args)) if argnums is None else argnums)
    return call.value(), lambda dout: trees.with_leaves(
        call.inputs, call.export(call.pull(dout, False))
    )

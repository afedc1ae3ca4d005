"""grad, vjp, jvp and hvp: functions of arrays in, functions of arrays out."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core import trees
from .._core.abstract import inference_under
from .._core.diagnostics import transforming
from .._core.labels import labels_of
from .._core.levels import is_inexact, known_shape, shape_of
from .._core.saving import frozen
from .._core.spec import as_abstract
from .._primitives.checks import require_shape
from .._ztensor import TensorBase, Tracer, tracers_in
from .calls import Boundary, Function, Transformed, as_array, with_abstract_specs, zeros_where_none
from .recording import Recording

Argnums = int | Sequence[int]


class TapedCall:
    """A call of a user's function, with the arguments at `argnums` tracked."""

    def __init__(
        self, name: str, f: Function, argnums: Argnums, has_aux: bool, args: Any, kwargs: Any
    ) -> None:
        self.name, self.boundary, self._has_aux = name, Boundary(args, kwargs), has_aux
        if tracers_in(argnums):
            raise TypeError(f"{name}: argnums must hold integers, not {argnums!r}")
        is_single = type(argnums) is int or np.ndim(argnums) == 0
        numbers = [argnums] if type(argnums) is int else np.asarray(argnums).ravel().tolist()
        positions = [self._position(k, len(args)) for k in numbers]
        if len(set(positions)) < len(positions):
            raise ValueError(f"{name}: argnums = {argnums} names an argument twice")
        chosen = tuple(args[k] for k in positions)
        trees.check_fields(chosen, name)
        given = [(k, x) for k in positions for x in trees.leaves_of(args[k])]
        self.boundary.note(x for _, x in given)
        self.inputs = [self._input(*pair) for pair in given]
        # The structure of a gradient.
        self.structure = trees.map_leaves(lambda _: 0, chosen[0] if is_single else chosen)

        def run(*tracked: Any) -> Any:
            for x, (_, original) in zip(tracked, given, strict=True):
                x._labels = labels_of(original) or None
            arguments, options = with_abstract_specs(([*args], kwargs))
            for k, argument in zip(positions, trees.with_leaves(chosen, tracked), strict=True):
                arguments[k] = argument
            with transforming:
                return trees.map_leaves(self._output, self._without_aux(f(*arguments, **options)))

        self.recording = Recording(run, self.inputs)

    def _position(self, argnum: Any, count: int) -> int:
        if not isinstance(argnum, int):
            raise TypeError(f"{self.name}: argnums must hold integers, not {argnum!r}")
        if not -count <= argnum < count:
            raise TypeError(
                f"{self.name}: argnums is {argnum}, but {count} arguments came by position"
            )
        return argnum % count

    def _input(self, position: int, x: Any) -> Any:
        name = f"argument {position}"
        data = np.asarray(x) if isinstance(x, str) else as_array(x, self.name, name)
        if not is_inexact(data.dtype):
            way = "close over it" if self.name in ("jvp", "hvp") else "choose another with argnums"
            raise TypeError(
                f"{self.name}: {name} must be floating, not {data.dtype}; write 2.0 for 2, {way}, "
                "or give a dataclass's field metadata={'static': True}"
            )
        return data if isinstance(x, Tracer) else frozen(data, shared_from=math.inf)

    def _without_aux(self, value: Any) -> Any:
        if not self._has_aux:
            return value
        if not (isinstance(value, list | tuple) and len(value) == 2):
            raise TypeError(
                f"{self.name}: with has_aux the function must return a pair, (value, aux), not "
                f"{type(value).__name__}"
            )
        self._aux = value[1]
        return value[0]

    def _output(self, y: Any) -> Any:
        try:
            data = as_array(y, self.name, "the result")
        except TypeError:
            if hasattr(y, "__array__"):
                raise
            data = None
        if data is None:
            raise TypeError(f"{self.name}: the function returned {type(y).__name__}, not numbers")
        return data if isinstance(y, Tracer) else frozen(data, shared_from=math.inf)

    def value(self) -> Any:
        exported = self.boundary.export(self.recording.outputs, is_shared=True)
        return trees.with_leaves(self.recording.value, exported)

    def aux(self) -> tuple[Any, ...]:
        """A tuple of one, or of none without `has_aux`."""
        return (self.boundary.export_aux(self._aux),) if self._has_aux else ()

    def with_aux(self, result: Any) -> Any:
        return (result, *self.aux()) if self._has_aux else result

    def like_inputs(self, gradients: Sequence[Any]) -> Any:
        return trees.with_leaves(self.structure, self.boundary.export(gradients))

    def run_pass(self, compute: Callable[[], Any]) -> Any:
        level = inference_under(self.recording.outputs)
        return level.run_pass(compute) if level else compute()

    def pull(self, douts: Sequence[Any], releases: bool) -> Any:
        if level := inference_under(self.recording.outputs):
            kept = frozen(douts)
            gradients = level.run_pass(lambda: self.recording.pull(kept, releases=False))
        else:
            gradients = self.recording.pull(douts, releases)
        return self.like_inputs(zeros_where_none(gradients, self.inputs))

    def gradient(self) -> Any:
        value = self.recording.value
        if not trees.is_leaf(value):
            advice = "; give has_aux=True if it is (value, aux)" if isinstance(value, tuple) else ""
            raise TypeError(
                f"{self.name}: the function must return one number, not "
                f"{type(value).__name__}{advice}"
            )
        shape = known_shape(value)
        if any(length != 1 for length in shape):
            raise ValueError(
                f"{self.name}: the function must return one number, not shape {shape}; "
                "sum it, or use zt.jacobian"
            )
        if value.dtype.kind == "c":
            raise TypeError(
                f"{self.name}: the function must return a real number, not {value.dtype}; "
                "take its real part or its abs, or use zt.jacobian"
            )
        return self.pull([1.0], releases=True)

    def directions(self, tangents: Any, name: str) -> list[Any]:
        """One for each input, in its shape and dtype."""
        given = trees.leaves_along(self.structure, tangents, f"{self.name}: {name}")
        self.boundary.note(given)
        directions = []
        for x, tangent in zip(self.inputs, given, strict=True):
            if tangent is not None:
                is_nested = isinstance(tangent, list | tuple) and any(
                    isinstance(y, TensorBase) for y in tangent
                )
                tangent = as_array(zt.stack(tangent) if is_nested else tangent, self.name, name)
                message = f"{self.name}: {name} has shape {{}} where the argument has {{}}"
                require_shape(shape_of(tangent), shape_of(x), ValueError, message)
                tangent = zt.astype(tangent, x.dtype)
            directions.append(tangent)
        return directions


def gradient_of(*arguments: Any) -> Any:
    call = TapedCall(*arguments)
    return call.with_aux(call.gradient())


def _value_and_gradient(*arguments: Any) -> tuple[Any, Any]:
    call = TapedCall(*arguments)
    gradient = call.gradient()
    return call.with_aux(call.value()), gradient


def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The function that gives the gradient of `f`, which must return one number.

    The argument at `argnums` may be an array, a float, or a tree of them, and its gradient has the
    same structure, shapes and dtypes: zeros where `f` does not depend on it, as when it meets only
    empty arrays. A sequence of `argnums` gives a tuple. With `has_aux`, `f` returns `(value, aux)`
    and the result is `(gradient, aux)`.

    >>> zt.grad(lambda x: np.sum(x**3))(np.array([1.0, 2.0]))
    array([ 3., 12.])
    """
    return Transformed(grad, gradient_of, f, argnums, has_aux)


def value_and_grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """As `grad`, but gives `(value, gradient)`: what `scipy.optimize.minimize(jac=True)` takes.

    With `has_aux` it gives `((value, aux), gradient)`. A loss that is a sum over no data gives 0
    and zeros, so those of partitions can be added up.

    >>> loss = zt.value_and_grad(lambda w, x: zt.sum(zt.square(w * x)))
    >>> [tuple(map(float, loss(3.0, x))) for x in (np.ones(2), np.ones(0))]
    [(18.0, 12.0), (0.0, 0.0)]
    """
    return Transformed(value_and_grad, _value_and_gradient, f, argnums, has_aux)


def vjp(
    f: Function, *args: Any, argnums: Argnums | None = None, has_aux: bool = False
) -> tuple[Any, ...]:
    """`f(*args)`, and a function that takes a `dout` like that value to the arguments' gradients.

    They come as a tuple with one for each argument, unless `argnums` chooses as in `grad`. The
    function may be called any number of times. If the value is empty, the gradients are zeros. With
    `has_aux` the aux comes third.

    >>> value, pull = zt.vjp(zt.multiply, 2.0, 5.0)
    >>> [float(gradient) for gradient in pull(1.0)]
    [5.0, 2.0]
    """
    call = TapedCall("vjp", f, range(len(args)) if argnums is None else argnums, has_aux, args, {})

    def pull(dout: Any) -> Any:
        douts = trees.leaves_along(call.recording.value, dout, "dout")
        return call.pull([*map(as_abstract, douts)], releases=False)

    return call.value(), pull, *call.aux()


def jvp(
    f: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """`f(*primals)`, and the rate at which that changes as the primals move along `tangents`.

    Both are tuples of arguments, and each tangent has the structure and shapes of its primal, empty
    or not. With `has_aux`, `f` returns `(value, aux)` and the aux comes third.

    >>> value, rate = zt.jvp(np.sin, (np.zeros(2),), (np.array([1.0, 2.0]),))
    >>> rate
    array([1., 2.])
    """
    if not (isinstance(primals, list | tuple) and isinstance(tangents, list | tuple)):
        raise TypeError("jvp: primals and tangents must be tuples of arguments; write (x,) for one")
    call = TapedCall("jvp", f, range(len(primals)), has_aux, primals, {})
    recording, directions = call.recording, call.directions(tangents, "tangents")
    rates = zeros_where_none(call.run_pass(lambda: recording.push(directions)), recording.outputs)
    return (
        call.value(),
        trees.with_leaves(recording.value, call.boundary.export(rates)),
        *call.aux(),
    )


def _hessian_times(name: str, f: Function, args: Any, kwargs: Any) -> Any:
    if len(args) < 2:
        raise TypeError(f"{name}: the call takes x and v by position, and then f's other arguments")
    x, v, *rest = args
    call = TapedCall(
        name, lambda *a, **k: gradient_of(name, f, 0, False, a, k), 0, False, (x, *rest), kwargs
    )
    return call.pull(call.directions(v, "v"), releases=True)


def hvp(f: Function) -> Function:
    """The function of `(x, v, *args)` that gives the Hessian of `f(x, *args)` in x, times v.

    That is what `scipy.optimize.minimize` takes as `hessp`. It costs a few gradients, and the
    Hessian is never formed. x may be a tree, and v has its structure and shapes, empty or not.

    >>> zt.hvp(lambda x: np.sum(x**3))(np.array([1.0, 2.0]), np.array([1.0, 0.5]))
    array([6., 6.])
    """
    return Transformed(hvp, _hessian_times, f)

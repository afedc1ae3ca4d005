"""Ops that users add, with a rule for one mode. The other mode and the batching follow from it."""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core import trees
from .._core.abstract import inference_under
from .._core.devices import device_of
from .._core.diagnostics import running_rule, warn, warnings_raised
from .._core.dispatch import as_one_array
from .._core.levels import bare, highest_level, is_complex, is_inexact, shape_of
from .._core.record import Primitive, Rule, attach
from .._core.saving import frozen
from .._core.spec import Spec, describe
from .._core.updates import check_read
from .._primitives.checks import require_shape
from .._primitives.derivatives import (
    Tangents,
    broadcast_with,
    conjugated,
    from_parts,
    sum_like,
    times,
)
from .._primitives.matrix_parts import real_part
from .._ztensor import DeviceArray, TensorBase, tracers_in, wrap
from .calls import Decorator, Function, as_array, zeros_where_none
from .recording import Recording
from .vmap import Batch

# Calling a user's function


def _for_user(value: Any) -> Any:
    """An array on the CPU as a read-only one, and any other as a Tensor of the user's own."""
    value = bare(value)
    if isinstance(value, np.ndarray):
        return np.broadcast_to(value, value.shape)
    return wrap(value) if isinstance(value, DeviceArray) else value


def _own_copy(result: Any) -> Any:
    value = bare(result)
    return value if isinstance(value, TensorBase) else zt.full_like(value, value)


def _run(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    with running_rule(bool(tracers_in(args, kwargs))):
        return function(*args, **kwargs)


def _call(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A batch goes to the function whole. If it cannot take that, each example goes alone.

    Under jit likewise: if the function cannot take traced values, it is called back with arrays.
    """
    batch: Any = highest_level(tracers := tracers_in(args, kwargs))
    if trace := inference_under(tracers):
        trace.may_defer = False  # what the function closes over may change
    arguments = trees.replaced(TensorBase | np.ndarray | DeviceArray, _for_user, args)
    if batch.has_data:
        run = functools.wraps(function)(functools.partial(_run, function))
        return batch.trace_or_call_back(run, arguments, kwargs)
    if not isinstance(batch, Batch):
        return _run(function, *arguments, **kwargs)
    try:
        # Code that was written for arrays may update a view with `+=`, which would only warn.
        with warnings_raised():
            result = _run(function, *arguments, **kwargs)
            trees.map_leaves(check_read, result)
            return result
    except Exception:  # another library's, of any kind. A real bug raises again in the loop.
        pass
    return batch.loop(functools.wraps(function)(functools.partial(_call, function)), args, kwargs)


def _fitted(name: str, what: str, found: Any, model: Any) -> Any:
    """A user's gradient, summed to the model's shape, which must broadcast to its own."""
    shape, own = shape_of(found), shape_of(model)
    message = f"{name}: {what}".replace("{", "{{").replace("}", "}}").replace("%", "{1}", 1)
    require_shape(own, shape[max(len(shape) - len(own), 0) :], ValueError, message + " {0}", also=1)
    return sum_like(found, model)


# The op


def _new_op(name: str, run: Rule, vjp: Rule, jvp: Rule, prefers_reverse: bool) -> Primitive:
    op = Primitive(run)
    op.__name__ = name
    attach(op, vjp=vjp, jvp=jvp, batch=_batch, prefers_reverse=prefers_reverse)
    return op


def _batch(batch: Batch, op: Primitive, /, *operands: Any, **parameters: Any) -> Any:
    """Makes an op for the whole batch, so that an outer derivative still uses the user's rule."""
    record, size, is_batched = op._record, batch.size, [*map(batch.holds, operands)]

    def examples(inner: Batch, data: Sequence[Any]) -> list[Any]:
        return [inner.wrap(x) if flag else x for x, flag in zip(data, is_batched, strict=True)]

    def run(*data: Any, **parameters: Any) -> Any:
        with Batch(size) as inner:
            return inner.data(op.run(*examples(inner, data), **parameters))

    def vjp(dout: Any, wanted: Sequence[int], /, *data: Any, **parameters: Any) -> list[Any]:
        assert record.vjp
        with Batch(size) as inner:
            found = inner.data(
                record.vjp(inner.wrap(dout), wanted, *examples(inner, data), **parameters)
            )
        pairs = zip(wanted, found, strict=True)
        return [g if g is None or is_batched[i] else zt.sum(g, 0) for i, g in pairs]

    def jvp(tangents: Tangents, /, *data: Any, **parameters: Any) -> Any:
        assert record.jvp
        with Batch(size) as inner:
            moving = {i: inner.wrap(v) if is_batched[i] else v for i, v in tangents.items()}
            return inner.data(record.jvp(moving, *examples(inner, data), **parameters))

    result = _new_op(op.__name__, run, vjp, jvp, record.prefers_reverse)(
        *map(batch.below, operands), **parameters
    )
    batch.check_below(op.__name__, result)
    return batch.wrap(result)


def _flat(results: Any) -> Any:
    """Tangents as a tape wants them: one, or a list for an op with several results."""
    return results if trees.is_leaf(results) else trees.leaves_of(results)


def _nonlinear_op_in(recording: Recording) -> str | None:
    """An elementwise op on the tape whose derivative depends on its tracked operands."""
    for node in recording.forward_pass.nodes:
        record, wanted = node.record, node.wanted
        if record.second_derivatives is None or (
            record.ignores and all(record.ignores(i, wanted) for i in wanted)
        ):
            continue
        if record.is_piecewise_linear or any(
            {*pair} <= {*wanted} for pair in record.second_derivatives
        ):
            return str(record.name)
    return None


# custom_vjp


def _transposed_vjp(
    run: Rule, vjp: Rule, tangents: Tangents, /, *operands: Any, **parameters: Any
) -> Any:
    """A vjp is linear in dout, so the tangent is the gradient in dout of its product with v.

    That is taken at ones, since a rule may treat a dout of zero apart.
    """
    value, wanted = run(*operands, **parameters), tuple(tangents)
    outputs = trees.leaves_of(value)
    zeros = [bare(zt.zeros_like(y)) for y in outputs]
    moving = [k for k, y in enumerate(outputs) if is_inexact(y.dtype)]

    def gradients(*douts: Any) -> Any:
        filled = dict(enumerate(zeros)) | dict(zip(moving, douts, strict=True))
        return vjp(trees.with_leaves(value, filled.values()), wanted, *operands, **parameters)

    try:
        recording = Recording(gradients, [zt.ones_like(outputs[k]) for k in moving])
    except Exception:  # it hands dout to another library. A real bug raises again below.
        recording = None
    if recording:
        if name := _nonlinear_op_in(recording):
            warn(f"forward mode takes a backward rule to be linear in dout, but it has {name}")
        rates = recording.pull([*tangents.values()], releases=True)
    else:
        rates = [
            _row_by_row(gradients, [zeros[k] for k in moving], k, tangents)
            for k in range(len(moving))
        ]
    found = dict.fromkeys(range(len(outputs))) | dict(zip(moving, rates, strict=True))
    return _flat(trees.with_leaves(value, zeros_where_none([*found.values()], outputs)))


def _row_by_row(gradients: Function, zeros: list[Any], k: int, tangents: Tangents) -> Any:
    """The tangent of result k, from one call of the vjp for each of its elements."""
    y = zeros[k]
    size = math.prod(shape_of(y))

    def rate_along(dout: Any) -> Any:
        rows = gradients(*zeros[:k], bare(zt.reshape(dout, shape_of(y))), *zeros[k + 1 :])
        pairs = zip(tangents.values(), rows, strict=True)
        terms = (real_part(zt.sum(times(v, conjugated(row)))) for v, row in pairs)
        return functools.reduce(zt.add, terms)

    def rate_of(j: int) -> Any:
        unit = zt.eye(1, size, k=j, dtype=y.dtype, device=device_of(y))
        rate = rate_along(unit)
        return from_parts(rate, rate_along(zt.multiply(unit, 1j))) if is_complex(y) else rate

    rates = [*map(rate_of, range(size))]
    return zt.reshape(zt.stack(rates), shape_of(y)) if rates else None


class _CustomVjp(Decorator):
    def __init__(self, forward: Function, backward: Function) -> None:
        super().__init__(forward)
        self._forward, self._backward = forward, backward
        name = getattr(forward, "__name__", "custom_vjp")

        def run(*operands: Any, **parameters: Any) -> Any:
            return trees.map_leaves(_own_copy, _call(forward, *operands, **parameters))

        def vjp(
            dout: Any, wanted: Sequence[int], /, *operands: Any, **parameters: Any
        ) -> list[Any]:
            found = _call(backward, dout, *operands, **parameters)
            found = found if isinstance(found, tuple) else (found,)
            if len(found) != len(operands) or any(found[i] is None for i in wanted):
                raise TypeError(
                    f"{name}: backward must return a gradient for each of {len(operands)} operands"
                )
            what = "backward gave shape % for operand {}, whose shape is"
            return [bare(_fitted(name, what.format(i), found[i], operands[i])) for i in wanted]

        self._op = _new_op(name, run, vjp, functools.partial(_transposed_vjp, run, vjp), True)

    def __call__(self, /, *operands: Any, **parameters: Any) -> Any:
        if not any(isinstance(x, TensorBase) for x in tracers_in(operands, parameters)):
            return _run(self._forward, *operands, **parameters)
        return self._op(*map(as_one_array, operands), **frozen(parameters))

    def _recipe(self) -> tuple[Any, ...]:
        return custom_vjp, (self._forward, self._backward)


def custom_vjp(forward: Callable[..., Any], backward: Callable[..., Any]) -> Callable[..., Any]:
    """An op that computes `forward(*operands, **parameters)` and has `backward` as its gradient.

    `backward(dout, *operands, **parameters)` is called as `zt.backward.<op>` would be, and returns
    a gradient for one operand or a tuple for several. A gradient that is still broadcast is summed
    to its operand's shape. Both functions get read-only arrays, so they may use any library; for
    second derivatives `backward` gets Tensors, and must be differentiable. A batch is offered to
    them as Tensors, and if they raise, example by example. Both are called on empty arrays too.

    >>> import scipy.special as sp
    >>> expi = zt.custom_vjp(sp.expi, lambda dout, x: dout * np.exp(x) / x)
    >>> float(zt.grad(expi)(1.0)) == np.exp(1.0)
    np.True_
    """
    if not (callable(forward) and callable(backward)):
        raise TypeError("custom_vjp takes two functions, forward and backward")
    return _CustomVjp(forward, backward)


# custom_jvp


def _transposed_jvp(jvp: Rule, dout: Any, wanted: Sequence[int], /, *operands: Any) -> list[Any]:
    """A jvp is linear in the tangents, so the gradient is its own, taken at ones."""

    def pull(dout: Any, *operands: Any) -> list[Any]:
        recording = Recording(
            lambda *tangents: jvp(dict(zip(wanted, tangents, strict=True)), *operands),
            [zt.ones_like(operands[i]) for i in wanted],
        )
        if name := _nonlinear_op_in(recording):
            raise TypeError(
                f"custom_jvp: the rule must be linear in the tangents, but it has {name}"
            )
        return recording.pull(trees.leaves_of(dout), releases=True)

    return _call(pull, dout, *operands)  # type: ignore[no-any-return]


class custom_jvp(Decorator):
    """`f`, with a rule of your own for its derivatives in both modes. It works as a decorator.

    Give the rule with `defjvp` or `defjvps`. The arguments may be trees of arrays, empty or not.
    Those at `nondiff_argnums` may be anything, and have no derivative.

    >>> log1pexp = zt.custom_jvp(lambda x: np.log1p(np.exp(x)))
    >>> log1pexp.defjvps(lambda v, y, x: v * zt.sigmoid(x))
    >>> float(zt.grad(log1pexp)(0.0))
    0.5
    """

    def __init__(self, f: Function, nondiff_argnums: Sequence[int] = ()) -> None:
        if not callable(f):
            raise TypeError(f"custom_jvp takes a function, not {type(f).__name__}")
        super().__init__(f)
        self._f, self._fixed = f, sorted(nondiff_argnums)
        self._name = getattr(f, "__name__", "custom_jvp")
        self._rule: Function | None = None
        self._partials: Sequence[Function | None] | None = None

    def defjvp(self, rule: Function) -> Function:
        """Sets `rule(*nondiff, primals, tangents)`, which gives `(value, tangent)`.

        The primals are arrays, which any library can take. The tangent must be linear in the
        tangents, which are Tensors in reverse mode, and so be computed with ops.
        """
        self._rule, self._partials = rule, None
        return rule

    def defjvps(self, *partials: Function | None) -> None:
        """Sets the rule as a sum of one `partial(tangent, value, *primals)` for each argument."""
        if self._fixed:
            raise TypeError("custom_jvp: defjvps cannot be used with nondiff_argnums")
        self._rule, self._partials = None, partials

    def _tangent(self, fixed: Sequence[Any], primals: Any, tangents: Any) -> tuple[Any, Any]:
        if self._partials is not None:
            value = self(*primals)
            pairs = zip(self._partials, tangents, strict=True)
            terms = [trees.leaves_of(f(v, value, *primals)) for f, v in pairs if f is not None]
            sums = (functools.reduce(zt.add, column) for column in zip(*terms, strict=True))
            return value, trees.with_leaves(value, sums) if terms else trees.map_leaves(
                zt.zeros_like, value
            )
        if self._rule is None:
            raise TypeError(f"{self._name} has no rule yet; give it one with defjvp")
        pair = self._rule(*fixed, primals, tangents)
        if not (isinstance(pair, list | tuple) and len(pair) == 2):
            raise TypeError(f"{self._name}: the rule must return a pair, (value, tangent)")
        return pair[0], pair[1]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        leaves = trees.leaves_of([x for k, x in enumerate(args) if k not in self._fixed] + [kwargs])
        if any(isinstance(x, Spec) for x in leaves):
            return describe(self._f, *args, **kwargs)
        if not any(isinstance(x, TensorBase) for x in leaves):
            return _run(self._f, *args, **kwargs)
        args = self._by_position(args, kwargs)
        fixed = frozen([args[k] for k in self._fixed])
        primals = tuple(x for k, x in enumerate(args) if k not in self._fixed)
        structure = trees.map_leaves(lambda _: 0, primals)

        def f(*operands: Any) -> Any:
            arguments = [*trees.with_leaves(structure, operands)]
            for k, x in zip(self._fixed, fixed, strict=True):
                arguments.insert(k, x)
            return self._f(*arguments)

        def rule(operands: Any, tangents: Any) -> Any:
            value, tangent = self._tangent(
                fixed, *(trees.with_leaves(structure, x) for x in (operands, tangents))
            )
            rates = trees.leaves_along(value, tangent, f"{self._name}: the rule's tangent")
            return _flat(trees.with_leaves(value, map(self._like, rates, trees.leaves_of(value))))

        def jvp(tangents: Tangents, /, *operands: Any) -> Any:
            filled = [
                tangents[i] if i in tangents else _zero_like(x) for i, x in enumerate(operands)
            ]
            return _call(rule, operands, filled)

        def run(*operands: Any) -> Any:
            return trees.map_leaves(_own_copy, _call(f, *operands))

        op = _new_op(self._name, run, functools.partial(_transposed_jvp, jvp), jvp, False)
        return op(*trees.leaves_of(primals))

    def _like(self, rate: Any, y: Any) -> Any:
        rate = as_array(rate, self._name, "the rule's tangent")
        try:
            rate = broadcast_with(rate, [y])
        finally:
            message = "the rule's tangent has shape {} where the value has {}"
            name = self._name.replace("{", "{{").replace("}", "}}")
            require_shape(shape_of(rate), shape_of(y), ValueError, f"{name}: {message}")
        return rate

    def _by_position(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """As in JAX, the rule gets every argument by position, those with defaults too."""
        try:
            bound = inspect.signature(self._f).bind(*args, **kwargs)
        except ValueError:  # a function in C may have no signature
            bound = None
        if bound and inspect.isfunction(self._f):
            given = {*bound.kwargs}
            bound.apply_defaults()
            args, kwargs = (
                bound.args,
                {name: x for name, x in bound.kwargs.items() if name in given},
            )
        if kwargs:
            raise TypeError(f"{self._name}: custom_jvp cannot pass {min(kwargs)} on by position")
        return args

    def _recipe(self) -> tuple[Any, ...]:
        return (
            custom_jvp,
            (self._f, self._fixed),
            {"_rule": self._rule, "_partials": self._partials},
        )


def _zero_like(x: Any) -> Any:
    if hasattr(x, "shape"):
        return bare(zt.zeros_like(x))
    return type(x)(0) if isinstance(x, int | float) else x

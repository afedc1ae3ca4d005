"""`@composite`: one declaration that makes a function written in ops a full op.

It then takes whatever an op takes, has `zt.backward.<name>`, a stub and a place in the reference,
and works on Specs, under every transform and on every device, since the ops in it do.
"""

import contextvars
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core import labels, trees
from .._core.devices import is_on_a_gpu, move, with_scalars_placed
from .._core.dispatch import as_one_array
from .._core.levels import MAX_RANK, as_tensor, bare, is_differentiable, rank_of
from .._core.number import is_number
from .._core.record import define
from .._core.saving import frozen
from .._core.spec import Spec, describe
from .._namespaces import publish
from .._transforms.calls import Boundary, as_array, with_abstract_specs, zeros_where_none
from .._transforms.recording import Recording
from .._ztensor import TensorBase, Tracer, tracers_in
from .operands import array_of, require_one_device

Function = Callable[..., Any]
Operands = dict[str, Any]  # by their names in errors

_KERNEL_DOC = """The gradient of `sum(dout * {name}(...))`, in the shape and dtype of the operand.

{several}An integer or bool operand gets None. Where the result is empty the gradient is zeros."""
_SEVERAL = "Returns a tuple with one for each operand, or with `wrt=i` operand i's alone.\n"
_NAMED = "Returns a tuple for ({}), or with `wrt=i` item i alone.\n"

# True while `zt.backward` runs the function of an op that `skips_forward`.
is_unread: contextvars.ContextVar[bool] = contextvars.ContextVar("is_unread", default=False)

# What a public module puts around its composites and their kernels, given their operands' names.
wrappers: dict[str, Callable[[Function, tuple[str, ...]], Function]] = {}


def _read(label: str, given: Operands, options: Any = ()) -> list[Any]:
    """Arrays, or Tensors that a transform follows. Python's numbers stay weak."""
    is_saved = bool(tracers_in(given, options))

    def read(name: str, x: Any) -> Any:
        if x is None or is_number(x):
            return x
        array = as_array(as_one_array(x), label, name)
        if (rank := rank_of(array)) > MAX_RANK:
            raise ValueError(f"{label}: {name} has rank {rank}, and the limit is {MAX_RANK}")
        # The function gets it as a Tensor, which a tape would trust not to change.
        return frozen(array) if is_saved and not isinstance(x, Tracer) else array

    require_one_device(label, *given.values())
    return [*map(read, given, with_scalars_placed([*given.values()]))]


def _read_dout(label: str, dout: Any, result: Any) -> Any:
    """A scalar is on no device, and goes to the result's."""
    array = as_array(as_one_array(dout), label, "dout")
    require_one_device(label, dout, result)
    is_scalar = is_number(dout) or isinstance(dout, np.generic)
    return move(array, to="cuda") if is_scalar and is_on_a_gpu(result) else array


def _naming(label: str, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """An error of an op inside says which call it came from."""
    try:
        return function(*args, **kwargs)
    except (TypeError, ValueError, IndexError, OverflowError, NotImplementedError) as error:
        if (
            isinstance(error, np.exceptions.AxisError)
            and error.axis is not None
            and error.ndim is not None
        ):
            raise np.exceptions.AxisError(error.axis, error.ndim, label) from None
        if str(error).startswith((f"{label}:", f"{label} has no ")):
            raise
        raise type(error)(f"{label}: {error}") from None


class _Definition:
    """A function in ops, and the way to tell its operands from its parameters in a call."""

    def __init__(
        self,
        function: Function,
        count: int | None,
        rewrite: Function | None,
        named: tuple[str, ...] = (),
    ) -> None:
        self.function, self.signature = function, inspect.signature(function)
        self._rewrite, self.named = rewrite, named
        kinds = [p.kind for p in self.signature.parameters.values()]
        self._is_variadic = inspect.Parameter.VAR_POSITIONAL in kinds
        count = count or len(named) or kinds.count(inspect.Parameter.POSITIONAL_ONLY)
        self._names = [*self.signature.parameters][:count]
        self.has_operands = self._is_variadic or count > 0
        self.has_several_operands = self._is_variadic or count > 1

    @functools.cached_property
    def _positions_and_defaults(self) -> tuple[list[str], dict[str, Any]]:
        parameters = self.signature.parameters.values()
        positions = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        return positions, {p.name: p.default for p in parameters if p.default is not p.empty}

    def _by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Every argument. `Signature.bind` is slow, and only words the error of a wrong call."""
        positions, defaults = self._positions_and_defaults
        given = dict(zip(positions, args, strict=False)) | kwargs
        arguments = defaults | given
        is_each_once = len(given) == len(args) + len(kwargs)
        if not is_each_once or arguments.keys() != self.signature.parameters.keys():
            self.signature.bind(*args, **kwargs)
        return arguments

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Operands, Function]:
        """The operands, and the function of those alone that the parameters make."""
        if self._rewrite:
            args, kwargs = self._rewrite(args, kwargs)
        if self.named:
            arguments = self._by_name(args, kwargs)
            operands = {name: arguments.pop(name) for name in self.named}
            options = with_abstract_specs(arguments)
            return operands, lambda *xs: self.function(
                **dict(zip(self.named, xs, strict=True)), **options
            )
        bound = self.signature.bind(*args, **kwargs)
        if len(args) < len(self._names):
            bound.apply_defaults()
            args, kwargs = bound.args, bound.kwargs
        names = [f"operand {i}" for i in range(len(args))] if self._is_variadic else self._names
        rest, options = with_abstract_specs((args[len(names) :], kwargs))
        operands = dict(zip(names, args, strict=False))
        return operands, lambda *xs: self.function(*xs, *rest, **options)


def _op_for(definition: _Definition) -> Function:
    label = definition.function.__name__

    @functools.wraps(definition.function)
    def op(*args: Any, **kwargs: Any) -> Any:
        given, function = _naming(label, definition.bind, args, kwargs)
        operands = _read(label, given, kwargs)
        result = _naming(label, function, *map(as_tensor, operands))
        exported = Boundary(args, kwargs).export(trees.leaves_of(result), operands)
        result = trees.with_leaves(result, exported)
        record = getattr(op, "_record", None)
        if record and record.keeps_labels and any(map(labels.labels_of, given.values())):
            parameters = definition.signature.bind(*args, **kwargs).arguments
            labels.hand_on(record, (*given.values(),), {"axis": parameters.get("axis")}, result)
        return result

    return op


def _view_op_for(definition: _Definition) -> Function:
    """The function gets the caller's own ndarray or Tensor, and the caller its own result."""
    label = definition.function.__name__

    @functools.wraps(definition.function)
    def op(*args: Any, **kwargs: Any) -> Any:
        if any(isinstance(x, Spec) for x in tracers_in(args, kwargs)):
            return describe(op, *args, **kwargs)
        given, function = _naming(label, definition.bind, args, kwargs)
        (array,), x = _read(label, given), args[0]
        is_viewable = type(x) is np.ndarray or isinstance(x, TensorBase)
        return _naming(label, function, x if is_viewable else array)

    return op


def _kernel_for(definition: _Definition, skips_forward: bool = False) -> Function:
    name = definition.function.__name__
    label = f"backward.{name}"

    def kernel(*args: Any, wrt: int | None = None, **kwargs: Any) -> Any:
        if not args:
            raise TypeError(f"{label}: missing a required argument: 'dout'")
        given, function = _naming(label, definition.bind, args[1:], kwargs)
        if wrt is not None and wrt not in range(len(given)):
            raise ValueError(
                f"{label}: wrt is {wrt}, but the operands are numbered 0 to {len(given) - 1}"
            )
        operands = _read(label, given, kwargs)
        wanted = [i for i, x in enumerate(operands) if is_differentiable(x) and wrt in (None, i)]
        inputs = [bare(array_of(operands[i])) for i in wanted]

        def run(*tracked: Any) -> Any:
            point = dict(enumerate(map(as_tensor, operands))) | dict(
                zip(wanted, tracked, strict=True)
            )
            token = is_unread.set(skips_forward)
            try:
                return function(*point.values())
            finally:
                is_unread.reset(token)

        recording = _naming(label, Recording, run, inputs)
        parts = _naming(label, trees.leaves_along, recording.value, args[0], "dout")
        douts = [
            None if y is None and len(parts) > 1 else _read_dout(label, y, result)
            for y, result in zip(parts, recording.outputs, strict=True)
        ]
        borrows = not tracers_in(args, kwargs)  # then the boundary copies whatever is a view
        found = _naming(label, recording.pull, douts, releases=True, borrows=borrows)
        found = zeros_where_none(found, inputs)
        gradients = dict(zip(wanted, Boundary(args, kwargs).export(found), strict=True))
        if wrt is None and len(given) > 1:
            return tuple(map(gradients.get, range(len(given))))
        return gradients.get(wrt or 0)

    dout = inspect.Parameter("dout", inspect.Parameter.POSITIONAL_ONLY, annotation=Any)
    wrt = inspect.Parameter(
        "wrt", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=int | None
    )
    parameters = sorted(
        [dout, *definition.signature.parameters.values(), wrt], key=lambda p: p.kind
    )
    kernel.__name__ = kernel.__qualname__ = name
    several = _NAMED.format(", ".join(definition.named)) if definition.named else _SEVERAL
    kernel.__doc__ = _KERNEL_DOC.format(
        name=name, several=several * definition.has_several_operands
    )
    kernel.__signature__ = inspect.Signature(parameters, return_annotation=Any)  # type: ignore[attr-defined]
    return kernel


def as_op(function: Function, operand_count: int | None = None) -> Function:
    """The function, taking and giving arrays as a composite does, but unlisted."""
    return _op_for(_Definition(function, operand_count, None))


def call_as_op(label: str, function: Function, given: Operands) -> Any:
    """`function(*given.values())`, taking arrays and giving one as a composite does."""
    operands = _read(label, given)
    result = _naming(label, function, *map(as_tensor, operands))
    return Boundary(given).export([result], operands)[0]


def op_and_kernel(function: Function) -> tuple[Function, Function]:
    """What `composite` would make of the function, without a public name or a record."""
    definition = _Definition(function, None, None)
    return _op_for(definition), _kernel_for(definition)


def composite(
    *modules: str,
    operand_count: int | None = None,
    operands: tuple[str, ...] = (),
    rewrite: Function | None = None,
    gives_view: bool = False,
    has_gradient: bool = True,
    skips_forward: bool = False,
    **fields: Any,
) -> Callable[[Function], Function]:
    """Declares an op in these public modules, with any further fields of its record.

    The function's operands are its positional-only parameters, or its `*operands`, or its first
    `operand_count` parameters, or those named in `operands`, which may stand anywhere and be given
    by keyword. It gets them as Tensors, Python's numbers or None. Its annotations go into the
    stubs.

    `rewrite(args, kwargs)` gives the two anew, for an op that can be called in other forms too.
    If the op `gives_view` of its one operand, that is not copied on the way in or out. Unless it
    `has_gradient`, it has no twin in `backward`. If it `skips_forward`, that twin needs no result
    of the op's routine, and says so in `is_unread`, which the function hands on to the routine.
    """

    def declare(function: Function) -> Function:
        definition = _Definition(function, operand_count, rewrite, operands)
        op = _view_op_for(definition) if gives_view else _op_for(definition)
        has_kernel = has_gradient and definition.has_operands
        kernel = _kernel_for(definition, skips_forward) if has_kernel else None
        if wrapper := wrappers.get(modules[0]):
            op, kernel = wrapper(op, operands), kernel and wrapper(kernel, ("dout", *operands))
        op.__doc__, op.__module__ = inspect.getdoc(function), modules[0]
        if kernel:
            kernel.__module__ = "ztensor.backward"
            publish("ztensor.backward", kernel)
        for module in modules:
            publish(module, op)
        record = define(op, is_composite=True, vjp=None, operands=operands, **fields)
        if kernel:
            define(kernel, is_composite=True, primal=record)
        return op

    return declare


def complex_version(op: Any) -> Callable[[Function], Function]:
    """Has the function answer the calls of an op from the extension that have a complex operand.

    The transforms then see only the ops in it, and the op's kernel is its derivative.
    """

    def answering(version: Function) -> Function:
        def answer(*args: Any, out: Any = None, **kwargs: Any) -> Any:
            # These are None, since another function answers the calls that give them.
            options = {name: x for name, x in kwargs.items() if name not in ("b", "where")}
            result = version(*args, **options)
            if out is None:
                return result
            return _naming(version.__name__, zt.subtract, result, 0.0, out=out)

        return answer

    def declare(function: Function) -> Function:
        function.__name__ = op.__name__
        definition = _Definition(function, None, None)
        op._delegate_complex(answering(_op_for(definition)))
        if kernel := op._record.kernel:
            kernel._delegate_complex(answering(_kernel_for(definition)))
        return function

    return declare

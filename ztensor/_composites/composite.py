"""`@composite`: one declaration that makes a function written in ops a full op.

It then takes whatever an op takes, has `zt.backward.<name>`, a stub and a place in the reference,
and works on Specs, under every transform and on every device, since the ops in it do.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core import trees
from .._core.abstract import NUMBERS
from .._core.dispatch import as_one_array
from .._core.levels import as_tensor, bare, is_real
from .._core.record import define
from .._core.saving import frozen
from .._namespaces import publish
from .._transforms.calls import Boundary, as_array, zeros_where_none
from .._transforms.recording import Recording
from .._ztensor import Tracer, tracers_in

Function = Callable[..., Any]

_KERNEL_DOC = """The gradient of `sum(dout * {name}(...))`, in the shape and dtype of the operand.

{several}An integer or bool operand gets None. Where the result is empty the gradient is zeros."""
_SEVERAL = "Returns a tuple with one for each operand, or with `wrt=i` operand i's alone.\n"


def _read(label: str, names: list[str], given: tuple[Any, ...]) -> list[Any]:
    """Arrays, or Tensors that a transform follows. Python's numbers stay weak."""
    is_saved = bool(tracers_in(given))

    def read(name: str, x: Any) -> Any:
        if x is None or type(x) in NUMBERS:
            return x
        array = as_array(as_one_array(x), label, name)
        # The function gets it as a Tensor, which a tape would trust not to change.
        return frozen(array) if is_saved and not isinstance(x, Tracer) else array

    return [*map(read, names, given)]


def _naming(label: str, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """An error of an op inside says which call it came from."""
    try:
        return function(*args, **kwargs)
    except (TypeError, ValueError, IndexError, NotImplementedError) as error:
        if (
            isinstance(error, np.exceptions.AxisError)
            and error.axis is not None
            and error.ndim is not None
        ):
            raise np.exceptions.AxisError(error.axis, error.ndim, label) from None
        if str(error).startswith((f"{label}:", f"{label} has no ")):
            raise
        raise type(error)(f"{label}: {error}") from None


def _op_for(function: Function, names: list[str]) -> Function:
    signature, label = inspect.signature(function), function.__name__

    @functools.wraps(function)
    def op(*args: Any, **kwargs: Any) -> Any:
        _naming(label, signature.bind, *args, **kwargs)
        operands = _read(label, names, args[: len(names)])
        result = _naming(label, function, *map(as_tensor, operands), *args[len(names) :], **kwargs)
        return trees.with_leaves(
            result, Boundary(args, kwargs).export(trees.leaves_of(result), operands)
        )

    return op


def _kernel_for(function: Function, names: list[str]) -> Function:
    label = f"backward.{function.__name__}"
    own = [*inspect.signature(function).parameters.values()]
    dout = inspect.Parameter("dout", inspect.Parameter.POSITIONAL_ONLY, annotation=Any)
    wrt = inspect.Parameter(
        "wrt", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=int | None
    )
    signature = inspect.Signature([dout, *own, wrt], return_annotation=Any)

    def kernel(*args: Any, wrt: int | None = None, **kwargs: Any) -> Any:
        _naming(label, signature.bind, *args, **kwargs)
        if wrt is not None and wrt not in range(len(names)):
            raise ValueError(
                f"{label}: wrt is {wrt}, but the operands are numbered 0 to {len(names) - 1}"
            )
        operands, rest = _read(label, names, args[1 : 1 + len(names)]), args[1 + len(names) :]
        wanted = [i for i, x in enumerate(operands) if is_real(x) and wrt in (None, i)]
        inputs = [
            bare(zt.reshape(operands[i], ())) if type(operands[i]) is float else operands[i]
            for i in wanted
        ]

        def run(*tracked: Any) -> Any:
            point = dict(enumerate(map(as_tensor, operands))) | dict(
                zip(wanted, tracked, strict=True)
            )
            return function(*point.values(), *rest, **kwargs)

        recording = _naming(label, Recording, run, inputs)
        douts = [
            as_array(as_one_array(y), label, "dout")
            for y in trees.leaves_along(recording.value, args[0], "dout")
        ]
        found = zeros_where_none(_naming(label, recording.pull, douts, releases=True), inputs)
        gradients = dict(zip(wanted, Boundary(args, kwargs).export(found), strict=True))
        if wrt is None and len(names) > 1:
            return tuple(map(gradients.get, range(len(names))))
        return gradients.get(wrt or 0)

    kernel.__name__ = kernel.__qualname__ = function.__name__
    kernel.__doc__ = _KERNEL_DOC.format(name=function.__name__, several=_SEVERAL * (len(names) > 1))
    kernel.__signature__ = signature  # type: ignore[attr-defined]
    return kernel


def composite(*modules: str, **fields: Any) -> Callable[[Function], Function]:
    """Declares an op in these public modules, with any further fields of its record.

    The function's positional-only parameters are its operands, which it gets as Tensors or as
    Python's numbers. Its annotations go into the stubs.
    """

    def declare(function: Function) -> Function:
        parameters = inspect.signature(function).parameters.values()
        names = [p.name for p in parameters if p.kind is p.POSITIONAL_ONLY]
        op, kernel = _op_for(function, names), _kernel_for(function, names)
        op.__doc__ = inspect.getdoc(function)
        op.__module__, kernel.__module__ = modules[0], "ztensor.backward"
        publish("ztensor.backward", kernel)
        for module in modules:
            publish(module, op)
        record = define(op, is_composite=True, vjp=None, **fields)
        define(kernel, is_composite=True, primal=record)
        return op

    return declare

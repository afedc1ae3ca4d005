"""Shape inference: the level whose Tensors have a shape and a dtype but no data.

An op in C infers its result with the checks of its own binding, so there is one set of shape rules.
`_compiler/tracing.py` extends this level to keep the calls.
"""

import functools
import operator
import types
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np

from .. import _ztensor
from .._ztensor import DeviceArray, TensorBase, Tracer, wrap
from . import trees
from .devices import move
from .hooks import hooks
from .levels import Level, Operands, Parameters, bare, innermost, known_shape, rank_of
from .reading import as_ndarray
from .record import Record, kind_of

NUMBERS = (bool, int, float, complex)

_SAMPLES = {"b": True, "i": 1, "f": 1.0, "c": 1j}

# What can be an operand as it is.
_CLEAN = (Tracer, np.generic, DeviceArray, types.NoneType)

# The kinds of integer parameter that may be unknown.
_OPEN_INTEGERS = ("length", "shape", "offset", "offsets")


class Variable(Tracer):
    """An abstract value: the shape, with None for an unknown length, and the dtype."""

    __slots__ = ("dtype", "is_number", "shape")

    def __init__(
        self, shape: tuple[int | None, ...], dtype: np.dtype[Any], is_number: bool = False
    ) -> None:
        # A number is a bool, int or float of Python's, and so is weak in promotion.
        self.shape, self.dtype, self.is_number = shape, dtype, is_number


def is_abstract(x: Any) -> bool:
    return isinstance(innermost(x), Variable)


def inference_under(arrays: Iterable[Any]) -> Any:
    """The level that stands in for the data of the first of these that has none, or else None."""
    for x in arrays:
        if isinstance(innermost(x), Variable):
            while isinstance(x._payload, TensorBase):
                x = x._payload
            return x._level
    return None


def variable_like(x: Any) -> Variable:
    return Variable(known_shape(x), x.dtype, getattr(innermost(x), "is_number", False))


def sample_of(variable: Variable) -> Any:
    """No op's shape or dtype depends on the value of a number, so any of its type will do."""
    return _SAMPLES[variable.dtype.kind] if variable.is_number else variable


def _fresh(y: Any) -> Variable:
    return Variable(y.shape, y.dtype)


def infer(op: Any, /, *operands: Any, **parameters: Any) -> tuple[Any, int | None]:
    """The result, in new variables, of a call on variables and constants.

    With it comes the cost of an element, with a float32 addition as 1, if the call is one
    elementwise pass. Raises what the call would.
    """
    record = op._record
    if record.infer:
        found: tuple[Any, int | None] = record.infer(*operands, **parameters)
        return found
    # A number among the arrays has to stay weak in promotion.
    for name, x in parameters.items():
        if type(x) is not int and kind_of(op, name) == "array":
            parameters[name] = trees.replaced(Variable, sample_of, x)
    operands = trees.replaced(Variable, sample_of, operands)
    result, cost = _ztensor.infer(op, operands, parameters, Variable)
    # An op can give back its operand, and answers a small call on constants and numbers in full.
    result = trees.replaced((Variable, np.ndarray), _fresh, result)
    return result, cost if type(result) is Variable else None


def length_of(x: Any, /, *, axis: int) -> Any:
    return x.shape[axis]


def as_integer(x: Any, /) -> Any:
    """An integer array of rank 0, on any device, as Python's."""
    if isinstance(x, TensorBase) and isinstance(x._level, Inference):
        return x if x._payload.is_number else x._level.number(as_integer, (x,), {}, int)
    return operator.index(move(x, to="cpu"))


class Inference(Level):
    # Whether a pass could be traced again later, and come out the same.
    may_defer = True

    def wants_checks(self) -> bool:
        """Whether a pass should trace its checks for infinite derivatives, to run on data later."""
        return False

    def run_pass(self, compute: Callable[[], Any]) -> Any:
        """The results of a pass over a tape. A trace may call `compute` again, at any time."""
        return compute()

    def wrap(self, variable: Variable) -> Any:
        x = wrap(variable, self)
        return hooks.as_number(x) if variable.is_number else x

    def shape_of(self, variable: Variable) -> tuple[Any, ...]:
        return tuple(
            self.length(variable, axis) if length is None else length
            for axis, length in enumerate(variable.shape)
        )

    def length(self, variable: Variable, axis: int) -> Any:
        return self.number(length_of, (), {}, int)

    def number(self, function: Any, operands: Operands, parameters: Parameters, kind: type) -> Any:
        """The result of a function that gives one of Python's numbers."""
        return self.wrap(Variable((), np.dtype(kind), is_number=True))

    def check_readable(self, x: Any, action: str, advice: str) -> NoReturn:
        raise TypeError(f"{action} needs data, and a Spec has none")

    def describe(self, x: Any) -> str:
        return f"Tensor(Spec({known_shape(x)}, {x.dtype.name!r}))"

    def variable_of(self, x: Any) -> Any:
        return x._payload

    def apply(self, record: Record, operands: Operands, parameters: Parameters) -> Any:
        if record.infer is None and not isinstance(record.op, _ztensor.Op):
            return self.trace_through(record, operands, parameters)
        operands = tuple(map(_as_operand_or_list, operands))
        if parameters:
            parameters = {name: _as_parameter(record, name, x) for name, x in parameters.items()}
            parameters.pop("in_place", None)  # a Program decides that as it runs
        if record.prepare:
            parameters = record.prepare(*operands, **parameters)
        return self.call(record, operands, parameters)

    def trace_through(self, record: Record, operands: Operands, parameters: Parameters) -> Any:
        return trees.map_leaves(wrap, record.op.run(*map(bare, operands), **parameters))

    def call(self, record: Record, operands: Operands, parameters: Parameters) -> Any:
        operands, parameters = trees.replaced(TensorBase, self.variable_of, (operands, parameters))
        return trees.replaced(Variable, self.wrap, infer(record.op, *operands, **parameters)[0])


def _as_operand(x: Any) -> Any:
    """A traced value, a number, an array or None."""
    x = bare(x)
    is_clean = isinstance(x, _CLEAN) or type(x) in NUMBERS
    return x if is_clean else as_ndarray(x, "program", "a constant")


def _as_operand_or_list(x: Any) -> Any:
    return [*map(_as_operand, x)] if isinstance(x, list) else _as_operand(x)


def _as_integer(label: str, x: Any) -> Any:
    if rank_of(x) or x.dtype.kind not in "iu":
        raise TypeError(f"{label} must be made of integers, not of {x!r}")
    return as_integer(x)


def is_open_parameter(record: Record, name: str) -> bool:
    """Whether the op can be traced without the parameter's value."""
    return kind_of(record.op, name) in (*_OPEN_INTEGERS, "key", "indices", "array")


def _as_parameter(record: Record, name: str, value: Any) -> Any:
    kind = kind_of(record.op, name)
    if type(value) in NUMBERS:
        return value
    value = trees.replaced(TensorBase, bare, value)
    integer = functools.partial(_as_integer, f"{record.name}: {name}")
    if kind in _OPEN_INTEGERS:
        return trees.replaced(TensorBase, integer, value)
    if kind == "key":
        bounds = functools.partial(trees.replaced, TensorBase, integer)
        return tuple(bounds(item) if isinstance(item, slice) else item for item in value)
    if kind not in ("indices", "array"):
        return value
    array = _as_operand(value)
    is_literal = isinstance(value, list | tuple | range)
    return array.astype(np.int64) if is_literal and kind == "indices" and not array.size else array


# The level of Specs. It lies below all others, as data does.
SHAPES = Inference()

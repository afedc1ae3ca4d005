"""The trace of `zt.jit`, which has the data of one call and so can answer Python's questions.

For `if x.sum() > 0` it works the value out, and leaves the node `expect(value, True)`: a
*condition*, which each later call of the Program checks. What only another library can compute
becomes a callback.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _ops as zt
from .. import linalg
from .._core import trees
from .._core.abstract import Variable, is_open_parameter
from .._core.devices import Device, is_on_a_gpu, move
from .._core.diagnostics import package_of, warnings_raised
from .._core.levels import Operands, Parameters, bare, is_floating, known_shape
from .._core.number import Number
from .._core.record import Record
from .._core.saving import frozen
from .._core.updates import check_read
from .._primitives.callbacks import Callback, Operand, callback, exported
from .._primitives.checks import expect
from .._ztensor import Op, TensorBase, tracers_in, wrap
from .deferral import DeferringTrace
from .evaluation import Evaluation
from .graph import Node

MOST_STEPS = 2**22


class Abandoned(BaseException):
    """Ends a trace, for the error that is its argument. The user's `except` must not catch it."""


class TooLong(Abandoned):
    """The trace has reached `MOST_STEPS`."""


class FailedOnData(Abandoned):
    """An op or a library has refused the data of this call."""


class _NeedsData(BaseException):
    """Ends the attempt to trace a function that can be called back instead."""


def _stays_open(record: Record, name: str, value: Any) -> bool:
    """Whether the op can be traced without the parameter's value, as `arange` can for a length."""
    is_length = isinstance(value, Number) and value.dtype.kind == "i"
    return is_open_parameter(record, name) or (record.op is zt.arange and is_length)


class Outcome(NamedTuple):
    """What the function asked of the data, where, and the answer."""

    action: str
    file: str
    line: int
    value: Any


class ConditionalTrace(DeferringTrace):
    """If it `is_exact`, every length is known, and is a condition where it depends on data."""

    def __init__(self, is_exact: bool, device: Device) -> None:
        super().__init__()
        self.has_data, self.is_exact = True, is_exact
        self.outcomes: list[Outcome] = []
        self._evaluation = Evaluation(self.nodes, self.constants, device)
        self._device = device
        self._known: dict[Variable, Any] = {}
        self._may_read = True

    def __exit__(self, *_: object) -> None:
        self.is_open = self.has_data = self.is_exact = False
        del self._evaluation

    def start(self, tracers: Sequence[Any], data: Sequence[Any]) -> None:
        self._evaluation.kept |= {x._payload: y for x, y in zip(tracers, data, strict=True)}

    def check_readable(self, x: Any, action: str, advice: str) -> Any:
        if self.is_open:
            raise TypeError(f"{action} is not possible for {x!r}{advice and '; '}{advice}")
        raise TypeError(f"{x!r} has outlived the call that zt.jit traced; return it instead")

    def _require_cuda(self) -> None:
        """A Program runs where its arguments are, and would leave its results there too."""
        if self._device != "cuda":
            raise TypeError("it uses cuda, and has no argument there; pass it a Tensor that is")

    def variable_of(self, value: Any) -> Variable:
        if is_on_a_gpu(value):
            self._require_cuda()
        return super().variable_of(value)

    def _node(self, op: Any, operands: Operands, parameters: Parameters) -> Node:
        if parameters.get("device") == "cuda":
            self._require_cuda()
        return super()._node(op, operands, parameters)

    def _append(self, node: Node) -> Any:
        if len(self.nodes) >= MOST_STEPS and self.has_data:
            message = (
                f"jit: the trace has reached the limit of {MOST_STEPS} steps; write a long loop "
                "with zt.scan or zt.while_loop"
            )
            raise TooLong(ValueError(message))
        result = super()._append(node)
        if self.is_exact and any(None in y.shape for y in node.writes):
            return trees.replaced(TensorBase, self._with_known_lengths, result)
        return result

    # Conditions

    def _value_of(self, x: Any) -> Any:
        if not self._may_read:
            raise _NeedsData
        self.may_defer &= not self._is_in_pass  # the data will be gone by then
        try:
            return self._evaluation.value_of(x._payload)
        except Exception as error:
            raise FailedOnData(error) from None

    def read(self, x: Any, action: str, is_export: bool = False) -> np.ndarray[Any, Any]:
        """The values of x in this call, on the condition that later calls have the same."""
        variable = x._payload
        if variable not in self._known:
            value = np.array(move(self._value_of(x), to="cpu"))
            value.flags.writeable = False
            if None in variable.shape:
                self.known_lengths(x)
            self._note(action, value.item() if value.size == 1 else value)
            if value.size == 1 and value.dtype.kind != "c":
                expect(x, value=value.item())
            else:
                expect(zt.all(_is_same(x, value)), value=True)
            self._known[variable] = value
        if is_export and not variable.is_number:
            exported(x)
        return self._known[variable]  # type: ignore[no-any-return]

    def _note(self, action: str, value: Any) -> None:
        frame = sys._getframe()
        while frame.f_back and package_of(frame) in ("ztensor", "numpy", "scipy", "pandas"):
            frame = frame.f_back
        self.outcomes.append(Outcome(action, frame.f_code.co_filename, frame.f_lineno, value))

    def length(self, variable: Variable, axis: int) -> Any:
        known = self.known_length(variable, axis)
        return super().length(variable, axis) if known is None else known

    def known_length(self, variable: Variable, axis: int) -> int | None:
        """The length, if it is known or has become a condition."""
        length = self._lengths.get((variable, axis))
        return int(self._known[length]) if length in self._known else variable.shape[axis]

    def has_read(self, variable: Variable) -> bool:
        return variable in self._known

    def known_lengths(self, x: Any) -> tuple[int, ...]:
        return tuple(n if type(n) is int else int(self.read(n, "a length")) for n in x.shape)

    def _with_known_lengths(self, x: Any) -> Any:
        if None not in known_shape(x):
            return x
        self.is_exact = False  # for the nodes that measure x
        try:
            return bare(zt.reshape(x, self.known_lengths(x)))
        finally:
            self.is_exact = True

    def keep_tests_of_matrices(self, results: Sequence[Any]) -> None:
        """`try: cholesky(a)` asks whether a is positive definite, so it runs even if unused."""
        tests = [node.result for node in self.nodes if node.op in (linalg.cholesky, linalg.inv)]
        if tests:
            used = {x for node in self.nodes for x in node.reads}
            used.update(y._payload for y in results if self.holds(y))
            for y in tests:
                if y not in used:
                    expect(zt.logical_or(zt.any(self.wrap(y)), True), value=True)

    def require_lengths(self) -> None:
        """Starts the trace again with every length known, unless they are."""
        if not self.is_exact:
            raise Abandoned(TypeError("every length must be known"))

    def apply(self, record: Record, operands: Operands, parameters: Parameters) -> Any:
        if parameters and tracers_in(parameters) and isinstance(record.op, Op):
            parameters = {
                name: x if _stays_open(record, name, x) else self._settled(x, name)
                for name, x in parameters.items()
            }
            if not tracers_in(operands, parameters):
                return trees.map_leaves(wrap, record.op(*operands, **parameters))
        return super().apply(record, operands, parameters)

    def _settled(self, parameter: Any, name: str) -> Any:
        """A parameter such as an axis, which the op needs while it is traced."""

        def value_of(x: Any) -> Any:
            return self.read(x, f"the parameter {name}").tolist() if self.holds(x) else x

        return trees.replaced(TensorBase, value_of, parameter)

    # Callbacks

    def trace_or_call_back(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """The result of a user's function, which may be written in ops or call another library."""
        if not self._may_read:  # it is part of another such function
            return function(*args, **kwargs)
        count, self._may_read = len(self.nodes), False
        try:
            # Code that was written for arrays may update a view with `+=`, which would only warn.
            with warnings_raised():
                result = function(*args, **kwargs)
                trees.map_leaves(check_read, result)
                return result
        except (Exception, _NeedsData):  # a library's, of any kind. A real bug raises again below.
            self._forget_from(count)
        finally:
            self._may_read = True
        return self.call_back(getattr(function, "__name__", "a rule"), function, args, kwargs)

    def _forget_from(self, count: int) -> None:
        gone = {y for node in self.nodes[count:] for y in node.writes}
        if any(y.is_number for y in gone):
            self._lengths = {key: y for key, y in self._lengths.items() if y not in gone}
        del self.nodes[count:]

    def call_back(self, name: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """The result of a function that needs arrays, which each call of the Program calls anew."""
        if self._device == "cuda":
            raise Abandoned(TypeError(f"a Program on cuda cannot call {name} back"))
        operands: list[Any] = []

        def marked(x: Any) -> Any:
            check_read(x)
            if not self.holds(x := bare(x)):
                return frozen(x)
            operands.append(x)
            return Operand()

        arguments = trees.replaced(TensorBase | np.ndarray, marked, (args, kwargs))
        call, data = Callback(name, function, *arguments), [*map(self._value_of, operands)]
        count, self._may_read = len(self.nodes), False
        try:
            results = call(data)
        except _NeedsData:
            count = -1
        except TypeError as error:
            raise Abandoned(error) from None
        except Exception as error:
            raise FailedOnData(error) from None
        finally:
            self._may_read = True
        if len(self.nodes) != count:
            raise Abandoned(TypeError(f"{name} uses a traced value that is not among its operands"))
        node = self._node(callback, tuple(operands), {"function": call})
        self._evaluation.kept.update(zip(node.writes, results, strict=True))
        return trees.with_leaves(call.structure, self._append(node))


def _is_same(x: Any, value: np.ndarray[Any, Any]) -> Any:
    """By element. NaN is the same as NaN, and -0.0 is not the same as 0.0."""
    if value.dtype.kind == "c":
        return _is_same(zt.real(x), value.real) & _is_same(zt.imag(x), value.imag)
    is_same = zt.equal(x, value)
    if not is_floating(value.dtype):
        return is_same
    if np.any(value == 0):
        is_same = is_same & (zt.signbit(x) == zt.signbit(value))
    return is_same | (zt.isnan(x) & is_nan) if np.any(is_nan := zt.isnan(value)) else is_same

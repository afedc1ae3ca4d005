"""Traces one call of a jitted function, for a Program that serves the calls like it."""

import contextlib
import enum
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core import trees
from .._core.abstract import NUMBERS
from .._core.devices import Device
from .._core.diagnostics import tracing_for, warnings_raised
from .._core.levels import bare
from .._core.views import is_written
from .._primitives.checks import is_same_number
from .conditions import Abandoned, ConditionalTrace, FailedOnData, Outcome, TooLong
from .program import Program, traced
from .signatures import is_traced, spec_of

# What may be in a result besides arrays and numbers. Nothing can change these or hide in them.
_IMMUTABLE = (str, bytes, int, complex, range, type, np.generic, np.dtype, enum.Enum)


class Specialization(NamedTuple):
    signature: Any
    # It takes the traced leaves. None if the function cannot be traced, for the `error`.
    program: Program | None
    error: BaseException | None
    is_exact: bool
    # The conditions on the arguments themselves, as (leaf, axis, length) and (leaf, number).
    lengths: list[tuple[int, int, int]]
    numbers: list[tuple[int, Any]]
    outcomes: list[Outcome]
    # The result, if it has leaves that the Program does not give. The others are `...` in it.
    template: Any

    def accepts(self, leaves: Sequence[Any]) -> bool:
        """False saves running the Program to find that a condition fails."""
        return all(leaves[i].shape[axis] == n for i, axis, n in self.lengths) and all(
            is_same_number(leaves[i], number) for i, number in self.numbers
        )

    def completed(self, result: Any) -> Any:
        if self.template is None:
            return result
        remaining = iter(trees.leaves_of(result))
        return trees.map_leaves(lambda y: next(remaining) if y is ... else _own(y), self.template)

    def difference_from(self, other: "Specialization", call: "Call") -> str:
        """Why the other did not serve the call that this one was traced for."""
        for key in self.signature | other.signature:
            if self.signature.get(key) != other.signature.get(key):
                return (
                    f"argument {key} had another structure, rank, dtype or device, or another "
                    "value where it is static or is neither an ndarray nor a number"
                )
        for i, axis, length in self.lengths:
            if any((j, k) == (i, axis) and n != length for j, k, n in other.lengths):
                return (
                    f"axis {axis} of {call.paths[i]} had another length, which it needs in Python; "
                    "x.shape[0], zt.zeros and zt.scan do not, as len(x), np.zeros and a loop do"
                )
        for new, old in zip(self.outcomes, other.outcomes, strict=False):
            if not np.array_equal(new.value, old.value, equal_nan=True):
                return (
                    f"{new.action} at {new.file}:{new.line} met another value; compute with ops "
                    "there, such as zt.where, zt.take or zt.while_loop"
                )
        return "a function that it calls back gave other ranks or dtypes"


class Call(NamedTuple):
    name: str
    signature: Any
    leaves: list[Any]
    paths: list[str]
    # The function, as one of its traced leaves.
    run: Callable[[Sequence[Any]], Any]
    device: Device


def _own(y: Any) -> Any:
    return y.copy("K") if isinstance(y, np.ndarray) else y


def _is_output(y: Any, device: Device) -> bool:
    """A Program on CUDA leaves all its arrays there, so it cannot give one of NumPy's."""
    if device == "cuda" and is_traced(y) and isinstance(y, np.ndarray | np.generic):
        return False
    if is_traced(y) or isinstance(y, _IMMUTABLE):
        return is_traced(y)
    raise TypeError(
        f"it returns a {type(y).__name__}, and a trace can give only arrays, numbers and strings, "
        "or lists, tuples, dicts and dataclasses of them"
    )


def _attempt(call: Call, is_exact: bool) -> Specialization:
    level, template = ConditionalTrace(is_exact, call.device), None
    inputs: list[Any] = []

    def function(*tracers: Any) -> Any:
        nonlocal template
        inputs.extend(x._payload for x in tracers)
        level.start(tracers, [*map(bare, call.leaves)])
        arguments = [*tracers]
        for i, y in enumerate(call.leaves):
            if is_exact and type(y) in (bool, int):
                arguments[i] = level.read(tracers[i], f"argument {call.paths[i]}").item()
        with tracing_for(call.device):
            result = call.run(arguments)
        for x, path in zip(tracers, call.paths, strict=True):
            if is_written(x) or (x._group and x._group.updates):
                raise TypeError(f"it changes its argument {path} in place; change a copy")
        level.keep_tests_of_matrices(trees.leaves_of(result))
        is_output = functools.partial(_is_output, device=call.device)
        if not all(map(is_output, trees.leaves_of(result))):
            template = trees.map_leaves(lambda y: ... if is_output(y) else _own(y), result)
        return trees.map_leaves(lambda y: y if is_output(y) else None, result)

    specs = tuple(spec_of(x, is_exact) for x in call.leaves)
    # With unknown lengths a warning may be a false alarm, so only the exact trace gives one.
    with contextlib.nullcontext() if is_exact else warnings_raised():
        program = traced(call.name, call.paths, specs, function, level)
    lengths = [
        (i, axis, length)
        for i, x in enumerate(inputs)
        for axis in range(len(x.shape))
        if (length := level.known_length(x, axis)) is not None
    ]
    numbers = [
        (i, y)
        for i, y in enumerate(call.leaves)
        if type(y) in NUMBERS and level.has_read(inputs[i])
    ]
    return Specialization(
        call.signature, program, None, is_exact, lengths, numbers, level.outcomes, template
    )


def specialized(call: Call, is_exact: bool) -> Specialization:
    """Tries with unknown lengths, unless it `is_exact`, and then with known ones.

    Raises FailedOnData if this call cannot show whether the function can be traced.
    """
    try:
        return _attempt(call, is_exact)
    except TooLong as stop:
        raise stop.args[0] from None
    except FailedOnData:
        raise
    except Abandoned as stop:
        error = stop.args[0]
    except Exception as caught:
        error = caught
    if not is_exact:
        return specialized(call, is_exact=True)
    return Specialization(call.signature, None, error, True, [], [], [], None)

"""Program: a function that has been traced once, and runs on arrays of any matching size."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._core import labels, trees
from .._core.abstract import Blank
from .._core.devices import move
from .._core.spec import Spec, describe
from .._core.tensor import Tensor, wrap
from .._core.updates import check_read
from .._transforms.reverse import data_of, is_tracked
from .._transforms.singularities import check_zeros
from .._ztensor import DeviceArray, indeterminate_count
from . import arguments, storing
from .fusion import fused
from .graph import Recording, Routine, Slot, Step, Values, replaced, slots_in, without_dead
from .listing import listing
from .tracing import NUMBERS, Tape, Traced

_ARRAYS = Blank | np.ndarray | np.generic | DeviceArray


def _record(f: Callable[..., Any], specs: tuple[Any, ...]) -> Recording:
    def output(y: Any) -> Slot:
        if is_tracked(y):
            raise TypeError(
                "program: f uses a tracked Tensor that is not among its arguments, and would lose "
                "its gradient and its updates; make it an argument, or call .detach()"
            )
        check_read(y)
        y = data_of(y)
        if not (isinstance(y, _ARRAYS) or type(y) in NUMBERS):
            raise TypeError(
                "program: f must return arrays and numbers, or lists, tuples and dicts of them, "
                f"not {type(y).__name__}"
            )
        return tape.slot_of(y)

    inputs = replaced(Spec, lambda spec: Slot(spec.shape, spec.dtype), specs)
    with Tape(is_kept=True) as tape:
        traced = replaced(Slot, functools.partial(Traced, tape), inputs)
        result = trees.map_leaves(output, f(*traced))
    return _pruned(Recording(slots_in(inputs), tape.constants, tape.steps, result))


def _pruned(recording: Recording, left_out: Any = None) -> Recording:
    """Without the steps of the op `left_out`, and what is then not needed."""
    outputs = slots_in(recording.result)
    steps = without_dead([step for step in recording.steps if step.op is not left_out], outputs)
    used = {*outputs, *(slot for step in steps for slot in step.reads)}
    constants = {slot: value for slot, value in recording.constants.items() if slot in used}
    return Recording(recording.inputs, constants, steps, recording.result)


def _execute(recording: Recording, routine: Routine, constants: Values, arrays: Any) -> Values:
    values = constants.copy()
    values.update(zip(recording.inputs, arrays, strict=True))
    routine.run(values)
    return values


def _replay(recording: Recording, *args: Any) -> Any:
    """Calls the ops one by one, as the function did, which also traces them anew."""
    routine = Routine(recording.steps, slots_in(recording.result))
    values = _execute(recording, routine, recording.constants, trees.leaves_of(args))
    return replaced(Slot, values.__getitem__, recording.result)


class Program:
    """A traced function, made by `zt.program`. Call it as you would the function.

    Its arguments must match its Specs, with any length for None, 0 included. It never changes, so
    threads may share it, and it can be pickled. `print` lists its ops with their shapes.
    """

    __module__ = "ztensor"

    def __init__(self) -> None:
        raise TypeError("make a Program with zt.program(f, *specs)")

    def _set_up(self, name: str, names: list[str], specs: Any, f: Callable[..., Any]) -> None:
        self._name, self._names, self._specs = name, names, specs
        self._leaves = [(path, spec) for path, spec, _ in self._pairs(specs)]
        self._is_flat = all(isinstance(spec, Spec) for spec in specs)
        self._recording = _record(f, specs)
        self._outputs = slots_in(self._recording.result)
        self._unchecked = _pruned(self._recording, check_zeros)
        self._on_cpu = Routine(fused(self._unchecked), self._outputs)
        self._has_checks = len(self._unchecked.steps) < len(self._recording.steps)
        self._expects_indeterminate = False

    def _pairs(self, args: Sequence[Any]) -> list[tuple[str, Spec, Any]]:
        triples = zip(self._names, self._specs, args, strict=True)
        return [pair for triple in triples for pair in arguments.pairs(*triple)]

    @property
    def inputs(self) -> tuple[Any, ...]:
        """The Specs of the arguments, as they were given."""
        return trees.map_leaves(lambda spec: spec, self._specs)  # type: ignore[no-any-return]

    @property
    def outputs(self) -> Any:
        """What the function returns, with a Spec in place of each array."""
        return replaced(Slot, lambda slot: Spec(slot.shape, slot.dtype), self._recording.result)

    def __repr__(self) -> str:
        paths = {x: path for x, (path, _) in zip(self._recording.inputs, self._leaves, strict=True)}
        return listing(self._name, paths, self._unchecked, self._on_cpu.units)

    def __getstate__(self) -> dict[str, Any]:
        signature = {"name": self._name, "argument_names": self._names, "specs": self._specs}
        return storing.stored(self._recording) | signature

    def __setstate__(self, state: dict[str, Any]) -> None:
        storing.check_version(state)
        replay = functools.partial(storing.replay, state)
        self._set_up(state["name"], state["argument_names"], state["specs"], replay)

    def _bound(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        rest = self._names[len(args) :]
        if len(args) > len(self._names) or kwargs.keys() != set(rest):
            given = "".join(f" and {name}" for name in kwargs)
            raise TypeError(
                f"{self._name} takes the arguments ({', '.join(self._names)}), but got "
                f"{len(args)} by position{given}"
            )
        return (*args, *(kwargs[name] for name in rest))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs or len(args) != len(self._names):
            args = self._bound(args, kwargs)
        given = args if self._is_flat else [x for _, _, x in self._pairs(args)]
        arrays = [arguments.checked(*leaf, x) for leaf, x in zip(self._leaves, given, strict=True)]
        kinds, given_kinds = {*map(type, arrays)}, {*map(type, given)}
        if given_kinds != kinds:
            labels.check_arguments(self._name, given)
        if Spec in kinds:
            return describe(_replay, self._recording, *arrays)
        if Traced in kinds:
            return _replay(self._recording, *arrays)
        if DeviceArray in kinds:
            results = self._run_on_cuda(given, arrays)
        else:
            results = self._run_on_cpu(arrays)
        if Tensor in given_kinds:
            pairs = zip(given, arrays, strict=True)
            borrowed = [array for x, array in pairs if not isinstance(x, Tensor)]
            results = [_as_tensor(y, borrowed) for y in results]
        if isinstance(self._recording.result, Slot):
            return results[0]
        remaining = iter(results)
        return replaced(Slot, lambda _: next(remaining), self._recording.result)

    @functools.cached_property
    def _checked(self) -> Routine:
        return Routine(fused(self._recording), self._outputs)

    def _values_on_cpu(self, arrays: list[Any]) -> Values:
        """Runs the checks of the gradients only if a kernel takes zero times infinity for zero.

        That takes a second run, unless the call before did it too.
        """
        count, recording = indeterminate_count(), self._recording
        if not self._expects_indeterminate:
            values = _execute(recording, self._on_cpu, self._unchecked.constants, arrays)
            if not self._has_checks or indeterminate_count() == count:
                return values
            count = indeterminate_count()
        values = _execute(recording, self._checked, recording.constants, arrays)
        self._expects_indeterminate = indeterminate_count() != count
        return values

    def _run_on_cpu(self, arrays: list[Any]) -> list[Any]:
        constants, values = self._recording.constants, self._values_on_cpu(arrays)
        # No result is an argument, a constant or another result, though it may be a view of one.
        results, taken = [], {*map(id, arrays)}
        for slot in self._outputs:
            y = values[slot]
            if type(y) is np.ndarray:
                is_shared = id(y) in taken or slot in constants
                taken.add(id(y))
                y = y[()] if y.ndim == 0 else y.copy("K") if is_shared else y
            results.append(y)
        return results

    @functools.cached_property
    def _on_cuda(self) -> tuple[Routine, Values]:
        """The constants are copied there once, and an array made from scalars alone each time."""
        steps = []
        for step in self._recording.steps:
            steps.append(step)
            if not any(slot.shape for slot in step.reads):
                steps += [Step(move, (y,), {"to": "cuda"}, y) for y in step.writes if y.shape]
        constants = replaced(np.ndarray, lambda x: move(x, to="cuda"), self._recording.constants)
        return Routine(steps, self._outputs), constants

    def _run_on_cuda(self, given: Sequence[Any], arrays: list[Any]) -> list[Any]:
        for i, (path, _) in enumerate(self._leaves):
            if isinstance(arrays[i], np.ndarray):
                if arrays[i].ndim and not arguments.is_literal(given[i]):
                    raise ValueError(
                        f"argument {path} is on cpu, but another is on cuda; move one with .to()"
                    )
                arrays[i] = move(arrays[i], to="cuda")
        values = _execute(self._recording, *self._on_cuda, arrays)
        return [values[y] if y.is_number else move(values[y], to="cuda") for y in self._outputs]


def _as_tensor(y: Any, borrowed: Sequence[Any]) -> Any:
    """A Tensor's values must not change, so it cannot be a view of an ndarray of the caller's."""
    if isinstance(y, np.ndarray) and any(
        isinstance(x, np.ndarray) and np.may_share_memory(x, y) for x in borrowed
    ):
        y = y.copy("K")
    return y if type(y) in NUMBERS else wrap(y)


def _traced(name: str, names: list[str], specs: Any, f: Callable[..., Any]) -> Program:
    made = Program.__new__(Program)
    made._set_up(name, names, trees.map_leaves(lambda spec: spec, specs), f)
    return made


def program(f: Callable[..., Any], /, *specs: Any) -> Program:
    """Traces `f` once, on a Spec for each argument, or lists, tuples and dicts of Specs.

    What `f` would refuse for every array that matches is refused here. The Program takes any length
    where a Spec has None, 0 included, and gives the same bits as `f`. On the CPU it runs chains of
    elementwise ops and gradient kernels together, without storing what lies between them. Writable
    arrays that `f` uses besides its arguments are copied as they are now.

    >>> p = zt.program(lambda x: zt.sum(zt.relu(2 * x + 1), 0), zt.Spec((None, 2), "float64"))
    >>> p(np.ones((3, 2))), p(np.ones((0, 2)))
    (array([9., 9.]), array([0., 0.]))
    """
    if not callable(f):
        raise TypeError(f"program takes a function, not {type(f).__name__}")
    name = getattr(f, "__name__", type(f).__name__)
    return _traced(name, arguments.parameter_names(f, len(specs)), specs, f)

"""Program: a function that has been traced once, and runs on arrays of any matching size."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .._core import labels, trees
from .._core.abstract import NUMBERS
from .._core.devices import Device, device_of, move
from .._core.spec import Spec, describe
from .._core.tensor import Tensor
from .._primitives.checks import OtherOutcome
from .._ztensor import DeviceArray, TensorBase, indeterminate_count, wrap
from . import arguments, executable, storing
from .deferral import DeferringTrace
from .direct_calls import Direct, NoPattern, declined, direct_call, pattern_of
from .executable import Executable
from .graph import Graph
from .listing import listing
from .tracing import trace


class Program:
    """A traced function, made by `zt.program`. Call it as you would the function.

    Its arguments must match its Specs, with any length for None, 0 included. It never changes, so
    threads may share it. It can be pickled, differentiated and batched. `print` lists its ops with
    their shapes.
    """

    __module__ = "ztensor"

    def __init__(self) -> None:
        raise TypeError("make a Program with zt.program(f, *specs)")

    def _set_up(
        self, name: str, names: list[str], specs: Any, f: Callable[..., Any], level: DeferringTrace
    ) -> None:
        self._name, self._names, self._specs = name, names, specs
        self._leaves = [(path, spec) for path, spec, _ in self._pairs(specs)]
        self._is_flat = all(isinstance(spec, Spec | type) for spec in specs)
        with labels.capturing() as captured:
            graph, self._structure = trace(f, specs, level)
        self._unchecked, self._with_checks = graph, level.completion_of(graph)
        self._captured_indexes = [*captured]
        # By the device, and whether it has the checks. Each is made when it is first needed.
        self._forms: dict[tuple[Device, bool], Executable] = {}
        self._has_checks = _has_checks(graph)
        self._direct: Direct = declined
        self._expects_indeterminate = False
        self._constant_ids = {*map(id, graph.constants.values())}

    @functools.cached_property
    def _graph(self) -> Graph:
        """With all the checks of its derivatives, which take longer to trace than the rest."""
        graph = self._with_checks()
        self._constant_ids = self._constant_ids | {*map(id, graph.constants.values())}
        return graph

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
        return self._like_result(Spec(y.shape, y.dtype) for y in self._unchecked.outputs)

    def _like_result(self, leaves: Iterable[Any]) -> Any:
        return trees.with_leaves(self._structure, leaves)

    def __repr__(self) -> str:
        paths = {x: path for x, (path, _) in zip(self._unchecked.inputs, self._leaves, strict=True)}
        return listing(self._name, paths, self._usual.graph, self._usual.units, self._structure)

    def __getstate__(self) -> dict[str, Any]:
        signature = {"name": self._name, "argument_names": self._names, "specs": self._specs}
        return storing.stored(self._graph, self._structure) | signature

    def __setstate__(self, state: dict[str, Any]) -> None:
        storing.check_version(state)
        replay = functools.partial(storing.replay, state)
        self._set_up(
            state["name"], state["argument_names"], state["specs"], replay, DeferringTrace()
        )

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
        if (result := self._direct(args)) is not NotImplemented:
            return result
        result = self._call(args)
        self._direct = self._direct_call(functools.partial(self._pattern_for, args))
        return result

    def _leaves_in(self, args: Sequence[Any]) -> Sequence[Any]:
        return args if self._is_flat else [x for _, _, x in self._pairs(args)]

    def _pattern_for(self, args: tuple[Any, ...]) -> Any:
        """A dict's leaves come in the order of its Specs, which need not be its own."""
        leaves = self._leaves_in(args)
        places = {id(x): k for k, x in enumerate(leaves)}
        if len(places) < len(leaves) or any(isinstance(x, list | tuple) for x in leaves):
            raise NoPattern
        return pattern_of(args, lambda x: places[id(x)])

    def _call(self, args: Sequence[Any]) -> Any:
        given = self._leaves_in(args)
        arrays = [arguments.checked(*leaf, x) for leaf, x in zip(self._leaves, given, strict=True)]
        kinds, given_kinds = {*map(type, arrays)}, {*map(type, given)}
        if given_kinds != kinds:
            labels.check_arguments(self._name, given, self._captured_indexes)
        if Spec in kinds:
            return self._like_result(describe(self._replayed.run, arrays))
        if Tensor in kinds:
            results = self._replay(given, arrays)
        elif DeviceArray in kinds:
            results = self._run_on_cuda(functools.partial(self._results_on, "cuda"), given, arrays)
        else:
            # A DirectCall takes what the executor was prepared for, so a scalar must stay one.
            pairs = zip(given, arrays, strict=True)
            read = [x if isinstance(x, np.generic) else y for x, y in pairs]
            results = self._run_on_cpu(read)
        if Tensor in given_kinds or Tensor in kinds:
            pairs = zip(given, arrays, strict=True)
            borrowed = {_owner_of(array) for x, array in pairs if not isinstance(x, TensorBase)}
            results = [_as_tensor(y, borrowed) for y in results]
        return results[0] if type(self._structure) is int else self._like_result(results)

    # Under a transform or a trace

    @functools.cached_property
    def _replayed(self) -> Executable:
        return executable.node_by_node(self._graph)

    @functools.cached_property
    def _replayed_on_cuda(self) -> Executable:
        return executable.node_by_node_on_cuda(self._graph)

    def _replay(self, given: Sequence[Any], arrays: list[Any]) -> list[Any]:
        if any(device_of(x) == "cuda" for x in arrays):
            return self._run_on_cuda(self._replayed_on_cuda.run, given, arrays)
        return self._replayed.run(arrays)

    # In the executor

    def _form(self, device: Device, with_checks: bool) -> Executable:
        if (device, with_checks) not in self._forms:
            graph = self._graph if with_checks else self._unchecked
            self._forms[device, with_checks] = executable.in_stages(graph, device, with_checks)
        return self._forms[device, with_checks]

    @property
    def _usual(self) -> Executable:
        return self._form("cpu", with_checks=False)

    def _results_on(self, device: Device, arrays: list[Any]) -> list[Any]:
        """Runs the checks of the gradients only if a kernel meets an infinite derivative.

        That takes a second run, unless the call before did it too.
        """
        count = indeterminate_count()
        if not self._expects_indeterminate:
            try:
                results = self._form(device, with_checks=False).run(arrays)
                if not self._has_checks or indeterminate_count() == count:
                    return results
            except OtherOutcome:  # perhaps of a gradient that the checks would have mended
                if not self._has_checks or indeterminate_count() == count:
                    raise
            count = indeterminate_count()
        results = self._form(device, with_checks=True).run(arrays)
        self._expects_indeterminate = indeterminate_count() != count
        return results

    def _direct_call(self, pattern: Callable[[], Any]) -> Direct:
        """What repeats the latest call on the CPU, for arguments that match `pattern()`."""
        form = self._forms.get(("cpu", False))
        stage = form.sole_stage if form and not self._expects_indeterminate else None
        latest = stage.latest if stage else None
        return direct_call(latest, pattern, self._structure, self._has_checks)

    def _run_on_cpu(self, arrays: list[Any]) -> list[Any]:
        # No result is an argument, a constant or another result, though it may be a view of one.
        results, taken = self._results_on("cpu", arrays), {*map(id, arrays)}
        for k, y in enumerate(results):
            if type(y) is np.ndarray:
                is_shared = id(y) in taken or id(y) in self._constant_ids
                taken.add(id(y))
                results[k] = y[()] if y.ndim == 0 else y.copy("K") if is_shared else y
        return results

    def _run_on_cuda(
        self, run: Callable[[list[Any]], list[Any]], given: Sequence[Any], arrays: list[Any]
    ) -> list[Any]:
        for i, (path, _) in enumerate(self._leaves):
            if device_of(arrays[i]) == "cpu" and type(arrays[i]) not in NUMBERS:
                if arrays[i].ndim and not arguments.is_literal(given[i]):
                    raise ValueError(
                        f"argument {path} is on cpu, but another is on cuda; move one with .to()"
                    )
                arrays[i] = move(arrays[i], to="cuda")
        pairs = zip(self._unchecked.outputs, run(arrays), strict=True)
        return [y if output.is_number else move(y, to="cuda") for output, y in pairs]


def _has_checks(graph: Graph) -> bool:
    return any(
        (node.record and node.record.is_check)
        or any(isinstance(x, Graph) and _has_checks(x) for x in node.parameters.values())
        for node in graph.nodes
    )


def _owner_of(x: Any) -> int:
    while isinstance(x, np.ndarray) and x.base is not None:
        x = x.base
    return id(x)


def _as_tensor(y: Any, borrowed: set[int]) -> Any:
    """A Tensor's values must not change, so it cannot be a view of an ndarray of the caller's."""
    if isinstance(y, np.ndarray) and _owner_of(y) in borrowed:
        y = y.copy("K")
    return y if type(y) in NUMBERS else wrap(y)


def traced(
    name: str,
    names: list[str],
    specs: Any,
    f: Callable[..., Any],
    level: DeferringTrace | None = None,
) -> Program:
    made = Program.__new__(Program)
    made._set_up(
        name, names, trees.map_leaves(lambda spec: spec, specs), f, level or DeferringTrace()
    )
    return made


def program(f: Callable[..., Any], /, *specs: Any) -> Program:
    """Traces `f` once, on a Spec for each argument, or lists, tuples and dicts of Specs.

    What `f` would refuse for every array that matches is refused here. The Program takes any length
    where a Spec has None, 0 included, and gives the same bits as `f`. It runs groups of
    elementwise ops and gradient kernels together, without storing what lies between them. Writable
    arrays that `f` uses besides its arguments are copied as they are now.

    >>> p = zt.program(lambda x: zt.sum(zt.relu(2 * x + 1), 0), zt.Spec((None, 2), "float64"))
    >>> p(np.ones((3, 2))), p(np.ones((0, 2)))
    (array([9., 9.]), array([0., 0.]))
    """
    if not callable(f):
        raise TypeError(f"program takes a function, not {type(f).__name__}")
    name = getattr(f, "__name__", type(f).__name__)
    trees.check_fields(specs, "program")
    return traced(name, arguments.parameter_names(f, len(specs)), specs, f)

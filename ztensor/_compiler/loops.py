"""scan and while_loop: loops whose body is traced once, however many steps they take."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core import labels, trees
from .._core.abstract import NUMBERS, Variable, as_integer, is_abstract, sample_of
from .._core.devices import device_of, is_on_a_gpu, move
from .._core.diagnostics import tracing_for, transforming
from .._core.levels import bare, is_batched, known_shape, rank_of, shape_of
from .._core.number import is_number
from .._core.spec import as_abstract
from .._primitives.checks import require_shape
from .._transforms.calls import Boundary, as_array
from .._ztensor import Tracer
from . import loop_records  # noqa: F401
from .bodies import Body, traced_body, variable_for
from .loop_ops import check_carry, looped_while, scan_loop

# What Python's numbers become among themselves.
_DEFAULTS = {*map(np.dtype, NUMBERS)}


def _as_value(x: Any, label: str, name: str) -> Any:
    return x if is_number(x) else as_array(x, label, name)


def _filled(x: Any, dtype: Any = None) -> Any:
    """A number as an array. An array stays as it is."""
    return bare(zt.full((), x, dtype=dtype or variable_for(x).dtype)) if is_number(x) else x


class _Carry:
    """The tree that goes from step to step. A number in it takes the dtype that the steps give it.

    `step(carry, *rest)` gives the next carry and a tree of other results.
    """

    def __init__(self, name: str, init: Any, step: Callable[..., tuple[Any, Any]]) -> None:
        self._name, self._init, self._step = name, init, step
        self._given = [_as_value(x, name, "init") for x in trees.leaves_of(init)]

    def _leaves_of(self, carry: Any) -> list[Any]:
        leaves = trees.leaves_along(self._init, carry, f"{self._name}: a part of the new carry")
        if len(leaves) != len(trees.leaves_of(carry)) or not all(map(trees.is_leaf, leaves)):
            raise ValueError(f"{self._name}: the new carry must have the structure of init")
        return [_as_value(y, self._name, "the new carry") for y in leaves]

    def _traced(self, variables: Sequence[Variable], rest: Sequence[Any]) -> Body:
        def step(leaves: Any, *rest: Any) -> tuple[Any, Any]:
            carry, others = self._step(trees.with_leaves(self._init, leaves), *rest)
            pairs = zip(variables, self._leaves_of(carry), strict=True)
            following = [y if x.is_number else _filled(y, _joined(x, y)) for x, y in pairs]
            return following, trees.map_leaves(self._other_result, others)

        fresh = trees.map_leaves(variable_for, (variables, *rest))
        return traced_body(step, fresh, self._name)

    def _other_result(self, y: Any) -> Any:
        return _filled(_as_value(y, self._name, "a step's result"))

    def settle(self, *rest: Any) -> tuple[Body, list[Any]]:
        """The body, for these trees of variables after the carry, and the first carries."""
        weak = [*map(variable_for, self._given)]
        variables = [Variable(x.shape, x.dtype) for x in weak]
        body = self._traced(variables, rest)
        # Usually nothing narrower is about, and the numbers have the dtypes that they start with.
        if any(x.is_number for x in weak) and not _keeps_defaults(body, variables):
            variables = [Variable(x.shape, x.dtype) for x in self._promoted(weak, rest)]
            body = self._traced(variables, rest)
        for x, y in zip(variables, body.graph.outputs, strict=False):
            check_carry(self._name, x.shape, y.shape)
            if x.dtype != y.dtype:
                raise TypeError(
                    f"{self._name}: a carry must keep its dtype, but a step takes {x.dtype} and "
                    f"gives {y.dtype}; cast init or the new carry with zt.astype"
                )
        return body, [_filled(x, y.dtype) for x, y in zip(self._given, variables, strict=True)]

    def _promoted(self, variables: list[Variable], rest: Sequence[Any]) -> list[Variable]:
        """Each round gives a number a dtype or a higher kind, so the rounds come to an end."""
        while any(x.is_number for x in variables):
            graph = self._traced(variables, rest).graph
            found = [
                _promoted(x, graph.constants.get(y, y)) if x.is_number else x
                for x, y in zip(variables, graph.outputs, strict=False)
            ]
            if all(map(_are_alike, variables, found)):
                break
            variables = found
        return variables


def _joined(x: Variable, y: Any) -> Any:
    """The dtype of an array like x, after a step has put the number y in its place."""
    if not is_number(y):
        return None
    return zt.add(np.zeros((), x.dtype), sample_of(variable_for(y))).dtype


def _promoted(number: Variable, result: Any) -> Variable:
    y = variable_for(result)
    if y.is_number:
        return Variable((), np.promote_types(number.dtype, y.dtype), is_number=True)
    return Variable((), _joined(y, sample_of(number)))


def _are_alike(x: Variable, y: Variable) -> bool:
    return (x.dtype, x.is_number) == (y.dtype, y.is_number)


def _keeps_defaults(body: Body, carries: Sequence[Variable]) -> bool:
    graph = body.graph
    arrays = (*graph.inputs, *graph.constants, *(y for node in graph.nodes for y in node.writes))
    is_settled = all(x.dtype == y.dtype for x, y in zip(carries, graph.outputs, strict=False))
    return is_settled and {x.dtype for x in arrays} <= _DEFAULTS


def _on_one_device(operands: Sequence[Any]) -> list[Any]:
    """A loop runs on the GPU if anything that it reads is there."""
    if all(device_of(x) == "cpu" for x in operands):
        return [*operands]
    return [x if is_abstract(x) else move(x, to="cuda") for x in operands]


def _tracing_beside(*arguments: Any) -> AbstractContextManager[None]:
    """So that `.device` in the body names that of the loop's arguments."""
    is_on_cuda = any(map(is_on_a_gpu, trees.leaves_of(arguments)))
    return tracing_for("cuda" if is_on_cuda else transforming.traced_device)


def _steps_in(xs: Sequence[Any], length: Any) -> Any:
    if any(rank_of(x) == 0 for x in xs):
        raise ValueError(
            "scan: each array in xs needs a first axis to step along; a list is a tree, so make "
            "an array of a list of numbers"
        )
    lengths = [shape_of(x)[0] for x in xs]
    if length is not None:
        length = bare(as_abstract(length))
        kind = length.dtype.kind if hasattr(length, "dtype") else "i" * (type(length) is int)
        if kind not in ("i", "u") or rank_of(length):
            raise TypeError(f"scan: length must be an integer, not {length!r}")
        if is_batched(length):
            raise TypeError(
                "scan: length must be the same for all examples of a batch; use zt.while_loop"
            )
        lengths.insert(0, as_integer(length))
    if not lengths:
        raise ValueError("scan: xs has no arrays, so length must give the number of steps")
    steps = next((n for n in lengths if not isinstance(n, Tracer)), lengths[0])
    for other in lengths:
        if other is not steps:
            message = "scan: the number of steps is both {0[0]} and {1[0]}"
            require_shape([steps], [other], ValueError, message)
    return steps


def _boundary_of(name: str, functions: Sequence[Any], arguments: Any) -> Boundary:
    for f in functions:
        if not callable(f):
            raise TypeError(f"{name} takes a function, not {type(f).__name__}")
    trees.check_fields(arguments, name)
    boundary = Boundary(arguments)
    boundary.note(trees.leaves_of(arguments))
    return boundary


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: Any = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Runs `carry, y = f(carry, x)` for each x along the first axis of xs, starting from `init`.

    It gives the last carry, and the ys stacked. Each of these may be a tree of arrays, or None.
    Without xs, `length` is the number of steps. With `reverse` they go from the last x to the
    first, and each y still has the place of its x. With no steps the carry is `init`, and the ys
    are empty.

    `f` is traced once, without data, so it cannot branch on its arguments. The carry must keep its
    structure, shapes and dtypes.

    >>> zt.scan(lambda total, x: (total + x, total), 0.0, np.array([1.0, 2.0, 3.0]))
    (np.float64(6.0), array([0., 1., 3.]))
    """

    def step(carry: Any, x: Any) -> tuple[Any, Any]:
        pair = f(carry, trees.with_leaves(xs, x))
        if not (isinstance(pair, list | tuple) and len(pair) == 2):
            raise TypeError(
                f"scan: f must return a pair, (carry, y), not {type(pair).__name__}; y may be None"
            )
        return pair

    boundary = _boundary_of("scan", [f], (init, xs))
    arrays = [as_array(x, "scan", "xs") for x in trees.leaves_of(xs)]
    labels.check_arguments("scan", trees.leaves_of(xs))
    steps = _steps_in(arrays, length)
    rows = [Variable(known_shape(x)[1:], x.dtype) for x in arrays]
    with _tracing_beside(init, xs):
        (body, lifted, structure), first = _Carry("scan", init, step).settle(rows)
    results = scan_loop(
        *_on_one_device([*lifted, *first, *arrays]),
        body=body,
        constants=len(lifted),
        carries=len(first),
        length=steps,
        reverse=bool(reverse),
    )
    return trees.with_leaves((init, structure[1]), boundary.export(results))  # type: ignore[no-any-return]


def while_loop(cond_fun: Callable[[Any], Any], body_fun: Callable[[Any], Any], init: Any) -> Any:
    """Runs `carry = body_fun(carry)` for as long as `cond_fun(carry)` holds, starting from `init`.

    It gives the last carry, which is `init` if the condition never holds. The carry may be a tree
    of arrays, empty or not, and must keep its structure, shapes and dtypes. Both functions are
    traced once, without data. A derivative is that of the steps that were taken.

    >>> zt.while_loop(lambda x: x < 100, lambda x: 2 * x, 1)
    np.int64(128)
    """

    def test(*leaves: Any) -> Any:
        flag = cond_fun(trees.with_leaves(init, leaves))
        if trees.is_leaf(flag):
            flag = _filled(_as_value(flag, "while_loop", "the condition"))
            if flag.dtype == bool and not rank_of(flag):
                return flag
            found = f"{flag.dtype} of shape {known_shape(flag)}"
        else:
            found = type(flag).__name__
        raise TypeError(
            f"while_loop: the condition must be one bool, not {found}; compare, and reduce with "
            "zt.any or zt.all"
        )

    boundary = _boundary_of("while_loop", [cond_fun, body_fun], init)
    with _tracing_beside(init):
        body, first = _Carry("while_loop", init, lambda carry: (body_fun(carry), None)).settle()
        condition = traced_body(test, [*map(variable_for, first)], "while_loop")
    lifted = [*condition.lifted, *body.lifted]
    moved = iter(_on_one_device([*lifted, *first]))
    condition, body = (
        x._replace(lifted=[next(moved) for _ in x.lifted]) for x in (condition, body)
    )
    return trees.with_leaves(init, boundary.export(looped_while(condition, body, [*moved])))

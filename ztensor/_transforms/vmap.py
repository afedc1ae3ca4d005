"""vmap: the level whose Tensors hold a batch of examples, along the first axis of their data."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NoReturn, Self

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import _ops as zt
from .._core import labels, trees
from .._core.abstract import NUMBERS, infer, variable_like
from .._core.diagnostics import transforming
from .._core.levels import Level, Operands, Parameters, bare, known_shape, rank_of, shape_of
from .._core.record import Record, kind_of
from .._core.refusals import refused_call
from .._core.spec import as_abstract
from .._primitives.checks import require_shape
from .._primitives.indexing import view
from .._ztensor import Op, TensorBase, Tracer, tracers_in, wrap
from .calls import Boundary, Decorator, Function, as_array


class Batch(Level):
    """Open inside a `with` block. The rules in `_primitives` are written with its methods."""

    def __init__(self, size: Any) -> None:
        self.size, self.is_batch = size, True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.is_open = False

    def shape_of(self, data: Any) -> tuple[Any, ...]:
        return shape_of(data)[1:]

    def describe(self, x: Any) -> str:
        return f"<a batch of {x.dtype} arrays of shape {known_shape(x)}>"

    def _check_open(self) -> None:
        if not self.is_open:
            raise TypeError("a Tensor has outlived the vmap that batched it; return it instead")

    def check_readable(self, x: Any, action: str, advice: str) -> NoReturn:
        self._check_open()
        action, advice = refused_call(action, advice)
        raise TypeError(
            f"{action} needs one example's values, but zt.vmap runs a function once, for all of "
            f"them{advice and '; '}{advice}"
        )

    # Between examples and data

    def wrap(self, data: Any) -> Any:
        """The Tensor of one example, or a tree of them, for data whose first axis is the batch."""
        return trees.map_leaves(self._example_in, data)

    def _example_in(self, data: Any) -> Any:
        return wrap(bare(data), self)

    def unbatched(self, result: Any) -> Any:
        return trees.map_leaves(wrap, result)

    def data(self, tree: Any) -> Any:
        """The way back. What is the same for all examples is repeated, without a copy."""
        return trees.map_leaves(self._data_of, tree)

    def _data_of(self, x: Any) -> Any:
        if self.holds(x) or self.holds(x := bare(x)):
            return x._payload
        if isinstance(x, TensorBase) and x._level.order > self.order:
            x._level.check_readable(x, "a result", "")
        return bare(zt.broadcast_to(x, (self.size, *shape_of(x))))

    def aligned(self, x: Any, rank: int, broadcasts: bool = False) -> Any:
        """Data that broadcasts against a batch of examples of this rank.

        Unless it `broadcasts`, what is the same for all examples stays as it is.
        """
        if x is None or not (broadcasts or self.holds(x)):
            return self.below(x)
        data, missing = self._data_of(x), rank - rank_of(x)
        return zt.expand_dims(data, tuple(range(1, 1 + missing))) if missing > 0 else data

    def adopt(self, other: "Batch", arguments: Any) -> Any:
        """The arguments with this level in place of the other, which has the same examples."""
        return trees.replaced(
            TensorBase, lambda x: self.wrap(x._payload) if other.holds(x) else x, arguments
        )

    def infer(self, op: Any, /, *operands: Any, **parameters: Any) -> Any:
        """The result for one example, as variables. Raises what the call would for one."""

        def abstract(x: Any) -> Any:
            return variable_like(x) if x._level is not None else x._payload

        operands, parameters = trees.replaced(TensorBase, abstract, (operands, parameters))
        return infer(op, *operands, **parameters)[0]

    # Calls

    def apply(self, record: Record, operands: Operands, parameters: Parameters) -> Any:
        self._check_open()
        op = record.op
        if tracers_in(parameters):
            held = (name for name, x in parameters.items() if any(map(self.holds, tracers_in(x))))
            varying = {kind_of(op, name) for name in held}
            if "array" in varying and record.with_array_as_operand:
                return record.with_array_as_operand(op, *operands, **parameters)
            if varying - {"indices", "key"}:
                return self.loop(op, operands, parameters)
            if not varying:
                parameters = trees.replaced(TensorBase, self.below, parameters)
        assert record.batch
        if isinstance(op, Op) and not record.is_elementwise:
            self.infer(op, *operands, **parameters)
        try:
            return record.batch(self, op, *operands, **parameters)
        except (ValueError, IndexError) as error:
            # The error of one example, if it has one, has the shapes that the user knows.
            try:
                if record.infer or isinstance(op, Op):
                    parameters.pop("in_place", None)
                    self.infer(op, *operands, **parameters)
            except type(error) as own:
                raise own from None
            raise

    def loop(self, function: Function, args: Sequence[Any], kwargs: Parameters) -> Any:
        """Calls the function for each example in turn. It is the last resort."""
        if isinstance(self.size, Tracer):
            name = getattr(function, "__name__", "a function")
            raise TypeError(
                f"vmap: {name} must be called example by example, so their number must be known"
            )

        def example(k: int, x: Any) -> Any:
            if not self.holds(x):
                return x
            # An empty batch takes its results' shapes from a made-up example.
            part = view(x._payload, key=(k,)) if self.size else bare(zt.ones_like(x))
            return np.broadcast_to(part, part.shape) if isinstance(part, np.ndarray) else part

        results = []
        for k in range(self.size or 1):
            own_args, own_kwargs = trees.replaced(
                TensorBase, functools.partial(example, k), (args, kwargs)
            )
            results.append(function(*own_args, **own_kwargs))
        columns = zip(
            *(trees.leaves_along(results[0], y, "each example's result") for y in results),
            strict=True,
        )
        stacks = [view(zt.stack(column), key=(slice(self.size),)) for column in columns]
        self.check_below(getattr(function, "__name__", "a function"), stacks)
        # A view of an example is read-only, and so is the copy, since a write would be lost.
        wrapped = (
            zt.broadcast_to(y, y.shape) if _is_read_only(first) else y
            for first, y in zip(trees.leaves_of(results[0]), self.wrap(stacks), strict=True)
        )
        return trees.with_leaves(results[0], wrapped)


def _is_read_only(x: Any) -> bool:
    return isinstance(x, np.ndarray) and not x.flags.writeable


def _map_along(function: Function, axes: Any, tree: Any, name: str) -> Any:
    """The tree with `function(leaf, axis)` for its leaves. `axes` is a tree that may stop short.

    A branch whose axis is None goes to the function whole.
    """
    branches, is_one_axis = trees.branches_of(tree), trees.is_leaf(axes)
    if is_one_axis and not isinstance(axes, int | np.integer):
        raise TypeError(f"vmap: {name} must hold integers and None, not {axes!r}")
    if axes is None or (is_one_axis and branches is None):
        return None if tree is None else function(tree, axes)
    if is_one_axis and name == "in_axes" and _is_literal_array(tree):
        return function(tree, axes)
    if is_one_axis:
        triples = [(key, branch, axes) for key, branch in (branches or {}).items()]
    else:
        try:
            triples = trees.paired_branches(tree, axes, name)
        except ValueError:
            count = "" if branches is None else f" of {len(branches)}"
            kind = type(tree).__name__
            raise ValueError(f"vmap: {name} has {axes!r} for a {kind}{count}") from None
    mapped = {key: _map_along(function, own, branch, name) for key, branch, own in triples}
    return trees.with_branches(tree, mapped)


def _is_literal_array(tree: Any) -> bool:
    """As a tree, a list of Python's numbers would have no axis to map over."""
    return isinstance(tree, list) and all(type(x) in NUMBERS for x in trees.leaves_of(tree))


def _size_of(arrays: Sequence[Any], axis_size: Any) -> Any:
    sizes = [x.shape[0] for x in arrays] + ([] if axis_size is None else [axis_size])
    if not sizes:
        raise ValueError(
            "vmap: no argument is mapped over, so axis_size must give the batch's size"
        )
    size = next((n for n in sizes if not isinstance(n, Tracer)), sizes[0])
    for other in sizes:
        if other is not size:
            message = (
                "vmap: the axes that are mapped over have different lengths, {0[0]} and {1[0]}"
            )
            require_shape([size], [other], ValueError, message)
    return size


def _to_front(x: Any, axis: int) -> Any:
    array = as_array(x, "vmap", "an argument")
    if not -array.ndim <= axis < array.ndim:
        raise ValueError(
            f"vmap: in_axes is {axis} for an argument of shape {known_shape(array)}; give None if "
            "it is the same for all examples"
        )
    return bare(zt.moveaxis(array, axis, 0)) if axis else array


def _to_axis(batch: Batch, result: Any, axis: int | None) -> Any:
    def placed(y: Any) -> Any:
        y = as_array(y, "vmap", "the result")
        if axis is not None:
            place = normalize_axis_index(axis, rank_of(y) + 1, "vmap: out_axes")
            return zt.moveaxis(batch.data(y), 0, place) if place else batch.data(y)
        if batch.holds(y):
            raise ValueError(
                "vmap: out_axes is None for a result that differs between the examples"
            )
        return y

    return trees.map_leaves(placed, result)


class _Mapped(Decorator):
    def __init__(self, f: Function, in_axes: Any, out_axes: Any, axis_size: Any) -> None:
        super().__init__(f)
        self._f, self._in_axes, self._out_axes, self._axis_size = f, in_axes, out_axes, axis_size

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(self._in_axes, list | tuple) and len(self._in_axes) != len(args):
            raise ValueError(
                f"vmap: in_axes has {len(self._in_axes)} entries, but {len(args)} arguments came "
                "by position"
            )
        boundary = Boundary(args, kwargs)
        given: list[Any] = []
        arrays: list[Any] = []

        def example_of(x: Any, axis: int | None) -> Any:
            if axis is None:
                return _own(x)
            given.append(x)
            arrays.append(_to_front(x, axis))
            return batch.wrap(arrays[-1])

        with Batch(None) as batch:
            each = (
                self._in_axes
                if trees.branches_of(self._in_axes) is not None
                else [self._in_axes] * len(args)
            )
            trees.check_fields(
                [x for x, axes in zip(args, each, strict=True) if axes is not None], "vmap"
            )
            # Keywords are mapped over their first axis, as in JAX.
            args, kwargs = _map_along(example_of, (each, 0), (args, kwargs), "in_axes")
            batch.size = _size_of(arrays, self._axis_size)
            boundary.note(given)
            labels.check_arguments("vmap", given)
            with transforming:
                value = self._f(*args, **kwargs)
            placed = _map_along(
                functools.partial(_to_axis, batch), self._out_axes, value, "out_axes"
            )
        borrowed = [*arrays, *(bare(y) for y in trees.leaves_of(value))]
        return trees.with_leaves(placed, boundary.export(trees.leaves_of(placed), borrowed))

    def _recipe(self) -> tuple[Any, ...]:
        return vmap, (self._f, self._in_axes, self._out_axes, self._axis_size)

    def __repr__(self) -> str:
        return f"vmap({self._f!r})"


def _own(x: Any) -> Any:
    """The function gets Tensors of its own, so that an assignment cannot batch the caller's."""
    if not any(isinstance(leaf, Tracer) for leaf in trees.leaves_of(x)):
        return x
    return trees.map_leaves(lambda y: wrap(as_abstract(y)) if isinstance(y, Tracer) else y, x)


def vmap(
    f: Function, in_axes: Any = 0, out_axes: Any = 0, axis_size: int | None = None
) -> Function:
    """The function that applies `f` to each example of a batch, with one call of `f` for all.

    `in_axes` is the axis along which each argument has its examples, or None for one that they
    share: one value for all arguments, or a tuple with a value or a tree of values for each.
    Arguments given by keyword have them along axis 0. `out_axes` says where the batch goes in the
    results. `axis_size` gives the batch's size, if no argument does. It may be 0.

    >>> zt.vmap(np.dot, (0, None))(np.eye(2), np.array([3.0, 4.0]))
    array([3., 4.])
    >>> zt.vmap(zt.grad(lambda x: np.sum(x**2)))(np.ones((0, 3))).shape
    (0, 3)
    """
    if not callable(f):
        raise TypeError(f"vmap takes a function, not {type(f).__name__}")
    if (
        axis_size is not None
        and not isinstance(axis_size, Tracer)
        and operator.index(axis_size) < 0
    ):
        raise ValueError(f"vmap: axis_size must not be negative, but is {axis_size}")
    return _Mapped(f, in_axes, out_axes, axis_size)

"""Routines: primitives that a Python function computes on ndarrays, mostly by calling NumPy.

The executor calls the function in the middle of a Program, so a routine ends no stage and can be in
a loop's body. Its version for CUDA is written in ops, and in routines of the CUDA extension.

    @routine("sort", shapes=lambda x: x)
    def sorted_rows(x, /):
        return np.sort(x)

    @sorted_rows.on_cuda
    def _sorted_rows_on_cuda(x, /):
        return launch("sort", [x], [x])[0]

    define(sorted_rows, **sorted_rows.fields, key="sorted_rows", batch=..., vjp=...)
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import _ztensor
from .._core import trees
from .._core.abstract import Variable
from .._core.devices import Device, move
from .._core.levels import as_tensor, bare
from .._core.record import Primitive, Rule
from .._ztensor import DeviceArray


class Routine(Primitive):
    """Its operands are arrays, not Python's numbers, and its parameters are never traced.

    A caller that will only differentiate the results can say `is_unread=True`, and gets zeros.
    """

    _on_cuda: Rule

    def __init__(self, compute: Rule, name: str, shapes: Rule) -> None:
        super().__init__(compute)
        self.run, self._compute, self._name, self._shapes = self._run, compute, name, shapes
        self.fields: dict[str, Any] = {"name": name, "infer": self._infer, "capture": self._capture}

    def on_cuda(self, compute: Rule) -> Rule:
        """Declares the version for CUDA, which gets untracked Tensors there, and gives such too."""
        self._on_cuda = compute
        return compute

    def _run_on_cuda(self, operands: Sequence[Any], parameters: dict[str, Any]) -> Any:
        tensors = [as_tensor(move(x, to="cuda")) for x in operands]
        return trees.map_leaves(bare, self._on_cuda(*tensors, **parameters))

    def _run(self, *operands: Any, is_unread: bool = False, **parameters: Any) -> Any:
        is_on_cuda = DeviceArray in map(type, operands)
        if is_unread:
            return unread(self._infer(*operands, **parameters)[0], "cuda" if is_on_cuda else "cpu")
        if is_on_cuda:
            return self._run_on_cuda(operands, parameters)
        with np.errstate(all="ignore"):
            results = self._compute(*map(_native, operands), **parameters)
        return tuple(map(_bare, results)) if isinstance(results, tuple) else _bare(results)

    def _infer(
        self, *operands: Any, is_unread: bool = False, **parameters: Any
    ) -> tuple[Any, None]:
        variables = (Variable(x.shape, x.dtype.newbyteorder("=")) for x in operands)
        return self._shapes(*variables, **parameters), None

    def _capture(self, lowering: Any, /, *operands: Any, **parameters: Any) -> list[Any]:
        if lowering.device == "cuda":
            return trees.leaves_of(self._run(*operands, **parameters))
        wanted = trees.leaves_of(self._infer(*operands, **parameters)[0])
        results = [lowering.capture.empty(y.shape, y.dtype) for y in wanted]
        fill = functools.partial(self._fill, len(operands), parameters)
        lowering.capture.call_later(fill, (*operands, *results), len(operands))
        return results

    def _fill(self, count: int, parameters: dict[str, Any], *arrays: Any) -> None:
        results = trees.leaves_of(self._run(*arrays[:count], **parameters))
        for out, y in zip(arrays[count:], results, strict=True):
            out[...] = y


def launch(name: str, inputs: Sequence[Any], outputs: Sequence[Any], *options: int) -> list[Any]:
    """Calls a routine of the CUDA extension (csrc/cuda/routines.cuh) on untracked Tensors.

    It fills a new Tensor with the shape and dtype of each of `outputs`, which may be Variables.
    """
    described = tuple((y.shape, y.dtype) for y in outputs)
    results = _ztensor.launch(name, tuple(map(bare, inputs)), described, tuple(map(int, options)))
    return [*map(as_tensor, results)]


def unread(results: Any, device: Device = "cpu") -> Any:
    """Zeros that take no memory, in place of a Variable or a tuple of them."""
    if isinstance(results, tuple):
        return tuple(unread(y, device) for y in results)
    zero = (
        results.dtype.type()
        if device == "cpu"
        else zt.zeros((), dtype=results.dtype, device=device)
    )
    return zt.broadcast_to(bare(zero), results.shape)


def _native(x: Any) -> Any:
    return np.asarray(x, None if x.dtype.isnative else x.dtype.newbyteorder("="))


def _bare(y: Any) -> Any:
    """In C's order, as in a Program, since a layout decides the order of a later sum."""
    y = np.asarray(y, order="C")
    return y if y.ndim else y[()]


def routine(name: str, *, shapes: Rule) -> Callable[[Rule], Routine]:
    """`name` is the public op's, for errors and listings.

    `shapes` takes Variables in place of the arrays, and gives a Variable or a tuple of them. The
    function must give new arrays of just those shapes and dtypes. The caller checks the arguments.
    """
    return lambda compute: Routine(compute, name, shapes)

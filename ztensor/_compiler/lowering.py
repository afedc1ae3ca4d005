"""Prepares nodes for the executor, for arguments of one layout.

The nodes are called as usual, but on captured arrays, for which an op only notes down its jobs
(csrc/exec/capture.h). A node that reads only constants may be computed now: see folding.py.
"""

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core import trees
from .._core.abstract import Variable, infer
from .._core.devices import Device, copy_of
from .._core.levels import bare, is_inexact
from .._core.record import Record
from .._ztensor import Capture, DeviceArray, Prepared, holds_alone
from .folding import constant_operands, device_option
from .graph import Node, Values, filled

# A value that the gradients would compute again is kept instead if it is small, or for as long as
# all such values fit a core's cache.
ALWAYS_KEPT = 512
MOST_KEPT_BYTES = 1_500_000

# Python's operators that give the bits of an op.
ON_FLOATS: dict[Any, Any] = {
    **{operator.add: zt.add, operator.sub: zt.subtract, operator.mul: zt.multiply},
    **{operator.truediv: zt.divide, operator.abs: zt.abs},
    **{operator.lt: zt.less, operator.le: zt.less_equal, operator.eq: zt.equal},
    **{operator.gt: zt.greater, operator.ge: zt.greater_equal, operator.ne: zt.not_equal},
}


def plain(x: Any) -> Any:
    """Aligned and in native byte order, as the executor reads arrays."""
    if isinstance(x, np.ndarray) and not (x.flags.aligned and x.dtype.isnative):
        return copy_of(x)
    return x


class Lowering:
    """One capture. The `capture` rule of an op's record is given it."""

    def __init__(self, capture: Capture, device: Device) -> None:
        self.capture, self.device = capture, device
        # By tag, what a failed requirement raises.
        self.errors: list[tuple[type[Exception], str]] = []
        self._constants: dict[int, tuple[Any, DeviceArray]] = {}
        self._kept_bytes = 0

    def captured(self, x: Any) -> DeviceArray:
        if isinstance(x, DeviceArray):
            return x
        if id(x) not in self._constants:
            self._constants[id(x)] = x, self.capture.constant(plain(x))
        return self._constants[id(x)][1]

    def require(self, truths: Any, error: type[Exception] | None = None, message: str = "") -> None:
        """Unless all are true, a call raises the error, or without one calls the ops one by one."""
        self.capture.require(self.captured(truths), len(self.errors) if error else -1)
        self.errors += [(error, message)] if error else []

    def run(self, nodes: Sequence[Node], values: Values, kept: Iterable[Variable]) -> None:
        """Lets go of each value that is not kept, so that an op can tell what it may overwrite."""
        last = {x: i for i, node in enumerate(nodes) for x in (*node.reads, *node.writes)}
        last |= dict.fromkeys(kept, -1)
        for i, node in enumerate(nodes):
            earlier = values.get(node.result) if isinstance(node.result, Variable) else None
            if earlier is None or not self._keeps(earlier):
                self._run_node(node, values, last[node.reads[0]] == i if node.reads else False)
            for x in (*node.reads, *node.writes):
                if last[x] == i:
                    values.pop(x, None)

    def _keeps(self, x: Any) -> bool:
        size = x.size * x.dtype.itemsize if x.size > ALWAYS_KEPT else 0
        if self._kept_bytes + size > MOST_KEPT_BYTES:
            return False
        self._kept_bytes += size
        return True

    def _run_node(self, node: Node, values: Values, may_overwrite: bool) -> None:
        record = node.record
        target: Any = node.operands[0] if node.operands else None
        overwrites = bool(record and record.overwrites and may_overwrite)
        is_alone = overwrites and node.reads.count(target) == 1 and holds_alone(values, target)
        own = {x: values[x] for x in node.reads}
        if (constants := constant_operands(node, own, self.device)) is None:
            in_place = is_alone and type(own[target]) is DeviceArray
            self._run_captured(node, own, {"in_place": in_place} if overwrites else {})
        else:
            own, options = constants, {"in_place": is_alone} if overwrites else {}
            node.run(own, **options, **device_option(node, own))
        for y in node.writes:
            values[y] = bare(own[y])  # a creation op gives a Tensor if it is given a device

    def _run_captured(self, node: Node, values: Values, options: dict[str, Any]) -> None:
        record = node.record
        if not record:
            operands = filled(node.operands, values)
            if any(type(x) is int and abs(x) > 2**53 for x in operands):
                raise OverflowError("Python compares a float with such an int without rounding it")
            if node.op is operator.truediv:
                self.require(zt.not_equal(operands[1], 0))
            values[node.result] = ON_FLOATS[node.op](*operands)
            return
        has_floats = False
        for x, value in values.items():
            if isinstance(value, np.ndarray | np.generic):
                values[x] = self.captured(value)
            has_floats |= x.is_number and type(value) is DeviceArray
        has_floats &= not record.gives_sequence  # a loop hands them on to its body
        if has_floats:
            _round_floats(node, record, values)
        if record.capture:
            operands, parameters = filled((node.operands, node.parameters), values)
            results = record.capture(self, *operands, **parameters, **options)
            values.update(zip(node.writes, results, strict=True))
        else:
            node.run(values, **options)
        if has_floats and any(values[y].dtype != y.dtype for y in node.writes):
            raise TypeError("the gradient in a Python float is float64, whatever it is rounded to")

    def result(self, y: Any, is_shared: bool) -> Any:
        """Each call gives arrays of its own, or views."""
        if self.device == "cuda" and isinstance(y, np.ndarray | np.generic | DeviceArray):
            return copy_of(self.captured(y)) if is_shared or type(y) is not DeviceArray else y
        if isinstance(y, np.ndarray):
            if y.ndim == 0 or not (is_shared or y.flags.writeable):
                return y if y.ndim else y[()]
            return copy_of(self.captured(y))
        return copy_of(y) if is_shared and isinstance(y, DeviceArray) and y.ndim else y


def _round_floats(node: Node, record: Record, values: Values) -> None:
    """A Python float that changes from call to call is captured as a float64 array, which is not
    weak. So it is given the dtype in which it would have met the op's other operands."""
    if any(y.dtype.kind in "iu" for y in node.writes):
        raise TypeError("an op checks a Python float before it makes an integer of it")
    has_dout = record.primal or "wrt" in node.parameters
    operands = trees.leaves_of(node.operands[1:] if has_dout else node.operands)
    if (record.primal or record).op is zt.where:
        operands = operands[1:]  # the condition has no say
    arrays = [Variable((), x.dtype) for x in operands if not x.is_number]
    if any(is_inexact(x.dtype) for x in arrays):
        dtype = functools.reduce(lambda x, y: infer(zt.add, x, y)[0], arrays).dtype
        if any(x.is_number and x.dtype.kind == "c" for x in operands):
            dtype = infer(zt.add, Variable((), dtype), 1j)[0].dtype
        for x in operands:
            if x.is_number and type(values[x]) is DeviceArray and x.dtype.kind in "fc":
                values[x] = zt.astype(values[x], dtype, copy=False)


def prepared(
    nodes: Sequence[Node],
    constants: Values,
    arguments: Values,
    outputs: Sequence[Variable],
    device: Device,
) -> tuple[Prepared, list[tuple[type[Exception], str]]]:
    """The nodes for arguments like these, and the errors by tag. Raises if they need the data."""
    with Capture().for_cuda() if device == "cuda" else Capture() as capture:
        lowering = Lowering(capture, device)
        given = constants | {x: capture.argument(value) for x, value in arguments.items()}
        values = given.copy()
        lowering.run(nodes, values, outputs)
        taken, results = {*map(id, given.values())}, []
        for y in outputs:
            results.append(lowering.result(values[y], id(values[y]) in taken))
            taken.add(id(values[y]))
        numbers = tuple(y.is_number for y in outputs)
        return capture.finish(tuple(results), numbers), lowering.errors

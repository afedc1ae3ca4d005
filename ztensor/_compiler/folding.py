"""Constant folding: which nodes are computed while a Program is prepared, once for all calls."""

import math
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.abstract import Variable, infer
from .._core.devices import Device
from .._core.levels import is_inexact
from .._core.record import Record, kind_of
from .._core.saving import placeholder
from .._ztensor import DeviceArray
from .graph import Node, Values, filled, variables_in

# A larger array is slower to read from memory than to compute again.
LARGEST_FOLDED = 1 << 16


def constant_operands(node: Node, values: Values, device: Device) -> Values | None:
    """What to compute the node from now. None if each call has to compute it, or had better."""
    captured = {x for x, value in values.items() if type(value) is DeviceArray}
    if captured and (any(x.is_number for x in captured) or captured - _unread_operands(node)):
        return None
    record = node.record
    if record and (_belongs_in_each_call(node, record, device) or (captured and _spreads(node))):
        return None
    largest = max((getattr(value, "size", 0) for value in values.values()), default=0)
    if largest > LARGEST_FOLDED and not _adds_little(node, largest):
        return None
    return values | {x: _laid_out_like(values[x]) for x in captured}


def device_option(node: Node, values: Values) -> dict[str, str]:
    """Leaves a large new array to each call. While a capture is open, "cuda" names its device."""
    if kind_of(node.op, "device") != "device":
        return {}
    operands, parameters = filled((node.operands, node.parameters), values)
    if node.op is zt.arange:  # whose length inference leaves open
        size = zt.arange(**parameters).size
    else:
        shape: Any = infer(node.op, *operands, **parameters)[0].shape
        size = math.prod(shape)
    return {"device": "cuda"} if size > LARGEST_FOLDED else {}


def _belongs_in_each_call(node: Node, record: Record, device: Device) -> bool:
    """A gradient kernel has to report an infinite derivative every time. And constants are folded
    on the CPU, whose sums go in another order than a GPU's."""
    if record.reports or (record.primal and record.primal.advice):
        return True
    if device != "cuda" or record.aliases or record.fills or node.op is placeholder:
        return False
    has_sums = not record.is_elementwise or bool(record.primal)
    is_rounded = any(is_inexact(y.dtype) and not y.is_number for y in node.writes)
    return has_sums and is_rounded and any(x.shape for x in node.reads)


def _spreads(node: Node) -> bool:
    """Whether it is a gradient of one number, which the executor repeats without storing it."""
    return bool(node.record and node.record.primal) and not getattr(node.operands[0], "shape", 1)


def _adds_little(node: Node, largest_operand: int) -> bool:
    """A view takes no memory, and a product may take less than the factors that it replaces."""
    if node.record and node.record.aliases:
        return True
    shape: Any = node.writes[0].shape if node.op is zt.matmul else (None,)
    return None not in shape and math.prod(shape) <= largest_operand


def _unread_operands(node: Node) -> set[Variable]:
    """Those of which an op takes only the shape, the dtype and the order of the axes."""
    record, operands, wrt = node.record, node.operands, node.parameters.get("wrt")
    wrt = 0 if len(operands) == 2 else wrt  # dout, and an op's only operand
    if record and (record.fills or node.op is placeholder):
        unread = [True]
    elif record and record.primal and record.primal.ignores and wrt is not None:
        unread = [False, *(record.primal.ignores(i, (wrt,)) for i in range(len(operands) - 1))]
    else:
        return set()
    read = variables_in(
        [x for x, is_unread in zip(operands, unread, strict=False) if not is_unread]
    )
    return {*node.reads} - {*read, *variables_in(operands[len(unread) :], node.parameters)}


def _laid_out_like(x: DeviceArray) -> Any:
    """Zeros on the host, with these strides but for their signs."""
    strides = [abs(stride) for stride in x.strides]
    reach = sum(max(n - 1, 0) * stride for n, stride in zip(x.shape, strides, strict=True))
    return np.ndarray(x.shape, x.dtype, np.zeros(reach + x.dtype.itemsize, "uint8"), 0, strides)

"""Two ways to spare memory in the gradients of large arrays.

Each can change the sign of a zero or the axis order of a gradient. So where a length is unknown
they become steps of the Program, which then decides as the eager call does.
"""

from typing import Any

from .. import _ops as zt
from .. import backward
from .._ztensor import Deferred, worth_a_stand_in
from .abstract import Blank, known_shape
from .devices import device_of


def stand_in(data: Any, /) -> Any:
    """Something of the same shape and dtype that holds on to little memory."""
    if isinstance(data, Blank):
        return data._apply(stand_in, (data,), {})
    if isinstance(data, Deferred) or getattr(data, "size", 0) < worth_a_stand_in:
        return data
    return zt.broadcast_to(zt.zeros_like(data, shape=()), data.shape)


def add_gradient(dout: Any, x: Any, y: Any, /, *, wrt: int) -> Any:
    """`backward.add`, which passes dout on as it is where that needs no sum or cast."""
    operand, deferred = (x, y)[wrt], [z for z in (dout, x, y) if isinstance(z, Deferred)]
    if deferred and all(isinstance(z, Blank) for z in deferred):
        return deferred[0]._apply(add_gradient, (dout, x, y), {"wrt": wrt})
    shape = known_shape(dout) if deferred else dout.shape
    fits = None not in shape and known_shape(operand) == shape and operand.dtype == dout.dtype
    if fits and (dout.size >= worth_a_stand_in or device_of(dout) == "cuda"):
        return dout
    return backward.add(dout, x, y, wrt=wrt)

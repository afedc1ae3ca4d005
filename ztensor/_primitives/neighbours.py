"""The step from a float to its neighbour."""

from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.record import define, ignores_all
from .routines import launch, routine


@routine("nextafter", shapes=lambda x1, x2: x1)
def neighbour(x1: Any, x2: Any, /) -> Any:
    """x1 and x2 have one shape and one floating dtype."""
    # From 0 to -0 the step is to -0 in C, but not in every dtype of NumPy's.
    return np.where(x1 == x2, x2, np.nextafter(x1, x2))


@neighbour.on_cuda
def _neighbour_on_cuda(x1: Any, x2: Any, /) -> Any:
    return launch("neighbour", [x1, x2], [x1])[0]


define(
    neighbour,
    **neighbour.fields,
    key="neighbour",
    vjp=lambda dout, wanted, x1, x2: [zt.zeros_like(dout) if i else dout for i in wanted],
    jvp=lambda tangents, x1, x2: tangents[0] if 0 in tangents else zt.zeros_like(x1),
    is_piecewise_linear=True,
    ignores=ignores_all,
    mask=lambda live, i, call: None if i else live,
    batch=lambda batch, op, x1, x2: batch.wrap(op(*batch.data((x1, x2)))),
)

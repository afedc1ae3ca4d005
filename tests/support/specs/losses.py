import numpy as np

from support import FLOATS, in_double, rounded_like

from .base import Spec, call


def layer(name, formula, calls, ulps=16, **options):
    """The spec of an op of zt.nn. `formula` gets its floating operands in double precision."""

    def reference(*operands, **parameters):
        floats = [x for x in operands if x is not None and x.dtype in FLOATS]
        dtype = np.result_type(*floats) if floats else np.dtype(float)
        doubles = (in_double(x) if x is not None and x.dtype in FLOATS else x for x in operands)
        result = formula(*doubles, **parameters)
        if isinstance(result, tuple):
            return tuple(rounded_like(part, dtype) for part in result)
        return rounded_like(result, dtype)

    options = {"dtypes": FLOATS, "layout_exact": False} | options
    return Spec(f"nn.{name}", reference, calls, ulps=ulps, **options)


def reduce(losses, reduction="mean", empty=np.nan, count=None):
    if reduction != "mean":
        return losses.sum() if reduction == "sum" else losses
    count = losses.size if count is None else count
    return losses.sum() / count if count else empty


def averaged(loss):
    def formula(x, y, weight=1.0, **options):
        weight = np.broadcast_to(weight, x.shape)
        return reduce(weight * loss(x - y), count=weight.sum(), **options)

    return formula


def error_calls(make):
    yield call(make(()), make(()))
    yield call(make((2, 3)), make((2, 3)))
    yield call(make((2, 3)), make((3,)), reduction="sum")
    yield call(make((2, 3)), make((2, 3)), make((2, 1), 1, 2))
    yield call(make((0, 3)), make((0, 3)), reduction="none")
    yield call(make((2, 0)), make((2, 1)), empty=0)
    yield call(make((0, 2)), make((2,)), make((2,), 1, 2), empty=1)


SPECS = [
    layer("mse_loss", averaged(np.square), error_calls),
]

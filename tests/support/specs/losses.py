import numpy as np
from scipy import special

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


def weighted(loss):
    """The mean divides by the number of losses, whatever their weights."""

    def formula(x, y, weight=1.0, *more, reduction="mean", empty=np.nan, **parameters):
        return reduce(weight * loss(x, y, *more, **parameters), reduction, empty)

    return formula


def smooth_l1(x, y, beta=1.0):
    return special.huber(beta, x - y) / beta if beta else abs(x - y)


def cross_entropy(p, y, pos_weight=1.0):
    return -(pos_weight * y * np.log(p) + (1 - y) * np.log(1 - p))


def kl_div(x, y, log_target=False, reduction="mean", empty=np.nan):
    terms = special.rel_entr(np.exp(y) if log_target else y, np.exp(x))
    if reduction == "batchmean":
        return reduce(terms, empty=empty, count=len(terms))
    return reduce(terms, reduction, empty)


def loss_calls(inputs, targets, *variants):
    """A variant has the shapes of any weights, and parameters."""

    def calls(make):
        def operands(shape, *weights):
            return make(shape, *inputs), make(shape, *targets), *(make(s, 1, 2) for s in weights)

        yield call(*operands(()))
        yield call(*operands((2, 3)))
        for weights, parameters in variants:
            yield call(*operands((2, 3), *weights), **parameters)
        yield call(*operands((0, 3)), reduction="none")
        yield call(*operands((2, 0)), empty=0)

    return calls


ANY, PROBABILITY = (-3, 3), (0.1, 0.9)
NONE = {"reduction": "none"}

SPECS = [
    layer("mse_loss", averaged(np.square), error_calls),
    layer("l1_loss", averaged(np.abs), error_calls),
    layer(
        "smooth_l1_loss",
        weighted(smooth_l1),
        loss_calls(ANY, ANY, ([], NONE | {"beta": 2.5}), ([], {"beta": 0})),
    ),
    layer(
        "huber_loss",
        weighted(lambda x, y, delta=1.0: special.huber(delta, x - y)),
        loss_calls(ANY, ANY, ([], NONE | {"delta": 2.5}), ([(3,)], {})),
    ),
    layer(
        "binary_cross_entropy",
        weighted(cross_entropy),
        loss_calls(PROBABILITY, PROBABILITY, ([], NONE), ([(2, 1)], {})),
    ),
    layer(
        "binary_cross_entropy_with_logits",
        weighted(lambda x, *others: cross_entropy(special.expit(x), *others)),
        loss_calls(ANY, PROBABILITY, ([], NONE), ([(2, 1), (3,)], {})),
    ),
    layer(
        "kl_div",
        kl_div,
        loss_calls(
            (-6, -3),
            PROBABILITY,
            ([], NONE | {"log_target": True}),
            ([], {"reduction": "batchmean"}),
        ),
    ),
]

import numpy as np

from support import FLOATS, REALS, in_double, windows

from .base import Spec, call
from .losses import layer


def convolution_calls(rank, is_transposed):
    lengths, taps = (2, 3, 4)[-rank:], (2, 1, 2)[-rank:]

    def calls(make):
        def operands(batch, channels, filters, groups=1):
            pair = (channels, filters // groups) if is_transposed else (filters, channels // groups)
            return make((*batch, channels, *lengths)), make((*pair, *taps)), make((filters,))

        yield call(*operands((2,), 1, 2), stride=2, padding=1)
        yield call(*operands((0,), 2, 1))
        if rank == 2:
            yield call(*operands((1,), 2, 4)[:2], dilation=(1, 2))
            yield call(*operands((1,), 0, 2))
            yield call(*operands((2,), 1, 0)[:2])
        if rank == 1:
            options = {"stride": 3, "output_padding": 2} if is_transposed else {"padding": "same"}
            yield call(*operands((), 2, 2, 2), groups=2, **options)
            yield call(make((2, 1, 0)), make((1, 1, 2)), make((1,)), padding=1 - is_transposed)

    def large_calls(make):
        x = make((3, 8, 40, 80))
        yield call(x, make((8, 8, 3, 3)), make((8,)), padding=1)
        yield call(x, make((8, 1, 3, 3)), stride=(1, 2), groups=8)

    large = {"large_calls": large_calls, "emulates_large_calls": False}
    return {"calls": calls} | (large if rank == 2 else {})


def linear_calls(make):
    yield call(make((2, 3)), make((4, 3)), make((4,)))
    yield call(make((3,)), make((3,)), make(()))
    yield call(make((2, 1, 3)), make((2, 3)))
    yield call(make((0, 3)), make((2, 3)), make((2,)))
    yield call(make((2, 0)), make((2, 0)), make((2,)))
    yield call(make((2, 3)), make((0, 3)))
    yield call(make((0, 4, 3)), make((2, 3)), make((2,)))


def unfold_calls(make):
    yield call(make((2, 1, 3, 3)), kernel_size=2)
    yield call(make((2, 2, 3)), kernel_size=(1, 2), dilation=2, padding=(0, 1), stride=(1, 2))
    yield call(make((0, 2, 3, 3)), kernel_size=2)
    yield call(make((1, 0, 3, 3)), kernel_size=2)
    yield call(make((1, 1, 0, 2)), kernel_size=2, padding=1)


POOLINGS = {
    "max_pool": (
        {"kernel_size": 2, "stride": 1, "padding": 1},
        {"kernel_size": 2, "dilation": 2, "ceil_mode": True, "return_indices": True},
    ),
    "avg_pool": (
        {"kernel_size": 2, "padding": 1, "ceil_mode": True},
        {"kernel_size": 3, "stride": 2, "padding": 1, "count_include_pad": False},
    ),
    "adaptive_max_pool": ({"output_size": 3}, {"output_size": (None, 1), "return_indices": True}),
    "adaptive_avg_pool": ({"output_size": 3}, {"output_size": (0, 2)}),
}


def pooling(name, rank):
    usual, other = POOLINGS[name]
    lengths = (2, 3, 4)[-rank:]

    def reference(x, **options):
        y = getattr(windows, name)(rank, in_double(x), **options)
        dtype = x.dtype if x.dtype in FLOATS else float
        return (y[0].astype(dtype), y[1]) if isinstance(y, tuple) else y.astype(dtype)

    def calls(make):
        yield call(make((1, 2, *lengths)), **usual)
        yield call(make((0, 2, *lengths)), **usual)
        if rank == 2:
            yield call(make((2, *lengths)), **other)
            yield call(make((2, 0, *lengths)), **other)

    def large_calls(make):
        if rank == 2:
            yield call(make((9, 70, 12, 13)), **usual)

    return Spec(
        f"nn.{name}{rank}d",
        reference,
        calls,
        large_calls,
        dtypes=(np.dtype("int16"), *FLOATS),
        ulps=0 if "max" in name else 4,
    )


RANKS = (1, 2, 3)

SPECS = [
    *(layer(f"conv{r}d", windows.convolution, **convolution_calls(r, False)) for r in RANKS),
    *(
        layer(f"conv_transpose{r}d", windows.transposed, **convolution_calls(r, True))
        for r in RANKS
    ),
    layer("linear", lambda x, w, bias=0: x @ w.T + bias, linear_calls),
    Spec("nn.unfold", windows.unfold, unfold_calls, dtypes=REALS),
    *(pooling(name, rank) for name in POOLINGS for rank in RANKS),
]

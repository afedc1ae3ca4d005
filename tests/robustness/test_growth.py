"""Memory at ten times the size, where quadratic time would also outlast the process."""

import numpy as np
import pytest

import ztensor as zt
from support import arrays_in
from support.isolated import counter, give_back_recycled_memory
from support.jobs import job


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def chain(x, steps):
    for _ in range(steps):
        x = x * 1.0
    return x


def sum_of_pieces(x):
    return zt.sum(zt.stack(zt.unstack(x)))


def identities(count, side):
    return np.tile(np.eye(side, dtype="float32"), (count, 1, 1))


def segments_of(op, x, id_dtype="int64"):
    return job(op, x, (np.arange(len(x)) % 7).astype(id_dtype), 7)


# These need no memory beside their result that grows with n, whatever the layout and dtype,
STREAMING = {
    "converting": lambda n: job(zt.exp, ones(2 * n, dtype=">i2")[::2]),
    "broadcasting": lambda n: job(zt.gammaincc, ones(n // 10, 1), ones(10, dtype="float16")),
    "in place": lambda n: job(zt.add, x := ones(n), 1, out=x),
    "gradient": lambda n: job(zt.backward.silu, 1.0, ones(n, dtype="float16")),
    "a row's gradient": lambda n: job(zt.backward.multiply, 1.0, ones(n // 10, 10), ones(10)),
    "sum": lambda n: job(zt.sum, ones(n // 10, 10, dtype="int8").T),
    "var": lambda n: job(zt.var, ones(n // 10, 10), axis=0),
    "softmax": lambda n: job(zt.softmax, ones(n)),
    "max's gradient": lambda n: job(zt.backward.max, 1.0, ones(n)),
    "cumulative_sum": lambda n: job(zt.cumulative_sum, ones(n)),
    "roll": lambda n: job(zt.roll, ones(n // 10, 10), (1, 1), (0, 1)),
    "tile": lambda n: job(zt.tile, ones(2), n // 2),
    "take": lambda n: job(zt.take, ones(5), ones(n, dtype="int64")),
    "segment_sum": lambda n: segments_of(zt.segment_sum, ones(n, dtype="int8"), "int32"),
    "segment_mean": lambda n: segments_of(zt.segment_mean, ones(2 * n, dtype=">i2")[::2], "uint8"),
    "segment_max": lambda n: segments_of(zt.segment_max, ones(n // 1000, 1000, dtype="uint8")),
    "segment_min": lambda n: segments_of(zt.segment_min, ones(20, n // 20, dtype="float16").T),
    "matmul": lambda n: job(zt.matmul, identities(n // 16, 4), identities(n // 16, 4)),
    "16-bit matvec": lambda n: job(zt.matmul, ones(n // 100, 100, dtype="float16"), ones(100)),
    "and transposed": lambda n: job(zt.matmul, ones(1000), ones(1000, n // 1000, dtype="float16")),
    "matrix_power": lambda n: job(zt.matrix_power, identities(n // 16, 4), -5),
    "conv2d": lambda n: job(zt.nn.conv2d, ones(1, 4, n // 400, 100), ones(4, 4, 3, 3)),
    "conv_transpose1d": lambda n: job(zt.nn.conv_transpose1d, ones(1, 1, n), ones(1, 1, 5)),
    "max_pool1d": lambda n: job(zt.nn.max_pool1d, ones(1, n), 3, 1),
    "the exponent": lambda n: job(zt.backward.matrix_power, 1.0, identities(1, 50), n**3),
}
# and these at most in proportion.
LINEAR = {
    "summed gradient": lambda n: job(zt.backward.multiply, 1.0, ones(n // 10, 1), ones(10)),
    "16-bit softmax": lambda n: job(zt.softmax, ones(n, dtype="float16")),
    "a scan's gradient": lambda n: job(zt.backward.cumulative_logsumexp, 1.0, ones(n)),
    "segments": lambda n: job(zt.segment_mean, ones(n), np.arange(n)[::-1] // 2, n // 2),
    "take's gradient": lambda n: job(zt.backward.take, 1.0, ones(n), np.arange(n)[::-1]),
    "nonzero": lambda n: job(zt.nonzero, ones(n // 10, 10).T),
    "unstack": lambda n: job(zt.unstack, ones(n // 10, 2)),
    "concat": lambda n: job(zt.concat, list(ones(n // 10, 2))),
    "concat's gradient": lambda n: job(zt.backward.concat, 1.0, list(ones(n // 10, 2))),
    "a deep graph": lambda n: job(zt.grad(chain), 1.0, n // 20),
    "a wide graph": lambda n: job(zt.grad(sum_of_pieces), ones(n // 40, 2)),
}

SIZE = 200_000


def peak_bytes_of(call):
    give_back_recycled_memory()
    before = counter("peak_bytes").value = counter("live_bytes").value
    result = call.function(*call.operands, **call.parameters)
    kept = 0 if "out" in call.parameters else sum(x.nbytes for x in arrays_in(result))
    return counter("peak_bytes").value - before - kept


def peak_bytes_beside_the_result(name, n):
    return peak_bytes_of((STREAMING | LINEAR)[name](n))


@pytest.mark.parametrize("name", STREAMING | LINEAR)
def test_ten_times_the_size(watched, name):
    small, large = (watched(peak_bytes_beside_the_result, name, n) for n in (SIZE, 10 * SIZE))
    assert large < SIZE + (1 if name in STREAMING else 13) * small


# The result's shape and then the operands'. Each has 2^24 terms, which are 64 MiB.
SUMMED = {
    "to a number": [(2**24,), (2**24,), ()],
    "to a row": [(2**12, 2**12), (2**12, 2**12), (2**12,)],
    "to a long row": [(4, 2**22), (4, 2**22), (2**22,)],
    "to a long column": [(2**22, 4), (2**22, 4), (2**22, 1)],
    "to channels": [(64, 64, 64, 64), (64, 64, 64, 64), (64, 1, 1)],
    "to both sides": [(2**12, 2**12), (2**12, 1), (2**12,)],
}


def peak_bytes_of_summed_gradients(name):
    dout, a, b = (np.broadcast_to(np.float32(1), shape) for shape in SUMMED[name])
    return peak_bytes_of(job(zt.backward.multiply, dout, a, b))


@pytest.mark.parametrize("name", SUMMED)
def test_the_terms_of_a_summed_gradient_are_not_stored(watched, name):
    assert watched(peak_bytes_of_summed_gradients, name) < 2**22

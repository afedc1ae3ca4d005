"""Calls that between them take every path through the library, for the tests of reliability."""

import dataclasses
import functools
import itertools
from collections.abc import Callable

import numpy as np

import ztensor as zt
from support import (
    BFLOAT16,
    FLOAT64,
    LAYOUTS,
    arrays_in,
    lookup,
    lookup_backward,
    map_arrays,
)
from support.specs import SPECS
from support.specs.base import ElementwiseSpec, Maker
from support.specs.matrices import definite


@dataclasses.dataclass
class Job:
    function: Callable
    operands: tuple
    parameters: dict = dataclasses.field(default_factory=dict)

    def run(self):
        """The result, or the type of the refusal."""
        try:
            return self.function(*self.operands, **self.parameters)
        except (ValueError, TypeError, IndexError, OverflowError) as error:
            return type(error)


def job(function, *operands, **parameters):
    return Job(function, operands, parameters)


def as_bytes(outcome):
    if isinstance(outcome, type):
        return outcome
    return [(x.shape, x.dtype, x.tobytes()) for x in arrays_in(outcome)]


def _refused_variants(valid):
    """The job with each argument in turn of a wrong type, dtype, shape or value."""
    # Not timedelta64: NumPy crashes if an allocation fails while it reads such a scalar.
    wrongs = ["text", np.ones(2, np.longdouble), np.ones((2, 11)), 99]
    for wrong in wrongs:
        for i in range(len(valid.operands)):
            operands = (*valid.operands[:i], wrong, *valid.operands[i + 1 :])
            yield dataclasses.replace(valid, operands=operands)
        for name in [*valid.parameters, "unheard_of"]:
            yield dataclasses.replace(valid, parameters=valid.parameters | {name: wrong})


def both_ways(spec, operands, parameters):
    op = lookup(zt, spec.name)
    yield Job(op, operands, parameters)
    if backward := lookup_backward(zt, spec.name):
        dout = map_arrays(np.ones_like, op(*operands, **parameters))
        yield Job(backward, (dout, *operands), parameters)


def _jobs_of_op(spec):
    ways = [("float64", np.asarray), ("float16", LAYOUTS["swapped"]), ("int16", LAYOUTS["strided"])]
    for turn, (dtype, lay_out) in enumerate(way for way in ways if way[0] in spec.dtypes):
        calls = list(spec.calls(Maker(np.dtype(dtype))))
        for call in calls[turn :: max(3, len(calls) // 4)]:
            yield from both_ways(spec, *map_arrays(lambda x, f=lay_out: f(np.asarray(x)), call))
    make = Maker(spec.dtypes[-1] if FLOAT64 not in spec.dtypes else FLOAT64)
    for valid in both_ways(spec, *next(itertools.islice(spec.calls(make), 1, None))):
        yield from _refused_variants(valid)
    if not isinstance(spec, ElementwiseSpec) or spec.name in ("exp", "multiply", "clip"):
        for call in spec.large_calls(make):
            yield from both_ways(spec, *call)


def _conversions():
    x = np.linspace(1, 2, 300)
    yield job(zt.add, x.tolist(), 2**70)
    yield job(zt.add, np.int8(1), 300)
    yield job(zt.less, np.arange(3, dtype="uint64"), [-1, 1, 5])
    yield job(zt.pow, [2, 3], [1, -1])
    yield job(zt.exp, x.astype(BFLOAT16))
    yield job(zt.exp, [[1.0], [2.0, 3.0]])
    yield job(zt.zeros, 3, dtype="bfloat16")
    yield job(zt.stack, [np.ones(2)] * 70, axis=1)
    yield job(zt.unstack, np.ones((70, 2)))
    yield job(zt.sum, np.ones((2, 3)), axis=(0, 5))
    yield job(zt.take, x, [0, 300])
    yield job(zt.sum, np.ones((2, 3)), axis=range(2))


def _complex():
    """The ops that take complex numbers without Python code."""
    z = Maker(np.dtype(complex))((3, 3))
    for op in (zt.exp, zt.sum, zt.prod, zt.mean, zt.real):
        yield job(op, z)
        yield job(getattr(zt.backward, op.__name__), 1.0, z)
    for op in (zt.multiply, zt.matmul, zt.tensordot):
        yield job(op, z, z.real)
        yield job(getattr(zt.backward, op.__name__), 1j, z, z.real)
    yield job(zt.cumulative_sum, z, 0)
    yield job(zt.segment_mean, z, [0, 2, 0], 3)
    yield job(zt.relu, z)


def _recycled():
    yield job(lambda: zt.zeros(2**25, dtype="int8")[:3].copy())


def _large_matrices():
    x = definite(Maker(FLOAT64), (100, 100))
    yield job(zt.matmul, x, x.T)
    yield job(zt.matmul, np.ones((400, 100), "float16").T, np.ones(400, "float16"))
    yield job(zt.backward.matrix_power, x, x, -3)
    yield job(zt.linalg.slogdet, x)
    yield job(zt.linalg.cholesky, x, upper=True)
    yield job(zt.linalg.inv, 0 * x)
    yield job(zt.matrix_power, np.eye(9, dtype="int8") * 2, 9)


def _loss(x):
    first, second = zt.unstack(zt.tanh(x * np.full(x.shape, 0.5)), 0)[:2]
    return zt.sum(zt.stack([first, second * first])[0] ** 2) + zt.logsumexp(x, axis=(0, 1))


def _accumulated(x, passes):
    leaf = zt.tensor(x, requires_grad=True)
    loss = _loss(leaf)
    for _ in range(passes):
        loss.backward()
    return leaf.grad.numpy()


def _autodiff():
    x = np.arange(6.0).reshape(2, 3)
    yield job(zt.value_and_grad(_loss), x)
    yield job(zt.grad(_loss), np.ones((2, 3000)))
    yield job(zt.hessian(lambda x: zt.sum(x * x)), np.ones(1))
    yield job(zt.grad(lambda x, y: zt.exp(x) + y), x, np.ones(7))
    yield job(_accumulated, x, 1)
    yield job(_accumulated, x, 2)


def _fused(x, y):
    return zt.grad(lambda x: zt.sum(zt.silu(x * y + 1)))(x)


def _programs():
    spec, x = zt.Spec((None, 3), "float32"), np.ones((5000, 3), "float32")
    program = zt.program(_fused, spec, spec)
    yield job(program, x, x)
    yield job(program, x[:2], x[:3])
    yield job(lambda: zt.program(lambda x: x * x + 1, spec)(x))
    yield job(lambda: np.array(zt.stack([spec, spec], axis=1).shape[1:]))


def _other_libraries():
    masked = np.ma.array([1.0, 2.0], mask=[True, False])
    yield job(zt.leaky_relu, masked, 0.5)
    yield job(zt.cumulative_sum, masked)
    yield job(zt.exp, memoryview(np.ones(2)))


def _dlpack():
    yield job(lambda x: np.from_dlpack(zt.from_dlpack(x)), np.ones(3))
    yield job(lambda x: [zt.tensor(x).__dlpack__(), x][1], np.ones(3))


# Each makes a fresh iterator of jobs. These run Python code of ours,
PYTHON_JOBS = {
    "autodiff": _autodiff,
    "programs": _programs,
    "other libraries": _other_libraries,
    "dlpack": _dlpack,
}
# and the rest do not.
JOBS = (
    {spec.name: functools.partial(_jobs_of_op, spec) for spec in SPECS}
    | {"conversions": _conversions, "recycled": _recycled, "large matrices": _large_matrices}
    | {"complex": _complex}
    | PYTHON_JOBS
)

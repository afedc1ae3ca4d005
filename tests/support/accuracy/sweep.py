"""Draws inputs, computes exact values, and measures errors in units of the last place."""

import dataclasses
import warnings
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from mpmath import mp

import ztensor as zt
from ztensor import _ztensor

PRECISION = 200


class Difference(NamedTuple):
    """An exact value that can cancel, whose error counts against its largest term."""

    value: object
    largest_term: object


class Sampler:
    """Each method draws `count` finite numbers of the dtype."""

    def __init__(self, dtype, count, seed):
        self.dtype, self.count, self.info = np.dtype(dtype), count, np.finfo(dtype)
        self.rng = np.random.default_rng(seed)
        self.tiny, self.huge = float(self.info.smallest_subnormal), float(self.info.max)

    def finite(self, values):
        return np.clip(values, -self.huge, self.huge).astype(self.dtype)

    def signs(self):
        return self.rng.choice([-1, 1], self.count).astype(self.dtype)

    def uniform(self, low, high):
        return self.finite(self.rng.uniform(low, high, self.count))

    def positive(self, low=None, high=None):
        """Evenly over the binades, by default over all of them."""
        bounds = np.log2([low or self.tiny, high or self.huge])
        return self.finite(np.exp2(np.minimum(self.rng.uniform(*bounds, self.count), 1023.99999)))

    def anywhere(self, low=None, high=None):
        return self.positive(low, high) * self.signs()

    def around(self, *points):
        """From no distance to a tenth of each point's size away from it."""
        offsets = self.anywhere(float(self.info.eps) / 8, 0.1).astype("float64")
        centres = self.rng.choice(np.array(points, "float64"), self.count)
        return self.finite(centres + centres * offsets)

    def mix(self, *draws):
        """An even share of each draw. Draws may be tuples of arrays, one for each operand."""
        choice = np.arange(self.count) % len(draws)
        if isinstance(draws[0], tuple):
            return tuple(np.choose(choice, operand) for operand in zip(*draws, strict=True))
        return np.choose(choice, draws)


@dataclasses.dataclass(frozen=True)
class Case:
    op: str
    # Takes the operands as mpmath numbers. NaN or a complex number means outside the domain.
    exact: Callable
    # Takes a Sampler and gives the operand, or a tuple of them.
    sample: Callable
    # The worst error allowed, in ULP: one number, or float64's and float32's.
    bound: float | tuple[float, float]
    # If set, the case is this operand's gradient, and `exact` the derivative.
    wrt: int | None = None
    parameters: dict = dataclasses.field(default_factory=dict)
    # Scales the number of samples, where exact values are slow to compute.
    share: float = 1
    # 2 makes it the second derivative in operand `wrt`, with a dout of 1.
    order: int = 1

    def __str__(self):
        settings = "".join(f" {name}={value}" for name, value in self.parameters.items())
        derivatives = "" if self.wrt is None else f" d{self.wrt}" * self.order
        return f"{self.op}{settings}{derivatives}"

    def bound_for(self, dtype):
        return self.bound[dtype == "float32"] if isinstance(self.bound, tuple) else self.bound


def with_derivative(op, exact, derivative, sample, bound, **options):
    """The two cases of a unary op, whose derivative is allowed 8 ULP."""
    return [
        Case(op, exact, sample, bound, **options),
        Case(op, derivative, sample, 8, 0, **options),
    ]


class Sweep:
    """The samples of a case and their exact values.

    Half of a gradient's samples have a dout of 1, and the rest one of any size, so that a
    derivative out of range must still give the right product.
    """

    def __init__(self, case, dtype, count, seed=0):
        self.case, self.dtype = case, np.dtype(dtype)
        count = max(int(count * case.share), 8)
        sampler = Sampler(dtype, count, [seed, zlib.crc32(str(case).encode())])
        drawn = case.sample(sampler)
        self.operands = drawn if isinstance(drawn, tuple) else (drawn,)
        self.dout = np.ones(count, dtype)
        if case.wrt is not None and case.order == 1:
            self.dout = np.where(sampler.signs() > 0, self.dout, sampler.anywhere())
        with mp.workprec(PRECISION):
            points = zip(*(x.tolist() for x in self.operands), strict=True)
            self.exact = [case.exact(*map(mp.mpf, point)) for point in points]

    def run(self):
        case, namespaces = self.case, _ztensor.namespaces
        if case.wrt is None:
            return namespaces["ztensor"][case.op](*self.operands, **case.parameters)
        backward = namespaces["ztensor.backward"][case.op]

        def gradient(*operands):
            return backward(self.dout, *operands, **case.parameters, wrt=case.wrt)

        if case.order == 1:
            return gradient(*self.operands)
        with warnings.catch_warnings(action="ignore", category=zt.GradientWarning):
            return zt.vjp(gradient, *self.operands)[1](self.dout)[case.wrt]

    def errors(self, results):
        rows = zip(results.tolist(), self.exact, self.dout.tolist(), strict=True)
        with mp.workprec(PRECISION):
            return np.array([ulp_error(*row, np.finfo(self.dtype)) for row in rows])

    def worst(self, results):
        """The worst error, and a description of where it is."""
        errors = self.errors(results)
        i = errors.argmax()
        point = ", ".join(repr(x[i].item()) for x in self.operands)
        return errors[i], f"{self.case} at {point} with dout {self.dout[i]} gives {results[i]}"


def ulp_error(result, exact, dout, info):
    value, size = exact if isinstance(exact, Difference) else (exact, exact)
    if isinstance(value, mp.mpc) or mp.isnan(value):
        return 0.0 if np.isnan(result) else np.inf
    if np.isnan(result):
        return np.inf
    # Infinity stands for the first number past the range, and for all beyond it.
    limit = mp.ldexp(1, info.maxexp)
    got, want = (max(-limit, min(limit, mp.mpf(y))) for y in (result, mp.mpf(value) * dout))
    size = min(max(abs(mp.mpf(size) * dout), abs(want), float(info.smallest_normal)), limit / 2)
    return float(min(mp.ldexp(abs(got - want), info.nmant + 1 - mp.frexp(size)[1]), 1e300))

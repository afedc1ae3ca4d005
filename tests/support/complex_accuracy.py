"""Sweeps of the complex plane against mpmath. An error is |result - exact| in ULP of |exact|."""

import zlib

import numpy as np
from mpmath import mp

import ztensor as zt
from support.accuracy.sweep import Sampler


def plane(s):
    """Ordinary points, the whole range, both axes, the unit circle, and the branch points."""
    turn = s.rng.uniform(-np.pi, np.pi, s.count)
    small = s.anywhere(None, 0.1)
    return s.mix(
        (s.uniform(-5, 5), s.uniform(-5, 5)),
        (s.uniform(-1, 1), s.uniform(-1, 1)),
        (s.anywhere(1e-6, 1e6), s.anywhere(1e-6, 1e6)),
        (s.anywhere(), s.anywhere()),
        (s.uniform(-4, 4), small),
        (small, s.uniform(-4, 4)),
        (s.finite(np.cos(turn)), s.finite(np.sin(turn))),
        (s.finite(np.cos(turn) - 1), s.finite(np.sin(turn))),
        (s.around(1, -1), s.anywhere(1e-20, 0.1)),
        (s.anywhere(1e-20, 0.1), s.around(1, -1)),
    )


def strip(s):
    """For the exponentials, up to where they leave the range."""
    limit = np.log(s.huge) + 2
    return s.mix(
        (s.uniform(-5, 5), s.uniform(-9, 9)),
        (s.uniform(-1, 1), s.uniform(-2, 2)),
        (s.uniform(-limit, limit), s.anywhere()),
        (s.anywhere(None, 1), s.anywhere(None, 1)),
        (s.anywhere(1e-9, 1), s.around(np.pi / 2, np.pi, -2 * np.pi)),
    )


def turned_strip(s):
    return strip(s)[::-1]


def bases(s):
    return s.mix(
        (s.uniform(-5, 5), s.uniform(-5, 5)), (s.anywhere(1e-4, 1e4), s.anywhere(1e-4, 1e4))
    )


def exponents(s):
    whole = (np.round(s.uniform(-9, 9)), s.uniform(0, 0))
    return s.mix((s.uniform(-3, 3), s.uniform(-3, 3)), (s.uniform(-9, 9), s.uniform(0, 0)), whole)


def roots(z, w):
    return mp.sqrt(z) * mp.sqrt(w)


# For each op: its value, the derivative in its last operand, and a region for each operand.
CASES = {
    "exp": (mp.exp, mp.exp, strip),
    "expm1": (mp.expm1, mp.exp, strip),
    "log": (mp.log, lambda z: 1 / z, plane),
    "log1p": (lambda z: mp.log(1 + z), lambda z: 1 / (1 + z), plane),
    "log2": (lambda z: mp.log(z, 2), lambda z: 1 / (z * mp.ln2), plane),
    "log10": (mp.log10, lambda z: 1 / (z * mp.ln10), plane),
    "sqrt": (mp.sqrt, lambda z: 1 / (2 * mp.sqrt(z)), plane),
    "rsqrt": (lambda z: 1 / mp.sqrt(z), lambda z: -1 / (2 * z * mp.sqrt(z)), plane),
    "reciprocal": (lambda z: 1 / z, lambda z: -1 / z**2, plane),
    "square": (lambda z: z * z, lambda z: 2 * z, plane),
    "abs": (abs, lambda z: mp.conj(z) / abs(z), plane),
    "sinh": (mp.sinh, mp.cosh, strip),
    "cosh": (mp.cosh, mp.sinh, strip),
    "tanh": (mp.tanh, lambda z: 1 / mp.cosh(z) ** 2, strip),
    "sin": (mp.sin, mp.cos, turned_strip),
    "cos": (mp.cos, lambda z: -mp.sin(z), turned_strip),
    "tan": (mp.tan, lambda z: 1 / mp.cos(z) ** 2, turned_strip),
    "asin": (mp.asin, lambda z: 1 / roots(1 - z, 1 + z), plane),
    "acos": (mp.acos, lambda z: -1 / roots(1 - z, 1 + z), plane),
    "atan": (mp.atan, lambda z: 1 / (1 + z * z), plane),
    "asinh": (mp.asinh, lambda z: 1 / roots(1 - 1j * z, 1 + 1j * z), plane),
    "acosh": (mp.acosh, lambda z: 1 / roots(z - 1, z + 1), plane),
    "atanh": (mp.atanh, lambda z: 1 / (1 - z * z), plane),
    "multiply": (lambda z, w: z * w, lambda z, w: z, plane, plane),
    "divide": (lambda z, w: z / w, lambda z, w: -z / w**2, plane, plane),
    "xlogy": (lambda z, w: z * mp.log(w), lambda z, w: z / w, bases, plane),
    "pow": (mp.power, lambda z, w: mp.power(z, w) * mp.log(z), bases, exponents),
}


def _error(got, want, info):
    """A part past the range counts as the first number beyond it, as infinity does."""
    if np.isnan(got):
        return np.inf
    limit = mp.ldexp(1, info.maxexp)
    got, want = (
        mp.mpc(*(max(-limit, min(limit, mp.mpf(part))) for part in (y.real, y.imag)))
        for y in (got, want)
    )
    size = min(max(abs(want), float(info.smallest_normal)), limit / 2)
    return float(min(mp.ldexp(abs(got - want), info.nmant + 1 - mp.frexp(size)[1]), 1e300))


def operands_of(name, dtype, count):
    sampler = Sampler(np.finfo(dtype).dtype, count, zlib.crc32(name.encode()))
    drawn = (np.stack(region(sampler), -1).view(dtype)[:, 0] for region in CASES[name][2:])
    return [sampler.rng.permutation(z) for z in drawn]


def run(name, operands, is_gradient):
    if is_gradient:
        return np.conj(getattr(zt.backward, name)(1.0, *operands, wrt=len(operands) - 1))
    return getattr(zt, name)(*operands)


def worst(name, operands, is_gradient):
    """The worst error, and a description of where it is."""
    results, errors = run(name, operands, is_gradient), []
    for got, *point in zip(results.tolist(), *(z.tolist() for z in operands), strict=True):
        # 1 + z must keep a tiny z, and 1 - z**2 the 1 beside a huge one.
        reach = max(abs(mp.mag(part)) for z in point for part in (z.real, z.imag) if part)
        with mp.workprec(160 + 2 * reach):
            want = CASES[name][is_gradient](*map(mp.mpc, point))
            errors.append(_error(got, want, np.finfo(results.dtype)))
    i = np.argmax(errors)
    return errors[i], f"{name} at {[z[i].item() for z in operands]} gives {results[i]}"

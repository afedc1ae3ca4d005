"""I_v(x) and K_v(x) with their derivatives, for v >= 0 and x > 0, to some 60 bits.

mpmath's own functions take seconds or fail once both arguments are large. Near the origin this sums
power series, with differences in the order. Further out it integrates through the saddle point.
"""

from functools import cache
from typing import NamedTuple

from mpmath import mp

SERIES_RADIUS = 60


class Parts(NamedTuple):
    value: object
    v: object
    x: object
    vv: object
    vx: object
    xx: object


def power_series(v, x):
    return (x / 2) ** v * mp.rgamma(v + 1) * mp.hyp0f1(v + 1, x * x / 4)


def log_i(v, x):
    """log I_v(x), and what x times its slope in x has beyond v."""
    rise = x * x / 4 / (v + 1) * mp.hyp1f2(1, 2, v + 2, x * x / 4)
    excess = x * x / 2 / (v + 1) * mp.hyp0f1(v + 2, x * x / 4) / (1 + rise)
    return v * mp.log(x / 2) - mp.loggamma(mp.fadd(1, v, exact=True)) + mp.log1p(rise), excess


def log_k(v, x):
    """The same for K, at an order that is not whole (DLMF 10.27.4)."""
    k, above = (power_series(-n, x) - power_series(n, x) for n in (v, v + 1))
    return mp.log(mp.pi / 2 * k / mp.sinpi(v)), x * above / k


def by_series(kind, v, x):
    nudge, h = mp.ldexp(1, -100), mp.ldexp(mp.pi, -52)
    order, share = v, 1
    if kind == "k" and (v < nudge or mp.isint(v)):
        order = mp.floor(v) + nudge
        share = v / nudge if v < nudge else 1  # K is even in v
    with mp.workprec(500):
        logs, excesses = zip(
            *((log_i if kind == "i" else log_k)(order + step, x) for step in (-h, 0, h)),
            strict=True,
        )
    slope = order + excesses[1]
    return Parts(
        logs[1],
        share * (logs[2] - logs[0]) / (2 * h),
        slope / x,
        (logs[2] - 2 * logs[1] + logs[0]) / h**2,
        share * (1 + (excesses[2] - excesses[0]) / (2 * h)) / x,
        1 + (order**2 - slope**2 - slope) / x**2,
    )


def by_saddle(kind, v, x):
    """Integrates exp(+-(x cosh t - v t)) along the imaginary direction for I (DLMF 10.32.12), and
    the real one for K (10.32.9). Derivatives are then means and covariances of t and x cosh t."""
    sign, direction = (1, mp.j) if kind == "i" else (-1, 1)
    radius, saddle = mp.hypot(v, x), mp.asinh(v / x)
    h, count = 0.55 / mp.sqrt(radius), 24
    with mp.workprec(100 + mp.mag(radius) - (mp.mag(v / radius) if v else 0)):
        steps = [n * h * direction for n in range(-count, count + 1)]
        bends = [radius * (mp.cosh(t) - 1) + v * mp.sinh(t) for t in steps]
        weights = [mp.exp(sign * (y - v * t)) for t, y in zip(steps, bends, strict=True)]
        total = mp.fsum(weights).real

        def mean(*factors):
            return mp.fdot(weights, map(mp.fprod, zip(*factors, strict=True))).real / total

        t, y = mean(steps) if v else 0, mean(bends)
        tt, ty, yy = mean(steps, steps), mean(steps, bends), mean(bends, bends)
        logarithm = mp.log(h * total / (2 * mp.pi if kind == "i" else 2))
    log = Parts(
        sign * (radius - v * saddle) + logarithm,
        -sign * (saddle + t),
        sign * (radius + y) / x,
        tt - t * t,
        (t * y - ty) / x,
        (yy - y * y) / x**2,
    )
    if kind == "i" and v < 1e-9:  # the rest of the contour counts (DLMF 10.32.4)
        log_k0 = by_saddle("k", 0, x)
        ratio = mp.exp(log_k0.value - log.value)
        return log._replace(v=log.v - ratio, vx=log.vx - ratio * (log_k0.x - log.x))
    return log


def exponential(log):
    f = mp.exp(log.value)
    return Parts(
        f,
        f * log.v,
        f * log.x,
        f * (log.vv + log.v**2),
        f * (log.vx + log.v * log.x),
        f * (log.xx + log.x**2),
    )


@cache
def bessel(kind, v, x):
    """The parts of the three ops of a kind, "i" or "k", by their names."""
    v, x = mp.mpf(v), mp.mpf(x)
    with mp.workprec(500 + 2 * abs(mp.mag(x))):
        log = (by_series if mp.hypot(v, x) < SERIES_RADIUS else by_saddle)(kind, v, x)
        rate = -1 if kind == "i" else 1
        scaled = log._replace(value=log.value + rate * x, x=log.x + rate)
        return {
            f"log_{kind}v": log,
            f"{kind}v": exponential(log),
            f"{kind}ve": exponential(scaled),
        }

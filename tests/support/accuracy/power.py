import numpy as np
from mpmath import mp

from .exponential import exp
from .sweep import Case, with_derivative


def power(x, y):
    if x == 0:
        return mp.inf if y < 0 else mp.mpf(y == 0)
    size = exp(y * mp.log(abs(x)))
    if x > 0:
        return size
    return (-size if int(y) % 2 else size) if mp.isint(y) else mp.nan


def power_slope(x, y):
    return y * power(x, y) / x if x else y * power(x, y - 1) if y else 0


def power_log_slope(x, y):
    return mp.nan if x < 0 else power(x, y) * mp.log(x) if x else 0 if y >= 0 else -mp.inf


def power_operands(s):
    def reaching(x, span):
        """Exponents that spread the power over `span` times the dtype's range."""
        logs = np.log(x.astype("float64"))
        return x, s.finite(s.uniform(-span, span) * np.log(s.huge) / np.where(logs, logs, 1))

    return s.mix(
        (s.uniform(0, 9), s.uniform(-9, 9)),
        (s.anywhere(), s.anywhere()),
        (s.uniform(-9, 9), np.round(s.uniform(-40, 40))),
        (s.anywhere(), np.round(s.uniform(-7, 7)) / 2),
        reaching(s.positive(), 3),
        reaching(s.uniform(0.5, 2), 1.1),
        reaching(s.around(63 / 64, 1, 33 / 32), 1.1),
    )


def scaling(x, y):
    return x * mp.power(2, max(-10000, min(10000, y)))


def scaling_operands(s):
    span = 3 * s.info.maxexp
    exponents = s.mix(s.uniform(-span, span), s.uniform(-3, 3), s.anywhere())
    return s.anywhere(), exponents


def whole_scaling_operands(s):
    x, y = scaling_operands(s)
    to_subnormal = s.uniform(s.info.minexp - s.info.nmant - 2, s.info.minexp) - np.log2(abs(x))
    return x, np.round(s.mix(y, to_subnormal))


def plane(s):
    """Pairs of ordinary, unrelated and similar sizes."""
    x = s.anywhere()
    similar = s.finite(x.astype("float64") / 4 * s.anywhere(1e-3, 4))
    return s.mix((s.uniform(-3, 3), s.uniform(-3, 3)), (x, s.anywhere()), (x, similar))


def radicands(s):
    return s.mix(s.anywhere(), s.positive(), s.uniform(0.5, 4))


CASES = [
    Case("pow", power, power_operands, 2),
    Case("pow", power_slope, power_operands, 8, 0),
    Case("pow", power_log_slope, power_operands, 8, 1),
    Case("ldexp", scaling, whole_scaling_operands, 0.5),
    Case("ldexp", scaling, scaling_operands, 2),
    Case("ldexp", lambda x, y: scaling(1, y), scaling_operands, 8, 0),
    Case("ldexp", lambda x, y: scaling(x, y) * mp.ln2, scaling_operands, 8, 1),
    *with_derivative("sqrt", mp.sqrt, lambda x: 0.5 / mp.sqrt(x), radicands, 0.5),
    *with_derivative("rsqrt", lambda x: x**-0.5, lambda x: -(x**-1.5) / 2, radicands, 2),
    *with_derivative("reciprocal", lambda x: 1 / x, lambda x: -1 / x**2, radicands, 0.5),
    Case("hypot", mp.hypot, plane, 2),
    Case("hypot", lambda x, y: x / mp.hypot(x, y), plane, 8, 0),
    Case("hypot", lambda x, y: y / mp.hypot(x, y), plane, 8, 1),
]

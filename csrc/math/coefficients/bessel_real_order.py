from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from fitting import Real, constant, mp, table, write_header
from numpy.polynomial import polynomial as poly

DEBYE_RADIUS = 25


def debye_logarithm(count: int) -> Iterator[Real]:
    """The coefficients of Q_1 to Q_count, where the sum of Q_k(p^2) (p / v)^k is the logarithm of
    that of U_k(p) / v^k. DLMF 10.41.9 gives each U from the one before."""
    half, eighth = Fraction(1, 2), Fraction(1, 8)
    u = [np.array([Fraction(1)])]
    logs = [u[0] * 0]
    for k in range(1, count + 1):
        derivative = poly.polymul([0, 0, half, 0, -half], poly.polyder(u[-1]))
        integral = poly.polyint(poly.polymul([eighth, 0, -5 * eighth], u[-1]))
        u.append(poly.polyadd(derivative, integral))
        logs.append(u[k])
        for j in range(1, k):
            logs[k] = poly.polysub(logs[k], poly.polymul(logs[j], u[k - j]) * Fraction(j, k))
        yield from (mp.mpf(c.numerator) / c.denominator for c in logs[k][k::2])


def definitions(bits: int) -> Iterator[str]:
    """`bits` is the precision of the results: the lanes are always float64. Differences cost the
    derivatives up to ten bits, which the truncation errors leave room for."""
    counts = {
        "DEBYE_RADIUS": DEBYE_RADIUS,
        "DEBYE_TERMS": {32: 8, 64: 17}[bits],
        "TEMME_TERMS": {32: 7, 64: 10}[bits],
        "EVEN_PART_TERMS": {32: 34, 64: 42}[bits],
        "QUADRATURE_DEPTH": {32: 27, 64: 42}[bits],
    }
    yield "\n".join(f"#define {name} {count}" for name, count in counts.items())
    yield constant("SERIES_TOLERANCE", {32: 2.0**-36, 64: 2.0**-56}[bits], 64)
    yield constant("HALF_PI", mp.pi / 2, 64)
    yield constant("INVERSE_TWO_PI", 1 / (2 * mp.pi), 64)
    count = {32: 7, 64: 11}[bits]
    rgamma = mp.taylor(lambda mu: mp.rgamma(1 + mu), 0, 2 * count)
    for name, terms, meaning in [
        ("rgamma_even", rgamma[2::2], "The even terms of (1 / Gamma(1 + mu) - 1) / mu^2, in mu^2"),
        ("rgamma_odd", rgamma[1::2], "The odd terms of 1 / Gamma(1 + mu), over mu, in mu^2"),
        ("cosh", (1 / mp.factorial(2 * n) for n in range(count)), "cosh(t) in t^2"),
        ("sinhc", (1 / mp.factorial(2 * n + 1) for n in range(count)), "sinh(t) / t in t^2"),
    ]:
        yield table(f"{name}_series", terms, 64, meaning)
    yield table(
        "debye_polynomials",
        debye_logarithm(counts["DEBYE_TERMS"]),
        64,
        "Q_1, Q_2 and so on, in q: Q_k has k + 1 coefficients",
    )


write_header(__file__, definitions, switch="ZT_BITS")

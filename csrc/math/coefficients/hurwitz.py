from collections.abc import Callable, Iterable, Iterator
from functools import cache

from fitting import DIGITS, Real, literal, mp, write_header
from rational import Fit, chebyshev_grid, fit_rational, rationals

LAST_FITTED_ORDER = 12


@cache
def zeta(n: int, x: Real) -> Real:
    return abs(mp.psi(n, x)) / mp.factorial(n)


def fit_excess(n: int, tolerance: Real, least_degree: int) -> Fit:
    def whole(x: Real) -> Real:
        return n * x ** (n + 1) * zeta(n, x)

    half_line = [(n + 2) * t / (2 - 2 * t) for t in chebyshev_grid(0, 1)]
    return fit_rational(
        lambda x: whole(x) - x - n / 2, lambda x: 1 / whole(x), half_line, tolerance, least_degree
    )


def fit_periodic(n: int, tolerance: Real, least_degree: int) -> Fit:
    def whole(t: Real) -> Real:
        r = mp.sqrt(0.25 - t)
        if n == 0:
            return r * mp.pi * mp.cot(mp.pi * r) / (4 * t)
        if n % 2 == 0:
            return r ** (n + 1) * (zeta(n, r) - zeta(n, 1 - r)) / (4 * t)
        return r ** (n + 1) * (zeta(n, r) + zeta(n, 1 - r))

    return fit_rational(
        lambda t: (whole(t) - 1) / (0.25 - t),
        lambda t: (0.25 - t) / whole(t),
        chebyshev_grid(0, 0.25),
        tolerance,
        least_degree,
    )


def each_order(fit: Callable[[int, Real, int], Fit], first: int, bits: int) -> Iterator[Fit]:
    degree = 1
    for n in range(first, LAST_FITTED_ORDER + 1):
        # From order 4 on, the rounding errors of x^(n + 1) are many times the fit's.
        result = fit(n, 2.0 ** -(DIGITS[bits] + (2 if n < 4 else 0)), degree)
        degree = len(result.denominator) - 1
        yield result


def doubles(name: str, meaning: str, values: Iterable[Real]) -> str:
    rows = "".join(f"    {literal(value, 64)},\n" for value in values)
    return f"/* {meaning} */\nZT_TABLE double {name}[] = {{\n{rows}}};"


def definitions(bits: int) -> Iterator[str]:
    yield '#include "math/rational.h"'
    yield f"#define LAST_FITTED_ORDER {LAST_FITTED_ORDER}"
    yield doubles("factorials", "n!", map(mp.factorial, range(LAST_FITTED_ORDER + 1)))
    yield doubles(
        "euler_maclaurin",
        "B_2j / (2j)! from j = 1",
        (mp.bernoulli(2 * j) / mp.factorial(2 * j) for j in range(1, {32: 6, 64: 12}[bits])),
    )
    yield rationals(
        "zeta_excess",
        "n x^(n+1) zeta(n + 1, x) - x - n/2 for x >= 0, from n = 1",
        each_order(fit_excess, 1, bits),
        bits,
    )
    yield rationals(
        "periodic_excess",
        "(F - 1) / r^2 in t = 1/4 - r^2, with F as in math/periodic.h, from n = 0",
        each_order(fit_periodic, 0, bits),
        bits,
    )


write_header(__file__, definitions, switch="ZT_BITS")

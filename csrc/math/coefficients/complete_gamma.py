from collections.abc import Iterator

from fitting import Real, constant, mp, odd_tail, polynomial, split, write_header
from rational import chebyshev_grid, fit_rational, rational

# Beyond this the factorial is out of range beside any other factors.
FACTORIAL_END = 400


def burnside_remainder(square: Real) -> Real:
    b = mp.sqrt(square)
    return b * (mp.loggamma(b + 0.5) - b * (mp.log(b) - 1) - mp.log(2 * mp.pi) / 2)


def definitions(bits: int) -> Iterator[str]:
    """`bits` is the precision of the results: the lanes are always float64."""
    yield '#include "math/rational.h"'
    yield constant("FACTORIAL_END", FACTORIAL_END, 64)
    yield constant("PI_SQUARED", mp.pi**2, 64)
    yield split("LOG_SQRT_TWO_PI", mp.log(2 * mp.pi) / 2, 64)
    fit = fit_rational(
        burnside_remainder,
        lambda square: 1 / mp.sqrt(square),
        [mp.exp(2 * t) for t in chebyshev_grid(mp.log(0.5), mp.log(FACTORIAL_END + 0.5))],
        {32: 2.0**-28, 64: 2.0**-54}[bits],
        least_degree={32: 3, 64: 8}[bits],
    )
    meaning = "b (lgamma(b + 1/2) - b log b + b - log(2 pi) / 2) in b^2, for b >= 1/2"
    yield rational("burnside_remainder", meaning, fit, 64)
    yield odd_tail("sinpi_over_pi", lambda r: mp.sinpi(r) / mp.pi, 0.25, {32: 4, 64: 7}[bits], 64)
    yield polynomial(
        "cospi_without_roots",
        "(cos(pi r) / (1 - 4z) - 1) / z in z = r^2",
        lambda z: (mp.cospi(mp.sqrt(z)) / (1 - 4 * z) - 1) / z,
        (0, 0.25),
        {32: 3, 64: 7}[bits],
        64,
        weight=lambda z: z,
    )


write_header(__file__, definitions, switch="ZT_BITS")

from collections.abc import Iterator

from fitting import DIGITS, Real, mp, write_header
from rational import chebyshev_grid, fit_rational, rational


def third_remainder(x: Real) -> Real:
    first = mp.npdf(x) / mp.ncdf(-x) - x
    return 2 / (1 / first - x) - x


def definitions(bits: int) -> Iterator[str]:
    yield '#include "math/rational.h"'
    fit = fit_rational(
        third_remainder,
        lambda x: 1 / (x + third_remainder(x)),
        [3 * t / (1 - t) for t in chebyshev_grid(0, 1)],
        2.0 ** -DIGITS[bits],
        least_degree={32: 3, 64: 8}[bits],
    )
    meaning = "t in phi(x) / Phi(-x) = x + 1 / (x + 2 / (x + t)), for x >= 0"
    yield rational("laplace_remainder", meaning, fit, bits)


write_header(__file__, definitions)

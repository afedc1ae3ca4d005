import functools
from collections.abc import Iterator

from fitting import DIGITS, Real, constant, mp, polynomial, split, write_header
from rational import chebyshev_grid, fit_rational, rational

TAIL_FROM = 6
# No positive number's logarithm is below minus the square of this.
ROOT_END = {32: 10.25, 64: 27.5}


@functools.cache
def quantile(w: Real) -> Real:
    """erfinv(y) for the y > 0 with 1 - y^2 = e^-w."""
    log_tail = -w - mp.log1p(mp.sqrt(-mp.expm1(-w)))
    return mp.findroot(lambda x: mp.log(mp.erfc(x)) - log_tail, mp.sqrt(w))


def centre_definitions(name: str, unit: Real, bits: int) -> Iterator[str]:
    slope, middle = unit * mp.sqrt(mp.pi) / 2, mp.mpf(TAIL_FROM) / 2

    def ratio(w: Real) -> Real:
        return unit * quantile(w) / mp.sqrt(-mp.expm1(-w))

    yield split(f"{name.upper()}_SLOPE", slope, bits)
    yield polynomial(
        f"{name}_centre",
        f"(x / y - {name.upper()}_SLOPE) / w in w - {TAIL_FROM / 2:g}",
        lambda t: (ratio(t + middle) - slope) / (t + middle),
        (-middle, middle),
        {32: 9, 64: 22}[bits],
        bits,
        weight=lambda t: (t + middle) / ratio(t + middle),
    )


def definitions(bits: int) -> Iterator[str]:
    yield '#include "math/rational.h"'
    yield split("QUANTILE_SQRT2", mp.sqrt(2), bits)
    yield constant("QUANTILE_TAIL_FROM", TAIL_FROM, bits)
    yield constant("QUANTILE_ROOT_END", ROOT_END[bits], bits)
    yield from centre_definitions("erfinv", 1, bits)
    yield from centre_definitions("ndtri", mp.sqrt(2), bits)
    start = mp.sqrt(TAIL_FROM)
    fit = fit_rational(
        lambda t: quantile((t + 2) ** 2) - (t + 2),
        lambda t: 1 / (t + 2),
        [1 / t - 2 for t in chebyshev_grid(1 / mp.mpf(ROOT_END[bits]), 1 / start)],
        2.0 ** -(DIGITS[bits] + 1),
        least_degree={32: 3, 64: 8}[bits],
    )
    meaning = f"erfinv(y) - s in s - 2, for s = sqrt(-log(1 - y^2)) >= sqrt({TAIL_FROM})"
    yield rational("erfinv_tail", meaning, fit, bits)


write_header(__file__, definitions)

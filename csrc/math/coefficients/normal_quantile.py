import functools
from collections.abc import Iterator

from fitting import DIGITS, Real, constant, mp, split, table, write_header
from rational import chebyshev_grid, fit_rational, proper_rational, rational

TAIL_FROM = 6
KNOT = mp.mpf(1) / 8
# No positive number's logarithm is below minus the square of this.
ROOT_END = {32: 10.25, 64: 27.5}


@functools.cache
def quantile(w: Real) -> Real:
    """erfinv(y) for the y > 0 with 1 - y^2 = e^-w."""
    log_tail = -w - mp.log1p(mp.sqrt(-mp.expm1(-w)))
    return mp.findroot(lambda x: mp.log(mp.erfc(x)) - log_tail, mp.sqrt(w))


def centre_definitions(name: str, unit: Real, bits: int) -> Iterator[str]:
    slope = unit * mp.sqrt(mp.pi) / 2

    def ratio(r: Real) -> Real:
        return unit * quantile(-2 * mp.log(r)) / mp.sqrt(1 - r * r)

    def chord(r: Real) -> Real:
        return (ratio(r) - slope) / (1 - r)

    above, below, error = proper_rational(
        lambda r: (chord(r) - chord(KNOT)) / (KNOT - r),
        lambda r: (1 - r) * (abs(KNOT - r) + 2.0**-7) / ratio(r),
        [mp.exp(-w / 2) for w in chebyshev_grid(0, TAIL_FROM)],
        {32: 5, 64: 11}[bits],
        bits,
    )
    meaning = "p in x / y = SLOPE + (1 - r) (CHORD + (KNOT - r) p / q)"
    yield split(f"{name.upper()}_SLOPE", slope, bits)
    yield split(f"{name.upper()}_CHORD", chord(KNOT), bits)
    yield table(f"{name}_above", above, bits, f"{meaning}; error 2^{float(mp.log(error, 2)):.1f}")
    yield table(f"{name}_below", below, bits, "q")


def definitions(bits: int) -> Iterator[str]:
    yield '#include "math/rational.h"'
    yield split("QUANTILE_SQRT2", mp.sqrt(2), bits)
    yield constant("QUANTILE_TAIL_BELOW", mp.exp(-TAIL_FROM), bits)
    yield constant("QUANTILE_KNOT", KNOT, bits)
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

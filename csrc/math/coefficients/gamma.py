from collections.abc import Iterator

from fitting import DIGITS, Real, constant, mp, polynomial, split, write_header
from rational import chebyshev_grid, fit_rational, rational

LARGE = 3
ROOT = mp.findroot(mp.digamma, 1.46)


def lgamma_without_roots(x: Real) -> Real:
    return mp.loggamma(x) / ((x - 1) * (x - 2))


def digamma_without_root(x: Real) -> Real:
    return mp.digamma(x) / (x - ROOT)


def lgamma_stirling(square: Real) -> Real:
    x = mp.sqrt(square)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def digamma_stirling(z: Real) -> Real:
    x = 1 / mp.sqrt(z)
    return (mp.digamma(x) - mp.log(x) + 1 / (2 * x)) / z


def lgamma_definitions(bits: int) -> Iterator[str]:
    yield constant("STIRLING_TWO_PI", 2 * mp.pi, bits)
    yield split("STIRLING_INVERSE_E", 1 / mp.e, bits)
    yield constant("STIRLING_SLOPE", 1.5 * mp.ln2 - 1, bits)
    yield constant("STIRLING_OFFSET", (mp.log(2 * mp.pi) - 1) / 2, bits)
    fit = fit_rational(
        lgamma_stirling,
        lambda square: 1 / (mp.sqrt(square) * mp.loggamma(mp.sqrt(square))),
        [LARGE**2 / t for t in chebyshev_grid(0, 1)],
        2.0 ** -(DIGITS[bits] + 1),
    )
    meaning = f"x (lgamma(x) - (x - 1/2) log x + x - log(2 pi) / 2) in x^2, for x >= {LARGE}"
    yield rational("lgamma_stirling", meaning, fit, bits)
    centre = lgamma_without_roots(mp.mpf(1.5))
    yield constant("LGAMMA_AT_CENTRE", centre, bits)
    fit = fit_rational(
        lambda x: (lgamma_without_roots(x) - centre) / (x - 1.5),
        lambda x: (x - 1.5) / lgamma_without_roots(x),
        chebyshev_grid(0.5, LARGE),
        2.0 ** -(DIGITS[bits] + 1),
    )
    meaning = f"(g(x) - g(3/2)) / (x - 3/2) on [1/2, {LARGE}], g = lgamma(x) / ((x - 1) (x - 2))"
    yield rational("lgamma_slope", meaning, fit, bits)


def digamma_definitions(bits: int) -> Iterator[str]:
    yield polynomial(
        "digamma_stirling",
        "x^2 (digamma(x) - log x + 1/(2x)) in z = 1/x^2",
        digamma_stirling,
        (0, mp.one / LARGE**2),
        {32: 2, 64: 9}[bits],
        bits,
        weight=lambda z: z / mp.digamma(1 / mp.sqrt(z)),
    )
    yield split("DIGAMMA_ROOT", ROOT, bits)
    yield constant("DIGAMMA_INVERSE_ROOT", 1 / ROOT, bits)
    at_root = mp.psi(1, ROOT) - 1 / ROOT**2
    yield constant("DIGAMMA_AT_ROOT", at_root, bits)
    fit = fit_rational(
        lambda x: (digamma_without_root(x) - 1 / (x * ROOT) - at_root) / (x - ROOT),
        lambda x: (x - ROOT) / digamma_without_root(x),
        chebyshev_grid(0, LARGE),
        2.0 ** -(DIGITS[bits] + 2),
    )
    meaning = f"(g(x) - g(r)) / (x - r) on [0, {LARGE}], g = digamma(x) / (x - r) - 1 / (r x)"
    yield rational("digamma_slope", meaning, fit, bits)


def definitions(bits: int) -> Iterator[str]:
    yield '#include "math/rational.h"'
    yield f"#define STIRLING_FROM {LARGE}"
    yield from lgamma_definitions(bits)
    yield from digamma_definitions(bits)


write_header(__file__, definitions)

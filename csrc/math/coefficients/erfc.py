from collections.abc import Iterator

from fitting import Function, Real, constant, mp, polynomial, rounded, table, write_header
from rational import proper_rational

ERF_SERIES_END = 0.875

# Beyond this, x e^(-x^2/2) times any finite number rounds to zero.
GAUSSIAN_END = {32: 20, 64: 55}


def hazard(name: str, meaning: str, f: Function, slope: Real, end: Real, bits: int) -> str:
    """f(x) = slope x + f(0) - x p(x) / q(x) on [0, end]."""
    degree, slope = {32: 4, 64: 10}[bits], rounded(slope, bits)
    count = 16 * degree
    nodes = ((1 + mp.cospi(mp.mpf(2 * i + 1) / (2 * count))) / 2 for i in range(count))
    grid = [3 * t / (1 + 3 / mp.mpf(end) - t) for t in nodes]
    p, q, error = proper_rational(
        lambda x: slope - (f(x) - f(0)) / x, lambda x: x / f(x), grid, degree, bits
    )
    comment = f"p and q for {meaning} on [0, {end}]; error 2^{float(mp.log(error, 2)):.1f}"
    return "\n\n".join(
        [
            constant(f"{name.upper()}_SLOPE", slope, bits),
            table(f"{name}_above", p, bits, comment),
            table(f"{name}_below", q, bits, "q"),
        ]
    )


def erfcx(x: Real) -> Real:
    return mp.exp(x**2) * mp.erfc(x)


def definitions(bits: int) -> Iterator[str]:
    yield constant("TWO_OVER_SQRT_PI", 2 / mp.sqrt(mp.pi), bits)
    yield constant("ERF_SERIES_END", ERF_SERIES_END, bits)
    yield constant("GAUSSIAN_END", GAUSSIAN_END[bits], bits)
    yield constant("NORMAL_PEAK", 1 / mp.sqrt(2 * mp.pi), bits)
    yield hazard(
        "erfc_hazard", "e^-x^2 / erfc(x)", lambda x: 1 / erfcx(x), mp.sqrt(mp.pi), mp.inf, bits
    )
    yield hazard(
        "normal_hazard",
        "e^(-x^2/2) / Phi(-x)",
        lambda x: 2 / erfcx(x / mp.sqrt(2)),
        mp.sqrt(2 * mp.pi),
        GAUSSIAN_END[bits],
        bits,
    )
    yield polynomial(
        "erf_tail",
        "erf(x) / x - 1 in z = x^2, weighted for erf,",
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        (0, ERF_SERIES_END**2),
        {32: 5, 64: 11}[bits],
        bits,
        weight=lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
    )


write_header(__file__, definitions)

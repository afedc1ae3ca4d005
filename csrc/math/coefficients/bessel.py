from collections.abc import Iterator
from functools import cache

from fitting import Function, Real, constant, literal, mp, polynomial, table, write_header
from rational import proper_rational

K_SERIES_END = 0.5
JY_SERIES_END = 2


@cache
def scaled_i(order: int, x: Real) -> Real:
    return mp.besseli(order, x) * mp.exp(-x)


@cache
def scaled_k(order: int, x: Real) -> Real:
    with mp.workprec(120):
        return mp.besselk(order, x) * mp.exp(x)


@cache
def wave(order: int, x: Real) -> Real:
    """sqrt(x) (J + i Y), turned back by the phase that it tends to (DLMF 10.18)."""
    with mp.workprec(120):
        return mp.sqrt(x) * mp.hankel1(order, x) * mp.expj((2 * order + 1) * mp.pi / 4 - x)


def quotient(
    name: str, meaning: str, f: Function, weight: Function, start: Real, degree: int, bits: int
) -> str:
    """The tables of p / q = f on [start, inf), for an f that falls like 1 / x or faster."""
    count, middle = 10 * degree, 2 * start or 8
    nodes = ((1 + mp.cospi(mp.mpf(2 * i + 1) / (2 * count))) / 2 for i in range(count))
    grid = [start + middle * t / (1 - t) for t in nodes]
    p, q, error = proper_rational(f, weight, grid, degree, bits)
    assert all(mp.polyval(q[::-1], x) * q[-1] > 0 for x in grid), f"{name} has a pole"
    comment = f"p of {meaning} on [{start}, inf); error 2^{float(mp.log(error, 2)):.1f}"
    return f"{table(f'{name}_above', p, bits, comment)}\n\n{table(f'{name}_below', q, bits, 'q')}"


def growing(name: str, meaning: str, f: Function, trend: list[Real], degree: int, bits: int) -> str:
    """f = trend(x) + x p(x) / q(x), where the trend has the value at 0 and the terms that grow."""
    rest = quotient(
        name,
        "the rest, over x,",
        lambda x: (f(x) - mp.polyval(trend[::-1], x)) / x,
        lambda x: x / max(abs(f(x)), 1),
        0,
        degree,
        bits,
    )
    return f"{table(f'{name}_trend', trend, bits, f'The trend of {meaning}')}\n\n{rest}"


def settling(
    name: str, meaning: str, f: Function, limit: Real, start: Real, degree: int, bits: int
) -> str:
    """f = limit + p / q."""
    rest = quotient(
        name,
        f"{meaning} less its limit",
        lambda x: f(x) - limit,
        lambda x: 1 / f(x),
        start,
        degree,
        bits,
    )
    return f"ZT_TABLE real {name}_limit = {literal(limit, bits)};\n\n{rest}"


def in_square(name: str, meaning: str, f: Function, end: Real, degree: int, bits: int) -> str:
    return polynomial(
        name, f"{meaning} in x^2", lambda z: f(mp.sqrt(z)), (0, end**2), degree, bits, lambda z: 1
    )


def i1e_power(x: Real) -> Real:
    return (1 + x) * (x * (scaled_i(0, x) / scaled_i(1, x) - 1) - 1)


def first_kind(bits: int) -> Iterator[str]:
    """The trends follow from DLMF 10.40.1."""
    degree, pi, i = {32: 8, 64: 18}[bits], mp.pi, scaled_i
    cubic = [4, 21 * pi / 16, 3 * pi / 2, 2 * pi]
    for name, meaning, f, trend in [
        ("i0e", "1 / i0e^2", lambda x: i(0, x) ** -2, [1, 2 * pi]),
        ("i1e", "(x / i1e)^2", lambda x: (x / i(1, x)) ** 2, cubic),
        ("i0e_decay", "-i0e / i0e'", lambda x: i(0, x) / (i(0, x) - i(1, x)), [1, 2]),
        ("i1e_power", "(1 + x) x i1e' / i1e", i1e_power, [1, -0.5]),
    ]:
        yield growing(name, meaning, f, trend, degree, bits)


def second_kind(bits: int) -> Iterator[str]:
    end, limit, log = K_SERIES_END, mp.sqrt(mp.pi / 2), mp.log
    i, k = mp.besseli, mp.besselk
    for name, meaning, f in [
        ("k0_log", "I0", lambda x: i(0, x)),
        ("k0_rest", "K0 + I0 log x", lambda x: k(0, x) + i(0, x) * log(x)),
        ("k1_log", "I1 / x", lambda x: i(1, x) / x),
        (
            "k1_rest",
            "(K1 - I1 log x - 1/x) / x",
            lambda x: (k(1, x) - i(1, x) * log(x) - 1 / x) / x,
        ),
    ]:
        yield in_square(name, meaning, f, end, {32: 3, 64: 6}[bits], bits)
    yield polynomial(
        "k_exprel",
        "(e^x - 1) / x, weighted for e^x,",
        lambda x: mp.expm1(x) / x,
        (0, end),
        {32: 4, 64: 9}[bits],
        bits,
        lambda x: x / mp.exp(x),
    )

    def fall(x: Real) -> Real:
        return x * (scaled_k(1, x) - scaled_k(0, x))

    for name, meaning, f, share in [
        ("k0e", "sqrt(x) k0e", lambda x: scaled_k(0, x), 1),
        ("k1e", "sqrt(x) k1e", lambda x: scaled_k(1, x), 1),
        ("k0e_slope", "-x^1.5 k0e'", fall, 0.5),
        ("k1e_slope", "-x^1.5 k1e'", lambda x: scaled_k(1, x) - fall(x), 0.5),
    ]:
        yield settling(
            name,
            meaning,
            lambda x, f=f: mp.sqrt(x) * f(x),
            share * limit,
            end,
            {32: 4, 64: 10}[bits],
            bits,
        )


def oscillating(bits: int) -> Iterator[str]:
    end, j, y = JY_SERIES_END, mp.besselj, mp.bessely

    def y_rest(order: int, x: Real) -> Real:
        return y(order, x) - 2 / mp.pi * (j(order, x) * mp.log(x) - order / x)

    for name, meaning, f in [
        ("j0_series", "J0", lambda x: j(0, x)),
        ("j1_series", "J1 / x", lambda x: j(1, x) / x),
        ("y0_rest", "Y0 - (2/pi) J0 log x", lambda x: y_rest(0, x)),
        ("y1_rest", "(Y1 - (2/pi) (J1 log x - 1/x)) / x", lambda x: y_rest(1, x) / x),
    ]:
        yield in_square(name, meaning, f, end, {32: 5, 64: 9}[bits], bits)
    degree = {32: 4, 64: 9}[bits]
    for order in (0, 1):
        yield settling(
            f"modulus{order}",
            f"sqrt(x (J{order}^2 + Y{order}^2))",
            lambda x, order=order: abs(wave(order, x)),
            mp.sqrt(2 / mp.pi),
            end,
            degree,
            bits,
        )
        yield quotient(
            f"phase{order}",
            f"the phase less x - {2 * order + 1} pi / 4",
            lambda x, order=order: mp.arg(wave(order, x)),
            lambda x: 1,
            end,
            degree,
            bits,
        )


def definitions(bits: int) -> Iterator[str]:
    yield constant("K_SERIES_END", K_SERIES_END, bits)
    yield constant("JY_SERIES_END", JY_SERIES_END, bits)
    yield from first_kind(bits)
    yield from second_kind(bits)
    yield from oscillating(bits)


write_header(__file__, definitions)

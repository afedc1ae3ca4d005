from collections.abc import Iterator

import numpy as np
from fitting import Real, mp, polynomial, table, write_header
from numpy.polynomial import Polynomial

LARGE_SHAPE = 10
GUESS_ROWS, GUESS_COLUMNS = 4, 6


def cornish_fisher(order: int) -> list[list[Real]]:
    """c[k][j] in x / a = sum c[k][j] (z / sqrt a)^j / a^k, for j + 2k <= order.

    With x = a + sqrt(a) Y and e = 1 / sqrt(a), the quantile's differential equation in z is
    (1 + e Y) Y'' = Y' (Y' (Y + e) - z (1 + e Y)). In Y = sum Y_n e^n, with Y_0 = z, the next Y_n
    enters only as Y_n'' - z Y_n' - Y_n, which gives its coefficients from the highest down.
    """
    z, zero = Polynomial([mp.zero, mp.one]), Polynomial([mp.zero])
    terms, squares = [z], [z**0]
    for n in range(1, order):
        slopes = [term.deriv() for term in terms] + [zero]
        squares.append(sum((slopes[i] * slopes[n - i] for i in range(n + 1)), zero))
        rest = squares[n - 1]
        for i in range(n):
            other = terms[n - 1 - i]
            rest += squares[n - i] * terms[i] - terms[i] * (other.deriv(2) + z * other.deriv())
        known, found = [*rest.coef, *[0] * (n + 2)], [mp.zero] * (n + 4)
        for j in range(n + 1, -1, -1):
            found[j] = ((j + 2) * (j + 1) * found[j + 2] - known[j]) / (j + 1)
        terms.append(Polynomial(found[: n + 2]))
        squares[n] += 2 * terms[n].deriv()
    by_order = [[mp.one], *(term.coef for term in terms)]
    return [
        [by_order[j + 2 * k][j] for j in range(order + 1 - 2 * k)] for k in range(order // 2 + 1)
    ]


def small_shape_sample(a: Real, x: Real) -> tuple[list[float], float]:
    """A row of the fit. Errors count relative to x, and more where the tail's logarithm bends."""
    q = mp.gammainc(a, x, regularized=True)
    log_p = mp.log1p(-q) if q < 0.5 else mp.log(mp.gammainc(a, 0, x, regularized=True))
    y = -mp.log(-mp.expm1(log_p / a))
    h = x**a * mp.exp(-x) / mp.gamma(a) / (-q if q < 0.5 else mp.exp(log_p))
    weight = max(1, abs(a - x - h), mp.sqrt(abs(x + h * (a - x - h)))) / x
    s, t = 1 / mp.sqrt(1 + y / 3), a / (a + 8)
    terms = (t**i * s**j for i in range(GUESS_ROWS) for j in range(GUESS_COLUMNS))
    return [float(weight * (a - 1) * y * s * term) for term in terms], float(weight * (x - y))


def small_shape_guess() -> str:
    """A minimax fit in two variables, by Lawson's reweighted least squares."""
    shapes = LARGE_SHAPE * np.sin(np.pi * (np.arange(20) + 0.5) / 40) ** 4
    points = [*np.geomspace(1e-3, 1, 12), *np.geomspace(1.15, 780, 48)]
    with mp.workprec(100):
        rows = [small_shape_sample(mp.mpf(a), mp.mpf(x)) for a in shapes for x in points]
    matrix, goal = map(np.array, zip(*rows, strict=True))
    shares = np.ones(len(goal))
    for _ in range(60):
        root = np.sqrt(shares)
        fit = np.linalg.lstsq(matrix * root[:, None], goal * root)[0].astype("float32")
        errors = abs(matrix @ fit - goal)
        shares *= np.sqrt(errors)
        shares = shares / shares.max() + 1e-9
    meaning = f"(x / y - 1) / ((a - 1) s), by rows in t; error 2^{np.log2(errors.max()):.1f}"
    return table("small_shape_guess_terms", map(float, fit), 64, meaning)


def eta_of(v: Real) -> Real:
    return 5 * v / mp.sqrt(1 - v**2)


def ratio_of(v: Real) -> Real:
    """The lambda with lambda - 1 - log lambda = eta^2 / 2, on the side of 1 that eta is of 0."""
    return -mp.lambertw(-mp.exp(-1 - eta_of(v) ** 2 / 2), -1 if v > 0 else 0).real


def large_shape_guess() -> Iterator[str]:
    """No probability has a normal quantile beyond 38.5, so |eta| < 12.2 and |v| < 0.926."""
    yield polynomial(
        "temme_first_term",
        "log(lambda) v / eta^2 in v = eta / sqrt(25 + eta^2)",
        lambda v: mp.log(ratio_of(v)) * v / eta_of(v) ** 2,
        (-0.926, 0.926),
        13,
        64,
        weight=lambda v: eta_of(v) ** 2 / v,
    )
    yield polynomial(
        "temme_second_term",
        "log(eta / (lambda - 1)) / (lambda - 1) in v",
        lambda v: mp.log(eta_of(v) / (ratio_of(v) - 1)) / (ratio_of(v) - 1),
        (-0.926, 0.926),
        10,
        64,
        weight=lambda v: 1,
    )


def rough_functions() -> Iterator[str]:
    interval = mp.sqrt(0.5) - 1, mp.sqrt(2) - 1
    yield polynomial(
        "rough_log_terms", "log(1 + f) / f", lambda f: mp.log1p(f) / f, interval, 6, 64
    )
    interval = -mp.ln2 / 2, mp.ln2 / 2
    yield polynomial("rough_exp_terms", "(e^r - 1) / r", lambda r: mp.expm1(r) / r, interval, 3, 64)


def definitions(bits: int) -> Iterator[str]:
    """`bits` is the precision of the results: the lanes are always float64."""
    order = {32: 12, 64: 24}[bits]
    yield f"#define CORNISH_FISHER_ORDER {order}"
    terms = (c for row in cornish_fisher(order) for c in row)
    yield table("cornish_fisher_terms", terms, 64, "x / a in z / sqrt(a), by rows in 1 / a")
    yield f"#define GUESS_ROWS {GUESS_ROWS}\n#define GUESS_COLUMNS {GUESS_COLUMNS}"
    yield from rough_functions()
    yield small_shape_guess()
    yield from large_shape_guess()


write_header(__file__, definitions, switch="ZT_BITS")

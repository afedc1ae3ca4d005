"""Fits quotients of polynomials, and writes the tables that math/rational.h evaluates."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fitting import Function, Real, literal, mp, rounded

MAX_DEGREE = 16
POINTS = 120


class Fit(NamedTuple):
    numerator: list[Real]
    denominator: list[Real]
    error: Real


def chebyshev_grid(low: Real, high: Real) -> list[Real]:
    angles = (mp.mpf(2 * i + 1) / (2 * POINTS) for i in range(POINTS))
    return [low + (mp.mpf(high) - low) * (1 + mp.cospi(angle)) / 2 for angle in angles]


def _at(x: Real, coefficients: list[Real]) -> Real:
    return mp.polyval(coefficients[::-1], x)


def _least_squares(columns: list[list[Real]], target: list[Real], weights: list[Real]) -> Real:
    weighted = [[w * c for w, c in zip(weights, column, strict=True)] for column in columns]
    gram = mp.matrix([[mp.fdot(row, column) for column in columns] for row in weighted])
    return mp.lu_solve(gram, [mp.fdot(row, target) for row in weighted])


def _fit(grid: Sequence[Real], values: list[Real], weights: list[Real], degree: int) -> Fit:
    """Each round solves P - f Q = 0 by least squares, with each point divided by the last round's
    Q (Sanathanan and Koerner) and, once that has settled, reweighted by its error (Lawson)."""
    powers = [[x**k for x in grid] for k in range(degree + 1)]
    columns = powers + [[-y * x for x, y in zip(xs, values, strict=True)] for xs in powers[1:]]
    q = [mp.binomial(degree, k) for k in range(degree + 1)]
    emphasis = [mp.one] * len(grid)
    for step in range(8):
        squares = [
            e * (w / _at(x, q)) ** 2 for e, w, x in zip(emphasis, weights, grid, strict=True)
        ]
        solution = list(_least_squares(columns, values, squares))
        p, q = solution[: degree + 1], [mp.one, *solution[degree + 1 :]]
        points = zip(grid, values, weights, strict=True)
        errors = [abs(w * (_at(x, p) / _at(x, q) - y)) for x, y, w in points]
        if step >= 3:
            emphasis = [e * error for e, error in zip(emphasis, errors, strict=True)]
    return Fit(p, q, max(errors))


def fit_rational(
    f: Function, weight: Function, grid: Sequence[Real], tolerance: Real, least_degree: int = 1
) -> Fit:
    """P / Q of the lowest degree with |weight (P/Q - f)| <= tolerance on the grid, and with a Q
    that loses under two bits to cancellation there."""
    values, weights = [f(x) for x in grid], [weight(x) for x in grid]
    for degree in range(least_degree, MAX_DEGREE + 1):
        fit = _fit(grid, values, weights, degree)
        sizes = [abs(c) for c in fit.denominator]
        is_stable = all(_at(abs(x), sizes) < 4 * _at(x, fit.denominator) for x in grid)
        if is_stable and fit.error <= tolerance:
            return fit
    raise ArithmeticError(f"no fit of degree {MAX_DEGREE} or less will do")


def proper_rational(
    f: Function, weight: Function, grid: list[Real], degree: int, bits: int
) -> tuple[list[Real], list[Real], Real]:
    """p of one degree less than q, with q(0) = 1, that minimise max |weight (p / q - f)|.

    Least squares on p - f q, divided by the last q (Loeb) and reweighted by the error (Lawson).
    Coefficients are then rounded one at a time, and the others refitted to make up for it.
    """
    values, weights = [f(x) for x in grid], [weight(x) for x in grid]
    columns = [[x**k for x in grid] for k in range(degree)]
    columns += [
        [-v * x**k for x, v in zip(grid, values, strict=True)] for k in range(1, degree + 1)
    ]

    def errors_of(solution: list[Real]) -> tuple[list[Real], list[Real]]:
        p, q = solution[:degree][::-1], [1, *solution[degree:]][::-1]
        below = [mp.polyval(q, x) for x in grid]
        rows = zip(grid, values, weights, below, strict=True)
        return [abs(w * (mp.polyval(p, x) / b - v)) for x, v, w, b in rows], below

    shares, below = [mp.mpf(1)] * len(grid), [(1 + x / 3) ** degree for x in grid]
    for step in range(16):
        scales = [s * (w / b) ** 2 for s, w, b in zip(shares, weights, below, strict=True)]
        scaled = [[s * c for s, c in zip(scales, column, strict=True)] for column in columns]
        gram = mp.matrix([[mp.fdot(row, column) for column in columns] for row in scaled])
        goal = mp.matrix([mp.fdot(row, values) for row in scaled])
        errors, below = errors_of(list(mp.lu_solve(gram, goal)))
        if step > 2:
            shares = [s * e / max(errors) for s, e in zip(shares, errors, strict=True)]

    solution: list[Real] = []
    for i in range(len(columns)):
        solution.append(rounded(mp.lu_solve(gram[i:, i:], goal[i:, 0])[0], bits))
        goal -= gram[:, i] * solution[-1]
    return solution[:degree], [1, *solution[degree:]], max(errors_of(solution)[0])


def _initialiser(fit: Fit, bits: int) -> list[str]:
    lines = [f"{len(fit.denominator) - 1}, /* error 2^{float(mp.log(fit.error, 2)):.1f} */"]
    for side in (fit.numerator, fit.denominator):
        # No suffix, since float64 lanes use float32's tables too.
        terms = [literal(c, bits).removesuffix("F") for c in side]
        rows = ",\n ".join(", ".join(terms[i : i + 3]) for i in range(0, len(terms), 3))
        lines += f"{{{rows}}},".splitlines()
    return lines


def _braced(lines: Iterable[str]) -> list[str]:
    return ["{", *(f"    {line}" for line in lines), "}"]


def rational(name: str, meaning: str, fit: Fit, bits: int) -> str:
    body = "\n".join(_braced(_initialiser(fit, bits)))
    return f"/* {meaning} */\nZT_TABLE rational_fit {name} = {body};"


def rationals(name: str, meaning: str, fits: Iterable[Fit], bits: int) -> str:
    rows = ",\n".join("\n".join(_braced(_initialiser(fit, bits))) for fit in fits)
    body = "\n".join(_braced(rows.splitlines()))
    return f"/* {meaning} */\nZT_TABLE rational_fit {name}[] = {body};"

"""Fits polynomials and writes them, with other constants, as C.

Each script beside this one writes the header of the same name when it is run.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mpmath import mp

Real = Any  # an mpmath number, or anything that converts to one
Function = Callable[[Real], Real]

mp.prec = 400
DIGITS = {32: 24, 64: 53}


def rounded(value: Real, bits: int, rounding: str = "n") -> Real:
    return mp.mpf(+mp.convert(value), prec=DIGITS[bits], rounding=rounding)


def literal(value: Real, bits: int) -> str:
    digits, exponent = float(rounded(value, bits)).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}{'F' if bits == 32 else ''}"


def constant(name: str, value: Real, bits: int) -> str:
    return f"#define {name} ({literal(value, bits)})"


def split(name: str, value: Real, bits: int, parts: Sequence[str] = ("HI", "LO")) -> str:
    """Constants that sum to `value`. All have its sign, so infinity times them is not NaN."""
    lines = []
    for part in parts:
        term = rounded(value, bits, "n" if part == parts[-1] else "d")
        lines.append(constant(f"{name}_{part}", term, bits))
        value -= term
    return "\n".join(lines)


def table(name: str, values: Iterable[Real], bits: int, comment: str) -> str:
    rows = "".join(f"    {literal(value, bits)},\n" for value in values)
    return f"/* {comment} */\nZT_TABLE real {name}[] = {{\n{rows}}};"


def _without(vector: list[Real], direction: list[Real], amount: Real) -> list[Real]:
    return [v - amount * d for v, d in zip(vector, direction, strict=True)]


def _lawson(basis: list[list[Real]], target: list[Real]) -> Real:
    """The last coordinate of the minimax fit, by Lawson's reweighted least squares."""
    scale = max(map(abs, target))
    if scale == 0:
        return 0
    matrix = np.array(basis, float).T
    goal = np.array([t / scale for t in target], float)
    weights = np.ones(len(goal))
    for _ in range(60):
        root = np.sqrt(weights)
        fit = np.linalg.lstsq(matrix * root[:, None], goal * root)[0]
        weights *= abs(matrix @ fit - goal) + 1e-9
        weights /= weights.max()
    return scale * float(fit[-1])


def minimax(
    f: Function, low: Real, high: Real, degree: int, bits: int, weight: Function | None = None
) -> tuple[list[Real], Real]:
    """The coefficients, lowest first, that minimise max |weight (p - f)|, and that maximum.

    The default weight gives the relative error. Coefficients are rounded one at a time, and the
    higher ones refitted to make up for it. The grid has neither the ends nor the midpoint.
    """
    count = 24 * (degree + 1)
    angles = (mp.mpf(2 * i + 1) / (2 * count) for i in range(count))
    grid = [low + (mp.mpf(high) - low) * (1 + mp.cospi(angle)) / 2 for angle in angles]
    values = [f(x) for x in grid]
    weights = [weight(x) for x in grid] if weight else [1 / v for v in values]
    columns = [[w * x**k for w, x in zip(weights, grid, strict=True)] for k in range(degree + 1)]

    # Orthonormal from the highest power down, so that the last vector alone holds the lowest.
    basis: list[list[Real]] = []
    for column in reversed(columns):
        for vector in basis:
            column = _without(column, vector, mp.fdot(column, vector))
        norm = mp.sqrt(mp.fdot(column, column))
        basis.append([c / norm for c in column])

    residual = [w * v for w, v in zip(weights, values, strict=True)]
    coefficients = []
    for column in columns:
        rest = residual
        for vector in basis:
            rest = _without(rest, vector, mp.fdot(rest, vector))
        coordinate = mp.fdot(residual, basis[-1]) + _lawson(basis, rest)
        coefficients.append(rounded(coordinate / mp.fdot(column, basis.pop()), bits))
        residual = _without(residual, column, coefficients[-1])
    return coefficients, max(map(abs, residual))


def polynomial(
    name: str,
    meaning: str,
    f: Function,
    interval: tuple[Real, Real],
    degree: int,
    bits: int,
    weight: Function | None = None,
) -> str:
    coefficients, error = minimax(f, *interval, degree, bits, weight)
    low, high = map(float, interval)
    comment = f"{meaning} on [{low:.4g}, {high:.4g}]; error 2^{float(mp.log(error, 2)):.1f}"
    return table(name, coefficients, bits, comment)


def odd_tail(name: str, f: Function, square: Real, degree: int, bits: int) -> str:
    """The table `name_tail`: P in f(r) = r + r^3 P(r^2), for r^2 up to `square`."""
    return polynomial(
        f"{name}_tail",
        f"({name}(r) - r) / r^3 in z = r^2",
        lambda z: (f(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        (0, square),
        degree,
        bits,
        weight=lambda z: z * mp.sqrt(z) / f(mp.sqrt(z)),
    )


def write_header(
    script: str, definitions: Callable[[int], Iterable[str]], switch: str = "REAL_BITS"
) -> None:
    """Writes `definitions(32)` and `definitions(64)`, of which the macro `switch` picks one."""
    path = Path(script)
    narrow, wide = ("\n\n".join(definitions(bits)) for bits in (32, 64))
    path.with_suffix(".h").write_text(
        f"/* Generated by {path.name}. */\n"
        '#pragma once\n\n#include "simd/lanes.h"\n\n'
        f"#if {switch} == 32\n\n{narrow}\n\n#else\n\n{wide}\n\n#endif\n"
    )

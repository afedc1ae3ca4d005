"""Every float32 input of the unary elementary, normal and activation ops, and their derivatives.

The reference is the float64 kernel, which the sweeps hold to mpmath, and whose own error is a
hundred-millionth of a float32 ULP. ZTENSOR_ISA chooses the instruction set.
"""

import argparse
import concurrent.futures
import functools
import sys
from collections.abc import Callable

import numpy as np

import ztensor as zt

ELEMENTARY = """exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh
atanh rsqrt erf"""
NORMAL = "ndtr log_ndtr ndtri erfcx erfinv erfcinv"
ACTIVATIONS = """relu relu6 leaky_relu elu celu selu gelu sigmoid log_sigmoid silu mish softplus
softsign tanhshrink hardswish hardsigmoid hardtanh hardshrink softshrink thresholded_relu stanh"""
BOUNDS = {
    **dict.fromkeys(ELEMENTARY.split(), 2.0),
    **dict.fromkeys(["sqrt", "reciprocal"], 0.5),
    **dict.fromkeys(["erfc", "logit", *NORMAL.split(), *ACTIVATIONS.split()], 4.0),
}
DERIVATIVE_BOUND = 8

# Where a value is a difference that crosses zero, its error counts against this term.
LARGEST_TERMS: dict[tuple[str, bool], Callable[[np.ndarray], np.ndarray]] = {
    ("hardsigmoid", False): lambda x: np.where(abs(x) < 3, 0.5, 0),
    ("silu", True): zt.sigmoid,
    ("gelu", True): lambda x: zt.erfc(x * -(0.5**0.5)) / 2,
    ("mish", True): lambda x: zt.tanh(zt.softplus(x)),
}

CHUNK, PART = 2**14, 2**26
EXPONENT_BITS = np.uint64(0x7FF << 52)


def worst_in_part(name: str, is_derivative: bool, start: int) -> tuple[float, float]:
    """The worst error among these bit patterns, in ULP, and the input that has it."""
    zt.set_num_threads(1)
    op = functools.partial(getattr(zt.backward, name), 1.0) if is_derivative else getattr(zt, name)
    largest_term = LARGEST_TERMS.get((name, is_derivative))
    offsets, worst = np.arange(CHUNK, dtype="uint32"), (0.0, 0.0)
    for first in range(start, start + PART, CHUNK):
        x = zt.add(offsets, first).view("float32")
        wide = zt.astype(x, "float64")
        got, want = op(x), op(wide)
        # Equal after rounding is within half an ULP, and covers infinities, NaN and most inputs.
        rounded = zt.astype(want, "float32")
        suspects = np.flatnonzero((got != rounded) & ~(zt.isnan(got) & zt.isnan(rounded)))
        if suspects.size == 0:
            continue
        got, want = (
            zt.clip(zt.astype(y[suspects], "float64"), -(2.0**128), 2.0**128) for y in (got, want)
        )
        size = zt.maximum(abs(want), largest_term(wide[suspects])) if largest_term else abs(want)
        binade = (zt.clip(size, 2.0**-126, 2.0**127).view("uint64") & EXPONENT_BITS).view("float64")
        errors = zt.divide(zt.abs(zt.subtract(got, want)), binade)
        i = np.argmax(errors)  # which picks a NaN first
        worst = max(worst, (np.nan_to_num(errors[i] * 2**23, nan=np.inf), float(x[suspects[i]])))
    return worst


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.exhaustive", description=__doc__)
    parser.add_argument("ops", nargs="*", default=list(BOUNDS))
    print("| Op | Value | at | Derivative | at |\n|---|---|---|---|---|")
    holds = True
    with concurrent.futures.ProcessPoolExecutor() as pool:
        for name in parser.parse_args().ops:
            cells = []
            for is_derivative, bound in [(False, BOUNDS[name]), (True, DERIVATIVE_BOUND)]:
                sweep = functools.partial(worst_in_part, name, is_derivative)
                error, x = max(pool.map(sweep, range(0, 2**32, PART)))
                holds &= error <= bound
                cells += [f"{error:.2f}", f"{x:.9g}"] if error > 0.5 else ["0.50", ""]
            print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
    sys.exit(0 if holds else "an error is above its bound")


if __name__ == "__main__":
    main()

import numpy as np
from mpmath import mp

from support.exact_bessel import bessel

from .sweep import Case, Difference, Sampler

OPS = "iv", "ive", "log_iv", "kv", "kve", "log_kv"
SHARE = 0.3
ENTRIES = {a + b: {"row": "vx".index(a), "column": "vx".index(b)} for a, b in ("vv", "vx", "xx")}

# Relative errors, in ULP of float64 and float32.
SLOPE_BOUND = 1e-12 * 2**52, 1e-6 * 2**23
SECOND_DERIVATIVE_BOUND = 1e-10 * 2**52, 1e-5 * 2**23


def points(given):
    """The same for every case, so that one exact evaluation serves them all."""
    s = Sampler(given.dtype, given.count, 0)
    halves = np.floor(s.uniform(0, 8) ** 2 * 0.8) / 2
    angle, rim = s.uniform(0, np.pi / 2), s.around(25)
    large = s.positive(25, 1e5).astype("float64")
    vast = s.positive(25, np.sqrt(s.huge) / 40).astype("float64")
    v, x = s.mix(
        (s.uniform(0, 30), s.uniform(0, 30)),
        (s.uniform(0, 3), s.uniform(0, 3)),
        (s.uniform(0, 0.6), s.uniform(0, 30)),
        (s.positive(1e-3, 1e3), s.positive(1e-3, 1e3)),
        (s.positive(1e-3, 30), s.positive(high=1)),
        (s.positive(), s.positive()),
        (s.positive(1e-30, 0.1), s.positive(0.01, 100)),
        (halves, s.positive(1e-3, 100)),
        (np.floor(s.uniform(0, 5)) / 2, s.positive()),
        (s.around(0.25, 0.5, 1, 1.5, 2, 7), s.positive(1e-12, 30)),
        # Where the methods change.
        (rim * np.sin(angle), rim * np.cos(angle)),
        (s.positive(0.01, 25), s.around(1)),
        (large, large * s.around(2.86)),
        # Where the plain and the scaled functions are in range, and where they leave it.
        (large, np.maximum(0.6627434 * large + s.uniform(-700, 700), 1)),
        (vast, vast**2 / s.positive(0.1, 1500)),
        (s.uniform(0, 3), s.uniform(0, -2.2 * np.log(s.tiny))),
    )
    return np.abs(s.finite(v)), np.maximum(s.finite(x), s.tiny)


def largest_term(op, part, v, x):
    """What a result that crosses zero is measured against. The rest are held to their own size."""
    kind = op.removeprefix("log_")[0]
    parts = bessel(kind, float(v), float(x))
    log, radius = parts[f"log_{kind}v"], mp.hypot(v, x)
    size = 1 if op.startswith("log") else parts[op].value
    if part == "value" and op.startswith("log"):
        return min(radius, 1) ** 2 if kind == "i" and v < 0.5 else max(v / 32, 1)
    if part == "x" and op == "ive":
        return size * min(1, 1 / x)
    if part == "vv" and kind == "i":
        return size * log.vv
    if part == "vx" and op in ("iv", "ive"):
        return size * log.vx
    if part == "xx" and op in ("ive", "iv"):
        return size / (1 + x) ** 2
    if part == "xx" and op == "log_iv":
        return v / x**2 * v / radius + 1 / (1 + x) ** 2
    return 0


def exact(op, part):
    def result(v, x):
        parts = bessel(op.removeprefix("log_")[0], float(v), float(x))[op]
        return Difference(getattr(parts, part), largest_term(op, part, v, x))

    return result


CASES = [
    Case(op, exact(op, part), points, bound, wrt, share=SHARE)
    for op in OPS
    for part, bound, wrt in [
        ("value", (128, 4), None),
        ("v", SLOPE_BOUND, 0),
        ("x", (256 if op == "ive" else 128, 4), 1),
    ]
] + [
    Case(f"_{op}_hessian", exact(op, part), points, SECOND_DERIVATIVE_BOUND, None, entry, SHARE)
    for op in OPS
    for part, entry in ENTRIES.items()
]

"""Ops, and NumPy's functions, that are written in other ops."""

from . import (  # which declare their ops
    einsum,
    fourier,
    frequencies,
    linear_algebra,
    masked,
    neighbours,
    norms,
    order,
    padding,
    products,
    quantiles,
    ramps,
    repeating,
    scans,
    scattering,
    skipping_nan,
    unique,
)

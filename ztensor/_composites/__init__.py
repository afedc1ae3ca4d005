"""Ops, and NumPy's functions, that are written in other ops."""

from . import (  # which declare their ops
    einsum,
    factorisations,
    fourier,
    frequencies,
    linear_algebra,
    linear_systems,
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

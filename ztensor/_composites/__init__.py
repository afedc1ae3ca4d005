"""Ops, and NumPy's functions, that are written in other ops."""

from . import (  # which declare their ops
    einsum,
    linear_algebra,
    norms,
    order,
    padding,
    products,
    quantiles,
    ramps,
    repeating,
    scattering,
    unique,
)

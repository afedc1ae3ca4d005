"""Ops, and NumPy's functions, that are written in other ops."""

from .. import _transforms
from .._namespaces import fill_modules
from . import (  # which declare their ops
    complex_activations,
    complex_matrices,
    complex_parts,
    complex_reductions,
    einsum,
    factorisations,
    flattening,
    fourier,
    frequencies,
    linear_algebra,
    linear_systems,
    masked,
    multigammaln,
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

fill_modules()

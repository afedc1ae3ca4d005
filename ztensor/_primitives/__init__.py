"""One module a family of ops, with each op's rules, notes and NumPy names.

Importing the package makes the records.
"""

from . import (
    activations,
    arithmetic,
    assignment,
    callbacks,
    checks,
    complex_determinants,
    creation,
    eigenvalues,
    elementary,
    fourier,
    gathering,
    hermitian_eigenvalues,
    indexing,
    logic,
    markers,
    matrices,
    matrix_exponential,
    matrix_square_root,
    neighbours,
    order,
    pivots,
    products,
    pseudoinverse,
    reductions,
    scans,
    segments,
    shapes,
    singular_values,
    solving,
    special,
    triangular_factors,
    weighted_logsumexp,
)

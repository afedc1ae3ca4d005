"""One module a family of ops, with each op's rules, notes and NumPy names.

Importing the package makes the records.
"""

from . import (
    activations,
    arithmetic,
    assignment,
    callbacks,
    checks,
    creation,
    elementary,
    fourier,
    gathering,
    indexing,
    logic,
    markers,
    matrices,
    neighbours,
    order,
    products,
    reductions,
    scans,
    segments,
    shapes,
    solving,
    special,
    weighted_logsumexp,
)

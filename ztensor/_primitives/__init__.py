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
    order,
    products,
    reductions,
    segments,
    shapes,
    solving,
    special,
    weighted_logsumexp,
)

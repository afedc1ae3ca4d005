"""The ops of `zt.nn`, one module a family. They load with it, on its first use."""

from .. import nn  # which the ops go into
from .._namespaces import fill_modules
from .._transforms.kernel_rules import define_kernels
from . import (
    activations,
    attention,
    classification,
    convolution,
    embeddings,
    grids,
    losses,
    norms,
    pooling,
    resizing,
)

define_kernels()
fill_modules()

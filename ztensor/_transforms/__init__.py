"""grad, jvp, vmap, the Jacobians, checkpoint and users' own rules."""

from .. import _primitives
from . import kernel_rules  # which makes the records of the gradient kernels

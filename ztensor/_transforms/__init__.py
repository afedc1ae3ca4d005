"""grad, jvp, vmap, the Jacobians, checkpoint and users' own rules."""

from .. import _primitives
from .._namespaces import publish_functions
from . import (
    checkpoint,
    custom,
    gradients,
    jacobians,
    kernel_rules,  # which makes the records of the gradient kernels
    vmap,
)

publish_functions(checkpoint.checkpoint, custom.custom_jvp, custom.custom_vjp, vmap.vmap)
publish_functions(gradients.grad, gradients.value_and_grad)
publish_functions(gradients.hvp, gradients.jvp, gradients.vjp)
publish_functions(jacobians.hessian, jacobians.jacfwd, jacobians.jacobian, jacobians.jacrev)

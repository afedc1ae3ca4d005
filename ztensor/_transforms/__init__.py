"""grad, jvp, vmap, the Jacobians, checkpoint and users' own rules."""

"""Speed and accuracy beside NumPy with SciPy, PyTorch and JAX."""

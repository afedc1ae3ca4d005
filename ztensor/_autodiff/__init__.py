"""Reverse-mode differentiation over the fused gradient kernels."""

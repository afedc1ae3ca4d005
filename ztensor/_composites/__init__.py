"""Ops, and NumPy's functions, that are written in other ops."""

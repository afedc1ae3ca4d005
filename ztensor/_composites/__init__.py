"""Ops, and NumPy's functions, that are written in other ops."""

from . import linear_algebra, order, quantiles, unique  # which declare their ops

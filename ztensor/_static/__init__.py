"""Specs and Programs: ops without data, and functions traced once for every size."""

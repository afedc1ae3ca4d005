"""Traces a function into a graph, fuses that and runs it."""

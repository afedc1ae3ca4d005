"""Traces a function into a graph, fuses that and runs it."""

from .. import _transforms
from .._namespaces import publish_functions
from . import jit, loops, program

publish_functions(jit.jit, loops.scan, loops.while_loop, program.Program, program.program)

"""Holds a line of NumPy code on Tensors to its result on arrays.

The line may use a 3 x 3 matrix `m` with entries in (0.1, 0.9), its first row `v`, its last element
`s`, an empty vector `e`, and a matrix `c` that is always a plain array. The comment
"# unbatched" marks a line that vmap must refuse, and ", drops" after it one that warns of a
leading coefficient that it drops.
"""

import contextlib
import itertools
import warnings

import numpy
import pytest

import ztensor as zt
from ztensor._core import trees
from ztensor.testing import assert_close, check_grads

M, OTHER, C = numpy.random.default_rng(17).uniform(0.1, 0.9, (3, 3, 3))


def split(calls):
    return calls.strip().replace("\n", "; ").split("; ")


def function_of(call, np=numpy, overwritten=None):
    """Statements, separated by " >> ", may come before the expression.

    With `overwritten`, a flag for each result, it assigns into those and gives m as well.
    """
    *statements, expression = call.split(" >> ")
    code = compile("\n".join([*statements, f"result = {expression}"]), call, "exec")

    def f(m):
        m = m.copy()
        names = {"np": np, "m": m, "v": m[0], "s": m[2, 2], "e": m[1, :0], "c": C.copy()}
        exec(code, names)
        results = trees.leaves_of(names["result"])
        for k, y in enumerate(itertools.compress(results, overwritten or ())):
            y[...] = k
        return results if overwritten is None else [*results, m]

    return f


@contextlib.contextmanager
def numpys_warnings_ignored():
    with warnings.catch_warnings(action="ignore"):
        warnings.simplefilter("error", zt.GradientWarning)
        yield


def assert_like_numpy(call, np=numpy):
    """Values, shapes and dtypes, plainly and under vmap and jit, and two orders of derivatives."""
    f = function_of(call, np)
    with numpys_warnings_ignored():
        wanted = [[*map(numpy.asarray, function_of(call)(m))] for m in (M, OTHER)]
        is_writable = [
            isinstance(y, numpy.ndarray) and y.ndim and y.flags.writeable and 0 not in y.strides
            for y in function_of(call)(M)
        ]
        overwritten = function_of(call, numpy, is_writable)(M)
    is_single = any(y.dtype.char in "fF" for y in wanted[0])
    tolerance = {"rtol": 1e-5, "atol": 1e-6} if is_single else {"rtol": 1e-11, "atol": 1e-13}

    def check(got, want):
        assert_close([*map(numpy.asarray, got)], want, **tolerance)

    def with_gradient(m):
        value, pull = zt.vjp(f, m)
        return value, pull(value)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        if ", drops" in call:
            warnings.filterwarnings("ignore", ".* drops a leading coefficient", zt.GradientWarning)
        check(zt.vjp(f, M)[0], wanted[0])
        # Each result is a view or a copy, as NumPy's is.
        overwrite = function_of(call, np, is_writable)
        check(zt.jit(overwrite)(M), [*map(numpy.asarray, overwritten)])
        jitted = zt.jit(with_gradient)
        for m, want in zip((M, OTHER), wanted, strict=True):
            value, gradient = jitted(m)
            check(value, want)
            assert_close(gradient, with_gradient(m)[1], **tolerance)
        assert isinstance(jitted.program(M), zt.Program)
        if "unbatched" not in call:
            values, gradients = zt.vmap(with_gradient)(numpy.stack([M, OTHER]))
            check(values, [*map(numpy.stack, zip(*wanted, strict=True))])
            assert_close(gradients[0][1], gradient[0], **tolerance)
        else:
            with pytest.raises(TypeError, match="vmap"):
                zt.vmap(with_gradient)(M[None])
        if not is_single:
            check_grads(f, M, order=2, rtol=1e-5)

"""NumPy's functions on CUDA Tensors, against the same lines on the CPU."""

import re

import numpy as np
import pytest

import ztensor as zt
from interop.test_numpy_functions import CALLS
from support.numpy_calls import C, M, numpys_warnings_ignored, split
from ztensor._core import trees
from ztensor.testing import assert_close

# An operator with a list, or an ndarray: these mix devices.
MIXED = r"[+*] (\[|np\.diag\(\[)|np\.(array|arange|zeros|ones|int8)\("
# NumPy itself answers these, and only on the CPU.
WITHOUT_OPS = r"np\.(spacing|lexsort|unravel_index|array_equiv|ix_)\(|device='cpu'"
LINES = [
    line
    for calls in CALLS
    for line in split(calls)
    if not re.search(f"{MIXED}|{WITHOUT_OPS}", line)
]


def with_settled_signs(result):
    """Each pair of singular vectors may have either sign, and a GPU need not choose LAPACK's."""
    if getattr(result, "_fields", None) != ("U", "S", "Vh"):
        return result
    u, s, vh = result
    signs = np.copysign(1, u[..., :1, :])
    return u * signs, s, vh * signs.mT


def function_of(line):
    *statements, expression = line.split(" >> ")
    code = compile("\n".join([*statements, f"result = {expression}"]), line, "exec")

    def values(m, c):
        m = m.copy()
        names = {"np": np, "m": m, "v": m[0], "s": m[2, 2], "e": m[1, :0], "c": c.copy()}
        exec(code, names)
        return trees.leaves_of(with_settled_signs(names["result"]))

    def with_gradient(m, c):
        value, pull = zt.vjp(lambda m: values(m, c), m)
        return value, pull(value)

    return with_gradient


def results_on(device, f):
    results = trees.leaves_of(f(zt.tensor(M, device=device), zt.tensor(C, device=device)))
    assert all(y.device == device for y in results if isinstance(y, zt.Tensor) and y.ndim)
    return [y.numpy() if isinstance(y, zt.Tensor) else np.asarray(y) for y in results]


@pytest.mark.parametrize("line", LINES)
def test_a_line_has_the_values_and_the_gradient_that_it_has_on_the_cpu(cuda, line):
    f = function_of(line)
    with numpys_warnings_ignored():
        want = results_on("cpu", f)
        for run in (f, zt.jit(f)):
            assert_close(results_on(cuda, run), want, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("host", [np.array, zt.tensor])
def test_an_array_on_the_cpu_does_not_go_along_as_a_list_does(on_device, cuda, host):
    x = on_device([0.25, 0.5])
    assert np.interp(x, [0, 1], [2, 4]).tolist() == [2.5, 3]
    with pytest.raises(ValueError, match="move one with"):
        np.interp(x, host([0, 1]), [2, 4])

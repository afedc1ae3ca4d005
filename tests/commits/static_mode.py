"""The commits' static mode, with its feeds and fetches, as a Program."""

import pytest

import ztensor as zt

known_and_unknown = pytest.mark.parametrize("lengths", ["known", "unknown"])


def run_static(f, arrays, lengths):
    """The result of f, which keeps its operands' shape, from a trace on Specs of these Tensors."""
    exact = [zt.Spec(x.shape, x.dtype) for x in arrays]
    specs = exact if lengths == "known" else [zt.Spec([None] * x.ndim, x.dtype) for x in arrays]
    program = zt.program(f, *specs)
    result = program(*arrays).numpy()
    assert program.outputs == zt.Spec(specs[0].shape, result.dtype)
    assert program(*exact) == zt.Spec(result.shape, result.dtype)
    return result

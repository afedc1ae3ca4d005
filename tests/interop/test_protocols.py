"""Python's and NumPy's protocols on Tensors, and the errors where there is no protocol to use."""

import asyncio
import copy
import math
import operator
import pickle
import pickletools

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.stats

import ztensor as zt
from support.tracing import as_program
from ztensor.testing import assert_close

X = np.array([1.0, 2.0])
ANY = zt.Spec((None,), float)


def leaf():
    return zt.tensor(X, requires_grad=True)


class OptsOut:
    __array_ufunc__ = None
    __radd__ = __rmul__ = __rmatmul__ = __gt__ = __eq__ = lambda self, other: "mine"
    __hash__ = None


class Wrapper:
    def __array_ufunc__(self, *args, **kwargs):
        return "mine"

    __array_function__ = __radd__ = __array_ufunc__


@pytest.mark.parametrize("x", [leaf(), zt.tensor(X), ANY], ids=["tracked", "plain", "spec"])
def test_a_type_that_asks_for_the_call_gets_it(x):
    for apply in (operator.add, operator.mul, operator.matmul, operator.lt):
        assert apply(x, OptsOut()) == "mine"
    assert {x + Wrapper(), np.add(x, Wrapper()), np.concatenate([x, Wrapper()])} == {"mine"}
    with pytest.raises(TypeError, match="unsupported operand"):
        x - OptsOut()


@pytest.mark.parametrize("dtypes", [("Float64", "Float64"), ("Int64", "float64"), ("bool", "f8")])
def test_a_frame_of_nullable_or_mixed_columns(dtypes):
    plain = np.array([[1.0, 2], [0, 4]])
    frame = pd.DataFrame(plain).astype(dict(enumerate(dtypes)))
    assert_close(zt.grad(lambda w: np.sum(w @ frame))(X), plain.sum(1))
    assert_close((zt.sum(frame, 0), zt.tensor(frame)), (plain.sum(0), plain))
    assert_close(zt.grad(zt.sum)(frame), np.ones((2, 2)))
    assert_close(zt.program(zt.negative, zt.Spec((2, 2), float))(frame), -plain)


def test_an_empty_mask_fits_any_axis():
    x, empty = np.ones((3, 2)), np.zeros(0, bool)
    for key in (empty, (slice(None), empty), np.zeros((3, 0), bool)):
        assert zt.tensor(x)[key].shape == x[key].shape
    assert as_program(operator.getitem)(x, empty).shape == (0, 2)


# no_grad


def is_tracking():
    return (leaf() * 2).requires_grad


def test_no_grad_on_a_generator():
    @zt.no_grad()
    def steps():
        sent = yield is_tracking()
        try:
            yield sent, is_tracking()
        except KeyError:
            return is_tracking()

    running = steps()
    seen = [next(running), is_tracking(), running.send(5), is_tracking()]
    assert seen == [False, True, (5, False), True]
    with pytest.raises(StopIteration) as stop:
        running.throw(KeyError())
    assert (stop.value.value, is_tracking()) == (False, True)


def test_no_grad_on_coroutines():
    async def pause():
        await asyncio.sleep(0)
        return is_tracking()

    @zt.no_grad()
    async def items():
        yield await pause()
        yield is_tracking()

    async def main():
        pair = await asyncio.gather(zt.no_grad()(pause)(), pause())
        return pair, [(item, is_tracking()) async for item in items()]

    assert asyncio.run(main()) == ([False, True], [(False, True)] * 2)


# Pickling


def round_trip(item):
    """Through a pickle that names nothing private."""
    stored = pickle.dumps(item, protocol=2)
    names = [name for op, name, _ in pickletools.genops(stored) if op.name == "GLOBAL"]
    assert [name for name in names if "ztensor" in name and ("._" in name or " _" in name)] == []
    return pickle.loads(stored)


def test_copies_keep_the_gradient():
    w = leaf()
    zt.sum(w * w).backward()
    for twin in (copy.deepcopy(w), copy.copy(w), round_trip(w)):
        zt.sum(twin).backward()
        assert_close((twin.grad, w.grad), (2 * X + 1, 2 * X))


def sine(x):
    return np.sin(x)


sine = zt.custom_vjp(sine, zt.backward.sin)


def test_custom_ops_and_transforms_pickle():
    for op in (zt.custom_vjp(np.sin, zt.backward.sin), sine):
        for transform in (zt.grad, zt.value_and_grad, zt.jacobian, zt.hessian):
            assert round_trip(transform(op))(0.5) == transform(op)(0.5)
    assert round_trip(zt.hessian(zt.pow, (0, 1)))(2.0, 3.0) == zt.hessian(zt.pow, (0, 1))(2.0, 3.0)


def test_programs_pickle_with_every_private_step():
    def f(a, x):
        picked = x[x > 0][: x.shape[0] // 2 + 1]
        return zt.sum(zt.log_gammaincc(a, picked) + np.sqrt(picked + a)) + x[zt.argmax(x) :].sum()

    program = zt.program(zt.hessian(f), zt.Spec((), float), ANY)
    twin = round_trip(program)
    assert (str(twin), twin(1.5, X)) == (str(program), program(1.5, X))


def test_a_program_from_a_later_format_is_refused():
    state = zt.program(zt.exp, ANY).__getstate__()
    assert state["version"] == 2
    with pytest.raises(ValueError, match=r"format 3.*upgrade"):
        zt.Program.__new__(zt.Program).__setstate__(state | {"version": 3})


# Refusals


def assign_masked(t):
    np.zeros(2)[X > 0] = t


REFUSALS = [
    (
        lambda t: scipy.stats.norm.logpdf(X, t),
        r"scipy\.stats\.norm\.logpdf\(\) of scipy\.stats.*density",
    ),
    (lambda t: scipy.linalg.solve(np.eye(2), t), r"scipy\.linalg\.solve\(\) of .*np\.linalg"),
    (lambda t: X.dot(t), r"X\.dot\(\) .*X @ tensor"),
    (lambda t: pd.DataFrame(np.eye(2)) @ t, r"`@` of pandas .*frame\.to_numpy\(\) @ tensor"),
    (assign_masked, r"`array\[key\] = tensor` .*zt\.where"),
    (lambda t: np.array([t, t]), r"in np\.array\(\) .*zt\.stack"),
    (lambda t: math.exp(t[0]), r"float\(\) in math\.exp\(\) .*not math's"),
    (lambda t: np.r_[t, 1], r"`np\.r_\[\.\.\.\]` .*np\.hstack"),
    (lambda t: np.c_[t, t], r"`np\.c_\[\.\.\.\]` .*np\.column_stack"),
    (lambda t: np.ma.array([1.0, 2]) * t, r"`\*` of numpy\.ma .*\.filled\(value\)"),
    (lambda t: X.copy()[:].dot(t), r"X\.copy\(\.\.\.\)\[\.\.\.\]\.dot\(\) "),
    (
        lambda t: pd.Series([1, np.nan]).fillna(t[0]).sum(),
        r"^pd\.Series\(\.\.\.\)\.fillna\((\.\.\.\)\.sum\()?\) of pandas",
    ),
]


@pytest.mark.parametrize(("call", "message"), REFUSALS)
def test_a_refusal_names_the_call_and_what_to_write(call, message):
    with pytest.raises(TypeError, match=message):
        call(leaf())
    with pytest.raises(TypeError, match=message):
        zt.program(call, zt.Spec(2, float))


@pytest.mark.parametrize("f", [np.sort, zt.vmap(np.sort), zt.grad(lambda x: np.sort(x)[0, 0])])
def test_a_program_takes_a_sort(f):
    x = np.array([[2.0, 1.0], [3.0, 4.0]])
    assert zt.program(f, zt.Spec((2, 2), float))(x).tolist() == f(x).tolist()

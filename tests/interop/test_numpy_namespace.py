"""`ztensor.numpy` is NumPy, with arrays that can hold what a transform follows."""

import copy
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy
import pandas as pd  # noqa: F401
import pytest
import scipy.linalg
import scipy.sparse

import ztensor as zt
import ztensor.numpy as np
from support.isolated import output_of
from support.numpy_calls import assert_like_numpy, split
from ztensor._interop.numpy_creators import CREATORS
from ztensor.testing import assert_close

X = numpy.array([0.5, 2.0, 3.0])


def under_grad(make):
    made = []
    zt.grad(lambda x: (made.append(make()), x)[1])(1.0)
    return made[0]


def test_every_other_name_is_numpys_own():
    names = {}
    exec("from ztensor.numpy import *", names)
    assert {name for name in numpy.__all__ if names[name] is not getattr(numpy, name)} == {
        *CREATORS
    }
    assert (dir(np), np.__version__) == (dir(numpy), numpy.__version__)
    with pytest.raises(AttributeError, match="float64"):
        np.float_  # noqa: B018


def test_submodules_import():
    import ztensor.numpy.random as npr
    from ztensor.numpy.linalg import solve

    from ztensor.numpy import fft, polynomial

    assert (npr, fft, polynomial) == (numpy.random, numpy.fft, numpy.polynomial)
    assert solve is numpy.linalg.solve


def test_the_replaced_functions_pickle():
    for name in CREATORS.keys() - {"r_", "c_"}:
        assert pickle.loads(pickle.dumps(getattr(np, name))) is getattr(np, name)


def test_numpys_functions_are_loaded_on_first_use():
    code = """import sys, numpy, ztensor
loaded = lambda: any(".numpy_" in name for name in sys.modules if name.startswith("ztensor"))
print(loaded(), ztensor.grad(numpy.exp)(0.0), loaded())"""
    assert output_of(code) == "False 1.0 True\n"


CALLS = """
np.array([v[0], 2, v[1]]); np.array([[s, 1], (2, s * s)]); np.array([v, c[0], [1, 2, s]], ndmin=3)
np.array([(s > 0).astype('f4'), s > 0, 1]); np.array([s, 1], complex); np.array([s > 0.5, True])
np.array(m, order='F'); np.array([9 * s, 2.5], dtype=int); np.array([e, e]); np.array(s)
np.array([[], e]); np.array([v.shape[0], s]); np.array(m, subok=True); np.asarray([s, 1])
np.asanyarray(m, complex); np.ascontiguousarray(m.T); np.ascontiguousarray(s); np.asfortranarray(m)
np.asarray_chkfinite([s]); np.require(m.T, float, ['C', 'O']); np.copy([s, s]); np.copy(m, 'F')
np.fromiter((x * x for x in v), float); np.fromiter(iter(v), float, count=2); np.diag([s, 1], 1)
np.diagflat([[s, 1]]); np.tril([[s, 1], [2, s]]); np.triu([v, v], 1); np.full(2, s); np.full(0, s)
np.full((2, 2), [s, 1], order='F'); np.full_like(c, s); np.full_like([1, 2], 9 * s)
np.zeros(m.shape) + s; np.ones((2, v.shape[0]), int) * s; np.empty(m.shape).shape[0] * s
np.zeros_like([s, s]); np.ones_like(m, bool, 'F', shape=(2, 1)); np.eye(v.shape[0], 2, -1) * s
np.identity(v.shape[0], int) * s; np.tri(v.shape[0], 2, 1) * s; np.arange(v.shape[0]) * v
np.arange(s, s + 2.5) # unbatched; np.arange(0, 3.5 * s, s) # unbatched
np.arange(s, 0) # unbatched; np.arange(1, stop=v.shape[0])
np.linspace([s, 0], 1, 3); np.logspace(s, v, 3, base=2, axis=1); np.logspace(0, 1, 2, base=v)
np.logspace(s, 1, 0); np.geomspace(s, v + 1, 4); np.geomspace(-s, -9, 3, False, axis=-1)
np.geomspace(s * 1j, -1, 3); np.r_[s, 1, v, [2, s]]; np.r_[s]; np.r_[0:3, s]; np.r_[s:2:3j]
np.r_[m, c]; np.r_['1', m, c]; np.r_['0,2', v, c]; np.r_['1,2,0', v, v]; np.r_['-1,3,1', v, v]
np.r_[e, e]; np.r_[(9 * v).astype('i1'), 1]; np.c_[v, c]; np.c_[s, 1]; np.c_[v]; np.c_[0:3, v]
np.c_[e, e]; np.isscalar(s) * v; np.isscalar(v) * v; np.zeros(2, like=v) + s; np.asarray(v, like=v)
"""


@pytest.mark.parametrize("call", split(CALLS))
def test_call(call):
    assert_like_numpy(call, np)


FLOATING = """np.zeros(2); np.ones((2, 0)); np.full(2, 1j); np.eye(2); np.identity(2); np.tri(2)
np.array([1.0]); np.asarray(2.0); np.array(X); np.asarray(X, 'f4'); np.copy(X); np.zeros_like(X)
np.arange(2.0); np.linspace(0, 1); np.r_[X, 1]; np.c_[X, X]; np.diag(X); np.zeros(2, int)
np.full(2, True); np.zeros(shape=2); np.array(pd.Series(X)); np.fromiter(range(2), float)"""


@pytest.mark.parametrize("call", split(FLOATING))
def test_a_new_array_is_a_tensor_only_under_a_transform(call):
    want = eval(call, globals() | {"np": numpy})
    outside, inside = eval(call), under_grad(lambda: eval(call))
    assert (type(outside), type(inside)) == (numpy.ndarray, zt.Tensor)
    assert_close((outside, inside), (want, want))


PLAIN = """np.arange(3); np.array([0, 2]); np.array([True]); np.r_[0:2, 5]; np.array(['a'])
np.zeros(2, object); np.zeros(2, 'M8[s]'); np.zeros(2, 'f8,i4'); np.zeros(2, '>f8'); np.asarray(X)
np.zeros(2, np.longdouble); np.array(X, copy=None, ndmin=2); np.asarray(pd.Series(X))
np.asarray(a=X); np.diag(numpy.eye(2)); np.asarray(X[:0]); np.asarray(memoryview(X))"""


@pytest.mark.parametrize("call", split(PLAIN))
def test_indices_other_dtypes_and_the_callers_memory_stay_ndarrays(call):
    assert type(under_grad(lambda: eval(call))) is numpy.ndarray


def test_outside_a_transform_only_a_tracked_tensor_gives_a_tensor():
    w = zt.tensor(X, requires_grad=True)
    np.array([w[0] * w[1], 1]).sum().backward()
    assert w.grad.tolist() == [2, 0.5, 0]
    assert type(np.asarray(w.detach())) is numpy.ndarray
    assert np.array([zt.Spec((None,), "f4")] * 2) == zt.Spec((2, None), "f4")


def fills(x):
    out = np.empty((2, 3))
    out[0], out[1, :2] = x, (x[0] * x[1], 1)
    out[1, 2] = 0
    out[1] += x
    return out


def counts_and_masks(x):
    places, seen = np.zeros(2, int), np.zeros(3, bool)
    places[1] = np.argmax(x)
    seen[places] = True
    return np.where(seen, x, 0) * np.array([1.0, 2, 3])[places[1]]


def copies_and_aliases(x):
    y = np.array(x)
    same, view, other = np.asarray(y), np.array(y, copy=False, ndmin=2), np.array(y)
    shallow, deep = copy.copy(y), copy.deepcopy({"y": y})["y"]
    same[0], view[0, 1], other[2], shallow[0], deep[1] = 7, x[0] ** 2, 9, 5, 6
    return x, y, same, other, shallow, deep


def parts_of_complex_numbers(x):
    z, y = np.empty((2, 3), complex), np.zeros(3)
    z.real, z.imag, y.real = x, 2, x * x
    z[1].imag = y
    z.real += y
    return z.real, z.imag, y


def constants_in_python(x):
    doses, times, counts = {0.0: 1, 0.5: 2}, np.arange(0, 1, 0.25), np.ones(2, int) + 1
    total = sum(doses.get(t, 0) for t in times) + len(set(np.zeros(3))) + len([0] * counts[0])
    total += times.item(-1) + np.eye(2).item(1, 1) + np.eye(2).item((0, 1)) + np.eye(2).item(3)
    return x * (total + numpy.frombuffer(times.tobytes()).sum())


def integers_in_python(x):
    table, sizes = {0: 2.0, 1: 3.0, 2: 4.0}, np.ones(2, int)
    total = sum(table[i] * x[i] * len(f"{i}") for i in np.arange(3))
    total += sum(x[k] for k in range(sizes.sum())) * table[sizes[0]] * (sizes[1] in {1, 5})
    return total * X[sizes].sum() * [1, 2][sizes[0]] * X[np.ones(3, bool)][1]


def constants_in_other_libraries(x):
    a = np.eye(3) + np.ones((3, 3))
    sparse = scipy.sparse.csr_array((np.ones(2), (np.zeros(2, int), np.arange(2))), shape=(3, 3))
    draws = np.random.default_rng(0).normal(np.zeros(3), np.ones(3))
    scale = sum(math.exp(t) * round(t, 1) for t in np.linspace(0, 1, 4))
    return scipy.linalg.expm(a) @ x + sparse @ x + a.dot(x) * draws * scale


@pytest.mark.parametrize(
    "f",
    [
        fills,
        counts_and_masks,
        copies_and_aliases,
        parts_of_complex_numbers,
        integers_in_python,
        constants_in_python,
        constants_in_other_libraries,
    ],
)
def test_a_function_keeps_its_value(f):
    for transformed in (lambda x: zt.vjp(f, x)[0], zt.jit(f), zt.program(f, zt.Spec(3, float))):
        assert_close(transformed(X), f(X), rtol=1e-14)
    zt.testing.check_grads(zt.vmap(f), numpy.stack([X, X[::-1]]))


def test_a_floating_element_is_a_key_by_value_unless_it_is_tracked():
    def dose(times):
        return times.sum() * {0.5: 2.0, 3.0: 5.0}.get(times[0], 1.0)

    jitted = zt.jit(dose)
    for times in (X, X[1:], X[::-1]):
        assert jitted(times) == dose(times)

    def memoised(x):
        squares = {}
        return sum(squares.setdefault(v, v * v) for v in x)

    with pytest.warns(zt.GradientWarning, match="does not find its equal"):
        assert_close(zt.grad(zt.jit(memoised))(numpy.ones(2)), numpy.full(2, 2.0))
    for transform in (zt.grad(dose), lambda x: zt.vmap(dose)(x[None])):
        with pytest.warns(zt.GradientWarning, match="does not find its equal"):
            transform(X)
    first, second = zt.tensor(1.0), zt.tensor(1.0)
    names = {first: "first", second: "second"}
    first[...] = 2
    assert (names[first], names[second]) == ("first", "second")
    assert {*np.union1d(zt.tensor(X), X)} == {*X}
    a, b = (zt.tensor(1.0, requires_grad=True) for _ in "ab")
    nan = zt.tensor(math.nan)
    assert len({a, b, a * 1, b * 1, nan, nan}) == 5


def test_an_untracked_result_goes_to_a_file(tmp_path):
    np.kron(zt.tensor(X), X).tofile(tmp_path / "values")
    assert_close(np.fromfile(tmp_path / "values"), np.kron(X, X))
    with pytest.raises(TypeError, match="a path or an open file, not int"):
        zt.tensor(X).tofile(0)


def test_lengths_stay_unknown_in_a_trace():
    def f(x):
        out = np.zeros(x.shape)
        out[1:] = x[:-1]
        return np.r_[0, out + np.arange(x.shape[0])]

    program = zt.program(f, zt.Spec((None,), float))
    for x in (X, X[:1], X[:0]):
        assert_close(program(x), f(x))


def test_a_transform_holds_for_its_own_thread():
    with ThreadPoolExecutor(1) as pool:
        assert type(under_grad(lambda: pool.submit(np.zeros, 2).result())) is numpy.ndarray
        gradient = zt.grad(lambda x: pool.submit(np.array, [x, x * x]).result().sum())(3.0)
    assert gradient == 7


def test_a_rule_makes_what_it_gets():
    def square(x):
        out = np.empty(x.shape)
        memoryview(out)[:] = memoryview(x * x)  # as an extension would write
        return out

    def backward(dout, x):
        out = np.zeros(3)
        out[:] = 2 * dout * x
        return out

    op = zt.custom_vjp(square, backward)

    def f(x):
        return np.sum(op(x) + op(X))

    assert_close((zt.grad(f)(X), zt.jit(zt.grad(f))(X)), (2 * X, 2 * X))
    assert_close(zt.hessian(f)(X), 2 * numpy.eye(3))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("np.array([x, x[0]])", ValueError, "stack"),
        ("np.array([x, x], copy=False)", ValueError, "needs a copy"),
        ("np.array([x[0], 'a'])", TypeError, "not numbers would lose"),
        ("np.array(x, dtype=object)", TypeError, "not numbers would lose"),
        ("np.asarray_chkfinite(x / 0)", ValueError, "infinity"),
        ("np.geomspace(x[0], 0)", ValueError, "zero"),
        ("x.tobytes()", TypeError, "tobytes.. would lose"),
        ("setattr(x * 2, 'imag', 1)", TypeError, "no imaginary part"),
        ("np.dot([x[0], 1], [1, 2])", TypeError, "collect several"),
        ("np.r_['r', x]", TypeError, "np.matrix"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        zt.vjp(lambda x: eval(call, {"np": np, "x": x}), X)

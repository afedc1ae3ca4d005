"""`where=` and the reductions that skip NaN. Any warning is an error here, as in all the suite."""

import pickle
import warnings

import numpy as np
import pytest
from scipy import special

import ztensor as zt
from support import FLOATS, REALS, assert_same
from support.specs.masked import EXTREMES, by_rows, options_for
from support.tracing import as_program, assert_like_eager, eagerly
from ztensor.testing import assert_close, check_grads

SMOOTH = ["sum", "prod", "mean", "var", "std", "max", "min", "logsumexp", "softmax", "log_softmax"]
NAMES = [*SMOOTH, "argmax", "argmin", "any", "all"]
nan, inf = np.nan, np.inf
WHERE = np.array([[1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 0, 0], [1, 1, 0, 0]], bool)
X = np.array([[0.5, nan, 2, 1.25], [inf, nan, -inf, 0], [-1, 3, inf, inf], [1.5, 0.75, -inf, nan]])


def along_rows(name, x, where=WHERE, **options):
    return getattr(zt, name)(x, 1, where=where, **options_for(name) | options)


@pytest.mark.parametrize("name", NAMES)
def test_each_row_is_the_plain_op_on_its_selected_elements(name, lib):
    op, options = getattr(lib, name), options_for(name)
    for dtype in REALS:
        x = (X if dtype in FLOATS else np.arange(16).reshape(4, 4) % 5).astype(dtype)
        with np.errstate(all="ignore"):
            want = by_rows(name, x, WHERE, 1, **options)
        assert_same(op(x, 1, where=WHERE, **options), want, ulps=2)


@pytest.mark.parametrize("name", SMOOTH)
def test_unselected_elements_reach_no_derivative(name):
    def loss(rows):
        return sum(zt.sum(zt.sin(zt.where(zt.isfinite(y), y, 0) + 1)) for y in rows)

    def masked(x):  # sqrt has an infinite derivative at the 0, and none at the negatives
        return loss([along_rows(name, zt.sqrt(x))])

    def ragged(x):
        op, options = getattr(zt, name), options_for(name)
        return loss(op(zt.sqrt(x[k][WHERE[k]]), **options) for k in range(4))

    for transform in (zt.grad, zt.jacfwd, zt.hessian, lambda f: zt.jacfwd(zt.grad(f))):
        want = transform(ragged)(X)
        assert np.isfinite(want).all()
        assert_close(transform(masked)(X), want, rtol=1e-12, atol=1e-14)
    assert_like_eager(zt.grad(masked), X)


@pytest.mark.parametrize("name", SMOOTH)
def test_the_kernel_takes_the_mask(name, rng):
    dout = rng.normal(size=along_rows(name, X).shape)
    got = getattr(zt.backward, name)(dout, X, 1, where=WHERE, **options_for(name))
    assert not got[~WHERE].any()
    for k in (0, 2, 3):
        own = dout[k][WHERE[k]] if "softmax" in name else dout[k]
        want = getattr(zt.backward, name)(own, X[k][WHERE[k]])
        assert_close(got[k][WHERE[k]], want, rtol=1e-14, atol=1e-15)


@pytest.mark.parametrize("name", NAMES)
def test_selected_infinities_do_not_tie_with_what_is_left_out(name):
    op, where = getattr(zt, name), np.array([False, True, False, True])
    for value in (inf, -inf):
        for mask in (where, where & [0, 0, 0, 1] == 1):
            x, picked = np.full(4, value), np.full(mask.sum(), value)
            got, want = op(x, where=mask), op(picked)
            want = np.flatnonzero(mask)[want] if "arg" in name else want
            assert_same(got[mask] if "softmax" in name else got, want)
            if name in ("max", "min"):
                kernel = getattr(zt.backward, name)
                assert_same(kernel(1.0, x, where=mask)[mask], kernel(1.0, picked))


def test_moments_stay_in_range_and_equal_elements_have_no_spread():
    where = np.array([True, True, True, False])
    assert zt.mean(np.full(4, 3e38, "float32"), where=where) == np.float32(3e38)
    huge = np.float32([1e30, 3e30, 2e30, nan])
    assert_same(zt.std(huge, ddof=1, where=where), zt.std(huge[:3], ddof=1), ulps=1)
    value, gradient = zt.value_and_grad(lambda x: zt.std(x, where=where))(np.full(4, 0.1))
    assert (value, gradient.tolist()) == (0, [0, 0, 0, 0])
    for ddof in (1, 2, 3.5):
        want = [zt.var(row[mask], ddof=ddof) for row, mask in zip(X, WHERE, strict=True)]
        assert_close(zt.var(X, 1, ddof=ddof, where=WHERE), np.array(want), rtol=1e-15)


def test_several_axes_and_a_mask_that_broadcasts(rng):
    x, where = rng.normal(size=(3, 2, 4)), rng.random((2, 4)) < [[2], [0.6]]
    for name in ("sum", "mean", "var"):
        for axis, keepdims in [((0, 2), False), ((0, 2), True), (None, True), (-1, False)]:
            options = {"axis": axis, "keepdims": keepdims, "where": where}
            assert_same(getattr(zt, name)(x, **options), getattr(np, name)(x, **options), 4)
    check_grads(lambda x: zt.std(x, (0, 2), where=where), x, order=2)
    assert zt.argmax(X, where=WHERE) == 9


def test_a_mask_cannot_make_x_larger():
    def f(x, where):
        return zt.sum(x, where=where)

    program = zt.program(f, zt.Spec((None, None), float), zt.Spec((None, None), bool))
    for run in (f, program, zt.jit(f)):
        assert run(X[2:, :2], WHERE[3:, :2]) == 4.25
        with pytest.raises(ValueError, match=r"^sum: where of shape .* does not broadcast to x's"):
            run(X[3:], WHERE)
    with pytest.raises(ValueError, match=r"^nansum: .*where of shape \(4, 1\)"):
        zt.nansum(X[0], where=WHERE[:, :1])


@pytest.mark.parametrize("op", [zt.mean, zt.nanmean])
def test_a_program_copies_the_array_that_it_masks(op):
    x = np.ones(2)
    program = zt.program(lambda where: op(x, where=where), zt.Spec(2, bool))
    x[:] = 5
    assert program([True, False]) == 1


def test_literal_masks_are_on_the_device_of_x(on_device):
    x = on_device(X[0])
    got = [zt.mean(x, where=w, empty=9).item() for w in (False, [True, False, True, False])]
    assert got == [9, 1.25]
    assert zt.nanvar(x, ddof=1, where=[True, True, True, False]).item() == 1.125


def test_scalars_and_lists_as_masks():
    assert [zt.sum(X[0, 2:], where=w) for w in (True, False, None, [False, True])] == [
        3.25,
        0,
        3.25,
        1.25,
    ]
    assert zt.sum([], where=[]) == zt.mean(2.0, where=False, empty=0) == 0
    assert zt.grad(lambda x: zt.prod(x, where=None))(np.ones(1)) == 1
    assert zt.jacfwd(lambda x: zt.prod(x, where=None))(np.ones(1)) == 1
    assert zt.backward.sum(1.0, [1, 2], where=[True, False]) is None
    assert zt.backward.mean(1.0, 2.0, where=True) == zt.backward.mean(1.0, 2.0, where=np.True_) == 1


@pytest.mark.parametrize("name", EXTREMES)
def test_an_extreme_of_nothing_is_an_error_wherever_it_runs(name):
    def f(x, where):
        return getattr(zt, name)(x, 1, where=where)

    program = zt.program(f, zt.Spec((None, 4), float), zt.Spec((None, 4), bool))
    each = zt.vmap(lambda x, where: f(x[None], where[None])[0])
    for run in (f, program, pickle.loads(pickle.dumps(program)), zt.jit(f), each):
        for _ in range(2):
            assert_same(run(X[2:], WHERE[2:]), f(X[2:], WHERE[2:]))
            with pytest.raises(ValueError, match=f"^{name}: .*axis 1.*empty="):
                run(X[:2], WHERE[:2])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: zt.sum(X, where=[0, 1, 2, 3]), TypeError, "sum: where must be made of booleans"),
        (
            lambda: zt.mean(X, where=[True] * 3),
            ValueError,
            r"mean: where of shape \(3,\).*\(4, 4\)",
        ),
        (lambda: zt.var(X, 2, where=WHERE), np.exceptions.AxisError, "var: "),
        (lambda: zt.var(X, ddof=1, correction=1, where=WHERE), ValueError, "var: correction and"),
        (lambda: zt.max([1], where=[True], empty=0.5), ValueError, "max: empty is 0.5"),
        (lambda: zt.sum(["a"], where=[True]), TypeError, "sum: x must be made of numbers"),
        (lambda: zt.backward.sum(1.0, X, where=WHERE, wrt=1), ValueError, "backward.sum: wrt"),
        (lambda: zt.backward.sum(X, X, where=WHERE), ValueError, "backward.sum: "),
        (lambda: zt.nanargmax([nan]), ValueError, "nanargmax: .*empty="),
        (lambda: zt.nanmax(np.ones((2, 0)), 1), ValueError, "nanmax: .*empty="),
        (lambda: zt.nanmin([nan], where=[False]), ValueError, "nanmin: .*empty="),
    ],
)
def test_errors_name_the_op(call, error, message):
    with pytest.raises(error, match=f"^{message}"):
        call()


def test_weights_and_a_mask_together():
    b = np.where(WHERE, [0.5, 2, 0, 1], nan)

    def f(x, b):
        return zt.exp(zt.logsumexp(x, 1, b=b, where=WHERE))

    def g(x, b):
        return zt.sum(zt.where(WHERE, b, 0) * zt.exp(zt.where(WHERE, x, 0)), 1)

    for transform in (lambda f, _: f, zt.jacrev, zt.jacfwd, zt.hessian):
        assert_close(transform(f, (0, 1))(X, b), transform(g, (0, 1))(X, b), rtol=1e-13, atol=1e-14)
    got = zt.backward.logsumexp(f(X, b), X, 1, b=b, where=WHERE)
    assert_close(got, zt.vjp(g, X, b)[1](1.0), rtol=1e-13)
    assert_like_eager(zt.grad(lambda x, b: zt.sum(f(x, b)), (0, 1)), X, b)
    assert zt.logsumexp(X.astype("float32"), b=2, where=WHERE).dtype == "float32"


NUMPY = """
np.sum(x, where=m); x.sum(1, where=m); x.prod(where=m, initial=2); np.mean(x, 0, where=m)
np.std(x, ddof=1, where=m); np.max(x, 1, where=m, initial=0.6); x.min(1, where=m, initial=np.inf)
np.amax(x[0, 2:], initial=1); np.sum(x, 1, where=m, initial=3); np.add.reduce(x, where=m)
np.maximum.reduce(x, 1, where=m, initial=1); np.logaddexp.reduce(x, where=m, initial=0)
np.any(x > 1, 1, where=m) * x[0, 0]; (x > 1).all(1, where=m) * x[0, 0]
np.nansum(y, 1); np.nanprod(y, 0, keepdims=True); np.nanmean(y, 0); np.nanvar(y, ddof=1)
np.nanstd(y); np.nanmax(y, 0); np.nanmin(y, 1, initial=1); np.nansum(y, where=m.T, initial=1)
np.nanargmax(y, 0) * x[0, 0]; np.nanargmin(y) * x[0, 0]; np.nancumsum(y, 1); np.nancumsum(y)
"""


@pytest.mark.parametrize("expression", NUMPY.strip().replace("\n", "; ").split("; "))
def test_numpy_reaches_the_ops(expression):
    def f(x):
        return eval(expression, {"np": np, "x": x, "m": WHERE, "y": np.where(WHERE, x, nan)})

    x = np.where(WHERE, X, 7.0)
    assert_close(f(zt.tensor(x, requires_grad=True)), f(x), rtol=1e-14)
    assert_close(zt.jit(f)(x), f(x), rtol=1e-14)
    check_grads(f, x)


def test_an_initial_value_has_a_gradient():
    def f(v):
        return np.sum(np.max(zt.tensor(X), 1, where=WHERE, initial=v))

    assert zt.grad(f)(1.75) == 2


@pytest.mark.parametrize("mode", [eagerly, as_program])
def test_rows_of_nan_give_what_numpy_gives(mode):
    x = np.where(WHERE, X, nan)
    calls = [(name, {}) for name in ("sum", "prod", "mean", "max", "min")]
    for name, options in [*calls, ("var", {"ddof": 2}), ("std", {"ddof": 1})]:
        with warnings.catch_warnings(action="ignore"):
            want = getattr(np, f"nan{name}")(x, 1, **options)

        def f(x, op=getattr(zt, f"nan{name}"), options=options):  # noqa: B008
            return op(x, 1, **options)

        assert_close(mode(f)(x), want, rtol=1e-15)
        assert not mode(zt.grad(lambda x, f=f: zt.sum(f(x))))(x)[~WHERE].any()
    assert mode(lambda x: zt.nanmax(x, 1, empty=-1))(x).tolist() == [2, -1, 3, 1.5]
    assert mode(lambda x: zt.nanargmin(x, 1, empty=-1))(x).tolist() == [0, -1, 1, 1]
    assert zt.nanargmax([nan, -inf]) == 1


def test_attention_over_padding(rng):
    scores, lengths = rng.normal(size=(3, 4)), np.array([4, 0, 2])
    got = zt.vmap(lambda s, n: zt.softmax(s, where=np.arange(4) < n))(scores, lengths)
    want = [special.softmax(scores[0]), [0] * 4, [*special.softmax(scores[2, :2]), 0, 0]]
    assert_close(got, np.array(want), rtol=1e-14)
    assert zt.softmax(scores, where=zt.Spec((None,), bool)) == zt.Spec((3, 4), float)

"""custom_vjp and custom_jvp under every transform, and checkpoint."""

import dataclasses
import functools
import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.linalg
import scipy.special as sp

import ztensor as zt
from support.tracing import as_program, vague
from ztensor.testing import assert_close, check_grads

X = np.array([0.5, 1.0, 2.0])
A = np.array([[2.0, 1, 0], [0, 3, 1], [1, 0, 4]])
JACOBIANS = [zt.jacfwd, zt.jacrev, zt.jacobian]

# Both directions go through SciPy, which takes no Tensor.
foreign_solve = zt.custom_vjp(
    lambda b: scipy.linalg.solve(A, b), lambda dout, b: scipy.linalg.solve(A.T, dout)
)


def dawson_slope(x):
    return 1 - 2 * x * sp.dawsn(x)


foreign_slope = zt.custom_vjp(
    dawson_slope, lambda dout, x: -2 * dout * (sp.dawsn(x) + x * dawson_slope(x))
)
dawson = zt.custom_vjp(sp.dawsn, lambda dout, x: dout * foreign_slope(x))


@zt.custom_jvp
def foreign_square(x):
    return np.asarray(x) ** 2


@foreign_square.defjvp
def _(primals, tangents):
    return foreign_square(*primals), 2 * np.asarray(primals[0]) * tangents[0]


@pytest.mark.parametrize("jacobian", JACOBIANS)
def test_jacobians_through_another_library(jacobian):
    assert_close(jacobian(foreign_solve)(X), np.linalg.inv(A), rtol=1e-14)
    assert_close(jacobian(dawson)(X), np.diag(dawson_slope(X)), rtol=1e-15)
    assert_close(jacobian(foreign_square)(X), np.diag(2 * X))
    assert_close(jacobian(lambda x: foreign_solve(x * X))(2.0), np.linalg.solve(A, X), rtol=1e-14)


def test_a_hessian_through_another_library():
    assert_close(
        zt.hessian(lambda x: zt.sum(dawson(x)))(X),
        np.diag(-2 * (sp.dawsn(X) + X * dawson_slope(X))),
        rtol=1e-15,
    )


@pytest.mark.parametrize("size", [3, 0])
@pytest.mark.parametrize(
    ("op", "gradient"),
    [
        (foreign_solve, lambda x: np.linalg.inv(A).sum(0) + 0 * x),
        (dawson, dawson_slope),
        (foreign_square, lambda x: 2 * x),
    ],
)
def test_vmap_through_another_library_in_either_order(op, gradient, size):
    xs = A[:size] + 1
    assert_close(zt.vmap(op)(xs), np.stack([op(x) for x in A + 1])[:size])
    assert_close(zt.vmap(zt.grad(lambda x: zt.sum(op(x))))(xs), gradient(xs), rtol=1e-14)
    assert_close(zt.grad(lambda xs: zt.sum(zt.vmap(op)(xs)))(xs), gradient(xs), rtol=1e-14)
    rate = zt.jvp(lambda xs: zt.sum(zt.vmap(op)(xs)), (xs,), (np.ones_like(xs),))[1]
    assert rate == pytest.approx(gradient(xs).sum())


def round_through(x):
    return np.round(x)


round_through = zt.custom_vjp(round_through, lambda dout, x: dout)
scaled = zt.custom_jvp(lambda x, w: np.round(x) * w)
scaled.defjvps(lambda v, y, x, w: v * w, lambda v, y, x, w: v * np.round(x))


@pytest.mark.parametrize("op", [round_through, lambda x: scaled(x, 1.0)])
@pytest.mark.parametrize("jacobian", JACOBIANS)
def test_the_rule_survives_vmap_a_trace_and_a_checkpoint(op, jacobian):
    program = zt.program(op, vague(X))
    for f in (
        op,
        zt.vmap(op),
        program,
        zt.vmap(zt.program(op, zt.Spec((), float))),
        zt.checkpoint(op),
    ):
        assert_close(jacobian(f)(X), np.eye(3))
    assert_close(as_program(jacobian(op))(X), np.eye(3))
    loaded = pickle.loads(pickle.dumps(program))
    assert_close(loaded(X), np.round(X))
    with pytest.raises(NotImplementedError, match="lost when this Program was pickled"):
        jacobian(loaded)(X)


def test_an_operand_that_the_examples_share_gets_the_sum():
    f = zt.vmap(scaled, (0, None))
    assert zt.grad(lambda w: zt.sum(f(X, w)))(2.0) == 3
    assert_close(zt.jacfwd(f, 1)(X, 2.0), np.round(X))


def test_a_batch_goes_to_a_rule_whole_if_it_can():
    calls = []
    op = zt.custom_vjp(np.sin, lambda dout, x: calls.append(1) or dout * np.cos(x))
    zt.jacobian(op)(np.ones(20))
    assert len(calls) == 1


def test_jacobian_stays_in_reverse_mode_for_a_rule_that_is_not_linear():
    clipped = zt.custom_vjp(lambda x: x * 1, lambda dout, x: np.clip(dout, -1, 1))
    assert zt.jacobian(lambda x: clipped(x) * X)(1.0).tolist() == [0.5, 1, 1]


@functools.partial(zt.custom_jvp, nondiff_argnums=(0,))
def pair(kind, p, power=2.0):
    return {"first": p[0] ** power, "second": (p[0] * p[1] * len(kind),)}


@pair.defjvp
def _(kind, primals, tangents):
    ((x, y), power), ((u, v), _) = primals, tangents
    rate = {"first": power * x ** (power - 1) * u, "second": ((u * y + x * v) * len(kind),)}
    return pair(kind, (x, y), power), rate


def test_custom_jvp_takes_trees_keywords_and_fixed_arguments():
    check_grads(lambda x, y: pair("ab", (x, y)), X, 2.0, order=3)
    check_grads(lambda x: pair("a", p=(x, x), power=3.0), X, order=2)
    assert_close(zt.jacfwd(pair, 1)("a", (X, 2.0)), zt.jacrev(pair, 1)("a", (X, 2.0)))
    assert pair("a", (zt.Spec(3, float), 1.0))["first"] == zt.Spec(3, float)
    assert pickle.loads(pickle.dumps(pair)) is pair


def test_faults_in_a_custom_jvp_are_named():
    op = zt.custom_jvp(np.sin)
    with pytest.raises(TypeError, match="sin has no rule yet"):
        zt.grad(op)(1.0)
    op.defjvp(lambda primals, tangents: tangents[0])
    with pytest.raises(TypeError, match="must return a pair"):
        zt.grad(op)(1.0)
    op.defjvp(lambda primals, tangents: (primals[0], tangents[0] * X))
    with pytest.raises(ValueError, match=r"has shape \(3,\) where the value has \(\)"):
        zt.jvp(op, (1.0,), (1.0,))


def test_a_closure_over_a_tracer_is_refused():
    def with_factor(w, x):
        return zt.custom_vjp(lambda x: x * w, lambda dout, x: dout * w)(x)

    with pytest.raises(TypeError, match="tracked Tensor that is not among its operands"):
        zt.grad(lambda w: with_factor(w, w))(1.0)
    with pytest.raises(TypeError, match="batched Tensor that is not among its operands"):
        zt.vmap(with_factor)(X, X)


# checkpoint


def block(x, w):
    first, second, _ = np.unstack(np.stack([x, np.sin(x), x]))
    y = first * w
    y[0] = np.linalg.solve(A + x, second)[1]
    return zt.relu(y) + np.tanh(y) * X


def chained(block, x):
    return zt.sum(block(block(x, x[1]), 2.0))


@pytest.mark.parametrize(
    "transform",
    [
        zt.grad,
        zt.jacfwd,
        zt.hessian,
        lambda f: as_program(zt.grad(f)),
        lambda f: zt.grad(lambda x: zt.sum(zt.vmap(f)(x[None]))),
    ],
)
def test_checkpoint_changes_no_result(transform):
    # A second derivative sums the same terms in another order.
    rtol = 1e-14 if transform is zt.hessian else 0
    want = transform(functools.partial(chained, block))(X)
    for f in (zt.checkpoint(block), zt.checkpoint(lambda x, w: zt.checkpoint(block)(x * 1, w))):
        assert_close(transform(functools.partial(chained, f))(X), want, rtol=rtol)


def test_a_checkpoint_may_close_over_tracked_values_and_draw_numbers(rng):
    draws = []

    def f(w):
        noisy = zt.checkpoint(
            lambda x: np.sin(x * w) * (draws.append(rng.normal(size=3)) or draws[-1])
        )
        return zt.sum(noisy(w * 1))

    gradient = zt.grad(f)(X)
    assert_close(gradient, 2 * X * np.cos(X**2) * draws[0], rtol=1e-14)
    assert len(draws) == 1


def test_a_checkpoint_keeps_the_warnings_and_their_absence():
    root = zt.checkpoint(lambda x: np.sqrt(x * 1))
    assert zt.grad(lambda x: root(x)[1])(np.array([0.0, 4])).tolist() == [0, 0.25]
    with pytest.warns(zt.GradientWarning, match="sqrt"):
        zt.grad(lambda x: root(x) ** 2)(0.0)


@pytest.mark.parametrize("activation", [np.sin, zt.relu])
def test_a_checkpoint_saves_memory(activation):
    def layers(x):
        for _ in range(12):
            x = activation(x)
        return x

    def peak(f):
        tracemalloc.start()
        zt.grad(lambda x: zt.sum(functools.reduce(lambda y, _: f(y), range(12), x)))(
            np.ones(10_000)
        )
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(zt.checkpoint(layers)) < peak(layers) / 4


def test_a_rule_may_guard_against_zero():
    by_vjp = zt.custom_vjp(np.log, lambda dout, x: np.where(dout == 0, 0, dout / x))
    by_jvp = zt.custom_jvp(np.log)
    by_jvp.defjvps(lambda v, y, x: np.where(v == 0, 0, v / x))
    for op in (by_vjp, by_jvp):
        for jacobian in JACOBIANS:
            assert_close(jacobian(op)(X), np.diag(1 / X))


def test_a_rule_that_is_not_linear_is_not_transposed_in_silence():
    op = zt.custom_jvp(np.sin)
    op.defjvps(lambda v, y, x: v**2)
    with pytest.raises(TypeError, match="linear in the tangents, but it has pow"):
        zt.grad(op)(1.0)
    with pytest.warns(zt.GradientWarning, match="linear in dout, but it has clip"):
        zt.jacfwd(zt.custom_vjp(np.sin, lambda dout, x: np.clip(dout, -1, 1)))(X)


def test_a_backward_that_updates_a_view_gets_arrays():
    def backward(dout, x):
        gradient = dout.copy()
        tail = gradient[1:]
        tail *= 2
        return gradient

    assert_close(zt.jacobian(zt.custom_vjp(np.sin, backward))(X), np.diag([1.0, 2, 2]))


def test_fixed_arrays_are_copied_and_other_objects_are_not():
    op = zt.custom_jvp(lambda c, x: x * c, (0,))
    op.defjvp(lambda c, primals, tangents: (primals[0] * c, tangents[0] * c))

    def f(x):
        y = op(c := np.ones(3), x)
        c[:] = 5
        return y

    assert_close(zt.jacfwd(f)(X), np.eye(3))
    log = dataclasses.make_dataclass("Log", [("seen", list)])([])
    zt.grad(zt.custom_vjp(lambda x, log: log.seen.append(1) or x, lambda d, x, log: d))(
        1.0, log=log
    )
    assert log.seen == [1]

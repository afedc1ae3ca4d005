"""scan and while_loop, each against the Python loop that it stands for."""

import dataclasses
import functools
import pickle
import pickletools
import warnings

import numpy as np
import pytest

import ztensor as zt
from ztensor._core import trees

ANY = zt.Spec((None,), float)
SCALAR = zt.Spec((), float)


def python_scan(f, init, xs=None, length=None, reverse=False):
    steps = len(trees.leaves_of(xs)[0]) if length is None else length
    carry, ys = init, [None] * steps
    for t in range(steps)[:: -1 if reverse else 1]:
        carry, ys[t] = f(carry, trees.map_leaves(lambda x, t=t: x[t], xs))
    columns = zip(*map(trees.leaves_of, ys), strict=True)
    return carry, trees.with_leaves(ys[0], map(zt.stack, columns))


def python_while(cond, body, carry):
    while cond(carry):
        carry = body(carry)
    return carry


def assert_close(found, expected):
    assert trees.map_leaves(np.shape, found) == trees.map_leaves(np.shape, expected)
    for x, y in zip(trees.leaves_of(found), trees.leaves_of(expected), strict=True):
        assert np.asarray(x).dtype == np.asarray(y).dtype
        np.testing.assert_allclose(x, y, rtol=1e-10, atol=1e-12)


def outcome(f, *args):
    """The result, and the ops that were warned of."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = f(*args)
    assert all(warning.category is zt.GradientWarning for warning in caught)
    return result, {str(warning.message).partition(":")[0] for warning in caught}


# Models. Each takes the scan to use, three parameters and a series.


def garch(scan, theta, xs):
    def step(carry, x):
        variance, total = carry
        following = theta[0] + theta[1] * x**2 + theta[2] * variance
        return (following, total + np.log(variance) + x**2 / variance), None

    return scan(step, (1.0, 0.0), xs)[0][1]


def kalman(scan, theta, xs):
    move, noise = np.array([[1.0, 0.1], [0.0, 0.9]]) * theta[0], np.eye(2) * theta[1]

    def step(state, x):
        mean, covariance = move @ state["mean"], move @ state["covariance"] @ move.T + noise
        spread, error = covariance[0, 0] + theta[2], x - mean[0]
        gain = covariance[:, 0] / spread
        covariance = covariance - np.outer(gain, gain) * spread
        return {"covariance": covariance, "mean": mean + gain * error}, error**2 / spread

    return zt.sum(scan(step, {"mean": np.zeros(2), "covariance": np.eye(2)}, xs)[1])


def backwards(scan, theta, xs):
    def step(carry, x):
        carry = np.tanh(carry * x[0] + x[1])
        return carry, (carry, zt.argmax(carry), np.sin(x[0]))

    last, (ys, _, _) = scan(step, theta, (xs * theta[0], xs), reverse=True)
    return zt.sum(last) + zt.sum(ys[:, 0] * xs)


def shifting(scan, theta, xs):
    """A derivative takes two steps to reach the last carry, and the first is overwritten."""

    def step(carry, x):
        return (x * theta[0], np.sin(carry[0]), carry[1] * carry[2] + 1), None

    return scan(step, (theta[1], 1.0, 0.5), xs)[0][2]


def counting(scan, theta, xs):
    def step(carry, x):
        i, table = carry
        table[0] = table[1] * zt.take(theta, i % 3)
        table[1] = np.cos(table[0] + x)
        return (i + 1, table), None

    return zt.sum(scan(step, (0, zt.ones_like(theta + zt.sum(xs))), xs)[0][1])


def nested(scan, theta, xs):
    def outer(carry, x):
        def inner(z, _):
            return np.sqrt(z * z + theta[0]) * np.cos(x * carry), z

        z, zs = scan(inner, carry, length=3)
        return z * theta[1], zt.sum(zs)

    last, ys = scan(outer, theta[2], xs)
    return last + zt.sum(ys)


def with_rules(scan, theta, xs):
    doubled = zt.custom_vjp(np.sin, lambda dout, x: 2 * dout * np.cos(x))

    def step(carry, x):
        force = zt.grad(lambda q: np.log(1 + theta[0] * q**2))(carry)
        return doubled(carry + x) * zt.stop_gradient(theta[1] * carry) + force * theta[2], None

    return scan(step, theta[1], xs)[0]


def with_norm(scan, theta, xs):
    return scan(lambda carry, x: (np.hypot(carry * theta[0], x), None), theta[1], xs)[0]


MODELS = [garch, kalman, backwards, shifting, counting, nested, with_rules, with_norm]
THETA, XS = np.array([0.6, 0.3, 0.5]), np.array([0.3, -1.2, 0.8, 0.1, -0.5])


def pickled(f):
    return pickle.loads(pickle.dumps(zt.program(f, zt.Spec(3, float), ANY)))


def over_parameters(f):
    return lambda theta, xs: zt.vmap(f, (0, None))(zt.stack([theta, theta / 2]), xs)


def over_series(f):
    return lambda theta, xs: zt.vmap(f, (None, 1))(theta, zt.stack([xs, -xs, xs**2], axis=1))


def summed(f):
    return lambda *args: zt.sum(f(*args) ** 2)


def by_backward(f):
    def gradient(theta, xs):
        f(theta := zt.tensor(theta, requires_grad=True), xs).backward()
        return theta.grad.numpy()

    return gradient


TRANSFORMS = {
    "value": lambda f: f,
    "grad": lambda f: zt.value_and_grad(f, (0, 1)),
    "grad in xs": lambda f: zt.grad(f, 1),
    "backward": by_backward,
    "jacfwd": lambda f: zt.jacfwd(f, (0, 1)),
    "checkpoint": lambda f: zt.grad(zt.checkpoint(f)),
    "forward over reverse": lambda f: zt.jacfwd(zt.grad(f)),
    "reverse over reverse": lambda f: zt.jacrev(zt.grad(f)),
    "reverse over forward": lambda f: zt.jacrev(zt.jacfwd(f)),
    "forward over forward": lambda f: zt.jacfwd(zt.jacfwd(f)),
    "vmap": over_parameters,
    "vmap of vmap": lambda f: over_series(over_parameters(f)),
    "vmap of grad": lambda f: over_series(zt.grad(f)),
    "grad of vmap": lambda f: zt.grad(summed(over_series(f)), (0, 1)),
}
TRACED = {
    "jit of grad": lambda f: zt.jit(zt.value_and_grad(f, (0, 1))),
    "grad of jit": lambda f: zt.grad(zt.jit(f)),
    "jit of hessian": lambda f: zt.jit(zt.hessian(f)),
    "vmap of a program": lambda f: over_series(zt.program(zt.grad(f), zt.Spec(3, float), ANY)),
    "jacrev of a program": lambda f: zt.jacrev(zt.program(zt.grad(f), zt.Spec(3, float), ANY)),
    "pickle": lambda f: pickled(zt.value_and_grad(f)),
}
UNTRACED = {
    "jit of grad": TRANSFORMS["grad"],
    "grad of jit": zt.grad,
    "jit of hessian": zt.hessian,
    "vmap of a program": TRANSFORMS["vmap of grad"],
    "jacrev of a program": zt.hessian,
    "pickle": zt.value_and_grad,
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", TRANSFORMS | TRACED)
def test_scan_agrees_with_a_python_loop(model, name):
    found = (TRANSFORMS | TRACED)[name](functools.partial(model, zt.scan))(THETA, XS)
    expected = (TRANSFORMS | UNTRACED)[name](functools.partial(model, python_scan))(THETA, XS)
    assert_close(found, expected)


@pytest.mark.parametrize("model", MODELS)
def test_one_program_takes_every_length(model):
    program = zt.program(
        zt.value_and_grad(functools.partial(model, zt.scan)), zt.Spec(3, float), ANY
    )
    for steps in (1, 2, 5):
        expected = zt.value_and_grad(functools.partial(model, python_scan))(THETA, XS[:steps])
        assert_close(program(THETA, XS[:steps]), expected)
    eager = zt.value_and_grad(functools.partial(model, zt.scan))
    assert_close(program(THETA, XS[:0]), eager(THETA, XS[:0]))


# Values


def test_no_steps_give_init_and_empty_ys():
    def run(init, xs):
        return zt.scan(lambda c, x: (c * x, (np.outer(c, x), zt.argmax(x))), init, xs)

    init = np.array([1.0, 2.0])
    last, ys = run(init, np.ones((0, 2)))
    assert_close((last, ys), (init, (np.ones((0, 2, 2)), np.ones(0, int))))
    assert not np.shares_memory(last, init)

    def loss(init, xs):
        return zt.sum(run(init, xs)[0] ** 3)

    assert_close(zt.grad(loss, (0, 1))(init, np.ones((0, 2))), (3 * init**2, np.ones((0, 2))))
    assert_close(zt.hessian(loss)(init, np.ones((0, 2))), np.diag(6 * init))


@pytest.mark.parametrize("shape", [(0, 3), (2, 3), (2, 0), (0, 0)])
def test_unknown_lengths_in_a_step(shape):
    def run(xs):
        width = xs.shape[1]

        def step(carry, x):
            return carry + x / width, (zt.concat([carry, x]), zt.arange(width), x.shape[0])

        return zt.scan(step, zt.zeros(width), xs)

    xs = np.arange(np.prod(shape), dtype=float).reshape(shape)
    found = zt.program(run, zt.Spec((None, None), float))(xs)
    assert_close(found, run(xs))
    assert found[1][0].shape == (shape[0], 2 * shape[1])


def test_an_empty_batch():
    gradients = zt.vmap(zt.grad(functools.partial(kalman, zt.scan)), (0, None))
    assert gradients(np.ones((0, 3)), XS).shape == (0, 3)
    assert zt.vmap(zt.grad(root))(np.ones(0)).shape == (0,)


def test_a_batch_of_unknown_size():
    each = zt.vmap(zt.grad(functools.partial(kalman, zt.scan)), (None, 0))
    program = zt.program(each, zt.Spec(3, float), zt.Spec((None, None), float))
    series = np.stack([XS, -XS])
    assert_close(program(THETA, series), each(THETA, series))
    assert program(THETA, series[:0]).shape == (0, 3)
    roots = zt.program(zt.vmap(zt.value_and_grad(root)), ANY)
    assert_close(
        roots(np.array([1.0, 4, 100])), (np.array([1.0, 2, 10]), np.array([1, 0.25, 0.05]))
    )


def test_specs():
    def step(carry, x):
        return carry + x, {"outer": np.outer(carry, x), "sign": x > 0}

    last, ys = zt.scan(step, zt.Spec(2, "float32"), zt.Spec((None, 2), "float32"))
    assert last == zt.Spec(2, "float32")
    assert ys == {"outer": zt.Spec((None, 2, 2), "float32"), "sign": zt.Spec((None, 2), bool)}
    assert zt.while_loop(lambda x: x.sum() < 1, zt.exp, ANY) == ANY
    gradient = zt.grad(functools.partial(garch, zt.scan))
    assert gradient(zt.Spec(3, float), ANY) == zt.Spec(3, float)


def test_trees_and_none():
    @dataclasses.dataclass
    class State:
        position: float
        unused: None = None

    last, ys = zt.scan(lambda s, _: (State(s.position * 2), None), State(1.0), length=3)
    assert (last, ys) == (State(8.0), None)
    assert_close(zt.scan(lambda _, x: (None, [x, 2]), None, XS), (None, [XS, np.full(5, 2)]))


def test_a_length_that_is_an_argument():
    def power(x, n):
        return zt.scan(lambda carry, _: (carry * x, None), 1.0, length=n)[0]

    program = zt.program(zt.value_and_grad(power), SCALAR, zt.Spec((), int))
    assert [program(2.0, n) for n in (0, 3)] == [(1, 0), (8, 12)]
    with pytest.raises(ValueError, match="length must not be negative"):
        program(2.0, -1)


@pytest.mark.parametrize(
    ("init", "x", "dtype"),
    [
        (0.0, np.float32(1), "float32"),
        (0, np.float16(1), "float16"),
        (0, np.int8(1), "int8"),
        (0, np.float64(1), "float64"),
        (0.0, np.int8(1), "float64"),
        (0, 0.5, "float64"),
        (False, 1, "int64"),
    ],
)
def test_a_number_takes_the_dtype_that_the_steps_give_it(init, x, dtype):
    # The second carry learns it from the first, a round later.
    last, ys = zt.scan(lambda c, _: ((c[0] + x, c[0]), c[1]), (init, init), length=3)
    assert_close(
        (last, ys), ((np.array(3 * x, dtype), np.array(2 * x, dtype)), np.array([0, 0, x], dtype))
    )


def test_a_step_may_put_a_number_in_a_carry():
    assert_close(zt.scan(lambda c, _: (2, c), np.float32(1), length=2)[1], np.float32([1, 2]))


def test_results_are_tensors_if_an_argument_is():
    last, ys = zt.scan(lambda c, x: (c + x, c), 0.0, zt.tensor(XS))
    assert (type(last), type(ys)) == (zt.Tensor, zt.Tensor)
    weight = zt.tensor(2.0, requires_grad=True)
    assert zt.scan(lambda c, x: (c + x * weight, None), 0.0, XS)[0].requires_grad
    with zt.no_grad():
        assert zt.scan(lambda c, x: (c + x * weight, None), 0.0, XS)[0] == pytest.approx(-1)


def test_an_assignment_into_the_carry_leaves_init_alone():
    def step(carry, x):
        carry[0] = carry[0] + x
        return carry, carry

    init = np.zeros(2)
    assert_close(zt.scan(step, init, XS)[1][:, 0], np.cumsum(XS))
    assert not init.any()


def test_the_body_is_called_once():
    calls = []

    def loss(w):
        return zt.scan(lambda c, x: (calls.append(0) or np.sin(c * w + x), None), 0.0, XS)[0]

    zt.vmap(zt.hessian(loss))(THETA)
    assert len(calls) == 1


def test_a_program_keeps_only_the_work_that_it_needs():
    def loss(w, xs):
        def step(carry, x):
            state, spare, total = carry
            return (np.sin(state * w), np.cosh(spare * w), total + state * x), np.exp(state)

        return zt.scan(step, (1.0, 1.0, 0.0), xs)[0][2]

    text = str(zt.program(zt.value_and_grad(loss), SCALAR, ANY))
    assert "cosh" not in text
    assert "exp" not in text
    forward, backward = (line for line in text.splitlines() if "= scan(" in line)
    # The state and the total, and the state of each step. Then their gradients, and that of w.
    assert (forward.split("=")[0].count("%"), "carries=2" in forward) == (3, True)
    assert (backward.split("=")[0].count("%"), "carries=3" in backward) == (3, True)


def test_a_pickle_names_nothing_private():
    program = zt.program(
        zt.grad(lambda t, xs: root(nested(zt.scan, t, xs))), zt.Spec(3, float), ANY
    )
    names = [x for _, x, _ in pickletools.genops(pickle.dumps(program)) if isinstance(x, str)]
    assert {"scan", "while_loop", "check.scan"} <= {*names}
    assert [name for name in names if name.startswith("ztensor._")] == []
    twin = pickle.loads(pickle.dumps(program))
    assert (str(twin), twin(THETA, XS).tolist()) == (str(program), program(THETA, XS).tolist())


# while_loop


def root(a, loop=zt.while_loop):
    return loop(lambda x: abs(x * x - a) > 1e-13 * a, lambda x: (x + a / x) / 2, a)


def growing(loop, theta, xs):
    def step(carry):
        i, x = carry
        return i + 1, x * (1.5 + theta[0]) + np.sin(zt.take(xs, i % 5)) ** 2

    return zt.sum(loop(lambda carry: zt.sum(carry[1]) < 30, step, (0, theta))[1] ** 2)


def roots_in_a_scan(loop, theta, xs):
    scan = zt.scan if loop is zt.while_loop else python_scan
    return scan(lambda c, x: (root(c * theta[0] + 9 * x * x, loop), None), theta[1], xs)[0]


def one_by_one(f):
    return lambda theta, xs: zt.stack([f(theta, series) for series in (xs, -xs, xs**2)])


# A Python loop cannot take a batch whose examples stop at different steps.
UNBATCHED = {
    "vmap": lambda f: lambda theta, xs: zt.stack([f(theta, xs), f(theta / 2, xs)]),
    "vmap of vmap": lambda f: one_by_one(UNBATCHED["vmap"](f)),
    "vmap of grad": lambda f: one_by_one(zt.grad(f)),
    "vmap of a program": lambda f: one_by_one(zt.grad(f)),
    "grad of vmap": lambda f: zt.grad(summed(one_by_one(f)), (0, 1)),
}


@pytest.mark.parametrize("model", [growing, roots_in_a_scan])
@pytest.mark.parametrize("name", TRANSFORMS | TRACED)
def test_while_loop_agrees_with_a_python_loop(model, name):
    found = (TRANSFORMS | TRACED)[name](functools.partial(model, zt.while_loop))(THETA, XS)
    reference = (TRANSFORMS | UNTRACED | UNBATCHED)[name]
    assert_close(found, reference(functools.partial(model, python_while))(THETA, XS))


def test_a_while_loop_of_no_steps():
    assert (root(1.0), zt.grad(root)(1.0), zt.hessian(root)(1.0)) == (1, 1, 0)


def test_an_example_that_has_stopped_takes_no_further_step():
    """The first would index past the end, and the last would never leave the inner loop."""

    def total(xs, start):
        def step(carry):
            i, total = carry
            return i + 1, total + zt.while_loop(lambda x: x < 1, lambda x: 2 * x, zt.take(xs, i))

        return zt.while_loop(lambda carry: carry[0] < 3, step, (start, 0.0))[1]

    xs, starts = np.array([[0.0, 0, 0.75], [0.25, 3, 0.5], [0, 0, 0]]), np.array([2, 0, 3])
    values, gradients = zt.vmap(zt.value_and_grad(total))(xs, starts)
    assert values.tolist() == zt.vmap(total)(xs, starts).tolist() == [1.5, 5, 0]
    assert gradients.tolist() == [[0, 0, 2], [4, 1, 2], [0, 0, 0]]


def test_a_batch_that_shares_its_condition():
    def doubled(x):
        return zt.while_loop(lambda c: c[0] < 3, lambda c: (c[0] + 1, 2 * c[1]), (0, x))

    assert_close(zt.vmap(doubled, out_axes=(None, 0))(XS), (np.int64(3), 8 * XS))


# Zero times infinity. Each function is at a zero, and says of which ops a pass must warn.


def zero_from_a_later_step(scan, w):
    # The first step takes the root of 0, and the second squares it.
    def step(carry, is_first):
        return zt.where(is_first, np.sqrt(carry), carry * carry), None

    return scan(step, w, np.array([True, False]))[0]


def zero_from_an_earlier_step(scan, w):
    def step(carry, is_first):
        return zt.where(is_first, carry * carry, np.sqrt(carry)), None

    return scan(step, w, np.array([True, False]))[0]


def zero_from_outside(scan, w):
    return zt.sum(scan(lambda c, x: (c, np.sqrt(w + x)), 0.0, np.array([1.0, 0.0]))[1] ** 2)


def root_outside(scan, w):
    r = np.sqrt(w)
    return scan(lambda c, x: (c + r * r * x, None), 0.0, np.ones(2))[0]


def root_in_an_inner_loop(scan, w):
    def step(carry, _):
        return scan(lambda c, _: (np.sqrt(c), None), carry, length=1)[0] ** 2, None

    return scan(step, w, length=1)[0]


def unchosen(scan, w):
    def step(carry, x):
        return carry + zt.where(x > 0, np.log(x + w), 0), None

    return scan(step, 0.0, np.array([1.0, 0.0, 2.0]))[0]


def unchosen_twice(scan, w):
    def step(carry, x):
        return carry + carry * zt.where(x > 0, np.log(np.sqrt(x + w)), 0), None

    return scan(step, w + 1, np.array([1.0, 0.0, 2.0]))[0]


def unused_y(scan, w):
    return scan(lambda c, x: (c + w, np.sqrt(c + x)), w, np.array([0.0, 1.0]))[1][1]


def unused_carry(scan, w):
    return scan(lambda c, _: ((np.sqrt(c[1]), c[1] + 1), None), (w, w), length=2)[0][0]


def unchosen_outside(scan, w):
    roots = np.sqrt(w + np.array([0.0, 4.0]))
    return scan(lambda c, x: (zt.where(x[0], c + x[1], c), None), w, (np.arange(2) > 0, roots))[0]


def constant_zero_in_an_earlier_step(scan, w):
    def step(carry, x):
        return (carry[0] + np.sqrt(carry[1]), (w + 1) * x), None

    return scan(step, (w, 1.0), np.array([0.0, 4.0, 1.0]))[0][0]


def constant_zero_before_the_loop(scan, w):
    xs = (w + 1) * np.array([0.0, 4.0])
    return scan(lambda c, x: (c + np.sqrt(x), None), w, xs)[0]


def constant_zero_before_a_root_outside(scan, w):
    return zt.sum(np.sqrt(scan(lambda c, x: (c, (w + 1) * x), 0.0, np.array([0.0, 4.0]))[1]))


def stopped(scan, w):
    def step(carry, x):
        return carry + zt.where(x > 0, np.log(x + w), 0) * zt.stop_gradient(carry), None

    return scan(step, w + 1, np.array([2.0, 0.0, 3.0]))[0]


SINGULAR = [
    (zero_from_a_later_step, "sqrt", ""),
    (zero_from_an_earlier_step, "", "sqrt"),
    (zero_from_outside, "sqrt", ""),
    (root_outside, "sqrt", ""),
    (root_in_an_inner_loop, "sqrt", ""),
    (unchosen, "", ""),
    (unchosen_twice, "", ""),
    (unused_y, "", ""),
    (unused_carry, "", ""),
    (unchosen_outside, "", ""),
    (constant_zero_in_an_earlier_step, "", ""),
    (constant_zero_before_the_loop, "", ""),
    (constant_zero_before_a_root_outside, "", ""),
    (stopped, "", ""),
]
WAYS = {
    "eager": lambda f: f,
    "jit": zt.jit,
    "pickle": lambda f: pickle.loads(pickle.dumps(zt.program(f, SCALAR))),
    "vmap": lambda f: lambda w: zt.vmap(f)(np.array([1.0, w]))[1],
}


@pytest.mark.parametrize(("f", "in_reverse", "in_forward"), SINGULAR)
@pytest.mark.parametrize("way", WAYS)
def test_zero_times_infinity_is_as_in_a_python_loop(f, in_reverse, in_forward, way):
    def slope(f):
        return lambda w: zt.jvp(f, (w,), (1.0,))[1]

    for mode, op in [(zt.grad, in_reverse), (slope, in_forward)]:
        expected, warned = outcome(mode(functools.partial(f, python_scan)), 0.0)
        assert op in warned or not op
        found = outcome(WAYS[way](mode(functools.partial(f, zt.scan))), 0.0)
        assert found[1] == warned
        assert_close(found[0], expected)
        if not (in_reverse or in_forward):
            assert (warned, np.isfinite(expected)) == (set(), True)


@pytest.mark.parametrize("way", WAYS)
def test_zero_times_infinity_in_a_while_loop(way):
    def last(w):
        return zt.while_loop(lambda c: c[0] < 2, lambda c: (c[0] + 1, np.sqrt(c[1])), (0, w))[1]

    assert outcome(WAYS[way](zt.grad(lambda w: last(w) ** 4)), 0.0) == (0, {"sqrt"})
    assert outcome(WAYS[way](zt.grad(lambda w: zt.where(w > 0, last(w), w))), 0.0) == (1, set())


@pytest.mark.parametrize("f", [unchosen, unchosen_twice, unused_y, unchosen_outside, stopped])
@pytest.mark.parametrize("way", WAYS)
def test_selection_is_quiet_in_second_derivatives(f, way):
    expected = zt.hessian(functools.partial(f, python_scan))(0.0)
    assert_close(WAYS[way](zt.hessian(functools.partial(f, zt.scan)))(0.0), expected)


@pytest.mark.parametrize("way", ["eager", "jit"])
def test_there_is_no_second_derivative_at_the_tip_of_a_cone(way):
    def f(scan, w):
        return scan(lambda c, _: (np.hypot(c, w) ** 2, None), w, length=1)[0]

    assert np.isnan(zt.hessian(functools.partial(f, python_scan))(0.0))
    assert np.isnan(WAYS[way](zt.hessian(functools.partial(f, zt.scan)))(0.0))


def test_a_second_derivative_warns_of_a_computed_zero():
    def f(scan, w):
        return scan(lambda c, _: (np.cos(np.sqrt(c)), None), w, length=1)[0]

    for scan in (python_scan, zt.scan):
        assert outcome(zt.hessian(functools.partial(f, scan)), 0.0)[1] == {"sqrt"}


def test_the_usual_run_has_no_checks():
    second = zt.program(zt.hessian(functools.partial(garch, zt.scan)), zt.Spec(3, float), ANY)
    assert "inspection" not in str(second)
    text = str(zt.program(zt.grad(functools.partial(garch, zt.scan)), zt.Spec(3, float), ANY))
    assert text.count("= scan(") == 2
    assert "bool" not in text


# On a GPU


@pytest.mark.parametrize("model", [garch, backwards, nested])
def test_scan_on_cuda(cuda, model):
    f = zt.value_and_grad(functools.partial(model, zt.scan))
    for xs in (XS, XS[:0]):
        for way in (f, zt.jit(f)):
            found = way(zt.tensor(THETA, device=cuda), zt.tensor(xs, device=cuda))
            assert found[1].device == cuda
            assert_close(trees.map_leaves(zt.Tensor.numpy, found), f(THETA, xs))


def test_while_loop_on_cuda(cuda):
    found = zt.vmap(zt.value_and_grad(root))(zt.tensor([4.0, 100], device=cuda))
    assert_close([y.numpy() for y in found], [np.array([2.0, 10]), np.array([0.25, 0.05])])


# Refusals


def add(carry, x):
    return carry + x, None


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: zt.scan(1, 0.0, XS), TypeError, "scan takes a function, not int"),
        (lambda: zt.scan(add, 0.0), ValueError, "length must give the number of steps"),
        (lambda: zt.scan(add, 0.0, [1.0, 2.0]), ValueError, "a list is a tree"),
        (lambda: zt.scan(add, 0.0, XS, 4), ValueError, "both 4 and 5"),
        (lambda: zt.scan(add, 0.0, (XS, XS[:2])), ValueError, "both 5 and 2"),
        (lambda: zt.scan(add, 0.0, XS, 5.0), TypeError, "length must be an integer"),
        (lambda: zt.scan(lambda c, _: (c, c), 0.0, length=-1), ValueError, "must not be negative"),
        (lambda: zt.scan(lambda c, _: (c, c), 0.0, length=2**63), ValueError, "must be below"),
        (lambda: zt.vmap(lambda n: zt.scan(add, 0.0, XS, n))([5, 5]), TypeError, "all examples"),
        (lambda: zt.scan(add, "a", XS), TypeError, "init must be made of numbers"),
        (lambda: zt.scan(lambda c, x: c + x, 0.0, XS), TypeError, "must return a pair"),
        (lambda: zt.scan(lambda c, x: (c, "y"), 0.0, XS), TypeError, "must be made of numbers"),
        (lambda: zt.scan(lambda c, x: ((c, x), x), 0.0, XS), ValueError, "structure of init"),
        (lambda: zt.scan(lambda c, x: (x, x), None, XS), ValueError, "structure of init"),
        (lambda: zt.scan(lambda c, x: (x, x), (0.0, 0.0), XS), ValueError, "tuple with the same 2"),
        (lambda: zt.scan(add, 0.0, np.ones((2, 3))), ValueError, r"takes \(\) and gives \(3,\)"),
        (lambda: zt.scan(add, np.float32(0), XS), TypeError, "takes float32 and gives float64"),
        (lambda: zt.scan(lambda c, x: (c, x[x > 0]), 0, np.tri(2)), ValueError, "a y must keep"),
        (lambda: zt.scan(lambda c, x: (c[c > x], x), XS, XS), ValueError, "a carry must keep"),
        (lambda: zt.scan(lambda c, x: (max(c, x), x), 0.0, XS), TypeError, "zt.scan runs a func"),
        (lambda: zt.jit(zt.scan, 0)(lambda c, x: (max(c, x), x), 0.0, XS), TypeError, "zt.where"),
        (lambda: zt.while_loop(lambda x: x, zt.exp, 1.0), TypeError, "one bool, not float64"),
        (lambda: zt.while_loop(lambda x: x > 0, zt.exp, XS), TypeError, r"bool of shape \(5,\)"),
        (lambda: zt.while_loop(lambda x: None, zt.exp, 1.0), TypeError, "not NoneType"),
        (lambda: zt.while_loop(lambda x: 0 < x < 1, zt.exp, 1.0), TypeError, "zt.while_loop runs"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_unknown_lengths_are_compared_in_the_call():
    program = zt.program(lambda a, b: zt.scan(lambda c, x: (c + x[0], None), 0.0, (a, b)), ANY, ANY)
    with pytest.raises(ValueError, match="both 5 and 2"):
        program(XS, XS[:2])


def test_a_value_cannot_leave_the_body_by_a_side_effect():
    kept = []
    zt.scan(lambda c, x: (c, kept.append(x)), 0.0, XS)
    for use in (zt.exp, float):
        with pytest.raises(TypeError, match=r"body of zt\.scan has outlived it"):
            use(kept[0])


@pytest.mark.parametrize(("transform", "kind"), [(zt.jacrev, "tracked"), (zt.vmap, "batched")])
def test_a_custom_op_cannot_close_over_what_a_transform_follows(transform, kind):
    def loss(w):
        scaled = zt.custom_vjp(lambda x: x * w, lambda dout, x: dout)
        return zt.scan(lambda c, x: (scaled(c + x), None), w, XS)[0]

    with pytest.raises(TypeError, match=f"{kind} Tensor that is not among its operands"):
        transform(loss)(THETA)

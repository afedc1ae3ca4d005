"""jvp, vmap, the Jacobians, hvp, aux values, stop_gradient and dataclasses, and how they nest."""

import dataclasses
import functools
import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.optimize
import scipy.special

import ztensor as zt
from support import assert_same, lapack_solutions_in
from support.tracing import as_exact_program, as_program, assert_describes, eagerly, exact, vague
from ztensor._transforms import jacobians
from ztensor.testing import assert_close

X = np.array([0.5, 1.0, 2.0])
A = np.arange(6.0).reshape(2, 3) / 4
JACOBIANS = [zt.jacfwd, zt.jacrev, zt.jacobian]
WAYS = [eagerly, as_exact_program, as_program]


def model(x):
    return np.tanh(A @ x) * np.sum(x**2) + x[0]


def jacobian_of_model(x):
    slopes = A / np.cosh(A @ x)[:, None] ** 2
    return slopes * np.sum(x**2) + np.outer(np.tanh(A @ x), 2 * x) + [1, 0, 0]


# Jacobians


@pytest.mark.parametrize("jacobian", JACOBIANS)
@pytest.mark.parametrize("way", WAYS)
def test_a_jacobian(jacobian, way):
    got = way(jacobian(model))(X)
    assert_close(got, jacobian_of_model(X), rtol=1e-14)
    assert got.flags.c_contiguous
    assert_describes(jacobian(model)(vague(X)), got)


@pytest.mark.parametrize("jacobian", JACOBIANS)
@pytest.mark.parametrize("largest", [1, 14, 2**19])
def test_jacobians_of_trees_in_chunks_of_any_size(monkeypatch, on_device, jacobian, largest):
    monkeypatch.setattr(jacobians, "LARGEST_BATCHED_VALUE", largest)

    def f(p, scale):
        return {"y": p["w"] * p["x"] * scale, "rest": (p["none"], p["x"] > 0, zt.sum(p["x"]))}

    p = {"w": np.float32(A), "none": np.ones((2, 0)), "x": X}
    got = jacobian(f, (0, 1))({name: on_device(x) for name, x in p.items()}, on_device(2.0))
    assert_close(got["y"][0]["w"], np.float32(2 * np.eye(6).reshape(2, 3, 2, 3) * X))
    assert_close(got["y"][0]["x"], 2 * A[:, :, None] * np.eye(3))
    assert_close(got["y"][1], A * X)
    assert_close(got["rest"][0][0]["x"], np.zeros((2, 0, 3)))
    assert_close(got["rest"][1][0]["x"], np.zeros((3, 3)))
    assert_close(
        got["rest"][2][0],
        {"w": np.zeros((2, 3), "float32"), "none": np.zeros((2, 0)), "x": np.ones(3)},
    )


@pytest.mark.parametrize("jacobian", JACOBIANS)
def test_a_constant_factor_does_not_count_towards_a_chunk(monkeypatch, rng, jacobian):
    monkeypatch.setattr(jacobians, "LARGEST_BATCHED_VALUE", 30 * 30)
    matrix = rng.normal(size=(30, 30))
    program = zt.program(jacobian(lambda x: matrix @ x**2 / 2), zt.Spec(30, float))
    assert_close(program(np.ones(30)), matrix)
    assert "concat" not in str(program)


@pytest.mark.parametrize("jacobian", JACOBIANS)
def test_a_program_of_a_jacobian_takes_any_length(jacobian):
    program = zt.program(jacobian(lambda x: np.cumsum(x**2)), vague(X))
    for n in (0, 1, 4):
        assert_close(program(np.arange(float(n))), np.tril(np.ones((n, 1)) * 2 * np.arange(n)))


@pytest.mark.parametrize(("shape", "direction"), [((50, 2), "push"), ((2, 50), "pull")])
def test_jacobian_calls_the_function_once_and_makes_one_pass_the_short_way(
    monkeypatch, shape, direction
):
    calls = []
    for name in ("push", "pull"):
        method = getattr(zt._transforms.recording.Recording, name)
        spy = lambda *args, name=name, method=method: calls.append(name) or method(*args)  # noqa: E731
        monkeypatch.setattr(zt._transforms.recording.Recording, name, spy)
    zt.jacobian(lambda x: calls.append("f") or np.ones(shape) @ np.sin(x))(np.ones(shape[1]))
    assert calls == ["f", direction]


@pytest.mark.parametrize("transform", [zt.hessian, lambda f: zt.jacfwd(zt.grad(f))])
def test_chunks_bound_the_memory(transform):
    data = np.ones((60_000, 1)) * np.linspace(0, 1, 40)
    data.flags.writeable = False
    tracemalloc.start()
    transform(lambda w: np.sum(np.logaddexp(0, data @ w)))(np.zeros(40))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * data.nbytes  # of which each value of a whole batch would take one


def test_least_squares_and_newton_take_them_as_they_are():
    t = np.linspace(0, 4, 200)

    def residuals(p):
        return p[0] * np.exp(-p[1] * t) - 2 * np.exp(-0.7 * t)

    def loss(p, weight):
        return weight * np.sum(residuals(p) ** 2)

    assert scipy.optimize.least_squares(
        residuals, [1.0, 1.0], zt.jacobian(residuals)
    ).x == pytest.approx([2, 0.7])
    fit = scipy.optimize.minimize(
        zt.value_and_grad(loss), [1.0, 1.0], (3.0,), "trust-ncg", True, hessp=zt.hvp(loss)
    )
    assert fit.x == pytest.approx([2, 0.7], rel=1e-5)


def test_hvp_of_a_tree():
    def f(p, power=3):
        return np.sum(p[0] ** power) * p[1]

    got = zt.hvp(f)((X, 2.0), ([1, 0, 0], 1), power=2)
    assert_close(got, (np.array([4.0, 0, 0]) + 2 * X, np.float64(1)))


# Forward mode


def test_jvp_of_trees_with_a_constant_and_an_integer_result():
    value, rate = zt.jvp(
        lambda p, y: (p["a"] * y, 3.0, y > 0), ({"a": X}, 2.0), ({"a": [1, 0, 0]}, 1)
    )
    assert_close(value, (2 * X, np.float64(3), np.True_))
    assert_close(rate, (np.array([2.0, 0, 0]) + X, np.float64(0), np.False_))


def test_a_tangent_is_the_callers_own():
    v = np.ones(3)
    value, rates = zt.jvp(lambda x: (x, x, x + 1), (X,), (v,))
    arrays = [X, v, *value, *rates]
    assert not any(np.shares_memory(a, b) for a, b in itertools.combinations(arrays, 2))


@pytest.mark.parametrize(
    ("primals", "tangents", "error", "message"),
    [
        (X, X, TypeError, "must be tuples"),
        ((X,), (X, X), ValueError, "tangents must be a tuple with the same 1"),
        ((X,), (X[:1],), ValueError, r"tangents has shape \(1,\) where the argument has \(3,\)"),
        ((1,), (1,), TypeError, "must be floating"),
    ],
)
def test_wrong_calls_of_jvp(primals, tangents, error, message):
    with pytest.raises(error, match=message):
        zt.jvp(np.sin, primals, tangents)


D = np.array([0.0, 1.0, 2.0])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("jacobian", [zt.jacfwd, zt.jacrev])
@pytest.mark.parametrize(
    ("f", "x", "want"),
    [
        (lambda x: np.where(x > 0, np.sqrt(x**2), 0), [0.0, 4], [[0.0, 0], [0, 1]]),
        (lambda x: np.sqrt(x * D), [4.0], [[0], [1 / 4], [2**0.5 / 4]]),
        (lambda x: (D / x) ** 0.5, [1.0], [[0], [-0.5], [-(0.5**0.5)]]),
        (lambda x: np.sqrt(x) * D[:2], [0.0, 4], [[0, 0], [0, 0.25]]),
        (lambda x: np.logaddexp(np.log(x * D[:2]), 0), [1.0], [[0], [0.5]]),
        (np.sqrt, [0.0, 4], [[np.inf, 0], [0, 0.25]]),
    ],
)
def test_selection_at_either_end_of_an_infinite_derivative_is_exact_and_quiet(
    way, jacobian, f, x, want
):
    assert_close(way(jacobian(f))(np.array(x)), np.array(want, float), rtol=1e-15)


@pytest.mark.parametrize("way", WAYS)
def test_a_computed_zero_tangent_at_an_infinite_derivative_warns(way):
    with pytest.warns(zt.GradientWarning, match="sqrt: .* where the tangent that reaches it"):
        way(zt.jacfwd(lambda x: np.sqrt(np.sin(x) ** 2)))(np.array([1.0, 0.0]))


def test_jacobian_takes_reverse_mode_where_a_tangent_spoils_a_product():
    got = zt.jacobian(lambda x: np.array([[0.0, 1]] * 3) @ np.sqrt(x))(np.array([0.0, 4]))
    assert got.tolist() == [[0, 0.25]] * 3


# vmap


def test_axes_in_and_out():
    def f(p, y, *, scale):
        return {"sum": p["a"] + p["b"] * scale, "y": y}

    mapped = zt.vmap(f, ({"a": 1, "b": None}, None), {"sum": -1, "y": None})
    assert_close(
        mapped({"a": A, "b": X[:2]}, 7.0, scale=X), {"sum": A + X[:2, None] * X, "y": np.float64(7)}
    )
    assert_close(zt.vmap(lambda: 1.5, axis_size=2)(), np.full(2, 1.5))
    assert_close(zt.vmap(np.sum)([[1, 2], [3, 4]]), np.array([3, 7]))
    assert zt.vmap(lambda x, kind: x * len(kind), (0, None))(X, "ab").tolist() == [1, 2, 4]


def test_results_of_vmap_are_the_callers_own():
    x = X.copy()
    results = zt.vmap(lambda x, y: (x, x, x[None], y), (0, None))(x, x)
    assert not any(np.shares_memory(a, b) for a, b in itertools.combinations([x, *results], 2))
    assert all(y.flags.writeable for y in results)
    result = zt.vmap(lambda x, y: x, (0, None))(x, zt.tensor(1.0))
    x[:] = 0
    assert_close(result, X)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: zt.vmap(np.add)(X, X[:2]), ValueError, "different lengths, 3 and 2"),
        (lambda: zt.vmap(np.add)(X, 1.0), ValueError, "give None if it is the same"),
        (lambda: zt.vmap(np.add, (0,))(X, X), ValueError, "in_axes has 1 entries, but 2"),
        (lambda: zt.vmap(np.sin, "0")(X), TypeError, "must hold integers"),
        (lambda: zt.vmap(np.sin, None)(X), ValueError, "axis_size must give"),
        (lambda: zt.vmap(np.sin, ({"a": 0},))(X), ValueError, "in_axes has"),
        (lambda: zt.vmap(np.sin, 0, None)(X), ValueError, "differs between the examples"),
        (lambda: zt.vmap(np.sin, 0, 1)(X), np.exceptions.AxisError, "out_axes"),
        (lambda: zt.vmap(lambda x: x if x > 1 else 0)(X), TypeError, "control flow.*zt.where"),
        (lambda: zt.vmap(lambda x: x[x > 0])(A), TypeError, "a length of its own"),
        (lambda: zt.vmap(lambda x: x + A)(A.T), ValueError, r"\(2,\).*\(2, 3\)"),
        (lambda: zt.vmap(np.linalg.det)(np.eye(2)), np.linalg.LinAlgError, r"\(2,\)"),
        (lambda: zt.vmap(lambda x: x.sum(1))(A), np.exceptions.AxisError, "axis 1 .* rank 1"),
        (lambda: zt.vmap(lambda x: x[3])(A), IndexError, "axis 0 with size 3"),
        (lambda: zt.vmap(zt.segment_sum, (0, 0, None))(A[:, :1], [[0], [2]], 2), IndexError, "2"),
        (lambda: as_program(zt.vmap(np.add))(X, X[:1]), ValueError, "different lengths, 3 and 1"),
        (lambda: zt.vmap(zt.zeros)(np.arange(2)), ValueError, "shape"),
    ],
)
def test_wrong_calls_of_vmap(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_batched_tensor_cannot_outlive_its_vmap():
    kept = []
    zt.vmap(lambda x: kept.append(x) or x)(X)
    for use in (np.sin, np.asarray, lambda x: zt.vmap(lambda y: x)(X)):
        with pytest.raises(TypeError, match="outlived"):
            use(kept[0])


@pytest.mark.parametrize(
    "f",
    [
        lambda x, k: np.sort(-x) * np.argsort(x),
        lambda x, k: scipy.special.dawsn(x) + np.searchsorted(X, x) + np.digitize(x, X),
        lambda x, k: np.roll(x, k) + x[k] + x[k : k + 2].sum(),
        lambda x, k: zt.full(2, x[0]) + zt.full_like(X[:2], k) + zt.eye(2, k=k)[0],
        lambda x, k: np.linalg.norm(x) + np.average(x, weights=x + 1) + zt.logsumexp(x, b=x),
        lambda x, k: np.outer(x, x)[[0, 1], [k, 0]].reshape(-1, 1),
    ],
)
def test_numpy_code_under_vmap(f):
    shifts = np.array([1, 0])
    assert_same(
        zt.vmap(f)(A, shifts), np.stack([f(x, k) for x, k in zip(A, shifts, strict=True)]), 4
    )
    assert zt.vmap(f)(A[:0], shifts[:0]).shape == (0, *f(A[0], 0).shape)


# Nesting


# Each takes an elementwise function of vectors to its derivative of this order.
LAYERS = {
    "grad": (lambda f: zt.grad(lambda x: zt.sum(f(x))), 1),
    "jvp": (lambda f: lambda x: zt.jvp(f, (x,), (zt.ones_like(x),))[1], 1),
    "jacfwd": (lambda f: lambda x: zt.linalg.diagonal(zt.jacfwd(f)(x)), 1),
    "jacrev": (lambda f: lambda x: zt.linalg.diagonal(zt.jacrev(f)(x)), 1),
    "vmap": (lambda f: lambda x: zt.vmap(f)(x[:, None])[:, 0], 0),
    "program": (lambda f: zt.program(f, vague(X)), 0),
    "checkpoint": (zt.checkpoint, 0),
}


@pytest.mark.parametrize("names", list(itertools.product(LAYERS, repeat=3)), ids=" of ".join)
def test_any_three_transforms_nest(names):
    def f(x):
        y = x * 1
        y[...] = np.exp(y) * x
        return y

    order = 0
    for name in reversed(names):
        f, order = LAYERS[name][0](f), order + LAYERS[name][1]
    assert_close(f(X), (X + order) * np.exp(X), rtol=1e-14)


def test_levels_are_not_confused():
    def inner(x):
        return x * zt.jvp(lambda y: x + y, (1.0,), (1.0,))[1]

    assert zt.grad(inner)(1.0) == zt.jacfwd(inner)(1.0) == 1
    assert_close(zt.vmap(lambda x: zt.vmap(lambda y: x * y)(X))(X[:2]), np.outer(X[:2], X))
    assert_close(zt.vmap(lambda x: zt.grad(lambda w: w * w * x)(2.0))(X), 4 * X)
    assert zt.grad(lambda w: zt.sum(zt.vmap(lambda x: w * x)(X)))(2.0) == X.sum()


@pytest.mark.parametrize(
    "make",
    [zt.jacfwd, zt.jacrev, zt.vmap, zt.checkpoint, lambda f: functools.partial(zt.hvp(zt.prod), X)],
)
def test_the_new_transforms_pickle(make):
    f = make(np.sin)
    assert b"ztensor._" not in pickle.dumps(f)
    assert_close(pickle.loads(pickle.dumps(f))(X), f(X))


# What a derivative leaves out


def held(x):
    with zt.no_grad():
        return x * 1


@pytest.mark.parametrize("hold", [zt.stop_gradient, lambda x: x.detach(), held])
@pytest.mark.parametrize("jacobian", [zt.jacfwd, zt.jacrev])
def test_a_stopped_value_is_a_constant_under_vmap_and_in_a_program(hold, jacobian):
    def f(x):
        return x * hold(x)

    program = zt.program(f, vague(X))
    for g in (f, zt.vmap(f), program, pickle.loads(pickle.dumps(program))):
        assert_close(jacobian(g)(X), np.diag(X))
    assert "constant" not in str(program)


def test_stop_gradient_takes_trees_and_leaves_the_rest():
    tree = zt.stop_gradient({"t": zt.tensor(X, requires_grad=True), "x": X, "text": "a"})
    assert (tree["t"].requires_grad, tree["x"] is X, tree["text"]) == (False, True, "a")


def test_aux():
    def f(x):
        return np.sum(x**2), {"x": x * 2, "name": "fit", "steps": 3}

    results = [
        zt.grad(f, has_aux=True)(X)[1],
        zt.value_and_grad(f, has_aux=True)(X)[0][1],
        zt.vjp(f, X, has_aux=True)[2],
        zt.jvp(f, (X,), (X,), has_aux=True)[2],
        *(transform(f, has_aux=True)(X)[1] for transform in (*JACOBIANS, zt.hessian)),
    ]
    for aux in results:
        assert (type(aux["x"]), aux["x"].tolist(), aux["name"], aux["steps"]) == (
            np.ndarray,
            [1, 2, 4],
            "fit",
            3,
        )
    assert_close(zt.hessian(f, has_aux=True)(X)[0], 2 * np.eye(3))
    assert_close(zt.jacobian(lambda x: zt.grad(f, has_aux=True)(x)[1]["x"])(X), 2 * np.eye(3))
    with pytest.raises(TypeError, match="must return a pair"):
        zt.grad(np.sum, has_aux=True)(X)
    with pytest.raises(TypeError, match="give has_aux=True"):
        zt.grad(lambda x: (x[0], x))(X)


@dataclasses.dataclass(frozen=True)
class Normal:
    mean: object
    scale: object
    name: str = dataclasses.field(default="a", metadata={"static": True})

    def __post_init__(self):
        assert isinstance(self.scale, zt.Spec) or np.all(self.scale > 0)

    @functools.cached_property
    def variance(self):
        return self.scale**2


def test_a_dataclass_is_a_tree():
    def f(p):
        return -np.sum(p.mean * p.variance) * len(p.name)

    p = Normal(X, 3.0, "ab")
    assert f(p) == -63
    for transform in (
        zt.grad(f),
        zt.program(zt.grad(f), Normal(exact(X), zt.Spec((), float), "ab")),
    ):
        gradient = transform(p)
        assert (gradient.mean.tolist(), gradient.scale, gradient.name) == ([-18] * 3, -42, "ab")
    assert_close(zt.vmap(f)(Normal(A, X[:2])), -A.sum(1) * X[:2] ** 2)
    assert zt.vmap(lambda p: p, (Normal(0, 1),))(Normal(X, A + 1)).scale.shape == (3, 2)


def test_a_dataclass_with_derived_state_is_refused():
    @dataclasses.dataclass
    class Derived:
        scale: float

        def __post_init__(self):
            self.variance = self.scale**2

    with pytest.raises(TypeError, match=r"Derived\.variance is not a field"):
        zt.grad(lambda p: p.variance)(Derived(2.0))


# Residuals


def test_a_solve_and_its_gradient_factorise_once(rng):
    a, b = rng.normal(size=(2, 9, 9))
    listing = str(
        zt.program(
            zt.value_and_grad(lambda a, b: zt.sum(zt.linalg.solve(a, b)), (0, 1)),
            exact(a),
            exact(b),
        )
    )
    assert (
        listing.count("_solve_keeping_factors("),
        listing.count("_solve_with_factors("),
        listing.count("solve("),
    ) == (1, 1, 0)
    assert zt._ztensor.namespaces["ztensor.linalg"]["_solve_keeping_factors"](a, b)[1].size > 0


@pytest.mark.parametrize(("side", "count"), [(90, 0), (200, 2)])
def test_through_lapack_they_factorise_twice(rng, side, count):
    a, b = rng.normal(size=(2, side, side))
    both = zt.value_and_grad(lambda a, b: zt.sum(zt.linalg.solve(a, b)), (0, 1))
    assert lapack_solutions_in(lambda: both(a, b)) == count


def test_the_hessian_of_a_vector():
    assert_close(
        zt.hessian(lambda x: x**3)(X[:2]), np.array([[[3.0, 0], [0, 0]], [[0, 0], [0, 6]]])
    )


def test_vmap_hands_out_no_tensors_memory():
    shared = zt.tensor([1.0, 2.0])
    zt.vmap(lambda x: (x, shared), out_axes=(0, None))(X)[1][0] = 99
    holder = Normal(shared, 1.0)
    zt.vmap(lambda x, p: p.mean.__setitem__(0, x) or p.mean, (0, None))(X, holder)
    assert holder.mean.tolist() == [1, 2]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "f",
    [
        lambda p: p[0] * np.exp(-p[1] * X) + p[0],
        lambda p: (lambda a, b: np.sin(a * X) / b)(*np.exp(p)[:2]),
        lambda p: np.tanh(np.outer(X, X)[:, :2] @ p[:2]) * p[2] + np.sum(p**2),
        lambda p: (y := np.sin(p[0] * X)) - np.mean(y),
        lambda p: np.where(X > 1, np.log(p[0] * X), np.array([np.nan, 1, 1]) * p[1]),
    ],
)
def test_an_elementwise_tail_gives_the_same_jacobian(way, f):
    way = as_exact_program if way is as_program else way
    want = zt.jacrev(f)(X)
    got = way(zt.jacfwd(f))(X)
    is_number = ~np.isnan(want).any(1)
    assert_close(got[is_number], want[is_number], rtol=1e-14)
    assert_close(zt.vmap(zt.jacfwd(f))(X[None])[0], want, rtol=1e-14)

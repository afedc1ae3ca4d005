"""The engine, the transforms and Tensor."""

import array
import collections
import copy
import ctypes
import math
import operator
import pickle
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import scipy.optimize
import scipy.special

import ztensor as zt
from support import FLOATS, LAYOUTS, lookup, lookup_backward, map_arrays
from support.specs import SPECS
from support.specs.base import Maker
from ztensor.testing import assert_close, check_grads, zero_size_shapes

DIFFERENTIABLE = [spec for spec in SPECS if lookup_backward(zt, spec.name)]
X = np.array([1.0, 2.0, 3.0])


def leaf(data=X):
    return zt.tensor(data, requires_grad=True)


# Every op


@pytest.mark.parametrize("spec", DIFFERENTIABLE, ids=str)
def test_first_and_second_derivatives(spec):
    op = lookup(zt, spec.name)
    for operands, parameters in spec.calls(Maker(np.dtype("float64"))):
        if parameters.get("dtype") in (None, "float64"):
            check_grads(lambda *xs, p=parameters: op(*xs, **p), *operands, order=2, rtol=1e-5)


@pytest.mark.parametrize("spec", DIFFERENTIABLE, ids=str)
def test_tensors_give_what_the_kernels_give(lib, on_device, spec):
    op, kernel = lookup(zt, spec.name), lookup_backward(lib, spec.name)
    for operands, parameters in spec.calls(Maker(np.dtype("float32"))):
        want = lookup(lib, spec.name)(*operands, **parameters)
        arrays = {k: v for k, v in parameters.items() if isinstance(v, np.ndarray)}
        moved, options = map_arrays(on_device, (operands, arrays))
        positions = [
            i
            for i, x in enumerate(operands)
            if isinstance(x, list) or getattr(x, "dtype", bool) in FLOATS
        ]
        value, pull = zt.vjp(
            lambda *xs, p=parameters | options: op(*xs, **p), *moved, argnums=positions
        )
        assert_close(value, want)
        dout = map_arrays(np.ones_like, want)
        gradients = [kernel(dout, *operands, **parameters, wrt=i) for i in positions]
        assert_close(pull(map_arrays(on_device, dout)), gradients)


@pytest.mark.parametrize("name", ["add", "multiply", "pow", "gammaincc", "ldexp"])
def test_an_empty_result_gives_zeros_to_second_order(name):
    def total(x, y):
        return zt.sum(getattr(zt, name)(x, y))

    for shapes in zero_size_shapes(2):
        x, y = np.ones(shapes[0], "float32"), np.ones(shapes[1])
        assert_close(zt.grad(total, (0, 1))(x, y), (np.zeros_like(x), np.zeros_like(y)))
        assert_close(zt.hessian(total)(x, y), np.zeros(2 * x.shape, "float32"))


def test_second_derivatives_far_in_the_tail():
    assert zt.hessian(zt.log_gammaincc)(2.5, 800.0) == pytest.approx(-0.4903561955612352, rel=1e-10)
    assert zt.hessian(zt.tanh)(20.0) == pytest.approx(-8 * math.exp(-40), rel=1e-14)
    for op in (zt.silu, zt.gelu, zt.mish, zt.erf, zt.atan, zt.asinh, zt.softplus):
        assert zt.hessian(op)(np.inf) == zt.hessian(op)(-np.inf) == 0


def test_second_derivatives_where_dout_is_zero():
    assert zt.hessian(lambda x: zt.sin(x) ** 2)(0.0) == 2
    assert_close(
        zt.hessian(zt.prod)(np.array([0.0, 0, 5])), np.array([[0.0, 5, 0], [5, 0, 0], [0, 0, 0]])
    )
    curvature = zt.hessian(zt.linalg.det)(np.zeros((2, 2))).reshape(4, 4)
    assert_close(curvature, np.fliplr(np.diag([1.0, -1, -1, 1])))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32"])
@pytest.mark.parametrize("name", ["pow", "ldexp", "xlogy", "hypot", "divide", "gammaincc"])
def test_a_narrow_constant_does_not_narrow_second_derivatives(name, dtype):
    op, constant = getattr(zt, name), np.array([3, 1, 2]).astype(dtype)
    for f in (lambda x, c: zt.sum(op(x, c) ** 2), lambda x, c: zt.sum(op(c, x) ** 2)):
        assert_close(zt.hessian(f)(X, constant), zt.hessian(f)(X, constant.astype(float)))


def test_second_derivatives_at_the_edges():
    assert zt.hessian(zt.softplus)(np.float32(-1), beta=1e60) == 0
    assert zt.hessian(zt.rsqrt)(-0.0) == np.inf
    assert zt.hessian(zt.logaddexp)(-np.inf, -np.inf) == 0.25
    assert zt.hessian(lambda x: zt.prod(x, 0) ** 2)(3.0) == 2
    row = zt.grad(lambda x: zt.grad(zt.var)(x)[0])(np.ones(70_000, "float16"))
    assert row[0] == np.float16(2 / 70_000)


@pytest.mark.parametrize(
    "join",
    [
        lambda x: zt.concat([x, [1, 2], x[:1]]),
        lambda x: zt.stack([x[0], 2.0, 1, x[1]]),
        zt.stack,
        lambda x: np.concatenate(np.outer(x, x)),
        lambda x: zt.backward.unstack([x[0], None, x[2]], X),
        lambda x: zt.backward.slogdet((None, x[0]), zt.eye(3) * x),
    ],
)
def test_sequences_with_integers_gaps_or_one_tensor(join):
    check_grads(lambda x: join(x) ** 2, X, order=2)


def test_higher_orders():
    assert zt.grad(zt.grad(zt.grad(zt.grad(zt.sin))))(0.7) == pytest.approx(math.sin(0.7))
    check_grads(lambda x, y: zt.logsumexp(x**y * zt.tanh(x)), X, X / 2, order=3, rtol=1e-5)


def test_a_missing_rule_raises():
    with pytest.raises(NotImplementedError, match="no third derivative of gammainc"):
        zt.grad(zt.hessian(zt.gammainc))(2.0, 3.0)


def test_the_unchosen_side_of_where_cannot_poison():
    def f(x):
        return np.sum(np.where(x > 0, x * np.log(x) + np.sqrt(x), 0))

    x = np.array([-1.0, 0, 4])
    assert_close(zt.grad(f)(x), np.array([0, 0, math.log(4) + 1.25]), rtol=1e-15)
    assert_close(zt.hessian(f)(x), np.diag([0, 0, 1 / 4 - 1 / 32]), rtol=1e-15)


def test_a_tracked_fill_value():
    assert zt.grad(lambda v: zt.sum(zt.full((2, 3), v)))(1.5) == 6
    assert_close(
        zt.grad(lambda v: zt.sum(zt.full_like(np.ones((2, 3), "f"), v)))(X), np.full(3, 2.0)
    )


# Transforms


def test_structures_and_argnums():
    def f(tree, scale, unused):
        return scale * (np.sum(tree["w"][0] ** 2) + tree["b"] * tree["w"][1][0])

    tree = {"w": [X.astype("float32"), (3.0,)], "b": 2.0, "none": None}
    value, gradients = zt.value_and_grad(f, argnums=(0, -1))(tree, 2, np.ones((0, 2)))
    assert type(value) is np.float64
    want = {"w": [4 * X.astype("float32"), (4.0,)], "b": 6.0, "none": None}
    assert_close((value, gradients), (40.0, (want, np.ones((0, 2)))))


def test_a_subclass_of_dict_is_kept():
    gradient = zt.grad(lambda p: p["a"] ** 2 + p.default_factory())(
        collections.defaultdict(float, a=3.0)
    )
    assert (type(gradient), gradient) == (collections.defaultdict, {"a": 6})
    assert zt.grad(zt.multiply, np.arange(2))(2.0, 5.0) == (5, 2)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_of_an_argument(layout):
    assert_close(zt.grad(lambda x: x @ x)(LAYOUTS[layout](X)), 2 * X)


def test_gradients_are_the_callers_own():
    x = X.copy()
    value, pull = zt.vjp(lambda a, b: a + b, x, x)
    first, second = pull(x)
    assert not np.shares_memory(first, second)
    for result in (value, first, second):
        result += 1
    assert_close((x, pull(x)), (X, (X, X)))


def test_jacobian_and_hessian_shapes():
    matrix = np.arange(6.0).reshape(2, 3)
    assert_close(zt.jacobian(lambda x: matrix @ x)(X), matrix)
    assert_close(zt.jacobian(lambda x: x[:0])(X), np.empty((0, 3)))
    assert_close(
        zt.jacobian(lambda x: {"a": x.sum(), "b": 2.0})(X), {"a": np.ones(3), "b": np.zeros(3)}
    )
    blocks = zt.hessian(lambda x, s: s * s * np.sum(x), argnums=(0, 1))(X, 2.0)
    assert_close(blocks, ((np.zeros((3, 3)), np.full(3, 4.0)), (np.full(3, 4.0), 12.0)))


def test_nested_derivatives_are_not_confused():
    assert zt.grad(lambda x: x * zt.grad(lambda y: x + y)(1.0))(1.0) == 1
    assert zt.grad(lambda x: x * zt.grad(lambda y: x * y)(x))(3.0) == 6
    assert_close(zt.jacobian(zt.jacobian(lambda x: x**3))(X)[1, 1], np.array([0, 12.0, 0]))
    assert zt.grad(lambda v: zt.vjp(zt.square, 3.0)[1](v * v)[0])(2.0) == 24


def test_both_styles_together():
    w = leaf(2.0)
    penalty = zt.grad(lambda x: w * x**2)(3.0) ** 2
    penalty.backward()
    assert w.grad.item() == 144
    with zt.no_grad():
        assert type(zt.grad(lambda x: w * x**2)(3.0)) is np.float64


def test_a_tensor_that_outlives_its_call_is_untracked():
    kept = []
    zt.grad(lambda x: kept.append(x * 2) or x)(1.0)
    assert kept[0].numpy() == 2
    assert type(zt.grad(lambda x: x * kept[0])(1.0)) is np.float64


def test_scipy_minimises_with_it():
    def rosenbrock(x):
        return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    assert_close(zt.hessian(rosenbrock)(X), scipy.optimize.rosen_hess(X), rtol=1e-14)
    fit = scipy.optimize.minimize(zt.value_and_grad(rosenbrock), [0, 0, 0], jac=True)
    assert_close(fit.x, np.ones(3), atol=1e-5)


def test_transformed_functions_pickle():
    assert pickle.loads(pickle.dumps(zt.hessian(zt.square)))(5.0) == 2


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: zt.grad(zt.exp)(2), TypeError, "argument 0 must be floating, not int64"),
        (lambda: zt.grad(zt.exp)(X), ValueError, r"one number, not shape \(3,\)"),
        (lambda: zt.grad(zt.exp)(X[:0]), ValueError, r"grad: .* not shape \(0,\)"),
        (lambda: zt.grad(lambda x: None)(X), TypeError, "one number, not NoneType"),
        (lambda: zt.grad(lambda x: "a")(X), TypeError, "returned str"),
        (lambda: zt.grad(zt.add, 2)(1.0, 1.0), TypeError, "argnums is 2"),
        (lambda: zt.grad(zt.add, (0, -2))(1.0, 1.0), ValueError, "twice"),
        (lambda: zt.grad(3), TypeError, "takes a function"),
        (lambda: zt.vjp(zt.exp, X)[1](np.ones(4)), ValueError, r"dout has shape \(4,\)"),
        (lambda: zt.vjp(zt.unstack, X)[1]([1.0]), ValueError, "the same 3 entries"),
        (lambda: leaf().backward(), ValueError, "needs a dout"),
        (lambda: zt.tensor(1.0).backward(), ValueError, "requires_grad=True"),
        (lambda: zt.tensor(["a"]), TypeError, "tensor: data has dtype <U1"),
        (lambda: zt.leaky_relu(X, leaf(0.1)), TypeError, "leaky_relu: .* negative_slope has no"),
        (lambda: zt.polygamma(1, leaf()), TypeError, "swap the arguments"),
        (lambda: zt.polygamma(1, leaf(2.5)), TypeError, "swap the arguments"),
        (lambda: zt.grad(zt.exp, 0.5)(1.0), TypeError, "grad: argnums must hold integers"),
        (lambda: leaf().backward(np.ones(4)), ValueError, r"^backward: dout has shape \(4,\)"),
        (lambda: zt.Tensor(X), TypeError, r"zt.tensor\(data\)"),
        (lambda: zt.custom_vjp(np.sin, None), TypeError, "two functions"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


# Tensor


def test_a_tensor_owns_its_data():
    source = X.copy()
    t = zt.tensor(source)
    source[0] = 9
    assert_close(t.numpy(), X)
    with pytest.raises(ValueError, match="read-only"):
        t.numpy()[0] = 9


def test_bfloat16_by_name_before_ml_dtypes_is_imported():
    code = "import ztensor as zt; assert zt.tensor([1, 2], 'bfloat16').dtype.itemsize == 2"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(zt.__file__).parents[1])


def test_grad_accumulates_and_is_untracked():
    x, unused = leaf(), leaf()
    for _ in range(2):
        (x * x).backward(np.ones(3))
    assert_close((x.grad, unused.grad), (4 * X, 0 * X))
    assert not x.grad.requires_grad
    x.grad = None
    assert_close(x.grad, 0 * X)


def test_a_released_graph_says_so_and_adds_nothing():
    x = leaf()
    y = zt.sum(x * x)
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(ValueError, match="retain_graph"):
        (y + zt.sum(x)).backward()
    assert_close(x.grad, 4 * X)


def test_updating_a_leaf_leaves_saved_values_alone():
    w = same = leaf()
    y, before = zt.sum(w * w), +w
    with zt.no_grad():
        w -= 1
    y.backward()
    assert w is same
    assert_close((w.detach(), w.grad, before), (X - 1, 2 * X, X))


@pytest.mark.parametrize("name", "iadd isub imul itruediv ifloordiv imod ipow".split())  # noqa: SIM905
def test_an_update_of_a_leaf_is_never_dropped(name):
    update, w = getattr(operator, name), leaf()
    with pytest.raises(TypeError, match="no_grad"):
        update(w, 2)
    with zt.no_grad():
        update(w, 2)
    assert_close(w, update(X.copy(), 2))


def test_no_grad_is_local_to_the_thread():
    x, seen = leaf(), []
    with zt.no_grad():
        other = threading.Thread(target=lambda: seen.append((x * 2).requires_grad))
        other.start()
        other.join()
        seen.append((x * 2).requires_grad)
    assert [*seen, (x * 2).requires_grad] == [True, False, True]


@pytest.mark.parametrize("symbol", "+ - * / // % ** @ < <= > >= == !=".split())  # noqa: SIM905
def test_operators_take_an_array_on_either_side(symbol):
    apply = eval(f"lambda a, b: a {symbol} b")
    for got in (apply(leaf(), X[::-1]), apply(X, leaf(X[::-1])), apply(X.tolist(), leaf(X[::-1]))):
        assert isinstance(got, zt.Tensor)
        assert_close(got, apply(X, X[::-1]), rtol=1e-15)


def test_repr_and_conversions():
    assert repr(leaf()) == "Tensor([1., 2., 3.], dtype=float64, requires_grad=True)"
    assert repr(zt.tensor(np.empty((0, 2), "int8"))) == "Tensor([], shape=(0, 2), dtype=int8)"
    total = leaf().sum()
    assert (f"{total:.1f}", total.item(), bool(total > 5), len(leaf())) == ("6.0", 6, True, 3)
    for twin in (pickle.loads(pickle.dumps(leaf())), copy.deepcopy(leaf())):
        assert repr(twin) == repr(leaf())


def test_a_tensor_among_other_objects():
    t = zt.tensor([[1, 2], [3, 4]])
    assert (t in [None, "auto", t], t != "auto", 3 in t, 5 in t) == (True, True, True, False)
    assert t.tolist() == [[1, 2], [3, 4]]


def test_tensors_in_nested_lists():
    def rotation(angle):
        return zt.stack([[zt.cos(angle), -zt.sin(angle)], [zt.sin(angle), 1.0]])

    assert_close(zt.jacobian(rotation)(0.0), np.array([[0.0, -1], [1, 0]]))
    assert zt.grad(lambda x: zt.sum([[[1, x]], [[x * x, 2]]]))(3.0) == 7


def assign(t):
    t[0] = 1


def add_into(t):
    total = np.zeros(3)
    total += t


def store(t):
    np.zeros(3)[:] = t


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (np.asarray, "detach"),
        (zt.Tensor.numpy, "detach"),
        (zt.tensor, "detach"),
        (zt.Tensor.tolist, "detach"),
        (lambda t: complex(t[0]), "not cmath's"),
        (lambda t: np.array([t[0], t[1]]), "zt.stack"),
        (lambda t: math.exp(t[0]), "not math's"),
        (
            lambda t: np.ravel(t[None], "K"),
            "numpy.ravel with these arguments would lose the gradient",
        ),
        (scipy.special.spence, "spence would lose the gradient"),
        (scipy.special.logsumexp, "ztensor.scipy.special"),
        (scipy.special.softmax, "ztensor.scipy.special"),
        (lambda t: scipy.special.polygamma(1, t), "polygamma|broadcast_arrays"),
        (lambda t: zt.exp(t, out=np.empty(3)), "out= would lose"),
        (lambda t: zt.exp(X, out=t), "out= would write into a Tensor"),
        (lambda t: np.sum(t, out=np.empty(())), "out="),
        (lambda t: pickle.dumps(t * 2), "pickling"),
        (assign, "only under zt.no_grad"),
        (add_into, r"array \+= tensor"),
        (store, "detach"),
    ],
)
def test_a_gradient_is_never_lost_in_silence(call, message):
    with pytest.raises(TypeError, match=message):
        call(leaf())


def test_an_untracked_tensor_passes_for_an_array():
    assert np.spacing(zt.tensor(X)).tolist() == np.spacing(X).tolist()


def test_a_reused_buffer_does_not_change_the_gradient():
    def f(x):
        factor, index, axes = np.empty(3), np.empty(2, int), [0]
        total = 0
        for k in range(3):
            factor[:], index[:] = k, k
            total += zt.sum(x * factor, axes) + zt.sum(zt.take(x, index)) + x[index].sum()
        axes[0] = 7
        argument[:] = 0
        return total + x @ x

    argument = X.copy()
    assert_close(zt.grad(f)(argument), 7 + 2 * X)


@pytest.mark.parametrize(
    "make",
    [
        lambda: array.array("q", [0, 1, 1]),
        lambda: collections.deque([0, 1, 1]),
        lambda: memoryview(np.array([0, 1, 1])),
        lambda: (ctypes.c_int * 3)(0, 1, 1),
    ],
)
def test_nor_does_a_reused_buffer_of_another_kind(make):
    buffer = make()
    pull = zt.vjp(lambda x: zt.multiply(x, buffer) ** 2 + zt.take(x, buffer), X)[1]
    buffer[0] = 2
    assert_close(pull(1.0), (np.array([1.0, 6, 6]),))


# Scale


def test_a_chain_of_200_000_ops():
    def chain(x):
        for _ in range(200_000):
            x = x + 1.0
        return x

    assert zt.grad(chain)(0.0) == 1
    assert chain(leaf(0.0)).item() == 200_000  # and is freed with no backward pass


def test_saved_values_are_released_as_the_pass_goes():
    sizes = []
    probe = zt.custom_vjp(
        lambda x: x, lambda dout, x: sizes.append(tracemalloc.get_traced_memory()[0]) or dout
    )
    y = leaf(np.ones(100_000))
    tracemalloc.start()
    try:
        for _ in range(20):
            y = zt.sin(probe(y)) + 1
        zt.sum(y).backward()
    finally:
        tracemalloc.stop()
    # Each step saves the operands of probe and sin, and nothing for the addition.
    assert 38 < sizes[0] / 800_000 < 45
    assert sizes[-1] / 800_000 < 5


# custom_vjp


def test_custom_vjp_to_second_order():
    def backward(dout, x, y, power):
        return dout * power * x ** (power - 1) * y, dout * x**power

    op = zt.custom_vjp(lambda x, y, power: np.asarray(x) ** power * y, backward)
    assert_close(op(X, 2.0, power=2), 2 * X**2)
    check_grads(lambda x, y: op(x, y, power=3), X, np.ones((2, 1)), order=2)


@pytest.mark.parametrize(
    ("backward", "error", "message"),
    [
        (lambda dout, x: None, TypeError, "a gradient for each"),
        (lambda dout, x: (dout, dout), TypeError, "a gradient for each"),
        (lambda dout, x: dout[:2], ValueError, r"shape \(2,\) for operand 0"),
        (lambda dout, x: np.negative(dout, out=dout), ValueError, "read-only"),
    ],
)
def test_a_faulty_custom_gradient_is_refused(backward, error, message):
    with pytest.raises(error, match=message):
        zt.vjp(zt.custom_vjp(np.negative, backward), X)[1](X)


def test_a_custom_op_gets_a_dout_like_its_result():
    op = zt.custom_vjp(
        lambda x: {"twice": 2 * x, "rest": (3 * x, x > 0)},
        lambda dout, x: 2 * dout["twice"] + 3 * dout["rest"][0],
    )
    assert zt.grad(lambda x: op(x)["rest"][0])(1.0) == 3


def test_a_custom_op_may_not_hide_a_tracked_tensor():
    hidden = leaf()
    with pytest.raises(TypeError, match="not among its operands"):
        zt.custom_vjp(lambda x: x * hidden, lambda dout, x: dout)(leaf())

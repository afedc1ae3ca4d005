"""A jitted function gives what the function gives, and traces no more often than it must."""

import collections
import dataclasses
import functools
import gc
import math
import pickle
import pickletools
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import special, stats

import ztensor as zt
from ztensor._compiler import conditions, evaluation
from ztensor._compiler.graph import Node
from ztensor._compiler.jit import MOST_PROGRAMS, TRACES_BEFORE_WARNING
from ztensor._core import trees

X = np.array([0.5, -1.5, 2.0])


class Counted:
    """A function that counts its calls. Under jit those are the traces."""

    def __init__(self, f):
        functools.update_wrapper(self, f)
        self.f, self.calls = f, 0

    def __call__(self, *args, **kwargs):
        self.calls += 1
        return self.f(*args, **kwargs)


def assert_same_result(got, want):
    assert trees.map_leaves(type, got) == trees.map_leaves(type, want)
    for y, z in zip(trees.leaves_of(got), trees.leaves_of(want), strict=True):
        if isinstance(z, str):
            assert y == z
        else:
            np.testing.assert_allclose(y, z, rtol=1e-13, strict=True)


def traces_of(f, *calls, transform=lambda f: f, **options):
    """Checks each call against the plain one, twice, and counts how often jit ran the function."""
    counted = Counted(f)
    jitted = zt.jit(transform(counted), **options)
    for args in calls * 2:
        assert_same_result(jitted(*args), transform(f)(*args))
    return counted.calls


def gradient_traces_of(f, *calls):
    return traces_of(f, *calls, transform=zt.value_and_grad)


def vectors(*lengths):
    return [(np.linspace(0.5, 2, n),) for n in lengths]


# Lengths


def test_one_trace_serves_every_size(rng):
    def loss(w, x):
        return np.sum(np.log1p(np.exp(x @ w))) + np.sum(zt.ones(x.shape[0]) * w[0])

    calls = [(rng.normal(size=k), rng.normal(size=(n, k))) for n, k in [(0, 2), (5, 3), (1, 1)]]
    assert gradient_traces_of(loss, *calls) == 1


def test_a_mask_gives_a_length_that_depends_on_the_data():
    calls = [(X,), (-X,), (-abs(X),), (X[:0],)]
    assert gradient_traces_of(lambda x: np.sum(np.log(x[x > 0])), *calls) == 1


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.sum(x) / len(x),
        lambda x: sum(x[i] * i for i in range(x.shape[0])),
        lambda x: np.sum((np.zeros(x.shape) + x) ** 2),
        lambda x: sum(y * y for y in x),
        lambda x: x @ np.arange(x.size),
        lambda x: np.sum(x) * len(x[1:] * 2),
        lambda x: np.sum(x) * len([1.0] * x.shape[0]),
        lambda x: np.sum(x) * {2: 1.0}.get(x.shape[0], 5.0),
        lambda x: np.sum(x) * math.log(x.shape[0]),
    ],
)
def test_a_length_that_python_asks_for_is_a_condition(f):
    assert gradient_traces_of(f, *vectors(2, 3, 2), (X,)) == 2


def test_other_lengths_stay_open():
    def loss(theta, y):
        mean, log_scale = theta
        return np.sum(((y - mean) / np.exp(log_scale)) ** 2)

    assert gradient_traces_of(loss, *[(X[:2], y) for (y,) in vectors(4, 0, 9)]) == 1
    with pytest.raises(ValueError, match="too many values to unpack"):
        zt.jit(zt.grad(loss))(X, X)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: zt.unstack(x)[-1],
        lambda x: np.squeeze(x[:, None]),
        lambda x: zt.unstack(x[x > 0.6]),
        zt.hessian(zt.prod),
        zt.jacobian(lambda x: np.outer(x, np.sin(x))),
        zt.grad(lambda x: x[:1] ** 2),
    ],
)
def test_what_needs_every_length_is_traced_again_with_them(f):
    # The attempt with unknown lengths is made once.
    assert traces_of(f, *vectors(2, 3, 2)) == 3


def test_a_false_alarm_of_unknown_lengths_is_not_given():
    def f(x):
        y = x * 2
        first = y[:1]
        first += 1
        return np.sum(y[1:]) + np.sum(first)

    assert gradient_traces_of(f, (X,)) == 2


def test_a_length_of_an_argument_is_checked_before_any_op_runs():
    seen = []
    spy = zt.custom_vjp(lambda x: seen.append(len(np.asarray(x))) or x, lambda dout, x: dout)
    f = zt.jit(lambda x: spy(x) * len(x))
    f(X), f(X[:2]), seen.clear()
    f(X)
    assert seen == [3]


# Numbers


def test_numbers_stay_weak_and_need_no_new_trace():
    x = X.astype("float32")
    calls = [(x, 0.5, 2, True), (x, -3.0, 7, False), (x, math.inf, 0, True)]
    assert traces_of(lambda x, a, n, flag: (x * a + n, a * 2 - n, x[:n] * flag), *calls) == 1


def test_a_float_is_differentiated_as_float64():
    x = X.astype("float32")
    assert gradient_traces_of(lambda a, x: np.sum(a * x) ** 2, (0.1, x), (3.0, x)) == 1


def test_each_kind_of_number_has_its_own_trace():
    calls = [(X.astype("int8"), y) for y in (1, 1.0, True, np.float32(1), np.int64(1), np.array(1))]
    assert traces_of(lambda x, y: x + y, *calls) == len(calls)


ON_INTEGERS = """
n & 1; 6 | n; n << 2; 1 << n; ~n; divmod(n, 2); divmod(7, n); round(n / 3, 1); 2**n; 2**-n
n == None; n in {2}; str(n); f'{n}|{n:3}'; (0,) * n; 'ab' * n; max(n, 2.5); n.bit_length()
np.sum(np.ones((2,) * 4) * x[0], axis=n); zt.leaky_relu(x, n / 10); [1] * np.sum(x[:n] > 0)
zt.polygamma(x, n); zt.softmax(np.ones((1, 2, 3, 4)), n); (n / 2).__trunc__()
isinstance(n, int); isinstance(n / 2, int); isinstance(n / 2, float); np.isscalar(n)
"""


@pytest.mark.parametrize("expression", ON_INTEGERS.strip().replace("\n", "; ").split("; "))
def test_an_integer_behaves_as_pythons(expression):
    def f(x, n):
        return eval(expression, {"np": np, "zt": zt, "x": x, "n": n})

    assert traces_of(f, (X, 2), (X, 3)) <= 3


# Branches


def test_each_way_through_the_branches_is_traced_once():
    def loss(theta, y):
        if theta[1] <= 0:
            return np.inf
        return np.sum((y - theta[0]) ** 2) / theta[1] if np.sum(y) else theta[0] * 3

    calls = [(np.array([m, s]), y) for m in (0.0, 1.0) for s in (2.0, -1.0) for y in (X, -X, X[:0])]
    assert gradient_traces_of(loss, *calls) == 3


def test_a_while_loop_is_traced_for_each_count():
    def halved(x):
        while np.max(x) > 1:
            x = x / 2
        return np.sum(x**2)

    assert gradient_traces_of(halved, (X,), (X * 3,), (X * 0.9,), (X * 3.5,)) == 2


def test_int_is_a_condition_on_the_integer_alone():
    assert traces_of(lambda x: x * int(x[2]), (X,), (X + 0.5,), (X + 1,)) == 2


def test_item_tells_zeros_apart_and_takes_nan_for_itself():
    calls = [(np.array([y]),) for y in (0.0, -0.0, np.nan, -np.nan)]
    assert traces_of(lambda x: math.atan2(x.item(), -1), *calls) == 3


def test_the_truth_of_several_elements_is_numpys_error():
    f = zt.jit(lambda x: x if x > 0 else -x)
    assert f(X[:1]) == 0.5
    with pytest.raises(ValueError, match="truth value of an array"):
        f(X)


def test_a_branch_on_a_gradient():
    def step(x):
        gradient = zt.grad(lambda x: np.sum(np.log(x**2)))(x)
        return x - gradient if np.sum(gradient) > 0 else x

    assert traces_of(step, (X,), (-X,), (2 * X,)) == 2


def test_a_branch_guards_the_op_after_it():
    assert traces_of(lambda x, i: x[i] if i < x.shape[0] else x[0], (X, 1), (X, 7), (X, 2)) == 2


def test_an_error_that_the_function_raises_is_raised_in_each_call():
    @zt.jit
    def f(x):
        if np.any(x < 0):
            raise ArithmeticError("negative")
        return x + 1

    for _ in range(2):
        with pytest.raises(ArithmeticError, match="negative"):
            f(X)
        assert_same_result(f(abs(X)), abs(X) + 1)


@pytest.mark.parametrize("signs", [(1, -1), (-1, 1)])
@pytest.mark.parametrize("use", [np.sum, lambda _: 1.0, lambda y: 1.0 if y[0, 0] > 0 else 2.0])
def test_the_function_may_catch_an_ops_error(use, signs):
    def f(a):
        try:
            return use(np.linalg.cholesky(a))
        except np.linalg.LinAlgError:
            return np.inf

    traces_of(f, *[(sign * np.eye(2),) for sign in signs])


# Other libraries

DAWSON = zt.custom_vjp(special.dawsn, lambda dout, x: dout * (1 - 2 * x * special.dawsn(x)))


def test_a_custom_vjp_that_calls_a_library_is_called_back():
    assert gradient_traces_of(lambda x: np.sum(DAWSON(2 * x) ** 2), *vectors(3, 0, 5), (X,)) == 1
    assert str(zt.jit(zt.grad(DAWSON)).program(1.0)).count("call back") == 1


def test_a_custom_vjp_in_ops_is_traced():
    clipped = zt.custom_vjp(lambda x: x * 2, lambda dout, x: zt.clip(dout, -1, 1))
    f = zt.jit(zt.grad(lambda x: np.sum(clipped(x) * 5)))
    assert f(X).tolist() == [1, 1, 1]
    assert "call back" not in str(f.program(X))


@pytest.mark.parametrize(
    "forward",
    [
        lambda x, power: np.asarray(x) ** power,
        lambda x, power: np.array([math.pow(y, power) for y in x]),
        lambda x, power: x**power if x.flags.aligned else None,
        lambda x, power: x**power if np.all(x > -9) else None,
    ],
)
def test_a_rule_that_reads_its_data_freezes_none(forward):
    op = zt.custom_vjp(forward, lambda dout, x, power: dout * power * forward(x, power - 1))
    calls = [(X, 2), (X + 1, 3), (X[:2], 2)]
    assert gradient_traces_of(lambda x, n: np.sum(op(x, power=n)), *calls) == 1


def test_a_custom_jvp_that_calls_a_library():
    dawson = zt.custom_jvp(lambda x: special.dawsn(x))
    dawson.defjvps(lambda v, y, x: v * (1 - 2 * x * special.dawsn(np.asarray(x))))
    assert gradient_traces_of(lambda x: np.sum(dawson(x) ** 2), (X,), (X[1:] * 2,)) == 1
    assert traces_of(lambda x: zt.jvp(dawson, (x,), (x,)), (X,), (X[1:] * 2,)) == 1


@pytest.mark.parametrize(("transform", "traces"), [(zt.jacrev, 2), (zt.jacfwd, 2), (zt.vmap, 1)])
def test_a_callback_under_another_transform(transform, traces):
    assert traces_of(DAWSON, (X,), (2 * X,), transform=transform) == traces


def test_a_callback_may_give_other_lengths_ranks_and_dtypes():
    def distinct(x):
        found = np.unique(np.asarray(x))
        return found if len(found) > 1 else found[0].astype("float32")

    op = zt.custom_vjp(distinct, lambda dout, x: x)
    calls = [(X,), (X[[0, 0, 1]],), (np.ones(3),)]
    assert traces_of(lambda x: op(x) * 2, *calls) == 2


def test_a_callback_cannot_write_to_its_operand_and_may_reuse_its_buffer():
    buffer = np.zeros(3)

    def double(x):
        assert not x.flags.writeable
        return np.multiply(x, 2, out=buffer)

    op = zt.custom_vjp(double, lambda dout, x: 2 * dout)
    assert zt.jit(lambda x: op(x) + op(x + 1))(X).tolist() == (4 * X + 2).tolist()


def test_numpys_other_functions_are_called_back(rng):
    def loss(w, y):
        levels = y[np.flatnonzero(y == y.max())]
        codes = np.digitize(y, levels, right=True)
        scale = np.spacing(y)[-1] + special.dawsn(levels[0]) + np.allclose(y, 1)
        return np.sum(np.sort(w)[codes] * y) * scale

    calls = [(rng.normal(size=4), rng.integers(1, 5, n) * 1.0) for n in (6, 1, 9)]
    assert gradient_traces_of(loss, *calls) == 1


@pytest.mark.parametrize(
    "read",
    [np.asarray, stats.norm.logpdf, lambda y: np.array(y.tolist()), lambda y: X[(y > 0) * 1]],
)
def test_an_array_that_leaves_the_trace_is_a_condition(read):
    y = np.array([0.0, np.nan, 1.0])
    calls = [(X, y), (2 * X, y.copy()), (X, y - 2), (X[:1], y[:1])]
    assert gradient_traces_of(lambda w, y: np.sum(w * np.nan_to_num(read(y))), *calls) == 3


def test_a_condition_on_an_array_tells_zeros_apart_and_does_not_broadcast():
    calls = [(y,) for y in (np.zeros(2), -np.zeros(2), np.zeros(1))]
    assert traces_of(lambda y: np.copysign(1, np.asarray(y)), *calls) == 3


def test_pandas_objects_arrive_as_they_are():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"x": [1.0, np.nan, 4.0], "y": X}, index=[2, 0, 1])
    counted = Counted(lambda w, frame: np.sum(w * frame["y"]) * frame.x.std() + frame.y[0] * w[0])
    f = zt.jit(zt.value_and_grad(counted))
    for change in (None, None, 7.0):
        frame.iloc[0, 0] = change or frame.iloc[0, 0]
        assert_same_result(f(X, frame), zt.value_and_grad(counted.f)(X, frame))
    assert counted.calls == 2
    assert gradient_traces_of(lambda w: np.sum(w**2), (frame["y"],), (frame["y"] * 2,)) == 2


@pytest.mark.parametrize(
    ("f", "cause"),
    [
        (lambda x: x.view(), "view"),
        (lambda x: collections.deque([x * 2]), "returns a deque"),
        (
            lambda x: zt.custom_vjp(lambda y: np.asarray(x) * y, abs)(x + 1),
            "not among its operands",
        ),
    ],
)
def test_what_cannot_be_traced_runs_as_it_is_and_warns_once(f, cause):
    jitted = zt.jit(f)
    with pytest.warns(RuntimeWarning, match=f"cannot be traced.*{cause}") as caught:
        np.testing.assert_array_equal(jitted(X), f(X))
    assert [w.filename for w in caught] == [__file__]
    np.testing.assert_array_equal(jitted(X + 1), f(X + 1))
    with pytest.raises(TypeError, match=f"no Program.*{cause}"):
        jitted.program(X)


@pytest.mark.parametrize("statement", ["x += 1", "x[:] = x + 1"])
def test_an_update_of_an_argument_is_not_lost(statement):
    x = X.copy()
    with pytest.warns(RuntimeWarning, match="changes its argument x in place"):
        zt.jit(lambda x: exec(statement, {"x": x}))(x)
    assert x.tolist() == (X + 1).tolist()


# Arguments and results


@dataclasses.dataclass
class Layer:
    weights: np.ndarray
    power: int = dataclasses.field(metadata={"static": True})


def test_trees_and_static_fields():
    def loss(p, data):
        return np.sum(p["layer"].weights ** p["layer"].power * data[0]) * p["b"][0] + data[1]

    calls = [({"layer": Layer(X * b, n), "b": [b]}, (X, 1)) for n in (2, 3) for b in (1.0, 2.0)]
    assert gradient_traces_of(loss, *calls) == 2


def test_lists_are_trees_as_under_grad():
    calls = [([1.0, 2.0], [3, 4]), ([0.5, 1.0], [5, 6])]
    assert gradient_traces_of(lambda w, y: np.sum(zt.multiply(w, y) ** 2), *calls) == 1


def test_keywords_in_any_order():
    counted = Counted(lambda x, *, a, b: x * a - b)
    f = zt.jit(counted)
    assert_same_result([f(X, a=2.0, b=1.0), f(X, b=2.0, a=1.0)], [X * 2 - 1, X - 2])
    assert counted.calls == 1


def test_what_is_no_array_selects_a_trace_and_may_be_returned():
    def f(x, name, function, nothing):
        return {"name": name.upper(), "y": (function(x), None, 3), "given": nothing}

    calls = [(X, "a", np.sin, None), (X, "b", np.sin, None), (X, "a", np.cos, None)]
    assert traces_of(f, *calls, (2 * X, "a", np.sin, None)) == 3


def test_static_arguments():
    def f(x, how):
        return x * len(repr(how))

    statics = [1, 1.0, True, 0.0, -0.0, math.nan, (1,), (1.0,), [1], np.ones(2), np.ones(3)]
    for argnums in (1, [-1]):
        assert traces_of(f, *[(X, how) for how in statics], static_argnums=argnums) == len(statics)
    assert_same_result(zt.jit(f, static_argnums=1)(X, how=10), X * 2)


def test_a_change_inside_a_static_argument_is_seen():
    f, table = zt.jit(lambda x, table: x * table[0].sum(), static_argnums=1), [np.ones(2)]
    f(X, table)
    table[0][0] = 5
    assert_same_result(f(X, table), X * 6)


def test_results_are_the_callers_own():
    f, x = zt.jit(lambda x: (x, np.ones(2))), X.copy()
    for y in f(x):
        y[0] = 9
    assert_same_result(f(x), (X, np.ones(2)))


def test_closed_over_arrays_and_random_draws_are_fixed(rng):
    table = np.ones(3)
    f = zt.jit(lambda x: x * table + rng.normal())
    first = f(X)
    table[:] = 2
    assert_same_result(f(X), first)


def test_a_generator_among_the_arguments_draws_anew():
    f, generator = zt.jit(lambda x, rng: x + rng.normal()), np.random.default_rng(0)
    want = [X + draw for draw in np.random.default_rng(0).normal(size=2)]
    assert_same_result([f(X, generator), f(X, generator)], want)


def test_no_argument_is_kept_alive():
    f, x = zt.jit(zt.grad(lambda x: np.sum(np.log(x)) if x[0] > 0 else x[0])), np.ones(3)
    f(x)
    reference = weakref.ref(x)
    del x
    gc.collect()
    assert reference() is None


@zt.jit
def decorated(x):
    """Its docstring."""
    return x * 2


class Model:
    def __init__(self, scale):
        self.scale = scale

    @zt.jit(static_argnums=2)
    def predict(self, x, n):
        return self.scale * x ** (n if type(n) is int else 0)


def test_as_a_decorator():
    assert (decorated.__name__, decorated.__doc__) == ("decorated", "Its docstring.")
    assert_same_result([Model(s).predict(X, 2) for s in (1, 3)], [X**2, 3 * X**2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: zt.jit(3), "takes a function, not int"),
        (lambda: zt.jit(abs, static_argnums="x"), "static_argnums must hold integers"),
        (lambda: zt.jit(abs, static_argnums=1.0), "static_argnums must hold integers"),
        (lambda: zt.jit(len)(collections.deque([lambda: 0])), "neither hashed nor pickled"),
        (lambda: decorated(X, X), "takes 1 positional argument"),
        (lambda: zt.jit(zt.grad(np.sum))(2), "must be floating"),
        (lambda: zt.jit(zt.grad(lambda x: np.asarray(x).sum()))(X), "would lose the gradient"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_a_traced_value_that_is_kept_says_so():
    kept = []
    zt.jit(kept.append)(X)
    with pytest.raises(TypeError, match="outlived the call"):
        np.asarray(kept[0])


# Transforms and Tensors


def branching(x):
    return np.sum(np.sin(x) * x) if len(x) > 1 else np.sum(x)


@pytest.mark.parametrize(
    "transform",
    [
        zt.grad,
        zt.hessian,
        zt.jit,
        lambda f: lambda x: zt.jvp(f, (x,), (x,)),
        lambda f: lambda x: zt.vmap(f)(np.outer(x, x)),
        lambda f: zt.program(f, zt.Spec(3, float)),
        lambda f: zt.jit(zt.grad(f)),
    ],
)
def test_a_transform_of_a_jitted_function(transform):
    assert_same_result(transform(zt.jit(branching))(X), transform(branching)(X))


def test_it_may_close_over_what_a_transform_follows():
    assert zt.grad(lambda w: zt.jit(lambda x: np.sum(w * x))(X))(2.0) == X.sum()


def test_tensors_give_tensors(on_device):
    f = zt.jit(zt.value_and_grad(lambda x: np.sum(x**2) if x[0] > 0 else x[1]))
    for x, want in [(X, 2 * X), (-X, np.eye(3)[1])]:
        value, gradient = f(given := on_device(x))
        assert (value.device, gradient.device) == (given.device,) * 2
        assert gradient.tolist() == want.tolist()


def test_backward_passes_through():
    x = zt.tensor(X, requires_grad=True)
    zt.jit(branching)(x).backward()
    assert_same_result(x.grad.numpy(), zt.grad(branching)(X))


def test_specs_give_specs():
    assert decorated(zt.Spec((None, 2), "float32")) == zt.Spec((None, 2), "float32")


def test_an_infinite_derivative_is_checked_without_another_trace():
    counted = Counted(lambda x: np.sum(np.sqrt(x) ** 2) + np.sum(np.sqrt(x * [0.0, 1.0])))
    f = zt.jit(zt.grad(counted))
    assert_same_result(f(np.array([1.0, 4.0])), np.array([1.0, 1.25]))
    with pytest.warns(zt.GradientWarning, match="sqrt: its derivative is infinite"):
        f(np.array([0.0, 4.0]))
    assert counted.calls == 1


def test_checks_are_traced_only_once_a_call_needs_them(monkeypatch):
    made, original = [], Node.__init__
    monkeypatch.setattr(Node, "__init__", lambda *a, **k: made.append(a[1]) or original(*a, **k))
    f = zt.jit(zt.grad(lambda x: np.sum(np.where(x > 0, np.sqrt(x), 0))))
    f(np.ones(2))
    assert zt.isfinite not in made
    assert f(np.zeros(2)).tolist() == [0, 0]
    assert zt.isfinite in made


# The Program


def test_the_program_can_be_read_called_and_pickled():
    f = zt.jit(lambda p, mode, a: p["w"] * a if a > 0 and mode == "scale" else p["w"])
    x = X.astype("float32")
    program = f.program({"w": x}, "scale", 2.0)
    assert program is f.program({"w": x[:1]}, "scale", 3.0)
    assert program is not f.program({"w": x}, "scale", -3.0)
    assert program.inputs == (zt.Spec((None,), "float32"), float)
    assert "argument p['w']" in str(program)
    for each in (program, pickle.loads(pickle.dumps(program))):
        assert_same_result(each(x, 4.0), x * 4)
        with pytest.raises(ValueError, match="was True, and here it is not"):
            each(x, -1.0)
        with pytest.raises(ValueError, match="argument a must be a Python float, not int"):
            each(x, 1)


def test_the_derivative_of_the_program_is_right_or_refused():
    def loss(x):
        return np.sum(DAWSON(x)) if x[0] > 0 else x[0]

    assert_same_result(zt.grad(zt.jit(loss).program(X))(X), 1 - 2 * X * special.dawsn(X))
    in_library = zt.custom_vjp(np.sin, lambda dout, x: dout * np.cos(np.asarray(x)))
    for f in (
        lambda x: np.ravel(x[None], "K")[0],
        lambda x: np.asarray(x).sum(),
        lambda x: zt.grad(in_library)(x[0]),
    ):
        with pytest.raises(NotImplementedError, match="differentiate the jitted function"):
            zt.grad(zt.jit(f).program(X))(X)


def test_a_program_with_a_callback_refuses_to_pickle():
    with pytest.raises(TypeError, match="pickle the jitted function"):
        pickle.dumps(zt.jit(DAWSON).program(X))


@pytest.mark.parametrize("f", [decorated, zt.jit(zt.grad(branching)), zt.jit(np.sum, 1)])
def test_it_pickles_by_public_names(f):
    want, data = f(X), pickle.dumps(f)
    assert not [x for _, x, _ in pickletools.genops(data) if "ztensor._" in str(x)]
    assert_same_result(pickle.loads(data)(X), want)


# The cache and the limits


@pytest.mark.parametrize(
    ("f", "argument", "cause"),
    [
        (lambda x: x / len(x), np.ones, "axis 0 of x had another length"),
        (lambda x: math.exp(x), float, r"float\(\) at .*test_jit.py:\d+ met another value"),
        (lambda x: x, str, "argument 0 had another"),
    ],
)
def test_tracing_again_and_again_warns_once_and_says_why(f, argument, cause):
    jitted = zt.jit(f)
    for n in range(TRACES_BEFORE_WARNING):
        jitted(argument(n + 1))
    with pytest.warns(RuntimeWarning, match=f"traced again.*{cause}") as caught:
        jitted(argument(99))
    assert [w.filename for w in caught] == [__file__]
    for n in range(2 * TRACES_BEFORE_WARNING):
        jitted(argument(n + 100))


@pytest.mark.filterwarnings("ignore:jit.*traced again")
def test_the_cache_drops_what_was_used_least_recently():
    f = zt.jit(counted := Counted(lambda x: x / len(x)))
    for n in range(2, MOST_PROGRAMS + 2):
        f(np.ones(1)), f(np.ones(n))
    assert counted.calls == MOST_PROGRAMS + 1
    f(np.ones(1)), f(np.ones(3))
    assert counted.calls == MOST_PROGRAMS + 1
    f(np.ones(2))
    assert counted.calls == MOST_PROGRAMS + 2


def test_threads_share_a_function():
    def loss(x):
        return np.sum(np.where(x > 0, np.sqrt(x), 0)) if x[0] > 0 else np.sum(x**2) / len(x)

    f, barrier = zt.jit(zt.grad(loss)), threading.Barrier(4)

    def work(k):
        barrier.wait()
        for i in range(40):
            x = np.array([(-1.0) ** (i + k), 0.0, i, k])[: 2 + i % 2]
            assert_same_result(f(x), zt.grad(loss)(x))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_an_endless_loop_meets_the_limit(monkeypatch):
    assert conditions.MOST_STEPS == 2**22
    monkeypatch.setattr(conditions, "MOST_STEPS", 500)

    def endless(x):
        while True:
            try:
                x = x + 1
            except ValueError:
                return x

    with pytest.raises(ValueError, match="limit of 500 steps"):
        zt.jit(endless)(X)


def recurrence(x, steps):
    out = zt.zeros_like(x, shape=steps + 1)
    for t in range(steps):
        y = np.log1p(out[t] + x[0]) / 2
        out[t + 1] = y if y > 0 else -y
    return np.sum(out)


def test_an_unrolled_loop_with_branches_takes_linear_work(monkeypatch):
    runs, original = [], Node.run
    monkeypatch.setattr(Node, "run", lambda *a, **k: runs.append(0) or original(*a, **k))

    def work(steps):
        runs.clear()
        tracemalloc.start()
        try:
            found = zt.jit(zt.grad(recurrence), static_argnums=1)(X, steps)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert_same_result(found, zt.grad(recurrence)(X, steps))
        return np.array([len(runs), peak])

    assert (work(400) < 4.5 * work(100)).all()


def test_the_trace_drops_old_values_and_computes_them_again_if_asked(monkeypatch):
    monkeypatch.setattr(evaluation, "MOST_BYTES", 0)
    monkeypatch.setattr(evaluation, "FEWEST_VALUES", 8)

    def f(x):
        early = y = np.cos(x + 1)
        while y[0] < 100:
            y = y + 1
        return y[0] if early[0] > 0.5 else y[1]

    x = np.zeros(100_000)
    tracemalloc.start()
    try:
        assert traces_of(f, (x,)) == 1
        assert tracemalloc.get_traced_memory()[1] < 30 * x.nbytes
    finally:
        tracemalloc.stop()

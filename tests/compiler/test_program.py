"""Tracing, and what a Program takes, gives and refuses."""

import concurrent.futures
import functools
import math
import pickle
import textwrap

import mixture_of_experts
import numpy as np
import pytest
from scipy import special

import ztensor as zt
from support import LAYOUTS, arrays_in, assert_same, lookup, lookup_backward, map_arrays
from support.specs import SPECS
from support.specs.base import Maker
from support.tracing import assert_describes, assert_like_eager, exact, vague
from ztensor._core import trees

ROWS = zt.Spec((None, 3), "float64")
WEIGHTS = {"w": zt.Spec((3, 2), "float64"), "b": [zt.Spec((2,), "float64"), None]}


def loss(weights, x):
    return zt.sum(zt.gelu(x @ weights["w"] + weights["b"][0]) ** 2) / (x.shape[0] + 1)


def weights_from(rng):
    return {"w": rng.normal(size=(3, 2)), "b": [rng.normal(size=2), None]}


def from_tensors(tree):
    if isinstance(tree, dict):
        tree = list(tree.values())
    if isinstance(tree, list | tuple):
        return [from_tensors(branch) for branch in tree]
    return tree.numpy() if isinstance(tree, zt.Tensor) else tree


@pytest.mark.parametrize("spec", SPECS, ids=str)
def test_every_op_and_its_gradient(spec, on_device):
    op, dtype = lookup(zt, spec.name), np.dtype("float32" if "float32" in spec.dtypes else "int16")

    def run(operands, arrays, constants):
        def total(operands):
            parts = op(*operands, **arrays, **constants)
            parts = parts if isinstance(parts, list | tuple) else [parts]
            return sum(zt.sum((y * y).real) for y in parts) + zt.sum(zt.zeros(1))

        has_gradient = lookup_backward(zt, spec.name) and spec.name != "where"
        has_gradient = has_gradient and all(x.dtype == "float32" for x in floats)
        return op(*operands, **arrays, **constants), has_gradient and zt.grad(total)(operands)

    for operands, parameters in list(spec.calls(Maker(dtype)))[::2]:
        floats = arrays_in(operands)
        if len(floats) < len(operands):
            continue
        arrays = {key: x for key, x in parameters.items() if isinstance(x, np.ndarray)}
        f = functools.partial(
            run, constants={k: v for k, v in parameters.items() if k not in arrays}
        )
        spec_of = exact if spec.name in ("unstack", "squeeze") else vague
        program = zt.program(f, *map_arrays(spec_of, (operands, arrays)))
        moved = map_arrays(on_device, (operands, arrays))
        assert_same(from_tensors(program(*moved)), from_tensors(f(*moved)))


def test_one_trace_serves_every_size(rng, on_device):
    calls = []
    step = zt.value_and_grad(lambda *args: calls.append(1) or loss(*args))
    program, weights = zt.program(step, WEIGHTS, ROWS), weights_from(rng)
    assert program.inputs == (WEIGHTS, ROWS)
    assert program.outputs == (zt.Spec((), "float64"), WEIGHTS)
    for rows in (0, 1, 2, 77, 3000):
        moved = map_arrays(on_device, (weights, rng.normal(size=(rows, 3))))
        assert_same(from_tensors(program(*moved)), from_tensors(zt.value_and_grad(loss)(*moved)))
    assert calls == [1]


TABLE = np.arange(40.0)
USES_OF_LENGTHS = {
    "divide": lambda x: zt.astype(x, "float32") * 2 / (x.shape[0] + 0.5) - x.size,
    "arithmetic": lambda x: x * (abs(-x.shape[0]) ** 2 // 2 % 5) + 2 ** x.shape[0],
    "numpy": lambda x: np.float32(2) * x.shape[0] * x / np.sqrt(1 + x.shape[1]),
    "compare": lambda x: zt.where(x.shape[0] > 1, x, -x) * 2 + (x < x.shape[0]),
    "reshape": lambda x: x.reshape(x.shape[1], 1, x.shape[0]),
    "create": lambda x: zt.eye(x.shape[0], k=x.shape[1] - 2) @ x + zt.full(x.shape, x.shape[0]),
    "arange": lambda x: x + zt.take(TABLE, zt.arange(x.shape[0]))[:, None],
    "slice": lambda x: x[: x.shape[0] // 2, [x.shape[1] - 1, 0]] + x[x.shape[0] :].sum(),
    "roll": lambda x: zt.roll(zt.tile(x, (x.shape[0], 1)), x.shape[0] + 1),
    "mask": lambda x: x[x > 0] * x[x[:, 0] > 0].shape[0],
    "joint": lambda x: x[zt.arange(x.shape[0]), zt.argmax(x, 1)],
    "segments": lambda x: zt.segment_sum(x, zt.argmax(x, 1), zt.max(zt.argmax(x, 1), empty=0) + 1),
    "diag": lambda x: np.diag(x[:, 0], 1),
    "power": lambda x: zt.matrix_power(x.T @ x, x.shape[0]),
    "like": lambda x: zt.where(x > 0, zt.full_like(x, x.shape[0]), zt.zeros_like(x)) * x,
    "lists": lambda x: zt.add([x[:, 0], x[:, 1]], [[1], [2]]) + np.average(x, 1, x * x + 1),
}


@pytest.mark.parametrize("name", USES_OF_LENGTHS)
def test_unknown_lengths_can_be_computed_with(name, rng, device, on_device):
    f = USES_OF_LENGTHS[name]
    ulps = 0 if device == "cpu" else 4  # the reference is the CPU, which sums in another order
    for function in (f, zt.grad(lambda x: zt.sum(zt.sin(f(x))))):
        program = zt.program(function, zt.Spec((None, None), "float64"))
        for rows in (0, 1, 5):
            x = rng.normal(size=(rows, 3))
            want = function(zt.tensor(x)).numpy()
            assert_same(program(on_device(x)).numpy(), want, ulps)
            assert_describes(program.outputs, want)


def test_a_traced_shape_compares_like_its_spec():
    seen = []
    program = zt.program(lambda x: seen.append(x.shape == (None, 3)) or x.shape[0] / 2, ROWS)
    assert (seen, program(np.ones((5, 3)))) == ([True], 2.5)


def test_a_length_too_large_for_an_integer_dtype_is_refused_as_in_the_eager_call():
    program = zt.program(lambda x: (x + x.shape[0]) * 2, zt.Spec((None,), "int8"))
    assert_same(program(np.ones(3, "int8")), np.full(3, 8, "int8"))
    with pytest.raises(OverflowError, match="add: y"):
        program(np.ones(128, "int8"))


def test_higher_derivatives(rng):
    def f(w, x):
        return zt.mean(zt.logsumexp(zt.tanh(x * w + w) * w, 1) + zt.softplus(x @ w), empty=0)

    program = zt.program(zt.hessian(f), zt.Spec(3, "float64"), ROWS)
    for rows in (0, 1, 6):
        w, x = rng.normal(size=3), rng.normal(size=(rows, 3))
        assert_same(program(w, x), zt.hessian(f)(w, x), ulps=4)


@pytest.mark.parametrize("spec", [s for s in SPECS if lookup_backward(zt, s.name)], ids=str)
def test_second_derivatives_of_every_op(spec):
    def slope(operands):
        def total(operands):
            parts = lookup(zt, spec.name)(*operands, **parameters)
            return sum(
                zt.sum((y * y).real)
                for y in (parts if isinstance(parts, list | tuple) else [parts])
            )

        return sum(zt.sum(zt.sin(dx)) for dx in trees.leaves_of(zt.grad(total)(operands)))

    needs_lengths = spec.name in ("unstack", "squeeze", "prod", "nanprod", "linalg.det")
    for operands, parameters in list(spec.calls(Maker(np.dtype("float64"))))[3::5]:  # noqa: B007
        if all(getattr(x, "dtype", None) == "float64" for x in trees.leaves_of(operands)):
            program = zt.program(
                zt.grad(slope), map_arrays(exact if needs_lengths else vague, operands)
            )
            assert_same(program(operands), zt.grad(slope)(operands), ulps=2)


def test_experts_whose_loads_depend_on_the_data(rng):
    def loss(weights, tokens):
        gates, total = zt.softmax(tokens @ weights["router"]), 0.0
        for expert, (up, down) in enumerate(zip(weights["up"], weights["down"], strict=True)):
            mine = np.argmax(gates, axis=1) == expert
            total += np.sum(gates[mine, expert, None] * (zt.gelu(tokens[mine] @ up) @ down) ** 2)
        return total

    weights, step = mixture_of_experts.initialise(rng), zt.value_and_grad(loss)
    tokens = zt.Spec((None, mixture_of_experts.WIDTH), "float64")
    program = zt.program(step, map_arrays(exact, weights), tokens)
    for count in (0, 2, 900):
        x = rng.normal(size=(count, mixture_of_experts.WIDTH))
        assert_same(from_tensors(program(weights, x)), from_tensors(step(weights, zt.tensor(x))))


def test_a_custom_gradient_is_traced(rng):
    clipped = zt.custom_vjp(lambda x: x * 2, lambda dout, x: zt.clip(dout, -1, 1))
    assert_like_eager(zt.grad(lambda x: zt.sum(clipped(x) ** 2)), rng.normal(size=(4, 2)))


def test_what_was_unknown_is_checked_when_the_data_comes():
    vector = zt.Spec((None,), "float64")
    with pytest.raises(ValueError, match=r"multiply: x of shape \(2,\) and y of shape \(3,\)"):
        zt.program(lambda x, y: zt.exp(x) * y + 1, vector, vector)(np.ones(2), np.ones(3))
    with pytest.raises(ValueError, match="empty="):
        zt.program(zt.max, vector)(np.ones(0))
    for num in (0, 2):
        with pytest.raises(ValueError, match=f"num is {num}"):
            zt.program(functools.partial(zt.unstack, num=num), vector)(np.ones(3))


def test_no_dtype_depends_on_the_data():
    program = zt.program(
        lambda x, n: zt.matrix_power(x, n - 1), zt.Spec((2, 2), "int64"), zt.Spec((), "int64")
    )
    assert_same(program([[1, 1], [0, 1]], 4), np.array([[1, 3], [0, 1]]))
    with pytest.raises(ValueError, match="negative"):
        program([[1, 1], [0, 1]], 0)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: x if x.sum() > 0 else -x, "control flow.*once, without data.*zt.where"),
        (lambda x: x if x.shape[0] else -x, "control flow"),
        (lambda x: max(x.shape[0], 1), "control flow"),
        (lambda x: list(x), r"unknown length.*x\.shape\[0\]"),
        (lambda x: x / len(x), r"x\.shape\[0\]"),
        (lambda x: range(x.shape[0]), "zt.arange"),
        (lambda x: np.zeros(x.shape), "zt.zeros"),
        (lambda x: math.exp(x[0, 0]), "not math's"),
        (lambda x: x.sum().item(), r"\.item\(\)"),
        (lambda x: TABLE[zt.argmax(x, 1)], "zt.take"),
        (lambda x: special.dawsn(x), "dawsn, which is not among"),
        (lambda x: zt.exp(x, out=x), "out="),
        (lambda x: np.digitize(x, [0]), "digitize"),
        (lambda x: {x}, "must return arrays.*not set"),
        (zt.grad(lambda x: x.sum() / len(x)), r"x\.shape\[0\]"),
        (zt.grad(lambda x: x.sum() if x[0, 0] > 0 else 0.0), "control flow"),
        (zt.grad(lambda x: np.sum(x * np.digitize(x, [0]))), "needs the data"),
        (lambda x: x + ROWS, "make it an argument"),
        (lambda x: ROWS + x, "cannot be combined"),
        (lambda x: zt.zeros(x.sum()), "shape must be made of integers"),
        (lambda x: zt.polygamma(x, x.shape[0]), "n must be known"),
        (lambda x: x * zt.tensor(2.0, requires_grad=True), "tracked Tensor"),
    ],
)
def test_what_needs_data_is_refused_when_traced(f, message):
    with pytest.raises(TypeError, match=message):
        zt.program(f, ROWS)


def test_a_traced_value_cannot_outlive_its_trace():
    kept = []
    zt.program(kept.append, ROWS)
    for use in (lambda: kept[0] + 1, lambda: zt.program(lambda x: x + kept[0], ROWS)):
        with pytest.raises(TypeError, match="beyond the trace"):
            use()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.ones((2, 4))}, r"argument x must match Spec\(\(None, 3\), 'float64'\).*\(2, 4\)"),
        ({"x": np.ones((0, 0))}, "argument x must match"),
        ({"x": np.ones(3)}, "argument x must match"),
        ({"x": np.ones((2, 3), "float32")}, "argument x .*float32"),
        ({"x": [[1j, 2, 3]]}, "argument x .*complex"),
        ({"x": [[1, 2, 3], [4]]}, "argument x cannot be read"),
        ({"x": "text"}, "argument x must match"),
        ({"x": None}, "argument x must match"),
        ({"weights": {"w": np.ones((3, 2))}}, r"argument weights must be a dict .*'b'"),
        ({"weights": {"w": np.ones((3, 2)), "b": []}}, r"argument weights\['b'\] must be a list"),
        ({"weights": {"w": np.ones((3, 2)), "b": [1.0, None]}}, r"weights\['b'\]\[0\] must match"),
    ],
)
def test_an_argument_that_does_not_match_is_named(change, message, rng):
    arguments = {"weights": weights_from(rng), "x": np.ones((2, 3))} | change
    with pytest.raises(ValueError, match=message):
        zt.program(zt.grad(loss), WEIGHTS, ROWS)(**arguments)


def test_wrong_calls():
    program = zt.program(zt.add, ROWS, ROWS)
    with pytest.raises(TypeError, match=r"add takes the arguments \(x, y\), but got 1"):
        program(np.ones((1, 3)))
    with pytest.raises(TypeError, match="y must be a Spec"):
        zt.program(zt.add, ROWS, np.ones(3))
    with pytest.raises(TypeError, match="takes a function"):
        zt.program(ROWS)
    assert_same(zt.grad(lambda x: program(x, x).sum())(np.ones((1, 3))), np.full((1, 3), 2.0))
    for too_large in ([1, 256], [np.int64(-1)]):
        with pytest.raises(ValueError, match="argument x cannot be read as uint8"):
            zt.program(zt.square, zt.Spec((None,), "uint8"))(too_large)
    with pytest.raises(TypeError, match="argument y has masked elements"):
        program(np.ones((1, 3)), np.ma.masked_equal([[0.0, 1, 2]], 0))


def test_arguments_as_users_have_them(rng):
    def f(x, scale):
        return zt.tanh(x * scale) + 1

    program = zt.program(f, zt.Spec((None, 3), "float32"), zt.Spec((), "float32"))
    x = rng.normal(size=(5, 3)).astype("float32")
    want = f(x, 2.0)
    for lay_out in [*LAYOUTS.values(), np.ndarray.tolist, memoryview]:
        assert_same(program(lay_out(x), 2), want)
    assert_same(program(x, scale=np.float32(2)), want)
    assert_same(program(zt.tensor(x), np.array(2, "float32")).numpy(), want)


def test_results_are_the_callers_own(rng):
    def f(x):
        y = x + 1
        return x, y, y, TABLE, *zt.grad(lambda a, b: zt.sum(zt.exp(a + b)), (0, 1))(x, x)

    x = rng.normal(size=(2000, 3))
    arrays = [x, TABLE, *zt.program(f, ROWS)(x)]
    assert all(y.flags.writeable for y in arrays)
    assert not any(np.shares_memory(y, z) for i, y in enumerate(arrays) for z in arrays[:i])
    view, _ = zt.program(lambda x, y: (x.T, y), ROWS, ROWS)(x, zt.tensor(x))
    assert not np.shares_memory(view.numpy(), x)


def test_constants_are_copied_as_they_were(on_device):
    def f(x):
        y = x * scale * scale
        scale[0] = 5
        return y + scale + zt.tensor([1.0, 1, 1])

    scale = np.full(3, 2.0)
    program = zt.program(f, ROWS)
    scale[:] = 0
    assert_same(program(on_device(np.ones((1, 3)))).numpy(), np.array([[10.0, 7, 7]]))
    assert str(program).count("constant") == 3


def test_arrays_on_two_devices_are_refused(cuda):
    program, x = zt.program(zt.add, ROWS, ROWS), zt.tensor(np.ones((1, 3)), device="cuda")
    assert program(x, [[1, 2, 3]]).device == "cuda"
    with pytest.raises(ValueError, match="argument y is on cpu"):
        program(x, np.ones((1, 3)))


def test_a_program_takes_specs_and_can_be_traced_in_another(rng):
    inner = zt.program(zt.value_and_grad(lambda x: zt.sum(zt.exp(x + x) / x.shape[0])), ROWS)
    assert inner(zt.Spec((7, 3), "float64"))[1] == zt.Spec((7, 3), "float64")
    x = rng.normal(size=(2000, 3))
    assert_like_eager(lambda x: x - 0.1 * inner(x)[1], x, spec_of=lambda _: ROWS)


def test_pickling_needs_no_function(rng):
    program = zt.program(zt.grad(lambda w, x: loss(w, x[1:] * TABLE[:3])), WEIGHTS, ROWS)
    twin, weights, x = pickle.loads(pickle.dumps(program)), weights_from(rng), np.ones((4, 3))
    assert str(twin) == str(program)
    assert_same(from_tensors(twin(weights, x)), from_tensors(program(weights, x)))


def test_threads_share_a_program_and_trace_at_once(rng):
    def f(x):
        return zt.sum(zt.silu(x * 2 - 1) * x, 0)

    shared, batches = zt.program(f, ROWS), [rng.normal(size=(n * 997, 3)) for n in range(24)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: [shared(x), zt.program(f, ROWS)(x)], batches))
    assert_same(results, [[f(x)] * 2 for x in batches])


def test_the_listing():
    def f(x, ids):
        zt.linalg.det(x[:3])
        return {"y": zt.relu(x[1:, ::2] * [1, 2] / x.shape[0]), "z": zt.unstack(ids, num=2)}

    assert str(zt.program(f, ROWS, zt.Spec((None,), "int32"))) == textwrap.dedent("""\
        program f:
            argument x                      # (None, 3) float64
            argument ids                    # (None,) int32
            constant %0                     # (2,) int64
            %1 = x[1:, ::2]                 # (None, 2) float64
            %2 = x.shape[0]                 # int
            [%3, %4] = unstack(ids, num=2)  # () int32
            fused, storing %7:
                %5 = multiply(%1, %0)       # (None, 2) float64
                %6 = divide(%5, %2)         # (None, 2) float64
                %7 = relu(%6)               # (None, 2) float64
            return {'y': %7, 'z': [%3, %4]}""")


FIXED = zt.custom_vjp(lambda x: x * 2, lambda dout, x: dout[:1])


@pytest.mark.parametrize(
    ("f", "error"),
    [
        (lambda x, y: x[y > 0], IndexError),
        (lambda x, y: x[None][:, y > 0], IndexError),
        (lambda x, y: x[np.array([True])], IndexError),
        (lambda x, y: np.average(x, weights=y), ValueError),
        (lambda x, y: np.average(x[None], 1, y), ValueError),
        (lambda x, y: np.vecdot(x, y), ValueError),
        (lambda x, y: np.vecdot(x, [1.0]), ValueError),
        (zt.grad(lambda x, y: x[y > 0].sum()), IndexError),
        (zt.grad(lambda x, y: FIXED(x).sum()), ValueError),
    ],
)
def test_a_check_of_unknown_lengths_is_made_in_the_call(f, error, on_device):
    vector = zt.Spec((None,), "float64")
    program = zt.program(f, vector, vector)
    one, three = on_device(np.ones(1)), on_device(np.ones(3))
    assert_same(program(one, one).numpy(), zt.tensor(f(zt.tensor([1.0]), zt.tensor([1.0]))).numpy())
    for run in (f, program, pickle.loads(pickle.dumps(program))):
        with pytest.raises(error, match=r"\(3,\)"):
            run(three, one)

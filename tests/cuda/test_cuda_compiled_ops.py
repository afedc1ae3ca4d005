"""Every op under jit on CUDA, and the devices of a compiled function's arrays."""

import itertools
import pickle

import numpy as np
import pytest

import ztensor as zt
from support import arrays_in, lookup, lookup_backward, map_arrays
from support.specs import SPECS
from support.specs.base import ElementwiseSpec, Maker
from ztensor._core import trees
from ztensor.scipy import linalg
from ztensor.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::ztensor.GradientWarning")

# test_cuda_executor.py has the elementwise ones.
each_op = pytest.mark.parametrize(
    "spec", [spec for spec in SPECS if not isinstance(spec, ElementwiseSpec)], ids=str
)


def on(device, arrays):
    return [zt.tensor(x, device=device) for x in arrays]


def on_host(tree):
    return [y.numpy() if isinstance(y, zt.Tensor) else np.array(y) for y in trees.leaves_of(tree)]


def calls_of(spec, names=("float64", "complex128"), count=2):
    """A few calls for each dtype, as a function of the arrays that gives the gradients too."""
    op, kernel = lookup(zt, spec.name), lookup_backward(zt, spec.name)
    dtypes = [name for name in names if np.dtype(name) in map(np.dtype, spec.dtypes)]
    for dtype in dtypes or spec.dtypes[-1:]:
        calls = spec.calls(Maker(np.dtype(dtype)))
        calls = [call for call in calls if 0 < sum(x.size for x in arrays_in(call[0])) < 200]
        for operands, parameters in calls[:: -max(1, -(-len(calls) // count))]:

            def f(*arrays, operands=operands, parameters=parameters):
                remaining = iter(arrays)
                own = map_arrays(lambda _: next(remaining), operands)
                y = op(*own, **parameters)
                return y, kernel and kernel(y, *own, **parameters)

            yield f, arrays_in(operands)


@each_op
def test_an_op_is_captured_wherever_it_is_on_the_cpu(cuda, fallbacks, spec):
    for f, arrays in calls_of(spec):
        fallbacks.clear()
        want = on_host(zt.jit(f)(*on("cpu", arrays)))
        allowed = bool(fallbacks)
        jitted, tensors = zt.jit(f), on(cuda, arrays)
        results = [jitted(*tensors) for _ in range(3)]  # the last of which is a graph's
        assert jitted.program(*tensors)
        assert allowed or not fallbacks
        for got in results:
            assert_close(on_host(got), want, rtol=1e-5, atol=1e-7)


@each_op
def test_any_operand_may_be_closed_over(cuda, spec):
    for f, arrays in calls_of(spec, ["float64"]):
        want, tensors = on_host(f(*on("cpu", arrays))), on(cuda, arrays)
        for k in range(min(len(arrays), 3)) if len(arrays) > 1 else ():
            jitted = zt.jit(lambda x, f=f, xs=tensors, k=k: f(*xs[:k], x, *xs[k + 1 :]))
            assert_close(on_host(jitted(tensors[k])), want, rtol=1e-5, atol=1e-7)


@each_op
def test_operands_on_two_devices_are_refused(cuda, spec):
    for f, arrays in calls_of(spec, ["float64"], count=4):
        for k, x in enumerate(arrays[:4]) if len(arrays) > 1 else ():
            tensors = on(cuda, arrays)
            for tensors[k] in (x, zt.tensor(x)) if x.ndim else ():
                with pytest.raises(ValueError, match=r"cpu.*cuda|cuda.*cpu"):
                    f(*tensors)


def test_a_dout_on_another_device_is_refused(on_device, cuda):
    with pytest.raises(ValueError, match="on cpu, but another is on cuda"):
        zt.backward.layer_norm(np.ones((2, 3)), on_device(np.eye(2, 3)), (3,))


def test_indices_on_two_devices_are_refused(on_device, cuda):
    with pytest.raises(ValueError, match="on cpu, but another is on cuda"):
        on_device(np.eye(2))[np.array([0, 1]), on_device([1, 0])]


def test_lu_solve_is_captured_with_its_check(on_device, cuda, fallbacks):
    solve = zt.jit(lambda lu, pivots, b: linalg.lu_solve((lu, pivots), b))
    lu, b = on_device(np.eye(2)), on_device([1.0, 2.0])
    for wild in (2, -1, 2**30):
        assert solve(lu, on_device([1, 1]), b).tolist() == [2, 1]
        with pytest.raises(ValueError, match="pivots must be from 0 to 1"):
            solve(lu, on_device([wild, 1]), b)
    assert not fallbacks


def test_a_loops_body_knows_its_device(on_device, device):
    def step(x):
        assert x.device == device
        return x.to(device) + zt.ones(2, device=x.device)

    x = on_device([0.0, 1.0])
    assert zt.scan(lambda x, _: (step(x), None), x, length=2)[0].tolist() == [2, 3]
    assert zt.scan(lambda _, x: (None, step(x)), None, x[None])[1].tolist() == [[1, 2]]
    assert zt.while_loop(lambda x: step(x)[0] < 3, step, x).tolist() == [2, 3]


def test_a_result_that_is_numpys_stays_so(on_device, cuda):
    jitted = zt.jit(lambda x: (x * 2, np.sort(x.numpy()), x.numpy().sum()))
    for values in [[2.0, 1.0]] * 3 + [[5.0, 4.0]]:
        doubled, ordered, total = jitted(on_device(values))
        assert (doubled.device, type(ordered), type(total)) == (cuda, np.ndarray, np.float64)
        assert (ordered.tolist(), total) == (sorted(values), sum(values))
        ordered[0] = -1


@pytest.mark.parametrize(
    "f",
    [
        lambda n, w: w * n,
        lambda n, w: w + 1,
        lambda n, w: zt.arange(n, device="cuda"),
        lambda n, w: zt.ones(2, device="cuda") * n,
    ],
)
def test_a_function_with_no_argument_on_cuda_still_runs_there(on_device, cuda, f):
    w = on_device([1.0, 2.0])
    jitted = zt.jit(lambda n: f(n, w))
    with pytest.warns(RuntimeWarning, match="uses cuda, and has no argument there"):
        jitted(2)
    assert (jitted(3).device, jitted(3).tolist()) == (cuda, f(3, w).tolist())


def test_jit_refuses_an_array_beside_a_tensor_that_it_closes_over(on_device, cuda):
    w = on_device([1.0, 2.0])
    with pytest.raises(ValueError, match="move one with"):
        zt.jit(lambda x: x * w)(np.ones(2))


def test_results_that_alias_may_be_assigned_into(cuda):
    def history(device):
        table = zt.tensor([1.0, 2.0, 3.0], device=device)
        functions = [lambda x: (x, x[1:]), lambda x: (table, table[1:]), lambda x: [x * 2] * 2]
        for jitted, k in itertools.product(map(zt.jit, functions), range(4)):
            x = zt.tensor([1.0, 2.0, k], device=device)
            first, second = jitted(x)
            first += 7
            yield x, table, first, second

    assert_close(on_host([*history(cuda)]), on_host([*history("cpu")]))


def test_a_program_that_has_run_on_cuda_can_be_pickled(on_device, cuda):
    table = on_device([3.0, 1.0])
    program = zt.program(lambda x: zt.sort(x * table), zt.Spec(2, float))
    for k in range(4):
        assert program(on_device([1.0, k])).tolist() == [k, 3]
    assert pickle.loads(pickle.dumps(program))(on_device([1.0, 5.0])).tolist() == [3, 5]

"""The private ops by which solve and its derivatives share one factorisation."""

import numpy as np
import pytest

import ztensor as zt
from support import FLOATS, LAYOUTS, assert_same, lapack_solutions_in, map_arrays, using_threads
from support.on_device import to_device, to_host
from support.tracing import assert_describes, assert_like_eager, exact, vague
from ztensor import _ztensor

solve_keeping_factors = _ztensor.namespaces["ztensor.linalg"]["_solve_keeping_factors"]
solve_with_factors = _ztensor.namespaces["ztensor.linalg"]["_solve_with_factors"]

LONGEST_KEPT_SIDE = 96
# The shapes of a and b.
SYSTEMS = [
    ((1, 1), (1,)),
    ((5, 5), (5,)),
    ((50, 50), (50, 19)),
    ((96, 96), (96,)),
    ((97, 97), (97, 2)),
    ((37, 2, 2), (37, 2, 2)),
    ((37, 3, 3), (3,)),
    ((37, 4, 4), (37, 4, 1)),
    ((37, 4, 4), (4, 4)),
    ((19, 9, 9), (19, 9, 20)),
    ((19, 16, 16), (19, 16, 3)),
    ((4, 4), (37, 4, 3)),
    ((3, 1, 6, 6), (7, 6, 2)),
    ((0, 0), (0,)),
    ((3, 0, 0), (0, 2)),
    ((0, 3, 3), (3,)),
    ((3, 3), (3, 0)),
    ((1, 3, 3), (0, 3, 1)),
]


@pytest.fixture
def run(device):
    def on_device(op, *operands, **parameters):
        if device == "cuda":
            operands = map_arrays(to_device, operands)
        return to_host(op(*operands, **parameters))

    return on_device


def draw(rng, shapes, dtype="float64"):
    """Well conditioned, yet in need of pivoting."""
    a, b = (rng.normal(size=shape) for shape in shapes)
    side = a.shape[-1]
    a += 4 * side**0.5 * rng.permutation(np.eye(side))
    return a.astype(dtype), b.astype(dtype)


@pytest.mark.parametrize("dtype", [*FLOATS, np.dtype("int16")], ids=str)
@pytest.mark.parametrize("shapes", SYSTEMS, ids=str)
def test_solutions_are_those_of_solve(run, lib, device, shapes, dtype, rng, isa):
    a, b = draw(rng, shapes, dtype)
    x, factors = run(solve_keeping_factors, a, b)
    side = a.shape[-1]
    are_kept = device == "cpu" and 0 < side <= LONGEST_KEPT_SIDE
    assert factors.shape == (*a.shape[:-2], *((side + 1, side) if are_kept else (0, 0)))
    assert_same(x, lib.linalg.solve(a, b))
    assert_same(run(solve_with_factors, a, b, factors), x)
    transposed = run(solve_with_factors, a, b, factors, transposed=True)
    assert_same(transposed, lib.linalg.solve(a.mT, b), ulps=40)


def test_any_layout_and_thread_count(rng):
    a, b = draw(rng, [(3000, 5, 5), (3000, 5, 2)])
    x, factors = solve_keeping_factors(a, b)
    want = solve_with_factors(a, b, factors, transposed=True)
    for threads, layout in enumerate(LAYOUTS.values(), 1):
        with using_threads(threads):
            assert_same(solve_keeping_factors(layout(a), layout(b)), (x, factors))
            assert_same(solve_with_factors(*map(layout, (a, b, factors)), transposed=True), want)
    assert_same(solve_with_factors(a[7], b[7], factors[7], transposed=True), want[7])


def test_special_values_spread_as_in_solve(rng, isa):
    a = rng.choice([0, -0.0, 1, -2, 3, np.inf, np.nan], (500, 3, 3), p=[0.19] * 5 + [0.025] * 2)
    for matrices in (a, *a[:50]):
        x, _ = solve_keeping_factors(matrices, a[-1], singular="nan")
        assert_same(x, zt.linalg.solve(matrices, a[-1], singular="nan"))


@pytest.mark.parametrize("side", [3, 100])
def test_the_batch_of_the_factors_broadcasts(run, side, rng):
    a, b = draw(rng, [(2, side, side), (3, 1, side, 1)])
    x, factors = run(solve_keeping_factors, a, b)
    stacked = np.broadcast_to(factors, (4, 1, *factors.shape))
    assert_same(run(solve_with_factors, a, b, stacked), np.broadcast_to(x, (4, *x.shape)))
    twice = np.stack([a[0], a[0]])
    assert_same(run(solve_with_factors, twice, b, factors[:1]), x[:, [0, 0]])


@pytest.mark.parametrize("transposed", [False, True])
def test_factors_are_used_unless_they_are_empty(transposed, rng):
    a, b = draw(rng, [(6, 6), (6,)])
    other = draw(rng, [(6, 6), ()])[0]
    _, factors = solve_keeping_factors(other, b)
    for given, solved in [(factors, other), (np.empty((0, 0)), a)]:
        x = solve_with_factors(a, b, given, transposed=transposed)
        assert_same(x, np.linalg.solve(solved.T if transposed else solved, b), ulps=40)


@pytest.mark.parametrize(("side", "count"), [(LONGEST_KEPT_SIDE, 0), (LONGEST_KEPT_SIDE + 1, 2)])
def test_lapack_factorises_twice_for_a_solution_and_its_adjoint(side, count, rng):
    a, b = draw(rng, [(side, side), (side,)])

    def both():
        x, factors = solve_keeping_factors(a, b)
        solve_with_factors(a, x, factors, transposed=True)

    assert lapack_solutions_in(both) == count


def test_the_gradient_kernel_takes_its_adjoint_from_the_same_factors(rng):
    a, b = draw(rng, [(30, 30), (30,)])
    _, factors = solve_keeping_factors(a, b)
    adjoint = solve_with_factors(a, b, factors, transposed=True)
    assert not np.array_equal(adjoint, zt.linalg.solve(a.T, b))
    assert_same(zt.backward.solve(b, a, b)[1], adjoint)


@pytest.mark.parametrize("side", [2, 20, 100])
def test_a_singular_matrix(run, lib, side):
    a, b = np.tile(np.eye(side), (2, 3, 1, 1)), np.ones((4, 1, 1, side, 1))
    a[1, 2, -1] = 0
    x, factors = run(solve_keeping_factors, a, b, singular="nan")
    assert_same(x, lib.linalg.solve(a, b, singular="nan"))
    assert_same(run(solve_with_factors, a, b, factors, transposed=True, singular="nan"), x)
    message = r"^solve: a is singular at batch index \(1, 2\)"
    with pytest.raises(np.linalg.LinAlgError, match=message):
        run(solve_keeping_factors, a, b)
    for transposed in (False, True):
        with pytest.raises(np.linalg.LinAlgError, match=message):
            run(solve_with_factors, a, b, factors, transposed=transposed)
    assert run(solve_keeping_factors, a, b[..., :0])[0].size == 0


@pytest.mark.parametrize(
    ("a", "b", "singular"),
    [
        (np.ones((2, 3)), np.ones(2), "raise"),
        (np.eye(2), np.ones(3), "raise"),
        (np.eye(2), 1.0, "raise"),
        (np.ones((2, 1, 1)), np.ones((3, 1, 1)), "raise"),
        (np.eye(2, dtype=str), np.ones(2), "raise"),
        (np.eye(2), "b", "raise"),
        (np.eye(2), np.ones(2), "ignore"),
    ],
)
def test_errors_are_those_of_solve(a, b, singular):
    with pytest.raises((TypeError, ValueError)) as want:
        zt.linalg.solve(a, b, singular=singular)
    with pytest.raises(want.type) as got:
        solve_keeping_factors(a, b, singular=singular)
    assert str(got.value) == str(want.value)


@pytest.mark.parametrize("shape", [(), (12,), (3, 3), (3, 4), (5, 4), (4, 0), (0, 3), (3, 4, 3)])
def test_factors_of_another_shape_are_refused(run, shape):
    with pytest.raises(ValueError, match=r"^solve: factors has shape"):
        run(solve_with_factors, np.ones((2, 3, 3)), np.ones(3), np.ones(shape))


@pytest.mark.parametrize("dtype", ["float32", "int64", "complex128"])
def test_factors_of_another_dtype_are_refused(run, dtype):
    with pytest.raises(TypeError, match=f"^solve: factors is {dtype}"):
        run(solve_with_factors, np.eye(3), np.ones(3), np.ones((4, 3), dtype))


@pytest.mark.parametrize("batch", [(), (40,)])
@pytest.mark.parametrize("pivot", [-1, 0.5, 3, 2**31, -(2.0**63), 1e300, np.inf, np.nan])
def test_a_pivot_that_names_no_row_exchanges_nothing(pivot, batch, isa):
    factors = np.tile(np.vstack([np.eye(3), np.full(3, pivot)]), (*batch, 1, 1))
    for transposed in (False, True):
        x = solve_with_factors(np.eye(3), [1, 2, 3], factors, transposed=transposed)
        assert_same(x, np.tile([1.0, 2, 3], (*batch, 1)))


@pytest.mark.parametrize("spec_of", [exact, vague])
@pytest.mark.parametrize("shapes", SYSTEMS, ids=str)
def test_specs_and_programs(shapes, spec_of, rng):
    def both(a, b):
        x, factors = solve_keeping_factors(a, b)
        return x, factors, solve_with_factors(a, b, factors, transposed=True)

    args = draw(rng, shapes)
    assert_describes(both(*map(spec_of, args)), both(*args))
    assert_like_eager(both, *args, spec_of=spec_of)


def test_a_spec_is_refused_only_if_no_length_would_do():
    a, b = zt.Spec((None, None), "float64"), zt.Spec((None,), "float64")
    for shape in [(None, 3), (4, None), (0, None), (4, 3)]:
        assert solve_with_factors(a, b, zt.Spec(shape, "float64")).shape == (None,)
    with pytest.raises(ValueError, match="factors has shape"):
        solve_with_factors(a, b, zt.Spec((3, 3), "float64"))
    assert solve_keeping_factors(a, zt.Spec((3,), "float64"))[1].shape == (4, 3)

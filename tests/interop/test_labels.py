"""Under a transform, labels that pandas or xarray would align are not dropped in silence."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ztensor as zt
from support.tracing import as_program

A = pd.Series([1.0, 2, 4], list("abc"))
SHUFFLED, OTHERS = A.iloc[[2, 0, 1]] * 10, pd.Series([3.0, 5, 6], list("xyz"))
FRAME = pd.DataFrame(np.arange(9.0).reshape(3, 3), list("xyz"), list("abc"))
GRID = xr.DataArray(np.arange(9.0).reshape(3, 3), dims=("row", "column"))
TALL = pd.DataFrame({"u": [1.0, 2, 3], "v": [4.0, 6, 9]}, A.index)
BY_ROW, BY_COLUMN = GRID[:, 1], GRID[1]
GAPPY = pd.Series([1, np.nan, 3], A.index)
MODES = {"grad": lambda f: lambda w: zt.value_and_grad(f)(w)[0], "program": as_program}
each_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


@each_mode
@pytest.mark.parametrize(
    "f",
    [
        lambda w: (w * A - SHUFFLED) ** 2,
        lambda w: np.exp(A * w) * (SHUFFLED + w),
        lambda w: np.cumsum(w * A) * SHUFFLED,
        lambda w: w * A - OTHERS,
        lambda w: w * FRAME * SHUFFLED,
        lambda w: w * FRAME * FRAME.T,
        lambda w: w * np.ones(3) @ FRAME * SHUFFLED,
        lambda w: (w * A)[SHUFFLED > 15],
        lambda w: w * GRID * GRID.T,
        lambda w: w * GRID[0] * GRID[:, 0],
        lambda w: w * A.to_xarray() * SHUFFLED.to_xarray(),
        lambda w: (w * BY_ROW - GRID) ** 2,
        lambda w: w * GRID[:, :1] * BY_ROW,
        lambda w: (w * GRID) @ GRID,
        lambda w: (w * GRID) @ GRID.T,
        lambda w: (w * GRID) @ BY_ROW,
        lambda w: (w * GRID).T * GRID,
        lambda w: (w * GRID).sum(axis=1) * BY_COLUMN,
        lambda w: (w * GRID)[:, 0] * BY_COLUMN,
        lambda w: (w * GRID)[[2, 0, 1]] * BY_ROW,
        lambda w: (w * GRID[:, :1]).squeeze() * BY_COLUMN,
        lambda w: w * A * A[1:2],
        lambda w: w * FRAME * OTHERS,
        lambda w: (w * FRAME) @ OTHERS,
        lambda w: (w * TALL).sum(axis=1) * SHUFFLED,
        lambda w: (w * A).copy() * SHUFFLED,
        lambda w: (w * A)[1:] - (w * A)[:-1],
        lambda w: (w * A)[::-1] * A,
    ],
)
def test_labels_that_disagree_warn(f, mode):
    with pytest.warns(zt.GradientWarning, match="labels that disagree.*reindex_like"):
        mode(lambda w: np.sum(f(w)))(1.5)


@each_mode
@pytest.mark.parametrize(
    "f",
    [
        lambda w: (w * A - A.copy() * 3) ** 2,
        lambda w: w * (A - SHUFFLED),
        lambda w: w * A - SHUFFLED.to_numpy(),
        lambda w: np.sum(w * A) + np.sum(w * OTHERS) + np.sum(w * SHUFFLED),
        lambda w: (w * FRAME * A).sum(axis=0),
        lambda w: (w * GRID * GRID[0]).sum(),
        lambda w: (w * A).std(ddof=0),
        lambda w: np.std(w * A) + (w * GRID).var(),
        lambda w: (w * GRID).T * BY_ROW,
        lambda w: (w * GRID).sum(axis=1) * BY_ROW,
        lambda w: (w * GRID) @ BY_COLUMN * BY_ROW,
        lambda w: (w * GRID)[..., 0] * BY_ROW,
        lambda w: (w * FRAME) @ A * OTHERS,
        lambda w: (w * TALL).T @ TALL * TALL.iloc[0],
        lambda w: (w * TALL)[A > 1].mean(axis=0),
        lambda w: (w * TALL).mean(axis=None) + (w * TALL).max(axis=0).sum() + np.mean(w * TALL),
        lambda w: (w * TALL).cumsum(axis=0) * TALL,
        lambda w: (w * A)[1:] * A[1:],
        lambda w: np.diff(w * A).std(),
        lambda w: np.roll(w * A, 1) * SHUFFLED,
        lambda w: zt.segment_sum(w * A, [2, 0, 1], 3) * SHUFFLED,
        lambda w: np.linalg.norm(w * GRID, axis=1) + np.average(w * GRID, axis=1),
        lambda w: (w * GAPPY)[GAPPY.notna()].mean(),
        lambda w: np.where(GAPPY.notna(), w * GAPPY, 0),
    ],
)
def test_labels_that_agree_or_never_meet_are_quiet(f, mode):
    assert mode(lambda w: np.sum(f(w)))(1.5) == pytest.approx(float(np.sum(f(1.5))), rel=1e-14)


def test_the_labels_of_arguments_count():
    with pytest.warns(zt.GradientWarning, match="labels that disagree"):
        zt.grad(lambda w: np.sum(w * SHUFFLED))(A)
    program = zt.program(zt.add, *[zt.Spec((None,), float)] * 2)
    with pytest.warns(zt.GradientWarning, match="labels that disagree"):
        program(A, SHUFFLED)
    assert program(A, A).tolist() == [2, 4, 8]


@each_mode
def test_positions_that_were_taken_have_no_labels(mode):
    assert mode(lambda w: np.sum((w * A)[[2, 0, 1]] * SHUFFLED))(1.0) == (A * SHUFFLED).sum()


@each_mode
@pytest.mark.parametrize(
    "f",
    [
        lambda x, y: np.maximum.accumulate(x) - y,
        lambda x, y: np.minimum.accumulate(x) - y,
        lambda x, y: np.multiply.accumulate(x) - y,
        lambda x, y: np.logaddexp.accumulate(x) - y,
        lambda x, y: x.repeat(2).std(),
        lambda x, y: (np.argsort(x) + y) * x.sum(),
        np.vecdot,
    ],
)
def test_composites_keep_labels(f, mode):
    series = pd.Series([3.0, 1, 2, 4], list("abcd"))
    with pytest.warns(zt.GradientWarning):
        mode(lambda w: np.sum(f(w * series, series[::-1])))(1.5)


def test_a_sort_has_no_labels():
    assert zt.grad(lambda w: np.sum(np.sort(w * A) * SHUFFLED))(1.0) == 140


@each_mode
@pytest.mark.parametrize("method", ["sum", "prod", "mean", "max", "min", "cumsum", "cumprod"])
def test_a_frame_is_reduced_by_column(method, mode):
    with pytest.warns(zt.GradientWarning, match="DataFrame.*give axis="):
        mode(lambda w: np.sum(getattr(w * TALL * TALL.iloc[0], method)()))(1.5)


@each_mode
@pytest.mark.parametrize("data", [GAPPY, GAPPY.to_xarray()], ids=["pandas", "xarray"])
@pytest.mark.parametrize(
    "reduce",
    [lambda x: x.mean(), np.sum, np.max, lambda x: x.cumsum()[2], lambda x: x.cumprod()[2]],
)
def test_reductions_skip_nan(reduce, data, mode):
    with pytest.warns(zt.GradientWarning, match="skip the NaN"):
        mode(lambda w: reduce(np.exp(w * data)))(1.5)


def test_a_computed_nan_is_skipped_too():
    with pytest.warns(zt.GradientWarning, match="skip the NaN"):
        zt.grad(lambda w: np.log(A - w).sum())(1.5)


def test_the_rules_of_derivatives_are_quiet():
    def f(x):
        return np.sum(np.exp((x / 9) @ BY_COLUMN / 9) * BY_ROW) + np.std(x) + np.prod(x[0])

    assert np.array_equal(zt.hessian(f)(GRID), zt.hessian(f)(GRID.values))
    outer = zt.grad(lambda x: np.sum(zt.grad(f)(x) ** 2))
    assert np.array_equal(outer(GRID), outer(GRID.values))


def test_an_argument_against_a_captured_series():
    program = zt.program(lambda x: (x * A).sum() + (x[0] * OTHERS).sum(), zt.Spec((None,), float))
    with pytest.warns(zt.GradientWarning, match="labels that disagree"):
        program(SHUFFLED)
    assert program(A) == program(A.to_numpy()) == 35


def test_arguments_with_their_dimensions_in_another_order():
    for add in (zt.program(zt.add, *[zt.Spec((None, None), float)] * 2), zt.vmap(zt.add)):
        with pytest.warns(zt.GradientWarning, match="labels that disagree"):
            add(GRID, GRID.T)
        assert np.array_equal(add(GRID, GRID), 2 * GRID)


@pytest.mark.parametrize(
    "index",
    [[1, 2, 3], [np.nan, 1, 2], pd.date_range("2020", periods=3), [(1, 2), (1, 3), (2, 2)]],
)
def test_arguments_with_equal_or_unrelated_labels_are_quiet(index):
    x, y = (pd.Series(1.0, pd.Index(index).copy(deep=True)) for _ in range(2))
    assert zt.vmap(lambda *xs: sum(xs))(x, A, y, OTHERS).tolist() == [6, 9, 12]
    with pytest.warns(zt.GradientWarning, match="labels that disagree"):
        zt.vmap(lambda *xs: sum(xs))(A, x, y.iloc[::-1])


def test_each_argument_is_compared_once(monkeypatch):
    calls, equals = [], pd.Index.equals
    many = [pd.Series(1.0, [f"a{k // 2}", f"b{k // 2}"]) for k in range(100)]
    monkeypatch.setattr(pd.Index, "equals", lambda a, b: calls.append(a) or equals(a, b))
    assert zt.vmap(sum)(many).tolist() == [100, 100]
    assert len(calls) <= len(many)


def test_pandas_has_another_ddof():
    with pytest.warns(zt.GradientWarning, match="ddof=1"):
        zt.grad(lambda w: (A - w * A**2).std())(1.0)


def test_outside_a_transform_positions_count():
    assert (zt.tensor(1.0) * A + SHUFFLED).tolist() == [41, 12, 24]


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_np_matrix():
    matrix, t = np.matrix([[1.0, 2], [3, 4]]), zt.tensor(np.eye(2))
    for multiply in (lambda: matrix * t, lambda: t * matrix):
        with pytest.raises(TypeError, match=r"np\.matrix.*write `@`"):
            multiply()
    assert (matrix @ t).tolist() == matrix.tolist()
    with pytest.warns(zt.GradientWarning, match=r"np\.matrix is read as a plain array"):
        zt.grad(lambda w: np.sum(w * matrix * np.eye(2)))(1.0)

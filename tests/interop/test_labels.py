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

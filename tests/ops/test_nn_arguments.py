"""Forms of arguments that the families of zt.nn share, and the errors for wrong ones."""

import numpy as np
import pytest

import ztensor as zt
from support import assert_same

X = np.array([[1.0, 4.0], [3.0, 2.0], [8.0, 5.0]])


def test_none_in_a_tuple_of_douts_stands_for_zeros():
    arguments = X, np.zeros(2), np.ones(2), None, None, True
    assert_same(
        zt.backward.batch_norm((X**2, None, None), *arguments),
        zt.backward.batch_norm((X**2, 0.0, 0.0), *arguments),
    )
    dx = zt.backward.max_pool1d((1.0, None), X, 2, return_indices=True)
    assert dx.tolist() == [[0, 1], [1, 0], [1, 0]]
    with pytest.raises(ValueError, match=r"^backward\.batch_norm: dout must be a tuple"):
        zt.backward.batch_norm(X, *arguments)
    with pytest.raises(TypeError, match="dout must be made of numbers"):
        zt.backward.glu(None, X)


@pytest.mark.parametrize("shape", [(), (1,), (3,), (1, 3), (3, 1), (3, 3)])
def test_the_bias_of_linear_broadcasts_to_the_result(rng, shape):
    bias = rng.normal(size=shape)
    assert_same(zt.nn.linear(X, X, bias), X @ X.T + bias)
    assert np.shape(zt.backward.linear(1.0, X, X, bias, wrt=2)) == shape
    with pytest.raises(ValueError, match="does not broadcast"):
        zt.nn.linear(X, X, np.ones((2, 3, 3)))


@pytest.mark.parametrize("p", [1, 2])
def test_normalize_takes_all_axes_for_none(p):
    assert_same(zt.nn.normalize(X, p, None), X / np.linalg.norm(X.ravel(), p), 4)


@pytest.mark.parametrize(
    ("name", "operands", "parameter"),
    [
        ("cross_entropy", (X, [0, 1, 0]), "ignore_index"),
        ("nll_loss", (X, [0, 1, 0]), "ignore_index"),
        ("embedding", ([0], X), "padding_idx"),
        ("one_hot", ([0],), "num_classes"),
        ("group_norm", (X,), "num_groups"),
        ("glu", (X,), "dim"),
    ],
)
def test_a_parameter_that_is_no_integer_is_named(name, operands, parameter):
    with pytest.raises(TypeError, match=f"^{name}: {parameter} must be an integer, not float"):
        getattr(zt.nn, name)(*operands, **{parameter: 1.0})


def test_one_hot_integers_are_not_taken_for_probabilities():
    with pytest.raises(ValueError, match="integers are labels"):
        zt.nn.cross_entropy(X, zt.nn.one_hot([0, 1, 0], 2))

"""zt.testing catches ops that are broken on purpose."""

import numpy as np
import pytest

import ztensor as zt
from ztensor.testing import assert_close, check_grads, zero_size_shapes

X = np.array([0.5, 1.0, 2.0])


@pytest.mark.parametrize(
    ("got", "want", "message"),
    [
        (7.0, np.empty(0), r"shape \(\), not \(0,\)"),
        (np.empty((0, 3)), np.empty((3, 0)), "shape"),
        (X.astype("float32"), X, "dtype float32, not float64"),
        (X + 1e-15, X, "Not equal"),
        (np.array([2**60 + 1]), np.array([2**60]), "not equal"),
        (np.array([np.nan]), np.ones(1), "nan"),
        (None, 0.0, "NoneType, not float"),
        ([X], X[None], "list, not ndarray"),
        ({0: X}, [X], "dict, not list"),
        ([X], [X, X], r"entries \[0\], not \[0, 1\]"),
        ({"a": [X, X]}, {"a": [X, -X]}, r"\['a'\]\[1\]"),
    ],
)
def test_assert_close_is_strict(got, want, message):
    with pytest.raises(AssertionError, match=message):
        assert_close(got, want)
    assert_close(want, want)


@pytest.mark.parametrize(
    "backward",
    [
        lambda dout, x: dout * np.cos(x) * 1.0001,
        lambda dout, x: np.cos(x),
        lambda dout, x: dout * np.cos(x[::-1]),
        lambda dout, x: dout * np.nan,
    ],
)
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_check_grads_catches_a_wrong_gradient(backward, dtype):
    with pytest.raises(AssertionError, match="order 1"):
        check_grads(zt.custom_vjp(np.sin, backward), X.astype(dtype))


def test_check_grads_does_not_pass_for_want_of_a_slope():
    with pytest.raises(AssertionError, match="NaN throughout"):
        check_grads(zt.log, -X)
    with pytest.raises(TypeError, match="must give float64, not float32"):
        check_grads(lambda x: x.astype("float32"), X)
    with pytest.raises(AssertionError, match="order 1"):
        check_grads(zt.sign, 0.0)


def test_check_grads_raises_no_false_alarm():
    check_grads(lambda x: x - 1e9, 1e9 + X)
    check_grads(lambda x: x**3, 0.0)


def test_check_grads_catches_a_wrong_second_derivative():
    bad_cosine = zt.custom_vjp(np.cos, lambda dout, x: dout * np.sin(x))
    sine = zt.custom_vjp(np.sin, lambda dout, x: dout * bad_cosine(x))
    check_grads(sine, X)
    with pytest.raises(AssertionError, match="order 2"):
        check_grads(sine, X, order=2)


def test_zero_size_shapes_reveal_a_gradient_left_unwritten():
    def backward(dout, x, y):
        if dout.size == 0:  # the early return that so many kernels have
            return np.full_like(x, 7), np.full_like(y, 7)
        return dout * y, dout * x

    def is_caught(shapes):
        try:
            check_grads(zt.custom_vjp(np.multiply, backward), *map(np.ones, shapes))
        except AssertionError:
            return True
        return False

    assert not is_caught([(2, 0), (2, 0)])
    assert ((1, 3), (0, 3)) in filter(is_caught, zero_size_shapes(2))


@pytest.mark.parametrize("operands", [1, 2, 3])
def test_zero_size_shapes_broadcast_to_nothing(operands):
    results = {np.broadcast_shapes(*shapes) for shapes in zero_size_shapes(operands)}
    assert all(0 in shape for shape in results)
    assert results >= {(0,), (0, 3), (2, 0), (0, 0), (2, 0, 4)}

"""`y += x` rebinds y. Under a transform that is NumPy's result, or there is a warning."""

import operator

import numpy as np
import pytest

import ztensor as zt
from support.tracing import as_exact_program
from ztensor.testing import assert_close

X = np.arange(1.0, 7).reshape(3, 2)
MODES = {
    "grad": lambda f: lambda x: zt.value_and_grad(f)(x)[0],
    "program": as_exact_program,
    "both": lambda f: as_exact_program(lambda x: zt.value_and_grad(f)(x)[0]),
}
each_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


def function_of(code):
    """Of `y = 2 * x`, with the statements separated by `|`. The last is the value, to be summed."""
    *statements, value = code.split(" | ")

    def f(x):
        names = {"x": x, "y": 2 * x, "np": np}
        exec("\n".join(statements), names)
        return np.sum(eval(value, names))

    return f


@each_mode
@pytest.mark.parametrize(
    "code",
    [
        "z = y | z += 1 | y",
        "z = y | z *= 2 | y[0, 0]",
        "z = y.T | y -= 1 | z",
        "z = y[1:] | z /= 2 | y[:2] * 3",
        "z = y.reshape(-1)[::2] | z **= 2 | np.concatenate([x, y])",
        "for row in y: row *= 2 | y",
        "for column in np.unstack(y, axis=1): column += 1 | y[0]",
        "a, b = np.split(y, [1]) | b += 1 | y",
        "z = np.real(y) | z += 1 | y",
        "states = [y] | y += 1 | np.stack([*states, y])",
        "total = np.zeros_like(x) | same = total | total += x | same",
        "m = x > 2 | n = m | n &= x > 4 | x * m",
        "m = x > 2 | n = m | n ^= x > 4 | x[m]",
    ],
)
def test_an_update_that_numpy_would_show_elsewhere_warns(code, mode):
    f = function_of(code)
    with pytest.warns(zt.GradientWarning, match=r"another name or view.*y = y \+ x"):
        value = mode(f)(X)
    assert value != f(X.copy())


@each_mode
@pytest.mark.parametrize(
    "code",
    [
        "for _ in range(3): y += x * y | y",
        "total = 0 | for row in y: total += row | total",
        "total = y[0] | for i in (1, 2): total += y[i] | total",
        "a = y[:1] | a += 1 | a * y[1:] + y[2, 0]",
        "a = y[:, 0] | a *= 2 | a + y.T[1]",
        "z = y.copy() | z += 1 | y + z",
        "z = y.flatten() | z += 1 | y",
        "z = y[[0, 1]] | z += 1 | y",
        "z = y[0, 0] | w = z | z += 1 | y + w",
        "z = y[:0] | z += 1 | y",
        "z = y | y = y + 1 | y * z",
        "z = y | y += 1 | y + np.zeros_like(z) + z.shape[0]",
        "y += y[::-1] | y",
    ],
)
def test_any_other_update_is_quiet(code, mode):
    f = function_of(code)
    assert mode(f)(X) == f(X.copy())


def test_returning_or_converting_the_old_array_warns():
    def f(x, finish):
        old = new = 2 * x
        new += 1
        return finish(old)

    for finish in (lambda y: y, lambda y: y[0].item(), lambda y: zt.vjp(zt.exp, y)[0]):
        with pytest.warns(zt.GradientWarning, match="another name"):
            zt.jacobian(f)(np.ones(2), finish)
    with pytest.warns(zt.GradientWarning, match="another name"):
        zt.program(lambda x: f(x, lambda y: y), zt.Spec((None,), float))


def test_outside_a_transform_it_rebinds_quietly():
    old = new = zt.tensor([1.0], requires_grad=True) * 2
    new += 1
    assert (old.item(), new.item()) == (2, 3)


def test_an_update_under_no_grad_that_cuts_off_a_gradient_warns():
    def f(x):
        y = 2 * x
        with zt.no_grad():
            y += 1
        return y

    with pytest.warns(zt.GradientWarning, match="under no_grad"):
        zt.grad(f)(1.0)
    with pytest.warns(zt.GradientWarning, match="under no_grad"):
        f(zt.tensor(1.0, requires_grad=True))
    assert f(zt.tensor(1.0)).item() == 3


def test_a_pass_through_a_leafs_graph_leaves_a_transforms_own_whole():
    w = zt.tensor(3.0, requires_grad=True)
    y, pull = zt.vjp(lambda x: x * x, w)
    y.backward()
    assert pull(1.0)[0].item() == 6

    def f(x):
        y = x * w
        y.backward()
        return y

    assert zt.grad(f)(1.0).item() == 3


def test_a_released_graph_is_an_error_and_not_a_zero():
    w = zt.tensor(3.0, requires_grad=True)
    y = w * w
    y.backward()
    with pytest.raises(ValueError, match="released"):
        zt.grad(lambda x: x * x * y)(1.0).backward()


@pytest.mark.parametrize("name", ["iand", "ior", "ixor", "ilshift", "irshift", "imatmul"])
def test_the_other_operators_rebind_too(name):
    update, x = getattr(operator, name), np.array([[5, 6], [1, 2]])
    assert_close(update(zt.tensor(x), x), update(x.copy(), x))

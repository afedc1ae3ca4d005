"""The Box-Cox and Yeo-Johnson transforms, above all at the powers that SciPy treats apart."""

import mpmath
import numpy as np
import pytest
import scipy.stats

import ztensor as zt
from ztensor.scipy import stats
from ztensor.testing import assert_close, check_grads

POSITIVE = np.array([0.5, 1.25, 3.0, 7.0])
MIXED = np.array([-1.5, -0.75, 0.0, 1.0, 5.0])
TRANSFORMS = pytest.mark.parametrize(("name", "x"), [("boxcox", POSITIVE), ("yeojohnson", MIXED)])


def exact_log_likelihood(name, power, data):
    """By the definition. It is never asked for at a power that makes a quotient 0 / 0."""
    if name == "boxcox":
        parts = [(1, power, mpmath.log(x)) for x in data]
    else:
        parts = [
            (-1, 2 - power, mpmath.log1p(-x)) if x < 0 else (1, power, mpmath.log1p(x))
            for x in data
        ]
    y = [sign * mpmath.expm1(p * t) / p for sign, p, t in parts]
    variance = sum((value - sum(y) / len(y)) ** 2 for value in y) / len(y)
    return sum((p - 1) * t for _, p, t in parts) - len(y) * mpmath.log(variance) / 2


@pytest.mark.parametrize("power", [0.0, 1e-12, 0.5, 2.0, -3.0])
@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("boxcox", POSITIVE),
        ("boxcox", POSITIVE * 1e200),
        ("yeojohnson", MIXED),
        ("yeojohnson", MIXED * 1e200),
        ("yeojohnson", POSITIVE * 1e9),
        ("yeojohnson", POSITIVE * -1e200),
    ],
)
def test_a_log_likelihood_has_its_value_and_derivatives(name, data, power):
    def ours(power):
        return getattr(stats, f"{name}_llf")(power, data)

    with mpmath.workdps(800):
        step = mpmath.mpf(2) ** -80
        low, mid, high = (exact_log_likelihood(name, power + k * step, data) for k in (1, 2, 3))
        want = [mid, (high - low) / (2 * step), (high - 2 * mid + low) / step**2]
    got = [ours(power), zt.grad(ours)(power), zt.hessian(ours)(power)]
    assert got == pytest.approx([*map(float, want)], rel=1e-11)


@pytest.mark.parametrize("transform", [lambda f: f, zt.jit])
def test_a_column_whose_powers_overflow_leaves_the_others_alone(transform):
    table = np.stack([MIXED, MIXED * 1e12, POSITIVE[[0, 1, 2, 3, 0]]], axis=1)
    with mpmath.workdps(50):
        want = [float(exact_log_likelihood("yeojohnson", 30, column)) for column in table.T]
    assert_close(transform(stats.yeojohnson_llf)(30.0, table), np.array(want), rtol=1e-13)
    slopes = transform(zt.jacobian(stats.yeojohnson_llf))(30.0, table)
    alone = [zt.grad(stats.yeojohnson_llf)(30.0, column) for column in table.T]
    assert_close(slopes, np.array(alone), rtol=1e-12)


@TRANSFORMS
@pytest.mark.parametrize("power", [0.0, 0.5, 2.0])
def test_a_transform_has_scipys_values_and_is_smooth(name, x, power):
    assert_close(getattr(stats, name)(x, power), getattr(scipy.stats, name)(x, power), rtol=1e-14)
    check_grads(getattr(stats, name), x + 0.125, power, order=2)
    check_grads(getattr(stats, f"{name}_llf"), power, x + 0.125, order=2)


def test_yeojohnson_is_smooth_where_the_data_change_sign():
    assert zt.grad(stats.yeojohnson)(0.0, 0.25) == 1
    assert zt.hessian(stats.yeojohnson)(0.0, 0.25) == pytest.approx(-0.75)


@TRANSFORMS
def test_a_log_likelihood_takes_scipys_options(name, x):
    ours, scipys = (getattr(module, f"{name}_llf") for module in (stats, scipy.stats))
    table = np.stack([x, 2 * x, x + 3], axis=1)
    for options in [{}, {"axis": 1, "keepdims": True}, {"axis": None}]:
        assert_close(ours(0.5, table, **options), scipys(0.5, table, **options), rtol=1e-12)
    assert ours(0.5, [*x, np.nan], nan_policy="omit") == pytest.approx(ours(0.5, x))
    assert ours(0.5, np.ma.masked_invalid([*x, np.nan])) == pytest.approx(ours(0.5, x))
    assert ours(np.array([0.5]), list(x)) == ours(0.5, x)
    assert np.isnan([ours(0.5, []), ours(0.5, [*x, np.nan])]).all()
    assert ours(0.5, [2, 2]) == np.inf
    assert ours(0.5, x.astype("float32")).dtype == "float32"
    with pytest.raises(ValueError, match=f"{name}_llf"):
        ours(x, x)


@TRANSFORMS
def test_a_log_likelihood_compiles_and_batches(name, x):
    slope = zt.grad(getattr(stats, f"{name}_llf"))
    powers, compiled = [0.5, 0.0, 2.0], zt.jit(slope)
    want = np.array([slope(power, x) for power in powers])
    assert_close(np.array([compiled(power, x) for power in powers]), want, rtol=1e-12)
    assert_close(zt.vmap(lambda power: slope(power, x))(np.array(powers)), want, rtol=1e-12)


@TRANSFORMS
def test_a_search_for_the_power_and_a_masked_array_are_left_to_scipy(name, x):
    masked = np.ma.masked_greater(x, 4)
    assert_close(getattr(stats, name)(masked, 0.5), getattr(scipy.stats, name)(masked, 0.5))
    assert getattr(stats, name)(x)[1] == getattr(scipy.stats, name)(x)[1]


@pytest.mark.parametrize("transform", [lambda f: f, zt.jit])
def test_scipys_own_warns_of_its_special_case(transform):
    def scipys(power):
        return scipy.stats.boxcox_llf(power, POSITIVE)

    with pytest.warns(zt.GradientWarning, match="SciPy's boxcox_llf has a special case"):
        transform(zt.grad(scipys))(0.0)
    assert float(scipys(zt.tensor(0.0))) == pytest.approx(scipys(0.0))

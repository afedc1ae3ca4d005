"""The examples in the docs, each against a reference that does not use ztensor."""

import doctest
import re
import runpy
from pathlib import Path

import censored_gamma
import hamiltonian_monte_carlo
import markov_chains
import mixture_of_experts
import numpy as np
import pytest
import state_space
from mpmath import mp
from scipy import differentiate, special, stats

import ztensor as zt
from reference import public_items

ROOT = Path(__file__).parents[2]


def slopes(f, x):
    """The gradient of f by SciPy's finite differences."""
    return differentiate.jacobian(lambda xs: np.apply_along_axis(f, 0, xs), x, initial_step=0.01).df


def censored_gamma_loss(theta, data):
    shape, rates = np.exp(theta[0]), np.exp(theta[1:])
    times, scales = data.failure_times, 1 / rates[data.failure_groups]
    failures = stats.gamma.logpdf(times, shape, scale=scales) + np.log(times)
    *ordinary, oldest = rates[data.survival_groups] * data.survival_times
    tail = float(mp.log(mp.gammainc(shape, oldest, regularized=True)))
    return (
        theta @ theta / 2 - failures.sum() - np.log(special.gammaincc(shape, ordinary)).sum() - tail
    )


@pytest.mark.parametrize("rows", [3000, 30_000])
def test_censored_gamma_recovers_what_its_data_were_drawn_from(rows):
    theta, errors = censored_gamma.fit(censored_gamma.simulate(rows))
    truth = np.log([censored_gamma.SHAPE, *censored_gamma.RATES])
    assert (abs(theta - truth) < 3 * errors).all()
    assert (np.delete(errors, 1 + censored_gamma.EMPTY_GROUP) < 3 / np.sqrt(rows)).all()


def test_the_readme_example_recovers_what_its_data_were_drawn_from(capsys):
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1], names)
    theta, errors = names["theta"], names["errors"]
    drawn = [0, 1, 3]
    assert (abs(theta[drawn] - np.log([2.5, 1, 3])) < 3 * errors[drawn]).all()
    assert (errors[drawn] < 0.02).all()
    assert (theta[2], errors[2]) == (0, 1)
    tail = mp.gammainc(np.exp(theta[0]), np.exp(theta[1]) * 900, regularized=True)
    assert float(tail) == 0
    printed = float(capsys.readouterr().out.split()[-1])
    assert printed == pytest.approx(float(mp.log(tail)), rel=1e-13)


def test_censored_gamma_with_a_far_survivor_among_the_data():
    data = censored_gamma.simulate(rows=20_000)
    data = data._replace(
        survival_times=np.append(data.survival_times, censored_gamma.FAR_SURVIVAL_TIME),
        survival_groups=np.append(data.survival_groups, 0),
    )
    theta, errors = censored_gamma.fit(data)
    assert special.gammaincc(np.exp(theta[0]), np.exp(theta[1]) * data.survival_times[-1]) == 0

    def reference(*shifts):
        return censored_gamma_loss(theta + 1e-4 * sum(shifts), data)

    axes = np.eye(len(theta))
    assert censored_gamma.loss(theta, data) == pytest.approx(reference(), rel=1e-13)
    hessian = [
        [reference(u, v) - reference(u, -v) - reference(-u, v) + reference(-u, -v) for u in axes]
        for v in axes
    ]
    covariance = np.linalg.inv(np.array(hessian) / 4e-8)
    np.testing.assert_allclose(errors, np.sqrt(np.diag(covariance)), rtol=1e-3)
    newton_step = covariance @ [(reference(u) - reference(-u)) / 2e-4 for u in axes]
    assert (abs(newton_step) < 1e-3 * errors).all()
    # The empty group keeps its prior.
    assert (theta[1 + censored_gamma.EMPTY_GROUP], errors[1 + censored_gamma.EMPTY_GROUP]) == (0, 1)


def test_hamiltonian_monte_carlo(rng):
    hmc = hamiltonian_monte_carlo
    data = hmc.simulate()

    def reference(theta):
        logits = theta[1] + np.exp(theta[2]) * theta[3:][data.groups] + theta[0] * data.x
        return theta @ theta / 2 - stats.bernoulli.logpmf(data.y, special.expit(logits)).sum()

    theta = rng.normal(0, 0.5, 3 + hmc.GROUPS)
    assert hmc.potential(theta, data) == pytest.approx(reference(theta), rel=1e-12)
    chain = hmc.sample(data)
    means, errors = chain.mean(0), chain.std(0)
    assert (abs(means[:3] - [hmc.SLOPE, hmc.MEAN, np.log(hmc.SCALE)]) < 3 * errors[:3]).all()
    assert (errors[:3] < 0.3).all()
    # The empty group keeps its prior.
    assert (means[3 + hmc.EMPTY_GROUP], errors[3 + hmc.EMPTY_GROUP]) == pytest.approx(
        (0, 1), abs=0.2
    )


def test_markov_chains(rng):
    data = markov_chains.simulate(rows=5000)

    def reference(logits):
        one_step = special.softmax(logits.reshape(4, 4), axis=1)
        powers = np.array([np.linalg.matrix_power(one_step, n) for n in range(13)])
        return -np.mean(np.log(powers[data.gaps, data.starts, data.ends]))

    logits = rng.normal(size=16)
    value, gradient = zt.value_and_grad(markov_chains.loss)(logits, data)
    assert value == pytest.approx(reference(logits), rel=1e-13)
    np.testing.assert_allclose(gradient, slopes(reference, logits), atol=1e-9)
    np.testing.assert_allclose(markov_chains.fit(data), markov_chains.TRANSITIONS, atol=0.02)


def test_state_space(rng):
    def reference(theta, series):
        persistence, state_sd, noise_sd = state_space.parameters(theta)
        lags = abs(np.subtract.outer(*[np.arange(len(series))] * 2))
        covariance = state_sd**2 / (1 - persistence**2) * persistence**lags
        return -stats.multivariate_normal.logpdf(series, cov=covariance + noise_sd**2 * (lags == 0))

    theta, series = rng.normal(0, 0.5, 3), rng.normal(size=12)
    value, gradient = zt.value_and_grad(state_space.loss)(theta, series)
    assert value == pytest.approx(reference(theta, series), rel=1e-13)
    np.testing.assert_allclose(gradient, slopes(lambda x: reference(x, series), theta), atol=1e-8)
    value, gradient = zt.value_and_grad(state_space.loss)(theta, series[:0])
    assert (value, gradient.tolist()) == (0, [0, 0, 0])

    data = state_space.simulate()
    assert 0 in map(len, data)
    theta, errors = state_space.fit(data)
    truth = (
        np.arctanh(state_space.PERSISTENCE),
        *np.log([state_space.STATE_SD, state_space.NOISE_SD]),
    )
    assert (abs(theta - truth) < 3 * errors).all()
    assert (errors < [0.1, 0.1, 0.3]).all()


def test_mixture_of_experts(rng):
    weights, (tokens, targets) = mixture_of_experts.initialise(rng), rng.normal(size=(2, 5, 6))

    def reference(weights):
        total = 0
        for token, target in zip(tokens, targets, strict=True):
            gates = special.softmax(token @ weights["router"])
            expert = gates.argmax()
            hidden = token @ weights["up"][expert]
            output = gates[expert] * (hidden * special.ndtr(hidden)) @ weights["down"][expert]
            total += np.sum((output - target) ** 2) / len(tokens)
        return total

    value, gradients = zt.value_and_grad(mixture_of_experts.loss)(weights, tokens, targets)
    assert value == pytest.approx(reference(weights), rel=1e-13)
    for name, group in weights.items():
        direction = rng.normal(size=np.shape(group))
        above, below = (reference(weights | {name: group + h * direction}) for h in (1e-6, -1e-6))
        assert np.sum(gradients[name] * direction) == pytest.approx(
            (above - below) / 2e-6, rel=1e-6
        )
    idle = set(range(8)) - set(np.argmax(tokens @ weights["router"], axis=1))
    zt.testing.assert_close([gradients["up"][k] for k in idle], [np.zeros((6, 16))] * len(idle))
    assert len(idle) >= 3
    assert mixture_of_experts.step(weights, tokens, targets, 0.01) > reference(weights)


def test_the_demo_runs(capsys):
    with np.printoptions():
        runpy.run_path(str(ROOT / "docs/examples/demo.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "-790.25589086563" in printed
    ops = "ldexp pow matrix_power unstack gammaincc polygamma bitwise_not silu"
    for op in ops.split():
        assert re.findall(rf"^{op} +shape \((\d+),", printed, re.MULTILINE) == ["1000", "0"]
    assert re.search(r"^shape +2\.50 +2\.[45]", printed, re.MULTILINE)
    assert re.search(r"Q = 0\.0, log Q = -\d{3}\.", printed)


def run_doctest(text, name):
    test = doctest.DocTestParser().get_doctest(text, {"np": np, "zt": zt}, name, None, None)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.DocTestRunner(optionflags=flags).run(test).failed == 0


def test_docstring_examples():
    run_doctest(zt.__doc__, "ztensor")
    for name, item in public_items().items():
        run_doctest(item.__doc__, name)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda page: page.name
)
def test_sessions_in_the_manual(page):
    run_doctest(
        "\n".join(re.findall(r"```pycon\n(.*?)```", page.read_text(), re.DOTALL)), page.name
    )

"""Statistical models, each written once over a namespace that ztensor or JAX fills."""

import functools
import importlib
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

Function = Callable[..., Any]


@dataclass(frozen=True)
class Namespace:
    """NumPy or jax.numpy, and what the models need beyond it."""

    np: Any
    scan: Function
    lgamma: Function
    sigmoid: Function
    logsumexp: Function
    log_softmax: Function
    solve_lower: Function
    jit: Function
    value_and_grad: Function
    jacfwd: Function
    hessian: Function


def ztensor_namespace() -> Namespace:
    import ztensor as zt

    return Namespace(
        np=np,
        scan=zt.scan,
        lgamma=zt.lgamma,
        sigmoid=zt.sigmoid,
        logsumexp=zt.logsumexp,
        log_softmax=zt.log_softmax,
        solve_lower=functools.partial(zt.linalg.solve_triangular, lower=True),
        jit=zt.jit,
        value_and_grad=zt.value_and_grad,
        jacfwd=zt.jacfwd,
        hessian=zt.hessian,
    )


def jax_namespace() -> Namespace:
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_enable_compilation_cache", False)
    return Namespace(
        np=jax.numpy,
        scan=jax.lax.scan,
        lgamma=jax.lax.lgamma,
        sigmoid=jax.nn.sigmoid,
        logsumexp=jax.nn.logsumexp,
        log_softmax=jax.nn.log_softmax,
        solve_lower=functools.partial(jax.scipy.linalg.solve_triangular, lower=True),
        jit=jax.jit,
        value_and_grad=jax.value_and_grad,
        jacfwd=jax.jacfwd,
        hessian=jax.hessian,
    )


class Problem(NamedTuple):
    """`function(parameters, *data)`, and where to evaluate it."""

    function: Function
    parameters: Any
    data: tuple[np.ndarray, ...] = ()

    def closed(self, parameters: Any) -> Any:
        """The function of its parameters alone."""
        return self.function(parameters, *self.data)


class Model(NamedTuple):
    group: str
    build: Callable[[Namespace, Generator], Problem]
    transform: str = "value_and_grad"

    def problem(self, ns: Namespace) -> Problem:
        """The data and parameters are the same in every call, and for every namespace."""
        return self.build(ns, np.random.default_rng(0))

    def derivative(self, ns: Namespace, function: Function) -> Function:
        derivative: Function = getattr(ns, self.transform)(function)
        return derivative


# Tiny models. Here and below, a loss is a negative log density without its constant.


def eight_schools(ns: Namespace, rng: Generator) -> Problem:
    """Non-centred, with a half-Cauchy prior on the scale."""

    def loss(theta: Any, y: Any, sigma: Any) -> Any:
        mu, log_tau, eta = theta[0], theta[1], theta[2:]
        tau = ns.np.exp(log_tau)
        prior = (mu / 5) ** 2 / 2 + ns.np.log1p((tau / 5) ** 2) - log_tau + ns.np.sum(eta**2) / 2
        return prior + ns.np.sum(((y - mu - tau * eta) / sigma) ** 2) / 2

    sigma = rng.uniform(9, 18, 8)
    return Problem(loss, rng.normal(size=10), (rng.normal(8, sigma), sigma))


def rosenbrock(ns: Namespace, rng: Generator) -> Problem:
    def loss(x: Any) -> Any:
        return ns.np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    return Problem(loss, rng.normal(size=24))


def censored_weibull(ns: Namespace, rng: Generator) -> Problem:
    def loss(theta: Any, time: Any, failed: Any) -> Any:
        shape, scale = ns.np.exp(theta[0]), ns.np.exp(theta[1])
        z = time / scale
        log_hazard = ns.np.log(shape / scale) + (shape - 1) * ns.np.log(z)
        return ns.np.sum(z**shape - failed * log_hazard)

    lifetime, end = 2 * rng.weibull(1.5, 150), rng.uniform(1, 4, 150)
    return Problem(loss, np.array([0.3, 0.5]), (np.minimum(lifetime, end), 1.0 * (lifetime < end)))


# Models whose time goes to their data.


def logistic(ns: Namespace, rng: Generator, rows: int, columns: int = 20) -> Problem:
    def loss(beta: Any, x: Any, y: Any) -> Any:
        eta = x @ beta
        return ns.np.sum(ns.np.logaddexp(0, eta) - y * eta) + ns.np.sum(beta**2) / 2

    x, (truth, start) = rng.normal(size=(rows, columns)), rng.normal(0, columns**-0.5, (2, columns))
    return Problem(loss, start, (x, 1.0 * (rng.logistic(size=rows) < x @ truth)))


def negative_binomial(ns: Namespace, rng: Generator) -> Problem:
    """A regression with a log link and an unknown dispersion."""

    def loss(theta: Any, x: Any, y: Any) -> Any:
        r, mu = ns.np.exp(theta[0]), ns.np.exp(x @ theta[1:])
        coefficient = ns.lgamma(y + r) - ns.lgamma(r) - ns.lgamma(y + 1)
        return -ns.np.sum(coefficient + r * ns.np.log(r / (r + mu)) + y * ns.np.log(mu / (r + mu)))

    x = np.column_stack([np.ones(5000), rng.normal(0, 0.3, (5000, 7))])
    truth = np.append(1.5, rng.normal(size=7))
    y = rng.negative_binomial(3, 3 / (3 + np.exp(x @ truth)))
    return Problem(loss, np.append(1.0, 0.8 * truth), (x, 1.0 * y))


def varying_slopes(ns: Namespace, rng: Generator) -> Problem:
    """An intercept and a slope for each group, partially pooled."""
    rows, groups = 10_000, 100

    def normal(x: Any, mean: Any, log_sd: Any) -> Any:
        return ns.np.sum(((x - mean) / ns.np.exp(log_sd)) ** 2 / 2 + log_sd)

    def loss(theta: Any, group: Any, x: Any, y: Any) -> Any:
        a, b = theta[5 : 5 + groups], theta[5 + groups :]
        prior = normal(a, theta[0], theta[1]) + normal(b, theta[2], theta[3])
        return prior + normal(y, a[group] + b[group] * x, theta[4])

    group, x = rng.integers(groups, size=rows), rng.normal(size=rows)
    a, b = rng.normal(size=(2, groups))
    y = rng.normal(a[group] + b[group] * x, 0.5)
    return Problem(loss, rng.normal(0, 0.5, 5 + 2 * groups), (group, x, y))


def gaussian_mixture(ns: Namespace, rng: Generator) -> Problem:
    """With diagonal covariances."""
    rows, components, dimensions = 5000, 5, 3

    def loss(theta: Any, x: Any) -> Any:
        log_weights = ns.log_softmax(theta[:components], axis=0)
        shaped = theta[components:].reshape(2, components, dimensions)
        means, log_sds = shaped[0], shaped[1]
        z = (x[:, None, :] - means) / ns.np.exp(log_sds)
        log_densities = -ns.np.sum(z**2 / 2 + log_sds, axis=2)
        return -ns.np.sum(ns.logsumexp(log_weights + log_densities, axis=1))

    centres = rng.normal(0, 2, (components, dimensions))
    x = rng.normal(centres[rng.integers(components, size=rows)])
    return Problem(loss, rng.normal(0, 0.5, components * (1 + 2 * dimensions)), (x,))


def network(ns: Namespace, rng: Generator) -> Problem:
    """A classifier with two hidden layers, in float32."""
    batch, widths = 128, (32, 64, 64, 10)

    def loss(weights: Any, x: Any, one_hot: Any) -> Any:
        w1, b1, w2, b2, w3, b3 = weights
        hidden = ns.np.tanh(ns.np.tanh(x @ w1 + b1) @ w2 + b2)
        return -ns.np.mean(ns.np.sum(one_hot * ns.log_softmax(hidden @ w3 + b3, axis=1), axis=1))

    shapes = [shape for m, n in itertools.pairwise(widths) for shape in ((m, n), (n,))]
    weights = [rng.standard_normal(shape, "float32") / 8 for shape in shapes]
    x = rng.standard_normal((batch, widths[0]), "float32")
    one_hot = np.eye(widths[-1], dtype="float32")[rng.integers(widths[-1], size=batch)]
    return Problem(loss, weights, (x, one_hot))


def gaussian_process(ns: Namespace, rng: Generator) -> Problem:
    """The marginal likelihood under a squared exponential kernel."""
    points = 200

    def loss(theta: Any, x: Any, y: Any) -> Any:
        variance, length, noise = ns.np.exp(theta)
        kernel = variance * ns.np.exp(-(((x[:, None] - x) / length) ** 2) / 2)
        factor = ns.np.linalg.cholesky(kernel + noise * ns.np.eye(points))
        z = ns.solve_lower(factor, y)
        return z @ z / 2 + ns.np.sum(ns.np.log(ns.np.diag(factor)))

    x = rng.uniform(0, 10, points)
    return Problem(loss, np.array([0.2, -0.1, -2.0]), (x, rng.normal(np.sin(x), 0.3)))


# Loops.


def hidden_markov(ns: Namespace, rng: Generator) -> Problem:
    """The forward algorithm in logarithms, with normal emissions."""
    steps, states = 400, 4

    def loss(theta: Any, y: Any) -> Any:
        means, log_sds = theta[:states], theta[states : 2 * states]
        log_transition = ns.log_softmax(theta[2 * states :].reshape(states, states), axis=1)
        log_emissions = -(((y[:, None] - means) / ns.np.exp(log_sds)) ** 2) / 2 - log_sds

        def step(log_alpha: Any, log_emission: Any) -> Any:
            return ns.logsumexp(log_alpha[:, None] + log_transition, axis=0) + log_emission, None

        log_alpha, _ = ns.scan(step, log_emissions[0] - np.log(states), log_emissions[1:])
        return -ns.logsumexp(log_alpha, axis=0)

    path = np.cumsum(rng.random(steps) < 0.1) % states
    return Problem(loss, rng.normal(0, 0.5, states * (2 + states)), (rng.normal(path - 1.5, 0.5),))


def kalman_filter(ns: Namespace, rng: Generator) -> Problem:
    """A local linear trend, with its three variances unknown."""
    steps, transition, design = 400, np.array([[1.0, 1.0], [0.0, 1.0]]), np.array([1.0, 0.0])

    def loss(theta: Any, y: Any) -> Any:
        state_noise, noise = ns.np.diag(ns.np.exp(theta[:2])), ns.np.exp(theta[2])

        def step(state: Any, observed: Any) -> Any:
            mean, covariance = state
            mean = transition @ mean
            covariance = transition @ covariance @ transition.T + state_noise
            error, variance = observed - design @ mean, design @ covariance @ design + noise
            gain = covariance @ design / variance
            state = mean + gain * error, covariance - ns.np.outer(gain, gain) * variance
            return state, (ns.np.log(variance) + error**2 / variance) / 2

        _, terms = ns.scan(step, (np.zeros(2), 10 * np.eye(2)), y)
        return ns.np.sum(terms)

    level = np.cumsum(rng.normal(np.cumsum(rng.normal(0, 0.05, steps)), 0.3))
    return Problem(loss, np.array([-2.0, -5.0, 0.3]), (rng.normal(level),))


def garch(ns: Namespace, rng: Generator) -> Problem:
    """GARCH(1, 1), with its parameters held in the stationary region."""

    def loss(theta: Any, returns: Any) -> Any:
        errors, omega, alpha = returns - theta[0], ns.np.exp(theta[1]), ns.sigmoid(theta[2])
        beta = (1 - alpha) * ns.sigmoid(theta[3])

        def step(variance: Any, error: Any) -> Any:
            return omega + alpha * error**2 + beta * variance, variance

        _, variances = ns.scan(step, omega / (1 - alpha - beta), errors)
        return ns.np.sum(ns.np.log(variances) + errors**2 / variances) / 2

    returns, variance = rng.normal(size=2000), 1.0
    for t in range(len(returns)):
        returns[t] *= np.sqrt(variance)
        variance = 0.1 + 0.1 * returns[t] ** 2 + 0.8 * variance
    return Problem(loss, np.array([0.05, -2.0, -1.8, 1.5]), (returns,))


def runge_kutta(ns: Namespace, rng: Generator) -> Problem:
    """The Lotka-Volterra equations, solved by RK4 and fitted by least squares."""
    steps, h = 150, 0.1

    def loss(theta: Any, observed: Any) -> Any:
        a, b, c, d = ns.np.exp(theta[:4])

        def slope(u: Any) -> Any:
            prey, predators = u[0], u[1]
            return ns.np.stack([prey * (a - b * predators), predators * (d * prey - c)])

        def step(u: Any, _: None) -> Any:
            k1 = slope(u)
            k2 = slope(u + h / 2 * k1)
            k3 = slope(u + h / 2 * k2)
            k4 = slope(u + h * k3)
            u = u + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
            return u, u

        _, path = ns.scan(step, ns.np.exp(theta[4:]), None, length=steps)
        return ns.np.sum((path - observed) ** 2)

    t = h * np.arange(1, steps + 1)
    observed = rng.lognormal(np.column_stack([np.cos(t), np.sin(t)]) / 2, 0.1)
    return Problem(loss, np.log([1.1, 0.9, 1.0, 1.2, 1.6, 0.9]), (observed,))


# Jacobians and sums over pairs.


def peak_residuals(ns: Namespace, rng: Generator) -> Problem:
    """A peak on a decaying background: 3,000 residuals and 5 parameters."""

    def curve(xp: Any, p: Any, t: Any) -> Any:
        return p[0] * xp.exp(-p[1] * t) + p[2] * xp.exp(-(((t - p[3]) / p[4]) ** 2))

    def residuals(p: Any, t: Any, y: Any) -> Any:
        return curve(ns.np, p, t) - y

    t, truth = np.linspace(0, 10, 3000), np.array([3, 0.5, 2, 6, 0.8])
    return Problem(residuals, 1.2 * truth, (t, rng.normal(curve(np, truth, t), 0.05)))


def pair_energy(ns: Namespace, rng: Generator) -> Problem:
    """A Gaussian repulsion between every two of 3,000 points on a line."""

    def energy(x: Any) -> Any:
        return ns.np.sum(ns.np.exp(-((x[:, None] - x) ** 2) / 2))

    return Problem(energy, rng.normal(size=3000))


MODELS = {
    "eight_schools": Model("tiny", eight_schools),
    "rosenbrock": Model("tiny", rosenbrock),
    "censored_weibull": Model("tiny", censored_weibull),
    "logistic_1e3": Model("data", functools.partial(logistic, rows=1000)),
    "logistic_2e5": Model("data", functools.partial(logistic, rows=200_000)),
    "negative_binomial": Model("data", negative_binomial),
    "varying_slopes": Model("data", varying_slopes),
    "gaussian_mixture": Model("data", gaussian_mixture),
    "network": Model("data", network),
    "gaussian_process": Model("data", gaussian_process),
    "hidden_markov": Model("loops", hidden_markov),
    "kalman_filter": Model("loops", kalman_filter),
    "garch": Model("loops", garch),
    "runge_kutta": Model("loops", runge_kutta),
    "jacobian": Model("matrices", peak_residuals, "jacfwd"),
    "hessian": Model("matrices", functools.partial(logistic, rows=1000, columns=120), "hessian"),
    "pair_energy": Model("pairs", pair_energy),
}

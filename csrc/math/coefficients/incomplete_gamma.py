from collections.abc import Iterator

from fitting import Real, mp, polynomial, table, write_header


def rgamma_taylor(count: int = 70) -> list[Real]:
    """Of 1 / Gamma(1 + f), by the recurrence in DLMF 5.7.2."""
    terms = [mp.one]
    for n in range(1, count):
        zetas = [mp.euler, *((-1) ** (k + 1) * mp.zeta(k) for k in range(2, n + 1))]
        terms.append(mp.fdot(zetas, reversed(terms)) / n)
    return terms


def derivative(terms: list[Real]) -> list[Real]:
    return [n * term for n, term in enumerate(terms)][1:]


def temme_taylor(count: int) -> list[Real]:
    """Of eta / mu in eta, where eta^2 / 2 = mu - log(1 + mu), so that mu mu' = eta (1 + mu)."""
    mu = [mp.zero, mp.one]
    for n in range(2, count + 1):
        cross = mp.fsum(mu[k] * mu[n + 1 - k] for k in range(2, n))
        mu.append(mu[n - 1] / (n + 1) - cross / 2)
    terms = [mp.one]
    for n in range(1, count):
        terms.append(-mp.fdot(mu[2 : n + 2], reversed(terms)))
    return terms


def definitions(bits: int) -> Iterator[str]:
    """`bits` is the precision of the results: the lanes are always float64."""
    terms = rgamma_taylor()[1:]
    for suffix, meaning, degree in [
        ("", "h(f) = (1 / Gamma(1 + f) - 1) / f", {32: 8, 64: 14}),
        ("_slope", "h'(f)", {32: 9, 64: 14}),
        ("_curvature", "h''(f)", {32: 8, 64: 13}),
    ]:
        yield polynomial(
            f"rgamma_rise{suffix}",
            meaning,
            lambda f, terms=terms: mp.polyval(terms[::-1], f),
            (0, 1),
            degree[bits],
            64,
            weight=lambda f: 1,
        )
        terms = derivative(terms)
    edge = 1.001 * mp.ln2 / 2
    yield polynomial(
        "prefactor_exp_tail",
        "(e^r - 1 - r) / r^2, weighted for e^r,",
        lambda r: (mp.expm1(r) - r) / r**2,
        (-edge, edge),
        {32: 5, 64: 9}[bits],
        64,
        weight=lambda r: r**2 / mp.exp(r),
    )
    yield table(
        "log_gamma_star_series",
        (mp.bernoulli(2 * k) / (2 * k * (2 * k - 1)) for k in range(1, {32: 4, 64: 8}[bits])),
        64,
        "a log Gamma*(a) in 1 / a^2 (DLMF 5.11.1)",
    )
    yield table(
        "exprel_series",
        (1 / mp.factorial(n + 1) for n in range({32: 11, 64: 17}[bits])),
        64,
        "(e^u - 1) / u in u",
    )
    yield table(
        "temme_series",
        temme_taylor({32: 15, 64: 29}[bits]),
        64,
        "eta / (x/a - 1) in eta",
    )


write_header(__file__, definitions, switch="ZT_BITS")

from collections.abc import Iterator

from fitting import Real, constant, literal, mp, table, write_header

Polynomial = list[Real]


def product(p: Polynomial, q: Polynomial) -> Polynomial:
    return [
        mp.fsum(p[i] * q[n - i] for i in range(len(p)) if 0 <= n - i < len(q))
        for n in range(len(p) + len(q) - 1)
    ]


def total(*terms: tuple[Real, Polynomial]) -> Polynomial:
    """The sum of polynomials, each with a factor."""
    count = max(len(p) for _, p in terms)
    return [mp.fsum(c * p[n] for c, p in terms if n < len(p)) for n in range(count)]


def temme_taylor(count: int) -> list[Polynomial]:
    """Of eta / mu in eta, as polynomials in d: mu mu' = eta (1 + d mu - (1 - d^2) mu^2 / 4)."""
    mu: list[Polynomial] = [[mp.zero], [mp.one]]
    for n in range(2, count + 1):
        square = total((0, [0]), *((1, product(mu[k], mu[n - 1 - k])) for k in range(1, n - 1)))
        cross = ((-0.5, product(mu[k], mu[n + 1 - k])) for k in range(2, n))
        right = total((1, product([0, 1], mu[n - 1])), (0.25, product([-1, 0, 1], square)))
        mu.append(total((mp.one / (n + 1), right), *cross))
    terms = [[mp.one]]
    for n in range(1, count):
        terms.append(total(*((-1, product(mu[k + 1], terms[n - k])) for k in range(1, n + 1))))
    return terms


def temme_table(count: int) -> str:
    rows = (terms[n % 2 : n + 1 : 2] for n, terms in enumerate(temme_taylor(count)))
    lines = []
    for row in rows:
        terms = [literal(c, 64) for c in row]
        body = ",\n     ".join(", ".join(terms[i : i + 3]) for i in range(0, len(terms), 3))
        lines.append(f"    {{{body}}},\n")
    return (
        "/* Row n is the coefficient of eta^n in eta / mu, over d^(n % 2), in d^2 */\n"
        f"ZT_TABLE real beta_temme_series[][{(count + 1) // 2}] = {{\n{''.join(lines)}}};"
    )


def student_taylor(count: int) -> list[Real]:
    """Of (sinh(s/2) / (s/2))^(-1/2) in s^2, by J. C. P. Miller's recurrence for a power."""
    base = [1 / (4**k * mp.factorial(2 * k + 1)) for k in range(count)]
    terms = [mp.one]
    for n in range(1, count):
        terms.append(mp.fsum((k / 2 - n) * base[k] * terms[n - k] for k in range(1, n + 1)) / n)
    return terms


def definitions(bits: int) -> Iterator[str]:
    """`bits` is the precision of the results: the lanes are always float64."""
    orders = range(1, {32: 5, 64: 10}[bits])
    yield constant("HALF_LOG_TWO_PI", mp.log(2 * mp.pi) / 2, 64)
    yield table(
        "digamma_even_series",
        [0, *(mp.bernoulli(2 * k) / (2 * k) for k in orders)],
        64,
        "log z - 1 / (2z) - digamma(z) in 1 / z^2 (DLMF 5.11.2)",
    )
    yield table(
        "trigamma_odd_series",
        [1, *(mp.bernoulli(2 * k) for k in orders)],
        64,
        "z (trigamma(z) - 1 / (2 z^2)) in 1 / z^2 (DLMF 5.15.8)",
    )
    yield table(
        "atanh_series",
        (mp.one / (2 * k + 3) for k in range({32: 7, 64: 13}[bits])),
        64,
        "(atanh(s) - s) / s^3 in s^2",
    )
    yield temme_table({32: 11, 64: 19}[bits])
    yield table(
        "student_series",
        student_taylor({32: 7, 64: 12}[bits]),
        64,
        "(sinh(s/2) / (s/2))^(-1/2) in s^2",
    )


write_header(__file__, definitions, switch="ZT_BITS")

from collections.abc import Iterator

from fitting import Real, constant, mp, polynomial, split, table, write_header


def atanh_tail(z: Real) -> Real:
    return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z


def definitions(bits: int) -> Iterator[str]:
    yield constant("SQRT2", mp.sqrt(2), bits)
    yield split("TWO_THIRDS", mp.mpf(2) / 3, bits)
    interval = (0, 1.001 * (3 - 2 * mp.sqrt(2)) ** 2)
    yield polynomial(
        "log_tail",
        "(2 atanh(s) - 2s) / s^3 in z = s^2",
        atanh_tail,
        interval,
        {32: 2, 64: 6}[bits],
        bits,
        weight=lambda z: z / 2,
    )
    yield polynomial(
        "log_pair_tail",
        "(2 atanh(s) - 2s - 2s^3/3) / s^5 in z = s^2",
        lambda z: (atanh_tail(z) - mp.mpf(2) / 3) / z,
        interval,
        {32: 2, 64: 7}[bits],
        bits,
        weight=lambda z: z**2 / 2,
    )

    # The high parts leave room for any exponent, so that their sum is exact.
    unit = mp.ldexp(1, {32: -16, 64: -42}[bits])
    logs = [mp.log(mp.mpf(16 + i) / (16 if i < 8 else 32)) for i in range(16)]
    short = [mp.floor(value / unit) * unit for value in (*logs, mp.ln2)]
    yield constant("LN2_SHORT", short[-1], bits)
    yield constant("LN2_REST", mp.ln2 - short[-1], bits)
    yield table("log_centre_hi", short[:-1], bits, "log(1 + i / 16), less ln 2 from i = 8 on")
    yield table("log_centre_lo", map(mp.fsub, logs, short), bits, "What those leave")
    yield polynomial(
        "log_centre_tail",
        "(2 atanh(t / 2) - t) / t^3 in z = t^2",
        lambda z: atanh_tail(z / 4) / 8,
        (0, 1.001 * (mp.mpf(2) / 65) ** 2),
        {32: 1, 64: 3}[bits],
        bits,
        weight=lambda z: z,
    )


write_header(__file__, definitions)

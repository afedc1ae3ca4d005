from collections.abc import Iterator

from fitting import Real, constant, mp, polynomial, split, write_header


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


write_header(__file__, definitions)

from collections.abc import Iterator

from fitting import constant, mp, polynomial, split, write_header


def definitions(bits: int) -> Iterator[str]:
    yield constant("LOG2_E", 1 / mp.ln2, bits)
    yield split("LN2", mp.ln2, bits)
    edge = 1.001 * mp.ln2 / 2
    yield polynomial(
        "exp_tail",
        "(e^r - 1 - r) / r^2, weighted for e^r,",
        lambda r: (mp.expm1(r) - r) / r**2,
        (-edge, edge),
        {32: 4, 64: 9}[bits],
        bits,
        weight=lambda r: r**2 / mp.exp(r),
    )
    yield polynomial(
        "expm1_tail",
        "(e^r - 1 - r) / r^2, weighted for e^r - 1,",
        lambda r: (mp.expm1(r) - r) / r**2,
        (-edge, edge),
        {32: 4, 64: 10}[bits],
        bits,
        weight=lambda r: r**2 / mp.expm1(r),
    )


write_header(__file__, definitions)

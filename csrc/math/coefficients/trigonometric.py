from collections.abc import Iterator

from fitting import constant, mp, odd_tail, polynomial, split, write_header


def two_over_pi_words(bits: int) -> str:
    count = {32: 6, 64: 20}[bits]
    with mp.workprec(64 * count + 64):
        digits = int(mp.ldexp(2 / mp.pi, 64 * (count - 1)))
    words = (digits >> 64 * i & (2**64 - 1) for i in reversed(range(count)))
    rows = "".join(f"    {word:#018x},\n" for word in words)
    comment = "/* 2 / pi in base 2^64, from the units down */"
    return f"{comment}\nZT_TABLE uint64_t two_over_pi_words[] = {{\n{rows}}};"


def definitions(bits: int) -> Iterator[str]:
    yield constant("TWO_OVER_PI", 2 / mp.pi, bits)
    yield split("RIGHT_ANGLE", mp.pi / 2, bits)
    yield split("RIGHT_ANGLE", mp.pi / 2, bits, parts=("1", "2", "3"))
    yield constant("RIGHT_ANGLE_REST", mp.pi / 2 - 1.5, bits)
    yield two_over_pi_words(bits)

    # The rounding of 2 / pi lets a large argument's remainder exceed pi / 4 a little.
    octant = (0, ({32: 1.008, 64: 1.001}[bits] * mp.pi / 4) ** 2)
    yield odd_tail("sin", mp.sin, octant[1], {32: 2, 64: 5}[bits], bits)
    yield polynomial(
        "cos_tail",
        "(cos(r) - 1) / r^2 in z = r^2",
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        octant,
        {32: 3, 64: 6}[bits],
        bits,
        weight=lambda z: z / mp.cos(mp.sqrt(z)),
    )
    yield polynomial(
        "cot_tail",
        "(1 - r cot(r)) / r^2 in z = r^2",
        lambda z: (1 - mp.sqrt(z) * mp.cot(mp.sqrt(z))) / z,
        octant,
        {32: 3, 64: 8}[bits],
        bits,
        weight=lambda z: mp.sqrt(z) * mp.tan(mp.sqrt(z)),
    )
    yield odd_tail("asin", mp.asin, 0.25, {32: 4, 64: 11}[bits], bits)
    yield odd_tail("atan", mp.atan, 1, {32: 7, 64: 19}[bits], bits)


write_header(__file__, definitions)

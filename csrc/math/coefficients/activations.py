from collections.abc import Iterator

from fitting import Real, constant, mp, polynomial, split, write_header


def tanhshrink_divisor(z: Real) -> Real:
    x = mp.sqrt(z)
    return x**3 / (x - mp.tanh(x))


def definitions(bits: int) -> Iterator[str]:
    yield split("GELU_LINEAR", mp.sqrt(8 / mp.pi), bits)
    yield constant("GELU_CUBIC", mp.sqrt(8 / mp.pi) * mp.mpf("0.044715"), bits)
    yield polynomial(
        "log1p_unit_tail",
        "(2 atanh(s) - 2s) / s^3 in z = s^2",
        lambda z: 2 * mp.hyp2f1(1, 1.5, 2.5, z) / 3,
        (0, mp.mpf(1.001) / 9),
        {32: 3, 64: 9}[bits],
        bits,
        weight=lambda z: z / 2,
    )
    yield polynomial(
        "tanhshrink_divisor",
        "x^3 / (x - tanh x) in z = x^2",
        tanhshrink_divisor,
        (0, 1),
        {32: 3, 64: 8}[bits],
        bits,
    )


write_header(__file__, definitions)

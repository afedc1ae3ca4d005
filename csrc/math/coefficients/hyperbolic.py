from collections.abc import Iterator

from fitting import constant, mp, odd_tail, rounded, write_header


def definitions(bits: int) -> Iterator[str]:
    yield constant("HALF_LN2", mp.ln2 / 2, bits)
    yield constant("HALF_LN2_REST", mp.ln2 / 2 - rounded(mp.ln2 / 2, bits), bits)
    yield odd_tail("tanh", mp.tanh, (1.001 * mp.ln2 / 4) ** 2, {32: 2, 64: 5}[bits], bits)


write_header(__file__, definitions)

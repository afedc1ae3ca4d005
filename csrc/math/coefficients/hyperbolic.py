from collections.abc import Iterator

from fitting import mp, odd_tail, write_header


def definitions(bits: int) -> Iterator[str]:
    yield odd_tail("tanh", mp.tanh, (1.001 * mp.ln2 / 4) ** 2, {32: 2, 64: 5}[bits], bits)


write_header(__file__, definitions)

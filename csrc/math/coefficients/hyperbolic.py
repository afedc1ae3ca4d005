from collections.abc import Iterator

from fitting import constant, mp, odd_tail, write_header

TANH_SERIES_END = 0.625


def definitions(bits: int) -> Iterator[str]:
    yield constant("TANH_SERIES_END", TANH_SERIES_END, bits)
    yield odd_tail("tanh", mp.tanh, TANH_SERIES_END**2, {32: 4, 64: 10}[bits], bits)


write_header(__file__, definitions)

from collections.abc import Iterator

from fitting import constant, mp, split, write_header


def definitions(bits: int) -> Iterator[str]:
    yield constant("LN10", mp.ln10, bits)
    yield split("LOG2_E", 1 / mp.ln2, bits)
    yield split("LOG10_E", 1 / mp.ln10, bits)
    yield split("LOG10_2", mp.log10(2), bits)


write_header(__file__, definitions)

"""What a spec is, and the calls that every elementwise op is put through."""

import dataclasses
from collections.abc import Callable

import numpy as np

from support import INEXACT, REALS, in_double


@dataclasses.dataclass
class Maker:
    """Makes seeded random operands of the dtype under test."""

    dtype: np.dtype
    rng: np.random.Generator = dataclasses.field(default_factory=lambda: np.random.default_rng(0))

    def __call__(self, shape, low=-3.0, high=3.0):
        if self.dtype.kind == "b":
            return np.asarray(self.rng.random(shape) < 0.5)
        if self.dtype.kind in "iu":
            least = max(np.ceil(low), np.iinfo(self.dtype).min)
            return self.rng.integers(least, max(least, high), shape, self.dtype, endpoint=True)
        values = self.rng.uniform(low, high, shape)
        if self.dtype.kind == "c":
            values = values + 1j * self.rng.uniform(low, high, shape)
        return np.asarray(values).astype(self.dtype)


def call(*operands, **parameters):
    """The operands, which can have gradients, go by position, and everything else by name."""
    return operands, parameters


@dataclasses.dataclass(frozen=True)
class Spec:
    name: str
    # Takes the op's arguments and gives its result, in the right dtype.
    reference: Callable
    # Takes a Maker and yields small calls: among them rank 0, and a zero in each axis.
    calls: Callable
    # Yields calls large enough to be split among threads.
    large_calls: Callable = lambda make: ()
    # Whether the CUDA emulator is quick enough for those.
    emulates_large_calls: bool = True
    dtypes: tuple = REALS
    # The distance allowed from the reference, in units of the last place of the largest value.
    ulps: float = 0
    # What a GPU may add to that, where the CPU runs the very code of the reference.
    cuda_ulps: float = 0
    # Whether the results have the same bits in every layout.
    layout_exact: bool = True
    # Whether a gradient is much less than its terms, so that devices differ by more than `ulps`.
    has_cancelling_gradient: bool = False
    # Whether the values decide a length of the result, which vmap then refuses.
    has_lengths_from_data: bool = False

    def __str__(self):
        return self.name

    def ulps_on(self, device):
        return self.ulps + (self.cuda_ulps if device == "cuda" else 0)


SHAPES = [(), (1,), (7,), (3, 5), (2, 3, 4), (0,), (0, 3), (3, 0), (2, 0, 4), (0, 0)]
BROADCASTS = [
    ((3, 1), (4,)),
    ((), (2, 3)),
    ((2, 1, 3), (2, 4, 1)),
    ((3, 1), (3, 0)),
    ((1, 3), (0, 3)),
    ((), (0,)),
    ((2, 1), (1, 0)),
]


@dataclasses.dataclass(frozen=True)
class ElementwiseSpec(Spec):
    # An interval for each operand, and the sets of parameters to try.
    domains: tuple = ()
    variants: tuple = ({},)


def elementwise(name, reference, *domains, variants=({},), **options):
    """The spec of an op with one operand for each of `domains`, in which the op is finite."""

    def operands(make, shapes):
        return [make(shapes[i % len(shapes)], *domain) for i, domain in enumerate(domains)]

    def calls(make):
        pairs = BROADCASTS + [pair[::-1] for pair in BROADCASTS] if len(domains) > 1 else []
        for shapes in [(shape,) for shape in SHAPES] + pairs:
            yield call(*operands(make, shapes), **variants[0])
        for parameters in variants[1:]:
            yield call(*operands(make, [(29,)]), **parameters)

    def large_calls(make):
        yield call(*operands(make, [(130_003,)]), **variants[0])
        if len(domains) > 1:
            yield call(*operands(make, [(301, 300), (300,)]), **variants[0])

    return ElementwiseSpec(
        name, reference, calls, large_calls, domains=domains, variants=variants, **options
    )


def floating(name, formula, *domains, ulps=16, **options):
    """The same for an op that makes integers float64. `formula` gets double precision."""

    def reference(*operands, **parameters):
        dtype = np.result_type(*operands)
        value = formula(*map(in_double, operands), **parameters)
        return np.asarray(value).astype(dtype if dtype in INEXACT else "float64")

    return elementwise(name, reference, *domains, ulps=ulps, **options)

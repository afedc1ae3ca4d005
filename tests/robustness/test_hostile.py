"""Whatever a public function is given, it answers or refuses. All of it runs under a memory cap."""

import collections
import contextlib
import decimal
import fractions
import functools
import inspect
import io
import itertools
import math
import signal
import traceback
import warnings

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import ztensor as zt
from support import BFLOAT16, LAYOUTS, arrays_in, using_threads
from support.jobs import both_ways, job
from support.specs import SPECS
from support.specs.base import Maker

# RuntimeError is the answer to device="cuda".
REFUSALS = (
    ValueError,
    TypeError,
    IndexError,
    OverflowError,
    MemoryError,
    RuntimeError,
    BufferError,
)


# The first call that raised anything else, for each line that did.
FAULTS = {}


class Unwilling:
    def refuse(self, *args, **kwargs):
        raise ValueError("no")

    __array__ = __index__ = __float__ = __bool__ = __len__ = __getitem__ = refuse
    __dlpack__ = __dlpack_device__ = refuse


class Lying:
    """Shorter than it says, and not what it offers to become."""

    def __len__(self):
        return 2

    def __getitem__(self, i):
        return [0][i]

    def __dlpack__(self, **options):
        return "a capsule"

    def __dlpack_device__(self):
        return (1, 0)


def oddities():
    cycle = []
    cycle.append(cycle)
    square = np.array([[2.0, 1.0], [1.0, 3.0]])
    edges = [
        0,
        1,
        2,
        31,
        32,
        33,
        1001,
        2**31,
        2**32,
        2**40,
        2**62,
        2**63 - 1,
        2**63,
        2**64,
        10**400,
    ]
    extremes = np.array([-(2**63), 2**63 - 1])
    return [
        *(sign * edge for edge in edges for sign in (1, -1)),
        *(0.5, -0.0, 5e-324, 1e19, -1e308, math.inf, -math.inf, math.nan, 1j, True, None, ...),
        *(np.uint64(2**64 - 1), np.int8(-128), np.float16("nan"), np.longdouble(1), np.True_),
        *(decimal.Decimal(1), fractions.Fraction(1, 3), np.datetime64("2000"), slice(None)),
        *("", "nan", "cuda", "%s%n", "\0", "\ud800", "é" * 5000, b"ab", bytearray(2)),
        *(
            float,
            object,
            "int8",
            "bool",
            "U3",
            "(2,)f8",
            ">f4",
            "bfloat16",
            "complex64",
            [("a", "f8")],
        ),
        *((), [], [[]], {}, {0}, {0: 1}, [None], ["a"], [[1], [2, 3]], cycle, range(3), [0.5, 1]),
        *((0, 0), (-1, -1), (1, 0), (2**40, 0), (0, 2**62, 2**62), (2**32, 2**32), (1,) * 33),
        *((-(2**63), 2**63 - 1), ((0,), (0,)), ((0, 0), (0, 0)), [square, square[0]], [square] * 2),
        *(object(), print, zt.exp, Unwilling(), [Unwilling()], Lying(), memoryview(square)),
        *(np.array(x) for x in (1, math.nan, None, "a", [None], [True, False], [0, 1], [1j, 2])),
        *(np.zeros(2, dtype) for dtype in ("i1,f8", "V2", "m8[s]", "g", "uint64", BFLOAT16)),
        *(extremes, extremes.astype("uint64"), np.diag(extremes), square * math.nan, square * 0),
        *(np.ones((1,) * rank) for rank in (31, 32, 33, 64)),
        *map(np.empty, [0, (0, 0), (2**40, 0), (0, 2**40), (0, 2**29, 2**29), (2**58, 0, 0)]),
        *(np.empty((2**62, 0), bool), np.empty((0, 2**40), int), square.view("u1"), square > 1),
        *(lay_out(square) for lay_out in LAYOUTS.values()),
        *(np.ma.array(square, mask=square > 2), square.view(np.matrix), square.view(np.recarray)),
        *(zt.tensor(square, requires_grad=True), zt.tensor([0, 1]), [zt.tensor(1.0), "a"]),
        *(zt.Spec(shape, "float64") for shape in [(2, 2), (None, None), (2**40, 0)]),
    ]


def applied(transform):
    return lambda f, x, argnums=0: transform(f, argnums)(x)


def is_our_method(member):
    return inspect.isfunction(member) or isinstance(member, type(zt.Tensor.__add__))


def other_calls():
    x = np.ones((2, 2))
    for transform in (zt.grad, zt.value_and_grad, zt.jacobian, zt.hessian):
        yield job(applied(transform), zt.sum, x)
    yield job(lambda f, x, dout, argnums=0: zt.vjp(f, x, argnums=argnums)[1](dout), zt.exp, x, x)
    yield job(lambda y, dx: zt.grad(zt.custom_vjp(lambda x: y, lambda *_: dx))(x), 1.0, x)
    yield job(lambda f, g: zt.grad(zt.custom_vjp(f, g))(x), zt.sum, zt.backward.sum)
    yield job(lambda dout: (zt.tensor(x, requires_grad=True) * 2).backward(dout), x)
    yield job(lambda value: setattr(zt.tensor(x, requires_grad=True), "grad", value), x)
    yield job(lambda i, j: zt.grad(lambda x: zt.sum(x[i, j]))(x), 0, 0)
    yield job(lambda i: zt.grad(lambda x: zt.sum(x[i]))(x), 0)
    yield job(lambda f, spec, x: zt.program(f, spec)(x), zt.exp, zt.Spec((None, 2), "float64"), x)
    yield job(lambda y: zt.program(lambda x: zt.exp(x * y), zt.Spec((None, 2), "float64"))(x), x)
    yield job(zt.Spec, (None, 2), "float64")
    for name, _ in inspect.getmembers(zt.Tensor, is_our_method):
        is_public = name.endswith("__") or not name.startswith("_")
        # tofile would take each string for a path.
        if is_public and name not in ("__array_function__", "__array_ufunc__", "tofile"):
            yield job(getattr(zt.tensor(x), name))


def public_functions():
    for module in (zt, zt.backward, zt.fft, zt.linalg, zt.nn):
        items = (getattr(module, name) for name in module.__all__)
        yield from (item for item in items if callable(item) and item is not zt.GradientWarning)


class Target:
    """A function, and for its parameters the arguments of a valid call where one is known."""

    def __init__(self, valid):
        self.function, signature = valid.function, inspect.signature(valid.function)
        self.parameters = signature.parameters
        self.valid = signature.bind_partial(*valid.operands, **valid.parameters).arguments

    def call(self, changes):
        args, kwargs = [], {}
        for name, parameter in self.parameters.items():
            default = np.ones((2, 2)) if parameter.default is parameter.empty else parameter.default
            value = changes.get(name, self.valid.get(name, default))
            if parameter.kind == parameter.KEYWORD_ONLY:
                kwargs[name] = value
            elif parameter.kind == parameter.VAR_POSITIONAL and name in self.valid:
                args += [changes.get(name, self.valid[name][0]), *self.valid[name][1:]]
            elif parameter.kind != parameter.VAR_KEYWORD:
                args.append(value)
        # A valid call may be long too, such as the gradient of a tiling by 2^40.
        signal.setitimer(signal.ITIMER_VIRTUAL, 1)
        try:
            with using_threads(2):
                result = self.function(*args, **kwargs)
            if isinstance(result, zt.Tensor) and result.requires_grad and result.size < 10**6:
                result.backward(1.0)
        except KeyboardInterrupt:
            return "interrupted"
        except REFUSALS:
            return "refused"
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            FAULTS.setdefault(
                (place.filename, place.lineno),
                f"{self.function.__name__} with {changes!r:.200}: {error!r:.200}",
            )
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        return "answered"


def distance_from_four_elements(call):
    return sum(abs(math.log((x.size + 0.01) / 4)) for x in arrays_in(call))


@functools.cache
def targets():
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    jobs = list(other_calls())
    for spec in SPECS:
        calls = spec.calls(Maker(np.dtype(float) if float in spec.dtypes else spec.dtypes[-1]))
        jobs += both_ways(spec, *min(calls, key=distance_from_four_elements))
    covered = [each.function for each in jobs]
    jobs += [job(function) for function in public_functions() if function not in covered]
    return list(map(Target, jobs))


def outcomes_of_each_oddity():
    outcomes = collections.Counter()
    for target, value in itertools.product(targets(), oddities()):
        outcomes.update(target.call({name: value}) for name in target.parameters)
    return outcomes


def outcomes_of_mixtures():
    outcomes = collections.Counter()
    shapes = npst.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3)
    arrays = npst.arrays(st.sampled_from(["?", "i1", ">i8", "u8", "f2", "f4", "f8"]), shapes)
    small = st.integers(-4, 4)
    values = st.one_of(
        st.sampled_from(oddities()),
        arrays,
        arrays.map(lambda x: zt.tensor(x, requires_grad=x.dtype.kind == "f")),
        st.lists(arrays, max_size=3),
        small,
        st.lists(small, max_size=4),
        st.floats(),
    )

    @settings(
        max_examples=250,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.lists(values, min_size=1, max_size=3), st.randoms(use_true_random=True))
    def throw(drawn, random):
        for target in targets():
            names = random.sample(list(target.parameters), min(len(drawn), len(target.parameters)))
            outcomes[target.call(dict(zip(names, drawn, strict=False)))] += 1

    throw()
    return outcomes


def quietly(function):
    with contextlib.redirect_stdout(io.StringIO()):
        return function(), FAULTS


@pytest.mark.parametrize("attempts", [outcomes_of_each_oddity, outcomes_of_mixtures])
def test_every_public_function_answers_or_refuses(capped, attempts):
    outcomes, faults = capped(quietly, attempts)
    assert not faults, "\n".join(map(str, faults.items()))
    assert min(outcomes["answered"], outcomes["refused"]) > 5000
    assert outcomes["interrupted"] < 30


def exp_of_a_list_that_holds_itself_twice():
    cycle = []
    cycle += [cycle, cycle]
    zt.exp(cycle)


def test_an_op_does_not_follow_each_path_round_a_cycle(capped):
    with pytest.raises(ValueError, match="exp: lists are nested past the limit"):
        capped(exp_of_a_list_that_holds_itself_twice)

"""Most of the package loads on first use. Whatever comes first must find all that it needs."""

import base64
import inspect
import pickle

import numpy as np
import pytest

import ztensor as zt
from support.isolated import output_of

LAYERS = ("_primitives", "_transforms", "_composites", "_compiler", "_nn")
TRANSFORMS = ("_primitives", "_transforms")
COMPOSITES = (*TRANSFORMS, "_composites")
COMPILER = (*TRANSFORMS, "_compiler")

START = """
import inspect, pickle, sys, numpy as np, ztensor as zt
x = np.array([3.0, 1.0, 2.0])
"""
PRINT_LAYERS = f"print(*(name for name in {LAYERS} if f'ztensor.{{name}}' in sys.modules))"

# An expression, and the layers that it loads.
FIRST_USES = {
    "zt.exp(x), zt.backward.exp(x, x), zt.sum(x, where=None), zt.linalg.det(np.eye(2))": (),
    "zt.exp(x + 1j), zt.tensor(x), inspect.signature(zt.sum), hasattr(zt, '__wrapped__')": (),
    "pickle.dumps([zt.exp, zt.tensor, zt.Tensor, zt.Spec((), 'int8'), zt.show_config])": (),
    "zt.backward.exp.__doc__, zt.matmul.__doc__": ("_primitives",),
    "zt.grad(lambda x: zt.sum(zt.exp(x)))(x)": TRANSFORMS,
    "zt.tensor(x) + 1": TRANSFORMS,
    "zt.tensor(x)[1:]": TRANSFORMS,
    "zt.exp(zt.Spec((None,), 'float32'))": TRANSFORMS,
    "zt.exp(np.ma.array(x, mask=[0, 1, 0]))": TRANSFORMS,
    "zt.sum(x, where=x > 1)": COMPOSITES,
    "zt.backward.logsumexp(1.0, x, b=x)": COMPOSITES,
    "zt.sigmoid(x + 1j)": COMPOSITES,
    "zt.backward.sort(x, x)": COMPOSITES,
    "zt.linalg.eigh(np.eye(2))": COMPOSITES,
    "zt.fft.rfft(x)": COMPOSITES,
    "np.median(zt.tensor(x))": COMPOSITES,
    "zt.__all__, [name for name in dir(zt.linalg) if name[0] != '_']": COMPOSITES,
    "zt.jit(zt.exp)(x), pickle.dumps(type(zt.program(zt.exp, zt.Spec((), float))))": COMPILER,
    "zt.scan(lambda total, y: (total + y, total), 0.0, x)": COMPILER,
    "zt.backward.mse_loss(1.0, x, -x)": LAYERS,
}


def value_of(expression):
    """Here, where everything has loaded."""
    scope = {}
    exec(START, scope)
    return repr(eval(f"({expression})", scope))


@pytest.mark.parametrize(("expression", "layers"), FIRST_USES.items())
def test_a_first_use_loads_what_it_needs_and_no_more(expression, layers):
    printed = output_of(f"{START}print(repr(({expression})))\n{PRINT_LAYERS}")
    assert printed == f"{value_of(expression)}\n{' '.join(layers)}\n"


RACE = """
import concurrent.futures, threading
sys.setswitchinterval(1e-5)
barrier = threading.Barrier(len(expressions))

def evaluate(expression):
    barrier.wait()
    return repr(eval(f"({expression})"))

with concurrent.futures.ThreadPoolExecutor(len(expressions)) as pool:
    print([*pool.map(evaluate, expressions)])
"""
MODULES = "nn numpy testing array_api scipy.linalg scipy.signal scipy.special scipy.stats"


@pytest.mark.parametrize("step", [1, -1])
def test_threads_may_race_to_the_first_use(step):
    imports = [f"__import__('ztensor.{name}').__name__" for name in MODULES.split()]
    expressions = [*FIRST_USES, *imports][::step]
    printed = output_of(f"{START}expressions = {expressions}{RACE}")
    assert printed == f"{[*map(value_of, expressions)]}\n"


def test_a_layer_may_load_in_the_middle_of_a_trace():
    code = """
f = zt.jit(zt.grad(lambda x: zt.sum(zt.sort(x) * np.arange(3)) + zt.nn.mse_loss(x, x)))
with np.errstate(all="raise"):
    print(f(x), f(-x))
"""
    assert output_of(START + code) == "[2. 0. 1.] [0. 2. 1.]\n"


def test_a_star_import_and_dir_have_every_name():
    starred = output_of("from ztensor import *; print(*globals())").split()
    listed = output_of("import ztensor; print(*dir(ztensor))").split()
    assert {"exp", "grad", "jit", "sort", "testing"} <= {*zt.__all__} <= {*starred} & {*listed}


def test_no_public_function_names_a_private_module():
    functions = [item for name in zt.__all__ if not inspect.ismodule(item := getattr(zt, name))]
    assert {function.__module__ for function in functions} == {"ztensor"}


def test_a_name_can_be_patched_before_it_has_loaded():
    code = """
from unittest import mock
with mock.patch("ztensor.grad", 1), mock.patch("ztensor.sort", 2):
    zt.nn
    print(zt.grad, zt.sort)
print(zt.grad.__name__, zt.sort.__name__)
"""
    assert output_of(START + code) == "1 2\ngrad sort\n"


@pytest.mark.parametrize(
    "function",
    [zt.grad(zt.prod), zt.jit(zt.exp), zt.program(zt.sort, zt.Spec((None,), "float64")), zt.median],
    ids=["grad", "jit", "program", "composite"],
)
def test_a_pickle_may_be_what_imports_ztensor(function):
    text, x = base64.b64encode(pickle.dumps(function)), [3.0, 1.0, 2.0]
    load = f"pickle.loads(base64.b64decode({text}))"
    printed = output_of(f"import base64, pickle, numpy; print({load}(numpy.array({x})))")
    assert printed == f"{function(np.array(x))}\n"

"""The objects that record.py pickles, and the calls whose results it stores with them."""

import collections
import contextlib
import functools
import operator
import pickle
from typing import Any, NamedTuple

import numpy as np

import ztensor as zt
from support import COMPLEX, REALS, OperandsFirst, arrays_in, map_arrays, operands_first
from support.specs import SPECS
from support.specs.base import Maker, call
from ztensor._core import trees

from .signatures import MODULES


class Sample(NamedTuple):
    name: str
    item: Any
    calls: tuple = ()
    # Calls that must raise.
    refusals: tuple = ()
    # Its name within ztensor, if it is pickled by reference.
    public_name: str | None = None
    # For results that pass through a BLAS, whose last bits vary with the machine.
    rtol: float = 0.0
    # For those that may pass through NumPy's LAPACK or FFT, whose errors are normwise.
    atol: float = 0.0


def ramp(*shape, dtype="float64"):
    """Positive values with a short period, so that large arrays compress."""
    return ((np.arange(np.prod(shape, dtype=int)) * 7 % 13 + 1) / 5.3).reshape(shape).astype(dtype)


def floats(*shape):
    return zt.Spec(shape, "float64")


def integers(*shape):
    return zt.Spec(shape, "int64")


def tensors():
    for dtype in REALS + COMPLEX:
        yield Sample(f"tensor-{dtype}", zt.tensor(Maker(dtype)((2, 3))))
    for name, item in {
        "rank-0": zt.tensor(2.5),
        "empty": zt.tensor(np.empty((2, 0, 3), "float32")),
        "extremes": zt.tensor([np.nan, np.inf, -np.inf, -0.0, 5e-324]),
        "transposed": zt.tensor(ramp(2, 3)).T,
        "strided": zt.tensor(ramp(7))[::-2],
        "broadcast": zt.broadcast_to(zt.tensor(ramp(3)), (2, 3)),
        "requires-grad": zt.tensor(ramp(3, dtype="float32"), requires_grad=True),
        "requires-grad-empty": zt.tensor(ramp(0, 2), requires_grad=True),
    }.items():
        yield Sample(f"tensor-{name}", item)
    yield Sample("slogdet-result", zt.linalg.slogdet(zt.tensor(ramp(2, 2))))


def specs():
    for dtype in REALS + COMPLEX:
        yield Sample(f"spec-{dtype}", zt.Spec((None, 3), dtype))
    for name, shape in {"rank-0": (), "empty": (0, None), "known": (2, 3)}.items():
        yield Sample(f"spec-{name}", floats(*shape))


def _calls_of(spec):
    """Of the calls that the generic tests make: the largest, the last and an empty one."""

    def size(case):
        return sum(x.size for x in arrays_in(case))

    dtype = next(d for d in map(np.dtype, ("float64", "int32", "bool")) if d in spec.dtypes)
    small = [case for case in spec.calls(Maker(dtype)) if size(case) <= 64]
    empty = [case for case in small if any(x.size == 0 for x in arrays_in(case))]
    return (max(small, key=size), small[-1], *empty[:1])


def _with_dout(op, case):
    operands, parameters = case
    dout = map_arrays(lambda y: ramp(*y.shape), operands_first(op)(*operands, **parameters))
    return call(dout, *operands, **parameters)


def _ops_with_calls():
    """Each op and gradient kernel, which an alias is the same object as."""
    for spec in SPECS:
        op, calls = operator.attrgetter(spec.name)(zt), _calls_of(spec)
        yield op, calls
        if kernel := getattr(zt.backward, op.__name__, None):
            yield kernel, tuple(_with_dout(op, case) for case in calls)


def _atol_of(op):
    return 1e-10 if any(hasattr(module, op.__name__) for module in (zt.fft, zt.linalg)) else 0.0


def _as_users_call(op, case):
    """A spec gives all operands by position, but a layer's may stand among its parameters."""
    operands, parameters = case
    if not isinstance(wrapper := operands_first(op), OperandsFirst):
        return case
    named = dict(zip(wrapper.names, operands[wrapper.douts :], strict=False))
    return call(*operands[: wrapper.douts], **named, **parameters)


def public_names():
    """Functions and classes are pickled by the names of their modules, private or not."""
    calls = {op: [_as_users_call(op, case) for case in cases] for op, cases in _ops_with_calls()}
    for prefix, module in MODULES.items():
        for name in module.__all__:
            if callable(item := getattr(module, name)):
                path = f"{prefix}.{name}".removeprefix("zt.")
                assert item in calls or not isinstance(item, type(zt.add)), f"{path} has no spec"
                yield Sample(path, item, calls.get(item, ()), public_name=path, atol=_atol_of(item))
    for name in dir(zt.Tensor):
        if not name.startswith("_") and callable(method := getattr(zt.Tensor, name)):
            with contextlib.suppress(AttributeError, pickle.PicklingError):  # as closures do
                pickle.dumps(method)
                yield Sample(f"Tensor.{name}", method, public_name=f"Tensor.{name}")


def transforms():
    vectors = (call(ramp(3)), call(ramp(0)), call(zt.tensor(ramp(2, dtype="float32"))))
    pair, matrix = (call(2.5, 1.25),), (call(ramp(3, 3)),)
    for transform in (zt.grad, zt.value_and_grad, zt.jacobian, zt.jacfwd, zt.jacrev, zt.hessian):
        name = transform.__name__
        yield Sample(f"{name}-of-op", transform(zt.logsumexp), vectors)
        yield Sample(f"{name}-of-numpy", transform(np.prod), vectors)
        yield Sample(f"{name}-of-det", transform(zt.linalg.det), matrix)
        yield Sample(f"{name}-argnum", transform(zt.log_gammaincc, argnums=1), pair)
        yield Sample(f"{name}-argnums", transform(zt.pow, argnums=(1, 0)), pair)
    for name, (item, calls) in {
        "third-derivative": (zt.grad(zt.grad(zt.grad(zt.tanh))), (call(0.3),)),
        "mixed-derivative": (zt.grad(zt.grad(zt.gammainc), -1), pair),
        "jacobian-of-hessian": (zt.jacobian(zt.hessian(zt.prod)), vectors[:1]),
        "jacobian-of-value-and-grad": (zt.jacobian(zt.value_and_grad(zt.logsumexp)), vectors),
        "jacobian-of-partial": (zt.jacobian(functools.partial(zt.polygamma, n=2)), vectors),
        "jacobian-of-kernel": (zt.jacobian(zt.backward.silu, [0, 1]), (call(ramp(2), ramp(2)),)),
        "jacobian-of-slogdet": (zt.jacobian(zt.linalg.slogdet), matrix),
        "jacobian-of-method": (zt.jacobian(zt.Tensor.ravel), (call(ramp(2, 2)),)),
        "jacobian-with-keywords": (zt.jacobian(zt.sum), (call(ramp(2, 2), axis=1),)),
        "grad-of-tree": (zt.grad(operator.itemgetter("a")), (call({"a": 1.0, "b": [ramp(2)]}),)),
        "partial-of-grad": (functools.partial(zt.grad(zt.pow, 1), 2.0), (call(3.0),)),
        "grad-with-aux": (zt.grad(zt.linalg.slogdet, has_aux=True), matrix),
        "vmap": (zt.vmap(zt.pow, (1, None), 1), (call(ramp(2, 3), ramp(2)),)),
        "vmap-of-grad": (zt.vmap(zt.grad(zt.logsumexp)), matrix),
        "jit": (zt.jit(zt.value_and_grad(zt.logsumexp)), vectors),
        "jit-with-keywords": (zt.jit(zt.sum), (call(ramp(2, 2), axis=1),)),
        "checkpoint": (zt.grad(zt.checkpoint(zt.logsumexp)), vectors),
        "custom-vjp": (zt.grad(zt.custom_vjp(zt.floor, zt.backward.tanh)), (call(0.3),)),
        "bound-method": (zt.tensor(ramp(2, 3)).reshape, (call(3, 2),)),
    }.items():
        yield Sample(name, item, calls)


def _program(name, f, specs, *argument_lists, refusals=(), rtol=0.0):
    calls = tuple(call(*arguments) for arguments in argument_lists)
    return Sample(f"program-{name}", zt.program(f, *specs), calls, refusals, rtol=rtol)


def _gradient_of(f, argnums):
    def loss(*operands):
        return sum(zt.sum(zt.real(y * y)) for y in trees.leaves_of(f(*operands)))

    return zt.grad(loss, argnums)


def programs_of_ops():
    """A step for each op and gradient kernel, with its parameters as a trace spells them. The
    gradients under a tape add the private ops that a Program may name."""
    for op, calls in dict(_ops_with_calls()).items():
        operands, parameters = calls[0]
        operands = tuple(x if isinstance(x, list | tuple) else np.asarray(x) for x in operands)
        specs = map_arrays(lambda x: zt.Spec(x.shape, x.dtype), operands)
        name = f"{op.__module__}.{op.__name__}".removeprefix("ztensor.")
        f = functools.partial(operands_first(op), **parameters)
        yield _program(f"of-{name}", f, specs, operands)._replace(atol=_atol_of(op))
        floating = [i for i, x in enumerate(operands) if arrays_in(x)[0].dtype.kind == "f"]
        if floating and hasattr(zt.backward, op.__name__) and not name.startswith("backward"):
            gradient = _program(f"of-grad-of-{name}", _gradient_of(f, floating), specs, operands)
            yield gradient._replace(atol=_atol_of(op))


def _chain(x, y):
    return zt.where(x > y, zt.silu(x * y + 0.5) * x, abs(y - x)).astype("float32") - 1


def _trees(weights, batch, nothing):
    x, (scale,) = batch
    y = zt.tanh(x * weights["w"] + weights["b"]) * scale
    return {"y": y, "rest": [zt.sum(y), (x, None, 3, 0.5)], "same": y}


def _constants(x):
    table = ramp(4, 3)
    picked = zt.take(table.T, [2, 0], axis=1)
    return x * table[0] + zt.tensor(ramp(3)) + np.float32(2) + [1, 2, 3], picked, table


def programs():
    vector, rows, sizes = [floats(None)], [floats(None, 3)], [[ramp(n, 3)] for n in (4, 1, 0)]
    yield Sample(
        "program-chain",
        zt.program(_chain, floats(None), floats(None)),
        (
            call(ramp(5), ramp(5)[::-1]),
            call(ramp(5), ramp(1)),
            call(ramp(0), ramp(0)),
            call(y=ramp(2), x=[1.0, 2.0]),
            call(zt.tensor(ramp(2)), ramp(2)),
            call(floats(7), floats(7)),
        ),
        (call(ramp(2), ramp(3)), call(ramp(2, 2), ramp(2)), call(ramp(2))),
    )
    yield _program(
        "long-chain",
        lambda x: functools.reduce(lambda y, _: zt.sin(y) + x, range(40), x),
        vector,
        [ramp(3)],
    )
    for dtype in ("float16", "bfloat16", "int8"):
        x = zt.astype(ramp(4) * 3, dtype)
        yield _program(dtype, lambda x: x * x + 1, [zt.Spec((None,), dtype)], [x])
    yield _program("complex", lambda x: zt.flip(x)[1:], [zt.Spec(3, complex)], [ramp(3) * (1 + 2j)])
    yield _program("identity", lambda x: x, rows, *sizes)
    yield _program("no-arguments", lambda: zt.eye(2), [], [])
    yield _program("constants", _constants, rows, *sizes)
    yield _program(
        "trees",
        _trees,
        [{"w": floats(3), "b": floats()}, (floats(None, 3), [floats()]), None],
        *([{"w": ramp(3), "b": 0.5}, (x, [2.0]), None] for (x,) in sizes),
    )
    yield _program("ordered-dict", lambda x: collections.OrderedDict(b=-x, a=x), rows, *sizes)
    inner = zt.program(_chain, floats(None), floats(None))
    yield _program("nested", lambda x: inner(x[:, 0], x[:, 1]), rows, *sizes)
    yield _program("unstack", lambda x: zt.unstack(x, axis=1), rows, *sizes)
    yield _program(
        "unstack-unknown",
        lambda x: zt.unstack(x, num=4),
        rows,
        sizes[0],
        refusals=(call(ramp(3, 3)),),
    )
    yield _program(
        "unstack-nothing",
        lambda x: zt.unstack(x, num=0),
        rows,
        sizes[2],
        refusals=(call(ramp(1, 3)),),
    )
    yield _program("nonzero", lambda x: zt.nonzero(x > 1), rows, *sizes)
    yield _program(
        "slogdet", zt.linalg.slogdet, [floats(None, 2, 2)], [ramp(3, 2, 2)], [ramp(0, 2, 2)]
    )
    yield _program(
        "numpy",
        lambda x: (
            np.diff(x, axis=0),
            np.vstack([x, x]),
            np.linalg.norm(x),
            np.average(x, 1, ramp(3)),
            x.cumsum(),
        ),
        rows,
        *sizes,
    )
    yield _program(
        "large-product",
        lambda x: zt.sum(x @ x.T, 0),
        [floats(None, None)],
        [ramp(130, 130)],
        rtol=1e-13,
    )


def programs_that_index():
    cube, cubes = [floats(None, 3, 4)], [[ramp(n, 3, 4)] for n in (2, 0)]
    for name, f in {
        "integers": lambda x: x[:, -1, 2],
        "slices": lambda x: x[::-1, 1:, :-1:2],
        "new-axes": lambda x: x[None, ..., None, 1],
        "list": lambda x: x[:, [2, 0, 2]],
        "arrays": lambda x: x[:, np.array([[0], [2]]), np.array([1, -1])],
        "arrays-apart": lambda x: x[:, [0, 1], None, [3, 2]],
        "constant-mask": lambda x: x[:, np.array([True, False, True])],
        "mask": lambda x: x[x > 1],
        "mask-of-rows": lambda x: x[x[:, 0, 0] > 0.5, 1:],
        "mask-of-rank-0": lambda x: x[zt.sum(x) > 1],
        "unknown-bounds": lambda x: x[x.shape[0] // 2 :, : x.shape[0]],
    }.items():
        yield _program(f"index-{name}", f, cube, *cubes)
        gradient = zt.grad(lambda x, f=f: zt.sum(zt.square(f(x))))
        yield _program(f"index-{name}-gradient", gradient, cube, *cubes)
    yield _program(
        "index-traced",
        lambda x, ids, i: (x[ids], x[ids, ids], x[i], x[i:], x[::i], x[[i, 0]], x[x.shape[0] - 1]),
        [floats(None, 3), integers(None), integers()],
        [ramp(4, 3), np.array([2, -1]), 2],
        [ramp(2, 3), np.zeros(0, "int64"), 1],
        refusals=(call(ramp(2, 3), np.array([5]), 1),),
    )


def _arithmetic_on_lengths(x):
    n, m = x.shape
    return (
        [
            n + m,
            1 + n,
            n - m,
            2 - n,
            n * m,
            0.5 * n,
            n / m,
            7 // m,
            n // 2,
            n % m,
            n**2,
            2.0**n,
            2**n,
        ],
        [-n, abs(n - m), n < m, n <= 3, n > m, n >= 3, n == m, n != 0, x.size, x / m],
    )


def _integers_as_parameters(x, n):
    return (
        [zt.zeros((n, 2)), zt.ones(n), zt.full(n, n), zt.eye(n, n + 1, k=n - 2), zt.arange(n)],
        [zt.arange(1, 9, n + 1), zt.ones_like(x, shape=n), zt.full_like(x, n)],
        [zt.tile(x, (n, 1)), zt.roll(x, n, 0), zt.tril(x, k=n - 2), zt.matrix_power(ramp(2, 2), n)],
        [zt.broadcast_to(x, (n, *x.shape)), zt.reshape(x, (3, x.shape[0]))],
        zt.segment_sum(x, zt.zeros(x.shape[0], dtype="int64"), n + 1),
    )


def programs_with_unknown_integers():
    sizes = [[ramp(n, 3)] for n in (4, 3, 0)]
    yield _program("arithmetic-on-lengths", _arithmetic_on_lengths, [floats(None, None)], *sizes)
    yield _program(
        "length-as-parameter",
        lambda x: _integers_as_parameters(x, x.shape[0]),
        [floats(None, 3)],
        *sizes,
    )
    yield _program(
        "integer-as-parameter",
        _integers_as_parameters,
        [floats(None, 3), integers()],
        [ramp(2, 3), 3],
        [ramp(2, 3), 0],
    )


def _network(w, x):
    hidden = zt.silu(x * w["scale"] + w["shift"]) + x
    return zt.sum(hidden**2) / (x.shape[0] + 1)


def _joined(x):
    a, b, _ = zt.unstack(x, axis=1)
    return zt.sum(zt.concat([a, zt.exp(b)]) ** 2) + zt.sum(zt.stack([a, b]) ** 3)


def _curved(w, x):
    return zt.sum(zt.gelu(x * w)[:, 1:] ** 2) + zt.logsumexp(w) + zt.sum(zt.lgamma(w + x))


def programs_of_gradients():
    # Gradients spare memory in other ways from 4096 elements on.
    weights, large = {"scale": ramp(3), "shift": 0.25}, 1400
    step, spec = zt.value_and_grad(_network, (0, 1)), {"scale": floats(3), "shift": floats()}
    for name, length, sizes in [
        ("small", 4, [4]),
        ("large", large, [large]),
        ("unknown", None, [4, 0, large]),
    ]:
        calls = ([weights, ramp(n, 3)] for n in sizes)
        yield _program(f"gradient-{name}", step, [spec, floats(length, 3)], *calls)
    rows, sizes = [floats(None, 3)], [[ramp(n, 3)] for n in (4, 0)]
    yield _program("gradient-of-pieces", zt.grad(_joined), rows, *sizes)
    yield _program(
        "gradient-of-slogdet",
        zt.grad(lambda x: zt.linalg.slogdet(x).logabsdet),
        [floats(3, 3)],
        [ramp(3, 3)],
    )
    cube = zt.custom_vjp(lambda x: x * x * x, lambda dout, x: 3 * dout * x * x)
    yield _program("custom-vjp", zt.grad(lambda x: zt.sum(cube(x))), rows, *sizes)
    yield _program("vjp", lambda x: zt.vjp(zt.softmax, x)[1](x), rows, *sizes)

    both, pairs = [floats(3), floats(None, 3)], [[ramp(3), x] for (x,) in sizes]
    tail = zt.grad(lambda a, x: zt.sum(zt.log_gammaincc(a, x)), (0, 1))
    yield _program("gradients-that-share-work", tail, both, *pairs)
    yield _program("jacobian", zt.jacobian(lambda w, x: zt.sum(zt.sin(w * x), 0)), both, *pairs)
    yield _program("hessian", zt.hessian(_curved), both, *pairs)
    along = zt.grad(lambda w, x: zt.sum(zt.grad(_curved, 1)(w, x) * x))
    yield _program("hessian-vector-product", along, both, *pairs, [ramp(3), ramp(large, 3)])
    for op in (zt.prod, zt.std, zt.max, zt.linalg.det):
        yield _program(f"hessian-of-{op.__name__}", zt.hessian(op), [floats(2, 2)], [ramp(2, 2)])
    yield _program("third-derivative", zt.grad(zt.grad(zt.grad(zt.tanh))), [floats()], [0.3])


def _filtered(decay, x):
    def step(level, row):
        level = decay * level + zt.tanh(row)
        return level, zt.sum(level)

    last, totals = zt.scan(step, np.zeros(3), x)
    return zt.sum(last) + zt.sum(totals**2)


def _halved(x):
    return zt.sum(zt.while_loop(lambda y: zt.max(y) > 0.1, lambda y: y / 2, x) ** 2)


def _assigned(x):
    y = x * 2
    y[:, 0] = zt.stop_gradient(x[:, 1]) * x[:, 2]
    y[y > 4] = 0
    return zt.sum(y * y)


def programs_with_loops_and_writes():
    both, pairs = [floats(3), floats(None, 3)], [[ramp(3) / 3, ramp(n, 3)] for n in (4, 0)]
    for name, transform in {"value": lambda f: f, "grad": zt.grad, "hessian": zt.hessian}.items():
        yield _program(f"{name}-of-scan", transform(_filtered), both, *pairs)
        yield _program(f"{name}-of-while-loop", transform(_halved), [floats(3)], [ramp(3)])
        yield _program(f"{name}-of-writes", transform(_assigned), [floats(2, 3)], [ramp(2, 3)])
    yield _program("vmap-of-while-loop", zt.vmap(_halved), [floats(None, 3)], [ramp(4, 3)])
    program = zt.program(_assigned, floats(None, 3))
    yield Sample("grad-of-program", zt.grad(program), (call(ramp(2, 3)),))


def samples():
    for group in (
        tensors,
        specs,
        public_names,
        transforms,
        programs_of_ops,
        programs,
        programs_that_index,
        programs_with_unknown_integers,
        programs_of_gradients,
        programs_with_loops_and_writes,
    ):
        yield from group()

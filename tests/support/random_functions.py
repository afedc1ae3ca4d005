"""Seeded random functions, written as source so that a failure can show its function.

Each line is tried on Tensors as it is drawn, and is kept only if the ops accept it.
"""

import itertools
import math
import random

import numpy as np

import ztensor as zt

UNARY = (
    *("exp", "tanh", "sin", "sqrt", "log", "log1p", "abs", "negative", "square", "sign", "floor"),
    *("relu", "sigmoid", "softplus", "gelu", "erf", "lgamma", "reciprocal", "isnan", "logical_not"),
)
BINARY = (
    *("maximum", "minimum", "logaddexp", "hypot", "atan2", "copysign", "remainder", "xlogy"),
    *("floor_divide", "pow", "logical_and", "bitwise_xor"),
)
OPERATORS = (*"+-*/" * 3, "<", ">=", "==", "!=")
REDUCTIONS = (
    *("sum", "sum", "sum", "mean", "prod", "var", "std", "max", "min", "argmax", "argmin"),
    *("any", "all", "logsumexp"),
)
DTYPES = (
    *("float64",) * 8,
    *("float32",) * 5,
    *("float16", "int64", "int32", "uint8", "int8", "bool"),
)
LAYOUTS = {
    "plain": lambda x: x,
    "fortran": lambda x: x.copy("F"),
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "strided": lambda x: np.stack([x, x], axis=-1)[..., 0],
    "repeated": lambda x: np.broadcast_to(x[:1], x.shape),
}


def python_scan(step, carry, xs, reverse):
    ys = []
    for t in range(xs.shape[0])[:: -1 if reverse else 1]:
        carry, y = step(carry, xs[t])
        ys.append(y)
    return carry, zt.stack(ys[::-1] if reverse else ys)


def python_while_loop(goes_on, step, carry):
    while goes_on(carry):
        carry = step(carry)
    return carry


def assigned(x, key, value):
    y = zt.astype(x, x.dtype, copy=True)
    y[key] = value
    return y


def like(x, model):
    """What a step gives, with the shape and dtype of its carry."""
    x = x if x.shape == model.shape else zt.mean(x) + model
    return x if x.dtype == model.dtype else zt.astype(x, model.dtype)


def total(*values):
    return sum(zt.sum(zt.sin(y)) for y in values if y.dtype.kind == "f")


NAMES = {"zt": zt, "np": np, "assigned": assigned, "like": like}
OWN_LOOPS = {"scan": zt.scan, "while_loop": zt.while_loop}
PYTHON_LOOPS = {"scan": python_scan, "while_loop": python_while_loop}


class RandomFunction:
    """Its arrays have about `size` elements, or fewer."""

    def __init__(self, seed, size, lines=8, loops=0, dtypes=DTYPES):
        self._random, self._size, self._dtypes = random.Random(f"{seed} {size}"), size, dtypes
        self._names = (f"v{k}" for k in itertools.count())
        shape = self._shape()
        self._arrays = [
            (self._part_of(shape) if k else shape, self._any(dtypes), self._layout())
            for k in range(3)
        ]
        self._scope = {*"abc"}
        given = dict(zip("abcisnp", map(as_tensor, self.arguments(0)), strict=True))
        self._values = NAMES | PYTHON_LOOPS | given
        self._arrays_in_scope = [*"abc"]
        self.lines = self._block(lines, loops)
        self.results = [self._arrays_in_scope[-1]]
        self.results += [self._array() for _ in range(self._random.randrange(4))]

    def arguments(self, seed):
        """Three arrays, some indices, a float, an int and a bool. All seeds share the layouts."""
        rng, arrays = np.random.default_rng(seed), []
        for shape, dtype, layout in self._arrays:
            x = rng.normal(0.3, 1 if dtype[0] == "f" else 3, shape)
            x = x > 0 if dtype == "bool" else np.abs(x) if dtype[0] == "u" else x
            x = np.asarray(x).astype(dtype)
            arrays.append(LAYOUTS[layout](x) if shape else x)
        indices = rng.integers(0, 1000, max(self._arrays[0][0], default=3))
        return *arrays, indices, float(rng.normal()), 2 + seed // 2, seed % 3 != 2

    @property
    def source(self):
        lines = "\n".join([*self.lines, f"return {', '.join(self.results)},"])
        return "def f(a, b, c, i, s, n, p):\n" + _indented(lines)

    def function(self, loops=OWN_LOOPS, **others):
        exec(self.source, names := NAMES | loops | others)
        return names["f"]

    # Drawing

    def _any(self, choices):
        return self._random.choice(choices)

    def _layout(self):
        return self._any([*LAYOUTS, *["plain"] * 5])

    def _shape(self):
        size, lengths = self._size, []
        for _ in range(self._any([0, 1, 1, 2])):
            length = self._any([1, 2, 3, 4, 5, 8, 17, 33, math.isqrt(size)])
            lengths.append(min(length, max(size, 2)))
            size //= max(lengths[-1], 1)
        lengths.append(max(size + self._any([-1, 0, 0, 1]), min(self._size, 1)))
        self._random.shuffle(lengths)
        return tuple(lengths)

    def _part_of(self, shape):
        shape = shape[self._any([0, 0, *range(len(shape) + 1)]) :]
        return tuple(self._any([n, n, n, 1]) for n in shape)

    def _array(self):
        return self._any(self._arrays_in_scope[-self._any([1, 2, 4, 99]) :])

    def _operand(self):
        numbers = ["s", "s", "n", "p", "0.1", "2", "(s * 0.3 + n)", "np.float32(1.5)"]
        return self._array() if self._random.random() < 0.75 else self._any(numbers)

    def _key(self, shape):
        parts = [":", ":", "::-1", "1:", ":-1", "::2", "::-3", "0", "-1", ": n // 2", "n - 3"]
        return ", ".join(self._any(parts) for _ in shape) or "..."

    def _expression(self):
        pick, x, y, z = self._any, self._array(), self._operand(), self._operand()
        shape = self._values[x].shape
        rank = len(shape)
        axis = pick(range(rank or 1))
        axes = pick([axis, axis, None, tuple(k for k in range(rank) if pick([0, 1]))])
        length, before = (shape or [1])[axis], ":, " * axis
        indices = f"{pick(['i', 'i[:3]', 'i[::-2]', 'i[0]'])} % {length}"
        elementwise = [
            *[f"{x} {pick(OPERATORS)} {y}", f"{y} {pick(OPERATORS)} {x}"] * 2,
            *[f"zt.{pick(UNARY)}({x})"] * 3,
            f"zt.{pick(BINARY)}({x}, {y})",
            f"zt.{pick(BINARY)}({y}, {x})",
            f"{x} ** {pick([2, 3, 0.5, -1, 's', 'n'])}",
            f"zt.where({x} > 0.2, {y}, {z})",
            f"zt.clip({x}, {y}, {z})",
            f"zt.astype(zt.clip({x}, 0, 99), '{pick(self._dtypes)}')",
            f"{x}[..., None] {pick('+-*')} {y}",
        ]
        reductions = [
            *[f"zt.{pick(REDUCTIONS)}({x}, axis={axes}, keepdims={pick([True, False])})"] * 5,
            f"zt.{pick(['softmax', 'log_softmax', 'cumulative_sum'])}({x}, axis={axis})",
        ]
        views = [
            *[f"{x}[{self._key(shape)}]"] * 2,
            f"zt.permute_dims({x}, {self._random.sample(range(rank), rank)})",
            f"zt.reshape({x}, {pick([(-1,), (-1, 1), (2, -1), shape[::-1]])})",
            f"zt.expand_dims({x}, axis={axis})",
            f"zt.broadcast_to({x}, {(2, *shape)})",
            f"zt.flip({x}, axis={axis})",
        ]
        copies = [
            f"zt.take({x}, {indices}, axis={axis})",
            f"{x}[{before}{indices}]",
            f"{x}[{indices}, i[0] % {(shape or [1])[-1]}]",
            f"zt.take_along_axis({x}, zt.argmax({x}, axis={axis}, keepdims=True), axis={axis})",
            f"zt.segment_{pick(['sum', 'mean', 'max'])}({x}, i[: {x}.shape[0]] % 3, 4)",
            f"zt.concat([{x}, {pick([x, self._array()])}], axis={axis})",
            f"zt.stack([{x}, {pick([x, self._array()])}], axis={pick([axis, -1])})",
            f"zt.roll({x}, n, axis={axis})",
            f"zt.tril({x})",
            f"zt.tile({x}, 2)",
            f"{x} + zt.{pick(['zeros', 'ones'])}({x}.shape, dtype='{pick(self._dtypes)}')",
            f"{x} * zt.arange({x}.shape[-1])",
            f"zt.full_like({x}, {pick(['s', '1', 'n'])})",
            *[f"assigned({x}, np.s_[{self._key(shape)}], {y})"] * 2,
            f"assigned({x}, np.s_[{before}{indices}], {y})",
            f"assigned({x}, np.s_[{before}1:], {x}[{before}:-1])",
        ]
        small = f"{x}[..., :3, :3]"
        matrices = [
            f"{x}[..., :4] @ {self._array()}[:4]" if self._size <= 24 else f"{small} @ {small}",
            f"{small} @ {small}.mT",
            f"{x}[..., :3] @ zt.reshape({self._array()}, -1)[:3]" if self._size <= 24 else small,
            f"zt.linalg.{pick(['inv', 'det'])}(zt.tanh({small}) + 4 * np.eye(3))",
            f"zt.linalg.solve(zt.tanh({small}) + 4 * np.eye(3), {small})",
            f"zt.linalg.{pick(['diagonal', 'trace'])}({x})",
        ]
        return pick(pick([*[elementwise] * 6, *[reductions, views, copies] * 2, matrices]))

    def _loop(self, depth):
        """Its results, and its source. A carry may be swapped, repeated or left as it is."""
        first, second, xs = self._array(), self._array(), self._array()
        second = self._any([first, second])
        u, v, x, *made = itertools.islice(self._names, 6)
        outer, values, is_scan = self._arrays_in_scope, self._values, self._any([1, 1, 0])
        if not values[xs].shape or not values[xs].shape[0]:
            return [], ""
        values |= {u: values[first], v: values[second], x: values[xs][0]}
        self._arrays_in_scope = [*outer, x, u, v]
        body = self._block(self._any([1, 2, 4]), depth - 1)
        new = [f"like({self._any([self._array(), self._array(), u, v])}, {w})" for w in (u, v)]
        y, self._arrays_in_scope = self._array(), outer
        if is_scan:
            head, tail = f"{u}, {v} = carry", f"return ({new[0]}, {new[1]}), {y}"
            call = f"({made[0]}, {made[1]}), {made[2]} = scan(step, ({first}, {second}), "
            call += f"{xs}[:{self._any([1, 2, 5])}], reverse={self._any([True, False])})"
        else:
            head = f"{u}, {v}, k{x} = carry\n{x} = {xs}[k{x} % {values[xs].shape[0]}]"
            tail = f"return {new[0]}, {new[1]}, k{x} + 1"
            call = f"{made[0]}, {made[1]}, _ = while_loop(lambda carry: carry[2] < i[0] % 4, "
            call += f"step, ({first}, {second}, i[0] * 0))"
            made.pop()
        step = _indented("\n".join([head, *body, tail]))
        return made, f"def step(carry{f', {x}' if is_scan else ''}):\n{step}\n{call}"

    def _block(self, count, loops):
        lines = []
        while len(lines) < count:
            if loops > 0 and self._random.random() < 0.3:
                made, line = self._loop(loops)
            else:
                made = [next(self._names)]
                line = f"{made[0]} = {self._expression()}"
            if made and self._is_accepted(line, made):
                lines.append(line)
                self._arrays_in_scope += made
        return lines

    def _is_accepted(self, line, made):
        most = 4 * self._size + 64
        try:
            if "[..., None]" in line and len(made) == 1:  # which may be too large to try
                specs = {k: _spec_of(x) for k, x in self._values.items()}
                if math.prod(eval(line.partition(" = ")[2], specs).shape) > most:
                    return False
            exec(line, self._values)
        except (ValueError, TypeError, IndexError, OverflowError):
            return False
        results = [self._values[name] for name in made]
        return all(isinstance(y, zt.Tensor) and y.size <= most and y.ndim < 5 for y in results)


def _indented(text):
    return "\n".join("    " + line for line in text.splitlines())


def _spec_of(x):
    return zt.Spec(x.shape, x.dtype) if isinstance(x, zt.Tensor) else x


def as_tensor(x):
    return zt.tensor(x) if isinstance(x, np.ndarray) else x

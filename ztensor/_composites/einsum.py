"""Einstein summation, as diagonals, sums and a sequence of matrix products.

A *label* is a character that names an axis, and a *term* is the string of an array's labels.
"ii,ij,jkl->k" takes the first operand's diagonal and sums the last over l. That leaves the terms
"i", "ij" and "jk", which are contracted two at a time.
"""

import functools
import math
import operator
import string
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _ops as zt
from .. import linalg
from .._core.devices import device_among
from .._core.levels import MAX_RANK, known_shape, rank_of
from .._primitives.checks import require_shape
from .._primitives.derivatives import rounded
from .._ztensor import TensorBase
from .composite import composite
from .lengths import broadcast_length
from .operands import array_of
from .precision import result_dtype, working_dtype

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
# For the axes that an ellipsis stands for. They are aligned at the end, as in broadcasting.
_UNNAMED = "".join(map(chr, range(256, 256 + MAX_RANK)))

# What the search for an order takes an unknown length to be, unless a known one is greater.
LIKELY_LENGTH = 128
_MOST_SEARCHED_IN_FULL = 4
_ANY_MEMORY = 2**1000

_Path = Sequence[Sequence[int]]


class _Factor(NamedTuple):
    array: Any
    term: str


# Reading the subscripts


def _term_of(sublist: Any) -> str:
    def spelled(label: Any) -> str:
        if label is ...:
            return "..."
        if not 0 <= operator.index(label) < len(_LETTERS):
            raise ValueError(f"a label must be from 0 to {len(_LETTERS) - 1}, and one is {label}")
        return _LETTERS[label]

    if not np.iterable(sublist):
        raise TypeError("the subscripts must come first, or a list of labels after each operand")
    return "".join(map(spelled, sublist))


def _with_subscripts_by_name(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
    """Rewrites ("ij,j", a, b) and (a, [0, 1], b, [1]) as (a, b, subscripts=...)."""
    if (subscripts := kwargs.get("subscripts")) is not None:
        if not isinstance(subscripts, str):
            raise TypeError(f"subscripts must be a string, not {type(subscripts).__name__}")
        return args, kwargs
    if len(args) < 2:
        raise TypeError("it takes subscripts and at least one operand")
    if isinstance(args[0], str):
        return args[1:], kwargs | {"subscripts": args[0]}
    subscripts = ",".join(map(_term_of, args[1::2]))
    if len(args) % 2:
        args, subscripts = args[:-1], f"{subscripts}->{_term_of(args[-1])}"
    return args[::2], kwargs | {"subscripts": subscripts}


def _count_of_letters(term: str) -> int:
    letters = term.replace("...", "", 1)
    if not set(letters) <= set(_LETTERS):
        raise ValueError(f"{term!r} must be made of letters, and at most one '...'")
    return len(letters)


@functools.lru_cache(256)
def _parsed(subscripts: str, *ranks: int) -> tuple[tuple[str, ...], str]:
    """The terms of the operands and of the result, with one label for each axis."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms, unnamed = inputs.split(","), ""
    if len(terms) != len(ranks):
        raise ValueError(f"{subscripts!r} is for {len(terms)} operands, not {len(ranks)}")
    for i, (term, rank) in enumerate(zip(terms, ranks, strict=True)):
        spare = rank - _count_of_letters(term)
        if spare < 0 or (spare and "..." not in term):
            raise ValueError(f"{term!r} does not fit operand {i}, which has rank {rank}")
        own = _UNNAMED[len(_UNNAMED) - spare :]
        terms[i], unnamed = term.replace("...", own), max(unnamed, own, key=len)
    if not arrow:
        output = "..." + "".join(label for label in _LETTERS if inputs.count(label) == 1)
    _count_of_letters(output)
    if unnamed and "..." not in output:
        raise ValueError(f"the result of {subscripts!r} needs a '...' for the operands' other axes")
    for label in output.replace("...", ""):
        if label not in inputs or output.count(label) > 1:
            fault = "is repeated" if label in inputs else "is in no operand"
            raise ValueError(f"the label {label!r} of the result of {subscripts!r} {fault}")
    return tuple(terms), output.replace("...", unnamed)


def _known_lengths(factors: Sequence[_Factor]) -> dict[str, int]:
    """That of each label for which one other than 1 is known. Raises if two are."""
    lengths: dict[str, int] = {}
    for x, term in factors:
        for label, n in zip(term, known_shape(x), strict=True):
            if n not in (None, 1) and lengths.setdefault(label, n) != n:
                name = repr(label) if label in _LETTERS else "an axis of '...'"
                raise ValueError(f"{name} has the lengths {lengths[label]} and {n}")
    return lengths


# One factor


def _diagonals(x: Any, term: str) -> _Factor:
    """With no label repeated."""
    while label := next((label for label in term if term.count(label) > 1), None):
        i, j = term.index(label), term.rindex(label)
        message = f"the diagonal {label!r} needs equal lengths, not {{}} and {{}}"
        require_shape([x.shape[i]], [x.shape[j]], ValueError, message)
        x = linalg.diagonal(zt.moveaxis(x, (i, j), (-2, -1)))
        term = term[:i] + term[i + 1 : j] + term[j + 1 :] + label
    return _Factor(x, term)


def _among(term: str, labels: str) -> str:
    return "".join(label for label in term if label in labels)


def _outside(term: str, labels: str) -> str:
    return "".join(label for label in term if label not in labels)


def _summed(factor: _Factor, needed: str) -> _Factor:
    """Over the labels that are not needed."""
    x, term = factor
    axes = [*map(term.index, _outside(term, needed))]
    return _Factor(zt.sum(x, axes, dtype=x.dtype), _among(term, needed)) if axes else factor


def _arranged(factor: _Factor, labels: str) -> Any:
    """A view with the axes in this order, and one of length 1 for each label that it lacks."""
    x, term = factor
    if (order := _among(labels, term)) != term:
        x = zt.permute_dims(x, [*map(term.index, order)])
    missing = [*map(labels.index, _outside(labels, term))]
    return zt.expand_dims(x, missing) if missing else x


# Two factors


def _as_matrices(x: Any, rows: Sequence[Any], columns: Sequence[Any]) -> Any:
    """x's last axes, broadcast to these lengths, and merged into two."""
    shape = x.shape
    batch = shape[: len(shape) - len(rows) - len(columns)]
    wanted = (*batch, *rows, *columns)
    if not all(type(m) is type(n) is int and m == n for m, n in zip(shape, wanted, strict=True)):
        x = zt.broadcast_to(x, wanted)
    if len(rows) == len(columns) == 1:
        return x
    return zt.reshape(x, (*batch, math.prod(rows), math.prod(columns)))


def _contracted(a: _Factor, b: _Factor, needed: str) -> _Factor:
    """Their product, summed over the labels that they share and that are not needed."""
    shared = _among(a.term, b.term)
    batch, inner = _among(shared, needed), _outside(shared, needed)
    left, right = _outside(a.term, shared), _outside(b.term, shared)
    term = batch + left + right
    if not inner:
        return _Factor(_arranged(a, term) * _arranged(b, term), term)
    # As a stack of 1 x 1 matrices this would be slow.
    if batch and not (left or right) and a[0].dtype.char in "fd":
        terms = _arranged(a, batch + inner) * _arranged(b, batch + inner)
        return _Factor(zt.sum(terms, range(len(batch), terms.ndim)), term)
    of_a, of_b = (dict(zip(own, x.shape, strict=True)) for x, own in (a, b))
    rows, columns = [of_a[label] for label in left], [of_b[label] for label in right]
    depth = [broadcast_length(of_a[label], of_b[label]) for label in inner]
    product = zt.matmul(
        _as_matrices(_arranged(a, batch + left + inner), rows, depth),
        _as_matrices(_arranged(b, batch + inner + right), depth, columns),
    )
    if not len(rows) == len(columns) == 1:
        product = zt.reshape(product, (*product.shape[:-2], *rows, *columns))
    return _Factor(product, term)


# Any number


@functools.lru_cache(256)
def _searched(terms: tuple[str, ...], shapes: tuple[Any, ...], output: str, search: Any) -> _Path:
    number_of = sorted(set("".join(terms))).index
    arguments: list[Any] = []
    for term, shape in zip(terms, shapes, strict=True):
        # A dtype without fields takes no memory.
        arguments += [np.empty(shape, np.dtype([])), [*map(number_of, term)]]
    return np.einsum_path(*arguments, [*map(number_of, output)], optimize=search)[0][1:]


def _checked(path: _Path, count: int) -> _Path:
    for step in path:
        if not step or len(set(step) & set(range(count))) < len(step):
            raise ValueError(f"the path's step {step} must name some of {count} operands once each")
        count -= len(step) - 1
    if count != 1:
        raise ValueError(f"the path must end with one operand, and leaves {count}")
    return path


def _path(factors: Sequence[_Factor], output: str, optimize: Any) -> _Path:
    """The positions of the factors that each step takes out. Their product goes to the end."""
    if isinstance(optimize, bool | np.bool_ | None):
        optimize = "optimal" if len(factors) <= _MOST_SEARCHED_IN_FULL else "greedy"
    search, *rest = optimize if isinstance(optimize, list | tuple) and optimize else [optimize]
    if not (isinstance(search, str) and search in ("einsum_path", "greedy", "optimal")):
        raise ValueError("optimize must be a bool, 'greedy', 'optimal' or np.einsum_path's path")
    if search == "einsum_path":
        return _checked(rest, len(factors))
    if len(factors) < 3:
        return [range(len(factors))]
    lengths = _known_lengths(factors)
    guess = max([LIKELY_LENGTH, *lengths.values()])

    def likely_shape(factor: _Factor) -> tuple[int, ...]:
        pairs = zip(factor.term, known_shape(factor.array), strict=True)
        return tuple(lengths.get(label, guess) if n is None else n for label, n in pairs)

    terms, shapes = tuple(term for _, term in factors), tuple(map(likely_shape, factors))
    return _searched(terms, shapes, output, (search, rest[0] if rest else _ANY_MEMORY))


def _has_terms(factors: Sequence[_Factor], output: str) -> Any:
    """Whether no label that is summed over is empty. That is traced if a length is unknown."""
    axes = (axis for x, term in factors for axis in zip(term, x.shape, strict=True))
    return sum(n == 0 for label, n in axes if label not in output) == 0


def _labels_in(factors: Sequence[_Factor]) -> str:
    return "".join(term for _, term in factors)


@composite(
    "ztensor",
    rewrite=_with_subscripts_by_name,
    note="Each gradient is dout contracted with the other operands. `wrt` counts only the arrays.",
)
def einsum(
    *operands: Any, subscripts: str | None = None, dtype: Any = None, optimize: Any = True
) -> Any:
    """A sum of products in Einstein's notation: einsum("ij,jk->ik", a, b) is a @ b.

    A label that one operand repeats takes its diagonal, and one that the result lacks is summed
    over. Without "->" the result has those that occur once, in ASCII order. "..." stands for the
    other axes, and a length of 1 broadcasts. A sum over an empty axis is zero. Integers wrap.

    The subscripts come first or by name, or as a list of integers after each operand and perhaps
    one for the result. The result is a new array. With `dtype`, the operands are cast to that.

    Operands are contracted in pairs, in the order that `np.einsum_path` finds, even if `optimize`
    is False. That may also be "greedy", "optimal" or a path. An unknown length counts as a long
    one, so a trace may take another order than the eager call, and round otherwise.

    >>> zt.einsum("ii,ij->j", [[1, 2], [3, 4]], [[1, 0], [0, 10]])
    array([ 1, 40])
    """
    device = device_among(*operands)
    arrays = [array_of(x, device) for x in operands]
    if dtype is not None:
        arrays = [zt.astype(x, dtype, copy=False) for x in arrays]
    terms, output = _parsed(subscripts, *map(rank_of, arrays))
    dtype = result_dtype(zt.multiply, *arrays)
    factors = [*map(_diagonals, arrays, terms)]
    _known_lengths(factors)
    has_terms, labels = _has_terms(factors, output), _labels_in(factors)
    for i, (x, term) in enumerate(factors):
        others = _labels_in(factors[:i] + factors[i + 1 :])
        factors[i] = _summed(_Factor(rounded(x, working_dtype(dtype)), term), output + others)
    is_one_sum = len(factors) == 1 or (len(factors) == 2 and _labels_in(factors) == labels)
    for step in _path(factors, output, optimize):
        product, *waiting = (factors[i] for i in sorted(step))
        factors = [factor for i, factor in enumerate(factors) if i not in step]
        while waiting:
            partner = waiting.pop(0)
            product = _contracted(product, partner, output + _labels_in(factors + waiting))
        factors.append(product)
    result = rounded(_arranged(factors[0], output), dtype)
    if len(arrays) == 1 and not _outside(labels, output):
        return +result  # which was a view
    if is_one_sum or has_terms is True:
        return result
    # An empty sum that was taken early may have met an infinity in a later product.
    return zt.where(has_terms, result, zt.zeros_like(result, shape=()))


def as_view(arguments: tuple[Any, ...]) -> Any:
    """The view of a Tensor that `np.einsum` gives if it has nothing to multiply or sum, or None."""
    (x, *others), options = _with_subscripts_by_name(arguments, {})
    if others or not isinstance(x, TensorBase) or not rank_of(x):
        return None
    (term,), output = _parsed(options["subscripts"], rank_of(x))
    if _outside(term, output):
        return None
    x, term = _diagonals(x, term)
    return zt.permute_dims(x, [*map(term.index, output)])

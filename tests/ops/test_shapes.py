"""The shape and creation ops against NumPy, and their limits."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.exceptions import AxisError

import ztensor as zt
from support import BFLOAT16, COMPLEX, LAYOUTS, REALS, assert_same, lookup
from support.drawing import (
    arrays,
    assert_like_numpy,
    axes_of,
    dtypes,
    native,
    several,
    shapes,
    sides,
)
from support.specs.base import Maker
from support.specs.shapes import trace

HUGE = 2**40
lengths = st.lists(sides | st.just(-1), max_size=4).map(tuple)
offsets = st.integers(-6, 6)


def permutations(rank):
    return st.permutations(range(rank)).map(tuple)


def factorings(x):
    return st.permutations([*x.shape, 1]).flatmap(
        lambda order: st.integers(0, len(order)).map(
            lambda cut: (np.prod(order[:cut], dtype=int), *order[cut:])
        )
    )


# For each op of one array, its parameters' strategies.
PARAMETERS = {
    "reshape": lambda x: {"shape": factorings(x) | lengths},
    "permute_dims": lambda x: {"axes": permutations(x.ndim) | st.none() | several(axes_of(x.ndim))},
    "moveaxis": lambda x: dict.fromkeys(["source", "destination"], several(axes_of(x.ndim))),
    "expand_dims": lambda x: {"axis": several(axes_of(x.ndim + 1))},
    "squeeze": lambda x: {"axis": st.none() | (several(axes_of(x.ndim)) if x.ndim else offsets)},
    "flip": lambda x: {"axis": st.none() | several(axes_of(x.ndim))},
    "broadcast_to": lambda x: {"shape": shapes.map(lambda more: more + x.shape) | lengths},
    "linalg.diagonal": lambda x: {"offset": offsets},
    "unstack": lambda x: {"axis": axes_of(x.ndim)},
    "roll": lambda x: {
        "shift": offsets | st.lists(offsets, min_size=1, max_size=3),
        "axis": st.none() | axes_of(x.ndim) | st.lists(axes_of(x.ndim), min_size=1, max_size=3),
    },
    "tril": lambda x: {"k": offsets},
    "triu": lambda x: {"k": offsets},
    "zeros_like": lambda x: {"dtype": st.none() | dtypes},
    "full_like": lambda x: {"fill_value": st.sampled_from([True, 3, 2.5])},
}
VIEWS = list(PARAMETERS)[:8]


@pytest.mark.parametrize("name", PARAMETERS)
@given(x=arrays(), data=st.data())
def test_any_call_is_like_numpys(lib, name, x, data):
    parameters = data.draw(st.fixed_dictionaries(PARAMETERS[name](x)))
    assert_like_numpy(lookup(lib, name), lookup(np, name), x, **parameters)


@pytest.mark.parametrize("name", VIEWS)
@given(x=arrays(shapes.filter(all), st.just("float32")), data=st.data())
def test_views_share_memory_and_are_writable_where_numpys_are(name, x, data):
    parameters = data.draw(st.fixed_dictionaries(PARAMETERS[name](x)))
    if x.ndim and assert_like_numpy(lookup(zt, name), lookup(np, name), x, **parameters):
        got, want = (lookup(module, name)(x, **parameters) for module in (zt, np))
        assert np.shares_memory(got, x) == np.shares_memory(want, x)
        assert got.flags.writeable == want.flags.writeable


@given(arrays(), several(sides | st.just(-1)))
def test_tile_is_like_numpys(lib, x, repetitions):
    if np.any(np.less(repetitions, 0)):  # which NumPy overlooks for an empty x
        with pytest.raises(ValueError, match="negative count -1"):
            lib.tile(x, repetitions)
    else:
        assert_like_numpy(lib.tile, np.tile, x, repetitions)


@given(arrays(dtypes=st.sampled_from(REALS)), offsets)
def test_trace_is_like_numpys(lib, x, offset):
    assert_like_numpy(lib.linalg.trace, trace, native(x), offset=offset, ulps=16)


@pytest.mark.parametrize("name", ["stack", "concat"])
@given(shape=shapes, data=st.data())
def test_joining_is_like_numpys(lib, name, shape, data):
    axis = data.draw(axes_of(len(shape) + (name == "stack")) | st.none())
    fitting = st.just(shape)
    if name == "concat" and axis is not None and -len(shape) <= axis < len(shape):
        before, after = shape[:axis], shape[axis:][1:]
        fitting = sides.map(lambda length: (*before, length, *after))
    piece_shapes = fitting if data.draw(st.integers(0, 4)) else fitting | shapes
    piece_dtypes = data.draw(st.just(dtypes.filter(lambda d: d != BFLOAT16)) | dtypes.map(st.just))
    pieces = data.draw(st.lists(arrays(piece_shapes, piece_dtypes), max_size=5))
    assert_like_numpy(getattr(lib, name), getattr(np, name), pieces, axis=axis)


@given(sides, st.none() | sides, offsets, dtypes)
def test_eye_is_like_numpys(lib, rows, columns, k, dtype):
    assert_like_numpy(lib.eye, np.eye, rows, columns, k=k, dtype=dtype)


bounds = st.integers(-40, 40) | st.floats(-40, 40).map(lambda x: round(x, 2))


@given(bounds, bounds, bounds.filter(lambda x: abs(x) > 0.05), st.sampled_from([None, *"hqefdD"]))
def test_arange_has_numpys_bits(lib, start, stop, step, dtype):
    assert_same(
        lib.arange(start, stop, step, dtype=dtype), np.arange(start, stop, step, dtype=dtype)
    )


def test_arange_is_exact_for_large_integers(lib):
    for bounds in [(2**63 - 4, 2**63 - 1, 1), (-(2**63), 2**63 - 1, 2**62), (0, 2**60 + 1, 2**60)]:
        assert lib.arange(*bounds).tolist() == list(range(*bounds))
    assert lib.arange(2**64 - 3, 2**64 - 1, dtype="uint64").tolist() == [2**64 - 3, 2**64 - 2]
    assert_same(lib.arange(np.uint8(3)), np.arange(3))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64", "complex128"])
def test_columns_are_woven_at_any_count_and_length(lib, dtype, isa):
    make = Maker(np.dtype(dtype))
    for rows, count in itertools.product([2, 15, 64, 131], [2, 3, 4, 5, 16, 37]):
        x = make((rows, count), 0, 250)
        columns = lib.unstack(x, axis=1)
        assert_same(columns, list(x.T))
        assert_same(lib.stack(columns, axis=1), x)
        assert_same(lib.unstack(x[:, 1:], axis=1), list(x.T[1:]))


def test_many_pieces_of_mixed_widths_layouts_and_dtypes(lib, rng):
    ways = [np.asarray] * 20 + [*LAYOUTS.values(), lambda x: x.astype("int8")]
    pieces = [
        rng.choice(ways)(rng.normal(0, 9, (70, rng.choice([0, 1, 1, 1, 2, 3, 9, 40]))))
        for _ in range(300)
    ]
    whole = np.concat(pieces, axis=1)
    assert_same(lib.concat(pieces, axis=1), whole)
    want = [None if piece.dtype == "int8" else native(piece) for piece in pieces]
    assert_same(lib.backward.concat(whole, pieces, axis=1), want)


def test_large_pieces_of_a_strided_array(lib, rng):
    x = rng.random((3, 300, 600), "float32")[:, ::-1, ::2]
    assert_same(lib.unstack(x), list(x))


def test_unstack_gives_a_list_of_new_arrays():
    x = np.zeros((1, 3))
    (row,) = pieces = zt.unstack(x)
    assert type(pieces) is list
    assert row.flags.owndata
    assert [type(item) for item in zt.unstack(row)] == [np.float64] * 3


def test_unstacks_dout_may_hold_scalars_rows_and_none(lib):
    x = np.zeros((2, 40, 3), "float32")
    want = np.zeros_like(x)
    want[:, 5], want[:, 6], want[:, 39] = 2, [1, 2, 3], 7
    dout = [None] * 5 + [2, np.float32([1, 2, 3])] + [None] * 32 + [np.full((2, 3), 7.0)]
    assert_same(lib.backward.unstack(dout, x, axis=1), want)
    assert_same(lib.backward.unstack(dout[4:7], x[:, 4:7], axis=1), want[:, 4:7])


@pytest.mark.parametrize(
    ("name", "parameters", "share"),
    [
        ("reshape", {"shape": -1}, 1),
        ("broadcast_to", {"shape": (4, 3, 3)}, 4),
        ("roll", {"shift": 2}, 1),
        ("roll", {"shift": 2, "axis": 0}, 1),
        ("tile", {"repetitions": (2, 3)}, 6),
        ("tril", {}, np.tri(3)),
        ("linalg.trace", {}, np.eye(3)),
        ("linalg.diagonal", {"offset": 1}, np.eye(3, k=1)),
    ],
)
def test_dout_broadcasts(lib, name, parameters, share):
    x, backward = np.zeros((3, 3), "float32"), getattr(lib.backward, name.split(".")[-1])
    for dout in (2, np.array(2.0), np.array(2, "int8")):
        assert_same(backward(dout, x, **parameters), np.full_like(x, 2 * share))
    with pytest.raises(ValueError, match="dout has shape"):
        backward(np.ones(7), x, **parameters)


def test_scalars_and_lists_are_stacked_as_in_numpy(lib):
    for pieces in ([np.float32(1), 2.5], [np.array(1, "int8"), True, 300], [[1, 2], (3.5, 4)]):
        assert_same(lib.stack(pieces), np.stack(pieces))
    assert_same(lib.concat([np.float32([1]), 2.5], axis=None), np.float32([1, 2.5]))
    assert_same(zt.stack(np.eye(2, 3), axis=1), np.eye(3, 2))


def test_reshape_copies_as_told():
    x = np.arange(6).reshape(2, 3)
    assert not np.shares_memory(zt.reshape(x, 6, copy=True), x)
    assert np.shares_memory(zt.reshape(x, 6, copy=False), x)
    with pytest.raises(ValueError, match="needs a copy"):
        zt.reshape(x.T, 6, copy=False)


def test_a_view_of_a_list_keeps_its_memory_alive():
    views = [zt.flip([i, 0, 0]) for i in range(100)]
    assert [view[2] for view in views] == list(range(100))


def test_roll_takes_many_axes_and_any_shift(lib):
    x = np.arange(3**9).reshape((3,) * 9)
    assert_same(lib.roll(x, 1, axis=range(9)), np.roll(x, 1, axis=range(9)))
    shifts = (2**63 - 1, 2**63 - 1, -(2**63))
    assert_same(lib.roll(np.arange(11), shifts, 0), np.roll(np.arange(11), sum(shifts) % 11))


def test_offsets_may_be_extreme(lib):
    x = np.ones((2, 3))
    for k in (2**63 - 1, -(2**63)):
        assert_same(lib.tril(x, k=k), x * (k > 0))
        assert_same(lib.triu(x, k=k), x * (k < 0))
        assert_same(lib.eye(2, 3, k=k), x * 0)
        assert_same(lib.linalg.trace(x, offset=k), 0.0)


@pytest.mark.parametrize("dtype", ["float32", *COMPLEX])
def test_triangles_drop_nan_and_keep_signed_zeros(lib, dtype):
    x = np.array([[-0.0, np.nan], [np.inf, np.nan]], dtype)
    assert_same(lib.tril(x), np.array([[-0.0, 0], [np.inf, np.nan]], dtype))


def test_full_broadcasts_its_value_and_takes_its_dtype(lib):
    for value in (True, 3, 2.5, 1j, np.float32(2), [1, 2, 3]):
        assert_same(lib.full((2, 3), value), np.full((2, 3), value))


def test_nothing_of_an_enormous_shape_returns_at_once(lib):
    x = np.empty((HUGE, 0, 3), "float32")
    calls = [
        ("unstack", x, {"axis": 2}),
        ("stack", [x, x], {"axis": 1}),
        ("concat", [x, x], {}),
        ("concat", [x, x], {"axis": None}),
        ("reshape", x, {"shape": (0, HUGE)}),
        ("flip", x, {}),
        ("roll", x, {"shift": 5, "axis": 0}),
        ("tile", x, {"repetitions": (9, HUGE, 1)}),
        ("tril", x.swapaxes(0, 2), {}),
    ]
    for name, operand, parameters in calls:
        result = getattr(lib, name)(operand, **parameters)
        assert np.size(result[0] if name == "unstack" else result) == 0
        assert np.shape(getattr(lib.backward, name)(result, operand, **parameters))[-3:] in (
            x.shape,
            x.shape[::-1],
        )
    assert lib.unstack(x, axis=1) == []
    assert lib.ones_like(x).shape == x.shape
    assert lib.eye(HUGE, 0).shape == (HUGE, 0)
    assert lib.linalg.trace(np.empty((0, HUGE, 9))).shape == (0,)


X = np.zeros((2, 3))
DEEP = np.zeros((1,) * 32)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "limit of 16777216", lambda: zt.unstack(np.empty((2**24 + 1, 0)))),
        (ValueError, r"num is 0, but axis 0 .* has 2", lambda: zt.unstack(X, num=0)),
        (AxisError, "axis 2 is out of bounds", lambda: zt.unstack(X, 2)),
        (ValueError, "dout has 1 items", lambda: zt.backward.unstack([1], X)),
        (ValueError, "arrays is empty", lambda: zt.stack([])),
        (TypeError, "list or a tuple", lambda: zt.stack(x for x in [X])),
        (ValueError, r"arrays\[1\] has shape \(0, 4\)", lambda: zt.concat([X, np.zeros((0, 4))])),
        (ValueError, "rank 33", lambda: zt.stack([DEEP])),
        (ValueError, "rank 33", lambda: zt.expand_dims(DEEP)),
        (ValueError, "limit of 64 bits", lambda: zt.concat([np.empty((2**62, 0), bool)] * 2)),
        (OverflowError, "too large for int8", lambda: zt.concat([np.int8([1]), 300], axis=None)),
        (ValueError, "could be any length", lambda: zt.reshape(X[:0], (0, -1))),
        (ValueError, "more than one -1", lambda: zt.reshape(X, (-1, -1))),
        (ValueError, "limit of 2\\^63 bytes", lambda: zt.broadcast_to(0, (HUGE, HUGE))),
        (ValueError, "limit of 64 bits", lambda: zt.tile(X, 2**62)),
        (ValueError, "limit is 32", lambda: zt.tile(np.zeros((2,) * 17, bool), (2,) * 16)),
        (ValueError, "shift has length 3", lambda: zt.roll(X, (1, 2, 3), (0, 1))),
        (TypeError, "dtype <U", lambda: zt.linalg.trace(X.astype(str))),
        (ValueError, "negative length", lambda: zt.zeros((2, -1))),
        (MemoryError, None, lambda: zt.ones(2**59)),
        (ValueError, "fill_value has shape", lambda: zt.full(0, [1, 2])),
        (OverflowError, "fill_value", lambda: zt.full(0, 256, dtype="uint8")),
        (TypeError, "imaginary part", lambda: zt.full(2, 1j, dtype=float)),
        (ValueError, "step is zero", lambda: zt.arange(0, 1, 0)),
        (ValueError, "stop is not finite", lambda: zt.arange(np.nan)),
        (ValueError, "limit of 64 bits", lambda: zt.arange(1e300)),
        (OverflowError, "does not fit uint8", lambda: zt.arange(-1, 3, dtype="uint8")),
    ],
)
def test_refusals_name_their_cause(error, message, call):
    with pytest.raises(error, match=message):
        call()

"""`t[key] = value`: NumPy's result, its derivative, and nothing else changed."""

import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import ztensor as zt
from support import assert_same
from support.tracing import as_exact_program, as_program, eagerly
from ztensor.testing import assert_close, check_grads

X = np.arange(24.0).reshape(2, 3, 4) / 7
MASK = np.arange(12).reshape(3, 4) % 3 == 0
S = np.s_
KEYS = [
    *(
        0,
        -1,
        S[1, 2, 3],
        S[:],
        S[...],
        (),
        S[::-1, 1:],
        S[..., 1::2],
        S[None, 1],
        S[1:1],
        S[0, ..., None],
    ),
    *(
        [1, 0],
        [0, 0, 1],
        [],
        S[:, [2, 0, 2]],
        S[[0, 1], :, [3, 3]],
        S[1, :, [0, 0, 2]],
        S[..., [[0, 1], [1, 1]]],
    ),
    *(np.ix_([0, 1], [2, 2]), S[None, [1], None, 1:], np.array([[1], [0]], "int8"), np.array(1)),
    *(
        X > 1,
        X > 9,
        S[:, MASK],
        S[1, MASK],
        S[[True, False]],
        S[[0], :, MASK[0]],
        True,
        False,
        S[0, True],
    ),
]
WAYS = [eagerly, as_exact_program, as_program]


def assigned(key):
    def f(x, value):
        y = x * 1
        y[key] = value
        return y

    return f


def values_for(key):
    """Of the part's shape, with broadcast axes, with leading axes of 1, and a scalar."""
    shape = X[key].shape
    value = np.cos(np.arange(np.prod(shape, dtype=int))).reshape(shape)
    yield from [value, np.array(0.3)]
    if value.ndim > 1 and value.size:
        yield from [value[0], value[..., :1], value[None, None]]


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_any_key_gives_numpys_result(on_device, key):
    def moved(item):
        return on_device(item) if isinstance(item, np.ndarray) else item

    own = tuple(map(moved, key)) if isinstance(key, tuple) else moved(key)
    for value in values_for(key):
        assert_close(assigned(own)(on_device(X), on_device(value)), assigned(key)(X, value))
        assert_close(as_exact_program(assigned(key))(X, value), assigned(key)(X, value))


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_any_key_under_every_transform(key):
    f = assigned(key)
    for value in values_for(key):
        check_grads(lambda x, v: f(x, v) ** 2, X, value, order=2)
        by_rows = zt.jacrev(f, (0, 1))(X, value)
        assert_close(zt.jacfwd(f, (0, 1))(X, value), by_rows)
        xs, values = np.stack([X, -X]), np.stack([value, 2 * value])
        assert_close(zt.vmap(f)(xs, values), np.stack([f(X, value), f(-X, 2 * value)]))
        assert_close(
            zt.vmap(f, (None, 0))(zt.tensor(X), values), np.stack([f(X, v) for v in values])
        )
        assert_close(zt.vmap(f, (0, None))(xs, value), np.stack([f(x, value) for x in xs]))
        assert zt.vmap(f)(xs[:0], values[:0]).shape == (0, *X.shape)
    gradient = zt.grad(lambda x, v: zt.sum(zt.sin(f(x, v))), (0, 1))
    value = next(values_for(key))
    assert_close(as_program(gradient)(X, value), gradient(X, value))
    assert_close(
        pickle.loads(
            pickle.dumps(zt.program(gradient, *[zt.Spec(y.shape, float) for y in (X, value)]))
        )(X, value),
        gradient(X, value),
    )


@pytest.mark.parametrize("key", KEYS, ids=str)
@pytest.mark.parametrize("way", WAYS)
def test_an_update_at_a_key_is_numpys_and_quiet(key, way):
    def f(x):
        y = x * 1
        y[key] += 2 * x[key]
        y[key] *= y[key]
        return zt.sum(y * x)

    assert way(zt.value_and_grad(f))(X)[0] == pytest.approx(f(X), rel=1e-14)
    check_grads(f, X)


@given(st.data())
def test_random_writes_through_random_views(data):
    """A program of views, reads and writes, run on NumPy's arrays and on Tensors."""
    steps, model = [], [X.copy()]
    for _ in range(data.draw(st.integers(2, 9))):
        k = data.draw(st.integers(0, len(model) - 1))
        key = data.draw(hnp.basic_indices(model[k].shape, allow_newaxis=True))
        kind = data.draw(
            st.sampled_from(["view", "write", "write", "update", "T", "ravel", "reshape", "flip"])
        )
        steps.append((kind, k, key))
        play(model, *steps[-1], X[0, 0, 1])
        if not isinstance(model[-1], np.ndarray):
            steps.pop(), model.pop()

    def f(x):
        arrays = [x * 1]
        for step in steps:
            play(arrays, *step, x[0, 0, 1])
        return arrays

    assert_close(f(zt.tensor(X)), model)
    assert_close(zt.vjp(f, X)[0], model)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "an assignment reaches an array through its reshape")
        assert_close(as_exact_program(f)(X), model)
    assert_close([y[1] for y in zt.vmap(f)(np.stack([-X, X]))], model)
    check_grads(f, X)


def play(arrays, kind, k, key, value):
    x = arrays[k]
    if kind == "write":
        x[key] = np.sin(np.sum(arrays[-1]) / 64) * 0 + value * len(arrays)
    elif kind == "update":
        x[key] += arrays[0][1, 1, 1]
    else:
        views = {
            "view": lambda: x[key],
            "T": lambda: x.T,
            "ravel": x.ravel,
            "reshape": lambda: x.reshape(1, -1),
            "flip": lambda: np.flip(x[None]),
        }
        arrays.append(views[kind]())


@pytest.mark.parametrize("way", WAYS)
def test_views_see_a_write_and_write_through(way):
    def f(x):
        y = x * 1
        row, column, turned, copy = y[0], y[:, 1], y.T, y.copy()
        y[0, 1] = x[1, 1] ** 2
        row[2] = column[0] * 3
        turned[0] = -1
        return y, row, column, turned, copy

    assert_close(way(lambda x: zt.vjp(f, x)[0])(X[0]), f(X[0]))
    check_grads(f, X[0], order=2)


def test_rows_of_a_loop_and_pieces_of_a_split_write_through():
    def f(x):
        y = x * 1
        for i, row in enumerate(y):
            row[i] = 0
        np.split(y, 2, axis=1)[1][...] *= 2
        np.unstack(y, axis=1)[0][1:] = 7
        return y

    assert_close(zt.vjp(f, X[0])[0], f(X[0]))


def test_what_was_saved_or_handed_out_never_changes(on_device):
    def f(x):
        y = x * 2
        squares, detached = y * y, y.detach()
        y[0] = 0
        x[1] = 0
        assert_close(detached, 2 * X)
        return zt.sum(squares)

    x = X.copy()
    assert_close(zt.grad(f)(x), 8 * X)
    assert_close(x, X)
    t = on_device(x)
    assert_close(zt.grad(f)(t), 8 * X)
    before = t.numpy()
    t[0] = 5
    assert_close(before, X)
    borrowed = zt.from_dlpack(x)
    borrowed[0] = 5
    assert_close(x, X)


@pytest.mark.parametrize(
    "transform", [zt.vmap, as_program, lambda f: lambda x: zt.jvp(f, (x,), (x,))[0]]
)
def test_the_callers_array_never_changes(transform):
    def f(x):
        x[0] = 1
        x[1:][0] = 2
        return x

    x = X.copy()
    assert not np.array_equal(transform(f)(x), X)
    assert_close(x, X)
    assert not np.array_equal(transform(f)(X * 1), X)


def test_an_argument_that_vmap_shares_is_the_functions_own():
    def f(x, shared):
        shared[0] = x
        return shared

    shared = zt.tensor([1.0, 2.0])
    assert zt.vmap(f, (0, None))(np.array([5.0, 6.0]), shared).tolist() == [[5, 2], [6, 2]]
    assert shared.tolist() == [1, 2]


def test_a_constant_tensor_takes_tracked_values():
    def f(p):
        out = zt.tensor(np.zeros(3))
        out[0], out[2] = p[0] * p[1], 4
        out[1:] = [p[0], out[2]]
        return out

    assert zt.jacobian(f)(np.array([2.0, 3.0])).tolist() == [[3, 2], [1, 0], [0, 0]]


def test_a_leaf_takes_it_only_under_no_grad(on_device):
    w = on_device([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
    loss, row = zt.sum(w * w), w[1]
    for target in (w, row, w.T):
        with pytest.raises(TypeError, match=r"only under zt\.no_grad"):
            target[0] = 0
    with zt.no_grad():
        w[0] -= 1
        w.T[0, 1] = 9
    loss.backward()
    assert w.grad.tolist() == [[2, 4], [6, 8]]
    assert (w.detach().tolist(), w.requires_grad) == ([[0, 1], [9, 4]], True)
    zt.sum(row * row).backward()
    assert w.grad.tolist() == [[2, 4], [24, 16]]


def test_under_no_grad_the_other_elements_keep_their_gradient():
    def f(x):
        y = x * 3
        with zt.no_grad(), pytest.warns(zt.GradientWarning, match="under no_grad"):
            y[0] = x[1]
        return zt.sum(y)

    assert zt.grad(f)(np.ones(2)).tolist() == [0, 3]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float32", "complex64"])
def test_the_value_is_cast_as_numpy_casts_it(dtype):
    for value in (
        2.75,
        [1, 0, 3],
        np.array([1.5, 0, 2.5], ">f8"),
        zt.tensor(np.float32([1.5, 0, 2.5])),
    ):
        t, x = zt.tensor(np.zeros(3, dtype)), np.zeros(3, dtype)
        t[:], x[:] = value, value
        assert_same(t.numpy(), x)


@pytest.mark.parametrize(
    "way", [zt.vjp, lambda f, x: as_exact_program(f)(x), lambda f, x: zt.vmap(f)(x[None])]
)
@pytest.mark.parametrize(
    ("key", "value", "error"),
    [
        (5, 0, IndexError),
        ([0, 5], 0, IndexError),
        ((0, 0, 0, 0), 0, IndexError),
        (MASK, 0, IndexError),
        (0.5, 0, IndexError),
        (0, np.ones(3), ValueError),
        ([0, 1], np.ones((3, 1, 1)), ValueError),
        (0, "a", ValueError),
    ],
)
def test_a_refused_write_changes_nothing(way, key, value, error):
    def f(x):
        y = x * 1
        y[1] = 1
        with pytest.raises(error):
            y[key] = value
        return y

    got = way(f, X)
    assert_close(np.reshape(got[0] if isinstance(got, tuple) else got, X.shape), assigned(1)(X, 1))


def test_read_only_views_and_specs_refuse():
    t = zt.tensor(np.eye(2))
    for view in (np.broadcast_to(t, (3, 2, 2)), t.diagonal(), t.diagonal()[:1]):
        with pytest.raises(ValueError, match="read-only"):
            view[0] = 1
    with pytest.raises(TypeError, match="a Spec cannot be assigned into"):
        zt.Spec(2, float)[0] = 1


@pytest.mark.parametrize("way", WAYS)
def test_indices_and_masks_that_are_arguments(way):
    def f(x, rows, i):
        y = x * 1
        y[rows] = x[0] * rows[:, None]
        y[i, 1] = 5
        y[y > 1] = -1
        y[:, x[0] > 0.2] = x[1, 1]
        return y

    xs, rows, starts = X, np.array([[2, 0, 2], [1, -1, 1]]), np.array([0, -1])
    want = np.stack([f(*example) for example in zip(xs, rows, starts, strict=True)])
    assert_close(way(zt.vmap(f))(xs, rows, starts), want)
    assert_close(as_program(f)(xs[0], rows[0], np.array(0)), want[0])
    check_grads(lambda xs: zt.vmap(f)(xs, rows, starts), xs + 0.01)


def test_an_overwritten_element_is_selection():
    def f(x):
        y = np.log(x)
        y[0] = 0
        y[[1, 1]] = np.sqrt(x[[0, 1]])
        return zt.sum(y)

    assert zt.grad(f)(np.array([0.0, 4.0])).tolist() == [0, 0.25]
    assert zt.jacfwd(f)(np.array([0.0, 4.0])).tolist() == [0, 0.25]


def test_a_name_that_an_update_rebound_misses_a_later_write_with_a_warning():
    def f(x, puts_back):
        y = x * 1
        row = y[0]
        row += 1
        if puts_back:
            y[0] = row
        y[0, 0] = 7
        return zt.sum(row)

    with warnings.catch_warnings(action="error"):
        assert zt.vjp(f, X[0], True, argnums=0)[0] == f(X[0], True)
    with pytest.warns(zt.GradientWarning, match="after `\\+=`"):
        zt.vjp(f, X[0], False, argnums=0)


def through_a_loop(a):
    y = a[0] * 1
    for i, earlier in enumerate(y[:-1]):
        y[i + 1] += earlier
    return y


def through_a_computed_index(a):
    y, i = a * 1, np.argmax(a[:, 0])
    row = y[i]
    y[i][1] = 7
    y[i] += a[0]
    row[0] *= 2
    return y


def through_rank_zero(a):
    y, total = np.zeros_like(a[0, 0]), a.sum()
    before, copied = y.reshape(1), total[None]
    y[...] = a[0, 1]
    y[None][0] += a[1, 1]
    copied[0] = 0
    return before + total


def through_a_flat_array(a):
    flat = a.flatten()
    y = flat.reshape(a.shape)
    y[0, 1] = 5
    y.T[0] = a[0, 2]
    flat[2] = y[1, 1] ** 2
    return y


def after_a_flip(a):
    y = a * 1
    np.flip(y, 0)[0, 0] = 7
    y.T[1, 0] = 8
    y.reshape(-1)[2] = 9
    y[1:].ravel()[1] = 10
    return y


def in_a_copy_of_a_transpose(a):
    y = a.T.copy()
    y.ravel()[::4] = 0
    return y


def not_in_a_transposed_product(a):
    y = a.T * 2
    y.ravel()[1] = 0
    return y


@pytest.mark.parametrize(
    "f", [through_a_loop, through_a_computed_index, through_rank_zero, through_a_flat_array]
)
@pytest.mark.parametrize("way", WAYS)
def test_writes_reach_what_they_reach_in_numpy(f, way):
    way = as_exact_program if f is through_a_loop and way is as_program else way
    assert_close(way(lambda a: zt.vjp(f, a)[0])(X[1]), f(X[1]))
    assert_close(way(zt.vmap(f))(X), np.stack([f(a) for a in X]))
    check_grads(zt.vmap(f), X)


@pytest.mark.parametrize("f", [after_a_flip, in_a_copy_of_a_transpose, not_in_a_transposed_product])
def test_reshape_is_a_view_where_numpys_is_and_a_trace_warns(f):
    assert_close(zt.vjp(f, X[1])[0], f(X[1]))
    assert_close(zt.vmap(f)(X), np.stack([f(a) for a in X]))
    with pytest.warns(zt.GradientWarning, match="through its reshape or ravel"):
        zt.program(f, zt.Spec((None, 4), float))


def test_a_write_into_grad_is_kept():
    w = zt.tensor([1.0, 2.0], requires_grad=True)
    w.grad[1] = 10
    zt.sum(w * w).backward()
    earlier = w.grad
    w.grad[0] *= 3
    assert w.grad.tolist() == [6, 14]
    earlier[:] = 0
    assert w.grad.tolist() == [6, 14]


def test_a_view_from_under_no_grad_follows_a_later_tracked_write():
    def f(x):
        y = zt.zeros_like(x)
        with zt.no_grad():
            view = y[:]
        y[...] = x
        return view.sum()

    assert zt.grad(f)(np.ones(2)).tolist() == [1, 1]


def test_numpys_own_functions_under_vmap_cannot_write():
    def raveled(a):
        np.ravel(a * 1, "K")[0] = 0

    x = X.copy()
    with pytest.raises(ValueError, match="read-only"):
        zt.vmap(raveled)(x)
    zt.vmap(lambda a: np.fill_diagonal(a, 0))(x)
    assert_close(x, X)

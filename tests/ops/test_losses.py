"""zt.nn's elementwise losses, embeddings and gates, beyond what their specs show."""

import numpy as np
import pytest

import ztensor as zt
from support import assert_same
from ztensor import nn

LOSSES = [
    nn.mse_loss,
    nn.l1_loss,
    nn.smooth_l1_loss,
    nn.huber_loss,
    nn.binary_cross_entropy,
    nn.binary_cross_entropy_with_logits,
    nn.kl_div,
]
each_loss = pytest.mark.parametrize("loss", LOSSES)
TABLE = np.array([[3.0, 4.0], [0.0, 0.0], [-0.0, np.inf]])


@each_loss
def test_a_loss_of_nothing(loss):
    x, y = np.ones((0, 2), "float32"), np.full(2, 0.5, "float32")
    assert_same(loss(x, y), np.float32("nan"))
    assert_same(loss(x, y, empty=2), np.float32(2))
    assert_same(loss(x, y, reduction="sum", empty=2), np.float32(0))
    assert zt.grad(lambda y: loss(x, y))(y).tolist() == [0, 0]
    program = zt.program(lambda x: loss(x, y, empty=2), zt.Spec((None, 2), "float32"))
    assert (program(x), program(y[None])) == (2, loss(y, y))


@each_loss
def test_a_target_cannot_enlarge_the_input(loss):
    with pytest.raises(
        ValueError, match=r"target of shape \(3,\) does not broadcast to .*\(3, 1\)"
    ):
        loss(np.ones((3, 1)), np.ones(3))


@each_loss
def test_nan_propagates(loss):
    y = loss([np.nan, np.nan, 0.5], [0, 1, np.nan], reduction="none")
    assert np.isnan(y).all()


def test_operands_by_keyword_and_absent_ones():
    loss, x = zt.backward.binary_cross_entropy_with_logits, np.zeros(1)
    dx, dy, dweight, dpos = loss(1.0, pos_weight=3.0, target=[1], input=x)
    assert (dx.tolist(), dy, dweight, dpos) == ([-1.5], None, None, np.log(2))
    assert loss(1.0, x, 1, pos_weight=3.0, wrt=3) == np.log(2)
    assert zt.grad(lambda w: nn.huber_loss(x, 1, "sum", weight=w))(2.0) == 0.5
    assert nn.mse_loss(x, x, weight=zt.Spec((1,), "float32")) == zt.Spec((), "float64")
    with pytest.raises(TypeError, match="mse_loss: target must be an array, not None"):
        nn.mse_loss(x, None)


@pytest.mark.parametrize("delta", [0.5, np.float32(0.5), np.array(0.5)])
def test_a_real_parameter_in_any_form(delta):
    def f(delta):
        return nn.huber_loss(np.array([2.0]), 0, delta=delta)

    jitted = zt.jit(f)
    assert (f(delta), jitted(delta), jitted(2 * delta)) == (0.875, 0.875, 1.5)
    with pytest.raises(TypeError, match="huber_loss: delta is a parameter, and has no gradient"):
        zt.grad(f)(delta)


def test_weights_of_zero_are_a_mean_of_nothing():
    assert nn.mse_loss([1.0, 2.0], 0, weight=[0, 0], empty=7) == 7
    assert zt.backward.mse_loss(1.0, [1.0, 2.0], 0, weight=[0, 0], wrt=0).tolist() == [0, 0]


def test_halves_do_not_overflow_on_the_way():
    x = np.float16([300, 0, 0, 0])
    assert_same(nn.mse_loss(x, 0), np.float16(22500))


@pytest.mark.parametrize("loss", [nn.huber_loss, nn.smooth_l1_loss])
def test_the_robust_losses_at_zero_and_at_infinity(loss):
    def total(x):
        return loss(x, 0, reduction="sum")

    assert zt.grad(total)(np.array([0, 1, -np.inf, 1e300])).tolist() == [0, 1, -1, 1]
    assert zt.hessian(total)(np.array([0.0, 5.0])).tolist() == [[1, 0], [0, 0]]


def test_certainty_has_a_finite_loss_and_gradient():
    p, y = np.array([0.0, 1, 0, 1]), [0, 1, 1, 0]
    assert nn.binary_cross_entropy(p, y, reduction="none").tolist() == [0, 0, 100, 100]
    assert zt.grad(nn.binary_cross_entropy)(p, y).tolist() == [0.25, -0.25, 0, 0]
    assert np.isnan(nn.binary_cross_entropy([-0.1, 1.1], 0, reduction="none")).all()


def test_logits_in_the_tails():
    x, y = np.array([np.inf, -np.inf, np.inf, 700, -700]), [1, 0, 0, 1, 0]
    tiny = np.exp(-700)
    losses = nn.binary_cross_entropy_with_logits(x, y, reduction="none")
    np.testing.assert_allclose(losses, [0, 0, np.inf, tiny, tiny], rtol=1e-15)
    slopes = zt.backward.binary_cross_entropy_with_logits(1.0, x, y, reduction="sum", wrt=0)
    np.testing.assert_allclose(slopes, [0, 0, 1, -tiny, tiny], rtol=1e-15)


def test_kl_div_passes_over_impossible_classes():
    x = np.array([0, -np.inf])
    for y, log_target in [([1.0, 0.0], False), (x, True)]:
        value, slopes = zt.value_and_grad(nn.kl_div)(x, y, reduction="sum", log_target=log_target)
        assert (value, slopes.tolist()) == (0, [-1, 0])
    assert nn.kl_div(np.ones((0, 2)), 0.5, reduction="batchmean", empty=3) == 3
    assert nn.kl_div(np.ones((2, 0)), 0.5, reduction="batchmean", empty=3) == 0


@pytest.mark.parametrize(
    ("options", "uses"),
    [
        ({}, [2, 1, 1]),
        ({"padding_idx": 0}, [0, 1, 1]),
        ({"padding_idx": -1}, [2, 1, 0]),
        ({"scale_grad_by_freq": True}, [1, 1, 1]),
    ],
)
def test_an_embeddings_options_change_only_its_gradient(options, uses):
    labels = [[0, 2], [1, 0]]
    assert_same(nn.embedding(labels, TABLE, **options), TABLE[labels])
    gradient = zt.backward.embedding(1.0, labels, TABLE, **options, wrt=1)
    assert gradient.tolist() == [[n, n] for n in uses]


def test_max_norm_leaves_short_rows():
    assert nn.embedding([0, 1], TABLE, max_norm=2.5).tolist() == [[1.5, 2], [0, 0]]
    assert zt.backward.embedding(1.0, [1], TABLE, max_norm=2.5, wrt=1)[1].tolist() == [1, 1]


def test_one_hot_counts_the_classes():
    for one_hot in (nn.one_hot, zt.jit(nn.one_hot)):
        assert one_hot(np.array([1, 0])).tolist() == [[0, 1], [1, 0]]
        assert one_hot(np.array([2])).tolist() == [[0, 0, 1]]


@pytest.mark.parametrize("label", [-1, 3])
def test_labels_out_of_range(label):
    for op in (lambda i: nn.embedding(i, TABLE), lambda i: nn.one_hot(i, 3)):
        for call in (op, zt.vmap(op), zt.program(op, zt.Spec((None,), "int64"))):
            with pytest.raises(IndexError, match="out of range"):
                call(np.array([0, label]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.l1_loss(1, 1, reduction="max"), ValueError, "l1_loss: reduction must be"),
        (lambda: nn.l1_loss(np.float16(1), 1, empty=1e9), ValueError, "l1_loss: .*empty"),
        (lambda: nn.smooth_l1_loss(1, 1, beta=-1), ValueError, "beta must not be negative"),
        (lambda: nn.huber_loss(1, 1, delta=0), ValueError, "huber_loss: delta must be positive"),
        (lambda: nn.embedding([0.0], TABLE), TypeError, "input must be made of integers"),
        (lambda: nn.embedding([0], TABLE[0]), ValueError, "embedding: weight must be a matrix"),
        (lambda: nn.embedding([0], TABLE, -4), ValueError, "padding_idx -4 is no row"),
        (lambda: nn.one_hot([]), ValueError, "one_hot: .* num_classes must be given"),
        (lambda: nn.prelu(TABLE, [1, 2, 3]), ValueError, "prelu: weight of shape"),
        (lambda: nn.glu(TABLE, 0), ValueError, "glu: axis 0 .* even length"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("log_target", [False, True])
def test_kl_div_keeps_its_slopes_at_a_nan_input(log_target):
    target = [0.0 if log_target else 1.0]
    dinput, dtarget = zt.backward.kl_div(2.0, [np.nan], target, log_target=log_target)
    assert_same(dinput, np.array([-2.0]))
    assert np.isnan(dtarget).all()

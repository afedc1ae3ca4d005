"""The ResNet example, on a narrow network of random weights that it reads from a folder."""

import re

import numpy as np
import pytest
from scipy import special

import ztensor as zt
from support import assert_same, windows

safetensors = pytest.importorskip("safetensors.numpy")
pytest.importorskip("huggingface_hub")

import resnet18  # noqa: E402

CLASSES = 7


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    rng, arrays = np.random.default_rng(0), {}

    def add_layer(conv, norm, filters, channels, side):
        shape = (filters, channels, side, side)
        arrays[f"{conv}.weight"] = rng.normal(size=shape) / (side * channels**0.5)
        for name in ("weight", "running_var"):
            arrays[f"{norm}.{name}"] = rng.uniform(0.5, 1.5, filters)
        for name in ("bias", "running_mean"):
            arrays[f"{norm}.{name}"] = rng.normal(size=filters) / 4
        arrays[f"{norm}.num_batches_tracked"] = np.array(9)

    add_layer("conv1", "bn1", 4, 3, 7)
    for stage, (before, width) in enumerate([(4, 4), (4, 5), (5, 6), (6, 8)], 1):
        for name, channels in ((f"layer{stage}.0", before), (f"layer{stage}.1", width)):
            add_layer(f"{name}.conv1", f"{name}.bn1", width, channels, 3)
            add_layer(f"{name}.conv2", f"{name}.bn2", width, width, 3)
            if channels != width:
                add_layer(f"{name}.downsample.0", f"{name}.downsample.1", width, channels, 1)
    arrays |= {"fc.weight": rng.normal(size=(CLASSES, 8)), "fc.bias": rng.normal(size=CLASSES)}
    path = tmp_path_factory.mktemp("resnet")
    safetensors.save_file(arrays, path / "model.safetensors")
    return path


def reference_logits(arrays, x):
    def layer(x, conv, norm, stride, padding):
        x = windows.convolution(x, arrays[f"{conv}.weight"], stride=stride, padding=padding)
        names = ("running_mean", "running_var", "weight", "bias")
        mean, variance, scale, shift = (arrays[f"{norm}.{name}"][:, None, None] for name in names)
        return (x - mean) / np.sqrt(variance + 1e-5) * scale + shift

    x = layer(x, "conv1", "bn1", 2, 3).clip(0)
    x = windows.max_pool(2, x, kernel_size=3, stride=2, padding=1)
    for name in (f"layer{stage}.{block}" for stage in "1234" for block in "01"):
        shrinks = f"{name}.downsample.0.weight" in arrays
        y = layer(x, f"{name}.conv1", f"{name}.bn1", 1 + shrinks, 1).clip(0)
        if shrinks:
            x = layer(x, f"{name}.downsample.0", f"{name}.downsample.1", 2, 0)
        x = (x + layer(y, f"{name}.conv2", f"{name}.bn2", 1, 1)).clip(0)
    return x.mean((2, 3)) @ arrays["fc.weight"].T + arrays["fc.bias"]


def test_logits_and_gradients_match_numpy(folder):
    weights, statistics = resnet18.load(folder)
    rng = np.random.default_rng(1)
    images, labels = rng.normal(size=(2, 3, 40, 36)), np.array([3, 0])
    want = reference_logits(weights | statistics, images)
    np.testing.assert_allclose(resnet18.logits(weights, statistics, images), want, rtol=1e-10)

    direction = {name: rng.normal(size=x.shape) for name, x in weights.items()}

    def loss_at(h):
        moved = {name: x + h * direction[name] for name, x in weights.items()}
        scores = reference_logits(moved | statistics, images)
        return -special.log_softmax(scores, 1)[[0, 1], labels].mean()

    tuned = resnet18.step(weights, statistics, images, labels, rate=1.0)
    slope = sum(np.vdot(weights[name] - tuned[name], direction[name]) for name in weights)
    assert slope == pytest.approx((loss_at(1e-8) - loss_at(-1e-8)) / 2e-8, rel=1e-5)


@pytest.mark.parametrize("transform", [lambda f: f, zt.jit])
def test_a_step_on_an_empty_batch_changes_nothing(folder, transform):
    weights, statistics = resnet18.load(folder)
    batch = np.ones((0, 3, 32, 32)), np.ones(0, int)
    tuned = transform(resnet18.step)(weights, statistics, *batch, rate=1.0)
    assert_same([tuned[name] for name in weights], [*weights.values()])


def test_the_script_runs_both_batches(folder, capsys):
    resnet18.main(folder)
    printed = capsys.readouterr().out
    assert re.findall(r"shape \((\d), (\d)\)", printed) == [("2", "7"), ("0", "7")]
    full, empty = ([*map(float, pair)] for pair in re.findall(r"from (\S+) to (\S+)", printed))
    assert full[1] < full[0]
    assert empty == [0, 0]

"""A pretrained ResNet-18 on batches of 2 and 0 images, and a step of fine-tuning on each.

    pip install huggingface_hub safetensors
    python docs/examples/resnet18.py [folder]

The weights are timm/resnet18.a1_in1k from Hugging Face, or the folder's model.safetensors. The
empty batch gives logits of shape (0, 1000) and gradients of zeros, with no guard anywhere below.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

import ztensor as zt
from ztensor import nn

MODEL, FILE = "timm/resnet18.a1_in1k", "model.safetensors"

Arrays = dict[str, Any]


def load(folder: Path | None) -> tuple[Arrays, Arrays]:
    """The weights, and the batch norms' statistics, which so small a batch should not change."""
    arrays = load_file(folder / FILE if folder else hf_hub_download(MODEL, FILE))
    weights = {name: x for name, x in arrays.items() if name.endswith(("weight", "bias"))}
    return weights, {name: x for name, x in arrays.items() if "running" in name}


def logits(weights: Arrays, statistics: Arrays, images: Any) -> Any:
    def layer(x: Any, conv: str, norm: str, stride: int) -> Any:
        filters = weights[f"{conv}.weight"]
        x = nn.conv2d(x, filters, stride=stride, padding=filters.shape[-1] // 2)
        mean, variance = statistics[f"{norm}.running_mean"], statistics[f"{norm}.running_var"]
        return nn.batch_norm(x, mean, variance, weights[f"{norm}.weight"], weights[f"{norm}.bias"])

    def block(x: Any, name: str, stride: int) -> Any:
        y = zt.relu(layer(x, f"{name}.conv1", f"{name}.bn1", stride))
        y = layer(y, f"{name}.conv2", f"{name}.bn2", 1)
        if stride > 1:
            x = layer(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return zt.relu(x + y)

    x = nn.max_pool2d(zt.relu(layer(images, "conv1", "bn1", 2)), 3, stride=2, padding=1)
    for stage, stride in enumerate([1, 2, 2, 2], 1):
        x = block(block(x, f"layer{stage}.0", stride), f"layer{stage}.1", 1)
    features = nn.adaptive_avg_pool2d(x, 1)[:, :, 0, 0]
    return nn.linear(features, weights["fc.weight"], weights["fc.bias"])


def loss(weights: Arrays, statistics: Arrays, images: Any, labels: Any) -> Any:
    return nn.cross_entropy(logits(weights, statistics, images), labels, empty=0)


def step(weights: Arrays, statistics: Arrays, images: Any, labels: Any, rate: float) -> Arrays:
    gradients = zt.grad(loss)(weights, statistics, images, labels)
    return {name: x - rate * gradients[name] for name, x in weights.items()}


def main(folder: Path | None) -> None:
    weights, statistics = load(folder)
    rng = np.random.default_rng(0)
    for count in (2, 0):
        images = rng.standard_normal((count, 3, 224, 224), dtype=np.float32)
        scores = logits(weights, statistics, images)
        print(f"logits of shape {scores.shape}, top classes {scores.argmax(axis=1)}")
        batch = images, rng.integers(scores.shape[1], size=count)
        tuned = step(weights, statistics, *batch, rate=1e-4)
        before, after = (loss(w, statistics, *batch) for w in (weights, tuned))
        print(f"one step takes the loss from {before:.4f} to {after:.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Runs and tunes a pretrained ResNet-18.")
    parser.add_argument("folder", nargs="?", type=Path, help=f"one that holds a {FILE}")
    main(parser.parse_args().folder)

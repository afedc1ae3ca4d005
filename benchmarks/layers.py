"""The "layers" group: its sizes and data, and each library's way to a layer.

Images are (samples, channels, height, width), and attention's operands (samples, heads, positions,
depth). PyTorch gets images with the channels last in memory where that is its faster way.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

Function = Callable[..., Any]
Shape = tuple[int, ...]

# From a ResNet, a MobileNet, a U-Net, and transformers for text and for images.
SIZES: dict[str, list[Shape]] = {
    "conv2d": [(8, 64, 56, 56), (8, 256, 14, 14)],
    "depthwise_conv2d": [(8, 96, 56, 56), (8, 384, 14, 14)],
    "max_pool2d": [(8, 64, 112, 112), (8, 256, 28, 28)],
    "interpolate": [(8, 64, 32, 32), (2, 3, 256, 256)],
    "layer_norm": [(4096, 768), (25_088, 96), (256, 4096)],
    "group_norm": [(2, 320, 64, 64), (8, 256, 14, 14)],
    "attention": [(8, 12, 197, 64), (1, 8, 1024, 64), (32, 4, 64, 32)],
    "causal_attention": [(1, 8, 1024, 64), (2, 8, 256, 128)],
    "cross_entropy": [(256, 1000), (256, 32_000), (16_384, 10), (4, 21, 128, 128)],
}
GROUPS = 32
FASTER_WITH_CHANNELS_LAST = ("conv2d", "depthwise_conv2d", "max_pool2d", "interpolate")


def sizes() -> Iterator[tuple[str, Shape, bool, int | None]]:
    """Each op and shape, whether the case is a gradient, and if not in all operands, in which."""
    for op, shapes in SIZES.items():
        for shape in shapes:
            yield op, shape, False, None
            yield op, shape, True, 0 if op == "cross_entropy" else None


def arrays(op: str, shape: Shape, is_gradient: bool) -> list[np.ndarray]:
    """The operands, after dout if this is a gradient."""
    rng = np.random.default_rng(0)

    def normal(shape: Shape) -> np.ndarray:
        return np.asarray(rng.standard_normal(shape, np.float32))

    samples, channels, *rest = shape
    operands, result = [normal(shape)], shape
    if op.endswith("conv2d"):
        operands.append(normal((channels, channels if op == "conv2d" else 1, 3, 3)))
    elif op.endswith("norm"):
        operands += [normal((channels,)), normal((channels,))]
    elif op.endswith("attention"):
        operands += [normal(shape), normal(shape)]
    elif op == "cross_entropy":
        operands, result = [*operands, rng.integers(0, channels, (samples, *rest))], ()
    else:
        result = (samples, channels, *(n // 2 if op == "max_pool2d" else 2 * n for n in rest))
    return [normal(result)] * is_gradient + operands


def in_torch_signatures(find: Callable[[str], Function]) -> dict[str, Function]:
    """`find` gives a function of torch.nn.functional, or one like it, by name."""
    attention = "scaled_dot_product_attention"
    return {
        "conv2d": lambda x, w: find("conv2d")(x, w, padding=1),
        "depthwise_conv2d": lambda x, w: find("conv2d")(x, w, padding=1, groups=len(w)),
        "max_pool2d": lambda x: find("max_pool2d")(x, 3, 2, 1),
        "interpolate": lambda x: find("interpolate")(x, scale_factor=2, mode="bilinear"),
        "layer_norm": lambda x, w, b: find("layer_norm")(x, w.shape, w, b),
        "group_norm": lambda x, w, b: find("group_norm")(x, GROUPS, w, b),
        "attention": lambda q, k, v: find(attention)(q, k, v),
        "causal_attention": lambda q, k, v: find(attention)(q, k, v, is_causal=True),
        "cross_entropy": lambda x, labels: find("cross_entropy")(x, labels),
    }


def gradient_in_ztensor(backward: Any, op: str) -> Function:
    """The gradients of the operands that have one."""

    def gradient(dout: Any, *operands: Any) -> Any:
        ops = in_torch_signatures(lambda name: functools.partial(getattr(backward, name), dout))
        found = ops[op](*operands)
        return [part for part in found if part is not None] if isinstance(found, tuple) else found

    return gradient


def in_jax(jax: Any) -> dict[str, Function]:
    jnp, lax = jax.numpy, jax.lax

    def depthwise(x: Any, w: Any) -> Any:
        """Shifted products, which XLA runs far faster than its own grouped convolution."""
        padded, (height, width) = jnp.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), x.shape[2:]
        return sum(
            padded[..., i : i + height, j : j + width] * w[:, 0, i, j, None, None]
            for i, j in np.ndindex(3, 3)
        )

    def max_pool(x: Any) -> Any:
        padding = [(0, 0), (0, 0), (1, 1), (1, 1)]
        return lax.reduce_window(x, -np.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), padding)

    def group_norm(x: Any, w: Any, b: Any) -> Any:
        scores = jax.nn.standardize(x.reshape(len(x), GROUPS, -1)).reshape(x.shape)
        return scores * w[:, None, None] + b[:, None, None]

    def attention(q: Any, k: Any, v: Any, is_causal: bool = False) -> Any:
        scores = q * q.shape[-1] ** -0.5 @ k.mT
        if is_causal:
            scores = jnp.where(jnp.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
        return jax.nn.softmax(scores) @ v

    def cross_entropy(x: Any, labels: Any) -> Any:
        return jnp.mean(jax.nn.logsumexp(x, 1) - jnp.take_along_axis(x, labels[:, None], 1)[:, 0])

    return {
        "conv2d": lambda x, w: lax.conv(x, w, (1, 1), "SAME"),
        "depthwise_conv2d": depthwise,
        "max_pool2d": max_pool,
        "interpolate": lambda x: jax.image.resize(
            x, (*x.shape[:2], 2 * x.shape[2], 2 * x.shape[3]), "bilinear"
        ),
        "layer_norm": lambda x, w, b: jax.nn.standardize(x) * w + b,
        "group_norm": group_norm,
        "attention": attention,
        "causal_attention": functools.partial(attention, is_causal=True),
        "cross_entropy": cross_entropy,
    }

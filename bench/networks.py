"""The networks of group B. Each takes its parameters as a list of weights and biases."""

import itertools
from typing import Any

from layers import Layers

Shape = tuple[int, ...]


def mlp_loss(layers: Layers, p: list[Any], x: Any, labels: Any) -> Any:
    for i in range(0, len(p) - 2, 2):
        x = layers.nn.relu(layers.linear(x, p[i], p[i + 1]))
    return layers.cross_entropy(layers.linear(x, p[-2], p[-1]), labels)


def convnet_loss(layers: Layers, p: list[Any], x: Any, labels: Any) -> Any:
    x = layers.image(x)
    for i in (0, 2):
        x = layers.max_pool(layers.nn.relu(layers.conv(x, p[i], p[i + 1])))
    return mlp_loss(layers, p[4:], layers.xp.reshape(layers.image(x), (len(x), -1)), labels)


RESNET_BLOCKS = list(itertools.pairwise([16, *[16] * 3, *[32] * 3, *[64] * 3]))


def resnet_weights() -> list[Shape]:
    """A convolution has no bias, and the scale of its batch norm follows it."""
    convolutions: list[Shape] = [(16, 3, 3, 3)]
    for before, after in RESNET_BLOCKS:
        convolutions += [(after, before, 3, 3), (after, after, 3, 3)]
        convolutions += [(after, before, 1, 1)] * (before != after)
    return [*(shape for weight in convolutions for shape in (weight, weight[:1])), (10, 64)]


def resnet_loss(layers: Layers, p: list[Any], x: Any, labels: Any) -> Any:
    def unit(x: Any, index: int, stride: int = 1, padding: int = 1) -> Any:
        weight, scale, shift = p[3 * index : 3 * index + 3]
        return layers.batch_norm(layers.conv(x, weight, None, stride, padding), scale, shift, index)

    x, index = layers.nn.relu(unit(layers.image(x), 0)), 1
    for before, after in RESNET_BLOCKS:
        y = unit(layers.nn.relu(unit(x, index, after // before)), index + 1)
        x = layers.nn.relu(y + (x if before == after else unit(x, index + 2, 2, 0)))
        index += 2 if before == after else 3
    return mlp_loss(layers, p[-2:], layers.xp.mean(layers.image(x), axis=(2, 3)), labels)


BLOCK_WEIGHTS: list[Shape] = [(128,), (384, 128), (128, 128), (128,), (512, 128), (128, 512)]
TRANSFORMER_WEIGHTS: list[Shape] = [(256, 128), (64, 128), *BLOCK_WEIGHTS * 4, (128,), (256, 128)]


def transformer_loss(layers: Layers, p: list[Any], tokens: Any, labels: Any) -> Any:
    xp = layers.xp
    x = layers.embedding(tokens, p[0]) + layers.embedding(xp.arange(64), p[1])
    for i in range(2, len(p) - 4, 12):
        qkv = layers.linear(layers.layer_norm(x, *p[i : i + 2]), *p[i + 2 : i + 4])
        heads = layers.causal_attention(xp.reshape(qkv, (*tokens.shape, 3, 4, 32)))
        x = x + layers.linear(xp.reshape(heads, x.shape), *p[i + 4 : i + 6])
        hidden = layers.linear(layers.layer_norm(x, *p[i + 6 : i + 8]), *p[i + 8 : i + 10])
        x = x + layers.linear(layers.gelu(hidden), *p[i + 10 : i + 12])
    rows = xp.reshape(layers.layer_norm(x, *p[-4:-2]), (-1, 128))
    return mlp_loss(layers, p[-2:], rows, xp.reshape(labels, (-1,)))


def lstm_loss(layers: Layers, p: list[Any], x: Any, labels: Any) -> Any:
    return mlp_loss(layers, p[4:], layers.lstm(x, *p[:4]), labels)


def poisson_loss(layers: Layers, p: list[Any], points: Any, _: Any) -> Any:
    """How far the net is from solving a Poisson equation in the plane."""
    xp = layers.xp

    def total(x: Any) -> Any:
        for i in range(0, len(p) - 2, 2):
            x = xp.tanh(layers.linear(x, p[i], p[i + 1]))
        return xp.sum(layers.linear(x, p[-2], p[-1]))

    if xp.system == "torch":  # Its recorded gradients are quicker than its transforms.
        slopes = xp.autograd.grad(total(points.requires_grad_()), points, create_graph=True)[0]
        bends = [xp.autograd.grad(slopes[:, i].sum(), points, create_graph=True)[0] for i in (0, 1)]
    else:
        slope = layers.transforms.grad(total)
        bends = [
            layers.transforms.jvp(slope, (points,), (xp.zeros_like(points) + xp.eye(2)[i],))[1]
            for i in (0, 1)
        ]
    return xp.mean(
        (bends[0][:, 0] + bends[1][:, 1] + xp.sin(points[:, 0]) * xp.sin(points[:, 1])) ** 2
    )


def clipped_gradients(layers: Layers, p: list[Any], x: Any, labels: Any) -> tuple[Any, list[Any]]:
    """The MLP's loss, and the mean of the examples' gradients, each cut to a norm of 1."""
    xp = layers.xp
    one = layers.value_and_grad(lambda p, x, label: mlp_loss(layers, p, x[None], label[None]))
    losses, gradients = layers.transforms.vmap(one, (None, 0, 0))(p, x, labels)
    norms = xp.sqrt(sum(xp.sum(g * g, axis=tuple(range(1, g.ndim))) for g in gradients))
    scales = 1 / xp.clip(norms, 1, None) / len(x)
    return xp.mean(losses), [xp.tensordot(scales, g, 1) for g in gradients]

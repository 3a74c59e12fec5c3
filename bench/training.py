"""Group B: a whole training step, with Adam."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from case import Call, Case
from libraries import Library

Loss = Callable[["Layers", list[Any], Any, Any], Any]


class Layers:
    """Each library's own layers, on weights in the layout that it favours."""

    def __init__(self, library: Library) -> None:
        self.xp = library
        if library.name == "jax":
            import jax

            self.jax = jax
        self.nn = (
            jax.nn
            if library.name == "jax"
            else library.nn.functional
            if library.name == "torch"
            else library.nn
        )

    def weight(self, values: Any) -> Any:
        return self.xp.array(values.T.copy() if self.xp.name == "jax" else values)

    def linear(self, x: Any, weight: Any, bias: Any) -> Any:
        return x @ weight + bias if self.xp.name == "jax" else self.nn.linear(x, weight, bias)

    def image(self, x: Any) -> Any:
        # JAX's weights are the transpose of the others', so its images are too.
        return x.transpose(0, 3, 2, 1) if self.xp.name == "jax" else x

    def conv_relu_pool(self, x: Any, weight: Any, bias: Any) -> Any:
        if self.xp.name == "plait":
            return self.nn.max_pool(self.nn.relu(self.nn.conv(x, weight, bias, padding=1)), 2)
        if self.xp.name == "torch":
            return self.nn.max_pool2d(self.nn.relu(self.nn.conv2d(x, weight, bias, padding=1)), 2)
        lax = self.jax.lax
        x = lax.conv_general_dilated(
            x, weight, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        return lax.reduce_window(
            self.nn.relu(x + bias), -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID"
        )

    def cross_entropy(self, logits: Any, labels: Any) -> Any:
        if self.xp.name != "jax":
            return self.nn.cross_entropy(logits, labels)
        return -self.xp.take_along_axis(self.nn.log_softmax(logits), labels[:, None], 1).mean()


def mlp_loss(layers: Layers, p: list[Any], x: Any, labels: Any) -> Any:
    for i in range(0, len(p) - 2, 2):
        x = layers.nn.relu(layers.linear(x, p[i], p[i + 1]))
    return layers.cross_entropy(layers.linear(x, p[-2], p[-1]), labels)


def convnet_loss(layers: Layers, p: list[Any], x: Any, labels: Any) -> Any:
    x = layers.image(
        layers.conv_relu_pool(layers.conv_relu_pool(layers.image(x), *p[0:2]), *p[2:4])
    )
    return mlp_loss(layers, p[4:], layers.xp.reshape(x, (len(x), -1)), labels)


def plait_step(xp: Library, loss: Callable[..., Any], parameters: list[Any]) -> Callable[..., Any]:
    adam = xp.optim.Adam(parameters)

    def step(x: Any, labels: Any) -> Any:
        value, gradients = xp.value_and_grad(loss)(parameters, x, labels)
        adam.step(gradients)
        return value

    return xp.compile(step)


def torch_step(xp: Library, loss: Callable[..., Any], parameters: list[Any]) -> Callable[..., Any]:
    adam = xp.optim.Adam([p.requires_grad_() for p in parameters], fused=True)
    compiled_loss = xp.compile(loss)

    def step(x: Any, labels: Any) -> Any:
        adam.zero_grad()
        value = compiled_loss(parameters, x, labels)
        value.backward()
        adam.step()
        return value.detach()

    return step


def jax_step(xp: Library, loss: Callable[..., Any], parameters: list[Any]) -> Callable[..., Any]:
    import jax

    def update(state: Any, x: Any, labels: Any) -> Any:
        p, m, v, t = state
        value, g = jax.value_and_grad(loss)(p, x, labels)
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, g)
        v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, g)
        p = jax.tree.map(
            lambda p, m, v: p - 1e-3 / (1 - 0.9**t) * m / (xp.sqrt(v / (1 - 0.999**t)) + 1e-8),
            p,
            m,
            v,
        )
        return (p, m, v, t + 1), value

    compiled = xp.compile(update, donated=(0,))
    state = (parameters, *([xp.zeros_like(p) for p in parameters] for _ in range(2)), xp.ones(()))

    def step(x: Any, labels: Any) -> Any:
        nonlocal state
        state, value = compiled(state, x, labels)
        return value

    return step


def make_data(
    layers: Layers, weights: list[tuple[int, ...]], inputs: tuple[int, ...]
) -> tuple[list[Any], list[Any]]:
    """The parameters, and batches of inputs and labels."""
    xp = layers.xp
    rng = np.random.default_rng(0)
    parameters = []
    for shape in weights:
        parameters.append(
            layers.weight(rng.standard_normal(shape, np.float32) / math.sqrt(math.prod(shape[1:])))
        )
        parameters.append(xp.zeros(shape[0]))
    batches = [
        (
            xp.array(rng.standard_normal(inputs, np.float32)),
            xp.array(rng.integers(weights[-1][0], size=inputs[0])),
        )
        for _ in range(16)
    ]
    return parameters, batches


def case(
    name: str,
    loss: Loss,
    weights: list[tuple[int, ...]],
    inputs: tuple[int, ...],
    products: list[int],
) -> Case:
    def prepare(system: str, threads: int) -> Callable[[], Call]:
        layers = Layers(xp := Library(system, threads))
        parameters, batches = make_data(layers, weights, inputs)

        def start() -> Call:
            step = {"plait": plait_step, "torch": torch_step, "jax": jax_step}[xp.name](
                xp, partial(loss, layers), parameters
            )
            return xp.waiting(lambda i: step(*batches[i % len(batches)]))

        return start

    # Each layer has three products, but the first needs no gradient for its input.
    operations = 2 * inputs[0] * (3 * sum(products) - products[0])
    return Case(
        "B",
        name,
        ("torch", "torch.compile", "jax"),
        prepare,
        operations,
        12 * sum(map(math.prod, weights)),
    )


def mlp(sizes: tuple[int, ...], batch: int) -> Case:
    weights: list[tuple[int, ...]] = [(m, n) for n, m in itertools.pairwise(sizes)]
    name = f"MLP {'-'.join(map(str, sizes))}, batch {batch}"
    return case(name, mlp_loss, weights, (batch, sizes[0]), list(map(math.prod, weights)))


CASES = [
    mlp((32, 64, 64, 4), 32),
    mlp((784, 256, 128, 10), 128),
    case(
        "Two-convolution net, batch 64",
        convnet_loss,
        [(32, 1, 3, 3), (64, 32, 3, 3), (128, 3136), (10, 128)],
        (64, 1, 28, 28),
        [784 * 32 * 9, 196 * 64 * 32 * 9 // 4, 128 * 3136, 1280],
    ),
]

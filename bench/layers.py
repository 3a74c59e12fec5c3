"""Each library's own layers, on weights in the layout that it favours."""

import importlib
from typing import Any

import numpy as np
from libraries import Library


class Layers:
    def __init__(self, library: Library) -> None:
        self.xp = library
        self.name = library.name
        paths = {
            "jax": ("jax.nn", "jax"),
            "torch": ("torch.nn.functional", "torch.func"),
            "plait": ("plait.nn", "plait"),
        }
        self.nn, self.transforms = map(importlib.import_module, paths[self.name])
        self.statistics: dict[int, tuple[Any, Any]] = {}
        self.lstm_module = self.nn.LSTM(128, 128) if self.name == "plait" else None

    def weight(self, values: Any) -> Any:
        return self.xp.array(values.T.copy() if self.name == "jax" else values)

    def linear(self, x: Any, weight: Any, bias: Any) -> Any:
        return x @ weight + bias if self.name == "jax" else self.nn.linear(x, weight, bias)

    def embedding(self, tokens: Any, weight: Any) -> Any:
        return weight.T[tokens] if self.name == "jax" else self.nn.embedding(tokens, weight)

    def image(self, x: Any) -> Any:
        # JAX's weights are the transpose of the others', so its images are too.
        return x.transpose(0, 3, 2, 1) if self.name == "jax" else x

    def conv(self, x: Any, weight: Any, bias: Any = None, stride: int = 1, padding: int = 1) -> Any:
        if self.name != "jax":
            return self.nn.conv2d(x, weight, bias, stride, padding)
        y = self.transforms.lax.conv_general_dilated(
            x,
            weight,
            (stride, stride),
            [(padding, padding)] * 2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
        )
        return y if bias is None else y + bias

    def max_pool(self, x: Any) -> Any:
        if self.name != "jax":
            return self.nn.max_pool2d(x, 2)
        lax = self.transforms.lax
        return lax.reduce_window(x, -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")

    def batch_norm(self, x: Any, weight: Any, bias: Any, index: int) -> Any:
        """JAX is spared the running statistics."""
        if self.name == "jax":
            return self.nn.standardize(x, (0, 1, 2)) * weight + bias
        return self.nn.batch_norm(x, *self.statistics[index], weight, bias, training=True)

    def layer_norm(self, x: Any, weight: Any, bias: Any) -> Any:
        if self.name == "jax":
            return self.nn.standardize(x) * weight + bias
        return self.nn.layer_norm(
            x, *([weight.shape] if self.name == "torch" else []), weight, bias
        )

    def gelu(self, x: Any) -> Any:
        return self.nn.gelu(x, approximate=False) if self.name == "jax" else self.nn.gelu(x)

    def causal_attention(self, qkv: Any) -> Any:
        """From (batch, length, 3, heads, size) to (batch, length, heads, size)."""
        parts = [qkv[:, :, i] for i in range(3)]
        if self.name == "jax":
            return self.nn.dot_product_attention(*parts, is_causal=True)
        heads = [self.xp.moveaxis(part, 1, 2) for part in parts]
        return self.xp.moveaxis(self.nn.scaled_dot_product_attention(*heads, is_causal=True), 1, 2)

    def lstm(self, x: Any, w_ih: Any, b_ih: Any, w_hh: Any, b_hh: Any) -> Any:
        """The last hidden state, for (length, batch, size)."""
        if self.name == "plait":
            named = {
                "weight_ih_l0": w_ih,
                "weight_hh_l0": w_hh,
                "bias_ih_l0": b_ih,
                "bias_hh_l0": b_hh,
            }
            return self.nn.functional_call(self.lstm_module, named, x)[1][0][0]
        zeros = self.xp.zeros((1, *x.shape[1:]))
        if self.name == "torch":
            return self.xp.lstm(
                x, (zeros, zeros), [w_ih, w_hh, b_ih, b_hh], True, 1, 0.0, True, False, False
            )[1][0]

        def step(state: Any, gates: Any) -> Any:
            i, f, g, o = self.xp.split(gates + state[0] @ w_hh, 4, -1)
            cell = self.nn.sigmoid(f) * state[1] + self.nn.sigmoid(i) * self.xp.tanh(g)
            return (self.nn.sigmoid(o) * self.xp.tanh(cell), cell), None

        return self.transforms.lax.scan(step, (zeros[0], zeros[0]), x @ w_ih + b_ih + b_hh)[0][0]

    def cross_entropy(self, logits: Any, labels: Any) -> Any:
        if self.name != "jax":
            return self.nn.cross_entropy(logits, labels)
        return -self.xp.take_along_axis(self.nn.log_softmax(logits), labels[..., None], -1).mean()

    def value_and_grad(self, f: Any) -> Any:
        if self.name != "torch":
            return self.transforms.value_and_grad(f)
        return lambda *args: self.transforms.grad_and_value(f)(*args)[::-1]

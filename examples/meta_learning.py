"""Learns weights that one gradient step fits to any sine wave, from ten of its points.

That step's gradient is taken on an inner backprop id. The outer id records it like anything else,
so the outer gradient goes through the step.
"""

import argparse

import plait as pt
from plait import nn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=3000)
    steps = parser.parse_args().steps

    pt.random.seed(0)
    net = nn.Sequential(nn.Linear(1, 40), nn.ReLU(), nn.Linear(40, 40), nn.ReLU(), nn.Linear(40, 1))
    adam = pt.optim.Adam(net.parameters(), lr=3e-3)

    def loss(weights: dict[str, pt.Array], amplitude: pt.Array, phase: pt.Array) -> pt.Array:
        x = pt.random.uniform((10, 1), -5, 5)
        return nn.mse_loss(nn.functional_call(net, weights, x), amplitude * pt.sin(x + phase))

    def losses_before_and_after(*wave: pt.Array) -> tuple[pt.Array, pt.Array]:
        with pt.backprop_scope("adapt") as inner:
            weights = {name: p.copy().require_grad(inner) for name, p in net.named_parameters()}
            before = loss(weights, *wave)
            before.backward(inner)
            adapted = {name: w - 0.01 * w.get_grad(inner) for name, w in weights.items()}
        return before, loss(adapted, *wave)

    @pt.compile
    def step() -> pt.Array:
        waves = pt.random.uniform(16, 0.1, 5), pt.random.uniform(16, 0, pt.pi)
        before, after = map(pt.mean, pt.vmap(losses_before_and_after)(*waves))
        after.backward()  # On the default id, which is outer to all.
        adam.step()
        adam.zero_grad()
        return pt.stack([before, after])

    for done in range(250, steps + 1, 250):
        before, after = pt.mean(pt.stack([step() for _ in range(250)]), 0).tolist()
        print(f"step {done}: loss {before:.2f} before adapting, and {after:.2f} after")


if __name__ == "__main__":
    main()

"""Formulas on concatenations, and results that are stored straight into part of an array."""

import numpy as np
import plait as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def diffusion(xp, x):
    return x + 0.25 * sum(xp.roll(x, by, axis) for by in (1, -2) for axis in range(3))


def rotary(xp, x):
    return x * x[0] + xp.concat([-x[..., 35:], x[..., :35]], axis=-1) * x[1]


def shared_concat(xp, x):
    rolled = xp.roll(x, 3, 1)
    return rolled * rolled - xp.sum(rolled, axis=0)


def with_empty_part(xp, x):
    return xp.concat([x[:0], x[5:], x[:0], xp.zeros_like(x[:5])]) > x


@pytest.mark.parametrize("f", [diffusion, rotary, shared_concat, with_empty_part])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_formulas_on_concatenations(f, order, rng):
    x = rng.integers(-9, 9, (70, 70, 70)).astype(np.float32).transpose(order)
    assert_array_equal(pt.compile(lambda x: f(pt, x))(x), f(np, x))


def test_random_rolls(rng):
    for _ in range(40):
        shape = rng.permutation([rng.integers(1, 4), rng.integers(33, 90), 2000])
        x = rng.integers(-9, 9, shape).astype(rng.choice(["float64", "int16"]))
        rolls = [
            (int(rng.integers(-40, 40)), int(rng.integers(3))) for _ in range(rng.integers(1, 6))
        ]

        def f(xp, x, rolls=rolls):
            total = x[:1]
            for by, axis in rolls:
                total = total * 2 - xp.roll(x + 1, by, axis)
            return total

        assert_array_equal(pt.compile(lambda x, f=f: f(pt, x))(x), f(np, x))


def test_a_roll_is_not_stored():
    f = pt.compile(lambda x: pt.roll(x, 1, 0) + pt.roll(x, 1, 1) - x)
    x = pt.ones((1024, 1024))
    with pt.limits(memory=6 << 20):
        assert float(f(x)[0, 0]) == 1


def relaxed(x):
    y = x * 2
    y[1:-1] = (x[2:] + x[:-2]) / 2
    return y


def from_itself(x):
    y = x * 2
    y[1:] = y[:-1] + 1
    return y


def old_value_kept(x):
    y = x * 2
    z = y.copy()
    z[::-2] = x[::2] + 1
    return y + z


def from_one_block(x):
    shared = x + 1
    y = shared * 2
    y[::-1] = shared * 3
    return y


def from_a_product(x):
    y = x * 2
    y[8:24, ::2] = x[:16] @ x[:, :32] + 1
    return y


@pytest.mark.parametrize(
    "f", [relaxed, from_itself, old_value_kept, from_one_block, from_a_product]
)
def test_stores_into_part_of_an_array(f, rng):
    x = rng.uniform(-1, 1, (64, 64))
    assert_allclose(pt.compile(f)(x), f(x), rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("f", [relaxed, from_a_product])
def test_such_a_store_is_fused(f):
    assert pt.trace(f, pt.ones((64, 64))).kernel_count() == 2

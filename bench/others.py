"""Group G: other programs and networks, at odd sizes. It shows whether speed is general."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import inference
import numpy as np
import programs
from case import Case
from libraries import Library
from programs import Shape


def n_body(xp: Library, x: Any) -> Any:
    apart = x[None] - x[:, None]
    squared = xp.sum(apart * apart, axis=-1, keepdims=True) + 0.01
    return xp.sum(apart / (squared * xp.sqrt(squared)), axis=1)


def log_sum_exp(xp: Library, x: Any) -> Any:
    top = xp.max(x, 0)
    return top[0] + xp.log(xp.sum(xp.exp(x - top), axis=0))


def standardise(xp: Library, x: Any) -> Any:
    centred = x - xp.mean(x, axis=0)
    return centred / xp.sqrt(xp.mean(centred**2, axis=0))


def haversine(xp: Library, a: Any, b: Any) -> Any:
    chord = xp.sin(a / 2) ** 2 + xp.cos(a) ** 2 * xp.sin(b / 2) ** 2 / 2
    return xp.asin(xp.sqrt(chord * 0.6))


def logistic_gradient(xp: Library, x: Any, w: Any, y: Any) -> Any:
    return x.T @ (1 / (1 + xp.exp(-(x @ w))) - y)


def ridge_kernel(xp: Library, x: Any, weights: Any) -> Any:
    norms = xp.sum(x * x, axis=1)
    return xp.exp((2 * x @ x.T - norms[:, None] - norms[None]) / 50) @ weights


def attention(xp: Library, q: Any, k: Any, v: Any) -> Any:
    return programs.softmax(xp, q @ xp.moveaxis(k, -1, -2) / 7) @ v


def diffusion(xp: Library, x: Any) -> Any:
    return x + 0.1 * (sum(xp.roll(x, by, axis) for by in (1, -1) for axis in range(3)) - 6 * x)


def escape_counts(xp: Library, a: Any, b: Any) -> Any:
    x, y, count = a, b, 0 * a
    for _ in range(8):
        x, y = xp.clip(x * x - y * y + a, -3, 3), xp.clip(2 * x * y + b, -3, 3)
        count = count + 1 / (50 + x * x + y * y)
    return count


def grey_levels(xp: Library, image: Any, weights: Any) -> Any:
    return xp.clip(xp.sum(image * weights, axis=-1), 0, 1)


def huber_loss(xp: Library, a: Any, b: Any) -> Any:
    size = xp.abs(a - b)
    return xp.mean(xp.where(size < 1, 0.5 * size * size, size - 0.5))


def cosine_neighbours(xp: Library, queries: Any, items: Any) -> Any:
    return xp.max(queries @ (items / xp.sqrt(xp.sum(items**2, axis=1, keepdims=True))).T, 1)


PROGRAMS: list[tuple[str, Callable[..., Any], list[Shape]]] = [
    ("N-body forces", n_body, [(1501, 3)]),
    ("Log-sum-exp of columns", log_sum_exp, [(3001, 777)]),
    ("Standardised columns", standardise, [(100_003, 21)]),
    ("Haversine", haversine, [(1_000_003,)] * 2),
    ("Logistic gradient", logistic_gradient, [(20_011, 203), (203,), (20_011,)]),
    ("Gaussian kernel", ridge_kernel, [(1999, 37), (1999, 5)]),
    ("Attention", attention, [(3, 7, 515, 48)] * 3),
    ("Diffusion in 3-D", diffusion, [(101, 103, 107)]),
    ("Escape counts", escape_counts, [(601, 803)] * 2),
    ("Grey levels", grey_levels, [(1081, 1923, 3), (3,)]),
    ("Huber loss", huber_loss, [(2_000_003,)] * 2),
    ("Cosine neighbours", cosine_neighbours, [(33, 301), (20_011, 301)]),
]
NETWORKS = ["efficientnet_b0", "regnetx_004", "densenet121", "convnext_atto", "mobilevit_xs"]


def network(name: str) -> Case:
    def make_feeds(rng: np.random.Generator) -> list[Any]:
        return [{"input": rng.standard_normal((3, 3, 224, 224), np.float32)}]

    return inference.case(f"{name}, batch 3", name, make_feeds, 0, 0)


CASES = [
    replace(case, group="G")
    for case in [
        *(
            programs.case("C", f"{name}, {dtype}", f, shapes, 0, dtype=dtype)
            for name, f, shapes in PROGRAMS
            for dtype in ("float32", "float64")
        ),
        *map(network, NETWORKS),
    ]
]

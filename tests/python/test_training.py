import itertools

import numpy as np
import plait as pt
import pytest
from numpy.testing import assert_allclose

SIZES = (784, 256, 128, 10)


def initial_parameters(dtype):
    rng = np.random.default_rng(0)
    layers = [(rng.normal(0, n**-0.5, (m, n)), np.zeros(m)) for n, m in itertools.pairwise(SIZES)]
    return [array.astype(dtype) for layer in layers for array in layer]


def batches(dtype):
    rng = np.random.default_rng(1)
    return [
        (rng.normal(size=(128, SIZES[0])).astype(dtype), rng.integers(10, size=128))
        for _ in range(4)
    ]


def loss(p, x, labels):
    for i in (0, 2):
        x = pt.nn.relu(pt.nn.linear(x, p[i], p[i + 1]))
    return pt.nn.cross_entropy(pt.nn.linear(x, p[4], p[5]), labels)


def train(style, wrap, dtype):
    parameters = list(map(pt.copy, initial_parameters(dtype)))
    adam = pt.optim.Adam(parameters)

    def with_grad(x, labels):
        value, gradients = pt.value_and_grad(loss)(parameters, x, labels)
        adam.step(gradients)
        return value

    def with_backward(x, labels):
        adam.zero_grad()
        value = loss(parameters, x, labels)
        value.backward()
        adam.step()
        return value

    if style == "backward":
        for parameter in parameters:
            parameter.require_grad()
    step = wrap(with_grad if style == "grad" else with_backward)
    for i, batch in enumerate(batches(dtype)):
        adam.lr = 1e-3 / (i + 1)
        step(*batch)
    return list(map(np.asarray, parameters))


def train_in_numpy():
    p = initial_parameters(np.float64)
    means, squares = [0] * len(p), [0] * len(p)
    for t, (x, labels) in enumerate(batches(np.float64), 1):
        inputs = [x]
        for i in (0, 2):
            inputs.append(np.maximum(inputs[-1] @ p[i].T + p[i + 1], 0))
        e = np.exp(inputs[-1] @ p[4].T + p[5])
        g = (e / e.sum(1, keepdims=True) - np.eye(10)[labels]) / len(x)
        gradients = []
        for layer in (2, 1, 0):
            gradients[:0] = [g.T @ inputs[layer], g.sum(0)]
            g = g @ p[2 * layer] * (inputs[layer] > 0)
        for i, g in enumerate(gradients):
            means[i] = 0.9 * means[i] + 0.1 * g
            squares[i] = 0.999 * squares[i] + 0.001 * g * g
            p[i] = p[i] - 1e-3 / t * means[i] / (1 - 0.9**t) / (
                np.sqrt(squares[i] / (1 - 0.999**t)) + 1e-8
            )
    return p


@pytest.mark.parametrize("wrap", [lambda f: f, pt.compile], ids=["eager", "compiled"])
@pytest.mark.parametrize("style", ["grad", "backward"])
def test_steps_equal_a_numpy_version(style, wrap):
    for actual, expected in zip(train(style, wrap, np.float64), train_in_numpy(), strict=True):
        assert_allclose(actual, expected, rtol=0, atol=1e-11)


def test_same_bits_on_any_thread_count():
    results = set()
    for threads in (1, 2, 5):
        pt.set_num_threads(threads)
        results.add(b"".join(p.tobytes() for p in train("grad", pt.compile, np.float32)))
    assert len(results) == 1


def test_the_result_of_a_step_cannot_be_differentiated_again():
    w = pt.ones(2).require_grad()

    @pt.compile
    def step():
        value = pt.sum(w * w)
        with pt.no_grad():
            w[...] -= 1
        return value

    with pytest.raises(pt.GradientError, match="compiled function changed"):
        step().backward()

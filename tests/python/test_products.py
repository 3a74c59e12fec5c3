"""The faster forms of convolution and matmul give what the direct ones do."""

import numpy as np
import plait as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.helper import make_node
from plait import nn
from plait.onnx import backend


def layer(x, weight, padding, groups=1):
    y = nn.conv(x, weight, padding=padding, groups=groups)
    return y, pt.tanh(y) + 1


@pytest.mark.parametrize("seed", range(12))
def test_3x3_layers_and_their_input_gradients(seed):
    rng = np.random.default_rng(seed)
    batch, (channels, columns), sizes = (
        rng.integers(1, 4),
        rng.integers(16, 90, 2),
        rng.integers(3, 24, 2),
    )
    groups = channels if seed % 3 == 2 else 1
    x = rng.normal(size=(batch, channels, *sizes))
    weight = rng.normal(size=(columns, channels, 3, 3) if groups == 1 else (channels, 1, 3, 3)) / 30

    def f(x, weight):
        arguments = weight, seed % 2, int(groups)
        return *layer(x, *arguments), pt.grad(lambda x: pt.sum(layer(x, *arguments)[1]))(x)

    narrow = np.float32(x), np.float32(weight)
    for actual, expected in zip(pt.compile(f)(*narrow), f(x, weight), strict=True):
        assert_allclose(actual, expected, rtol=0, atol=3e-5)
    results = []
    for threads in 1, 2, 5:
        pt.set_num_threads(threads)
        results.append(np.asarray(f(*narrow)[0]))
        assert_array_equal(results[-1], results[0])


@pytest.mark.parametrize("value", [np.inf, np.nan, 3e38])
def test_a_huge_pixel_reaches_only_its_own_windows(value):
    x, weight = np.ones((1, 32, 16, 16), np.float32), np.full((32, 32, 3, 3), 0.5, np.float32)
    x[0, 3, 5, 6] = value
    assert_allclose(nn.conv(x, weight), nn.conv(np.float64(x), np.float64(weight)), rtol=1e-6)


@pytest.mark.parametrize("depth", [1, 2, 33, 1400])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_integer_products_never_saturate(depth, dtype, rng):
    limits = np.iinfo(dtype)
    a = rng.choice([0, 255], (2, 7, depth)).astype(np.uint8)
    b, zero = (
        rng.choice([limits.min, limits.max], shape).astype(dtype) for shape in [(depth, 70), 70]
    )
    node = make_node("MatMulInteger", ["a", "b", "a_zero", "b_zero"], ["y"])
    [y] = backend.run_node(node, [a, b, np.uint8(3), zero])
    assert_array_equal(y, (np.int32(a) - 3) @ (np.int32(b) - zero), strict=True)


@pytest.mark.parametrize("seed", range(40))
def test_a_strided_transpose_is_the_adjoint_of_its_convolution(seed):
    rng = np.random.default_rng(seed)
    rank, groups = rng.integers(1, 4), int(rng.integers(1, 3))
    kernel, stride, padding = (rng.integers(low, 5, rank).tolist() for low in (1, 1, 0))
    sizes = rng.integers(4, 3000 if rank == 1 else 12, rank)
    x = rng.normal(size=(2, groups * rng.integers(1, 4), *sizes))
    weight = rng.normal(size=(groups * 3, x.shape[1] // groups, *kernel))
    y, pull_back = pt.vjp(
        lambda x: nn.conv(x, weight, stride=stride, padding=padding, groups=groups), x
    )
    upstream = rng.normal(size=y.shape)
    for transpose in pull_back, pt.compile(pull_back):
        assert float(pt.sum(transpose(upstream)[0] * x)) == pytest.approx(
            float(pt.sum(y * upstream))
        )
    assert_allclose(pt.compile(lambda g: pull_back(g)[0] * 2)(upstream), pull_back(upstream)[0] * 2)


@pytest.mark.parametrize("dtype", [pt.float16, pt.bfloat16])
@pytest.mark.parametrize("columns", [1, 70])
def test_narrow_weights_are_widened_as_they_are_packed(dtype, columns, rng):
    x, weight = (pt.astype(pt.asarray(rng.normal(size=(n, 75))), dtype) for n in (9, columns))
    f = pt.compile(lambda x: x @ weight.T)
    for _ in range(2):
        assert f(x).tolist() == (x @ weight.T).tolist()
        weight *= 2

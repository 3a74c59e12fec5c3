"""The faster forms of convolution and matmul give what the direct ones do."""

import numpy as np
import plait as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.helper import make_node
from onnx_models import save_model
from plait import nn
from plait.onnx import backend


def at_any_thread_count(f, *arguments):
    """The results, which must have the same bits each time."""
    results = []
    for threads in 1, 2, 5:
        pt.set_num_threads(threads)
        results.append([np.asarray(x) for x in f(*arguments)])
        for first, last in zip(results[0], results[-1], strict=True):
            assert_array_equal(last, first)
    return results[0]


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
    at_any_thread_count(f, *narrow)


@pytest.mark.parametrize("value", [np.inf, np.nan, 3e38])
def test_a_huge_pixel_reaches_only_its_own_windows(value):
    x, weight = np.ones((1, 32, 16, 16), np.float32), np.full((32, 32, 3, 3), 0.5, np.float32)
    x[0, 3, 5, 6] = value
    assert_allclose(nn.conv(x, weight), nn.conv(np.float64(x), np.float64(weight)), rtol=1e-6)


@pytest.mark.parametrize("depth", [1, 2, 4, 33, 2400])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("left", [np.int8, np.uint8])
def test_integer_products_never_saturate(depth, dtype, left, rng, tmp_path):
    limits = np.iinfo(dtype)
    a = rng.choice([np.iinfo(left).min, np.iinfo(left).max], (2, 7, depth)).astype(left)
    b, zero = (
        rng.choice([limits.min, limits.max], shape).astype(dtype) for shape in [(depth, 70), 70]
    )
    node = make_node("MatMulInteger", ["a", "b", "a_zero", "b_zero"], ["y"])
    [y] = backend.run_node(node, [a, b, left(3), zero], pt.default_device())
    assert_array_equal(y, (np.int32(a) - 3) @ (np.int32(b) - zero), strict=True)

    weights = {"b": b, "a_zero": left(3), "b_zero": zero}
    types = {"a": (left, [7, depth])}, {"y": ("int32", None)}
    model = pt.onnx.load(save_model(tmp_path / "m.onnx", [node], *types, weights))
    assert_array_equal(np.asarray(pt.vmap(lambda a: model.run({"a": a})["y"])(a)), y, strict=True)


@pytest.mark.parametrize("extreme", [64, -64, 65, -65])
@pytest.mark.parametrize("rows", [1, 2, 13])
def test_weights_of_seven_bits_and_just_over_give_exact_products(extreme, rows, rng, tmp_path):
    b = rng.integers(-64, 65, (600, 70)).astype(np.int8)
    b[-2:, -1] = extreme
    node = make_node("MatMulInteger", ["a", "b", "zero"], ["y"])
    types = {"a": (np.uint8, ["rows", 600])}, {"y": ("int32", None)}
    path = save_model(tmp_path / "m.onnx", [node], *types, {"b": b, "zero": np.uint8(7)})
    model = pt.onnx.load(path)
    for a in np.full((rows, 600), 255, np.uint8), rng.integers(0, 256, (rows + 1, 600), np.uint8):
        assert_array_equal(np.asarray(model.run({"a": a})["y"]), (np.int32(a) - 7) @ np.int32(b))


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


def weight_gradient(x, upstream, padding):
    weight = pt.zeros((upstream.shape[1], x.shape[1], 3, 3), dtype=x.dtype)
    return [pt.grad(lambda w: pt.sum(nn.conv(x, w, padding=padding) * upstream))(weight)]


@pytest.mark.parametrize("seed", range(12))
def test_weight_gradients_of_3x3_layers(seed):
    rng = np.random.default_rng(seed)
    batch, (channels, columns), padding = rng.integers(1, 9), rng.integers(16, 90, 2), seed % 4
    sizes = rng.integers(3, 24, 2)
    x = rng.normal(size=(batch, channels, *sizes))
    upstream = rng.normal(size=(batch, columns, *(sizes + 2 * padding - 2)))
    [expected] = weight_gradient(x, upstream, padding)
    [actual] = at_any_thread_count(weight_gradient, np.float32(x), np.float32(upstream), padding)
    assert_allclose(actual, expected, rtol=0, atol=1e-5 * np.abs(expected).max())


def test_an_infinite_corner_reaches_only_one_tap_of_a_weight_gradient():
    x, upstream = np.ones((4, 32, 16, 16), np.float32), np.ones((4, 32, 14, 14), np.float32)
    x[0, 3, 0, 0] = np.inf
    expected = np.full((32, 32, 3, 3), 4 * 14 * 14, np.float32)
    expected[:, 3, 0, 0] = np.inf
    assert_array_equal(weight_gradient(x, upstream, 0)[0], expected)


EPILOGUES = [
    lambda y, bias, other: y,
    lambda y, bias, other: y + bias,
    lambda y, bias, other: nn.relu(other + (bias + y)),
    lambda y, bias, other: pt.clip(y + bias, -0.5, 0.75),
    lambda y, bias, other: pt.where(other > 0, y + other, 0),
    lambda y, bias, other: pt.where(other > 0.5, y, 0),
    lambda y, bias, other: y + other + bias,
    lambda y, bias, other: pt.tanh(y) * other,
]


@pytest.mark.parametrize("seed", range(64))
def test_matrices_of_any_shape_and_layout_with_each_epilogue(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.choice([1, 2, 5, 13, 64, 97, 300]), rng.choice([1, 3, 16, 40, 129, 272])
    depth, batch = rng.choice([1, 7, 100, 513, 2500]), [(), (), (3,)][rng.integers(3)]

    def matrix(*shape):
        if rng.integers(2):
            return pt.asarray(rng.standard_normal((*batch, *shape), np.float32), copy=True)
        return pt.asarray(rng.standard_normal((*batch, *shape[::-1]), np.float32), copy=True).mT

    a, b, other = matrix(rows, depth) / depth**0.5, matrix(depth, columns), matrix(rows, columns)
    bias = pt.asarray(rng.standard_normal(columns, np.float32))
    epilogue = EPILOGUES[seed % len(EPILOGUES)]
    expected = epilogue(pt.asarray(np.array(a, float) @ np.array(b, float)), bias, other)
    with_steady_weights = pt.compile(lambda a: epilogue(a @ b, bias, other))
    with_given_weights = pt.compile(lambda a, b: epilogue(a @ b, bias, other))
    results = at_any_thread_count(lambda: [with_steady_weights(a), with_given_weights(a, b)])
    for actual in results:
        assert_allclose(actual, expected, rtol=0, atol=2e-5)


@pytest.mark.parametrize("seed", range(12))
def test_images_with_each_epilogue(seed):
    rng = np.random.default_rng(seed)
    channels, kernel, groups = 72, [3, 3, 1, 5][seed % 4], [1, 72, 1, 72][seed % 4]
    x = rng.standard_normal((2, channels, *rng.integers(2, 15, 2)), np.float32)
    weight = rng.standard_normal((channels, channels // groups, kernel, kernel), np.float32) / 20
    y = nn.conv(x, weight, padding=kernel // 2, groups=groups)
    bias, other = pt.asarray(x[0, :, :1, :1]), pt.sin(y * 9)
    for epilogue in EPILOGUES:
        f = pt.compile(
            lambda x, then=epilogue: then(
                nn.conv(x, weight, padding=kernel // 2, groups=groups), bias, other
            )
        )
        assert_array_equal(f(x), epilogue(y, bias, other))


@pytest.mark.parametrize("length", [5, 70, 333])
@pytest.mark.parametrize("keeps_weights", [False, True])
def test_attention_by_pieces_of_rows(length, keeps_weights, rng):
    q, k, v = rng.normal(size=(3, 2, 3, length, 24))
    mask = rng.random((2, 1, 1, length)) < 0.8

    def attend(q, k, v):
        weights = nn.softmax(pt.where(mask, q @ k.mT / 5, -1e4))
        return weights @ v, weights if keeps_weights else q

    def f(*inputs):
        return *attend(*inputs), *pt.grad(lambda x: pt.sum(attend(*x)[0] ** 2))(inputs)

    for function in attend, f:
        results = at_any_thread_count(pt.compile(function), q, k, v)
        for actual, expected in zip(results, function(*map(pt.asarray, (q, k, v))), strict=True):
            assert_allclose(actual, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_convolutions_by_bands_of_lines(seed):
    rng = np.random.default_rng(seed)
    size, stride, dilation = (int(rng.choice(among)) for among in ([1, 3, 5], [1, 2, 3], [1, 2]))
    padding, channels = int(rng.integers(size)), int(rng.choice([70, 96]))
    x = rng.standard_normal((1 + seed % 3, *rng.integers(45, 80, 2), 8), np.float32)
    x = pt.permute_dims(pt.asarray(x), (0, 3, 1, 2))
    shapes = [(channels, 8, 1, 1), (channels, 1, size, size), (8, channels, 1, 1)]
    weights = [pt.asarray(rng.standard_normal(shape, np.float32)) for shape in shapes]
    activation = [nn.relu, pt.tanh][seed % 2]

    def block(x, weights=weights):
        wide = activation(nn.conv(x, weights[0]))
        y = nn.conv(
            wide, weights[1], stride=stride, padding=padding, dilation=dilation, groups=channels
        )
        return nn.conv(activation(y), weights[2]), wide if seed % 5 == 4 else x

    for arguments in [x], [x, weights]:
        results = at_any_thread_count(pt.compile(block), *arguments)
        for actual, expected in zip(results, block(x), strict=True):
            assert_array_equal(actual, expected)


def test_a_wide_image_between_convolutions_is_never_whole():
    expand, smooth, project = map(pt.ones, [(256, 1, 1, 1), (256, 1, 3, 3), (2, 256, 1, 1)])

    def block(x):
        return nn.conv(nn.conv(nn.conv(x, expand), smooth, groups=256), project)

    x = pt.ones((1, 1, 256, 256))
    with pt.limits(memory=16 << 20):  # Each wide image would take 64 MiB.
        assert float(pt.min(pt.compile(block)(x))) == 9 * 256

"""Inputs that tensor libraries have got wrong, each run eagerly and compiled."""

import numpy as np
import plait as pt
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal


@pytest.fixture(params=["eager", "compiled"])
def run(request):
    wrap = pt.compile if request.param == "compiled" else lambda f: f
    return lambda f, *args: np.asarray(wrap(f)(*map(pt.asarray, args)))


def test_long_sums_do_not_stall(run):
    assert_array_equal(run(lambda x: pt.sum(x, axis=0), pt.ones((25_000_000, 2))), [25_000_000] * 2)
    assert run(pt.sum, pt.full(10_000_000, 0.1)) == pytest.approx(1e6, rel=1e-6)


@pytest.mark.parametrize("reduce", [pt.max, pt.min])
def test_nan_passes_in_every_lane(run, reduce):
    for length in range(1, 41):
        x = np.where(np.eye(length), nan, 1).astype(np.float32)
        for axis in (0, 1):
            assert np.isnan(run(lambda x, axis=axis: reduce(x, axis), x)).all()


def test_nan_passes_through_selections(run):
    x = [nan, -1.0, 2.0]
    assert_array_equal(run(pt.nn.relu, x), [nan, 0, 2])
    assert_array_equal(run(lambda x: pt.maximum(0, x), x), [nan, 0, 2])
    assert_array_equal(run(lambda x: pt.minimum(x, 0), x), [nan, -1, 0])
    assert_array_equal(run(lambda x: pt.nn.max_pool(x, 2, 1), [[[1.0, *x]]]), [[[nan, nan, 2]]])
    assert run(pt.argmax, [4, nan, 9, nan]) == run(pt.argmin, [4, nan, 9, nan]) == 1


@pytest.mark.parametrize("name", ["floor", "ceil", "abs", "sign", "negative", "sqrt"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exact_functions_match_numpy_at_the_edges(run, name, dtype):
    x = np.array(
        [0.0, -0.0, 0.3, -0.3, 2.5, -2.5, 1e-42, -1e-42, 8388607.5, 3e9, -3e20, inf, -inf, nan],
        dtype,
    )
    with np.errstate(invalid="ignore"):
        expected = getattr(np, name)(x)
    actual = run(getattr(pt, name), x)
    assert_array_equal(actual, expected)
    assert_array_equal(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]))


def test_empty_inner_size(run):
    pt.ones((3, 5))
    assert_array_equal(run(pt.matmul, pt.zeros((3, 0)), pt.zeros((0, 5))), np.zeros((3, 5)))
    assert_array_equal(run(lambda x: pt.sum(x, axis=1) + 1, pt.zeros((3, 0))), [1, 1, 1])


def test_integer_division(run):
    assert_array_equal(run(lambda x: x // -1, [-(2**63), 12]), [-(2**63), -12])
    assert_array_equal(run(pt.floor_divide, np.int32([-11, 11]), np.int32([4, -4])), [-3, -3])
    assert_array_equal(run(lambda x: x // 0 + x % 0, [5, -5]), [0, 0])


def test_integers_are_not_squeezed_through_floats(run):
    big = 2**53 + 1
    assert run(lambda x: pt.full_like(x, big), [0]) == big
    assert_array_equal(run(lambda: pt.arange(big, big + 3)), [big, big + 1, big + 2])
    assert not run(lambda x: x == 16777216.0, [16777217])
    assert run(lambda x: x < 300, np.uint8([255]))


def test_narrow_integers_wrap_between_fused_ops(run):
    assert_array_equal(run(lambda x: (x + x) // 2, np.int8([100])), [-28])


def test_a_scalar_keeps_its_precision(run):
    assert run(lambda x: x * 0.1, np.ones(1)) == 0.1
    assert float(pt.compile(lambda x, scale: x * (scale * 3))(np.ones(()), 0.1)) == 0.1 * 3


def test_no_algebra_that_is_false_for_floats(run):
    assert_array_equal(run(lambda x: x * 0, [inf, nan, 8]), [nan, nan, 0])
    assert_array_equal(run(lambda x: x - x, [inf, 1]), [nan, 0])


def test_a_lossy_cast_is_kept(run):
    assert_array_equal(
        run(lambda x: pt.astype(pt.astype(x, pt.int32), pt.bool), [0.6, -0.9, 2.5]),
        [False, False, True],
    )
    assert run(lambda x: pt.astype(pt.astype(x, pt.float32), pt.float64), np.array(0.1)) == float(
        np.float32(0.1)
    )


def test_padding_is_not_folded_into_pooling(run):
    pooled = run(
        lambda x: pt.nn.max_pool(pt.pad(x, [(0, 0), (0, 0), (1, 1)]), 2, 1), [[[-4.0, -7, -2]]]
    )
    assert_array_equal(pooled, [[[0, -4, -2, 0]]])


def test_variance_does_not_cancel(run):
    assert_allclose(run(pt.nn.layer_norm, [50000.0, 50002, 50004]), [-1.2247, 0, 1.2247], atol=1e-4)


def test_softmax_of_a_tile_of_minus_infinity(run):
    assert_array_equal(run(pt.nn.softmax, [-inf] * 4094 + [1.5, 1.5]), [0] * 4094 + [0.5, 0.5])


def test_convolution_keeps_an_infinity_where_it_belongs(run):
    x = np.ones((1, 64, 16, 16), np.float32)
    x[0, 3, 5, 9] = inf
    weight = pt.ones((64, 64, 3, 3))
    expected = np.full((1, 64, 14, 14), 576, np.float32)
    expected[..., 3:6, 7:10] = inf
    assert_allclose(run(lambda x: pt.nn.conv(x, weight), x), expected, rtol=1e-5)

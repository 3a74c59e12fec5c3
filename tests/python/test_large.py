"""The ways in which large arrays are handled apart give what the plain ones do."""

import numpy as np
import plait as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plait import nn


def memory_needed(f, *arguments):
    """What a call leaves in the allocator's cache, which is all that it took and gave back."""
    pt.release_cached_memory()
    result = f(*arguments)
    return result, pt.memory_stats().bytes_cached


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_results_that_outgrow_the_caches(dtype):
    rows = 70_000_000 // 4099 // np.dtype(dtype).itemsize
    expected = np.arange(rows * 4099, dtype=np.uint32).astype(dtype).reshape(rows, -1)
    x = pt.asarray(expected)
    assert np.array_equal(x + x, expected + expected)
    assert np.array_equal(pt.reshape(x.T, (-1,)), expected.T.ravel())
    assert np.array_equal(pt.concat([x[:, :3], x[:, 5:]], axis=1), np.delete(expected, [3, 4], 1))


@pytest.mark.parametrize("threads", [2, 3, 5])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_one_long_line_is_sorted_on_several_threads(dtype, threads, rng):
    pt.set_num_threads(threads)
    x = np.append(rng.integers(-999, 999, 70_001), np.arange(30_000)).astype(dtype)
    assert_array_equal(pt.sort(x), np.sort(x))
    assert_array_equal(pt.argsort(x, descending=True), np.argsort(-x, stable=True))


@pytest.mark.parametrize("shape", [(300, 3), (133, 32), (7, 1030), (1, 40)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_many_lines_are_searched_side_by_side(shape, dtype, rng):
    x = rng.integers(-4, 4, shape).astype(dtype)
    if dtype != np.int32:
        x[rng.random(shape) < 0.05] = np.nan
    for axis in 0, 1:
        assert_array_equal(pt.argmax(x, axis=axis), np.argmax(x, axis))
        assert_array_equal(pt.argmin(x, axis=axis), np.argmin(x, axis))


@pytest.mark.parametrize("width", [1, 3, 12, 21, 64, 65])
def test_distances_between_many_points_and_a_few(width, rng):
    x, centres = rng.normal(size=(1003, width)), rng.normal(size=(9, width))
    f = pt.compile(lambda x, centres: pt.sum((x[:, None] - centres) ** 2, axis=-1))
    expected = np.sum((x[:, None] - centres) ** 2, axis=-1)
    assert_allclose(f(x, centres), expected, rtol=1e-13)
    assert_allclose(f(np.float32(x), np.float32(centres)), expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("width", [9, 21, 70])
def test_a_write_in_place_reaches_each_element_once(width):
    x = pt.zeros((50, 80))
    pt.compile(lambda x: x.__iadd__(pt.arange(float(width))))(x[:, :width])
    x[:, :width] += 1
    assert_array_equal(x, np.tile(np.pad(np.arange(width) + 1, (0, 80 - width)), (50, 1)))


def test_an_outer_product_is_not_stored(rng):
    a, b, weights = rng.normal(size=(40, 150, 1)), rng.normal(size=(40, 1, 170)), rng.random(40)

    def f(a, b, weights):
        outer = a * b
        return pt.sum(outer * outer, axis=(1, 2)), pt.tensordot(weights, outer, 1)

    results, memory = memory_needed(pt.compile(f), a, b, weights)
    assert_allclose(results[0], np.sum((a * b) ** 2, axis=(1, 2)))
    assert_allclose(results[1], np.tensordot(weights, a * b, 1), atol=1e-12)
    assert memory < (a * b).nbytes / 4


def test_attention_does_not_hold_all_its_scores(rng):
    pt.set_num_threads(2)
    q = rng.standard_normal((4, 1500, 8), np.float32)
    _, memory = memory_needed(pt.compile(nn.scaled_dot_product_attention), q, q, q)
    assert memory < 4 * 1500 * 1500 * 4 / 4


@pytest.mark.parametrize(
    "slices",
    [
        [np.s_[:, :2], np.s_[:, 2:5], np.s_[:, 5:]],
        [np.s_[:, :3], np.s_[:, 2:5], np.s_[1:3]],
        [np.s_[::2], np.s_[1::2], np.s_[0, 0]],
        [np.s_[:, ::-2], np.s_[:, 1::2], np.s_[::-1, 3]],
        [np.s_[0], np.s_[2:], np.s_[1, 1:], np.s_[0]],
    ],
)
def test_gradients_of_slices_add_up_whether_they_overlap_or_not(slices, rng):
    x = rng.normal(size=(4, 7))
    expected = np.zeros_like(x)
    for factor, part in enumerate(slices, 1):
        expected[part] += factor * np.cos(x[part])
    f = pt.grad(lambda x: sum(i * pt.sum(pt.sin(x[part])) for i, part in enumerate(slices, 1)))
    assert_allclose(pt.compile(f)(x), expected)


@pytest.mark.parametrize("shape", [(16, 4), (203, 5), (333, 301)])
def test_running_sums_of_many_rows(shape, rng):
    x = rng.normal(size=shape).astype(np.float32)
    expected = np.cumsum(x.astype(np.float64), 1).astype(np.float32)
    np.testing.assert_array_equal(pt.cumulative_sum(x, axis=1), expected)


@pytest.mark.parametrize("odd", [-0.0, np.inf, np.nan, 1e30])
@pytest.mark.parametrize("place", range(8, 15))
def test_an_odd_number_reaches_only_the_running_totals_after_it(odd, place):
    for name, start in ("cumulative_sum", -0.0), ("cumulative_prod", -2):
        x = np.full(15, start, np.float32)
        x[place] = odd
        actual, expected = np.asarray(getattr(pt, name)(x)), getattr(np, name)(x)
        assert list(map(str, actual)) == list(map(str, expected))


@pytest.mark.parametrize(("odd", "cast"), [(np.nan, 0), (2.0**31, 2**31 - 1), (-1e20, -(2**31))])
def test_one_number_among_many_saturates(odd, cast):
    x = np.arange(-500.5, 500, dtype=np.float32)
    expected = x.astype(np.int32)
    x[300], expected[300] = odd, cast
    np.testing.assert_array_equal(pt.astype(x, pt.int32), expected)

"""Error bounds of the maths that Plait has its own vector code for."""

import numpy as np
import plait as pt
import pytest
import references

# The greatest error, in units in the last place of the true result.
BOUNDS = [
    ("exp", np.exp, 1.5),
    ("log", np.log, 1.5),
    ("tanh", np.tanh, 3.5),
    ("erf", references.erf, 3),
    ("sin", np.sin, 2.5),
    ("cos", np.cos, 2.5),
]


def inputs(rng, dtype):
    """Every exponent, subnormals included, and many more where the functions bend."""
    bits = np.frombuffer(rng.bytes(100_000 * np.dtype(dtype).itemsize), dtype)
    near = [rng.uniform(-limit, limit, 50_000) for limit in (1, 5, 110, 750, 7000, 1.2e6)]
    quarter_turns = np.append(np.arange(1, 4000), rng.integers(640_000, size=20_000)) * (np.pi / 2)
    special = [0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan]
    return np.concatenate([bits[~np.isnan(bits)], *near, quarter_turns, special], dtype=dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("name", "reference", "bound"), BOUNDS, ids=[row[0] for row in BOUNDS])
def test_error_is_bounded(name, reference, bound, dtype, rng):
    x = inputs(rng, dtype)
    actual = np.asarray(getattr(pt, name)(x))
    with np.errstate(all="ignore"):
        exact = reference(x.astype(np.longdouble))
        rounded = exact.astype(dtype)
        finite = np.isfinite(rounded)
        ulps = np.abs(actual - exact)[finite] / np.spacing(np.abs(rounded[finite]))
    assert ulps.max() <= bound, x[finite][ulps.argmax()]
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    np.testing.assert_array_equal(np.signbit(actual[exact == 0]), np.signbit(exact[exact == 0]))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_power_of_one_half_is_positive_at_minus_zero_and_minus_infinity(dtype):
    x = pt.asarray(np.array([-np.inf, -0.0, np.inf, 9, -1, np.nan], dtype))
    for y in x**0.5, pt.compile(lambda x: x**0.5)(x), pt.compile(pt.pow)(x, 0.5):
        np.testing.assert_array_equal(y, [np.inf, 0, np.inf, 3, np.nan, np.nan])
        assert not pt.signbit(y[1])
    assert pt.grad(pt.grad(lambda x: x**0.5))(4.0) == -1 / 32


def test_a_float32_power_is_all_but_correctly_rounded(rng):
    base = inputs(rng, np.float32)
    with np.errstate(all="ignore"):
        exponent = (rng.uniform(-110, 95, base.size) / np.log(np.abs(base))).astype(np.float32)
        exponent[::7] = np.round(exponent[::7])
        exact = np.power(base.astype(np.float64), exponent)
        rounded = exact.astype(np.float32)
    actual = np.asarray(pt.pow(base, exponent))
    finite = np.isfinite(rounded)
    assert (np.abs(actual[finite] - exact[finite]) <= np.spacing(np.abs(rounded[finite]))).all()
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    bases, exponents = pt.arange(1.0, 17)[:, None], pt.arange(6.0)
    assert (bases**exponents).tolist() == [[a**b for b in range(6)] for a in range(1, 17)]

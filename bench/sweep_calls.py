"""One call of each public array function, as Python source that suits both Plait and NumPy.

`a` and `b` are float32 matrices, `p` is one in (0, 1), and `n` has some NaN. `i` and `j` are int32
matrices, and `m` and `k` bool ones. `v` and `w` are float32 vectors of as many elements, `s` is a
sorted one, `r` is one row, `picks` indexes rows, and `codes` is a vector of small integers. `out`
is written to. `ndarray` is NumPy's in both libraries.
"""

UNARY = """abs acos asin atan asinh atanh ceil conj cos cosh exp expm1 floor imag isfinite isinf
    isnan log log10 log1p log2 negative positive reciprocal round sign signbit sin sinh sqrt square
    tan tanh trunc"""
BINARY = """add atan2 copysign divide equal floor_divide greater greater_equal hypot less less_equal
    logaddexp maximum minimum multiply nextafter not_equal pow remainder subtract"""
REDUCTIONS = "argmax argmin count_nonzero max mean median min prod std sum var"
NAN_REDUCTIONS = """nanargmax nanargmin nanmax nanmean nanmedian nanmin nanprod nanstd nansum nanvar
    nancumsum nancumprod"""

# The name, and the arguments in both libraries.
SHARED = {
    **dict.fromkeys(UNARY.split(), "p"),
    **dict.fromkeys(BINARY.split(), "p, b"),
    **dict.fromkeys(REDUCTIONS.split(), "a, axis=1"),
    **dict.fromkeys(NAN_REDUCTIONS.split(), "n, axis=1"),
    **dict.fromkeys(["cumulative_sum", "cumulative_prod", "cumsum", "cumprod"], "a, axis=1"),
    **{f"bitwise_{name}": "i, j" for name in ["and", "or", "xor", "left_shift", "right_shift"]},
    **{f"logical_{name}": "m, k" for name in ["and", "or", "xor"]},
    **dict.fromkeys(["zeros", "ones", "empty"], "shape, dtype=float32"),
    **dict.fromkeys(
        ["zeros_like", "ones_like", "empty_like", "copy", "matrix_transpose", "flip", "unstack"],
        "a",
    ),
    **dict.fromkeys(["tril", "triu", "diagonal", "diff", "sort", "cov", "real", "asarray"], "a"),
    **{f"unique_{name}": "codes" for name in ["all", "counts", "inverse", "values"]},
    **dict.fromkeys(["nonzero", "flatnonzero", "logical_not"], "m"),
    **dict.fromkeys(
        ["matmul", "vecdot", "tensordot", "isclose", "allclose", "broadcast_arrays"], "a, b"
    ),
    "acosh": "j_float",
    "all": "m, axis=1",
    "any": "m, axis=1",
    "arange": "size, dtype=float32",
    "argsort": "a, stable=True",
    "astype": "a, float64",
    "bincount": "codes",
    "bitwise_invert": "i",
    "broadcast_shapes": "shape, (1,)",
    "broadcast_to": "r, shape",
    "clip": "a, -1, 1",
    "concat": "[a, b]",
    "diag": "r",
    "einsum": "'ij,ij->i', a, b",
    "expand_dims": "a, axis=0",
    "eye": "side, dtype=float32",
    "from_dlpack": "ndarray",
    "full": "shape, 2, dtype=float32",
    "full_like": "a, 2",
    "histogram": "v",
    "interp": "v, knots, r",
    "isin": "v, r",
    "linspace": "0, 1, size, dtype=float32",
    "meshgrid": "r, r",
    "moveaxis": "a, 0, 1",
    "nanquantile": "n, 0.3, axis=1",
    "pad": "a, 2",
    "permute_dims": "a, (1, 0)",
    "quantile": "a, 0.3, axis=1",
    "repeat": "a, 2, axis=1",
    "reshape": "a, (-1,)",
    "roll": "a, 3, axis=1",
    "searchsorted": "s, v",
    "split": "a, 2",
    "squeeze": "tall, axis=1",
    "stack": "[a, b]",
    "take": "a, picks, axis=0",
    "take_along_axis": "a, columns, axis=1",
    "tile": "a, (2, 2)",
    "where": "m, a, b",
    **{
        f"linalg.{name}": "spd"
        for name in ["cholesky", "det", "eig", "eigh", "eigvals", "eigvalsh", "inv", "matrix_rank"]
    },
    **{f"linalg.{name}": "spd" for name in ["pinv", "qr", "slogdet", "svd", "svdvals"]},
    **{f"linalg.{name}": "a" for name in ["matrix_norm", "trace", "vector_norm"]},
    **{f"linalg.{name}": "spd, spd" for name in ["solve", "lstsq"]},
    "linalg.cross": "triples, triples",
    "linalg.matrix_power": "spd, 3",
    "linalg.outer": "r, r",
    **{
        f"fft.{name}": "a"
        for name in [
            "fft",
            "ifft",
            "rfft",
            "irfft",
            "hfft",
            "ihfft",
            "fftn",
            "ifftn",
            "rfftn",
            "irfftn",
        ]
    },
    **{f"fft.{name}": "a" for name in ["fftshift", "ifftshift"]},
    **{f"fft.{name}": "size" for name in ["fftfreq", "rfftfreq"]},
}

# The name, Plait's call, and what a NumPy user would write.
DIFFERENT = {
    "erf": ("xp.erf(a)", "special.erf(a)"),
    "lgamma": ("xp.lgamma(p)", "special.gammaln(p)"),
    "fill_outside_band": ("xp.fill_outside_band(a, 0, -1, 1)", "xp.triu(xp.tril(a, 1), -1)"),
    "scatter_add": ("xp.scatter_add(v, codes, w)", "xp.add.at(v.copy(), codes, w)"),
    "set_identity": ("xp.set_identity(out)", "out.fill(0); xp.fill_diagonal(out, 1)"),
    "subarrays": ("xp.subarrays(a, 0)", "list(a.T)"),
    "swap_contents": (
        "xp.swap_contents(out, spare)",
        "old = out.copy(); out[...] = spare; spare[...] = old",
    ),
    "top_k": ("xp.top_k(a, 3)", "xp.take_along_axis(a, xp.argpartition(a, -3)[:, -3:], 1)"),
    "update_slice": ("xp.update_slice(out, half, (1, 0))", "out[1 : 1 + len(half), :] = half"),
    "random.uniform": ("xp.random.uniform(shape)", "rng.random(shape, float32)"),
    "random.normal": ("xp.random.normal(shape)", "rng.standard_normal(shape, float32)"),
    "random.integers": ("xp.random.integers(shape, 0, 1000)", "rng.integers(0, 1000, shape)"),
    "random.bernoulli": ("xp.random.bernoulli(0.3, shape)", "rng.random(shape, float32) < 0.3"),
    "random.categorical": ("xp.random.categorical(a)", "xp.argmax(a + rng.gumbel(size=shape), -1)"),
    "random.permutation": ("xp.random.permutation(size)", "rng.permutation(size)"),
    "x[1:, ::2]": ("a[1:, ::2]",) * 2,
    "x[rows]": ("a[picks]",) * 2,
    "x[rows, columns]": ("a[picks, picks]",) * 2,
    "x[mask]": ("a[m]",) * 2,
    "x[rows] = y": ("out[picks] = a",) * 2,
    "x[mask] = 0": ("out[m] = 0",) * 2,
    "x += y": ("x = out; x += a",) * 2,
    "x * 2": ("a * 2",) * 2,
    "tolist": ("a.tolist()",) * 2,
}

CALLS = {name: (f"xp.{name}({arguments})",) * 2 for name, arguments in SHARED.items()} | DIFFERENT

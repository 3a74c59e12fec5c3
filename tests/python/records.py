"""One record for each op. test_ops.py turns each into every generic check."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import plait as pt
import references

FLOATS = ("float32", "float64")
INTEGERS = ("int32", "int64", "uint8", "int8", "int16", "uint16", "uint32", "uint64")
REALS = (*FLOATS, *INTEGERS)
ALL = (*REALS, "bool")


@dataclass(frozen=True)
class Random:
    """An argument: random values in the dtype under test, unless it has its own."""

    shape: tuple
    low: float = -3
    high: float = 3
    dtype: str | None = None

    def draw(self, rng, dtype):
        dtype = np.dtype(self.dtype or dtype)
        if dtype.kind == "f":
            return rng.uniform(self.low, self.high, self.shape).astype(dtype)
        if dtype.kind == "b":
            return np.asarray(rng.random(self.shape) < 0.5)
        # An index keeps to its range. Other integers are large enough for narrow ones to wrap.
        scale = 1 if self.dtype or self.low > 0 else 40
        return rng.integers(np.ceil(self.low * scale), self.high * scale, self.shape).astype(dtype)


@dataclass(frozen=True)
class Sample:
    args: tuple
    kwargs: dict

    def draw(self, dtype, seed=0):
        rng = np.random.default_rng(seed)
        return [argument.draw(rng, dtype) for argument in self.args]

    @property
    def size(self):
        return max((np.prod(argument.shape) for argument in self.args), default=0)


def sample(*args, **kwargs):
    """Each argument is a shape or a `Random`."""
    return Sample(tuple(a if isinstance(a, Random) else Random(a) for a in args), kwargs)


@dataclass(frozen=True)
class Record:
    name: str
    function: object
    reference: object
    samples: list
    dtypes: tuple = FLOATS
    # (sample, exception, text of the message), for float32.
    errors: list = field(default_factory=list)


def function_named(name):
    return getattr(pt, name, None) or getattr(pt.nn, name)


def record(name, samples, dtypes=FLOATS, reference=None, function=None, errors=()):
    reference = reference or getattr(references, name, None) or getattr(np, name)
    return Record(name, function or function_named(name), reference, samples, dtypes, list(errors))


def indices(shape, size):
    return Random(shape, -size, size, "int64")


def unary(name, dtypes=FLOATS, low=-3, high=3, **options):
    shapes = [(), (0, 3), (5,), (3, 37), (300, 401)]
    return record(name, [sample(Random(shape, low, high)) for shape in shapes], dtypes, **options)


def binary(name, dtypes, low=-3, **options):
    shapes = [((), ()), ((19,), ()), ((2, 1, 5), (3, 1)), ((0, 4), (4,)), ((33, 3), (33, 1))]
    shapes += [((70, 65), (65,)), ((300, 401), (300, 401)), ((5000, 2), (2,))]
    samples = [sample(Random(a, low), Random(b, low)) for a, b in shapes]
    clash = sample(Random((2, 3), dtype=dtypes[0]), Random((4,), dtype=dtypes[0]))
    errors = [(clash, pt.ShapeError, rf"{name}: shapes \(2, 3\) and \(4,\)")]
    return record(name, samples, dtypes, errors=errors, **options)


def reduction(name, dtypes, takes_many_axes=True, **options):
    samples = [sample(()), sample((7,)), sample((4, 1), axis=1), sample((0, 3), axis=1)]
    samples += [sample((3, 4, 5), axis=axis, keepdims=axis == 1) for axis in (None, 0, 1, -1)]
    samples += [
        sample(shape, axis=axis) for shape in [(700, 300), (9000, 3), (2, 70001)] for axis in (0, 1)
    ]
    if takes_many_axes:
        samples += [sample((3, 4, 5), axis=(0, 2)), sample((40, 30, 20, 10), axis=(0, 2))]
    errors = [(sample((2, 3), axis=2), pt.ShapeError, f"{name}: axis 2 is out of range")]
    return record(name, samples, dtypes, errors=errors, **options)


def in_numpy_dtype(reference):
    """Takes a Plait dtype where NumPy wants its own."""
    return lambda *args, dtype, **kwargs: reference(*args, **kwargs).astype(str(dtype))


def creation(name, **arguments):
    samples = [
        sample(shape=shape, dtype=dtype, **arguments)
        for shape in [(), (2, 0), (3, 700)]
        for dtype in (pt.float32, pt.int64, pt.bool)
    ]
    errors = [
        (sample(shape=shape, **arguments), pt.ShapeError, text)
        for shape, text in [((-2, -3), "negative"), ((2**40, 2**40), "too many")]
    ]
    return record(name, samples, ("float32",), in_numpy_dtype(getattr(np, name)), errors=errors)


def interpolated(xp, x, knots, values, left):
    return xp.interp(x, xp.sort(knots), values, left)


def dropped(x):
    return pt.nn.dropout(x, 0.5, key=pt.random.key(0))


def of_list(function):
    return lambda *arrays, **kwargs: function(list(arrays), **kwargs)


KEYS = [
    1,
    -1,
    (slice(None), 2),
    slice(None, None, -1),
    (slice(1, 9), None, slice(4, 0, -2)),
    (..., 0),
    slice(2, 1),
]
IMAGES = (2, 3, 6, 7)
POOLINGS = [
    sample(IMAGES, kernel_size=2),
    sample(IMAGES, kernel_size=(3, 2), stride=(2, 1), padding=1),
    sample((1, 17, 5), kernel_size=3, stride=1, padding=(0, 2)),
    sample((1, 2, 4, 3, 4), kernel_size=2, stride=1),
    sample((0, 3, 4, 4), kernel_size=2),
    sample((4, 40, 30, 31), kernel_size=3, stride=2, padding=1),
]
ROWS = [
    sample((5,)),
    sample((3, 10)),
    sample((2, 4, 3), axis=1),
    sample((300, 500)),
    sample((200, 70), axis=0),
    sample((2, 20000)),
]

LINES = [
    sample((7,)),
    sample((3, 4, 5), axis=1),
    sample((6, 1), axis=-1),
    sample((300, 401), axis=0),
    sample((3, 4, 5), axis=(0, 2)),
]

RECORDS = [
    *(unary(name) for name in ["exp", "tanh", "erf", "sin", "cos"]),
    *(unary(name, low=0.1) for name in ["log", "sqrt"]),
    *(
        unary(name, REALS)
        for name in ["negative", "abs", "sign", "square", "floor", "ceil", "isnan"]
    ),
    unary("relu", REALS, reference=lambda x: np.maximum(x, 0)),
    unary("sigmoid", reference=lambda x: 1 / (1 + np.exp(-x))),
    *(unary(name) for name in ["expm1", "atan", "sinh", "cosh", "asinh", "signbit"]),
    *(unary(name, low=0.1) for name in ["log1p", "log2", "log10", "reciprocal", "lgamma"]),
    *(unary(name, low=-0.9, high=0.9) for name in ["tan", "asin", "acos", "atanh"]),
    unary("acosh", low=1.1),
    *(
        unary(name, REALS)
        for name in ["positive", "trunc", "round", "conj", "real", "imag", "isinf", "isfinite"]
    ),
    unary("bitwise_invert", INTEGERS),
    *(
        binary(f"bitwise_{name}", INTEGERS)
        for name in ["and", "or", "xor", "left_shift", "right_shift"]
    ),
    *(binary(name, FLOATS) for name in ["atan2", "hypot", "logaddexp", "copysign", "nextafter"]),
    record(
        "clip",
        [sample((9, 4), (4,), ()), sample((300, 401), min=1), sample((7,), min=0, max=2)],
        REALS,
    ),
    unary("logical_not", ("bool",)),
    *(binary(name, ALL) for name in ["add", "multiply", "maximum", "minimum"]),
    *(
        binary(name, ALL)
        for name in ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
    ),
    *(binary(name, REALS) for name in ["subtract", "floor_divide", "remainder"]),
    *(binary(name, ("bool",)) for name in ["logical_and", "logical_or", "logical_xor"]),
    binary("divide", FLOATS, low=0.5),
    binary("pow", REALS, low=0.5),
    record(
        "where",
        [
            sample(Random(c, dtype="bool"), a, b)
            for c, a, b in [((4, 1), (5,), ()), ((300, 401),) * 3]
        ],
        ALL,
    ),
    *(reduction(name, ALL) for name in ["max", "min", "any", "all"]),
    reduction("sum", ALL),
    reduction("count_nonzero", ALL),
    *(reduction(name, FLOATS) for name in ["mean", "var", "std"]),
    *(reduction(name, ALL, takes_many_axes=False) for name in ["argmax", "argmin"]),
    *(
        record(name, LINES)
        for name in [
            "median",
            "nanmedian",
            "nansum",
            "nanmean",
            "nanvar",
            "nanstd",
            "nanmax",
            "nanmin",
        ]
    ),
    *(record(name, LINES[:-1]) for name in ["nanargmax", "nanargmin", "cumsum", "nancumsum"]),
    *(record(name, LINES[:3]) for name in ["prod", "nanprod", "cumprod", "nancumprod"]),
    *(
        record(name, [sample((3, 4), axis=1, include_initial=True)], ALL)
        for name in ["cumulative_sum", "cumulative_prod"]
    ),
    *(
        record(name, [sample((3, 8), q=0.3, axis=1), sample((3, 8), q=[0, 0.6, 1], keepdims=True)])
        for name in ["quantile", "nanquantile"]
    ),
    record("sort", LINES[1:-1], ALL),
    record("argsort", LINES[1:-1], ALL, partial(np.argsort, stable=True)),
    record(
        "top_k",
        [sample((3, 9), k=4), sample((40, 3000), k=2)],
        FLOATS,
        lambda x, k: -np.sort(-x)[:, :k],
        lambda x, k: pt.top_k(x, k)[0],
    ),
    record(
        "searchsorted",
        [sample((9,), (300, 401))],
        REALS,
        lambda a, b: np.searchsorted(np.sort(a), b),
        lambda a, b: pt.searchsorted(pt.sort(a), b),
    ),
    record("isin", [sample((40, 5), (30,))], ALL),
    record("isclose", [sample((40, 5), (5,), atol=1.0)], REALS),
    record("cov", [sample((3, 9)), sample((9, 3), rowvar=False), sample((5,))]),
    record(
        "interp",
        [sample((50,), (6,), (6,), left=4.0)],
        FLOATS,
        partial(interpolated, np),
        partial(interpolated, pt),
    ),
    record(
        "vecdot",
        [sample((2, 3, 4), (3, 4), axis=-2), sample((300, 401), (401,))],
        (*FLOATS, "int32"),
    ),
    record(
        "tensordot",
        [
            sample((2, 3, 4), (3, 4, 5)),
            sample((2, 3), (4, 2), axes=([0], [1])),
            sample((2,), (3,), axes=0),
        ],
    ),
    record(
        "einsum",
        [sample((2, 3, 3), (3, 4), (4, 2))],
        FLOATS,
        partial(np.einsum, "bii,ij,jb->j"),
        partial(pt.einsum, "bii,ij,jb->j"),
    ),
    record("flip", [sample((2, 3, 4), axis=axis) for axis in (None, 1, (0, -1))]),
    record("moveaxis", [sample((2, 3, 4), source=(0, 1), destination=(-1, 0))]),
    record(
        "roll",
        [
            sample((3, 4), shift=5),
            sample((3, 4), shift=(1, -7), axis=(0, 1)),
            sample((0, 2), shift=1, axis=0),
        ],
        ALL,
    ),
    record("diff", [sample((3, 6), n=2), sample((3, 6), axis=0, prepend=1)]),
    record(
        "diagonal", [sample((2, 3, 5), offset=k) for k in (0, 3, -1, 9)], FLOATS, np.linalg.diagonal
    ),
    record("diag", [sample((3,), k=-2), sample((3, 4), k=1)], ALL),
    *(
        record(
            name,
            [sample((2, 3, 5), k=k) for k in (0, 1, -9)] + [sample((4,)), sample((300, 401))],
            ALL,
        )
        for name in ["tril", "triu"]
    ),
    record(
        "fill_outside_band",
        [sample((4, 5), value=0, lower=-1, upper=2)],
        ALL,
        lambda x, value, lower, upper: np.triu(np.tril(x, upper), lower),
    ),
    record(
        "tile",
        [sample((2, 3), repetitions=r) for r in [(2,), (2, 1, 3), (0, 1), (90, 80)]],
        ALL,
        lambda x, repetitions: np.tile(x, repetitions),
    ),
    record(
        "repeat",
        [
            sample((2, 3), repeats=2),
            sample((2, 3), repeats=0, axis=1),
            *(sample((300, 401), repeats=n, axis=-1) for n in (2, 3, 15)),
        ],
        ALL,
    ),
    record("scatter_add", [sample((3, 4), indices((2, 3), 4), (3,), axis=1)], REALS),
    record(
        "advanced_getitem",
        [sample((3, 4, 2), indices((5,), 3), indices((2, 1), 2))],
        ALL,
        lambda x, i, j: x[i, :, j],
        lambda x, i, j: pt.asarray(x)[i, :, j],
    ),
    record(
        "advanced_setitem",
        [sample((3, 4, 2), (5, 4), indices((5,), 3), indices((5,), 2))],
        REALS,
        lambda x, value, i, j: references.assigned(x, value, (i, slice(None), j)),
        lambda x, value, i, j: references.assigned(pt.asarray(x), value, (i, slice(None), j)),
    ),
    record(
        "eye",
        [sample(size=(3, 5, 1), dtype=pt.float32)],
        ("float32",),
        in_numpy_dtype(lambda size: np.eye(*size)),
        lambda size, dtype: pt.eye(*size, dtype=dtype),
    ),
    record(
        "linspace",
        [
            sample(start=-1, stop=2, num=n, endpoint=e, dtype=pt.float32)
            for n in (0, 1, 50)
            for e in (True, False)
        ],
        ("float32",),
        in_numpy_dtype(np.linspace),
    ),
    creation("zeros"),
    creation("ones"),
    creation("full", fill_value=3),
    *(record(name, [sample((2, 3, 4))], ALL) for name in ["zeros_like", "ones_like"]),
    record("full_like", [sample((2, 3, 4), fill_value=1)], ALL),
    record(
        "arange",
        [
            sample(bounds=bounds, dtype=dtype)
            for bounds in [(5,), (9, -4, -3), (3, 3), (0.5, 7, 0.25), (90000,)]
            for dtype in (pt.float32, pt.float64)
        ],
        ("float32",),
        in_numpy_dtype(lambda bounds: np.arange(*bounds)),
        lambda bounds, dtype=None: pt.arange(*bounds, dtype=dtype),
        [(sample(bounds=(0, 1, 0)), ValueError, "step must not be zero")],
    ),
    record(
        "astype",
        [
            sample(Random(shape, 0, 3), dtype=getattr(pt, dtype))
            for shape in [(3, 5), (300, 401)]
            for dtype in ALL
        ],
        ALL,
        in_numpy_dtype(np.asarray),
    ),
    record(
        "copy",
        [sample(()), sample((3, 5)), sample((300, 401)), sample((20, 3, 50))],
        (*ALL, "float16", "complex128"),
    ),
    record(
        "reshape",
        [sample((2, 3, 4), shape=shape) for shape in [(-1,), (6, 4), (2, 1, 12), (4, 3, 2)]]
        + [sample((0, 3), shape=(3, 0))],
        ALL,
        lambda x, shape: x.reshape(shape),
        errors=[
            (sample((2, 3), shape=(4, -1)), pt.ShapeError, r"\(2, 3\) cannot become \(4, -1\)")
        ],
    ),
    record(
        "permute_dims",
        [sample((2, 3, 4), axes=(2, 0, 1)), sample((2, 3), axes=(-1, 0))],
        errors=[(sample((2, 3), axes=(0, 0)), pt.ShapeError, "one axis twice")],
    ),
    record(
        "matrix_transpose", [sample((2, 3, 4))], errors=[(sample((3,)), pt.ShapeError, "two axes")]
    ),
    record(
        "broadcast_to",
        [sample((3, 1), shape=(2, 3, 4)), sample((), shape=(0,))],
        errors=[(sample((3,), shape=(1,)), pt.ShapeError, "does not fit")],
    ),
    record("expand_dims", [sample((2, 3), axis=axis) for axis in (0, -1, (1, 3))]),
    record(
        "squeeze",
        [sample((1, 3, 1), axis=axis) for axis in (None, -1)],
        errors=[(sample((1, 3), axis=1), pt.ShapeError, "not of size 1")],
    ),
    record(
        "getitem",
        [sample((4, 5), key=key) for key in KEYS],
        ALL,
        lambda x, key: x[key],
        lambda x, key: pt.asarray(x)[key],
        [(sample((4, 5), key=(0, 5)), IndexError, "index 5 is out of range for axis 1")],
    ),
    record(
        "setitem",
        [sample((4, 5), (), key=key) for key in KEYS]
        + [sample((4, 5), (5,), key=slice(1, 3)), sample((4, 5), (4, 5), key=...)],
        REALS,
        references.assigned,
        lambda x, value, key: references.assigned(pt.asarray(x), value, key),
        [(sample((4, 5), (3,), key=0), pt.ShapeError, r"\(3,\) and \(5,\)")],
    ),
    record(
        "concat",
        [sample((3,), (0,), (2,)), sample((2, 3), (2, 1), axis=-1), sample((300, 200), (100, 200))],
        ALL,
        of_list(np.concatenate),
        of_list(pt.concat),
        [(sample((2, 3), (2, 4)), pt.ShapeError, "differ outside axis 0")],
    ),
    record(
        "stack",
        [sample((2, 3), (2, 3), axis=axis) for axis in (0, -1)],
        ALL,
        of_list(np.stack),
        of_list(pt.stack),
    ),
    record(
        "pad",
        [
            sample((2, 3), pad_width=[(0, 1), (2, 2)], constant_values=1),
            sample((0,), pad_width=[(1, 1)]),
            *(
                sample((2, 3), pad_width=(5, 1), mode=mode)
                for mode in ["edge", "reflect", "symmetric", "wrap"]
            ),
        ],
        ALL,
    ),
    record(
        "take",
        [sample((5, 3, 4), indices((2, 6), 3), axis=axis) for axis in (None, 0, 1, -1)]
        + [sample((500, 200), indices((400,), 500), axis=0)],
        ALL,
        errors=[
            (
                sample((3,), Random((2,), 3, 4, "int64")),
                IndexError,
                "index 3 is out of range for an axis of size 3",
            )
        ],
    ),
    record(
        "take_along_axis",
        [sample((4, 3), indices((4, 5), 3), axis=1), sample((4, 3), indices((2, 1), 4), axis=0)],
        ALL,
    ),
    record(
        "matmul",
        [
            sample(a, b)
            for a, b in [
                ((3,), (3,)),
                ((2, 3), (3,)),
                ((3,), (2, 3, 4)),
                ((3, 0), (0, 5)),
                ((7, 5), (5, 3)),
                ((2, 3, 4), (4, 2)),
                ((2, 1, 3, 4), (3, 4, 2)),
                ((1, 700), (700, 130)),
                ((301, 1100), (1100, 1)),
                ((301, 600), (600, 83)),
                ((5, 40, 33), (5, 33, 100)),
            ]
        ],
        (*FLOATS, "int32", "int8"),
        errors=[
            (
                sample((32, 784), (256, 10)),
                pt.ShapeError,
                r"inner sizes differ: \(32, 784\) @ \(256, 10\)",
            )
        ],
    ),
    record("linear", [sample((2, 3, 4), (5, 4), (5,))], reference=lambda x, w, b: x @ w.T + b),
    record(
        "conv",
        [
            sample(IMAGES, (4, 3, 3, 2), (4,)),
            sample(IMAGES, (2, 3, 3, 3), stride=2, padding=1),
            sample(IMAGES, (1, 3, 1, 1), stride=(3, 2), padding=2),
            sample(IMAGES, (3, 1, 3, 3), padding=(1, 0, 2, 1), groups=3),
            sample((1, 4, 9), (6, 2, 3), (6,), dilation=2, stride=2, groups=2),
            sample((1, 2, 3, 4, 4), (3, 2, 2, 2, 3), padding=1),
            sample((0, 3, 4, 4), (2, 3, 3, 3)),
            sample((2, 70, 19, 22), (80, 70, 3, 3), (80,), padding=1),
            sample((3, 32, 7, 6), (48, 32, 3, 3)),
            sample((2, 40, 30, 30), (40, 1, 5, 5), stride=2, padding=2, groups=40),
        ],
        errors=[
            (sample(IMAGES, (4, 2, 3, 3)), pt.ShapeError, "does not fit a weight"),
            (sample(IMAGES, (4, 3, 7, 7)), pt.ShapeError, "does not fit on axis 2"),
            (sample(IMAGES, (4, 3, 3, 3), stride=0), ValueError, "stride must be from 1"),
        ],
    ),
    record("max_pool", [*POOLINGS, sample(IMAGES, kernel_size=2, stride=1, dilation=2)]),
    record(
        "avg_pool", [*POOLINGS, sample(IMAGES, kernel_size=3, padding=1, count_include_pad=False)]
    ),
    *(record(name, ROWS) for name in ["softmax", "log_softmax"]),
    record("layer_norm", [*ROWS, sample((3, 6), (6,), (6,))]),
    record(
        "gelu",
        [
            sample(shape, approximate=form)
            for shape in [(9,), (300, 401)]
            for form in ("none", "tanh")
        ],
    ),
    *(record(name, [sample((4, 6))], reference=f) for name, f in references.ACTIVATIONS.items()),
    *(
        record(
            name,
            [sample(Random((3, 4), 0.1, 0.9), Random((3, 4), 0.1, 2), reduction="none")],
            reference=lambda x, y, reduction, f=f: f(x, y),
        )
        for name, f in references.LOSSES.items()
    ),
    record("nll_loss", [sample((9, 3), Random((9,), 0, 3, "int64"), ignore_index=1)]),
    record("rms_norm", [sample((3, 6), (6,), eps=1e-3)]),
    record("group_norm", [sample((2, 6, 3), num_groups=2)]),
    record(
        "conv_transpose",
        [
            sample((2, 3, 5), (3, 4, 3)),
            sample((2, 3, 5), (3, 4, 3), stride=2, padding=1, output_padding=1),
        ],
    ),
    *(
        record(
            f"adaptive_{name}_pool",
            [sample((2, 3, 7), output_size=n) for n in (1, 3)],
            reference=partial(references.adaptive_pool, f),
        )
        for name, f in [("avg", np.mean), ("max", np.max)]
    ),
    record(
        "scaled_dot_product_attention",
        [
            sample((2, 3, 4), (2, 5, 4), (2, 5, 2), is_causal=True),
            sample((3, 4), (5, 4), (5, 2), (3, 5)),
        ],
    ),
    record(
        "embedding",
        [sample((5, 3), Random((2, 4), 0, 5, "int64"))],
        FLOATS,
        lambda w, i: w[i],
        lambda w, i: pt.nn.embedding(i, w),
        [(sample((5, 3), Random((2,), -1, 0, "int64")), IndexError, "out of range")],
    ),
    record(
        "one_hot",
        [sample(Random((2, 4), 0, 5, "int64"), num_classes=5)],
        ("int64",),
        lambda i, num_classes: np.eye(num_classes, dtype=int)[i],
    ),
    record(
        "dropout",
        [sample((6, 7))],
        FLOATS,
        lambda x: x * np.asarray(dropped(np.ones_like(x))),
        dropped,
    ),
    record("batch_norm", [sample(IMAGES, (3,), Random((3,), 0.5), (3,), (3,))]),
    record(
        "cross_entropy",
        [
            sample((4, 5), Random((4,), 0, 5, "int64")),
            sample((2, 5, 3), Random((2, 3), 0, 5, "uint8")),
        ],
        errors=[
            (sample((4, 5), Random((4,), low, low + 1, "int64")), IndexError, "out of range")
            for low in (-1, 5)
        ],
    ),
]


def bound(record, sample):
    """The op as a function of its arrays alone."""
    return partial(record.function, **sample.kwargs)

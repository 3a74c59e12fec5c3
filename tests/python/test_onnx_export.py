"""Exports pass the checker, and give the function's values in ONNX Runtime at other sizes."""

import numpy as np
import onnxruntime
import plait as pt
import pytest
from plait import nn

import onnx

pt.random.seed(0)
TABLE, WEIGHT = pt.random.normal((40, 6)), pt.random.normal((6, 6))
KERNEL = pt.random.normal((4, 1, 3, 3))
ATTENTION, LSTM = nn.MultiheadAttention(6, 2, batch_first=True), nn.LSTM(6, 3, bidirectional=True)


def written(x):
    y = pt.zeros_like(x)
    y[:, 1:, ::2] = x[:, :-1, :3]
    y[0] += 1
    return y


def convolved(x, kernel=KERNEL):
    y = nn.conv(x[:, None], kernel, stride=2, padding=1)
    return nn.avg_pool(nn.max_pool(y, 3, stride=1, padding=1), 3, stride=2, padding=1)


def running_sum(x):
    return pt.scan(lambda total, row: (pt.tanh(total + row), total), x[0], x, reverse=True)


def doubled(x):
    return pt.while_loop(lambda y: pt.sum(y * y) < 500, lambda y: y * 2, x, max_steps=9)


def gradient(f):
    return pt.grad(lambda x: pt.sum(pt.sin(f(x))))


UNARY = "abs ceil cos erf exp expm1 floor isfinite isinf isnan"
UNARY += " negative reciprocal round sign signbit sin square tanh trunc atan asinh"
BINARY = "add atan2 copysign divide floor_divide greater_equal"
BINARY += " hypot logaddexp logical_and maximum not_equal remainder"
FUNCTIONS = {
    "unary": lambda x: [getattr(pt, name)(x) for name in UNARY.split()],
    "binary": lambda x: [getattr(pt, name)(x, WEIGHT[0]) for name in BINARY.split()],
    "logs": lambda x: [f(abs(x)) for f in (pt.log1p, pt.log2, pt.log10, pt.sqrt)],
    "integers": lambda x: [
        pt.astype(x * 9, pt.int64) // (pt.arange(6) - 2),
        pt.astype(x * 9, pt.int64) % -4,
    ],
    "bools": lambda x: [
        pt.any(x > 1, axis=1),
        pt.where(x > 0, x > 1, x < -1),
        pt.argmax(x > 0, axis=1),
    ],
    "statistics": lambda x: [
        pt.mean(x, axis=1),
        pt.var(x),
        pt.prod(x, axis=2),
        x / x.shape[1] ** 0.5,
    ],
    "flatten": lambda x: [x.reshape(x.shape[0], -1), x.reshape(-1, 6) @ WEIGHT, x.mT],
    "slices": lambda x: [
        x[:, -1],
        x[:, 1:],
        x[:, ::-1],
        x[:, ::2],
        x[:, -3:],
        x[:, :100],
        x[:, : x.shape[1] // 2],
    ],
    "positions": lambda x: x + TABLE[: x.shape[1]] + pt.take(TABLE, pt.arange(x.shape[1]), axis=0),
    "structure": lambda x: [
        pt.concat([x, x], axis=1),
        pt.tile(x, (2, 1, 1)),
        pt.eye(x.shape[1]),
        pt.tril(x @ x.mT),
        pt.linalg.diagonal(x @ x.mT),
    ],
    "ordering": lambda x: [
        pt.sort(x, axis=1),
        pt.argsort(x, descending=True),
        pt.cumulative_sum(x, axis=1),
    ],
    "padding": lambda x: pt.pad(x, ((0, 0), (2, 1), (0, 0))),
    "powers": lambda x: [abs(x) ** 0.5, x**3],
    "writes": written,
    "a short tail": lambda x: x[:, -4:].reshape(x.shape[0], -1),
    "index arrays": lambda x: x[pt.arange(x.shape[0]), pt.argmax(x[:, :, 0], axis=1) - 1],
    "norms": lambda x: [nn.softmax(x, axis=1), nn.log_softmax(x), nn.layer_norm(x), nn.gelu(x)],
    "attention": lambda x: ATTENTION(x, x, x, is_causal=True),
    "lstm": lambda x: LSTM(x)[0],
    "convolution": convolved,
    "convolution's gradients": lambda x: [
        gradient(convolved)(x),
        gradient(lambda k: convolved(x, k))(KERNEL),
    ],
    "cond": lambda x: pt.cond(pt.sum(x) > 0, lambda: x @ WEIGHT, lambda: -x),
    "scan": lambda x: [*running_sum(x), gradient(lambda y: running_sum(y)[1])(x)],
    "while": lambda x: [doubled(x), gradient(lambda y: doubled(y) / 99)(x)],
    "vmap": pt.vmap(pt.checkpoint(lambda x: pt.tanh(x @ WEIGHT))),
}


def export(f, path, shape=(2, 5, 6)):
    pt.onnx.export(
        f, (pt.ones(shape),), path, input_names=["x"], free_axes={"x": {0: "batch", 1: "length"}}
    )
    onnx.checker.check_model(path, full_check=True)
    return path


@pytest.mark.parametrize("name", FUNCTIONS)
def test_other_sizes(name, tmp_path, rng):
    f = FUNCTIONS[name]
    path = export(f, tmp_path / "f.onnx")
    session, model = onnxruntime.InferenceSession(path), pt.onnx.load(path)
    for sizes in [(2, 5), (1, 1), (3, 2), (1, 30), (4, 4)]:
        x = rng.standard_normal((*sizes, 6), np.float32)
        with pt.no_grad():
            expected = f(pt.asarray(x))
        expected = expected if isinstance(expected, list | tuple) else [expected]
        for results in session.run(None, {"x": x}), model.run({"x": x}).values():
            for actual, wanted in zip(results, expected, strict=True):
                np.testing.assert_allclose(
                    np.asarray(actual), np.asarray(wanted), rtol=1e-4, atol=1e-5, strict=True
                )


FLOATS = [0, 1, -1, -2.5, np.inf, -np.inf, np.nan]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, np.float32(FLOATS)) for name in ("atan2", "floor_divide", "hypot")),
        ("hypot", np.float64([0, 3e200, -4e200, 1e-200])),
        ("floor_divide", np.int32([-(2**31), 2**31 - 1, -7, -3, 0, 3])),
        *((name, np.array([False, True])) for name in ("add", "multiply", "maximum", "minimum")),
    ],
)
def test_every_pair_of_extremes(name, values, tmp_path):
    f, path = getattr(pt, name), tmp_path / "f.onnx"
    a, b = np.meshgrid(values, values)
    pt.onnx.export(f, (pt.asarray(a), pt.asarray(b)), path, input_names=["a", "b"])
    [actual] = onnxruntime.InferenceSession(path).run(None, {"a": a, "b": b})
    rtol = 1e-6 if values.dtype.kind == "f" else 0
    np.testing.assert_allclose(actual, np.asarray(f(a, b)), rtol=rtol, strict=True)


def test_captured_arrays_stay_writable(tmp_path):
    weight = pt.ones(3)

    def f(x):
        y = pt.cond(pt.sum(weight) > 0, lambda: x + 1, lambda: x - 1)
        # Other ops at a size of 1 make the export run the model there.
        return y * 1 if x.shape[0] == 1 else y

    export(f, tmp_path / "f.onnx")
    weight[...] = 2
    assert weight.tolist() == [2, 2, 2]


def test_names_and_declared_shapes(tmp_path):
    net = nn.Sequential(nn.Linear(6, 3))
    model = pt.onnx.load(export(net, tmp_path / "net.onnx", (1, 1, 6)))
    assert (
        str([*model.inputs, *model.outputs])
        == "[x: float32 (batch, length, 6), output_0: float32 (batch, length, 3)]"
    )
    assert set(model.parameters) == {"0.weight", "0.bias"}
    pt.onnx.export(lambda d, n: {"sum": d["a"] * n}, ({"a": pt.ones(2)}, 3), tmp_path / "d.onnx")
    assert pt.onnx.load(tmp_path / "d.onnx").run({"a": pt.ones(2)})["sum"].tolist() == [3, 3]


def test_sizes_that_must_be_multiples(tmp_path):
    path = export(lambda x: x.reshape(x.shape[0], -1, 16, 6), tmp_path / "f.onnx", (2, 32, 6))
    [y] = onnxruntime.InferenceSession(path).run(None, {"x": np.ones((1, 80, 6), np.float32)})
    assert y.shape == (1, 5, 16, 6)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: x * np.log(x.shape[1]).item(), "export full: .* no formula"),
        (lambda x: x * max(x.shape[1], 100), "export full: .* no formula"),
        (
            lambda x: x + np.ones((x.shape[1], 6), np.float32),
            "export add: .* made outside the trace",
        ),
        (lambda x: pt.exp(x) if x.shape[1] > 500 else x + 1, "at some sizes"),
        (lambda x: sum(x[i] for i in range(x.shape[0])), "at some sizes"),
        (lambda x: x.reshape(2, 30), "is not free"),
        (lambda x: pt.exp(x) if x.shape[1] == 1 else x + 1, r"with sizes of \(2, 1\)"),
        (lambda x: nn.dropout(x), "eval mode"),
        (lambda x: pt.lgamma(x), "export lgamma: ONNX has no operator"),
    ],
)
def test_refusals_leave_the_old_file(f, message, tmp_path):
    path = tmp_path / "f.onnx"
    path.write_text("old")
    with pytest.raises(pt.Error, match=message):
        export(f, path)
    assert path.read_text() == "old"

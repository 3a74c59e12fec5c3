"""Pretrained models against ONNX Runtime, through each interface. `make test-models` runs these."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import plait as pt
import pytest

sys.path.insert(0, str(Path(__file__).parents[2] / "bench"))
from models import decoder_step, empty_cache, images, model_path, tokens

BUILD = Path(pt.__file__).parents[2]


def decoder_feeds(rng):
    past = [rng.standard_normal((2, 12, 9, 64), np.float32) for _ in range(24)]
    return [
        decoder_step(rng.integers(50000, size=(1, 6)), empty_cache(1)),
        decoder_step(rng.integers(50000, size=(2, 1)), past),
    ]


def speech_feeds(rng):
    features = rng.standard_normal((1, 80, 3000), np.float32)
    return [{"features": features, "input_ids": rng.integers(50000, size=(1, 7))}]


def voice_feeds(rng):
    """The first and last scales are those of the noise."""
    scales = np.float32([0, 1, 0])
    return [
        {"input": rng.integers(1, 100, (1, n)), "input_lengths": np.array([n]), "scales": scales}
        for n in (3, 40)
    ]


FROM_BOTH_EXPORTERS = {
    "resnet18": lambda rng: [images(rng, batch) for batch in (1, 2, 5)],
    "resnet50": lambda rng: [images(rng, 2)],
    "vit": lambda rng: [images(rng, 1)],
    "bert": lambda rng: [tokens(rng, 1, 5), tokens(rng, 3, 37)],
    "gpt2": decoder_feeds,
    "whisper": speech_feeds,
}
FEEDS = {
    "minilm": lambda rng: [
        tokens(rng, *size) for size in [(1, 1), (1, 16), (3, 37), (8, 64), (2, 512)]
    ],
    "mobilenetv2": lambda rng: [images(rng, 2)],
    **FROM_BOTH_EXPORTERS,
    **{f"{name}-dynamo": feeds for name, feeds in FROM_BOTH_EXPORTERS.items()},
}


def from_python(path, feed, folder):
    return pt.onnx.load(path).run(feed)


def from_cpp(path, feed, folder):
    np.savez(folder / "in.npz", **feed)
    subprocess.run(
        [BUILD / "tests/cpp/run_model", path, folder / "in.npz", folder / "out.npz"], check=True
    )
    return pt.load(folder / "out.npz")


def from_command(path, feed, folder):
    for name, array in feed.items():
        np.save(folder / f"{name}.npy", array)
    inputs = [f"--input={name}={name}.npy" for name in feed]
    subprocess.run(
        [BUILD / "plait", "run", path, *inputs, "--output", "out.npz"], cwd=folder, check=True
    )
    return pt.load(folder / "out.npz")


def assert_close(results, expected_results, tolerance=1e-4):
    for actual, expected in zip(results, expected_results, strict=True):
        limit = tolerance * np.abs(expected).max()
        np.testing.assert_allclose(np.asarray(actual), expected, rtol=0, atol=limit, strict=True)


def unoptimized(path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options)


@pytest.mark.parametrize("name", FEEDS)
def test_matches_onnx_runtime(name, tmp_path):
    path = model_path(name)
    session = onnxruntime.InferenceSession(path)
    runs = (
        [from_python, from_cpp, from_command] if name in ("minilm", "resnet18") else [from_python]
    )
    for feed in FEEDS[name](np.random.default_rng(0)):
        for run in runs:
            assert_close(run(path, feed, tmp_path).values(), session.run(None, feed))


def test_a_voice(tmp_path):
    """Its hundreds of layers magnify rounding, so the bound is one step of 12-bit audio."""
    path = model_path("piper")
    for feed in voice_feeds(np.random.default_rng(0)):
        assert_close(
            from_python(path, feed, tmp_path).values(),
            onnxruntime.InferenceSession(path).run(None, feed),
            2**-11,
        )


def test_a_quantised_model():
    """Two right runs agree to rounding, unless that flips a code. Then they differ by 0.01."""
    path = model_path("minilm-int8")
    model, optimized, plain = (
        pt.onnx.load(path),
        onnxruntime.InferenceSession(path),
        unoptimized(path),
    )
    rng = np.random.default_rng(0)
    differences = []
    for feed in [tokens(rng, 1, length) for length in range(8, 128)]:
        runs = model.run(feed)["last_hidden_state"], optimized.run(None, feed)[0]
        reference = plain.run(None, feed)[0]
        differences.append([np.abs(np.asarray(run) - reference).mean() for run in runs])
    ours, theirs = np.transpose(differences)
    assert ours[ours > 1e-5].mean() <= 1.1 * theirs[theirs > 1e-5].mean()
    assert np.sum(ours > 1e-5) <= 1.5 * np.sum(theirs > 1e-5)


def test_a_model_that_onnx_runtime_has_fused(tmp_path):
    from onnxruntime.transformers.optimizer import optimize_model

    fused = optimize_model(str(model_path("minilm")), num_heads=12, hidden_size=384, opt_level=0)
    assert {"Attention", "SkipLayerNormalization", "BiasGelu"} <= {
        node.op_type for node in fused.nodes()
    }
    fused.save_model_to_file(str(tmp_path / "fused.onnx"))
    feed = tokens(np.random.default_rng(0), 3, 21)
    assert_close(
        from_python(tmp_path / "fused.onnx", feed, tmp_path).values(),
        unoptimized(tmp_path / "fused.onnx").run(None, feed),
    )


def test_export_of_a_loaded_model(tmp_path):
    model, rng = pt.onnx.load(model_path("minilm")), np.random.default_rng(0)
    example = tokens(rng, 2, 9)
    free = {name: {0: "batch", 1: "sequence"} for name in example}
    pt.onnx.export(model.run, (example,), tmp_path / "again.onnx", free_axes=free)
    session = onnxruntime.InferenceSession(tmp_path / "again.onnx")
    for feed in [tokens(rng, 1, 1), tokens(rng, 3, 200)]:
        assert_close(model.run(feed).values(), session.run(None, feed))


def test_a_model_of_over_2_gb(tmp_path):
    table = pt.ones((600_000_000,))
    table[-1] = 5
    pt.onnx.export(lambda i: pt.take(table, i), (pt.asarray([0, 1]),), tmp_path / "large.onnx")
    feed = {"input_0": np.array([7, 599_999_999])}
    model = pt.onnx.load(tmp_path / "large.onnx")
    assert model.run(feed)["output_0"].tolist() == [1, 5]
    model.save(tmp_path / "saved.onnx")
    assert unoptimized(tmp_path / "saved.onnx").run(None, feed)[0].tolist() == [1, 5]
    for file in tmp_path.iterdir():
        file.unlink()


def test_sentence_search():
    script = Path(__file__).parents[2] / "examples" / "sentence_search.py"
    assert "dough" in subprocess.check_output([sys.executable, script], text=True).splitlines()[0]

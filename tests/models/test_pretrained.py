"""Pretrained models against ONNX Runtime, through each interface. `make test-models` runs these."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import plait as pt
import pytest

sys.path.insert(0, str(Path(__file__).parents[2] / "bench"))
from models import images, model_path, tokens

BUILD = Path(pt.__file__).parents[2]
FEEDS = {
    "minilm": lambda rng: [
        tokens(rng, *size) for size in [(1, 1), (1, 16), (3, 37), (8, 64), (2, 512)]
    ],
    "resnet18": lambda rng: [images(rng, batch) for batch in (1, 2, 5)],
    "resnet18-dynamo": lambda rng: [images(rng, batch) for batch in (1, 3)],
    "resnet50": lambda rng: [images(rng, 2)],
    "mobilenetv2": lambda rng: [images(rng, 2)],
    "vit": lambda rng: [images(rng, 1)],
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


@pytest.mark.parametrize("run", [from_python, from_cpp, from_command])
@pytest.mark.parametrize("name", FEEDS)
def test_matches_onnx_runtime(name, run, tmp_path):
    path = model_path(name)
    session = onnxruntime.InferenceSession(path)
    for feed in FEEDS[name](np.random.default_rng(0)):
        for actual, expected in zip(
            run(path, feed, tmp_path).values(), session.run(None, feed), strict=True
        ):
            np.testing.assert_allclose(
                np.asarray(actual),
                expected,
                rtol=0,
                atol=1e-4 * np.abs(expected).max(),
                strict=True,
            )

import json
import subprocess
from pathlib import Path

import numpy as np
import plait as pt
import pytest
from numpy.testing import assert_array_equal
from onnx.helper import make_node
from onnx_models import save_classifier, save_model

COMMAND = Path(pt.__file__).parents[2] / "plait"


@pytest.fixture
def plait(tmp_path, rng):
    save_classifier(tmp_path / "net.onnx")
    save_classifier(tmp_path / "two.onnx", outputs=("scores", "features"))
    np.save(tmp_path / "x.npy", rng.normal(size=(2, 3, 8, 8)).astype(np.float32))
    np.save(tmp_path / "double.npy", np.zeros((2, 3, 8, 8)))
    np.save(tmp_path / "flat.npy", np.zeros(5, np.float32))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-1])
    (tmp_path / "cut.onnx").write_bytes((tmp_path / "net.onnx").read_bytes()[:1000])
    return lambda line: subprocess.run(
        [COMMAND, *line.split()], cwd=tmp_path, capture_output=True, text=True
    )


def test_run(plait, tmp_path):
    expected = pt.onnx.load(tmp_path / "two.onnx").run({"image": np.load(tmp_path / "x.npy")})
    assert (
        plait("run net.onnx --input image=x.npy --output y.npy").stdout
        == "scores: float32 (2, 5)\n"
    )
    assert_array_equal(np.load(tmp_path / "y.npy"), expected["scores"])
    assert plait("run --input image=x.npy two.onnx --output y.npz --threads 1").returncode == 0
    with np.load(tmp_path / "y.npz") as archive:
        assert_array_equal(archive["features"], expected["features"])


@pytest.mark.parametrize("shape", ["batch=4", "image=4x3x8x8", "image=4,3,8,8"])
def test_bench(plait, shape):
    report = plait(f"bench net.onnx --shape {shape} --threads 3 --seconds 0.01").stdout
    assert "image: float32 (4, 3, 8, 8)\nthreads    3" in report
    assert "median" in report


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "run net.onnx -i image=flat.npy -o y.npy",
            "needs float32 (batch, 3, 8, 8), got float32 (5,)",
        ),
        ("run net.onnx -i image=double.npy -o y.npy", "got float64"),
        ("run net.onnx -i photo=x.npy -o y.npy", 'no input "photo"'),
        ("run net.onnx -i image=x.npy -i image=x.npy -o y.npy", "given twice"),
        ("run net.onnx -i x.npy -o y.npy", "NAME=FILE.npy"),
        ("run net.onnx -o y.npy", '"image" is missing'),
        ("run net.onnx -i image=absent.npy -o y.npy", "absent.npy: No such file"),
        ("run net.onnx -i image=cut.npy -o y.npy", "cut.npy: the file is cut off"),
        ("run absent.onnx -i image=x.npy -o y.npy", "absent.onnx: No such file"),
        ("run cut.onnx -i image=x.npy -o y.npy", "cut.onnx: the file is cut off"),
        ("run two.onnx -i image=x.npy -o y.npy", "Name a .npz file"),
        ("run net.onnx -i image=x.npy -o y.txt", "must end in .npy or .npz"),
        ("run net.onnx -i image=x.npy -o absent/y.npy", "absent/y.npy: No such file"),
        ("bench net.onnx --shape length=3", "image: float32 (batch, 3, 8, 8)"),
        ("bench net.onnx --shape batch=many", "sizes like 8"),
        ("bench net.onnx --threads 0", "from 1 to"),
    ],
)
def test_an_error_names_its_cause_and_leaves_no_file(plait, tmp_path, line, message):
    before = set(tmp_path.iterdir())
    run = plait(line)
    assert run.returncode != 0
    assert message in run.stderr
    assert set(tmp_path.iterdir()) == before


def test_inspect(plait):
    report = json.loads(plait("inspect net.onnx --json --shape batch=2").stdout)
    assert report["inputs"][0]["shape"] == ["batch", 3, 8, 8]
    assert (report["operators"]["Conv"], report["parameters"]["count"], report["unsupported"]) == (
        1,
        893,
        [],
    )
    products = 2 * (2 * 8 * 64 * 27 + 2 * 128 * 5)
    assert products < report["cost"]["operations"] < 1.2 * products
    assert report["cost"]["peak_bytes"] > 4 * (893 + 2 * 8 * 64)
    assert "input        image: float32 (batch, 3, 8, 8)" in plait("inspect net.onnx").stdout


def test_inspect_draws_each_stage(plait):
    drawn = {
        stage: plait(f"inspect net.onnx --dot --stage {stage}").stdout
        for stage in ("file", "traced", "optimized")
    }
    assert ["BatchNormalization" in dot for dot in drawn.values()] == [True, False, False]
    assert ["cluster" in dot for dot in drawn.values()] == [False, False, True]
    assert "float32 (1, 8, 4, 4)</text>" in plait("inspect net.onnx --svg").stdout


def test_inspect_a_model_that_cannot_run(plait, tmp_path):
    name, vector = 'x"\\\x1b[2J', ("float32", [3])
    save_model(
        tmp_path / "odd.onnx", [make_node("Warp", [name], ["y"])], {name: vector}, {"y": vector}
    )
    report = json.loads(plait("inspect odd.onnx --json").stdout)
    assert (report["inputs"][0]["name"], report["unsupported"]) == (name, ["Warp"])
    assert "\x1b" not in plait("inspect odd.onnx").stdout
    assert plait("inspect odd.onnx --svg --stage file").returncode == 0


def test_profile(plait, tmp_path):
    table = plait("bench net.onnx --seconds 0.01 --profile --trace trace.json").stdout
    assert "GFLOP/s" in table
    assert "convolution subtract" in table
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {"a", "features", "scores"} <= {event["name"] for event in events}
    assert all(event["ph"] == "X" and event["dur"] >= 0 for event in events)

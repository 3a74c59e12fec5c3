"""Deadlines, cancelling, caps on memory, and what is left after a failure."""

import os
import resource
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import plait as pt
import pytest
from onnx.helper import make_node
from onnx_models import make_graph, save_model

NUMBER, FLAG = ("float32", []), ("bool", [])


def endless_model(path):
    inputs = {"i": ("int64", []), "go": FLAG, "s": NUMBER}
    body = make_graph([], inputs, {"go": FLAG, "s": NUMBER})
    return save_model(
        path, [make_node("Loop", ["", "", "x"], ["y"], body=body)], {"x": NUMBER}, {"y": NUMBER}
    )


def endless_loop():
    return pt.while_loop(lambda x: x < 2, pt.cos, pt.zeros(()))


@pytest.fixture(params=["loop", "compiled loop", "model", "one op"])
def endless(request, tmp_path):
    """A call that would take minutes or more."""
    model, wide = pt.onnx.load(endless_model(tmp_path / "m.onnx")), pt.ones(())
    return {
        "loop": endless_loop,
        "compiled loop": pt.compile(endless_loop),
        "model": lambda: model.run({"x": wide}),
        "one op": pt.compile(lambda: pt.max(pt.sin(pt.arange(2e6)[:, None] * pt.arange(2e4)), 1)),
    }[request.param]


@pytest.mark.parametrize("threads", [1, 2])
def test_a_deadline(endless, threads):
    pt.set_num_threads(threads)
    with pytest.raises(pt.CancelledError, match=r"limit of 0\.05 seconds"), pt.limits(seconds=0.05):
        endless()
    assert float(pt.sum(pt.ones(1_000_000))) == 1_000_000


def test_another_thread_runs_and_can_cancel(endless):
    token = pt.CancelToken()
    threading.Timer(0.05, token.cancel).start()
    with (
        pytest.raises(pt.CancelledError, match="cancelled"),
        pt.limits(token=token),
        pt.limits(seconds=1e6),
    ):
        endless()
    assert token.is_cancelled


def test_ctrl_c(endless):
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        endless()


def test_ctrl_c_on_the_command_line(tmp_path):
    np.save(tmp_path / "x.npy", np.float32(0))
    arguments = ["run", endless_model(tmp_path / "m.onnx"), "-i", "x=x.npy", "-o", "y.npy"]
    with subprocess.Popen(
        [Path(pt.__file__).parents[2] / "plait", *arguments], cwd=tmp_path
    ) as run:
        time.sleep(0.2)
        run.send_signal(signal.SIGINT)
    assert (run.returncode, (tmp_path / "y.npy").exists()) == (-signal.SIGINT, False)


def test_a_write_is_whole_or_not_begun():
    a, b = pt.zeros(3_000_000), pt.zeros((1000, 3000))

    @pt.compile
    def step():
        a[...] += 1
        b[...] = pt.ceil(pt.max(a))

    def forever():
        while True:
            step()
            a[...] = pt.round(a + pt.sin(a) / 4)

    for seconds in np.linspace(0, 0.03, 20):
        with pytest.raises(pt.CancelledError), pt.limits(seconds=seconds):
            forever()
        assert float(pt.min(a)) == float(pt.max(a)) == float(pt.min(b)) == float(pt.max(b))


def test_a_cap_on_memory():
    x = pt.ones(1 << 20)
    with pt.limits(memory=10 << 20):
        for _ in range(10):
            kept = [x + 1, x + 2]
            with pytest.raises(MemoryError, match="memory limit of 10485760"):
                x[...] = x + 3
            del kept
        with pytest.raises(MemoryError):
            [pt.ones(100) for _ in range(100_000)]
    assert float(pt.max(x)) == 1
    with pytest.raises(ValueError, match="0 or more"), pt.limits(seconds=np.nan):
        pass


def test_a_step_that_runs_out_of_memory_changes_nothing():
    net = pt.nn.Sequential(pt.nn.Linear(64, 512), pt.nn.BatchNorm1d(512), pt.nn.Linear(512, 1))
    adam, x = pt.optim.Adam(net.parameters()), pt.random.normal((2000, 64))

    @pt.compile
    def step():
        pt.mean(net(x) ** 2).backward()
        adam.step()
        adam.zero_grad()

    def state():
        return [array.tolist() for part in (net, adam) for array in part.state_dict().values()]

    before = state()
    for memory in (0, 1 << 10, 1 << 16, 1 << 20):
        with pytest.raises(MemoryError), pt.limits(memory=memory):
            step()
        assert state() == before
    step()
    assert state() != before


@contextmanager
def room_on_disk(size):
    """Python ignores the signal, so a write past this fails as one to a full disk does."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npy", pt.save),
        ("a.npz", lambda path, x: pt.save(path, {"x": x})),
        ("a.safetensors", lambda path, x: pt.save_checkpoint(path, x=x)),
        ("a.onnx", lambda path, x: pt.onnx.export(lambda y: x + y, (x,), path)),
    ],
)
def test_a_full_disk_leaves_the_old_file(tmp_path, name, save):
    save(tmp_path / name, pt.ones(3))
    old = (tmp_path / name).read_bytes()
    with pytest.raises(pt.FileError, match="too large"), room_on_disk(1 << 20):
        save(tmp_path / name, pt.ones(1 << 20))
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {name: old}


def test_an_operator_that_raises_leaves_the_model_usable(tmp_path):
    pt.register_function("Inverse", lambda x, _: pt.asarray(1 / float(x)))
    nodes = [make_node("Inverse", ["x"], ["y"])]
    model = pt.onnx.load(save_model(tmp_path / "m.onnx", nodes, {"x": NUMBER}, {"y": NUMBER}))
    pt.unregister_function("Inverse")
    with pytest.raises(ZeroDivisionError):
        model.run({"x": pt.zeros(())})
    assert float(model.run({"x": pt.asarray(4.0)})["y"]) == 0.25


def test_the_threads_follow_affinity():
    program = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); import plait"
    output = subprocess.check_output(
        [sys.executable, "-c", f"{program}; print(plait.get_num_threads())"]
    )
    assert int(output) == 1


def test_lapack_is_loaded_on_first_use():
    check = "print('lapack' in open('/proc/self/maps').read())"
    program = f"import os, plait as pt; {check}; os.chdir('/'); pt.linalg.det(pt.eye(2)); {check}"
    output = subprocess.check_output(
        [sys.executable, "-c", program],
        cwd=Path(pt.__file__).parents[2],
        env={**os.environ, "PYTHONPATH": "python", "LD_LIBRARY_PATH": "src"},
    )
    assert output.split() == [b"False", b"True"]

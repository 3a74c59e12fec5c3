"""Each way to install Plait, in an empty folder. Those through git take the last commit."""

import os
import subprocess
import sys
from pathlib import Path

import plait as pt
import pytest

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "tests" / "python"))
from onnx_models import save_classifier  # noqa: E402

PYTHON_PROGRAM = """
import plait as pt
model, image = pt.onnx.load("net.onnx"), pt.ones((1, 3, 8, 8))
loss = lambda: pt.sum(model.run({"image": image})["scores"] ** 2)
before, weights = float(loss()), [w.require_grad() for w in model.parameters.values()]
loss().backward()
pt.optim.Adam(weights).step()
assert float(loss()) < before and float(pt.linalg.det(2 * pt.eye(2))) == 4
"""
CPP_PROGRAM = """
#include <plait/plait.h>
namespace pt = plait;
int main() {
  const auto model = pt::onnx::load("net.onnx");
  const pt::NamedArrays inputs{{"image", pt::ones({1, 3, 8, 8})}};
  const auto loss = [&] { return pt::sum(pt::square(model.run(inputs).at("scores"))); };
  const float before = loss().item<float>();
  const pt::Array weight = model.parameters().at("fc").require_grad();
  loss().backward();
  pt::optim::Adam({weight}).step();
  return loss().item<float>() < before && pt::linalg::det(2 * pt::eye(2)).item<int>() == 4 ? 0 : 1;
}
"""
C_PROGRAM = """
#include <plait/c_api.h>
#include <stdio.h>
int main(void) {
  float pixels[3 * 8 * 8];
  for (int i = 0; i < 3 * 8 * 8; ++i) pixels[i] = 1;
  const int64_t shape[] = {1, 3, 8, 8};
  plait_model* model = NULL;
  plait_value *image = NULL, *loss = NULL;
  double before = 0;
  float after = 0;
  const int failed =
      plait_model_load("loss.onnx", 0, &model) ||
      plait_array_wrap(pixels, PLAIT_FLOAT32, 4, shape, &image) ||
      plait_array_wrap(&after, PLAIT_FLOAT32, 0, NULL, &loss) ||
      plait_model_sgd_step(model, NULL, (const plait_value*[]){image}, 1, NULL, 1e-6, &before) ||
      plait_model_run(model, NULL, (const plait_value*[]){image}, 1, NULL, &loss, 1);
  if (failed) fprintf(stderr, "%s", plait_last_error());
  return failed || !(after < before);
}
"""


@pytest.fixture
def shell(tmp_path):
    save_classifier(tmp_path / "net.onnx")
    (tmp_path / "main.py").write_text(PYTHON_PROGRAM)
    (tmp_path / "main.cc").write_text(CPP_PROGRAM)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"ROOT": str(ROOT), "BUILD": str(Path(pt.__file__).parents[2])}
    return lambda line: subprocess.check_output(
        line, shell=True, cwd=tmp_path, env=environment, text=True
    )


def pip_install_and_run(shell, source):
    shell(f"python3 -m venv env && env/bin/pip install --quiet {source} && env/bin/python main.py")
    assert "scores: float32" in shell("env/bin/plait inspect net.onnx")


def cmake_build_and_run(shell, folder, finding):
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.22)\nproject(app CXX)\n{finding}\n"
        "add_executable(app main.cc)\ntarget_link_libraries(app plait::plait plait::linalg)\n"
    )
    shell('cmake -G Ninja -B app -DCMAKE_PREFIX_PATH="$PWD/prefix"')
    shell("cmake --build app --target app && app/app")


def test_the_wheel(shell):
    pip_install_and_run(shell, '"$ROOT"/build/wheel/*.whl')
    package = "env/lib/*/site-packages/plait"
    needed = shell(
        f"ldd {package}/_core*.so {package}/libplait_lapack.so | grep '=>' | grep -v site-packages"
    )
    runtimes = {"libc", "libm", "libmvec", "libstdc++", "libgcc_s", "libz"}
    assert {line.split(".so")[0].strip() for line in needed.splitlines()} <= runtimes


def test_pip_from_git(shell):
    pip_install_and_run(shell, '"git+file://$ROOT"')


def test_the_shared_library(shell, tmp_path):
    shell('cmake --install "$BUILD" --prefix prefix')
    cmake_build_and_run(shell, tmp_path, "find_package(plait REQUIRED)")


def test_the_static_library(shell, tmp_path):
    shell('cmake -G Ninja -S "$ROOT" -B build -DBUILD_SHARED_LIBS=OFF && cmake --build build')
    shell("cmake --install build --prefix prefix && rm -r build")
    cmake_build_and_run(shell, tmp_path, "find_package(plait REQUIRED)")


def test_fetch_content(shell, tmp_path):
    commit = shell('git -C "$ROOT" rev-parse HEAD').strip()
    declare = f'FetchContent_Declare(plait GIT_REPOSITORY "file://{ROOT}" GIT_TAG {commit})'
    cmake_build_and_run(
        shell, tmp_path, f"include(FetchContent)\n{declare}\nFetchContent_MakeAvailable(plait)"
    )


def test_c_through_pkg_config(shell, tmp_path):
    shell('cmake --install "$BUILD" --prefix prefix')
    flags = "$(PKG_CONFIG_PATH=prefix/lib/pkgconfig pkg-config --cflags --libs plait)"
    shell(f'cc "$ROOT/examples/run_from_c.c" {flags}')
    assert len(shell("LD_LIBRARY_PATH=prefix/lib ./a.out net.onnx").split()) == 5

    net = pt.onnx.load(tmp_path / "net.onnx")
    pt.onnx.export(
        lambda image: pt.sum(net.run({"image": image})["scores"] ** 2),
        (pt.ones((1, 3, 8, 8)),),
        tmp_path / "loss.onnx",
    )
    (tmp_path / "train.c").write_text(C_PROGRAM)
    shell(f"cc train.c {flags} && LD_LIBRARY_PATH=prefix/lib ./a.out")

"""Times every public array function beside NumPy: small and large, contiguous and strided."""

import argparse
import importlib
import itertools
import json
import os
import re
import statistics
import sys
import timeit
from typing import Any

import numpy as np
from processes import on_cpus
from report import duration
from sweep_calls import CALLS

SIDES = {"small": 4, "large": 1000}
FORMS = list(itertools.product(SIDES, ["contiguous", "strided"]))
# Those of `linalg` and `fft` are reported apart.
GOAL = 0.8


def variables(library: str, side: int, is_strided: bool) -> dict[str, Any]:
    """The names that the calls use. A strided array skips every other element of its rows."""
    xp = importlib.import_module(library)
    rng = np.random.default_rng(0)
    shape, size = (side, side), side * side

    def normal(*sizes: int) -> Any:
        return rng.standard_normal(sizes, np.float32)

    factor = normal(min(side, 200), min(side, 200))
    arrays = {
        **{name: normal(*shape) for name in ["a", "b", "out", "spare"]},
        **{name: rng.integers(1, 30, shape, np.int32) for name in "ij"},
        **{name: rng.random(shape) < 0.5 for name in "mk"},
        **{name: normal(size) for name in "vw"},
        "p": rng.uniform(0.1, 0.9, shape).astype(np.float32),
        "n": np.where(np.eye(side, dtype=bool), np.nan, normal(*shape)),
        "j_float": 1 + np.abs(normal(*shape)),
        "s": np.sort(normal(size)),
        "r": normal(side),
        "knots": np.sort(normal(side)),
        "picks": rng.integers(side, size=side),
        "columns": rng.integers(side, size=shape),
        "codes": rng.integers(side, size=size),
        "half": normal(side // 2, side),
        "tall": normal(size, 1),
        "triples": normal(size // 3, 3),
        "spd": factor @ factor.T / len(factor) + np.eye(len(factor), dtype=np.float32),
    }
    ndarray = normal(side, 2 * side)[:, ::2] if is_strided else normal(*shape)
    for name, array in arrays.items():
        arrays[name] = xp.copy(np.repeat(array, 2, -1))[..., ::2] if is_strided else xp.copy(array)
    names = {
        "xp": xp,
        "rng": rng,
        "ndarray": ndarray,
        "shape": shape,
        "side": side,
        "size": size,
        "float32": xp.float32,
        "float64": xp.float64,
    }
    return arrays | names | {"special": importlib.import_module("scipy.special")}


def seconds(source: str, names: dict[str, Any]) -> float:
    timer = timeit.Timer(source, globals=names)
    if (first := timer.timeit(1)) > 0.03:
        return first
    calls = max(1, int(5e-4 / timer.timeit(1)))
    return statistics.median(timer.repeat(5, calls)) / calls


def measure(library: str, pattern: str) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in CALLS if re.search(pattern, name)}
    with np.errstate(all="ignore"):
        for size, layout in FORMS:
            names = variables(library, SIDES[size], layout == "strided")
            for name, found in times.items():
                found.append(seconds(CALLS[name][library == "numpy"], names))
    return times


def print_table(title: str, rows: dict[str, list[tuple[float, float]]]) -> None:
    if not rows:
        return
    ratios = np.array([[theirs / ours for ours, theirs in row] for row in rows.values()])
    means = ", ".join(
        f"{' '.join(form)} {statistics.geometric_mean(column):.2f}"
        for form, column in zip(FORMS, ratios.T, strict=True)
    )
    print(f"### {title}\n\n{len(rows)} calls. Geometric means: {means}.")
    print(f"Under {GOAL}: {(ratios < GOAL).sum()} of {ratios.size}.\n")
    print(f"| Call | {' | '.join(map(' '.join, FORMS))} |\n| --- |{' ---: |' * len(FORMS)}")
    for (name, row), own in sorted(
        zip(rows.items(), ratios, strict=True), key=lambda entry: entry[1].min()
    ):
        cells = [
            f"{ratio:.2f} ({duration(ours)})" for ratio, (ours, _) in zip(own, row, strict=True)
        ]
        print(f"| `{name}` | {' | '.join(cells)} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", default="", help="a regular expression for their names")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        print(json.dumps(measure(options.worker, options.calls)))
        return

    def run(library: str) -> Any:
        return json.loads(
            on_cpus(
                [sys.executable, __file__, "--worker", library, "--calls", options.calls],
                options.threads,
                library,
            )
        )

    rounds = [(run("plait"), run("numpy")) for _ in range(options.rounds)]
    rows = {
        name: [
            (ours, theirs)
            for ours, theirs in np.median([[p[name], n[name]] for p, n in rounds], 0).T
        ]
        for name in rounds[0][0]
    }
    print("Each cell is NumPy's time over Plait's, and then Plait's time. The worst come first.\n")
    apart = {name: rows.pop(name) for name in list(rows) if name.startswith(("linalg.", "fft."))}
    print_table("Array functions", rows)
    print_table("linalg and fft", apart)


if __name__ == "__main__":
    main()

"""Times Plait beside its peers, and prints Markdown. docs/performance.md gives the method."""

import argparse
import importlib.metadata
import json
import os
import re
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from case import Case
from chart import draw
from models import model_path, ncnn_files
from processes import on_cpus
from report import GROUPS, Row, group_ratio, table
from worker import CASES

# Every report of one case on one system, round by round.
Reports = dict[str, dict[str, list[dict[str, Any]]]]


def agree(ours: Any, theirs: Any, case: Case) -> bool:
    if case.is_random:
        return bool(abs(ours.mean() - theirs.mean()) < 0.2 and abs(ours.std() - theirs.std()) < 0.2)
    if case.is_quantised:
        # ONNX Runtime differs from its own unoptimised run by 0.15, and from float32 by 0.22.
        return bool(np.abs(ours - theirs).mean() < 0.2 * np.abs(ours).mean())
    return bool(np.allclose(ours, theirs, rtol=0, atol=1e-4 * np.abs(ours).max()))


def measure(
    batches: list[list[Case]], systems: str, threads: int, rounds: int, mode: str
) -> Reports:
    """Each system runs each batch of cases in a process of its own, and they take turns."""
    reports: Reports = defaultdict(lambda: defaultdict(list))
    for round_number in range(rounds):
        for cases in batches:
            peers = dict.fromkeys(peer for case in cases for peer in case.peers)
            for system in ["plait", *(peer for peer in peers if re.search(systems, peer))]:
                print(
                    f"round {round_number + 1}/{rounds}: {system}, from {cases[0].name}",
                    file=sys.stderr,
                )
                command = [
                    sys.executable,
                    Path(__file__).with_name("worker.py"),
                    system,
                    str(threads),
                    mode,
                    *(case.name for case in cases if system in ("plait", *case.peers)),
                ]
                with tempfile.TemporaryDirectory() as empty:
                    cache = {"TORCHINDUCTOR_CACHE_DIR": empty} if mode == "cold" else {}
                    for name, report in json.loads(
                        on_cpus(command, threads, system, **cache).splitlines()[-1]
                    ).items():
                        reports[name][system].append(report)
                        ours = np.array(reports[name]["plait"][-1]["sample"])
                        if not agree(ours, np.array(report["sample"]), CASES[name]):
                            sys.exit(f"{name}: the results of plait and {system} differ")
    return reports


def medians(reports: Reports, name: str, figure: str) -> dict[str, float]:
    return {
        system: statistics.median(report[figure] for report in rounds)
        for system, rounds in reports[name].items()
    }


class Machine:
    def __init__(self, build: Path, threads: int) -> None:
        peak, *lines = on_cpus(
            [build / "bench/cpp/machine_limits", str(threads)], threads
        ).splitlines()
        self.peak = float(peak)
        self.bandwidths = [(float(size), float(rate)) for size, rate in map(str.split, lines)]
        timing = "import plait, timeit; print(min(timeit.repeat(plait.version)) / 1e6)"
        self.empty_call = float(on_cpus([sys.executable, "-c", timing], threads))

    def floor(self, case: Case) -> float:
        bandwidth = min(
            self.bandwidths, key=lambda level: abs(np.log(level[0] / max(case.traffic, 1)))
        )[1]
        return self.empty_call + max(case.operations / self.peak, case.traffic / bandwidth)


def report_warm(
    cases: list[Case], options: argparse.Namespace, threads: int
) -> dict[str, list[Row]]:
    machine = Machine(options.build, threads)
    limits = f"{machine.peak / 1e9:.0f} GFLOP/s, {machine.bandwidths[-1][1] / 1e9:.0f} GB/s"
    print(f"## {threads} thread(s): {limits} from memory\n")
    groups = {
        group: members
        for group in "ABCDFG"
        if group in options.groups and (members := [c for c in cases if c.group == group])
    }
    reports = measure(list(groups.values()), options.peers, threads, options.rounds, "warm")
    tables = {}
    for group, members in groups.items():
        tables[group] = [
            Row(case.name, medians(reports, case.name, "seconds"), machine.floor(case))
            for case in members
        ]
        print(table(f"{group}. {GROUPS[group]}", tables[group]))
    if set("ABCD") <= set(tables):
        headline = statistics.geometric_mean(group_ratio(tables[group]) for group in "ABCD")
        print(f"Headline: {headline:.2f}\n")
    return tables


def report_cold(cases: list[Case], options: argparse.Namespace, threads: int) -> None:
    cases = [case for case in cases if case.group in "ABC" and not case.is_single_use]
    reports = measure([[case] for case in cases], options.peers, threads, options.rounds, "cold")
    if cases:
        print(
            table(
                f"E. {GROUPS['E']}",
                [Row(case.name, medians(reports, case.name, "first")) for case in cases],
            )
        )
    if rows := [
        Row(case.name, medians(reports, case.name, "peak")) for case in cases if case.group in "AB"
    ]:
        print(table("Peak memory of the process", rows, is_memory=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the CMake build folder")
    parser.add_argument("--groups", default="ABCDEFG")
    parser.add_argument("--cases", default="", help="a regular expression for their names")
    parser.add_argument("--peers", default="", help="likewise")
    parser.add_argument(
        "--threads",
        type=int,
        nargs="+",
        default=sorted({len(os.sched_getaffinity(0)), 1}, reverse=True),
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--chart", type=Path, help="where to draw the first thread count's ratios")
    options = parser.parse_args()

    cases = [
        case
        for case in CASES.values()
        if re.search(options.cases, case.name)
        and (case.group in options.groups or ("E" in options.groups and case.group in "ABC"))
        and any(re.search(options.peers, peer) for peer in case.peers)
    ]
    for case in cases:
        if case.model:
            model_path(case.model)
        if case.model and "ncnn" in case.peers:
            ncnn_files(model_path(case.model))
    print(
        ", ".join(
            f"{name} {importlib.metadata.version(name)}"
            for name in ("onnxruntime", "openvino", "ncnn", "torch", "jax", "numpy")
        )
        + "\n"
    )
    for threads in options.threads if set(options.groups) - {"E"} else []:
        tables = report_warm(cases, options, threads)
        if options.chart and threads == options.threads[0]:
            draw(tables, options.chart)
    if "E" in options.groups:
        report_cold(cases, options, options.threads[0])
    print(on_cpus([options.build / "bench/cpp/eager_overhead"], 1))


if __name__ == "__main__":
    main()

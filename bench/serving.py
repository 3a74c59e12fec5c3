"""Group F: serving a sentence encoder."""

import functools
import importlib
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import inference
import numpy as np
from case import Call, Case, Timed
from models import Feed, model_path, tokens

CALLERS = 8
REQUESTS = 120


@functools.cache
def serve(system: str, threads: int) -> tuple[Any, float, list[float]]:
    """The last result, the time for all requests, and each one's own."""
    library, _, mode = system.partition(".")
    run = inference.load(library, str(model_path("minilm")), 1 if mode == "serial" else threads)
    rng = np.random.default_rng(0)
    feeds = [tokens(rng, *rng.integers((1, 8), (9, 257))) for _ in range(CALLERS + REQUESTS)]

    def request(feed: Feed) -> tuple[Any, float]:
        start = time.perf_counter()
        return run(feed)[0], time.perf_counter() - start

    with ThreadPoolExecutor(CALLERS) as callers:
        list(callers.map(request, feeds[:CALLERS]))
        start = time.perf_counter()
        answers = list(callers.map(request, feeds[CALLERS:]))
    return answers[-1][0], time.perf_counter() - start, [seconds for _, seconds in answers]


def under_load(name: str, figure: Callable[[float, list[float]], float]) -> Case:
    def prepare(system: str, threads: int) -> Callable[[], Call]:
        importlib.import_module(system.partition(".")[0])
        result, total, latencies = serve(system, threads)
        return lambda: lambda _: Timed(result, figure(total, latencies))

    # With many callers, ONNX Runtime may do best with no threads of its own.
    peers = ("onnxruntime", "onnxruntime.serial")
    operations = np.mean([inference.minilm_operations(n) for n in range(8, 257)]) * 4.5
    return Case("F", name, peers, prepare, float(operations), model="minilm", is_single_use=True)


def quantised(length: int) -> Case:
    case = inference.case(
        f"MiniLM int8 1x{length}",
        "minilm-int8",
        lambda rng: [tokens(rng, 1, length) for _ in range(4)],
        inference.minilm_operations(length) / 2,
        inference.MINILM_WEIGHTS,
    )
    return replace(case, group="F", peers=("onnxruntime",), is_quantised=True)


CASES = [
    quantised(16),
    quantised(128),
    under_load("Eight callers, time per request", lambda total, _: total / REQUESTS),
    under_load("Eight callers, 99th percentile", lambda _, each: float(np.percentile(each, 99))),
]

"""Group A: inference from an ONNX file."""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from case import Call, Case
from models import Feed, decoder_step, empty_cache, images, model_path, ncnn_files, tokens

MakeFeeds = Callable[[np.random.Generator], list[Feed]]
PEERS = ("onnxruntime", "openvino")


def load_in_ncnn(path: str, threads: int) -> Callable[[Feed], Sequence[Any]]:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = threads
    for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
        setattr(net.opt, f"use_{option}", False)
    layers, weights = ncnn_files(Path(path))
    net.load_param(str(layers))
    net.load_model(str(weights))

    def run(feed: Feed) -> Sequence[Any]:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(feed["input"][0]))
            return [np.array(extractor.extract("out0")[1])]

    return run


def load(system: str, path: str, threads: int) -> Callable[[Feed], Sequence[Any]]:
    """Each gives the model's outputs, in order."""
    if system == "plait":
        import plait as pt

        pt.set_num_threads(threads)
        model = pt.onnx.load(path)
        return lambda feed: [*model.run(feed).values()]
    if system == "onnxruntime":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(path, options)
        return lambda feed: session.run(None, feed)
    if system == "ncnn":
        return load_in_ncnn(path, threads)

    import openvino

    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
    }
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda feed: request.infer(feed, share_inputs=True).to_tuple()


def case(
    name: str,
    model: str,
    make_feeds: MakeFeeds,
    operations: float,
    traffic: float,
    is_sweep: bool = False,
) -> Case:
    def prepare(system: str, threads: int) -> Callable[[], Call]:
        importlib.import_module(system)
        path = str(model_path(model))
        feeds = make_feeds(np.random.default_rng(0))

        def start() -> Call:
            run = load(system, path, threads)
            if not is_sweep:
                return lambda i: run(feeds[i % len(feeds)])[0]
            run(tokens(np.random.default_rng(0), 1, 7))
            return lambda _: [run(feed)[0] for feed in feeds][-1]

        return start

    return Case("A", name, PEERS, prepare, operations, traffic, model, is_sweep)


# Six layers, each of four 384x384 products and two of 384x1536.
MINILM_WEIGHTS = 6 * 384 * (4 * 384 + 2 * 1536)
LENGTHS = range(8, 129)


def minilm_operations(length: int) -> float:
    return 2 * length * (MINILM_WEIGHTS + 6 * 2 * 384 * length)


def minilm(batch: int, length: int) -> Case:
    def make_feeds(rng: np.random.Generator) -> list[Feed]:
        return [tokens(rng, batch, length) for _ in range(4)]

    return case(
        f"MiniLM {batch}x{length}",
        "minilm",
        make_feeds,
        batch * minilm_operations(length),
        4 * MINILM_WEIGHTS,
    )


def image_model(name: str, model: str, products: float, weights: float) -> Case:
    return case(
        name, model, lambda rng: [images(rng, 1) for _ in range(4)], 2 * products, 4 * weights
    )


def convolutional(name: str, model: str, products: float, weights: float) -> Case:
    return replace(image_model(name, model, products, weights), peers=(*PEERS, "ncnn"))


def decoding(count: int) -> Case:
    """Each step meets a cache of a new length."""

    def prepare(system: str, threads: int) -> Callable[[], Call]:
        importlib.import_module(system)
        path = str(model_path("gpt2"))
        ids = np.random.default_rng(0).integers(50000, size=(count, 1, 1))

        def start() -> Call:
            run = load(system, path, threads)
            run(decoder_step(np.zeros((1, 2), np.int64), empty_cache(1)))

            def decode(_: int) -> Any:
                past = empty_cache(1)
                for token in ids:
                    logits, *past = run(decoder_step(token, past))
                return logits

            return decode

        return start

    weights = 123.6e6
    name = f"GPT-2, {count} tokens"
    return Case("A", name, PEERS, prepare, 2 * count * weights, 4 * count * weights, "gpt2", True)


CASES = [
    minilm(1, 16),
    minilm(1, 128),
    minilm(8, 64),
    case(
        "MiniLM, new lengths 8 to 128",
        "minilm",
        lambda rng: [tokens(rng, 1, length) for length in LENGTHS],
        sum(map(minilm_operations, LENGTHS)),
        0,
        is_sweep=True,
    ),
    # 3x3 layers of stride 1 count a quarter of their products, as Winograd's F(4,3) would take.
    convolutional("ResNet-18", "resnet18", 0.311e9 + 1.503e9 / 4, 11.7e6),
    convolutional("ResNet-50", "resnet50", 2.586e9 + 1.503e9 / 4, 25.5e6),
    convolutional("MobileNetV2", "mobilenetv2", 0.301e9, 3.5e6),
    image_model("ViT-B/16", "vit", 17.56e9, 86.6e6),
    decoding(64),
    case(
        "MLP 32-64-64-4",
        "mlp",
        lambda rng: [{"input": rng.standard_normal((1, 32), np.float32)} for _ in range(4)],
        12800,
        25600,
    ),
]

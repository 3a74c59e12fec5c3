"""The ONNX files of `make bench` and `make test-models`, kept outside the repository."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Feed = dict[str, NDArray[Any]]

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "plait" / "models"


def tokens(rng: np.random.Generator, batch: int, length: int) -> Feed:
    """Inputs for MiniLM. Each row after the first ends in padding."""
    lengths = np.append(length, rng.integers(length // 2 + 1, length + 1, batch - 1))
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    ids = rng.integers(1000, 30000, (batch, length)) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def images(rng: np.random.Generator, batch: int) -> Feed:
    return {"input": rng.standard_normal((batch, 3, 224, 224), np.float32)}


def decoder_step(token: NDArray[np.int64], past: list[Any]) -> Feed:
    """Inputs for GPT-2: the new tokens, and the keys and values of each layer so far."""
    return {"input_ids": token} | {f"past_{i}": item for i, item in enumerate(past)}


def empty_cache(batch: int) -> list[Any]:
    return [np.zeros((batch, 12, 0, 64), np.float32)] * 24


DOWNLOADS = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm-int8": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}


def model_path(name: str) -> Path:
    """Downloads or exports the model if need be. An export runs in a process of its own."""
    if name in DOWNLOADS:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        cached = try_to_load_from_cache(*DOWNLOADS[name])
        return Path(cached if isinstance(cached, str) else hf_hub_download(*DOWNLOADS[name]))
    if not (CACHE / name).exists():
        partial = CACHE / f"{name}.partial"
        partial.mkdir(parents=True, exist_ok=True)
        script = Path(__file__).with_name("exports.py")
        command = [sys.executable, "-W", "ignore", str(script), name, str(partial / "model.onnx")]
        subprocess.run(command, check=True, stdout=sys.stderr)
        partial.rename(CACHE / name)
    return CACHE / name / "model.onnx"


def ncnn_files(model: Path) -> tuple[Path, Path]:
    """An image model's layers and float32 weights, which ncnn's own converter makes if need be."""
    folder = model.parent / "ncnn"
    files = folder / "model.ncnn.param", folder / "model.ncnn.bin"
    if not files[1].exists():
        folder.mkdir(exist_ok=True)
        shutil.copy(model, folder)
        converter = Path(sys.executable).with_name("pnnx")
        command = [str(converter), model.name, "inputshape=[1,3,224,224]", "fp16=0"]
        subprocess.run(command, check=True, cwd=folder, capture_output=True)
    return files

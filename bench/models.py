"""The ONNX files of `make bench` and `make test-models`, kept outside the repository."""

import os
import subprocess
import sys
from collections.abc import Callable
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


def export_image_model(
    name: str, path: Path, pretrained: bool = True, dynamo: bool = False
) -> None:
    import timm
    import torch

    torch.manual_seed(0)
    model = timm.create_model(name, pretrained=pretrained).eval()
    free_batch: dict[str, Any] = (
        {"dynamic_shapes": [{0: "batch"}]}
        if dynamo
        else {"dynamic_axes": {"input": {0: "batch"}, "logits": {0: "batch"}}}
    )
    example = (torch.randn(2, 3, 224, 224),)
    torch.onnx.export(
        model,
        example,
        path,
        input_names=["input"],
        output_names=["logits"],
        dynamo=dynamo,
        **free_batch,
    )


def export_mlp(path: Path) -> None:
    import torch

    torch.manual_seed(0)
    nn = torch.nn
    model = nn.Sequential(
        nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 4)
    )
    torch.onnx.export(
        model,
        (torch.randn(1, 32),),
        path,
        input_names=["input"],
        output_names=["logits"],
        dynamo=False,
    )


def export_vit(path: Path) -> None:
    import torch
    import transformers

    model = transformers.ViTForImageClassification.from_pretrained(
        "google/vit-base-patch16-224"
    ).eval()
    example = (torch.randn(1, 3, 224, 224),)
    torch.onnx.export(
        model, example, path, input_names=["input"], output_names=["logits"], dynamo=False
    )


EXPORTS: dict[str, Callable[[Path], None]] = {
    "resnet18": lambda path: export_image_model("resnet18.a1_in1k", path),
    # PyTorch's newer exporter, which keeps the weights in a second file.
    "resnet18-dynamo": lambda path: export_image_model("resnet18.a1_in1k", path, dynamo=True),
    "resnet50": lambda path: export_image_model("resnet50.a1_in1k", path),
    "mobilenetv2": lambda path: export_image_model("mobilenetv2_100", path, pretrained=False),
    "vit": export_vit,
    "mlp": export_mlp,
}


def model_path(name: str) -> Path:
    """Downloads or exports the model if need be. An export runs in a process of its own."""
    if name == "minilm":
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        file = ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
        cached = try_to_load_from_cache(*file)
        return Path(cached if isinstance(cached, str) else hf_hub_download(*file))
    if not (CACHE / name).exists():
        subprocess.run(
            [sys.executable, "-W", "ignore", __file__, name], check=True, stdout=sys.stderr
        )
    return CACHE / name / "model.onnx"


if __name__ == "__main__":
    partial = CACHE / f"{sys.argv[1]}.partial"
    partial.mkdir(parents=True, exist_ok=True)
    EXPORTS[sys.argv[1]](partial / "model.onnx")
    partial.rename(CACHE / sys.argv[1])

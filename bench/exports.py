"""Exports a model from PyTorch. A name that ends in "-dynamo" takes the newer exporter.

Any name that is not listed here is one of timm's architectures, with random weights.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import timm
import torch
import transformers


@dataclass
class Export:
    model: Any
    call: Callable[..., Any]
    examples: dict[str, Any]
    outputs: list[str]
    # For each input that has any, the names of its free axes.
    free: dict[str, dict[int, str]] = field(default_factory=dict)

    def write(self, path: str, dynamo: bool) -> None:
        methods = {"forward": lambda _, *inputs: self.call(*inputs)}
        wrapper = type("Wrapper", (torch.nn.Module,), methods)()
        wrapper.model = self.model
        shapes = (tuple(self.free.get(name, {}) for name in self.examples),)
        torch.onnx.export(
            wrapper.eval(),
            tuple(self.examples.values()),
            path,
            input_names=list(self.examples),
            output_names=self.outputs,
            dynamo=dynamo,
            **({"dynamic_shapes": shapes} if dynamo else {"dynamic_axes": self.free}),
        )


def image_model(model: Any, call: Callable[..., Any]) -> Export:
    examples = {"input": torch.randn(2, 3, 224, 224)}
    return Export(model, call, examples, ["logits"], {"input": {0: "batch"}})


def from_timm(name: str, pretrained: bool = True) -> Export:
    model = timm.create_model(name, pretrained=pretrained)
    return image_model(model, model)


def vit() -> Export:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return image_model(model, lambda image: model(image).logits)


def mlp() -> Export:
    nn = torch.nn
    model = nn.Sequential(
        nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 4)
    )
    return Export(model, model, {"input": torch.randn(1, 32)}, ["logits"])


def bert() -> Export:
    model = transformers.BertModel.from_pretrained("google-bert/bert-base-uncased")
    names = ["input_ids", "attention_mask", "token_type_ids"]
    examples = {name: (torch.rand(2, 9) < 0.7).long() for name in names}
    free = {name: {0: "batch", 1: "sequence"} for name in names}
    return Export(model, lambda *x: tuple(model(*x)[:2]), examples, ["hidden", "pooled"], free)


def gpt2() -> Export:
    model = transformers.GPT2LMHeadModel.from_pretrained(
        "openai-community/gpt2", attn_implementation="eager"
    )

    def step(ids: Any, *past: Any) -> tuple[Any, ...]:
        cache = transformers.DynamicCache()
        for layer in range(12):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = model(ids, past_key_values=cache, use_cache=True).logits
        return (logits, *(x for layer in cache.layers for x in (layer.keys, layer.values)))

    past = {f"past_{i}": torch.randn(2, 12, 5, 64) for i in range(24)}
    examples = {"input_ids": torch.randint(1000, (2, 3))} | past
    free = {name: {0: "batch", 2: "past"} for name in past}
    free["input_ids"] = {0: "batch", 1: "sequence"}
    return Export(model, step, examples, ["logits", *(f"present_{i}" for i in range(24))], free)


def whisper() -> Export:
    model = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")

    def call(features: Any, ids: Any) -> Any:
        mask = torch.ones_like(ids)
        return model(features, None, ids, mask, use_cache=False).logits

    examples = {"features": torch.randn(2, 80, 3000), "input_ids": torch.randint(1000, (2, 5))}
    free = {"features": {0: "batch"}, "input_ids": {0: "batch", 1: "sequence"}}
    return Export(model, call, examples, ["logits"], free)


EXPORTS: dict[str, Callable[[], Export]] = {
    "resnet18": lambda: from_timm("resnet18.a1_in1k"),
    "resnet50": lambda: from_timm("resnet50.a1_in1k"),
    "mobilenetv2": lambda: from_timm("mobilenetv2_100", pretrained=False),
    "vit": vit,
    "mlp": mlp,
    "bert": bert,
    "gpt2": gpt2,
    "whisper": whisper,
}

if __name__ == "__main__":
    name, path = sys.argv[1:]
    torch.manual_seed(0)
    make = EXPORTS.get(name.removesuffix("-dynamo"), lambda: from_timm(name, pretrained=False))
    make().write(path, name.endswith("-dynamo"))

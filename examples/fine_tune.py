"""Fine-tunes a model that is loaded from an ONNX file, and exports it with its post-processing."""

import argparse
from pathlib import Path

import plait as pt
from plait import nn


def points(count: int, radius: float) -> tuple[pt.Array, pt.Array]:
    """Points in a square, labelled by whether they lie outside a circle."""
    x = pt.random.uniform((count, 2), -1, 1)
    return x, pt.astype(pt.sum(x * x, axis=1) > radius**2, pt.int64)


def logits(model: pt.onnx.Model, x: pt.Array) -> pt.Array:
    result: pt.Array = model.run({"points": x})["logits"]
    return result


def accuracy(model: pt.onnx.Model, radius: float) -> float:
    x, labels = points(10_000, radius)
    with pt.no_grad():
        return 100 * float(pt.mean(pt.argmax(logits(model, x), axis=1) == labels))


def train(model: pt.onnx.Model, radius: float, steps: int) -> None:
    adam = pt.optim.Adam([p.require_grad() for p in model.parameters.values()], lr=0.01)

    @pt.compile
    def step() -> None:
        x, labels = points(256, radius)
        nn.cross_entropy(logits(model, x), labels).backward()
        adam.step()
        adam.zero_grad()

    for _ in range(steps):
        step()


def make_pretrained(path: Path) -> None:
    """Stands in for a file from anywhere."""
    net = nn.Sequential(nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, 2))
    pt.onnx.export(
        net,
        (pt.zeros((4, 2)),),
        path,
        input_names=["points"],
        output_names=["logits"],
        free_axes={"points": {0: "batch"}},
    )
    model = pt.onnx.load(path)
    train(model, radius=0.5, steps=1000)
    model.save(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the models")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    pt.random.seed(0)
    make_pretrained(folder / "pretrained.onnx")

    model = pt.onnx.load(folder / "pretrained.onnx")
    print(f"on a larger circle, before: {accuracy(model, 0.9):.1f}%")
    train(model, radius=0.9, steps=300)
    model.save(folder / "tuned.onnx")
    print(f"after: {accuracy(pt.onnx.load(folder / 'tuned.onnx'), 0.9):.1f}%")

    def is_outside(x: pt.Array) -> dict[str, pt.Array]:
        return {"probability": nn.softmax(logits(model, x))[:, 1]}

    path = folder / "is_outside.onnx"
    pt.onnx.export(
        is_outside,
        (pt.zeros((4, 2)),),
        path,
        input_names=["points"],
        free_axes={"points": {0: "batch"}},
        parameters=model.parameters,
    )
    print(f"wrote {path}, which gives {pt.onnx.load(path).outputs}")


if __name__ == "__main__":
    main()

"""Trains a small character-level GPT on a text file, and then writes with a key-value cache."""

import argparse
from pathlib import Path

import plait as pt
from plait import nn

WIDTH, HEADS, LAYERS, CONTEXT, BATCH = 128, 4, 3, 96, 16
Cache = nn.KeyValueCache | None


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.attention = nn.MultiheadAttention(WIDTH, HEADS, batch_first=True)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: pt.Array, cache: Cache) -> pt.Array:
        h = self.norm(x)
        x = x + self.attention(h, h, h, need_weights=False, is_causal=True, cache=cache)[0]
        return pt.add(x, self.mlp(x))


class GPT(nn.Module):
    def __init__(self, letters: int) -> None:
        super().__init__()
        self.letters = nn.Embedding(letters, WIDTH)
        self.places = nn.Embedding(CONTEXT, WIDTH)
        self.blocks = [Block() for _ in range(LAYERS)]
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, letters))

    def forward(self, codes: pt.Array, caches: list[Cache]) -> pt.Array:
        start = caches[0].length if caches[0] else 0
        x = self.letters(codes) + self.places(start + pt.arange(codes.shape[1]))
        for block, cache in zip(self.blocks, caches, strict=True):
            x = block(x, cache)
        logits: pt.Array = self.head(x)
        return logits


def train(model: GPT, codes: pt.Array, steps: int) -> None:
    adam = pt.optim.AdamW(model.parameters(), lr=5e-3)
    schedule = pt.optim.CosineAnnealingLR(adam, steps, warmup_steps=steps // 10)

    @pt.compile
    def step() -> pt.Array:
        windows = codes[
            pt.random.integers((BATCH, 1), 0, len(codes) - CONTEXT) + pt.arange(CONTEXT + 1)
        ]
        loss = nn.cross_entropy(model(windows[:, :-1], [None] * LAYERS).mT, windows[:, 1:])
        loss.backward()
        pt.optim.clip_grad_norm_(model.parameters(), 1.0)
        adam.step()
        adam.zero_grad()
        schedule.step()
        return loss

    for done in range(1, steps + 1):
        print(f"\rstep {done}/{steps}: loss {float(step()):.3f}", end="", flush=True)
    print()


def write(model: GPT, first: pt.Array) -> list[list[int]]:
    """Continues each of a column of codes, to the length of the context."""
    caches = [block.attention.make_cache(len(first), CONTEXT) for block in model.blocks]
    follow = pt.compile(lambda codes: pt.random.categorical(model(codes, caches) / 0.7))
    columns = [first]
    with pt.no_grad():
        for _ in range(CONTEXT - 1):
            columns.append(follow(columns[-1]))
    rows: list[list[int]] = pt.concat(columns, 1).tolist()
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, nargs="?", default=Path(__file__).parents[1] / "LICENSE")
    parser.add_argument("--steps", type=int, default=1000)
    options = parser.parse_args()
    text = " ".join(options.text.read_text(encoding="utf-8-sig").split())
    if len(text) <= CONTEXT:
        parser.error(f"the text needs more than {CONTEXT} characters")
    letters = sorted(set(text))
    codes = pt.asarray([letters.index(letter) for letter in text])

    pt.random.seed(0)
    model = GPT(len(letters))
    train(model, codes, options.steps)
    for row in write(model, codes[pt.random.integers((4, 1), 0, len(codes))]):
        print("".join(letters[code] for code in row))


if __name__ == "__main__":
    main()

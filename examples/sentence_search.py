"""Finds the lines of a text that are nearest in meaning to a query, with MiniLM.

It needs `pip install huggingface_hub tokenizers`, and downloads the model on its first run.
"""

import argparse
from pathlib import Path

import plait as pt
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
BATCH_SIZE = 32
SENTENCES = [
    "The train to the coast leaves at nine.",
    "Knead the dough, and let it rise for an hour.",
    "Our cat sleeps on the radiator all winter.",
    "The central bank raised interest rates again.",
    "She scored twice in the last ten minutes of the final.",
]


class Encoder:
    def __init__(self) -> None:
        self.model = pt.onnx.load(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
        self.tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        self.tokenizer.enable_padding()
        self.tokenizer.enable_truncation(256)
        # The model and the pooling around it become one plan.
        self.embed = pt.compile(self.pooled)

    def pooled(self, ids: pt.Array, mask: pt.Array) -> pt.Array:
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": pt.zeros_like(ids)}
        total = pt.sum(self.model.run(feed)["last_hidden_state"] * mask[..., None], axis=1)
        return total / pt.sqrt(pt.sum(total * total, axis=1, keepdims=True))

    def __call__(self, texts: list[str]) -> pt.Array:
        vectors = []
        for start in range(0, len(texts), BATCH_SIZE):
            rows = self.tokenizer.encode_batch(texts[start : start + BATCH_SIZE])
            ids, mask = [row.ids for row in rows], [row.attention_mask for row in rows]
            vectors.append(self.embed(pt.asarray(ids), pt.asarray(mask)))
        return pt.concat(vectors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query", nargs="?", default="How do I bake bread?")
    parser.add_argument(
        "--lines", type=Path, help="a UTF-8 text to search, in place of the samples"
    )
    options = parser.parse_args()
    lines = options.lines.read_text("utf-8-sig").splitlines() if options.lines else SENTENCES
    lines = [line for line in lines if line.strip()]
    if not lines:
        parser.error("the text is empty")

    encode = Encoder()
    scores, places = pt.top_k(encode(lines) @ encode([options.query])[0], min(3, len(lines)))
    for score, place in zip(scores, places, strict=True):
        print(f"{float(score):.2f}  {lines[int(place)]}")


if __name__ == "__main__":
    main()

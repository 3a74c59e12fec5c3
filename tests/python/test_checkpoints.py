import numpy as np
import plait as pt
import pytest
import safetensors
from plait import nn, optim

IMAGES = np.random.default_rng(0).normal(size=(22, 2, 5, 5)).astype(np.float32)
LABELS = np.arange(22) % 3


class Run:
    """Training with every kind of state, which updates on each second batch."""

    def __init__(self, seed, make_optimizer=optim.AdamW):
        pt.random.seed(seed)
        model = nn.Sequential(
            nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.Flatten(), nn.Linear(36, 3)
        )
        optimizer = make_optimizer(model.parameters(), lr=0.01)
        schedule = optim.CosineAnnealingLR(optimizer, 20, warmup_steps=2)
        self.parts = {
            "model": model,
            "optimizer": optimizer,
            "schedule": schedule,
            "data": pt.data.Sampler(22, 4),
            "step": pt.zeros((), int),
        }

        @pt.compile
        def step(batch, updates):
            nn.cross_entropy(model(pt.take(IMAGES, batch, 0)), pt.take(LABELS, batch)).backward()
            if updates:
                optim.clip_grad_norm_(model.parameters(), 0.5)
                optimizer.step()
                optimizer.zero_grad()
                schedule.step()

        self.step = step

    def train(self, steps):
        for _ in range(steps):
            self.parts["step"] += 1
            self.step(self.parts["data"].next(), int(self.parts["step"]) % 2 == 0)
        return [np.array(x).tobytes() for x in self.parts["model"].state_dict().values()]


@pytest.mark.parametrize("stop", [0, 4, 6, 9])
@pytest.mark.parametrize(
    "make", [optim.AdamW, lambda p, lr: optim.SGD(p, lr, momentum=0.9)], ids=["AdamW", "SGD"]
)
def test_a_resumed_run_gives_the_same_bits(tmp_path, stop, make):
    expected = Run(1, make).train(16)
    first = Run(1, make)
    first.train(stop)
    pt.save_checkpoint(tmp_path / "run.safetensors", **first.parts)
    second = Run(2, make)
    second.train(3)
    pt.load_checkpoint(tmp_path / "run.safetensors", **second.parts)
    assert second.train(16 - stop) == expected


def test_the_file_is_plain_safetensors_with_a_version(tmp_path):
    run, path = Run(1), tmp_path / "run.safetensors"
    pt.save_checkpoint(path, **run.parts)
    with safetensors.safe_open(path, "numpy") as file:
        assert file.metadata() == {"plait_checkpoint": "1"}
        names = set(file.keys())
    assert {"random", "model/0.weight", "optimizer/state.0.exp_avg", "data/position"} < names
    model = Run(2).parts["model"]
    pt.load_checkpoint(path, model=model)
    assert model[0].weight.tolist() == run.parts["model"][0].weight.tolist()
    path.write_bytes(
        path.read_bytes().replace(b'"plait_checkpoint":"1"', b'"plait_checkpoint":"9"')
    )
    with pytest.raises(pt.UnsupportedError, match="format 9"):
        pt.load_checkpoint(path, model=model)


def test_a_checkpoint_that_does_not_fit_changes_nothing(tmp_path):
    path = tmp_path / "run.safetensors"
    pt.save_checkpoint(path, **Run(1).parts)
    run = Run(2, optim.SGD)
    before = run.train(0), pt.random.default_key().tolist()
    with pytest.raises(
        ValueError, match=r"(?s)run\.safetensors.*unexpected: .*optimizer/state\.0\.exp_avg"
    ):
        pt.load_checkpoint(path, **run.parts)
    assert (run.train(0), pt.random.default_key().tolist()) == before
    with pytest.raises(TypeError, match='"step" must have a state_dict'):
        pt.load_checkpoint(path, step=0)
    pt.save(path, {"w": pt.ones(1)})
    with pytest.raises(pt.FormatError, match="not a checkpoint"):
        pt.load_checkpoint(path)


def test_a_sampler_deals_out_each_example_once_an_epoch():
    sampler = pt.data.Sampler(10, 4, seed=0)
    epochs = [[batch.tolist() for batch in sampler] for _ in range(2)]
    assert [list(map(len, epoch)) for epoch in epochs] == [[4, 4, 2]] * 2
    assert sorted(np.concatenate(epochs[0])) == list(range(10))
    assert epochs[0] != epochs[1]
    plain = pt.data.Sampler(10, 4, shuffle=False, drop_last=True)
    assert (plain.next().tolist(), [b.tolist() for b in plain], len(plain), plain.epoch) == (
        [0, 1, 2, 3],
        [[4, 5, 6, 7]],
        2,
        1,
    )

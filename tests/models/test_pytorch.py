"""`nn` and `optim` beside PyTorch's, in float64."""

from types import SimpleNamespace

import numpy as np
import plait as pt
import pytest
import safetensors.torch
import torch
from numpy.testing import assert_allclose

PLAIT = SimpleNamespace(xp=pt, nn=pt.nn, f=pt.nn, optim=pt.optim, schedules=pt.optim)
TORCH = SimpleNamespace(
    xp=torch,
    nn=torch.nn,
    f=torch.nn.functional,
    optim=torch.optim,
    schedules=torch.optim.lr_scheduler,
)
rng = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def in_float64():
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    with pt.set_default_float(pt.float64):
        yield
    torch.set_default_dtype(torch.float32)


def normal(*shape):
    return rng.normal(size=shape)


def converted(library, value, tracked):
    if isinstance(value, tuple):
        return tuple(converted(library, item, tracked) for item in value)
    if not isinstance(value, np.ndarray):
        return value
    array = library.xp.asarray(value, copy=True)
    if tracked is not None and value.dtype == np.float64:
        tracked.append(array.require_grad() if library is PLAIT else array.requires_grad_())
    return array


def leaves(value):
    if isinstance(value, tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return [] if value is None else [value]


def as_numpy(x):
    return x.detach().numpy().copy() if isinstance(x, torch.Tensor) else np.array(x)


def outcome(library, f, args, kwargs, parameters=()):
    """The results, and the gradients of the arguments and the parameters."""
    tracked = list(parameters)
    kwargs = {name: converted(library, value, None) for name, value in kwargs.items()}
    results = leaves(f(*converted(library, args, tracked), **kwargs))
    sum(library.xp.sum(library.xp.sin(result)) for result in results).backward()
    return [as_numpy(x) for x in [*results, *(x.grad for x in tracked)]]


def assert_same(ours, theirs):
    for a, b in zip(ours, theirs, strict=True):
        assert a.shape == b.shape
        assert_allclose(a, b, rtol=1e-9, atol=1e-11)


def twins(make, folder):
    """A module in each library, with PyTorch's weights passed through a file."""
    ours, theirs = make(PLAIT), make(TORCH)
    safetensors.torch.save_model(theirs, folder / "weights.safetensors")
    ours.load_state_dict(pt.load(folder / "weights.safetensors"))
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert [name for name, _ in ours.named_parameters()] == [
        name for name, _ in theirs.named_parameters()
    ]
    return ours, theirs


def layer(name, *args, inputs, call=None, **kwargs):
    return pytest.param(
        lambda library: getattr(library.nn, name)(*args, **kwargs),
        tuple(inputs),
        call or {},
        id=name,
    )


IMAGES = normal(2, 4, 7, 6)
SEQUENCE = normal(5, 3, 4)
QKV = [normal(5, 3, 8), normal(6, 3, 8), normal(6, 3, 8)]
HIDDEN = np.triu(np.ones((5, 6), bool), 1)
PADDING = np.arange(6) >= np.array([[6], [3], [1]])
ACTIVATIONS = """ELU GELU GLU Hardswish Hardtanh LeakyReLU LogSigmoid Mish ReLU ReLU6 SELU
    Sigmoid SiLU Softplus Tanh Identity Flatten"""
LAYERS = [
    layer("Linear", 4, 3, inputs=[SEQUENCE]),
    layer("Linear", 4, 3, bias=False, inputs=[normal(4)]),
    layer("Conv1d", 3, 6, 2, stride=2, padding=1, groups=3, inputs=[SEQUENCE]),
    layer("Conv2d", 4, 6, (3, 2), (2, 1), (1, 0), 2, 2, inputs=[IMAGES]),
    layer("Conv2d", 4, 4, 3, padding="same", dilation=2, groups=4, bias=False, inputs=[IMAGES[0]]),
    layer("Conv3d", 2, 3, 2, padding=1, inputs=[IMAGES[None]]),
    layer("ConvTranspose1d", 3, 2, 3, 1, 0, 1, dilation=2, inputs=[SEQUENCE]),
    layer("ConvTranspose2d", 4, 6, 3, 2, 1, 1, 2, inputs=[IMAGES]),
    layer("ConvTranspose2d", 4, 4, (2, 3), (3, 1), (0, 2), (2, 0), 4, inputs=[IMAGES]),
    layer("ConvTranspose3d", 2, 3, 2, 2, inputs=[IMAGES[None]]),
    layer("Embedding", 5, 3, padding_idx=-2, inputs=[np.array([[3, 0, 4], [4, 4, 3]])]),
    layer("BatchNorm1d", 4, inputs=[normal(6, 4)]),
    layer("BatchNorm2d", 4, momentum=0.3, inputs=[IMAGES]),
    layer("BatchNorm3d", 2, affine=False, track_running_stats=False, inputs=[IMAGES[None]]),
    layer("LayerNorm", (7, 6), inputs=[IMAGES]),
    layer("LayerNorm", 4, bias=False, inputs=[SEQUENCE * 1e-3]),
    layer("RMSNorm", 4, inputs=[SEQUENCE * 1e-8]),
    layer("GroupNorm", 2, 4, inputs=[IMAGES]),
    layer("MaxPool2d", 3, 2, 1, ceil_mode=True, inputs=[IMAGES]),
    layer("AvgPool2d", 3, 2, 1, ceil_mode=True, inputs=[IMAGES]),
    layer("AdaptiveAvgPool2d", (3, 4), inputs=[IMAGES]),
    layer("AdaptiveMaxPool1d", 3, inputs=[SEQUENCE]),
    layer("MultiheadAttention", 8, 2, inputs=QKV),
    layer(
        "MultiheadAttention",
        8,
        2,
        inputs=QKV,
        call={"attn_mask": HIDDEN, "key_padding_mask": PADDING},
    ),
    layer(
        "MultiheadAttention",
        8,
        2,
        inputs=QKV,
        call={"attn_mask": normal(6, 5, 6), "average_attn_weights": False},
    ),
    layer(
        "MultiheadAttention",
        8,
        4,
        bias=False,
        inputs=[x[:, 0] for x in QKV],
        call={"key_padding_mask": PADDING[1]},
    ),
    layer(
        "MultiheadAttention",
        8,
        2,
        kdim=4,
        vdim=4,
        batch_first=True,
        inputs=[QKV[0], SEQUENCE, SEQUENCE],
        call={"need_weights": False},
    ),
    layer("LSTM", 4, 6, inputs=[SEQUENCE]),
    layer(
        "LSTM",
        4,
        6,
        2,
        batch_first=True,
        bidirectional=True,
        inputs=[SEQUENCE, (normal(4, 5, 6), normal(4, 5, 6))],
    ),
    layer("GRU", 4, 6, 2, bidirectional=True, inputs=[SEQUENCE]),
    layer("GRU", 4, 6, bias=False, inputs=[SEQUENCE[0], normal(1, 6)]),
    layer("LSTMCell", 4, 6, inputs=[SEQUENCE[0], (normal(3, 6), normal(3, 6))]),
    layer("GRUCell", 4, 6, inputs=[SEQUENCE[0]]),
    *(
        layer(
            name,
            inputs=[np.append(normal(15) * 4, [0, 1, -1, 6, 25, -900, 900, 2, 4]).reshape(2, 2, 6)],
        )
        for name in ACTIVATIONS.split()
    ),
    *(layer(name, dim=1, inputs=[IMAGES]) for name in ["Softmax", "LogSoftmax"]),
]


@pytest.mark.parametrize(("make", "inputs", "call"), LAYERS)
def test_layers(make, inputs, call, tmp_path):
    modules = twins(make, tmp_path)
    for is_training in (True, False):
        found = []
        for library, module in zip((PLAIT, TORCH), modules, strict=True):
            module.train(is_training).zero_grad()
            found.append(outcome(library, module, inputs, call, module.parameters()))
            found[-1] += map(as_numpy, module.state_dict().values())
        assert_same(*found)


def test_hardsigmoid():
    """Values only, as PyTorch's gradient has 1/6 in single precision."""
    x = np.linspace(-4, 4, 17)
    assert_same(
        [as_numpy(pt.nn.Hardsigmoid()(x))], [as_numpy(torch.nn.Hardsigmoid()(torch.asarray(x)))]
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda nn: nn.Linear(300, 200),
        lambda nn: nn.Conv2d(30, 200, 3, groups=2),
        lambda nn: nn.ConvTranspose2d(30, 200, 3),
        lambda nn: nn.Embedding(50, 50),
        lambda nn: nn.MultiheadAttention(64, 2),
        lambda nn: nn.GRU(30, 100),
        lambda nn: nn.BatchNorm2d(5),
    ],
)
def test_initial_distributions(make):
    for ours, theirs in zip(
        make(pt.nn).state_dict().values(), make(torch.nn).state_dict().values(), strict=True
    ):
        assert np.std(as_numpy(ours)) == pytest.approx(np.std(as_numpy(theirs)), rel=0.15)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(
            (name, {})
            for name in [
                "uniform_",
                "normal_",
                "xavier_uniform_",
                "kaiming_uniform_",
                "orthogonal_",
            ]
        ),
        ("trunc_normal_", {"mean": 1, "std": 2, "a": 0, "b": 5}),
        ("xavier_normal_", {"gain": 2}),
        ("kaiming_normal_", {"mode": "fan_out", "nonlinearity": "tanh"}),
    ],
)
def test_initialisers(name, options):
    ours, theirs = (
        np.quantile(
            as_numpy(getattr(library.nn.init, name)(library.xp.empty((90, 200, 3)), **options)),
            [0.02, 0.3, 0.7, 0.98],
        )
        for library in (PLAIT, TORCH)
    )
    assert_allclose(ours, theirs, atol=0.02 * np.ptp(theirs))


LABELS = np.array([[0, 3, -100, 2], [1, 1, 4, -100]])
SCORES = normal(2, 5, 4)
CHANCES = rng.uniform(0.05, 0.95, (2, 2, 5, 4))
CLASS_WEIGHTS = rng.uniform(1, 2, 5)
HEADS = (normal(2, 4, 5, 8), normal(2, 4, 6, 8), normal(2, 4, 6, 3))
FUNCTIONS = [
    *(
        (name, args, {"reduction": reduction, **options})
        for reduction in ("mean", "sum", "none")
        for name, args, options in [
            ("cross_entropy", (SCORES, LABELS), {}),
            ("cross_entropy", (SCORES, LABELS), {"weight": CLASS_WEIGHTS, "label_smoothing": 0.2}),
            ("cross_entropy", (SCORES, np.abs(LABELS) % 5), {"ignore_index": 1}),
            (
                "cross_entropy",
                (SCORES, CHANCES[0]),
                {"weight": CLASS_WEIGHTS, "label_smoothing": 0.1},
            ),
            ("cross_entropy", (normal(5), np.array(2)), {}),
            ("nll_loss", (SCORES, LABELS), {"weight": CLASS_WEIGHTS}),
            ("mse_loss", (SCORES, CHANCES[0]), {}),
            ("l1_loss", (SCORES, CHANCES[0]), {}),
            ("huber_loss", (SCORES, CHANCES[0]), {"delta": 0.7}),
            ("smooth_l1_loss", (SCORES, CHANCES[0]), {"beta": 0.7}),
            ("binary_cross_entropy", tuple(CHANCES), {"weight": CLASS_WEIGHTS[:4]}),
            (
                "binary_cross_entropy_with_logits",
                (SCORES * 300, CHANCES[0]),
                {"pos_weight": CLASS_WEIGHTS[:4]},
            ),
        ]
    ),
    ("kl_div", (SCORES, CHANCES[0]), {"reduction": "batchmean"}),
    ("kl_div", (SCORES, CHANCES[0]), {"reduction": "sum", "log_target": True}),
    ("scaled_dot_product_attention", HEADS, {}),
    ("scaled_dot_product_attention", HEADS, {"is_causal": True, "scale": 0.3}),
    ("scaled_dot_product_attention", HEADS, {"attn_mask": HIDDEN}),
    ("scaled_dot_product_attention", HEADS, {"attn_mask": normal(4, 1, 6)}),
    (
        "scaled_dot_product_attention",
        (HEADS[0], HEADS[1][:, :2], HEADS[2][:, :2]),
        {"enable_gqa": True},
    ),
]


@pytest.mark.parametrize(("name", "args", "options"), FUNCTIONS, ids=[row[0] for row in FUNCTIONS])
def test_functions(name, args, options):
    assert_same(
        *(outcome(library, getattr(library.f, name), args, options) for library in (PLAIT, TORCH))
    )


def convolutional_net(library):
    nn = library.nn
    return nn.Sequential(
        nn.Conv2d(1, 8, 3, padding=1),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(8, 16, 3, stride=2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(144, 10),
    )


def transformer(library):
    nn, f = library.nn, library.f

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norms = nn.ModuleList([nn.LayerNorm(16), nn.LayerNorm(16)])
            self.attention = nn.MultiheadAttention(16, 4, batch_first=True)
            self.mlp = nn.Sequential(nn.Linear(16, 64), nn.GELU(), nn.Linear(64, 16))

        def forward(self, x):
            h = self.norms[0](x)
            future = library.xp.asarray(np.triu(np.ones((12, 12), bool), 1))
            x = x + self.attention(h, h, h, attn_mask=future, need_weights=False)[0]
            return x + self.mlp(self.norms[1](x))

    class Transformer(nn.Module):
        def __init__(self):
            super().__init__()
            self.tokens = nn.Embedding(10, 16)
            self.positions = nn.Parameter(library.xp.zeros((12, 16)))
            self.blocks = nn.Sequential(Block(), Block())
            self.head = nn.Linear(16, 10, bias=False)
            self.head.weight = self.tokens.weight

        def forward(self, x):
            return self.head(f.silu(self.blocks(self.tokens(x) + self.positions))).mT

    return Transformer()


def recurrent_net(library):
    class Reader(library.nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm = library.nn.LSTM(5, 16, 2, batch_first=True)
            self.head = library.nn.Linear(16, 10)

        def forward(self, x):
            return self.head(self.lstm(x)[0][:, -1])

    return Reader()


def losses(library, model, optimizer, batches, schedule=None, wrap=lambda f: f):
    clip = pt.optim.clip_grad_norm_ if library is PLAIT else torch.nn.utils.clip_grad_norm_

    @wrap
    def step(x, y):
        optimizer.zero_grad()
        loss = library.f.cross_entropy(model(x), y)
        loss.backward()
        clip(model.parameters(), 2.0)
        optimizer.step()
        if schedule:
            schedule.step()
        return loss

    return [step(*converted(library, batches[i % len(batches)], None)).item() for i in range(50)]


@pytest.mark.parametrize("wrap", [lambda f: f, pt.compile], ids=["eager", "compiled"])
@pytest.mark.parametrize(
    ("make", "draw"),
    [
        (convolutional_net, lambda: (normal(8, 1, 14, 14), rng.integers(10, size=8))),
        (transformer, lambda: tuple(rng.integers(10, size=(2, 4, 12)))),
        (recurrent_net, lambda: (normal(8, 15, 5), rng.integers(10, size=8))),
    ],
    ids=["convolutional", "transformer", "lstm"],
)
def test_training_follows_pytorch(make, draw, wrap, tmp_path):
    ours, theirs = twins(make, tmp_path)
    batches = [draw() for _ in range(5)]
    expected = losses(TORCH, theirs, torch.optim.Adam(theirs.parameters(), 1e-2), batches)
    actual = losses(PLAIT, ours, pt.optim.Adam(ours.parameters(), 1e-2), batches, wrap=wrap)
    assert expected[-1] < 0.8 * expected[0]
    assert_allclose(actual, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "options", "schedule", "arguments"),
    [
        ("SGD", {"lr": 0.1}, "StepLR", (7, 0.5)),
        (
            "SGD",
            {"lr": 0.1, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1},
            "MultiStepLR",
            ([3, 20],),
        ),
        ("SGD", {"lr": 0.1, "momentum": 0.8, "nesterov": True}, "ExponentialLR", (0.95,)),
        ("Adam", {"weight_decay": 0.1, "betas": (0.8, 0.9), "amsgrad": True}, "LinearLR", ()),
        ("AdamW", {}, "CosineAnnealingLR", (40, 1e-4)),
        ("AdamW", {"eps": 0.1, "weight_decay": 3}, "LambdaLR", (lambda step: 1 / (1 + step),)),
    ],
)
def test_optimisers_and_schedules(name, options, schedule, arguments, tmp_path):
    models = twins(lambda library: library.nn.Linear(6, 3), tmp_path)
    batches = [(normal(8, 6), rng.integers(3, size=8)) for _ in range(3)]
    found = []
    for library, model, wrap in zip((PLAIT, TORCH), models, (pt.compile, lambda f: f), strict=True):
        groups = [
            {"params": [model.weight]},
            {"params": [model.bias], "lr": 0.05, "weight_decay": 0},
        ]
        optimizer = getattr(library.optim, name)(groups, **options)
        found.append(
            losses(
                library,
                model,
                optimizer,
                batches,
                getattr(library.schedules, schedule)(optimizer, *arguments),
                wrap,
            )
        )
    assert_allclose(*found, rtol=1e-11)

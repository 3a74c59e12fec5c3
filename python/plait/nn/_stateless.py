"""Functions as modules, which keep the arguments that they are made with."""

from __future__ import annotations

import math
from collections.abc import Callable

from plait import _core
from plait._core import Array, _nn

TYPE_CHECKING = False  # Importing `typing` would take a quarter of the time of `import plait`.
if TYPE_CHECKING:
    from typing import Any


def _as_module(function: Callable[..., Array], name: str) -> type[Any]:
    class Applied(_nn.Module):
        def __init__(self, *args: Any, inplace: bool = False, **kwargs: Any) -> None:
            super().__init__()
            self.args = args
            self.kwargs = {"axis" if key == "dim" else key: value for key, value in kwargs.items()}

        def forward(self, *inputs: Any) -> Array:
            return function(*inputs, *self.args, **self.kwargs)

    Applied.__name__ = Applied.__qualname__ = name
    Applied.__doc__ = (
        f"`{function.__name__.lstrip('_')}`, with its other arguments given in advance."
    )
    return Applied


def _identity(x: Array) -> Array:
    return x


def _flatten(x: Array, start_dim: int = 1, end_dim: int = -1) -> Array:
    first, last = (range(x.ndim)[axis] for axis in (start_dim, end_dim))
    merged = math.prod(x.shape[first : last + 1])
    return _core.reshape(x, (*x.shape[:first], merged, *x.shape[last + 1 :]))


Identity = _as_module(_identity, "Identity")
Flatten = _as_module(_flatten, "Flatten")

ELU = _as_module(_nn.elu, "ELU")
GELU = _as_module(_nn.gelu, "GELU")
GLU = _as_module(_nn.glu, "GLU")
Hardsigmoid = _as_module(_nn.hardsigmoid, "Hardsigmoid")
Hardswish = _as_module(_nn.hardswish, "Hardswish")
Hardtanh = _as_module(_nn.hardtanh, "Hardtanh")
LeakyReLU = _as_module(_nn.leaky_relu, "LeakyReLU")
LogSigmoid = _as_module(_nn.logsigmoid, "LogSigmoid")
LogSoftmax = _as_module(_nn.log_softmax, "LogSoftmax")
Mish = _as_module(_nn.mish, "Mish")
ReLU = _as_module(_nn.relu, "ReLU")
ReLU6 = _as_module(_nn.relu6, "ReLU6")
SELU = _as_module(_nn.selu, "SELU")
Sigmoid = _as_module(_nn.sigmoid, "Sigmoid")
SiLU = _as_module(_nn.silu, "SiLU")
Softmax = _as_module(_nn.softmax, "Softmax")
Softplus = _as_module(_nn.softplus, "Softplus")
Tanh = _as_module(_core.tanh, "Tanh")

MaxPool1d = MaxPool2d = MaxPool3d = _as_module(_nn.max_pool, "MaxPool")
AvgPool1d = AvgPool2d = AvgPool3d = _as_module(_nn.avg_pool, "AvgPool")
AdaptiveMaxPool1d = AdaptiveMaxPool2d = AdaptiveMaxPool3d = _as_module(
    _nn.adaptive_max_pool, "AdaptiveMaxPool"
)
AdaptiveAvgPool1d = AdaptiveAvgPool2d = AdaptiveAvgPool3d = _as_module(
    _nn.adaptive_avg_pool, "AdaptiveAvgPool"
)

BCELoss = _as_module(_nn.binary_cross_entropy, "BCELoss")
BCEWithLogitsLoss = _as_module(_nn.binary_cross_entropy_with_logits, "BCEWithLogitsLoss")
CrossEntropyLoss = _as_module(_nn.cross_entropy, "CrossEntropyLoss")
HuberLoss = _as_module(_nn.huber_loss, "HuberLoss")
KLDivLoss = _as_module(_nn.kl_div, "KLDivLoss")
L1Loss = _as_module(_nn.l1_loss, "L1Loss")
MSELoss = _as_module(_nn.mse_loss, "MSELoss")
NLLLoss = _as_module(_nn.nll_loss, "NLLLoss")
SmoothL1Loss = _as_module(_nn.smooth_l1_loss, "SmoothL1Loss")

"""Plain NumPy versions of the ops that NumPy lacks."""

import itertools
import math

import numpy as np

erf = np.vectorize(math.erf, otypes=[np.float64])
lgamma = np.vectorize(math.lgamma, otypes=[np.float64])


def scatter_add(x, indices, values, axis):
    x = x.copy()
    np.add.at(x, (*[slice(None)] * axis, indices), values)
    return x


def softmax(x, axis=-1):
    e = np.exp(x - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def log_softmax(x, axis=-1):
    return np.log(softmax(x, axis))


def gelu(x, approximate="none"):
    if approximate == "tanh":
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * (1 + erf(x / math.sqrt(2)))


def layer_norm(x, weight=1, bias=0, axis=-1, eps=1e-5):
    axes = tuple(range(axis % x.ndim, x.ndim))
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(
        x.var(axes, keepdims=True) + eps
    ) * weight + bias


def batch_norm(x, mean, variance, weight, bias):
    return (
        ((x.T.swapaxes(-1, -2) - mean) / np.sqrt(variance + 1e-5) * weight + bias)
        .swapaxes(-1, -2)
        .T
    )


def cross_entropy(logits, labels):
    return -np.take_along_axis(log_softmax(logits, 1), labels[:, None], 1).mean()


def taps(x, size, stride, padding, dilation, fill):
    """Each tap's position in the window, with the pixels that it sees at every place."""
    rank = x.ndim - 2
    size, stride, dilation = (np.broadcast_to(v, rank) for v in (size, stride, dilation))
    widths = np.resize(padding, (2, rank)).T
    x = np.pad(x, [(0, 0), (0, 0), *widths], constant_values=fill)
    places = (np.array(x.shape[2:]) - (size - 1) * dilation - 1) // stride + 1
    for tap in itertools.product(*map(range, size)):
        starts = tap * dilation
        yield tap, x[(..., *map(slice, starts, starts + (places - 1) * stride + 1, stride))]


def conv(x, weight, bias=0, stride=1, padding=0, dilation=1, groups=1):
    total = 0
    for tap, pixels in taps(x, weight.shape[2:], stride, padding, dilation, 0):
        w = weight[(..., *tap)].reshape(groups, -1, weight.shape[1])
        grouped = pixels.reshape(len(x), groups, w.shape[2], math.prod(pixels.shape[2:]))
        total = total + (w @ grouped).reshape(len(x), len(weight), *pixels.shape[2:])
    return total + np.reshape(bias, (-1,) + (1,) * (x.ndim - 2))


def max_pool(x, kernel_size, stride=None, padding=0, dilation=1):
    seen = taps(x, kernel_size, stride or kernel_size, padding, dilation, -np.inf)
    return np.max([pixels for _, pixels in seen], 0)


def avg_pool(x, kernel_size, stride=None, padding=0, count_include_pad=True):
    seen = taps(
        x, kernel_size, stride or kernel_size, padding, 1, 0 if count_include_pad else np.nan
    )
    return np.nanmean([pixels for _, pixels in seen], 0)


def assigned(x, value, key):
    """`x` with a part replaced. It works on arrays of either library."""
    x = x + 0
    x[key] = value
    return x


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softplus(x):
    return np.log1p(np.exp(x))


def elu(x, alpha=1):
    return np.where(x > 0, x, alpha * np.expm1(x))


ACTIVATIONS = {
    "silu": lambda x: x * sigmoid(x),
    "mish": lambda x: x * np.tanh(softplus(x)),
    "leaky_relu": lambda x: np.maximum(x, x / 100),
    "elu": elu,
    "selu": lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772),
    "softplus": softplus,
    "logsigmoid": lambda x: -softplus(-x),
    "hardtanh": lambda x: np.clip(x, -1, 1),
    "relu6": lambda x: np.clip(x, 0, 6),
    "hardsigmoid": lambda x: np.clip(x + 3, 0, 6) / 6,
    "hardswish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "glu": lambda x: x[..., :3] * sigmoid(x[..., 3:]),
}


def huber(x, y):
    return np.where(np.abs(x - y) < 1, (x - y) ** 2 / 2, np.abs(x - y) - 0.5)


def binary_cross_entropy(p, y):
    return -y * np.log(p) - (1 - y) * np.log(1 - p)


# Before they are reduced.
LOSSES = {
    "mse_loss": lambda x, y: (x - y) ** 2,
    "l1_loss": lambda x, y: np.abs(x - y),
    "huber_loss": huber,
    "smooth_l1_loss": huber,
    "binary_cross_entropy": binary_cross_entropy,
    "binary_cross_entropy_with_logits": lambda x, y: binary_cross_entropy(sigmoid(x), y),
    "kl_div": lambda x, y: y * (np.log(y) - x),
}


def nll_loss(x, labels, ignore_index):
    return -x[np.arange(len(x)), labels][labels != ignore_index].mean()


def rms_norm(x, weight, eps):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + eps) * weight


def group_norm(x, num_groups):
    return layer_norm(x.reshape(len(x), num_groups, -1)).reshape(x.shape)


def conv_transpose(x, weight, stride=1, padding=0, output_padding=0):
    """For one spatial axis."""
    size = weight.shape[2]
    result = np.zeros((len(x), weight.shape[1], (x.shape[2] - 1) * stride + size + output_padding))
    for i in range(x.shape[2]):
        result[..., i * stride : i * stride + size] += np.tensordot(x[..., i], weight, 1)
    return result[..., padding : result.shape[2] - padding]


def adaptive_pool(reduce, x, output_size):
    """For one spatial axis."""
    edges = np.arange(output_size + 1) * x.shape[2] / output_size
    windows = [x[..., math.floor(a) : math.ceil(b)] for a, b in itertools.pairwise(edges)]
    return np.stack([reduce(window, -1) for window in windows], -1)


def scaled_dot_product_attention(q, k, v, bias=0, is_causal=False):
    scores = q @ k.mT / math.sqrt(q.shape[-1]) + bias
    hidden = np.triu(np.ones(scores.shape[-2:], bool), 1) & is_causal
    with np.errstate(divide="ignore"):
        return softmax(np.where(hidden, -np.inf, scores)) @ v

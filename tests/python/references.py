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

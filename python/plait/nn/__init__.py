"""Modules and the functions that they are made of. Names, layouts and defaults follow PyTorch's."""

from plait._core._nn import *
from plait.nn import init as init
from plait.nn._containers import *
from plait.nn._stateless import *

BatchNorm1d = BatchNorm2d = BatchNorm3d = BatchNorm
conv1d = conv2d = conv3d = conv
conv_transpose1d = conv_transpose2d = conv_transpose3d = conv_transpose
max_pool1d = max_pool2d = max_pool3d = max_pool
avg_pool1d = avg_pool2d = avg_pool3d = avg_pool

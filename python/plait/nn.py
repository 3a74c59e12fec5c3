"""The functions that networks are made of. Names, layouts and defaults follow PyTorch's."""

from plait._core._nn import *

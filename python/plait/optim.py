"""Optimisers, whose steps can be part of a compiled function."""

from plait._core._optim import *

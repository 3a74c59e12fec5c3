"""The order in which training goes through its data."""

from plait._core._data import Sampler as Sampler

"""Discrete Fourier transforms of any length."""

from plait._core._fft import *

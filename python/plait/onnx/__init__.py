"""Models read from ONNX files."""

from plait._core._onnx import *

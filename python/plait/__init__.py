"""Arrays, derivatives of any order, and a compiler that trains models and runs ONNX files."""

from plait import nn as nn
from plait import onnx as onnx
from plait import optim as optim
from plait._core import *
from plait._transforms import compile as compile
from plait._transforms import grad as grad
from plait._transforms import value_and_grad as value_and_grad

__version__ = version()

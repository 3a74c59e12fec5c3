"""Arrays, derivatives of any order, and a compiler that trains models and runs ONNX files."""

from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from plait._core import *
from plait._custom import custom_jvp as custom_jvp
from plait._custom import custom_vjp as custom_vjp
from plait._inspection import Info as __array_namespace_info__  # noqa: F401
from plait._transforms import check_grads as check_grads
from plait._transforms import checkpoint as checkpoint
from plait._transforms import compile as compile
from plait._transforms import cond as cond
from plait._transforms import grad as grad
from plait._transforms import hessian as hessian
from plait._transforms import jacfwd as jacfwd
from plait._transforms import jacobian as jacobian
from plait._transforms import jvp as jvp
from plait._transforms import value_and_grad as value_and_grad
from plait._transforms import vjp as vjp
from plait._transforms import vmap as vmap

__version__ = version()
__array_api_version__ = "2025.12"
newaxis = None
jacrev = jacobian

# A namespace is imported when it is first used.
_NAMESPACES = ("data", "distributed", "fft", "linalg", "nn", "onnx", "optim", "random")
TYPE_CHECKING = False
if TYPE_CHECKING:
    from plait import data as data
    from plait import distributed as distributed
    from plait import fft as fft
    from plait import linalg as linalg
    from plait import nn as nn
    from plait import onnx as onnx
    from plait import optim as optim
    from plait import random as random
else:

    def __getattr__(name: str) -> object:
        if name not in _NAMESPACES:
            raise AttributeError(f"module 'plait' has no attribute {name!r}")
        __import__(f"plait.{name}")
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *_NAMESPACES})


del TYPE_CHECKING

"""Linear algebra on the last two axes, batched over the others."""

from plait._core._linalg import *

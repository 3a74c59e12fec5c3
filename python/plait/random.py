"""Counter-based random numbers. With no key, a function takes the default generator's next."""

from plait._core._random import *

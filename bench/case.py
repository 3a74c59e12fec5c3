"""What a benchmark case is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# Takes the number of the call, to pick among several inputs, and waits for its result.
Call = Callable[[int], Any]
# Takes a system's name and a thread count. It imports and makes inputs, and returns the part that
# counts as starting up: loading, and whatever gives the function to call.
Prepare = Callable[[str, int], Callable[[], Call]]


@dataclass(frozen=True)
class Timed:
    """The result of a call that measures itself."""

    result: Any
    seconds: float


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    peers: tuple[str, ...]
    prepare: Prepare
    # For the floor: the arithmetic of the best permitted algorithm, and the bytes it must touch.
    operations: float = 0
    traffic: float = 0
    # The model file that it needs, by its name in models.py.
    model: str | None = None
    # Whether a call is only timed on a system that has just started.
    is_single_use: bool = False
    # Whether systems agree only on the distribution of its result.
    is_random: bool = False
    # Whether one rounding that falls the other way changes the rest, so that they agree on average.
    is_quantised: bool = False

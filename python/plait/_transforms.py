"""The call shapes of the transforms. The compiled module does the work."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from plait._core import PlanCache, value_and_gradient


def compile(f: Callable[..., Any]) -> Callable[..., Any]:
    """Returns a function that does what `f` does, as fused kernels.

    `f` is traced once for each kind of arguments: their nesting, each array's shape, strides and
    dtype, and each integer, bool and string. Floats are inputs, as arrays are. The result sees
    later writes to the arrays that `f` captured, and `f` may write to those and to its arguments.
    Anything else that `f` captured is fixed when it is traced.
    """
    plans = PlanCache()

    @functools.wraps(f)
    def compiled(*args: Any, **kwargs: Any) -> Any:
        return plans.call(f, args, kwargs)

    vars(compiled)["plans"] = plans
    return compiled


def value_and_grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Returns a function that gives `f`'s result and its gradient for the chosen arguments.

    Those are arrays, or tuples, lists and dicts of them. `f` returns a floating array of no axes
    or, with `has_aux`, a pair of that and anything else.
    """
    chosen = [argnums] if isinstance(argnums, int) else list(argnums)

    @functools.wraps(f)
    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        if len({i % len(args) for i in chosen if -len(args) <= i < len(args)}) != len(chosen):
            raise TypeError(
                f"grad: argnums {argnums} must name distinct ones of {len(args)} arguments"
            )

        def of_chosen(*tracked: Any) -> Any:
            merged = list(args)
            for i, argument in zip(chosen, tracked, strict=True):
                merged[i] = argument
            return f(*merged, **kwargs)

        value, gradients = value_and_gradient(of_chosen, tuple(args[i] for i in chosen), has_aux)
        return value, gradients[0] if isinstance(argnums, int) else gradients

    return both


def grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """Like `value_and_grad`, but gives the gradient alone, or `(gradient, aux)` with `has_aux`."""
    both = value_and_grad(f, argnums, has_aux)

    @functools.wraps(f)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, gradients = both(*args, **kwargs)
        return (gradients, value[1]) if has_aux else gradients

    return gradient

"""Functions with derivatives of the user's own. Either rule serves both modes."""

from __future__ import annotations

import abc
import functools
from collections.abc import Sequence

from plait._core import _transforms as core
from plait._transforms import Function, Partial

TYPE_CHECKING = False  # Importing `typing` would take a quarter of the time of `import plait`.
if TYPE_CHECKING:
    from typing import Any


class Custom(abc.ABC):
    def __init__(self, f: Function, nondiff_argnums: Sequence[int] = ()) -> None:
        functools.update_wrapper(self, f, updated=())
        self.f = f
        self.nondiff_argnums = sorted(nondiff_argnums)
        self.rules: tuple[Function, ...] = ()

    @abc.abstractmethod
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    def split(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Partial, list[Any]]:
        """The call as a function of the differentiable arguments, and the other arguments."""
        if not self.rules:
            raise TypeError(f"{type(self).__name__}: the function has not been given its rule")
        if kwargs or getattr(self.f, "__defaults__", None):
            import inspect  # Slow, and rarely needed.

            bound = inspect.signature(self.f).bind(*args, **kwargs)
            bound.apply_defaults()
            if bound.kwargs:
                raise TypeError(f"{type(self).__name__}: a rule cannot take keyword-only arguments")
            args = bound.args
        chosen = [i for i in range(len(args)) if i not in self.nondiff_argnums]
        return Partial(self.f, args, {}, chosen), [args[i] for i in self.nondiff_argnums]


class custom_jvp(Custom):
    """Wraps a function, whose derivative `defjvp` then gives."""

    def defjvp(self, rule: Function) -> Function:
        """`rule(*nondiff_args, primals, tangents)` gives the result and its tangent."""
        self.rules = (rule,)
        return rule

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        call, fixed = self.split(args, kwargs)
        return core.custom_jvp(call, functools.partial(self.rules[0], *fixed), call.primals)


class custom_vjp(Custom):
    """Wraps a function, whose derivative `defvjp` then gives."""

    def defvjp(self, fwd: Function, bwd: Function) -> None:
        """`fwd(*args)` gives the result and some residuals. `bwd(*nondiff_args, residuals,
        gradient)` gives a tuple with the gradient of each other argument, or None for zero.
        """
        self.rules = (fwd, bwd)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        call, fixed = self.split(args, kwargs)
        fwd, bwd = self.rules
        forward = Partial(fwd, call.args, {}, call.chosen)
        return core.custom_vjp(call, forward, functools.partial(bwd, *fixed), call.primals)

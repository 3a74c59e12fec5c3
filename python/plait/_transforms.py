"""The call shapes of the transforms. The compiled module does the work."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from plait._core import PlanCache
from plait._core import _transforms as core

TYPE_CHECKING = False  # Importing `typing` would take a quarter of the time of `import plait`.
if TYPE_CHECKING:
    from typing import Any

Function = Callable[..., "Any"]
Argnums = int | Sequence[int]


def compile(f: Function) -> Function:
    """Returns a function that does what `f` does, as fused kernels.

    `f` is traced once for each kind of arguments: their nesting, each array's shape, strides and
    dtype, and each integer, bool and string. Floats are inputs, as arrays are. The result sees
    later writes to the arrays that `f` captured, and `f` may write to those and to its arguments.
    Anything else that `f` captured is fixed when it is traced.
    """
    plans = PlanCache()

    @functools.wraps(f, updated=())
    def compiled(*args: Any, **kwargs: Any) -> Any:
        return plans.call(f, args, kwargs)

    vars(compiled)["plans"] = plans
    return compiled


class Partial:
    """A call, seen as one of a function of the chosen arguments alone: one of them, or a tuple.

    Any auxiliary result is kept aside, so it can be any object.
    """

    def __init__(
        self,
        f: Function,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        argnums: Argnums,
        has_aux: bool = False,
    ) -> None:
        self.f, self.args, self.kwargs, self.has_aux = f, args, kwargs, has_aux
        self.is_single = isinstance(argnums, int)
        self.chosen = [argnums] if isinstance(argnums, int) else list(argnums)
        count = len(args)
        if len({i % count for i in self.chosen if -count <= i < count}) != len(self.chosen):
            raise TypeError(f"argnums {argnums} must name distinct ones of {count} arguments")
        self.primals = (
            args[self.chosen[0]] if self.is_single else tuple(args[i] for i in self.chosen)
        )
        self.aux: Any = None

    def __call__(self, primals: Any) -> Any:
        merged = list(self.args)
        for i, argument in zip(self.chosen, [primals] if self.is_single else primals, strict=True):
            merged[i] = argument
        result = self.f(*merged, **self.kwargs)
        if not self.has_aux:
            return result
        if not isinstance(result, tuple) or len(result) != 2:
            raise TypeError("with has_aux, the function must return a pair")
        self.aux = result[1]
        return result[0]

    def with_aux(self, result: Any) -> Any:
        return (result, self.aux) if self.has_aux else result


def value_and_grad(
    f: Function, argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Returns a function that gives `f`'s result and its gradient for the chosen arguments.

    Those are arrays, or tuples, lists and dicts of them. `f` returns a floating array of no axes
    or, with `has_aux`, a pair of that and anything else.
    """

    @functools.wraps(f, updated=())
    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        call = Partial(f, args, kwargs, argnums, has_aux)
        value, gradients = core.value_and_grad(call, call.primals)
        return call.with_aux(value), gradients

    return both


def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Like `value_and_grad`, but gives the gradient alone, or `(gradient, aux)` with `has_aux`."""
    both = value_and_grad(f, argnums, has_aux)

    @functools.wraps(f, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, gradients = both(*args, **kwargs)
        return (gradients, value[1]) if has_aux else gradients

    return gradient


def jvp(
    f: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """Gives `f(*primals)`, its derivative along `tangents`, and with `has_aux` the rest."""
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp: primals and tangents must be tuples, with an item for each argument")
    call = Partial(f, primals, {}, range(len(primals)), has_aux)
    both = core.jvp(call, call.primals, tangents)
    return (*both, call.aux) if has_aux else both


def vjp(f: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Gives `f(*primals)`, a function from a gradient of that to a tuple with one for each primal,
    and with `has_aux` the rest. The function can be called many times.
    """
    call = Partial(f, primals, {}, range(len(primals)), has_aux)
    result, go_back = core.vjp(call, call.primals)

    def pull_back(gradient: Any) -> Any:
        return go_back(gradient)

    return (result, pull_back, call.aux) if has_aux else (result, pull_back)


def _jacobian(f: Function, argnums: Argnums, has_aux: bool, is_forward: bool) -> Function:
    @functools.wraps(f, updated=())
    def derivatives(*args: Any, **kwargs: Any) -> Any:
        call = Partial(f, args, kwargs, argnums, has_aux)
        return call.with_aux(core.jacobian(call, call.primals, is_forward))

    return derivatives


def jacobian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Returns a function that gives every partial derivative of `f`, in one batched backward pass.

    They are nested as the result is, and within that as the arguments are. So are their axes.
    """
    return _jacobian(f, argnums, has_aux, is_forward=False)


def jacfwd(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """`jacobian` in forward mode, which is cheaper when the result is the larger."""
    return _jacobian(f, argnums, has_aux, is_forward=True)


def hessian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Returns a function that gives every second derivative of `f`."""
    return jacfwd(jacobian(f, argnums, has_aux), argnums, has_aux)


def vmap(
    f: Function, in_axes: Any = 0, out_axes: Any = 0, axis_size: int | None = None
) -> Function:
    """Returns a function that maps `f` over an axis of its arguments, as batched ops.

    `in_axes` is one axis for all, or a tuple that is nested as the arguments are as far as it goes,
    with None for what is passed whole. `out_axes` is the same for the result. Keyword arguments are
    mapped over their first axis. `f` is traced on each call, as for `compile`.
    """

    @functools.wraps(f, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        axes = in_axes if isinstance(in_axes, tuple | list) else [in_axes] * len(args)
        if len(axes) != len(args):
            raise TypeError(f"vmap: in_axes has {len(axes)} items, for {len(args)} arguments")
        # What is passed whole is captured, so it can be any object.
        chosen = [i for i, axis in enumerate(axes) if axis is not None]

        def on_one_lane(lane: Any, keywords: dict[str, Any]) -> Any:
            return Partial(f, args, keywords, chosen)(lane)

        arguments = ([args[i] for i in chosen], kwargs)
        return core.vmap(
            on_one_lane, arguments, ([axes[i] for i in chosen], 0), out_axes, axis_size
        )

    return mapped


def checkpoint(f: Function) -> Function:
    """Returns a function that does what `f` does, but keeps only its inputs for a gradient.

    The rest is computed again, with the same random numbers. `f` is traced, as for `compile`.
    """

    @functools.wraps(f, updated=())
    def recomputed(*args: Any, **kwargs: Any) -> Any:
        return core.checkpoint(functools.partial(f, *core.wrapped(args), **kwargs))

    return recomputed


def cond(pred: Any, true_fun: Function, false_fun: Function, *operands: Any) -> Any:
    """`true_fun(*operands) if pred else false_fun(*operands)`, where `pred` may be traced."""
    operands = core.wrapped(operands)
    return core.cond(pred, lambda: true_fun(*operands), lambda: false_fun(*operands))


def check_grads(
    f: Function,
    args: Sequence[Any],
    order: int = 2,
    modes: Sequence[str] = ("fwd", "rev"),
    eps: float | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> None:
    """Compares the derivatives of `f(*args)` with finite differences, along random directions.

    Raises `GradientError` if one is wrong or missing. Use float64 for a sharp check.
    """
    if not isinstance(args, tuple | list) or not set(modes) <= {"fwd", "rev"}:
        raise TypeError("check_grads: needs a tuple of arguments, and modes of 'fwd' and 'rev'")
    core.check_grads(f, tuple(args), order, "fwd" in modes, "rev" in modes, eps, rtol, atol)

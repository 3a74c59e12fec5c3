"""One face for the array libraries, so that each program is written once."""

import importlib
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray


class Library:
    """Other attributes are the library's own functions, which mostly share NumPy's names."""

    def __init__(self, system: str, threads: int) -> None:
        self.system = system
        self.name = system.split(".")[0]
        self.module = importlib.import_module({"jax": "jax.numpy"}.get(self.name, self.name))
        if self.name in ("plait", "torch"):
            self.module.set_num_threads(threads)
        if system == "torch.compile":
            from torch._inductor.cpu_vec_isa import pick_vec_isa

            if not pick_vec_isa():
                raise RuntimeError("torch.compile found no vector instruction set")

    def __getattr__(self, name: str) -> Any:
        return getattr(self.module, name)

    def array(self, values: NDArray[Any]) -> Any:
        return self.module.asarray(values, copy=True)

    def erf(self, x: Any) -> Any:
        return (importlib.import_module("jax.lax") if self.name == "jax" else self.module).erf(x)

    def max(self, x: Any, axis: int) -> Any:
        return (self.module.amax if self.name == "torch" else self.module.max)(
            x, axis=axis, keepdims=True
        )

    def cast(self, x: Any, dtype: str) -> Any:
        target = getattr(self.module, dtype)
        return x.to(target) if self.name == "torch" else self.module.astype(x, target)

    def compile(self, f: Callable[..., Any], donated: tuple[int, ...] = ()) -> Callable[..., Any]:
        if self.name == "jax":
            import jax

            compiled: Callable[..., Any] = jax.jit(f, donate_argnums=donated)
        else:
            compiled = f if self.system == "torch" else self.module.compile(f)
        return compiled

    def waiting(self, call: Callable[[int], Any]) -> Callable[[int], Any]:
        """JAX returns before it has computed."""
        return (lambda i: call(i).block_until_ready()) if self.name == "jax" else call

"""One face for the array libraries, so that each program is written once."""

import importlib
import os
from collections.abc import Callable
from functools import partial
from typing import Any

from numpy.typing import NDArray

DEVICE = os.environ.get("BENCH_DEVICE", "cpu")


class Library:
    """Other attributes are the library's own functions, which mostly share NumPy's names."""

    def __init__(self, system: str, threads: int) -> None:
        self.system = system
        self.name = system.split(".")[0]
        self.device = DEVICE
        os.environ.setdefault("JAX_PLATFORMS", "cpu" if DEVICE == "cpu" else "cuda")
        self.module = importlib.import_module({"jax": "jax.numpy"}.get(self.name, self.name))
        if self.name in ("plait", "torch"):
            self.module.set_num_threads(threads)
        if DEVICE != "cpu":
            self.use_gpu()
        elif system == "torch.compile":
            from torch._inductor.cpu_vec_isa import pick_vec_isa

            if not pick_vec_isa():
                raise RuntimeError("torch.compile found no vector instruction set")

    def use_gpu(self) -> None:
        """New arrays go there, and no product rounds to TF32."""
        if self.name == "jax":
            importlib.import_module("jax").config.update("jax_default_matmul_precision", "highest")
            return
        for name in ("asarray", "arange", "eye", "ones", "zeros"):
            setattr(self, name, partial(getattr(self.module, name), device=DEVICE))
        if self.name == "torch":
            self.module.backends.cudnn.allow_tf32 = False
            self.module.backends.cudnn.benchmark = True

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(self.module, name))  # Only the first use comes here.
        return found

    def array(self, values: NDArray[Any]) -> Any:
        return self.asarray(values, copy=True)

    def erf(self, x: Any) -> Any:
        return (importlib.import_module("jax.lax") if self.name == "jax" else self.module).erf(x)

    def max(self, x: Any, axis: int) -> Any:
        return (self.module.amax if self.name == "torch" else self.module.max)(
            x, axis=axis, keepdims=True
        )

    def cast(self, x: Any, dtype: str) -> Any:
        target = getattr(self.module, dtype)
        return x.to(target) if self.name == "torch" else self.module.astype(x, target)

    def compile(
        self, f: Callable[..., Any], donated: tuple[int, ...] = (), replays: bool = False
    ) -> Callable[..., Any]:
        """`replays` asks PyTorch for CUDA graphs. They copy their inputs, so few kernels lose."""
        if self.name == "jax":
            import jax

            compiled: Callable[..., Any] = jax.jit(f, donate_argnums=donated)
        elif self.system == "torch.compile":
            # Cases share code, which by default would get general shapes and then run uncompiled.
            importlib.import_module("torch._dynamo").config.recompile_limit = 64
            mode = "reduce-overhead" if replays and DEVICE != "cpu" else None
            compiled = self.module.compile(f, mode=mode, dynamic=False)
        else:
            compiled = f if self.system == "torch" else self.module.compile(f)
        return compiled

    def waiting(self, call: Callable[[int], Any]) -> Callable[[int], Any]:
        """JAX returns before it has computed, and on a GPU they all do."""
        if self.name == "jax":
            return lambda i: call(i).block_until_ready()
        if DEVICE == "cpu":
            return call
        wait = (self.module.cuda if self.name == "torch" else self.module).synchronize
        return lambda i: (call(i), wait(DEVICE))[0]

"""Runs each system in a process of its own."""

import os
import subprocess
import sys
from typing import Any


def on_cpus(command: list[Any], threads: int, system: str = "plait", **variables: str) -> str:
    """What the command prints. Affinity is the one limit on threads that every system obeys."""
    # Some hosts hold OpenBLAS to an old kernel, for the sake of the system's own, older, copy. That
    # is the one under Plait's LAPACK, but it must not slow a peer.
    environment = {
        name: value
        for name, value in os.environ.items()
        if system == "plait" or not name.startswith("OPENBLAS_")
    }
    cpus = sorted(os.sched_getaffinity(0))[:threads]
    run = subprocess.run(
        command,
        env=environment | variables,
        preexec_fn=lambda: os.sched_setaffinity(0, cpus),
        capture_output=True,
        text=True,
    )
    if run.returncode != 0:
        sys.exit(f"{command} failed:\n{run.stderr}")
    return run.stdout

"""The processes in which networks train.

They use the other cores, and keep torch and stable-baselines3's global seeding out of the caller.
"""

import multiprocessing
import threading
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from importlib import import_module
from typing import Any

import loky

_MAX_WORKERS = 4
_IDLE_S = 60

# One pool for all threads. loky's own reusable pool would be one for each.
_lock = threading.Lock()
_pools: list[loky.ProcessPoolExecutor] = []


def _call(module: str, name: str, *arguments: Any) -> Any:
    return getattr(import_module(module), name)(*arguments)


def _count() -> int:
    return min(loky.cpu_count(), _MAX_WORKERS)


def submit(module: str, name: str, *arguments: Any) -> Future:
    """Call a function by name in a worker, so that this process need not import its module."""
    if multiprocessing.current_process().daemon:  # a cluster's worker may have no children
        future: Future = Future()
        future.set_result(_call(module, name, *arguments))
        return future
    with _lock:
        with suppress(IndexError, BrokenExecutor):
            return _pools[0].submit(_call, module, name, *arguments)
        _pools[:] = [
            loky.ProcessPoolExecutor(_count(), timeout=_IDLE_S, env={"OMP_NUM_THREADS": "1"})
        ]
        return _pools[0].submit(_call, module, name, *arguments)


def warm_up() -> None:
    """Have the workers import torch while this process does something else."""
    for _ in range(_count()):
        submit("twin.agents.training", "ready")


def stop() -> None:
    """End all training at once, as after Ctrl-C."""
    with _lock:
        if _pools:
            _pools.pop().shutdown(wait=False, kill_workers=True)

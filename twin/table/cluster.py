"""Running independent jobs, in this process or on a Dask cluster."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from twin.errors import InputError, SetupError, import_extra
from twin.progress import log

Shared = TypeVar("Shared")
Job = TypeVar("Job")
Answer = TypeVar("Answer")
_CONNECT_TIMEOUT_S = 4


@contextmanager
def connect(address: str | None) -> Iterator[Any]:
    """A Dask client for a scheduler's address; None for no address."""
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`."
        ) from None
    with client:
        if not client.nthreads():
            log.warning(f"Waiting for a worker to join: dask worker {address}")
        yield client


def run_jobs(
    function: Callable[[Shared, Job], Answer], shared: Shared, jobs: Sequence[Job], client: Any
) -> Iterator[tuple[int, Answer]]:
    """Each job's index and `function(shared, job)`, as they finish."""
    if client is None:
        for index, job in enumerate(jobs):
            yield index, function(shared, job)
        return
    from distributed import KilledWorker, as_completed

    # A task, not scattered data: each worker gets it once, and it outlives the loss of them all.
    held = client.submit(pickle.loads, pickle.dumps(shared), pure=False)
    index_of = {client.submit(function, held, job, pure=False): i for i, job in enumerate(jobs)}
    try:
        for future in as_completed(list(index_of), loop=client.loop):
            yield index_of.pop(future), future.result()
    except KilledWorker as error:
        raise SetupError(
            f"one job ended several workers in a row; give them more memory. {error}"
        ) from None
    finally:
        client.cancel(list(index_of))

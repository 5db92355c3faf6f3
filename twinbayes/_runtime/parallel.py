"""Run independent jobs on this machine's cores through joblib, or on a Dask cluster."""

import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import joblib

from twinbayes._runtime.quiet import restoring
from twinbayes._runtime.threads import one_thread
from twinbayes.values import InputError

# How long to wait for a scheduler, and then for its first worker: joblib's default for the latter.
_CONNECT_SECONDS = 10
# PyTensor's functions are not thread-safe, and a Dask worker may have several threads.
_ONE_AT_A_TIME = threading.RLock()


def unordered[T, R](
    function: Callable[[T], R],
    items: Iterable[T],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Iterator[R]:
    """Yield ``function(item)`` as each finishes. ``jobs`` defaults to one for each core.

    Every job gets one thread, also when there is only one: BLAS sums in another order with more,
    and a result should not depend on the number of workers.
    """
    with _backend(jobs, scheduler):
        pool = joblib.Parallel(return_as="generator_unordered", batch_size=1)
        yield from pool(joblib.delayed(_alone)(function, item) for item in items)


def in_order[T, R](
    function: Callable[[T], R],
    items: Iterable[T],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Iterator[R]:
    """As ``unordered``, but in the order of the items."""
    with _backend(jobs, scheduler):
        pool = joblib.Parallel(return_as="generator", batch_size=1)
        yield from pool(joblib.delayed(_alone)(function, item) for item in items)


def _alone[T, R](function: Callable[[T], R], item: T) -> R:
    with _ONE_AT_A_TIME, one_thread():
        return function(item)


@contextmanager
def _backend(jobs: int | None, scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        pool = joblib.parallel_config("loky", n_jobs=jobs or -1, inner_max_num_threads=1)
        with restoring(), pool:
            # joblib warns when it replaces a worker that compiling has made larger.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
            yield
    else:
        with (
            _client(scheduler),
            joblib.parallel_config("dask", n_jobs=-1, wait_for_workers_timeout=_CONNECT_SECONDS),
        ):
            _require_workers(scheduler)
            yield


def _require_workers(address: str) -> None:
    """With no workers joblib submits a task and waits, which lets an adaptive cluster start one."""
    try:
        joblib.effective_n_jobs(-1)
    except TimeoutError:
        raise InputError(
            f"The Dask scheduler at {address!r} has no workers, and none came in "
            f"{_CONNECT_SECONDS:g} seconds. Start some, as with `dask worker {address}`."
        ) from None


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask; install twinbayes with its `cluster` extra."
        ) from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r}: {error}") from None

"""Spreading work over this machine's cores."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_lock = threading.Lock()
_limits: list[Any] = []
_thread = threading.local()


@cache
def cores() -> int:
    """The cores that this process may use, within any container's quota."""
    from loky import cpu_count

    return int(cpu_count())


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401 (loads the LAPACK that JAX calls, so that it is found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS to one thread while our own threads fill the cores."""
    # The limit is process-wide, so overlapping users undo it in stack order.
    with _lock:
        _limits.append(_blas().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()


def in_worker() -> bool:
    """Whether this thread is already one of several that fill the cores."""
    return getattr(_thread, "working", False)


def _mark_worker() -> None:
    _thread.working = True


@contextmanager
def threads(count: int) -> Iterator[Executor]:
    """A pool for work that releases the GIL. Leaving it drops whatever has not started."""
    pool = ThreadPoolExecutor(count, initializer=_mark_worker)
    with single_threaded_blas():
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def thread_map(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Apply a function that releases the GIL to each item, on all cores."""
    if len(items) <= 1 or in_worker():
        return [function(item) for item in items]
    with threads(min(cores(), len(items))) as pool:
        return list(pool.map(function, items))


def processes() -> Executor:
    """A shared pool for work that holds the GIL. It needs no `__main__` guard and never forks JAX."""
    from loky import get_reusable_executor

    quiet = {"JAX_PLATFORMS": "cpu", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return get_reusable_executor(cores(), timeout=30, env=quiet, initializer=_mark_worker)

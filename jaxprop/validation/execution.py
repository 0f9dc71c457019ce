"""Running chunks of work on local cores or on an executor, with a progress bar."""

import itertools
import queue
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Any

from jaxprop.models.base import Model, Work
from jaxprop.numerics.batching import memory_bytes, on_cpu
from jaxprop.workers import cores, in_worker, processes, threads

# A batch on a GPU is already parallel; a second thread only overlaps its transfers.
_GPU_THREADS = 2


def default_budget() -> float:
    """The bytes of scratch space that a sweep may use."""
    return 2.0**30 if on_cpu() else 0.4 * memory_bytes()


def local_workers() -> int:
    return cores() if on_cpu() else _GPU_THREADS


def choose_executor(model: Model, work: Work, count: int, budget: float) -> Any:
    """A pool of processes, or a number of threads, for so many fits."""
    if in_worker():
        return 1
    if model.holds_gil:
        # Starting the processes takes a few seconds.
        return processes() if work.microseconds * count > 4e6 and cores() > 1 else 1
    return int(max(1, min(local_workers(), count, budget // work.bytes)))


def run_all(
    function: Callable[[Any], Any], items: Sequence[Any], executor: Any, progress: bool | None = False
) -> Iterator[tuple[int, Any]]:
    """Yield each item's position and result as it finishes.

    Args:
        function: What to apply.
        items: What to apply it to.
        executor: A number of threads, a `concurrent.futures` executor, or a Dask client.
        progress: Whether to draw a bar; by default, on a terminal or in a notebook.
    """
    with ExitStack() as stack:
        advance = _progress_bar(stack, len(items), progress)
        if executor == 1:
            results: Iterator[tuple[int, Any]] = enumerate(map(function, items))
        elif isinstance(executor, int):
            results = _as_finished(stack.enter_context(threads(executor)), function, items, 2 * executor)
        else:
            # A Dask client would otherwise hash every argument, and share results between equal calls.
            pool = executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor
            results = _as_finished(pool, function, items, 256)
        for result in results:
            yield result
            advance()


def _as_finished(pool: Any, function: Any, items: Sequence[Any], window: int) -> Iterator[tuple[int, Any]]:
    """Keep `window` items in flight, so that finished results never pile up."""
    waiting = iter(enumerate(items))
    running: dict[Any, int] = {}
    finished: queue.SimpleQueue = queue.SimpleQueue()
    try:
        while True:
            for index, item in itertools.islice(waiting, window - len(running)):
                future = pool.submit(function, item)
                running[future] = index
                future.add_done_callback(finished.put)
            if not running:
                return
            future = finished.get()
            yield running.pop(future), future.result()
    finally:
        for future in running:
            future.cancel()


def _progress_bar(stack: ExitStack, total: int, wanted: bool | None) -> Callable[[], None]:
    if wanted is False or (wanted is None and total < 8):
        return lambda: None
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    visible = find_spec("ipywidgets") if console.is_jupyter else console.is_terminal
    if not (wanted or visible):
        return lambda: None
    bar = stack.enter_context(Progress(console=console, transient=not wanted))
    task = bar.add_task("Fitting", total=total)
    return lambda: bar.advance(task)

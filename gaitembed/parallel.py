"""Work on all cores without relying on fork, or on a `__main__` guard in the caller's script."""

import os
import signal
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from threading import Thread

from joblib import Parallel, cpu_count, delayed

# Processes take a moment to start; threads take none, but contend for the interpreter lock.
_ITEMS_WORTH_PROCESSES = 64
# Results wait in memory until they are taken, so a slow consumer must hold the workers back.
_ITEMS_AHEAD_PER_CORE = 128


def parallel_map[T, R](
    function: Callable[[T], R], items: Sequence[T], shares_memory: bool = False
) -> Iterator[R]:
    """`function(item)` for each item, in order, with bounded memory.

    Many items go to other processes, unless the work `shares_memory` with the caller.
    """
    cores = min(cpu_count(), max(len(items), 1))
    on_threads = shares_memory or len(items) < _ITEMS_WORTH_PROCESSES
    processes = {"backend": "loky", "max_nbytes": None, "initializer": _serve, "initargs": (os.getpid(),)}
    window = cores * _ITEMS_AHEAD_PER_CORE
    with Parallel(
        cores, return_as="generator", **({"backend": "threading"} if on_threads else processes)
    ) as pool:
        for start in range(0, len(items), window):
            results = pool(delayed(function)(item) for item in items[start : start + window])
            try:
                for result in results:  # noqa: UP028 - `yield from` would close it before the filter is set
                    yield result
            finally:
                with warnings.catch_warnings(action="ignore"):  # joblib warns when a caller stops early
                    results.close()


def _serve(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and ends if that is killed."""

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere a process keeps its parent's number
        Thread(target=end_with_parent, daemon=True).start()

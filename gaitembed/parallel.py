"""Work on all cores without relying on fork, or on a `__main__` guard in the caller's script."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed

T = TypeVar("T")
R = TypeVar("R")

# Processes take a moment to start; threads take none, but contend for the interpreter lock.
_ITEMS_WORTH_PROCESSES = 64
# Results wait in memory until they are taken, so a slow consumer must hold the workers back.
_ITEMS_AHEAD_PER_CORE = 128


def parallel_map(function: Callable[[T], R], items: Sequence[T], shares_memory: bool = False) -> Iterator[R]:
    """`function(item)` for each item, in order, with bounded memory.

    Many items go to other processes, unless the work `shares_memory` with the caller.
    """
    cores = min(cpu_count(), max(len(items), 1))
    backend = "threading" if shares_memory or len(items) < _ITEMS_WORTH_PROCESSES else "loky"
    window = cores * _ITEMS_AHEAD_PER_CORE
    with Parallel(cores, backend=backend, return_as="generator", max_nbytes=None) as pool:
        for start in range(0, len(items), window):
            results = pool(delayed(function)(item) for item in items[start : start + window])
            try:
                for result in results:  # noqa: UP028 - `yield from` would close it before the filter is set
                    yield result
            finally:
                with warnings.catch_warnings(action="ignore"):  # joblib warns when a caller stops early
                    results.close()

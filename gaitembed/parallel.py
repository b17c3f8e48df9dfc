"""Work on all cores without relying on fork, or on a `__main__` guard in the caller's script."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed

T = TypeVar("T")
R = TypeVar("R")

# Processes take a moment to start; threads take none, but contend for the interpreter lock.
_ITEMS_WORTH_PROCESSES = 64
# Results wait in memory until they are taken, so a slow consumer must hold the workers back.
_ITEMS_AHEAD_PER_CORE = 128


def parallel_map(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`function(item)` for each item, in order, with bounded memory."""
    cores = min(cpu_count(), max(len(items), 1))
    backend = "loky" if len(items) >= _ITEMS_WORTH_PROCESSES else "threading"
    window = cores * _ITEMS_AHEAD_PER_CORE
    with Parallel(cores, backend=backend, return_as="generator", max_nbytes=None) as pool:
        for start in range(0, len(items), window):
            yield from pool(delayed(function)(item) for item in items[start : start + window])

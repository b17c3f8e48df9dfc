"""Running the steps of a pipeline side by side."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

_AHEAD = 32  # about a second of video


def ahead[T](items: Iterator[T]) -> Iterator[T]:
    """The same items, none of them None, which a thread makes while the caller works on earlier ones."""
    pool = ThreadPoolExecutor(1)
    try:
        coming = deque(pool.submit(next, items, None) for _ in range(_AHEAD))
        while (item := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, items, None))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)

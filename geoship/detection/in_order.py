"""A threaded map that keeps its order and never gets far ahead of whoever takes its results."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Self


class InOrder[T, R]:
    """Yields each item with the future of its work. Items are drawn in the thread that iterates."""

    def __init__(self, work: Callable[[T], R], items: Iterable[T], at_once: int) -> None:
        self._work, self._items, self._at_once = work, iter(items), at_once
        self._pool = ThreadPoolExecutor(at_once, "geoship-scenes")
        self._waiting: deque[tuple[T, Future[R]]] = deque()

    def fill(self) -> None:
        """Queue one item more than there are threads, so that none waits while a result is being used."""
        for item in islice(self._items, self._at_once + 1 - len(self._waiting)):
            self._waiting.append((item, self._pool.submit(self._work, item)))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[T, Future[R]]:
        self.fill()
        if not self._waiting:
            raise StopIteration
        return self._waiting.popleft()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

"""A parallel map that keeps its order, on this machine's threads or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

from dpm.errors import DpmError

Item = TypeVar("Item")
Result = TypeVar("Result")

# This is enough queued work to cover one slow item, and little enough to keep memory flat.
_QUEUED_PER_THREAD = 3


@cache
def usable_cores() -> int:
    """Count the cores that this process may use, given its affinity and its container's quota."""
    import joblib  # It takes 50 ms to import, which a caller who names a number is spared.

    return joblib.cpu_count()


@dataclass(frozen=True)
class Workers:
    """Where work runs: on `threads` threads here (by default one a core), or on a Dask cluster."""

    threads: int | None = None
    scheduler: str | None = None
    is_live: bool = False
    """Whether items go stale. None then waits for a thread, and no result for a full queue."""

    def __post_init__(self) -> None:
        if self.threads is not None and self.threads < 1:
            raise DpmError(f"the number of jobs must be 1 or more, not {self.threads}")

    @property
    def local_threads(self) -> int:
        return self.threads or usable_cores()

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Generator[Result, None, None]:
        """Yield `function(item)` in the items' order, working only a few items ahead."""
        if self.scheduler is None and self.local_threads == 1:
            yield from map(function, items)
            return
        with self._submitter(function) as (submit, threads):
            pending: deque[Any] = deque()
            try:
                for item in items:
                    pending.append(submit(item))
                    while pending and self._is_due(pending, threads):
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
            finally:
                for future in pending:
                    future.cancel()

    def _is_due(self, pending: deque[Any], threads: int) -> bool:
        """Whether to wait for the oldest result before taking another item."""
        if self.is_live:
            return len(pending) >= threads or pending[0].done()
        return len(pending) >= _QUEUED_PER_THREAD * threads

    @contextmanager
    def _submitter(self, function: Callable) -> Iterator[tuple[Callable, int]]:
        """Yield a function from an item to its future, and the number of threads that serve it."""
        if self.scheduler is None:
            with ThreadPoolExecutor(self.local_threads) as pool:
                yield partial(pool.submit, function), self.local_threads
        else:
            from dpm.runtime.cluster import submitter

            with submitter(self.scheduler, function) as remote:
                yield remote

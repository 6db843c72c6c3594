"""One ordered map, over this machine's threads or over a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from dpm.errors import DpmError

Item = TypeVar("Item")
Result = TypeVar("Result")

# Enough queued work to cover one slow item, and little enough to keep memory flat.
_QUEUED_PER_THREAD = 3


def usable_cores() -> int:
    """The cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class Workers:
    """Where work runs: on `threads` here (default: all cores), or at a Dask `scheduler`."""

    threads: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.threads is not None and self.threads < 1:
            raise DpmError(f"the number of threads must be 1 or more, not {self.threads}")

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
                    if len(pending) >= _QUEUED_PER_THREAD * threads:
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
            finally:
                for future in pending:
                    future.cancel()

    @contextmanager
    def _submitter(self, function: Callable) -> Iterator[tuple[Callable, int]]:
        """A function from an item to its future, and the number of threads behind it."""
        if self.scheduler is None:
            with ThreadPoolExecutor(self.local_threads) as pool:
                yield partial(pool.submit, function), self.local_threads
        else:
            from dpm.runtime.cluster import submitter

            with submitter(self.scheduler, function) as remote:
                yield remote

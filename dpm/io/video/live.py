"""Keeping up with a source that does not wait for us."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")

_SECONDS_TO_CLOSE = 1  # A stalled source is left to close itself, once its timeout has passed.


@contextmanager
def newest(items: Iterable[Item], source: AbstractContextManager) -> Iterator[Iterator[Item]]:
    """Read `items` on a thread, and yield an iterator that always gives the last one to come.

    The thread closes `source`, which it would not be safe to do while it is reading.
    """
    latest: deque[Item] = deque(maxlen=1)
    faults: list[Exception] = []
    changed, ended = threading.Condition(), threading.Event()

    def read() -> None:
        try:
            with source:
                for item in items:
                    if ended.is_set():
                        return
                    with changed:
                        latest.append(item)
                        changed.notify()
        except Exception as error:
            faults.append(error)
        finally:
            with changed:
                ended.set()
                changed.notify()

    def take() -> Iterator[Item]:
        while True:
            with changed:
                changed.wait_for(lambda: latest or ended.is_set())
                if not latest:
                    break
                item = latest.pop()
            yield item
        if faults:
            raise faults[0]

    (thread := threading.Thread(target=read, daemon=True)).start()
    try:
        yield take()
    finally:
        ended.set()
        thread.join(_SECONDS_TO_CLOSE)


def on_arrival(frames: Iterable[Any]) -> Iterator[tuple[Any, float]]:
    """Time the frames of a stream that has no clock of its own by ours."""
    start = None
    for frame in frames:
        now = time.monotonic()
        start = now if start is None else start
        yield frame, round(now - start, 6)


def paced(frames: Iterable[tuple[Any, float]]) -> Iterator[tuple[Any, float]]:
    """Hold each timed frame until it is due, as a player does with seconds that come at once."""
    for (frame, due), now in on_arrival(frames):
        time.sleep(max(0, due - now))
        yield frame, due

"""Steadily rising times for frames whose stamps may be missing, shuffled or restarted."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

# H.264 and H.265 store a frame at most this many places from where it is shown.
_REORDER_DEPTH = 16


def timed(frames: Iterable[Any], period: float, longest_gap: float) -> Iterator[tuple[Any, float]]:
    """Yield each PyAV frame with its time in seconds since the first.

    A frame without a usable stamp follows the one before it by that frame's duration, or else by
    `period`. So does a frame at which the clock restarts or leaps by more than `longest_gap`.
    """
    time = expected = origin = 0.0
    last_stamp = None
    for frame, stamp in _with_sorted_stamps(frames):
        previous, time = time, expected
        if stamp is not None and stamp != last_stamp:
            if last_stamp is None or stamp < last_stamp or stamp - origin - expected > longest_gap:
                origin = stamp - expected
            elif stamp - origin > previous:
                time = stamp - origin
            last_stamp = stamp
        yield frame, round(time, 6)
        has_duration = frame.duration and frame.time_base
        expected = time + (float(frame.duration * frame.time_base) if has_duration else period)


def _with_sorted_stamps(frames: Iterable[Any]) -> Iterator[tuple[Any, float | None]]:
    """Deal the stamps out in rising order, as far as the next restart of the clock.

    Frames leave the decoder in the order of display, but AVI stamps them in the order of storage.
    """
    waiting: deque[Any] = deque()
    stamps: list[float] = []
    passed = None  # No later frame can have a stamp before this, unless the clock restarts.

    def release(keep: int) -> Iterator[tuple[Any, float | None]]:
        nonlocal passed
        while len(waiting) > keep:
            frame, stamp = waiting.popleft(), None
            if frame.time is not None:
                passed = stamp = heapq.heappop(stamps)
            yield frame, stamp

    for frame in frames:
        if frame.time is not None:
            if passed is None or frame.time <= passed:
                yield from release(0)
                passed = frame.time
            heapq.heappush(stamps, frame.time)
        waiting.append(frame)
        yield from release(_REORDER_DEPTH)
    yield from release(0)

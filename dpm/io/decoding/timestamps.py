"""Steadily rising times for frames whose stamps may be missing, shuffled or restarted."""

import heapq
import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

# H.264 and H.265 store a frame at most this many places from where it is shown.
_REORDER_DEPTH = 16
# In MPEG streams, FFmpeg takes a longer pause, in seconds, for the joint between two recordings.
_LONGEST_MPEG_GAP = 10


def longest_gap(container: str) -> float:
    """Give the seconds beyond which a pause in this format is taken for a restart of its clock."""
    return _LONGEST_MPEG_GAP if container in ("mpeg", "mpegts") else math.inf


def timed(
    frames: Iterable[Any], period: float, container: str, may_wait: bool = True
) -> Iterator[tuple[Any, float]]:
    """Yield each PyAV frame with its time in seconds since the first.

    `container` is FFmpeg's name of the file's format. A frame without a usable stamp follows the
    one before it by that frame's duration, or else by `period`. So does a frame at which the
    clock restarts. Shuffled stamps are mended only if it `may_wait` for later frames.
    """
    longest, stamped = longest_gap(container), _stamped(frames, container)
    time = expected = origin = slack = 0.0
    last_stamp = None
    for frame, stamp in _in_rising_order(stamped) if may_wait else stamped:
        previous, time = time, expected
        if stamp is None or stamp == last_stamp:
            # An MPEG program stream stamps packets. Once a packet holds several frames, its stamp
            # can land on the wrong one, and counting frames is more exact.
            slack = _REORDER_DEPTH * period if container == "mpeg" else 0
        elif last_stamp is None or abs(stamp - origin - expected) >= slack:
            if last_stamp is None or stamp < last_stamp or stamp - origin - expected > longest:
                origin = stamp - expected
            elif stamp - origin > previous:
                time = stamp - origin
            last_stamp = stamp
        yield frame, round(time, 6)
        has_duration = frame.duration and frame.time_base
        expected = time + (float(frame.duration * frame.time_base) if has_duration else period)


def _stamped(frames: Iterable[Any], container: str) -> Iterator[tuple[Any, float | None]]:
    for frame in frames:
        # These formats store only the times of decoding, and FFmpeg guesses those of display.
        ticks = frame.dts if container in ("avi", "asf") else frame.pts
        yield frame, None if ticks is None else float(ticks * frame.time_base)


def _in_rising_order(
    stamped: Iterable[tuple[Any, float | None]],
) -> Iterator[tuple[Any, float | None]]:
    """Deal the stamps out in rising order, as far as the next restart of the clock.

    Frames leave the decoder in the order of display, but a video that was copied out of an AVI
    file has its stamps in the order of storage.
    """
    waiting: deque[tuple[Any, float | None]] = deque()
    stamps: list[float] = []
    passed = None  # No later frame can have a stamp before this, unless the clock restarts.

    def release(keep: int) -> Iterator[tuple[Any, float | None]]:
        nonlocal passed
        while len(waiting) > keep:
            frame, stamp = waiting.popleft()
            if stamp is not None:
                passed = stamp = heapq.heappop(stamps)
            yield frame, stamp

    for frame, stamp in stamped:
        if stamp is not None:
            if passed is None or stamp <= passed:
                yield from release(0)
                passed = stamp
            heapq.heappush(stamps, stamp)
        waiting.append((frame, stamp))
        yield from release(_REORDER_DEPTH)
    yield from release(0)

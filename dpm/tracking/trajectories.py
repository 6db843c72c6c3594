"""Turning a `Tracker`'s decisions into results, with the hindsight of the next frames.

An object is then shown from its first detection, and not only from its confirmation. Its box is
steadied, and is carried through the short gaps in which it was hidden or missed.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from dpm.model.base import log_odds, logistic
from dpm.structures.boxes import centres, clipped, sizes
from dpm.structures.detections import Detections
from dpm.structures.masks import Cutout
from dpm.tracking.tracker import NO_TRACK, Tracker

LOOKAHEAD = 30
"""A frame's result waits for this many more frames. That is also the longest gap to be filled."""
# A box is fitted to those of the frames around it, under a Gaussian window of this deviation.
_SMOOTHING = 2
_LARGEST_CORRECTION = 0.15  # No side moves by more than this share of the box.
_FEWEST_FRAMES = 5  # A shorter video cannot confirm its objects, so they need only reach the cut.


class _Sighting(NamedTuple):
    frame: int
    found: Detections
    row: int
    margin: float

    @property
    def box(self) -> np.ndarray:
        return self.found.xyxy[self.row]


@dataclass(eq=False)
class _Trajectory:
    sightings: deque[_Sighting] = field(default_factory=lambda: deque(maxlen=2 * LOOKAHEAD + 2))
    is_confirmed: bool = False
    id: int = 0

    def around(self, frame: int) -> tuple[_Sighting, _Sighting] | None:
        """Return the sightings before and after a frame in a gap, unless the gap is too long."""
        at = bisect_left(self.sightings, frame, key=attrgetter("frame"))
        if not 0 < at < len(self.sightings):
            return None
        before, after = self.sightings[at - 1], self.sightings[at]
        return (before, after) if after.frame - before.frame <= LOOKAHEAD + 1 else None

    def steadied(self, frame: int, box: np.ndarray) -> np.ndarray:
        """Fit a straight motion to the boxes near this frame, and return its box in this frame."""
        near = [each for each in self.sightings if abs(each.frame - frame) <= 3 * _SMOOTHING]
        times, margins = np.transpose([(each.frame - frame, each.margin) for each in near])
        weights = logistic(margins) * np.exp(-0.5 * (times / _SMOOTHING) ** 2)
        weights /= weights.sum()
        middle = weights @ times
        times -= middle
        weights *= 1 - middle * times / (weights @ times**2 + 1e-9)
        limit = _LARGEST_CORRECTION * sizes(box)[[0, 1, 0, 1]]
        return box + (weights @ [each.box for each in near] - box).clip(-limit, limit)


def tracked(
    frames: Iterable[tuple[Detections, np.ndarray]],
    cuts: Mapping[str, float],
    may_wait: bool = True,
    every: int = 1,
) -> Iterator[Detections]:
    """Yield each frame's objects with their `track` ids, which count from 1 as they appear.

    `frames` gives the pixels of each frame after its detections, which include the weak ones and
    have their `frame` set. `cuts` holds the confidence that each class needs. Unless it `may_wait`
    for later frames, it fills no gaps, and shows an object from its confirmation on. `every` is the
    usual step between frames.
    """
    tracker, ids, lookahead = Tracker(), count(1), LOOKAHEAD * may_wait
    alive: dict[int, _Trajectory] = {}
    waiting: deque[tuple[int, Detections, dict[_Trajectory, int]]] = deque()
    shown: list[_Trajectory] = []

    def decide_oldest() -> Detections:
        frame, found, rows = waiting.popleft()
        rows = {each: row for each, row in rows.items() if each.is_confirmed}
        gaps = {each: ends for each in shown if each not in rows and (ends := each.around(frame))}
        shown[:] = [*rows, *gaps]
        for each in shown:
            each.id = each.id or next(ids)
        return _result(frame, found, rows, gaps)

    previous, searched = -every, 0
    for found, pixels in frames:
        cut = np.array([cuts[label] for label in found.label.tolist()])
        margins = log_odds(found.confidence) - log_odds(cut)
        frame, searched = found.frame or 0, searched + 1
        keys = tracker.update(pixels, found.xyxy, found.label, margins, frame - previous).tolist()
        alive = {key: alive.get(key) or _Trajectory() for key in tracker.keys}
        for key in tracker.confirmed:
            alive[key].is_confirmed = True
        rows = {alive[key]: row for row, key in enumerate(keys) if key != NO_TRACK}
        without_image = replace(found, image=None)
        for each, row in rows.items():
            each.sightings.append(_Sighting(frame, without_image, row, margins[row]))
        waiting.append((previous := frame, found, rows))
        while waiting and waiting[0][0] + lookahead <= frame:
            yield decide_oldest()
    if searched < _FEWEST_FRAMES:
        for each in (each for _, _, rows in waiting for each in rows):
            each.is_confirmed |= any(sighting.margin >= 0 for sighting in each.sightings)
    while waiting:
        yield decide_oldest()


def _result(
    frame: int,
    found: Detections,
    rows: dict[_Trajectory, int],
    gaps: dict[_Trajectory, tuple[_Sighting, _Sighting]],
) -> Detections:
    """Join the objects that were seen in a frame, and those that are in a gap."""
    found = found[np.array(list(rows.values()), int)]
    boxes = found.xyxy
    if found.keypoints is None and found.corners is None:  # Otherwise those define the box.
        steadied = [each.steadied(frame, box) for each, box in zip(rows, boxes, strict=True)]
        boxes = np.reshape(steadied, (-1, 4))
    if gaps:
        found = Detections.joined([found, *(_between(frame, *ends) for ends in gaps.values())])
        boxes = np.vstack([boxes, found.xyxy[len(rows) :]])
    boxes = clipped(boxes, *found.image_size)
    track = np.array([each.id for each in (*rows, *gaps)], int)
    return replace(found, xyxy=boxes, track=track)[np.argsort(-found.confidence, kind="stable")]


def _between(frame: int, before: _Sighting, after: _Sighting) -> Detections:
    """Move the weaker end of a gap to this frame. It has no parts, no mask and no visible point."""
    share = (frame - before.frame) / (after.frame - before.frame)
    box = before.box + share * (after.box - before.box)
    weaker = min(before, after, key=attrgetter("margin"))
    one, shift = weaker.found[[weaker.row]], centres(box) - centres(weaker.box)
    one = replace(one, xyxy=box[None], parts=np.full_like(one.parts, np.nan))
    if one.seen is not None:
        one.seen[:] = False
    if one.corners is not None:
        one.corners[:] += shift
    if one.keypoints is not None:
        one.keypoints[..., :2] += shift
        one.keypoints[..., 2] = 0
    if one.cutouts is not None:
        one.cutouts[0] = Cutout.of(np.zeros((0, 0), bool))
    return one

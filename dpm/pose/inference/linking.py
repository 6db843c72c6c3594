"""Linking the poses of consecutive frames, so that limbs do not flicker between look-alikes.

Each keypoint of each object takes the path through its frames' `Choices` that has the least
regret and the least motion beyond the object's own. That is Viterbi's algorithm, decided a few
frames late, so that a video of any length streams.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np

from dpm.pose.inference.selection import Choices
from dpm.structures.boxes import around, iou

LOOKAHEAD = 12
"""A frame is decided once this many more have been seen."""
# The regret that a move of one cell is worth.
_MOTION_COST = 0.08
# A point that moves fewer cells than this from frame to frame is steady.
_STEADY = 3.0
_SAME_OBJECT = 0.25

Tag = TypeVar("Tag")


class _Sighting:
    """One object in one frame."""

    def __init__(self, choices: Choices) -> None:
        self.choices, self.box = choices, around(choices.points[:, 0, :2])
        self.box += choices.cell_size * np.array([-1, -1, 1, 1])
        self.cost = choices.regret
        """(K, CHOICES): of the best path so far that ends on each."""
        self.before = np.empty((0, 0), int)
        """(K, CHOICES): that path's choice in the frame before."""
        self.motion = np.zeros(2)
        """Of the whole object, since then."""
        self.past: np.ndarray | None = None
        """(K, 2): the points that were chosen then."""
        self.next: _Sighting | None = None

    def follow(self, earlier: "_Sighting") -> None:
        earlier.next = self
        moves = self.choices.points[:, :, None, :2] - earlier.choices.points[:, None, :, :2]
        self.motion = np.median(moves[:, 0, 0], axis=0)
        cells = np.linalg.norm(moves - self.motion, axis=3) / self.choices.cell_size
        paths = earlier.cost[:, None] + _MOTION_COST * cells
        self.before, self.cost = paths.argmin(axis=2), self.cost + paths.min(axis=2)

    def decide(self) -> np.ndarray:
        """(K, 3). Choices lie on a grid, so a point that hardly moves is averaged over time."""
        points = self._chosen()
        if self.next:
            self.next.past = places = points[:, :2].copy()
            if self.past is not None:
                coming = self.next._chosen()[:, :2] - self.next.motion
                steps = np.array([self.past + self.motion, coming]) - places
                steady = (
                    np.linalg.norm(steps, axis=2).max(axis=0) < _STEADY * self.choices.cell_size
                )
                points[steady, :2] += steps.sum(axis=0)[steady] / 3
        return points

    def _chosen(self) -> np.ndarray:
        return self.choices.points[np.arange(len(self.cost)), self._path()]

    def _path(self) -> np.ndarray:
        if self.next is None:
            return self.cost.argmin(axis=1)
        return self.next.before[np.arange(len(self.cost)), self.next._path()]


def linked(frames: Iterable[tuple[Tag, list[Choices]]]) -> Iterator[tuple[Tag, list[np.ndarray]]]:
    """For each frame, its tag and the (K, 3) keypoints of each of its objects."""
    waiting: deque[tuple[Tag, list[_Sighting]]] = deque()

    def decide_oldest() -> tuple[Tag, list[np.ndarray]]:
        tag, sightings = waiting.popleft()
        return tag, [sighting.decide() for sighting in sightings]

    for tag, objects in frames:
        sightings = list(map(_Sighting, objects))
        if waiting:
            _pair_up(waiting[-1][1], sightings)
        waiting.append((tag, sightings))
        if len(waiting) > LOOKAHEAD:
            yield decide_oldest()
    while waiting:
        yield decide_oldest()


def _pair_up(earlier: list[_Sighting], later: list[_Sighting]) -> None:
    """The most confident first, each object follows the free one that it overlaps most."""
    boxes = np.reshape([each.box for each in earlier], (-1, 4))
    free = np.ones(len(earlier))
    for sighting in later:
        overlaps = iou(boxes, sighting.box) * free
        if overlaps.max(initial=0) > _SAME_OBJECT:
            sighting.follow(earlier[overlaps.argmax()])
            free[overlaps.argmax()] = 0

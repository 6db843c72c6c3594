"""Linking the poses of consecutive frames, so that limbs do not flicker between look-alikes.

Each keypoint takes the path through its frames' `Candidates` that loses the least score and moves
least against the object as a whole. That is Viterbi's algorithm. It decides each frame a few
frames late, so that a video of any length streams.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np

from dpm.evaluation.matching import Overlaps, pair_by_overlap
from dpm.pose.inference.voting import Candidates
from dpm.structures.boxes import around, iou

LOOKAHEAD = 12
"""A frame is decided once this many more have been seen."""
# A move of one cell costs as much as this loss of score.
_MOTION_COST = 0.08
# A point that moves fewer cells than this from frame to frame is steady.
_STEADY = 3.0
# Poses in consecutive frames are of one object if their boxes have this intersection over union.
_SAME_OBJECT = 0.25

Tag = TypeVar("Tag")


class _TrackedPose:
    """One object in one frame, with its links to the frames before and after."""

    def __init__(self, candidates: Candidates) -> None:
        self.points, self.cost, self.cell_size, _ = candidates
        """`cost` is (K, CANDIDATES): the cost of the best path that ends on each candidate."""
        self.box = around(self.points[:, 0, :2]) + self.cell_size * np.array([-1, -1, 1, 1])
        self.back_pointers = np.empty((0, 0), int)
        """(K, CANDIDATES): the candidate that this path takes in the previous frame."""
        self.motion = np.zeros(2)
        """How far the whole object has moved since the previous frame, in pixels."""
        self.past: np.ndarray | None = None
        """(K, 2): the points that were chosen in the previous frame."""
        self.next: _TrackedPose | None = None

    def follow(self, earlier: "_TrackedPose") -> None:
        """Extend the best paths from the same object in the previous frame."""
        earlier.next = self
        moves = self.points[:, :, None, :2] - earlier.points[:, None, :, :2]
        self.motion = np.median(moves[:, 0, 0], axis=0)
        cells = np.linalg.norm(moves - self.motion, axis=3) / self.cell_size
        paths = earlier.cost[:, None] + _MOTION_COST * cells
        self.back_pointers, self.cost = paths.argmin(axis=2), self.cost + paths.min(axis=2)

    def decide(self) -> np.ndarray:
        """Give the (K, 3) keypoints. Steady ones are averaged over three frames, against jitter."""
        points = self._chosen()
        if self.next:
            self.next.past = places = points[:, :2].copy()
            if self.past is not None:
                coming = self.next._chosen()[:, :2] - self.next.motion
                steps = np.array([self.past + self.motion, coming]) - places
                steady = np.linalg.norm(steps, axis=2).max(axis=0) < _STEADY * self.cell_size
                points[steady, :2] += steps.sum(axis=0)[steady] / 3
        return points

    def _chosen(self) -> np.ndarray:
        return self.points[np.arange(len(self.cost)), self._path()]

    def _path(self) -> np.ndarray:
        if self.next is None:
            return self.cost.argmin(axis=1)
        return self.next.back_pointers[np.arange(len(self.cost)), self.next._path()]


def linked(
    frames: Iterable[tuple[Tag, list[Candidates]]], may_wait: bool = True
) -> Iterator[tuple[Tag, list]]:
    """Yield each frame's tag, unchanged, and the (K, 3) keypoints of each of its objects."""
    waiting: deque[tuple[Tag, list[_TrackedPose]]] = deque()

    def decide_oldest() -> tuple[Tag, list[np.ndarray]]:
        tag, poses = waiting.popleft()
        return tag, [pose.decide() for pose in poses]

    for tag, objects in frames:
        poses = list(map(_TrackedPose, objects))
        if waiting:
            _link(waiting[-1][1], poses)
        waiting.append((tag, poses))
        if len(waiting) > (LOOKAHEAD if may_wait else 0):
            yield decide_oldest()
    while waiting:
        yield decide_oldest()


def _link(earlier: list[_TrackedPose], later: list[_TrackedPose]) -> None:
    """Pair the objects of two consecutive frames by the overlap of their boxes."""
    old, new = (np.reshape([pose.box for pose in frame], (-1, 4)) for frame in (earlier, later))
    rows = pair_by_overlap(Overlaps.of_matrix(iou(new[:, None], old), _SAME_OBJECT), len(old))
    for at in np.flatnonzero(rows >= 0):
        later[rows[at]].follow(earlier[at])

"""Searching an image for a tree's best poses, level by level."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dpm.detection.scales import SizeRange
from dpm.detection.tasks import run_tasks
from dpm.errors import DpmError
from dpm.features.geometry import LEVELS_PER_OCTAVE, STEP_RATIO, Geometry, Level
from dpm.features.pyramid import Features
from dpm.features.scaled import ScaledImages
from dpm.kernels.rect import Rect
from dpm.kernels.resize import TAPS
from dpm.model.star import MAX_UPSAMPLE
from dpm.pose.matcher import TreeMatcher, placements_in, to_pixels
from dpm.pose.model import POSE_CELL, PoseModel

BLOCK_CELLS = 192
"""A level is searched in blocks of at most this many roots a side, to bound memory."""
STEPS_APART = 2
_PEAK_RADIUS = 6
_VOTING_RANGE = 0.4
# An object that fills the picture is searched for, however small that is, up to one this large.
_FILLING, _OVERFILLING = 0.7, 1.35


class Poses(NamedTuple):
    """n placements of one model, which has P parts."""

    score: np.ndarray
    """(n,) float32."""
    points: np.ndarray
    """(n, P, 2) float32: x and y of each part's centre, in pixels."""
    cell_size: np.ndarray
    """(n,): the pixels that a cell spans."""

    @classmethod
    def joined(cls, parts: int, groups: Sequence["Poses"]) -> "Poses":
        none = cls(np.empty(0, np.float32), np.empty((0, parts, 2), np.float32), np.empty(0))
        return cls(*map(np.concatenate, zip(none, *groups, strict=True)))

    def take(self, rows: np.ndarray | int) -> "Poses":
        return Poses(*(column[rows] for column in self))


class Variants(NamedTuple):
    """Poses, and for each one those that differ from it in one limb and score nearly as well."""

    poses: Poses
    others: list[Poses]

    def near(self, leader: Poses) -> Poses:
        """The variants of all the poses that are rooted where one pose is, and rival it."""
        distance = np.linalg.norm(self.poses.points[:, 0] - leader.points[0], axis=1)
        rival = self.poses.score > leader.score - _VOTING_RANGE
        rows = np.flatnonzero(rival & (distance <= _PEAK_RADIUS * leader.cell_size))
        return Poses.joined(len(leader.points), [self.others[row] for row in rows])


class PoseSearch:
    def __init__(self, model: PoseModel, sizes: SizeRange) -> None:
        self.model, self._sizes, self._matcher = model, sizes, TreeMatcher(model.parts)
        self._least = model.size * POSE_CELL / MAX_UPSAMPLE
        if sizes.smallest and sizes.smallest < self._least:
            least = math.ceil(self._least)
            raise DpmError(f"the {model.label!r} model finds nothing under {least} pixels")
        reach = abs(model.parts.anchors).max(axis=(1, 2)) + 1
        for part, parent in enumerate(model.parts.parents[1:], 1):
            reach[part] += reach[parent]
        self._reach = int(reach.max())

    def find(self, image: np.ndarray, threshold: float, threads: int) -> tuple[Poses, Variants]:
        """The poses above `threshold` whose root beats those near it, best first, and variants."""

        def search(features: Features, level: Level, block: Rect, _: None) -> list:
            return [self._search(features, level, block, threshold)]

        geometry = Geometry(*image.shape[:2])
        found = run_tasks(search, self._tasks(image, geometry), self.model.channels, threads)
        poses = Poses.joined(len(self.model.parts.parents), [peaks for peaks, _ in found])
        variants = Variants(poses, [each for _, some in found for each in some])
        rows = np.flatnonzero(poses.score > threshold)
        return poses.take(rows[np.argsort(-poses.score[rows], kind="stable")]), variants

    def _tasks(self, image: np.ndarray, geometry: Geometry) -> Iterator[tuple[ScaledImages, list]]:
        by_step = sorted(self._levels(geometry))
        for step, levels in groupby(by_step, lambda level: level.step):
            images = ScaledImages(image, geometry, step, shared=True)
            for level in levels:
                for block in placements_in(geometry, level).split(BLOCK_CELLS, BLOCK_CELLS):
                    yield images, [(level, block, None)]

    def _levels(self, geometry: Geometry) -> list[Level]:
        if min(geometry) < TAPS:
            return []
        side = math.sqrt(geometry.height * geometry.width)
        smallest = self._sizes.smallest or max(
            min(self.model.smallest, _FILLING * side), self._least
        )
        largest = min(self._sizes.largest or math.inf, _OVERFILLING * side)
        first, last = (
            round(math.log(size / self.model.size / POSE_CELL, STEP_RATIO) / STEPS_APART)
            for size in (smallest, largest)
        )
        places = (divmod(at * STEPS_APART, LEVELS_PER_OCTAVE) for at in range(first, last + 1))
        levels = (Level(step, octave, POSE_CELL) for octave, step in places)
        return [level for level in levels if geometry.cells(level).area]

    def _search(
        self, features: Features, level: Level, block: Rect, threshold: float
    ) -> tuple[Poses, list[Poses]]:
        geometry, matcher = features.geometry, self._matcher
        rect = block.grown(self._reach, self._reach) & placements_in(geometry, level)
        scores = matcher.appearance(features, level, rect)
        roots = matcher.match(scores)
        best, own = roots.max(axis=1), block.within(rect)
        peaks = (best >= _widened(best)) & (best > threshold - _VOTING_RANGE)
        y, x = np.nonzero(peaks[own.slices])
        y, x = y + own.top, x + own.left
        placements = matcher.trace(scores, np.column_stack([x, y, roots[y, :, x].argmax(axis=1)]))

        def poses(score: np.ndarray, placements: np.ndarray) -> Poses:
            points = to_pixels(placements[..., :2] + (rect.left, rect.top), geometry, level)
            cell_size = np.full(len(score), geometry.cell_size(level))
            return Poses(score, points.astype(np.float32), cell_size)

        variants = []
        for score, placement in zip(best[y, x], placements, strict=True):
            others, regret = matcher.vary(scores, placement, _VOTING_RANGE)
            variants.append(poses(score - regret, others))
        return poses(best[y, x], placements), variants


def _widened(scores: np.ndarray) -> np.ndarray:
    """The maximum within _PEAK_RADIUS of each cell."""
    for _ in range(2):
        padded = np.pad(scores, [(_PEAK_RADIUS, _PEAK_RADIUS), (0, 0)], "edge")
        scores = sliding_window_view(padded, len(scores), axis=0).max(axis=0)
    return scores

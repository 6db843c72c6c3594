"""Searching an image for a tree's best poses, level by level."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import groupby

import numpy as np
from scipy.ndimage import maximum_filter

from dpm.detection.scales import SizeRange
from dpm.detection.tasks import run_tasks
from dpm.features.geometry import LEVELS_PER_OCTAVE, STEP_RATIO, Geometry, Level
from dpm.features.pyramid import Features
from dpm.features.scaled import ScaledImages
from dpm.kernels.features.resize import TAPS
from dpm.kernels.rect import Rect
from dpm.model.star import MAX_UPSAMPLE
from dpm.pose.inference.matcher import TreeMatcher, placements_in, to_pixels
from dpm.pose.inference.poses import PEAK_RADIUS, VOTING_RANGE, Poses, Variants
from dpm.pose.model import POSE_CELL, PoseModel

BLOCK_CELLS = 192
"""A level is searched in blocks of at most this many roots a side, to bound memory."""
# Only every second level of the pyramid is searched.
_STEPS_APART = 2
# These sizes are relative to the image. An object of the first is searched for even in a small
# image, and the second is the largest.
_FILLING, _OVERFILLING = 0.7, 1.35


class PoseSearch:
    """Searches the levels at which one model sees objects of the wanted sizes."""

    def __init__(self, model: PoseModel, sizes: SizeRange) -> None:
        self.model, self._sizes, self._matcher = model, sizes, TreeMatcher(model.parts)
        self._least = model.size * POSE_CELL / MAX_UPSAMPLE
        sizes.require_findable(model.label, self._least)
        # A block is read this far beyond its roots, so that it holds whole poses.
        reach = abs(model.parts.anchors).max(axis=(1, 2)) + 1
        for part, parent in enumerate(model.parts.parents[1:], 1):
            reach[part] += reach[parent]
        self._reach = int(reach.max())

    def find(self, image: np.ndarray, threshold: float, threads: int) -> tuple[Poses, Variants]:
        """Find the poses above `threshold` that are local maxima, and their variants."""
        search = partial(self._search, threshold)
        found = run_tasks(search, self._tasks(image), self.model.extractor, threads)
        poses = Poses.joined(len(self.model.parts.parents), [peaks for peaks, _ in found])
        variants = Variants([group for _, groups in found for group in groups])
        return poses.take(np.flatnonzero(poses.score > threshold)), variants

    def _tasks(self, image: np.ndarray) -> Iterator[tuple[ScaledImages, list]]:
        geometry = Geometry(*image.shape[:2])
        for step, levels in groupby(sorted(self._levels(geometry)), lambda level: level.step):
            images = ScaledImages(image, geometry, step, shared=True)
            for level in levels:
                for block in placements_in(geometry, level).split(BLOCK_CELLS, BLOCK_CELLS):
                    yield images, [(level, block)]

    def _levels(self, geometry: Geometry) -> list[Level]:
        if min(geometry) < TAPS:
            return []
        side = math.sqrt(geometry.height * geometry.width)
        by_default = max(min(self.model.smallest, _FILLING * side), self._least)
        smallest = self._sizes.smallest or by_default
        largest = min(self._sizes.largest or math.inf, _OVERFILLING * side)
        first, last = (
            round(math.log(size / self.model.size / POSE_CELL, STEP_RATIO) / _STEPS_APART)
            for size in (smallest, largest)
        )
        places = (divmod(at * _STEPS_APART, LEVELS_PER_OCTAVE) for at in range(first, last + 1))
        levels = (Level(step, octave, POSE_CELL) for octave, step in places)
        return [level for level in levels if geometry.cells(level).area]

    def _search(
        self, threshold: float, features: Features, level: Level, block: Rect
    ) -> Iterator[tuple[Poses, list[Poses]]]:
        """Yield the peaks whose roots lie in one block, and the variants of the best ones."""
        geometry, matcher = features.geometry, self._matcher
        rect = block.grown(self._reach, self._reach) & placements_in(geometry, level)
        scores = matcher.appearance(features, level, rect)
        roots = matcher.match(scores)
        best, own = roots.max(axis=1), block.within(rect)
        # A tiny slope breaks ties, so that not every cell of a blank area is a peak.
        sloped = best + 1e-14 * np.arange(best.size).reshape(best.shape)
        highest = maximum_filter(sloped, 2 * PEAK_RADIUS + 1, mode="nearest")
        peaks = (sloped >= highest) & (best > threshold - VOTING_RANGE)
        y, x = np.nonzero(peaks[own.slices])
        y, x = y + own.top, x + own.left
        placements = matcher.trace(scores, np.column_stack([x, y, roots[y, :, x].argmax(axis=1)]))

        def poses(score: np.ndarray, placements: np.ndarray) -> Poses:
            points = to_pixels(placements[..., :2] + (rect.left, rect.top), geometry, level)
            cell_size = np.full(len(score), geometry.cell_size(level))
            return Poses(score, points.astype(np.float32), cell_size)

        found, variants = poses(best[y, x], placements), []
        for row in found.unsuppressed((geometry.width, geometry.height), self.model.overlap):
            others, score_gap = matcher.vary(scores, placements[row], VOTING_RANGE)
            variants.append(poses(found.score[row] - score_gap, others))
        yield found, variants

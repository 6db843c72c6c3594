"""Searching an image for a tree's best poses, level by level."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter

from dpm.detection.scales import SizeRange
from dpm.detection.tasks import run_tasks
from dpm.features.geometry import LEVELS_PER_OCTAVE, STEP_RATIO, Geometry, Level
from dpm.features.learned.sight import Sight
from dpm.features.pyramid import Features
from dpm.features.scaled import ScaledImages
from dpm.kernels.features.resize import TAPS
from dpm.kernels.rect import Rect
from dpm.model.star import MAX_UPSAMPLE
from dpm.pose.inference.matcher import TreeMatcher, placements_in, to_pixels
from dpm.pose.inference.poses import PEAK_RADIUS, VOTING_RANGE, Poses, Variants
from dpm.pose.inference.visibility import PartEvidence
from dpm.pose.model import POSE_CELL, PoseModel

BLOCK_CELLS = 192
"""A level is searched in blocks of at most this many roots a side, to bound memory."""
# Only every second level of the pyramid is searched.
_STEPS_APART = 2
# These sizes are relative to the image. An object of the first is searched for even in a small
# image, and the second is the largest.
_FILLING, _OVERFILLING = 0.7, 1.35


class Region(NamedTuple):
    """A piece of one level to search."""

    level: Level
    roots: Rect
    """The placements of the root."""
    parts: Rect
    """The placements of all parts."""
    most: int | None = None
    """The number of poses to keep, if it is limited."""


class PoseSearch:
    """Searches the levels at which one model sees objects of the wanted sizes.

    Every other level is searched with the model's mirror image, if it has one. The two err in
    different ways, so that their votes together are better, at no cost.
    """

    def __init__(self, model: PoseModel, sizes: SizeRange) -> None:
        self.model, self._sizes, parts = model, sizes, model.parts
        # Each matcher comes with the order in which its parts stand for the model's own.
        self._matchers = [(TreeMatcher(parts), np.arange(len(parts.parents)))]
        if model.partners:
            order = np.arange(len(parts.parents))
            order[parts.keypoints] = parts.keypoints[list(model.partners)]
            self._matchers.append((TreeMatcher(parts.mirrored()), order))
        self._evidence = PartEvidence(model.parts)
        self._least = model.size * POSE_CELL / MAX_UPSAMPLE
        sizes.require_findable(model.label, self._least)
        # A block is read this far beyond its roots, so that it holds whole poses.
        reach = abs(model.parts.anchors).max(axis=(1, 2)) + 1
        reach[0] = 0
        for part, parent in enumerate(model.parts.parents[1:], 1):
            reach[part] += reach[parent]
        self._reach = int(reach.max())

    def find(
        self, image: np.ndarray, threshold: float, threads: int, regions: list[Region] | None = None
    ) -> tuple[Poses, Variants]:
        """Find the poses above `threshold` that are local maxima, and their variants.

        By default, all of the image is searched.
        """
        geometry = Geometry(*image.shape[:2])
        if regions is None:
            regions = self.blocks(geometry, self.levels(geometry))
        search, extractor = partial(self._search, threshold), self.model.extractor
        maps = extractor.patch_maps(Sight(image, threads)) if regions else None
        found = run_tasks(search, _tasks(image, regions), extractor, threads, maps)
        poses = Poses.joined(len(self.model.parts.parents), [peaks for peaks, _ in found])
        variants = Variants([group for _, groups in found for group in groups])
        return poses.take(np.flatnonzero(poses.score > threshold)), variants

    def blocks(self, geometry: Geometry, levels: Iterable[Level]) -> list[Region]:
        """Divide whole levels into regions."""
        wholes = {level: placements_in(geometry, level) for level in levels}
        return [
            Region(level, block, block.grown(self._reach, self._reach) & whole)
            for level, whole in wholes.items()
            for block in whole.split(BLOCK_CELLS, BLOCK_CELLS)
        ]

    def levels(self, geometry: Geometry) -> list[Level]:
        """List the levels at which a whole object has one of the wanted sizes."""
        side = math.sqrt(geometry.height * geometry.width)
        by_default = max(min(self.model.smallest, _FILLING * side), self._least)
        smallest = self._sizes.smallest or by_default
        largest = min(self._sizes.largest or math.inf, _OVERFILLING * side)
        return levels_between(geometry, smallest / self.model.size, largest / self.model.size)

    def _search(
        self, threshold: float, features: Features, region: Region
    ) -> Iterator[tuple[Poses, list[Poses]]]:
        """Yield the peaks whose roots lie in one region, and the variants of the best ones."""
        geometry, (level, block, rect, most) = features.geometry, region
        rank = (level.octave * LEVELS_PER_OCTAVE + level.step) // _STEPS_APART
        matcher, order = self._matchers[rank % len(self._matchers)]
        seen = matcher.appearance(features, level, rect)
        roots = matcher.match(seen)
        best, own = roots.max(axis=1), block.within(rect)
        # A tiny slope breaks ties, so that not every cell of a blank area is a peak.
        sloped = best + 1e-14 * np.arange(best.size).reshape(best.shape)
        highest = maximum_filter(sloped, 2 * PEAK_RADIUS + 1, mode="nearest")
        peaks = (sloped >= highest) & (best > threshold - VOTING_RANGE)
        places = np.argwhere(peaks[own.slices]) + own[::2]
        y, x = places[np.argsort(-best[*places.T], kind="stable")[:most]].T
        placements, margins = matcher.trace(seen, np.column_stack([x, y, roots[y, :, x].argmax(1)]))
        evidence = self._evidence(placements, margins, seen.under(placements, matcher.types))

        def poses(score: np.ndarray, placements: np.ndarray, evidence: np.ndarray) -> Poses:
            points = to_pixels(placements[:, order, :2] + (rect.left, rect.top), geometry, level)
            cell_size = np.full(len(score), geometry.cell_size(level))
            evidence = np.broadcast_to(evidence[..., order, :], (len(score), len(order), 4))
            return Poses(score, points.astype(np.float32), cell_size, evidence)

        found, variants = poses(best[y, x], placements, evidence), []
        for row in found.unsuppressed((geometry.width, geometry.height), self.model.overlap):
            others, score_gap = matcher.vary(seen, placements[row], VOTING_RANGE)
            variants.append(poses(found.score[row] - score_gap, others, evidence[row]))
        yield found, variants


def levels_between(
    geometry: Geometry, finest: float, coarsest: float, apart: int = _STEPS_APART
) -> list[Level]:
    """List every `apart`-th level whose cells span about `finest` to `coarsest` pixels."""
    if min(geometry) < TAPS:
        return []
    first, last = (
        round(math.log(size / POSE_CELL, STEP_RATIO) / apart) for size in (finest, coarsest)
    )
    places = (divmod(at * apart, LEVELS_PER_OCTAVE) for at in range(first, last + 1))
    levels = (Level(step, octave, POSE_CELL) for octave, step in places)
    return [level for level in levels if geometry.cells(level).area]


def _tasks(image: np.ndarray, regions: list[Region]) -> Iterator[tuple[ScaledImages, list]]:
    geometry, by_level = Geometry(*image.shape[:2]), sorted(regions, key=lambda each: each.level)
    for step, own in groupby(by_level, lambda region: region.level.step):
        images = ScaledImages(image, geometry, step, shared=True)
        for region in own:
            yield images, [(region,)]

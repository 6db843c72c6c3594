"""The fast search, in two passes over the steps of each octave of the pyramid.

The coarse pass searches a few of the steps everywhere. Its best windows are the proposals, and the
fine pass searches the other steps only around those.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from dpm.detection.fast.matcher import NO_SEEDS, ByteMatcher
from dpm.detection.matches import Matches
from dpm.detection.scales import Scale, ScaleRange, SizeRange
from dpm.detection.tasks import run_tasks, tasks
from dpm.features.geometry import (
    LEVELS_PER_OCTAVE,
    STEP_RATIO,
    Geometry,
    cells_to_pixels,
    pixels_to_cells,
)
from dpm.features.patch_maps import PatchMaps
from dpm.features.pyramid import Features
from dpm.features.scaled import ScaledImages
from dpm.kernels.quantised.best_first import Effort
from dpm.kernels.rect import Rect
from dpm.kernels.suppression import suppress
from dpm.model.star import FULL_RECALL_THRESHOLD, Model

# This is the `Effort.squares` of the fine pass.
_FINE_SQUARES = 30.0
# The fine pass neither starts nor goes on from a window that scores less.
_LEAST_PROPOSAL = -1.05
# A proposal is dropped if it overlaps a better one by this intersection over union.
_SAME_PROPOSAL = 0.7
_USUAL_PIXELS = 500 * 400
# In a larger image, the coarse octaves of all steps are made from one set of halved copies.
_LARGE_PIXELS = 1_000_000
# Seeds with this many cells between them get features of their own.
_APART = 20


class Plan(NamedTuple):
    """How much each pass searches."""

    steps: tuple[int, ...]
    """These are the steps of the coarse pass.

    Step 0 must be among them, since objects smaller than the model have their best window there.
    """
    peaks: float
    squares: float
    """These two set the `Effort` of the coarse pass."""
    likely: float
    """No budget stops the search of a window that scores more, so crowds are not cut short."""
    proposals: int
    """In a usual photo, a model proposes this many of its best windows, and all likely objects."""


# A model that runs alone spends most of its time on features, so it searches fewer steps, and each
# more thoroughly. If it votes, it needs more of each object's windows.
_TOGETHER = Plan((0, 3, 5, 8), 2.2, 4.0, -0.65, 12)
_ALONE = Plan((0, 4, 7), 2.5, 2.0, -0.4, 2)
_ALONE_VOTING = Plan((0, 4, 7), 5.0, 4.0, -0.7, 6)


class FastSearch:
    """The `Search` that scores a few windows in a hundred, chosen regardless of the thresholds."""

    def __init__(self, models: Sequence[Model], sizes: SizeRange) -> None:
        self._models, self._matcher = models, ByteMatcher(models)
        self._scale_ranges = {
            index: ScaleRange.of(model, sizes) for index, model in enumerate(models)
        }
        self._plan = plan = (
            _TOGETHER if models[1:] else _ALONE_VOTING if models[0].voting else _ALONE
        )
        self._coarse_effort = Effort(plan.peaks, plan.squares, plan.likely, FULL_RECALL_THRESHOLD)
        self._fine_effort = Effort(0.0, _FINE_SQUARES, plan.likely, _LEAST_PROPOSAL)
        apart = (np.arange(LEVELS_PER_OCTAVE)[:, None] - self._plan.steps) % LEVELS_PER_OCTAVE
        self._gaps = np.minimum(apart, LEVELS_PER_OCTAVE - apart).min(axis=1).tolist()
        """This is each step's distance from the nearest step of the coarse pass."""

    def find(
        self,
        image: np.ndarray,
        thresholds: Sequence[float],
        threads: int,
        maps: PatchMaps | None = None,
    ) -> list[Matches]:
        """Return each model's matches above its threshold, in a (height, width, 3) uint8 image."""
        matcher, lower_bounds = self._matcher, np.minimum(thresholds, _LEAST_PROPOSAL)
        height, width, _ = image.shape
        halves = None
        if height * width > _LARGE_PIXELS:
            halves = ScaledImages(image, Geometry(height, width), 0, shared=True)

        def run(work: partial, steps: Sequence[int]) -> Matches:
            pieces = tasks(image, self._scale_ranges, steps, halves)
            found = run_tasks(work, pieces, matcher.extractor, threads, maps)
            return Matches.joined(matcher.most_parts, found)

        found = run(
            partial(matcher.search, lower_bounds, NO_SEEDS, self._coarse_effort), self._plan.steps
        )
        if len((proposals := self._proposals(found, height, width)).score):
            others = [step for step, gap in enumerate(self._gaps) if gap]
            more = run(partial(self._search_around, lower_bounds, proposals), others)
            found = Matches.joined(matcher.most_parts, [found, more])
        return self._by_model(found, thresholds)

    def _proposals(self, found: Matches, height: int, width: int) -> Matches:
        """Choose the windows of the coarse pass that the fine pass will search around."""
        good = np.flatnonzero(found.score > _LEAST_PROPOSAL)
        owner = self._matcher.owners[found.component[good]]
        order = np.lexsort((-found.score[good], owner))
        found, owner = found.take(good[order]), owner[order]
        extents = self._matcher.extents[found.component]
        boxes = cells_to_pixels(found.root, extents, found.cell_size[:, None])
        # Each model's boxes are moved clear of the others', so that they suppress only their own.
        boxes[:, ::2] += 4 * (width + height) * owner[:, None]
        kept = suppress(boxes, _SAME_PROPOSAL, of_union=True)
        rank = np.arange(len(kept)) - np.searchsorted(owner[kept], owner[kept])
        among_best = rank < self._plan.proposals * math.sqrt(height * width / _USUAL_PIXELS)
        return found.take(kept[among_best | (found.score[kept] > self._plan.likely)])

    def _search_around(
        self,
        lower_bounds: np.ndarray,
        proposals: Matches,
        features: Features,
        scale: Scale,
        block: Rect,
        models: list[int],
    ) -> list[Matches]:
        """Search from the windows that share their centres with proposals of a nearby scale."""
        cell_size = features.geometry.cell_size(scale.roots)
        ratio = STEP_RATIO ** (self._gaps[scale.roots.step] + 0.5)
        near = (proposals.cell_size < cell_size * ratio) & (proposals.cell_size > cell_size / ratio)
        if not near.any():
            return []
        component = proposals.component[near]
        half = self._matcher.extents[component] / 2
        centre = (proposals.root[near] + 1 + half) * proposals.cell_size[near, None]
        corner = np.rint(pixels_to_cells(centre, cell_size) - half).astype(np.int64)
        found = []
        for seeds, around in _clusters(np.column_stack([component, corner]).tolist(), block):
            found += self._matcher.search(
                lower_bounds, seeds, self._fine_effort, features, scale, around, models
            )
        return found

    def _by_model(self, every: Matches, thresholds: Sequence[float]) -> list[Matches]:
        """Split the matches above the thresholds by model, the best first."""
        owner = self._matcher.owners[every.component]
        ranked = every.ranking()
        ranked = ranked[(every.score > np.take(thresholds, owner))[ranked]]
        owner, first, result = owner[ranked], 0, []
        for index, model in enumerate(self._models):
            own = every.take(ranked[owner == index])
            parts = own.parts[:, : model.part_count]
            result.append(own._replace(component=own.component - first, parts=parts))
            first += len(model.components)
        return result


def _clusters(seeds: list[list[int]], block: Rect) -> Iterator[tuple[np.ndarray, Rect]]:
    """Group the (component, x, y) seeds within a block, and give the positions around each."""
    top, bottom, left, right = block
    inside = [seed for seed in seeds if left <= seed[1] < right and top <= seed[2] < bottom]
    for column in _runs(inside, 1):
        for group in _runs(column, 2):
            _, xs, ys = zip(*group, strict=True)
            yield np.array(group), block & Rect(min(ys), max(ys), min(xs), max(xs)).grown(2, 3)


def _runs(seeds: list[list[int]], axis: int) -> list[list[list[int]]]:
    """Sort the seeds along an axis, and cut them at each wide gap."""
    runs: list[list[list[int]]] = []
    for seed in sorted(seeds, key=itemgetter(axis)):
        if not runs or seed[axis] - runs[-1][-1][axis] > _APART:
            runs.append([])
        runs[-1].append(seed)
    return runs

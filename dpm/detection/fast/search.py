"""The fast search, in two passes over the steps of each octave of the pyramid.

The coarse pass searches a few of the steps everywhere. Its best windows are the proposals, and the
fine pass searches the other steps only around those.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dpm.detection.fast.matcher import NO_SEEDS, ByteMatcher
from dpm.detection.matches import Matches
from dpm.detection.scales import Scale, ScaleRange, SizeRange
from dpm.detection.tasks import run_tasks, tasks
from dpm.features.geometry import LEVELS_PER_OCTAVE, STEP_RATIO, cells_to_pixels, pixels_to_cells
from dpm.features.patch_maps import PatchMaps
from dpm.features.pyramid import Features
from dpm.kernels.quantised.best_first import Effort
from dpm.kernels.rect import Rect
from dpm.kernels.suppression import suppress
from dpm.model.star import FULL_RECALL_THRESHOLD, Model
from dpm.structures.boxes import clipped

# No budget stops the search of a window that scores more than this, so crowds are not cut short.
_LIKELY_OBJECT = -0.5
_FINE_EFFORT = Effort(peaks=0.0, patches=1.0, always_above=_LIKELY_OBJECT, never_below=-1.05)
_USUAL_PIXELS = 500 * 400


class Plan(NamedTuple):
    """How much each pass searches."""

    steps: tuple[int, ...]
    """These are the steps of the coarse pass.

    Step 0 must be among them, since objects smaller than the model have their best window there.
    """
    peaks: float
    patches: float
    """These two set the `Effort` of the coarse pass."""
    proposals: int
    """In a usual photo, a model proposes this many of its best windows, and all likely objects."""
    overlap: float = 1.0
    """A proposal is dropped if a better one covers more than this share. Several models need 1."""


# A model that runs alone spends most of its time on features. If it does not vote, it needs only
# each object's best window, so it searches fewer steps. If it votes, it needs most of the good
# windows, and scoring more of them adds little to its time.
_TOGETHER = Plan((0, 3, 5, 8), 1.8, 0.35, 24)
_ALONE = Plan((0, 4, 7), 1.5, 0.3, 3, overlap=0.5)
_ALONE_VOTING = Plan((0, 3, 5, 8), 4.0, 0.7, 48)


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
        self._coarse_effort = Effort(
            plan.peaks, plan.patches, _LIKELY_OBJECT, FULL_RECALL_THRESHOLD
        )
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
        matcher, lower_bounds = self._matcher, np.minimum(thresholds, _FINE_EFFORT.never_below)

        def run(work: partial, steps: Sequence[int]) -> Matches:
            found = run_tasks(
                work, tasks(image, self._scale_ranges, steps), matcher.extractor, threads, maps
            )
            return Matches.joined(matcher.most_parts, found)

        found = run(
            partial(matcher.search, lower_bounds, NO_SEEDS, self._coarse_effort), self._plan.steps
        )
        if len((proposals := self._proposals(found, *image.shape[:2])).score):
            others = [step for step, gap in enumerate(self._gaps) if gap]
            more = run(partial(self._search_around, lower_bounds, proposals), others)
            found = Matches.joined(matcher.most_parts, [found, more])
        return self._by_model(found, thresholds)

    def _proposals(self, found: Matches, height: int, width: int) -> Matches:
        """Choose the windows of the coarse pass that the fine pass will search around."""
        owner = self._matcher.owners[found.component]
        order = np.lexsort((-found.score, owner))
        rank = np.arange(len(order)) - np.searchsorted(owner[order], owner[order])
        among_best = rank < self._plan.proposals * math.sqrt(height * width / _USUAL_PIXELS)
        least = np.where(among_best, _FINE_EFFORT.never_below, _FINE_EFFORT.always_above)
        proposals = found.take(order[found.score[order] > least])
        extents = self._matcher.extents[proposals.component]
        boxes = clipped(
            cells_to_pixels(proposals.root, extents, proposals.cell_size[:, None]), width, height
        )
        return proposals.take(suppress(boxes, self._plan.overlap))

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
        (left, top), (right, bottom) = corner.min(axis=0).tolist(), corner.max(axis=0).tolist()
        block &= Rect(top, bottom, left, right).grown(2, 3)
        seeds = np.column_stack([component, corner])
        return self._matcher.search(
            lower_bounds, seeds, _FINE_EFFORT, features, scale, block, models
        )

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

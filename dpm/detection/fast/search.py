"""The fast search: a survey of a few steps of the pyramid, then the others around its leads."""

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
from dpm.features.pyramid import Features
from dpm.kernels.quantised.best_first import Effort
from dpm.kernels.rect import Rect
from dpm.kernels.suppression import suppress
from dpm.model.star import FULL_RECALL_THRESHOLD, Model
from dpm.structures.boxes import clipped

_CERTAIN = -0.5
_FOLLOW_UP = Effort(glances=0.0, patches=1.0, certain=_CERTAIN, hopeless=-1.05)
_USUAL_PIXELS = 500 * 400


class Plan(NamedTuple):
    steps: tuple[int, ...]
    """Those of the survey. Objects smaller than the model have their best window at step 0."""
    glances: float
    patches: float
    """The survey's `Effort`."""
    leads: int
    """How many of a model's best windows are followed up in a usual photo, besides certain ones."""
    overlap: float = 1.0
    """A window is no lead if a better one covers more than this share of it."""


# Features are most of a lone model's time. Without voting, it needs only each object's best
# window, and saves on them. With voting it needs most good windows, which then add little.
_TOGETHER = Plan((0, 3, 5, 8), 1.8, 0.35, 24)
_ALONE = Plan((0, 4, 7), 1.5, 0.3, 3, overlap=0.5)
_ALONE_VOTING = Plan((0, 3, 5, 8), 4.0, 0.7, 48)


class FastSearch:
    """Scores a few windows in a hundred. Which ones does not depend on the thresholds."""

    def __init__(self, models: Sequence[Model], sizes: SizeRange) -> None:
        self._models, self._matcher = models, ByteMatcher(models)
        self._scale_ranges = {
            index: ScaleRange.of(model, sizes) for index, model in enumerate(models)
        }
        self._plan = plan = (
            _TOGETHER if models[1:] else _ALONE_VOTING if models[0].voting else _ALONE
        )
        self._survey = Effort(plan.glances, plan.patches, _CERTAIN, FULL_RECALL_THRESHOLD)
        apart = (np.arange(LEVELS_PER_OCTAVE)[:, None] - self._plan.steps) % LEVELS_PER_OCTAVE
        self._gaps = np.minimum(apart, LEVELS_PER_OCTAVE - apart).min(axis=1).tolist()
        """From each step to the nearest one of the survey."""

    def find(self, image: np.ndarray, thresholds: Sequence[float], threads: int) -> list[Matches]:
        """Each model's matches above its threshold, in an (height, width, 3) uint8 image."""
        matcher, floors = self._matcher, np.minimum(thresholds, _FOLLOW_UP.hopeless)

        def run(work: partial, steps: Sequence[int]) -> Matches:
            found = run_tasks(
                work, tasks(image, self._scale_ranges, steps), matcher.extractor, threads
            )
            return Matches.joined(matcher.most_parts, found)

        found = run(partial(matcher.search, floors, NO_SEEDS, self._survey), self._plan.steps)
        if len((leads := self._leads(found, *image.shape[:2])).score):
            others = [step for step, gap in enumerate(self._gaps) if gap]
            more = run(partial(self._follow_up, floors, leads), others)
            found = Matches.joined(matcher.most_parts, [found, more])
        return self._by_model(found, thresholds)

    def _leads(self, found: Matches, height: int, width: int) -> Matches:
        owner = self._matcher.owners[found.component]
        order = np.lexsort((-found.score, owner))
        rank = np.arange(len(order)) - np.searchsorted(owner[order], owner[order])
        among_best = rank < self._plan.leads * math.sqrt(height * width / _USUAL_PIXELS)
        least = np.where(among_best, _FOLLOW_UP.hopeless, _FOLLOW_UP.certain)
        leads = found.take(order[found.score[order] > least])
        extents = self._matcher.extents[leads.component]
        boxes = clipped(
            cells_to_pixels(leads.root, extents, leads.cell_size[:, None]), width, height
        )
        # Laid side by side, the models cannot suppress each other.
        boxes[:, ::2] += width * self._matcher.owners[leads.component, None]
        return leads.take(suppress(boxes, self._plan.overlap))

    def _follow_up(
        self,
        floors: np.ndarray,
        leads: Matches,
        features: Features,
        scale: Scale,
        block: Rect,
        models: list[int],
    ) -> list[Matches]:
        """Search from the windows that have the centres of the leads at the nearest scales."""
        cell_size = features.geometry.cell_size(scale.roots)
        ratio = STEP_RATIO ** (self._gaps[scale.roots.step] + 0.5)
        near = (leads.cell_size < cell_size * ratio) & (leads.cell_size > cell_size / ratio)
        if not near.any():
            return []
        component = leads.component[near]
        half = self._matcher.extents[component] / 2
        centre = (leads.root[near] + 1 + half) * leads.cell_size[near, None]
        corner = np.rint(pixels_to_cells(centre, cell_size) - half).astype(np.int64)
        (left, top), (right, bottom) = corner.min(axis=0).tolist(), corner.max(axis=0).tolist()
        block &= Rect(top, bottom, left, right).grown(2, 3)
        seeds = np.column_stack([component, corner])
        return self._matcher.search(floors, seeds, _FOLLOW_UP, features, scale, block, models)

    def _by_model(self, every: Matches, thresholds: Sequence[float]) -> list[Matches]:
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

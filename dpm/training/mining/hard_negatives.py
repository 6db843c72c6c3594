"""Hard negatives: windows that score inside the margin and are on no object of the class."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dpm.detection.exact.matcher import Matcher
from dpm.detection.exact.search import score_block
from dpm.detection.scales import ScaleRange, SizeRange
from dpm.detection.tasks import tasks
from dpm.features.geometry import LEVELS_PER_OCTAVE, Geometry
from dpm.features.pyramid import Features
from dpm.kernels.scratch import borrowed_scratch
from dpm.kernels.suppression import suppress
from dpm.structures.boxes import areas, clipped, intersection, iou
from dpm.training.images import TrainingImage
from dpm.training.svm.cache import Examples
from dpm.training.svm.encoding import Encoding

MAX_OVERLAP = 0.3
"""A window with more intersection over union with an object is no negative."""
HARD = -1.002
STEPS_A_VISIT = 3
# Of windows that overlap by more than this at one scale, only the hardest is taken.
ALIKE = 0.75
_MOST_A_BLOCK = 10
# Of a large photo's blocks, one visit looks at about this many.
_BLOCKS_A_VISIT = 6


class Visit(NamedTuple):
    """One look at one image. The seed picks its scales, so that another look finds more."""

    image: TrainingImage
    seed: int


def hard_negatives(
    encodings: Mapping[Matcher, Encoding], visit: Visit
) -> dict[str, list[Examples]]:
    """Each class's hardest windows, best first within each scale."""
    rng = np.random.default_rng(visit.seed)
    pixels = visit.image.read()
    geometry = Geometry(*pixels.shape[:2])
    steps = (np.arange(STEPS_A_VISIT) + rng.random()) * LEVELS_PER_OCTAVE // STEPS_A_VISIT
    scale_ranges = {matcher: ScaleRange.of(matcher.model, SizeRange()) for matcher in encodings}
    work = list(tasks(pixels, scale_ranges, map(int, steps)))
    # Each block of a large level is a task of its own.
    share = _BLOCKS_A_VISIT / max(sum(len(jobs) == 1 for _, jobs in work), 1)
    work = [(images, jobs) for images, jobs in work if len(jobs) > 1 or rng.random() < share]
    objects = {matcher: visit.image.objects(matcher.model.label) for matcher in encodings}
    found = defaultdict(list)
    with borrowed_scratch() as scratch:
        while work:
            images, jobs = work.pop(0)  # Each step's scaled images are freed as it ends.
            features = Features(images, next(iter(encodings)).extractor, scratch)
            for scale, rect, searchers in jobs:
                thresholds = dict.fromkeys(searchers, HARD)
                for matcher, block in score_block(features, scale, rect, thresholds):
                    if not len(block.scores):
                        continue
                    windows = matcher.windows(block)
                    if len(chosen := _choose(windows, block.scores, geometry, *objects[matcher])):
                        matches = matcher.trace(block, block.roots[chosen], block.scores[chosen])
                        examples = encodings[matcher].examples(
                            matches, features, scale, windows[chosen]
                        )
                        found[matcher.model.label].append(examples)
    return found


def _choose(
    windows: np.ndarray,
    scores: np.ndarray,
    geometry: Geometry,
    boxes: np.ndarray,
    difficult: np.ndarray,
) -> np.ndarray:
    """The indices of a few unlike windows that are clear of the objects, hardest first."""
    order = np.argsort(-scores, kind="stable")[: 100 * _MOST_A_BLOCK]
    visible = clipped(windows[order], geometry.width, geometry.height)
    clear = areas(visible) > 0
    if len(boxes):
        clear &= iou(visible[:, None], boxes).max(axis=1) <= MAX_OVERLAP
        # An ignore region may hold any number of objects, each far smaller than it is.
        inside = intersection(visible[:, None], boxes[difficult]).max(axis=1, initial=0)
        clear &= inside <= areas(visible) / 2
    return order[clear][suppress(visible[clear], ALIKE)[:_MOST_A_BLOCK]]

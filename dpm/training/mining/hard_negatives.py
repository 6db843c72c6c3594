"""Hard negatives: windows that score inside the margin and are on no object of the class."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dpm.detection.exact.matcher import Matcher, ScoredBlock
from dpm.detection.exact.search import score_block
from dpm.detection.matches import Regions, regions_of
from dpm.detection.scales import ScaleRange, SizeRange
from dpm.detection.tasks import Task, tasks
from dpm.features.geometry import LEVELS_PER_OCTAVE, Geometry
from dpm.features.pyramid import Features
from dpm.kernels.scratch import borrowed_scratch
from dpm.kernels.suppression import suppress
from dpm.model.star import Model
from dpm.structures.boxes import areas, around, clipped, intersection
from dpm.training.images import TrainingImage
from dpm.training.mining.overlaps import overlaps
from dpm.training.svm.cache import Examples
from dpm.training.svm.encoding import Encoding

MAX_OVERLAP = 0.3
"""A window with more intersection over union with an object is no negative."""
_MARGIN = -1.002
_STEPS_A_VISIT = 3
# Of windows that overlap by more than this at one scale, only the hardest is taken.
_ALIKE = 0.75
# A block gives this many negatives: more in a set of few images, which has few blocks.
_MOST_A_BLOCK = (10, 40)
# Of a large photo's blocks, one visit looks at about this many.
_BLOCKS_A_VISIT = 6
# The finest octave is three quarters of the work, so a visit skips it at some steps.
_FINE_SHARE = 0.7
# A set of this many images is short of clutter, so half of the visits see it turned.
_FEW_IMAGES = 10


class Visit(NamedTuple):
    """One look at one image. The seed picks its scales, so that another look finds more."""

    image: TrainingImage
    seed: int
    most: int = _MOST_A_BLOCK[0]
    """How many negatives to take from a block of one level."""
    quarter_turns: int = 0
    at_random: bool = False
    """Whether to take any windows, and not the hardest, which may be unlabelled objects."""

    @classmethod
    def of(
        cls, image: TrainingImage, images: int, at_random: bool, rng: np.random.Generator
    ) -> "Visit":
        turned = rng.random() < min(_FEW_IMAGES / images, 1) / 2
        most = int(np.clip(_MOST_A_BLOCK[1] / images, *_MOST_A_BLOCK))
        return cls(
            image, int(rng.integers(2**62)), most, turned * int(rng.integers(1, 4)), at_random
        )


def hard_negatives(
    encodings: Mapping[Matcher, Encoding], visit: Visit
) -> dict[str, list[Examples]]:
    """Give each class's hardest windows in a random sample of an image's pyramid."""
    rng = np.random.default_rng(visit.seed)
    # A model that rotates has seen every angle already.
    image = visit.image.turned(0 if next(iter(encodings)).model.rotate else visit.quarter_turns)
    work = _sampled_tasks(image.read(), list(encodings), rng)
    objects = {matcher: image.objects(matcher.model.label) for matcher in encodings}
    threshold, found = -np.inf if visit.at_random else _MARGIN, defaultdict(list)
    with borrowed_scratch() as scratch:
        while work:
            images, jobs = work.pop(0)  # Each step's scaled images are freed as it ends.
            features = Features(images, next(iter(encodings)).extractor, scratch, image.maps)
            for scale, rect, matchers in jobs:
                thresholds = dict.fromkeys(matchers, threshold)
                for matcher, block in score_block(features, scale, rect, thresholds):
                    order = (
                        rng.permutation(len(block.scores))
                        if visit.at_random
                        else np.argsort(-block.scores, kind="stable")
                    )
                    rows, boxes = _choose(
                        matcher.model, block, order, visit.most, images.geometry, *objects[matcher]
                    )
                    if len(rows):
                        matches = matcher.trace(block, block.roots[rows], block.scores[rows])
                        examples = encodings[matcher].examples(matches, features, scale, boxes)
                        found[matcher.model.label].append(examples)
    return found


def _sampled_tasks(
    pixels: np.ndarray, matchers: list[Matcher], rng: np.random.Generator
) -> list[Task[Matcher]]:
    steps = (np.arange(_STEPS_A_VISIT) + rng.random()) * LEVELS_PER_OCTAVE // _STEPS_A_VISIT
    ranges = {matcher: ScaleRange.of(matcher.model, SizeRange()) for matcher in matchers}
    work, finest = (
        list(tasks(pixels, ranges, map(int, steps))),
        min(r.finest for r in ranges.values()),
    )
    # Each block of a large level is a task of its own.
    share = _BLOCKS_A_VISIT / max(sum(len(jobs) == 1 for _, jobs in work), 1)
    return [
        (
            images,
            [job for job in jobs if job[0].roots.octave > finest or rng.random() < _FINE_SHARE],
        )
        for images, jobs in work
        if len(jobs) > 1 or rng.random() < share
    ]


def _choose(
    model: Model,
    block: ScoredBlock,
    order: np.ndarray,
    most: int,
    geometry: Geometry,
    objects: Regions,
    difficult: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Take the first few windows that are clear of the objects and of each other.

    Returns their rows in the block, and their boxes.
    """
    if not len(order):
        return order, np.empty((0, 4))
    order = order[: 100 * (most + min(len(difficult), 100))]
    windows, corners = regions_of(
        model, block.roots[order, 0], block.roots[order, 1:], block.cell_size
    )
    visible = clipped(windows, geometry.width, geometry.height)
    near = intersection(around(visible.reshape(-1, 2)), objects.boxes) > 0
    clear = areas(visible) > 0
    if near.any():
        clear &= overlaps(Regions(visible, corners), objects.take(near)).max(axis=1) <= MAX_OVERLAP
        # An ignore region may hold any number of objects, each far smaller than it is.
        inside = intersection(visible[:, None], objects.boxes[near & difficult])
        clear &= inside.max(axis=1, initial=0) <= areas(visible) / 2
    chosen = np.flatnonzero(clear)[suppress(visible[clear], _ALIKE)[:most]]
    return order[chosen], windows[chosen]

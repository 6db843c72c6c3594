"""The exact search of an image by several models, divided into pieces that threads can share."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

import numpy as np

from dpm.detection.matcher import Matcher, ScoredBlock
from dpm.detection.matches import Matches
from dpm.detection.scales import Ladder, Scale, SizeRange
from dpm.detection.workspace import workspace
from dpm.features.geometry import LEVELS_PER_OCTAVE, Geometry
from dpm.features.pyramid import Features
from dpm.features.scaled import ScaledImages
from dpm.kernels.rect import Rect
from dpm.kernels.resize import TAPS
from dpm.kernels.scratch import borrowed_scratch
from dpm.model.star import MAX_ROOT_CELLS
from dpm.parallel import Workers

BLOCK_CELLS = 128
"""A level is searched in blocks of at most this many root cells a side, to bound memory."""
# Each thread holds about 100 MB of a large image's blocks.
_MOST_THREADS = 10

Job = tuple[Scale, Rect, Mapping[Matcher, float]]
Task = tuple[ScaledImages, list[Job]]


def search(
    image: np.ndarray,
    thresholds: Mapping[Matcher, float],
    sizes: SizeRange,
    threads: int,
) -> dict[Matcher, Matches]:
    """Every match above each model's threshold, in an (height, width, 3) uint8 image."""
    channels = next(iter(thresholds)).channels

    def run(task: Task) -> list[tuple[Matcher, Matches]]:
        images, jobs = task
        with borrowed_scratch() as scratch:
            features = Features(images, channels, scratch)
            return [
                (matcher, matcher.trace(block, block.roots, block.scores))
                for job in jobs
                for matcher, block in score_block(features, *job)
                if len(block.scores)
            ]

    groups = defaultdict(list)
    pieces = tasks(image, Geometry(*image.shape[:2]), thresholds, sizes, range(LEVELS_PER_OCTAVE))
    for found in Workers(min(threads, _MOST_THREADS)).map(run, pieces):
        for matcher, matches in found:
            groups[matcher].append(matches)
    return {
        matcher: Matches.joined(matcher.model, groups.pop(matcher, [])) for matcher in thresholds
    }


def tasks(
    image: np.ndarray,
    geometry: Geometry,
    thresholds: Mapping[Matcher, float],
    sizes: SizeRange,
    steps: Iterable[int],
) -> Iterator[Task]:
    """One task for each block of a large level, and one for all the small levels of a step."""
    if min(image.shape[:2]) < TAPS:  # Too small to resize, and to hold anything.
        return
    ladders = {matcher: Ladder.of(matcher.model, sizes) for matcher in thresholds}
    for step in steps:
        searchers: dict[Scale, dict[Matcher, float]] = defaultdict(dict)
        for matcher, threshold in thresholds.items():
            for scale in ladders[matcher].scales(geometry, step):
                searchers[scale][matcher] = threshold
        large: list[Job] = []
        small: list[Job] = []
        for scale in sorted(searchers, key=lambda scale: geometry.cell_size(scale.roots)):
            blocks = _blocks(geometry.cells(scale.roots))
            jobs = large if len(blocks) > 1 else small
            jobs += [(scale, block, searchers[scale]) for block in blocks]
        images = ScaledImages(image, geometry, step, shared=bool(large))
        yield from ((images, [job]) for job in large)
        yield images, small


@lru_cache(maxsize=1024)
def _blocks(level: Rect) -> list[Rect]:
    """Blocks that cover a level, the outer ones reaching over any model's padding."""
    padded = level.grown(MAX_ROOT_CELLS + 1, MAX_ROOT_CELLS + 1)
    blocks = np.array(level.split(BLOCK_CELLS, BLOCK_CELLS))
    return [Rect(*block) for block in np.where(blocks == level, padded, blocks).tolist()]


def score_block(
    features: Features, scale: Scale, block: Rect, thresholds: Mapping[Matcher, float]
) -> Iterator[tuple[Matcher, ScoredBlock]]:
    """Score a block of root positions with each model in turn, on features tiled once."""
    geometry = features.geometry
    extents = geometry.cells(scale.roots), geometry.cells(scale.parts)
    areas = {m: area for m in thresholds if (area := m.limits.footprint(*extents, block))}
    if areas:
        space, cell_size = workspace(features, scale, areas), geometry.cell_size(scale.roots)
        for turn, (matcher, area) in enumerate(areas.items()):
            threshold, tiled = thresholds[matcher], turn > 0
            yield matcher, matcher.score(area, space, scale.bias, cell_size, threshold, tiled)

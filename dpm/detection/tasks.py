"""Dividing the search of an image into pieces that threads can share."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from dpm.detection.scales import Scale, ScaleRange
from dpm.features.extractor import Extractor
from dpm.features.geometry import Geometry
from dpm.features.patch_maps import PatchMaps
from dpm.features.pyramid import Features
from dpm.features.scaled import ScaledImages
from dpm.kernels.features.resize import TAPS
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import borrowed_scratch
from dpm.model.star import MAX_ROOT_CELLS
from dpm.runtime.parallel import Workers

BLOCK_CELLS = 128
"""A level is searched in blocks of at most this many root cells a side, to bound memory."""
# Each thread holds about 100 MB of a large image's blocks.
_MOST_THREADS = 10

Searcher = TypeVar("Searcher", bound=Hashable)
Found = TypeVar("Found")
Job = tuple[Scale, Rect, list[Searcher]]
"""A block of root positions at one scale, and who searches it."""
Task = tuple[ScaledImages, list[Job[Searcher]]]


def tasks(
    image: np.ndarray,
    scale_ranges: Mapping[Searcher, ScaleRange],
    steps: Iterable[int],
    halves: ScaledImages | None = None,
) -> Iterator[Task[Searcher]]:
    """Yield one task for each block of a large level, and one for a step's small levels.

    `ScaledImages` explains `halves`.
    """
    if min(image.shape[:2]) < TAPS:  # Too small to resize, and to hold anything.
        return
    geometry = Geometry(*image.shape[:2])
    # Most models search the same scales, which are then listed only once.
    alike: dict[ScaleRange, list[Searcher]] = defaultdict(list)
    for searcher, scale_range in scale_ranges.items():
        alike[scale_range].append(searcher)
    for step in steps:
        searchers: dict[Scale, list[Searcher]] = defaultdict(list)
        for scale_range, group in alike.items():
            for scale in scale_range.scales(geometry, step):
                searchers[scale] += group
        large: list[Job[Searcher]] = []
        small: list[Job[Searcher]] = []
        for scale in sorted(searchers, key=lambda scale: geometry.cell_size(scale.roots)):
            blocks = _blocks(geometry.cells(scale.roots))
            jobs = large if len(blocks) > 1 else small
            jobs += [(scale, block, searchers[scale]) for block in blocks]
        images = ScaledImages(image, geometry, step, bool(large), halves)
        if halves and not step:
            images = halves
        yield from ((images, [job]) for job in large)
        yield images, small


def run_tasks(
    work: Callable[..., Iterable[Found]],
    pieces: Iterable[tuple[ScaledImages, list[Any]]],
    extractor: Extractor,
    threads: int,
    maps: PatchMaps | None = None,
) -> list[Found]:
    """Call `work(features, *job)` for each job of each task, and join the results in order."""

    def run(task: tuple[ScaledImages, list[Any]]) -> list[Found]:
        images, jobs = task
        with borrowed_scratch() as scratch:
            features = Features(images, extractor, scratch, maps)
            return [found for job in jobs for found in work(features, *job)]

    results = Workers(min(threads, _MOST_THREADS)).map(run, pieces)
    return [found for result in results for found in result]


@lru_cache(maxsize=1024)
def _blocks(level: Rect) -> list[Rect]:
    """Divide a level into blocks. The outer ones reach over any model's padding."""
    padded = level.grown(MAX_ROOT_CELLS + 1, MAX_ROOT_CELLS + 1)
    blocks = np.array(level.split(BLOCK_CELLS, BLOCK_CELLS))
    return [Rect(*block) for block in np.where(blocks == level, padded, blocks).tolist()]

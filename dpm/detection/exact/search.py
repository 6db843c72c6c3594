"""The exact search, which scores every window of every model at every level of the pyramid."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from dpm.detection.exact.matcher import Matcher, ScoredBlock
from dpm.detection.exact.workspace import workspace
from dpm.detection.matches import Matches
from dpm.detection.scales import Scale, ScaleRange, SizeRange
from dpm.detection.tasks import run_tasks, tasks
from dpm.features.extractor import richest
from dpm.features.geometry import LEVELS_PER_OCTAVE
from dpm.features.patch_maps import PatchMaps
from dpm.features.pyramid import Features
from dpm.kernels.rect import Rect
from dpm.model.star import Model


class ExactSearch:
    """The `Search` that computes in float32 and skips nothing."""

    def __init__(self, models: Sequence[Model], sizes: SizeRange) -> None:
        self._extractor = richest(model.extractor for model in models)
        self._scale_ranges = {Matcher(m, self._extractor): ScaleRange.of(m, sizes) for m in models}

    def find(
        self,
        image: np.ndarray,
        thresholds: Sequence[float],
        threads: int,
        maps: PatchMaps | None = None,
    ) -> list[Matches]:
        """Return each model's matches above its threshold, in a (height, width, 3) uint8 image."""
        least = dict(zip(self._scale_ranges, thresholds, strict=True))

        def search(features: Features, scale: Scale, rect: Rect, matchers: list[Matcher]) -> list:
            blocks = score_block(features, scale, rect, {m: least[m] for m in matchers})
            return [(m, m.trace(b, b.roots, b.scores)) for m, b in blocks if len(b.scores)]

        groups: dict[Matcher, list[Matches]] = {matcher: [] for matcher in least}
        pieces = tasks(image, self._scale_ranges, range(LEVELS_PER_OCTAVE))
        for matcher, matches in run_tasks(search, pieces, self._extractor, threads, maps):
            groups[matcher].append(matches)
        joined = (Matches.joined(m.model.part_count, groups.pop(m)) for m in least)
        return [matches.take(matches.ranking()) for matches in joined]


def score_block(
    features: Features, scale: Scale, block: Rect, thresholds: Mapping[Matcher, float]
) -> Iterator[tuple[Matcher, ScoredBlock]]:
    """Score a block of root positions with each model in turn, transforming its tiles only once.

    Each result is valid only until the next is asked for.
    """
    geometry = features.geometry
    extents = geometry.cells(scale.roots), geometry.cells(scale.parts)
    regions = {m: region for m in thresholds if (region := m.valid_region(*extents, block))}
    if regions:
        space = workspace(features, scale, regions)
        for turn, (matcher, region) in enumerate(regions.items()):
            threshold, tiled = thresholds[matcher], turn > 0
            if scored := matcher.score(features, scale, block, region, space, threshold, tiled):
                yield matcher, scored

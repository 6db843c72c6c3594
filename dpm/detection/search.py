"""What the exact and the fast search have in common, and the choice between them."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Protocol

import numpy as np

from dpm.detection.exact.search import ExactSearch
from dpm.detection.fast.search import FastSearch
from dpm.detection.matches import Matches
from dpm.detection.scales import SizeRange
from dpm.features.learned.sight import Sight
from dpm.features.patch_maps import PatchMaps
from dpm.model.star import Model


class Search(Protocol):
    """A search of the pyramid for models of one family of features.

    It keeps nothing of an image between calls.
    """

    def find(
        self,
        image: np.ndarray,
        thresholds: Sequence[float],
        threads: int,
        maps: PatchMaps | None = None,
    ) -> list[Matches]:
        """Give each model's windows above its threshold, the best first.

        The image is (height, width, 3) uint8, and `maps` are its `patch_maps`.
        The result does not depend on `threads`.
        """


MapsByFamily = Mapping[Hashable, PatchMaps | None]
"""An image's patch maps for each family of features."""


class Searches:
    """The fewest searches that serve some models. Those with a grammar are searched exactly."""

    def __init__(self, models: Sequence[Model], sizes: SizeRange, fast: bool) -> None:
        self._extractors = {model.extractor.family: model.extractor for model in models}
        groups = defaultdict(list)
        for at, model in enumerate(models):
            groups[model.extractor.family, fast and not model.grammar].append(at)
        self._searches: list[tuple[Hashable, list[int], Search]] = [
            (family, own, (FastSearch if quick else ExactSearch)([models[at] for at in own], sizes))
            for (family, quick), own in groups.items()
        ]

    def patch_maps(self, image: np.ndarray, threads: int) -> MapsByFamily:
        """Run each network that the models need over an image, once."""
        sight = Sight(image, threads)
        return {family: each.patch_maps(sight) for family, each in self._extractors.items()}

    def find(
        self, image: np.ndarray, thresholds: Sequence[float], threads: int, maps: MapsByFamily
    ) -> list[Matches]:
        """Give each model's windows above its threshold, as `Search.find` does."""
        found: dict[int, Matches] = {}
        for family, own, search in self._searches:
            matches = search.find(image, [thresholds[at] for at in own], threads, maps[family])
            found.update(zip(own, matches, strict=True))
        return [found[at] for at in range(len(found))]

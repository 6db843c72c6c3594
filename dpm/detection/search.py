"""What the exact and the fast search have in common, and the choice between them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from dpm.detection.exact.search import ExactSearch
from dpm.detection.fast.search import FastSearch
from dpm.detection.matches import Matches
from dpm.detection.scales import SizeRange
from dpm.model.star import Model


class Search(Protocol):
    """A search of the pyramid for some models. It keeps nothing of an image between calls."""

    def find(self, image: np.ndarray, thresholds: Sequence[float], threads: int) -> list[Matches]:
        """Give each model's windows above its threshold, the best first.

        The image is (height, width, 3) uint8. The result does not depend on `threads`.
        """


def search_for(models: Sequence[Model], sizes: SizeRange, fast: bool) -> Search:
    """Make the search for these models. Those with a grammar are always searched exactly."""
    quick = [fast and not model.grammar for model in models]
    if len(set(quick)) == 1:
        return (FastSearch if quick[0] else ExactSearch)(models, sizes)
    groups = [[at for at, own in enumerate(quick) if own == kind] for kind in (True, False)]
    return _Divided([(own, search_for([models[at] for at in own], sizes, fast)) for own in groups])


class _Divided(NamedTuple):
    """Several searches, each with the indices of its models."""

    searches: list[tuple[list[int], Search]]

    def find(self, image: np.ndarray, thresholds: Sequence[float], threads: int) -> list[Matches]:
        found: dict[int, Matches] = {}
        for own, search in self.searches:
            matches = search.find(image, [thresholds[at] for at in own], threads)
            found.update(zip(own, matches, strict=True))
        return [found[at] for at in range(len(found))]

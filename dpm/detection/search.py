"""What the exact and the fast search have in common."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from dpm.detection.matches import Matches


class Search(Protocol):
    """A search of the pyramid for some models. It keeps nothing of an image between calls."""

    def find(self, image: np.ndarray, thresholds: Sequence[float], threads: int) -> list[Matches]:
        """Give each model's windows above its threshold, the best first.

        The image is (height, width, 3) uint8. The result does not depend on `threads`.
        """

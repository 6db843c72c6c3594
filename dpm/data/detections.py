"""What a detector found in one image."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays with one row per detection, the most confident first."""

    xyxy: np.ndarray
    """(n, 4) float64: 0-based, half-open x1, y1, x2, y2, in pixels of the upright image."""
    score: np.ndarray
    """(n,) float64: the raw SVM margin."""
    confidence: np.ndarray
    """(n,) float64 in 0..1, comparable across models."""
    label: np.ndarray
    """(n,) str."""
    component: np.ndarray
    """(n,) int: which of its model's components matched."""
    parts: np.ndarray
    """(n, most parts of any model, 4) float64, unclipped. NaN where a model has fewer."""
    image_size: tuple[int, int]
    """Width and height."""

    def __len__(self) -> int:
        return len(self.score)

"""Detections as a file lists them, before their images and classes are looked up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dpm.structures.boxes import sizes

_FARTHEST = 1e12
"""The largest coordinate, in pixels. It keeps areas from overflowing."""


@dataclass(frozen=True, eq=False)
class Rows:
    """The n detections of one file. Impossible boxes raise `ValueError`."""

    images: list[Any]
    """Each detection's image, as the file spells it."""
    classes: list[str] | None
    """Each detection's class, or None if the format does not name classes."""
    boxes: np.ndarray
    """(n, 4) float64: 0-based, half-open x1, y1, x2, y2."""
    confidence: np.ndarray
    """(n,) float64."""
    corners: np.ndarray | None = None
    """(n, 4, 2) float64: the oriented boxes, if there are any. They are NaN for the others."""
    searched: list[Any] | None = None
    """Every image that was searched, if the format also lists those without detections."""

    def __post_init__(self) -> None:
        finite = np.isfinite(self.boxes).all(axis=1) & np.isfinite(self.confidence)
        self._refuse(~finite, "has a value that is not a finite number")
        if max(self.boxes.max(initial=0), -self.boxes.min(initial=0)) > _FARTHEST:
            self._refuse(abs(self.boxes).max(axis=1) > _FARTHEST, "lies far outside any image")
        backwards = sizes(self.boxes).min(axis=1) < 0
        self._refuse(backwards, "ends before it starts; are sizes given for corners?")
        if len(self.boxes) and self.boxes.max() <= 2:
            raise ValueError("the boxes seem to be shares of the image's size; give them in pixels")

    def _refuse(self, faulty: np.ndarray, fault: str) -> None:
        if faulty.any():
            first = faulty.argmax()
            raise ValueError(f"detection {first + 1}, in {self.images[first]!r}, {fault}")


def joined_corners(pieces: Sequence[np.ndarray | None], counts: Iterable[int]) -> np.ndarray | None:
    """Join groups of oriented boxes, with NaN for a group that has none, or give None if all do."""
    if all(piece is None for piece in pieces):
        return None
    groups = zip(pieces, counts, strict=True)
    return np.concatenate([np.full((n, 4, 2), np.nan) if own is None else own for own, n in groups])

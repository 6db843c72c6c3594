"""What a model knows of which pixels are its object."""

from dataclasses import dataclass

import numpy as np

from dpm.model.checks import conform, require

ROOT_KNOTS = 12
PART_KNOTS = 4
MARGIN = 0.12
"""A mask may reach this share of a box's width or height beyond each of its sides."""


@dataclass(frozen=True, eq=False)
class Masks:
    """Log-odds at the knots of small grids, for C components of P parts. They add up."""

    roots: np.ndarray
    """(C, ROOT_KNOTS, ROOT_KNOTS) float32, stretched over a detection's box and its MARGIN."""
    parts: np.ndarray
    """(C, P, PART_KNOTS, PART_KNOTS) float32, each stretched over its part's box."""

    def __post_init__(self) -> None:
        require(self.parts.ndim == 4, "masks")
        components, parts = self.parts.shape[:2]
        conform(
            self,
            roots=((components, ROOT_KNOTS, ROOT_KNOTS), np.float32),
            parts=((components, parts, PART_KNOTS, PART_KNOTS), np.float32),
        )

    def log_odds(
        self, component: int, box: np.ndarray, parts: np.ndarray, x: np.ndarray, y: np.ndarray
    ) -> np.ndarray:
        """(len(y), len(x)): that the points of a grid are on the object with this box and parts."""
        down, across = knot_weights(with_margin(box)[None], x, y, ROOT_KNOTS)
        total = down[0] @ self.roots[component] @ across[0].T
        down, across = knot_weights(parts, x, y, PART_KNOTS)
        return total + (down @ self.parts[component] @ across.swapaxes(1, 2)).sum(axis=0)


def with_margin(box: np.ndarray) -> np.ndarray:
    return box + MARGIN * (box - box[[2, 3, 0, 1]])


def knot_weights(
    boxes: np.ndarray, x: np.ndarray, y: np.ndarray, knots: int
) -> tuple[np.ndarray, np.ndarray]:
    """For n boxes, each knot's weight at each y and at each x: (n, len(y) or len(x), knots).

    The outer knots lie on a box's sides. Between knots a mask is linear, and beyond them it fades.
    """

    def along(places: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        at = (places - start[:, None]) / (stop - start)[:, None] * (knots - 1)
        return np.maximum(1 - abs(at[..., None] - np.arange(knots)), 0).astype(np.float32)

    x1, y1, x2, y2 = boxes.T
    return along(y, y1, y2), along(x, x1, x2)

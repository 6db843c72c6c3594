"""What a model knows of which pixels are its object."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image

from dpm.model.archive import Archive, Contents
from dpm.model.checks import conform, require
from dpm.model.star import Model
from dpm.segmentation.inference import cut_out
from dpm.structures.detections import Detection
from dpm.structures.masks import Cutout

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

    def contents(self) -> Contents:
        return Contents({"masks": True}, {"masks": self})

    def fits(self, model: Model) -> bool:
        return self.parts.shape[:2] == (len(model.components), model.part_count)

    def cut_out(self, picture: Image.Image, detection: Detection) -> Cutout:
        box, parts = np.array(detection.box), np.reshape(detection.parts, (-1, 4))
        prior = partial(self.log_odds, detection.component, box, parts)
        return cut_out(picture, with_margin(box), prior)

    def log_odds(
        self, component: int, box: np.ndarray, parts: np.ndarray, x: np.ndarray, y: np.ndarray
    ) -> np.ndarray:
        """(len(y), len(x)): that the points of a grid are on the object with this box and parts."""
        down, across = knot_weights(with_margin(box)[None], x, y, ROOT_KNOTS)
        total = down[0] @ self.roots[component] @ across[0].T
        down, across = knot_weights(parts, x, y, PART_KNOTS)
        return total + (down @ self.parts[component] @ across.swapaxes(1, 2)).sum(axis=0)


def read_masks(archive: Archive) -> Masks:
    return archive.build(Masks, "masks")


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

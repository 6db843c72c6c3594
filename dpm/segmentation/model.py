"""A model's shape prior: the masks that its roots and parts carry."""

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
    """The masks of C components with P parts each.

    A mask is a small grid of knots, which holds the log-odds that a pixel is on the object. The
    log-odds of the root and of the parts add up.
    """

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
        """Find the pixels of one detection."""
        box, parts = np.array(detection.box), np.reshape(detection.parts, (-1, 4))
        prior = partial(self.log_odds, detection.component, box, parts)
        return cut_out(picture, with_margin(box), prior)

    def log_odds(
        self, component: int, box: np.ndarray, parts: np.ndarray, x: np.ndarray, y: np.ndarray
    ) -> np.ndarray:
        """Give the prior, as (len(y), len(x)), of an object with this box and these parts."""
        down, across = knot_weights(with_margin(box)[None], x, y, ROOT_KNOTS)
        total = down[0] @ self.roots[component] @ across[0].T
        down, across = knot_weights(parts, x, y, PART_KNOTS)
        return total + (down @ self.parts[component] @ across.swapaxes(1, 2)).sum(axis=0)


def read_masks(archive: Archive) -> Masks:
    return archive.build(Masks, "masks")


def with_margin(box: np.ndarray) -> np.ndarray:
    """Enlarge a box by MARGIN on each side."""
    return box + MARGIN * (box - box[[2, 3, 0, 1]])


def knot_weights(
    boxes: np.ndarray, x: np.ndarray, y: np.ndarray, knots: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give the knots' interpolation weights in n boxes, as (n, len(y), knots) and likewise for x.

    The outer knots lie on a box's sides. Between knots a mask is linear, and beyond them it fades.
    """

    def along(places: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        at = (places - start[:, None]) / (stop - start)[:, None] * (knots - 1)
        return np.maximum(1 - abs(at[..., None] - np.arange(knots)), 0).astype(np.float32)

    x1, y1, x2, y2 = boxes.T
    return along(y, y1, y2), along(x, x1, x2)

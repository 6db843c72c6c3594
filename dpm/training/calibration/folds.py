"""Dividing the training images into folds, each of which can be held out of the SVM."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dpm.structures.boxes import centres, sizes
from dpm.training.images import TrainingImage

FOLDS = 10
_STRIPS = 5
# Holding out more than this share of a class at once would leave too little to learn from.
_BULK = 0.55


class Strips(NamedTuple):
    """The division of an image into strips that hold equally many objects, one for each fold."""

    axis: int
    """0 if they lie side by side, and 1 if they lie one above the other."""
    cuts: np.ndarray
    """Where each strip starts, and where the last one ends, in pixels."""
    reach: float
    """How far beyond its strip an object and its surroundings may reach, in pixels."""

    @classmethod
    def of(cls, boxes: np.ndarray) -> "Strips":
        points = centres(boxes)
        axis = int(points.std(axis=0).argmax())
        inner = np.quantile(points[:, axis], np.arange(1, _STRIPS) / _STRIPS, method="midpoint")
        return cls(axis, np.array([0, *inner, np.inf]), 1.5 * sizes(boxes).max())


@dataclass(frozen=True)
class Folds:
    """Near-duplicates share a fold. An image that holds most of a class is divided among all."""

    count: int
    of_image: np.ndarray
    """The fold of each image."""
    divided: dict[int, Strips]

    @classmethod
    def of(
        cls, images: Sequence[TrainingImage], labels: Sequence[str], rng: np.random.Generator
    ) -> "Folds":
        boxes = [[image.positives(label) for label in labels] for image in images]
        counts = np.array([list(map(len, own)) for own in boxes])
        divided = {
            index: Strips.of(np.concatenate(boxes[index]))
            for index in np.flatnonzero((counts > _BULK * counts.sum(axis=0)).any(axis=1)).tolist()
        }
        count = _STRIPS if divided else FOLDS
        groups = np.array([image.group for image in images])
        return cls(count, deal(counts, groups, count, rng), divided)

    def images(self, fold: int) -> list[int]:
        """List the images that lie in a fold, wholly or in part."""
        return sorted({*np.flatnonzero(self.of_image == fold).tolist(), *self.divided})

    def region(self, index: int, fold: int) -> tuple[slice, slice]:
        """Give the rows and columns of an image that must be searched for a fold's objects."""
        region = [slice(0, None)] * 2
        if strips := self.divided.get(index):
            start, stop = strips.cuts[fold : fold + 2] + np.array([-1, 1]) * strips.reach
            region[1 - strips.axis] = slice(int(max(start, 0)), int(min(stop, 1e9)))
        return region[0], region[1]

    def of_boxes(self, image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """Give the fold of each box, from the index of its image and from its centre."""
        folds = self.of_image[image]
        for index, (axis, cuts, _) in self.divided.items():
            folds[image == index] = np.searchsorted(
                cuts[1:], centres(boxes[image == index])[:, axis]
            )
        return folds


def deal(
    counts: np.ndarray, groups: np.ndarray, folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Give each image a fold, so that groups stay whole and each class is spread evenly.

    `counts` is (images, classes). A group that holds most of a class, such as the frames of the
    only video, is cut into runs of consecutive images.
    """
    shares = np.column_stack([counts, np.ones(len(counts))])
    shares /= np.maximum(shares.sum(axis=0), 1)
    units: list[np.ndarray] = []
    for group in rng.permutation(np.unique(groups)):
        members = np.flatnonzero(groups == group)
        too_large = shares[members, :-1].sum(axis=0).max() > _BULK
        units += np.array_split(members, min(len(members), 4) if too_large else 1)
    load, of_image = np.zeros((folds, shares.shape[1])), np.zeros(len(counts), int)
    for members in sorted(units, key=len, reverse=True):
        share = shares[members].sum(axis=0)
        of_image[members] = fold = (load @ share).argmin()
        load[fold] += share
    return of_image


def hold_out(counts: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Choose about a fifth of the images, and at most about 1,000, to keep back."""
    if len(counts) < 5:
        return np.empty(0, int)
    folds = max(5, len(counts) // 1000)
    of_image = deal(counts, groups, folds, rng)
    return np.flatnonzero(of_image == of_image.max())

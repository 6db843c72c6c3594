"""Evaluating masks: AP by their overlap, and VOC's intersection over union for each class."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from dpm.evaluation.curve import Curve, Rule
from dpm.evaluation.matching import MIN_OVERLAP, Overlaps, match
from dpm.io.datasets.dataset import Sample
from dpm.kernels.rect import Rect
from dpm.structures.detections import Detections
from dpm.structures.masks import Cutout

PAINTED_CONFIDENCE = 0.35
"""Detections of this confidence or more give their pixels a class. Others would lower the IoU."""


@dataclass(frozen=True)
class MaskScores:
    """How well the masks fit, as fractions.

    Attributes
    ----------
    ap : dict of str to float
        Each class's AP, where a detection's mask must overlap its object's mask by 0.5.
    iou : dict of str to float
        The intersection over union of the pixels given to each class and those labelled with it.
    background_iou : float
        The same measure for the pixels of no class.

    Examples
    --------
    >>> from dpm.evaluation.masks import MaskScores
    >>> MaskScores(ap={"cat": 0.4}, iou={"cat": 0.5}, background_iou=1.0).mean_iou
    0.75
    """

    ap: dict[str, float]
    iou: dict[str, float]
    background_iou: float

    @property
    def map(self) -> float:
        """The mean of the classes' APs."""
        return fmean(self.ap.values())

    @property
    def mean_iou(self) -> float:
        """The mean intersection over union of the classes and the background."""
        return fmean([*self.iou.values(), self.background_iou])


class MaskTally:
    """Accumulates mask scores one image at a time, so that no mask has to be kept."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = list(labels)
        self._confusion = np.zeros((len(labels) + 1,) * 2, np.int64)
        self._judged: dict[str, list[np.ndarray]] = {label: [np.empty((2, 0))] for label in labels}
        self._to_find = dict.fromkeys(labels, 0)

    def add(self, sample: Sample, found: Detections) -> None:
        """Add one image. Void pixels, and the boxes of objects without a mask, do not count."""
        assert found.cutouts is not None
        cutouts, void = sample.read_masks()
        counted = np.ones(found.image_size[::-1], bool) if void is None else ~void
        for (x1, y1, x2, y2), cutout in zip(sample.boxes.round().astype(int), cutouts, strict=True):
            if cutout is None:
                counted[y1:y2, x1:x2] = False

        sure = found.confidence >= PAINTED_CONFIDENCE
        truth = self._painted(cutouts, sample.labels, counted.shape)
        guess = self._painted(found.cutouts[sure], found.label[sure], counted.shape)
        pairs = truth[counted] * len(self._confusion) + guess[counted]
        counts = np.bincount(pairs, minlength=self._confusion.size)
        self._confusion += counts.reshape(self._confusion.shape)

        masks = {row: cutout for row, cutout in enumerate(cutouts) if cutout is not None}
        for label in self._labels:
            rows = [row for row in masks if sample.labels[row] == label]
            own, difficult = found[found.label == label], sample.difficult[rows]
            ious = [mask_iou(cutout, masks[row], counted) for cutout in own.cutouts for row in rows]
            overlaps = Overlaps.of_matrix(np.reshape(ious, (len(own), len(rows))), MIN_OVERLAP)
            outcome, _ = match(overlaps, len(own), difficult)
            self._judged[label].append(np.array([own.confidence, outcome]))
            self._to_find[label] += int(np.count_nonzero(~difficult))

    def scores(self, rule: Rule) -> MaskScores:
        """Compute the scores of the images that were added."""
        ap = {}
        for label, judged in self._judged.items():
            confidence, outcome = np.concatenate(judged, axis=1)
            ranking = np.argsort(-confidence)
            curve = Curve.of(outcome[ranking], confidence[ranking], self._to_find[label])
            ap[label] = curve.ap(rule)
        right = self._confusion.diagonal()
        union = self._confusion.sum(axis=0) + self._confusion.sum(axis=1) - right
        background, *shares = (right / np.maximum(union, 1)).tolist()
        return MaskScores(ap, dict(zip(self._labels, shares, strict=True)), background)

    def _painted(
        self, cutouts: Iterable[Cutout | None], labels: np.ndarray, shape: tuple[int, ...]
    ) -> np.ndarray:
        """Each pixel's class, counted from 1. Objects of other classes are background."""
        classes = np.zeros(shape, np.int32)
        for cutout, label in zip(cutouts, labels, strict=True):
            if cutout is not None and label in self._labels:
                classes[cutout.slices][cutout.pixels] = self._labels.index(label) + 1
        return classes


def mask_iou(first: Cutout, second: Cutout, counted: np.ndarray) -> float:
    """Intersection over union, among the pixels of an image that are `counted`.

    pycocotools must first encode every mask at the size of the whole image. That measured 1.8
    times as slow on a photo of 500 × 375 pixels, and over 70 times on one of 12 megapixels.
    """
    rects = [Rect(top, bottom, left, right) for left, top, right, bottom in (first.box, second.box)]
    if not (both := rects[0] & rects[1]).area:
        return 0.0
    a, b = (cutout.pixels & counted[cutout.slices] for cutout in (first, second))
    shared = np.count_nonzero(a[both.within(rects[0]).slices] & b[both.within(rects[1]).slices])
    return float(shared / np.maximum(np.count_nonzero(a) + np.count_nonzero(b) - shared, 1))

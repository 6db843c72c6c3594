"""Judging masks: AP by their overlap, and VOC's intersection over union by class."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from dpm.evaluation.curve import Curve, Rule
from dpm.evaluation.matching import MIN_OVERLAP, outcomes
from dpm.io.datasets.dataset import Sample
from dpm.kernels.rect import Rect
from dpm.structures.detections import Detections
from dpm.structures.masks import Cutout

PAINTED_CONFIDENCE = 0.35
"""Detections from here up give their pixels a class. Less sure ones would lower the overlap."""


@dataclass(frozen=True)
class MaskScores:
    """Fractions, by class."""

    ap: dict[str, float]
    iou: dict[str, float]
    background_iou: float

    @property
    def map(self) -> float:
        return fmean(self.ap.values())

    @property
    def mean_iou(self) -> float:
        """Over the classes and the background."""
        return fmean([*self.iou.values(), self.background_iou])


class MaskTally:
    """Takes images one at a time, so that no mask need be kept."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = list(labels)
        self._confusion = np.zeros((len(labels) + 1,) * 2, np.int64)
        self._judged: dict[str, list[np.ndarray]] = {label: [np.empty((3, 0))] for label in labels}
        self._to_find = dict.fromkeys(labels, 0)

    def add(self, sample: Sample, found: Detections) -> None:
        """An object without a mask is void, as are the pixels that the data set marks so."""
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
        self._confusion += np.bincount(pairs, minlength=self._confusion.size).reshape(
            len(self._confusion), -1
        )

        for label in self._labels:
            theirs = {
                at: c
                for at, c in enumerate(cutouts)
                if c is not None and sample.labels[at] == label
            }
            rows = list(theirs)
            own = found[found.label == label]
            overlaps = np.array(
                [
                    [mask_iou(ours, each, counted) for each in theirs.values()] + [MIN_OVERLAP]
                    for ours in own.cutouts
                ]
            )
            target = overlaps.reshape(len(own), len(rows) + 1).argmax(axis=1)
            outcome = outcomes(np.where(target < len(rows), target, -1), sample.difficult[rows])
            self._judged[label].append(np.array([own.score, own.confidence, outcome]))
            self._to_find[label] += int(np.count_nonzero(~sample.difficult[rows]))

    def scores(self, rule: Rule) -> MaskScores:
        ap = {}
        for label, judged in self._judged.items():
            score, confidence, outcome = np.concatenate(judged, axis=1)
            ranking = np.lexsort((-score, -confidence))
            ap[label] = Curve.of(outcome[ranking], confidence[ranking], self._to_find[label]).ap(
                rule
            )
        right = self._confusion.diagonal()
        union = self._confusion.sum(axis=0) + self._confusion.sum(axis=1) - right
        background, *shares = (right / np.maximum(union, 1)).tolist()
        return MaskScores(ap, dict(zip(self._labels, shares, strict=True)), background)

    def _painted(
        self, cutouts: Iterable[Cutout | None], labels: np.ndarray, shape: tuple[int, ...]
    ) -> np.ndarray:
        """Each pixel's class, from 1. Objects of other classes are background."""
        classes = np.zeros(shape, np.int32)
        for cutout, label in zip(cutouts, labels, strict=True):
            if cutout is not None and label in self._labels:
                classes[cutout.slices][cutout.pixels] = self._labels.index(label) + 1
        return classes


def mask_iou(first: Cutout, second: Cutout, counted: np.ndarray) -> float:
    """Intersection over union, among the pixels of an image that are `counted`."""
    rects = [Rect(top, bottom, left, right) for left, top, right, bottom in (first.box, second.box)]
    if not (both := rects[0] & rects[1]).area:
        return 0.0
    a, b = (cutout.pixels & counted[cutout.slices] for cutout in (first, second))
    shared = np.count_nonzero(a[both.within(rects[0]).slices] & b[both.within(rects[1]).slices])
    return float(shared / np.maximum(np.count_nonzero(a) + np.count_nonzero(b) - shared, 1))

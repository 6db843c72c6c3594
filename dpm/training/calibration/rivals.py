"""Learning from the labels which classes exclude each other."""

from collections.abc import Sequence

import numpy as np

from dpm.structures.boxes import iou
from dpm.training.images import TrainingImage

_LEAST_OVERLAP, _LEEWAY, _SAME_BOX = 0.5, 0.2, 0.9
# This share of a class's boxes may be slips, such as an object that was labelled twice.
_SLIPS = 0.03


def rival_overlaps(
    label: str, labels: Sequence[str], images: Sequence[TrainingImage]
) -> dict[str, float]:
    """For each rival class, give the overlap above which two detections must be one object.

    It lies well above the overlaps of the labelled objects, so a rider and a bicycle both stay.
    Classes that are labelled on the same boxes are not rivals.
    """
    own, rivals = [image.positives(label) for image in images], {}
    for other in labels:
        if other != label:
            pairs = [
                iou(boxes[:, None], image.positives(other))
                for boxes, image in zip(own, images, strict=True)
            ]
            usual = max(
                np.quantile(
                    np.concatenate([each.max(axis, initial=0) for each in pairs]), 1 - _SLIPS
                )
                for axis in (0, 1)
            )
            if usual + _LEEWAY < _SAME_BOX:
                rivals[other] = round(max(float(usual) + _LEEWAY, _LEAST_OVERLAP), 2)
    return rivals

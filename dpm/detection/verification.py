"""Correcting a model's detections by its verifier."""

import numpy as np

from dpm.detection.postprocessing import VOTING_THRESHOLD, Selection
from dpm.features.box_descriptions import described
from dpm.features.patch_maps import PatchMaps
from dpm.features.warp import Halvings
from dpm.kernels.suppression import suppress
from dpm.model.star import Model
from dpm.model.verifier import Verifier
from dpm.runtime.blas import one_blas_thread
from dpm.structures.boxes import clipped, sizes
from dpm.structures.oriented_boxes import corners_of_upright

_LEAST_EVIDENCE = -0.9
# Two boxes that come to overlap by more than this IoU have found the same object.
_SAME_OBJECT = 0.55
_LARGEST_SHIFT = 0.4
_BOXES_AT_ONCE = 256


@one_blas_thread()
def verified(
    model: Model, selection: Selection, picture: Halvings, maps: PatchMaps | None, overlap: float
) -> Selection:
    """Give a selection with new boxes and evidence, if the model has a verifier."""
    if (verifier := model.verifier) is None:
        return selection
    matches, boxes, evidence, _ = selection
    verdicts, rows = (
        np.zeros((len(boxes), 5)),
        np.flatnonzero(worth_a_look(matches.score, evidence)),
    )
    for start in range(0, len(rows), _BOXES_AT_ONCE):
        some = rows[start : start + _BOXES_AT_ONCE]
        descriptions = described(corners_of_upright(boxes[some]), picture, model.extractor, maps)
        verdicts[some] = verifier.likeness(descriptions) @ verifier.weights
    size = picture.halved(0).shape[1::-1]
    kept, boxes, evidence = corrected(verifier, boxes, evidence, verdicts, size, overlap)
    return Selection(matches.take(kept), boxes, evidence)


def worth_a_look(score: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """Say which detections get a verdict. Any search finds those, whatever its threshold."""
    return (score > VOTING_THRESHOLD) & (evidence > _LEAST_EVIDENCE)


def corrected(
    verifier: Verifier,
    boxes: np.ndarray,
    evidence: np.ndarray,
    verdicts: np.ndarray,
    image_size: tuple[int, ...],
    overlap: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Apply (n, 5) verdicts. Give the rows that stay, ranked, and their boxes and evidence."""
    _, share, offset = verifier.constants
    evidence = share * evidence + verdicts[:, 0].clip(0) + offset
    shifts = verdicts[:, 1:].clip(-_LARGEST_SHIFT, _LARGEST_SHIFT)
    boxes = clipped(boxes + shifts * np.tile(sizes(boxes), 2), *image_size)
    ranking = np.argsort(-evidence, kind="stable")
    kept = ranking[suppress(boxes[ranking], max(overlap, _SAME_OBJECT), of_union=True)]
    return kept, boxes[kept], evidence[kept]

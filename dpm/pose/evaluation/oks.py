"""COCO's average precision for keypoints, by object keypoint similarity (OKS)."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any, NamedTuple

import numpy as np

from dpm.io.datasets.dataset import Sample
from dpm.structures.boxes import areas, sizes
from dpm.structures.skeleton import Skeleton

# COCO measured how far its labellers disagree on each joint. Any other keypoint gets _OTHER_SIGMA.
_SIGMAS = {"nose": 0.026, "eye": 0.025, "ear": 0.035, "shoulder": 0.079, "elbow": 0.072}
_SIGMAS |= {"wrist": 0.062, "hip": 0.107, "knee": 0.087, "ankle": 0.089}
_OTHER_SIGMA = 0.05


class Found(NamedTuple):
    """The poses in one image, with the data set's keypoints. Those that a model lacks are 0."""

    keypoints: np.ndarray
    """(n, K, 3)."""
    confidence: np.ndarray


def oks_ap(
    samples: Sequence[Sample], found: Sequence[Found], label: str, skeleton: Skeleton
) -> dict[str, float]:
    """Give the AP over thresholds of 0.5 to 0.95, and at 0.5 and 0.75, as pycocotools does."""
    from pycocotools.cocoeval import COCOeval

    count, truth, results = len(skeleton.names), [], []
    # Ties between images are broken by the order of their ids.
    pairs = sorted(zip(samples, found, strict=True), key=lambda pair: _rank(pair[0].image_id))
    for image, (sample, poses) in enumerate(pairs):
        truth += [each | {"image_id": image} for each in _annotations(sample, label, count)]
        results += [
            {"image_id": image, "keypoints": points.ravel().tolist(), "score": score, "area": 1}
            for points, score in zip(*poses, strict=True)
        ]
    with redirect_stdout(io.StringIO()):  # pycocotools prints its progress.
        scorer = COCOeval(*(_as_coco(each, len(pairs)) for each in (truth, results)), "keypoints")
        sigmas = [_SIGMAS.get(kind, _OTHER_SIGMA) for _, kind in skeleton.keys]
        scorer.params.kpt_oks_sigmas = np.array(sigmas)
        scorer.evaluate()
        scorer.accumulate()
        scorer.summarize()
    return dict(zip(("ap", "ap50", "ap75"), map(float, scorer.stats), strict=False))


def _rank(image_id: int | str | None) -> int:
    return image_id if isinstance(image_id, int) else 0


def _annotations(sample: Sample, label: str, count: int) -> list[dict[str, Any]]:
    """List the objects as COCO does. Where a file gives no area, the box's serves."""
    assert sample.keypoints is not None
    boxes = sample.boxes if sample.unclipped is None else sample.unclipped
    stated = np.full(len(boxes), np.nan) if sample.areas is None else sample.areas
    area, points = np.where(stated > 0, stated, areas(boxes)), sample.keypoints[:, :count]
    labelled = np.isfinite(points[..., 0])
    return [
        {
            "bbox": [*boxes[row, :2], *sizes(boxes[row])],
            "area": area[row],
            "iscrowd": int(sample.difficult[row]),
            "keypoints": np.column_stack([np.nan_to_num(points[row]), labelled[row]]).ravel(),
            "num_keypoints": labelled[row].sum(),
        }
        for row in np.flatnonzero(np.isin(sample.labels, [label, ""]))
    ]


def _as_coco(annotations: list[dict[str, Any]], images: int) -> Any:
    from pycocotools.coco import COCO

    coco = COCO()
    coco.dataset = {
        "images": [{"id": image} for image in range(images)],
        "categories": [{"id": 1}],
        "annotations": [a | {"id": at, "category_id": 1} for at, a in enumerate(annotations, 1)],
    }
    coco.createIndex()
    return coco

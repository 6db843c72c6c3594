import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from dpm.evaluation.summary import ClassEvaluation
from dpm.io.results.reader import Results
from scenes import crowded_scene


def entry(image, box, **more):
    x1, y1, x2, y2 = box.tolist()
    bbox = [x1, y1, x2 - x1, y2 - y1]
    return {"image_id": int(image), "category_id": 1, "bbox": bbox, "area": 1, **more}


def pycocotools_ap(dataset, image, boxes, score):
    objects = [
        entry(at, box, iscrowd=int(difficult))
        for at, sample in enumerate(dataset)
        for box, difficult in zip(sample.boxes, sample.difficult, strict=True)
    ]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": at} for at in range(len(dataset))],
        "categories": [{"id": 1}],
        "annotations": [{"id": number, **each} for number, each in enumerate(objects, 1)],
    }
    truth.createIndex()
    found = [entry(at, box, score=s) for at, box, s in zip(image, boxes, score, strict=True)]
    scorer = COCOeval(truth, truth.loadRes(found), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    return scorer.stats[0]


@pytest.mark.parametrize("seed", range(12))
def test_coco_ap_equals_pycocotools_with_crowds_ties_and_over_100_boxes_in_an_image(seed):
    dataset, image, boxes, score = crowded_scene(seed)
    assert np.bincount(image).max() > 100
    ours = ClassEvaluation.of("cat", Results(image, boxes, score, score), dataset, "11-point")
    assert ours.coco_ap == pytest.approx(pycocotools_ap(dataset, image, boxes, score), abs=1e-12)

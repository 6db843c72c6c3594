"""COCO AP against pycocotools, from the files that a user would give to both."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import dpm
from scenes import crowded_scene

SIDE = 24
CATEGORIES = [{"id": 5, "name": "cat"}, {"id": 2, "name": "dog"}, {"id": 9, "name": "owl"}]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coco")
    for number in range(12):
        Image.new("L", (SIDE, SIDE)).save(folder / f"{number}.png")
    return folder


def both_aps(folder, image_ids, objects, found):
    """Our evaluation, and pycocotools' AP with the same cap on detections."""
    images = [
        {"id": own, "file_name": f"{at}.png", "width": SIDE, "height": SIDE}
        for at, own in enumerate(image_ids)
    ]
    annotations = [{"id": at, "area": 1, **each} for at, each in enumerate(objects, 1)]
    truth = {"info": {}, "images": images, "categories": CATEGORIES, "annotations": annotations}
    (folder / "gt.json").write_text(json.dumps(truth))
    (folder / "dt.json").write_text(json.dumps(found))
    ours = dpm.evaluate(None, folder / "gt.json", results=folder / "dt.json")
    coco = COCO(folder / "gt.json")
    scorer = COCOeval(coco, coco.loadRes(str(folder / "dt.json")), "bbox")
    scorer.params.areaRng = scorer.params.areaRng[:1]
    scorer.params.maxDets = [ours.coco_max_detections]
    scorer.evaluate()
    scorer.accumulate()
    precision = scorer.eval["precision"]
    return ours, precision[precision > -1].mean()


def entry(image_id, bbox, category_id=5, **more):
    return {"image_id": image_id, "category_id": category_id, "bbox": bbox, **more}


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.1, 0.37]), st.sampled_from([int, str]))
def test_it_equals_pycocotools_with_ties_overhangs_crowds_and_undetected_classes(
    folder, seed, offset, kind_of_id
):
    random = np.random.default_rng(seed)
    ids = [kind_of_id(each) for each in random.choice(200, 4, replace=False).tolist()]

    def anywhere(categories, **more):
        corner = random.choice([-4, -2, 0, 14, 16], 2) + offset
        bbox = [*corner.round(2).tolist(), *random.choice([8, 10, 12, 20], 2).tolist()]
        return entry(ids[random.integers(4)], bbox, int(random.choice(categories)), **more)

    objects = [entry(ids[0], [2, 2, 10, 10], iscrowd=0)]
    objects += [anywhere([5, 2, 9], iscrowd=int(random.random() < 0.2)) for _ in range(25)]
    found = [entry(ids[0], [2, 2, 10, 10], score=0.5)]
    found += [anywhere([5, 2], score=int(random.integers(5)) / 4) for _ in range(60)]
    ours, theirs = both_aps(folder, ids, objects, found)
    assert ours.coco_map == pytest.approx(theirs, abs=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_it_equals_pycocotools_with_over_100_detections_in_an_image(folder, seed):
    dataset, image, boxes, score = crowded_scene(seed)
    assert np.bincount(image).max() > 100

    def sized(box):
        return [*box[:2].tolist(), *(box[2:] - box[:2]).tolist()]

    objects = [
        entry(at, sized(box), iscrowd=int(difficult))
        for at, sample in enumerate(dataset)
        for box, difficult in zip(sample.boxes, sample.difficult, strict=True)
    ]
    rows = zip(image.tolist(), boxes, score, strict=True)
    found = [entry(at, sized(box), score=own) for at, box, own in rows]
    ours, theirs = both_aps(folder, range(12), objects, found)
    assert ours.coco_max_detections == 100 and ours.coco_map == pytest.approx(theirs, abs=1e-12)


def test_a_perfect_result_on_an_overhanging_box_scores_one(folder):
    label = entry(1, [4, 10, 8, 40], iscrowd=0)
    ours, theirs = both_aps(folder, [1], [label], [entry(1, [4, 10, 8, 40], score=0.9)])
    assert ours.map == ours.coco_map == 1 == pytest.approx(theirs)
    clipped, theirs = both_aps(folder, [1], [label], [entry(1, [4, 10, 8, 14], score=0.9)])
    assert (clipped.map, clipped.coco_map, theirs) == (1, 0, 0)


def test_a_class_without_detections_counts_as_zero_and_is_named(folder):
    objects = [entry(1, [0, 0, 9, 9], iscrowd=0), entry(1, [12, 0, 9, 9], 2, iscrowd=0)]
    ours, theirs = both_aps(folder, [1], objects, [entry(1, [0, 0, 9, 9], score=0.9)])
    assert ours.map == ours.coco_map == 0.5 == pytest.approx(theirs)
    assert "no detections of 'dog'" in ours.notes[0]


def test_the_cap_is_raised_for_a_crowded_image_and_named(tmp_path):
    boxes = [[x, y, x + 8, y + 8] for x in range(0, 500, 10) for y in range(0, 400, 10)]
    dataset = dpm.Dataset.from_arrays([np.zeros((400, 500))], [boxes], "cell")
    lines = (f"0 0.9 {x1 + 1} {y1 + 1} {x2} {y2}\n" for x1, y1, x2, y2 in boxes)
    (tmp_path / "cell.txt").write_text("".join(lines))
    evaluation = dpm.evaluate(None, dataset, results=tmp_path / "cell.txt")
    assert evaluation.coco_map == 1 and "up to 4000 detections" in str(evaluation)
    [note] = evaluation.notes
    assert "2000 objects" in note and "raised to 4000" in note

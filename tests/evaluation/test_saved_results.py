"""One run scores the same in every format, and a file that is incomplete is called so."""

import json

import numpy as np
import pytest

import dpm

FORMATS = ["jsonl", "csv", "coco", "voc"]
CAT, DOG, NOTHING = [0, 0, 20, 20], [30, 0, 50, 20], [0, 30, 20, 50]
COMPLETE = [
    *((image, "cat", 0.9, CAT) for image in "012"),
    *((image, "cat", 0.02, NOTHING) for image in "0123"),
    ("0", "dog", 0.8, DOG),
]
"""The image, class, confidence and box of each detection. The last cat is missed."""


@pytest.fixture
def evaluate(tmp_path):
    boxes, labels = [[CAT, DOG], *[[CAT]] * 3], [["cat", "dog"], *["cat"] * 3]
    dataset = dpm.Dataset.from_arrays([np.zeros((60, 60))] * 4, boxes, labels)

    def evaluate(kind, rows, **options):
        save(tmp_path / kind, rows)
        return dpm.evaluate(None, dataset, results=tmp_path / kind, **options)

    return evaluate


def save(path, rows):
    lines = {}
    for image, label, confidence, (x1, y1, x2, y2) in rows:
        if path.name == "voc":
            line = f"{image} {confidence} {x1 + 1} {y1 + 1} {x2} {y2}"
        elif path.name == "csv":
            line = f"{image},{label},{confidence},{x1},{y1},{x2},{y2}"
        elif path.name == "coco":
            bbox = [x1, y1, x2 - x1, y2 - y1]
            line = {"image_id": image, "category_name": label, "score": confidence, "bbox": bbox}
        else:
            line = {"label": label, "confidence": confidence, "box": [x1, y1, x2, y2]}
        lines.setdefault({"voc": label, "jsonl": image}.get(path.name), []).append(line)
    if path.name == "voc":
        path.mkdir(exist_ok=True)
        for label, own in lines.items():
            (path / f"{label}.txt").write_text("\n".join(own))
    elif path.name == "csv":
        path.write_text("\n".join(["image,label,confidence,x1,y1,x2,y2", *lines[None]]))
    elif path.name == "coco":
        path.write_text(json.dumps(lines[None]))
    else:
        entries = ({"image": image, "detections": own} for image, own in lines.items())
        path.write_text("\n".join(map(json.dumps, entries)))


@pytest.mark.parametrize("kind", FORMATS)
def test_complete_results_get_no_note(evaluate, kind):
    evaluation = evaluate(kind, COMPLETE, rule="all-point")
    assert (evaluation.map, evaluation.notes) == ((0.75 + 1) / 2, ())


@pytest.mark.parametrize("kind", FORMATS)
def test_a_class_without_detections_counts_unless_others_are_chosen(evaluate, kind):
    evaluation = evaluate(kind, COMPLETE[:-1], rule="all-point")
    assert evaluation.map == 0.75 / 2 and "no detections of 'dog'" in evaluation.notes[0]
    assert "other classes is 75.0" in evaluation.notes[0]
    assert evaluate(kind, COMPLETE[:-1], rule="all-point", classes="Cat").map == 0.75
    assert evaluate(kind, COMPLETE[:-1], classes="dog").map == 0


@pytest.mark.parametrize("kind", FORMATS)
def test_results_for_half_of_the_images_say_so(evaluate, kind):
    [note] = evaluate(kind, [row for row in COMPLETE if row[0] in "01"]).notes
    assert "only part of the data set" in note and "2 of the 4 images" in note


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("scale", [1, 100])
def test_results_that_were_cut_at_a_high_threshold_say_so(evaluate, kind, scale):
    rows = [(image, label, scale * c, box) for image, label, c, box in COMPLETE if c > 0.5]
    assert "cut at a high threshold" in evaluate(kind, rows).notes[-1]


def test_a_high_threshold_that_loses_no_object_gets_no_note(evaluate):
    perfect = [*((image, "cat", 1, CAT) for image in "0123"), ("0", "dog", 1, DOG)]
    assert evaluate("csv", perfect).notes == ()


def test_an_object_with_two_labels_is_confused_once(evaluate):
    rows = [*COMPLETE, ("1", "dog", 0.7, CAT), ("1", "dog", 0.6, CAT), ("2", "dog", 0.3, CAT)]
    assert evaluate("csv", rows).confusions == {("cat", "dog"): 1}
    assert evaluate("csv", rows, min_confidence=0.3).confusions == {("cat", "dog"): 2}

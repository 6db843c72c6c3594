"""The development kit's rules, on cases small enough to check by eye and against a slow twin."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from dpm.evaluation.curve import judge
from dpm.evaluation.matching import Outcome
from dpm.io.datasets.dataset import Dataset
from scenes import crowded_scene, sample

TRUE, FALSE, IGNORED = Outcome.TRUE, Outcome.FALSE, Outcome.IGNORED
NOWHERE = [900, 900, 910, 910]


def judged(truth, boxes, scores=None):
    """Detections in one image, the best first unless scores are given."""
    score = -np.arange(len(boxes)) if scores is None else np.array(scores)
    boxes = np.array(boxes, float).reshape(-1, 4)
    outcome, curve = judge(
        Dataset(Path(), (truth,)), "cat", np.zeros(len(boxes), int), boxes, score
    )
    return outcome.tolist(), curve


def row_of(count):
    return [[20 * at, 0, 20 * at + 10, 10] for at in range(count)]


def development_kit(dataset, image, boxes, score):
    """11-point and all-point AP from the definition, on inclusive boxes, in exact arithmetic."""

    def area(x1, y1, x2, y2):
        return max(x2 - x1 + 1, 0) * max(y2 - y1 + 1, 0)

    def overlap(first, second):
        a, b = ([int(x1) + 1, int(y1) + 1, int(x2), int(y2)] for x1, y1, x2, y2 in (first, second))
        shared = area(max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3]))
        return Fraction(shared, area(*a) + area(*b) - shared)

    total = sum(int((~each.difficult).sum()) for each in dataset)
    claimed, points = set(), []
    for at in sorted(range(len(score)), key=lambda at: -score[at]):
        truth = dataset.samples[image[at]]
        overlaps = [overlap(boxes[at], box) for box in truth.boxes]
        if max(overlaps, default=0) >= 0.5:
            nearest = overlaps.index(max(overlaps))
            if truth.difficult[nearest]:
                continue
            claimed.add((image[at], nearest))
        points.append((Fraction(len(claimed), total), len(claimed) / (len(points) + 1)))

    def mean_precision(steps, out_of):
        return np.mean(
            [max((p for r, p in points if r >= Fraction(s, out_of)), default=0) for s in steps]
        )

    return mean_precision(range(11), 10), mean_precision(range(1, total + 1), total)


@pytest.mark.parametrize("seed", range(5))
def test_both_rules_agree_with_the_development_kit(seed):
    dataset, *detections = crowded_scene(seed)
    _, curve = judge(dataset, "cat", *detections)
    expected = development_kit(dataset, *detections)
    assert (curve.ap("11-point"), curve.ap("all-point")) == pytest.approx(expected)


def test_difficult_objects_are_neither_missed_nor_found():
    easy, hard, unseen = row_of(3)
    outcome, curve = judged(sample([easy, hard, unseen], [False, True, True]), [hard, hard, easy])
    assert outcome == [IGNORED, IGNORED, TRUE]
    assert curve.ap() == 1


def test_a_classless_region_is_ignored_but_another_class_is_not():
    boxes = row_of(3)
    outcome, _ = judged(sample(boxes, [False, True, True], ["cat", "", "dog"]), boxes)
    assert outcome == [TRUE, IGNORED, FALSE]


def test_there_is_no_second_choice():
    first, second = [0, 0, 10, 10], [1, 0, 11, 10]
    assert judged(sample([first, second]), [first, first], [1, 2])[0] == [FALSE, TRUE]


def test_an_overlap_of_exactly_a_half_counts():
    assert judged(sample([0, 0, 10, 10]), [[0, 0, 10, 4.99], [0, 0, 10, 5]])[0] == [FALSE, TRUE]


@pytest.mark.parametrize("found", [3, 6, 7])
def test_a_recall_of_exactly_some_tenths_reaches_its_point(found):
    _, curve = judged(sample(row_of(10)), row_of(found))
    assert curve.ap() == pytest.approx((found + 1) / 11)


def test_no_detections():
    _, curve = judged(sample(row_of(1)), [])
    assert (curve.ap("11-point"), curve.ap("all-point"), curve.best()) == (0, 0, None)


def test_the_best_threshold_lies_between_scores_and_splits_no_tie():
    a, b = row_of(2)
    _, curve = judged(sample([a, b]), [a, b, NOWHERE, NOWHERE], [3, 2, 2, 1])
    assert curve.best() == pytest.approx((1.5, 2 / 3, 1, 0.8))

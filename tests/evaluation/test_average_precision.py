"""The development kit's rules, on cases small enough to check by eye and against a slow twin."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpm.evaluation import matching
from dpm.evaluation.curve import judge
from dpm.evaluation.matching import Objects, Outcome, Overlaps, pair_by_overlap
from dpm.io.datasets.dataset import Dataset
from dpm.structures.boxes import iou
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
    """Both APs from their definition, in exact arithmetic, with one point for tied scores."""

    def area(x1, y1, x2, y2):
        return max(x2 - x1 + 1, 0) * max(y2 - y1 + 1, 0)

    def overlap(first, second):
        a, b = ([int(x1) + 1, int(y1) + 1, int(x2), int(y2)] for x1, y1, x2, y2 in (first, second))
        shared = area(max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3]))
        return Fraction(shared, area(*a) + area(*b) - shared)

    total = sum(int((~each.difficult).sum()) for each in dataset)
    claimed, counted, points = set(), 0, {}
    for at in sorted(range(len(score)), key=lambda at: -score[at]):
        truth = dataset.samples[image[at]]
        overlaps = [overlap(boxes[at], box) for box in truth.boxes]
        if max(overlaps, default=0) >= 0.5:
            nearest = overlaps.index(max(overlaps))
            if truth.difficult[nearest]:
                continue
            claimed.add((image[at], nearest))
        counted += 1
        points[score[at]] = Fraction(len(claimed), total), len(claimed) / counted

    def mean_precision(steps, out_of):
        return np.mean(
            [
                max((p for r, p in points.values() if r >= Fraction(s, out_of)), default=0)
                for s in steps
            ]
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


@given(st.integers(0, 999))
def test_the_order_of_tied_detections_changes_no_ap(seed):
    dataset, *columns = crowded_scene(seed)
    order = np.random.default_rng(seed).permutation(len(columns[0]))
    _, curve = judge(dataset, "cat", *columns)
    _, shuffled = judge(dataset, "cat", *(column[order] for column in columns))
    assert curve.precision.tolist() == shuffled.precision.tolist()
    assert curve.recall.tolist() == shuffled.recall.tolist()


@pytest.mark.parametrize("at_once", [7, 50_000])
def test_the_sweep_finds_the_pairs_that_comparing_everything_does(monkeypatch, at_once):
    monkeypatch.setattr(matching, "_PAIRS_AT_ONCE", at_once)
    random = np.random.default_rng(0)

    def boxes(count):
        corner = random.uniform(-20, 200, (count, 2))
        return np.hstack([corner, corner + random.uniform(1, 90, (count, 2))])

    objects = Objects.of(Dataset(Path(), tuple(sample(boxes(n)) for n in (40, 0, 3, 0))))
    image, found = random.integers(0, 4, 300), boxes(300)
    matrix = iou(found[:, None], objects.boxes) * (image[:, None] == objects.image)
    expected = sorted(zip(*Overlaps.of_matrix(matrix, 0.01), strict=True))
    assert len(expected) > 100
    assert sorted(zip(*objects.overlaps(image, found, 0.01), strict=True)) == expected


def test_pairing_gives_a_second_choice_but_no_object_twice():
    matrix = np.array([[0.6, 0.9, 0.0], [0.55, 0.95, 0.0], [0.9, 0.9, 0.4]])
    assert pair_by_overlap(Overlaps.of_matrix(matrix, 0.5), 3).tolist() == [1, 0, -1]

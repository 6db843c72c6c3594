from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data

from dpm import Sample
from dpm.training.calibration.confidence import likely_range, logistic_fit, operating_point
from dpm.training.calibration.folds import Folds
from dpm.training.calibration.near_duplicates import duplicate_groups, thumbnails
from dpm.training.calibration.rivals import rival_overlaps
from dpm.training.calibration.unlabelled import object_chances
from dpm.training.images import TrainingImage


def image(boxes, labels, group=0):
    boxes = np.array(boxes, float)
    labels = np.broadcast_to(labels, len(boxes))
    return TrainingImage(
        Sample("x", Path(), boxes, labels, np.zeros(len(boxes), bool)), group=group
    )


def test_edited_copies_share_a_group_and_other_photos_do_not():
    photo, whole = data.chelsea(), np.empty((0, 4))
    turned = np.asarray(Image.fromarray(photo).rotate(8, Image.Resampling.BILINEAR))
    copies = [photo, photo // 2, photo[:, ::-1], np.rot90(photo), photo[::3, ::3], turned]
    others = [data.astronaut(), data.coffee(), np.zeros((9, 9, 3), np.uint8), data.rocket()]
    pictures = [thumbnails(each, whole) for each in [*copies, *others]]
    files = [Path(f"{at}.jpg") for at in range(8)] + [Path(f"a_jpg.rf.{c * 32}.jpg") for c in "01"]
    assert duplicate_groups(pictures, files).tolist() == [0] * 6 + [1, 2, 3, 3]


def test_a_crop_around_the_same_object_is_a_near_duplicate():
    photo, box = data.astronaut(), np.array([[150.0, 30, 300, 220]])
    pictures = [thumbnails(photo, box), thumbnails(photo[:300, 100:], box - [100, 0, 100, 0])]
    noise = np.random.default_rng(0).integers(0, 256, (5, 300, 400, 3), np.uint8)
    others = [thumbnails(each, box) for each in noise]
    assert duplicate_groups([*pictures, *others], [Path()] * 7).tolist() == [0, 0, 1, 2, 3, 4, 5]
    # The same object in most of a set's photos is no sign of copies.
    assert duplicate_groups(pictures, [Path()] * 2).tolist() == [0, 1]


def test_folds_keep_groups_whole_and_spread_the_classes():
    groups = np.arange(60) // 3
    images = [image([[0, 0, 9, 9]], "ab"[group % 2], group) for group in groups]
    folds = Folds.of(images, ["a", "b"], np.random.default_rng(0))
    assert (np.ptp(folds.of_image.reshape(20, 3), axis=1) == 0).all()
    assert np.bincount(folds.of_image[groups % 2 == 0]).tolist() == [3] * 10


def test_a_lone_picture_is_divided_by_object():
    boxes = np.array([[100 * at, 0, 100 * at + 50, 50] for at in range(10)])
    folds = Folds.of([image(boxes, "a")], ["a"], np.random.default_rng(0))
    assert folds.of_boxes(np.zeros(10, int), boxes).tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
    _, columns = folds.region(0, fold=2)
    assert 200 < columns.start < 400 < 550 < columns.stop < 800


def test_the_cut_shows_as_many_detections_as_there_are_objects():
    confidence = np.linspace(0.6, 0.1, 200)
    assert (confidence >= operating_point(confidence, 80)).sum() == 80
    assert operating_point(np.full(50, 0.99), 10) == 0.7


def test_the_fit_recovers_a_logistic_function():
    rng = np.random.default_rng(0)
    values = rng.uniform(-1, 1, 6000)
    right = rng.random(6000) < 1 / (1 + np.exp(1 - 5 * values))
    assert logistic_fit(values, right, 2000) == pytest.approx((5, -1), abs=0.35)


def test_three_objects_never_promise_a_perfect_model():
    assert likely_range(1.0, 3) == [0.14, 1.0]
    assert likely_range(0.7, 1000) == [0.66, 0.73]


@pytest.mark.parametrize("hidden", [0, 30, 400])
def test_the_unlabelled_objects_are_counted(hidden):
    rng = np.random.default_rng(1)
    scores = np.append(rng.normal(0.8, 0.25, hidden), rng.exponential(0.15, 900) - 1.1)
    chances = object_chances(rng.normal(0.8, 0.25, 8), np.sort(scores))
    assert chances.sum() == pytest.approx(hidden, rel=0.1, abs=1.5)


def test_the_labels_say_which_classes_are_rivals():
    boxes = [[0, 0, 10, 20], [0, 6, 10, 26], [0, 0, 10, 20], [50, 0, 60, 20]]
    labels = ["rider", "bicycle", "person", "dog"]
    rivals = rival_overlaps("rider", labels, [image(boxes, labels)] * 5)
    assert rivals == {"bicycle": 0.74, "dog": 0.5}

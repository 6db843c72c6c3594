"""The job that people come for: a few labels, no options or one, and the right count."""

import logging
from dataclasses import replace

import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageDraw

import dpm
from dpm.runtime.parallel import Workers
from dpm.structures.boxes import around, iou
from dpm.structures.oriented_boxes import centres_sizes_angles
from dpm.training import rounds, schedule
from dpm.training.images import TrainingImage
from dpm.training.initialisation.symmetries import lies_any_way

ARROW = np.array([(-28, -5), (6, -5), (6, -15), (28, 0), (6, 15), (6, 5), (-28, 5)]) @ (1, 1j)


@pytest.fixture(scope="module", autouse=True)
def short_schedule():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schedule, "_SMALLEST_BATCH", 3)
        patch.setattr(rounds, "COPIES_A_CLASS", 60)
        yield


def arrows(angles, seed, columns=4):
    """A picture of arrows that point at these angles, amid some clutter, and their boxes."""
    rng, rows = np.random.default_rng(seed), -(-len(angles) // columns)
    picture = Image.fromarray(rng.integers(50, 90, (90 * rows, 90 * columns, 3), np.uint8))
    pen, boxes = ImageDraw.Draw(picture), []
    for at, angle in enumerate(angles):
        corner = 90 * complex(at % columns, at // columns)
        pen.circle((corner.real, corner.imag), rng.uniform(5, 12), "grey")
        centre = corner + complex(*rng.uniform(40, 50, 2))
        points = centre + rng.uniform(0.95, 1.1) * ARROW * np.exp(1j * np.radians(angle))
        points = np.column_stack([points.real, points.imag])
        pen.polygon(points.ravel().tolist(), "white")
        boxes.append(around(points))
    return np.asarray(picture), np.array(boxes)


def assert_finds_each_once(found, boxes, overlap=0.5):
    assert len(found) == len(boxes)
    assert (iou(found.xyxy[:, None], boxes).max(axis=0) > overlap).all()


@pytest.mark.parametrize("partial", [True, None])
def test_five_labels_in_one_picture_find_the_others(partial, caplog):
    caplog.set_level(logging.INFO)
    image, boxes = arrows([0] * 16, seed=0)
    dataset = dpm.Dataset.from_arrays([image], [boxes[::3][:5]], "arrow")
    model = dpm.train(dataset, "arrow", partial=partial)
    assert_finds_each_once(dpm.Detector(model).detect(image), boxes)
    other, other_boxes = arrows([0] * 7, seed=1)
    assert_finds_each_once(dpm.Detector(model).detect(other), other_boxes)
    assert ("--partial" in caplog.text) == (partial is None)
    low, high = model.training["held_out_ap_range"]
    assert low < 0.7 < high


def test_upright_labels_find_turned_objects_and_their_angles(tmp_path):
    images, boxes = zip(*(arrows([0] * 4, seed) for seed in range(3)), strict=True)
    dpm.train(dpm.Dataset.from_arrays(images, boxes, "arrow"), "arrow", rotate=True).save(
        tmp_path / "arrow.npz"
    )
    angles = np.array([0, 33, 90, 128, 170, 215, 262, 311])
    image, boxes = arrows(angles, seed=5)
    for fast in (False, True):
        found = dpm.Detector([tmp_path / "arrow.npz", "car"], fast=fast).detect(image)
        assert_finds_each_once(found, boxes)
        nearest = iou(boxes[:, None], found.xyxy).argmax(axis=1)
        error = (centres_sizes_angles(found.corners[nearest])[2] - angles + 180) % 360 - 180
        assert abs(error).max() < 15


def test_the_angle_of_upright_boxes_is_latent():
    rng = np.random.default_rng(0)
    images, boxes = zip(*(arrows(rng.uniform(0, 360, 4), seed) for seed in range(4)), strict=True)
    model = dpm.train(dpm.Dataset.from_arrays(images, boxes, "arrow"), "arrow", rotate=True)
    image, boxes = arrows(np.arange(8) * 47, seed=9)
    assert_finds_each_once(dpm.Detector(model).detect(image), boxes, overlap=0.6)


def test_mirror_image_classes_are_told_apart_and_get_one_label_each():
    angles, labels = np.array([0, 180, 180, 0]), ["right", "left", "left", "right"]
    images, boxes = zip(*(arrows(angles, seed) for seed in range(5)), strict=True)
    models = dpm.train(dpm.Dataset.from_arrays(images, boxes, [labels] * 5))
    assert [(model.label, len(model.components), *model.rivals) for model in models] == [
        ("left", 1, "right"),
        ("right", 1, "left"),
    ]
    image, boxes = arrows(angles[[0, 0, 1, 1, 0, 1]], seed=7)
    found = dpm.Detector(models).detect(image)
    assert_finds_each_once(found, boxes)
    nearest = iou(boxes[:, None], found.xyxy).argmax(axis=1)
    assert found.label[nearest].tolist() == ["right", "right", "left", "left", "right", "left"]

    # A class with no mirror twin among the labels is still found facing the other way.
    dataset = dpm.Dataset.from_arrays(
        *zip(*(arrows([0] * 4, s) for s in range(3)), strict=True), "a"
    )
    assert len(dpm.Detector(dpm.train(dataset, "a", parts=0)).detect(image)) == 6


def test_edited_copies_do_not_raise_the_estimate(shared):
    photos = dpm.load_dataset(shared / "raccoon", split="trainval").samples[::19]
    small = [replace(s, pixels=s.read()[::2, ::2], boxes=s.boxes / 2) for s in photos]
    edited = [replace(s, pixels=(s.pixels * k).astype("u1")) for s in small for k in (1, 0.8, 0.6)]
    plain, copied = (
        dpm.train(dpm.Dataset(shared, tuple(samples)), "raccoon", parts=0, partial=False).training
        for samples in (small, edited)
    )
    assert copied["held_out_objects"] == plain["held_out_objects"]
    assert copied["held_out_ap"] < min(plain["held_out_ap"] + 0.25, 0.9)


@pytest.mark.parametrize("turned", [False, True])
def test_a_class_lies_any_way_if_its_wide_objects_are_turned_tall_ones(turned):
    tall = Image.fromarray(skimage.data.astronaut()).resize((60, 100))
    wide = tall.rotate(90, expand=True) if turned else tall.resize((100, 60))
    pictures = [tall, wide] * 4
    dataset = dpm.Dataset.from_arrays(pictures, [[[0, 0, *each.size]] for each in pictures], "it")
    images = list(map(TrainingImage, dataset))
    assert lies_any_way(images, "it", Workers(1), np.random.default_rng(0)) == turned


def test_partial_changes_nothing_where_every_object_is_labelled(caplog):
    caplog.set_level(logging.INFO)
    images, boxes = zip(*(arrows([0] * 6, seed, columns=seed) for seed in (2, 3, 6)), strict=True)
    dataset = dpm.Dataset.from_arrays(images, boxes, "arrow")
    usual, partial = (dpm.train(dataset, "arrow", partial=flag, parts=0) for flag in (False, True))
    assert "goes on as usual" in caplog.text
    np.testing.assert_array_equal(partial.components[0].root, usual.components[0].root)

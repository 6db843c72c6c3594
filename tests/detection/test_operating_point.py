"""What is shown by default: one cut on the confidence, which framing must not upset."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from skimage import data

import dpm
from dpm.context.rescoring import FEATURE_COUNT, rescore
from dpm.detection.matches import Matches
from dpm.detection.model_sets import after_competition
from dpm.detection.postprocessing import select
from dpm.model.base import log_odds
from dpm.structures.boxes import iou
from made_up import random_image, random_model


def test_the_default_is_the_cut_on_confidence_and_nothing_else():
    rng = np.random.default_rng(0)
    model, image = random_model(rng, voting=True, calibration=(4, 0)), random_image(rng, 150, 200)
    every = dpm.Detector(model).detect(image, threshold=-1.1)
    cut = every.confidence[len(every) // 2]
    detector = dpm.Detector(replace(model, min_confidence=cut))
    shown = detector.detect(image)
    np.testing.assert_array_equal(shown.xyxy, every.xyxy[: len(every) // 2 + 1])
    np.testing.assert_array_equal(shown.xyxy, detector.detect(image, min_confidence=cut).xyxy)
    # Some of them are shown for their votes, though their score alone would not do.
    assert (shown.score < detector.models[0].threshold).any()


def test_context_cannot_hide_a_sure_object():
    features, weights = np.zeros((3, FEATURE_COUNT)), np.eye(FEATURE_COUNT)[0]
    features[:, 0], features[:, -1], weights[-1] = log_odds(np.array([0.9, 0.7, 0.1])), 1, -9
    features[:2, 1] = 0.95
    assert rescore(features, weights) == pytest.approx([0.81, 0, 0.01], abs=0.002)


def test_objects_stay_in_tight_crops(shared):
    detector, kept = dpm.Detector(["car", "person"]), []
    for sample in dpm.load_dataset(shared / "voc2007-small", split="test").samples[:60]:
        found = detector.detect(sample.image)
        for detection in found[(found.confidence > 0.6) & (found.confidence < 0.9)]:
            crop = Image.fromarray(found.image).crop(tuple(map(round, detection.box)))
            kept.append(detection.label in detector.detect(crop).label)
    assert len(kept) >= 8
    assert np.mean(kept) >= 0.85


def test_one_object_gets_one_label_only_among_rivals():
    boxes = np.array([[0, 0, 50, 50], [2, 0, 52, 50], [1, 1, 50, 50], [90, 0, 140, 50.0]])
    confidence, labels = np.array([0.9, 0.8, 0.7, 0.6]), np.array(["ten", "nine", "card", "nine"])
    found = dpm.Detections(
        boxes, confidence, confidence, labels, np.zeros(4, int), np.zeros((4, 0, 4)), (200, 60)
    )
    rng, rivals = np.random.default_rng(0), {"ten": {"nine": 0.5}, "nine": {"ten": 0.5}, "card": {}}
    models = [random_model(rng, label=label, rivals=own) for label, own in rivals.items()]
    assert after_competition(found, models).confidence == pytest.approx(
        [0.9, 0.02, 0.7, 0.6], abs=0.01
    )


def test_a_box_around_a_group_does_not_hide_its_members():
    model = random_model(np.random.default_rng(0), roots=[(8, 8)], parts=0, voting=True)
    roots, cells = np.array([[0, 0], [4, 4], [0, 0]]), np.array([24.0, 8, 25])
    scores = np.float32([1, 0.9, 0.8])
    matches = Matches(scores, np.zeros(3, int), roots, np.zeros((3, 0, 2), int), cells)
    assert len(select(model, matches, (300, 300), 0.5).boxes) == 1
    group, member = (soft := select(model, matches, (300, 300), 0.5, soft=True)).boxes
    assert iou(member, np.array([40, 40, 104, 104])) > 0.9 > iou(member, group)
    assert soft.evidence[1] < 0.5


def test_a_folder_and_a_video_are_searched_by_their_paths(tmp_path):
    frames = [Image.fromarray(each[::4, ::4]) for each in (data.astronaut(), 0 * data.astronaut())]
    for at, frame in enumerate(frames):
        frame.copy().save(tmp_path / f"{at}.png")
    detector = dpm.Detector("person")
    expected = [len(detector.detect(frame, -1)) for frame in frames]
    assert expected[0] > expected[1]
    assert [len(found) for found in detector.detect_each(str(tmp_path), -1)] == expected
    frames[0].save(tmp_path / "pages.tif", save_all=True, append_images=frames[1:])
    assert [len(f) for f in detector.detect_frames(str(tmp_path / "pages.tif"), -1)] == expected

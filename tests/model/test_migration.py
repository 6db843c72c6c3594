"""The files in `format_1` were written by release 0.1.0, and `found.json` is what it found."""

import json
from pathlib import Path

import numpy as np
import pytest

import dpm
from made_up import random_image

FOLDER = Path(__file__).parent / "format_1"
EXPECTED = json.loads((FOLDER / "found.json").read_text())
IMAGE = random_image(np.random.default_rng(0), 60, 80)


def same_as_released(found, name):
    found = found[np.argsort(-found.score)]
    assert len(found) == EXPECTED[name]["count"]
    np.testing.assert_allclose(found.xyxy[:3], EXPECTED[name]["xyxy"], atol=0.02)
    np.testing.assert_allclose(found.score[:3], EXPECTED[name]["score"], atol=1e-3)
    return found


def test_a_set_keeps_its_boxes_context_and_masks():
    detector = dpm.Detector([FOLDER / "a.npz", FOLDER / "b.npz"])
    found = same_as_released(detector.detect(IMAGE, -1.0, masks=True), "set")
    np.testing.assert_allclose(found.confidence[:3], EXPECTED["set"]["confidence"], atol=0.02)
    assert found.mask.sum() == pytest.approx(EXPECTED["set"]["areas"], rel=0.01)
    assert (detector.models[0].training, detector.models[0].min_confidence) == ({"boxes": 7}, 0.4)


def test_a_model_without_voting_keeps_its_default_cut():
    same_as_released(dpm.Detector(FOLDER / "plain.npz").detect(IMAGE), "plain")


def test_a_pose_model_keeps_its_default_cut():
    # It finds the same poses. Their boxes follow the keypoints, on which votes now count otherwise.
    found = dpm.pose.PoseDetector(FOLDER / "pose.npz").detect(IMAGE)
    assert len(found) == EXPECTED["pose"]["count"]
    np.testing.assert_allclose(found.score[:3], EXPECTED["pose"]["score"], atol=1e-3)

from dataclasses import replace

import numpy as np
import pytest

import dpm
from dpm.detection.matches import Matches
from dpm.detection.postprocessing import Selection
from dpm.detection.verification import verified
from dpm.features.box_descriptions import described
from dpm.features.extractor import HOG_WITH_COLOUR
from dpm.features.warp import Halvings
from dpm.structures.boxes import iou, mirrored
from dpm.structures.oriented_boxes import corners_of_upright
from dpm.training.verification import Boxes, _fitted
from made_up import constellations, random_image


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return dpm.train(constellations(tmp_path_factory.mktemp("signs"), 14, seed=0), "sign", parts=0)


def test_a_description_is_of_its_own_box_alone():
    pixels = random_image(np.random.default_rng(0), 120, 160)
    boxes = np.array([[20.0, 10, 68, 58], [-5, 30, 150, 130], [90, 60, 110, 100]])
    corners = corners_of_upright(boxes)
    together = described(corners, Halvings(pixels), HOG_WITH_COLOUR, None)
    flipped = corners_of_upright(mirrored(boxes, 160))[:, [1, 0, 3, 2]]
    for at, expected in enumerate(together):
        [alone] = described(corners[[at]], Halvings(pixels), HOG_WITH_COLOUR, None)
        np.testing.assert_array_equal(alone, expected)
        [twin] = described(flipped[[at]], Halvings(pixels[:, ::-1]), HOG_WITH_COLOUR, None)
        assert abs(twin - expected.astype(int)).mean() < 0.5


def test_it_moves_a_box_towards_its_object_and_prefers_it_to_background(model, tmp_path):
    for sample in constellations(tmp_path, 3, seed=1):
        [box], pixels = sample.boxes, sample.read()
        boxes = np.array([box + np.array([9, -7, 9, -7]), [70, 70, 135, 135]])
        cells = np.zeros((2, 1, 2), int)
        matches = Matches(np.zeros(2), np.arange(2), cells[:, 0], cells[:, :0], np.ones(2))
        result = verified(
            model, Selection(matches, boxes, np.zeros(2)), Halvings(pixels), None, 0.5
        )
        assert result.matches.component.tolist() == [0, 1]
        assert result.evidence[0] > result.evidence[1]
        assert iou(result.boxes[0], box) > iou(boxes[0], box)


def test_a_held_out_verdict_does_not_depend_on_its_own_fold():
    rng = np.random.default_rng(0)
    boxes = Boxes(
        np.zeros((60, 4)),
        rng.integers(0, 9, (60, 10), np.int8),
        rng.random(60),
        rng.normal(size=(60, 4)),
        np.zeros(60),
    )
    fold = np.arange(60) % 3
    own = fold == 0
    changed = boxes._replace(
        overlap=np.where(own, 1 - boxes.overlap, boxes.overlap), shift=boxes.shift + own[:, None]
    )
    first, second = (_fitted(each, fold, 60, rng)[1] for each in (boxes, changed))
    np.testing.assert_allclose(first[own], second[own], atol=1e-3)
    assert abs(first[~own] - second[~own]).max() > 0.1


def test_it_is_saved_and_checked(model, tmp_path):
    [sample] = constellations(tmp_path, 1, seed=2)
    model.save(path := tmp_path / "sign.npz")
    sources = model, path, replace(model, verifier=None)
    before, after, without = (dpm.Detector(each).detect(sample.read(), -1) for each in sources)
    np.testing.assert_array_equal(after.xyxy, before.xyxy)
    assert not np.array_equal(without.xyxy, before.xyxy)
    short = replace(model.verifier, examples=model.verifier.examples[:, :-1])
    with pytest.raises(ValueError, match="invalid verifier"):
        replace(model, verifier=short)

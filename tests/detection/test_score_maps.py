from functools import partial

import numpy as np
import pytest

import dpm
from made_up import random_grammar, random_image, random_model


@pytest.mark.parametrize(
    "make", [partial(random_model, parts=0), partial(random_model, parts=5), random_grammar]
)
def test_the_maps_add_up_to_the_scores_of_the_detections(make):
    rng = np.random.default_rng(0)
    detector, image = dpm.Detector(make(rng)), random_image(rng, 90, 120)
    levels = detector.score_maps(image)
    for level in levels:
        added = level.root + level.spread.sum(axis=1) + level.bias[:, None, None]
        np.testing.assert_allclose(added, level.total, atol=1e-4)
    found = detector.detect(image, -1.1)
    assert len(found) > 3
    for detection in found:
        assert any((level.total[detection.component] == detection.score).any() for level in levels)


def test_a_spread_score_is_the_placed_part_less_its_spring():
    rng = np.random.default_rng(1)
    detector, image = dpm.Detector(random_model(rng, parts=5)), random_image(rng, 90, 120)
    best = detector.detect(image, -1.1)[0]
    component = detector.models[0].components[best.component]
    level = max(detector.score_maps(image), key=lambda level: level.total.max())
    total, fine_cell = level.total[best.component], 4 / level.scale
    row, column = np.unravel_index(total.argmax(), total.shape)
    corner = level.origin + 2 * fine_cell * np.array([column, row])
    for part, box in enumerate(np.array(best.parts)):
        x, y = np.rint((box[:2] - level.parts_origin) / fine_cell).astype(int)
        dx, dy = component.anchors[part] - (box[:2] - corner) / fine_cell
        cost = component.deformation[part] @ [dx * dx, dx, dy * dy, dy]
        assert level.spread[best.component, part, row, column] == pytest.approx(
            level.parts[best.component, part, y, x] - cost, abs=1e-4
        )


def test_an_image_of_one_pixel_has_no_levels():
    assert dpm.Detector("car").score_maps(np.zeros((1, 1), np.uint8)) == []

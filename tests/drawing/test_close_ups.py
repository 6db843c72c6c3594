from dataclasses import replace

import numpy as np
import pytest
from PIL import ImageColor

import dpm
from dpm.drawing.close_ups import FALSE, LABELLED, CloseUps

DIAMOND = np.array([[60.0, 20], [100, 60], [60, 100], [20, 60]])


def only_sample(image, box):
    return dpm.Dataset.from_arrays([image], [[box]], "ship").samples[0]


def test_a_close_up_of_a_very_long_image_needs_no_square_of_that_size():
    box = np.array([0.0, 0, 19_000, 300])
    sample = only_sample(np.full((400, 20_000), 255, np.uint8), box)
    picture = np.array(CloseUps("ship", False).draw(sample, box, None, FALSE))
    assert picture[100, 197].tolist() == [255] * 3 and picture[50, 100].tolist() == [0] * 3


@pytest.mark.parametrize(("labels", "detections"), [(True, True), (True, False), (False, True)])
def test_boxes_are_oriented_if_both_labels_and_detections_are(labels, detections):
    sample = only_sample(np.zeros((120, 120), np.uint8), [20, 20, 100, 100])
    sample = replace(sample, corners=DIAMOND[None] if labels else None)
    corners = DIAMOND + 10 if detections else None
    picture = CloseUps("ship", detections).draw(sample, sample.boxes[0] + 10, corners, FALSE)
    for colour in (LABELLED, FALSE):
        outline = (np.array(picture) == ImageColor.getrgb(colour)).all(axis=2)
        has_level_edge = outline.sum(axis=1).max() > 100
        assert outline.sum() > 300 and has_level_edge != (labels and detections)

import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from dpm.drawing.detections import draw_detections
from dpm.errors import DpmError
from dpm.structures.detections import Detection, Detections


@pytest.fixture
def found():
    return Detections(
        xyxy=np.array([[10.0, 30, 50, 70], [60, 40, 90, 80]]),
        score=np.array([1.0, -0.5]),
        confidence=np.array([0.9, 0.4]),
        label=np.array(["dog", "cat"]),
        component=np.array([3, 0]),
        parts=np.array([[[20.0, 40, 30, 50]], [[np.nan] * 4]]),
        image_size=(100, 90),
    )


def test_rows_are_plain_records_without_padding(found):
    dog, cat = found
    assert dog == Detection("dog", 1.0, 0.9, (10, 30, 50, 70), 3, [[20, 40, 30, 50]])
    assert cat == found[-1]
    assert cat.parts == []


@pytest.mark.parametrize("index", [slice(1, None), [1], np.array([False, True])])
def test_selections_keep_their_rows_together(found, index):
    assert list(found[index]) == [found[1]]


def test_an_empty_selection_is_ordinary(found):
    nothing = found[found.score > 5]
    assert (list(nothing), nothing.xyxy.shape, nothing.image_size) == ([], (0, 4), (100, 90))


@pytest.mark.parametrize("column", ["xyxy", "confidence", "label", "component", "parts"])
def test_lengths_are_checked(found, column):
    with pytest.raises(DpmError, match=column):
        replace(found, **{column: getattr(found, column)[:1]})


def test_boxes_and_parts_are_drawn_on_exactly_their_pixels(found):
    pixels = np.zeros((90, 100, 3), np.uint8)
    painted = np.asarray(draw_detections(pixels, found[:1])).any(axis=2)
    assert np.flatnonzero(painted[45]).tolist() == [10, 11, 12, 20, 29, 47, 48, 49]
    assert not pixels.any()


def test_a_notebook_gets_a_picture_if_there_is_an_image(found):
    assert found._repr_jpeg_() is None
    shown = replace(found, image=np.zeros((90, 100, 3), np.uint8))[:1]._repr_jpeg_()
    assert np.asarray(Image.open(io.BytesIO(shown)))[45, 11].max() > 128


def test_supervision(found):
    converted = found.to_supervision(["dog", "bird", "cat"])
    assert converted.class_id.tolist() == [0, 2]
    assert converted["class_name"].tolist() == ["dog", "cat"]
    assert np.array_equal(converted.xyxy, found.xyxy)

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from dpm.drawing.tags import fitting_tag
from dpm.errors import DpmError
from dpm.structures.boxes import around
from dpm.structures.detections import Detections
from dpm.structures.oriented_boxes import corners_of


def found_on_black(boxes, size, labels="coin"):
    """Each detection has one part, in the middle half of its box."""
    boxes = np.array(boxes, float)
    n = len(boxes)
    return Detections(
        xyxy=boxes,
        score=np.ones(n),
        confidence=np.full(n, 0.9),
        label=np.resize(labels, n),
        component=np.zeros(n, int),
        parts=(0.75 * boxes + 0.25 * boxes[:, [2, 3, 0, 1]])[:, None],
        image_size=size,
        image=np.zeros((*size[::-1], 3), np.uint8),
    )


def painted(found):
    return np.asarray(found.plot()).any(axis=2)


def grid(columns, rows):
    return [
        np.add([5, 5, 45, 45], [50 * x, 50 * y] * 2) for x in range(columns) for y in range(rows)
    ]


def test_plot_takes_the_picture_if_the_detections_hold_none(tmp_path):
    found = found_on_black([[10, 30, 50, 70]], (100, 90))
    Image.fromarray(found.image).save(tmp_path / "a.png")
    bare = replace(found, image=None)
    assert np.array_equal(bare.plot(tmp_path / "a.png"), found.plot())
    with pytest.raises(DpmError, match="hold no picture"):
        bare.plot()
    with pytest.raises(DpmError, match=r"is 90 × 100, but .* 100 × 90"):
        bare.plot(np.zeros((100, 90), np.uint8))


def test_a_crowd_gets_thin_boxes_and_nothing_else():
    expected = np.zeros((1000, 1250), bool)
    for x1, y1, x2, y2 in grid(25, 20):
        expected[y1:y2, x1:x2] = True
        expected[y1 + 2 : y2 - 2, x1 + 2 : x2 - 2] = False
    assert np.array_equal(painted(found_on_black(grid(25, 20), (1250, 1000))), expected)


def test_a_crowd_of_several_classes_gets_a_legend():
    one, two = (found_on_black(grid(10, 10), (500, 500), names) for names in ("a", ["a", "b"]))
    rows, columns = np.nonzero(painted(one) != painted(two))
    assert len(rows) > 500 and rows.max() < 40 and columns.max() < 60


def test_lines_grow_with_the_picture():
    box = np.array([[100, 100, 400, 300]])
    small, large = (painted(found_on_black(k * box, (600 * k, 400 * k))) for k in (1, 5))
    assert 5 * small[200].sum() == large[1000].sum() > 0


def test_tags_do_not_cover_each_other():
    once = painted(found_on_black([[50, 50, 250, 250]], (300, 300)))
    twice = painted(found_on_black([[50, 50, 250, 250]] * 2, (300, 300)))
    assert once[40, 60:100].any() and not once[55:65, 60:90].any()
    assert twice[55:65, 60:90].any()


@pytest.mark.parametrize(
    ("width", "text"), [(200, "aeroplane 90%"), (80, "aeroplane 90%"), (50, "aeroplane\n90%")]
)
def test_a_narrow_picture_keeps_the_whole_label(width, text):
    tag = fitting_tag(["aeroplane 90%", "aeroplane\n90%", "90%"], 12, (width, 500))
    assert tag.text == text
    assert max(map(tag.font.getlength, text.split("\n"))) < tag.width <= width


def test_a_picture_too_small_for_any_tag_still_gets_its_box():
    assert painted(found_on_black([[0, 0, 3, 3]], (3, 3))).sum() == 8


def test_oriented_boxes_and_their_parts_are_turned():
    corners = corners_of(np.array([[150.0, 150]]), np.array([[140.0, 140]]), 45)
    found = found_on_black(around(corners), (300, 300))
    drawn = painted(replace(found, corners=corners, parts=np.array([[[130.0, 130, 170, 170]]])))
    assert drawn[150, 51] and drawn[200, 199] and not drawn[248, 51]
    assert drawn[150, 178] and drawn[178, 150] and not drawn[169, 169]


def test_the_classes_of_a_crowd_differ_clearly_in_colour():
    drawn = np.asarray(found_on_black(grid(10, 10), (500, 500), ["ship", "harbor"]).plot(), int)
    assert np.abs(drawn[405, 420] - drawn[455, 420]).sum() > 200


def test_many_objects_of_one_class_are_named_once():
    boxes = [[100 * x, 30, 100 * x + 20, 50] for x in range(9)]
    widths = painted(found_on_black(boxes, (900, 100)))[29].reshape(9, 100).sum(axis=1)
    assert widths[0] > 50 > widths[1:].max() == widths[1:].min() > 20


def test_an_id_keeps_its_colour_and_is_shown_in_a_crowd():
    def colours(ids):
        picture = replace(found_on_black(grid(2, 1), (100, 50)), track=np.array(ids)).plot()
        return [picture.getpixel((x, 44)) for x in (44, 94)]

    assert colours([1, 2]) == colours([2, 1])[::-1] != colours([2, 1])
    crowd = found_on_black(grid(7, 7), (350, 350))
    assert painted(replace(crowd, track=np.arange(49))).sum() > painted(crowd).sum() + 49 * 100


def test_blur_covers_the_box_and_its_margin_and_nothing_else():
    noise = np.random.default_rng(0).integers(0, 256, (90, 100, 3), np.uint8)
    picture = np.asarray(found_on_black([[10, 30, 50, 70]], (100, 90)).plot(noise, blur=True))
    region = np.s_[26:74, 6:54]
    assert picture[region].std() < noise.std() / 8
    noise[region] = picture[region]
    assert np.array_equal(picture, noise)

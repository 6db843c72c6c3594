"""VOC XML as real tools write it."""

import shutil

import pytest

from dpm.errors import DpmError
from dpm.io.datasets.layouts import load_dataset
from labelled_sets import SCENE, scene_of, voc_xml, write, write_flat, write_image

# The image's size, the number of objects, and the first of them.
READABLE = {
    "crlf_zero_area": ((500, 332), 2, "naxi", (119, 129, 358, 170)),
    "cvat_attributes": ((410, 308), 1, "me", (38.88, 62.86, 71.76, 91.58)),
    "labelimg_filename_no_ext": ((496, 496), 1, "None", (1, 0, 55, 3)),
    "labelimg_plain": ((720, 480), 1, "raccoon", (0, 0, 720, 476)),
    "labelimg_utf8_chinese": ((856, 640), 1, "holothurian", (19, 24, 229, 546)),
    "labelimg_width0": ((300, 400), 1, "one", (42, 14, 274, 381)),
    "labelimg_zero_area": ((640, 480), 11, "RBC", (483, 194, 613, 303)),
    "labelme_polygon": ((960, 1280), 1, "document", (91, 116, 804, 1109)),
    "makesense_negative": ((355, 539), 2, "cat1", (0, 0, 355, 333)),
    "rectlabel": ((400, 400), 37, "Dead", (148, 104, 173, 129)),
    "roboflow": ((1424, 1080), 1, "face", (659, 344, 1230, 1078)),
    "urpc_no_size": ((720, 405), 1, "echinus", (19, 87, 96, 152)),
    "voc2007_parts": ((333, 500), 1, "person", (24, 70, 304, 500)),
    "voc2011_float": ((333, 500), 1, "person", (0, 280.7, 218, 500)),
    "vott_float": ((720, 540), 1, "Pothole", (0, 209, 720, 488.29787)),
}


def load_wild(shared, folder, name, size):
    shutil.copyfile(shared / "xml-wild" / f"{name}.xml", folder / f"{name}.xml")
    write_image(folder / f"{name}.jpg", size)
    return scene_of(load_dataset(folder))[name]


@pytest.mark.parametrize("name", READABLE)
def test_read_rightly(shared, tmp_path, name):
    size, count, label, box = READABLE[name]
    objects = load_wild(shared, tmp_path, name, size)
    assert len(objects) == count
    assert objects[0] == (label, pytest.approx(box), False)


def test_no_objects_is_a_background(shared, tmp_path):
    assert load_wild(shared, tmp_path, "cvat_no_objects", (410, 308)) == []


@pytest.mark.parametrize(
    ("name", "cause"), [("not_well_formed", "not well-formed"), ("xywh_in_bndbox", "backwards")]
)
def test_refused(shared, tmp_path, name, cause):
    with pytest.raises(DpmError, match=f"{name}.xml: .*{cause}"):
        load_wild(shared, tmp_path, name, (1920, 1080))


def test_official_boxes_are_exact(shared):
    dataset = load_dataset(shared / "voc2007-small")
    assert (len(dataset), dataset.problems) == (260, ())
    assert scene_of(dataset)["000001"] == [
        ("dog", (47, 239, 195, 371), False),
        ("person", (7, 11, 352, 498), False),
    ]


def test_a_declared_encoding_is_honoured(tmp_path):
    objects = [("猫", (1, 2, 30, 40), False)]
    text = '<?xml version="1.0" encoding="GBK"?>' + voc_xml(objects)
    write(write_flat(tmp_path, SCENE) / "a.xml", text.encode("gbk"))
    assert scene_of(load_dataset(tmp_path))["a"] == objects

"""What CVAT, Label Studio, Roboflow, labelImg, roLabelImg and imglab export."""

import csv
import io
import json
import math

import numpy as np
import pytest

from dpm import DpmError, load_dataset
from dpm.io.datasets.layouts import as_dataset
from labelled_sets import scene_of, voc_xml, write, write_coco_objects, write_files, write_image

BOX = (10, 20, 50, 60)
SCENE = {"a": [("cat", BOX, False)], "b": []}
IMAGES = {"images/a.jpg": None, "images/b.jpg": None}
CVAT_BOX = "<box label='cat' xtl='10' ytl='20' xbr='50' ybr='60' occluded='0' {}/>"
RECTANGLE = {"x": 10, "y": 25, "width": 40, "height": 50, "rectanglelabels": ["cat"]}
SIZE = {"original_width": 100, "original_height": 80}


def cvat(shapes, meta=""):
    images = f"<image name='a.jpg' width='100' height='80'>{shapes}</image><image name='b.jpg'/>"
    return {"annotations.xml": f"<annotations><meta>{meta}</meta>{images}</annotations>"}


def datumaro(*shapes, points=()):
    categories = {"label": {"labels": [{"name": "cat"}]}, "points": {"items": list(points)}}
    items = [
        {"id": "a", "annotations": [{"label_id": 0} | each for each in shapes]},
        {"id": "b", "annotations": [], "image": {"path": "b.jpg", "size": [80, 100]}},
    ]
    return {"annotations/default.json": {"info": {}, "categories": categories, "items": items}}


def task(url, *values, **extra):
    result = [SIZE | {"id": f"r{at}", "value": value} for at, value in enumerate(values)]
    return {"annotations": [{"result": result} | extra], "data": {"image": url}}


def label_studio(*values):
    tasks = [task("/data/upload/1/0123abcd-a.jpg", *values), task("/data/local-files/?d=x%2Fb.jpg")]
    return {"project-1.json": tasks}


def label_studio_csv():
    text = io.StringIO()
    rows = [["annotation_id", "image", "label"], [1, "s3://x/a.jpg", json.dumps([RECTANGLE])]]
    csv.writer(text).writerows([*rows, [2, "s3://x/b.jpg", ""]])
    return {"project-1.csv": text.getvalue()}


def create_ml(name, count):
    box = {"label": "cat", "coordinates": {"x": 30, "y": 40, "width": 40, "height": 40}}
    return {"image": name, "annotations": [box] * count}


EXPORTS = {
    "CVAT box": cvat(CVAT_BOX.format("") + "<tag label='day'/>"),
    "CVAT polygon": cvat("<polygon label='cat' points='10,20;50,30;20,60'/>"),
    "CVAT ellipse": cvat("<ellipse label='cat' cx='30' cy='40' rx='20' ry='20'/>"),
    "CVAT mask": cvat("<mask label='cat' left='10' top='20' width='40' height='40'/>"),
    "Datumaro box": datumaro({"type": "bbox", "bbox": [10, 20, 40, 40]}, {"type": "label"}),
    "Datumaro polygon": datumaro({"type": "polygon", "points": [10, 20, 50, 30, 20, 60]}),
    "Datumaro mask": datumaro(
        {"type": "mask", "rle": {"size": [80, 100], "counts": [820, *[40] * 79, 4020]}}
    ),
    "Label Studio box": label_studio(RECTANGLE | {"rotation": 0}, {"choices": ["day"]}),
    "Label Studio polygon": label_studio({"points": [[10, 25], [50, 75]], "labels": ["cat"]}),
    "Label Studio ellipse": label_studio(
        {"x": 30, "y": 50, "radiusX": 20, "radiusY": 25, "ellipselabels": ["cat"]}
    ),
    "Label Studio JSON-MIN": {
        "min.json": [
            {"image": "/data/a.jpg", "label": [RECTANGLE | SIZE], "annotation_id": 1},
            {"image": "https://example.org/b.jpg?key=1", "annotation_id": 2},
        ]
    },
    "Label Studio CSV": label_studio_csv(),
    "Roboflow's CreateML": {"_a.createml.json": [create_ml("a.jpg", 1), create_ml("b.jpg", 0)]},
    "labelImg's CreateML": {
        "images/a.json": [create_ml("a.jpg", 1)],
        "images/b.json": [create_ml("b.jpg", 0)],
    },
    "TensorFlow CSV": {
        "_annotations.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\n\n"
        "a.jpg,100,80,cat,10,20,50,60\nb.jpg,100,80,,,,,\n",
        "found.csv": "image,class,confidence,x1,y1,x2,y2\nb.jpg,cat,0.9,1,1,9,9\n",
    },
    "a spreadsheet's CSV": {
        "boxes.csv": "sep=;\nMy cats\nImage;Label;x1;y1;x2;y2\na.jpg;cat;10,0;20;50;60\nb.jpg\n"
    },
    "RetinaNet CSV": {"_annotations.csv": "a.jpg,10,20,50,60,cat\nb.jpg,,,,,\n"},
    "Keras": {"_annotations.txt": "a.jpg 10,20,50,60,1\nb.jpg \n", "_classes.txt": "dog\ncat"},
}


def load(root, files):
    return load_dataset(write_files(root, IMAGES | files))


@pytest.mark.parametrize("tool", EXPORTS)
def test_every_export_gives_the_same_boxes(tmp_path, tool, caplog):
    dataset = load(tmp_path, EXPORTS[tool])
    assert scene_of(dataset) == SCENE
    assert all(each.image.is_file() and each.corners is None for each in dataset)
    assert not caplog.messages


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (cvat("<box label='cat' xtl='1'/>"), "'a.jpg': ytl is missing"),
        (cvat("<polygon label='cat' points='1,2;3'/>"), "not pairs"),
        (datumaro({"type": "bbox", "bbox": [1, 2]}), "'a': not in the form of Datumaro"),
        (label_studio(RECTANGLE | {"x": None}), "task number 1: x is missing"),
        ({"a.json": [{"image": "a.jpg", "annotations": [{}]}]}, "'coordinates' is missing"),
        ({"a.csv": "a.jpg,50,60,10,20,cat"}, "line 1: its box runs backwards"),
    ],
)
def test_a_broken_export_is_refused_with_its_cause(tmp_path, files, cause):
    with pytest.raises(DpmError, match=f"{next(iter(files))}: .*{cause}"):
        load(tmp_path, files)


def test_a_cvat_project_has_a_split_for_each_subset(tmp_path):
    images = [f"<image name='a.jpg' subset='{each}'>{CVAT_BOX.format('')}</image>" for each in "AB"]
    text = f"<annotations>{''.join(images)}</annotations>".replace("'B'", "'Test'")
    write_files(
        tmp_path, {"annotations.xml": text, "images/A/a.jpg": None, "images/Test/a.jpg": None}
    )
    for purpose, folder in (("train", "A"), ("test", "Test")):
        assert [each.image.parent.name for each in as_dataset(tmp_path, purpose)] == [folder]


def test_cvat_tracks_become_boxes_on_frames(tmp_path):
    boxes = "".join(CVAT_BOX.format(f"frame='{at}' outside='{at}'") for at in (0, 1))
    track = f"<track label='cat'>{boxes.replace('label=', 'source=')}</track>"
    frames = {f"images/frame_00000{at}.PNG": None for at in range(3)}
    write_files(tmp_path, frames | {"annotations.xml": f"<annotations>{track}</annotations>"})
    assert list(scene_of(load_dataset(tmp_path)).values()) == [SCENE["a"], [], []]


def test_label_studio_reads_one_annotation_of_each_finished_task(tmp_path, caplog):
    first, skipped = task("a.jpg", RECTANGLE, ground_truth=True), task("b.jpg", was_cancelled=True)
    first["annotations"].append({"result": [], "updated_at": "2030"})
    assert scene_of(load(tmp_path, {"tasks.json": [first, skipped]})) == {"a": SCENE["a"]}
    assert "not annotated are left out: 1, first b.jpg" in caplog.text


def rotated_xml(old, new):
    return {"a.xml": voc_xml([("cat", (20, 30, 80, 50), False)]).replace(old, new)}


ROTATION = "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"
ROBNDBOX = f"<robndbox><cx>50</cx><cy>40</cy><w>60</w><h>20</h><angle>{math.pi / 2}</angle>"
QUARTER_TURNS = {
    "CVAT": cvat("<box label='cat' xtl='20' ytl='30' xbr='80' ybr='50' rotation='90.00'/>"),
    "CVAT's VOC": rotated_xml("<bndbox>", ROTATION + "<bndbox>"),
    "CVAT's LabelMe": rotated_xml(
        "<bndbox>", "<attributes>rotation=90.0, a=b</attributes><bndbox>"
    ),
    "roLabelImg": rotated_xml("<bndbox>", ROBNDBOX + "</robndbox><bndbox>"),
    "Datumaro": datumaro(
        {"type": "bbox", "bbox": [20, 30, 60, 20], "attributes": {"rotation": 90}}
    ),
    "Label Studio": label_studio(
        RECTANGLE | {"x": 60, "y": 12.5, "width": 60, "height": 25, "rotation": 90}
    ),
}
TURNED = [[60, 10], [60, 70], [40, 70], [40, 10]]


@pytest.mark.parametrize("tool", QUARTER_TURNS)
def test_a_quarter_turn_clockwise(tmp_path, tool):
    sample = load(tmp_path, QUARTER_TURNS[tool]).samples[0]
    assert sample.boxes.tolist() == [[40, 10, 60, 70]]
    assert sample.corners.tolist() == [TURNED]


def test_coco_objects_with_and_without_angles(tmp_path):
    turned = {"bbox": [20, 30, 60, 20], "attributes": {"rotation": 90.0}}
    level, outside = {"attributes": {"rotation": 0.0}}, turned | {"bbox": [200, 0, 9, 9]}
    [sample] = load_dataset(write_coco_objects(tmp_path, [outside, turned, level, {}]))
    assert sample.boxes.tolist() == [[40, 10, 60, 70], list(BOX), list(BOX)]
    assert sample.corners[:2].tolist() == [TURNED, [[10, 20], [50, 20], [50, 60], [10, 60]]]
    assert np.isnan(sample.corners[2]).all()
    assert load_dataset(write_coco_objects(tmp_path, [level])).samples[0].corners is None


@pytest.mark.parametrize(
    ("orientation", "corners"),
    [(6, [[70, 60], [10, 60], [10, 40], [70, 40]]), (5, [[10, 60], [10, 40], [70, 40], [70, 60]])],
)
def test_corners_follow_an_exif_turn_and_stay_clockwise(tmp_path, orientation, corners):
    write_image(tmp_path / "a.jpg", orientation=orientation)
    [sample] = load_dataset(write_files(tmp_path, QUARTER_TURNS["roLabelImg"]))
    assert sample.corners.tolist() == [corners]


POINTS = (
    "<points label='tail' points='50,60' {0}/><points label='nose' points='10,20' {0}/>"
    "<points label='paw' points='1,1' outside='1' {0}/>"
)
LABELS = (
    '<task><labels><label><name>cat</name><svg>&lt;line data-node-from="1" data-node-to="2"&gt;'
    '&lt;circle data-node-id="1" data-label-name="nose"&gt;'
    '&lt;circle data-node-id="2" data-label-name="tail"&gt;</svg></label>'
    "<label><name>nose</name><parent>cat</parent></label>"
    "<label><name>tail</name><parent>cat</parent></label></labels></task>"
)
POSES = {
    "CVAT skeleton": cvat(f"<skeleton label='cat'>{POINTS.format('')}</skeleton>", LABELS),
    "CVAT group": cvat(CVAT_BOX.format("group_id='1'") + POINTS.format("group_id='1'")),
    "Datumaro skeleton": datumaro(
        {"type": "skeleton", "points": [10, 20, 2, 50, 60, 1]},
        points=[{"label_id": 0, "labels": ["nose", "tail"], "joints": [[1, 2]]}],
    ),
    "Label Studio": label_studio(
        {"x": 50, "y": 75, "width": 0.5, "keypointlabels": ["tail"]},
        {"x": 10, "y": 25, "width": 0.5, "keypointlabels": ["nose"]},
        RECTANGLE,
    ),
}


@pytest.mark.parametrize("tool", POSES)
def test_keypoints(tmp_path, tool):
    dataset = load_dataset(write_files(tmp_path, IMAGES | POSES[tool]), keypoints=True)
    assert scene_of(dataset) == SCENE
    assert dataset.skeletons["cat"].names == ("nose", "tail")
    assert dataset.skeletons["cat"].edges == ((0, 1),) * ("skeleton" in tool)
    assert dataset.samples[0].keypoints.tolist() == [[[10, 20], [50, 60]]]


def test_imglab_parts_are_in_the_order_of_their_numbers(tmp_path):
    parts = [f"<part name='{at}' x='{at}' y='9'/>" for at in sorted(range(12), key=str)]
    box = "<box top='1' left='1' width='50' height='50'>{}</box>"
    boxes = box.format("".join(parts)) + box.format(parts[2])
    write(tmp_path / "t.xml", f"<dataset><image file='images/a.jpg'>{boxes}</image></dataset>")
    dataset = load_dataset(write_files(tmp_path, IMAGES), keypoints=True)
    assert dataset.skeletons["object"].names == tuple(map(str, range(12)))
    whole, partial = dataset.samples[0].keypoints
    assert whole.tolist() == [[at + 0.5, 9.5] for at in range(12)]
    assert np.flatnonzero(np.isfinite(partial[:, 0])).tolist() == [10]

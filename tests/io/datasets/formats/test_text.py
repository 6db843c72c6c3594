"""YOLO, Darknet, DOTA and KITTI text, as each tool writes it."""

import numpy as np
import pytest

from dpm import DpmError, load_dataset
from labelled_sets import scene_of, write, write_files

ROW, BOX = "0 .5 .5 .2 .4", (40, 24, 60, 56)
CAT = {"a": [("cat", BOX, False)]}
PAIR = {"images/train/a.jpg": None, "labels/train/a.txt": ROW}
BESIDE = {"obj_train_data/a.jpg": None, "obj_train_data/a.txt": ROW, "obj.names": "cat\n"}


def with_rows(root, rows, settings=""):
    files = {"labels/train/a.txt": rows, "data.yaml": f"train: images\nnames: [cat]\n{settings}"}
    return load_dataset(write_files(root, PAIR | files))


EXPORTS = {
    "another name": PAIR
    | {
        "coco8.yaml": "path: ../datasets/coco8\ntrain: images/train\nnames: {0: cat}",
        "hyp.yaml": "lr0: 0.01",
    },
    "stale file": PAIR | {"images/train/a.txt": "", "data.yaml": "train: images\nnames: [cat]"},
    "no splits": PAIR | {"data.yaml": "names: [cat]"},
    "names in a list": PAIR | {"data.yaml": "train: images\nnc: 1", "classes.txt": "cat"},
    "Darknet": BESIDE
    | {
        "obj.data": "classes = 1\ntrain = data/train.txt\nnames = data/obj.names\nbackup = backup/",
        "train.txt": "data/obj_train_data/a.jpg\n",
    },
    "Darknet without settings": BESIDE | {"train.txt": "data/obj_train_data/a.jpg\n"},
    "Label Studio": {
        "images/a.jpg": None,
        "labels/a.txt": ROW,
        "classes.txt": "cat\n",
        "notes.json": {"categories": [{"id": 0, "name": "cat"}], "info": {"year": 2024}},
    },
    "labelImg": {"a.jpg": None, "a.txt": ROW, "classes.txt": "cat\ndog\n", "notes.txt": "to do"},
    "labelImg, saved apart": {"photos/a.jpg": None, "out/a.txt": ROW, "out/classes.txt": "cat"},
    "Roboflow's Darknet": {"train/a.jpg": None, "train/a.txt": ROW, "train/_darknet.labels": "cat"},
    "KITTI": {
        "training/image_2/a.png": None,
        "training/label_2/a.txt": "cat 0.0 0 -1 40 24 60 56 -1 -1 -1 -1 -1 -1 -1\n",
    },
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_every_export_gives_the_same_box(tmp_path, tool, caplog):
    assert scene_of(load_dataset(write_files(tmp_path, EXPORTS[tool]))) == CAT
    assert not caplog.messages


@pytest.mark.parametrize("settings", [{}, {"data.yaml": "train: images/train\nnc: 1"}])
def test_classes_without_names_are_numbered(tmp_path, settings):
    assert load_dataset(write_files(tmp_path, PAIR | settings)).classes == {"class_0": 1}


def test_each_folder_keeps_its_own_order_of_classes(tmp_path):
    for folder, names in ((".", "cat\ndog"), ("more", "dog\ncat")):
        write_files(tmp_path / folder, {"a.jpg": None, "a.txt": ROW, "classes.txt": names})
    assert load_dataset(tmp_path).classes == {"cat": 1, "dog": 1}


def test_a_half_labelled_folder_has_no_false_backgrounds(tmp_path, caplog):
    more = {"b.jpg": None, "b.txt": "", "c.jpg": None, "gone.txt": ROW}
    dataset = load_dataset(write_files(tmp_path, EXPORTS["labelImg"] | more))
    assert scene_of(dataset) == CAT | {"b": []}
    assert "no annotation file are left out: 1, first c.jpg" in caplog.text
    assert "no image are left out: 1, first gone.txt" in caplog.text


def test_two_settings_files_are_not_guessed_between(tmp_path):
    write_files(tmp_path, PAIR | dict.fromkeys(["a.yaml", "b.yaml"], "train: images\nnames: [cat]"))
    with pytest.raises(DpmError, match=r"give one of them: a\.yaml, b\.yaml"):
        load_dataset(tmp_path)


@pytest.mark.parametrize(
    "rows",
    [
        f"{ROW}\n0 0.50 0.50 0.20 0.40",
        *(f"{ROW} {rest}" for rest in ("0.91", "7", "1", "0.91 1", "0.91 12", "1 1")),
        "0 .4 .3 .6 .3 .5 .7",
        "0 .4 .3 .6 .3 .5 .7 0.91",
        "0 .4 .3 .6 .3 .6 .5 .5 .7 .4 .5 0.91 3",
    ],
)
def test_repeats_confidences_and_track_ids_leave_the_box_alone(tmp_path, rows):
    assert scene_of(with_rows(tmp_path, rows)) == CAT


def test_a_triangle_among_outlines_may_touch_the_bottom(tmp_path):
    [sample] = with_rows(tmp_path, "0 .4 .3 .6 .3 .5 1\n0 .1 .1 .2 .1 .2 .2 .15 .3 .1 .2")
    assert sample.boxes.tolist() == [[40, 24, 60, 80], [10, 8, 20, 24]]
    assert sample.corners is sample.keypoints is None


def test_labels_in_utf_16(tmp_path):
    write(write_files(tmp_path, EXPORTS["labelImg"]) / "a.txt", ROW.encode("utf-16"))
    assert scene_of(load_dataset(tmp_path)) == CAT


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize(
    ("points", "shape"),
    [(".42 .35 2 .58 .35 2 .42 .65 1 0 0 0", [4, 3]), (".42 .35 .58 .35 .42 .65 0 0", [4, 2])],
)
def test_keypoints(tmp_path, points, shape, declared):
    dataset = with_rows(tmp_path, f"{ROW} {points}", f"kpt_shape: {shape}" * declared)
    assert scene_of(dataset) == CAT
    expected = [[[42, 28], [58, 28], [42, 52], [np.nan, np.nan]]]
    assert np.array_equal(dataset.samples[0].keypoints, expected, equal_nan=True)


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ("kpt_names:\n  0: [nose, tail, paw]", ("nose", "tail", "paw")),
        ("flip_idx: [0, 2, 1]", ("1", "left_2", "right_2")),
    ],
)
def test_the_names_of_keypoints(tmp_path, settings, names):
    dataset = with_rows(tmp_path, ROW + " .5 .5 2" * 3, f"kpt_shape: [3, 3]\n{settings}")
    assert dataset.skeletons["cat"].names == names
    with pytest.raises(DpmError, match="kpt_shape asks for 13 values after the class, not 7"):
        with_rows(tmp_path, ROW + " .5 .5 2", "kpt_shape: [3, 3]")


DIAMOND = [[50, 24], [60, 40], [50, 56], [40, 40]]


@pytest.mark.parametrize(
    "files",
    [
        {"labels/a.txt": "0 .5 .3 .6 .5 .5 .7 .4 .5", "classes.txt": "cat"},
        {"labels/a.txt": "0 .5 .3 .4 .5 .5 .7 .6 .5 0.9", "classes.txt": "cat"},
        {"labelTxt/a.txt": "imagesource:GoogleEarth\r\ngsd:0.25\r\n50 24 60 40 50 56 40 40 cat 0"},
        {"images/a.txt": "50.0 24.0 60 40 50 56 40 40 cat"},
        {"labelTxt/a.txt": "50 24 60 40 50 56 40 40 cat 0", "data.yaml": "train: images\nnc: 1"},
    ],
)
def test_oriented_boxes_run_clockwise(tmp_path, files):
    dataset = load_dataset(write_files(tmp_path, {"images/a.jpg": None} | files))
    assert scene_of(dataset) == CAT
    assert dataset.samples[0].corners.tolist() == [DIAMOND]


def test_difficult_and_ignored_objects(tmp_path):
    dota, kitti = "50 24 60 40 50 56 40 40 oil tank 1", "DontCare -1 -1 -10 40 24 60 56" + " -1" * 7
    write_files(tmp_path, {"a.jpg": None, "a.txt": dota, "b.jpg": None, "b.txt": kitti})
    expected = {"a": [("oil tank", BOX, True)], "b": [("", BOX, True)]}
    assert scene_of(load_dataset(tmp_path)) == expected


def test_a_class_that_labelimg_added_extends_the_settings(tmp_path):
    write_files(tmp_path, {"labels/train/classes.txt": "cat\ndog\n"})
    assert with_rows(tmp_path, f"{ROW}\n1 .5 .5 .1 .1").classes == {"cat": 1, "dog": 1}

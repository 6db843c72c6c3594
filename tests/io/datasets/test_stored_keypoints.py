"""Reading the keypoints of COCO, LSP and .pts sets."""

import codecs

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from dpm.errors import DpmError
from dpm.io.datasets.layouts import as_dataset, load_dataset
from dpm.structures.skeleton import LSP, Skeleton
from labelled_sets import SCENE, write, write_coco, write_coco_objects, write_image, write_voc

NOWHERE = [np.nan, np.nan]
CAT = {"keypoints": ["nose", "paw", "tail"], "skeleton": [[1, 2], [2, 3]]}
POSED = {"keypoints": [12.5, 22, 2, 7, 7, 0, 130, 44, 1]}
POINTS = [[12.5, 22], NOWHERE, [130, 44]]


def test_coco_points_stay_with_their_boxes_and_are_not_clipped(tmp_path):
    dropped = {"bbox": [200, 0, 30, 40], "keypoints": [1] * 9}
    entries = [dropped, {"keypoints": [0] * 9}, POSED, {}]
    dataset = load_dataset(write_coco_objects(tmp_path, entries, CAT))
    assert dataset.skeletons == {"cat": Skeleton(("nose", "paw", "tail"), ((0, 1), (1, 2)))}
    assert_array_equal(dataset.samples[0].keypoints, [[NOWHERE] * 3, POINTS, [NOWHERE] * 3])
    assert np.argwhere(dataset.samples[0].hidden).tolist() == [[1, 2]]


@pytest.mark.parametrize("bbox", [None, [], [0, 0, 0, 0]])
def test_points_alone_give_a_box_and_get_numbers(tmp_path, bbox):
    dataset = load_dataset(write_coco_objects(tmp_path, [POSED | {"bbox": bbox}]))
    assert dataset.samples[0].boxes.tolist() == [[12.5, 22, 100, 44]]
    assert dataset.skeletons == {"cat": Skeleton(("1", "2", "3"))}


@pytest.mark.parametrize(
    ("written", "edges", "warned"),
    [
        ([[0, 1], [1, 2]], ((0, 1), (1, 2)), False),
        ([[1, 2], [2, 1], [3, 3]], ((0, 1),), False),
        (None, (), False),
        ([[0, 3]], (), True),
        ([1, 2], (), True),
    ],
)
def test_skeletons_as_tools_write_them(tmp_path, written, edges, warned):
    dataset = load_dataset(write_coco_objects(tmp_path, [POSED] * 2, CAT | {"skeleton": written}))
    assert dataset.skeletons["cat"].edges == edges
    assert len(dataset.problems) == warned


def test_short_skeletons_are_padded_and_one_class_has_one_skeleton(tmp_path):
    write_coco_objects(tmp_path / "train", [POSED], CAT)
    write_coco_objects(tmp_path / "test", [{"keypoints": [5, 6, 2]}], {"name": "dog"})
    assert_array_equal(load_dataset(tmp_path).samples[0].keypoints, [[[5, 6], NOWHERE, NOWHERE]])
    write_coco_objects(tmp_path / "test", [{"keypoints": [5, 6, 2]}])
    with pytest.raises(DpmError, match="keypoints of 'cat' differ"):
        load_dataset(tmp_path, keypoints=True)


@pytest.mark.parametrize(
    ("written", "cause"),
    [([1, 2, 2], "holds 1 points, but 'cat' has 3"), ([1, 2, 3, 4], "not x, y and visibility")],
)
def test_faulty_points_stop_only_those_who_need_them(tmp_path, written, cause, caplog):
    write_coco_objects(tmp_path, [POSED, {"keypoints": written}], CAT)
    assert_array_equal(load_dataset(tmp_path).samples[0].keypoints, [POINTS, [NOWHERE] * 3])
    assert cause in caplog.text
    with pytest.raises(DpmError, match=rf"labels\.json: annotation number 2: .*{cause}"):
        load_dataset(tmp_path, keypoints=True)


def test_cocos_keypoint_files_are_read_on_request(tmp_path):
    for split in ("train2017", "val2017"):
        write_coco(tmp_path, SCENE, f"annotations/instances_{split}.json", split)
        write_coco_objects(tmp_path, [POSED], CAT, f"annotations/person_keypoints_{split}.json")
    boxes = as_dataset(tmp_path, "test")
    assert (len(boxes), boxes.skeletons, boxes.samples[0].keypoints) == (3, {}, None)
    [sample] = as_dataset(tmp_path, "test", keypoints=True)
    assert sample.image == tmp_path / "val2017" / "a.jpg"
    assert_array_equal(sample.keypoints, [POINTS])


def test_a_set_without_keypoints_is_refused_on_request(tmp_path):
    unlabelled = write_coco_objects(tmp_path / "coco", [{"keypoints": [0] * 9}], CAT)
    for path in (unlabelled, write_voc(tmp_path / "voc", SCENE)):
        with pytest.raises(DpmError, match="no keypoints in the data set"):
            load_dataset(path, keypoints=True)


def test_points_turn_upright_with_their_boxes(tmp_path):
    write_coco_objects(tmp_path, [POSED], CAT)
    write_image(tmp_path / "a.jpg", orientation=6)
    assert_array_equal(
        load_dataset(tmp_path).samples[0].keypoints, [[[58, 12.5], NOWHERE, [36, 130]]]
    )


def joints_of(count):
    """3 × 14 × count. Joint j of image i is at 10 + j + i % 50, 20 + 2j, and odd ones are 1."""
    joint, image = np.mgrid[:14, :count]
    return np.array([10 + joint + image % 50, 20 + 2 * joint, joint % 2], float)


def write_lsp(root, joints, numbers):
    for number in numbers:
        write_image(root / "images" / f"im{number}.jpg")
    savemat(root / "joints.mat", {"joints": joints})
    return root / "joints.mat"


def first_xs(dataset):
    return {sample.name: sample.keypoints[0, 0, 0] for sample in dataset}


def test_an_lsp_subset_keeps_hidden_joints(tmp_path):
    for path in (write_lsp(tmp_path, joints_of(3), [9, 10, 700]), tmp_path):
        dataset = as_dataset(path, "train", keypoints=True)
        assert (dataset.split, dataset.skeletons) == (None, {"person": LSP})
        assert first_xs(dataset) == {"im9": 9.5, "im10": 10.5, "im700": 11.5}
        assert dataset.samples[0].boxes.tolist() == [[9.5, 19.5, 22.5, 45.5]]
        assert np.isfinite(dataset.samples[0].keypoints).all()


def test_the_extended_set_marks_what_is_labelled(tmp_path, caplog):
    joints = joints_of(2).transpose(1, 0, 2)
    joints[:, 2, 1] = 0
    [sample] = load_dataset(write_lsp(tmp_path, joints, [1, 2]))
    assert_array_equal(sample.keypoints[0, :2], [NOWHERE, [10.5, 21.5]])
    assert "im2.jpg: too few points" in caplog.text


def test_one_pose_as_matlab_saves_it(tmp_path):
    assert first_xs(load_dataset(write_lsp(tmp_path, joints_of(1)[..., 0], [5]))) == {"im5": 9.5}


def test_the_original_lsp_has_splits_though_images_are_missing(tmp_path, caplog):
    write_lsp(tmp_path, joints_of(2000), [1, 1000, 1001, 2000])
    assert first_xs(as_dataset(tmp_path, "train")) == {"im1": 9.5, "im1000": 58.5}
    assert first_xs(as_dataset(tmp_path, "test")) == {"im1001": 9.5, "im2000": 58.5}
    assert "only 4 of its 2000 images" in caplog.text


@pytest.mark.parametrize(
    ("joints", "numbers", "kept", "cause"),
    [
        (joints_of(2), [1, 2, 3], None, "describes 2 images, but .* holds 3"),
        (joints_of(3), [7, 8], None, "describes 3 images, but .* holds 2"),
        (joints_of(2)[:2], [1, 2], None, "`joints` is 2 × 14 × 2"),
        (np.zeros((3, 14, 100_001), np.uint8), [1], None, "at most 100,000"),
        (joints_of(2), [1, 2], 300, "damaged"),
        (joints_of(2), [1, 2], 0, "damaged"),
    ],
)
def test_a_broken_lsp_set_is_refused(tmp_path, joints, numbers, kept, cause):
    path = write_lsp(tmp_path, joints, numbers)
    write(path, path.read_bytes()[:kept])
    with pytest.raises(DpmError, match=rf"joints\.mat: .*{cause}"):
        load_dataset(tmp_path)


def write_pts(folder, name, lines):
    write_image(folder / f"{name}.png")
    body = "\n".join(lines)
    return write(folder / f"{name}.pts", f"version: 1\nn_points:  {len(lines)}\n{{\n{body}\n}}")


def test_pts_files_as_people_save_them(tmp_path):
    path = write_pts(tmp_path, "a.1", ["11 21", "-1 -1", "nan NaN", "-3\t4.1e1 ", "0 0"])
    text = path.read_bytes()
    path.unlink()
    write(path.with_suffix(".PTS"), codecs.BOM_UTF8 + text.replace(b"\n", b"\r\n") + b"\r\n\r\n")
    dataset = load_dataset(tmp_path)
    assert dataset.skeletons == {"object": Skeleton(("1", "2", "3", "4", "5"))}
    [sample] = dataset
    assert_array_equal(sample.keypoints, [[[10.5, 20.5], NOWHERE, NOWHERE, [-3.5, 40.5], NOWHERE]])
    assert sample.boxes.tolist() == [[0, 20.5, 10.5, 40.5]]


def test_lfpws_folders_are_splits(tmp_path, caplog):
    face = [f"{at} {at}" for at in range(1, 69)]
    for folder, name in (("trainset", "a"), ("trainset", "lost"), ("testset", "b")):
        write_pts(tmp_path / folder, name, face)
    (tmp_path / "trainset" / "lost.png").unlink()
    for purpose, name in (("train", "a"), ("test", "b")):
        [sample] = as_dataset(tmp_path, purpose, keypoints=True)
        assert (sample.name, sample.labels.tolist()) == (name, ["face"])
    assert "no image are left out: 1, first lost.pts" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("n_points: 3\n{\n1 2\n30 40\n", "n_points is 3, but it holds 2"),
        ("1 2\n30 40\n5 6\n", "3 points, but the files before it have 2"),
        ("{\n1 2\n30,5 40\n}", "line 3, '30,5 40': expected x and y"),
        ("", "no points"),
        ("1 2\n" * 2**19, "larger than the limit"),
    ],
    ids=range(5),
)
def test_a_broken_pts_file_is_refused(tmp_path, text, cause):
    write_pts(tmp_path, "a", ["1 2", "30 40"])
    write(write_pts(tmp_path, "b", []), text)
    with pytest.raises(DpmError, match=rf"b\.pts: .*{cause}"):
        load_dataset(tmp_path)

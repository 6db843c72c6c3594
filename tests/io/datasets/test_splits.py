"""Nested folders, and keeping the images of training and of evaluation apart."""

import pytest

from dpm import DpmError, load_dataset
from dpm.io.datasets.layouts import as_dataset
from labelled_sets import SCENE, voc_xml, write_coco, write_files, write_flat, write_voc

XML, ROW = voc_xml(SCENE["b"]), "0 .5 .5 .2 .4"


def voc(*names, labels="Annotations", images="JPEGImages"):
    return {f"{labels}/{each}.xml": XML for each in names} | {
        f"{images}/{each}.jpg": None for each in names
    }


def yolo(settings, *names):
    files = {f"labels/{each}.txt": ROW for each in names} | {f"images/{n}.jpg": None for n in names}
    return files | ({"data.yaml": f"names: [cat]\n{settings}"} if settings is not None else {})


def lists(**splits):
    return {f"ImageSets/Main/{split}.txt": names for split, names in splits.items()}


def link(path, folder):
    try:
        path.symlink_to(folder, target_is_directory=True)
    except OSError:
        pytest.skip("links cannot be made here")


def paths(dataset):
    return [each.image.relative_to(dataset.path).as_posix() for each in dataset]


APART = {
    "CVAT's subsets": yolo("Train: Train.txt\nValidation: Validation.txt\nTest: Test.txt", *"txv")
    | {"Train.txt": "data/images/t.jpg", "Validation.txt": "data/images/x.jpg"}
    | {"Test.txt": "data/images/v.jpg"},
    "a subset of any name": yolo("mine: mine.txt\nval: val.txt", "t", "v")
    | {"mine.txt": "images/t.jpg", "val.txt": "images/v.jpg"},
    "validation": yolo("train: images/train\nvalidation: images/val", "train/t", "val/v"),
    "missing test": yolo("train: images/a\nval: images/b\ntest: test/images", "a/t", "b/v"),
    "missing folder": yolo("train: images/a\nval: images/b\ntest: other/images", "a/t", "b/v"),
    "unlabelled test": yolo("train: images/a\nval: images/b\ntest: images/c", "a/t", "b/v")
    | {"images/c/x.jpg": None},
    "val inside train": yolo("train: images\nval: images/val", "t", "val/v"),
    "only names": yolo("", "train/t", "val/v"),
    "no settings": yolo(None, "train/t", "val/v"),
    "Darknet's lists": yolo(None, *"tv") | {"train.txt": "x/t.jpg", "test.txt": "x/v.jpg"},
    "split subfolders": voc("train/t", "val/v", labels="annotations", images="images"),
    "split images only": {
        "xml/t.xml": XML,
        "xml/v.xml": XML,
        "train/t.jpg": None,
        "test/v.jpg": None,
    },
    "in a folder named test": {
        f"my_test/{name}": content
        for name, content in (voc("t", "v") | lists(train="t", val="v")).items()
    },
    "only a test list": voc("t", "v") | lists(test="v"),
    "only a train list": voc("t", "v") | lists(train="t"),
    "trainval and val": voc("t", "v") | lists(trainval="t\nv", val="v"),
    "train_val": voc("t", "v") | lists(train_val="t\nv", train="t", validation="v"),
    "nested lists": voc("t", "day2/t", "day2/v") | lists(train="t", test="day2/v"),
}


@pytest.mark.parametrize("case", APART)
def test_training_and_evaluation_get_their_own_images(tmp_path, case):
    write_files(tmp_path, APART[case])
    for purpose, stem in (("train", "t"), ("test", "v")):
        assert [each.image.stem for each in as_dataset(tmp_path, purpose)] == [stem]


def test_a_missing_split_is_named_and_never_replaced_by_training_images(tmp_path, caplog):
    assert as_dataset(write_files(tmp_path, APART["missing test"]), "test").split == "val"
    assert "evaluation uses val, since the test split is missing" in caplog.text
    write_files(tmp_path, yolo("train: images/a\nval: valid/images"))
    with pytest.raises(DpmError, match=r"no split 'val': .*images is missing"):
        as_dataset(tmp_path, "test")


def test_the_users_files_may_share_images(tmp_path):
    write_files(tmp_path, yolo("train: images\nval: images", "a"))
    assert paths(as_dataset(tmp_path, "train")) == paths(as_dataset(tmp_path, "test"))


def test_a_split_is_found_under_its_usual_name(tmp_path):
    write_files(tmp_path, APART["CVAT's subsets"])
    assert [load_dataset(tmp_path, each).split for each in ("val", "TEST")] == [
        "Validation",
        "Test",
    ]


def test_nested_namesakes_keep_their_own_images(tmp_path):
    dataset = load_dataset(write_files(tmp_path, voc("a", "day2/a", "day2/b")))
    assert paths(dataset) == ["JPEGImages/a.jpg", "JPEGImages/day2/a.jpg", "JPEGImages/day2/b.jpg"]
    assert len(load_dataset(tmp_path / "Annotations")) == 3
    (tmp_path / "JPEGImages/day2/a.jpg").unlink()
    assert [each.image.exists() for each in load_dataset(tmp_path)] == [True, False, True]


def test_a_mask_never_stands_in_for_a_missing_image(tmp_path):
    write_files(tmp_path, {"Annotations/a.xml": XML, "SegmentationClass/a.png": None} | voc("b"))
    assert paths(load_dataset(tmp_path)) == ["JPEGImages/a.jpg", "JPEGImages/b.jpg"]


@pytest.mark.parametrize("kind", ["voc", "yolo"])
def test_links_are_followed_once_and_hidden_folders_are_not(tmp_path, kind):
    def files(*names):
        if kind == "voc":
            return voc(*names, labels="labels", images="images")
        return yolo("train: images", *names)

    root = write_files(tmp_path / "set", files("a", ".ipynb_checkpoints/a-checkpoint"))
    write_files(tmp_path / "far", files("b"))
    for folder in ("images", "labels"):
        link(root / folder / "linked", tmp_path / "far" / folder)
        link(root / folder / "loop", root)
    assert paths(load_dataset(root)) == ["images/a.jpg", "images/linked/b.jpg"]


@pytest.mark.parametrize("writer", [write_flat, write_voc, write_coco])
def test_batches_in_folders_make_one_data_set(tmp_path, writer, caplog):
    writer(tmp_path / "monday", SCENE)
    writer(tmp_path / "later" / "friday", SCENE)
    assert load_dataset(tmp_path).classes == {"cat": 4, "dög": 2}
    assert not caplog.messages


def test_batches_in_different_formats_are_not_mixed(tmp_path):
    write_flat(tmp_path / "one", SCENE)
    write_coco(tmp_path / "other", SCENE)
    with pytest.raises(DpmError, match=r"give one of them: one \(VOC XML\), other \(COCO JSON\)"):
        load_dataset(tmp_path)


def test_a_numbered_file_continues_its_split(tmp_path):
    for stem, name in (("train", "a"), ("train2", "b"), ("train_3", "c"), ("val", "d")):
        write_coco(tmp_path, {name: SCENE["b"]}, f"instances_{stem}.json")
    assert paths(as_dataset(tmp_path, "train")) == ["a.jpg", "b.jpg", "c.jpg"]


def test_spare_and_orphaned_label_files_are_counted(tmp_path, caplog):
    write_files(tmp_path / "voc", {"a.jpg": None, "a.xml": XML, "backup/a.xml": XML})
    assert paths(load_dataset(tmp_path / "voc")) == ["a.jpg"]
    assert "others describe are left out: 1, first a.xml" in caplog.text
    write_files(tmp_path / "yolo", yolo("train: images", "a") | {"labels/gone.txt": ROW})
    assert paths(load_dataset(tmp_path / "yolo")) == ["images/a.jpg"]
    assert "no image are left out: 1, first gone.txt" in caplog.text


def test_splits_may_link_to_one_pool_of_images(tmp_path):
    files = {"pool/t.jpg": None, "pool/v.jpg": None}
    write_files(tmp_path, files | {"set/train/labels/t.xml": XML, "set/val/labels/v.xml": XML})
    for split in ("train", "val"):
        link(tmp_path / "set" / split / "images", tmp_path / "pool")
    assert paths(as_dataset(tmp_path / "set", "train")) == ["train/images/t.jpg"]
    assert paths(as_dataset(tmp_path / "set", "test")) == ["val/images/v.jpg"]


def test_coco_files_in_split_folders_find_their_own_images_only(tmp_path):
    for split in ("train", "val", "more"):
        write_coco(tmp_path, {"a": SCENE["b"]}, f"annotations/{split}/x.json", f"images/{split}")
    (tmp_path / "images/val/a.jpg").unlink()
    assert paths(as_dataset(tmp_path, "train")) == ["images/train/a.jpg"]
    assert not as_dataset(tmp_path, "test").samples[0].image.exists()

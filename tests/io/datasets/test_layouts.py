"""Recognising data sets, their splits, and files as people save them."""

import codecs
import json

import pytest

from dpm.errors import DpmError
from dpm.io.datasets.layouts import as_dataset, load_dataset
from labelled_sets import (
    SCENE,
    scene_of,
    voc_xml,
    write,
    write_coco,
    write_coco_objects,
    write_flat,
    write_image,
    write_imglab,
    write_siblings,
    write_voc,
    write_yolo,
)

WRITERS = [write_voc, write_flat, write_siblings, write_coco, write_yolo, write_imglab]
FIRST, SECOND = {"a": SCENE["a"]}, {"b": SCENE["b"]}


def defaults(path):
    return as_dataset(path, "train").split, as_dataset(path, "test").split


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    write(path, text.replace(old, new))


@pytest.mark.parametrize("writer", WRITERS)
def test_the_same_boxes_read_the_same_in_every_layout(tmp_path, writer, caplog):
    root = tmp_path / "my set [é]"
    for path in {writer(root, SCENE), root}:
        dataset = load_dataset(str(path))
        assert scene_of(dataset) == SCENE
        assert dataset.split is None
        assert all(sample.read().shape == (80, 100, 3) for sample in dataset)
    assert not caplog.messages


@pytest.mark.parametrize("writer", WRITERS)
def test_files_saved_on_windows_and_copied_by_a_mac(tmp_path, writer):
    writer(tmp_path, SCENE)
    for file in [each for each in tmp_path.rglob("*.*") if each.suffix != ".jpg"]:
        write(file, codecs.BOM_UTF8 + file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
        write(file.with_name(f"._{file.name}"), b"\0\5\26\7")
    assert scene_of(load_dataset(tmp_path)) == SCENE


@pytest.mark.parametrize("writer", [write_coco, write_yolo, write_imglab])
def test_utf_16(tmp_path, writer):
    file = writer(tmp_path, SCENE)
    write(file, file.read_text("utf-8").encode("utf-16"))
    assert scene_of(load_dataset(tmp_path)) == SCENE


@pytest.mark.parametrize("writer", [write_voc, write_coco, write_imglab])
def test_difficult_crowd_and_ignore_are_one_thing(tmp_path, writer):
    scene = {"a": [("cat", (1, 2, 30, 40), True), ("cat", (5, 6, 70, 80), False)]}
    assert scene_of(load_dataset(writer(tmp_path, scene))) == scene


def test_voc_splits(tmp_path):
    write_voc(tmp_path, SCENE)
    lists = tmp_path / "ImageSets" / "Main"
    write(lists / "trainval.txt", "\ufeffb \r\n\r\nC:\\photos\\a.jpg\r\nb\r\n")
    write(lists / "train.txt", "a.jpg -1\n")
    write(lists / "val.txt", "b\n")
    write(lists / "cat_val.txt", "b  1\n")
    assert list(scene_of(load_dataset(tmp_path, "trainval"))) == ["b", "a"]
    assert scene_of(load_dataset(tmp_path, "train")) == FIRST
    assert len(load_dataset(tmp_path)) == 3
    with pytest.raises(DpmError, match=r"no split 'test'; its splits are: train, trainval, val$"):
        load_dataset(tmp_path, "test")
    assert defaults(tmp_path) == ("train", "val")
    write(lists / "test.txt", "empty\n")
    assert defaults(tmp_path) == ("trainval", "test")
    assert scene_of(as_dataset(tmp_path, "test", "train")) == FIRST


def test_a_set_without_splits(tmp_path):
    assert defaults(write_flat(tmp_path, SCENE)) == (None, None)
    with pytest.raises(DpmError, match="no split 'train'; it has none"):
        load_dataset(tmp_path, "train")


@pytest.mark.parametrize("writer", [write_flat, write_siblings, write_coco])
def test_roboflow_folders_are_splits_and_names_stay_unique(tmp_path, writer):
    writer(tmp_path / "train", SCENE)
    writer(tmp_path / "valid", FIRST)
    assert defaults(tmp_path) == ("train", "valid")
    assert scene_of(load_dataset(tmp_path, "valid")) == FIRST
    assert len(scene_of(load_dataset(tmp_path))) == 4


def test_cocos_own_folders_and_ids(tmp_path):
    write_coco(tmp_path, SCENE, "annotations/instances_train2017.json", "train2017")
    file = write_coco(tmp_path, SECOND, "annotations/instances_val2017.json", "val2017")
    write(tmp_path / "annotations" / "captions_val2017.json", '{"images": []}')
    assert defaults(tmp_path) == ("train2017", "val2017")
    dataset = load_dataset(tmp_path, "train2017")
    assert [sample.image_id for sample in dataset] == [7, 8, 9]
    assert dataset.category_ids == {"cat": 10, "dög": 20}
    assert load_dataset(file).samples[0].image == tmp_path / "val2017" / "b.jpg"


def test_coco_is_parsed_once_and_other_json_is_passed_over(tmp_path, monkeypatch):
    write_coco(tmp_path, SCENE)
    write(tmp_path / "results.json", '[{"image_id": 7}]')
    parsed, loads = [], json.loads
    monkeypatch.setattr(json, "loads", lambda data: parsed.append(data) or loads(data))
    as_dataset(tmp_path, "train")
    assert len(parsed) == 1


def test_dlibs_own_folder_and_unnamed_boxes(tmp_path):
    write_imglab(tmp_path, FIRST, "testing.xml")
    unnamed = {"b": [("", (1, 2, 30, 40), False), ("", (5, 6, 70, 80), True)]}
    write_imglab(tmp_path, unnamed, "training.xml")
    assert defaults(tmp_path) == ("training", "testing")
    [sample] = load_dataset(tmp_path, "training")
    assert sample.objects("object")[1].tolist() == [False, True]


def test_yolo_lists_outlines_and_paths_from_another_machine(tmp_path, caplog):
    write_image(tmp_path / "images" / "train" / "a.jpg")
    write_image(tmp_path / "images" / "train" / "b.jpg")
    write(tmp_path / "labels" / "train" / "a.txt", "3 0.1 0.25 0.5 0.25 0.3 0.75\n")
    write(tmp_path / "val.txt", "./images/train/a.jpg\n")
    settings = "path: D:\\sets\\pets\ntrain: images/train/\nval: val.txt\ntest: gone/\n"
    write(tmp_path / "data.yaml", settings + "names:\n  3: no\n")
    assert defaults(tmp_path) == ("train", "val")
    assert scene_of(load_dataset(tmp_path)) == {"a": [("no", (10, 20, 50, 60), False)], "b": []}
    assert "are backgrounds, as in YOLO: 1, first b.jpg" in caplog.text


def test_nothing_found_says_where_it_looked_and_what_it_knows(tmp_path):
    write_image(tmp_path / "a.jpg")
    with pytest.raises(DpmError, match=r"annotations/.*train/.*VOC.*COCO.*YOLO.*imglab.*LSP.*pts"):
        load_dataset(tmp_path)
    with pytest.raises(DpmError, match="absent: "):
        load_dataset(tmp_path / "absent")


def test_an_unspecified_difficulty_is_none(tmp_path):
    edit(write_flat(tmp_path, SCENE) / "b.xml", "<bnd", "<difficult>Unspecified</difficult><bnd")
    assert scene_of(load_dataset(tmp_path)) == SCENE


def test_classes_that_differ_only_in_case_get_a_warning(tmp_path, caplog):
    box = (1, 2, 30, 40)
    write_flat(tmp_path, {"a": [("Dog", box, False)], "b": [("dog", box, False)]})
    assert load_dataset(tmp_path).classes == {"Dog": 1, "dog": 1}
    assert "'Dog' (1) and 'dog' (1) differ only in letter case" in caplog.text


def test_corners_in_a_coco_file_are_named(tmp_path, caplog):
    entries = [{"bbox": [x, 40, x + 30, 70]} for x in (40, 50, 60)]
    with pytest.raises(DpmError, match=r"labels\.json: .* looks like two corners"):
        load_dataset(write_coco_objects(tmp_path, entries))
    load_dataset(write_coco_objects(tmp_path, [*entries, {"bbox": [50, 10, 20, 20]}]))
    assert not caplog.messages
    [sample] = load_dataset(write_coco_objects(tmp_path, entries[:1]))
    assert sample.unclipped.tolist() == [[40, 40, 110, 110]]
    assert "looks like two corners" in caplog.text


@pytest.mark.parametrize(
    ("writer", "file", "old", "new", "cause"),
    [
        (write_flat, "b.xml", "6.5", "6,5", "xmin is '6,5', not a number"),
        (write_flat, "b.xml", "6.5", "nan", "not a number"),
        (write_flat, "b.xml", "<xmax>70</xmax>", "", "line 2: xmax is missing"),
        (write_flat, "b.xml", "<name>cat</name>", "", "<name> is missing"),
        (write_flat, "b.xml", "bndbox", "box", "<bndbox> is missing"),
        (write_flat, "b.xml", "</annotation>", "", "not well-formed"),
        (write_flat, "b.xml", "annotation", "annotations", "not <annotation>"),
        (write_coco, "labels.json", '"image_id": 8', '"image_id": 3', "3 is not listed"),
        (write_coco, "labels.json", '"id": 8', '"id": 7', "have the id 7"),
        (write_coco, "labels.json", "5.5, ", "", "number 3: .* not .x, y, width, height"),
        (write_coco, "labels.json", "64.5", "-64.5", "negative size"),
        (write_coco, "labels.json", "b.jpg", "a.jpg", "a.jpg is already described"),
        (write_coco, "labels.json", '"annotations"', '"boxes"', "not a COCO data set"),
        (write_coco, "labels.json", "}]}", "", "not valid JSON"),
        (write_yolo, "train/labels/b.txt", "0 0.3", "5 0.3", "class 5 is not among"),
        (write_yolo, "train/labels/b.txt", "0.645000", "64.5", "not pixels"),
        (write_yolo, "train/labels/b.txt", "\n", " 37.5\n", "line 1.*neither a confidence"),
        (write_yolo, "train/labels/b.txt", " 0.645000", "", "line 1.*expected a class"),
        (write_yolo, "data.yaml", "names:", "names: cat\nother:", "names must list"),
        (write_yolo, "data.yaml", "]", "", "not valid YAML"),
        (write_imglab, "boxes.xml", "left='5.5'", "", "left is missing"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, writer, file, old, new, cause):
    writer(tmp_path, SCENE)
    edit(tmp_path / file, old, new)
    with pytest.raises(DpmError, match=cause) as refusal:
        load_dataset(tmp_path)
    assert str(refusal.value).startswith(str(tmp_path / file))
    assert "\n" not in str(refusal.value)


ENTITIES = "".join(f'<!ENTITY e{at + 1} "{f"&e{at};" * 10}">' for at in range(9))
ALIASES = "".join(f"a{at + 1}: &a{at + 1} [{f'*a{at},' * 10}]\n" for at in range(9))
ABSURD = {
    "nested.xml": ("<annotation>" + "<a>" * 9999 + "</a>" * 9999 + "</annotation>", "depth"),
    "entities.xml": (
        f'<!DOCTYPE annotation [<!ENTITY e0 "cat">{ENTITIES}]>'
        + voc_xml([("&e9;", (1, 2, 30, 40), False)]),
        "entit",
    ),
    "entity.xml": (
        '<!DOCTYPE annotation [<!ENTITY s "s">]>' + voc_xml([("cat&s;", (1, 2, 30, 40), False)]),
        "not expanded",
    ),
    "nested.json": ('{"images": ' + "[" * 200_000, "nested too deeply"),
    "data.yaml": (f"a0: &a0 [x]\n{ALIASES}names: *a9\n", "names must list"),
    "dataset.yaml": ("- " * 9999 + "x", "nested too deeply"),
}


@pytest.mark.parametrize("name", ABSURD)
def test_nesting_and_bombs_are_refused(tmp_path, name):
    text, cause = ABSURD[name]
    write(tmp_path / name, text)
    with pytest.raises(DpmError, match=f"{name}: .*{cause}"):
        load_dataset(tmp_path)


@pytest.mark.parametrize(("writer", "file"), [(write_flat, "a.xml"), (write_yolo, "data.yaml")])
def test_a_huge_file_is_refused(tmp_path, writer, file):
    writer(tmp_path, SCENE)
    with (tmp_path / file).open("ab") as opened:
        opened.truncate(17 * 2**20)
    with pytest.raises(DpmError, match=f"{file}: larger than the limit"):
        load_dataset(tmp_path)

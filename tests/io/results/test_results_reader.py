import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dpm.errors import DpmError
from dpm.io.datasets.dataset import Dataset, Sample
from dpm.io.results.reader import read_results

BOX = [10, 20, 40, 60]
COCO_ENTRY = {"image_id": 7, "category_id": 1, "bbox": [10, 20, 30, 40], "score": 0.5}


@pytest.fixture
def dataset(tmp_path):
    images = {
        "a/x.jpg": "a/x.jpg",
        "b/x.jpg": "b/x.jpg",
        "007": "007.jpg",
        "my café": "my café.jpg",
    }
    objects = np.array([BOX] * 2, float), np.array(["car", "race_car"]), np.zeros(2, bool)
    samples = [Sample(name, tmp_path / file, *objects) for name, file in images.items()]
    return Dataset(Path("photos"), tuple(samples))


@pytest.fixture
def read(tmp_path, dataset):
    def read(content, labels=("car",), name="found.txt", dataset=dataset):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_results(tmp_path / name, dataset, labels)

    return read


def jsonl(image, label="car"):
    found = {"label": label, "score": 0.5, "confidence": 0.9, "box": BOX}
    return {"image": image, "detections": [found]}


@pytest.mark.parametrize(
    ("content", "image"),
    [
        ("007 0.5 11 21 40 60", 2),
        ("7 5e-1 11.0 21.0 40.0 60.0\n", 2),
        ("\ufeff\r\n  007.JPG\t0.5  11 21 40 60 \r\n\r\n", 2),
        ("my café 0.5 11 21 40 60", 3),
        ("b/x 0.5 11 21 40 60", 1),
        ([COCO_ENTRY], 2),
        ([{**COCO_ENTRY, "image_id": "my café", "score": "0.5", "category_id": "car"}], 3),
        ([{**COCO_ENTRY, "category_name": "car"}, {**COCO_ENTRY, "category_name": "bus"}], 2),
        (jsonl("C:\\moved\\b\\x.jpg"), 1),
    ],
)
def test_every_format_gives_the_same_half_open_box(read, content, image):
    found = read(content)["car"]
    assert (found.image.tolist(), found.boxes.tolist()) == ([image], [BOX])
    assert found.score.tolist() == [0.5]


def test_a_coco_data_set_gives_the_meaning_of_ids(read, dataset):
    samples = tuple(replace(each, image_id=7 + at) for at, each in enumerate(dataset))
    coco = replace(dataset, samples=samples, category_ids={"race_car": 1, "car": 2})
    found = read([COCO_ENTRY], labels=(), dataset=coco)
    assert {label: each.image.tolist() for label, each in found.items()} == {"race_car": [0]}
    assert read("7 0.5 11 21 40 60", dataset=coco)["car"].image.tolist() == [2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("007 0.5 11 21 40 60\n\n007 0.5 11 21 40", "line 3 is not `image_id score"),
        ("0.5 11 21 40 60", "line 1 is not `image_id score"),
        ("007 0,5 11 21 40 60", "line 1 .* score is '0,5'"),
        ("007 nan 11 21 40 60", "not a finite number"),
        ("007 0.5 50 50 30 30", "ends before it starts"),
        ("007 0.5 0.1 0.1 0.4 0.6", "give them in pixels"),
        ("008 0.5 11 21 40 60", "photos has no image '008'"),
        ("1/007 0.5 11 21 40 60\n2/007 0.5 11 21 40 60", "cannot both be the same image"),
        ("x 0.5 11 21 40 60", "any of 2 images"),
        ("007 0.5 11 21 40 60".encode("utf-16"), "save it as UTF-8"),
        ('[{"image_id": 7', "line 1 column"),
        pytest.param("[" * 100_000, "neither COCO", id="nested"),
        ([1, 2], "neither COCO"),
        ([{"image_id": 7}], "has no 'bbox'"),
        ([{**COCO_ENTRY, "bbox": [5]}], "four numbers"),
        ([COCO_ENTRY, {**COCO_ENTRY, "category_id": 2}], "which class has the category_id"),
        ({"images": []}, "line 1 .* has no 'detections'"),
        (jsonl("007.jpg", "bus"), "no detections of 'car'; its classes are: bus"),
    ],
)
def test_a_fault_is_named_with_its_file(read, content, message):
    with pytest.raises(DpmError, match=f"found.txt: .*{message}"):
        read(content)


def test_a_misspelt_class_is_named(read, caplog):
    found = read([{**COCO_ENTRY, "category_name": name} for name in ("car", "Car")])
    assert len(found["car"]) == 1 and "lacks: ['Car']" in caplog.text


def test_an_empty_file_has_no_detections(read):
    assert len(read("")["car"]) == len(read([])["car"]) == 0


def test_a_text_file_has_the_class_in_its_name_or_none(read, tmp_path, dataset):
    line = "007 0.5 11 21 40 60\n"
    assert list(read(line, (), "comp3_det_test_race_car.txt")) == ["race_car"]
    assert list(read(line * 2, (), "car.txt")) == ["car"]
    with pytest.raises(DpmError, match="name it with --class"):
        read(line, (), "scar.txt")
    counts = {label: len(each) for label, each in read_results(tmp_path, dataset).items()}
    assert counts == {"car": 2, "race_car": 1}


def test_images_of_another_split_are_left_out(read, tmp_path, caplog):
    (tmp_path / "008.jpg").touch()
    assert read("008 0.9 11 21 40 60\n007 0.5 11 21 40 60")["car"].score.tolist() == [0.5]
    assert "left out 1 images" in caplog.text
    with pytest.raises(DpmError, match="choose a --split"):
        read("008 0.9 11 21 40 60")

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dpm.errors import DpmError
from dpm.io.datasets.dataset import Dataset, Sample
from dpm.io.results.reader import read_results
from dpm.io.results.spreadsheets import CORNER_COLUMNS

BOX = [10, 20, 40, 60]
CSV_HEADER = '"image","label","confidence","score","x1","y1","x2","y2"'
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
        return read_results(tmp_path / name, dataset, labels).by_class

    return read


def jsonl(image, label="car"):
    found = {"label": label, "score": -0.2, "confidence": 0.5, "box": BOX}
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
        (jsonl("007.jpg", "CAR"), 2),
        ("007 0.5 11 21 40 60\r\n".encode("utf-16"), 2),
        (b"\xfe\xff" + json.dumps([COCO_ENTRY]).encode("utf-16-be"), 2),
        (json.dumps(jsonl("007.jpg")).encode("utf-16"), 2),
        ("my café 0.5 11 21 40 60".encode("cp1252"), 3),
        ("my cafe\u0301.jpg 0.5 11 21 40 60", 3),
        ("image_id score xmin ymin xmax ymax\n007 0.5 11 21 40 60", 2),
        ("# image conf x1 y1 x2 y2\n007 0.5 11 21 40 60\n# the end", 2),
        ("Bild Wert links oben rechts unten\n007 0.5 11 21 40 60", 2),
        ("Results of run 3\n\nid score left top right bottom\n007 0.5 11 21 40 60", 2),
        ("xmin ymin xmax ymax image score\n11 21 40 60 my café 0.5", 3),
        ("007,0.5,11,21,40,60", 2),
        ('image, label, conf, x1, y1, x2, y2\n"007", "car", 0.5, 10, 20, 40, 60', 2),
        ("image,confidence,x1,y1,x2,y2\n'007,0.5,10,20,40,60", 2),
        (json.dumps({"image": "b/x", "detections": []}) + "\r" + json.dumps(jsonl("007")), 2),
        ("my café\t0.5\t11\t21\t40\t60", 3),
        ("Image ID, Score, X min, Y min, X max, Y max\n007, 0.5, 11, 21, 40, 60", 2),
        (f'{CSV_HEADER}\r\n"\'007","car",0.5,-0.2,10,20,40,60\r\n\ufeff{CSV_HEADER}\r\n', 2),
        ("image;label;confidence;x1;y1;x2;y2\n7;Car;0,5;10,0;20;40;60\n;;;;;;\n", 2),
        ("image,label,conf,x1,y1,x2,y2\nmy café.jpg,car,0.5,10,20,40,60".encode("cp1252"), 3),
    ],
)
def test_every_format_gives_the_same_half_open_box(read, content, image):
    found = read(content)["car"]
    assert (found.image.tolist(), found.boxes.tolist()) == ([image], [BOX])
    assert found.confidence.tolist() == [0.5]


def test_a_coco_data_set_gives_the_meaning_of_ids(read, dataset):
    samples = tuple(replace(each, image_id=7 + at) for at, each in enumerate(dataset))
    coco = replace(dataset, samples=samples, category_ids={"race_car": 1, "car": 2})
    found = read([COCO_ENTRY], labels=(), dataset=coco)
    assert {label: each.image.tolist() for label, each in found.items()} == {
        "car": [],
        "race_car": [0],
    }
    assert read("7 0.5 11 21 40 60", dataset=coco)["car"].image.tolist() == [2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("007 0.5 11 21 40 60\n\n007 0.5 11 21 40", "line 3 is not `image_id score"),
        ("0.5 11 21 40 60", "line 1 is not `image_id score"),
        ("007 0,5 11 21 40 60", "line 1 .* score is '0,5'"),
        ("007 nan 11 21 40 60", "not a finite number"),
        ("007 nan nan nan nan nan\n007 0.5 11 21 40 60", "not a finite number"),
        ("007 0.5 11 21 40 1e300", "far outside any image"),
        ("007 0.5 50 50 30 30", "ends before it starts"),
        ("007 0.5 0.1 0.1 0.4 0.6", "give them in pixels"),
        ("008 0.5 11 21 40 60", "photos has no image '008'"),
        ("1/007 0.5 11 21 40 60\n2/007 0.5 11 21 40 60", "cannot both be the same image"),
        ("x 0.5 11 21 40 60", "any of 2 images"),
        ("0.5 11 21\n007 0.5 11 21 40 60", "line 1 is not `image_id score"),
        ("Dear reader,\nthese are no results.", "line 1 is not `image_id score"),
        (b"\x89PNG\r\n\x1a\n\xff\x00", "line 1 is not `image_id score"),
        ("image score x y w h\n007 0.5 11 21 40 60", "no column 'x1'"),
        ("image,label,x1,y1,x2,y2\n007,car,10,20,40,60", "no column 'confidence'"),
        (f"{CSV_HEADER}\n007,car,0,5,-0.2,10,20,40,60", "line 2 is not `image,label"),
        ("label confidence score x1 y1 x2 y2 image\ncar .5 0 1 2 4 6 007", "--format csv"),
        (f"{CSV_HEADER}\n007,,0.5,-0.2,10,20,40,60", "line 2 .* label is missing"),
        (jsonl("007.jpg", "carr"), "no class 'carr'; did you mean 'car'"),
        (jsonl("007.jpg", "cra"), "no class 'cra'; did you mean 'car'"),
        ('[{"image_id": 7', "line 1 column"),
        pytest.param("[" * 100_000, "neither COCO", id="nested"),
        ([1, 2], "neither COCO"),
        ([{"image_id": 7}], "has no 'bbox'"),
        ([{**COCO_ENTRY, "bbox": [5]}], "four numbers"),
        ([COCO_ENTRY, {**COCO_ENTRY, "category_id": 2}], "which class has the category_id"),
        ({"images": []}, "line 1 .* has no 'detections'"),
        (jsonl("007.jpg", "bus"), "no class 'bus'; its classes are: car, race_car"),
    ],
)
def test_a_fault_is_named_with_its_file(read, content, message):
    with pytest.raises(DpmError, match=f"found.txt: .*{message}"):
        read(content)


def test_letter_case_is_matched_and_a_stray_misspelling_is_named(read, caplog):
    found = read([{**COCO_ENTRY, "category_name": name} for name in ("car", "Car", "carr")])
    assert len(found["car"]) == 2 and "lacks: 'carr' (nearest: 'car')" in caplog.text


def test_numbered_classes_are_names_and_no_misspellings_of_each_other(read, dataset):
    labels = np.array(["9", "type1"])
    cards = replace(dataset, samples=tuple(replace(each, labels=labels) for each in dataset))
    entries = [{**COCO_ENTRY, "category_name": name} for name in ("9", "type2")]
    found = read(entries, (), dataset=cards)
    assert {label: len(each) for label, each in found.items()} == {"9": 1, "type1": 0}


def test_the_files_of_a_folder_are_matched_in_any_case_or_refused(tmp_path, dataset):
    (tmp_path / "Race_Car.TXT").write_text("007 0.5 11 21 40 60")
    found = read_results(tmp_path, dataset).by_class
    assert {label: len(each) for label, each in found.items()} == {"car": 0, "race_car": 1}
    (tmp_path / "comp3_det_test_cars.txt").touch()
    with pytest.raises(DpmError, match="no class 'cars'; did you mean 'car'"):
        read_results(tmp_path, dataset)


def test_oriented_boxes_are_read_from_every_format_that_has_them(read):
    corners = [[25, 20], [40, 40], [25, 60], [10, 40]]
    flat = np.ravel(corners).tolist()
    line = jsonl("007.jpg")
    line["detections"] = [{**line["detections"][0], "corners": corners}, *line["detections"]]
    row = "007,car,0.5,0,10,20,40,60,"
    sheet = f"{CSV_HEADER},{','.join(CORNER_COLUMNS)}\n{row}{str(flat)[1:-1]}\n{row},,,,,,,"
    for content in (line, [{**COCO_ENTRY, "corners": flat}, COCO_ENTRY], sheet):
        oriented, upright = read(content)["car"].corners
        assert oriented.tolist() == corners and np.isnan(upright).all()


def test_an_empty_file_has_no_detections(read):
    assert len(read("")["car"]) == len(read([])["car"]) == 0


def test_a_text_file_has_the_class_in_its_name_or_none(read, tmp_path, dataset):
    line = "007 0.5 11 21 40 60\n"
    assert list(read(line, (), "comp3_det_test_race_car.txt")) == ["race_car"]
    assert list(read(line * 2, (), "car.txt")) == ["car"]
    with pytest.raises(DpmError, match="name it with --class"):
        read(line, (), "scar.txt")
    counts = {label: len(each) for label, each in read_results(tmp_path, dataset).by_class.items()}
    assert counts == {"car": 2, "race_car": 1}


def test_images_of_another_split_are_left_out(read, tmp_path, caplog):
    (tmp_path / "008.jpg").touch()
    assert read("008 0.9 11 21 40 60\n007 0.5 11 21 40 60")["car"].confidence.tolist() == [0.5]
    assert "left out 1 images" in caplog.text
    with pytest.raises(DpmError, match="choose a --split"):
        read("008 0.9 11 21 40 60")

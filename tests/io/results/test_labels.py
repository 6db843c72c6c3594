import re
import shutil
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import dpm
from commands import contents, lines, prepare, result_of, square
from dpm.errors import DpmError
from dpm.io.datasets.layouts import as_dataset
from dpm.io.results.labels.writer import LabelWriter
from dpm.io.video import Frame, writing_video
from dpm.structures.oriented_boxes import corners_of
from dpm.structures.skeleton import Skeleton

every_format = pytest.mark.parametrize("form", ["voc", "yolo", "coco"])
BOX, OTHER = [10, 20, 50, 60], [60, 30, 100, 90]


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    return prepare(tmp_path, monkeypatch)


def label(folder, form, *results, classes=("cat", "dog"), **options):
    sources = [result.source for result in results]
    with LabelWriter(Path(folder), form, sources, classes, **options) as writer:
        for result in results:
            writer.write(result)


def cat(number, box=BOX):
    return result_of(f"photos/{number}.png", box, ["cat"] * bool(box))


def trained_on(folder):
    """What `dpm train` reads: the labels and boxes of each picture."""
    return {
        sample.image.stem: list(zip(sample.labels, sample.boxes.round().tolist(), strict=True))
        for sample in as_dataset(folder, "train")
    }


def correct(folder, stem):
    """Change the picture's first cat to a dog, as in a text editor."""
    for file in Path(folder).rglob("*"):
        if file.name in (f"{stem}.xml", f"{stem}.txt", "instances_default.json"):
            wrong, right = {
                ".xml": (">cat<", ">dog<"),
                ".txt": ("^0", "1"),
                ".json": ('"category_id": 1', '"category_id": 2'),
            }[file.suffix]
            file.write_text(re.sub(wrong, right, file.read_text(), count=1))


@every_format
@pytest.mark.parametrize("folder", ["set", "photos", "photos/set"])
def test_training_reads_the_pictures_and_boxes_that_were_found(form, folder):
    Path("photos/day 2").mkdir()
    Image.fromarray(square(70)).save("photos/day 2/1.png")
    Image.new("RGB", (90, 70)).save("photos/blank.webp")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(square(30))).save("photos/turned.png", exif=exif)
    expected = lines("photos")
    assert [] in [line["detections"] for line in expected]
    for _ in range(2):
        assert lines("photos", "--labels", folder, "--labels-format", form) == expected
    assert lines("photos") == expected

    samples = list(as_dataset(shutil.copytree(folder, "moved"), "train"))
    assert len(samples) == len(expected)
    for line in expected:
        pixels = dpm.io.images.read_image(Path(line["image"]))
        (sample,) = (each for each in samples if np.array_equal(each.read(), pixels))
        boxes = np.reshape([each["box"] for each in line["detections"]], (-1, 4))
        assert sample.boxes == pytest.approx(boxes, abs=0.51)


@every_format
@pytest.mark.parametrize("folder", ["set", "photos"])
def test_corrected_labels_stay_and_the_others_are_written(form, folder):
    label(folder, form, cat(1, OTHER), cat(2, []))
    label(folder, form, cat(1))
    assert trained_on(folder) == {"1": [("cat", BOX)], "2": []}
    correct(folder, "1")
    label(folder, None, cat(1, OTHER), cat(2), cat(3), classes=["bird", "cat"], force=True)
    second = [] if form == "coco" else [("cat", BOX)]  # One COCO file holds both pictures.
    assert trained_on(folder) == {"1": [("dog", BOX)], "2": second, "3": [("cat", BOX)]}


def test_a_yolo_file_that_someone_emptied_stays_empty():
    label("set", "yolo", cat(1))
    Path("set/labels/train/1.txt").write_text("")
    label("set", "yolo", cat(1))
    assert trained_on("set") == {"1": []}


def test_yolo_keeps_the_numbers_of_a_labelimg_folder():
    Path("photos/classes.txt").write_text("fox\ndog\n")
    Path("photos/1.txt").write_text("1 0.5 0.5 0.5 0.5\n")
    label("photos", "yolo", cat(2))
    assert trained_on("photos") == {"1": [("dog", [32, 24, 96, 72])], "2": [("cat", BOX)]}
    assert Path("photos/classes.txt").read_text() == "fox\ndog\ncat\n"
    assert not Path("photos/data.yaml").exists()


def test_labels_join_a_set_in_vocs_own_folders():
    label("photos", "voc", cat(1))
    correct("photos", "1")
    for name, folder in [("1.xml", "Annotations"), ("1.png", "JPEGImages")]:
        Path("set", folder).mkdir(parents=True)
        Path("photos", name).rename(Path("set", folder, name))
    label("set", None, result_of("set/JPEGImages/1.png", OTHER, ["cat"]), cat(2))
    assert trained_on("set") == {"1": [("dog", BOX)], "2": [("cat", BOX)]}
    assert Path("set/Annotations/2.xml").exists()


def test_a_coco_file_of_the_users_is_still_read():
    label("photos", "coco", cat(1))
    correct("photos", "1")
    Path("photos/annotations/instances_default.json").rename("photos/mine.json")
    label("photos", "coco", cat(1), cat(2))
    assert trained_on("photos") == {"1": [("dog", BOX)], "2": [("cat", BOX)]}


def test_new_coco_labels_join_the_training_split():
    for number, split in [(1, "val2017"), (2, "train2017")]:
        label(split, "coco", cat(number))
        correct(split, str(number))
        shutil.copytree(split, "set", dirs_exist_ok=True)
        Path("set/annotations/instances_default.json").rename(
            f"set/annotations/instances_{split}.json"
        )
    label("set", None, cat(1), cat(2), cat(3))
    assert trained_on("set") == {"2": [("dog", BOX)], "3": [("cat", BOX)]}


@every_format
def test_another_photo_of_the_same_name_gets_its_own_copy(form):
    label("set", form, cat(1))
    shutil.copy("photos/2.png", "photos/1.png")
    for _ in range(2):
        label("set", form, cat(1, OTHER))
    assert trained_on("set") == {"1": [("cat", BOX)], "1-2": [("cat", OTHER)]}


def test_what_would_hide_or_mix_up_labels_is_refused():
    label("photos", "voc", cat(1))
    shutil.copy("photos/2.png", "photos/2.bmp")
    before = contents()
    with pytest.raises(DpmError, match="holds voc labels"):
        label("photos", "yolo", cat(1))
    with pytest.raises(DpmError, match=r"would share 2\.xml with 2\.png"):
        label("photos", "voc", cat(2), result_of("photos/2.bmp", [], []))
    assert contents() == before


@every_format
def test_oriented_boxes_come_back(form):
    corners = corners_of(np.array([[60.0, 50]]), np.array([[60.0, 20]]), -120)
    box = [*corners[0].min(axis=0), *corners[0].max(axis=0)]
    label("set", form, result_of("photos/1.png", box, ["cat"], corners=corners))
    (sample,) = dpm.load_dataset("set")
    assert sample.corners == pytest.approx(corners, abs=0.02)


def test_keypoints_come_back_except_those_outside_the_picture():
    skeleton, points = (
        Skeleton(("nose", "tail"), ((0, 1),)),
        np.array([[[20, 30, 0.9], [-4, 9, 1]]]),
    )
    result = result_of("photos/1.png", BOX, ["cat"], keypoints=points)
    label("set", None, result, classes=["cat"], skeleton=skeleton)
    dataset = dpm.load_dataset("set", keypoints=True)
    assert dataset.skeletons == {"cat": skeleton}
    np.testing.assert_equal(dataset.samples[0].keypoints, [[[20, 30], [np.nan, np.nan]]])


@every_format
def test_a_videos_frames_become_pictures_once(form):
    with writing_video(Path("clip.mp4"), Fraction(10)) as append:
        for number in range(2):
            append(Frame(number, number / 10, square(40 * number)))
    Path("photos/clip.mp4").write_bytes(Path("clip.mp4").read_bytes() + b"\0\0\0\10free")
    for _ in range(2):
        options = ("--labels", "photos", "--labels-format", form, "--draw", "out")
        assert len(lines("photos", *options)) == 5
    frames = [each for each in as_dataset("photos", "train") if "clip" in each.name]
    assert [each.image.name for each in frames] == ["clip_frame000000.jpg", "clip_frame000001.jpg"]
    assert abs(frames[1].read().astype(int) - square(40)).mean() < 2

"""Annotations against their images: names, sizes, borders and EXIF orientation."""

import numpy as np
import pytest

from dpm.errors import DpmError
from dpm.io.datasets.layouts import load_dataset
from labelled_sets import SCENE, scene_of, voc_xml, write, write_flat, write_image, write_yolo

BOX = (10, 20, 40, 30)


def label(folder, boxes, declared=(100, 80), name="a", **image):
    write_image(folder / f"{name}.{image.pop('suffix', 'jpg')}", **image)
    write(folder / f"{name}.xml", voc_xml([("cat", box, False) for box in boxes], declared))
    return folder


def bright_box(sample):
    rows, columns = np.nonzero(sample.read()[..., 0] > 128)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


@pytest.mark.parametrize("suffix", ["jpg", "PNG"])
@pytest.mark.parametrize("declared", [(0, 0), (50, 40), (640, 480), (100_000, 1)])
def test_the_real_size_wins(tmp_path, declared, suffix, caplog):
    [sample] = load_dataset(label(tmp_path, [(10, 20, 120, 70)], declared, suffix=suffix))
    assert sample.boxes.tolist() == [[10, 20, 100, 70]]
    assert "a.xml" in caplog.text
    assert "but it is 100 × 80" in caplog.text


def test_boxes_are_clipped_and_kept_unless_nothing_is_left(tmp_path, caplog):
    boxes = [(-1, -1, 30, 40), (90, 70, 130, 90), (110, 0, 130, 40), (5, 5, 6, 6), (5, 5, 6, 50)]
    [sample] = load_dataset(label(tmp_path, boxes))
    assert sample.boxes.tolist() == [[0, 0, 30, 40], [90, 70, 100, 80], [5, 5, 6, 50]]
    assert caplog.text.count("is left out") == 2


def test_boxes_survive_two_mirrorings_through_files(tmp_path):
    scene = SCENE
    for _ in range(2):
        mirrored = {
            name: [
                (each, (100 - x2, y1, 100 - x1, y2), hard) for each, (x1, y1, x2, y2), hard in on
            ]
            for name, on in scene.items()
        }
        scene = scene_of(load_dataset(write_flat(tmp_path, mirrored)))
    assert scene == SCENE


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_labels_that_ignored_exif_are_turned_upright(tmp_path, orientation, suffix, caplog):
    label(tmp_path, [BOX], orientation=orientation, bright=BOX, suffix=suffix)
    [sample] = load_dataset(tmp_path)
    assert sample.boxes.tolist() == [bright_box(sample)]
    assert "width and height are swapped" in caplog.text


@pytest.mark.parametrize("orientation", [2, 3, 4])
def test_an_image_that_cannot_tell_follows_the_others(tmp_path, orientation, caplog):
    label(tmp_path, [BOX], orientation=orientation, bright=BOX)
    assert load_dataset(tmp_path).samples[0].boxes.tolist() == [list(BOX)]
    assert "assumed to be for the upright picture" in caplog.text
    sample, _ = load_dataset(label(tmp_path, [BOX], name="b", orientation=6))
    assert sample.boxes.tolist() == [bright_box(sample)]


@pytest.mark.parametrize(("declared", "box"), [((80, 100), BOX), ((100, 80), (10, 20, 40, 95))])
def test_labels_on_the_upright_picture_stay(tmp_path, declared, box):
    [sample] = load_dataset(label(tmp_path, [box], declared, orientation=6))
    assert sample.boxes.tolist() == [list(box)]


def test_an_image_turned_after_labelling_is_withheld(tmp_path):
    [sample] = load_dataset(label(tmp_path, [(10, 20, 40, 95)], (80, 100)))
    with pytest.raises(DpmError, match=r"a\.jpg: width and height are swapped in a\.xml"):
        sample.read()


def test_backgrounds_are_kept_and_unlabelled_images_counted(tmp_path, caplog):
    write_image(write_flat(tmp_path, SCENE) / "forgotten.jpg")
    dataset = load_dataset(tmp_path)
    assert scene_of(dataset) == SCENE
    assert dataset.samples[-1].boxes.shape == (0, 4)
    assert "no annotation file are left out: 1, first forgotten.jpg" in caplog.text


@pytest.mark.parametrize("writer", [write_flat, write_yolo])
def test_an_unreadable_image_keeps_its_objects(tmp_path, writer):
    writer(tmp_path, SCENE)
    write(next(tmp_path.rglob("a.jpg")), "not a picture")
    sample = load_dataset(tmp_path).samples[0]
    assert sample.labels.tolist() == ["cat", "dög"]
    with pytest.raises(DpmError, match=r"a\.jpg"):
        sample.read()


def test_the_files_own_name_goes_before_the_name_in_it(tmp_path):
    write_image(tmp_path / "a.jpg")
    write_image(tmp_path / "b.jpg")
    write(tmp_path / "a.xml", voc_xml([], filename="b.jpg"))
    write(tmp_path / "c.xml", voc_xml([], filename="C:\\photos\\b.jpeg"))
    assert [sample.image.name for sample in load_dataset(tmp_path)] == ["a.jpg", "b.jpg"]


def test_an_ambiguous_image_is_refused(tmp_path):
    write_image(label(tmp_path, [BOX]) / "a.png")
    with pytest.raises(DpmError, match=r"could describe a\.jpg or a\.png"):
        load_dataset(tmp_path)
    write(tmp_path / "a.xml", voc_xml([], filename="a.png"))
    assert load_dataset(tmp_path).samples[0].image.name == "a.png"

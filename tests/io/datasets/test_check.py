"""`dpm check` and its contact sheet."""

import tempfile

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from dpm.cli import main
from dpm.cli.check_report import ClassStatistics, describe
from dpm.io.datasets.check import check_dataset
from labelled_sets import SCENE, voc_xml, write, write_coco_objects, write_flat, write_image


@pytest.fixture
def check(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("temporary")))
    return lambda *arguments: CliRunner().invoke(main, ["check", *map(str, arguments)])


def test_a_sound_set_passes_and_gets_a_sheet_of_its_boxes(tmp_path, check):
    box = (30, 20, 70, 60)
    write_image(write_flat(tmp_path, {"a": [("cat", box, False)]}) / "a.jpg", bright=box)
    result = check(tmp_path)
    assert result.exit_code == 0
    assert "errors: 0, warnings: 0" in result.stdout
    assert "Negatives come from around the objects" in result.stdout
    assert "keypoints:" not in result.stdout
    assert "segmentations:" not in result.stdout
    with Image.open(result.stdout.split("contact sheet: ")[1].strip()) as sheet:
        white = (np.asarray(sheet) > 245).all(axis=2).sum()
    assert white == pytest.approx((128 / 1.3) ** 2, rel=0.15)


def test_every_problem_is_listed_with_its_file(tmp_path, check):
    write_flat(tmp_path, dict.fromkeys("abcdefg", SCENE["a"]))
    write(tmp_path / "a.xml", "<annotation>")
    write(tmp_path / "b.xml", voc_xml([("cat", (50, 50, 20, 20), False)]))
    write(tmp_path / "c.jpg", (tmp_path / "c.jpg").read_bytes()[:-60])
    (tmp_path / "d.jpg").unlink()
    write(tmp_path / "e.xml", voc_xml(SCENE["a"], (0, 0)))
    write_image(tmp_path / "f.jpg", orientation=6)
    result = check(tmp_path)
    assert result.exit_code == 1
    for name in ("a.xml", "b.xml", "c.jpg", "d.jpg"):
        assert f"error: {tmp_path / name}" in result.stdout
    assert f"warning: {tmp_path / 'e.xml'}" in result.stdout
    assert "f.jpg: labelled without its EXIF rotation (width and height" in result.stdout
    assert "errors: 4, warnings: 2" in result.stdout


def test_boxes_are_measured_against_what_a_model_can_match(tmp_path):
    scene = {
        "usual": [("cat", (0, 0, 60, 60), False)] * 9 + [("cat", (0, 0, 30, 30), False)],
        "speck": [("cat", (0, 0, 10, 10), False), ("dog", (0, 0, 5, 5), True)],
        "strip": [("cat", (0, 0, 100, 30), False)],
    }
    report = check_dataset(write_flat(tmp_path, scene))
    classes = [ClassStatistics(*each) for each in report.classes.items()]
    columns = ("class", "images", "boxes", "difficult", "small", "tiny", "odd")
    assert [[each.cells()[key] for key in columns] for each in classes] == [
        ["cat", 3, 12, 0, 1, 1, 1],
        ["dog", 1, 1, 1, 0, 0, 0],
    ]
    assert "cat: tiny boxes in speck.jpg\ncat: odd boxes in strip.jpg" in describe(report)


def test_keypoints_and_masks_are_counted(tmp_path, check):
    outlined = {"segmentation": [[10, 20, 50, 20, 50, 60]]}
    points = {"keypoints": [11, 22, 2, 0, 0, 0, 33, 44, 1]}
    lines = check(write_coco_objects(tmp_path, [outlined, outlined | points, {}])).stdout
    assert "\nkeypoints: 2 on 1 objects (cat has 3)\nsegmentations: 2 in 1 images\n" in lines


def test_a_damaged_mask_is_a_warning(tmp_path, check):
    result = check(write_coco_objects(tmp_path, [{"segmentation": [[1, 2, 3]]}]))
    assert result.exit_code == 0
    assert f'warning: {tmp_path / "labels.json"}: the "segmentation"' in result.stdout
    assert "usable images: 1," in result.stdout


def test_a_set_without_boxes_fails(tmp_path, check):
    result = check(write_flat(tmp_path, {"a": []}))
    assert result.exit_code == 1
    assert "no image has a labelled box" in result.stdout


def test_the_sheet_never_replaces_an_image(tmp_path, check):
    image = write_image(write_flat(tmp_path, SCENE) / "unlabelled.jpg")
    before = image.read_bytes()
    assert check(tmp_path, "-o", image).exit_code == 1
    assert check(tmp_path, "-o", image, "--force").exit_code == 1
    assert image.read_bytes() == before


def test_the_sheet_replaces_only_an_earlier_sheet_unless_forced(tmp_path, check):
    dataset, sheet = write_flat(tmp_path / "set", SCENE), write_image(tmp_path / "holiday.png")
    before = sheet.read_bytes()
    assert check(dataset, "-o", sheet).exit_code == 1
    assert sheet.read_bytes() == before
    assert check(dataset, "-o", sheet, "--force").exit_code == 0
    assert sheet.read_bytes() != before
    assert check(dataset, "-o", sheet).exit_code == 0


def test_what_is_passed_over_is_counted(tmp_path, check):
    write_coco_objects(tmp_path, [{}, {}, {"bbox": [90, 10, 40, 9]}])
    for name in ("more/x.jpg", "more/deep/y.png", ".trash/z.jpg"):
        write_image(tmp_path / name)
    report = check(tmp_path).stdout
    assert "passed over, images without labels: 2, first" in report
    assert f"passed over, hidden folders: 1, first {tmp_path / '.trash'}" in report
    assert "boxes clipped to the image: 1" in report
    assert "a.jpg: boxes that repeat another: 1" in report

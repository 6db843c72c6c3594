"""Data sets made from arrays, and finding their classes."""

import pickle

import numpy as np
import pytest
from PIL import Image

from dpm import Dataset, DpmError, evaluate
from dpm.io.datasets.layouts import as_dataset
from labelled_sets import SCENE, scene_of, write, write_flat, write_image

IMAGE, BOX = np.zeros((80, 100, 3), np.uint8), (10, 20, 50, 60)


def test_arrays_pillow_images_and_paths_make_a_data_set(tmp_path):
    images = [IMAGE, Image.new("L", (100, 80)), write_image(tmp_path / "a.png"), np.ones((9, 9))]
    boxes = [np.array([BOX, (-5, 0, 120, 70)]), BOX, [BOX], []]
    dataset = Dataset.from_arrays(images, boxes, [["cat", "dog"], "cat", np.array([3.0]), []])
    assert scene_of(dataset) == {
        "0": [("cat", BOX, False), ("dog", (0, 0, 100, 70), False)],
        "1": [("cat", BOX, False)],
        "2": [("3", BOX, False)],
        "3": [],
    }
    assert dataset.samples[0].unclipped[1].tolist() == [-5, 0, 120, 70]
    assert [sample.read().shape for sample in dataset] == [(80, 100, 3)] * 3 + [(9, 9, 3)]


def test_a_sample_keeps_its_own_pixels_and_is_known_by_them():
    changing = IMAGE.copy()
    first, same, other = Dataset.from_arrays([changing, IMAGE, IMAGE + 1], [[BOX]] * 3, "cat")
    changing += 9
    copy = pickle.loads(pickle.dumps(first))
    assert not copy.read().any()
    assert not copy.read().flags.writeable
    assert copy.fingerprint == same.fingerprint != other.fingerprint


@pytest.mark.parametrize(
    ("images", "boxes", "labels", "cause"),
    [
        (IMAGE, [BOX], ["cat"], "a single image"),
        ("a.jpg", [BOX], ["cat"], "images must be a list"),
        ([], [], [], "at least one"),
        ([IMAGE], [BOX, BOX], ["cat"], "they have 1, 2 and 1"),
        ([IMAGE, None], [[], []], "cat", r"images\[1\]: an image is"),
        ([IMAGE], [[(1, 2, 3)]], "cat", r"boxes\[0\] has shape \(1, 3\)"),
        ([IMAGE], [[BOX, (1, 2)]], "cat", "not rows of four numbers"),
        ([IMAGE], [[(50, 50, 20, 20)]], "cat", "not a width and a height"),
        ([IMAGE], [[(0.1, 0.1, 0.9, 0.9)]], "cat", "not fractions"),
        ([IMAGE], [[(0, 85, 20, 95)]], "cat", "outside the 100 × 80 image"),
        ([IMAGE], [[(0, 0, np.nan, 9)]], "cat", "finite"),
        ([IMAGE], [[BOX, BOX]], [["cat"]], r"labels\[0\] .* has 2 boxes"),
        ([IMAGE], [[BOX]], [[None]], "not a class name"),
    ],
)
def test_wrong_arrays_are_refused_with_the_cause(images, boxes, labels, cause):
    with pytest.raises(DpmError, match=cause):
        Dataset.from_arrays(images, boxes, labels)


def test_a_class_is_found_in_any_letter_case_or_refused_with_the_nearest():
    dataset = Dataset.from_arrays([IMAGE], [[BOX] * 3], [["Raccoon", "Dog", "dog"]])
    assert [*map(dataset.require_class, ["RACCOON", "Dog", "dog"])] == ["Raccoon", "Dog", "dog"]
    for label, hint in [("racoon", "'Raccoon'"), ("DOG", "'Dog' or 'dog'")]:
        with pytest.raises(DpmError, match=f"no class '{label}'; did you mean {hint}"):
            dataset.require_class(label)
    with pytest.raises(DpmError, match="'zebra'; its classes are: Dog, Raccoon, dog"):
        dataset.require_class("zebra")


def test_a_path_or_a_data_set_serves(tmp_path):
    dataset = as_dataset(str(write_flat(tmp_path, SCENE)), "train")
    assert scene_of(dataset) == SCENE
    assert as_dataset(dataset, "test") is dataset
    with pytest.raises(DpmError, match="already loaded"):
        as_dataset(dataset, "test", "val")
    with pytest.raises(DpmError, match=r"a path or a dpm\.Dataset, not list"):
        as_dataset([IMAGE], "test")


def test_images_in_memory_are_evaluated_and_reported(tmp_path):
    dataset = Dataset.from_arrays([IMAGE, IMAGE + 1], [[BOX], [BOX]], "cat")
    results = write(tmp_path / "cat.txt", "0 0.9 11 21 50 60\n1 0.5 61 1 90 30\n")
    evaluation = evaluate(None, dataset, results=results, rule="all-point")
    assert evaluation.map == pytest.approx(0.5)
    evaluation.save_report(tmp_path / "report.html")
    assert "arrays in memory" in (tmp_path / "report.html").read_text("utf-8")

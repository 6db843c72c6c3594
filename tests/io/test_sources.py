from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from dpm.io.sequences import in_sequences
from dpm.io.sources import each_frame, each_image, find_sources
from dpm.io.video import Frame, writing_video


@pytest.mark.parametrize(
    "names",
    [
        {"p/a/x.jpg": "x", "p/b/y.jpg": "y"},
        {"p/a/x.jpg": "a/x", "p/b/x.jpg": "b/x", "p/b/y.jpg": "y"},
        {"x.jpg": "x-jpg", "x.png": "x-png"},
        {"x.jpg": "x-jpg-2", "X.JPG": "X-JPG-3", "x-jpg.jpg": "x-jpg"},
    ],
)
def test_names_are_short_and_distinct(tmp_path, names):
    sources, _ = find_sources(tmp_path / path for path in names)
    assert [source.name for source in sources] == list(names.values())


def test_a_folder_gives_its_visible_media_once(tmp_path):
    for name in ["b.JPG", "a.mov", "._b.JPG", "b.xml"]:
        (tmp_path / name).touch()
    (tmp_path / "empty").mkdir()
    sources, problems = find_sources([tmp_path, tmp_path / "empty/../b.JPG", tmp_path / "empty"])
    assert [source.drawing(Path()).name for source in sources] == ["a.mp4", "b.JPG"]
    assert ["empty: no images" in str(problem) for problem in problems] == [True]


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_drawings_mirror_the_folders_and_are_not_searched(tmp_path):
    touch(tmp_path, "x.jpg", "day1/x.jpg", "day1/am/y.v2.png", "out/x.jpg", "x.png")
    sources, _ = find_sources([tmp_path], exclude=[tmp_path / "out", tmp_path / "x.png"])
    drawings = [source.drawing(Path("out")).as_posix() for source in sources]
    assert drawings == ["out/x.jpg", "out/day1/x.jpg", "out/day1/am/y.v2.png"]


def test_two_trees_with_the_same_names_stay_apart(tmp_path, monkeypatch):
    touch(tmp_path, "a/day/x.jpg", "b/day/x.jpg", "b/day/y.jpg")
    monkeypatch.chdir(tmp_path / "a")
    sources, _ = find_sources([Path(), Path("../b")])
    assert [source.name for source in sources] == ["a/day/x", "b/day/x", "day/y"]


def test_a_folder_stands_for_its_images(tmp_path):
    touch(tmp_path, "10.png", "2.png", "notes.txt", "clip.mp4")
    assert [path.name for path in each_image(str(tmp_path))] == ["10.png", "2.png"]
    assert [path.name for path in each_frame(tmp_path)] == ["2.png", "10.png"]


def test_a_video_stands_for_its_frames(tmp_path):
    pytest.importorskip("av")
    with writing_video(tmp_path / "a.mp4", Fraction(25)) as add:
        for number in range(3):
            add(Frame(number, number / 25, np.full((32, 32, 3), 100 * number, np.uint8)))
    means = [pixels.mean() for pixels in each_frame(str(tmp_path / "a.mp4"))]
    assert means == pytest.approx([0, 100, 200], abs=4)


def test_one_image_is_not_taken_apart():
    assert list(each_image("photo.jpg")) == list(each_image(["photo.jpg"])) == [Path("photo.jpg")]
    assert [each.shape for each in each_image(np.zeros((8, 9, 3)))] == [(8, 9, 3)]
    assert [each.shape for each in each_frame(np.zeros((2, 8, 9)))] == [(8, 9), (8, 9)]


def test_numbered_frames_form_sequences(tmp_path):
    names = ["a/10.png", "a/9.png", "a/cover.png", "a.mp4", "b/l1.jpg", "b/l2.jpg", "b/r1.jpg"]
    touch(tmp_path, *names, "b/r2.jpg", "b/x1.jpg")
    sources = in_sequences(find_sources([tmp_path])[0])
    assert [(source.name, source.drawing(Path()).as_posix()) for source in sources] == [
        ("a", "a.mp4"),
        ("a/9", "a-2.mp4"),
        ("a/10", "a-2.mp4"),
        ("a/cover", "a/cover.png"),
        ("b/l1", "b.mp4"),
        ("b/l2", "b.mp4"),
        ("b/r1", "b-2.mp4"),
        ("b/r2", "b-2.mp4"),
        ("b/x1", "b/x1.jpg"),
    ]
    assert [sources[at].sequence.path.name for at in (1, 4, 6)] == ["a", "l*.jpg", "r*.jpg"]

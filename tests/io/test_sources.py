from pathlib import Path

import pytest

from dpm.errors import DpmError
from dpm.io.sources import find_sources, refuse_overwriting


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


def test_an_input_is_recognised_under_another_name(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.jpg").touch()
    (tmp_path / "link").hardlink_to(tmp_path / "in/a.jpg")
    with pytest.raises(DpmError, match="link: this is an input"):
        refuse_overwriting([tmp_path / "link"], [tmp_path / "in/a.jpg"])

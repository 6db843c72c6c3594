import csv
from dataclasses import replace

import numpy as np
import pytest

from commands import result_of
from dpm.io.results.spreadsheets import Counts, Csv, escaped, unescaped
from dpm.io.results.writer import RESULTS, Writer

CONVERTED = ["=1+1", "-x", "+a", "@a", " =1", "007", "1e5", "1E-5", "1.50", "1,000", "(5)", "50%"]
CONVERTED += [
    "$5",
    "1-2",
    "3/4",
    "12:30",
    "5 pm",
    "MARCH1",
    "2-Sep",
    "TRUE",
    "#N/A",
    "'a",
    "9" * 16,
]
ORDINARY = ["cat", "photos/007.jpg", "1e5.png", "2024-01-02/3.jpg", "a1", "e5", "10", "may", "x-1"]
ORDINARY += ["café", "traffic light", 'a "b", c; d', "9h", "../1.png", "_1"]


def written(path, form, *results):
    with Writer(path, form) as writer:
        for result in results:
            writer.write(result)
    assert RESULTS.may_replace(path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", CONVERTED + ORDINARY)
def test_only_names_that_a_spreadsheet_would_change_are_escaped(name):
    assert escaped(name) == (name if name in ORDINARY else f"'{name}")
    assert unescaped(escaped(name)) == name


def test_counts_include_zeros(tmp_path):
    results = result_of("a.jpg", [[0, 0, 1, 1]] * 2, ["cat"] * 2), result_of("=b.jpg", [], [])
    form = Counts([each.source for each in results], ["cat", "007", "image"])
    assert written(tmp_path / "counts.csv", form, *results) == [
        {"image": "a.jpg", "cat": "2", "'007": "0", "image count": "0"},
        {"image": "'=b.jpg", "cat": "0", "'007": "0", "image count": "0"},
    ]
    assert (tmp_path / "counts.csv").read_bytes().startswith(b'"image"')


def test_frames_and_accents(tmp_path):
    photo, frame = (
        result_of("é.jpg", [], []),
        replace(result_of("a.mp4", [], []), frame=3, time=0.5),
    )
    rows = written(tmp_path / "c", Counts([photo.source, frame.source], ["cat"]), photo, frame)
    assert [list(row.values()) for row in rows] == [
        ["é.jpg", "", "", "0"],
        ["a.mp4", "3", "0.5", "0"],
    ]
    assert (tmp_path / "c").read_bytes().startswith(b"\xef\xbb\xbf")


def test_a_row_holds_the_box_the_corners_and_the_keypoints(tmp_path):
    corners, keypoints = np.arange(8.0).reshape(1, 4, 2), np.array([[[-5, 6, 0.25]]])
    name = 'a "b", c'
    result = result_of("a.jpg", [[1, 2, 3, 4.12345]], [name], corners=corners, keypoints=keypoints)
    form = Csv([result.source], [name], oriented=True, keypoints=["nose"])
    (row,) = written(tmp_path / "found.csv", form, result, result_of("b.jpg", [], []))
    expected = {"label": name, "confidence": "0.5", "x1": "1.0", "y2": "4.123", "corner2_y": "3.0"}
    assert row.items() >= (expected | {"nose_x": "-5.0", "nose_score": "0.25"}).items()


def test_confidences_and_scores_have_six_digits(tmp_path):
    result = result_of("a.jpg", [[1, 2, 3, 4]] * 2, ["cat"] * 2)
    found = replace(result.found, confidence=np.array([2 / 3, 1e-8 / 3]), score=-np.ones(2) / 3)
    rows = written(tmp_path / "a.csv", Csv([result.source], ["cat"]), replace(result, found=found))
    assert [row["confidence"] for row in rows] == ["0.666667", "3.33333e-09"]
    assert rows[0]["score"] == "-0.333333"

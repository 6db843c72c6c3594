"""Results as rows of text: the VOC development kit's format, and CSV with a header."""

import csv
import re
import reprlib
from array import array
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from math import nan
from sys import intern

import numpy as np

from dpm.io.datasets.parsing import number
from dpm.io.results.parsing.rows import Rows
from dpm.io.results.spreadsheets import CORNER_COLUMNS, unescaped

_VOC_TITLES = ["image_id", "score", "xmin", "ymin", "xmax", "ymax"]
_VOC_ROW = np.dtype([("image", object), ("numbers", float, 5)])
# The titles that each column goes by, without case or punctuation. The first one present is used.
_TITLES = {
    "image": "image imageid imagepath imagename filepath filename file path img id name",
    "confidence": "confidence conf score probability prob",
    "x1": "x1 xmin left",
    "y1": "y1 ymin top",
    "x2": "x2 xmax right",
    "y2": "y2 ymax bottom",
    "label": "label classname categoryname class category",
    **{title: title.replace("_", "") for title in CORNER_COLUMNS},
}
_NEEDED = ("image", "confidence", "x1", "y1", "x2", "y2")
_VOC_COLUMNS = {name: at for at, name in enumerate(_NEEDED)}
_MOST_TITLE_LINES = 50
_WHITESPACE = ""
_DELIMITERS = (",", ";", "\t", _WHITESPACE)
_NUMBER = re.compile(r"(?<![\w.])\d+\.?\d*(?:e[-+]?\d+)?(?!\w)", re.IGNORECASE)


@dataclass(frozen=True)
class _Layout:
    """How a file's lines are divided, and what their fields mean."""

    delimiter: str
    titles: list[str]
    columns: dict[str, int]
    """The index of each known column, by its key in `_TITLES`."""
    start: int
    """The number of lines before the first row."""

    def split(self, line: str) -> list[str]:
        if self.delimiter:
            return _split(line, self.delimiter)
        # An image's name may hold spaces, so it takes whatever the other fields leave.
        *before, rest = line.split(None, at := self.columns["image"]) or [""]
        return [*before, *rest.strip().rsplit(None, len(self.titles) - at - 1)]


def parse_table(text: str) -> Rows:
    """Parse rows of text, which are in VOC's order unless a header names their columns.

    A table without a column of classes is VOC's format, whose boxes are 1-based and inclusive.
    """
    lines = text.splitlines()
    layout = _find_layout(lines)
    images, classes, numbers = _parse_quickly(lines, layout) or _parse(lines, layout)
    if classes is None:
        numbers[:, 1:3] -= 1
    corners = numbers[:, 5:].reshape(-1, 4, 2) if numbers.shape[1] > 5 else None
    return Rows(images, classes, numbers[:, 1:5], numbers[:, 0], corners)


def _find_layout(lines: list[str]) -> _Layout:
    """Look for a header above the first row of numbers, and otherwise assume VOC's columns."""
    above = list(takewhile(lambda line: _is_comment(line) or not _has_numbers(line), lines))
    headers = [
        _Layout(delimiter, titles := _split(line.lstrip("# "), delimiter), _columns(titles), at + 1)
        for at, line in enumerate(above[:_MOST_TITLE_LINES])
        for delimiter in _DELIMITERS
    ]
    header = max(headers, key=lambda layout: len(layout.columns), default=None)
    if header and len(header.columns) >= 2:
        _check_header(header)
        return header
    if len(above) == len(lines):
        return _Layout(_WHITESPACE, _VOC_TITLES, _VOC_COLUMNS, 0)
    # A line that has some numbers, but too few, is a broken row and not a title.
    start = len(list(takewhile(lambda line: len(_NUMBER.findall(line)) < 2, above)))
    fits = (d for d in ";,\t" if len(list(filter(None, _split(lines[len(above)], d)))) == 6)
    return _Layout(next(fits, _WHITESPACE), _VOC_TITLES, _VOC_COLUMNS, start)


def _is_comment(line: str) -> bool:
    return line.startswith("# ")


def _has_numbers(line: str) -> bool:
    return len(_NUMBER.findall(line)) >= 4


def _split(line: str, delimiter: str) -> list[str]:
    if not delimiter:
        return line.split()
    try:
        fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        fields = [line]
    return [field.strip() for field in fields]


def _columns(titles: list[str]) -> dict[str, int]:
    keys = [re.sub(r"[\W_]", "", title.lower()) for title in titles]
    found = {name: [key for key in known.split() if key in keys] for name, known in _TITLES.items()}
    return {name: keys.index(present[0]) for name, present in found.items() if present}


def _check_header(header: _Layout) -> None:
    if missing := [name for name in _NEEDED if name not in header.columns]:
        needed = ", ".join(_NEEDED)
        raise ValueError(f"its header has no column {missing[0]!r}; results need {needed}")
    if not header.delimiter and header.titles[:3] == ["label", "confidence", "score"]:
        raise ValueError("this table has rounded numbers; save the results with --format csv")


def _parse_quickly(lines: list[str], layout: _Layout) -> tuple[list[str], None, np.ndarray] | None:
    """Read plain VOC text with NumPy's parser, or return None if the text is anything else."""
    rows = lines[layout.start :]
    if not layout.delimiter and layout.columns == _VOC_COLUMNS and any(map(str.strip, rows)):
        with suppress(ValueError):
            table = np.loadtxt(rows, _VOC_ROW, comments=None, ndmin=1)
            return table["image"].tolist(), None, table["numbers"].copy()
    return None


def _parse(lines: list[str], layout: _Layout) -> tuple[list[str], list[str] | None, np.ndarray]:
    """Each row's image, its class, and its confidence, box and corners as a row of numbers."""
    columns, images, classes, numbers = layout.columns, [], [], array("d")
    needed = [columns[name] for name in _NEEDED[1:]]
    corners = [columns[name] for name in CORNER_COLUMNS if columns.keys() >= set(CORNER_COLUMNS)]
    for at, fields in _rows(lines, layout):
        try:
            if len(fields) < len(layout.titles) or any(fields[len(layout.titles) :]):
                raise ValueError(reprlib.repr(lines[at]))
            numbers.extend([_number(fields, column, layout) for column in needed])
            numbers.extend([_number(fields, c, layout) if fields[c] else nan for c in corners])
        except ValueError as error:
            expected = (layout.delimiter or " ").join(layout.titles)
            raise ValueError(f"line {at + 1} is not `{expected:.200}`: {error}") from error
        images.append(intern(fields[columns["image"]]))
        if "label" in columns:
            classes.append(intern(fields[columns["label"]]))
    table = np.array(numbers).reshape(len(images), len(needed) + len(corners))
    if "label" not in columns:
        return images, None, table
    plain = {cell: unescaped(cell) for cell in {*images, *classes}}
    return [plain[cell] for cell in images], [plain[cell] for cell in classes], table


def _rows(lines: list[str], layout: _Layout) -> Iterator[tuple[int, list[str]]]:
    """The index and the fields of each row, without blank rows, comments and repeated headers."""
    for at in range(layout.start, len(lines)):
        fields = layout.split(line := lines[at].lstrip("\ufeff"))
        if any(fields) and fields != layout.titles and not _is_comment(line):
            yield at, fields


def _number(fields: list[str], column: int, layout: _Layout) -> float:
    # Spreadsheets separate with semicolons where the comma is the decimal mark.
    text = fields[column].replace(",", ".") if layout.delimiter == ";" else fields[column]
    return number(text, layout.titles[column])

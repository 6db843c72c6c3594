"""Results as rows of text: the VOC development kit's format, and CSV with a header."""

import csv
import re
import reprlib
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from math import nan
from sys import intern

import numpy as np

from dpm.io.datasets.parsing import number
from dpm.io.results.formats import Voc
from dpm.io.results.parsing.rows import Rows
from dpm.io.results.spreadsheets import CORNER_COLUMNS, unescaped

_VOC_TITLES = ["image_id", "score", "xmin", "ymin", "xmax", "ymax"]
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
_NUMBER = re.compile(r"(?<![\w.])(?:\d+\.?\d*(?:e[-+]?\d+)?|nan|inf)(?!\w)", re.IGNORECASE)

_Parsed = tuple[list[list[str]], np.ndarray]
"""The textual columns, and the numeric ones as an (n, 5) or (n, 13) array."""


@dataclass(frozen=True)
class _Layout:
    """How a file's lines are divided, and what their fields mean."""

    delimiter: str
    titles: list[str]
    columns: dict[str, int]
    """The index of each known column, by its key in `_TITLES`."""
    start: int
    """The number of lines before the first row."""

    @property
    def textual(self) -> list[int]:
        """The columns of the image and, if there is one, of the class."""
        return [self.columns[name] for name in ("image", "label") if name in self.columns]

    @property
    def numeric(self) -> list[int]:
        """The columns of the confidence, the box and, if they are all there, the corners."""
        oriented = self.columns.keys() >= set(CORNER_COLUMNS)
        return [self.columns[name] for name in _NEEDED[1:] + CORNER_COLUMNS * oriented]

    @property
    def is_voc(self) -> bool:
        """Whether the boxes are 1-based and inclusive, as in the development kit's files."""
        own_csv = self.delimiter in (",", ";") and self.titles[self.columns["x1"]] == "x1"
        return "label" not in self.columns and not own_csv

    def split(self, line: str) -> list[str]:
        if self.delimiter:
            return _split(line, self.delimiter)
        # An image's name may hold spaces, so it takes whatever the other fields leave.
        *before, rest = line.split(None, at := self.columns["image"]) or [""]
        return [*before, *rest.strip().rsplit(None, len(self.titles) - at - 1)]


def parse_table(text: str) -> Rows:
    """Parse rows of text, which are in VOC's order unless a header names their columns."""
    lines = text.splitlines()
    layout = _find_layout(lines)
    names, numbers = _parse_quickly(lines, layout) or _parse(lines, layout)
    images, *classes = map(_plain, names)
    if layout.is_voc:
        numbers[:, 1:3] -= 1
    corners = numbers[:, 5:].reshape(-1, 4, 2) if numbers.shape[1] > 5 else None
    return Rows(images, next(iter(classes), None), numbers[:, 1:5], numbers[:, 0], corners)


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
    if (ours := Voc.LINE.fullmatch(lines[len(above)].strip() + "\n")) and ours["track"]:
        return _Layout(_WHITESPACE, [*_VOC_TITLES, "track"], _VOC_COLUMNS, len(above))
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


def _parse_quickly(lines: list[str], layout: _Layout) -> _Parsed | None:
    """Read a regular table with NumPy's parser, or return None if any row is irregular."""
    if not any(map(str.strip, rows := lines[layout.start :])):
        return None
    kinds = dict.fromkeys(layout.numeric, "f8") | dict.fromkeys(layout.textual, "O")
    row = np.dtype(",".join(kinds.get(column, "U1") for column in range(len(layout.titles))))
    delimiter, quote = (layout.delimiter, '"') if layout.delimiter else (None, None)
    try:
        table = np.loadtxt(rows, row, comments=None, delimiter=delimiter, quotechar=quote, ndmin=1)
    except ValueError:
        return None
    names = [table[f"f{column}"].tolist() for column in layout.textual]
    numbers = np.column_stack([table[f"f{column}"] for column in layout.numeric])
    # NumPy does not take off quotes that follow a space.
    regular = all(cell and not cell.startswith(" ") for own in names for cell in set(own))
    return (names, numbers) if regular else None


def _parse(lines: list[str], layout: _Layout) -> _Parsed:
    """Read a table row by row. This allows spaces in names, and can say which line is wrong."""
    textual, numeric, numbers = layout.textual, layout.numeric, array("d")
    names: list[list[str]] = [[] for _ in textual]
    for at, fields in _rows(lines, layout):
        try:
            if len(fields) < len(layout.titles) or any(fields[len(layout.titles) :]):
                raise ValueError(reprlib.repr(lines[at]))
            for own, column in zip(names, textual, strict=True):
                if not fields[column]:
                    raise ValueError(f"{layout.titles[column]} is missing")
                own.append(intern(fields[column]))
            numbers.extend([_number(fields, column, layout) for column in numeric[:5]])
            numbers.extend([_number(fields, c, layout) if fields[c] else nan for c in numeric[5:]])
        except ValueError as error:
            expected = (layout.delimiter or " ").join(layout.titles)
            raise ValueError(f"line {at + 1} is not `{expected:.200}`: {error}") from error
    return names, np.array(numbers).reshape(-1, len(numeric))


def _plain(cells: list[str]) -> list[str]:
    """The names without padding, and without the apostrophe that keeps them text in a sheet."""
    changed = {cell: name for cell in set(cells) if (name := unescaped(cell.strip())) != cell}
    return [changed.get(cell, cell) for cell in cells] if changed else cells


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

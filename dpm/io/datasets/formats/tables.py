"""Tables of boxes: the CSV of TensorFlow, RetinaNet and Label Studio, and Keras YOLO's text."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from dpm.io.datasets.annotations import Annotation, Findings, LabelledBox, from_two_corners
from dpm.io.datasets.formats.label_studio import read_tasks
from dpm.io.datasets.formats.text.yolo_settings import classes_file_near, read_classes
from dpm.io.datasets.parsing import (
    class_name,
    declared_size,
    number,
    numbers,
    read_lines,
    read_table,
    start_of,
)
from dpm.io.datasets.splits import Layout
from dpm.io.datasets.tree import Tree, image_folders, label_files
from dpm.io.images import IMAGE_SUFFIXES

_SIDES = ("xmin", "ymin", "xmax", "ymax")
# These are also RetinaNet's columns, in their order. Its files have no header.
_COLUMNS = ("image", *_SIDES, "class")
_SYNONYMS = {
    **dict.fromkeys(("filename", "file", "image_path", "path"), "image"),
    **dict.fromkeys(("label", "class_name"), "class"),
    **{"x1": "xmin", "y1": "ymin", "x2": "xmax", "y2": "ymax"},
}
_KERAS_BOX = re.compile(r"\s((?:-?[\d.]+,){4}\d+)(?=\s|$)")

Record = dict[str, Any]


def find_tables(tree: Tree, path: Path) -> Layout | None:
    if files := label_files(path, ".csv", _header):
        return Layout.of_batches("CSV", files, partial(_read_csv, tree))
    files = label_files(path, ".txt", lambda file: _KERAS_BOX.search(start_of(file)))
    return Layout.of_batches("Keras YOLO text", files, partial(_read_keras, tree))


class _Header(NamedTuple):
    columns: Sequence[str]
    delimiter: str
    lines: int
    """The number of lines before the first row of labels."""


def _header(file: Path) -> _Header | None:
    """Find the header among a file's first lines, or return None if it holds no labels."""
    for (at, line), delimiter in product(enumerate(start_of(file).splitlines()), ",;\t"):
        cells = [cell.strip().lower() for cell in next(csv.reader([line], delimiter=delimiter), [])]
        names = [_SYNONYMS.get(cell, cell) for cell in cells]
        if {"confidence", "score"} & set(names):
            return None  # These are a detector's results.
        if len(set(_COLUMNS) - set(names)) <= 1:
            return _Header(names, delimiter, at + 1)
        if "annotation_id" in cells:
            return _Header(cells, delimiter, at + 1)
        if at == 0 and len(cells) == len(_COLUMNS) and cells[0].endswith(tuple(IMAGE_SUFFIXES)):
            return _Header(_COLUMNS, delimiter, 0)
    return None


def _read_csv(tree: Tree, path: Path, findings: Findings) -> Iterator[Annotation]:
    columns, delimiter, skipped = _header(path) or (_COLUMNS, ",", 0)
    with findings.reading(path):
        rows = read_table(path, delimiter, skipped)
        records = {at: dict(zip(columns, row, strict=False)) for at, row in rows.items()}
        if "annotation_id" in columns and "xmin" not in columns:
            yield from read_tasks(tree, path, map(_with_regions, records.values()), findings)
            return
        # Spreadsheets separate with semicolons where the comma is the decimal mark.
        for record in records.values() if delimiter == ";" else ():
            record |= {key: record[key].replace(",", ".") for key in _SIDES if key in record}
        yield from _annotations(tree, path, records.items())


def _with_regions(record: Record) -> Record:
    """Label Studio keeps an image's shapes in one cell, as JSON."""
    return {key: json.loads(cell) if cell[:2] == "[{" else cell for key, cell in record.items()}


def _read_keras(tree: Tree, path: Path, findings: Findings) -> Iterator[Annotation]:
    """A line has an image's name, and then x1,y1,x2,y2,class for each of its boxes."""
    with findings.reading(path):
        classes, records = read_classes(classes_file_near(tree.root, path.parent)), []
        for at, line in enumerate(read_lines(path), 1):
            if image := _KERAS_BOX.split(line)[0].strip():
                records.append((at, {"image": image}))
            for box in _KERAS_BOX.findall(line):
                *sides, class_id = box.split(",")
                cells = image, *sides, classes.name(number(class_id, "the class"))
                records.append((at, dict(zip(_COLUMNS, cells, strict=True))))
        yield from _annotations(tree, path, records)


def _annotations(
    tree: Tree, path: Path, records: Iterable[tuple[int, Record]]
) -> Iterator[Annotation]:
    """Gather each image's rows. A row without a box marks a background."""
    folders, annotations = image_folders(path, path.stem), {}
    for at, record in records:
        try:
            if not (name := record.get("image")):
                raise ValueError("the image's name is missing")
            if name not in annotations:
                image = tree.locate(name, folders)
                size = declared_size(record.get("width"), record.get("height"))
                annotations[name] = Annotation(path, image.stem, image, [], size)
            if any(record.get(key) for key in _COLUMNS[1:]):
                box = from_two_corners(*numbers(record, *_SIDES))
                annotations[name].objects.append(LabelledBox(box, class_name(record.get("class"))))
        except ValueError as error:
            raise ValueError(f"line {at}: {error}") from error
    return iter(annotations.values())

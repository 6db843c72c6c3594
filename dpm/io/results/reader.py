"""Detections from a results file: the development kit's text, COCO's JSON, or our JSON lines."""

import json
import logging
import reprlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from dpm.errors import DpmError
from dpm.io.datasets.annotations import describe_fault, number
from dpm.io.datasets.dataset import Dataset
from dpm.io.files import file_stem, listing
from dpm.io.results.image_finder import ELSEWHERE, ImageFinder, as_number
from dpm.structures.boxes import sizes

_TEXT_FIELDS = ("image_id", "score", "xmin", "ymin", "xmax", "ymax")
_TEXT_ROW = np.dtype([("image", object), ("numbers", float, 5)])

log = logging.getLogger("dpm")


@dataclass(frozen=True, eq=False)
class Results:
    """n detections over the images of a data set."""

    image: np.ndarray
    """(n,) int: index into the data set's samples."""
    boxes: np.ndarray
    """(n, 4) float64: 0-based, half-open x1, y1, x2, y2."""
    score: np.ndarray
    confidence: np.ndarray
    """Equal to `score` where a file has only one number."""

    @classmethod
    def empty(cls) -> Self:
        return cls(np.empty(0, int), np.empty((0, 4)), np.empty(0), np.empty(0))

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        columns = zip(*(vars(piece).values() for piece in pieces), strict=True)
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, rows: np.ndarray) -> Self:
        """The rows that a mask or an array of indices chooses."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return type(self)(*(column.take(rows, axis=0) for column in vars(self).values()))


def read_results(path: Path, dataset: Dataset, labels: Sequence[str] = ()) -> dict[str, Results]:
    """The detections of `labels`, or else of every class in a file or a folder of text files."""
    if path.is_dir():
        files = _files_by_class(path, dataset, labels)
        return {label: read_results(files[label], dataset, [label])[label] for label in files}
    with _blaming(path):
        text = path.read_text(encoding="utf-8-sig").rstrip()
        start = text.lstrip()[:1]
        if start in ("[", "{"):
            names, table, classes = _coco(text, dataset, labels) if start == "[" else _jsonl(text)
            held = np.unique(classes).tolist()
            if labels and (strangers := sorted(set(held) - set(dataset.classes))):
                log.warning(f"{path}: left out classes that the data set lacks: {strangers}")
            labels = _classes_to_read(held, labels)
        else:
            names, table = _development_kit(text)
            labels = [_class_of_text(path, dataset, labels)]
            classes = np.broadcast_to(labels, len(names))
        if not names:
            log.warning(f"{path}: holds no detections")
        _check_boxes(names, table)
        image = _image_indices(names, ImageFinder(dataset, coco_ids=start == "["), path)
    results = Results(image, table[:, :4], *table[:, 4:].T)
    return {label: results[(classes == label) & (results.image != ELSEWHERE)] for label in labels}


@contextmanager
def _blaming(where: Path | str, kind: type[Exception] = DpmError) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        raise kind(f"{where}: not valid JSON: {error}") from error
    except KeyError as error:
        raise kind(f"{where}: an entry has no {error}; is this a results file?") from error
    except (TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise kind(f"{where}: neither COCO results nor dpm's JSON lines ({error})") from error
    except (OSError, ValueError) as error:
        raise kind(describe_fault(where, error)) from error


# Each format gives the detections' image names, and a table (n, 6) of box, score and confidence.


def _development_kit(text: str) -> tuple[list[str], np.ndarray]:
    lines = text.splitlines()
    try:
        rows = np.loadtxt(lines, _TEXT_ROW, comments=None, ndmin=1) if lines else _text_rows([])
    except ValueError:
        rows = _text_rows(lines)
    table = rows["numbers"].take([1, 2, 3, 4, 0, 0], axis=1)
    table[:, :2] -= 1
    return rows["image"].tolist(), table


def _text_rows(lines: list[str]) -> np.ndarray:
    """Slower than NumPy's parser, but it takes names with spaces and says which line is bad."""
    rows = []
    for at, line in enumerate(lines, 1):
        if fields := line.strip().rsplit(None, 5):
            try:
                if len(fields) < len(_TEXT_FIELDS):
                    raise ValueError(reprlib.repr(line))
                rows.append((fields[0], tuple(map(number, fields[1:], _TEXT_FIELDS[1:]))))
            except ValueError as error:
                raise ValueError(f"line {at} is not `{' '.join(_TEXT_FIELDS)}`: {error}") from error
    return np.array(rows, _TEXT_ROW)


def _coco(
    text: str, dataset: Dataset, labels: Sequence[str]
) -> tuple[list[Any], np.ndarray, np.ndarray]:
    entries = json.loads(text)
    table = _table([entry["bbox"] for entry in entries], *[[e["score"] for e in entries]] * 2)
    table[:, 2:4] += table[:, :2]
    categories = [entry.get("category_name") or entry["category_id"] for entry in entries]
    classes = _category_classes(set(categories), dataset, labels)
    names = [entry["image_id"] for entry in entries]
    return names, table, np.array([classes[category] for category in categories], str)


def _jsonl(text: str) -> tuple[list[str], np.ndarray, np.ndarray]:
    names, classes, tables = [], [], []
    for at, line in enumerate(text.split("\n"), 1):
        if line.strip():
            with _blaming(f"line {at} of its JSON lines", ValueError):
                entry = json.loads(line)
                found = entry["detections"]
                columns = ([each[key] for each in found] for key in ("box", "score", "confidence"))
                tables.append(_table(*columns))
                classes += [each["label"] for each in found]
                names += [entry["image"]] * len(found)
    return names, np.concatenate(tables), np.array(classes, str)


def _table(boxes: list[Any], score: list[Any], confidence: list[Any]) -> np.ndarray:
    if set(map(len, boxes)) - {4}:
        raise ValueError("a box does not have four numbers")
    table = np.empty((len(boxes), 6))
    if boxes:
        table[:, :4], table[:, 4], table[:, 5] = boxes, score, confidence
    return table


def _check_boxes(names: list[Any], table: np.ndarray) -> None:
    faults = {
        "has a value that is not a finite number": ~np.isfinite(table).all(axis=1),
        "ends before it starts; are sizes given for corners?": (sizes(table[:, :4]) < 0).any(
            axis=1
        ),
    }
    for fault, rows in faults.items():
        if rows.any():
            raise ValueError(f"detection {rows.argmax() + 1}, in {names[rows.argmax()]!r}, {fault}")
    if len(table) and table[:, :4].max() <= 2:
        raise ValueError("the boxes seem to be shares of the image's size; give them in pixels")


def _files_by_class(folder: Path, dataset: Dataset, labels: Sequence[str]) -> dict[str, Path]:
    with _blaming(folder):
        files: dict[str, Path] = {}
        classes = list(dataset.classes)
        for file in listing(folder, {".txt"}):
            if (label := _class_in_name(file, classes)) and files.setdefault(label, file) != file:
                raise ValueError(f"both {files[label].name} and {file.name} are for {label!r}")
        if missing := [label for label in labels if label not in files]:
            raise ValueError(f"no file {file_stem(missing[0])}.txt for the class {missing[0]!r}")
        if not files:
            raise ValueError(f"no file CLASS.txt for any class of {dataset.path}")
    return {label: files[label] for label in labels or files}


def _class_in_name(file: Path, classes: list[str]) -> str | None:
    """As in car.txt, or in the development kit's comp3_det_test_car.txt."""
    named = [label for label in classes if f"_{file.stem}".endswith(f"_{file_stem(label)}")]
    return max(named, key=len, default=None)


def _class_of_text(path: Path, dataset: Dataset, labels: Sequence[str]) -> str:
    classes = list(labels or dataset.classes)
    label = classes[0] if len(classes) == 1 else _class_in_name(path, classes)
    if label is None or len(labels) > 1:
        raise ValueError("this format holds one class and does not say which; name it with --class")
    return label


def _classes_to_read(held: list[str], labels: Sequence[str]) -> Sequence[str]:
    if not held and not labels:
        raise ValueError("it holds no detections; to score it all the same, name a --class")
    if held and labels and set(held).isdisjoint(labels):
        raise ValueError(f"no detections of {labels[0]!r}; its classes are: {', '.join(held)}")
    return labels or held


def _category_classes(found: set[Any], dataset: Dataset, labels: Sequence[str]) -> dict[Any, str]:
    """The class that each of a COCO file's categories stands for."""
    known = {str(category): label for label, category in dataset.category_ids.items()}
    classes = {}
    for category in found:
        key = as_number(category)
        if key is None:
            classes[category] = str(category)
        elif key in known:
            classes[category] = known[key]
        elif not known and len(found) == len(candidates := list(labels or dataset.classes)) == 1:
            classes[category] = candidates[0]
        else:
            raise ValueError(
                f"{dataset.path} does not say which class has the category_id {category}; "
                'add a "category_name" to each entry, or use a file of one class with --class'
            )
    return classes


def _image_indices(names: list[Any], finder: ImageFinder, path: Path) -> np.ndarray:
    index = {name: finder.find(name) for name in dict.fromkeys(names)}
    spelling: dict[int, Any] = {}
    for name, at in index.items():
        if at != ELSEWHERE and spelling.setdefault(at, name) != name:
            raise ValueError(f"{spelling[at]!r} and {name!r} cannot both be the same image")
    if elsewhere := list(index.values()).count(ELSEWHERE):
        if elsewhere == len(index):
            raise ValueError("none of its images is among those evaluated; choose a --split")
        log.warning(f"{path}: left out {elsewhere} images not in the split")
    return np.fromiter(map(index.__getitem__, names), int, len(names))

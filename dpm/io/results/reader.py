"""Reading saved detections, and placing them in the images and classes of a data set."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from dpm.errors import DpmError
from dpm.io.datasets.dataset import Dataset
from dpm.io.datasets.parsing import describe_fault
from dpm.io.files import listing
from dpm.io.results.class_names import class_in_file_name, match_classes
from dpm.io.results.image_finder import ELSEWHERE, ImageFinder
from dpm.io.results.parsing.json_formats import parse_coco, parse_json_lines
from dpm.io.results.parsing.rows import Rows, joined_corners
from dpm.io.results.parsing.tables import parse_table

Note = Callable[[str], None]

log = logging.getLogger("dpm")


@dataclass(frozen=True, eq=False)
class Results:
    """n detections over the images of a data set."""

    image: np.ndarray
    """(n,) int: the index of each detection's sample."""
    boxes: np.ndarray
    """(n, 4) float64: 0-based, half-open x1, y1, x2, y2."""
    confidence: np.ndarray
    """(n,) float64. In another tool's results this is its score, on whatever scale."""
    corners: np.ndarray | None = None
    """(n, 4, 2) float64: the oriented boxes, if there are any. They are NaN for the others."""

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        """Join any number of groups of detections, in order."""
        return cls(
            np.concatenate([np.empty(0, int), *(piece.image for piece in pieces)]),
            np.concatenate([np.empty((0, 4)), *(piece.boxes for piece in pieces)]),
            np.concatenate([np.empty(0), *(piece.confidence for piece in pieces)]),
            joined_corners([piece.corners for piece in pieces], map(len, pieces)),
        )

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, rows: np.ndarray) -> Self:
        """Select rows by a mask or by their indices."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        columns = (column for column in vars(self).values() if column is not None)
        return type(self)(*(column.take(rows, axis=0) for column in columns))


@dataclass(frozen=True, eq=False)
class SavedResults:
    """What a results file, or a folder of them, holds for a data set."""

    by_class: dict[str, Results]
    covered: np.ndarray
    """(images,) bool: whether the results mention each image of the data set."""
    lists_every_image: bool
    """Whether the format also mentions the images in which nothing was found."""

    @property
    def lowest(self) -> float:
        """The lowest confidence, or 0 if there are no detections."""
        return min((float(r.confidence.min()) for r in self.by_class.values() if r), default=0.0)

    @property
    def are_probabilities(self) -> bool:
        """Whether all the confidences lie between 0 and 1."""
        return self.lowest >= 0 and all((r.confidence <= 1).all() for r in self.by_class.values())


def read_results(
    path: Path,
    dataset: Dataset,
    wanted: Sequence[str] = (),
    note: Note = log.warning,
) -> SavedResults:
    """Read the detections of the `wanted` classes, or else of all the data set's classes.

    A class that the results do not mention has no detections, whatever their format. The one
    exception is a single file of VOC text, which stands for one class only.
    """
    files = _files_by_class(path, dataset, wanted, note) if path.is_dir() else {path: None}
    labels = list(wanted or dataset.classes)
    pieces: defaultdict[str, list[Results]] = defaultdict(list)
    index: dict[Any, int] = {}
    lists_every_image = False
    for file, label in files.items():
        with _blaming(file):
            rows, finder = _parse(file, dataset, wanted)
            index |= _image_indices(rows, finder)
        lists_every_image = rows.searched is not None
        if rows.classes is None and label is None:
            labels = [label := _class_of_text(file, dataset, wanted, note)]
        image = np.fromiter(map(index.__getitem__, rows.images), int, len(rows.images))
        results = Results(image, rows.boxes, rows.confidence, rows.corners)
        if rows.classes is None:
            pieces[str(label)].append(results[image != ELSEWHERE])
        else:
            classes = match_classes(dict.fromkeys(rows.classes), dataset, wanted, file, note)
            codes = {name: labels.index(own) for name, own in classes.items() if own in labels}
            code = np.array([codes.get(name, -1) for name in rows.classes], int)
            for at in set(codes.values()):
                pieces[labels[at]].append(results[(code == at) & (image != ELSEWHERE)])

    covered = np.isin(np.arange(len(dataset)), list(index.values()))
    if elsewhere := list(index.values()).count(ELSEWHERE):
        if not covered.any():
            raise DpmError(f"{path}: none of its images is among those evaluated; choose a --split")
        note(f"{path}: left out {elsewhere} images that are not in the split")
    by_class = {label: Results.joined(pieces[label]) for label in labels}
    return SavedResults(by_class, covered, lists_every_image)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise DpmError(describe_fault(path, error)) from error


def _parse(file: Path, dataset: Dataset, wanted: Sequence[str]) -> tuple[Rows, ImageFinder]:
    """A file's detections, and the means to find the images that they name."""
    text = _read_text(file)
    start = text.lstrip()[:1]
    if start == "[":
        return parse_coco(text, dataset, wanted), ImageFinder(dataset, coco_ids=True)
    return (parse_json_lines if start == "{" else parse_table)(text), ImageFinder(dataset)


def _read_text(file: Path) -> str:
    content = file.read_bytes()
    return content.decode(json.detect_encoding(content), "surrogateescape")


def _image_indices(rows: Rows, finder: ImageFinder) -> dict[Any, int]:
    """The index of the sample that each name means, or `ELSEWHERE`."""
    index = {name: finder.find(name) for name in dict.fromkeys(rows.images)}
    spelling: dict[int, Any] = {}
    for name, at in index.items():
        if at != ELSEWHERE and spelling.setdefault(at, name) != name:
            raise ValueError(f"{spelling[at]!r} and {name!r} cannot both be the same image")
    for name in set(rows.searched or ()) - index.keys():
        with suppress(ValueError):  # An unknown image does no harm if it has no detections.
            index[name] = finder.find(name)
    return index


def _files_by_class(
    folder: Path, dataset: Dataset, wanted: Sequence[str], note: Note
) -> dict[Path, str | None]:
    """The text files of a folder that hold the classes to read, and the class of each."""
    with _blaming(folder):
        known = list(dataset.classes)
        names = {file: class_in_file_name(file, known) for file in listing(folder, {".txt"})}
    if not names:
        raise DpmError(
            f"{folder}: holds no results, which would be a file CLASS.txt for each class"
        )
    classes = match_classes(names.values(), dataset, wanted, folder, note)
    files: dict[str, Path] = {}
    for file, name in names.items():
        label = classes.get(name, "")
        if label in (wanted or known) and (first := files.setdefault(label, file)) != file:
            raise DpmError(f"{folder}: both {first.name} and {file.name} are for {label!r}")
    return {file: label for label, file in files.items()}


def _class_of_text(file: Path, dataset: Dataset, wanted: Sequence[str], note: Note) -> str:
    """The class of a file whose rows do not name one."""
    known = list(wanted or dataset.classes)
    if len(known) == 1:
        return known[0]
    advice = f"{file}: this format holds one class and does not say which; name it with --class"
    if wanted:
        raise DpmError(advice)
    name = class_in_file_name(file, known)
    return match_classes([name], dataset, wanted, f"{advice}, or in the file's name", note)[name]

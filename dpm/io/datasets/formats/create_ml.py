"""CreateML's JSON, which labelImg writes for each image and Roboflow for each split."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from dpm.io.datasets.annotations import Annotation, Findings, LabelledBox, from_centre_and_size
from dpm.io.datasets.parsing import class_name, expecting, numbers, parse_json, start_of
from dpm.io.datasets.per_image import per_image_layout
from dpm.io.datasets.splits import Layout
from dpm.io.datasets.tree import Tree, image_folders, label_files

_NAME = "CreateML JSON"


def find_create_ml(tree: Tree, path: Path) -> Layout | None:
    files = label_files(path, ".json", _is_create_ml)
    if files and path.is_dir() and all(tree.namesakes(file.stem) for file in files):
        files = list(filter(_is_create_ml, tree.files(path, {".json"})))
        return per_image_layout(_NAME, tree, path, files, partial(_read_each, tree))
    return Layout.of_batches(_NAME, files, partial(_read, tree))


def _is_create_ml(file: Path) -> bool:
    start = start_of(file)
    return start.startswith("[") and bool(re.search(r'"annotations?"\s*:\s*\[', start))


def _read_each(tree: Tree, files: list[Path], findings: Findings) -> Iterator[Annotation]:
    for file in files:
        with findings.reading(file), expecting(_NAME):
            for entry in parse_json(file):
                image = tree.claim(file, _image_name(entry))
                yield Annotation(file, image.stem, image, _objects(entry))


def _read(tree: Tree, path: Path, findings: Findings) -> Iterator[Annotation]:
    folders = image_folders(path, path.stem)
    with findings.reading(path), expecting(_NAME):
        for entry in parse_json(path):
            image = tree.locate(_image_name(entry), folders)
            yield Annotation(path, image.stem, image, _objects(entry))


def _image_name(entry: dict[str, Any]) -> str:
    return entry.get("imagefilename") or entry["image"]


def _objects(entry: dict[str, Any]) -> list[LabelledBox]:
    """The x and y of a box are its centre."""
    return [
        LabelledBox(
            from_centre_and_size(*numbers(each["coordinates"], "x", "y", "width", "height")),
            class_name(each["label"]),
        )
        for each in entry["annotation" if "annotation" in entry else "annotations"]
    ]

"""Datumaro's JSON, which CVAT exports with one file for each split."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dpm.io import run_length
from dpm.io.datasets.annotations import (
    DEFAULT_LABEL,
    Annotation,
    Findings,
    LabelledBox,
    box_around,
    from_corner_and_size,
)
from dpm.io.datasets.formats.coco.keypoints import skeleton_edges, visible_points
from dpm.io.datasets.formats.cvat.shapes import Keypoints, Shape, objects_of, with_attributes
from dpm.io.datasets.parsing import (
    class_name,
    declared_size,
    expecting,
    number,
    parse_json,
    start_of,
)
from dpm.io.datasets.splits import Layout
from dpm.io.datasets.tree import Tree, image_folders, label_files
from dpm.io.decoding.limits import MAX_PIXELS
from dpm.structures.skeleton import Skeleton

_NAME = "Datumaro JSON"


def is_datumaro(file: Path) -> bool:
    return bool(re.search(r'"dm_format_version"|"categories"\s*:\s*\{\s*"label"', start_of(file)))


def find_datumaro(tree: Tree, path: Path) -> Layout | None:
    files = {file.stem: file for file in label_files(path, ".json", is_datumaro)}
    return Layout.of_files(_NAME, files, partial(_read, tree))


def _read(tree: Tree, path: Path, findings: Findings) -> Iterator[Annotation]:
    with findings.reading(path), expecting(_NAME):
        document = parse_json(path)
        categories = document["categories"]
        labels = dict(enumerate(class_name(each["name"]) for each in categories["label"]["labels"]))
        for each in categories.get("points", {}).get("items", []):
            names = tuple(map(class_name, each["labels"]))
            edges = skeleton_edges(each.get("joints", []), len(names))
            findings.declared_skeletons[labels[each["label_id"]]] = Skeleton(names, edges)
        folders = image_folders(path, path.stem)
        for item in document["items"]:
            with findings.reading(f"{path}: the item {item['id']!r}"), expecting(_NAME):
                media = item.get("image") or item.get("media") or {}
                image = tree.locate(media.get("path") or item["id"], folders)
                shapes = []
                for each in item["annotations"]:
                    if each["type"] not in ("label", "caption"):  # These describe the whole image.
                        label = labels.get(each["label_id"], DEFAULT_LABEL)
                        shapes.append((_shape(each, label, findings), each.get("group")))
                size = declared_size(*(media.get("size") or (None, None))[::-1])
                yield Annotation(path, image.stem, image, objects_of(shapes, image, findings), size)


def _shape(entry: dict[str, Any], label: str, findings: Findings) -> Shape:
    values = [number(each, "a coordinate") for each in entry.get("bbox") or entry.get("points", [])]
    names = findings.declared_skeletons.get(label, Skeleton(())).names
    match entry["type"]:
        case "bbox":
            box = from_corner_and_size(*values)
        case "polygon" | "ellipse":  # An ellipse is given by two corners of its box.
            box = box_around(np.reshape(values, (-1, 2)))
        case "mask":
            height, width = map(int, entry["rle"]["size"])
            if not (min(width, height) > 0 and width * height <= MAX_PIXELS):
                raise ValueError(f"a mask has the impossible size {width} × {height}")
            box = run_length.decode(entry["rle"], width, height).box
        case "points" if 2 * len(names) != len(values):
            return Keypoints.loose(label, np.reshape(values, (-1, 2)))
        case "points" | "skeleton":
            if entry["type"] == "points":
                flags = entry.get("visibility") or [2] * len(names)
                values = np.column_stack([np.reshape(values, (-1, 2)), flags]).ravel().tolist()
            named = zip(names, visible_points(values).tolist(), strict=True)
            return Keypoints(
                label, {name: tuple(point) for name, point in named if not np.isnan(point[0])}, True
            )
        case _:
            return None
    return with_attributes(LabelledBox(box, label), entry.get("attributes"))

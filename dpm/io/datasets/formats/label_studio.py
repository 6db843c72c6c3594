"""Label Studio's JSON and JSON-MIN exports, whose coordinates are percentages of the image."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote

import numpy as np

from dpm.io.datasets.annotations import (
    DEFAULT_LABEL,
    Annotation,
    Findings,
    LabelledBox,
    NamedPoints,
    box_around,
    box_corners,
    from_centre_and_size,
    from_corner_and_size,
    from_named_points,
)
from dpm.io.datasets.parsing import class_name, expecting, number, numbers, parse_json, start_of
from dpm.io.datasets.splits import Layout
from dpm.io.datasets.tree import Tree, image_folders, label_files
from dpm.io.images import IMAGE_SUFFIXES

_NAME = "Label Studio JSON"
_OWN_KEY = re.compile(
    r'"(result|original_width|annotation_id|completed_by|file_upload)"|"data"\s*:\s*\{'
)
# Label Studio puts eight random digits before the name of an uploaded file.
_UPLOAD_PREFIX = re.compile(r"(?<=/)[0-9a-f]{8}(-|__)(?=[^/]*$)")

Region = dict[str, Any]


def find_label_studio(tree: Tree, path: Path) -> Layout | None:
    def is_export(file: Path) -> bool:
        start = start_of(file)
        return start.startswith("[") and bool(_OWN_KEY.search(start))

    # The exports' names hold their dates, so the latest goes first and decides.
    files = label_files(path, ".json", is_export)[::-1]
    return Layout.of_batches(_NAME, files, partial(_read, tree))


def _read(tree: Tree, path: Path, findings: Findings) -> Iterator[Annotation]:
    with findings.reading(path):
        yield from read_tasks(tree, path, parse_json(path), findings)


def read_tasks(
    tree: Tree, path: Path, tasks: Iterable[dict[str, Any]], findings: Findings
) -> Iterator[Annotation]:
    """The short exports have a record for each annotator, and an image's last record is read."""
    folders, latest = image_folders(path, path.stem), {}
    for at, task in enumerate(tasks, 1):
        with findings.reading(f"{path}: task number {at}"), expecting(_NAME):
            image = _image(tree, task.get("data", task), folders)
            if (regions := _regions(task)) is None:
                findings.tally("tasks that are not annotated are left out", image)
                continue
            if image in latest:
                findings.tally("images with several annotations keep the last", image)
            objects = _objects(regions, image, findings)
            latest[image] = Annotation(path, image.stem, image, objects, relative=True)
    return iter(latest.values())


def _image(tree: Tree, data: dict[str, Any], folders: list[Path]) -> Path:
    """The file of the task's image, which is given as a URL. Nothing is downloaded."""
    for value in (data.get("image"), *data.values()):
        # Local storage has the path in the query, and cloud storage has a signature there.
        url = unquote(str(value).rpartition("?d=")[2].partition("?")[0])
        if PureWindowsPath(url).suffix.lower() in IMAGE_SUFFIXES:
            found = (tree.locate(each, folders) for each in (url, _UPLOAD_PREFIX.sub("", url)))
            return next(filter(os.path.isfile, found), folders[0] / PureWindowsPath(url).name)
    raise ValueError("it names no image")


def _regions(task: dict[str, Any]) -> list[Region] | None:
    """The shapes of a task, or None if nobody has annotated it."""
    if "data" not in task:
        if not task.get("annotation_id", True):
            return None
        lists = [value for value in task.values() if isinstance(value, list)]
        return [each for value in lists for each in value if isinstance(each, dict)]
    done = task.get("annotations") or task.get("completions") or []
    done = [each for each in done if not (each.get("was_cancelled") or each.get("skipped"))]
    if not done:
        return None
    best = max(
        done[::-1], key=lambda each: (bool(each.get("ground_truth")), each.get("updated_at") or "")
    )
    regions: dict[Any, Region] = {}
    # A shape and its label may be separate results with the same id.
    for at, result in enumerate(best["result"]):
        regions.setdefault(result.get("id") or at, {}).update(result | result.get("value", {}))
    return list(regions.values())


def _objects(regions: list[Region], image: Path, findings: Findings) -> list[LabelledBox]:
    objects, ids, keypoints = [], [], []
    for region in regions:
        lists = (value for key, value in region.items() if key.endswith("labels") and value)
        label = class_name(next(lists, [DEFAULT_LABEL])[0])
        if "rle" in region:
            findings.tally("brush strokes are left out", image)
        elif found := _object(region, label):
            objects.append(found._replace(named_points={}))
            ids.append(region.get("id"))
        elif "x" in region:
            x, y = numbers(region, "x", "y")
            keypoints.append((label, (x / 100, y / 100), region.get("parentID")))

    alone: NamedPoints = {name: point for name, point, _ in keypoints}
    if not objects and 1 < len(alone) == len(keypoints):
        return [from_named_points(DEFAULT_LABEL, alone)]
    for name, (x, y), parent in keypoints:
        owners = [each for each, own in zip(objects, ids, strict=True) if parent and own == parent]
        owners = owners or [
            each
            for each in objects
            if each.box[0] <= x <= each.box[2] and each.box[1] <= y <= each.box[3]
        ]
        if len(owners) == 1 and (points := owners[0].named_points) is not None:
            points[name] = x, y
        else:
            findings.tally("keypoints that belong to no single box are left out", image)
    return objects


def _object(region: Region, label: str) -> LabelledBox | None:
    """The object of a polygon, a rectangle or an ellipse, in fractions of the image's size."""
    if "points" in region:
        points = [[number(each, "a coordinate") for each in pair] for pair in region["points"]]
        return LabelledBox(box_around(np.reshape(points, (-1, 2)) / 100), label)
    if "radiusX" in region:
        x, y, across, down = np.divide(numbers(region, "x", "y", "radiusX", "radiusY"), 100)
        box = from_centre_and_size(x, y, 2 * across, 2 * down)
    elif "height" in region:
        x, y, width, height = np.divide(numbers(region, "x", "y", "width", "height"), 100)
        box = from_corner_and_size(x, y, width, height)
    else:
        return None
    if (degrees := number(region.get("rotation") or 0, "rotation")) % 360 == 0:
        return LabelledBox(box, label, zero_angle="rotation" in region)
    # The shape is turned about x, y, which is a rectangle's top-left corner, and in pixels.
    size = np.array(numbers(region, "original_width", "original_height"))
    if size.min() <= 0:
        raise ValueError("a rotated shape needs the image's original_width and original_height")
    corners = box_corners(tuple(np.tile(size, 2) * box), degrees) / size
    pivot = corners.mean(axis=0) if "radiusX" in region else corners[0]
    return LabelledBox(box, label).with_corners(corners - pivot + (x, y))
